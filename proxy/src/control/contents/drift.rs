//! Copies of a table whose definitions differ.

use std::collections::{BTreeMap, BTreeSet};

use rhumb_rules::ShardList;

use super::copies::{Copies, Copy};
use crate::control::Finding;

pub fn between(label: &str, copies: &Copies) -> Option<Finding> {
    let parts: BTreeSet<&String> = copies.values().flat_map(|copy| copy.parts.keys()).collect();
    let definition = |copy: &Copy, part| copy.parts.get(part).map_or("missing".to_owned(), |text| format!("`{text}`"));
    let mut differences: Vec<_> =
        parts.into_iter().filter_map(|part| variants(part, copies, |copy| definition(copy, part))).collect();
    if differences.is_empty() {
        let order = |copy: &Copy| copy.table.columns.iter().map(|column| &*column.name).collect::<Vec<_>>().join(", ");
        differences.push(variants("the order of columns", copies, |copy| format!("`{}`", order(copy)))?);
    }
    Some(Finding::new(
        format!("{label} differs between shards: {}", differences.join("; ")),
        "If a change of schema was interrupted, run it again. Otherwise alter those shards directly.",
    ))
}

/// `None` if all copies agree. The commonest comes first.
fn variants(part: &str, copies: &Copies, describe: impl Fn(&Copy) -> String) -> Option<String> {
    let mut variants = BTreeMap::<_, ShardList>::new();
    for (part, copy) in copies {
        variants.entry(describe(copy)).or_default().insert(part.shard);
    }
    let mut variants = Vec::from_iter(variants);
    variants.sort_by_key(|(_, shards)| std::cmp::Reverse(shards.len()));
    let each: Vec<_> = variants.iter().map(|(variant, shards)| format!("{variant} on {}", shards.in_words())).collect();
    (each.len() > 1).then(|| format!("{part} is {}", each.join(", and ")))
}
