//! Adds 1 to every row while workers are killed, frozen past their lease and woken, and the proxy is restarted.

use std::time::{Duration, Instant};

use miette::{IntoDiagnostic, Result, ensure};
use rhumb_sandbox::Process;
use rhumb_sdk::{Checkpoint, Client, Runs, ShardState};
use rhumb_tests::Cluster;
use rustix::process::Signal;
use tokio::time::sleep;

use super::{ADD_ONE, finish, load, start_sql_worker, tally};
use crate::table::{Table, count, decimal};
use crate::timing::{median, within_deadline};

const WORKERS: usize = 3;
const POLL: Duration = Duration::from_millis(100);
/// The rate lets a quick machine see all faults too. Each worker has room for 4 shards.
const CREWS: [(&str, &str); 2] = [("Have room", "rate = 20000\ntotal_concurrency = 8"), ("Are full", "rate = 20000")];
const FAULTS: [Fault; 3] = [Fault::Kill, Fault::Freeze, Fault::Restart];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Kill,
    Freeze,
    Restart,
}

struct Trial<'a> {
    cluster: &'a Cluster,
    runs: Runs,
    run: &'a str,
}

pub async fn run(settings: &crate::Settings) -> Result<()> {
    let headings = ["Rows", "Other workers", "Kills", "Freezes", "Restarts", "Changed once", "Median s", "Longest s"];
    let mut table = Table::new("Faults, and the time until another worker has a lost one's shard".into(), &headings);
    for rows in settings.sizes(&[1_000_000]) {
        let cluster = load(rows).await;
        for (points, (name, options)) in (1..).zip(CREWS) {
            eprintln!("job-faults: other workers {}", name.to_lowercase());
            let runs = Runs::new(&Client::new(&cluster.url()).into_diagnostic()?);
            let (faults, takeovers) = within_deadline(Trial { cluster: &cluster, runs, run: name }.go(options)).await?;
            let found = tally(&cluster).await?;
            ensure!(found == [(points, rows)], "every user should have {points} points, and they have {found:?}");
            ensure!(!takeovers.is_empty(), "the run ended before any worker was lost; give it more rows");
            let [kills, freezes, restarts] = FAULTS.map(|kind| faults.iter().filter(|&&fault| fault == kind).count());
            let longest = decimal(takeovers.iter().copied().fold(0.0, f64::max));
            let (usual, once) = (decimal(median(takeovers.into_iter())), count(found[0].1));
            table.add([&count(rows), &name, &kills, &freezes, &restarts, &once, &usual, &longest]);
        }
    }
    table.print();
    Ok(())
}

impl Trial<'_> {
    /// Returns the faults, and the seconds that each takeover took.
    async fn go(&self, options: &str) -> Result<(Vec<Fault>, Vec<f64>)> {
        let start = || start_sql_worker(self.cluster, ADD_ONE, options, self.run);
        let mut workers = (0..WORKERS).map(|_| start()).collect::<Result<Vec<_>>>()?;
        let (mut faults, mut takeovers) = (Vec::new(), Vec::new());
        for fault in FAULTS.into_iter().cycle() {
            let Some(busiest) = self.await_progress(&workers).await else { break };
            let victim = &mut workers[busiest];
            match fault {
                Fault::Kill => {
                    victim.kill();
                    takeovers.extend(self.time_takeovers(victim).await);
                    *victim = start()?;
                }
                Fault::Freeze => {
                    victim.signal(Signal::STOP).into_diagnostic()?;
                    takeovers.extend(self.time_takeovers(victim).await);
                    victim.signal(Signal::CONT).into_diagnostic()?;
                }
                Fault::Restart => self.cluster.start_proxy().await,
            }
            faults.push(fault);
        }
        for worker in &workers {
            finish(worker).await?;
        }
        Ok((faults, takeovers))
    }

    /// Waits until another shard has succeeded, and gives the worker with the most shards. `None` at the run's end.
    async fn await_progress(&self, workers: &[Process]) -> Option<usize> {
        let left = |shards: &[Checkpoint]| shards.iter().filter(|shard| shard.state != ShardState::Succeeded).count();
        let before = left(&self.shards().await);
        loop {
            let shards = self.shards().await;
            if left(&shards) == 0 || shards.iter().any(|shard| shard.state == ShardState::Failed) {
                return None;
            } else if left(&shards) < before {
                return (0..WORKERS).max_by_key(|&place| held_by(&workers[place], &shards).len());
            }
            sleep(POLL).await;
        }
    }

    /// For each shard of a worker that has just been lost, the seconds until another has claimed it.
    async fn time_takeovers(&self, lost: &Process) -> Vec<f64> {
        let (start, mut times) = (Instant::now(), Vec::new());
        let mut orphans = held_by(lost, &self.shards().await);
        while !orphans.is_empty() {
            sleep(POLL).await;
            let shards = self.shards().await;
            // One may have been finished by a statement that was on its way.
            orphans.retain(|&shard| !is_of(lost, &shards[shard]) || shards[shard].state != ShardState::Succeeded);
            let taken = orphans.extract_if(.., |shard| !is_of(lost, &shards[*shard]));
            times.extend(taken.map(|_| start.elapsed().as_secs_f64()));
        }
        times
    }

    /// Waits for the run to exist, and for the proxy.
    async fn shards(&self) -> Vec<Checkpoint> {
        loop {
            match self.runs.status("add", self.run).await {
                Ok(status) => return status.shards,
                Err(_) => sleep(POLL).await,
            }
        }
    }
}

fn held_by(worker: &Process, shards: &[Checkpoint]) -> Vec<usize> {
    let held = shards.iter().filter(|shard| shard.state == ShardState::Running && is_of(worker, shard));
    held.map(|shard| shard.shard as usize).collect()
}

fn is_of(worker: &Process, shard: &Checkpoint) -> bool {
    shard.worker.as_ref().is_some_and(|name| name.ends_with(&format!(":{}", worker.pid())))
}
