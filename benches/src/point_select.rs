//! sysbench's point selects through Rhumb over 128 shards, beside HAProxy and a direct connection to one unsharded
//! copy. Pinned to one core, nothing runs in parallel, so a proxy's CPU time is the price of a query.

use clap::ValueEnum;
use miette::{IntoDiagnostic, Result};
use mysql_async::prelude::Queryable;
use rhumb_sandbox::{RulesFile, Server};
use rhumb_tests::Cluster;

use crate::haproxy::Haproxy;
use crate::process::{Cores, cpu_time};
use crate::query::Form;
use crate::sysbench::{CLIENTS, Sysbench};
use crate::table::{Table, count, decimal};
use crate::timing::median;

const UNSHARDED: &str = "whole";
/// For each contender. Together they outlast the time that Rhumb takes to find that it is the only proxy.
const WARM_UP_SECONDS: u32 = 1;

#[derive(clap::Args)]
#[group(id = "point-select")]
pub struct Settings {
    /// The length of one contender's load in one round
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=100))]
    seconds: u32,
    /// For a profiler: print this contender's pid, and load only it, pinned, for all rounds
    #[arg(long, value_name = "CONTENDER")]
    hold: Option<Route>,
    /// Measure only this protocol [default: both; with --hold, text]
    #[arg(long)]
    form: Option<Form>,
    /// Give each group a replica, which Rhumb then reads from at the default level of consistency
    #[arg(long)]
    replicas: bool,
}

/// In the order of [`Field::contenders`].
#[derive(Clone, Copy, ValueEnum)]
enum Route {
    Direct,
    Haproxy,
    Rhumb,
}

struct Contender {
    name: &'static str,
    load: Sysbench,
    proxy_pid: Option<u32>,
}

struct Sample {
    queries_per_second: f64,
    p99_milliseconds: f64,
    proxy_microseconds: f64,
}

/// The contenders, running with one choice of threads and cores.
struct Field {
    contenders: [Contender; 3],
    cores: Cores,
    _haproxy: Haproxy,
}

pub async fn run(settings: &crate::Settings) -> Result<()> {
    let (own, rounds) = (&settings.point_select, settings.rounds);
    for rows in settings.sizes(&[100_000]) {
        let cluster = load(rows, own.replicas).await?;
        let pinned = Field::start(&cluster, rows, Some(1), Cores::one()?).await?;
        if let Some(route) = own.hold {
            return pinned.hold(route, &cluster, own, rounds).await;
        }
        let replicas = if own.replicas { ", one replica a group" } else { "" };
        let title = format!("Point select, {} rows{replicas}, {CLIENTS} clients", count(rows));
        pinned.compare(format!("{title}: all on one core, one proxy thread"), own, rounds).await?;
        let unpinned = Field::start(&cluster, rows, None, Cores::all()?).await?;
        unpinned.compare(format!("{title}: unpinned, default threads"), own, rounds).await?;
    }
    Ok(())
}

