use crate::{CLUSTER, assert_contains, client, error_of, rows, run};

#[tokio::test]
async fn a_view_is_made_and_read_only_where_one_shard_has_all_its_rows() {
    let cluster = CLUSTER.get().await;
    let conn = &mut client(&cluster, "tool", "viewed").await;
    run(conn, "CREATE TABLE settings (n INT PRIMARY KEY); CREATE TABLE samples (id INT PRIMARY KEY)").await;
    let head = "CREATE OR REPLACE ALGORITHM = MERGE DEFINER = `other`@`%` SQL SECURITY DEFINER VIEW";
    run(conn, &format!("{head} small (m) AS SELECT viewed.settings.n FROM settings WHERE n < 5 WITH CHECK OPTION"))
        .await;
    run(conn, "INSERT INTO small VALUES (1); INSERT INTO settings VALUES (7); INSERT INTO samples VALUES (1), (7)")
        .await;
    assert_eq!(error_of(conn, "INSERT INTO small VALUES (9)").await.code, 1369);
    assert_eq!(rows(conn, "SELECT id FROM samples JOIN small ON m = id").await, ["1"]);
    assert_eq!(rows(conn, "SHOW FULL TABLES LIKE 'sm%'").await, ["small|VIEW"]);
    assert_contains(&rows(conn, "SHOW CREATE VIEW small").await[0], " from `settings`");
    let elsewhere = &mut client(&cluster, "tool", "").await;
    let definitions = "SELECT view_definition FROM information_schema.views WHERE table_name = 'small'";
    for sql in ["SHOW CREATE VIEW viewed.small", definitions] {
        assert_contains(&rows(elsewhere, sql).await[0], " from `viewed`.`settings`");
    }

    for (sql, cause) in [
        ("CREATE VIEW wide AS SELECT * FROM settings WHERE n IN (SELECT id FROM samples)", "one shard of samples"),
        ("CREATE VIEW wide AS SELECT USER()", "connection's values"),
        ("CREATE VIEW orders AS SELECT 1", "make orders a table"),
        ("CREATE TRIGGER t BEFORE INSERT ON settings FOR EACH ROW SET NEW.n = 1", "--skip-triggers"),
    ] {
        assert_contains(&error_of(conn, sql).await.message, cause);
    }

    let direct = &mut cluster.primary("a").connect().await.unwrap();
    run(direct, "USE viewed_0; CREATE VIEW part AS SELECT * FROM samples; CREATE VIEW nested AS SELECT * FROM part")
        .await;
    assert_contains(&error_of(conn, "SELECT * FROM nested").await.message, "only the rows of shard 0");
    run(conn, "DROP VIEW IF EXISTS nested, part, small, nowhere").await;
    assert_eq!(rows(conn, "SHOW TABLES").await, ["samples", "settings"]);
}
