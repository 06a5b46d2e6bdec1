//! `rule.xml`: each of Mycat's functions as the lines of a rule.
//!
//! A function gives a position in the table's list of nodes.

use super::database::Database;
use super::element::Element;
use super::{MycatVersion, map_files, text};
use crate::fault::{Problem, quoted};
use crate::key::date_of;
use crate::{Reads, day_number};

const PACKAGES: [&str; 2] = ["io.mycat.route.function.", "org.opencloudb.route.function."];

pub struct Functions<'a> {
    pub root: Element<'a>,
    pub version: Option<MycatVersion>,
}

/// A rule's lines, and how many of the table's nodes it spreads over.
type Spread = (String, usize);

impl Functions<'_> {
    /// The key and the lines of the `<tableRule>` over `shards`. Plain modulo has no lines.
    pub fn convert(&self, name: &str, shards: &[u32], database: &Database) -> Result<(String, String), String> {
        let table_rule =
            self.root.named("tableRule", name).ok_or_else(|| format!("rule.xml has no tableRule {}", quoted(name)))?;
        let part = |tag| Some(table_rule.children("rule").next()?.children(tag).next()?.text());
        let (key, name) = (part("columns").unwrap_or_default(), part("algorithm").unwrap_or_default());
        if key.is_empty() || key.contains(',') {
            return Err("its rule does not have exactly one column".to_owned());
        }
        let function =
            self.root.named("function", name).ok_or_else(|| format!("rule.xml has no function {}", quoted(name)))?;
        let lines = self.lines(function, shards, database).map_err(|cause| {
            function.pass_over();
            format!("in the function {}, {cause}", quoted(name))
        });
        Ok((key.trim_matches('`').to_owned(), lines?))
    }

    fn lines(&self, function: Element, shards: &[u32], database: &Database) -> Result<String, String> {
        let class = function.require("class")?;
        let labels = || shards.iter().map(|&shard| database.label(shard)).collect::<Vec<_>>();
        let (mut lines, count) = match PACKAGES.iter().find_map(|package| class.strip_prefix(package)) {
            Some("AutoPartitionByLong") => return map_files::ranges(function, &labels()),
            Some("PartitionByFileMap") => return map_files::values(function, &labels()),
            Some("PartitionByMod") => (self.modulo(function), required(function, "count")?),
            Some("PartitionByLong") => slots(function, self.long(function))?,
            Some("PartitionByString") => {
                let slice = text::string(function.property("hashSlice").unwrap_or("0:8"));
                slots(function, format!("{}slice = {slice}\n", text_hash(function, "mycat_string")))?
            }
            Some("PartitionByMurmurHash") => murmur(function, shards.len())?,
            Some("PartitionByJumpConsistentHash") => {
                (text_hash(function, "mycat_jump"), required(function, "totalBuckets")?)
            }
            Some("PartitionByDate") => days(function, shards.len())?,
            Some("PartitionByMonth") => months(function, shards.len())?,
            _ => return Err(format!("the class {} has no equal", quoted(class))),
        };
        let used = shards.get(..count).filter(|used| !used.is_empty());
        let used =
            used.ok_or_else(|| format!("keys are spread over {count} nodes, and the table has {}", shards.len()))?;
        if !used.iter().copied().eq(0..database.nodes.len() as u32) {
            lines += &format!("shards = {}\n", text::shards(used));
        }
        Ok(lines)
    }

    fn modulo(&self, function: Element) -> String {
        if self.version.is_none() {
            let fault = "keys are taken to be integers, though from 1.6.7.6 Mycat takes any text";
            function.note(Problem::new(fault, "If yours are text, import again with --mycat-version"));
        }
        if self.version.is_some_and(MycatVersion::hashes_text_for_mod) {
            text_hash(function, "mycat_mod")
        } else {
            String::new()
        }
    }

    fn long(&self, function: Element) -> String {
        let fault = "PartitionByLong places negative keys, and those from 2^32, differently since Mycat 1.6.7.4";
        match self.version {
            Some(_) => function
                .note(Problem::new(fault, "Check that no Mycat on the other side of that version has stored any")),
            None => function.folder().stop(
                function
                    .fault(Problem::new(fault, "Give the version that stored the rows, as in --mycat-version 1.6.7.4")),
            ),
        }
        format!("algorithm = \"mycat_long\"\nxor_halves = {}\n", self.version.is_some_and(MycatVersion::xors_long_keys))
    }
}

fn required(function: Element, name: &str) -> Result<usize, String> {
    function.number(name)?.ok_or_else(|| format!("`{name}` is missing"))
}

fn text_hash(function: Element, algorithm: &str) -> String {
    let fault = "this function tells `a` from `A`, so on a text column that does not, a key with letters is sought on every shard";
    function.note(Problem::new(fault, "Give such a column the collation utf8mb4_bin before you apply"));
    format!("algorithm = \"{algorithm}\"\n")
}

