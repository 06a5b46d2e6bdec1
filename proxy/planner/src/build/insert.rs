//! INSERT and REPLACE.

use rhumb_wire::SqlError;

use super::Builder;
use super::rehearse::NewRows;
use super::writes::crosses_shards;
use crate::analysis::{Block, Body, ItemValue, Query, SourceId};
use crate::catalog::{Filled, same_name};
use crate::plan::{
    DataPlan, Gap, Home, InsertRows, KeyCheck, Need, Numbering, Rehearsal, Spread, TableNeed, Verb, moves_rows,
};
use crate::routing::KeyRule;
use crate::syntax::TableName;
use crate::text::{Edit, Kind, Piece, Span, Template};
use crate::{Flavor, quote_name, refusal};

/// Where the values of an INSERT stand.
enum Values {
    /// Each row with its parentheses.
    Rows(Vec<Span>),
    Assigned(Vec<Span>),
    Selected(Box<Query>),
}

struct Insert {
    target: SourceId,
    /// Up to the list of columns.
    head: Span,
    /// For each value of a row, its column's position in the table.
    columns: Vec<usize>,
    /// From VALUES, SET or the query, up to the new row's alias or ON DUPLICATE KEY UPDATE.
    body: Span,
    values: Values,
    /// Those within the values.
    subqueries: Vec<Query>,
    /// The assignments after ON DUPLICATE KEY UPDATE.
    updates: Span,
    returning: Option<Span>,
}

impl Builder<'_, '_> {
    pub(super) fn insert(&mut self, span: Span) -> Result<DataPlan, SqlError> {
        let modifiers = ["LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE", "INTO"];
        let name = self.syntax.table_name(self.syntax.skip_any(span.start + 1, &modifiers))?;
        if self.analysis.is_temporary(name) {
            return self.insert_temporary(span, name);
        }
        let insert = self.read_insert(span, name)?;
        let first_in_updates = self.analysis.sources.len();
        let key_checks = self.check_updates(&insert)?;
        insert.returning.map_or(Ok(()), |list| self.bind_returning(list))?;
        self.effects.ignores_errors = self.syntax.find(insert.head, &["IGNORE"]).is_some();
        (self.effects.is_upsert, self.effects.searches) = (!insert.updates.is_empty(), self.analysis.sources.len() > 1);
        self.effects.reports_updated_id = self.only_reports_id(span, &insert);
        let needs = self.analysis.needs(first_in_updates..self.analysis.sources.len());
        let is_alone = self.check_updates_alone(&insert, &needs).and_then(|()| self.check_unambiguous(&insert));
        self.check_given(insert.target, &insert.columns)?;
        self.check_id_is_not_read(&insert)?;
        // Which rows a query gives first, and so which duplicates win, may differ from copy to copy.
        let is_alike = self.copies_stay_alike(&[insert.target], true) == Some(true)
            && !(matches!(insert.values, Values::Selected(_))
                && (is_alone.is_ok() || self.syntax.find(insert.body, &["LIMIT"]).is_some()));
        let spread = if is_alike { Spread::Copies } else { Spread::Refused(crosses_shards()) };
        let verb = if self.effects.is_upsert { Verb::Upsert } else { Verb::Insert };
        let has_summary = !matches!(&insert.values, Values::Assigned(_))
            && !matches!(&insert.values, Values::Rows(rows) if rows.len() == 1);
        let mut plan = DataPlan { key_checks, has_summary, ..self.write_plan(span, spread, verb, &[insert.target]) };
        self.note_ids(&insert, &mut plan);
        plan.returning = insert.returning.map(|list| self.returning_probe(list, insert.target));
        // The end of a result does not tell the id that a server has generated.
        self.assigned.sets_id |= plan.returning.is_some() && !plan.ids.is_empty();
        self.route_rows(span, &insert, &mut plan);
        plan.effects.changes_only_own_keys &= !plan.needs_rehearsal && plan.key_checks.is_empty();
        plan.rehearsal = Some(match plan.key_checks.first() {
            Some(check) => Err(moves_rows(&check.rule)),
            None => is_alone.and_then(|()| self.rehearse_rows(span, insert, verb)),
        });
        Ok(plan)
    }

