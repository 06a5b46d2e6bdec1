//! At least once: many calls are under way, and the checkpoint follows the first row that is not done.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use mysql_async::{Conn, Row};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::time::{MissedTickBehavior, sleep};

use super::lane::{Lane, Tenure};
use super::windows::{Span, Windows, as_asked, cut_between, label};
use super::{Owned, Shift};
use crate::job::{Handler, guarded};
use crate::scan::pages::{Pages, Position};
use crate::store::Ending;
use crate::{Call, Context, Error, Skip, Stop};

/// What is done in this time may be done again after a crash.
const STEP_TIME: Duration = Duration::from_millis(200);
const BREAKER_POLL: Duration = Duration::from_millis(200);
/// How far calls may run ahead of a slow one, in multiples of those in flight.
const LEAD: usize = 4;

/// What all calls of one lane share.
struct Calls {
    shift: Arc<Shift>,
    context: Context,
    handler: Handler<(Row, Call)>,
    tenure: Tenure,
    /// The checkpoint can go no further, so more calls would only be repeated.
    blocked: Stop,
}

/// In key order.
enum Entry {
    Call(Owned<Delivery>),
    /// A checkpoint may stand here.
    Cut(Position),
    End,
}

enum Delivery {
    Done,
    /// Its retries are used up.
    Failed(Skip),
    /// The breaker stayed open, which is no fault of the row's.
    Refused,
    Abandoned,
}

pub(super) async fn work(lane: &mut Lane, handler: Handler<(Row, Call)>) -> Result<Ending, Error> {
    let (shift, shard) = (lane.shift.clone(), lane.claim.shard);
    let source = Lane::source(&shift)?;
    let (pages, _) = source.on_shard(&lane.context)?;
    let mut connection = source.connect(&shift.facts, &shift.scope, shard).await?;
    let place = lane.claim.place.as_ref();
    let Some(windows) = Windows::open(&mut connection, &pages, &shift.scope, shard, place, &shift.window_rows).await?
    else {
        return Ok(Ending::Succeeded);
    };
    let (context, tenure, span) = (lane.context.clone(), lane.tenure.clone(), windows.span());
    let calls = Arc::new(Calls { shift: shift.clone(), context, handler, tenure, blocked: Stop::default() });
    // Each row has a call and a cut.
    let (entries, queue) = mpsc::channel(shift.job.limits.in_flight as usize * LEAD * 2);
    // Calls that are under way when reading fails are still awaited, and recorded.
    let (fed, ending) =
        tokio::join!(calls.feed(windows, &pages, connection, entries), calls.collect(lane, span, queue));
    match ending? {
        Ending::Released => fed.map(|()| Ending::Released),
        ending => Ok(ending),
    }
}

impl Calls {
    async fn feed(
        self: &Arc<Self>,
        mut windows: Windows<'_>,
        pages: &Pages,
        mut connection: Conn,
        entries: Sender<Entry>,
    ) -> Result<(), Error> {
        let (shift, mut admitted) = (&self.shift, 0);
        while let Some(window) = windows.next(&mut connection).await? {
            let identities = window.rows.iter().map(|row| pages.identity_of(row)).collect::<Result<Vec<_>, _>>()?;
            let cuts = window.rows.windows(2).map(|pair| cut_between(pages, &pair[0], &pair[1]));
            let mut cuts = cuts.collect::<Result<Vec<_>, _>>()?.into_iter();
            let mut left = identities.len() as u32;
            for (row, identity) in as_asked(pages, window.rows).into_iter().zip(identities) {
                let turn = async { (entries.reserve().await, shift.calls.clone().acquire_owned().await) };
                let Some((Ok(slot), Ok(permit))) = self.unless_ended(turn).await else { return Ok(()) };
                if admitted == 0 {
                    admitted = left.min(shift.burst()).min(shift.job.limits.batch_rows);
                    if !shift.admit(self.context.shard(), admitted).await? {
                        return Ok(());
                    }
                }
                (admitted, left) = (admitted - 1, left - 1);
                let (calls, call, label) = (self.clone(), Call::new(&self.context, &identity), label(&identity));
                slot.send(Entry::Call(Owned::spawn(async move {
                    let _permit = permit;
                    calls.deliver(row, call, &label).await
                })));
                if let Some(cut) = cuts.next().flatten() {
                    let _ = entries.send(Entry::Cut(cut)).await;
                }
            }
            if entries.send(Entry::Cut(window.end)).await.is_err() || shift.is_halted() || self.blocked.is_requested() {
                return Ok(());
            }
        }
        let _ = entries.send(Entry::End).await;
        Ok(())
    }

