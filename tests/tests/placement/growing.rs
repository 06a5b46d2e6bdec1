//! Edits to a rule while proxies run.

use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, eventually};
use rustix::process::Signal;

use crate::pair::{assert_refused, run, texts};

const LAYOUT: &str = "[databases.shop]\nshards = 4\nschema = 's{shard}'\nplacement = { a = '0-1', b = '2-3' }
                      [databases.shop.tables.notes]\nkey = 'k'\nalgorithm = 'ranges'\nranges.1 = '0-99'\n";

#[tokio::test]
async fn a_new_range_takes_rows_only_once_every_proxy_looks_there() {
    let cluster = Cluster::builder("").without_apply().start().await;
    let rules = crate::with_layout(&cluster, LAYOUT);
    crate::serve(&cluster, &rules).await;
    let other =
        cluster.start_another_proxy_with(|own| own.split("[databases.").next().unwrap().to_owned() + LAYOUT).await;
    let (mut writer, mut reader) = (cluster.client().await, other.client().await);
    run(&mut writer, "CREATE TABLE notes (k INT PRIMARY KEY)").await;
    assert_refused(&mut writer, "INSERT INTO notes VALUES (100)", "no shard").await;
    let followers =
        "SELECT COUNT(*) FROM information_schema.processlist WHERE IS_USED_LOCK(CONCAT('_rhumb.follower.', id))";
    let are_known = || async { texts(&mut cluster.primary("a").connect().await.unwrap(), followers).await == ["2"] };
    eventually("both proxies to be known", are_known).await;

    let apply = async |edit: &str| {
        cluster.write_rules(&format!("{rules}{edit}"));
        cluster.rhumb(&["apply", cluster.rules_path(), "--yes"]).await
    };
    assert!(apply("overrides.3 = [7]").await.failed().contains("Stop the proxies"));

    let insert = async || cluster.client().await.query_drop("INSERT INTO notes VALUES (100)").await;
    other.process().signal(Signal::STOP).unwrap();
    let (applied, ()) = tokio::join!(apply("ranges.2 = '100-max'"), async {
        let is_held_back = || async { insert().await.unwrap_err().to_string().contains("is just getting its shard") };
        eventually("the running proxy to take the first step", is_held_back).await;
        run(&mut writer, "INSERT INTO notes VALUES (99)").await;
        other.process().signal(Signal::CONT).unwrap();
    });
    assert!(applied.succeeded().contains("shop.notes: now 100-max on shard 2"));
    eventually("the new range to open", || async { insert().await.is_ok() }).await;
    assert_eq!(texts(&mut reader, "SELECT k FROM notes WHERE k = 100").await, ["100"]);
    assert!(apply("ranges.2 = '100-max'").await.succeeded().contains("Nothing to do"));
}
