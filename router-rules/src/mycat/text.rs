//! Pieces of the rules file.

use crate::Naming;
use crate::shard_list::runs;

const LINE_WIDTH: usize = 100;

/// TOML reads a JSON string alike, except that it wants DEL escaped too.
pub fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}

pub fn key(name: &str) -> String {
    if !name.is_empty() && name == plain(name) { name.to_owned() } else { string(name) }
}

/// With `_` for each character that a bare key cannot hold.
pub fn plain(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_")
}

/// `wanted`, with a number after it if need be.
pub fn unused_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number: u32| format!("{wanted}_{number}"));
    [wanted.to_owned()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut().filter(|line| line.len() + item.len() < LINE_WIDTH) {
            Some(line) => *line += &format!(", {item}"),
            None => lines.push(item),
        }
    }
    if lines.len() > 1 { format!("[\n  {},\n]", lines.join(",\n  ")) } else { format!("[{}]", lines.concat()) }
}

pub fn shards(shards: &[u32]) -> String {
    string(&runs(shards))
}

/// A pattern if one gives these names, and else their list.
pub fn naming(names: &[&str]) -> String {
    let first = names.first().copied().unwrap_or_default();
    let period = names.iter().skip(1).position(|name| *name == first).map(|later| format!("%{}", later + 1));
    let end = first.rfind(|letter: char| letter.is_ascii_digit()).map_or(0, |last| last + 1);
    let start = first[..end].trim_end_matches(|letter: char| letter.is_ascii_digit()).len();
    let patterns = (start..end).filter(|_| names.len() > 1).filter_map(|start| {
        let offset = Some(first[start..end].parse::<u32>().ok()?)
            .filter(|&offset| offset > 0)
            .map(|offset| format!("+{offset}"));
        let width = (first[start..].starts_with('0') && end - start > 1).then(|| format!(":0{}", end - start));
        let inside: String = [period.clone(), offset, width].into_iter().flatten().collect();
        Some(format!("{}{{shard{inside}}}{}", &first[..start], &first[end..]))
    });
    let fits = |pattern: &String| {
        Naming::Pattern(pattern.clone()).expand("", names.len() as u32).is_ok_and(|given| given == names)
    };
    patterns
        .chain([first.to_owned()])
        .find(fits)
        .map_or_else(|| list(names.iter().map(|name| string(name))), |pattern| string(&pattern))
}
