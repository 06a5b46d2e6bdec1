//! New rows are stored in a temporary table with the target's columns, which tells each row's key as it is stored.

use rhumb_wire::SqlError;

use super::ReadBack;
use crate::analysis::{Block, SourceId};
use crate::build::Builder;
use crate::build::gather::Staging;
use crate::catalog::{Column, Filled};
use crate::plan::{Home, Rehearsal, Verb, WriteBack, Writing, creation_head};
use crate::quote_name;
use crate::syntax::Clauses;
use crate::text::{Edit, Piece, Span, Template};

pub(in crate::build) struct NewRows {
    pub target: SourceId,
    /// The positions of the columns that get a value.
    pub columns: Vec<usize>,
    /// The part of the statement that gives the rows, and the edits that have it store them in the temporary table.
    pub span: Span,
    pub edits: Vec<Edit>,
    /// With the queries within `span`.
    pub block: Block,
    /// What stands before the columns, and after the values, on a shard.
    pub head: Template,
    pub tail: Span,
    pub verb: Verb,
}

impl Builder<'_, '_> {
    pub(in crate::build) fn rehearse_insert(&mut self, rows: NewRows) -> Result<Box<Rehearsal>, SqlError> {
        let NewRows { target, columns: given, span, edits, block, head: mut frame, tail, verb } = rows;
        let (table, is_copied) = (self.own_table(target), matches!(self.home(target), Home::Everywhere));
        let (nodes, columns) = (&self.analysis.sources[target].columns, self.columns_of(target));
        let (id, numbered) = (self.id_position(target), self.numbered_position(target));
        self.check_given(target, &given)?;

        let mut read = ReadBack::new(self);
        let is_random = |position: &usize| is_copied && columns[*position].filled == Filled::Randomly;
        // In the client's order, which the aliases of the new row's columns go by.
        let mut written = Vec::new();
        for position in given.iter().copied().chain(numbered).chain((0..columns.len()).filter(is_random)) {
            written.extend((!written.contains(&position)).then_some(position));
        }
        let names: Vec<_> = written.iter().map(|&position| read.given(&columns[position], nodes[position]).0).collect();
        let varying = self.varying_values(tail).into_iter().filter(|_| is_copied).enumerate().map(|(number, span)| {
            read.expression(&self.edited(span, &[]));
            Edit { span, with: [" ".into(), Piece::Slot(1 + number), " ".into()].into() }
        });
        let varying: Vec<Edit> = varying.collect();
        frame.push(format!(" ({}) VALUES ", names.join(", ")).as_str()).push(Piece::Slot(0)).push(" ");
        frame.append(&self.edited(tail, &varying));
        let id = id.map_or("NULL".to_owned(), |id| self.name_of(nodes[id]));
        let lacks_id = format!("{id} IS NULL OR {id} = 0 AND NOT FIND_IN_SET('NO_AUTO_VALUE_ON_ZERO', @@sql_mode)");
        let census = numbered.map(|_| format!("SELECT SUM({lacks_id}), MAX({id}) FROM {table} LIMIT 1"));
        let new_id = if id == "NULL" { id } else { format!("IF({lacks_id}, '', {id})") };
        let numbered = written
            .iter()
            .position(|&position| Some(position) == numbered)
            .map(|number| (number, numbered == self.key_position(target)));
        let key = self.analysis.sources[target].key().map_or("NULL".to_owned(), |(_, key)| self.name_of(key));
        let writing = Writing::Insert { verb, frame, width: names.len() };
        let write_backs =
            vec![WriteBack { numbered, census, ..read.finish(target, [&new_id, &key, &key], &table, writing) }];

        let head = creation_head(&table, &self.computed_defaults(target), self.syntax.dialect.flavor);
        let list = columns.iter().map(staged_column).collect::<Vec<_>>().join(", ");
        let creation = self.around_table(&format!("{head} SELECT {list} FROM "), target, " LIMIT 0");
        let gather =
            self.gather_around(span, Clauses::default(), block, Some(&Staging { edits, ..Staging::default() }))?;
        Ok(Box::new(Rehearsal { gather, write_backs, own_table: Some((table, creation)), is_narrowed: true }))
    }
}

/// A column that only the real table can fill must take NULL.
fn staged_column(column: &Column) -> String {
    let name = quote_name(&column.name);
    match column.filled {
        Filled::AutoIncrement | Filled::Generated => format!("NULLIF({name}, NULL) AS {name}"),
        _ => name,
    }
}