    fn rehearse_rows(&mut self, span: Span, insert: Insert, verb: Verb) -> Result<Box<Rehearsal>, SqlError> {
        let Insert { target, head, columns, body, values, mut subqueries, .. } = insert;
        let nodes = &self.analysis.sources[target].columns;
        let names: Vec<_> = columns.iter().map(|&column| self.name_of(nodes[column])).collect();
        let list =
            if matches!(values, Values::Assigned(_)) { String::new() } else { format!("({})", names.join(", ")) };
        let ignore = if self.effects.ignores_errors { "IGNORE" } else { "" };
        let with = format!("INSERT {ignore} INTO {} {list} ", self.own_table(target)).as_str().into();
        if let Values::Selected(query) = values {
            subqueries.push(*query);
        }
        self.rehearse_insert(NewRows {
            target,
            columns,
            span: Span::new(span.start, body.end),
            edits: vec![Edit { span: Span::new(span.start, body.start), with }],
            block: Block { subqueries, ..Block::default() },
            head: self.edited(head, &[]),
            tail: span.starting_at(body.end),
            verb,
        })
    }

    /// Has the rows of a sharded table go to the shards of their keys, where those are plain to see.
    fn route_rows(&self, span: Span, insert: &Insert, plan: &mut DataPlan) {
        let Some((rule, _)) = self.analysis.sources[insert.target].key() else { return };
        let key = self.key_position(insert.target);
        let Some(position) = insert.columns.iter().position(|&column| Some(column) == key) else {
            plan.needs_rehearsal = true;
            return;
        };
        // The new rows say where the target is needed.
        plan.needs.remove(0);
        if let Values::Selected(query) = &insert.values
            && self.route_selected(span, query, position, rule, plan)
        {
            return;
        }
        let Some(keys) = self.literals_at(&insert.values, position).into_iter().collect() else {
            plan.needs_rehearsal = true;
            return;
        };
        let mut rows = InsertRows {
            rule: rule.clone(),
            keys,
            rows: Vec::new(),
            edited: Default::default(),
            frame: Template::default(),
        };
        if let Values::Rows(spans) = &insert.values
            && let [first, .., last] = spans[..]
            && plan.needs.iter().all(|table| matches!(table.need, Need::AnyCopy))
        {
            let mut edits: Vec<&Edit> = self.analysis.edits.iter().collect();
            edits.sort_by_key(|edit| edit.span.start);
            let from = |at| edits.partition_point(|edit| edit.span.start < at);
            let edited = spans.iter().filter_map(|row| {
                let own = &edits[from(row.start)..from(row.end)];
                (!own.is_empty()).then(|| (row.start, Template::edited(*row, own.iter().copied())))
            });
            (rows.rows, rows.edited) = (spans.clone(), edited.collect());
            rows.frame = self.whole_text(
                span,
                &[Edit { span: Span::new(first.start, last.end), with: [Piece::Slot(0), " ".into()].into() }],
            );
            plan.spread = Spread::Rows;
        }
        plan.insert = Some(rows);
    }

