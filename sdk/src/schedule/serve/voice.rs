//! The lines of many runs in one log.

use std::sync::Arc;

use super::Post;
use super::metrics::Meter;
use crate::Observer;
use crate::cli::printable;

/// Puts the job and the run before each line, and counts the rows.
pub(super) struct Voice {
    prefix: String,
    listener: Arc<dyn Observer>,
    meter: Arc<Meter>,
}

impl Voice {
    pub(super) fn new(post: &Post, job: &str, run: &str, meter: &Arc<Meter>) -> Self {
        Self { prefix: format!("{job} {run}: "), listener: post.serving.observer.clone(), meter: meter.clone() }
    }
}

impl Observer for Voice {
    fn note(&self, line: &str) {
        self.listener.note(&(self.prefix.clone() + &printable(line)));
    }

    fn output(&self, line: &[u8], is_error: bool) {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        self.listener.output(&[self.prefix.as_bytes(), line, b"\n"].concat(), is_error);
    }

    fn handled(&self, rows: u64) {
        self.meter.handled(rows);
    }
}

/// Names one run, and counts several.
pub(super) fn runs(ids: &[impl AsRef<str>]) -> String {
    match ids {
        [only] => format!("run {}", only.as_ref()),
        _ => format!("{} runs", ids.len()),
    }
}
