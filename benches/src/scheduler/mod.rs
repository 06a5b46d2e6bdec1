//! The scheduler beside a Quartz JDBC cluster: a burst, a lone fire, idling and a fail-over.

mod pair;

use std::time::{Duration, Instant};

use miette::Result;
use rhumb_sdk::Timestamp;
use tokio::time::sleep;

use self::pair::Pair;
use crate::process::cpu_time;
use crate::table::{Table, count, decimal};
use crate::timing::{median, within_deadline};

const BURST: usize = 3000;
const IDLE_TRIGGERS: usize = 30_000;
const IDLE_TIME: Duration = Duration::from_secs(10);
const FAR_OFF: &str = "0 0 10 1 1 ? 2099";
/// For what the last step has left to write.
const REST: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[group(id = "scheduler")]
pub struct Settings {
    /// How many lone fires are timed, one a second
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=3600))]
    fires: u32,
    /// The threads, and the batch size, of each Quartz node. All are tried on the burst, and the last on the rest
    #[arg(long, value_delimiter = ',', default_value = "1000,50,250", value_parser = clap::value_parser!(u32).range(1..=5000))]
    quartz_threads: Vec<u32>,
}

pub async fn run(settings: &crate::Settings) -> Result<()> {
    let (cluster, own) = (crate::cluster("").start().await, &settings.scheduler);
    let mut bursts = Table::new(
        format!("{} triggers due in one second, 2 schedulers", count(BURST as u64)),
        &["Scheduler", "First ms", "Last ms", "Last ms, worst round"],
    );
    let headings = ["Scheduler", "Lone fire p50 ms", "p99 ms", "Idle CPU %", "Server's %", "Fail-over s", "Longest s"];
    let mut others = Table::new(
        format!("{} lone fires, {} idle triggers, and a kill", own.fires, count(IDLE_TRIGGERS as u64)),
        &headings,
    );
    for threads in [None].into_iter().chain(own.quartz_threads.iter().copied().map(Some)) {
        let name = threads.map_or("Rhumb".to_owned(), |threads| format!("Quartz, {threads} threads"));
        let mut pair = match threads {
            Some(threads) => Pair::quartz(&cluster, threads).await?,
            None => Pair::rhumb(&cluster).await?,
        };
        let rounds = within_deadline(time_bursts(&mut pair, settings.rounds)).await?;
        eprintln!("scheduler: {name}: bursts {rounds:?}");
        let (first, last) = (rounds.iter().map(|round| round.0), rounds.iter().map(|round| round.1));
        let [first, last, worst] =
            [median(first), median(last.clone()), last.fold(0.0, f64::max)].map(|time| count(time.round() as u64));
        bursts.add([&name, &first, &last, &worst]);
        if threads.is_some() && threads.as_ref() != own.quartz_threads.last() {
            continue;
        }
        let lone = within_deadline(time_lone_fires(&mut pair, own.fires)).await?;
        let [p50, p99] = [0.5, 0.99].map(|quantile| decimal(lone[(lone.len() as f64 * quantile).ceil() as usize - 1]));
        eprintln!("scheduler: {name}: lone fires {p50} and {p99}");
        let gaps = within_deadline(time_fail_overs(&mut pair, settings.rounds)).await?;
        eprintln!("scheduler: {name}: fail-overs {gaps:?}");
        let (idle, server) = within_deadline(idle_cpu(&mut pair, cluster.primary_of(0).pid())).await?;
        eprintln!("scheduler: {name}: idle {idle:.2} and {server:.2}");
        let [usual, longest] = [median(gaps.iter().copied()), gaps.into_iter().fold(0.0, f64::max)].map(decimal);
        others.add([&name, &p50, &p99, &decimal(idle), &decimal(server), &usual, &longest]);
    }
    bursts.print();
    others.print();
    Ok(())
}

/// Milliseconds from the due time to the first and to the last handler, in each round after one to warm up.
async fn time_bursts(pair: &mut Pair, rounds: u32) -> Result<Vec<(f64, f64)>> {
    let (mut times, began) = (Vec::new(), Instant::now());
    pair.set("city", BURST, FAR_OFF).await?;
    let mut setting = began.elapsed();
    for _ in 0..=rounds {
        let (began, lead) = (Instant::now(), setting.mul_f64(1.25) + Duration::from_secs(4));
        pair.set("city", BURST, &daily_in(lead)).await?;
        setting = began.elapsed();
        miette::ensure!(setting + REST < lead, "the triggers were set too late");
        let mut lateness = Vec::new();
        for _ in 0..BURST {
            lateness.push(next_lateness(pair, "city").await?);
        }
        times.push((lateness.iter().copied().fold(f64::MAX, f64::min), lateness.into_iter().fold(0.0, f64::max)));
        sleep(REST).await;
    }
    Ok(times.split_off(1))
}

/// Sorted.
async fn time_lone_fires(pair: &mut Pair, fires: u32) -> Result<Vec<f64>> {
    pair.set("lone", 1, "* * * * * ?").await?;
    let mut lateness = Vec::new();
    for _ in 0..fires + 2 {
        lateness.push(next_lateness(pair, "lone").await?);
    }
    pair.set("lone", 1, FAR_OFF).await?;
    // The first may be due before the schedulers know of it.
    lateness.drain(..2);
    lateness.sort_by(f64::total_cmp);
    Ok(lateness)
}

/// Seconds from the kill of the scheduler in which a handler runs, to its start in the other.
async fn time_fail_overs(pair: &mut Pair, rounds: u32) -> Result<Vec<f64>> {
    let mut gaps = Vec::new();
    for round in 0..rounds {
        let name = format!("held{round}");
        pair.set(&name, 1, &daily_in(Duration::from_secs(3))).await?;
        let holder = pair.next_fire(&name).await?.pid;
        sleep(Duration::from_millis(fastrand::u64(..1000))).await;
        pair.kill(holder);
        let killed = Timestamp::now().as_microsecond();
        gaps.push((pair.next_fire(&name).await?.began - killed) as f64 / 1e6);
        pair.fill_up().await?;
    }
    Ok(gaps)
}

/// Per cent of a core: of the busier scheduler, and of the server, which also answers the proxy's own checks.
async fn idle_cpu(pair: &mut Pair, server: u32) -> Result<(f64, f64)> {
    for part in 1..IDLE_TRIGGERS / BURST {
        pair.set(&format!("idle{part}"), BURST, FAR_OFF).await?;
    }
    sleep(REST).await;
    let pids = [pair.pids(), vec![server]].concat();
    let read = || pids.iter().map(|&pid| cpu_time(pid)).collect::<Result<Vec<_>>>();
    let before = read()?;
    sleep(IDLE_TIME).await;
    let used: Vec<_> = read()?
        .into_iter()
        .zip(before)
        .map(|(after, before)| (after - before).div_duration_f64(IDLE_TIME) * 100.0)
        .collect();
    Ok((used[0].max(used[1]), used[2]))
}

async fn next_lateness(pair: &mut Pair, prefix: &str) -> Result<f64> {
    pair.next_fire(prefix).await.map(|fire| (fire.began - fire.due) as f64 / 1000.0)
}

fn daily_in(lead: Duration) -> String {
    (Timestamp::now() + lead).strftime("%-S %-M %-H * * ?").to_string()
}
