//! Shards by name, and Mycat's hints.

use mysql_async::prelude::Queryable;

use crate::SHOP;
use crate::pair::{assert_refused, run, texts};

#[tokio::test]
async fn a_name_or_a_mycat_hint_picks_the_shard() {
    let cluster = SHOP.get().await;
    let mut client = cluster.client().await;
    run(&mut client, "CREATE TABLE hinted (k INT PRIMARY KEY)").await;
    run(&mut client, "INSERT INTO hinted VALUES (0), (5), (6)").await;
    let spellings =
        ["/*!mycat:", "/*#mycat:", "/**mycat:", "/*mycat:", "/** mycat:", "/* !mycat:", "/*mycat#", "/*mycat-"];
    let others = [
        "/*rhumb:shard=dn6*/",
        " /* traced */ /*!mycat: DATANODE ='dn6' */",
        "/*!mycat:sql=SELECT 1 FROM hinted WHERE k = 13*/",
        "/*!mycat:sql=INSERT INTO hinted (k) VALUES (13)*/",
    ];
    for hint in spellings.map(|start| format!("{start}dataNode=dn6*/")).into_iter().chain(others.map(String::from)) {
        let sql = format!("{hint}SELECT k FROM hinted");
        assert_eq!(texts(&mut client, &sql).await, ["5"], "{hint}");
    }
    // The driver would take `:dataNode` for a parameter.
    let prepared = "/*!mycat-dataNode=dn6*/ SELECT k FROM hinted WHERE k > ?";
    assert_eq!(client.exec::<i32, _, _>(prepared, (-1,)).await.unwrap(), [5]);
    for hint in [
        "/*MYCAT:dataNode=dn6*/",
        "/*balance*/",
        "/*!mycat:db_type=Master*/",
        "/*#mycat:db_type=slave*/",
        "/*!mycat:catlet=io.mycat.catlets.ShareJoin*/",
        "/*!mycat:sql=SELECT 1 FROM hinted*/",
    ] {
        assert_eq!(
            texts(&mut client, &format!("{hint} SELECT k FROM hinted ORDER BY k")).await,
            ["0", "5", "6"],
            "{hint}"
        );
    }
    for (sql, words) in [
        ("/*!mycat:dataNode=DN6*/ DELETE FROM hinted", "DN6, which is no shard of shop"),
        ("/*!mycat:dataNode=*/ DELETE FROM hinted", "has no value"),
        ("/*!mycat:datanod=dn6*/ DELETE FROM hinted", "not supported"),
        ("/*! mycat:dataNode=dn6*/ DELETE FROM hinted", "syntax"),
        ("DELETE /*mycat:dataNode=dn6*/ FROM hinted", "put it first"),
        ("/*rhumb:shard=1*/ /*mycat:dataNode=dn6*/ DELETE FROM hinted", "two hints"),
        ("/*!mycat:sql=SELECT 1 FROM hinted WHERE k IN (5, 6)*/ DELETE FROM hinted", "several shards"),
        ("/*!mycat:dataNode=dn6*/ INSERT INTO hinted VALUES (1)", "belongs on shard 1"),
    ] {
        assert_refused(&mut client, sql, words).await;
    }
    run(&mut client, "/*!mycat:dataNode=dn1*/ DELETE FROM hinted").await;
    run(&mut client, "/*!mycat:db_type=slave*/ INSERT INTO hinted VALUES (14)").await;
    assert_eq!(texts(&mut client, "SELECT k FROM hinted ORDER BY k").await, ["5", "6", "14"]);
    assert_eq!(texts(&mut cluster.client_of("shop:dn7").await, "SELECT k FROM hinted").await, ["6", "14"]);

    let shards: Vec<mysql_async::Row> = client.query("SHOW SHARDS").await.unwrap();
    assert_eq!(["name", "schema"].map(|column| shards[5].get::<String, _>(column).unwrap()), ["dn6", "s02"]);
    let located = cluster.rhumb(&["locate", cluster.rules_path(), "hashed", "ACME"]).await.succeeded();
    assert!(located.starts_with("by an override, shard 6 (dn7): schema s03 on group b"), "{located}");
}
