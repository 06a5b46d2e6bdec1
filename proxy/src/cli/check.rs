//! `rhumb check`

use std::path::PathBuf;
use std::time::Duration;

use rhumb_rules::{Fault, Rules};
use serde::Serialize;

use super::block_on;
use super::output::{print, print_json};
use crate::control::{self, Audit, Finding, Findings};

/// Validate a rules file, and with --connect its servers too
#[derive(clap::Args)]
pub struct Args {
    /// The rules file
    rules: PathBuf,
    /// Also check that the servers answer and match the rules
    #[arg(long)]
    connect: bool,
    /// With --connect, the most seconds to spend looking for misplaced rows
    #[arg(long, default_value_t = 10, value_name = "SECONDS")]
    row_seconds: u32,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    ok: bool,
    /// Of the file.
    faults: &'a [Fault],
    /// On the servers.
    findings: &'a [Finding],
    notes: &'a [String],
}

pub fn run(args: Args) -> miette::Result<()> {
    let loaded = Rules::load(&args.rules);
    let unusable = loaded.as_ref().ok().and_then(|rules| crate::tls::check(rules).err());
    let Audit { findings, notes } = match &loaded {
        Ok(_) if unusable.is_some() => {
            let finding = |fault: &miette::Report| Finding::new(fault.to_string(), "Mend the file, or its tls_ key.");
            Audit { findings: unusable.iter().map(finding).collect(), notes: Vec::new() }
        }
        Ok(rules) if args.connect => block_on(control::audit(rules, Duration::from_secs(args.row_seconds.into())))?,
        _ => Audit::default(),
    };
    if args.json {
        let faults = loaded.as_ref().err().map_or(&[][..], |error| error.faults());
        print_json(&Report { ok: loaded.is_ok() && findings.is_empty(), faults, findings: &findings, notes: &notes })?;
    } else {
        notes.iter().try_for_each(|note| print(format!("{note}\n")))?;
    }
    let rules = loaded?;
    unusable.map_or(Ok(()), Err)?;
    Findings::forbid("the servers do not match the rules", &findings)?;
    if args.json { Ok(()) } else { print(summary(&args, &rules)) }
}

fn summary(args: &Args, rules: &Rules) -> String {
    let servers = if args.connect { ", and the servers match it" } else { "" };
    let mut lines = vec![format!("{} is valid{servers}.", args.rules.display())];
    for (name, database) in &rules.layout.databases {
        let placement: Vec<_> =
            database.placement().iter().map(|(group, shards)| format!("{} on {group}", shards.in_words())).collect();
        lines.push(format!("{name}: {}", placement.join("; ")));
        lines.extend(database.tables().map(|(table, rule)| format!("  {table}: {rule}")));
    }
    if rules.users.is_empty() {
        lines.push("No client can log in until a section such as [users.app] is added.".to_owned());
    }
    lines.join("\n") + "\n"
}
