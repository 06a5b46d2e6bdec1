//! `rhumb scan`, run as a user runs it.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rhumb_sandbox::Port;
use rhumb_tests::{Cluster, Program};

use crate::{CLUSTER, numbers, on_first_shard, orders_on};

async fn scan(cluster: &Cluster, arguments: &[&str]) -> String {
    cluster.rhumb(&[&["scan", &cluster.url()], arguments].concat()).await.succeeded()
}

fn order_lines(shards: impl IntoIterator<Item = u32>) -> String {
    let line = |id| format!("{{\"id\":{id},\"user_id\":{},\"status\":{}}}\n", id % 256, id % 3);
    shards.into_iter().flat_map(orders_on).map(line).collect()
}

#[tokio::test]
async fn prints_the_chosen_shards_in_order() {
    let cluster = CLUSTER.get().await;
    assert_eq!(scan(&cluster, &["orders"]).await, order_lines(0..Cluster::SHARDS));
    assert_eq!(scan(&cluster, &["orders", "--shards", "96, 2-4"]).await, order_lines([2, 3, 4, 96]));
    for pinned in ["shop:17", "shop:17@replica"] {
        assert_eq!(cluster.rhumb(&["scan", &cluster.url_of(pinned), "orders"]).await.succeeded(), order_lines([17]));
    }
}

#[tokio::test]
async fn prints_a_broadcast_table_once() {
    let cluster = CLUSTER.get().await;
    let cities = "{\"name\":\"Lima\"}\n{\"name\":\"Oslo\"}\n";
    assert_eq!(scan(&cluster, &["city"]).await, cities);
    assert_eq!(scan(&cluster, &["city", "--shards", "70"]).await, cities);
}

#[tokio::test]
async fn csv_has_one_header_however_many_rows_follow() {
    let cluster = CLUSTER.get().await;
    let csv = async |condition| {
        let arguments = ["orders", "--shards=1-3", "--columns=status,id", "--format=csv", "--where", condition];
        scan(&cluster, &arguments).await
    };
    assert_eq!(csv("id = 2 OR id = 3 -- two shards").await, "\"status\",\"id\"\n2,2\n0,3\n");
    assert_eq!(csv("-id > 0").await, "\"status\",\"id\"\n");
}

