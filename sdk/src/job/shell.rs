//! Jobs that are shell commands.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::Command;

use super::{Work, erased};
use crate::{Context, Job, Outcome};

/// Leaves a watcher in the command's process group. The worker holds the other end of its input, which the kernel
/// closes however the worker ends, and the watcher then kills the group.
const WATCHED: &str = r#"
exec 3<&0 </dev/null
(trap '' HUP INT TERM; read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 &
exec sh -c "$1" 3<&-
"#;
/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
/// A process that has left the group can keep the pipes open.
const LAST_OUTPUT: Duration = Duration::from_secs(1);
const LONGEST_LINE: u64 = 64 << 10;

impl Job {
    /// Runs `command` with `sh` in `folder`, once or once a shard. Its exit code decides.
    pub fn shell(
        name: impl Into<String>,
        command: impl Into<String>,
        folder: impl Into<PathBuf>,
        per_shard: bool,
    ) -> Self {
        let (command, folder) = (command.into(), folder.into());
        let shown = Some(command.clone());
        let handler = erased(move |context| {
            let (command, folder) = (command.clone(), folder.clone());
            Ok(async move { run(&command, &folder, &context, &[]).await })
        });
        Self::new(name, Work::Task { per_shard, command: shown, handler })
    }
}

/// `more` are variables beside those of the run.
pub(crate) async fn run(text: &str, folder: &Path, context: &Context, more: &[(&str, String)]) -> Outcome {
    let mut command = Command::new("sh");
    command.args(["-c", WATCHED, "sh", text]).current_dir(folder).process_group(0);
    command.env_remove("RHUMB_SHARD").env_remove(crate::launch::xxl::TOKEN_VARIABLE).envs(environment(context));
    command.envs(more.iter().cloned());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| format!("cannot start sh in {}: {error}", folder.display()))?;
    let (lifeline, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let printing = async {
        tokio::join!(pass_on(stdout, context, false), pass_on(stderr, context, true));
    };
    let ending = async {
        let status = tokio::select! {
            status = child.wait() => Some(status),
            () = context.stopping() => None,
        };
        if let (None, Some(group)) = (&status, group) {
            // It fails only if the group is gone already.
            let _ = kill_process_group(group, Signal::TERM);
            let _ = tokio::time::timeout(GRACE, child.wait()).await;
        }
        drop(lifeline);
        status
    };
    let (mut printing, mut ending) = (std::pin::pin!(printing), std::pin::pin!(ending));
    let status = tokio::select! {
        () = &mut printing => ending.await,
        status = &mut ending => {
            let _ = tokio::time::timeout(LAST_OUTPUT, printing).await;
            status
        }
    };
    // A command that was told to stop has not done its work, whatever its exit code.
    match status.ok_or("the command was stopped")?? {
        status if status.success() => Ok(()),
        status => Err(format!("the command ended with {status}").into()),
    }
}

fn environment(context: &Context) -> Vec<(String, String)> {
    let mut variables = vec![
        ("JOB".to_owned(), context.job().to_owned()),
        ("RUN".to_owned(), context.run_id().to_owned()),
        ("SCHEDULED_AT".to_owned(), context.scheduled_at().to_string()),
        ("TRIGGER".to_owned(), context.trigger().unwrap_or_default().to_owned()),
        ("URL".to_owned(), context.url()),
    ];
    variables.extend(context.shard.map(|shard| ("SHARD".to_owned(), shard.to_string())));
    let parameters = context.facts.parameters.iter();
    variables.extend(parameters.map(|(name, value)| (format!("PARAM_{}", name.to_uppercase()), value.to_string())));
    variables.into_iter().map(|(name, value)| (format!("RHUMB_{name}"), value)).collect()
}

/// Line by line, so that the output of several shards does not mix within one.
async fn pass_on(pipe: Option<impl AsyncRead + Unpin>, context: &Context, is_error: bool) {
    let Some(mut pipe) = pipe.map(BufReader::new) else { return };
    let mut line = Vec::new();
    while (&mut pipe).take(LONGEST_LINE).read_until(b'\n', &mut line).await.is_ok_and(|length| length > 0) {
        context.print(&line, is_error);
        line.clear();
    }
}
