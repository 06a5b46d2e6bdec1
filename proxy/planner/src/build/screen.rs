//! Looks at every token for what a shared server connection must not do, or would answer wrongly.

use rhumb_wire::SqlError;

use super::Builder;
use super::reach::{is_far_function, is_hidden_variable};
use crate::refusal;
use crate::text::{Edit, Kind, Piece, SessionValue, Span};

enum Function {
    Session(SessionValue),
    Clock,
    Volatile,
    Lock,
    Refused(&'static str),
}

const SHARED: &str = "it would act on a server connection that clients share";

fn function(name: &str) -> Option<Function> {
    Some(match name {
        "DATABASE" | "SCHEMA" => Function::Session(SessionValue::Database),
        "USER" | "CURRENT_USER" | "SESSION_USER" | "SYSTEM_USER" => Function::Session(SessionValue::User),
        "CONNECTION_ID" => Function::Session(SessionValue::ConnectionId),
        "LAST_INSERT_ID" => Function::Session(SessionValue::LastInsertId),
        "ROW_COUNT" => Function::Session(SessionValue::RowCount),
        "FOUND_ROWS" => Function::Session(SessionValue::FoundRows),
        "NOW" | "CURDATE" | "CURTIME" | "CURRENT_DATE" | "CURRENT_TIME" | "CURRENT_TIMESTAMP" | "LOCALTIME"
        | "LOCALTIMESTAMP" | "UNIX_TIMESTAMP" | "UTC_DATE" | "UTC_TIME" | "UTC_TIMESTAMP" => Function::Clock,
        "RAND" | "UUID" | "UUID_SHORT" | "SYS_GUID" | "SYSDATE" | "RANDOM_BYTES" | "SLEEP" | "UUID_V4" | "UUID_V7" => {
            Function::Volatile
        }
        "LOAD_FILE" => Function::Refused("it reads a server's files"),
        "ROWNUM" => Function::Refused("each shard would count by itself"),
        "GET_LOCK" | "RELEASE_LOCK" | "RELEASE_ALL_LOCKS" | "IS_FREE_LOCK" | "IS_USED_LOCK" => Function::Lock,
        "NEXTVAL" | "LASTVAL" | "SETVAL" => Function::Refused(SHARED),
        _ if is_far_function(name) => Function::Refused("it reaches beyond the database"),
        _ => return None,
    })
}

/// Whether the function with this name, in any letter case, gives another value each time.
pub(super) fn is_volatile(name: &str) -> bool {
    matches!(function(&name.to_uppercase()), Some(Function::Volatile))
}

/// A system variable's name in lower case without `@@` and quotes, and the scope written before it.
pub(super) fn system_variable(text: &str) -> (Option<String>, String) {
    let name = text.trim_start_matches('@').replace('`', "").to_ascii_lowercase();
    match name.split_once('.') {
        Some((scope, name)) => (Some(scope.to_owned()), name.to_owned()),
        None => (None, name),
    }
}

impl Builder<'_, '_> {
    /// Returns whether `span` asks for a system variable.
    pub(super) fn screen(&mut self, span: Span) -> Result<bool, SqlError> {
        let (syntax, mut reads_variables) = (self.syntax, false);
        self.assigned.sets_id |= syntax.words(span).any(|at| self.sets_id(at));
        for at in syntax.words(span) {
            match syntax.kind(at) {
                Some(Kind::SystemVariable) => {
                    reads_variables = true;
                    self.screen_variable(at)?;
                }
                Some(Kind::Symbol) if syntax.text(at) == b":=" => self.note_assignment(at)?,
                Some(kind) if kind.is_name() => self.screen_name(at)?,
                _ => {}
            }
        }
        Ok(reads_variables)
    }

