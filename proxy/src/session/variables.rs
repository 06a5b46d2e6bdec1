//! SET. A server checks and computes the values; they are then read back, and kept with the client.

use std::sync::Arc;
use std::time::Duration;

use rhumb_planner::{
    AUTOCOMMIT_VALUE, Action, Charset, Dialect, Hints, IDLE_LIMITS, Outgoing, SetPlan, Setting, Target, quote_string,
    refusal,
};
use rhumb_wire::{Capabilities, Done, SqlError};

use super::Session;
use super::named::as_parameter;
use crate::backend::{Connection, Settings};
use crate::cluster::Profile;
use crate::exec::{Request, check_size};
use crate::failure::Failure;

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
        ("character_set_results", &format!("{charset} COLLATE {collation}")),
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
    let charset = |name: Option<&str>| {
        let name = name.unwrap_or("binary");
        let unreadable =
            || refusal::because(format!("the character set {name} is not supported for connections"), "use utf8mb4");
        Charset::named(name).ok_or_else(unreadable)
    };
    let charset = charset(settings.results_charset()).and(charset(text("character_set_client")))?;
    let sql_mode = settings.sql_mode(&profile.sql_mode);
    if let Some(mode) = sql_mode.split(',').find(|mode| ["ORACLE", "MSSQL", "EMPTY_STRING_IS_NULL"].contains(mode)) {
        return Err(refusal::because(format!("the SQL mode {mode} is not supported"), "leave it out"));
    }
    let keeps_unicode =
        charset == Charset::Utf8 && text("collation_connection").is_some_and(|collation| collation.starts_with("utf8"));
    Ok(Dialect { charset, keeps_unicode, ..profile.dialect.with_sql_mode(sql_mode) })
}

impl Session {
    pub(super) async fn set(&mut self, plan: &SetPlan, request: &Request<'_>) -> Result<Done, Failure> {
        let (mut done, mut autocommit) = (Done::default(), None);
        if let Some(template) = &plan.statement {
            let (snapshot, executor, mut outgoing) =
                (self.executor.snapshot.clone(), &mut self.executor, Outgoing::default());
            executor.transaction.check_alive()?;
            let is_of_transactions = |name: &str| name.ends_with("_isolation") || name.ends_with("_read_only");
            if plan.changes.iter().any(|setting| matches!(setting, Setting::System(name) if is_of_transactions(name))) {
                executor.fix_characteristics();
            }
            template.render(&request.statement, &Target::new(None, 0, &executor.values), &mut outgoing);
            let (group, mut lease) = executor.lease_for_values(&snapshot).await?;
            let outcome = self.assign(&mut lease, &outgoing, plan, request).await;
            self.executor.transaction.take_back(group, lease);
            (done, autocommit) = outcome?;
        }
        if let Some(consistency) = plan.consistency {
            self.consistency = consistency;
            self.follow_account();
        }
        if let Some(autocommit) = plan.autocommit.or(autocommit) {
            if autocommit && !self.executor.values.autocommit {
                self.executor.transaction.commit().await?;
            }
            self.executor.values.autocommit = autocommit;
        }
        Ok(done)
    }

    /// SET STATEMENT.
    pub(super) async fn act_within(
        &mut self,
        plan: &SetPlan,
        action: &Action,
        request: &Request<'_>,
        (hints, pin): (Hints, Hints),
    ) -> Result<(), Failure> {
        let (settings, dialect, consistency) = (self.executor.settings.clone(), self.dialect, self.consistency);
        let outcome = async {
            match plan.plain(&request.statement) {
                Some(changes) => self.executor.settings = settings.with(changes),
                None => drop(self.set(plan, request).await?),
            }
            if self.dialect != dialect {
                return Err(refusal::because("SET STATEMENT would change how SQL is read", "use SET before it").into());
            }
            self.act(action, request.statement, hints, pin, request.protocol).await
        };
        let outcome = outcome.await;
        (self.executor.settings, self.consistency) =
            (self.executor.settings.restored(&plan.changes, &settings), consistency);
        self.follow_account();
        self.set_dialect(dialect);
        outcome
    }

