use std::path::PathBuf;

use rhumb_rules::Rules;

use super::output::{print, print_json};
use crate::cluster::Snapshot;
use crate::status::routes::explain;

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
    let steps = explain(&snapshot, args.database.as_deref(), &args.sql)?;
    if args.json {
        return print_json(&steps);
    }
    steps.iter().try_for_each(|step| {
        let shards = if step.shards.is_empty() { String::new() } else { format!(", shards {}", step.shards) };
        print(format_args!("{}{shards}, on {}\n    {}\n", step.step, step.runs_on, step.sql))
    })
}
