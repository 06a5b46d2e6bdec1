//! Admin SQL: the proxy's state as tables, and orders.

use rhumb_planner::{Dialect, Lexed, Order, Report, refusal};
use rhumb_wire::SqlError;
use serde::Serialize;
use serde_json::{Value, json};

use super::processes::Listed;
use super::{Session, Shared};
use crate::exec::Client;
use crate::status::{self, Status};
use crate::steering::{Actor, Refusal};
use crate::usage::{ErrorKind, Shape, Way};

type Row = Vec<Option<Vec<u8>>>;

/// Each is a field of the report's values. `#` marks a whole number.
fn headings(report: Report) -> impl Iterator<Item = &'static str> {
    let headings = match report {
        Report::Status => "name value",
        Report::Servers => {
            "group server role state lag_ms read_share #reads #writes #lookups #shared_lookups #in_doubt"
        }
        Report::Pools => "group server #size #active #idle #waiting #timeouts",
        Report::Clients => "#id user host database command in_transaction #ms sql",
        Report::Statements => {
            "fingerprint database route #calls calls_per_second load total_ms p50_ms p99_ms mean_shards #most_shards \
             #rows #errors #last_error sql"
        }
        Report::Shards => "database #shard group reads_per_second writes_per_second #reads #writes",
        Report::HotKeys => "database column value #shard per_second",
        Report::Rules => "section key value",
    };
    headings.split(' ')
}

pub(super) fn columns(report: Report) -> Vec<Vec<u8>> {
    let define =
        |name: &str| name.strip_prefix('#').map_or_else(|| Client::definition(name, false), Client::count_definition);
    headings(report).map(define).collect()
}

fn values(all: impl IntoIterator<Item = impl Serialize>) -> Vec<Value> {
    all.into_iter().map(|item| json!(item)).collect()
}

/// The fields of both.
fn joined(mut own: Value, other: impl Serialize) -> Value {
    if let (Value::Object(own), Value::Object(other)) = (&mut own, json!(other)) {
        own.extend(other);
    }
    own
}

impl Shared {
    pub fn status(&self) -> Status {
        Status::read(&self.cluster, &self.usage, &self.history, &self.door, self.started.elapsed())
    }

    /// Those whose statements have run longest come first, then those that are idle in a transaction.
    pub async fn clients(&self, most: usize) -> Vec<Value> {
        let mut listed = self.processes.list(None).await;
        listed.sort_by_key(|listed| std::cmp::Reverse((listed.text.is_some(), listed.in_transaction, listed.time)));
        let describe = |Listed { id, who, activity, in_transaction, time, text }| {
            let sql = text.zip(who.dialect).map(|(text, dialect)| Shape::new("", &outlines(&text, dialect)).text);
            json!({
                "id": id, "user": who.user, "host": who.host, "database": who.database,
                "command": format!("{activity:?}"), "in_transaction": in_transaction,
                "ms": time.as_millis() as u64, "sql": sql,
            })
        };
        listed.into_iter().take(most).map(describe).collect()
    }

    async fn report(&self, report: Report) -> Vec<Value> {
        match report {
            Report::Status => summary(&self.status()),
            Report::Servers => values(self.status().servers().map(|(group, server)| {
                let role = if server.is_primary { "primary" } else { "replica" };
                let in_doubt = server.is_primary.then_some(group.in_doubt);
                joined(
                    json!({ "group": group.name, "server": server.address, "role": role, "in_doubt": in_doubt }),
                    server,
                )
            })),
            Report::Pools => {
                values(self.status().servers().map(|(group, server)| {
                    joined(json!({ "group": group.name, "server": server.address }), &server.pool)
                }))
            }
            Report::Clients => self.clients(usize::MAX).await,
            Report::Statements => values(status::statements(&self.usage)),
            Report::Shards => {
                let status = self.status();
                let rate =
                    |shard: &status::ShardStatus| shard.traffic.reads_per_second + shard.traffic.writes_per_second;
                let mut shards: Vec<_> = status.shards().collect();
                shards.sort_by(|left, right| rate(right.2).total_cmp(&rate(left.2)));
                values(
                    shards.iter().map(|(database, number, shard)| {
                        joined(json!({ "database": database, "shard": number }), shard)
                    }),
                )
            }
            Report::HotKeys => values(status::hot_keys(&self.usage)),
            Report::Rules => {
                let snapshot = self.cluster.snapshot();
                values(status::rules::settings(&snapshot.rules, snapshot.layout()))
            }
        }
    }
}

/// Of every statement of a packet, which may be cut short within a string or a comment.
fn outlines(text: &[u8], dialect: Dialect) -> String {
    let (mut lexed, mut outlines, mut next) = (Lexed::default(), Vec::new(), Some(text));
    while let Some(sql) = next.take() {
        let plain = &sql[..sql.iter().position(|byte| b"'\"/".contains(byte)).unwrap_or(0)];
        outlines.push(if let Ok(rest) = lexed.read(sql, dialect, &[]) {
            next = rest;
            lexed.statement(sql, &[]).outline()
        } else if !plain.is_empty() && lexed.read(plain, dialect, &[]).is_ok() {
            lexed.statement(plain, &[]).outline() + " ..."
        } else {
            Shape::UNREADABLE.to_owned()
        });
    }
    outlines.join("; ")
}

fn summary(status: &Status) -> Vec<Value> {
    let totals = &status.totals;
    let own = [
        ("version", json!(status.version)),
        ("uptime_seconds", json!(status.uptime_seconds)),
        ("clients", json!(status.clients)),
        ("layout_version", json!(status.layout_version)),
        ("reload_fault", json!(status.reload_fault)),
        ("statements", json!(totals.statements())),
    ];
    let ways =
        Way::ALL.iter().zip(&totals.latencies).map(|((way, _), all)| (format!("statements_{way}"), json!(all.count())));
    let errors =
        ErrorKind::ALL.iter().zip(totals.errors).map(|((kind, _), count)| (format!("errors_{kind}"), json!(count)));
    let all = own.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(ways).chain(errors);
    all.map(|(name, value)| json!({ "name": name, "value": value })).collect()
}

impl From<Refusal> for SqlError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Denied(cause) => Self::new(1227, b"42000", format!("Access denied; {cause}")),
            Refusal::Failed(cause) => Self::new(refusal::REFUSED, b"42000", format!("Rhumb: {cause}")),
        }
    }
}

impl Session {
    pub(super) fn actor(&self) -> Actor<'_> {
        Actor { name: &self.user, user: &self.account.user, address: self.line.address, through: "sql" }
    }

    pub(super) async fn report(&mut self, report: Report) -> Result<Vec<Row>, SqlError> {
        self.actor().check_is_admin()?;
        let cell = |value: &Value| match value {
            Value::Null => None,
            Value::String(text) => Some(text.clone().into_bytes()),
            other => Some(other.to_string().into_bytes()),
        };
        let row = |value: &Value| headings(report).map(|name| cell(&value[name.trim_start_matches('#')])).collect();
        Ok(self.shared.report(report).await.iter().map(row).collect())
    }

    pub(super) async fn give_order(&mut self, order: &Order) -> Result<(), SqlError> {
        let (actor, Shared { cluster, usage, .. }) = (self.actor(), &*self.shared);
        Ok(actor.give(order, cluster, usage).await?)
    }
}
