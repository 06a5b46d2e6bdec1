//! LOAD DATA LOCAL.

use std::{env, fs};

use futures_util::{StreamExt, stream};
use mysql_async::prelude::Queryable;
use rhumb_tests::differential::{Case, Differential, offer_file};
use rhumb_tests::{Cluster, eventually};
use rhumb_wire::Command;

use crate::files;
use crate::fixture::{SHOP, error_of, one, run};
use crate::raw_client::{APP, RawClient};

const LOAD: &str = "LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports (user_id, body)";
const ROW_BYTES: usize = 1000;

/// The lines for the users from 1 to `rows`, in packets that end within lines.
fn packets(rows: usize) -> Vec<Vec<u8>> {
    let file: String = (1..=rows).map(|user_id| format!("{user_id}\t{}\n", "x".repeat(ROW_BYTES))).collect();
    file.as_bytes().chunks(16_000).map(<[u8]>::to_vec).collect()
}

/// The rows of `imports` on shard 7, committed or not.
async fn rows_on_a_shard(cluster: &Cluster) -> u64 {
    let mut shard = cluster.shard(7).await;
    run(&mut shard, "SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED").await;
    one(&mut shard, "SELECT COUNT(*) FROM imports").await
}

fn peak_megabytes(cluster: &Cluster) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", cluster.proxy_pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
}

async fn set_default_character_set(shop: &Differential, name: &str) {
    let alter = format!("ALTER DATABASE CHARACTER SET {name}");
    shop.cluster().on_every_shard(|_| vec![alter.clone()]).await;
    run(&mut shop.reference().await, &alter).await;
    shop.cluster().start_proxy().await;
}

#[tokio::test]
async fn picked_files_load_as_in_one_database() {
    SHOP.get().await.run_file("load_data.sql").await.assert_all_same();
}

/// `RHUMB_FILES` sets how many.
#[tokio::test]
async fn generated_files_load_as_in_one_database() {
    let count = env::var("RHUMB_FILES").map_or(40, |count| count.parse().expect("a number of files"));
    let report = SHOP.get().await.run_cases((0..count).map(files::load)).await;
    report.assert_none_wrong();
    // A line whose key is missing or garbled has no shard.
    assert!(report.refused() * 4 <= report.0.len(), "{report}");
}

#[tokio::test]
async fn a_line_that_ends_within_a_character_is_loaded_whole_or_refused() {
    let case = Case::parse(&format!(r"{LOAD} <<< 7\t\xe9\n70\t\xf0\n8\tx\n"));
    SHOP.get().await.run_cases([case]).await.assert_none_wrong();
}

#[tokio::test]
async fn a_variable_does_not_keep_the_character_set_of_an_earlier_load() {
    let load = |character_set| {
        Case::parse(&format!(
            "LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports CHARACTER SET {character_set} (user_id, @text) \
             SET label = @text, body = @text <<< 7\t张\n"
        ))
    };
    SHOP.get().await.run_cases(["latin1", "utf8mb4", "latin1"].map(load)).await.assert_all_same();
}

#[tokio::test]
async fn a_file_is_read_in_the_character_set_of_the_database() {
    let shop = SHOP.exclusive().await;
    set_default_character_set(&shop, "latin1").await;
    let load = "LOAD DATA LOCAL INFILE 'rows' INTO TABLE";
    let loads = [
        format!(r"{load} imports (user_id, label) <<< 7\t\xe9\n70\t\xc3\xa9\n"),
        format!(r"{load} imports (@key, label) SET user_id = @key + 1 <<< 7\t\xe9\n"),
        format!(r"{load} city (code, name) <<< 1\t\xe9\n"),
        format!(r"{load} settings (name) <<< \xe9\n"),
    ];
    let report = shop.run_cases([Case::parse(&loads.join(" ;; "))]).await;
    set_default_character_set(&shop, "utf8mb4").await;
    report.assert_all_same();
}

