//! SET.

use rhumb_rules::{Consistency, choice_named};
use rhumb_wire::SqlError;

use super::reach::is_servers_own;
use super::screen::system_variable;
use super::{Builder, transaction, unsupported};
use crate::analysis::Block;
use crate::plan::{AUTOCOMMIT_VALUE, Action, ISOLATION_LEVELS, SetPlan, Setting, TransactionStep};
use crate::text::{Edit, Kind, Span, Template};
use crate::{Flavor, refusal};

const CHARACTER_SET: [&str; 3] = ["character_set_client", "character_set_results", "collation_connection"];
/// Their effect would outlast a statement in ways that Rhumb does not track, or would reach beyond the session.
const REFUSED: &[&str] = &[
    "binlog_format",
    "completion_type",
    "default_storage_engine",
    "default_tmp_storage_engine",
    "enforce_storage_engine",
    "insert_id",
    "resultset_metadata",
    "server_id",
    "skip_replication",
    "sql_auto_is_null",
    "sql_log_off",
    "storage_engine",
];
const REFUSED_PREFIXES: &[&str] =
    &["binlog_", "debug", "gtid_", "pseudo_", "rand_seed", "wsrep_", "profiling", "optimizer_trace"];

impl Builder<'_, '_> {
    pub(super) fn set(&mut self, span: Span) -> Result<Action, SqlError> {
        let syntax = self.syntax;
        let mut plan =
            SetPlan { statement: None, changes: Vec::new(), numbers: Vec::new(), autocommit: None, consistency: None };
        let body = span.starting_at(span.start + 1);
        if syntax.is_any(body.start, &["SESSION", "LOCAL"]) && syntax.is(body.start + 1, "TRANSACTION") {
            let traits = transaction::characteristics(syntax, body.starting_at(body.start + 2))?;
            let names = [traits.isolation.map(|_| "tx_isolation"), traits.read_only.map(|_| "tx_read_only")];
            plan.changes = names.into_iter().flatten().map(|name| self.canonical(name)).collect();
            plan.statement = Some(self.text(span, &[]));
            return Ok(Action::Set(plan));
        }
        if syntax.is(body.start, "STATEMENT") && syntax.dialect.flavor == Flavor::MariaDb {
            return self.set_for_statement(body.starting_at(body.start + 1), plan);
        } else if let Some(step) = self.next_transaction(body) {
            return Ok(Action::Transaction(step));
        }
        self.set_items(span, body, plan)
    }

    fn set_for_statement(&mut self, rest: Span, plan: SetPlan) -> Result<Action, SqlError> {
        let syntax = self.syntax;
        let end = syntax.find(rest, &["FOR"]).filter(|end| end + 1 < rest.end).ok_or_else(|| syntax.fault(rest.end))?;
        let (items, statement) = (Span::new(rest.start, end), rest.starting_at(end + 1));
        let is_lasting = |setting: &Setting| match setting {
            Setting::System(name) => !crate::IDLE_LIMITS.contains(&name.as_str()) && name != "last_insert_id",
            Setting::User(_) => false,
        };
        let mut plan = match self.set_items(items, items, plan)? {
            Action::Set(plan @ SetPlan { autocommit: None, .. }) if plan.changes.iter().all(is_lasting) => plan,
            _ => return Err(refusal::because("SET STATEMENT cannot set this", "use SET before the statement")),
        };
        if syntax.is(statement.start, "SET") {
            return Err(unsupported("SET STATEMENT before a SET"));
        }
        // MariaDB's drivers send their query time-outs so.
        let is_time_limit = items.len() == 3 && syntax.is(items.start, "max_statement_time");
        plan.numbers.extend(Some(end - 1).filter(|&at| is_time_limit && syntax.kind(at).is_some_and(Kind::is_number)));
        Ok(Action::Within(plan, Box::new(self.action(statement)?)))
    }

