//! What a server says about a write, besides its counts.

use mysql_async::Conn;
use mysql_async::prelude::Queryable;

use super::case::Statement;
use super::outcome::{contrast, first_difference};

const DEPRECATED: u16 = 1287;
/// A little under the `max_error_count` of MySQL, the server that has deprecations.
const MOST_KEPT: usize = 1000;

/// A server leaves this out if its optimizer has seen that no row can match.
const NOTHING_MATCHED: &str = "Rows matched: 0  Changed: 0  Warnings: all";

#[derive(Debug)]
pub(super) struct Remarks {
    /// The info line and the warning count.
    summary: String,
    warnings: Vec<String>,
}

impl Remarks {
    /// Leaves out where Rhumb is documented to differ: the order of the warnings, and so which of many are kept, and
    /// an upsert's count of duplicates.
    pub async fn read(connection: &mut Conn, statement: &Statement) -> mysql_async::Result<Self> {
        let (mut count, info) = (usize::from(connection.get_warnings()), connection.info().into_owned());
        let mut shown: Vec<(String, u16, Vec<u8>)> =
            if count == 0 { Vec::new() } else { connection.query("SHOW WARNINGS").await? };
        let (is_whole, with_deprecations) = (shown.len() == count, shown.len());
        shown.retain(|(_, code, _)| statement.heeds_deprecations || *code != DEPRECATED);
        let info = info.replace(&format!("Warnings: {count}"), "Warnings: all").replace(NOTHING_MATCHED, "");
        count = count.saturating_sub(with_deprecations - shown.len());
        if !statement.heeds_deprecations {
            // Beyond those that are kept, a deprecation cannot be told from the rest.
            count = count.min(MOST_KEPT);
        }

        let is_upsert = statement.text.contains("ON DUPLICATE KEY");
        let counts: Vec<_> = info.split("  ").filter(|part| !(is_upsert && part.starts_with("Duplicates"))).collect();
        let describe = |(level, code, message): &(String, u16, Vec<u8>)| {
            let message = String::from_utf8_lossy(message);
            format!("{level} {code} {}", if statement.has_row_order { &message } else { without_row_number(&message) })
        };
        let mut warnings: Vec<_> = shown.iter().filter(|_| is_whole).map(describe).collect();
        warnings.sort_unstable();
        Ok(Self { summary: format!("{counts:?} and {count} warnings"), warnings })
    }

    pub fn difference_from(&self, expected: &Self) -> Option<String> {
        let summaries = (self.summary != expected.summary).then(|| contrast(&self.summary, &expected.summary));
        first_difference("warning", &self.warnings, &expected.warnings).or(summaries)
    }
}

fn without_row_number(message: &str) -> &str {
    message.rsplit_once(" at row ").map_or(message, |(before, _)| before)
}
