//! SHOW, DESCRIBE and EXPLAIN.

use rhumb_rules::TableRule;
use rhumb_wire::SqlError;

use super::{Builder, inspect, unsupported};
use crate::Filled;
use crate::plan::{Access, Action, DataPlan, Inspection, Show, Spread};
use crate::refusal;
use crate::text::{Edit, Piece, Span};

/// What every server answers alike, and without naming a schema or another session.
const OF_THE_SERVER: &[&str] =
    &["VARIABLES", "STATUS", "COLLATION", "CHARSET", "CHARACTER", "CHAR", "ENGINES", "PLUGINS", "PRIVILEGES"];
const ROUTINES: &[&str] = &["FUNCTION", "PROCEDURE", "PACKAGE"];

impl Builder<'_, '_> {
    pub(super) fn show(&mut self, span: Span) -> Result<Action, SqlError> {
        let syntax = self.syntax;
        if !syntax.is(span.start, "SHOW") {
            return self.describe(span);
        }
        let at = syntax.skip_any(span.start + 1, &["FULL", "EXTENDED", "GLOBAL", "SESSION", "LOCAL", "STORAGE"]);
        let (is_last, rest) = (at + 1 == span.end, span.starting_at(at + 1));
        if syntax.is_any(at, &["DATABASES", "SCHEMAS"]) && is_last {
            Ok(Action::Show(Show::Databases))
        } else if syntax.is_any(at, &["DATABASES", "SCHEMAS"]) {
            self.list_all(&inspect::DATABASES, None, rest)
        } else if syntax.is(at, "SHARDS") {
            self.show_shards(span.starting_at(at + 1))
        } else if syntax.is(at, "TABLES") {
            self.list_database(if syntax.is(at - 1, "FULL") { &inspect::FULL_TABLES } else { &inspect::TABLES }, rest)
        } else if let Some(rest) = syntax.after(at, &["TABLE", "STATUS"]) {
            self.list_database(&inspect::TABLE_STATUS, span.starting_at(rest))
        } else if syntax.is_any(at, &["TRIGGERS", "EVENTS"]) {
            self.list_database(if syntax.is(at, "EVENTS") { &inspect::EVENTS } else { &inspect::TRIGGERS }, rest)
        } else if let Some(status) = syntax.find(rest, &["STATUS"]).filter(|&status| status <= at + 2)
            && syntax.is_any(at, ROUTINES)
        {
            let kind: Vec<_> = (at..status).map(|at| syntax.name(at).to_uppercase()).collect();
            self.list_all(&inspect::ROUTINES, Some(&kind.join(" ")), span.starting_at(status + 1))
        } else if syntax.is_any(at, &["COLUMNS", "FIELDS", "INDEX", "INDEXES", "KEYS"]) {
            self.show_table(span, at + 2)
        } else if syntax.is(at, "CREATE") {
            self.show_definition(span, at + 1)
        } else if syntax.is_any(at, OF_THE_SERVER) {
            self.screen(span.starting_at(at))?;
            self.effects.lists_variables = syntax.is(at, "VARIABLES");
            if syntax.is_any(at, &["VARIABLES", "STATUS"]) {
                self.hide_variables(span.starting_at(at + 1))?;
            }
            Ok(Action::Data(Box::new(self.relayed(span))))
        } else {
            Err(unsupported(&format!("this form of SHOW {}", syntax.name(at).to_uppercase())))
        }
    }

    fn describe(&mut self, span: Span) -> Result<Action, SqlError> {
        let syntax = self.syntax;
        let at = syntax.skip_any(span.start + 1, &["EXTENDED", "PARTITIONS"]);
        let at = syntax.after(at, &["FORMAT", "="]).map_or(at, |format| format + 1);
        if syntax.is_any(at, &["ANALYZE", "FOR", "LOAD"]) {
            return Err(unsupported(&format!("EXPLAIN {}", syntax.name(at).to_uppercase())));
        }
        let Some(explained) = self.data(span.starting_at(at))? else { return self.show_table(span, at) };
        let mend = "use EXPLAIN ROUTE, name one key, or name a shard with /*rhumb:shard=0*/";
        let spread = Spread::Refused(refusal::because("each of several shards has its own query plan", mend));
        let relay = self.whole_text(span, &[]);
        Ok(Action::Data(Box::new(DataPlan {
            access: Access::PrimaryRead,
            is_lookup: false,
            named_locks: None,
            numbering: None,
            rehearsal: None,
            needs_rehearsal: false,
            writes_copies: false,
            key_checks: Vec::new(),
            relay,
            spread,
            ..explained
        })))
    }

