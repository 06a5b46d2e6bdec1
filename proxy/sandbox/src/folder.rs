use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::{Error, Result};

/// Waits for standard input to close. It tries again because servers that are being killed may still add files.
const JANITOR: &str = r#"
trap '' HUP INT TERM
read -r _
for _ in 1 2 3 4 5; do rm -rf -- "$1" && break; sleep 1; done
"#;

/// A private temporary folder that is removed even if the owner is killed or never runs destructors.
#[derive(Debug)]
pub(crate) struct Folder {
    path: PathBuf,
    janitor: Child,
}

impl Folder {
    pub fn create() -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("rhumb-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .map_err(Error::io("create a temporary folder"))?;
        let janitor = Command::new("sh")
            .args(["-c", JANITOR, "sh"])
            .arg(folder.path())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(Error::io("start sh"))?;
        Ok(Self { path: folder.keep(), janitor })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // `wait` closes the janitor's standard input first.
        let _ = self.janitor.wait();
    }
}
