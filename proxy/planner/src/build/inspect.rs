//! Statements that read `information_schema`, and the forms of SHOW that are queries of it.

use rhumb_wire::SqlError;

use super::{Builder, unsupported};
use crate::catalog::same_name;
use crate::dictionary::{View, text};
use crate::plan::{Access, Action, DataPlan, Inspection, Need, Spread, TableNeed};
use crate::text::{Edit, Flavor, Piece, Span, Template};
use crate::{quote_name, refusal};

/// A form of SHOW.
pub(super) struct Listing {
    table: &'static str,
    /// Each as SHOW calls it and as the table does. Those that a server lacks are left out.
    columns: &'static [(&'static str, &'static str)],
    /// The column that LIKE tests.
    subject: &'static str,
    order: &'static str,
}

pub(super) const DATABASES: Listing = Listing {
    table: "SCHEMATA",
    columns: &[("Database", "SCHEMA_NAME")],
    subject: "SCHEMA_NAME",
    order: "CAST(SCHEMA_NAME AS BINARY)",
};
pub(super) const TABLES: Listing = Listing {
    table: "TABLES",
    columns: &[("Tables_in_", "TABLE_NAME")],
    subject: "TABLE_NAME",
    order: "CAST(TABLE_NAME AS BINARY)",
};
pub(super) const FULL_TABLES: Listing =
    Listing { columns: &[("Tables_in_", "TABLE_NAME"), ("Table_type", "TABLE_TYPE")], ..TABLES };
pub(super) const TABLE_STATUS: Listing = Listing {
    columns: &[
        ("Name", "TABLE_NAME"),
        ("Engine", "ENGINE"),
        ("Version", "VERSION"),
        ("Row_format", "ROW_FORMAT"),
        ("Rows", "TABLE_ROWS"),
        ("Avg_row_length", "AVG_ROW_LENGTH"),
        ("Data_length", "DATA_LENGTH"),
        ("Max_data_length", "MAX_DATA_LENGTH"),
        ("Index_length", "INDEX_LENGTH"),
        ("Data_free", "DATA_FREE"),
        ("Auto_increment", "AUTO_INCREMENT"),
        ("Create_time", "CREATE_TIME"),
        ("Update_time", "UPDATE_TIME"),
        ("Check_time", "CHECK_TIME"),
        ("Collation", "TABLE_COLLATION"),
        ("Checksum", "CHECKSUM"),
        ("Create_options", "CREATE_OPTIONS"),
        ("Comment", "TABLE_COMMENT"),
        ("Max_index_length", "MAX_INDEX_LENGTH"),
        ("Temporary", "TEMPORARY"),
    ],
    ..TABLES
};
pub(super) const TRIGGERS: Listing = Listing {
    table: "TRIGGERS",
    columns: &[
        ("Trigger", "TRIGGER_NAME"),
        ("Event", "EVENT_MANIPULATION"),
        ("Table", "EVENT_OBJECT_TABLE"),
        ("Statement", "ACTION_STATEMENT"),
        ("Timing", "ACTION_TIMING"),
        ("Created", "CREATED"),
        ("sql_mode", "SQL_MODE"),
        ("Definer", "DEFINER"),
        ("character_set_client", "CHARACTER_SET_CLIENT"),
        ("collation_connection", "COLLATION_CONNECTION"),
        ("Database Collation", "DATABASE_COLLATION"),
    ],
    subject: "EVENT_OBJECT_TABLE",
    order: "EVENT_OBJECT_TABLE, FIELD(EVENT_MANIPULATION, 'INSERT', 'UPDATE'), ACTION_TIMING = 'AFTER', ACTION_ORDER",
};
pub(super) const EVENTS: Listing = Listing {
    table: "EVENTS",
    columns: &[
        ("Db", "EVENT_SCHEMA"),
        ("Name", "EVENT_NAME"),
        ("Definer", "DEFINER"),
        ("Time zone", "TIME_ZONE"),
        ("Type", "EVENT_TYPE"),
        ("Execute at", "EXECUTE_AT"),
        ("Interval value", "INTERVAL_VALUE"),
        ("Interval field", "INTERVAL_FIELD"),
        ("Starts", "STARTS"),
        ("Ends", "ENDS"),
        ("Status", "STATUS"),
        ("Originator", "ORIGINATOR"),
        ("character_set_client", "CHARACTER_SET_CLIENT"),
        ("collation_connection", "COLLATION_CONNECTION"),
        ("Database Collation", "DATABASE_COLLATION"),
    ],
    subject: "EVENT_NAME",
    order: "EVENT_NAME",
};
pub(super) const ROUTINES: Listing = Listing {
    table: "ROUTINES",
    columns: &[
        ("Db", "ROUTINE_SCHEMA"),
        ("Name", "ROUTINE_NAME"),
        ("Type", "ROUTINE_TYPE"),
        ("Language", "EXTERNAL_LANGUAGE"),
        ("Definer", "DEFINER"),
        ("Modified", "LAST_ALTERED"),
        ("Created", "CREATED"),
        ("Security_type", "SECURITY_TYPE"),
        ("Comment", "ROUTINE_COMMENT"),
        ("character_set_client", "CHARACTER_SET_CLIENT"),
        ("collation_connection", "COLLATION_CONNECTION"),
        ("Database Collation", "DATABASE_COLLATION"),
    ],
    subject: "ROUTINE_NAME",
    order: "ROUTINE_SCHEMA, ROUTINE_NAME",
};

