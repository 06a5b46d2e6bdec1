//! Tells an edit of the rules file from a write that has not ended, or never will.
//!
//! The start of a valid file is often valid too, with fewer users or replicas.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use miette::{bail, miette};
use rhumb_rules::{Rules, RulesFile};

/// How long a new text must stay the same.
pub const SETTLING: Duration = Duration::from_millis(500);

pub struct Edits {
    path: PathBuf,
    file: RulesFile,
    in_force: Version,
    /// Hashes of the texts that have been in force, to which an edit may well go back.
    earlier: HashSet<u64>,
    latest: Version,
    latest_since: Instant,
    /// SIGHUP came while the latest was there.
    is_confirmed: bool,
}

/// Empty if the file cannot be read.
#[derive(Clone, Default, PartialEq)]
struct Version {
    text: Vec<u8>,
    inode: u64,
}

impl Version {
    fn of(path: &Path) -> Self {
        let read =
            || Ok::<_, std::io::Error>(Self { inode: std::fs::metadata(path)?.ino(), text: std::fs::read(path)? });
        read().unwrap_or_default()
    }

    fn hash(&self) -> u64 {
        std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), &self.text)
    }
}

impl Edits {
    pub fn open(path: &Path) -> miette::Result<(Self, Rules)> {
        let (latest, mut file) = (Version::of(path), RulesFile::new(path));
        let (rules, in_force, earlier) = (file.load()?, latest.clone(), HashSet::from([latest.hash()]));
        Ok((
            Self {
                path: path.to_owned(),
                file,
                in_force,
                earlier,
                latest,
                latest_since: Instant::now(),
                is_confirmed: true,
            },
            rules,
        ))
    }

    pub fn is_settling(&self) -> bool {
        !self.is_confirmed && self.latest_since.elapsed() < SETTLING
    }

    /// The rules in the file, or `None` while it is settling. `is_told` says that SIGHUP has come.
    pub fn read(&mut self, in_force: &Rules, is_told: bool) -> miette::Result<Option<Rules>> {
        let (before, loaded, after) = (Version::of(&self.path), self.file.load(), Version::of(&self.path));
        let is_steady = before == after;
        if !is_steady || after != self.latest {
            (self.latest, self.latest_since, self.is_confirmed) = (after, Instant::now(), false);
        }
        self.is_confirmed |= is_told && is_steady;
        if self.is_settling() {
            return Ok(None);
        }
        let rules = loaded.map_err(|fault| miette!("{fault}"))?;
        if rules != *in_force {
            self.check_whole(&rules, in_force)?;
        }
        Ok(Some(rules))
    }

    /// What was last read is now in force.
    pub fn note_in_force(&mut self) {
        if self.in_force != self.latest {
            self.in_force = self.latest.clone();
            self.earlier.insert(self.latest.hash());
        }
    }

    fn check_whole(&self, rules: &Rules, in_force: &Rules) -> miette::Result<()> {
        let (path, Version { text, inode }) = (self.path.display(), &self.latest);
        if rules.users.is_empty() && !in_force.users.is_empty() {
            bail!("{path} has no users left, as if it were cut short; keep at least one section such as [users.app]");
        }
        let Some(lost) = self.in_force.text.strip_prefix(&text[..]) else { return Ok(()) };
        let line = text.iter().filter(|&&byte| byte == b'\n').count() + 1;
        if !text.ends_with(b"\n") && !lost.trim_ascii_start().is_empty() && !matches!(lost, [b'\r' | b'\n', ..]) {
            bail!("{path} is cut short in line {line}; write it again, and end its last line");
        }
        // A file that was moved into place is whole.
        if *inode == self.in_force.inode && !self.is_confirmed && !self.earlier.contains(&self.latest.hash()) {
            bail!(
                "{path} has only lost its end from line {line}, as if it were cut short; if that is meant, send SIGHUP"
            );
        }
        Ok(())
    }
}
