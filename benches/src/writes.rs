//! Writes that no one shard can take as they are, beside the same statement on one plain database.

use miette::{Context, IntoDiagnostic, Result, ensure};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_tests::Cluster;

use crate::orders;
use crate::table::{Table, count, decimal};
use crate::timing::{Timings, turns, within_deadline};

const MORE_RULES: &str = r#"
archive = { key = "tracking", unique_per_shard = ["PRIMARY"] }
city = { broadcast = true }
"#;

/// Above every loaded order.
const NEW_ID: u64 = 5_000_000_000;

/// Only `sql` is timed. The others leave the tables as they were.
struct Write {
    name: &'static str,
    before: Option<String>,
    sql: String,
    after: String,
}

fn writes() -> [Write; 7] {
    let write = |name, sql: &str, after: &str| Write { name, before: None, sql: sql.into(), after: after.into() };
    let tuples: Vec<_> = (NEW_ID..NEW_ID + 100).map(orders::tuple).collect();
    let insert = format!("INSERT INTO orders VALUES {}", tuples.join(","));
    let computed = format!("INSERT INTO orders VALUES ({NEW_ID}, CRC32('ann') % 1000, 0, 0, 0, '', '2026-01-01')");
    let delete = format!("DELETE FROM orders WHERE id >= {NEW_ID}");
    let step_top_ten = |step| format!("UPDATE orders SET status = status {step} ORDER BY amount DESC LIMIT 10");
    let hand_over = |from, to| format!("UPDATE orders SET user_id = {to} WHERE id = 1 AND user_id = {from}");
    let step_city = |step| format!("UPDATE city SET visits = visits {step} WHERE id = 1");
    [
        write("INSERT of 100 rows on 100 shards", &insert, &delete),
        write("INSERT with a key expression", &computed, &delete),
        write(
            "INSERT ... SELECT that moves 100 rows",
            "INSERT INTO archive SELECT * FROM orders WHERE id <= 100",
            "DELETE FROM archive",
        ),
        write("UPDATE ... ORDER BY ... LIMIT 10", &step_top_ten("+ 1"), &step_top_ten("- 1")),
        Write { before: Some(insert), ..write("DELETE ... LIMIT 10", &format!("{delete} LIMIT 10"), &delete) },
        write("UPDATE of the key, to another group", &hand_over(1, 100), &hand_over(100, 1)),
        write("UPDATE of a broadcast row", &step_city("+ 1"), &step_city("- 1")),
    ]
}

pub async fn run(settings: &crate::Settings) -> Result<()> {
    for rows in settings.sizes(&[100_000]) {
        let cluster = orders::load_beside(MORE_RULES, rows).await;
        let mut clients = connect(&cluster, rows).await?;
        let headings = ["Statement", "Plain ms", "Rhumb ms", "Ratio"];
        let mut table = Table::new(format!("Writes over 128 shards, {} rows", count(rows)), &headings);
        for write in writes() {
            eprintln!("writes: {}", write.name);
            // The first run fills the caches.
            write.take_turn(&mut clients, &mut [Timings::new(), Timings::new()]).await?;
            let mut timings = [Timings::new(), Timings::new()];
            for _ in turns(settings.rounds) {
                write.take_turn(&mut clients, &mut timings).await?;
            }
            let [plain, proxied] = timings.map(|timings| timings.median_milliseconds());
            table.add([&write.name, &decimal(plain), &decimal(proxied), &decimal(proxied / plain)]);
        }
        table.print();
    }
    Ok(())
}

/// To a plain database and to Rhumb, with the same tables.
async fn connect(cluster: &Cluster, rows: u32) -> Result<[Conn; 2]> {
    let mut plain = cluster.primary("a").connect().await.into_diagnostic()?;
    let opening = ["CREATE DATABASE whole", "USE whole"].map(String::from);
    for sql in opening.into_iter().chain(orders::statements(1..=u64::from(rows))) {
        execute(&mut plain, &sql).await?;
    }
    let mut clients = [plain, cluster.client().await];
    for client in &mut clients {
        execute(client, &orders::DEFINITION.replace("orders", "archive")).await?;
        execute(client, "CREATE TABLE city (id INT PRIMARY KEY, visits INT NOT NULL)").await?;
        execute(client, "INSERT INTO city VALUES (1, 0)").await?;
    }
    Ok(clients)
}

impl Write {
    async fn take_turn(&self, clients: &mut [Conn; 2], timings: &mut [Timings; 2]) -> Result<()> {
        let mut affected = Vec::new();
        for (client, timings) in clients.iter_mut().zip(timings) {
            if let Some(before) = &self.before {
                within_deadline(execute(client, before)).await?;
            }
            affected.push(timings.time(execute(client, &self.sql)).await?);
            within_deadline(execute(client, &self.after)).await?;
        }
        ensure!(affected[0] > 0 && affected[0] == affected[1], "{}: the affected rows were {affected:?}", self.name);
        Ok(())
    }
}

/// Gives the affected rows.
async fn execute(client: &mut Conn, sql: &str) -> Result<u64> {
    client.query_drop(sql).await.into_diagnostic().wrap_err_with(|| format!("{sql:.100}"))?;
    Ok(client.affected_rows())
}
