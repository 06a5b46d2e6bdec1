//! The three levels of consistency, by user and by session.

use mysql_async::Conn;
use rhumb_tests::{connect, eventually};

use crate::asking::{assert_contains, error_of, one, run};
use crate::shop::{Shop, add_note, new_keys, note};

const LEVELS: [&str; 3] = ["fresh", "own-writes", "eventual"];

/// One user a level, named after it.
async fn open() -> Shop {
    let user =
        |level| format!("[users.{level}]\npassword = \"app\"\ndatabases = [\"shop\"]\nconsistency = \"{level}\"\n");
    Shop::open_with(|rules| rules.tables += &LEVELS.map(user).concat()).await
}

async fn log_in(shop: &Shop, user: &str) -> Conn {
    connect(&shop.url().replace("//app:", &format!("//{user}:"))).await.unwrap()
}

async fn level_of(client: &mut Conn) -> String {
    one(client, "SELECT @@rhumb_consistency").await
}

#[tokio::test]
async fn each_level_sees_what_it_promises_and_otherwise_uses_replicas() {
    let shop = open().await;
    let other = shop.start_another_proxy().await;
    let ([own, _], [foreign, _]) = (new_keys(), new_keys());
    shop.await_rotation(own, &shop.group("a").followers().collect::<Vec<_>>()).await;
    shop.pause_replicas().await;
    run(&mut shop.client().await, &add_note(own, "new")).await;
    run(&mut other.client().await, &add_note(foreign, "new")).await;

    for (level, promised) in LEVELS.into_iter().zip([[true, true], [true, false], [false, false]]) {
        for (user, opening) in [(level, "SELECT 1".to_owned()), ("app", format!("SET rhumb_consistency = '{level}'"))] {
            // A replica that is late for a moment makes a read see more than it must, but never less.
            let sees_no_more = || async {
                let mut client = log_in(&shop, user).await;
                run(&mut client, &opening).await;
                let seen = [note(&mut client, own).await.is_some(), note(&mut client, foreign).await.is_some()];
                assert!(seen[0] >= promised[0] && seen[1] >= promised[1], "{user} saw {seen:?} at the level {level}");
                seen == promised
            };
            eventually(&format!("{user} to read from a replica at the level {level}"), sees_no_more).await;
        }
    }
}

#[tokio::test]
async fn a_session_starts_at_its_users_level_and_keeps_its_own() {
    let shop = open().await;
    assert_eq!(level_of(&mut shop.client().await).await, "fresh");
    for level in LEVELS {
        let mut client = log_in(&shop, level).await;
        assert_eq!(level_of(&mut client).await, level);
        for chosen in LEVELS {
            run(&mut client, &format!("SET SESSION rhumb_consistency = '{chosen}'")).await;
            assert_contains(&error_of(&mut client, "SET rhumb_consistency = 'stale'").await.message, "stale");
            assert_eq!(level_of(&mut client).await, chosen);
            assert_eq!(level_of(&mut log_in(&shop, level).await).await, level);
        }
        run(&mut client, "SET rhumb_consistency = DEFAULT").await;
        assert_eq!(level_of(&mut client).await, level);
        run(&mut client, "SET rhumb_consistency = 'own-writes'").await;
        assert!(client.reset().await.unwrap());
        assert_eq!(level_of(&mut client).await, level);
    }
}
