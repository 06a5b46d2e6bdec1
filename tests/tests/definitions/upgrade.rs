//! A cluster that an older release applied has only `_rhumb`.`layout`.

use mysql_async::prelude::Queryable;
use rhumb_tests::{Server, eventually};

use crate::lab::{CLUSTER, administer};

async fn own_tables(server: &Server) -> Vec<String> {
    server.connect().await.unwrap().query("SHOW TABLES FROM _rhumb").await.unwrap()
}

async fn creations(server: &Server) -> Option<(String, u64)> {
    server.connect().await.unwrap().query_first("SHOW GLOBAL STATUS LIKE 'Com_create_table'").await.unwrap()
}

async fn keep_only_the_layout(server: &Server) {
    for table in own_tables(server).await.iter().filter(|table| *table != "layout") {
        administer(server, &format!("DROP TABLE _rhumb.{table}")).await;
    }
}

#[tokio::test]
async fn serve_adds_the_missing_tables() {
    let cluster = CLUSTER.exclusive().await;
    let (a, b) = (cluster.primary("a"), cluster.primary("b"));
    let applied = own_tables(a).await;
    assert!(applied.contains(&"decisions".to_owned()), "{applied:?}");
    cluster.kill_proxy();
    keep_only_the_layout(a).await;
    keep_only_the_layout(b).await;
    administer(b, "SET GLOBAL read_only = 1").await;
    let before = creations(b).await;

    cluster.start_proxy().await;
    assert_eq!(own_tables(a).await, applied);
    assert_eq!(creations(b).await, before);
    administer(b, "SET GLOBAL read_only = 0").await;
    eventually("the tables of the primary that became writable", || async { own_tables(b).await == applied }).await;

    let before = creations(a).await;
    cluster.start_proxy().await;
    assert_eq!(creations(a).await, before);
}

#[tokio::test]
async fn serve_starts_although_it_cannot_add_them() {
    let cluster = CLUSTER.exclusive().await;
    let b = cluster.primary("b");
    let applied = own_tables(b).await;
    cluster.kill_proxy();
    keep_only_the_layout(b).await;
    let mut backup = b.connect_as_admin().await.unwrap();
    backup.query_drop("FLUSH TABLES WITH READ LOCK").await.unwrap();

    cluster.start_proxy().await;
    backup.disconnect().await.unwrap();
    assert!(cluster.proxy_log().contains("cannot create Rhumb's own tables on group b"), "{}", cluster.proxy_log());
    eventually("the tables after the backup", || async { own_tables(b).await == applied }).await;
}
