//! The SDK's calls: shards, filters, replicas, errors and read-ahead.

use futures_util::StreamExt;
use mysql_async::{Row, params};
use rhumb_sdk::{Client, Error, Scan};
use rhumb_tests::{Cluster, eventually};

use crate::{CLUSTER, client, numbers, on_first_shard, orders_on, read, rows_fetched, try_read};

fn order_ids() -> Scan {
    Scan::table("orders").columns(["id"]).page_rows(2)
}

#[tokio::test]
async fn lists_the_shards_of_a_database_and_of_a_table() {
    let cluster = CLUSTER.get().await;
    let client = client(&cluster);
    let shards = client.shards().await.unwrap();
    assert!(shards.iter().map(|shard| shard.number).eq(0..Cluster::SHARDS));
    assert_eq!((shards[64].group.as_str(), shards[64].schema.as_str()), ("b", "shop_64"));
    assert_eq!(client.shards_of("orders").await.unwrap(), shards);
    assert_eq!(client.shards_of("city").await.unwrap(), shards[..1]);
    assert!(matches!(client.shards_of("absent").await, Err(Error::Server(error)) if error.code == 1146));
}

#[tokio::test]
async fn reads_one_shard_whatever_the_page_size() {
    let cluster = CLUSTER.get().await;
    for (shard, page_rows) in [(17, 0), (17, 3), (64, 5), (127, 10), (127, u32::MAX)] {
        let expected: Vec<_> = orders_on(shard).map(|id| (id, id % 256, id % 3)).collect();
        let scan = Scan::table("orders").page_rows(page_rows);
        assert_eq!(read::<(u32, u32, u32)>(&cluster, shard, &scan).await, expected);
    }
}

#[tokio::test]
async fn reads_many_shards_in_the_order_given() {
    let cluster = CLUSTER.get().await;
    // A URL with options is read through the driver.
    let (client, with_options) =
        (client(&cluster), Client::new(&format!("{}?compression=fast", cluster.url())).unwrap());
    let many = || vec![70, 3, 127, 4, 64, 9];
    for (client, shards, page_rows) in
        [(&client, vec![], 5), (&client, many(), 3), (&with_options, many(), 3), (&client, vec![1, 2], 100)]
    {
        let mut rows = client.scan_shards::<u32>(shards.clone(), &order_ids().page_rows(page_rows)).await.unwrap();
        for (shard, id) in shards.into_iter().flat_map(|shard| orders_on(shard).map(move |id| (shard, id))) {
            assert_eq!((rows.try_next().await.unwrap(), rows.shard()), (Some(id), shard));
        }
        assert_eq!(rows.try_next().await.unwrap(), None);
    }
    let all = client.scan_all::<u32>(&order_ids().replica()).await.unwrap().map(Result::unwrap);
    assert_eq!(all.collect::<Vec<_>>().await, Vec::from_iter((0..Cluster::SHARDS).flat_map(orders_on)));
}

#[tokio::test]
async fn a_later_shards_fault_ends_the_stream_after_the_rows_before_it() {
    let cluster = CLUSTER.get().await;
    let mut rows = client(&cluster).scan_shards::<u32>([5, 999, 6], &order_ids()).await.unwrap();
    for id in orders_on(5) {
        assert_eq!(rows.try_next().await.unwrap(), Some(id));
    }
    assert!(matches!((rows.try_next().await, rows.shard()), (Err(Error::Server(_)), 999)));
    assert_eq!(rows.try_next().await.unwrap(), None);
}

#[tokio::test]
async fn an_unselected_key_stays_out_of_the_rows() {
    let cluster = CLUSTER.get().await;
    let mut rows = client(&cluster).scan::<Row>(17, &order_ids().columns(["status", "user_id"])).await.unwrap();
    assert!(rows.columns().iter().map(|column| column.name_str()).eq(["status", "user_id"]));
    let first = rows.try_next().await.unwrap().unwrap();
    assert_eq!((first.columns_ref().len(), first.unwrap()), (2, vec![2.into(), 17.into()]));
}

#[tokio::test]
async fn a_pinned_url_scans_its_own_shard_only() {
    let cluster = CLUSTER.get().await;
    let client = Client::new(&cluster.url_of("shop:17")).unwrap();
    assert_eq!(client.scan::<u32>(17, &order_ids()).await.unwrap().try_next().await.unwrap(), Some(17));
    assert!(matches!(client.scan::<u32>(18, &order_ids()).await, Err(Error::OtherShard { pinned: 17, wanted: 18 })));
}

