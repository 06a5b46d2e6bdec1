//! Routing hints in comments: Rhumb's own, and Mycat's.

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

/// A hint that takes the rules to understand.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Aim {
    /// By its name.
    Shard(String),
    /// The one that tables without a database are in.
    Database(String),
    /// Wherever this statement would go.
    Like(Vec<u8>),
}

/// What the comments of one statement have said so far.
#[derive(Debug, Default)]
pub(super) struct Comments {
    pub hints: Hints,
    pub aim: Option<Box<Aim>>,
}

impl Comments {
    /// Takes note of a comment's text. Returns whether it is one of Mycat's hints, which no server may see.
    pub fn read(&mut self, comment: &[u8], is_leading: bool) -> Result<bool, SqlError> {
        if let Some(hint) = mycat_hint(comment) {
            // Mycat passes over it, but that would run a statement that is meant for one shard on all of them.
            if !is_leading {
                return Err(refusal::because("a Mycat hint stands within the statement", "put it first"));
            }
            return self.read_mycat(hint).map(|()| true);
        }
        let comment = comment.trim_ascii();
        if let Some((prefix, hint)) = comment.split_at_checked(6)
            && prefix.eq_ignore_ascii_case(b"rhumb:")
        {
            self.read_own(&String::from_utf8_lossy(hint).replace(' ', ""))?;
        }
        self.hints.sets_variable |=
            comment.starts_with(b"+") && comment.windows(7).any(|word| word.eq_ignore_ascii_case(b"SET_VAR"));
        Ok(false)
    }

    fn read_own(&mut self, hint: &str) -> Result<(), SqlError> {
        let (name, value) = hint.split_once('=').map_or((hint, None), |(name, value)| (name, Some(value)));
        match (name.to_ascii_lowercase().as_str(), value) {
            ("primary", None) => self.hints.role = Some(Role::Primary),
            ("replica", None) => self.hints.role = Some(Role::Replica),
            ("shard", Some(shard)) if !shard.is_empty() => match shard.parse() {
                Ok(number) if self.aim.is_none() => self.hints.shard = Some(number),
                _ => self.aim_at(Aim::Shard(shard.to_owned()))?,
            },
            _ => {
                return Err(refusal::because(
                    "this hint is unknown",
                    "write rhumb:shard=17, rhumb:primary or rhumb:replica",
                ));
            }
        }
        Ok(())
    }

    fn read_mycat(&mut self, hint: &[u8]) -> Result<(), SqlError> {
        let (name, value) = hint.split_at(hint.iter().position(|&byte| byte == b'=').unwrap_or(hint.len()));
        let value = match value.trim_ascii_end() {
            [b'=', b'\'', quoted @ .., b'\''] | [b'=', quoted @ ..] => quoted.trim_ascii(),
            _ => &[],
        };
        let text = String::from_utf8_lossy(value);
        match &name.trim_ascii().to_ascii_lowercase()[..] {
            _ if value.is_empty() => {
                return Err(refusal::because("this Mycat hint has no value", "write it as mycat:dataNode=dn1"));
            }
            b"datanode" => self.aim_at(Aim::Shard(text.into_owned()))?,
            b"schema" => self.aim_at(Aim::Database(text.into_owned()))?,
            b"sql" => self.aim_at(Aim::Like(value.to_vec()))?,
            b"db_type" if text.eq_ignore_ascii_case("master") => self.hints.role = Some(Role::Primary),
            b"db_type" if text.eq_ignore_ascii_case("slave") => self.hints.role = Some(Role::Replica),
            b"db_type" => {}
            // It joins across shards, which needs no hint here.
            b"catlet" if text.ends_with(".ShareJoin") => {}
            _ => {
                return Err(refusal::because(
                    "this Mycat hint is not supported",
                    "use dataNode, schema, sql or db_type",
                ));
            }
        }
        Ok(())
    }

    fn aim_at(&mut self, aim: Aim) -> Result<(), SqlError> {
        match (self.aim.replace(aim.into()), self.hints.shard) {
            (None, None) => Ok(()),
            _ => Err(refusal::because("two hints say where the statement goes", "keep one")),
        }
    }
}

/// What follows `mycat:` or another of its spellings.
fn mycat_hint(comment: &[u8]) -> Option<&[u8]> {
    let marked = &comment[comment.iter().take_while(|byte| b" *".contains(byte)).count()..];
    let word = marked.strip_prefix(b"!").or(marked.strip_prefix(b"#")).unwrap_or(marked);
    if let [b':' | b'#' | b'-', hint @ ..] = word.strip_prefix(b"mycat")? { Some(hint) } else { None }
}
