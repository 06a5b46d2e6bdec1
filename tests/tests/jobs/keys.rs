//! Each row once, whatever its key. Every batch starts from a checkpoint's key, and so does a worker that takes over.

use std::collections::HashSet;
use std::sync::Arc;

use mysql_async::Row;
use parking_lot::Mutex;
use rhumb_sdk::{Call, Job, Launch, Scan, Transaction};
use rhumb_tests::Cluster;

use crate::fixture::*;

/// Changes each row through SQL, through a handler that fails now and then, and from outside.
async fn check(cluster: &Cluster, table: &str, columns: &[&str], count: u64) {
    let (client, all) = (client(cluster), || Scan::table(table));
    let condition: Vec<_> = columns.iter().map(|column| format!("{column} = :{column}")).collect();
    let each = format!("UPDATE {table} SET n = n + 1 WHERE {}", condition.join(" AND "));
    for (turn, each) in [each.clone(), each.replace("n + 1", ":n + 1")].into_iter().enumerate() {
        let status =
            quick(Job::sql(table, all(), [each])).batch_rows(4).run(&client, Launch::default()).await.expect(table);
        assert_eq!((status.rows(), tally(cluster, table).await), (count, vec![(turn as u64 + 1, count)]), "{table}");
    }

    let (sql, seen) = (format!("UPDATE {table} SET n = n + 1 WHERE serial = ?"), Mutex::new(HashSet::new()));
    let job = Job::transactional(table, all().columns(["serial"]), move |serial: u64, tx: Transaction| {
        let (sql, fails) = (sql.clone(), serial % (count / 3) == 1 && seen.lock().insert(serial));
        async move { if fails { Err("once".into()) } else { Ok(tx.execute(&sql, (serial,)).await.map(drop)?) } }
    });
    let (job, mut tries) = (quick(job).retries(0).batch_rows(3), 1);
    while job.run(&client, Launch::run("failing")).await.is_err() {
        tries += 1;
        assert!(tries < 6, "{table}");
    }
    assert!(tries > 1 && tally(cluster, table).await == [(3, count)], "{table}");

    let keys = Arc::new(Mutex::new(Vec::new()));
    let noted = keys.clone();
    let job = Job::external(table, all(), move |_: Row, call: Call| {
        noted.lock().push(call.idempotency_key().to_owned());
        async { Ok(()) }
    });
    quick(job).run(&client, Launch::default()).await.expect(table);
    let keys = keys.lock();
    assert_eq!([keys.len(), keys.iter().collect::<HashSet<_>>().len()], [count as usize; 2], "{table}");
}

#[tokio::test]
async fn keys_of_every_kind() {
    let cluster = CLUSTER.get().await;
    let kinds = [
        (
            "a BIGINT",
            "a",
            "-9223372036854775808|-9223372036854775807|-5|0|1|9007199254740993|9223372036854775806|9223372036854775807|7",
        ),
        (
            "a BIGINT UNSIGNED",
            "a",
            "0|1|2|3|9223372036854775807|9223372036854775808|18446744073709551613|18446744073709551614|18446744073709551615",
        ),
        ("a VARCHAR(9)", "a", r"''|'a'|'B'|'é'|'it''s'|'\\'|':id'|'中'|'😀'"),
        ("a VARBINARY(9)", "a", "x''|x'00'|x'0000'|x'20'|x'80'|x'c3'|x'fe'|x'ff'|x'ffff'"),
        (
            "a DECIMAL(30,10)",
            "a",
            "-1|0|0.0000000001|1|2|3|12345678901234567890.1|12345678901234567890.2|12345678901234567890.3",
        ),
        (
            "a TIMESTAMP(6) NOT NULL DEFAULT '2000-01-01'",
            "a",
            "'2024-01-01'|'2024-01-01 0:0:0.000001'|'2024-01-02'|'2024-01-03'|'2024-01-04'|'2024-01-05'|'2024-01-06'|'2024-01-07'|'2037-01-01'",
        ),
        ("a CHAR(1), b INT", "a, b DESC", "'a',1|'a',-2|'a',3|'a',4|'a',5|'b',1|'b',2|'C',0|'d',-1"),
        (
            "a ENUM('z','y','x'), b FLOAT",
            "a, b",
            "'z',0.1|'z',0.2|'z',0.3|'y',0.1|'y',1e30|'x',-0.1|'x',0.7|'x',0.8|'x',0.9",
        ),
        ("a BLOB", "a(2)", "'aaz'|'ab'|'acz'|'b'|'ba'|'bbb'|'c'|'d'|'e'"),
    ];
    let checks = kinds.iter().enumerate().map(async |(number, (columns, key, values))| {
        let table = format!("keyed_{number}");
        let tuples: Vec<_> =
            values.split('|').enumerate().map(|(serial, value)| format!("({value}, {serial}, 0)")).collect();
        run(
            &cluster,
            &format!("CREATE TABLE {table} ({columns}, serial INT, n INT, PRIMARY KEY ({key})) CHARSET utf8mb4"),
        )
        .await;
        run(&cluster, &format!("INSERT INTO {table} VALUES {}", tuples.join(","))).await;
        check(&cluster, &table, if key.contains('b') { &["a", "b"] } else { &["a"] }, 9).await;
    });
    futures_util::future::join_all(checks).await;
}

