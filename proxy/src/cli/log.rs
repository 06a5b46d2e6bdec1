//! The proxy's log on standard error. A reader that stalls must not stall the proxy.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::AcqRel;
use std::sync::mpsc::{Sender, SyncSender, channel, sync_channel};
use std::time::Duration;

use rhumb_rules::LogFormat;

use crate::usage::STATEMENT_LOG_THREAD;

const MOST_WAITING_LINES: usize = 10_000;
/// A line is usually written before its caller goes on, so that a crash loses none.
const PATIENCE: Duration = Duration::from_millis(250);

#[derive(Clone)]
struct Writer {
    /// Each with a sender that is dropped once it is written.
    lines: SyncSender<(Vec<u8>, Sender<()>)>,
    unwritten: Arc<AtomicUsize>,
}

pub fn start(format: LogFormat) -> std::io::Result<()> {
    let (lines, queue) = sync_channel(MOST_WAITING_LINES);
    let writer = Writer { lines, unwritten: Arc::default() };
    let unwritten = writer.unwritten.clone();
    std::thread::Builder::new().name("log".into()).spawn(move || {
        for (line, _written) in queue {
            let _ = std::io::stderr().write_all(&line);
            unwritten.fetch_sub(1, AcqRel);
        }
    })?;
    // A complaint about standard error would go there too, and panic.
    let log =
        tracing_subscriber::fmt().with_writer(move || writer.clone()).with_target(false).log_internal_errors(false);
    if format == LogFormat::Text || format == LogFormat::Auto && std::io::stderr().is_terminal() {
        log.init();
    } else {
        log.json().flatten_event(true).with_current_span(false).with_span_list(false).init();
    }
    Ok(())
}

impl Write for Writer {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        // That thread has a queue of its own, which knows what to drop first.
        if std::thread::current().name() == Some(STATEMENT_LOG_THREAD) {
            return std::io::stderr().write_all(line).map(|()| line.len());
        }
        let ((sender, written), ahead) = (channel(), self.unwritten.fetch_add(1, AcqRel));
        if self.lines.try_send((line.to_vec(), sender)).is_err() {
            self.unwritten.fetch_sub(1, AcqRel);
        } else if ahead == 0 {
            let _ = written.recv_timeout(PATIENCE);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
