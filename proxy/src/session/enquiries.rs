//! The old commands that shells still send: COM_STATISTICS and COM_FIELD_LIST.

use rhumb_planner::{Action, Lexed, is_like, quote_name};
use rhumb_wire::{Column, Done};

use super::{Selection, Session};
use crate::failure::Failure;

impl Session {
    /// Of this proxy. What only a server could count is left out.
    pub(super) fn send_statistics(&mut self) {
        let (totals, clients) = (self.shared.usage.totals(), self.shared.door.clients());
        let (seconds, statements) = (self.shared.started.elapsed().as_secs(), totals.statements());
        let rate = statements as f64 / seconds.max(1) as f64;
        let line = format!(
            "Uptime: {seconds}  Threads: {clients}  Questions: {statements}  Queries per second avg: {rate:.3}"
        );
        self.executor.client.socket.outbox.payload(line.as_bytes());
    }

    /// It is planned as a SELECT, and so reaches no further than one.
    pub(super) async fn list_fields(&mut self, table: &[u8], pattern: &[u8]) -> Result<(), Failure> {
        let sql = format!("SELECT * FROM {}", quote_name(&String::from_utf8_lossy(table)));
        let (own, mut lexed) = (Selection::of(self.selection.catalog.clone(), &self.account), Lexed::default());
        let plan = self.plan_in(own, sql.as_bytes(), &mut lexed).await?;
        if let Action::Data(data) = &plan.action {
            for definition in self.describe_data(data, &lexed, sql.as_bytes()).await?.columns {
                if pattern.is_empty() || is_like(Column::read(&definition)?.name, pattern) {
                    self.executor.client.field(&definition, plan.action.catalog())?;
                }
            }
        }
        self.executor.update_status();
        self.executor.client.end(Done::default());
        Ok(())
    }
}
