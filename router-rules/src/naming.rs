//! One name for each shard, as its schema has: from a pattern, or listed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Part;
use crate::fault::{Problem, quoted};

const WIDEST: usize = 9;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Naming {
    /// Each `{shard}` stands for the number. In full it is `{shard%32+1:03}`: a remainder, an offset, and a width.
    Pattern(String),
    Listed(Vec<String>),
}

impl Naming {
    /// The name of each shard. `kind` is a singular noun, such as "schema".
    pub(crate) fn expand(&self, kind: &str, shards: u32) -> Result<Vec<String>, Problem> {
        match self {
            Self::Listed(names) if names.len() == shards as usize => Ok(names.clone()),
            Self::Listed(names) => Err(Problem::new(
                format!("the list has {} names for {shards} shards", names.len()),
                format!("List one {kind} for each shard"),
            )),
            Self::Pattern(pattern) if shards > 1 && !pattern.contains('{') => Err(Problem::new(
                format!("the pattern {} gives every shard the same {kind}", quoted(pattern)),
                "Put {shard} in it, as in \"shop_{shard}\"",
            )),
            Self::Pattern(pattern) => (0..shards).map(|shard| fill(pattern, shard)).collect(),
        }
    }

    /// The name that a pattern gives any shard.
    pub(crate) fn of(&self, shard: u32) -> Option<String> {
        if let Self::Pattern(pattern) = self { fill(pattern, shard).ok() } else { None }
    }
}

fn fill(pattern: &str, shard: u32) -> Result<String, Problem> {
    fill_with(pattern, &[("shard", shard)], "{shard}, {shard+1} to count from 1, or {shard:03} for three digits")
}

/// The name of a physical table, whose pattern may also have `{table}`.
pub(crate) fn fill_table(pattern: &str, Part { shard, table }: Part) -> Result<String, Problem> {
    let examples = "{table} or {shard}, {table+1} to count from 1, or {table:02} for two digits";
    fill_with(pattern, &[("shard", shard), ("table", table)], examples)
}

fn fill_with(pattern: &str, values: &[(&str, u32)], examples: &str) -> Result<String, Problem> {
    let mut parts = pattern.split('{');
    let mut name = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let filled =
            part.split_once('}').and_then(|(inside, rest)| Some(number(&inside.replace(' ', ""), values)? + rest));
        name += &filled.ok_or_else(|| {
            Problem::new(
                format!("the pattern {} has an unknown placeholder", quoted(pattern)),
                format!("Write {examples}"),
            )
        })?;
    }
    Ok(name)
}

fn number(placeholder: &str, values: &[(&str, u32)]) -> Option<String> {
    let (rest, width) = placeholder.split_once(":0").unwrap_or((placeholder, "0"));
    let (rest, offset) = rest.split_once('+').unwrap_or((rest, "0"));
    let number = match values.iter().find_map(|&(name, value)| Some((rest.strip_prefix(name)?, value)))? {
        ("", value) => value,
        (divisor, value) => value.checked_rem(divisor.strip_prefix('%')?.parse().ok()?)?,
    };
    let width = width.parse().ok().filter(|&width| width <= WIDEST)?;
    Some(format!("{:0width$}", number.checked_add(offset.parse().ok()?)?))
}

/// As in the rules file.
impl fmt::Display for Naming {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pattern(pattern) => write!(formatter, "\"{pattern}\""),
            Self::Listed(names) => write!(formatter, "[\"{}\"]", names.join("\", \"")),
        }
    }
}
