//! Statements that define or change temporary tables. What they read of other tables is gathered beside those.

use rhumb_wire::SqlError;

use super::gather::Staging;
use super::{Builder, unsupported};
use crate::analysis::{Block, Body};
use crate::plan::{Access, Action, Creation, DataPlan, Inspection, Spread, TemporaryUse};
use crate::refusal;
use crate::syntax::{Clauses, TableName};
use crate::text::Span;

impl Builder<'_, '_> {
    /// `None` unless it is a change of schema, and of a temporary table.
    pub(super) fn define_temporary(&mut self, span: Span) -> Result<Option<DataPlan>, SqlError> {
        let (syntax, verb) = (self.syntax, span.start);
        let keyword = syntax.after(verb + 1, &["OR", "REPLACE"]).unwrap_or(verb + 1);
        let is_said = syntax.is(keyword, "TEMPORARY");
        let object = syntax.skip_any(keyword, &["TEMPORARY", "UNIQUE", "FULLTEXT", "SPATIAL", "ONLINE", "IGNORE"]);
        let at = match syntax.after(object, &["INDEX"]) {
            Some(_) => syntax.find(span, &["ON"]).unwrap_or(span.end) + 1,
            None if syntax.is_any(object, &["TABLE", "TABLES"]) => {
                syntax.skip_any(object + 1, &["IF", "NOT", "EXISTS"])
            }
            None if syntax.is(verb, "TRUNCATE") => object,
            None => return Ok(None),
        };
        let is_of_table = !syntax.is(object, "INDEX");
        let mut names = match syntax.is(verb, "DROP") && is_of_table {
            true => syntax.list(span.starting_at(at)).filter_map(|name| syntax.table_name(name.start).ok()).collect(),
            false => Vec::from_iter(syntax.table_name(at)),
        };
        let known = names.iter().filter(|&&name| self.analysis.is_temporary(name)).count();
        if !is_said && (known == 0 || syntax.is(verb, "CREATE") && is_of_table) {
            return Ok(None);
        } else if names.is_empty() {
            return Err(syntax.fault(at));
        } else if !is_said && known < names.len() {
            return Err(refusal::because("only some of the tables are temporary", "drop those by themselves"));
        } else if syntax.is(verb, "RENAME") {
            return Err(refusal::because("RENAME TABLE is not for temporary tables", "use ALTER TABLE ... RENAME TO"));
        }
        let rest = span.starting_at(names[0].0.end);
        for change in syntax.list(rest).filter(|_| syntax.is(verb, "ALTER")) {
            if syntax.is(change.start, "RENAME") && !syntax.is_any(change.start + 1, &["COLUMN", "INDEX", "KEY"]) {
                names.push(syntax.table_name(syntax.skip_any(change.start + 1, &["TO", "AS", "="]))?);
            }
        }
        names.iter().try_for_each(|&name| self.analysis.qualify_temporary(name))?;
        let defines = names.iter().map(|name| syntax.name(name.table()).into_owned()).collect();
        let mut using = TemporaryUse { defines, commits: !is_said, ..TemporaryUse::default() };
        let starts_query = |&at: &usize| syntax.is_query(rest.starting_at(at)) && syntax.is(verb, "CREATE");
        let query = span.starting_at(syntax.outer(rest).find(starts_query).unwrap_or(span.end));
        self.check_clauses(Span::new(rest.start, query.start), true)?;
        self.check_reach_of_definition(Span::new(rest.start, query.start))?;
        let model = syntax.skip_any(rest.start, &["("]);
        if syntax.is(verb, "CREATE") && syntax.is(model, "LIKE") {
            self.analysis.qualify(syntax.table_name(model + 1)?)?;
        }
        let mut plan = match query.is_empty() {
            true => self.data_plan(span, Access::PrimaryRead, Spread::Refused(unsupported("this definition"))),
            false => self.create_from(span, names[0], query, &mut using)?,
        };
        // An existing table stays as it is.
        using.is_alone = known > 0 && syntax.is(object + 1, "IF");
        if let Some(creation) = using.creation.take_if(|_| using.is_alone) {
            plan.relay = creation.empty;
        }
        Ok(Some(DataPlan { temporary: Some(using), ..plan }))
    }