impl Builder<'_, '_> {
    /// Keeps a statement that has named `information_schema` on shard 0, and has it fetch what is elsewhere.
    pub(super) fn confine_inspection(&self, action: &mut Action) -> Result<(), SqlError> {
        let plan = match action {
            _ if self.analysis.mentions.is_empty() => return Ok(()),
            Action::ExplainRoute(explained) => return self.confine_inspection(explained),
            Action::Data(plan) => plan,
            _ => return Err(unsupported("information_schema in this kind of statement")),
        };
        let apart = refusal::because(
            "information_schema is read on shard 0, and the statement needs other shards too",
            "ask for each separately",
        );
        plan.is_about_schema = plan.needs.is_empty() && plan.access != Access::Write;
        plan.needs.push(TableNeed { table: "information_schema".to_owned(), need: Need::Shard(0) });
        plan.rehearsal = plan.rehearsal.take().map(|_| Err(apart.clone()));
        (plan.spread, plan.is_lookup) = (Spread::Refused(apart), false);
        if plan.access == Access::Read {
            plan.access = Access::PrimaryRead;
        }
        plan.inspection = Inspection::fetching(self.analysis.fetches());
        Ok(())
    }

    /// A listing of one database. `rest` may name it before LIKE or WHERE.
    pub(super) fn list_database(&mut self, listing: &Listing, rest: Span) -> Result<Action, SqlError> {
        let database = self.syntax.is_any(rest.start, &["FROM", "IN"]).then_some(rest.start + 1);
        let catalog = self.analysis.database(database)?;
        let view = View::new(listing.table, &catalog, std::slice::from_ref(&catalog), 0)?;
        let view = view.with_totals(|| listing.columns.len() == TABLE_STATUS.columns.len());
        self.list(listing, &view, "TRUE", rest.starting_at(database.map_or(rest.start, |at| at + 1)))
    }

    /// The user's databases, or else their routines of one `kind`.
    pub(super) fn list_all(&mut self, listing: &Listing, kind: Option<&str>, rest: Span) -> Result<Action, SqlError> {
        let view = self.analysis.view(listing.table)?;
        let condition = match kind {
            Some(kind) => format!("ROUTINE_TYPE = {}", text(kind)),
            None => "SCHEMA_NAME <> 'information_schema'".to_owned(),
        };
        self.list(listing, &view, &condition, rest)
    }

    fn list(&mut self, listing: &Listing, view: &View, condition: &str, rest: Span) -> Result<Action, SqlError> {
        let (syntax, filter) = (self.syntax, rest.starting_at(rest.start + 1));
        let database = self.analysis.catalog.as_ref().map_or("", |catalog| &catalog.name);
        let exists = |own: &str| {
            view.names().any(|name| name == own) && (own != "EXTERNAL_LANGUAGE" || syntax.dialect.version / 100 == 804)
        };
        let title = |title: &str| if title.ends_with('_') { format!("{title}{database}") } else { title.to_owned() };
        let columns = listing.columns.iter().filter(|(_, own)| exists(own));
        let mut columns: Vec<_> = columns.map(|&(shown, own)| (title(shown), own)).collect();

        let (test, narrows) = if syntax.is(rest.start, "LIKE") {
            let pattern =
                syntax.string_bytes(filter.start, syntax.dialect).ok_or_else(|| syntax.fault(filter.start))?;
            syntax.expect_end(filter.start + 1, rest)?;
            if listing.columns[0].0.ends_with('_') || listing.table == "SCHEMATA" {
                self.fix(filter);
                columns[0].0 += &format!(" ({})", String::from_utf8_lossy(&pattern));
            }
            let is_of_files = [view.schema_column(), view.table_column()].contains(&Some(listing.subject));
            let is_exact = is_of_files && syntax.dialect.flavor == Flavor::MariaDb && !self.context.folds_case();
            let subject = format!("{} {} LIKE ", listing.subject, if is_exact { "COLLATE utf8mb3_bin" } else { "" });
            (Template::from([subject.as_str().into(), Piece::Tokens(filter)]), is_of_files)
        } else if syntax.is(rest.start, "WHERE") && !filter.is_empty() {
            self.screen(filter)?;
            let rename = |name: &Span| {
                let (_, own) = columns.iter().find(|(shown, _)| same_name(shown, &syntax.name(name.start)))?;
                Some(Edit { span: *name, with: format!(" {} ", quote_name(own)).as_str().into() })
            };
            let renames = syntax
                .expression(filter)?
                .names
                .into_iter()
                .map(|name| rename(&name).ok_or_else(|| refusal::no_such_column(&syntax.name(name.end - 1))));
            let renames = renames.collect::<Result<Vec<_>, _>>()?;
            let key = columns.iter().find(|(_, own)| Some(*own) == view.table_column()).map(|(shown, _)| &**shown);
            let narrows = self.analysis.narrows(filter, columns.iter().map(|(shown, _)| &**shown), &[key]);
            (self.edited(filter, &renames), narrows)
        } else {
            syntax.expect_end(rest.start, rest)?;
            ("TRUE".into(), false)
        };

        let item = |(shown, own): &(String, &str)| format!("{} AS {}", quote_name(own), quote_name(shown));
        let items: Vec<_> = columns.iter().map(item).collect();
        let mut relay = Template::from(format!("SELECT {} FROM", items.join(", ")).as_str());
        relay.append(&view.source()).push(format!("{} WHERE {condition} AND (", quote_name(listing.table)).as_str());
        relay.append(&test).push(format!(") ORDER BY {}", listing.order).as_str());
        let fetches = view.fetches(&"listed".into(), narrows.then_some(test).as_slice());
        Ok(Action::Data(Box::new(DataPlan { relay, inspection: Inspection::fetching(fetches), ..self.relayed(rest) })))
    }
}
