//! Exactly once: one transaction locks a batch's rows, applies their effects and moves the checkpoint.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row};
use tokio::time::{Instant, sleep};

use super::lane::{Lane, lost};
use super::windows::{Span, Window, Windows, as_asked, label};
use super::{Owned, Shift};
use crate::job::sql::Each;
use crate::job::{Effect, guarded};
use crate::scan::pages::{Pages, Position};
use crate::store::{Ending, Step};
use crate::{Error, Skip, Transaction};

/// How long a batch is sized to hold its locks.
const BATCH_TIME: Duration = Duration::from_millis(200);
/// How often the checkpoint follows a scan that finds nothing.
const IDLE_STEP_TIME: Duration = Duration::from_millis(250);
/// Without gap locks, a batch holds up no INSERT. It does not keep its other rows locked for long behind one.
const SESSION: [&str; 2] =
    ["SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", "SET SESSION innodb_lock_wait_timeout = 5"];

struct Batches<'a> {
    lane: &'a mut Lane,
    shift: &'a Shift,
    effect: &'a Effect,
    pages: &'a Pages,
    each: Option<&'a Each>,
    span: Span,
    connection: Option<Conn>,
    /// Rows that the next batch leaves out, and records.
    omitted: Vec<Skip>,
    /// How long the handler took over the last batch.
    handling: Duration,
}

/// A batch that was rolled back for its handler's sake.
struct Failure {
    /// The row's label and key, if it is known which one it was.
    row: Option<(String, Position)>,
    reason: String,
}

/// The row that failed last.
struct Suspect {
    label: String,
    key: Position,
    reason: String,
    failures: u32,
}

pub(super) async fn work(lane: &mut Lane, effect: &Effect) -> Result<Ending, Error> {
    let (shift, shard) = (lane.shift.clone(), lane.claim.shard);
    let (pages, each) = Lane::source(&shift)?.on_shard(&lane.context)?;
    let mut connection = connect(&shift, shard).await?;
    let place = lane.claim.place.as_ref();
    let Some(mut windows) =
        Windows::open(&mut connection, &pages, &shift.scope, shard, place, &shift.window_rows).await?
    else {
        return Ok(Ending::Succeeded);
    };
    let (span, connection, each) = (windows.span(), Some(connection), each.as_ref());
    let mut batches = Batches {
        lane,
        shift: &shift,
        effect,
        pages: &pages,
        each,
        span,
        connection,
        omitted: Vec::new(),
        handling: Duration::ZERO,
    };
    let mut last_step = Instant::now();
    while !shift.is_halted() {
        let mut connection = batches.connection().await?;
        let Some(window) = windows.next(&mut connection).await? else { return Ok(Ending::Succeeded) };
        batches.connection = Some(connection);
        if window.rows.is_empty() && last_step.elapsed() < IDLE_STEP_TIME {
            continue;
        } else if window.rows.is_empty() {
            batches.lane.advance(batches.span.step_to(&window.end)).await?;
        } else if let Some(ending) = batches.work_through(window).await? {
            return Ok(ending);
        }
        last_step = Instant::now();
    }
    Ok(Ending::Released)
}

