//! SET. A server checks and computes the values; they are then read back, and kept with the client.

use std::sync::Arc;

use rhumb_planner::{Access, Dialect, Outgoing, SetPlan, Setting, Target, quote_name, quote_string, refusal};
use rhumb_wire::{BINARY_CHARSET, Capabilities, Done, SqlError, column_flag, column_type};

use super::Session;
use crate::backend::{Connection, Settings, Table};
use crate::cluster::Profile;
use crate::exec::Request;
use crate::failure::Failure;

/// In these, a byte of a longer character can look like a quote or a backslash.
const AMBIGUOUS_CHARSETS: [&str; 10] =
    ["big5", "cp932", "gb18030", "gbk", "sjis", "swe7", "ucs2", "utf16", "utf16le", "utf32"];
const MOST_VARIABLE_BYTES: usize = 16 << 20;
/// What is read back of each variable: its value, bytes, character set and collation.
const FACETS: usize = 4;

/// A new session's settings. A collation that the server does not know gives the default, as it does there.
pub fn initial(
    profile: &Profile,
    collation: u16,
    capabilities: Capabilities,
) -> Result<(Arc<Settings>, Dialect), SqlError> {
    let known =
        [collation, profile.identity.collation.into()].into_iter().find_map(|number| profile.collations.get(&number));
    let (charset, collation) =
        known.map_or(("utf8mb4", "utf8mb4_general_ci"), |(charset, collation)| (charset, collation));
    let (charset, collation) = (quote_string(charset.as_bytes()), quote_string(collation.as_bytes()));
    let names = [
        ("character_set_client", &*charset),
        ("character_set_results", &charset),
        ("collation_connection", &collation),
    ];
    // The mode is always set: a server whose default had changed would read strings otherwise than Rhumb does.
    let extra = if capabilities.contains(Capabilities::CLIENT_IGNORE_SPACE) { "IGNORE_SPACE," } else { "" };
    let sql_mode = quote_string(format!("{extra}{}", profile.sql_mode).trim_end_matches(',').as_bytes());
    let settings = Settings::default().with_system(names).with_system([("sql_mode", &sql_mode)]);
    dialect_of(&settings, profile).map(|dialect| (settings, dialect))
}

fn dialect_of(settings: &Settings, profile: &Profile) -> Result<Dialect, SqlError> {
    let text = |name| settings.system(name).map(|literal| literal.trim_matches('\''));
    let mut charsets = ["character_set_client", "character_set_results"].into_iter().filter_map(text);
    if let Some(charset) = charsets.find(|charset| AMBIGUOUS_CHARSETS.contains(charset)) {
        return Err(refusal::because(
            format!("the character set {charset} is not supported for connections"),
            "use utf8mb4",
        ));
    }
    let sql_mode = settings.sql_mode(&profile.sql_mode);
    if let Some(mode) = sql_mode.split(',').find(|mode| ["ORACLE", "MSSQL", "EMPTY_STRING_IS_NULL"].contains(mode)) {
        return Err(refusal::because(format!("the SQL mode {mode} is not supported"), "leave it out"));
    }
    let is_utf8 = text("character_set_client").is_some_and(|charset| charset.starts_with("utf8"));
    let keeps_unicode = is_utf8 && text("collation_connection").is_some_and(|collation| collation.starts_with("utf8"));
    Ok(Dialect { is_utf8, keeps_unicode, ..profile.dialect.with_sql_mode(sql_mode) })
}

