//! What `check --connect` finds inside the tables.

use rhumb_tests::Cluster;

use crate::check::assert_findings;
use crate::{Servers, assert_mentions, execute, json};

/// Asserts that the check passes with exactly these notes, each given by some of its words.
async fn assert_notes(servers: &Servers, rules: &str, flags: &[&str], expected: &[&str]) {
    let flags = [&["--connect"], flags].concat();
    assert_mentions(&servers.rhumb("check", rules, &flags).await.succeeded(), expected);
    let report = json(&servers.rhumb("check", rules, &[&flags[..], &["--json"]].concat()).await.succeeded());
    assert_eq!(report["notes"].as_array().unwrap().len(), expected.len(), "{report:#}");
}

async fn on_every_shard(servers: &Servers, sql: &str) {
    for (shard, group) in ["a", "a", "b", "b"].into_iter().enumerate() {
        servers.execute(group, &format!("USE shop_{shard}; {sql}")).await;
    }
}

#[tokio::test]
async fn names_the_shards_whose_definitions_differ() {
    let servers = Servers::in_use().await;
    on_every_shard(&servers, "ALTER TABLE users ADD name VARCHAR(9), ADD KEY by_name (name)").await;
    servers.execute("b", "ALTER TABLE shop_3.users MODIFY name VARCHAR(9) FIRST").await;
    let order = "the order of columns is `user_id, name` on shards 0-2, and `name, user_id` on shard 3";
    assert_findings(&servers, &servers.rules, &[order]).await;

    servers
        .execute("a", "ALTER TABLE shop_1.users ADD born DATE NOT NULL DEFAULT '2000-01-01', DROP KEY by_name")
        .await;
    servers
        .execute("b", "ALTER TABLE shop_2.users MODIFY name VARCHAR(8), DROP KEY by_name, ADD KEY by_name (name(4))")
        .await;
    let report = json(&servers.rhumb("check", &servers.rules, &["--connect", "--json"]).await.stdout);
    let expected = [
        "shop.users differs between shards: column born is missing on shards 0, 2-3, and `date NOT NULL DEFAULT",
        "column name is `varchar(9)",
        "on shards 0-1, 3, and `varchar(8)",
        "index by_name is `BTREE on name` on shards 0, 3, and `BTREE on name(4)` on shard 2, and missing on shard 1",
    ];
    assert_mentions(report["findings"][0]["cause"].as_str().unwrap(), &expected);
}

#[tokio::test]
async fn finds_misplaced_rows_and_says_how_many_it_read() {
    let servers = Servers::in_use().await;
    let rules = servers.edited("city =", "far = { shard = 2 }\ncity =");
    servers.apply(&rules).await.succeeded();
    on_every_shard(&servers, "CREATE TABLE far (n INT)").await;
    let keys: Vec<_> = (1..3000).map(|n| format!("({})", n * 4 + 2)).collect();
    servers
        .execute("b", &format!("INSERT INTO shop_2.users VALUES {}; INSERT INTO shop_2.far VALUES (1)", keys.join(",")))
        .await;
    let skew = "shop.users is skewed: shard 2 has about 3000 rows, and the others 1 on average";
    assert_notes(&servers, &rules, &["--row-seconds=100"], &["all 3003 sharded rows were checked", skew]).await;

    servers.execute("b", "INSERT INTO shop_2.users VALUES (99999); INSERT INTO shop_3.users VALUES (8)").await;
    servers.execute("a", "INSERT INTO shop_1.far VALUES (1)").await;
    let expected = [
        "shop.far has misplaced rows on shard 1 (1 of 1 read): a row is on shard 1, and belongs on shard 2",
        "shop.users has misplaced rows on shards 2-3 (2 of 3005 read): key 99999 is on shard 2, and belongs on shard 3",
    ];
    assert_findings(&servers, &rules, &expected).await;
}

