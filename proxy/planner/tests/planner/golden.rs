//! The files in `plans/` hold statements, each followed by its indented plan or refusal.
//!
//! To add one, write the statement alone and run the tests with `RHUMB_UPDATE_PLANS=1`. Then read what was written.

use std::path::Path;
use std::{env, fs};

use crate::shop;

const INDENT: &str = "    ";

fn plan_text(sql: &str) -> String {
    let line = |text: String| format!("{INDENT}{}\n", text.split_whitespace().collect::<Vec<_>>().join(" "));
    match shop::steps(sql.as_bytes(), shop::mysql()) {
        Err(error) => line(format!("error {}: {}", error.code, String::from_utf8_lossy(&error.message))),
        Ok(steps) => {
            let step = |step: &rhumb_planner::Step| {
                line(format!("{} [{}] on {}: {}", step.name, step.shards, step.runs_on, step.sql))
            };
            steps.iter().map(step).collect()
        }
    }
}

/// The file as the planner would have it now.
fn rewritten(text: &str) -> String {
    let rewrite = |line: &str| match line.is_empty() || line.starts_with("--") {
        true => format!("{line}\n"),
        false => format!("{line}\n{}", plan_text(line)),
    };
    text.lines().filter(|line| !line.starts_with(INDENT)).map(rewrite).collect()
}

fn check(topic: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/planner/plans/{topic}.txt"));
    let recorded = fs::read_to_string(&path).unwrap();
    let current = rewritten(&recorded);
    assert!(current.contains(INDENT), "{topic} has no statements");
    if env::var_os("RHUMB_UPDATE_PLANS").is_some() {
        return fs::write(&path, current).unwrap();
    }
    let changed = recorded.split("\n\n").zip(current.split("\n\n")).filter(|(recorded, current)| recorded != current);
    let changes: String = changed.map(|(recorded, current)| format!("was\n{recorded}\nis\n{current}\n\n")).collect();
    assert!(recorded == current, "{changes}If that is right, run again with RHUMB_UPDATE_PLANS=1.");
}

macro_rules! topics {
    ($($topic:ident),*) => {
        $(#[test]
        fn $topic() {
            check(stringify!($topic));
        })*
    };
}

topics!(pruning, push_down, merging, aggregates, gathering, writes, refusals);