    async fn collect(&self, lane: &mut Lane, span: Span, mut queue: Receiver<Entry>) -> Result<Ending, Error> {
        let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + STEP_TIME, STEP_TIME);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut tally, mut awaited) = (Tally::default(), None::<Owned<Delivery>>);
        let ending = loop {
            let next = async {
                loop {
                    if let Some(call) = &mut awaited {
                        let delivery = (&mut call.0).await.unwrap_or(Delivery::Abandoned);
                        awaited = None;
                        if let Some(ending) = self.count(delivery, lane.claim.skipped, &mut tally) {
                            return ending;
                        }
                    }
                    match queue.recv().await {
                        Some(Entry::Call(call)) => awaited = Some(call),
                        Some(Entry::Cut(cut)) => tally.cut(cut),
                        Some(Entry::End) => return Ending::Succeeded,
                        None => return Ending::Released,
                    }
                }
            };
            let ending = tokio::select! {
                biased;
                _ = ticks.tick() => None,
                ending = next => Some(ending),
            };
            let outcome = tally.record(lane, &span).await;
            if let Some(ending) = outcome.map(|()| ending).transpose() {
                break ending;
            }
        };
        self.blocked.request();
        // A call that is cut off may leave its receiver half-way.
        if let Some(mut call) = awaited {
            let _ = (&mut call.0).await;
        }
        while let Some(entry) = queue.recv().await {
            if let Entry::Call(mut call) = entry {
                let _ = (&mut call.0).await;
            }
        }
        ending
    }

    /// Returns an ending if the checkpoint cannot pass the row.
    fn count(&self, delivery: Delivery, skipped: u64, tally: &mut Tally) -> Option<Ending> {
        let limits = &self.shift.job.limits;
        match delivery {
            Delivery::Done => tally.rows += 1,
            Delivery::Failed(skip) if skipped + (tally.skips.len() as u64) < limits.skip_rows => {
                self.shift.warn(&self.context, format_args!("row {}: {}; skipping it", skip.row, skip.reason));
                tally.skips.push(skip);
            }
            Delivery::Failed(Skip { row, reason }) => return Some(Ending::Failed(format!("row {row}: {reason}"))),
            Delivery::Refused => {
                let (waited, cause) = (limits.patience.as_millis(), self.shift.last_failure.lock().clone());
                return Some(Ending::Failed(format!(
                    "the circuit breaker stayed open for {waited} ms, after: {cause}"
                )));
            }
            Delivery::Abandoned => return Some(Ending::Released),
        }
        None
    }

    async fn deliver(&self, row: Row, call: Call, label: &str) -> Delivery {
        let (shift, limits, mut failures) = (&self.shift, &self.shift.job.limits, 0);
        let mut successes_before = None;
        loop {
            self.tenure.confirmed().await;
            let pass = match shift.breaker.admit() {
                Ok(pass) => pass,
                Err(since) if since.elapsed() > limits.patience => return Delivery::Refused,
                Err(_) if self.await_breaker().await => continue,
                Err(_) => return Delivery::Abandoned,
            };
            let outcome =
                guarded(limits.row_timeout, async { (self.handler)((row.clone(), call.clone())).await }).await;
            let successes = shift.successes.fetch_add(outcome.is_ok().into(), Relaxed);
            // Bad rows linger for their retries, and must not open it for a service that has served others since.
            match outcome.is_err() && *successes_before.get_or_insert(successes) != successes {
                true => pass.waive(),
                false => pass.report(outcome.is_ok()),
            }
            let Err(reason) = outcome else { return Delivery::Done };
            shift.last_failure.lock().clone_from(&reason);
            // While the service is down, a failure says nothing of the row.
            let is_outage = shift.breaker.is_open();
            failures += u32::from(!is_outage);
            if failures > limits.retries {
                return Delivery::Failed(Skip::new(label, &reason));
            }
            let next = if is_outage { "waiting for the circuit breaker" } else { "trying again" };
            shift.warn(&self.context, format_args!("row {label}: {reason}; {next}"));
            let has_waited = self.unless_ended(sleep(limits.backoff_after(failures))).await.is_some();
            if !has_waited || !shift.admit(self.context.shard(), 1).await.unwrap_or(false) {
                return Delivery::Abandoned;
            }
        }
    }

    /// The jitter gives the trials to different rows, as one that is bad would keep the breaker open.
    async fn await_breaker(&self) -> bool {
        self.unless_ended(sleep(BREAKER_POLL.mul_f64(0.5 + fastrand::f64()))).await.is_some()
    }

    async fn unless_ended<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.blocked.requested() => None,
            outcome = self.shift.unless_halted(wait) => outcome,
        }
    }
}

/// What is done and not yet in the checkpoint.
#[derive(Default)]
struct Tally {
    rows: u64,
    skips: Vec<Skip>,
    /// The latest cut, with how many of the rows and skips are before it.
    cut: Option<(Position, u64, usize)>,
}

impl Tally {
    fn cut(&mut self, position: Position) {
        self.cut = Some((position, self.rows, self.skips.len()));
    }

    async fn record(&mut self, lane: &mut Lane, span: &Span) -> Result<(), Error> {
        let Some((position, rows, skips)) = self.cut.take() else { return Ok(()) };
        let mut step = span.step_to(&position);
        (step.rows, step.skips) = (rows, self.skips.drain(..skips).collect());
        self.rows -= rows;
        lane.advance(step).await
    }
}
