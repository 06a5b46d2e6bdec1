//! Results that Rhumb gives by itself.

use rhumb_planner::{Action, Show};

use super::Session;
use crate::exec::{Client, Request};
use crate::failure::Failure;

type Row = Vec<Option<Vec<u8>>>;

pub(super) fn columns(action: &Action) -> Vec<Vec<u8>> {
    let names: &[&str] = match action {
        Action::Show(Show::Databases) => &["Database"],
        Action::Session(step) => return super::steps::columns(step),
        Action::Show(Show::Shards { .. }) => &["shard", "group", "schema", "primary", "replicas", "name"],
        Action::ExplainRoute(_) => &["step", "shards", "runs_on", "sql"],
        _ => &[],
    };
    names.iter().map(|name| Client::definition(name, *name == "shard")).collect()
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
            Action::Show(Show::Shards { catalog, shards }) => {
                let describe = |&shard: &u32| {
                    let group = executor.snapshot.group_of(catalog, shard);
                    let replicas: Vec<_> = group.replicas().map(|replica| replica.backend.url().to_string()).collect();
                    row([
                        &shard.to_string(),
                        &group.name,
                        catalog.rules.schema(shard),
                        &group.primary().backend.url().to_string(),
                        &replicas.join(", "),
                        catalog.rules.shard_name(shard).unwrap_or_default(),
                    ])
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
