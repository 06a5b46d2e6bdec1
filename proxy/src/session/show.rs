//! Results that Rhumb gives by itself.

use rhumb_planner::{Action, Show};
use rhumb_rules::TableRule;

use super::Session;
use crate::exec::{Client, Request};
use crate::failure::Failure;

type Row = Vec<Option<Vec<u8>>>;

/// The last two are of a table.
const OF_SHARDS: [&str; 9] = ["shard", "group", "schema", "primary", "replicas", "name", "lag_ms", "key", "tables"];

pub(super) fn columns(action: &Action) -> Vec<Vec<u8>> {
    let names: &[&str] = match action {
        Action::Show(Show::Databases) => &["Database"],
        Action::Session(step) => return super::steps::columns(step),
        Action::Show(Show::Shards { table: None, .. }) => &OF_SHARDS[..OF_SHARDS.len() - 2],
        Action::Show(Show::Shards { .. }) => &OF_SHARDS,
        Action::ExplainRoute(_) => &["step", "shards", "runs_on", "sql"],
        _ => &[],
    };
    names.iter().map(|name| Client::definition(name, ["shard", "lag_ms", "tables"].contains(name))).collect()
}

fn row<const N: usize>(cells: [&str; N]) -> Row {
    cells.map(|cell| Some(cell.into())).into()
}

impl Session {
    pub(super) fn show(&mut self, action: &Action, request: &Request) -> Result<(), Failure> {
        let executor = &mut self.executor;
        let rows: Vec<Row> = match action {
            Action::Show(Show::Databases) => {
                self.account.databases.iter().map(|catalog| row([&catalog.name])).collect()
            }
            Action::Show(Show::Shards { catalog, shards, table }) => {
                let of_table = table.iter().flat_map(|table| {
                    let key =
                        if let Some(TableRule::Sharded { key, .. }) = catalog.rule(table) { Some(key) } else { None };
                    [key.cloned(), Some(catalog.rules.tables_a_shard(table).to_string())]
                        .map(|cell| cell.map(Vec::from))
                });
                let describe = |&shard: &u32| {
                    let group = executor.snapshot.group_of(catalog, shard);
                    let replicas: Vec<_> = group.replicas().map(|replica| replica.backend.url().to_string()).collect();
                    let mut cells = row([
                        &shard.to_string(),
                        &group.name,
                        catalog.rules.schema(shard),
                        &group.primary().backend.url().to_string(),
                        &replicas.join(", "),
                        catalog.rules.shard_name(shard).unwrap_or_default(),
                    ]);
                    cells.push(group.lag().map(|lag| lag.as_millis().min(i32::MAX as u128).to_string().into_bytes()));
                    cells.extend(of_table.clone());
                    cells
                };
                shards.iter().map(describe).collect()
            }
            _ => {
                let steps = rhumb_planner::explain(action, &request.statement, &executor.values, request.shard)?;
                steps.iter().map(|step| row([step.name, &step.shards, step.runs_on, &step.sql])).collect()
            }
        };
        executor.values.row_count = -1;
        executor.update_status();
        Ok(executor.client.table(request.protocol, &columns(action), &rows)?)
    }
}