#[tokio::test]
async fn a_filter_stays_within_its_parentheses() {
    let cluster = CLUSTER.get().await;
    let expected: Vec<_> = orders_on(17).filter(|id| id % 3 != 1).collect();
    for scan in [
        order_ids().filter("status = ? OR status = ?", (0, 2)),
        order_ids().filter("status = :low OR status = :high -- )", params! { "low" => 0, "high" => 2 }),
        order_ids().filter("status = 0 /* ? */ || status = 2 # why", ()),
        order_ids().filter("status <> ?", (1,)).filter("? = 'it\\'s ) --' OR FALSE", ("it's ) --",)),
        order_ids().filter("status IN (SELECT 0 FROM city UNION SELECT 2)", ()),
    ] {
        assert_eq!(read::<u32>(&cluster, 17, &scan).await, expected, "{scan:?}");
    }
    for condition in ["status = 0) OR (TRUE", "TRUE /*", "TRUE; SELECT 1", "status = ?"] {
        let outcome = try_read::<u32>(&cluster, 17, &order_ids().filter(condition, ())).await;
        assert!(matches!(outcome, Err(Error::Filter(_))), "{condition}: {outcome:?}");
    }
}

#[tokio::test]
async fn a_filter_on_the_shard_key_does_not_leave_the_shard() {
    let cluster = CLUSTER.get().await;
    let own: Vec<_> = orders_on(17).filter(|id| id % 256 == 17).collect();
    assert_eq!(read::<u32>(&cluster, 17, &order_ids().filter("user_id = ?", (17,))).await, own);
    assert_eq!(read::<u32>(&cluster, 17, &order_ids().filter("user_id = ?", (18,))).await, [0; 0]);
}

#[tokio::test]
async fn a_wrong_scan_fails_before_its_first_row() {
    let cluster = CLUSTER.get().await;
    let client = client(&cluster);
    let refusal = async |shard, scan: Scan| match client.scan::<Row>(shard, &scan).await {
        Err(Error::Server(error)) => error.code,
        other => panic!("{scan:?}: {:?}", other.err()),
    };
    assert_eq!(refusal(0, Scan::table("absent")).await, 1146);
    assert_eq!(refusal(17, order_ids().columns(["id, status"])).await, 1054);
    assert_eq!(refusal(17, order_ids().filter("absent = 1", ())).await, 1054);
    assert_eq!(refusal(128, order_ids()).await, 1049);
    assert!(matches!(client.scan::<Row>(17, &order_ids().columns([""; 0])).await, Err(Error::NoColumns)));
}

#[tokio::test]
async fn a_row_that_does_not_convert_is_an_error_of_its_own() {
    let cluster = CLUSTER.get().await;
    let create = "CREATE TABLE mixed (id INT PRIMARY KEY, amount INT)";
    on_first_shard(&cluster, &[create, "INSERT INTO mixed VALUES (1, NULL), (2, -1), (3, 7)"]).await;

    let rows = client(&cluster).scan::<(u32, u32)>(0, &Scan::table("mixed")).await.unwrap();
    let rows: Vec<_> = rows.map(|row| row.map_err(|error| error.to_string())).collect().await;
    let [Err(null), Err(negative), Ok((3, 7))] = rows.as_slice() else { panic!("{rows:?}") };
    assert!(null.contains("(id: integer, amount: NULL) as (u32, u32)"), "{null}");
    assert!(negative.contains("amount: negative integer"), "{negative}");
    assert!(matches!(try_read::<u32>(&cluster, 0, &Scan::table("mixed")).await, Err(Error::Conversion { .. })));
}

#[tokio::test]
async fn reads_the_primary_unless_told_to_use_replicas() {
    let cluster = CLUSTER.exclusive().await;
    on_first_shard(&cluster, &["CREATE TABLE lagging (id INT PRIMARY KEY)", "INSERT INTO lagging VALUES (1)"]).await;
    cluster.catch_up().await;
    cluster.replica("a").pause_replication().await.unwrap();
    on_first_shard(&cluster, &["UPDATE lagging SET id = 2"]).await;

    let scan = Scan::table("lagging");
    let by_default = try_read::<u32>(&cluster, 0, &scan).await;
    let by_option = try_read::<u32>(&cluster, 0, &scan.clone().replica()).await;
    let by_url = cluster.rhumb(&["scan", &cluster.url_of("shop:0@replica"), "lagging"]).await;
    let by_flag = cluster.rhumb(&["scan", &cluster.url(), "lagging", "--replica"]).await;
    cluster.replica("a").resume_replication().await.unwrap();

    assert_eq!((by_default.unwrap(), by_option.unwrap()), (vec![2], vec![1]));
    assert_eq!([by_url.succeeded(), by_flag.succeeded()], ["{\"id\":1}\n"; 2]);
}

