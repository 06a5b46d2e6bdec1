//! Statements about the session itself, which need no shard.

use rhumb_planner::{Operand, Outgoing, SessionStep, Target, quote_name};
use rhumb_wire::{Done, Protocol, SqlError};

use super::Session;
use super::processes::{Activity, Listed};
use crate::exec::{Client, Request};
use crate::failure::Failure;

/// What SHOW PROCESSLIST gives of a statement, without FULL.
const SHORT_TEXT: usize = 100;

type Row = Vec<Option<Vec<u8>>>;

pub(super) fn columns(step: &SessionStep) -> Vec<Vec<u8>> {
    let own = |names: &[&str]| {
        names.iter().map(|name| Client::definition(name, ["Id", "Time", "Code"].contains(name))).collect()
    };
    match step {
        SessionStep::ProcessList { .. } => own(&["Id", "User", "Host", "db", "Command", "Time", "State", "Info"]),
        SessionStep::Warnings { .. } => own(&["Level", "Code", "Message"]),
        SessionStep::WarningCount { only_errors: true } => vec![Client::count_definition("@@session.error_count")],
        SessionStep::WarningCount { .. } => vec![Client::count_definition("@@session.warning_count")],
        SessionStep::Report { report, .. } => super::admin::columns(*report),
        _ => Vec::new(),
    }
}

fn process_row(Listed { id, who, activity, time, text, .. }: Listed, is_full: bool) -> Row {
    let state = if activity == Activity::Sleep { "" } else { "executing" };
    let text = text.map(|text| {
        let most = if is_full { usize::MAX } else { SHORT_TEXT };
        String::from_utf8_lossy(&text).chars().take(most).collect()
    });
    let (command, time) = (format!("{activity:?}"), time.as_secs().to_string());
    [
        Some(id.to_string()),
        Some(who.user),
        Some(who.host),
        who.database,
        Some(command),
        Some(time),
        Some(state.into()),
        text,
    ]
    .map(|cell| cell.map(String::into_bytes))
    .into()
}

impl Session {
    pub(super) async fn take_step(&mut self, step: &SessionStep, request: &Request<'_>) -> Result<(), Failure> {
        let mut done = Done::default();
        match step {
            &SessionStep::ProcessList { is_full } => {
                self.executor.forget_warnings(false);
                return self.list_processes(is_full, request.protocol).await;
            }
            SessionStep::Warnings { only_errors, window } => {
                let is_wanted = |row: &&Row| !only_errors || row.first() == Some(&Some(b"Error".to_vec()));
                let rows = self.executor.warnings.iter().filter(is_wanted);
                let rows: Vec<Row> = rows.skip(window.offset as usize).take(window.count as usize).cloned().collect();
                return self.answer(step, request.protocol, &rows);
            }
            SessionStep::WarningCount { only_errors } => {
                let values = &self.executor.values;
                let count = if *only_errors { values.error_count } else { values.warning_count };
                return self.answer(step, request.protocol, &[vec![Some(count.to_string().into())]]);
            }
            SessionStep::Report { report, window } => {
                let rows = self.report(*report).await?.into_iter().skip(window.offset as usize);
                self.executor.forget_warnings(false);
                return self.answer(step, request.protocol, &rows.take(window.count as usize).collect::<Vec<_>>());
            }
            SessionStep::Order(order) => self.give_order(order).await?,
            SessionStep::Kill { only_query, id } => {
                let id = self.evaluate(id, request).await?.and_then(|id| String::from_utf8(id).ok()?.parse().ok());
                self.kill(id.unwrap_or(0), *only_query).await?;
            }
            SessionStep::Prepare { name, text } => {
                self.named.remove(name);
                let statement = self.prepare_text(text, request).await?;
                self.named.add(name, statement)?;
                done.info = b"Statement prepared".into();
            }
            SessionStep::Execute { name, values } => {
                let statement = self.named.get(name, "EXECUTE")?;
                return self.execute_named(&statement, values, request).await;
            }
            SessionStep::ExecuteImmediate { text, values } => {
                let statement = self.prepare_text(text, request).await?;
                return self.execute_named(&statement, values, request).await;
            }
            SessionStep::Deallocate { name } => {
                self.named.get(name, "DEALLOCATE PREPARE")?;
                self.named.remove(name);
            }
        }
        self.executor.forget_warnings(false);
        self.executor.ok(done);
        Ok(())
    }

    pub(super) async fn list_processes(&mut self, is_full: bool, protocol: Protocol) -> Result<(), Failure> {
        let listed = self.shared.processes.list(Some(&self.user)).await;
        let rows: Vec<Row> = listed.into_iter().map(|listed| process_row(listed, is_full)).collect();
        self.answer(&SessionStep::ProcessList { is_full }, protocol, &rows)
    }

    fn answer(&mut self, step: &SessionStep, protocol: Protocol, rows: &[Row]) -> Result<(), Failure> {
        self.executor.values.row_count = -1;
        self.executor.update_status();
        Ok(self.executor.client.table(protocol, &columns(step), rows)?)
    }

    /// As text in the client's character set.
    pub(super) async fn evaluate(
        &mut self,
        operand: &Operand,
        request: &Request<'_>,
    ) -> Result<Option<Vec<u8>>, Failure> {
        if let Some(value) = operand.plain(&request.statement, self.dialect) {
            return Ok(Some(value));
        }
        let charset = self.executor.settings.client_charset();
        let sql = format!(" USING {}) AS BINARY) LIMIT 1", quote_name(charset));
        let mut values = self.select_around("SELECT CAST(CONVERT(", operand, &sql, request).await?;
        Ok(values.rows.pop().and_then(|mut row| row.pop()?))
    }

    /// Has any server run `operand` between two texts.
    pub(super) async fn select_around(
        &mut self,
        before: &str,
        operand: &Operand,
        after: &str,
        request: &Request<'_>,
    ) -> Result<crate::backend::Table, Failure> {
        let (snapshot, executor, mut outgoing) =
            (self.executor.snapshot.clone(), &mut self.executor, Outgoing::text(before));
        let target = Target::new(None, 0, &executor.values);
        operand.text.render(&request.statement, &target, &mut outgoing);
        outgoing.push(after);
        if !outgoing.parameters.is_empty() {
            return Err(SqlError::new(1210, b"HY000", "Incorrect arguments: bind a whole number by itself").into());
        }
        let (group, mut lease) = executor.lease_for_values(&snapshot).await?;
        let values = lease.select(&outgoing.sql).await;
        executor.transaction.take_back(group, lease);
        values
    }
}
