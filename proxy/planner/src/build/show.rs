//! SHOW, DESCRIBE and EXPLAIN.

use rhumb_rules::TableRule;
use rhumb_wire::SqlError;

use super::{Builder, unsupported};
use crate::plan::{Access, Action, DataPlan, Show, Spread};
use crate::refusal;
use crate::text::{Edit, Piece, Span, Template};

/// What every server answers alike, and without naming a schema or another session.
const OF_THE_SERVER: &[&str] = &["VARIABLES", "STATUS", "COLLATION", "CHARSET", "CHARACTER", "ENGINES", "PLUGINS"];

impl Builder<'_, '_> {
    pub(super) fn show(&mut self, span: Span) -> Result<Action, SqlError> {
        let syntax = self.syntax;
        if !syntax.is(span.start, "SHOW") {
            return self.describe(span);
        }
        let at = syntax.skip_any(span.start + 1, &["FULL", "EXTENDED", "GLOBAL", "SESSION", "LOCAL", "STORAGE"]);
        let is_last = at + 1 == span.end;
        if syntax.is_any(at, &["DATABASES", "SCHEMAS"]) && is_last {
            Ok(Action::Show(Show::Databases))
        } else if syntax.is_any(at, &["WARNINGS", "ERRORS"]) && is_last {
            Ok(Action::Show(Show::Warnings { only_errors: syntax.is(at, "ERRORS") }))
        } else if syntax.is(at, "SHARDS") {
            self.show_shards(span.starting_at(at + 1))
        } else if syntax.is(at, "TABLES") {
            self.show_tables(span, at + 1)
        } else if syntax.is_any(at, &["COLUMNS", "FIELDS", "INDEX", "INDEXES", "KEYS"])
            || syntax.after(at, &["CREATE", "TABLE"]).is_some()
        {
            self.show_table(span, at + 2)
        } else if syntax.is_any(at, OF_THE_SERVER) {
            self.screen(span.starting_at(at))?;
            Ok(self.relayed(span))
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
        let mend = "use EXPLAIN ROUTE, or name a shard with /*rhumb:shard=0*/";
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
        Ok(Action::Show(Show::Shards { catalog, shards }))
    }

    fn show_tables(&mut self, span: Span, at: usize) -> Result<Action, SqlError> {
        let database = self.syntax.is_any(at, &["FROM", "IN"]).then_some(at + 1);
        let catalog = self.analysis.database(database)?;
        let end = database.map_or(at, |database| database + 1);
        self.screen(span.starting_at(end))?;
        self.analysis
            .edits
            .push(Edit { span: Span::new(at, end), with: [" FROM ".into(), Piece::Schema, " ".into()].into() });
        // The filter must call the column by the name that the shard gives it.
        let column = format!("Tables_in_{}", catalog.name);
        let physical = Template::from(crate::quote_name(&format!("Tables_in_{}", catalog.rules.schema(0))).as_str());
        let mentions =
            span.range().filter(|&at| self.syntax.is_name(at) && self.syntax.name(at).eq_ignore_ascii_case(&column));
        self.analysis.edits.extend(mentions.map(|at| Edit { span: Span::one(at), with: physical.clone() }));
        self.effects.names_schema = true;
        Ok(self.relayed(span))
    }

    fn show_table(&mut self, span: Span, at: usize) -> Result<Action, SqlError> {
        let syntax = self.syntax;
        let name = syntax.table_name(at)?;
        let mut end = name.0.end;
        if syntax.is_any(end, &["FROM", "IN"]) {
            self.analysis.database(Some(end + 1))?;
            self.analysis.edits.push(Edit { span: Span::new(end, end + 2), with: " ".into() });
            end += 2;
        }
        self.screen(span.starting_at(end))?;
        self.analysis.qualify(name)?;
        Ok(self.relayed(span))
    }

    /// Shard 0 has every table, and so answers for all, also in a pinned session.
    fn relayed(&self, span: Span) -> Action {
        let plan = self.data_plan(span, Access::PrimaryRead, Spread::Refused(unsupported("SHOW across shards")));
        Action::Data(Box::new(DataPlan { is_about_schema: plan.catalog.is_some(), ..plan }))
    }
}
