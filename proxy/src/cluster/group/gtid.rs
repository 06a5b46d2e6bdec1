//! Sets of global transaction ids, as both kinds of server print them.

use std::collections::BTreeMap;

/// For each source, or each of MariaDB's pairs of domain and server, the ranges of its transaction numbers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Position(BTreeMap<String, Vec<(u64, u64)>>);

impl Position {
    /// Reads MySQL's `uuid:1-5:7:tag:1-2,...` and MariaDB's `domain-server-number,...`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut position = Self::default();
        for member in text.split(',').map(str::trim).filter(|member| !member.is_empty()) {
            let Some((uuid, parts)) = member.split_once(':') else {
                let (source, number) = member.rsplit_once('-')?;
                position.0.entry(source.to_owned()).or_default().push((1, number.parse().ok()?));
                continue;
            };
            let mut source = uuid.to_owned();
            for part in parts.split(':') {
                let (first, last) = part.split_once('-').unwrap_or((part, part));
                match first.parse() {
                    Ok(first) => position.0.entry(source.clone()).or_default().push((first, last.parse().ok()?)),
                    Err(_) => source = format!("{uuid}:{part}"),
                }
            }
        }
        Some(position)
    }

    /// For MariaDB's: whether `other` has a higher number in some domain, whichever server wrote it.
    pub fn is_behind(&self, other: &Self) -> bool {
        let last_in = |position: &Self, source: &str| {
            let of_domain = position.0.iter().filter(|(own, _)| own.split('-').next() == source.split('-').next());
            of_domain.flat_map(|(_, ranges)| ranges).map(|(_, last)| *last).max()
        };
        other.0.keys().any(|source| last_in(self, source) < last_in(other, source))
    }

    /// On MariaDB, a higher number from another server does not count: it may be an old primary's, and lost.
    pub fn includes(&self, other: &Self) -> bool {
        other.0.iter().all(|(source, ranges)| {
            let own = self.0.get(source).map_or(&[][..], Vec::as_slice);
            ranges.iter().all(|&(first, last)| own.iter().any(|&(from, to)| from <= first && last <= to))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Position;

    fn includes(replica: &str, primary: &str) -> bool {
        Position::parse(replica).unwrap().includes(&Position::parse(primary).unwrap())
    }

    #[test]
    fn every_domain_must_be_reached() {
        assert!(includes("0-1-11,1-2-5", "0-1-10"));
        assert!(!includes("0-1-11", "0-9-10"));
        assert!(!includes("0-1-10", "0-1-10,1-2-5"));
        assert!(!includes("0-1-9", "0-1-10"));
    }

    #[test]
    fn a_gap_or_a_missing_tag_is_not_caught_up() {
        assert!(includes("a-1:1-9,\nb-2:1-3:t:1", "a-1:1-5:7,b-2:t:1"));
        assert!(!includes("a-1:1-4:6-9", "a-1:1-9"));
        assert!(!includes("a-1:1-9", "a-1:1-9:t:1"));
    }
}
