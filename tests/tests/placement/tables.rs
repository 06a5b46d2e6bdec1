//! Tables on one shard, several databases, and the definitions that a rule allows.

use crate::SHOP;
use crate::pair::{Pair, assert_refused, route, run, texts};

#[tokio::test]
async fn whole_tables_on_different_shards() {
    let cluster = SHOP.get().await;
    let mut pair = Pair::open(&cluster).await;
    for table in ["far", "near", "unruled"] {
        pair.same(&format!("CREATE TABLE {table} (id INT PRIMARY KEY AUTO_INCREMENT, n INT)")).await;
        pair.same(&format!("INSERT INTO {table} (n) VALUES (1), (2), (3)")).await;
    }
    for sql in [
        "SELECT LAST_INSERT_ID()",
        "SELECT * FROM far JOIN near USING (id)",
        "SELECT COUNT(*) FROM far, unruled",
        "SELECT id FROM far UNION ALL SELECT id FROM near",
        "SELECT id FROM unruled WHERE n < (SELECT MAX(n) FROM far)",
        "INSERT INTO far SELECT id + 10, n FROM near",
        "INSERT INTO near VALUES (20, (SELECT COUNT(*) FROM far))",
        "UPDATE far JOIN unruled USING (id) SET far.n = far.n + unruled.n",
        "DELETE FROM near WHERE n IN (SELECT n FROM far WHERE id < 3)",
        "ALTER TABLE far ADD more INT",
        "SELECT * FROM far",
        "SELECT * FROM near",
    ] {
        pair.same(sql).await;
    }
    pair.load("LOAD DATA LOCAL INFILE 'f' INTO TABLE far", b"30\t1\t1\n").await;
    assert_eq!(texts(&mut cluster.primary("b").connect().await.unwrap(), "SELECT COUNT(*) FROM s03.far").await, ["7"]);
    assert_eq!(texts(&mut pair.proxy, "SHOW SHARDS FROM far").await, ["6"]);
    assert_refused(&mut cluster.client_of("shop:0").await, "SELECT * FROM far", "lives on shard 6").await;
}

#[tokio::test]
async fn an_unsharded_database_beside_a_sharded_one() {
    let cluster = SHOP.get().await;
    let mut client = cluster.client().await;
    assert_eq!(texts(&mut client, "SHOW DATABASES").await, ["blog", "shop"]);
    run(&mut client, "CREATE TABLE blog.posts (id INT PRIMARY KEY AUTO_INCREMENT)").await;
    run(&mut client, "INSERT INTO blog.posts VALUES (), ()").await;
    assert_eq!(
        texts(&mut cluster.primary("b").connect().await.unwrap(), "SELECT id FROM blog.posts").await,
        ["1", "2"]
    );
    assert_eq!(texts(&mut client, "/*!mycat:schema=blog*/ SELECT MAX(id) FROM posts").await, ["2"]);
    assert_refused(&mut client, "SELECT MAX(id) FROM posts", "'shop.posts' doesn't exist").await;
    assert_refused(&mut client, "/*!mycat:schema=mysql*/ SELECT 1 FROM user", "Access denied").await;
}

#[tokio::test]
async fn foreign_keys_and_local_joins_need_rules_that_agree() {
    let cluster = SHOP.get().await;
    let mut client = cluster.client().await;
    run(&mut client, "CREATE TABLE parents (k INT PRIMARY KEY)").await;
    let create = |table| format!("CREATE TABLE {table} (k INT PRIMARY KEY, FOREIGN KEY (k) REFERENCES parents (k))");
    run(&mut client, &create("children")).await;
    assert_refused(&mut client, &create("strangers"), "would have to look at another shard").await;
    run(&mut client, "CREATE TABLE strangers (k INT PRIMARY KEY)").await;
    assert_eq!(route(&mut client, "SELECT k FROM parents JOIN children USING (k)").await, "concatenate 0-7");
    assert!(route(&mut client, "SELECT k FROM parents JOIN strangers USING (k)").await.starts_with("gather"));
}

#[tokio::test]
async fn a_key_keeps_a_type_and_a_collation_that_its_algorithm_reads() {
    let cluster = SHOP.get().await;
    let mut client = cluster.client().await;
    assert_refused(&mut client, "CREATE TABLE stamped (k TIMESTAMP)", "no such DATE or DATETIME column").await;
    run(&mut client, "CREATE TABLE narrow (k VARCHAR(5) COLLATE utf8mb4_bin)").await;
    for change in
        ["MODIFY k VARCHAR(9)", "MODIFY k VARCHAR(9) COLLATE utf8mb4_general_ci", "CONVERT TO CHARACTER SET latin1"]
    {
        assert_refused(&mut client, &format!("ALTER TABLE narrow {change}"), "must keep its collation").await;
    }
    run(&mut client, "ALTER TABLE narrow MODIFY k VARCHAR(9) COLLATE utf8mb4_bin").await;
}
