//! INSERT and REPLACE.

use rhumb_wire::SqlError;

use super::Builder;
use super::modify::crosses_shards;
use crate::analysis::{Body, ItemValue, Placement, Query, SourceId};
use crate::catalog::{Filled, same_name};
use crate::plan::{Access, DataPlan, InsertRows, KeyCheck, Need, Spread};
use crate::refusal;
use crate::routing::KeyRule;
use crate::text::{Edit, Piece, Span, Template};

/// Where the values of an INSERT stand.
enum Values {
    /// Each row with its parentheses.
    Rows(Vec<Span>),
    Assigned(Vec<Span>),
    Selected(Box<Query>),
}

struct Insert {
    target: SourceId,
    /// For each value of a row, its column's position in the table.
    columns: Vec<usize>,
    values: Values,
    /// The assignments after ON DUPLICATE KEY UPDATE.
    updates: Span,
}

impl Builder<'_, '_> {
    pub(super) fn insert(&mut self, span: Span) -> Result<DataPlan, SqlError> {
        let insert = self.read_insert(span)?;
        self.effects.is_upsert = !insert.updates.is_empty();
        let key_checks = self.check_updates(&insert)?;
        let picks_any_rows = matches!(&insert.values, Values::Selected(query) if query.clauses.limit.is_some() && query.clauses.order_by.is_empty());
        let writes_copies = self.writes_copies(&[insert.target], picks_any_rows)?;
        let spread = if writes_copies { Spread::Copies } else { Spread::Refused(crosses_shards()) };
        let mut plan = DataPlan { key_checks, ..self.data_plan(span, Access::Write, spread) };
        self.note_ids(&insert, &mut plan);
        let source = &self.analysis.sources[insert.target];
        let Some((rule, key)) = source.key() else { return Ok(plan) };
        let position = insert.columns.iter().position(|&column| source.columns[column] == key).ok_or_else(|| {
            refusal::because(
                format!("the INSERT gives no value for the key {}", rule.name),
                "add it, as it picks the row's shard",
            )
        })?;
        // The new rows say where the target is needed.
        plan.needs.remove(0);
        if let Values::Selected(query) = &insert.values
            && self.route_selected(span, query, position, rule, &mut plan)
        {
            return Ok(plan);
        }
        let keys = self.literals_at(&insert.values, position).into_iter().collect::<Option<Vec<usize>>>();
        let mut rows = InsertRows {
            rule: rule.clone(),
            keys: keys.ok_or_else(|| rule.needs_whole_number())?,
            rows: Vec::new(),
            frame: Template::default(),
        };
        if let Values::Rows(spans) = &insert.values
            && let [first, .., last] = spans[..]
            && plan.needs.iter().all(|table| matches!(table.need, Need::AnyCopy))
        {
            let mut edits: Vec<&Edit> = self.analysis.edits.iter().collect();
            edits.sort_by_key(|edit| edit.span.start);
            let from = |at| edits.partition_point(|edit| edit.span.start < at);
            rows.rows = spans
                .iter()
                .map(|row| Template::edited(*row, edits[from(row.start)..from(row.end)].iter().copied()))
                .collect();
            rows.frame = self.whole_text(
                span,
                &[Edit { span: Span::new(first.start, last.end), with: [Piece::Slot(0), " ".into()].into() }],
            );
            plan.spread = Spread::Rows;
        }
        Ok(DataPlan { insert: Some(rows), ..plan })
    }

