//! A handler that is called once for its shard.

use std::time::Duration;

use tokio::time::sleep;

use super::lane::Lane;
use crate::job::{Handler, guarded};
use crate::store::Ending;
use crate::{Context, Error};

pub(super) async fn work(lane: &Lane, handler: &Handler<Context>) -> Result<Ending, Error> {
    let (shift, limits, mut failures) = (&lane.shift, &lane.shift.job.limits, 0);
    while shift.admit(lane.claim.shard, 1).await? {
        lane.tenure.confirmed().await;
        let Err(reason) = guarded(Duration::MAX, async { handler(lane.context.clone()).await }).await else {
            return Ok(Ending::Succeeded);
        };
        failures += 1;
        if shift.facts.leaving.is_requested() {
            break;
        } else if failures > limits.retries {
            return Ok(Ending::Failed(reason));
        }
        shift.warn(&lane.context, format_args!("{reason}; trying again"));
        shift.unless_halted(sleep(limits.backoff_after(failures))).await;
    }
    Ok(Ending::Released)
}
