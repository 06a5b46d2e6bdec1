//! What a connection costs, with and without TLS: its memory while idle, its login, and its point selects.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use miette::{IntoDiagnostic, Result, ensure};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder};
use rhumb_tests::Authority;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::items;
use crate::process::{cpu_time, resident_bytes};
use crate::table::{Table, count, decimal};
use crate::timing::{median, within_deadline};

const IDLE_CLIENTS: u32 = 10_000;
/// A server has a thread for each.
const IDLE_DIRECT_CLIENTS: u32 = 1_000;
const TARGET_BYTES: f64 = 10_000.0;
const CLIENTS: u32 = 32;
const LOGINS_EACH: u32 = 50;
const SELECTING: Duration = Duration::from_secs(1);

#[derive(Clone)]
struct Contender {
    name: &'static str,
    options: Opts,
    proxy_pid: Option<u32>,
}

pub async fn run(settings: &crate::Settings) -> Result<()> {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).into_diagnostic()?;
    let authority = Authority::named("bench");
    let own = authority.issue("127.0.0.1");
    let builder = crate::cluster(items::RULE)
        .server_option(&format!("--ssl-cert={}", own.chain))
        .server_option(&format!("--ssl-key={}", own.key))
        .server_option(&format!("--max-connections={}", 2 * IDLE_DIRECT_CLIENTS))
        .proxy_option(&own.keys());
    let cluster = builder.start().await;
    items::load(&cluster).await?;
    let options = |url: &str, is_encrypted: bool| -> Result<Opts> {
        let options = OptsBuilder::from_opts(Opts::from_url(url).into_diagnostic()?).prefer_socket(false);
        // With these, the driver asks nothing after its login.
        let options = options.max_allowed_packet(Some(1 << 20)).wait_timeout(Some(28_800));
        Ok(options.ssl_opts(is_encrypted.then(|| authority.trusted())).into())
    };
    let (direct, proxied) = (items::unsharded_url(&cluster), cluster.url());
    let sides = [("plain", false), ("TLS", true)];

    let headings = ["Through", "Transport", "Last statement", "Clients", "Bytes each", "At most 10 KB"];
    let mut table = Table::new("Idle clients".into(), &headings);
    for (transport, is_encrypted) in sides {
        for (last, padding) in [("Point select", 0), ("1.5 KB each way", 1500)] {
            // A new process, which has no freed memory to use again.
            cluster.start_proxy().await;
            let each = idle(&options(&proxied, is_encrypted)?, cluster.proxy_pid(), IDLE_CLIENTS, padding).await?;
            let verdict = if each <= TARGET_BYTES { "yes" } else { "NO" };
            table.add([&"Rhumb", &transport, &last, &count(IDLE_CLIENTS), &count(each as u64), &verdict]);
        }
    }
    let each = idle(&options(&direct, false)?, cluster.primary("a").pid(), IDLE_DIRECT_CLIENTS, 0).await?;
    table.add([&"Direct", &"plain", &"Point select", &count(IDLE_DIRECT_CLIENTS), &count(each as u64)]);
    table.print();

    let contender = |name, url, is_encrypted, proxy_pid| {
        options(url, is_encrypted).map(|options| Contender { name, options, proxy_pid })
    };
    cluster.start_proxy().await;
    let trusting = format!("tls_ca = {:?}\nprimary = ", authority.path());
    let secured = cluster.start_another_proxy_with(|rules| rules.replace("primary = ", &trusting)).await;
    let (pid, secured_url) = (Some(cluster.proxy_pid()), secured.url());
    let contenders = [
        contender("Direct", &direct, false, None)?,
        contender("Rhumb", &proxied, false, pid)?,
        contender("Direct, TLS", &direct, true, None)?,
        contender("Rhumb, TLS to clients", &proxied, true, pid)?,
        contender("Rhumb, TLS to both sides", &secured_url, true, Some(secured.process().pid()))?,
    ];
    compare("Logins", &contenders[..4], settings.rounds, log_in).await?;
    compare("Point selects", &contenders, settings.rounds, select).await
}