impl Session {
    pub(super) async fn set(&mut self, plan: &SetPlan, request: &Request<'_>) -> Result<Done, Failure> {
        let mut done = Done::default();
        if let Some(template) = &plan.statement {
            let (snapshot, executor, mut outgoing) =
                (self.executor.snapshot.clone(), &mut self.executor, Outgoing::default());
            executor.transaction.check_alive()?;
            let is_of_transactions = |name: &str| name.ends_with("_isolation") || name.ends_with("_read_only");
            if plan.changes.iter().any(|setting| matches!(setting, Setting::System(name) if is_of_transactions(name))) {
                executor.fix_characteristics();
            }
            template.render(&request.statement, &Target::new(None, 0, &executor.values), &mut outgoing);
            let (group, _, mut lease) = executor.lease_anywhere(&snapshot, None, Access::PrimaryRead, None).await?;
            let outcome = self.assign(&mut lease, &outgoing, plan, request).await;
            self.executor.transaction.take_back(group, lease);
            done = outcome?;
        }
        if let Some(consistency) = plan.consistency {
            self.consistency = consistency;
            self.follow_account();
        }
        if let Some(autocommit) = plan.autocommit {
            if autocommit && !self.executor.values.autocommit {
                self.executor.transaction.commit().await?;
            }
            self.executor.values.autocommit = autocommit;
        }
        Ok(done)
    }

    async fn assign(
        &mut self,
        connection: &mut Connection,
        outgoing: &Outgoing,
        plan: &SetPlan,
        request: &Request<'_>,
    ) -> Result<Done, Failure> {
        connection.send(&[outgoing], request.protocol, request.statement.parameters).await?;
        let done = connection.outcome().await?;
        let outcome = self.read_back(connection, plan, done.warnings > 0).await;
        // It has variables now that nobody knows of.
        outcome.map(|()| done).inspect_err(|_| connection.discard())
    }

    async fn read_back(
        &mut self,
        connection: &mut Connection,
        plan: &SetPlan,
        has_warnings: bool,
    ) -> Result<(), Failure> {
        self.executor.warnings.clear();
        if has_warnings {
            self.executor.fetch_warnings(connection, None).await?;
        }
        let facets = plan.changes.iter().map(|setting| match setting {
            Setting::System(name) => format!("@@session.{name}, NULL, NULL, NULL"),
            Setting::User(name) => format!("@{0}, HEX(@{0}), CHARSET(@{0}), COLLATION(@{0})", quote_name(name)),
        });
        let values = connection.select(format!("SELECT {} LIMIT 1", facets.collect::<Vec<_>>().join(", "))).await?;
        let changes =
            plan.changes.iter().enumerate().map(|(index, setting)| (setting.clone(), literal(&values, index * FACETS)));
        let settings = self.executor.settings.with(changes);
        let dialect = dialect_of(&settings, &self.executor.snapshot.profile)?;
        if settings.size() > MOST_VARIABLE_BYTES {
            return Err(refusal::because(
                "the session's variables would hold more than 8 MB",
                "pass large values as parameters",
            )
            .into());
        }
        connection.assume(settings.clone());
        self.executor.settings = settings;
        self.set_dialect(dialect);
        Ok(())
    }
}

/// An expression with the value and the type of the variable whose facets start at column `at`.
fn literal(values: &Table, at: usize) -> String {
    let cell = values.rows.first().and_then(|row| row.get(at)?.as_deref());
    let Some((column, bytes)) = values.column(at).zip(cell) else { return "NULL".to_owned() };
    let text = String::from_utf8_lossy(bytes);
    match (column.type_code, values.text(at + 1), values.text(at + 2).zip(values.text(at + 3))) {
        (column_type::DOUBLE, ..) if !text.contains('e') => format!("{text}e0"),
        (column_type::LONGLONG, Some(_), _) if column.flags & column_flag::UNSIGNED != 0 => {
            format!("CAST({text} AS UNSIGNED)")
        }
        (code, ..)
            if column.charset == BINARY_CHARSET
                && (column_type::fixed_width(code).is_some() || code == column_type::DECIMAL) =>
        {
            text.into_owned()
        }
        (_, Some(hex), Some((charset, collation))) => format!("_{charset} x'{hex}' COLLATE {}", quote_name(collation)),
        _ => quote_string(bytes),
    }
}
