//! Runs the `rhumb` program as a user would.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use rhumb_sandbox::{PATIENCE, poll_within};
use tempfile::NamedTempFile;

/// A build of `rhumb`.
#[derive(Clone, Debug)]
pub struct Program(PathBuf);

/// What a finished command left.
#[derive(Debug)]
pub struct Output {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Program {
    /// The build that Cargo makes along with the tests.
    pub fn under_test() -> Self {
        Self::built_as("rhumb-under-test")
    }

    /// The binary of this name in the target folder that the running program came from.
    pub fn built_as(name: &str) -> Self {
        let running = std::env::current_exe().expect("the path of the running program");
        // Test binaries are one level further down, in `deps`.
        let found = running.ancestors().skip(1).take(2).map(|folder| folder.join(name)).find(|path| path.is_file());
        Self(found.unwrap_or_else(|| panic!("no `{name}` was built near {}", running.display())))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// For a test that needs its own environment or input. [`Output::of`] runs it.
    pub fn command(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = Command::new(&self.0);
        command.args(arguments).env("NO_COLOR", "1").stdin(Stdio::null());
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Output {
        Output::of(&mut self.command(arguments)).await
    }
}

impl Output {
    /// Runs any command to its end. One that hangs is killed, and fails the test.
    pub async fn of(command: &mut Command) -> Self {
        Self::within(PATIENCE, command).await
    }

    pub async fn within(patience: Duration, command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().expect("a temporary file"));
        let writer = |file: &NamedTempFile| file.reopen().expect("a temporary file");
        let spawned = command.stdout(writer(&stdout)).stderr(writer(&stderr)).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let what = format!("{command:?} to end");
        let status =
            poll_within(patience, &what, || std::future::ready(Ok(child.try_wait().expect("a child's status")))).await;
        let _ = child.kill();
        let _ = child.wait();
        let read = |file: NamedTempFile| String::from_utf8_lossy(&fs::read(file).expect("the output")).into_owned();
        let (stdout, stderr) = (read(stdout), read(stderr));
        let status = status.unwrap_or_else(|error| panic!("{error}\n{stdout}{stderr}"));
        Self { success: status.success(), stdout, stderr }
    }

    /// Asserts success, and gives standard output.
    #[track_caller]
    pub fn succeeded(self) -> String {
        assert!(self.success, "the command failed:\n{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts failure, and gives standard error.
    #[track_caller]
    pub fn failed(self) -> String {
        assert!(!self.success, "the command should have failed:\n{}{}", self.stdout, self.stderr);
        self.stderr
    }
}
