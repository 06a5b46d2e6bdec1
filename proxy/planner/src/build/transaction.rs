//! Statements that begin, mark and end transactions.

use rhumb_wire::SqlError;

use crate::plan::{ISOLATION_LEVELS, TransactionStep};
use crate::syntax::Syntax;
use crate::text::Span;
use crate::{Charset, refusal};

pub(super) fn step(syntax: &Syntax, span: Span) -> Result<Option<TransactionStep>, SqlError> {
    let first = span.start;
    let after_work = syntax.skip_any(first + 1, &["WORK"]);
    let savepoint = |at| match syntax.is_name(at) {
        true if syntax.dialect.charset != Charset::Utf8 && !syntax.text(at).is_ascii() => {
            Err(refusal::name_needs_utf8())
        }
        true => syntax.expect_end(at + 1, span).map(|()| syntax.name(at).to_lowercase()),
        false => Err(syntax.fault(at)),
    };
    Ok(Some(if syntax.is(first, "BEGIN") {
        syntax.expect_end(after_work, span)?;
        TransactionStep::Begin { read_only: None, with_snapshot: false, idle_limit: None }
    } else if let Some(at) = syntax.after(first, &["START", "TRANSACTION"]) {
        let (idle_limit, at) = idle_limit(syntax, at)?;
        let traits = characteristics(syntax, span.starting_at(at))?;
        TransactionStep::Begin { read_only: traits.read_only, with_snapshot: traits.with_snapshot, idle_limit }
    } else if let Some(at) = syntax.after(first, &["SET", "TRANSACTION"]) {
        let Characteristics { isolation, read_only, .. } = characteristics(syntax, span.starting_at(at))?;
        TransactionStep::Prepare { isolation, read_only }
    } else if syntax.is(first, "ROLLBACK") && syntax.is(after_work, "TO") {
        TransactionStep::RollbackTo(savepoint(after_work + if syntax.is(after_work + 1, "SAVEPOINT") { 2 } else { 1 })?)
    } else if syntax.is_any(first, &["COMMIT", "ROLLBACK"]) {
        let chain = syntax.after(after_work, &["AND", "CHAIN"]);
        let at = chain.or(syntax.after(after_work, &["AND", "NO", "CHAIN"])).unwrap_or(after_work);
        let release = syntax.after(at, &["RELEASE"]).filter(|_| chain.is_none());
        syntax.expect_end(release.or(syntax.after(at, &["NO", "RELEASE"])).unwrap_or(at), span)?;
        TransactionStep::End {
            commits: syntax.is(first, "COMMIT"),
            chains: chain.is_some(),
            releases: release.is_some(),
        }
    } else if syntax.is(first, "SAVEPOINT") {
        TransactionStep::Savepoint(savepoint(first + 1)?)
    } else if let Some(at) = syntax.after(first, &["RELEASE", "SAVEPOINT"]) {
        TransactionStep::Release(savepoint(at)?)
    } else {
        return Ok(None);
    }))
}

/// Rhumb's own `WITH IDLE LIMIT 3`, and where the other characteristics begin.
fn idle_limit(syntax: &Syntax, at: usize) -> Result<(Option<u16>, usize), SqlError> {
    let Some(value) = syntax.after(at, &["WITH", "IDLE", "LIMIT"]) else { return Ok((None, at)) };
    let seconds = (value < syntax.all().end).then(|| syntax.name(value).parse().ok()).flatten();
    let seconds = seconds.filter(|&seconds| seconds > 0).ok_or_else(|| {
        crate::refusal::because("the idle limit is out of range", "give whole seconds from 1 to 65535")
    })?;
    Ok((Some(seconds), syntax.skip_any(value + 1, &[","])))
}

#[derive(Default)]
pub(super) struct Characteristics {
    pub isolation: Option<&'static str>,
    pub read_only: Option<bool>,
    with_snapshot: bool,
}

pub(super) fn characteristics(syntax: &Syntax, list: Span) -> Result<Characteristics, SqlError> {
    let mut found = Characteristics::default();
    for member in syntax.list(list) {
        let reads = |words: &str| syntax.after(member.start, &words.split(' ').collect::<Vec<_>>()) == Some(member.end);
        if let Some(level) = ISOLATION_LEVELS.into_iter().find(|level| reads(&format!("ISOLATION LEVEL {level}"))) {
            found.isolation = Some(level);
        } else if reads("READ ONLY") || reads("READ WRITE") {
            found.read_only = Some(reads("READ ONLY"));
        } else if reads("WITH CONSISTENT SNAPSHOT") {
            found.with_snapshot = true;
        } else {
            return Err(syntax.fault(member.start));
        }
    }
    Ok(found)
}
