//! One run of a batch: its handler, with the retries and the time limit.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::Post;
use super::metrics::Meter;
use crate::job::{Work, guarded};
use crate::store::{Ending, out_of_time};
use crate::{Context, Job, Stop};

/// What a handler has to return in once it is told to stop.
const GRACE: Duration = Duration::from_secs(10);

pub(super) struct Call {
    pub(super) context: Context,
    /// Never before the database's clock reaches its time.
    pub(super) due: Instant,
    /// How late it was when it was claimed.
    pub(super) overdue: Duration,
    pub(super) deadline: Option<Instant>,
    /// No worker has had it before.
    pub(super) is_new: bool,
}

impl Call {
    pub(super) async fn make(self, post: Arc<Post>, job: Arc<Job>, meter: Arc<Meter>, halt: Stop) -> (String, Ending) {
        let (Self { context, due, overdue, deadline, .. }, _running) = (self, meter.running());
        meter.started(overdue + due.elapsed());
        let mut is_out_of_time = false;
        let interruption = async {
            tokio::select! {
                () = sleep_until(deadline.unwrap_or(due)), if deadline.is_some() => is_out_of_time = true,
                () = post.leaving.requested() => {}
                () = context.stopping() => {}
            }
            context.facts.leaving.request();
            sleep(GRACE).await;
        };
        let ending = tokio::select! {
            biased;
            () = interruption => Ending::Released,
            ending = try_and_retry(&job, &context, &halt) => ending,
        };
        let too_slow = job.limits.timeout.filter(|_| is_out_of_time).map(|limit| Ending::Failed(out_of_time(limit)));
        (context.run_id().to_owned(), too_slow.unwrap_or(ending))
    }
}

async fn try_and_retry(job: &Job, context: &Context, halt: &Stop) -> Ending {
    let (Work::Task { handler, .. }, mut failures) = (&job.work, 0) else { return Ending::Released };
    let is_leaving = || context.facts.leaving.is_requested();
    while !is_leaving() && !halt.is_requested() {
        let Err(reason) = guarded(Duration::MAX, async { handler(context.clone()).await }).await else {
            return Ending::Succeeded;
        };
        failures += 1;
        if is_leaving() {
            break;
        } else if failures > job.limits.retries {
            return Ending::Failed(reason);
        }
        context.log(format_args!("{reason}; trying again"));
        tokio::select! {
            () = sleep(job.limits.backoff_after(failures)) => {}
            () = context.stopping() => {}
            () = halt.requested() => {}
        }
    }
    Ending::Released
}
