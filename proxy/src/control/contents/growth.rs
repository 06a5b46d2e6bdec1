//! Tables that are outgrowing a shard or their ids.

use rhumb_planner::{ColumnType, Filled};
use rhumb_rules::{ShardList, TableRule};

use super::copies::Copies;
use crate::control::{Audit, Finding};

const MOST_ROWS: u64 = 8_000_000;
/// How much of a limit may be used without a note.
const NEAR_PERCENT: u64 = 80;
/// A shard is skewed with this many times the rows of the others.
const SKEW: u64 = 2;
/// Fewer rows than this may well be uneven by chance.
const FEW_ROWS: u64 = 1000;

pub fn judge(label: &str, rule: Option<&TableRule>, copies: &Copies, audit: &mut Audit) {
    let used = copies.iter().filter(|(part, _)| rule.is_none_or(|rule| rule.uses(part.shard)));
    let sizes: Vec<(u32, u64)> = used.map(|(part, copy)| (part.shard, copy.rows)).collect();
    let total =
        |tables: &[(u32, u64)]| (tables[0].0, tables.iter().map(|(_, rows)| *rows).fold(0, u64::saturating_add));
    let totals: Vec<_> = sizes.chunk_by(|left, right| left.0 == right.0).map(total).collect();
    audit.notes.extend(nearly_full(label, &sizes));
    audit.notes.extend(rule.and_then(TableRule::sharding).and_then(|_| skew(label, &totals)));
    judge_ids(label, copies, audit);
}

fn nearly_full(label: &str, sizes: &[(u32, u64)]) -> Option<String> {
    let large = sizes.iter().filter(|(_, rows)| *rows >= MOST_ROWS * NEAR_PERCENT / 100);
    let (most, shards) =
        (large.clone().map(|(_, rows)| rows).max()?, ShardList::from_iter(large.map(|(shard, _)| *shard)));
    Some(format!("{label} is near or past 8 million rows on {}, with up to about {most}.", shards.in_words()))
}

fn skew(label: &str, sizes: &[(u32, u64)]) -> Option<String> {
    let &(shard, most) = sizes.iter().max_by_key(|(_, rows)| rows)?;
    let others = sizes.iter().filter(|(other, _)| *other != shard).map(|(_, rows)| *rows).fold(0, u64::saturating_add);
    let usual = others.checked_div(sizes.len() as u64 - 1)?;
    (most >= FEW_ROWS && most / SKEW > usual)
        .then(|| format!("{label} is skewed: shard {shard} has about {most} rows, and the others {usual} on average."))
}

fn judge_ids(label: &str, copies: &Copies, audit: &mut Audit) {
    let Some(highest) = copies.values().max_by_key(|copy| copy.last_id) else { return };
    let Some(id) = highest.table.columns.iter().find(|column| column.filled == Filled::AutoIncrement) else { return };
    let (ColumnType::Integer { max, .. }, last, column) = (id.kind, i128::from(highest.last_id), &id.name) else {
        return;
    };
    if last >= max {
        audit.findings.push(Finding::new(format!("{label}.{column} has run out of ids at {max}"), "Widen the column."));
    } else if last * 100 >= max * i128::from(NEAR_PERCENT) {
        audit
            .notes
            .push(format!("{label}.{column} has used {}% of its ids ({last} of {max}); widen it.", last * 100 / max));
    }
}