    /// `SET @@transaction_isolation = 'READ-COMMITTED'`, which without SESSION is for the next transaction only.
    fn next_transaction(&mut self, item: Span) -> Option<TransactionStep> {
        let (syntax, value) = (self.syntax, item.starting_at(item.start + 2));
        let (None, name) = system_variable(&syntax.name(item.start)) else { return None };
        if syntax.kind(item.start) != Some(Kind::SystemVariable) || !syntax.is(item.start + 1, "=") || value.len() != 1
        {
            return None;
        }
        let text = syntax.name(value.start).to_uppercase().replace('-', " ");
        let (isolation, read_only) = match name.strip_prefix("tx_").or(name.strip_prefix("transaction_"))? {
            "isolation" => (Some(ISOLATION_LEVELS.into_iter().find(|level| *level == text)?), None),
            "read_only" if text != "DEFAULT" => (None, Some(self.switch(value)?)),
            _ => return None,
        };
        self.fix(value);
        Some(TransactionStep::Prepare { isolation, read_only })
    }

    fn set_items(&mut self, span: Span, body: Span, mut plan: SetPlan) -> Result<Action, SqlError> {
        let (syntax, mut kept, mut block) = (self.syntax, Vec::new(), Block::default());
        for item in syntax.list(body) {
            let changes = self.set_item(item, &mut plan, &mut block)?;
            kept.extend((!changes.is_empty()).then_some(item));
            plan.changes.extend(changes);
        }
        let needs_route = !self.analysis.sources.is_empty()
            || !self.lock_calls.is_empty()
            || self.stored_call.is_some()
            || !self.assigned.is_empty();
        if needs_route && syntax.list(body).all(|item| syntax.kind(item.start) == Some(Kind::UserVariable)) {
            self.assigned.at_end = plan.changes;
            let values: Vec<Span> = kept.iter().map(|item| item.starting_at(item.start + 2)).collect();
            return Ok(Action::Data(Box::new(self.values_plan(span, &values, block))));
        } else if !self.analysis.sources.is_empty() {
            return Err(refusal::because("a SET of system variables cannot read tables", "set a user variable first"));
        } else if body.is_empty() {
            return Err(syntax.fault(span.end));
        }
        for item in kept {
            let statement = plan.statement.as_mut().map(|statement| statement.push(", "));
            match statement {
                Some(statement) => statement,
                None => plan.statement.insert(Template::from("SET ")),
            }
            .append(&self.text(item, &[]));
        }
        Ok(Action::Set(plan))
    }

