//! The log of failed, slow and sampled statements. A thread of its own writes it, so a slow disk holds up no client.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use rhumb_planner::shard_ranges;
use rhumb_rules::Logging;
use tracing::Level;

use super::{ErrorKind, Finished, Shape, Way};

pub const STATEMENT_LOG_THREAD: &str = "statement-log";
/// Samples are dropped first, and then slow statements, which leaves the rest of the room to errors.
const ROOM_FOR_SAMPLES: usize = 5_000;
const ROOM_FOR_SLOW: usize = 10_000;
const ROOM_FOR_ERRORS: usize = 50_000;
const FLUSHING_TIME: Duration = Duration::from_secs(1);

pub struct Origin<'a> {
    pub user: &'a str,
    pub address: IpAddr,
    pub connection: u32,
    /// Why a server could not be used. Other messages stay out of the log, as they may quote values.
    pub cause: Option<&'a [u8]>,
}

struct Line {
    message: &'static str,
    shape: Arc<Shape>,
    took: Duration,
    way: Way,
    shards: String,
    rows: u64,
    error: Option<u16>,
    user: String,
    address: IpAddr,
    connection: u32,
    cause: Option<String>,
}

pub struct StatementLog {
    lines: Sender<Line>,
    unwritten: Arc<AtomicUsize>,
    dropped: AtomicU64,
}

impl StatementLog {
    pub(super) fn start() -> std::io::Result<Self> {
        let ((lines, queue), unwritten) = (channel::<Line>(), Arc::new(AtomicUsize::new(0)));
        let count = unwritten.clone();
        std::thread::Builder::new().name(STATEMENT_LOG_THREAD.into()).spawn(move || {
            for line in queue {
                line.write();
                count.fetch_sub(1, AcqRel);
            }
        })?;
        Ok(Self { lines, unwritten, dropped: AtomicU64::new(0) })
    }

    #[inline]
    pub fn consider<'a>(&self, finished: &Finished, rules: &Logging, origin: impl FnOnce() -> Origin<'a>) {
        if finished.error.is_some() {
            self.queue("failed statement", ROOM_FOR_ERRORS, finished, origin());
        } else if finished.took >= rules.slow {
            self.queue("slow statement", ROOM_FOR_SLOW, finished, origin());
        } else if rules.one_in.is_some_and(|one_in| fastrand::u32(..one_in) == 0) {
            self.queue("sampled statement", ROOM_FOR_SAMPLES, finished, origin());
        }
    }

    #[cold]
    fn queue(&self, message: &'static str, room: usize, finished: &Finished, origin: Origin) {
        if self.unwritten.fetch_update(AcqRel, Acquire, |count| (count < room).then_some(count + 1)).is_err() {
            self.dropped.fetch_add(1, Relaxed);
            return;
        }
        let Finished { shape, took, trace, error, .. } = *finished;
        let _ = self.lines.send(Line {
            message,
            shape: shape.clone(),
            took,
            way: trace.way(),
            shards: shard_ranges(trace.shards().iter().copied()),
            rows: trace.rows,
            error,
            user: origin.user.to_owned(),
            address: origin.address,
            connection: origin.connection,
            cause: origin.cause.map(|cause| String::from_utf8_lossy(cause).into_owned()),
        });
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }

    /// Waits a moment for the lines that are still to be written.
    pub async fn flush(&self) {
        let written = async {
            while self.unwritten.load(Acquire) > 0 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        let _ = tokio::time::timeout(FLUSHING_TIME, written).await;
    }
}

impl Line {
    fn write(&self) {
        let kind = self.error.map(ErrorKind::of);
        // An event's level has to be a constant.
        macro_rules! write_at {
            ($level:expr) => {
                tracing::event!(
                    $level,
                    ms = self.took.as_micros() as f64 / 1e3,
                    error = self.error,
                    kind = kind.map(ErrorKind::name),
                    cause = self.cause.as_deref(),
                    user = self.user.as_str(),
                    client = %self.address,
                    connection = self.connection,
                    database = self.shape.database.as_str(),
                    route = self.way.name(),
                    shards = self.shards.as_str(),
                    rows = self.rows,
                    fingerprint = self.shape.fingerprint_text().as_str(),
                    sql = self.shape.text.as_str(),
                    "{}",
                    self.message
                )
            };
        }
        match kind {
            Some(ErrorKind::Server | ErrorKind::Overload) => write_at!(Level::WARN),
            _ => write_at!(Level::INFO),
        }
    }
}
