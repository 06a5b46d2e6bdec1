//! Tables of `information_schema` in a FROM clause.

use std::sync::Arc;

use rhumb_wire::SqlError;

use super::graph::Node;
use super::{Analysis, Bound, NodeId, SourceId, SourceKind};
use crate::catalog::{Catalog, same_name};
use crate::dictionary::{Fetch, TOTALS, View, is_dictionary};
use crate::syntax::{Factor, TableName};
use crate::text::{Edit, Flavor, Kind, Piece, Span, Template};

pub(crate) struct Mention {
    view: View,
    source: SourceId,
}

impl Analysis<'_, '_> {
    pub fn is_of_dictionary(&self, name: TableName) -> bool {
        name.database().is_some_and(|at| is_dictionary(&self.syntax.name(at)))
    }

    /// The database whose shard 0 runs the statement.
    fn home(&mut self) -> Result<Arc<Catalog>, SqlError> {
        let home = self.catalog.as_ref().or(self.context.current).or(self.context.databases.first());
        let home = home.ok_or_else(crate::refusal::no_database)?.clone();
        Ok(self.catalog.insert(home).clone())
    }

    pub fn view(&mut self, table: &str) -> Result<View, SqlError> {
        View::new(table, &*self.home()?, self.context.databases, self.mentions.len())
    }

    /// Must be followed by the adding of its source.
    pub(super) fn dictionary_table(&mut self, name: TableName, factor: &Factor) -> Result<Bound, SqlError> {
        let syntax = self.syntax;
        let is_total = |at| syntax.is_name(at) && TOTALS.iter().any(|(total, _)| same_name(total, &syntax.name(at)));
        let may_see_totals = |at| is_total(at) || syntax.is(at, "*") && !syntax.is(at + 1, ")");
        let view = self.view(&syntax.name(name.table()))?.with_totals(|| syntax.all().range().any(may_see_totals));
        let alias = Template::from([Piece::Tokens(Span::one(factor.alias.unwrap_or(name.table())))]);
        let mut with = view.source();
        with.push("AS ").append(&alias).push(" ");
        self.edits.push(Edit { span: factor.span, with });
        let columns = view.columns.iter().map(|column| self.graph.add(Node::from(column))).collect();
        self.mentions.push(Mention { view, source: self.sources.len() });
        Ok((SourceKind::Opaque, Some(columns)))
    }

    /// MariaDB names a result column as the client wrote it, but a derived table's as that table does.
    pub(super) fn keep_spelling(&mut self, item: Span, column: NodeId) {
        let source = self.graph.nodes[column].source;
        if self.syntax.dialect.flavor == Flavor::MariaDb
            && self.mentions.iter().any(|mention| Some(mention.source) == source)
        {
            let name = self.syntax.name(self.syntax.unwrapped(item).end - 1);
            let with = format!(" AS {} ", crate::quote_name(&name)).as_str().into();
            self.edits.push(Edit { span: Span::new(item.end, item.end), with });
        }
    }

    /// Whether the condition at `span` can be tested on another server, and before rows are added up: it has no
    /// parameter, and none of `columns` but the `allowed` ones.
    pub fn narrows<'c>(&self, span: Span, columns: impl Iterator<Item = &'c str>, allowed: &[Option<&str>]) -> bool {
        let syntax = self.syntax;
        let others: Vec<_> = columns.filter(|column| !allowed.contains(&Some(column))).collect();
        let is_other = |at| syntax.is_name(at) && others.iter().any(|other| same_name(other, &syntax.name(at)));
        !span.range().any(|at| syntax.kind(at) == Some(Kind::Placeholder) || is_other(at))
    }

    pub fn fetches(&self) -> Vec<Fetch> {
        let of_mention = |Mention { view, source }: &Mention| {
            let (source, keys) = (&self.sources[*source], [view.schema_column(), view.table_column()]);
            let filters = source.filters.iter().filter(|&&span| self.narrows(span, view.names(), &keys));
            let filters: Vec<_> = filters.map(|&span| Template::edited(span, &self.edits)).collect();
            view.fetches(&[Piece::Tokens(source.alias.map(Span::one).unwrap_or_default())].into(), &filters)
        };
        self.mentions.iter().flat_map(of_mention).collect()
    }
}