    fn create_from(
        &mut self,
        span: Span,
        name: TableName,
        selected: Span,
        using: &mut TemporaryUse,
    ) -> Result<DataPlan, SqlError> {
        let syntax = self.syntax;
        self.screen(selected)?;
        let query = self.analysis.query(selected)?;
        let option = selected.start - 1 - usize::from(syntax.is(selected.start - 1, "AS"));
        let verb =
            [("IGNORE", "INSERT IGNORE"), ("REPLACE", "REPLACE")].into_iter().find(|(word, _)| syntax.is(option, word));
        if self.reads_other_tables() {
            let width = query.outputs.as_ref().map(Vec::len).ok_or_else(|| {
                refusal::because("the columns of a table function are not known", "name them instead of *")
            })?;
            let block = if let Body::Block(block) = &query.body { Some(&**block) } else { None };
            let mut empty = self.text(Span::new(span.start, selected.start), &[]);
            empty.append(&self.probe(&query, block));
            let (table, verb) = (syntax.name(name.table()).into_owned(), verb.map_or("INSERT", |(_, verb)| verb));
            using.creation = Some(Creation { table, empty, verb, width });
        }
        let plan =
            self.change_temporary(selected, Clauses::default(), Block { subqueries: vec![query], ..Block::default() })?;
        Ok(DataPlan { relay: self.whole_text(span, &[]), ..plan })
    }

    /// An INSERT or REPLACE, from what follows its table.
    pub(super) fn insert_temporary(&mut self, span: Span, name: TableName) -> Result<DataPlan, SqlError> {
        let (syntax, mut block, mut at) = (self.syntax, Block::default(), name.0.end);
        self.analysis.qualify_temporary(name)?;
        self.screen(span.starting_at(at))?;
        if let Some(list) = syntax.inside(at).filter(|&list| !syntax.is_query(list)) {
            at = list.end + 1;
        }
        let tail = span.starting_at(at);
        let upsert = syntax.outer(tail).find(|&at| syntax.after(at, &["ON", "DUPLICATE", "KEY", "UPDATE"]).is_some());
        let body = Span::new(at, upsert.unwrap_or(span.end));
        let mut values: Vec<Span> = syntax.list(span.starting_at(body.end + 4)).collect();
        if syntax.is_any(at, &["VALUES", "VALUE", "SET"]) {
            let list = Span::new(at + 1, syntax.find(body, &["AS"]).unwrap_or(body.end));
            values.extend(syntax.list(list));
        } else {
            block.subqueries.push(self.analysis.query(body)?);
        }
        // A row or an assignment reads as an expression.
        let has_names = |value: &Span| value.range().any(|at| syntax.is_name(at) && !syntax.is(at, "NULL"));
        for value in values.into_iter().filter(has_names) {
            let mut bound = self.analysis.bind_alone(syntax.assignment(value).map_or(value, |(_, value)| value))?;
            block.subqueries.append(&mut bound.subqueries);
            block.uses.append(&mut bound.uses);
        }
        let plan = self.change_temporary(span, Clauses::default(), block)?;
        // The server then tells whether it has generated an id.
        self.assigned.sets_id = true;
        Ok(plan)
    }

    /// For a statement that changes nothing but temporary tables. As on one server, it locks the rows that it reads.
    pub(super) fn change_temporary(
        &mut self,
        span: Span,
        clauses: Clauses,
        block: Block,
    ) -> Result<DataPlan, SqlError> {
        let (access, spread) = match self.reads_other_tables() {
            true => {
                let gather = self.gather_around(span, clauses, block, Some(&Staging::default()))?;
                (Access::LockingRead, Spread::Finish(Box::new(gather)))
            }
            false => (Access::PrimaryRead, Spread::Refused(unsupported("this change"))),
        };
        Ok(self.data_plan(span, access, spread))
    }

    fn reads_other_tables(&self) -> bool {
        self.analysis.sources.iter().any(|source| source.table().is_some())
    }

    pub(super) fn place_temporary(&self, action: &mut Action) -> Result<(), SqlError> {
        let plan = match action {
            _ if !self.analysis.names_temporary => return Ok(()),
            Action::Data(plan) => plan,
            _ => return Err(unsupported("a temporary table in this kind of statement")),
        };
        if plan.stored_call.is_some() || matches!(plan.inspection.take().as_deref(), Some(Inspection::Fetching(_))) {
            let cause = "a temporary table cannot be used with a stored routine, or with figures of all shards";
            return Err(refusal::because(cause, "use two statements"));
        }
        let is_alone = !self.reads_other_tables() && plan.file.is_none();
        plan.temporary.get_or_insert_default().is_alone |= is_alone;
        plan.is_lookup = false;
        Ok(())
    }
}
