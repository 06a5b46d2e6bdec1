//! The proxy's memory while a result far larger than it goes to a reader that cannot keep up.

use std::time::Duration;

use futures_util::TryStreamExt;
use miette::{IntoDiagnostic, Result, ensure};
use mysql_async::Value;
use mysql_async::prelude::Queryable;
use rhumb_tests::Cluster;
use tokio::time::{Instant, sleep_until};

use crate::process::peak_megabytes;
use crate::query::Form;
use crate::table::{Table, count, decimal};
use crate::timing::within_deadline;

/// The second is more than one packet holds.
const ROW_BYTES: [u64; 2] = [250, 20_000_000];
const TARGET_MEGABYTES: f64 = 50.0;
/// The reader first stops altogether, which gives a proxy without back-pressure time to fill up.
const STALL: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[group(id = "slow-client")]
pub struct Settings {
    /// The size of the result
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..=100_000))]
    megabytes: u64,
    /// The reader's speed, in megabytes a second
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u64).range(1..))]
    read_rate: u64,
}

pub async fn run(settings: &Settings) -> Result<()> {
    let cluster = crate::cluster(r#"counter = { key = "owner" }"#).start().await;
    let bytes = settings.megabytes * 1_000_000;
    // The table is joined with itself, so that the result need not be stored.
    let tuples: Vec<_> = (0..=(bytes / ROW_BYTES[0]).isqrt()).map(|n| format!("(1, {n})")).collect();
    let mut client = cluster.client().await;
    client.query_drop("CREATE TABLE counter (owner INT, n INT, PRIMARY KEY (owner, n))").await.into_diagnostic()?;
    client
        .query_drop(format!("INSERT INTO counter (owner, n) VALUES {}", tuples.join(", ")))
        .await
        .into_diagnostic()?;
    client.disconnect().await.into_diagnostic()?;

    let title = format!("{} MB to a reader of {} MB/s", count(settings.megabytes), settings.read_rate);
    let target = format!("Under {TARGET_MEGABYTES} MB");
    let mut table = Table::new(title, &["Form", "Bytes a row", "Rows", "Idle RSS MB", "Peak RSS MB", &target]);
    for row_bytes in ROW_BYTES {
        for form in Form::BOTH {
            eprintln!("slow-client: {form}, rows of {} bytes", count(row_bytes));
            // A new process, so that the peak is this result's alone.
            cluster.start_proxy().await;
            let idle = peak_megabytes(cluster.proxy_pid())?;
            let rows = bytes.div_ceil(row_bytes);
            within_deadline(read_slowly(&cluster, form, rows, row_bytes, settings.read_rate)).await?;
            let peak = peak_megabytes(cluster.proxy_pid())?;
            let verdict = if peak < TARGET_MEGABYTES { "yes" } else { "NO" };
            table.add([&form, &count(row_bytes), &count(rows), &decimal(idle), &decimal(peak), &verdict]);
        }
    }
    table.print();
    Ok(())
}

async fn read_slowly(cluster: &Cluster, form: Form, rows: u64, row_bytes: u64, megabytes_a_second: u64) -> Result<()> {
    let sql = format!(
        "SELECT REPEAT('x', {row_bytes}) FROM counter a JOIN counter b ON b.owner = a.owner WHERE a.owner = ? LIMIT {rows}"
    );
    let mut client = cluster.client().await;
    let mut result = form.query(&mut client, &sql, 1).await.into_diagnostic()?;
    let (start, mut received) = (Instant::now() + STALL, 0);
    while let Some(row) = result.try_next().await.into_diagnostic()? {
        if let Value::Bytes(text) = &row[0] {
            received += text.len() as u64;
        }
        let due = start + Duration::from_micros(received / megabytes_a_second);
        if due > Instant::now() {
            sleep_until(due).await;
        }
    }
    ensure!(received == rows * row_bytes, "received {received} bytes of {}", rows * row_bytes);
    Ok(())
}