#[tokio::test]
async fn rows_that_change_behind_the_scan_do_not_shift_it() {
    let cluster = CLUSTER.get().await;
    let insert = format!("INSERT INTO changing VALUES {}", numbers(100));
    on_first_shard(&cluster, &["CREATE TABLE changing (id INT PRIMARY KEY)", &insert]).await;

    let mut rows = client(&cluster).scan::<i32>(0, &Scan::table("changing").page_rows(5)).await.unwrap();
    assert_eq!(rows.try_next().await.unwrap(), Some(0));
    on_first_shard(&cluster, &["DELETE FROM changing WHERE id < 4", "INSERT INTO changing VALUES (-1), (100)"]).await;
    assert_eq!(rows.map(Result::unwrap).collect::<Vec<_>>().await, Vec::from_iter(1..=100));
}

#[tokio::test]
async fn reads_the_next_page_unasked() {
    let cluster = CLUSTER.get().await;
    let insert = format!("INSERT INTO ahead VALUES {}", numbers(100));
    on_first_shard(&cluster, &["CREATE TABLE ahead (id INT PRIMARY KEY)", &insert]).await;

    let _rows = client(&cluster).scan::<u32>(0, &Scan::table("ahead").page_rows(10)).await.unwrap();
    eventually("a second page", || async { rows_fetched(&cluster, "ahead").await >= 20 }).await;
}

#[tokio::test]
async fn wide_rows_make_small_pages() {
    let cluster = CLUSTER.get().await;
    let (count, width) = (400, 256 * 1024);
    let create =
        format!("CREATE TABLE wide (id INT PRIMARY KEY, body LONGTEXT AS (REPEAT('x', {width} + id)) VIRTUAL)");
    on_first_shard(&cluster, &[&create, &format!("INSERT INTO wide (id) VALUES {}", numbers(count))]).await;

    let mut rows = client(&cluster).scan::<(u32, Vec<u8>)>(0, &Scan::table("wide")).await.unwrap();
    for id in 0..count {
        let (found, body) = rows.try_next().await.unwrap().unwrap();
        assert_eq!((found, body.len()), (id, (width + id) as usize));
        // The first page is sized before any row is seen, so it is the later ones that count.
        if id >= 150 && id % 10 == 0 {
            let fetched = rows_fetched(&cluster, "wide").await;
            assert!(fetched <= id as usize + 40, "{fetched} rows were fetched for {id} consumed");
        }
    }
    assert!(rows.try_next().await.unwrap().is_none());
}

#[tokio::test]
async fn a_row_may_be_larger_than_a_packet() {
    let cluster = CLUSTER.get().await;
    let create = "CREATE TABLE huge (id INT PRIMARY KEY, body LONGBLOB AS (REPEAT('x', 17000000 + id)) VIRTUAL)";
    on_first_shard(&cluster, &[create, "INSERT INTO huge (id) VALUES (1), (2)"]).await;
    let bodies = read::<Vec<u8>>(&cluster, 0, &Scan::table("huge").columns(["body"]).page_rows(1)).await;
    assert!(bodies.iter().map(Vec::len).eq([17_000_001, 17_000_002]));
}

#[tokio::test]
async fn a_lost_connection_is_an_error_and_not_an_end() {
    let cluster = CLUSTER.exclusive().await;
    let mut rows = client(&cluster).scan::<u32>(17, &order_ids().page_rows(1)).await.unwrap();
    assert_eq!(rows.try_next().await.unwrap(), Some(17));
    cluster.start_proxy().await;

    let rest: Vec<_> = rows.collect().await;
    let Some((Err(Error::Driver(_)), read_ahead)) = rest.split_last() else { panic!("{rest:?}") };
    assert!(read_ahead.iter().all(Result::is_ok), "{rest:?}");
}
