//! Runs in words and tables.

use std::time::Duration;

use indicatif::HumanCount;
use rhumb_rules::ShardList;

use crate::job::Work;
use crate::{Checkpoint, Job, JobSummary, Log, Run, RunState, ShardState, Status};

/// The most lines of one kind in a report. JSON has all.
const MOST_LINES: usize = 20;

impl Status {
    /// One line on the run.
    pub fn summary(&self) -> String {
        let Run { id, job, .. } = &self.run;
        let when = if self.run.is_open() { "after" } else { "in" };
        format!("run {id} of {job}: {} {when} {}, {}", state(&self.run), duration(self.run.duration()), self.tally())
    }

    pub(crate) fn tally(&self) -> String {
        let (done, failed) =
            (self.with_state(ShardState::Succeeded).count(), self.with_state(ShardState::Failed).count());
        let mut parts = vec![format!("{done} of {}", counted(self.shards.len() as u64, "shard"))];
        parts.extend((failed > 0).then(|| format!("{failed} failed")));
        parts.push(counted(self.rows(), "row"));
        parts.extend((self.skipped() > 0).then(|| format!("{} skipped", HumanCount(self.skipped()))));
        parts.join(", ")
    }
}

pub(super) fn status(status: &Status) -> String {
    let Status { run, shards } = status;
    let mut lines =
        vec![status.summary(), format!("scheduled for {}, started at {:.0}", run.scheduled_at, run.started_at)];
    lines.extend((run.attempt > 1).then(|| format!("attempt {}", run.attempt)));
    lines.extend(run.parameters.iter().map(|(name, value)| format!("{name} = {value}")));
    lines.extend(run.error.iter().filter(|_| status.failure().is_none()).cloned());
    for state in [ShardState::Succeeded, ShardState::Running, ShardState::Waiting, ShardState::Failed] {
        let list: ShardList = status.with_state(state).map(|shard| shard.shard).collect();
        lines.extend((!list.is_empty()).then(|| format!("{state}: {list}")));
    }
    let is_notable = |shard: &&Checkpoint| shard.worker.is_some() && shard.state != ShardState::Succeeded;
    let row = |shard: &Checkpoint| {
        let (rows, done) = (HumanCount(shard.rows).to_string(), format!("{:.0}%", shard.progress * 100.0));
        let (worker, error) = (shard.worker.clone().unwrap_or_default(), shard.error.clone().unwrap_or_default());
        [shard.shard.to_string(), shard.state.to_string(), rows, done, worker, error]
    };
    let skips = shards.iter().flat_map(|shard| {
        shard.skips.iter().map(|skip| [shard.shard.to_string(), skip.row.clone(), skip.reason.clone()])
    });
    let mut parts = vec![
        lines.iter().map(|line| printable(line) + "\n").collect(),
        table(
            ["SHARD", "STATE", "ROWS", "DONE", "WORKER", "ERROR"],
            shards.iter().filter(is_notable).map(row),
            MOST_LINES,
        ),
        table(["SHARD", "SKIPPED ROW", "REASON"], skips, MOST_LINES),
    ];
    if let Some((shard, output)) =
        status.with_state(ShardState::Failed).find_map(|shard| Some((shard.shard, shard.output.as_ref()?)))
    {
        let last = output.lines().skip(output.lines().count().saturating_sub(MOST_LINES));
        parts.push(
            last.fold(format!("the last output of shard {shard}:\n"), |text, line| text + &printable(line) + "\n"),
        );
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

pub(super) fn change(run: &Run) -> String {
    let is_left = run.state == RunState::Running && run.is_deserted() && run.due_at.is_none();
    let hint =
        if is_left { format!(", and has no worker; start one with `run` and --run {}", run.id) } else { String::new() };
    format!("run {} of {} {}{hint}\n", run.id, run.job, printable(&run.verdict()))
}

pub(super) fn jobs(jobs: &[JobSummary]) -> String {
    let row = |job: &JobSummary| {
        let [id, state, started, took, rows] = job.latest.as_ref().map(cells).unwrap_or_default();
        let next = match job.next_at {
            _ if job.is_paused => "paused".to_owned(),
            Some(_) if job.schedulers.is_empty() => "no scheduler".to_owned(),
            Some(time) => time.to_string(),
            None if job.after.is_empty() => String::new(),
            None => format!("after {}", Vec::from_iter(job.after.iter().map(|other| other.job.as_str())).join(", ")),
        };
        [job.name.clone(), job.kind.clone().unwrap_or_default(), next, id, state, started, took, rows]
    };
    table(["JOB", "KIND", "NEXT", "LATEST RUN", "STATE", "STARTED", "TOOK", "ROWS"], jobs.iter().map(row), usize::MAX)
}

pub(super) fn logs(run: &Run, logs: &[Log]) -> String {
    let lines = logs.iter().flat_map(|log| {
        let prefix = if run.shards > 1 { format!("shard {}: ", log.shard) } else { String::new() };
        log.text.lines().map(move |line| format!("{prefix}{}\n", printable(line)))
    });
    lines.chain([printable(&format!("run {} of {} {}", run.id, run.job, run.verdict())) + "\n"]).collect()
}

pub(super) fn history(job: &str, runs: &[Run]) -> String {
    match runs {
        [] => format!("the job {job} has never run\n"),
        _ => table(["RUN", "STATE", "STARTED", "TOOK", "ROWS"], runs.iter().map(cells), usize::MAX),
    }
}

pub(super) fn dry_run(job: &Job, counts: &[(u32, u64)]) -> String {
    let (rows, shards) =
        (counts.iter().map(|(_, rows)| rows).sum(), counts.iter().filter(|(_, rows)| *rows > 0).count());
    let what = match &job.work {
        Work::Task { per_shard, command, .. } => {
            let often = if *per_shard { format!("on each of {}", counted(rows, "shard")) } else { "once".to_owned() };
            format!("run {often}{}", command.as_ref().map(|command| format!(": {command}")).unwrap_or_default())
        }
        _ => format!("handle {} on {shards} of {}", counted(rows, "row"), counted(counts.len() as u64, "shard")),
    };
    format!("{} would {what}\nNothing was changed.\n", job.name())
}

/// Rows and commands decide what is in an error, and must not steer a terminal or forge a line of a log.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub(super) fn duration(span: Duration) -> String {
    match span.as_secs() {
        ..10 => format!("{:.1}s", span.as_secs_f64()),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}

fn state(run: &Run) -> String {
    if run.is_deserted() { format!("{} (no worker)", run.state) } else { run.state.to_string() }
}

fn cells(run: &Run) -> [String; 5] {
    [
        run.id.clone(),
        state(run),
        format!("{:.0}", run.started_at),
        duration(run.duration()),
        HumanCount(run.rows).to_string(),
    ]
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// Empty without rows.
pub(super) fn table<const N: usize>(
    headings: [&str; N],
    mut rows: impl Iterator<Item = [String; N]>,
    most: usize,
) -> String {
    let shown = rows.by_ref().take(most).map(|row| row.map(|cell| printable(&cell)));
    let lines: Vec<_> = [headings.map(str::to_owned)].into_iter().chain(shown).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0));
    let padded = |line: &[String; N]| {
        let cells: String = line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", cells.trim_end())
    };
    match (lines.len(), rows.count()) {
        (1, _) => String::new(),
        (_, 0) => lines.iter().map(padded).collect(),
        (_, more) => lines.iter().map(padded).chain([format!("and {more} more; --json lists all\n")]).collect(),
    }
}
