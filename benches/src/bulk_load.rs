//! Loading orders through Rhumb, beside loading the shards directly: split beforehand, with one connection a server,
//! and both servers at once.

use std::sync::Arc;

use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};
use miette::{IntoDiagnostic, Result, ensure};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_tests::Cluster;

use crate::orders;
use crate::process::peak_megabytes;
use crate::table::{Table, count, decimal};
use crate::timing::Timings;

const INSERT_BYTES: usize = 1_000_000;
const UPLOAD_PACKET_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
enum Method {
    LoadData,
    Inserts,
}

struct Statement {
    sql: String,
    file: Option<Arc<[u8]>>,
}

/// A connection, and all that it sends.
struct Loader {
    connection: Conn,
    statements: Vec<Statement>,
}

pub async fn run(settings: &crate::Settings) -> Result<()> {
    let cluster = orders::load(0).await;
    let headings = ["Rows", "Method", "Direct ms", "Rhumb ms", "Rhumb rows/s", "Speed / direct", "Proxy peak RSS MB"];
    let mut table = Table::new("Loading 128 shards".to_owned(), &headings);
    for rows in settings.sizes(&[10_000, 1_000_000]) {
        for (name, method) in [("LOAD DATA LOCAL", Method::LoadData), ("1 MB INSERTs", Method::Inserts)] {
            eprintln!("bulk-load: {} rows by {name}", count(rows));
            // A new process, so that the peak is this load's alone.
            cluster.start_proxy().await;
            let [direct, proxied] = measure(&cluster, method, rows, settings.rounds).await?;
            let (speed, peak) = (f64::from(rows) / proxied * 1000.0, peak_megabytes(cluster.proxy_pid())?);
            let [direct, proxied, ratio, peak] = [direct, proxied, direct / proxied, peak].map(decimal);
            table.add([&count(rows), &name, &direct, &proxied, &count(speed as u64), &ratio, &peak]);
        }
    }
    table.print();
    Ok(())
}

/// The median milliseconds directly, and through Rhumb.
async fn measure(cluster: &Cluster, method: Method, rows: u32, rounds: u32) -> Result<[f64; 2]> {
    let mut direct = Vec::new();
    for (primary, shards) in cluster.primaries() {
        let of_shard =
            |shard| method.statements(&format!("{}.orders", Cluster::schema_of(shard)), orders::on(shard, rows));
        // One commit a server, which is the fewest.
        let [begin, commit] = ["BEGIN", "COMMIT"].map(|sql| Statement { sql: sql.to_owned(), file: None });
        let statements = [begin].into_iter().chain(shards.flat_map(of_shard)).chain([commit]).collect();
        direct.push(Loader { connection: primary.connect().await.into_diagnostic()?, statements });
    }
    let statements = method.statements("orders", 1..=u64::from(rows));
    let proxied = vec![Loader { connection: cluster.client().await, statements }];

    let (mut contenders, mut first_checksums) = ([(direct, Timings::new()), (proxied, Timings::new())], None);
    for _ in 0..rounds {
        for (loaders, timings) in &mut contenders {
            cluster.on_every_shard(|_| vec!["TRUNCATE orders".to_owned()]).await;
            timings.time(try_join_all(loaders.iter_mut().map(Loader::load))).await?;
            let found = checksums(cluster).await?;
            ensure!(found == *first_checksums.get_or_insert_with(|| found.clone()), "the loads left different shards");
        }
    }
    Ok(contenders.map(|(_, timings)| timings.median_milliseconds()))
}

async fn checksums(cluster: &Cluster) -> Result<Vec<(String, u64)>> {
    let mut checksums = Vec::new();
    for (primary, shards) in cluster.primaries() {
        let tables: Vec<_> = shards.map(|shard| format!("{}.orders", Cluster::schema_of(shard))).collect();
        let mut connection = primary.connect().await.into_diagnostic()?;
        checksums
            .append(&mut connection.query(format!("CHECKSUM TABLE {}", tables.join(", "))).await.into_diagnostic()?);
    }
    Ok(checksums)
}

impl Method {
    fn statements(self, table: &str, ids: impl Iterator<Item = u64>) -> Vec<Statement> {
        if let Self::LoadData = self {
            let file = ids.map(orders::line).collect::<String>().into_bytes().into();
            return vec![Statement {
                sql: format!("LOAD DATA LOCAL INFILE 'orders' INTO TABLE {table}"),
                file: Some(file),
            }];
        }
        let mut statements = Vec::<Statement>::new();
        for tuple in ids.map(orders::tuple) {
            match statements.last_mut().filter(|last| last.sql.len() + tuple.len() < INSERT_BYTES) {
                Some(last) => last.sql.extend([",", &tuple]),
                None => statements.push(Statement { sql: format!("INSERT INTO {table} VALUES {tuple}"), file: None }),
            }
        }
        statements
    }
}

impl Loader {
    async fn load(&mut self) -> Result<()> {
        for Statement { sql, file } in &self.statements {
            if let Some(file) = file.clone() {
                let starts = stream::iter((0..file.len()).step_by(UPLOAD_PACKET_BYTES));
                let packet =
                    move |start: usize| file[start..file.len().min(start + UPLOAD_PACKET_BYTES)].to_vec().into();
                self.connection.set_infile_handler(async move { Ok(starts.map(packet).map(Ok).boxed()) });
            }
            self.connection.query_drop(sql).await.into_diagnostic()?;
        }
        Ok(())
    }
}
