//! `rhumb locate`

use std::path::PathBuf;

use rhumb_rules::Rules;

use super::output::{print, print_json};
use crate::status::routes::locate;

/// Show where the rows with a key live
#[derive(clap::Args)]
pub struct Args {
    /// The rules file
    rules: PathBuf,
    /// A table, or database.table
    table: String,
    /// The value of the table's key
    #[arg(allow_negative_numbers = true)]
    key: String,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> miette::Result<()> {
    let rules = Rules::load(&args.rules)?;
    let primary_of = |group: &str| Some(rules.groups.get(group)?.primary.to_string());
    let location = locate(&rules.layout, &args.table, &args.key, primary_of)?;
    if args.json { print_json(&location) } else { print(location) }
}
