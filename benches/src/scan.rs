//! The SDK's stream and `rhumb scan`, which page through the proxy, beside the bare driver reading each shard in one
//! query straight from its server. All read shard by shard in primary-key order, and connect inside the timing.

use std::process::Stdio;

use futures_util::TryStreamExt;
use miette::{IntoDiagnostic, Result, ensure};
use mysql_async::Row;
use rhumb_sdk::{Client, Scan};
use rhumb_tests::Cluster;
use tokio::io::AsyncReadExt;

use crate::orders;
use crate::process::{forget_peak, peak_megabytes};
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
    let headings = ["Table rows", "Shards read", "Reader", "ms", "Rows/s", "/ driver's", "Peak RSS MB"];
    let mut table = Table::new("Scans in primary-key order".into(), &headings);
    for rows in settings.sizes(&[100_000, 5_000_000]) {
        let cluster = orders::load(rows).await;
        for shards in [1, Cluster::SHARDS] {
            eprintln!("scan: {shards} of {} shards", Cluster::SHARDS);
            let expected = Timings::new().time(read_with_driver(&cluster, shards)).await?;
            let mut results = READERS.map(|_| (Timings::new(), 0.0));
            for _ in turns(settings.rounds) {
                for ((reader, name), (timings, most)) in READERS.iter().zip(&mut results) {
                    forget_peak(std::process::id())?;
                    let (found, peak) = timings.time(reader.read(&cluster, shards)).await?;
                    ensure!(found == expected, "{name} read {found} rows of {expected}");
                    *most = f64::max(*most, peak.map_or_else(|| peak_megabytes(std::process::id()), Ok)?);
                }
            }
            let results = results.map(|(timings, peak)| (timings.median_milliseconds(), peak));
            for ((_, name), (time, peak)) in READERS.iter().zip(results) {
                let (speed, ratio) = (count((expected as f64 / time * 1000.0) as u64), decimal(results[0].0 / time));
                table.add([&count(rows), &shards, name, &decimal(time), &speed, &ratio, &decimal(peak)]);
            }
        }
    }
    table.print();
    Ok(())
}

impl Reader {
    /// Reads the first `shards` shards. Returns their rows, and the peak memory of a reader in a process of its own.
    async fn read(self, cluster: &Cluster, shards: u32) -> Result<(u64, Option<f64>)> {
        match self {
            Self::Driver => Ok((read_with_driver(cluster, shards).await?, None)),
            Self::Sdk => Ok((read_with_sdk(cluster, shards).await.into_diagnostic()?, None)),
            Self::Command => read_with_command(cluster, shards).await.map(|(found, peak)| (found, Some(peak))),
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
    let (client, mut found) = (Client::new(&cluster.url())?, 0);
    let mut rows = client.scan_shards::<Row>(0..shards, &Scan::table("orders")).await?;
    while rows.try_next().await?.is_some() {
        found += 1;
    }
    Ok(found)
}

async fn read_with_command(cluster: &Cluster, shards: u32) -> Result<(u64, f64)> {
    let arguments = ["scan", &cluster.url(), "orders", "--shards", &format!("0-{}", shards - 1)];
    let mut command = tokio::process::Command::from(crate::proxy_program().command(arguments));
    let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().into_diagnostic()?;
    let (mut output, pid) = (child.stdout.take().expect("a piped output"), child.id().expect("a running child"));
    let (mut buffer, mut found, mut peak) = (vec![0; 1 << 16], 0, 0.0);
    for turn in 0.. {
        let length @ 1.. = output.read(&mut buffer).await.into_diagnostic()? else { break };
        found += memchr::memchr_iter(b'\n', &buffer[..length]).count() as u64;
        if turn % 32 == 0 {
            // It cannot be read once the process has ended.
            peak = peak_megabytes(pid).unwrap_or(peak);
        }
    }
    ensure!(child.wait().await.into_diagnostic()?.success(), "rhumb scan failed");
    Ok((found, peak))
}
