//! All that an idle scheduler does: one question for all of its jobs, and a sign of life.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rhumb_rules::{RUNS_TABLE, SCHEDULERS_TABLE, TRIGGERS_TABLE};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::desk::{Desk, Needs};
use super::{LEAD, Post};
use crate::Error;
use crate::schedule::session::{CHUNK, NOW, among};
use crate::sql::{Sql, field};

const PERIOD: Duration = Duration::from_millis(200);
const PULSE: Duration = Duration::from_secs(1);

/// Returns once the scheduler drains, and all of its work has ended.
pub(super) async fn keep_watch(post: Arc<Post>) {
    let (mut desks, mut tasks, mut is_out) = (HashMap::<_, mpsc::Sender<Needs>>::new(), JoinSet::new(), false);
    let watching = async {
        loop {
            match ask(&post).await {
                Ok(needs) => {
                    if std::mem::take(&mut is_out) {
                        post.serving.observer.note("can reach the database again");
                    }
                    // A desk that has panicked is replaced, or its job would never fire again.
                    while tasks.try_join_next().is_some() {
                        desks.retain(|_, desk| !desk.is_closed());
                    }
                    for (job, needs) in needs {
                        let desk = desks.entry(job).or_insert_with_key(|job| {
                            let (sender, receiver) = mpsc::channel(1);
                            tasks.spawn(Desk::new(post.clone(), job.clone()).serve(receiver));
                            sender
                        });
                        // If it is busy, what it needs will be found again.
                        let _ = desk.try_send(needs);
                    }
                }
                Err(error) => {
                    *post.troubled_at.lock() = Some(Instant::now());
                    if !std::mem::replace(&mut is_out, true) {
                        post.serving.observer.note(&format!("cannot read the schedules: {error}; waiting"));
                    }
                }
            }
            let _ = timeout(PERIOD, post.urge.notified()).await;
        }
    };
    tokio::select! {
        () = watching => {}
        () = post.draining.requested() => {}
    }
    drop(desks);
    while tasks.join_next().await.is_some() {}
}

/// Each part reads a range of an index that is empty while there is nothing to do.
async fn ask(post: &Post) -> Result<HashMap<String, Needs>, Error> {
    let soon = format!("{NOW} + INTERVAL {} SECOND", LEAD.as_secs());
    let sources = [
        format!("{TRIGGERS_TABLE} FORCE INDEX (by_time) WHERE next_at <= {soon}"),
        format!("{RUNS_TABLE} FORCE INDEX (by_state) WHERE state = 'queued' AND due_at <= {soon}"),
        format!("{RUNS_TABLE} FORCE INDEX (by_state) WHERE state = 'running' AND due_at IS NOT NULL"),
        format!("{RUNS_TABLE} FORCE INDEX (to_follow) WHERE follow_at <= {NOW}"),
    ];
    let mut all = HashMap::<_, Needs>::new();
    for jobs in post.served().watched.chunks(CHUNK) {
        let parts = sources.iter().enumerate().map(|(need, source)| {
            Sql::new(format!("SELECT DISTINCT job, {need} AS need FROM {source} AND job IN"), []).then(among(jobs))
        });
        let question = parts.reduce(|all, part| all.and_text(" UNION ALL ").then(part)).unwrap_or_default();
        for row in post.leases.select(question).await? {
            let needs = all.entry(field(&row, "job")?).or_default();
            match field(&row, "need")? {
                0_u8 => needs.firing = true,
                1 => needs.admission = true,
                2 => needs.workers = true,
                _ => needs.sequel = true,
            }
        }
    }
    Ok(all)
}

/// It only decides who is offered a run. No promise rests on it.
pub(super) async fn announce(post: &Post) -> Result<(), Error> {
    let jobs = post.served().jobs.keys().fold("\n".to_owned(), |jobs, name| jobs + name + "\n");
    let text = format!("REPLACE INTO {SCHEDULERS_TABLE} (id, name, jobs, seen_at) VALUES (?, ?, ?, {NOW})");
    post.leases.change(Sql::new(text, [post.id.into(), (&post.serving.name).into(), jobs.into()])).await.map(drop)
}

pub(super) async fn stay_present(post: Arc<Post>) {
    loop {
        sleep(PULSE).await;
        // The watch reports an outage.
        let _ = announce(&post).await;
    }
}

/// If it fails, the others notice the silence.
pub(super) async fn take_leave(post: &Post) {
    let leave = Sql::new(format!("DELETE FROM {SCHEDULERS_TABLE} WHERE id = ?"), [post.id.into()]);
    let _ = timeout(PULSE * 2, post.leases.change(leave)).await;
}