#[tokio::test]
async fn a_large_file_streams_through_in_bounded_memory() {
    const ROWS: usize = 100_000;
    let shop = SHOP.exclusive().await;
    // Earlier tests must not have set the peak.
    shop.cluster().start_proxy().await;
    let (mut client, before) = (shop.cluster().client().await, peak_megabytes(shop.cluster()));
    offer_file(&mut client, packets(ROWS));
    run(&mut client, LOAD).await;
    let (info, growth) = (client.info().into_owned(), peak_megabytes(shop.cluster()) - before);
    let totals: (usize, usize) = one(&mut client, "SELECT COUNT(*), SUM(LENGTH(body)) FROM imports").await;
    let on_a_shard = rows_on_a_shard(shop.cluster()).await;
    run(&mut client, "TRUNCATE imports").await;

    assert_eq!(info, format!("Records: {ROWS}  Deleted: 0  Skipped: 0  Warnings: 0"));
    assert_eq!((totals, on_a_shard), ((ROWS, ROWS * ROW_BYTES), 782));
    assert!(growth < 70, "a file of 100 MB took {growth} MB");
}

#[tokio::test]
async fn a_client_that_hangs_up_midway_leaves_nothing() {
    let shop = SHOP.exclusive().await;
    let mut client = shop.cluster().client().await;
    let endless = stream::iter(packets(24_000)).map(|packet| Ok(packet.into())).chain(stream::pending());
    client.set_infile_handler(async { Ok(endless.boxed()) });
    tokio::select! {
        outcome = client.query_drop(LOAD) => panic!("the load ended before its file: {outcome:?}"),
        () = eventually("the first rows", || async { rows_on_a_shard(shop.cluster()).await > 0 }) => {}
    }
    drop(client);
    eventually("the rows to go", || async { rows_on_a_shard(shop.cluster()).await == 0 }).await;
    let mut next = shop.cluster().client().await;
    run(&mut next, "DELETE FROM imports").await;
    assert_eq!(next.affected_rows(), 0);
}

#[tokio::test]
async fn an_error_midway_undoes_the_load_and_the_transaction_goes_on() {
    let shop = SHOP.exclusive().await;
    let mut client = shop.cluster().client().await;
    run(&mut client, "BEGIN; INSERT INTO imports (user_id) VALUES (-7)").await;
    offer_file(&mut client, packets(24_000));
    let overflow = format!("{LOAD} SET amount = (user_id = 15000) + 9223372036854775807 - 9223372036854775807");
    assert_eq!(error_of(&mut client, &overflow).await.code, 1690);
    run(&mut client, "COMMIT").await;
    let left: Vec<i64> = client.query("SELECT user_id FROM imports").await.unwrap();
    run(&mut client, "DELETE FROM imports").await;
    assert_eq!(left, [-7]);
}

#[tokio::test]
async fn a_client_that_does_not_offer_files_is_not_asked_for_one() {
    let shop = SHOP.get().await;
    let mut client = RawClient::logged_in(shop.cluster(), APP).await;
    for table in ["imports", "city", "settings"] {
        let load = format!("LOAD DATA LOCAL INFILE 'rows' INTO TABLE {table}");
        let error = client.command(Command::QUERY, load.as_bytes()).await.unwrap_err();
        assert!(error.to_string().to_lowercase().contains("local"), "{error}");
    }
    assert_eq!(client.query("SELECT COUNT(*) FROM city").await.rows, ["5"]);
}

#[tokio::test]
async fn the_variables_of_a_load_do_not_reach_the_next_client() {
    let shop = SHOP.exclusive().await;
    // A new proxy has so few connections that the next client gets the loader's.
    shop.cluster().start_proxy().await;
    let (mut loader, mut next) = (shop.cluster().client().await, shop.cluster().client().await);
    for columns in ["(user_id, @secret)", "(@key, @secret) SET user_id = @key + 128"] {
        offer_file(&mut loader, vec![b"7\tprivate\n70\tprivate\n".to_vec()]);
        run(&mut loader, &format!("LOAD DATA LOCAL INFILE 'rows' INTO TABLE imports {columns}")).await;
        for seen in [
            "SELECT COUNT(@secret) FROM users WHERE user_id = 7",
            "SELECT COUNT(@secret) FROM users WHERE user_id = 70",
            "SELECT COUNT(@secret) FROM users u JOIN orders o ON o.id = u.user_id",
        ] {
            assert_eq!(one::<u64>(&mut next, seen).await, 0, "{seen} after {columns}");
        }
    }
    run(&mut loader, "DELETE FROM imports").await;
}
