//! A plan in words, for `EXPLAIN ROUTE`, `rhumb explain` and the golden files.

use rhumb_rules::Part;
use rhumb_wire::SqlError;

use crate::{
    Access, Action, Binding, CrossRead, DataPlan, Gather, Outgoing, Route, SessionValues, ShardStatement, Spread,
    Statement,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    pub name: &'static str,
    /// Such as `0-63, 96`.
    pub shards: String,
    /// `primary`, `replica` if one may serve it, or `proxy`.
    pub runs_on: &'static str,
    /// As the first of the shards gets it.
    pub sql: String,
}

pub fn explain(
    action: &Action,
    statement: &Statement,
    session: &SessionValues,
    pin: Option<u32>,
) -> Result<Vec<Step>, SqlError> {
    Ok(match action {
        Action::ExplainRoute(action) | Action::Within(_, action) => explain(action, statement, session, pin)?,
        Action::Draw(_) => vec![generating()],
        Action::Data(plan)
            if plan.numbering.as_ref().is_some_and(|numbering| numbering.given(statement, false).missing > 0) =>
        {
            // Where the id is the key, the way is known only once there is one.
            let steps = explain_data(plan, statement, session, pin)?
                .into_iter()
                .filter(|_| plan.route(statement, pin) != Ok(Route::Rehearsed));
            [generating()].into_iter().chain(steps).collect()
        }
        Action::Data(plan) => explain_data(plan, statement, session, pin)?,
        Action::Define(definition) => vec![step("define", "primary", &definition.split(statement, session))],
        Action::Maintain(plan) => vec![step("maintain", "primary", &plan.split(statement, session, pin)?)],
        _ => vec![Step { name: "session", shards: String::new(), runs_on: "proxy", sql: String::new() }],
    })
}

fn generating() -> Step {
    step("generate ids", "proxy", &[])
}

fn explain_data(
    plan: &DataPlan,
    statement: &Statement,
    session: &SessionValues,
    pin: Option<u32>,
) -> Result<Vec<Step>, SqlError> {
    let runs_on = if plan.access == Access::Read { "replica" } else { "primary" };
    let relay = |part: Part| {
        let mut outgoing = Outgoing::default();
        plan.relay.render(statement, &crate::Target::new(plan.catalog.as_deref(), part, session), &mut outgoing);
        step("relay", runs_on, &[ShardStatement { shard: part.shard, outgoing }])
    };
    let binding = plan.catalog.as_deref().map(|catalog| Binding { statement, catalog, session, pin });
    Ok(match (plan.route(statement, pin)?, &plan.spread, &binding) {
        (Route::Shard(part), ..) => vec![relay(part)],
        (Route::Anywhere, ..) | (_, _, None) => vec![Step { shards: "any".to_owned(), ..relay(0.into()) }],
        (Route::Rehearsed, _, Some(binding)) => {
            let mut steps = explain_gather(&plan.rehearsal()?.gather, binding, runs_on, "rehearse")?;
            steps.push(step("write by key", runs_on, &[]));
            steps
        }
        (_, Spread::Read(read), Some(binding)) => explain_read(read, binding, runs_on)?,
        (_, Spread::Finish(gather), Some(binding)) => explain_gather(gather, binding, runs_on, "finish")?,
        (_, _, Some(binding)) if plan.access != Access::Write => {
            vec![step("concatenate", runs_on, &plan.split(binding))]
        }
        (_, spread, Some(binding)) => {
            let name = match spread {
                Spread::Copies => "write every copy",
                Spread::Rows => "split rows",
                Spread::Load(_) => "split lines",
                Spread::Limited(_) => "write in turn",
                _ => "write each",
            };
            let statements: Vec<_> = plan.changes(binding)?.into_iter().map(|change| change.statement).collect();
            vec![step(name, runs_on, &statements)]
        }
    })
}

fn explain_read(read: &CrossRead, binding: &Binding, runs_on: &'static str) -> Result<Vec<Step>, SqlError> {
    if let Some(merge) = &read.merge {
        let name = if merge.keys.is_empty() { "concatenate" } else { "merge in order" };
        return Ok(vec![step(name, runs_on, &merge.arms(binding, merge.window(binding.statement)?))]);
    }
    explain_gather(read.gather.as_ref().map_err(Clone::clone)?, binding, runs_on, "finish")
}

fn explain_gather(
    gather: &Gather,
    binding: &Binding,
    runs_on: &'static str,
    last: &'static str,
) -> Result<Vec<Step>, SqlError> {
    let mut steps = Vec::new();
    for input in &gather.inputs {
        let step = step(
            if input.lookup.is_some() { "gather matching" } else { "gather" },
            runs_on,
            &input.arms(binding, None)?,
        );
        steps.push(Step { sql: format!("{}: {}", input.table, step.sql), ..step });
    }
    let last = step(last, runs_on, &[ShardStatement { shard: 0, outgoing: gather.last(binding) }]);
    steps.push(Step { shards: String::new(), ..last });
    Ok(steps)
}

fn step(name: &'static str, runs_on: &'static str, statements: &[ShardStatement]) -> Step {
    let sql = statements.first().map(|first| String::from_utf8_lossy(&first.outgoing.sql).trim().to_owned());
    let shards =
        shard_ranges(statements.iter().map(|statement| statement.shard).collect::<std::collections::BTreeSet<_>>());
    Step { name, shards, runs_on, sql: sql.unwrap_or_default() }
}

/// Such as `0-63, 96`.
pub fn shard_ranges(shards: impl IntoIterator<Item = u32>) -> String {
    let shards: Vec<u32> = shards.into_iter().collect();
    let runs = shards.chunk_by(|left, right| left + 1 == *right).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(", ")
}
