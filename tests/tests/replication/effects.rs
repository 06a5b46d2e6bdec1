//! A lone proxy tells by shard key which reads a write can affect. It must miss none, and should not take in others.

use futures_util::{StreamExt, stream};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row, Value};
use rhumb_tests::eventually;

use crate::asking::{rows, run};
use crate::shop::{SHARDS, Shop, add_note, new_keys, server_of};

/// For each case. ANN and BOB are users of one shard, and ZOE is on the other group. NEW and FAR have no rows yet, and
/// are on the shards of ANN and ZOE.
const ROWS: &str = "
    INSERT INTO notes VALUES (ANN, 'old'), (BOB, 'old'), (ZOE, 'old');
    INSERT INTO handles (user_id, handle, score) VALUES (ANN, ANN, 0), (BOB, BOB, 0);
    INSERT INTO posts VALUES (BOB);
    INSERT INTO likes VALUES (ANN, BOB);
    INSERT INTO colours VALUES (ANN, 'old')";

const EDIT: &str = "UPDATE notes SET body = 'new' WHERE user_id = ANN";
const NOTE: &str = "SELECT body FROM notes WHERE user_id = ANN";
const FAR_NOTE: &str = "SELECT body FROM notes WHERE user_id = ZOE";
const HANDLE: &str = "SELECT score FROM handles WHERE user_id = ANN";