impl Batches<'_> {
    /// `None` if all of the window is done.
    async fn work_through(&mut self, Window { rows, end }: Window) -> Result<Option<Ending>, Error> {
        let keys = rows.into_iter().map(|row| self.pages.position_of(&row)).collect::<Result<Vec<_>, _>>()?;
        let shift = self.shift;
        let (mut rest, mut most, mut suspect) = (keys.as_slice(), usize::MAX, None::<Suspect>);
        while !rest.is_empty() {
            // The rows before a bad one are committed first, and then it is tried alone.
            match suspect.as_ref().and_then(|suspect| Some((rest.iter().position(|key| *key == suspect.key)?, suspect)))
            {
                Some((0, suspect)) => {
                    if let Some(ending) = self.judge(suspect).await {
                        return Ok(Some(ending));
                    }
                    most = 1;
                }
                Some((before, _)) => most = most.min(before),
                None => {}
            }
            let batch = &rest[..rest.len().min(most).min(self.usual_size())];
            if !shift.admit(self.lane.claim.shard, batch.len() as u32).await? {
                return Ok(Some(Ending::Released));
            }
            let after = batch.last().filter(|_| batch.len() < rest.len()).unwrap_or(&end);
            let began = Instant::now();
            let outcome = self.attempt(batch, after).await;
            // A smaller batch is less likely to meet the next deadlock.
            match outcome.inspect_err(|_| shift.batch_rows.store(batch.len() as u32 / 2 + 1, Relaxed))? {
                Ok(()) => {
                    self.resize(batch.len(), began.elapsed());
                    suspect.take_if(|suspect| batch.contains(&suspect.key));
                    (rest, most) = (&rest[batch.len()..], most.saturating_mul(8));
                }
                Err(Failure { row: None, .. }) => most = batch.len().div_ceil(2),
                Err(Failure { row: Some((label, key)), reason }) => {
                    let earlier =
                        suspect.filter(|suspect| suspect.label == label).map_or(0, |suspect| suspect.failures);
                    // Under its collation, a key may have matched one that is spelled in another way.
                    let key = if batch.contains(&key) { key } else { batch[0].clone() };
                    suspect = Some(Suspect { label, key, reason, failures: earlier + 1 });
                }
            }
        }
        Ok(None)
    }

    /// After a batch of `rows` rows. Where commits are slow, smaller batches would only make more of them.
    fn resize(&self, rows: usize, took: Duration) {
        let allowed = BATCH_TIME.max(took.saturating_sub(self.handling) * 4);
        let fitting = (rows as f64 * allowed.div_duration_f64(self.handling)) as u32;
        let present = self.shift.batch_rows.load(Relaxed);
        let size = if self.handling > allowed { fitting } else { fitting.clamp(present, present * 8) };
        self.shift.batch_rows.store(size.clamp(1, self.shift.job.limits.batch_rows), Relaxed);
    }

    fn usual_size(&self) -> usize {
        let limits = &self.shift.job.limits;
        self.shift.batch_rows.load(Relaxed).min(limits.batch_rows).min(self.shift.burst()) as usize
    }

    /// Waits for the row's next try, or leaves it out, or ends the work.
    async fn judge(&mut self, Suspect { label, reason, failures, .. }: &Suspect) -> Option<Ending> {
        let (shift, limits, context) = (self.shift, &self.shift.job.limits, &self.lane.context);
        if *failures <= limits.retries {
            shift.warn(context, format_args!("row {label}: {reason}; trying again"));
            return shift
                .unless_halted(sleep(limits.backoff_after(*failures)))
                .await
                .is_none()
                .then_some(Ending::Released);
        } else if self.lane.claim.skipped + self.omitted.len() as u64 >= limits.skip_rows {
            return Some(Ending::Failed(format!("row {label}: {reason}")));
        }
        shift.warn(context, format_args!("row {label}: {reason}; skipping it"));
        self.omitted.push(Skip::new(label, reason));
        None
    }

    async fn connection(&mut self) -> Result<Conn, Error> {
        match self.connection.take() {
            Some(connection) => Ok(connection),
            None => connect(self.shift, self.lane.claim.shard).await,
        }
    }

    async fn attempt(&mut self, keys: &[Position], after: &Position) -> Result<Result<(), Failure>, Error> {
        let lease = self.shift.job.limits.lease;
        let fixed_key = Lane::source(self.shift)?.fixed_key.clone();
        let transaction = Transaction::begin(self.connection().await?, &self.lane.context, fixed_key, lease).await?;
        let _pulse = Owned::spawn(transaction.clone().keep_alive(self.lane.claim.look("1"), lease / 4));
        // A handler may have kept a clone, which must not keep the transaction open.
        let _closer = Closer(&transaction);
        match self.apply(&transaction, keys, self.span.step_to(after)).await? {
            Ok(step) => {
                if transaction.run(self.lane.claim.advance(&step)).await?.1 != 1 {
                    return Err(lost());
                }
                self.connection = Some(transaction.end("COMMIT").await?.ok_or_else(lost)?);
                self.lane.note(step);
                self.omitted.clear();
                Ok(Ok(()))
            }
            Err(failure) => {
                self.connection = transaction.end("ROLLBACK").await?;
                Ok(Err(failure))
            }
        }
    }

    async fn apply(
        &mut self,
        transaction: &Transaction,
        keys: &[Position],
        mut step: Step,
    ) -> Result<Result<Step, Failure>, Error> {
        let start = self.lane.claim.place.as_ref().map(|place| place.after.position());
        let (locked, _) = transaction.run(self.pages.locked(start.as_deref(), keys)).await?;
        let (pages, mut rows, mut identities) = (self.pages, Vec::new(), Vec::new());
        for row in locked {
            let identity = pages.identity_of(&row)?;
            match self.omitted.iter().find(|skip| *skip == &Skip::new(&label(&identity), &skip.reason)) {
                Some(skip) => step.skips.push(skip.clone()),
                None => {
                    rows.push(row);
                    identities.push(identity);
                }
            }
        }
        let began = Instant::now();
        let mut outcome = if rows.is_empty() { Ok(()) } else { self.handle(transaction, rows).await? };
        self.handling = began.elapsed();
        if outcome.is_ok() && transaction.is_torn().await {
            outcome = Err("the handler dropped a statement before its answer".to_owned());
        }
        if let Err(reason) = outcome {
            let is_known = keys.len() == 1 || !matches!(self.effect, Effect::Batch(_));
            let row = identities.get(transaction.row()).filter(|_| is_known).map(|identity| {
                let key = identity.iter().take(self.pages.key().parts.len()).map(|(_, value)| value.clone());
                (label(identity), key.collect())
            });
            return Ok(Err(Failure { row, reason }));
        }
        let skipped = transaction.take_skips();
        step.rows = identities.len().saturating_sub(skipped.len()) as u64;
        step.skips
            .extend(skipped.iter().filter_map(|(row, reason)| Some(Skip::new(&label(identities.get(*row)?), reason))));
        Ok(Ok(step))
    }

    async fn handle(&self, transaction: &Transaction, rows: Vec<Row>) -> Result<Result<(), String>, Error> {
        let limit = self.shift.job.limits.row_timeout;
        if let Some(all) = self.each.map(|each| each.for_all(&rows, self.pages)).transpose()?.flatten() {
            // If it fails, it is undone, and going row by row finds the bad one.
            if guarded(limit, async { Ok(transaction.run(all).await.map(drop)?) }).await.is_ok() {
                return Ok(Ok(()));
            }
        }
        let rows = as_asked(self.pages, rows);
        if let Effect::Batch(handler) = self.effect {
            return Ok(guarded(limit, async { handler((rows, transaction.clone())).await }).await);
        }
        for (number, row) in rows.into_iter().enumerate() {
            transaction.turn_to(number);
            let call = async {
                if let Effect::EachRow(handler) = self.effect {
                    return handler((row, transaction.clone())).await;
                }
                for statement in self.each.map(|each| each.for_row(&row)).unwrap_or_default() {
                    transaction.run(statement).await?;
                }
                Ok(())
            };
            if let Err(reason) = guarded(limit, call).await {
                return Ok(Err(reason));
            }
        }
        Ok(Ok(()))
    }
}

struct Closer<'a>(&'a Transaction);

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}

async fn connect(shift: &Shift, shard: u32) -> Result<Conn, Error> {
    let mut connection = Lane::source(shift)?.connect(&shift.facts, &shift.scope, shard).await?;
    connection.query_drop(SESSION.join("; ")).await?;
    Ok(connection)
}
