//! `rhumb apply`

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use miette::{IntoDiagnostic, bail};
use rhumb_rules::Rules;

use super::block_on;
use super::output::print;
use crate::control::{self, Plan};

/// Create the shards' schemas and record the layout on every group
#[derive(clap::Args)]
pub struct Args {
    /// The rules file
    rules: PathBuf,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args) -> miette::Result<()> {
    let rules = Rules::load(&args.rules)?;
    let done = if args.yes {
        let done = block_on(control::apply(&rules))??;
        print(&done)?;
        done
    } else {
        apply_after_asking(&rules)?
    };
    if done.is_empty() { Ok(()) } else { print(format!("Applied layout version {}.\n", done.version)) }
}

/// No lock is held while the person thinks.
fn apply_after_asking(rules: &Rules) -> miette::Result<Plan> {
    if !io::stdin().is_terminal() {
        bail!(help = "See the work with `rhumb plan`, then pass --yes.", "there is no terminal to ask on");
    }
    let plan = block_on(control::plan(rules))??;
    print(&plan)?;
    plan.allowed()?;
    if plan.is_empty() {
        return Ok(plan);
    }
    write!(io::stderr(), "Apply this? [y/N] ").into_diagnostic()?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).into_diagnostic()?;
    if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        bail!("not confirmed; nothing was changed");
    }
    block_on(control::apply_approved(rules, &plan))?
}
