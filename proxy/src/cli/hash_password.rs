//! `rhumb hash-password`

use std::io::{self, BufRead, Read};

use miette::{IntoDiagnostic, bail};
use rhumb_rules::PasswordHash;
use rhumb_wire::Verifier;
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use super::output::print;

const LONGEST_PASSWORD: usize = 1024;

/// Print a `password_hash` for the rules file. The password is asked for, or is the first line of standard input
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> miette::Result<()> {
    let line = read_unseen().into_diagnostic()?;
    let password = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    if password.is_empty() || password.len() > LONGEST_PASSWORD {
        bail!("the password must have 1 to {LONGEST_PASSWORD} bytes; type it, or pipe it in");
    }
    let Verifier { sha1, sha256 } = Verifier::of(password.as_bytes());
    print(PasswordHash { sha1, sha256 }.text() + "\n")
}

fn read_unseen() -> io::Result<String> {
    let (input, mut line) = (io::stdin(), String::new());
    let terminal = tcgetattr(&input).ok();
    if let Some(mut silent) = terminal.clone() {
        silent.local_modes = (silent.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
        tcsetattr(&input, OptionalActions::Now, &silent)?;
        eprint!("Password: ");
    }
    let outcome = input.lock().take(2 * LONGEST_PASSWORD as u64).read_line(&mut line);
    terminal.map_or(Ok(()), |terminal| tcsetattr(&input, OptionalActions::Now, &terminal))?;
    outcome.map(|_| line)
}
