//! What must not be worked out on the shards. A UNION or a temporary table stores each value in a column of the
//! expression's declared type, which one server that streams its rows does not do; some declared types are too small.

use rhumb_wire::SqlError;

use super::Builder;
use super::screen::system_variable;
use crate::analysis::{Block, ItemValue, Query, SourceKind};
use crate::catalog::ColumnType;
use crate::plan::{DataPlan, Spread};
use crate::syntax::Call;
use crate::text::{Edit, Kind, Piece, Span};
use crate::{Flavor, refusal};

/// Their results have more digits than their declared scale.
const INEXACT: &[&str] = &["PI", "STD", "STDDEV", "STDDEV_POP", "STDDEV_SAMP", "VARIANCE", "VAR_POP", "VAR_SAMP"];
const OF_ONE_SERVER: &[&str] = &["hostname", "port", "server_id", "server_uid", "server_uuid"];
const JSON_READERS: &[&str] = &[
    "JSON_EXTRACT",
    "JSON_VALUE",
    "JSON_UNQUOTE",
    "JSON_LENGTH",
    "JSON_TYPE",
    "JSON_VALID",
    "JSON_CONTAINS",
    "JSON_CONTAINS_PATH",
    "JSON_TABLE",
];

impl Builder<'_, '_> {
    /// Whether the call at `at` builds JSON on MariaDB, where that is text with a mark that only a check constraint gives.
    pub(super) fn builds_marked_json(&self, at: usize) -> bool {
        let syntax = self.syntax;
        syntax.dialect.flavor == Flavor::MariaDb
            && syntax.is(at + 1, "(")
            && syntax.text(at).get(..5).is_some_and(|start| start.eq_ignore_ascii_case(b"JSON_"))
            && !syntax.is_any(at, JSON_READERS)
    }

    /// Whether storing the expression's value could change it.
    pub(super) fn is_fragile(&self, block: &Block, span: Span) -> bool {
        let (syntax, nodes) = (self.syntax, &self.analysis.graph.nodes);
        let mut uses = block.uses.iter().filter(|used| !used.span.is_empty() && span.covers(used.span));
        let has_call = || {
            block.calls.iter().any(|call| span.covers(call.span) && call.window.is_none() && !call.is_aggregate(syntax))
        };
        // A column by itself, or as all that an aggregate takes, keeps its type.
        let is_bare = |name: Span| {
            name == syntax.unwrapped(span)
                || block
                    .calls
                    .iter()
                    .any(|call| call.span == span && call.arguments == name && call.is_aggregate(syntax))
        };
        // MariaDB gives a quotient of DIV one digit too few, which matters once that sizes a DECIMAL.
        let has = |words| syntax.words(span).any(|at| syntax.is_any(at, words));
        let is_cramped = syntax.dialect.flavor == Flavor::MariaDb
            && has(&["DIV"])
            && (has(&["AVG", "/"]) || span.range().any(|at| syntax.kind(at) == Some(Kind::Decimal)));
        let subqueries = block.subqueries.iter().filter(|query| span.covers(query.span));
        let mut selected = subqueries.filter_map(|query| query.outputs.as_ref()?.first());
        is_cramped
            || selected.any(|&node| nodes[node].kind == Some(ColumnType::Year))
            || uses.any(|used| match used.of.column().and_then(|node| nodes[node].kind) {
                Some(ColumnType::Float | ColumnType::Bits) => !is_bare(used.span),
                Some(ColumnType::Double) => has_call(),
                Some(ColumnType::Year) => has_call() || has(&["CASE"]),
                _ => false,
            })
            || span
                .range()
                .any(|at| syntax.is(at + 1, "(") && syntax.is_any(at, INEXACT) || self.builds_marked_json(at))
    }

    pub(super) fn has_fragile_items(&self, query: &Query) -> bool {
        let mut found = false;
        self.each_block(query, &mut |block| {
            found |= block
                .items
                .iter()
                .any(|item| matches!(item.value, ItemValue::Expression { span, .. } if self.is_fragile(block, span)));
        });
        found
    }