    fn read_insert(&mut self, span: Span) -> Result<Insert, SqlError> {
        let syntax = self.syntax;
        let name = syntax.table_name(
            syntax.skip_any(span.start + 1, &["LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE", "INTO"]),
        )?;
        let target = self.analysis.lone_table(name)?;
        let mut at = syntax.after(name.0.end, &["PARTITION"]).map_or(name.0.end, |list| syntax.next(list));
        self.screen(span.starting_at(at))?;
        let mut names: Vec<Span> = Vec::new();
        if let Some(list) = syntax.inside(at).filter(|&list| !syntax.is_query(list)) {
            (names, at) = (syntax.list(list).collect(), list.end + 1);
        }
        let tail = span.starting_at(at);
        if syntax.find(tail, &["RETURNING"]).is_some() {
            return Err(refusal::because("RETURNING is not supported", "select the rows after the write"));
        }
        let upsert =
            syntax.outer(tail).find_map(|at| Some((at, syntax.after(at, &["ON", "DUPLICATE", "KEY", "UPDATE"])?)));
        let (body, updates) =
            upsert.map_or((tail, Span::default()), |(end, start)| (Span::new(at, end), span.starting_at(start)));
        // What follows AS only names the new row.
        let list = Span::new(at + 1, syntax.find(body, &["AS"]).unwrap_or(body.end));
        let values = if syntax.is_any(at, &["VALUES", "VALUE"]) {
            Values::Rows(syntax.list(list).collect())
        } else if syntax.is(at, "SET") {
            let pairs = syntax.list(list).map(|item| syntax.assignment(item)).collect::<Result<Vec<_>, _>>()?;
            names = pairs.iter().map(|(name, _)| *name).collect();
            Values::Assigned(pairs.into_iter().map(|(_, value)| value).collect())
        } else {
            Values::Selected(Box::new(self.analysis.query(body)?))
        };
        let columns = match names.is_empty() {
            true => (0..)
                .zip(self.columns_of(target))
                .filter(|(_, column)| !column.is_invisible)
                .map(|(position, _)| position)
                .collect(),
            false => names.into_iter().map(|name| self.position(target, name)).collect::<Result<Vec<_>, _>>()?,
        };
        self.bind_values(&values, columns.len())?;
        Ok(Insert { target, columns, values, updates })
    }

    fn position(&mut self, target: SourceId, name: Span) -> Result<usize, SqlError> {
        if name.is_empty() {
            return Err(self.syntax.fault(name.start));
        }
        self.analysis.qualify_column(name)?;
        let name = self.syntax.name(name.end - 1);
        let position = self.columns_of(target).iter().position(|column| same_name(&column.name, &name));
        position.ok_or_else(|| refusal::no_such_column(&name))
    }

    fn bind_values(&mut self, values: &Values, width: usize) -> Result<(), SqlError> {
        let syntax = self.syntax;
        let mut bind = |value| if syntax.is_literal(value) { Ok(()) } else { self.analysis.bind_alone(value) };
        match values {
            Values::Selected(_) => Ok(()),
            Values::Assigned(values) => values.iter().copied().try_for_each(bind),
            Values::Rows(rows) if rows.is_empty() => Err(syntax.fault(syntax.all().end)),
            Values::Rows(rows) => (1..).zip(rows).try_for_each(|(number, row): (usize, _)| {
                let inside = syntax.group(syntax.skip_any(row.start, &["ROW"]))?;
                syntax.expect_end(inside.end + 1, *row)?;
                match syntax.list(inside).try_fold(0, |count, value| bind(value).map(|()| count + 1))? {
                    count if count == width || count == 0 => Ok(()),
                    _ => Err(SqlError::new(
                        refusal::WRONG_VALUE_COUNT,
                        b"21S01",
                        format!("Column count doesn't match value count at row {number}"),
                    )),
                }
            }),
        }
    }

    /// For each row, the position of its value number `position` if that is a literal, or DEFAULT, which reads as NULL.
    fn literals_at(&self, values: &Values, position: usize) -> Vec<Option<usize>> {
        let syntax = self.syntax;
        let literal = |value: Option<Span>| {
            value
                .map(|value| syntax.unwrapped(value))
                .filter(|&value| syntax.is_literal(value) || value.len() == 1 && syntax.is(value.start, "DEFAULT"))
                .map(|value| value.start)
        };
        match values {
            Values::Assigned(values) => vec![literal(values.get(position).copied())],
            Values::Rows(rows) => {
                let insides =
                    rows.iter().map(|row| syntax.inside(syntax.skip_any(row.start, &["ROW"])).unwrap_or_default());
                insides.map(|inside| literal(syntax.list(inside).nth(position))).collect()
            }
            Values::Selected(query) => {
                let Body::Block(block) = &query.body else { return vec![None] };
                let spans = block.items.iter().map_while(|item| match item.value {
                    ItemValue::Expression { span, .. } => Some(span),
                    ItemValue::Star(_) => None,
                });
                vec![literal({ spans }.nth(position))]
            }
        }
    }

