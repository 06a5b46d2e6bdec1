//! Mycat's `conf` folder, and what has been noted about its files.

use std::cell::RefCell;
use std::path::Path;

use crate::fault::{Problem, quoted};
use crate::{Fault, RulesError};

pub struct Folder<'a> {
    path: &'a Path,
    notes: RefCell<Vec<Fault>>,
    /// Those that leave no rules worth printing.
    faults: RefCell<Vec<Fault>>,
}

/// One `name=value` of a map or properties file.
pub struct Pair {
    pub line: usize,
    pub name: String,
    pub value: String,
}

impl<'a> Folder<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, notes: RefCell::default(), faults: RefCell::default() }
    }

    pub fn has(&self, file: &str) -> bool {
        self.path.join(file).exists()
    }

    /// Comments are often in GBK, so bytes that are not UTF-8 are a fault only within a value.
    pub fn text(&self, file: &str) -> Result<String, Fault> {
        let bytes = std::fs::read(self.path.join(file.trim_start_matches('/'))).map_err(|error| {
            let fault = format!("cannot read the file in {}: {error}", self.path.display());
            Fault::new(file, None, Problem::new(fault, "Name Mycat's conf folder, with all its files"))
        })?;
        Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }

    pub fn pairs(&self, file: &str) -> Vec<Pair> {
        let text = self.text(file).map_err(|fault| self.stop(fault)).unwrap_or_default();
        let mut pairs = Vec::new();
        for (line, text) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r']).map(str::trim)) {
            match text.split_once('=') {
                _ if text.is_empty() || text.starts_with('#') || text.starts_with("//") => {}
                _ if text.contains(char::REPLACEMENT_CHARACTER) => self.stop(Fault::new(file, Some(line), not_utf8())),
                Some((name, value)) => pairs.push(Pair { line, name: name.trim().into(), value: value.trim().into() }),
                None => self.skip_line(file, line, text),
            }
        }
        pairs
    }

    pub fn skip_line(&self, file: &str, line: usize, text: &str) {
        let problem = Problem::new(
            format!("{} cannot be read, and is left out", quoted(text)),
            "Check that Mycat ignores it too",
        );
        self.note(Fault::new(file, Some(line), problem));
    }

    pub fn note(&self, note: Fault) {
        add(&self.notes, note);
    }

    pub fn stop(&self, fault: Fault) {
        add(&self.faults, fault);
    }

    /// The notes, by file and line.
    pub fn finish(&self) -> Result<Vec<Fault>, RulesError> {
        let (mut notes, faults) = (self.notes.take(), self.faults.take());
        notes.sort_by(|left, right| (&left.file, left.line).cmp(&(&right.file, right.line)));
        if faults.is_empty() { Ok(notes) } else { Err(RulesError { faults }) }
    }
}

fn add(list: &RefCell<Vec<Fault>>, fault: Fault) {
    let mut list = list.borrow_mut();
    if !list.contains(&fault) {
        list.push(fault);
    }
}

pub fn not_utf8() -> Problem {
    Problem::new("a value is not UTF-8", "Save the file as UTF-8")
}