#[tokio::test]
async fn every_type_is_printed_without_loss() {
    let cluster = CLUSTER.get().await;
    // The type, a value, and that value in JSON and in CSV.
    let columns = [
        ("BIGINT UNSIGNED PRIMARY KEY", "18446744073709551615", "18446744073709551615", "18446744073709551615"),
        ("BIGINT", "-9223372036854775808", "-9223372036854775808", "-9223372036854775808"),
        ("DECIMAL(30,4)", "-12345678901234567890.1", "-12345678901234567890.1000", "-12345678901234567890.1000"),
        ("DECIMAL(6,2) ZEROFILL", "0.5", "0.50", "0.50"),
        ("FLOAT", "0.1", "0.1", "0.1"),
        ("DOUBLE", "0.30000000000000004", "0.30000000000000004", "0.30000000000000004"),
        ("BIT(10)", "513", "513", "513"),
        ("YEAR", "2024", "2024", "2024"),
        ("DATE", "'0000-00-00'", r#""0000-00-00""#, "0000-00-00"),
        ("DATETIME", "'2024-02-29'", r#""2024-02-29 00:00:00""#, "2024-02-29 00:00:00"),
        ("DATETIME(3)", "'2024-02-29 01:02:03.04'", r#""2024-02-29 01:02:03.040""#, "2024-02-29 01:02:03.040"),
        ("TIME(6)", "'-100:02:03.000004'", r#""-100:02:03.000004""#, "-100:02:03.000004"),
        ("VARBINARY(9)", "x'00ff22'", r#""0x00ff22""#, "0x00ff22"),
        ("BLOB", "''", r#""0x""#, "0x"),
        ("TEXT COLLATE utf8mb4_bin", r#"'é,"😀"\n\\'"#, r#""é,\"😀\"\n\\""#, "\"é,\"\"😀\"\"\n\\\""),
        ("CHAR(3) CHARACTER SET latin1", "'é'", r#""é""#, r#""é""#),
        ("CHAR(3)", "'007'", r#""007""#, r#""007""#),
        ("CHAR(3)", "''", r#""""#, r#""""#),
        ("CHAR(3)", "NULL", "null", ""),
        ("ENUM('a', 'b')", "'b'", r#""b""#, r#""b""#),
        ("JSON", r#"'["é"]'"#, r#""[\"é\"]""#, r#""[""é""]""#),
    ];
    let list = |item: &dyn Fn(usize) -> String| (0..columns.len()).map(item).collect::<Vec<_>>().join(",");
    let create = format!("CREATE TABLE typed ({})", list(&|at| format!("c{at} {}", columns[at].0)));
    let insert = format!("INSERT INTO typed VALUES ({})", list(&|at| columns[at].1.to_owned()));
    on_first_shard(&cluster, &[&create, &insert]).await;

    let json = scan(&cluster, &["typed"]).await;
    assert_eq!(json, format!("{{{}}}\n", list(&|at| format!("\"c{at}\":{}", columns[at].2))));
    serde_json::from_str::<serde_json::Value>(&json).unwrap();
    let csv = format!("{}\n{}\n", list(&|at| format!("\"c{at}\"")), list(&|at| columns[at].3.to_owned()));
    assert_eq!(scan(&cluster, &["typed", "--format", "csv"]).await, csv);
}

#[tokio::test]
async fn csv_keeps_text_from_running_as_a_formula() {
    let cluster = CLUSTER.get().await;
    let insert = "INSERT INTO formulas VALUES (-4, '=1+1'), (-3, ' @a'), (-2, '''x'), (-1, 'a=b')";
    on_first_shard(&cluster, &["CREATE TABLE formulas (id INT PRIMARY KEY, `+t` TEXT)", insert]).await;

    let guarded = "\"id\",\"'+t\"\n-4,\"'=1+1\"\n-3,\"' @a\"\n-2,\"''x\"\n-1,\"a=b\"\n";
    assert_eq!(scan(&cluster, &["formulas", "--format=csv"]).await, guarded);
    assert_eq!(scan(&cluster, &["formulas", "--format=csv", "--verbatim"]).await, guarded.replace("\"'", "\""));
}

#[tokio::test]
async fn a_closed_pipe_ends_it_quietly() {
    let cluster = CLUSTER.get().await;
    let create = "CREATE TABLE piped (id INT PRIMARY KEY, body TEXT AS (REPEAT('x', 10000 + id)) VIRTUAL)";
    on_first_shard(&cluster, &[create, &format!("INSERT INTO piped (id) VALUES {}", numbers(500))]).await;

    let mut command = Program::under_test().command(["scan", &cluster.url(), "piped"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next();
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), String::from_utf8_lossy(&ended.stderr).as_ref()), (Some(0), ""));
    assert!(first.unwrap().unwrap().starts_with("{\"id\":0,"));
}

#[tokio::test]
async fn errors_say_what_is_wrong_and_never_the_password() {
    let cluster = CLUSTER.get().await;
    let closed = Port::free().unwrap();
    let (url, pinned) = (cluster.url(), cluster.url_of("shop:17"));
    let with_password = |port: u16, path| format!("mysql://app:hunter2@127.0.0.1:{port}/{path}");
    for (arguments, expected) in [
        (vec![with_password(cluster.port(), "shop").as_str(), "orders"], "Access denied"),
        (vec![&with_password(closed.number(), "shop"), "orders"], "cannot connect to 127.0.0.1:"),
        (vec![&with_password(cluster.port(), ""), "orders"], "names no database"),
        (vec![&url, "absent"], "1146"),
        (vec![&url, "orders", "--shards", "128"], "127"),
        (vec![&url, "orders", "--shards", "x"], "not a shard"),
        (vec![&url, "orders", "--shards", ""], "0-31, 96"),
        (vec![&pinned, "orders", "--shards", "17-18"], "pinned to shard 17"),
        (vec![&url, "orders", "--where", "1) OR (1"], "closes nothing"),
        (vec![&url, "orders", "--shards", "5", "--where", "absent = 1"], "`orders` on shard 5"),
    ] {
        let output = cluster.rhumb(&[&["scan"], &arguments[..]].concat()).await;
        assert_eq!(output.stdout, "", "{arguments:?}");
        let message = output.failed();
        assert!(message.contains(expected), "{arguments:?}: {message}");
        assert!(!message.contains("hunter2") && !message.contains("app:app"), "{message}");
    }
}
