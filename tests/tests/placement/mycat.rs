//! A Mycat cluster of 128 nodes is imported, adopted with its rows in place, and queried.

use std::fs;

use rhumb_tests::Cluster;

use crate::pair::{route, run, texts};

const CONF: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../router-rules/tests/rules/mycat");
const USERS: i64 = 300;

/// Each table with its columns and nodes, as schema.xml has them.
fn tables() -> Vec<(&'static str, &'static str, Vec<u32>)> {
    let all = || (1..=128).collect();
    vec![
        ("users", "user_id BIGINT PRIMARY KEY, city INT", all()),
        ("orders", "id BIGINT PRIMARY KEY, buyer_id BIGINT", all()),
        ("events", "id BIGINT PRIMARY KEY", all()),
        ("logins", "name VARCHAR(30) COLLATE utf8mb4_bin PRIMARY KEY", all()),
        ("city", "id INT PRIMARY KEY", all()),
        ("tickets", "id BIGINT PRIMARY KEY", vec![70, 3, 128]),
        ("coupons", "id INT PRIMARY KEY", vec![99]),
        ("settings", "id INT PRIMARY KEY", vec![1]),
    ]
}

/// Rows that Mycat 1.6.7.4 puts on these nodes, worked out without Rhumb's code.
const PLACED: [(&str, &str, u32); 10] = [
    ("events", "1000", 126),
    ("events", "-129", 17),
    ("events", "1182852086782627841", 55),
    ("logins", "'abc'", 5),
    ("logins", "'张三'", 67),
    ("logins", "'007'", 89),
    ("tickets", "5000000", 70),
    ("tickets", "5000001", 3),
    ("coupons", "1", 99),
    ("settings", "1", 1),
];

async fn fill_as_mycat(cluster: &Cluster, group: &str, nodes: std::ops::RangeInclusive<u32>) {
    let mut server = cluster.primary(group).connect().await.unwrap();
    for (schema, node) in (0..).zip(nodes) {
        run(&mut server, &format!("CREATE DATABASE db{schema}")).await;
        run(&mut server, &format!("USE db{schema}")).await;
        for (table, columns, _) in tables().into_iter().filter(|(.., nodes)| nodes.contains(&node)) {
            run(&mut server, &format!("CREATE TABLE {table} ({columns})")).await;
        }
        let mut rows = vec![("city", "0), (1".to_owned())];
        for user in (-USERS..USERS).filter(|user| user.abs() % 128 + 1 == i64::from(node)) {
            rows.extend([("users", format!("{user}, {}", user & 1)), ("orders", format!("{}, {user}", user + 1000))]);
        }
        rows.extend(PLACED.iter().filter(|(.., own)| *own == node).map(|&(table, key, _)| (table, key.to_owned())));
        for (table, values) in rows {
            run(&mut server, &format!("INSERT INTO {table} VALUES ({values})")).await;
        }
    }
}

/// The sample's files, with this cluster's servers in place of its own.
async fn import(cluster: &Cluster) -> String {
    let (folder, [a, b]) = (tempfile::tempdir().unwrap(), ["a", "b"].map(|group| cluster.primary(group)));
    let hosts = [("host1", a), ("host2", b)].map(|(name, server)| {
        let (port, password) = (server.port(), server.password());
        format!(
            "<dataHost name='{name}'><writeHost url='127.0.0.1:{port}' user='rhumb' password='{password}'/></dataHost>"
        )
    });
    for file in fs::read_dir(CONF).unwrap().map(Result::unwrap).filter(|file| file.file_name() != "dnindex.properties")
    {
        let mut text = fs::read_to_string(file.path()).unwrap();
        if let Some(start) = text.find("<dataHost") {
            text.replace_range(start.., &(hosts.concat() + "</mycat:schema>"));
        }
        fs::write(folder.path().join(file.file_name()), text).unwrap();
    }
    let output = cluster.rhumb(&["import-mycat", folder.path().to_str().unwrap(), "--mycat-version", "1.6.7.4"]).await;
    assert!(output.stderr.contains("the table `order_lines` is LEFT OUT"), "{output:?}");
    output.succeeded()
}

#[tokio::test]
async fn imported_adopted_and_queried() {
    let cluster = Cluster::builder("").without_apply().start().await;
    tokio::join!(fill_as_mycat(&cluster, "a", 1..=64), fill_as_mycat(&cluster, "b", 65..=128));
    let addresses =
        format!("listen = \"127.0.0.1:{}\"\nadmin = \"127.0.0.1:{}\"", cluster.port(), cluster.admin_port());
    let rules = import(&cluster).await;
    assert!(rules.contains("listen = \"127.0.0.1:8066\""), "{rules}");
    crate::serve(&cluster, &rules.replace("listen = \"127.0.0.1:8066\"", &addresses)).await;

    let mut client = cluster.client().await;
    for (table, key, node) in PLACED {
        let sql =
            format!("SELECT COUNT(*) FROM {table} WHERE {} = {key}", if table == "logins" { "name" } else { "id" });
        assert_eq!(
            (texts(&mut client, &sql).await, route(&mut client, &sql).await),
            (vec!["1".to_owned()], format!("relay {}", node - 1))
        );
    }
    for user in -USERS..USERS {
        let sql = format!("SELECT id FROM users JOIN orders ON buyer_id = user_id WHERE user_id = {user}");
        assert_eq!(texts(&mut client, &sql).await, [(user + 1000).to_string()]);
    }
    for (sql, expected) in [
        ("SELECT COUNT(*) FROM users JOIN orders ON buyer_id = user_id JOIN city ON city.id = city", "600"),
        ("SELECT COUNT(*) FROM tickets, coupons, settings", "2"),
        ("SELECT COUNT(*) FROM events JOIN users ON user_id = id", "1"),
        ("/*!mycat:dataNode=dn2*/ SELECT GROUP_CONCAT(user_id ORDER BY user_id) FROM users", "-257,-129,-1,1,129,257"),
    ] {
        assert_eq!(texts(&mut client, sql).await, [expected], "{sql}");
    }
    run(&mut client, "INSERT INTO events VALUES (1099511627776)").await;
    assert_eq!(
        texts(&mut cluster.primary("a").connect().await.unwrap(), "SELECT id FROM db32.events").await,
        ["1099511627776"]
    );
}