    fn screen_variable(&mut self, at: usize) -> Result<(), SqlError> {
        let (scope, name) = system_variable(&self.syntax.name(at));
        let value = match name.as_str() {
            // A server would join what follows to it, even across a space.
            "" | "global" | "session" | "local" => return Err(self.syntax.fault(at)),
            _ if self.syntax.is(at + 1, ".") || name.contains(['\'', '"']) => return Err(self.syntax.fault(at)),
            _ if is_hidden_variable(&name) => {
                self.analysis.edits.push(Edit { span: Span::one(at), with: " CAST(NULL AS CHAR) ".into() });
                return Ok(());
            }
            _ if scope.as_deref() == Some("global") => return Ok(()),
            "autocommit" => SessionValue::Autocommit,
            "in_transaction" => SessionValue::InTransaction,
            "last_insert_id" | "identity" if self.assigned.sets_id => return Ok(()),
            "last_insert_id" | "identity" => SessionValue::LastInsertId,
            "rhumb_consistency" => SessionValue::Consistency,
            "warning_count" => SessionValue::WarningCount,
            "pseudo_thread_id" => SessionValue::ConnectionId,
            "error_count" => SessionValue::ErrorCount,
            "last_gtid" => return Err(refusal::because(format!("@@{name} is not available"), SHARED)),
            _ => {
                self.effects.reads_clock |= name == "timestamp";
                let Some(number) = crate::IDLE_LIMITS.iter().position(|limit| *limit == name) else { return Ok(()) };
                SessionValue::IdleLimit(number)
            }
        };
        self.analysis.edits.push(Edit { span: Span::one(at), with: [Piece::Session(value)].into() });
        Ok(())
    }

    fn screen_name(&mut self, at: usize) -> Result<(), SqlError> {
        let syntax = self.syntax;
        let arguments = syntax.inside(at + 1);
        self.effects.lists_variables |= syntax.text(at).eq_ignore_ascii_case(b"SESSION_VARIABLES");
        if syntax.is(at, "INTO") {
            return self.note_targets(at);
        } else if syntax.is_any(at, &["TABLE", "PROCEDURE"]) || syntax.is(at, "VALUE") && syntax.is(at + 1, "FOR") {
            return Err(super::unsupported(&String::from_utf8_lossy(
                syntax.source(Span::new(at, (at + 2).min(syntax.all().end))),
            )));
        } else if arguments.is_some() && at > 0 && syntax.is(at - 1, ".") {
            return Err(refusal::because("a function is called with a database's name", "leave that out"));
        }
        // Only reserved words are calls without parentheses.
        let is_reserved = syntax.kind(at) == Some(Kind::Word)
            && [&b"CURRENT_"[..], b"LOCALTIME", b"UTC_"].iter().any(|prefix| {
                syntax.text(at).get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
            });
        if arguments.is_none() && !is_reserved {
            return Ok(());
        }
        let name = syntax.name(at).to_uppercase();
        let has_arguments = arguments.is_some_and(|arguments| !arguments.is_empty());
        match function(&name) {
            // The connection is then given the session's value.
            Some(Function::Session(SessionValue::LastInsertId)) if self.assigned.sets_id => {}
            Some(Function::Session(_)) if syntax.after(at.saturating_sub(2), &["COERCIBILITY", "("]).is_some() => {
                return Err(refusal::because(
                    format!("{name}() reaches a server as a literal"),
                    "leave COERCIBILITY out",
                ));
            }
            Some(Function::Session(value)) if !has_arguments => {
                let span = Span::new(at, arguments.map_or(at, |arguments| arguments.end) + 1);
                self.analysis.edits.push(Edit { span, with: [Piece::Session(value)].into() });
            }
            Some(Function::Clock) => self.effects.reads_clock |= !(has_arguments && name == "UNIX_TIMESTAMP"),
            Some(Function::Lock) => self.note_lock_call(at, arguments.unwrap_or_default()),
            None => self.note_stored_call(at)?,
            Some(Function::Volatile) => self.volatile_calls.push(at),
            Some(Function::Refused(reason)) => {
                return Err(refusal::because(format!("{name} is not supported"), reason));
            }
            _ => {}
        }
        Ok(())
    }
}
