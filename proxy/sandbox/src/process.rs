use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process};

use crate::{Error, Result, poll_until};

/// Leaves a watcher in the program's process group, then becomes the program. The owner holds the other end of
/// standard input, and the kernel closes that however the owner ends. The watcher ignores SIGHUP because the kernel
/// sends one to an orphaned group that has a frozen member.
const SUPERVISOR: &str = r#"
exec 3<&0 </dev/null
(trap '' HUP INT TERM; read -r _ <&3; kill -s KILL 0) &
exec "$@" 3<&-
"#;

const LOG_LINES_IN_ERRORS: usize = 20;

/// A child process that cannot outlive this value, even if the owner is killed or never runs destructors.
#[derive(Debug)]
pub struct Process {
    program: String,
    child: Mutex<Child>,
    /// Kept apart from `child`, whose `wait` would close it.
    _lifeline: Option<std::process::ChildStdin>,
    log: PathBuf,
}

impl Process {
    /// Starts `program`, and appends its output and errors to the file `log`.
    pub fn spawn(
        program: impl AsRef<OsStr>,
        arguments: impl IntoIterator<Item: AsRef<OsStr>>,
        log: &Path,
    ) -> Result<Self> {
        let name = program.as_ref().display().to_string();
        let open_log = || {
            File::options().create(true).append(true).open(log).map_err(Error::io(format!("open {}", log.display())))
        };
        let mut child = Command::new("sh")
            .args(["-c", SUPERVISOR, "sh"])
            .arg(program)
            .args(arguments)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(open_log()?)
            .stderr(open_log()?)
            .spawn()
            .map_err(Error::io(format!("start {name}")))?;
        Ok(Self { program: name, _lifeline: child.stdin.take(), child: Mutex::new(child), log: log.to_owned() })
    }

    pub fn pid(&self) -> u32 {
        self.child().id()
    }

    /// All that has been written to the log file.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Does nothing once the process has ended, since its id may then belong to another.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        let mut child = self.child();
        if let Ok(None) = child.try_wait() {
            kill_process(Pid::from_child(&child), signal).map_err(Error::io(format!("signal {}", self.program)))?;
        }
        Ok(())
    }

    /// Sends SIGKILL and waits for the end.
    pub fn kill(&self) {
        let mut child = self.child();
        // These fail only if the process is gone already.
        let _ = child.kill();
        let _ = child.wait();
    }

    /// `None` while the process runs.
    pub fn exit_status(&self) -> Result<Option<ExitStatus>> {
        self.child().try_wait().map_err(Error::io(format!("wait for {}", self.program)))
    }

    /// Waits for the end, which must be a success.
    pub async fn finish(&self) -> Result<()> {
        let status = poll_until(&format!("{} to end", self.program), || async { self.exit_status() }).await?;
        if status.success() { Ok(()) } else { Err(self.ended(status)) }
    }

    /// Repeats `probe` until it succeeds. Fails at once, and with the log, if the process ends first.
    pub async fn wait_until_ready<T, E, F>(&self, probe: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = std::result::Result<T, E>>,
    {
        let what = format!("{} to be ready (log: {})", self.program, self.log.display());
        poll_until(&what, || async {
            match self.exit_status()? {
                Some(status) => Err(self.ended(status)),
                None => Ok(probe().await.ok()),
            }
        })
        .await
    }

    fn ended(&self, status: ExitStatus) -> Error {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let log = lines[lines.len().saturating_sub(LOG_LINES_IN_ERRORS)..].join("\n");
        Error::Ended { program: self.program.clone(), status, log }
    }

    fn child(&self) -> MutexGuard<'_, Child> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::folder::Folder;

    #[tokio::test]
    async fn a_frozen_process_dies_when_its_owner_lets_go_without_a_destructor() {
        let folder = Folder::create().unwrap();
        let script = ["-c", "echo started; exec sleep 600"];
        let mut process = Process::spawn("sh", script, &folder.path().join("log")).unwrap();
        poll_until("the start", || async { Ok(process.log().contains("started").then_some(())) }).await.unwrap();
        process.signal(Signal::STOP).unwrap();
        process._lifeline = None;
        assert!(process.finish().await.unwrap_err().to_string().contains("SIGKILL"));
    }

    #[tokio::test]
    async fn an_early_end_is_reported_with_the_log() {
        let folder = Folder::create().unwrap();
        let process = Process::spawn("sh", ["-c", "echo bad option; exit 3"], &folder.path().join("log")).unwrap();
        let error = process.wait_until_ready(|| async { Err::<(), ()>(()) }).await.unwrap_err().to_string();
        assert!(error.contains("exit status: 3") && error.contains("bad option"), "{error}");
    }
}
