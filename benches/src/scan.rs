//! The SDK's stream and `rhumb scan`, which page through the proxy, beside the bare driver reading each shard in one
//! query straight from its server. All read shard by shard in primary-key order, and connect inside the timing.

use std::process::Stdio;

use futures_util::TryStreamExt;
use miette::{IntoDiagnostic, Result, ensure};
use mysql_async::Row;
use rhumb_sdk::{Client, Scan};
use rhumb_tests::Cluster;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::orders;
use crate::query::Form;
use crate::table::{Table, count, decimal};
use crate::timing::{Timings, turns};

#[derive(Clone, Copy)]
enum Reader {
    Driver,
    Sdk,
    Command,
}

const READERS: [(Reader, &str); 3] =
    [(Reader::Driver, "Bare driver, direct"), (Reader::Sdk, "SDK stream"), (Reader::Command, "`rhumb scan`")];

pub async fn run(settings: &crate::Settings) -> Result<()> {
    let headings = ["Table rows", "Shards read", "Rows read", "Reader", "ms", "Rows/s", "Ratio"];
    let mut table = Table::new("Scans in primary-key order".into(), &headings);
    for rows in settings.sizes(&[10_000, 1_000_000]) {
        let cluster = orders::load(rows).await;
        for shards in [1, Cluster::SHARDS] {
            eprintln!("scan: {shards} of {} shards", Cluster::SHARDS);
            let expected = Timings::new().time(read_with_driver(&cluster, shards)).await?;
            let mut timings = READERS.map(|_| Timings::new());
            for _ in turns(settings.rounds) {
                for ((reader, name), timings) in READERS.iter().zip(&mut timings) {
                    let found = timings.time(reader.read(&cluster, shards)).await?;
                    ensure!(found == expected, "{name} read {found} rows of {expected}");
                }
            }
            let times = timings.map(|timings| timings.median_milliseconds());
            for ((_, name), time) in READERS.iter().zip(times) {
                let (speed, ratio) = (count((expected as f64 / time * 1000.0) as u64), decimal(time / times[0]));
                table.add([&count(rows), &shards, &count(expected), name, &decimal(time), &speed, &ratio]);
            }
        }
    }
    table.print();
    Ok(())
}

impl Reader {
    /// Reads the first `shards` shards, and counts their rows.
    async fn read(self, cluster: &Cluster, shards: u32) -> Result<u64> {
        match self {
            Self::Driver => read_with_driver(cluster, shards).await,
            Self::Sdk => read_with_sdk(cluster, shards).await.into_diagnostic(),
            Self::Command => read_with_command(cluster, shards).await,
        }
    }
}

async fn read_with_driver(cluster: &Cluster, shards: u32) -> Result<u64> {
    let mut found = 0;
    for (primary, own) in cluster.primaries().filter(|(_, own)| own.start < shards) {
        let mut connection = primary.connect().await.into_diagnostic()?;
        for shard in own.start..own.end.min(shards) {
            let sql = format!("SELECT * FROM {}.orders ORDER BY id", Cluster::schema_of(shard));
            let mut rows = Form::Prepared.query(&mut connection, &sql, 0).await.into_diagnostic()?;
            while rows.try_next().await.into_diagnostic()?.is_some() {
                found += 1;
            }
        }
    }
    Ok(found)
}

async fn read_with_sdk(cluster: &Cluster, shards: u32) -> Result<u64, rhumb_sdk::Error> {
    let (client, scan, mut found) = (Client::new(&cluster.url())?, Scan::table("orders"), 0);
    for shard in 0..shards {
        let mut rows = client.scan::<Row>(shard, &scan).await?;
        while rows.try_next().await?.is_some() {
            found += 1;
        }
    }
    Ok(found)
}

async fn read_with_command(cluster: &Cluster, shards: u32) -> Result<u64> {
    let arguments = ["scan", &cluster.url(), "orders", "--shards", &format!("0-{}", shards - 1)];
    let mut command = tokio::process::Command::from(crate::proxy_program().command(arguments));
    let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().into_diagnostic()?;
    let mut output = BufReader::with_capacity(1 << 16, child.stdout.take().expect("a piped output"));
    let (mut line, mut found) = (Vec::new(), 0);
    while output.read_until(b'\n', &mut line).await.into_diagnostic()? > 0 {
        found += 1;
        line.clear();
    }
    ensure!(child.wait().await.into_diagnostic()?.success(), "rhumb scan failed");
    Ok(found)
}
