//! `rhumb schema`

use super::output::print_json;

/// Print the JSON Schema of the rules file, for editors
#[derive(clap::Args)]
pub struct Args {
    /// That of the jobs file
    #[arg(long)]
    jobs: bool,
}

pub fn run(args: Args) -> miette::Result<()> {
    print_json(&if args.jobs { rhumb_sdk::jobs_schema() } else { rhumb_rules::json_schema() })
}
