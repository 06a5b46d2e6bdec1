//! Changes of schema reach every physical table, here of a database with one shard.

use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_tests::Cluster;

use crate::run;

const RULES: &str = r#"
users = { key = "id" }
notes = { key = "user_id", tables = 4 }
drafts = { key = "user_id", tables = 4 }
tags = { key = "user_id", tables = 2, algorithm = "hash" }
"#;

async fn assert_fails(conn: &mut Conn, sql: &str, words: &str) {
    let error = conn.query_drop(sql).await.expect_err(sql).to_string();
    assert!(error.contains(words), "{sql}: {error}");
}

#[tokio::test]
async fn every_physical_table_is_changed_and_a_failed_change_is_finished() {
    let cluster = Cluster::builder(RULES).one_group().shards(1).start().await;
    let (client, shard) = (&mut cluster.client().await, &mut cluster.shard(0).await);
    let physical = async |shard: &mut Conn| {
        let names = "SELECT table_name FROM information_schema.tables WHERE table_schema = 'shop_0' AND table_name NOT LIKE '\\_%'";
        let mut names: Vec<String> = shard.query(names).await.unwrap();
        names.sort();
        names.join(" ")
    };
    run(client, "CREATE TABLE users (id INT PRIMARY KEY)").await;
    let notes = |more| format!("CREATE TABLE notes (id INT AUTO_INCREMENT PRIMARY KEY, user_id INT, body INT, {more})");
    assert_fails(client, &notes("UNIQUE (body)"), "would hold only within a shard").await;
    assert_fails(client, &notes("CONSTRAINT author FOREIGN KEY (user_id) REFERENCES users (id)"), "named author").await;
    run(client, &notes("CONSTRAINT notes_ibfk_1 FOREIGN KEY (user_id) REFERENCES users (id)")).await;
    assert_fails(client, &notes("KEY (body)"), "Table 'notes' already exists").await;
    run(client, "CREATE TABLE tags (user_id VARCHAR(9) PRIMARY KEY)").await;
    assert_eq!(physical(shard).await, "notes_0 notes_1 notes_2 notes_3 tags_0 tags_1 users");
    assert_fails(client, "ALTER TABLE users ADD FOREIGN KEY (id) REFERENCES notes (user_id)", "another shard").await;

    run(client, "INSERT INTO users VALUES (1), (2), (6)").await;
    run(client, "INSERT INTO notes (user_id, body) VALUES (1, 1), (2, 2), (6, 300)").await;
    assert_eq!(client.query::<i32, _>("SELECT id FROM notes ORDER BY user_id").await.unwrap(), [1, 2, 3]);
    assert_fails(client, "INSERT INTO notes (user_id) VALUES (1), (3)", "`shop`.`notes`, CONSTRAINT `notes_ibfk_1`")
        .await;
    assert_eq!(shard.query::<i32, _>("SELECT user_id FROM notes_2 ORDER BY 1").await.unwrap(), [2, 6]);
    run(client, "INSERT INTO tags VALUES ('ann'), ('bob'), ('cy'), ('di')").await;
    assert_fails(client, "INSERT INTO tags VALUES ('ANN')", "Duplicate entry 'ANN'").await;
    assert_eq!(client.query_first("SELECT COUNT(*) FROM tags WHERE user_id IN ('Bob', 'CY')").await.unwrap(), Some(2));

    let narrowing = "ALTER TABLE notes MODIFY body TINYINT, ADD KEY (body)";
    assert_fails(client, narrowing, "unfinished on shard 0").await;
    run(client, "DELETE FROM notes WHERE user_id = 6").await;
    run(client, narrowing).await;
    let indexes =
        "SELECT COUNT(*) FROM information_schema.statistics WHERE table_schema = 'shop_0' AND column_name = 'body'";
    assert_eq!(shard.query_first(indexes).await.unwrap(), Some(4));

    let report: Vec<(String, String, String, String)> = client.query("CHECK TABLE notes, users, tags").await.unwrap();
    let report: Vec<_> = report.iter().map(|(table, .., text)| format!("{table} {text}")).collect();
    assert_eq!(report, ["shop.notes OK", "shop.users OK", "shop.tags OK"]);
    run(client, "ALTER TABLE notes DROP FOREIGN KEY notes_ibfk_1").await;
    run(client, "CREATE TABLE drafts LIKE notes").await;
    run(client, "INSERT INTO drafts SELECT * FROM notes WHERE user_id = 2").await;
    run(client, "DROP TABLE notes").await;
    run(client, "RENAME TABLE drafts TO notes").await;
    assert_eq!(client.query::<i32, _>("SELECT body FROM notes").await.unwrap(), [2]);
    run(client, "TRUNCATE notes").await;
    assert_eq!(client.query_first("SELECT COUNT(*) FROM notes").await.unwrap(), Some(0));
    run(client, "DROP TABLE tags, users, notes").await;
    assert_eq!(physical(shard).await, "");
}
