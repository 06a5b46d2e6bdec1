//! Named sequences, and those shared with Mycat.

use mysql_async::prelude::Queryable;

use crate::{CLUSTER, assert_unique, creation, error_of, insert, numbers, run};

/// Raises the last reserved id by the increment, and returns "first,increment".
const MYCAT: [&str; 3] = [
    "CREATE TABLE MYCAT_SEQUENCE (name VARCHAR(64) PRIMARY KEY, current_value BIGINT NOT NULL, increment INT NOT NULL)",
    "INSERT INTO MYCAT_SEQUENCE VALUES ('SHARED', 100, 5)",
    "CREATE FUNCTION mycat_seq_nextval(wanted VARCHAR(64)) RETURNS VARCHAR(64) DETERMINISTIC BEGIN
        UPDATE MYCAT_SEQUENCE SET current_value = current_value + increment WHERE name = wanted;
        RETURN (SELECT CONCAT(current_value - increment + 1, ',', increment) FROM MYCAT_SEQUENCE WHERE name = wanted);
    END",
];

#[tokio::test]
async fn a_named_sequence_gives_each_use_a_value() {
    let cluster = CLUSTER.get().await;
    let mut client = cluster.client().await;
    assert_eq!(numbers(&mut client, "SELECT NEXT VALUE FOR tickets").await, [5000]);
    let both: Option<(u64, u64)> = client
        .exec_first("select next  value\nfor MYCATSEQ_TICKETS, next value for mycatseq_tickets + ?", (10,))
        .await
        .unwrap();
    assert_eq!(both, Some((5001, 5012)));

    run(&mut client, "CREATE TABLE drawn (id BIGINT PRIMARY KEY, note VARCHAR(60))").await;
    let row = "(next value for MYCATSEQ_TICKETS, 'next value for MYCATSEQ_TICKETS')";
    run(&mut client, &format!("INSERT INTO drawn VALUES {row}, {row}")).await;
    client.exec_drop("INSERT INTO drawn VALUES (next value for MYCATSEQ_TICKETS, ?)", ("next",)).await.unwrap();
    assert_eq!(
        numbers(&mut client, "SELECT id FROM drawn WHERE note LIKE 'next%' ORDER BY id").await,
        [5003, 5004, 5005]
    );
    assert_eq!(numbers(&mut cluster.shard(3).await, "SELECT id FROM drawn").await, [5003]);

    for (sql, words) in [
        ("SELECT NEXT VALUE FOR nothing", "add it to [databases.shop.sequences]"),
        ("SELECT NEXT VALUE FOR tickets FROM drawn", "all rows one value"),
        ("UPDATE drawn SET note = NEXT VALUE FOR tickets", "all rows one value"),
    ] {
        let error = error_of(&mut client, sql).await;
        assert!(error.message.contains(words), "{sql}: {error}");
    }
}

#[tokio::test]
async fn tables_share_a_sequence_which_outlives_them() {
    let cluster = CLUSTER.get().await;
    let mut client = cluster.client().await;
    for table in ["bills", "refunds"] {
        run(&mut client, &creation(table)).await;
    }
    let ids = [insert(&mut client, "bills", 1).await, insert(&mut client, "refunds", 1).await];
    assert_eq!(ids, [700, 701]);
    assert_eq!(numbers(&mut client, "SELECT NEXT VALUE FOR documents").await, [702]);
    run(&mut client, "TRUNCATE bills").await;
    assert!(insert(&mut client, "bills", 1).await > 702);
}

#[tokio::test]
async fn a_sequence_shared_with_a_running_mycat_gives_no_id_twice() {
    let cluster = CLUSTER.get().await;
    let (mut client, mut mycat) = (cluster.client().await, cluster.shard(3).await);
    let mut admin = cluster.primary_of(3).connect_as_admin().await.unwrap();
    for sql in ["USE shop_3"].into_iter().chain(MYCAT) {
        run(&mut admin, sql).await;
    }
    run(&mut client, &creation("legacy")).await;
    assert_eq!(insert(&mut client, "legacy", 1).await, 101);

    let through_rhumb = async {
        let mut ids = Vec::new();
        for user in 0..100 {
            ids.push(insert(&mut client, "legacy", user).await);
            run(&mut client, "INSERT INTO legacy (user_id) VALUES (1), (2), (3)").await;
            ids.extend(client.last_insert_id().into_iter().flat_map(|first| first..first + 3));
        }
        ids
    };
    let through_mycat = async {
        let mut ids = Vec::new();
        for _ in 0..100 {
            let first = numbers(&mut mycat, "SELECT SUBSTRING_INDEX(mycat_seq_nextval('SHARED'), ',', 1)").await[0];
            for id in first..first + 5 {
                run(&mut mycat, &format!("INSERT INTO legacy (id, user_id) VALUES ({id}, 3)")).await;
                ids.push(id);
            }
        }
        ids
    };
    let (ours, theirs) = tokio::join!(through_rhumb, through_mycat);
    assert_unique(&mut client, "legacy", [ours, theirs].concat()).await;

    run(&mut client, "INSERT INTO legacy (id, user_id) VALUES (90000, 1)").await;
    assert_eq!(numbers(&mut mycat, "SELECT current_value FROM MYCAT_SEQUENCE").await, [90_000]);
    assert_eq!(numbers(&mut client, "SELECT next value for MYCATSEQ_SHARED").await, [90_001]);
    let error = error_of(&mut client, "SELECT next value for MYCATSEQ_UNLISTED").await;
    assert!(error.message.contains("add it to shop_3.MYCAT_SEQUENCE"), "{error}");
}
