//! Rhumb's load tests beside their baselines. Tables go to standard output as Markdown, and progress to standard error.

mod bulk_load;
mod connections;
mod console;
mod cross_shard;
mod fail_over;
mod haproxy;
mod ids;
mod items;
mod jobs;
mod large_statements;
mod orders;
mod overrides;
mod point_select;
mod process;
mod query;
mod read_split;
mod scan;
mod scheduler;
mod slow_client;
mod sysbench;
mod table;
mod teller;
mod timing;
mod transactions;
mod writes;

use clap::{Parser, ValueEnum};
use miette::Result;
use rhumb_tests::{Cluster, ClusterBuilder, Program};

/// Runs Rhumb's benchmarks beside their baselines, on servers of its own
#[derive(Parser)]
#[command(name = "scripts/bench")]
struct Settings {
    /// The benchmarks to run [default: all]
    names: Vec<Benchmark>,
    /// How often each contender is measured, in turn with the others. Tables show medians
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Table sizes, separated by commas [default: each benchmark's own]
    #[arg(long, value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..))]
    rows: Vec<u32>,
    #[command(flatten, next_help_heading = "point-select")]
    point_select: point_select::Settings,
    #[command(flatten, next_help_heading = "slow-client")]
    slow_client: slow_client::Settings,
    #[command(flatten, next_help_heading = "transactions")]
    transactions: transactions::Settings,
    #[command(flatten, next_help_heading = "read-split")]
    read_split: read_split::Settings,
    #[command(flatten, next_help_heading = "fail-over")]
    fail_over: fail_over::Settings,
    #[command(flatten, next_help_heading = "scheduler")]
    scheduler: scheduler::Settings,
}

#[derive(Clone, Copy, ValueEnum)]
enum Benchmark {
    /// CPU per query and throughput, beside HAProxy and a direct connection
    PointSelect,
    /// The proxy's memory while a huge result goes to a slow reader
    SlowClient,
    /// Memory of idle clients, logins a second and point selects, with and without TLS, beside a direct connection
    Connections,
    /// An IN list of 10,000 values and an INSERT of 16 MB, beside one plain table
    LargeStatements,
    /// Reads over all shards, beside one hand-written UNION ALL a server
    CrossShard,
    /// The SDK's stream and `rhumb scan`, beside the bare driver
    Scan,
    /// A SQL job, beside the usual hand-written loop
    SqlJob,
    /// An external job whose calls take 0.1 seconds each
    Messages,
    /// A job whose workers are killed and frozen, and how soon others take over
    JobFaults,
    /// Transfers on one group and on two, beside a direct connection, HAProxy and XA driven by hand
    Transactions,
    /// LOAD DATA LOCAL and large INSERTs, beside loading the shards directly
    BulkLoad,
    /// Writes across shards, beside one plain database
    Writes,
    /// Loading and routing by 100,000 overrides over 1,024 shards, beside the same without
    Overrides,
    /// The share of reads that replicas serve, at each level of consistency, through one proxy and two
    ReadSplit,
    /// How soon writes resume after a promotion, and one group's latency while the other is frozen
    FailOver,
    /// Lateness, a burst of triggers, idle CPU and fail-over, beside a Quartz cluster
    Scheduler,
    /// An INSERT with generated ids, beside one that brings its own
    Ids,
    /// The console's pages with 1,024 shards and 3,000 triggers, and memory after a million distinct statements
    Console,
}

impl Settings {
    fn sizes(&self, default: &[u32]) -> Vec<u32> {
        if self.rows.is_empty() { default.to_vec() } else { self.rows.clone() }
    }
}

/// A cluster whose data fits in memory, so that no benchmark measures the disk.
fn cluster(tables: &str) -> ClusterBuilder {
    Cluster::builder(tables).program(proxy_program()).server_option("--innodb-buffer-pool-size=1G")
}

fn proxy_program() -> Program {
    Program::built_as("rhumb-under-load")
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let settings = Settings::parse();
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build: its figures mean nothing.");
    }
    let names = if settings.names.is_empty() { Benchmark::value_variants() } else { &settings.names };
    for name in names {
        match name {
            Benchmark::PointSelect => point_select::run(&settings).await?,
            Benchmark::SlowClient => slow_client::run(&settings.slow_client).await?,
            Benchmark::Connections => connections::run(&settings).await?,
            Benchmark::LargeStatements => large_statements::run(&settings).await?,
            Benchmark::CrossShard => cross_shard::run(&settings).await?,
            Benchmark::Scan => scan::run(&settings).await?,
            Benchmark::SqlJob => jobs::sql::run(&settings).await?,
            Benchmark::Messages => jobs::messages::run(&settings).await?,
            Benchmark::JobFaults => jobs::faults::run(&settings).await?,
            Benchmark::Transactions => transactions::run(&settings).await?,
            Benchmark::BulkLoad => bulk_load::run(&settings).await?,
            Benchmark::Overrides => overrides::run(&settings).await?,
            Benchmark::Writes => writes::run(&settings).await?,
            Benchmark::ReadSplit => read_split::run(&settings).await?,
            Benchmark::FailOver => fail_over::run(&settings).await?,
            Benchmark::Console => console::run(&settings).await?,
            Benchmark::Scheduler => scheduler::run(&settings).await?,
            Benchmark::Ids => ids::run(&settings).await?,
        }
    }
    Ok(())
}
