//! Which names are allowed, and which one a misspelling meant.

use crate::fault::{Problem, quoted};

/// MySQL's limit for the name of a schema, table or column, in characters.
const MAX_NAME_LENGTH: usize = 64;
pub const OWN_PREFIX: &str = "_rhumb";
const SYSTEM_SCHEMAS: [&str; 4] = ["information_schema", "mysql", "performance_schema", "sys"];

/// The known name that `typed` most likely meant, if one is close.
pub fn nearest_name<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    known
        .into_iter()
        .filter_map(|name| Some((likeness(&typed, &name.to_lowercase())?, name)))
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, name)| name)
}

fn likeness(typed: &str, name: &str) -> Option<f64> {
    let likeness = strsim::jaro_winkler(typed, name);
    // That measure misses two swapped letters in a short word.
    (likeness > 0.8 || (name.len() > 2 && strsim::osa_distance(typed, name) == 1)).then_some(likeness)
}

/// Whether the name is kept for Rhumb's own tables.
pub fn is_reserved_table(name: &str) -> bool {
    // MariaDB takes what follows the second as a file's name, which could be that of any table.
    [OWN_PREFIX, "#mysql50#"]
        .iter()
        .any(|prefix| name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix)))
}

/// The problem of a `typed` name that is none of the `known` ones. `kind` is a singular noun, such as "group".
pub fn unknown(kind: &str, typed: &str, known: &[&str]) -> Problem {
    let mend = match nearest_name(typed, known.iter().copied()) {
        Some(nearest) => format!("Did you mean {}?", quoted(nearest)),
        None if known.is_empty() => format!("Define that {kind}"),
        None => format!("Use one of {}", known.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ")),
    };
    Problem::new(format!("unknown {kind} {}", quoted(typed)), mend)
}

/// What MySQL asks of every name.
pub(crate) fn check_identifier(kind: &str, name: &str) -> Result<(), Problem> {
    if name.is_empty() || name.trim() != name || name.contains(char::is_control) {
        let fault = format!("the {kind} name {} is empty, or has stray spaces or control characters", quoted(name));
        return Err(Problem::new(fault, "Write the name alone"));
    }
    if name.chars().count() > MAX_NAME_LENGTH {
        let fault = format!("the {kind} name {} is too long", quoted(name));
        return Err(Problem::new(fault, format!("Use at most {MAX_NAME_LENGTH} characters")));
    }
    Ok(())
}

pub(crate) fn check_group(name: &str) -> Result<(), Problem> {
    check_identifier("group", name)?;
    check_plain("group", name)
}

pub(crate) fn check_rule(name: &str) -> Result<(), Problem> {
    check_identifier("rule", name)?;
    check_plain("rule", name)
}

pub(crate) fn check_shard(name: &str) -> Result<(), Problem> {
    check_identifier("shard", name)?;
    check_plain("shard", name)?;
    if name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        return Ok(());
    }
    Err(Problem::new(format!("the shard name {} could be taken for a number", quoted(name)), "Start it with a letter"))
}

/// It must be one word in `NEXT VALUE FOR name`.
pub(crate) fn check_sequence(name: &str) -> Result<(), Problem> {
    check_identifier("sequence", name)?;
    if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Ok(());
    }
    Err(Problem::new(
        format!("the sequence name {} is not one word", quoted(name)),
        "Use only ASCII letters, digits and `_`",
    ))
}

pub(crate) fn check_schema(name: &str) -> Result<(), Problem> {
    check_identifier("schema", name)?;
    check_plain("schema", name)?;
    check_not_reserved("schema", name)
}

pub(crate) fn check_database(name: &str) -> Result<(), Problem> {
    check_identifier("database", name)?;
    if name.contains([':', '@']) {
        let fault = format!("the database name {} holds ':' or '@'", quoted(name));
        return Err(Problem::new(fault, "Choose another: these two pin a session, as in shop:17@replica"));
    }
    check_not_reserved("database", name)
}

pub(crate) fn check_table(name: &str) -> Result<(), Problem> {
    check_identifier("table", name)?;
    if is_reserved_table(name) { Err(reserved("table", name)) } else { Ok(()) }
}

pub(crate) fn check_physical_table(name: &str) -> Result<(), Problem> {
    check_table(name)?;
    check_plain("table", name)
}

/// These characters are the same bytes in every client character set, and need no escaping between backticks.
fn check_plain(kind: &str, name: &str) -> Result<(), Problem> {
    if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-$".contains(&byte)) {
        return Ok(());
    }
    let fault = format!("the {kind} name {} has a character that is not allowed", quoted(name));
    Err(Problem::new(fault, "Use only ASCII letters, digits, `_`, `-` and `$`"))
}

fn check_not_reserved(kind: &str, name: &str) -> Result<(), Problem> {
    let is_system = SYSTEM_SCHEMAS.iter().any(|system| system.eq_ignore_ascii_case(name));
    if is_system || is_reserved_table(name) { Err(reserved(kind, name)) } else { Ok(()) }
}

fn reserved(kind: &str, name: &str) -> Problem {
    Problem::new(
        format!("the {kind} name {} is reserved", quoted(name)),
        format!("Choose one that is no system schema's and does not start with {OWN_PREFIX}"),
    )
}