    /// Returns any value for `autocommit` too.
    async fn assign(
        &mut self,
        connection: &mut Connection,
        outgoing: &Outgoing,
        plan: &SetPlan,
        request: &Request<'_>,
    ) -> Result<(Done, Option<bool>), Failure> {
        connection.send(&[outgoing], request.protocol, request.statement.parameters).await?;
        let done = connection.outcome().await?;
        self.executor.forget_warnings(done.warnings > 0);
        let outcome = async {
            if done.warnings > 0 {
                self.executor.fetch_warnings(connection, None).await?;
            }
            self.read_back(connection, &plan.changes).await
        };
        // It may have a character set that Rhumb cannot read.
        outcome.await.map(|autocommit| (done, autocommit)).inspect_err(|_| connection.discard())
    }

    async fn read_back(&mut self, connection: &mut Connection, changes: &[Setting]) -> Result<Option<bool>, Failure> {
        let (mut values, mut autocommit, mut kept) = (self.executor.values.clone(), None, Vec::new());
        let profile = self.executor.snapshot.profile.clone();
        for (setting, value) in connection.read_variables(changes, &profile.collations).await? {
            match &setting {
                Setting::User(name) if name == AUTOCOMMIT_VALUE => autocommit = Some(switch(&value)?),
                Setting::System(name) if name == "last_insert_id" => {
                    // It has no default to go back to, and a statement that could see it is lent the client's.
                    connection.assume(connection.settings().restored(&[setting], &Settings::default()));
                    values.last_insert_id = value.parse().unwrap_or(0);
                }
                // The clock runs again after a value of 0.
                Setting::System(name) if name == "timestamp" => {
                    let later = connection.read_variables(std::slice::from_ref(&setting), &profile.collations).await?;
                    connection.doubt(std::slice::from_ref(&setting));
                    kept.push((setting, if later[0].1 == value { value } else { "DEFAULT".to_owned() }));
                }
                Setting::System(name) => match IDLE_LIMITS.iter().position(|limit| limit == name) {
                    Some(number) => values.idle_limits[number] = value.parse().ok(),
                    None => kept.push((setting, value)),
                },
                Setting::User(_) => kept.push((setting, value)),
            }
        }
        let has_own = kept.len() < changes.len();
        let settings = self.executor.settings.with(kept);
        let dialect = dialect_of(&settings, &profile)?;
        check_size(&settings)?;
        if has_own {
            let autocommit = connection.has_autocommit();
            connection.configure(&settings, autocommit).await?;
        } else if connection.has_settings(&settings) {
            connection.assume(settings.clone());
        }
        (self.executor.settings, self.executor.values) = (settings, values);
        self.set_dialect(dialect);
        self.follow_idle_limits();
        Ok(autocommit)
    }

    /// A client that stops reading holds its locks just as one that stops sending.
    pub(super) fn follow_idle_limits(&mut self) {
        let executor = &mut self.executor;
        let own = executor.settings.system("net_write_timeout").and_then(|seconds| seconds.parse().ok());
        let seconds = own.or(executor.values.idle_limits[0]);
        executor.client.socket.patience = seconds.map(|seconds| Duration::from_secs(seconds.into()));
    }

    /// How long the client may now take to send a command.
    #[inline]
    pub(super) fn idle_limit(&self) -> Option<Duration> {
        let (transaction, [wait, any, reading, writing]) =
            (&self.executor.transaction, self.executor.values.idle_limits);
        let own = || if transaction.has_written() { writing } else { reading };
        let of_transaction = transaction.is_open().then(|| [own(), any].into_iter().flatten().find(|&limit| limit > 0));
        of_transaction.flatten().or(wait).map(|seconds| Duration::from_secs(seconds.into()))
    }
}

fn switch(literal: &str) -> Result<bool, SqlError> {
    match as_parameter(literal).to_ascii_uppercase().as_str() {
        "1" | "'ON'" => Ok(true),
        "0" | "'OFF'" => Ok(false),
        _ => Err(SqlError::new(1231, b"42000", "Variable 'autocommit' can't be set to this value; use 0 or 1")),
    }
}
