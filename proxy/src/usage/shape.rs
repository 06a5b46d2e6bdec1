//! What statements share that differ only in their values. It is worked out with their plan.

use std::hash::BuildHasher;

/// In characters. Of a longer text both ends are kept, as its WHERE tells more than its columns.
const LONGEST_TEXT: usize = 1000;

#[derive(Debug)]
pub struct Shape {
    /// The same on every proxy of one release.
    pub fingerprint: u64,
    pub database: String,
    pub text: String,
    /// It names only job tables. Most of those are on shard 0, which an idle scheduler would make look hot.
    pub is_of_jobs: bool,
}

impl Shape {
    pub const UNREADABLE: &str = "(unreadable)";

    /// Letter case, the length of a list and a space before a parenthesis make no difference to the fingerprint.
    pub fn new(database: &str, outline: &str) -> Self {
        let letters = outline.to_ascii_lowercase().replace(", ...", "").replace(" (", "(");
        let fingerprint = foldhash::quality::FixedState::default().hash_one((database, letters));
        let starts = || outline.char_indices().map(|(at, _)| at);
        let text = match (starts().nth(LONGEST_TEXT / 2), starts().nth_back(LONGEST_TEXT / 2)) {
            (Some(head), Some(tail)) if head < tail => format!("{} [...] {}", &outline[..head], &outline[tail..]),
            _ => outline.to_owned(),
        };
        Self { fingerprint, database: database.to_owned(), text, is_of_jobs: false }
    }

    pub fn fingerprint_text(&self) -> String {
        format!("{:016x}", self.fingerprint)
    }
}