    /// Whether a derived table of the block has to be worked out once, in the last statement.
    pub(super) fn needs_derived_whole(&self, block: &Block) -> bool {
        let syntax = self.syntax;
        // MySQL hands a derived table's ORDER BY on to a query that has no order or grouping of its own.
        let inherits_order = syntax.dialect.flavor == Flavor::MySql
            && block.sources.len() == 1
            && block.order_by.is_empty()
            && !block.is_distinct
            && !block.is_grouped(syntax);
        block.row_sources.clone().filter_map(|source| self.analysis.sources[source].query()).any(|query| {
            inherits_order && !query.clauses.order_by.is_empty()
                || self.is_volatile(query.span)
                || self.has_fragile_items(query)
        })
    }

    pub(super) fn is_volatile(&self, span: Span) -> bool {
        self.volatile_calls.iter().any(|&at| span.covers(Span::one(at))) || self.is_stateful(span)
    }

    /// Refuses what neither the shards nor a temporary table can answer as one server would.
    pub(super) fn check_spreadable(&self, query: &Query) -> Result<(), SqlError> {
        let (syntax, sources) = (self.syntax, &self.analysis.sources);
        if syntax.words(query.span).any(|at| syntax.is(at, "MATCH") && !self.only_filters(at, query.clauses.filter)) {
            return Err(refusal::because(
                "each shard would rank by its own words",
                "use MATCH only as a whole condition of the outermost WHERE",
            ));
        } else if syntax
            .words(query.span)
            .any(|at| syntax.is_name(at) && syntax.name(at).eq_ignore_ascii_case("_rowid"))
        {
            return Err(refusal::because("_rowid is not known across shards", "name the primary key's column"));
        } else if self.volatile_calls.iter().any(|&at| syntax.is(at, "RAND") && !syntax.is(at + 2, ")")) {
            return Err(refusal::because(
                "each shard would start the seeded RAND afresh",
                "leave the seed out, or order by a hash of the key",
            ));
        }
        let volatile_ctes = sources
            .iter()
            .filter(|source| matches!(source.kind, SourceKind::Cte { .. }))
            .filter_map(|source| source.query());
        let mut starts: Vec<usize> =
            volatile_ctes.filter(|cte| self.is_volatile(cte.span)).map(|cte| cte.span.start).collect();
        starts.sort_unstable();
        if syntax.dialect.flavor == Flavor::MySql && starts.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(refusal::because("a common table expression with random values is used twice", "use it once"));
        }
        self.check_distinct_values(query)
    }

    /// MySQL takes the argument of `COUNT(DISTINCT UUID())` for a constant or not, depending on its plan.
    fn check_distinct_values(&self, query: &Query) -> Result<(), SqlError> {
        let (syntax, mut depends_on_plan) = (self.syntax, false);
        self.each_block(query, &mut |block| {
            let is_counted = |call: &&Call| syntax.after(call.span.start, &["COUNT", "(", "DISTINCT"]).is_some();
            depends_on_plan |= block.calls.iter().filter(is_counted).any(|call| {
                self.volatile_calls.iter().any(|&at| call.span.covers(Span::one(at)))
                    && !block.uses.iter().any(|used| call.span.covers(used.span))
            });
        });
        match depends_on_plan && syntax.dialect.flavor == Flavor::MySql {
            true => Err(refusal::because(
                "MySQL counts distinct random values as one under some plans",
                "select them in a derived table, and count its column",
            )),
            false => Ok(()),
        }
    }

    /// Keeps a statement that asks which server it is on from running on several. Copies get one server's values.
    pub(super) fn confine_to_one_server(&self, span: Span, plan: &mut DataPlan) {
        let syntax = self.syntax;
        let variables = syntax.words(span).filter(|&at| syntax.kind(at) == Some(Kind::SystemVariable));
        let mut names = variables.map(|at| system_variable(&syntax.name(at)).1);
        let tells_server = |name: &String| OF_ONE_SERVER.contains(&name.as_str()) || name.starts_with("gtid_");
        if let Some(name) = names.find(tells_server).filter(|_| !plan.writes_copies) {
            let refusal = refusal::because(
                format!("@@{name} differs from server to server"),
                "name one shard, or set a user variable to it first",
            );
            plan.rehearsal = plan.rehearsal.take().map(|_| Err(refusal.clone()));
            plan.spread = Spread::Refused(refusal);
        }
    }

    /// Whether the MATCH at `at` is only true or false in `filter`, so that relevance does not matter.
    fn only_filters(&self, at: usize, filter: Span) -> bool {
        let syntax = self.syntax;
        let Some(search) = syntax.inside(syntax.next(at + 1) + 1).filter(|_| filter.covers(Span::one(at))) else {
            return false;
        };
        let before = (filter.start..at).rev().find(|&at| !syntax.is(at, "("));
        let after = (search.end..filter.end).find(|&at| !syntax.is(at, ")"));
        let is_logic = |at: usize| syntax.is_any(at, &["AND", "OR", "NOT", "XOR", "&&"]);
        before.is_none_or(is_logic) && after.is_none_or(is_logic) && syntax.find(search, &["EXPANSION"]).is_none()
    }

    pub(super) fn check_gatherable(&self, query: &Query) -> Result<(), SqlError> {
        let may_be_json = |node: &usize| {
            let node = &self.analysis.graph.nodes[*node];
            node.kind == Some(ColumnType::Long) && node.collation.as_deref() == Some("utf8mb4_bin")
        };
        let mut embeds_json = false;
        self.each_block(query, &mut |block| {
            let builders = block.calls.iter().filter(|call| self.builds_marked_json(call.span.start));
            // The others' first argument is a document, which may as well be text.
            let values = |call: &Call| {
                let only_embeds = self
                    .syntax
                    .is_any(call.span.start, &["JSON_OBJECT", "JSON_ARRAY", "JSON_OBJECTAGG", "JSON_ARRAYAGG"]);
                self.syntax.list(call.arguments).skip(usize::from(!only_embeds))
            };
            let values: Vec<Span> = builders.flat_map(values).collect();
            let passes_on =
                |value: &Span, name: Span| value.covers(name) && !self.syntax.is_any(value.start, JSON_READERS);
            let whole = block
                .uses
                .iter()
                .filter(|used| !used.span.is_empty() && values.iter().any(|value| passes_on(value, used.span)));
            embeds_json |= whole.filter_map(|used| used.of.column()).any(|node| may_be_json(&node));
        });
        match embeds_json {
            true => Err(refusal::because(
                "a copy of a JSON column would be embedded as a string",
                "write JSON_EXTRACT(column, '$') in its place",
            )),
            false => Ok(()),
        }
    }

    /// MySQL declares YEAR() as the YEAR type, which holds only 1901 to 2155 and reads 20 as 2020. MariaDB gives
    /// HOUR() two digits, and a TIME has up to 838 hours.
    pub(super) fn widening_edits(&self, span: Span) -> Vec<Edit> {
        let syntax = self.syntax;
        let function = if syntax.dialect.flavor == Flavor::MySql { "YEAR" } else { "HOUR" };
        let is_narrow = |&at: &usize| syntax.is(at, function) && syntax.is(at + 1, "(");
        let widen = |at: usize| {
            let (name, closer) = (Span::one(at), Span::one(syntax.next(at + 1) - 1));
            [
                Edit { span: name, with: [" (0 + ".into(), Piece::Tokens(name)].into() },
                Edit { span: closer, with: ")) ".into() },
            ]
        };
        syntax.words(span).filter(is_narrow).flat_map(widen).collect()
    }
}
