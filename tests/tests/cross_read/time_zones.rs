//! The hour that occurs twice when summer time ends.

use mysql_async::prelude::Queryable;
use rhumb_tests::Cluster;

/// 2020-10-25 01:00:00 UTC, when the zone below goes from UTC+2 to UTC+1.
const FOLD: i64 = 1_603_587_600;

#[tokio::test]
async fn moments_with_the_same_local_time_stay_apart() {
    let cluster = Cluster::builder(r#"visits = { key = "id" }"#).start().await;
    for (primary, _) in cluster.primaries() {
        let mut admin = primary.connect_as_admin().await.unwrap();
        for statement in [
            "INSERT INTO mysql.time_zone VALUES (9000, 'N')".to_owned(),
            "INSERT INTO mysql.time_zone_name VALUES ('Test/Fold', 9000)".to_owned(),
            "INSERT INTO mysql.time_zone_transition_type VALUES (9000, 0, 3600, 0, 'W'), (9000, 1, 7200, 1, 'S')"
                .to_owned(),
            format!("INSERT INTO mysql.time_zone_transition VALUES (9000, 1585443600, 1), (9000, {FOLD}, 0)"),
        ] {
            admin.query_drop(statement).await.unwrap();
        }
    }
    let visits = [(70, FOLD - 1800), (1, FOLD - 600), (71, FOLD + 600), (2, FOLD + 1800)];
    let mut client = cluster.client().await;
    client.query_drop("CREATE TABLE visits (id INT PRIMARY KEY, at TIMESTAMP NULL)").await.unwrap();
    client.query_drop("SET time_zone = '+00:00'").await.unwrap();
    client.exec_batch("INSERT INTO visits VALUES (?, FROM_UNIXTIME(?))", visits).await.unwrap();
    client.query_drop("SET time_zone = 'Test/Fold'").await.unwrap();

    for sql in [
        "SELECT id, UNIX_TIMESTAMP(at) FROM visits ORDER BY at",
        "SELECT ROW_NUMBER() OVER () * 0 + id, UNIX_TIMESTAMP(at) FROM visits ORDER BY at",
        "SELECT a.id, UNIX_TIMESTAMP(a.at) FROM visits a JOIN visits b ON b.id = a.id + 0 ORDER BY 2",
    ] {
        assert_eq!(client.query::<(i64, i64), _>(sql).await.unwrap(), visits, "{sql}");
    }
}
