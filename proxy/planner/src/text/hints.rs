//! Routing hints in comments.

use rhumb_wire::SqlError;

use crate::refusal;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Primary,
    Replica,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Hints {
    pub shard: Option<u32>,
    pub role: Option<Role>,
    /// MySQL's own SET_VAR hint, which only a statement that is sent on whole keeps.
    pub sets_variable: bool,
}

impl Hints {
    /// Takes note of a comment's text, if it is a hint.
    pub(super) fn read(&mut self, comment: &[u8]) -> Result<(), SqlError> {
        let comment = comment.trim_ascii();
        if let Some((prefix, hint)) = comment.split_at_checked(6)
            && prefix.eq_ignore_ascii_case(b"rhumb:")
        {
            let hint = String::from_utf8_lossy(hint).to_ascii_lowercase().replace(' ', "");
            match (hint.as_str(), hint.strip_prefix("shard=").and_then(|number| number.parse().ok())) {
                ("primary", _) => self.role = Some(Role::Primary),
                ("replica", _) => self.role = Some(Role::Replica),
                (_, Some(shard)) => self.shard = Some(shard),
                _ => {
                    return Err(refusal::because(
                        "this hint is unknown",
                        "write rhumb:shard=17, rhumb:primary or rhumb:replica",
                    ));
                }
            }
        }
        self.sets_variable |=
            comment.starts_with(b"+") && comment.windows(7).any(|word| word.eq_ignore_ascii_case(b"SET_VAR"));
        let marks = comment.iter().take_while(|byte| b"!#* ".contains(byte)).count();
        // Ignoring one would run a statement that is meant for one shard on all of them.
        if matches!(comment[marks..].strip_prefix(b"mycat"), Some([b':' | b'#' | b'-', ..])) {
            return Err(refusal::because(
                "Mycat's hints are not supported",
                "write /*rhumb:shard=17*/ or /*rhumb:primary*/",
            ));
        }
        Ok(())
    }
}
