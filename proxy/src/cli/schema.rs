//! `rhumb schema`

use super::output::print_json;

/// Print the JSON Schema of the rules file, for editors
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> miette::Result<()> {
    print_json(&rhumb_rules::json_schema())
}
