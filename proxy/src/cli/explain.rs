use std::path::PathBuf;

use miette::{bail, miette};
use rhumb_planner::{Context, Lexed, SessionValues};
use rhumb_rules::Rules;
use serde_json::json;

use super::output::{print, print_json};
use crate::cluster::Snapshot;

/// Shows where a statement goes, and as what. It reads the tables' columns from the servers, and runs nothing.
#[derive(clap::Args)]
pub struct Args {
    /// The rules file.
    rules: PathBuf,
    #[arg(allow_hyphen_values = true)]
    sql: String,
    /// The database that the statement is run in, if the rules have several.
    #[arg(long)]
    database: Option<String>,
    /// Print JSON.
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> miette::Result<()> {
    let snapshot = super::block_on(Snapshot::load(Rules::load(&args.rules)?, None))??;
    let databases = snapshot.catalogs();
    let current = match (&args.database, &databases[..]) {
        (Some(name), all) => Some(
            all.iter()
                .find(|catalog| catalog.name == *name)
                .ok_or_else(|| miette!("the rules have no database {name}"))?,
        ),
        (None, [only]) => Some(only),
        (None, _) => None,
    };
    let (dialect, mut lexed) = (snapshot.profile.dialect, Lexed::default());
    let refused = |error| miette!("{error}");
    if lexed.read(args.sql.as_bytes(), dialect, &[]).map_err(refused)?.is_some() || lexed.placeholder_count() > 0 {
        bail!("give one statement, with values in place of any ?");
    }
    let statement = lexed.statement(args.sql.as_bytes(), &[]);
    let context = Context { databases: &databases, current, dialect, temporary: None };
    let plan = rhumb_planner::plan(&statement, &context).map_err(refused)?;
    let pin = rhumb_planner::aimed_shard(&statement, &plan.action, &context).map_err(refused)?.or(lexed.hints().shard);
    let session = SessionValues {
        database: current.map(|catalog| catalog.name.clone()),
        autocommit: true,
        ..SessionValues::default()
    };
    let steps = rhumb_planner::explain(&plan.action, &statement, &session, pin).map_err(refused)?;
    if args.json {
        let steps = steps
            .iter()
            .map(|step| json!({ "step": step.name, "shards": step.shards, "runs_on": step.runs_on, "sql": step.sql }));
        return print_json(&steps.collect::<Vec<_>>());
    }
    steps.iter().try_for_each(|step| {
        let shards = if step.shards.is_empty() { String::new() } else { format!(", shards {}", step.shards) };
        print(format_args!("{}{shards}, on {}\n    {}\n", step.name, step.runs_on, step.sql))
    })
}