    /// Each shard would hand out the same ids, so only a table on shard 0 may generate them.
    fn note_ids(&self, insert: &Insert, plan: &mut DataPlan) {
        let columns = self.columns_of(insert.target);
        let Some(column) = columns.iter().position(|column| column.filled == Filled::AutoIncrement) else { return };
        let position = insert.columns.iter().position(|&given| given == column);
        let is_never_null = |query: &Query| {
            let output = position.and_then(|position| query.outputs.as_ref()?.get(position).copied());
            output.is_some_and(|node| self.analysis.graph.nodes[node].is_never_null)
        };
        plan.ids = match (position, &insert.values) {
            (_, Values::Selected(query)) if is_never_null(query) => Vec::new(),
            (Some(position), values) => self.literals_at(values, position),
            (None, _) => vec![None],
        };
        let is_copied = self.analysis.catalog.as_ref().is_some_and(|catalog| catalog.rules.shards() > 1);
        let table = self.analysis.sources[insert.target]
            .table()
            .filter(|table| is_copied && !matches!(table.placement, Placement::FirstShard));
        if table.is_none() && position.is_some() {
            // An expression is taken to give an id of its own.
            plan.ids.retain(Option::is_some);
        }
        plan.id_refusal = table.map(|table| {
            refusal::because(
                format!("shards cannot generate unique values for {}.{}", table.name, columns[column].name),
                "give each row's id as a literal or a parameter, other than 0",
            )
        });
    }

    fn check_updates(&mut self, insert: &Insert) -> Result<Vec<KeyCheck>, SqlError> {
        let (syntax, mut checks) = (self.syntax, Vec::new());
        for item in syntax.list(insert.updates) {
            let (name, value) = syntax.assignment(item)?;
            self.analysis.bind_alone(value)?;
            let position = self.position(insert.target, name)?;
            let is_same = |at| same_name(&syntax.name(at), &syntax.name(name.end - 1));
            // The old row's key and the new row's both belong on this shard.
            let keeps_shard = match value.len() {
                4 => {
                    syntax.is_any(value.start, &["VALUES", "VALUE"])
                        && syntax.is(value.start + 1, "(")
                        && is_same(value.start + 2)
                }
                _ => {
                    !matches!(insert.values, Values::Selected(_))
                        && syntax.is_name(value.start)
                        && syntax.dotted_end(value.start) == value.end
                        && is_same(value.end - 1)
                }
            };
            if !keeps_shard {
                checks.extend(self.check_assignment(
                    insert.target,
                    self.analysis.sources[insert.target].columns[position],
                    value,
                )?);
            }
        }
        Ok(checks)
    }

    /// Plans an INSERT ... SELECT whose rows keep the key that they had, and so their shard. Returns whether it is one.
    fn route_selected(&self, span: Span, query: &Query, position: usize, rule: &KeyRule, plan: &mut DataPlan) -> bool {
        let (Body::Block(block), Some(outputs)) = (&query.body, &query.outputs) else { return false };
        let Some(&output) = outputs.get(position).filter(|&&output| self.analysis.graph.nodes[output].is_never_null)
        else {
            return false;
        };
        let leaders = self.analysis.graph.leaders(output);
        let gives_key = |source: &SourceId| {
            let key = self.analysis.sources[*source].key();
            key.is_some_and(|(own, key)| {
                leaders.contains(&key) && (own.kind, &own.algorithm) == (rule.kind, &rule.algorithm)
            })
        };
        if !block.row_sources.clone().any(|source| gives_key(&source)) {
            return false;
        }
        let is_alone = plan.needs.len() == self.analysis.needs(block.row_sources.clone()).len();
        let root = query.roots.iter().find(|root| root.iter().all(gives_key));
        if let Some(root) =
            root.filter(|_| is_alone && query.clauses.limit.is_none() && !self.analysis.has_outer_aggregate)
        {
            plan.spread = Spread::Each(self.scatter(root, Some(block), |lists| self.whole_text(span, lists)));
        }
        true
    }
}