fn slots(function: Element, mut lines: String) -> Result<Spread, String> {
    let numbers = |name| {
        function.property(name)?.split(',').map(|number| number.trim().parse::<u16>().ok()).collect::<Option<Vec<_>>>()
    };
    let runs: Vec<u16> = match numbers("partitionCount").zip(numbers("partitionLength")) {
        Some((counts, lengths)) if counts.len() == lengths.len() => counts
            .into_iter()
            .zip(lengths)
            .flat_map(|(count, length)| std::iter::repeat_n(length, count.into()))
            .collect(),
        _ => Vec::new(),
    };
    if runs.contains(&0) || runs.iter().map(|&run| u64::from(run)).sum::<u64>() != 1024 {
        return Err("partitionCount and partitionLength do not make 1024 slots".to_owned());
    } else if runs.iter().any(|&run| run != runs[0]) {
        lines += &format!("slots = {}\n", text::list(runs.iter().map(u16::to_string)));
    }
    Ok((lines, runs.len()))
}

fn murmur(function: Element, nodes: usize) -> Result<Spread, String> {
    let (count, mut lines) = (required(function, "count")?, text_hash(function, "mycat_murmur"));
    // Mycat only writes to this file.
    function.property("bucketMapPath");
    lines += &format!("seed = {}\n", function.number::<i32>("seed")?.unwrap_or(0));
    lines += &format!("points = {}\n", function.number::<u32>("virtualBucketTimes")?.unwrap_or(160));
    if let Some(file) = function.property("weightMapFile") {
        lines += &format!("weights = {}\n", text::list(map_files::weights(function, file, count.min(nodes))));
    }
    Ok((lines, count))
}

/// The days of `sBeginDate` and `sEndDate`.
fn span(function: Element) -> Result<(Option<i128>, Option<i128>), String> {
    let format = function.property("dateFormat").unwrap_or_default();
    if format != "yyyy-MM" && !format.starts_with("yyyy-MM-dd") {
        return Err(format!("the dateFormat {} is not that of a DATE or DATETIME column", quoted(format)));
    }
    function.note(Problem::new(
        "the key must be a DATE or DATETIME column, whose days now count without a time zone",
        "Check its type",
    ));
    let day = |name| {
        let text = function.property(name)?;
        let numbers: Option<Vec<u16>> = text.split(['-', ' ', ':', '.']).map(|number| number.parse().ok()).collect();
        let day = match numbers.as_deref() {
            Some(&[year, month @ ..=12]) => day_number(year, month as u8, 1),
            Some(&[year, month @ ..=12, day @ ..=31, ref time @ ..])
                if name == "sEndDate" || time.iter().all(|&part| part == 0) =>
            {
                day_number(year, month as u8, day as u8)
            }
            _ => None,
        };
        Some(day.ok_or_else(|| format!("`{name}` is not the start of a day")))
    };
    match (day("sBeginDate").transpose()?, day("sEndDate").transpose()?) {
        (begin, Some(end)) if begin.is_none_or(|begin| end < begin) => {
            Err("`sEndDate` has no `sBeginDate` before it".to_owned())
        }
        span => Ok(span),
    }
}

fn periods(start: i128, every: &str, earliest: Option<&str>, cycle: Option<i128>, nodes: usize) -> Spread {
    let mut lines = format!("algorithm = \"date\"\nstart = {}\nevery = \"{every}\"\n", date_of(start));
    lines.extend(earliest.map(|earliest| format!("earliest = {earliest}\n")));
    lines.extend(cycle.map(|_| "cycle = true\n"));
    (lines, cycle.map_or(nodes, |count| count as usize))
}

fn days(function: Element, nodes: usize) -> Result<Spread, String> {
    let ((begin, end), length) = (span(function)?, function.number::<u16>("sPartionDay")?);
    let is_short = begin.zip(end).is_some_and(|(begin, end)| end - begin + 1 < 28);
    if function.property("sNaturalDay") == Some("1") && !is_short {
        return Ok(("algorithm = \"day_of_month\"\n".to_owned(), nodes.min(31)));
    }
    let (begin, length) =
        begin.zip(length.filter(|&length| length > 0)).ok_or("`sBeginDate` or `sPartionDay` is missing")?;
    // Mycat rounds toward zero, so its first period reaches almost as far back.
    let earliest = Reads::Day.spell(crate::Key::Number(begin - i128::from(length) + 1));
    Ok(periods(
        begin,
        &format!("{length} days"),
        Some(&earliest),
        end.map(|end| (end - begin) / i128::from(length) + 1),
        nodes,
    ))
}

fn months(function: Element, nodes: usize) -> Result<Spread, String> {
    let month = |day| i128::from(date_of(day).year()) * 12 + i128::from(date_of(day).month());
    let first_day = |day| day - i128::from(date_of(day).day()) + 1;
    Ok(match span(function)? {
        (Some(begin), Some(end)) => {
            periods(first_day(begin), "1 month", None, Some(month(end) - month(begin) + 1), nodes)
        }
        (Some(begin), None) => periods(first_day(begin), "1 month", Some("0001-01-01"), None, nodes),
        // Day 0 is in a January.
        (None, _) => periods(0, "1 month", None, Some(12), nodes),
    })
}