/// The growth of a process's resident memory for each client.
async fn idle(options: &Opts, pid: u32, clients: u32, padding: usize) -> Result<f64> {
    eprintln!("connections: {} idle clients", count(clients));
    let open = async |id: u32| {
        let mut client = Conn::new(options.clone()).await?;
        let sql = format!("SELECT note, '{}' AS padding FROM items WHERE id = {id}", "x".repeat(padding));
        client.query_drop(sql).await.map(|()| client)
    };
    let mut held = try_join_all((0..CLIENTS).map(open)).await.into_diagnostic()?;
    let before = resident_bytes(pid)?;
    for id in 0..clients {
        held.push(within_deadline(async { open(id).await.into_diagnostic() }).await?);
    }
    let each = (resident_bytes(pid)? - before) / f64::from(clients);
    try_join_all(held.into_iter().map(Conn::disconnect)).await.into_diagnostic()?;
    Ok(each)
}

/// `load` gives how many things it has done, and in what time.
async fn compare(
    what: &str,
    contenders: &[Contender],
    rounds: u32,
    load: impl AsyncFn(&Opts) -> Result<(u32, Duration)>,
) -> Result<()> {
    let mut samples = vec![Vec::new(); contenders.len()];
    for round in 0..=rounds {
        eprintln!("connections: {what}, round {round} of {rounds}");
        for (contender, samples) in contenders.iter().zip(&mut samples) {
            let cpu = || contender.proxy_pid.map(cpu_time).transpose().map(Option::unwrap_or_default);
            let before = cpu()?;
            let (done, took) = within_deadline(load(&contender.options)).await?;
            let sample = (f64::from(done) / took.as_secs_f64(), (cpu()? - before).as_micros() as f64 / f64::from(done));
            // The first round warms up.
            samples.extend((round > 0).then_some(sample));
        }
    }
    let mut table = Table::new(format!("{what}, {CLIENTS} clients"), &["Through", "A second", "Proxy CPU µs each"]);
    for (contender, samples) in contenders.iter().zip(&samples) {
        let cpu = contender.proxy_pid.map(|_| decimal(median(samples.iter().map(|sample| sample.1))));
        table.add([
            &contender.name,
            &count(median(samples.iter().map(|sample| sample.0)) as u64),
            &cpu.unwrap_or_default(),
        ]);
    }
    table.print();
    Ok(())
}

async fn select_one(client: &mut Conn) -> Result<()> {
    let sql = format!("SELECT note FROM items WHERE id = {}", fastrand::u32(..items::ROWS));
    ensure!(client.query_first::<String, _>(sql).await.into_diagnostic()?.is_some(), "an item is missing");
    Ok(())
}

/// Each connection serves one point select.
async fn log_in(options: &Opts) -> Result<(u32, Duration)> {
    let began = Instant::now();
    let client = async |_| {
        for _ in 0..LOGINS_EACH {
            let mut client = Conn::new(options.clone()).await.into_diagnostic()?;
            select_one(&mut client).await?;
            client.disconnect().await.into_diagnostic()?;
        }
        Ok::<_, miette::Report>(())
    };
    try_join_all((0..CLIENTS).map(client)).await?;
    Ok((CLIENTS * LOGINS_EACH, began.elapsed()))
}

async fn select(options: &Opts) -> Result<(u32, Duration)> {
    let clients = try_join_all((0..CLIENTS).map(|_| Conn::new(options.clone()))).await.into_diagnostic()?;
    let began = Instant::now();
    let work = async |mut client: Conn| {
        let mut done = 0;
        while began.elapsed() < SELECTING {
            select_one(&mut client).await?;
            done += 1;
        }
        client.disconnect().await.into_diagnostic().map(|()| done)
    };
    let done: Vec<u32> = try_join_all(clients.into_iter().map(work)).await?;
    Ok((done.iter().sum(), began.elapsed()))
}