async fn load(rows: u32, has_replicas: bool) -> Result<Cluster> {
    eprintln!("point-select: loading {} rows", count(rows));
    let cluster = crate::cluster(r#"sbtest1 = { key = "id" }"#).replicas_a_group(has_replicas.into()).start().await;
    sharded(&cluster, rows).prepare().await?;
    let mut direct = cluster.primary("a").connect().await.into_diagnostic()?;
    direct.query_drop(format!("CREATE DATABASE {UNSHARDED}")).await.into_diagnostic()?;
    unsharded(&cluster, rows).prepare().await?;
    cluster.catch_up().await;
    Ok(cluster)
}

fn sharded(cluster: &Cluster, rows: u32) -> Sysbench {
    let password = RulesFile::PASSWORD.to_owned();
    Sysbench { port: cluster.port(), user: RulesFile::USER, password, database: Cluster::DATABASE, rows }
}

fn unsharded(cluster: &Cluster, rows: u32) -> Sysbench {
    let server = cluster.primary("a");
    Sysbench { port: server.port(), user: Server::USER, password: server.password().into(), database: UNSHARDED, rows }
}

impl Field {
    async fn start(cluster: &Cluster, rows: u32, threads: Option<u32>, cores: Cores) -> Result<Self> {
        let line = threads.map(|count| format!("threads = {count}\n")).unwrap_or_default();
        cluster.kill_proxy();
        cluster.write_rules(&cluster.rules_text().replace("[proxy]\n", &format!("[proxy]\n{line}")));
        cluster.start_proxy().await;
        let haproxy = Haproxy::start(cluster.primary("a"), threads, cluster.sandbox().folder()).await?;
        let (rhumb_pid, haproxy_pid) = (cluster.proxy_pid(), haproxy.process.pid());
        for pid in cluster.sandbox().servers().map(Server::pid).chain([rhumb_pid, haproxy_pid]) {
            cores.confine(pid).await?;
        }
        let relayed = Sysbench { port: haproxy.port.number(), ..unsharded(cluster, rows) };
        let contenders = [
            Contender { name: "Direct", load: unsharded(cluster, rows), proxy_pid: None },
            Contender { name: "HAProxy", load: relayed, proxy_pid: Some(haproxy_pid) },
            Contender { name: "Rhumb", load: sharded(cluster, rows), proxy_pid: Some(rhumb_pid) },
        ];
        Ok(Self { contenders, cores, _haproxy: haproxy })
    }

    async fn compare(self, title: String, settings: &Settings, rounds: u32) -> Result<()> {
        let headings = ["Form", "Through", "Queries/s", "p99 ms", "Proxy CPU µs/query", "CPU / HAProxy's"];
        let mut table = Table::new(title, &headings);
        for form in settings.form.map_or(Form::BOTH.to_vec(), |form| vec![form]) {
            for contender in &self.contenders {
                self.measure(contender, form, WARM_UP_SECONDS).await?;
            }
            let mut samples = [const { Vec::new() }; 3];
            for round in 1..=rounds {
                eprintln!("point-select: {form}, round {round} of {rounds}");
                for (contender, samples) in self.contenders.iter().zip(&mut samples) {
                    samples.push(self.measure(contender, form, settings.seconds).await?);
                }
            }
            let baseline = &samples[Route::Haproxy as usize];
            for (contender, samples) in self.contenders.iter().zip(&samples) {
                let speed = count(median(samples.iter().map(|sample| sample.queries_per_second)) as u64);
                let p99 = decimal(median(samples.iter().map(|sample| sample.p99_milliseconds)));
                let cpu = decimal(median(samples.iter().map(|sample| sample.proxy_microseconds)));
                // Ratios within a round, since the machine's speed drifts between rounds.
                let ratios =
                    samples.iter().zip(baseline).map(|(own, base)| own.proxy_microseconds / base.proxy_microseconds);
                match contender.proxy_pid {
                    Some(_) => table.add([&form, &contender.name, &speed, &p99, &cpu, &decimal(median(ratios))]),
                    None => table.add([&form, &contender.name, &speed, &p99]),
                }
            }
        }
        table.print();
        Ok(())
    }

    async fn hold(self, route: Route, cluster: &Cluster, settings: &Settings, rounds: u32) -> Result<()> {
        let contender = &self.contenders[route as usize];
        let pid = contender.proxy_pid.unwrap_or_else(|| cluster.primary("a").pid());
        println!("{}: pid {pid}, under load for {rounds} rounds of {} s", contender.name, settings.seconds);
        for _ in 0..rounds {
            let sample = self.measure(contender, settings.form.unwrap_or(Form::Text), settings.seconds).await?;
            println!(
                "{:.0} queries/s, {:.2} µs of proxy CPU each",
                sample.queries_per_second, sample.proxy_microseconds
            );
        }
        Ok(())
    }

    async fn measure(&self, contender: &Contender, form: Form, seconds: u32) -> Result<Sample> {
        let proxy_cpu = || contender.proxy_pid.map(cpu_time).transpose().map(Option::unwrap_or_default);
        let before = proxy_cpu()?;
        let report = contender.load.run(form, seconds, &self.cores).await?;
        Ok(Sample {
            queries_per_second: report.queries / report.seconds,
            p99_milliseconds: report.p99_milliseconds,
            proxy_microseconds: (proxy_cpu()? - before).as_micros() as f64 / report.queries,
        })
    }
}
