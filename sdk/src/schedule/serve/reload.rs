//! Following the jobs file.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::Post;
use crate::{Error, Jobs};

const PERIOD: Duration = Duration::from_millis(500);

pub(super) async fn replace(post: &Post, jobs: &Jobs) -> Result<(), Error> {
    if jobs.url != post.url {
        return Err(Error::Job("the URL has changed; restart the scheduler for that".to_owned()));
    }
    let served = post.serving.choose(jobs)?;
    post.schedules.publish(jobs).await?;
    post.metrics.declare(&served);
    *post.served.lock() = Arc::new(served);
    Ok(())
}

/// `file` has the text that is in force.
pub(super) async fn follow(post: Arc<Post>, file: Option<(PathBuf, String)>) {
    let Some((path, text)) = file else { return };
    let note = |line: String| post.serving.observer.note(&line);
    let (mut judged, mut last) = (Some(text), None);
    loop {
        let is_asked = timeout(PERIOD, post.reread.notified()).await.is_ok();
        let text = std::fs::read_to_string(&path).ok();
        // Half of a file that is being written may be a valid one.
        let is_at_rest = std::mem::replace(&mut last, text.clone()) == text;
        if !(is_asked || is_at_rest && text != judged) {
            continue;
        }
        let faults = match Jobs::load(&path) {
            Ok(jobs) if jobs.file.as_ref().map(|(_, loaded)| loaded) != text.as_ref() => continue,
            Ok(jobs) => match replace(&post, &jobs).await {
                Ok(()) => Vec::new(),
                Err(error) if error.is_transient() => continue,
                Err(error) => vec![format!("{}: {error}", path.display())],
            },
            Err(error) => error.faults().iter().map(ToString::to_string).collect(),
        };
        judged = text;
        match faults.is_empty() {
            true => note(format!("reloaded {}", path.display())),
            false => faults.iter().for_each(|fault| note(format!("the jobs stay as they were: {fault}"))),
        }
    }
}