#[tokio::test]
async fn notes_a_large_table_without_reading_all_of_it() {
    let cluster = Cluster::builder(r#"users = { key = "id" }"#).one_group().shards(2).without_proxy().start().await;
    let filled = |shard| {
        vec!["CREATE TABLE users (id INT) STATS_AUTO_RECALC = 0".into(), format!("INSERT INTO users VALUES ({shard})")]
    };
    cluster.on_every_shard(filled).await;
    let estimate = "ANALYZE TABLE shop_1.users; UPDATE mysql.innodb_table_stats SET n_rows = 7000000 WHERE database_name = 'shop_1'";
    let server = cluster.primary("a");
    execute(server, estimate).await;
    // MariaDB reads the stored estimate only once.
    server.stop().await.unwrap();
    server.restart().await.unwrap();
    let report = cluster.rhumb(&["check", cluster.rules_path(), "--connect", "--row-seconds=0"]).await.succeeded();
    let expected = ["of about 70000", "--row-seconds allows more", "8 million rows on shard 1", "is skewed: shard 1"];
    assert_mentions(&report, &expected);
}

#[tokio::test]
async fn reports_adopted_tables_that_it_would_not_have_created() {
    let servers = Servers::in_use().await;
    on_every_shard(&servers, "ALTER TABLE users ADD email VARCHAR(9) UNIQUE, ADD friend INT").await;
    let note = "the unique key email of users would hold only within a shard";
    assert_notes(&servers, &servers.rules, &[], &["all 4 sharded rows", note]).await;
    let accepting = servers.edited("\"user_id\"", "\"user_id\", unique_per_shard = [\"email\"]");
    assert_notes(&servers, &accepting, &[], &["all 4 sharded rows"]).await;

    let keys = "CREATE TABLE city (id INT PRIMARY KEY); INSERT INTO city VALUES (0), (1), (2), (3);
        ALTER TABLE users ADD CONSTRAINT a FOREIGN KEY (friend) REFERENCES users (user_id),
        ADD CONSTRAINT b FOREIGN KEY (user_id) REFERENCES city (id) ON UPDATE CASCADE,
        ADD CONSTRAINT c FOREIGN KEY (friend) REFERENCES city (id) ON UPDATE CASCADE";
    on_every_shard(&servers, keys).await;
    servers.execute("a", "CREATE TABLE shop_0.log (n INT) ENGINE = MyISAM").await;
    let expected =
        ["shop.log uses MyISAM", "users to users would have to look at another shard", "would change the key user_id"];
    assert_findings(&servers, &servers.rules, &expected).await;
}

#[tokio::test]
async fn finds_a_table_without_its_key() {
    let servers = Servers::in_use().await;
    on_every_shard(&servers, "ALTER TABLE users RENAME COLUMN user_id TO id").await;
    assert_findings(&servers, &servers.rules, &["shop.users has no column user_id"]).await;
}

#[tokio::test]
async fn warns_before_ids_run_out() {
    let servers = Servers::in_use().await;
    on_every_shard(&servers, "DELETE FROM users; ALTER TABLE users MODIFY user_id TINYINT AUTO_INCREMENT").await;
    servers.execute("b", "INSERT INTO shop_2.users VALUES (110); DELETE FROM shop_2.users").await;
    assert_notes(&servers, &servers.rules, &[], &["shop.users.user_id has used 86% of its ids (110 of 127)"]).await;
    servers.execute("b", "INSERT INTO shop_3.users VALUES (127)").await;
    assert_findings(&servers, &servers.rules, &["shop.users.user_id has run out of ids"]).await;
}

#[tokio::test]
async fn finds_privileges_that_serving_needs() {
    let servers = Servers::in_use().await;
    let account = "DROP USER IF EXISTS meek; CREATE USER meek IDENTIFIED BY 'meek'; GRANT ALL ON shop_2.* TO meek;
        GRANT SELECT, INSERT ON shop_3.* TO meek; GRANT SELECT, UPDATE, DELETE ON `\\_rhumb%`.* TO meek";
    servers.execute("b", account).await;
    let url = format!("mysql://meek:meek@127.0.0.1:{}", servers.primary("b").port());
    let rules = servers.edited(&servers.primary("b").url(), &url);
    let lacks = async || {
        let report = json(&servers.rhumb("check", &rules, &["--connect", "--json"]).await.stdout);
        let findings = report["findings"].as_array().unwrap().iter();
        Vec::from_iter(findings.filter_map(|finding| {
            let lack = finding["cause"].as_str()?.split_once(" lacks ")?.1.to_owned();
            Some((lack, finding["mend"].as_str()?.strip_prefix("Grant it ")?.trim_end_matches('.').to_owned()))
        }))
    };
    let (lacking, grants): (Vec<_>, Vec<_>) = lacks().await.into_iter().unzip();
    assert_eq!(lacking, ["UPDATE, DELETE on shop shard 3", "INSERT, CREATE TEMPORARY TABLES on Rhumb's own schemas"]);
    for grant in grants {
        servers.execute("b", &format!("GRANT {grant} TO meek")).await;
    }
    assert_eq!(lacks().await, []);
}

#[tokio::test]
async fn finds_a_copy_of_a_broadcast_table_that_differs() {
    let servers = Servers::in_use().await;
    let creation = "CREATE TABLE city (name TEXT, place POINT, facts JSON, seen TIMESTAMP NULL);
        INSERT INTO city VALUES ('a', POINT(1, 2), '[1]', '2020-01-02'), (NULL, NULL, NULL, NULL)";
    on_every_shard(&servers, creation).await;
    assert_notes(&servers, &servers.rules, &[], &["all 4 sharded rows were checked"]).await;
    servers.execute("b", "UPDATE shop_2.city SET name = '' WHERE name IS NULL").await;
    assert_findings(
        &servers,
        &servers.rules,
        &["2 different sets of rows, such as 2 on shards 0-1, 3, and 2 on shard 2"],
    )
    .await;
}
