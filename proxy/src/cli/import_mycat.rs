//! `rhumb import-mycat`

use std::io::Write;
use std::path::PathBuf;

use rhumb_rules::{MycatVersion, import_mycat};

use super::output::{print, print_json};

/// Print rules that find every key where Mycat put it, and list what is not carried over
#[derive(clap::Args)]
pub struct Args {
    /// Mycat's conf folder
    dir: PathBuf,
    /// The Mycat that stored the rows, such as 1.6.7.4
    #[arg(long, value_name = "VERSION")]
    mycat_version: Option<MycatVersion>,
    /// Print the rules and the notes as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> miette::Result<()> {
    let import = import_mycat(&args.dir, args.mycat_version)?;
    if args.json {
        return print_json(&import);
    }
    for note in &import.notes {
        // The rules repeat the notes, so none is lost with standard error closed.
        let _ = writeln!(std::io::stderr(), "{note}");
    }
    print(import.rules)
}
