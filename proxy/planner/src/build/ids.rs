//! AUTO_INCREMENT columns that a sequence fills, and NEXT VALUE FOR.

use rhumb_wire::SqlError;

use super::Builder;
use crate::analysis::SourceId;
use crate::catalog::{ColumnType, Filled};
use crate::plan::{Draws, Gap, Home, Numbering, SequenceName};
use crate::text::Span;
use crate::{quote_name, refusal};

const MYCAT_PREFIX: &str = "MYCATSEQ_";

impl Builder<'_, '_> {
    pub(super) fn id_position(&self, target: SourceId) -> Option<usize> {
        self.columns_of(target).iter().position(|column| column.filled == Filled::AutoIncrement)
    }

    /// Each physical table would hand out the same ids, so only a table that has one is left to its server.
    pub(super) fn numbering(&self, target: SourceId) -> Option<Numbering> {
        let (catalog, table) = self.analysis.catalog.as_ref().zip(self.analysis.sources[target].table())?;
        let (column, sequence) =
            (&self.columns_of(target)[self.id_position(target)?], SequenceName::of_table(catalog, &table.name));
        // Servers that still allow it on a FLOAT count exactly up to there.
        let most = if let ColumnType::Integer { max, .. } = column.kind { max } else { 1 << 24 };
        let copies = catalog.rules.shards() * catalog.rules.tables_a_shard(&table.name);
        (sequence.defined.is_some() || copies > 1 && !matches!(self.home(target), Home::Whole(_))).then(|| Numbering {
            sequence,
            table: table.name.clone(),
            column: column.name.clone(),
            most,
            gaps: Vec::new(),
        })
    }

    /// The position of the AUTO_INCREMENT column, if a sequence fills it.
    pub(super) fn numbered_position(&self, target: SourceId) -> Option<usize> {
        self.numbering(target).and(self.id_position(target))
    }

    /// The statement's uses of sequences, if it has any.
    pub(super) fn draws(&mut self, span: Span) -> Result<Option<Draws>, SqlError> {
        let syntax = self.syntax;
        let calls: Vec<Span> = syntax
            .words(span)
            .filter_map(|at| Some(Span::new(at, syntax.after(at, &["NEXT", "VALUE", "FOR"])? + 1)))
            .collect();
        let is_select = syntax.is(span.start, "SELECT");
        if calls.is_empty() {
            return Ok(None);
        } else if !(is_select || syntax.is_any(span.start, &["INSERT", "REPLACE"]))
            || span.starting_at(span.start + 1).range().any(|at| syntax.is(at, "SELECT"))
            || is_select && syntax.find(span, &["FROM"]).is_some_and(|from| !syntax.is(from + 1, "DUAL"))
        {
            return Err(refusal::because(
                "NEXT VALUE FOR would give all rows one value",
                "use it in INSERT ... VALUES, or in a SELECT without tables",
            ));
        }
        let mut draws = Draws { catalog: self.analysis.database(None)?, gaps: Vec::new(), sequences: Vec::new() };
        let items_end = syntax.find(span, &["FROM"]).unwrap_or(span.end);
        let items: Vec<Span> = syntax.list(Span::new(span.start + 1, items_end)).filter(|_| is_select).collect();
        for call in calls {
            let name = Some(call.end - 1)
                .filter(|&at| syntax.is_name(at))
                .map(|at| syntax.name(at).to_uppercase())
                .ok_or_else(|| syntax.fault(call.end - 1))?;
            let found = [&name, name.strip_prefix(MYCAT_PREFIX).unwrap_or(&name)]
                .into_iter()
                .find_map(|name| SequenceName::named(&draws.catalog, name));
            draws.sequences.push(found.ok_or_else(|| {
                let mend = format!("add it to [databases.{}.sequences] in the rules", draws.catalog.name);
                refusal::because(format!("the sequence {name} is unknown"), mend)
            })?);
            // In a result it is a BIGINT, and keeps its name.
            let words: Vec<_> = call.range().map(|at| syntax.name(at)).collect();
            let alias =
                if items.contains(&call) { format!(" AS {}", quote_name(&words.join(" "))) } else { String::new() };
            draws.gaps.push(match is_select {
                true => Gap { span: call, before: " (".to_owned(), after: Some(format!("| 0){alias} ")) },
                false => Gap::for_id(call, ""),
            });
        }
        Ok(Some(draws))
    }
}
