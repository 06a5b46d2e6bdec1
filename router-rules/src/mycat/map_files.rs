//! The files that Mycat's functions take their ranges, values and weights from.

use std::collections::{BTreeMap, BTreeSet};

use super::element::Element;
use super::folder::Pair;
use super::text;

/// Each entry of the function's `mapFile` that `parse` can read, with its position among `nodes`.
fn entries<T>(function: Element, nodes: usize, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<(T, usize)>, String> {
    let (file, folder) = (function.property("mapFile").ok_or("`mapFile` is missing")?, function.folder());
    let mut entries = Vec::new();
    for Pair { line, name, value } in folder.pairs(file) {
        match parse(&name).zip(value.parse().ok()) {
            Some((_, position)) if position >= nodes => {
                return Err(format!("{file}:{line} names node {position}, and the table has {nodes}"));
            }
            Some(entry) => entries.push(entry),
            None => folder.skip_line(file, line, &format!("{name}={value}")),
        }
    }
    if entries.is_empty() { Err(format!("{file} lists nothing")) } else { Ok(entries) }
}

/// The line for `defaultNode`, if there is one.
fn default(function: Element, labels: &[String]) -> Result<String, String> {
    let Ok(position) = usize::try_from(function.number::<i32>("defaultNode")?.unwrap_or(-1)) else {
        return Ok(String::new());
    };
    Ok(format!(
        "default = {}\n",
        text::string(labels.get(position).ok_or("`defaultNode` is beyond the table's nodes")?)
    ))
}

/// The items of each label, which a table may list more than once.
fn by_label(labels: &[String], items: impl Iterator<Item = (String, usize)>) -> Vec<(String, Vec<String>)> {
    let mut lists = BTreeMap::<_, Vec<_>>::new();
    for (item, position) in items {
        lists
            .entry(labels.iter().position(|label| *label == labels[position]).unwrap_or(position))
            .or_default()
            .push(item);
    }
    lists.into_iter().map(|(position, items)| (text::key(&labels[position]), items)).collect()
}

/// K is 1,000, M is 10,000, and digits after either are added.
fn bound(text: &str) -> Option<i128> {
    let (upper, mut sum) = (text.trim().to_ascii_uppercase(), 0);
    let mut rest = upper.as_str();
    for (unit, size) in [('M', 10_000), ('K', 1000)] {
        if let Some((count, after)) = rest.split_once(unit) {
            (sum, rest) = (sum + i128::from(count.parse::<i64>().ok()?) * size, after);
        }
    }
    if rest.is_empty() && !upper.is_empty() { Some(sum) } else { Some(sum + i128::from(rest.parse::<i64>().ok()?)) }
}

/// The first range that has a key wins, so each loses what earlier ones have.
pub fn ranges(function: Element, labels: &[String]) -> Result<String, String> {
    let parse = |text: &str| {
        text.split_once('-').and_then(|(low, high)| bound(low).zip(bound(high))).filter(|(low, high)| low <= high)
    };
    let mut taken = BTreeMap::<i128, (i128, usize)>::new();
    for ((mut low, high), position) in entries(function, labels.len(), parse)? {
        let earlier: Vec<_> =
            taken.range(..=high).map(|(&start, &(end, _))| (start, end)).filter(|&(_, end)| end >= low).collect();
        for (start, end) in earlier.into_iter().chain([(high + 1, high)]) {
            if low < start {
                taken.insert(low, (start - 1, position));
            }
            low = end + 1;
        }
    }
    let ranges = by_label(labels, taken.iter().map(|(low, &(high, position))| (format!("{low}-{high}"), position)));
    let lines: String =
        ranges.iter().map(|(label, ranges)| format!("ranges.{label} = \"{}\"\n", ranges.join(", "))).collect();
    Ok(format!("algorithm = \"ranges\"\n{lines}{}", default(function, labels)?))
}

/// Of two lines for one value, the later counts.
pub fn values(function: Element, labels: &[String]) -> Result<String, String> {
    let is_text = function.number::<i32>("type")?.is_some_and(|kind| kind != 0);
    let parse = |value: &str| {
        if is_text { Some(text::string(value)) } else { value.parse::<i32>().ok().map(|number| number.to_string()) }
    };
    let values: BTreeMap<String, usize> = entries(function, labels.len(), parse)?.into_iter().collect();
    let default = default(function, labels)?;
    // Otherwise no row has a value in another case, and ignoring case lets a read go to one shard.
    let has_twins = values.keys().map(|value| value.to_ascii_lowercase()).collect::<BTreeSet<_>>().len() < values.len();
    let case = if is_text && (has_twins || !default.is_empty()) { "match_case = true\n" } else { "" };
    let lists = by_label(labels, values.into_iter());
    let lines: String =
        lists.into_iter().map(|(label, values)| format!("values.{label} = {}\n", text::list(values))).collect();
    Ok(format!("algorithm = \"list\"\n{case}{lines}{default}"))
}

pub fn weights(function: Element, file: &str, nodes: usize) -> Vec<String> {
    let mut weights = vec!["1".to_owned(); nodes];
    for Pair { line, name, value } in function.folder().pairs(file) {
        match name.parse().ok().and_then(|position: usize| weights.get_mut(position)).zip(value.parse::<i32>().ok()) {
            Some((weight, value)) => *weight = value.max(1).to_string(),
            None => function.folder().skip_line(file, line, &format!("{name}={value}")),
        }
    }
    weights
}