    fn read_insert(&mut self, span: Span, name: TableName) -> Result<Insert, SqlError> {
        let syntax = self.syntax;
        let target = self.analysis.lone_table(name)?;
        let head = Span::new(span.start, self.after_partitions(name));
        let mut at = head.end;
        self.screen(span.starting_at(at))?;
        let mut names: Vec<Span> = Vec::new();
        if let Some(list) = syntax.inside(at).filter(|&list| !syntax.is_query(list)) {
            (names, at) = (syntax.list(list).collect(), list.end + 1);
        }
        let tail = span.starting_at(at);
        // What follows the rows starts with a word, and most rows have none.
        let is_word = |at| syntax.kind(at) == Some(Kind::Word) && !syntax.is(at, "NULL");
        let clauses = if syntax.words(tail.starting_at(at + 1)).any(is_word) {
            tail
        } else {
            Span::new(at, (at + 1).min(tail.end))
        };
        let (clauses, returning) = self.cut_returning(clauses);
        let tail = if returning.is_some() { clauses } else { tail };
        let upsert =
            syntax.outer(clauses).find_map(|at| Some((at, syntax.after(at, &["ON", "DUPLICATE", "KEY", "UPDATE"])?)));
        let (body, updates) =
            upsert.map_or((tail, Span::default()), |(end, start)| (Span::new(at, end), tail.starting_at(start)));
        // What follows AS only names the new row.
        let list =
            Span::new(at + 1, syntax.find(Span::new(at, body.end.min(clauses.end)), &["AS"]).unwrap_or(body.end));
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
            true if syntax.after(at + 1, &["(", ")"]).is_some() => Vec::new(),
            true => self.visible_columns(target),
            false => names.into_iter().map(|name| self.position(target, name)).collect::<Result<Vec<_>, _>>()?,
        };
        let subqueries = self.bind_values(&values, columns.len())?;
        let body = if matches!(values, Values::Selected(_)) { body } else { Span::new(at, list.end) };
        Ok(Insert { target, head, columns, body, values, subqueries, updates, returning })
    }

    /// Returns their subqueries.
    fn bind_values(&mut self, values: &Values, width: usize) -> Result<Vec<Query>, SqlError> {
        let (syntax, mut subqueries) = (self.syntax, Vec::new());
        let mut bind = |value| match syntax.is_literal(value) {
            true => Ok(()),
            false => self.analysis.bind_alone(value).map(|block| subqueries.extend(block.subqueries)),
        };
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
        }?;
        Ok(subqueries)
    }

    /// For each row, the position of its value number `position` if that is a literal, or DEFAULT, which reads as NULL.
    fn literals_at(&self, values: &Values, position: usize) -> Vec<Option<usize>> {
        let syntax = self.syntax;
        let literal = |value: Option<Span>| {
            value
                .map(|value| if value.len() == 1 { value } else { syntax.unwrapped(value) })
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

    fn note_ids(&self, insert: &Insert, plan: &mut DataPlan) {
        let Some(column) = self.id_position(insert.target) else { return };
        let position = insert.columns.iter().position(|&given| given == column);
        if let Some(numbering) = self.numbering(insert.target) {
            let gaps = self.id_gaps(insert, position, &quote_name(&numbering.column));
            plan.needs_rehearsal |= gaps.is_none();
            plan.numbering = Some(Numbering { gaps: gaps.unwrap_or_default(), ..numbering });
            return;
        }
        // An expression is taken to give an id of its own.
        let literals =
            |position| self.literals_at(&insert.values, position).into_iter().filter(Option::is_some).collect();
        plan.ids = position.map_or(vec![None], literals);
    }

    /// One server would give such a value the column as it is before it has a generated id.
    fn check_id_is_not_read(&self, insert: &Insert) -> Result<(), SqlError> {
        let (syntax, Some(Numbering { column, .. })) = (self.syntax, self.numbering(insert.target)) else {
            return Ok(());
        };
        let values = match &insert.values {
            Values::Selected(_) => &[],
            Values::Rows(_) => std::slice::from_ref(&insert.body),
            Values::Assigned(values) => &values[..],
        };
        let is_id = |&at: &usize| syntax.is_name(at) && same_name(&syntax.name(at), &column);
        let mut subqueries: Vec<Span> = insert.subqueries.iter().map(|query| query.span).collect();
        subqueries.sort_unstable_by_key(|span| span.start);
        let is_outside =
            |at| subqueries.get(subqueries.partition_point(|span| span.end <= at)).is_none_or(|span| at < span.start);
        match values.iter().flat_map(|&value| syntax.words(value)).filter(is_id).any(is_outside) {
            true => {
                Err(refusal::because(format!("a value names the generated column {column}"), "set it with an UPDATE"))
            }
            false => Ok(()),
        }
    }

    /// Where each row's id is, or would go. `None` unless the rows are listed, with literals for their ids.
    fn id_gaps(&self, insert: &Insert, position: Option<usize>, column: &str) -> Option<Vec<Gap>> {
        let (syntax, end) = (self.syntax, insert.body.end);
        let point = |at| Span::new(at, at);
        let text = |at, before: String| Gap { span: point(at), before, after: None };
        let mut gaps = match (&insert.values, position) {
            (Values::Selected(_), _) => return None,
            (values, Some(position)) => {
                let cell = |at: Option<usize>| {
                    Some(Gap::for_id(Span::new(at?, syntax.literal_end(at?).unwrap_or(at? + 1)), ""))
                };
                return self.literals_at(values, position).into_iter().map(cell).collect();
            }
            (Values::Assigned(_), None) => vec![Gap::for_id(point(end), &format!(", {column} ="))],
            (Values::Rows(rows), None) => {
                let comma = if insert.columns.is_empty() { "" } else { ", " };
                let list =
                    syntax.inside(insert.head.end).filter(|list| list.is_empty() == insert.columns.is_empty())?;
                let cells = rows.iter().map(|row| Gap::for_id(point(row.end - 1), comma));
                [text(list.end, format!("{comma}{column}"))].into_iter().chain(cells).collect()
            }
        };
        let aliases = syntax.inside(end + 2).filter(|_| syntax.is(end, "AS"));
        gaps.extend(aliases.map(|list| text(list.end, ", _rhumb_id".to_owned())));
        Some(gaps)
    }

    fn check_updates(&mut self, insert: &Insert) -> Result<Vec<KeyCheck>, SqlError> {
        let (syntax, mut checks) = (self.syntax, Vec::new());
        let renames_columns = syntax.is(insert.body.end, "AS") && syntax.is(insert.body.end + 2, "(");
        let has_plain_names = !renames_columns && !matches!(insert.values, Values::Selected(_));
        for item in syntax.list(insert.updates) {
            let (name, value) = syntax.assignment(item)?;
            self.analysis.bind_alone(value)?;
            let position = self.position(insert.target, name)?;
            let is_same = |at| same_name(&syntax.name(at), &syntax.name(name.end - 1));
            // The old row's key and the new row's both belong on this shard.
            let keeps_shard = match value.len() {
                6 => {
                    self.sets_id(value.start)
                        && has_plain_names
                        && syntax.is(value.start + 3, ".")
                        && is_same(value.start + 4)
                }
                4 => {
                    syntax.is_any(value.start, &["VALUES", "VALUE", "LAST_INSERT_ID"])
                        && syntax.is(value.start + 1, "(")
                        && is_same(value.start + 2)
                }
                _ => {
                    has_plain_names
                        && syntax.is_name(value.start)
                        && syntax.dotted_end(value.start) == value.end
                        && is_same(value.end - 1)
                }
            };
            if !keeps_shard && self.numbered_position(insert.target) == Some(position) {
                return Err(refusal::because(
                    "ON DUPLICATE KEY UPDATE sets a generated id",
                    "change it with an UPDATE",
                ));
            }
            let key = self.analysis.sources[insert.target].key();
            match key.filter(|_| !keeps_shard && self.key_position(insert.target) == Some(position)) {
                Some((rule, _)) if syntax.is_literal(value) => {
                    checks.push(KeyCheck { rule: rule.clone(), value: value.start })
                }
                Some((rule, _)) => return Err(moves_rows(rule)),
                None => {}
            }
        }
        Ok(checks)
    }

    fn only_reports_id(&self, span: Span, insert: &Insert) -> bool {
        let (syntax, Some(id)) = (self.syntax, self.numbering(insert.target)) else { return false };
        syntax.list(insert.updates).filter_map(|item| syntax.assignment(item).ok()).any(|(name, value)| {
            self.sets_id(value.start)
                && syntax.next(value.start + 1) == value.end
                && syntax.dotted_end(value.start + 2) + 1 == value.end
                && [name.end - 1, value.end - 2].iter().all(|&at| same_name(&syntax.name(at), &id.column))
                && !self.is_stateful(Span::new(span.start, value.start))
                && !self.is_stateful(span.starting_at(value.end))
        })
    }

    /// After a rehearsal, ON DUPLICATE KEY UPDATE runs with only the old row and the new one at hand.
    fn check_updates_alone(&self, insert: &Insert, needs: &[TableNeed]) -> Result<(), SqlError> {
        let (syntax, home) = (self.syntax, self.home(insert.target));
        let is_at_hand = |table: &TableNeed| match (&table.need, &home) {
            (Need::AnyCopy, home) => !matches!(home, Home::Everywhere),
            (Need::Shard(needed), Home::Whole(own)) => needed == own,
            _ => false,
        };
        let is_own = |name: &Span| {
            let table = self.analysis.sources[insert.target].alias;
            self.table_of(insert.target).is_some_and(|own| own.position(&syntax.name(name.end - 1)).is_some())
                && (name.len() == 1 || table.is_some_and(|table| self.analysis.same_alias(table, name.end - 3)))
        };
        let mut values =
            syntax.list(insert.updates).filter_map(|item| syntax.expression(syntax.assignment(item).ok()?.1).ok());
        let is_in_updates = |&source: &SourceId| insert.updates.covers(self.analysis.sources[source].span);
        let cause = if !needs.iter().all(is_at_hand) || self.analysis.temporaries.iter().any(is_in_updates) {
            "reads another table"
        } else if self.is_stateful(insert.updates) {
            return Err(refusal::because(
                "ON DUPLICATE KEY UPDATE sets a variable or LAST_INSERT_ID() on several shards",
                "send the rows one by one, with plain keys",
            ));
        } else if matches!(insert.values, Values::Selected(_)) && values.any(|value| !value.names.iter().all(is_own)) {
            "names a column of the SELECT"
        } else if matches!(home, Home::Everywhere)
            && self.fills(insert.target, Filled::Randomly)
            && insert.updates.range().any(|at| syntax.is(at, "DEFAULT"))
        {
            "would give each copy another default"
        } else {
            return Ok(());
        };
        Err(refusal::because(
            format!("ON DUPLICATE KEY UPDATE {cause}"),
            "put the value in the new row, and write VALUES(column)",
        ))
    }

    /// Unless the SELECT groups, ON DUPLICATE KEY UPDATE sees its tables too. After a rehearsal they are not there.
    fn check_unambiguous(&self, insert: &Insert) -> Result<(), SqlError> {
        let (syntax, analysis) = (self.syntax, &self.analysis);
        let Values::Selected(query) = &insert.values else { return Ok(()) };
        let mut query = &**query;
        // MariaDB also sees the tables of a UNION's first arm.
        while let (Body::Compound(arms), Flavor::MariaDb) = (&query.body, syntax.dialect.flavor)
            && let Some(first) = arms.first()
        {
            query = first;
        }
        let Body::Block(block) = &query.body else { return Ok(()) };
        let is_selected_from = |name: &Span| {
            let has = |&source: &SourceId| {
                analysis.column_named(&analysis.sources[source].columns, &syntax.name(name.start)).is_some()
            };
            name.len() == 1 && !syntax.is_any(name.start - 2, &["VALUES", "VALUE"]) && block.sources.iter().any(has)
        };
        let values =
            syntax.list(insert.updates).filter_map(|item| syntax.expression(syntax.assignment(item).ok()?.1).ok());
        match values.flat_map(|value| value.names).find(is_selected_from).filter(|_| !block.is_grouped(syntax)) {
            Some(name) => Err(refusal::ambiguous_column(&syntax.name(name.start))),
            None => Ok(()),
        }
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
            key.is_some_and(|(own, key)| leaders.contains(&key) && own.stores_like(rule))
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