#[tokio::test]
async fn rows_of_several_tables_may_share_a_key() {
    let cluster = CLUSTER.get().await;
    for (table, kind) in [("split", "INT"), ("split_names", "VARCHAR(9)")] {
        run(
            &cluster,
            &format!("CREATE TABLE {table} (id {kind} PRIMARY KEY, user_id INT NOT NULL, serial INT, n INT)"),
        )
        .await;
        // These users have the three tables of shard 1.
        let row = |serial: u64| {
            let id = if kind == "INT" {
                (serial / 3).to_string()
            } else {
                format!("'{}{}'", ["k", "K"][serial as usize % 2], serial / 3)
            };
            format!("({id}, {}, {serial}, 0)", 1 + serial % 3 * SHARDS)
        };
        run(&cluster, &format!("INSERT INTO {table} VALUES {}", (0..150).map(row).collect::<Vec<_>>().join(","))).await;
        check(&cluster, table, &["id", "user_id"], 150).await;

        let scan = Scan::table(table).columns(["serial"]).page_rows(4);
        let serials: Vec<u64> =
            futures_util::TryStreamExt::try_collect(client(&cluster).scan::<u64>(1, &scan).await.unwrap())
                .await
                .unwrap();
        assert_eq!((serials.len(), serials.iter().collect::<HashSet<_>>().len()), (150, 150));

        let odd = Scan::table(table).filter("serial % 2 = 1", ());
        let job = Job::sql(table, odd, [format!("DELETE FROM {table} WHERE id = :id AND user_id = :user_id")]);
        quick(job).run(&client(&cluster), Launch::default()).await.unwrap();
        assert_eq!(
            rows::<(u64, u64)>(&cluster, &format!("SELECT COUNT(*), MAX(serial % 2) FROM {table}")).await,
            [(75, 0)]
        );
    }
}

#[tokio::test]
async fn wide_rows_after_many_that_do_not_match() {
    let cluster = CLUSTER.get().await;
    run(&cluster, "CREATE TABLE wide (id INT PRIMARY KEY, body MEDIUMBLOB, n INT NOT NULL DEFAULT 0)").await;
    let values: Vec<_> =
        (0..3012).map(|id| format!("({id}, {})", if id < 3000 { "NULL" } else { "REPEAT('x', 1000000)" })).collect();
    run(&cluster, &format!("INSERT INTO wide (id, body) VALUES {}", values.join(","))).await;
    let job = Job::sql(
        "wide",
        Scan::table("wide").filter("body IS NOT NULL", ()),
        ["UPDATE wide SET n = n + LENGTH(:body) WHERE id = :id"],
    );
    quick(job).run(&client(&cluster), Launch::default()).await.unwrap();
    assert_eq!(tally(&cluster, "wide").await, [(0, 3000), (1_000_000, 12)]);
}

#[tokio::test]
async fn a_job_may_not_move_rows_along_its_key() {
    let cluster = CLUSTER.get().await;
    let (client, sql) = (client(&cluster), "UPDATE moving SET n = n + 1, id = id + 5 WHERE id = :id");
    run(
        &cluster,
        "CREATE TABLE moving (id INT PRIMARY KEY, n INT); INSERT INTO moving VALUES (1, 0), (100, 0);
        CREATE TABLE stamped (id INT, at DATETIME NOT NULL DEFAULT NOW() ON UPDATE NOW(), PRIMARY KEY (id, at))",
    )
    .await;
    let in_rust = Job::transactional("moving", Scan::table("moving").columns(["id"]), async move |id: u64, tx| {
        Ok(tx.execute(&sql.replace(":id", "?"), (id,)).await.map(drop)?)
    });
    for (job, words) in [
        (Job::sql("moving", Scan::table("moving"), [sql]), "sets `id`, which is in the key"),
        (in_rust, "sets `id`, which is in the key"),
        (Job::sql("stamped", Scan::table("stamped"), ["SELECT 1"]), "changes on every update"),
    ] {
        assert_contains(quick(job).run(&client, Launch::default()).await.unwrap_err(), words);
    }
    assert_eq!(tally(&cluster, "moving").await, [(0, 2)]);
}

#[tokio::test]
async fn a_run_does_not_go_on_under_another_key() {
    let cluster = CLUSTER.get().await;
    run(
        &cluster,
        "CREATE TABLE rekeyed (a INT PRIMARY KEY, b INT NOT NULL); INSERT INTO rekeyed VALUES (1, 2), (2, 1)",
    )
    .await;
    let job = quick(Job::sql("rekeyed", Scan::table("rekeyed"), ["INSERT INTO rekeyed VALUES (:a, :b)"]));
    unsuccessful(job.run(&client(&cluster), Launch::run("r")).await);
    run(&cluster, "ALTER TABLE rekeyed DROP PRIMARY KEY, ADD PRIMARY KEY (b)").await;
    assert_contains(
        job.run(&client(&cluster), Launch::run("r")).await.unwrap_err(),
        "began on rekeyed (a), and the job now reads rekeyed (b)",
    );
}
