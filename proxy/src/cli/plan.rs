//! `rhumb plan`

use std::path::PathBuf;

use rhumb_rules::Rules;

use super::block_on;
use super::output::{print, print_json};
use crate::control;

/// Show what `apply` would do, and change nothing
#[derive(clap::Args)]
pub struct Args {
    /// The rules file
    rules: PathBuf,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> miette::Result<()> {
    let rules = Rules::load(&args.rules)?;
    let plan = block_on(control::plan(&rules))??;
    if args.json { print_json(&plan) } else { print(&plan) }?;
    Ok(plan.allowed()?)
}