    fn show_shards(&mut self, rest: Span) -> Result<Action, SqlError> {
        let syntax = self.syntax;
        let name = syntax.is_any(rest.start, &["FROM", "IN"]).then(|| syntax.table_name(rest.start + 1)).transpose()?;
        syntax.expect_end(name.map_or(rest.start, |name| name.0.end), rest)?;
        let catalog = self.analysis.database(name.and_then(|name| name.database()))?;
        let shards = match name {
            Some(name) => {
                self.analysis.lone_table(name)?;
                match catalog.rule(&syntax.name(name.table())) {
                    Some(TableRule::Sharded { sharding, .. }) => sharding.homes().to_vec(),
                    Some(&TableRule::Whole(shard)) => vec![shard],
                    Some(TableRule::Broadcast) | None => vec![0],
                }
            }
            None => (0..catalog.rules.shards()).collect(),
        };
        let table = name.map(|name| syntax.name(name.table()).into_owned());
        Ok(Action::Show(Show::Shards { catalog, shards, table }))
    }

    fn show_definition(&mut self, span: Span, kind: usize) -> Result<Action, SqlError> {
        let (syntax, mut numbered) = (self.syntax, None);
        let is_of_database = syntax.is_any(kind, &["DATABASE", "SCHEMA"]);
        if is_of_database {
            let name = syntax.after(kind + 1, &["IF", "NOT", "EXISTS"]).unwrap_or(kind + 1);
            syntax.expect_end(name + 1, span)?;
            self.analysis.database(Some(name))?;
            self.analysis.edits.push(Edit { span: Span::one(name), with: [" ".into(), Piece::Schema].into() });
        } else if syntax.is_any(kind, &["TABLE", "VIEW", "TRIGGER", "EVENT", "FUNCTION", "PROCEDURE"]) {
            let name = syntax.table_name(kind + 1)?;
            syntax.expect_end(name.0.end, span)?;
            let (catalog, name) = (self.analysis.qualify(name)?, syntax.name(name.table()));
            let table = catalog.table(&name).filter(|_| syntax.is(kind, "TABLE") && catalog.rule(&name).is_some());
            let mut columns = table.iter().flat_map(|table| &table.columns);
            numbered = columns.any(|column| column.filled == Filled::AutoIncrement).then(|| name.into_owned());
        } else {
            return Err(unsupported(&format!("SHOW CREATE {}", syntax.name(kind).to_uppercase())));
        }
        let inspection =
            Some(Box::new(if is_of_database { Inspection::Database } else { Inspection::Definition { numbered } }));
        Ok(Action::Data(Box::new(DataPlan { inspection, ..self.relayed(span) })))
    }

    fn show_table(&mut self, span: Span, at: usize) -> Result<Action, SqlError> {
        let syntax = self.syntax;
        let name = syntax.table_name(at)?;
        let (mut end, mut database) = (name.0.end, name.database());
        if self.analysis.is_of_dictionary(name) && !syntax.is_any(end, &["FROM", "IN"]) {
            self.analysis.view(&syntax.name(name.table()))?;
            self.screen(span.starting_at(end))?;
            return Ok(Action::Data(Box::new(self.relayed(span))));
        } else if syntax.is_any(end, &["FROM", "IN"]) {
            database = Some(end + 1);
            self.analysis.edits.push(Edit { span: Span::new(end, end + 2), with: " ".into() });
            end += 2;
        }
        self.screen(span.starting_at(end))?;
        self.analysis.qualify_in(database, name)?;
        let inspection =
            syntax.is_any(at.saturating_sub(2), &["INDEX", "INDEXES", "KEYS"]).then(|| Box::new(Inspection::Keys));
        Ok(Action::Data(Box::new(DataPlan { inspection, ..self.relayed(span) })))
    }

    /// Shard 0 has every table, and so answers for all, also in a pinned session.
    pub(super) fn relayed(&self, span: Span) -> DataPlan {
        let plan = self.data_plan(span, Access::PrimaryRead, Spread::Refused(unsupported("SHOW across shards")));
        DataPlan { is_about_schema: plan.catalog.is_some(), ..plan }
    }
}