    /// The variables that one assignment changes on a server.
    fn set_item(&mut self, item: Span, plan: &mut SetPlan, block: &mut Block) -> Result<Vec<Setting>, SqlError> {
        let syntax = self.syntax;
        if syntax.is_any(item.start, &["NAMES", "CHARSET", "CHARACTER", "CHAR"]) {
            return match syntax.find(item, &["("]) {
                Some(at) => Err(syntax.fault(at)),
                None => Ok(CHARACTER_SET.map(|name| self.canonical(name)).into()),
            };
        } else if syntax.is_any(
            item.start,
            &["GLOBAL", "PERSIST", "PERSIST_ONLY", "PASSWORD", "ROLE", "DEFAULT", "STATEMENT", "RESOURCE"],
        ) {
            return Err(unsupported(&format!("SET {}", syntax.name(item.start).to_uppercase())));
        }
        let at = syntax.skip_any(item.start, &["SESSION", "LOCAL"]);
        let value = item.starting_at(at + 2);
        if !syntax.is_any(at + 1, &["=", ":="]) || value.is_empty() {
            return Err(syntax.fault(at));
        }
        self.screen(value)?;
        if value.len() > 1 {
            block.subqueries.append(&mut self.analysis.bind_alone(value)?.subqueries);
        }
        if syntax.kind(at) == Some(Kind::UserVariable) {
            return Ok(vec![Setting::User(self.user_variable(at)?)]);
        }
        let (scope, name) = system_variable(&syntax.name(at));
        let is_for_next_transaction = scope.is_none()
            && syntax.kind(at) == Some(Kind::SystemVariable)
            && ["tx_isolation", "tx_read_only", "transaction_isolation", "transaction_read_only"]
                .contains(&name.as_str());
        if scope.as_deref().is_some_and(|scope| !["session", "local"].contains(&scope)) {
            return Err(unsupported("SET GLOBAL"));
        } else if is_for_next_transaction {
            return Err(refusal::because(
                format!("SET @@{name} must stand alone, with a plain value"),
                "or use SET TRANSACTION or SET SESSION TRANSACTION",
            ));
        } else if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return Err(syntax.fault(at));
        }
        let switch = self.switch(value);
        if name == "autocommit" {
            self.fix(value);
            plan.autocommit = switch;
            if switch.is_some() {
                return Ok(Vec::new());
            }
            let with = format!(" @{AUTOCOMMIT_VALUE} ").as_str().into();
            self.analysis.edits.push(Edit { span: Span::new(item.start, at + 1), with });
            return Ok(vec![Setting::User(AUTOCOMMIT_VALUE.to_owned())]);
        } else if name == "rhumb_consistency" {
            self.fix(value);
            let text: String = value.range().map(|at| syntax.name(at)).collect();
            let level = choice_named(&Consistency::NAMES, &text);
            if level.is_none() && !text.eq_ignore_ascii_case("DEFAULT") {
                let message = format!(
                    "Variable '{name}' can't be set to the value of '{text:.64}'; use 'fresh', 'own-writes' or 'eventual'"
                );
                return Err(SqlError::new(1231, b"42000", message));
            }
            plan.consistency = Some(level);
            return Ok(Vec::new());
        } else if name == "sql_auto_is_null" && switch == Some(false)
            || name.ends_with("storage_engine")
                && value.len() == 1
                && syntax.name(value.start).eq_ignore_ascii_case("InnoDB")
        {
            self.fix(value);
        } else if self.keeps_default(&name, value) {
            self.fix(value);
            return Ok(Vec::new());
        } else if is_servers_own(&name) {
            return Err(refusal::because(format!("{name} cannot be set"), "it reaches beyond the database"));
        } else if name == "sql_log_bin" {
            let mend = "leave it out, and make dumps with --set-gtid-purged=OFF";
            return Err(refusal::because("sql_log_bin cannot be set, as replicas would miss the writes", mend));
        } else if REFUSED.contains(&name.as_str()) || REFUSED_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            return Err(refusal::because(
                format!("{name} cannot be set"),
                "server connections are shared between clients",
            ));
        }
        // Setting the first also sets the second.
        let linked = (name == "max_join_size").then_some("sql_big_selects");
        Ok([&*name].into_iter().chain(linked).map(|name| self.canonical(name)).collect())
    }

    /// Whether a variable that cannot be changed is only given the value that it has.
    fn keeps_default(&self, name: &str, value: Span) -> bool {
        let is = |word: &str| value.len() == 1 && self.syntax.name(value.start).eq_ignore_ascii_case(word);
        match name {
            "sql_log_bin" => self.switch(value) == Some(true),
            "profiling" => is("DEFAULT") || self.switch(value) == Some(false),
            "completion_type" => is("DEFAULT") || is("0") || is("NO_CHAIN"),
            _ => is("DEFAULT") && REFUSED.contains(&name),
        }
    }

    /// Its name as a [`Setting`] has it.
    pub(super) fn user_variable(&self, at: usize) -> Result<String, SqlError> {
        match Setting::user(self.syntax.name(at)[1..].trim_matches(['`', '\'', '"'])) {
            Some(Setting::User(name)) => Ok(name),
            _ => Err(refusal::because("the variable's name has quotes or non-ASCII letters", "choose a plainer one")),
        }
    }

    fn switch(&self, value: Span) -> Option<bool> {
        match self.syntax.name(value.start).to_uppercase().as_str() {
            _ if value.len() > 1 => None,
            "1" | "ON" | "TRUE" | "DEFAULT" => Some(true),
            "0" | "OFF" | "FALSE" => Some(false),
            _ => None,
        }
    }

    /// One name for variables that are the same, or that change together.
    fn canonical(&self, name: &str) -> Setting {
        let has_old_names = self.syntax.dialect.flavor == Flavor::MariaDb;
        let name = match name {
            "identity" => "last_insert_id",
            "character_set_connection" => "collation_connection",
            "character_set_server" => "collation_server",
            "character_set_database" => "collation_database",
            "tx_isolation" | "transaction_isolation" => {
                if has_old_names {
                    "tx_isolation"
                } else {
                    "transaction_isolation"
                }
            }
            "tx_read_only" | "transaction_read_only" => {
                if has_old_names {
                    "tx_read_only"
                } else {
                    "transaction_read_only"
                }
            }
            name => name,
        };
        Setting::System(name.to_owned())
    }
}
