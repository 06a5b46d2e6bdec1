//! Each trigger's log, and its receipt until the admin has it.
//!
//! They are on disk because the admin waits for ever for a trigger whose executor has restarted on the same address.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::wire::{FAILURE, Receipt};
use crate::store::{clipped, to_json};
use crate::worker::Plain;
use crate::{Error, Observer, Status};

const FORMAT: u32 = 1;
/// The admin asks only once for the log of a trigger that has ended, so all of it must fit one reply.
const LOG_BYTES: usize = 1 << 20;
const LOG_AGE: Duration = Duration::from_secs(7 * 86_400);
/// The admin's page stops following a log that stays silent.
const PROGRESS_TIME: Duration = Duration::from_secs(10);

pub(super) struct Journal {
    folder: PathBuf,
    /// By log id.
    unreported: Mutex<BTreeMap<i64, Receipt>>,
    pub(super) news: Notify,
}

pub(super) struct Log(Mutex<LogFile>);

struct LogFile {
    file: File,
    bytes: usize,
    progress_at: Instant,
}

impl Journal {
    pub(super) fn open(folder: PathBuf) -> Result<Self, Error> {
        let journal = Self { folder, unreported: Mutex::default(), news: Notify::new() };
        let unusable =
            |error| Error::Job(format!("cannot use {}: {error}; name another with --state", journal.folder.display()));
        journal.recover().map_err(unusable)?;
        Ok(journal)
    }

    pub(super) fn begin(&self, (log_id, log_time): (i64, i64), is_wrapped: bool) -> io::Result<(Receipt, Arc<Log>)> {
        let receipt = Receipt { format: FORMAT, log_id, log_time, is_wrapped, result: None };
        let file = File::create(self.path(log_id, "log"))?;
        self.save(&receipt)?;
        Ok((receipt, Arc::new(Log(Mutex::new(LogFile { file, bytes: 0, progress_at: Instant::now() })))))
    }

    pub(super) fn finish(&self, receipt: &Receipt, log: &Log, code: u16, message: String) {
        log.0.lock().write(clipped(&message));
        Plain.note(&format!("trigger {}: {}", receipt.log_id, crate::cli::printable(&message)));
        let receipt = Receipt { result: Some((code, message)), ..receipt.clone() };
        if let Err(error) = self.save(&receipt) {
            Plain.note(&format!("cannot write to {}: {error}", self.folder.display()));
        }
        self.unreported.lock().insert(receipt.log_id, receipt);
        self.news.notify_one();
    }

    pub(super) fn unreported(&self) -> Vec<Receipt> {
        self.unreported.lock().values().cloned().collect()
    }

    pub(super) fn forget(&self, receipt: &Receipt) {
        self.unreported.lock().remove(&receipt.log_id);
        // One that stays is only reported again.
        let _ = fs::remove_file(self.path(receipt.log_id, "json"));
    }

    pub(super) fn read(&self, log_id: i64) -> Option<String> {
        fs::read_to_string(self.path(log_id, "log")).ok()
    }

    pub(super) fn delete_old_logs(&self) {
        for path in self.files("log").unwrap_or_default() {
            let age = path.metadata().and_then(|facts| facts.modified()).ok().and_then(|at| at.elapsed().ok());
            if age > Some(LOG_AGE) {
                let _ = fs::remove_file(path);
            }
        }
    }

    fn recover(&self) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        for path in self.files("json")? {
            match serde_json::from_slice::<Receipt>(&fs::read(&path)?) {
                Ok(mut receipt) if receipt.format <= FORMAT => {
                    receipt.result.get_or_insert((FAILURE, "the executor was restarted before the end".to_owned()));
                    self.unreported.lock().insert(receipt.log_id, receipt);
                }
                _ => Plain.note(&format!("{} cannot be read, so its trigger is not reported", path.display())),
            }
        }
        Ok(())
    }

    fn save(&self, receipt: &Receipt) -> io::Result<()> {
        let draft = self.path(receipt.log_id, "draft");
        fs::write(&draft, to_json(receipt)).and_then(|()| fs::rename(draft, self.path(receipt.log_id, "json")))
    }

    fn files(&self, extension: &str) -> io::Result<Vec<PathBuf>> {
        let paths = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path());
        Ok(paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect())
    }

    fn path(&self, log_id: i64, extension: &str) -> PathBuf {
        self.folder.join(format!("{log_id}.{extension}"))
    }
}

impl LogFile {
    fn write(&mut self, line: &str) {
        let line = format!("{:.0} {}\n", Timestamp::now(), line.trim_end());
        self.bytes += line.len();
        // A full disk should not fail a job.
        let _ = self.file.write_all(line.as_bytes());
    }
}

impl Observer for Log {
    fn note(&self, line: &str) {
        let mut log = self.0.lock();
        if log.bytes < LOG_BYTES {
            log.write(clipped(line));
            if log.bytes >= LOG_BYTES {
                log.write("the log is full; only the result will follow");
            }
        }
    }

    fn progress(&self, status: &Status) {
        if self.0.lock().progress_at.elapsed() > PROGRESS_TIME {
            self.0.lock().progress_at = Instant::now();
            self.note(&status.tally());
        }
    }

    fn output(&self, line: &[u8], _: bool) {
        self.note(&String::from_utf8_lossy(line));
    }
}