/// A write, and reads whose answers it changes.
type Case = (&'static str, &'static [&'static str]);

const BY_KEY: &[Case] = &[
    (
        EDIT,
        &[
            NOTE,
            "SELECT body FROM notes WHERE user_id = 'ANN'",
            "SELECT body FROM notes WHERE user_id = ANN.0",
            "SELECT body FROM notes WHERE user_id IN (BOB, ANN) ORDER BY user_id",
            "SELECT body FROM notes WHERE user_id IN (ZOE, ANN) ORDER BY user_id",
            "SELECT body FROM notes WHERE user_id = BOB OR user_id = ANN ORDER BY user_id",
            "SELECT body FROM notes WHERE user_id BETWEEN ANN AND BOB ORDER BY user_id",
            "SELECT COUNT(*) FROM notes WHERE body = 'new'",
            "SELECT body FROM handles JOIN notes USING (user_id) WHERE handles.user_id = ANN",
            "SELECT a.body FROM notes b JOIN notes a ON a.user_id = ANN WHERE b.user_id = BOB",
            "SELECT (SELECT body FROM notes WHERE user_id = ANN) FROM notes WHERE user_id = BOB",
            "SELECT body FROM notes WHERE user_id = BOB UNION ALL SELECT body FROM notes WHERE user_id = ANN",
            "/*rhumb:shard=1*/ SELECT COUNT(*) FROM notes WHERE body = 'new'",
        ],
    ),
    (
        "UPDATE notes SET body = 'new' WHERE user_id = BOB",
        &["SELECT body FROM likes JOIN notes ON notes.user_id = author WHERE likes.user_id = ANN"],
    ),
    ("UPDATE notes SET body = 'new' WHERE user_id IN (BOB, ANN, ZOE)", &[NOTE, FAR_NOTE]),
    ("UPDATE notes SET body = 'new' WHERE user_id = 'ANN'", &[NOTE]),
    ("UPDATE notes SET body = 'new' WHERE user_id + 0 IN (ANN, ZOE)", &[NOTE, FAR_NOTE]),
    ("UPDATE notes SET body = 'new' WHERE user_id >= ANN ORDER BY user_id LIMIT 1", &[NOTE]),
    ("UPDATE notes b JOIN notes a ON a.user_id = ANN SET a.body = 'new' WHERE b.user_id = BOB", &[NOTE]),
    ("DELETE FROM notes WHERE user_id = ANN", &[NOTE]),
    (
        "INSERT INTO notes VALUES (NEW, 'new'), (FAR, 'new')",
        &["SELECT body FROM notes WHERE user_id = NEW", "SELECT body FROM notes WHERE user_id = FAR"],
    ),
    ("INSERT INTO notes SELECT FAR, body FROM notes WHERE user_id = ANN", &["SELECT 1 FROM notes WHERE user_id = FAR"]),
    (
        "BEGIN; UPDATE notes SET body = 'new' WHERE user_id = ANN; UPDATE notes SET body = 'new' WHERE user_id = ZOE; COMMIT",
        &[NOTE, FAR_NOTE],
    ),
    ("SET autocommit = 0; UPDATE notes SET body = 'new' WHERE user_id = ANN; SET autocommit = 1", &[NOTE]),
    (
        "BEGIN; UPDATE notes SET body = 'new' WHERE user_id = ANN; SAVEPOINT s; DELETE FROM notes WHERE user_id = ZOE; ROLLBACK TO s; BEGIN",
        &[NOTE],
    ),
    ("USE `shop:1`; UPDATE notes SET body = 'new' WHERE user_id + 0 = ANN", &[NOTE]),
];

const BEYOND_THE_KEY: &[Case] = &[
    ("REPLACE INTO handles VALUES (NEW, ANN, 1)", &[HANDLE]),
    ("INSERT INTO handles VALUES (NEW, ANN, 1) ON DUPLICATE KEY UPDATE score = 1", &[HANDLE]),
    ("UPDATE notes SET user_id = NEW WHERE user_id = ANN", &[NOTE, "SELECT body FROM notes WHERE user_id = NEW"]),
    (
        "UPDATE handles SET user_id = FAR WHERE user_id = ANN",
        &[HANDLE, "SELECT score FROM handles WHERE user_id = FAR"],
    ),
    (
        "UPDATE colours SET name = 'new' WHERE id = ANN",
        &[
            "SELECT name FROM colours WHERE id = ANN",
            "SELECT name FROM notes JOIN colours ON id = ANN WHERE user_id = BOB",
            "SELECT (SELECT name FROM colours WHERE id = ANN) FROM notes WHERE user_id = ZOE",
        ],
    ),
    ("INSERT INTO visits VALUES (BOB, ANN)", &[NOTE]),
    ("/*rhumb:shard=1*/ SELECT stamp(ANN) FROM handles WHERE user_id = BOB", &[NOTE]),
    ("USE `shop:1`; SELECT stamp(ANN)", &[NOTE]),
    ("DELETE FROM posts WHERE user_id = BOB", &["SELECT author FROM likes WHERE user_id = ANN"]),
    ("LOAD DATA LOCAL INFILE 'notes' REPLACE INTO TABLE notes", &[NOTE, "SELECT body FROM notes WHERE user_id = FAR"]),
    ("ALTER TABLE handles ADD COLUMN extra INT DEFAULT 7", &["SELECT * FROM handles WHERE user_id = ANN"]),
    ("ALTER TABLE handles DROP COLUMN extra", &["SELECT * FROM handles WHERE user_id = ANN"]),
    ("TRUNCATE handles", &[HANDLE]),
];

const FILE: &str = "ANN\tloaded\nFAR\tloaded\n";

/// In the text protocol, and prepared.
async fn answers(client: &mut Conn, sql: &str) -> [Vec<Vec<Value>>; 2] {
    let prepared: Vec<Row> = client.exec(sql, ()).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
    [rows(client, sql).await, prepared].map(|rows| rows.into_iter().map(Row::unwrap).collect())
}

/// Gives the reads that were stale.
async fn try_case(shop: &Shop, (write, reads): Case) -> Vec<String> {
    let ([ann, zoe], [bob, _], [new, far]) = (new_keys(), new_keys(), new_keys());
    let keys = [("ANN", ann), ("BOB", bob), ("ZOE", zoe), ("NEW", new), ("FAR", far)];
    let fill = |sql: &str| keys.iter().fold(sql.to_owned(), |sql, (name, key)| sql.replace(name, &key.to_string()));
    let (mut writer, mut reader) = (shop.client().await, shop.client().await);
    for sql in fill(ROWS).split(';') {
        run(&mut writer, sql).await;
    }
    // Now only the write itself can keep a read from the replicas.
    for key in [ann, zoe] {
        let sql = format!("/*rhumb:shard={}*/ SELECT port FROM servers LIMIT 1", key % i64::from(SHARDS));
        let is_settled = || async { shop.is_replica(rows(&mut shop.client().await, &sql).await[0]) };
        eventually("reads to return to the replicas", is_settled).await;
    }
    shop.catch_up().await;
    shop.pause_replicas().await;
    let file = fill(FILE);
    writer.set_infile_handler(async move { Ok(stream::iter([Ok(file.into())]).boxed()) });
    run(&mut writer, &fill(write)).await;

    let mut stale = Vec::new();
    for read in reads.iter().map(|read| fill(read)) {
        let seen = answers(&mut reader, &read).await;
        let truth = answers(&mut shop.client_of("shop@primary").await, &read).await;
        assert_ne!(answers(&mut shop.client_of("shop@replica").await, &read).await, truth, "{write} ;; {read}");
        stale.extend((seen != truth).then(|| format!("{write} ;; {read} gave {seen:?}, not {truth:?}")));
    }
    shop.resume_replicas().await;
    stale
}

#[tokio::test]
async fn a_read_sees_every_kind_of_write_that_affects_it() {
    let shop = Shop::open().await;
    shop.await_lone_proxy().await;
    let mut stale = Vec::new();
    for &case in BY_KEY.iter().chain(BEYOND_THE_KEY) {
        stale.extend(try_case(&shop, case).await);
    }
    assert!(stale.is_empty(), "{stale:#?}");
}

#[tokio::test]
async fn a_busy_user_does_not_pull_a_neighbour_to_the_primary() {
    let shop = Shop::open().await;
    let (mut client, [busy, _], [neighbour, _]) = (shop.client().await, new_keys(), new_keys());
    shop.await_lone_proxy().await;
    shop.pause_replicas().await;
    let writes = [
        add_note(busy, "new"),
        EDIT.replace("ANN", &busy.to_string()),
        format!(
            "BEGIN; INSERT INTO ledger VALUES ({busy}, 0, 0); DELETE FROM ledger WHERE account IN ({busy}); COMMIT"
        ),
    ];
    for write in writes {
        run(&mut client, &write).await;
        assert_eq!(server_of(&mut client, busy).await, shop.primary("a").port(), "after {write}");
        shop.await_rotation(neighbour, &shop.group("a").followers().collect::<Vec<_>>()).await;
    }
}
