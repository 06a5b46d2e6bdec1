//! The answers for the Rules page. It changes nothing: an edit is only checked and planned.

use std::path::Path;
use std::sync::Arc;

use axum::Json;
use parking_lot::Mutex;
use rhumb_rules::{Rules, RulesFile};
use serde::Deserialize;
use serde_json::json;

use super::{Answer, Problem, State, aside};
use crate::cluster::Snapshot;
use crate::control;
use crate::status::rules::{Difference, differences, settings};

/// It serves as a password and as a URL, and names no machine.
const STAND_IN: &str = "mysql://unknown:unknown@unknown.invalid";

pub(super) struct File(Arc<Mutex<RulesFile>>);

impl File {
    pub fn new(path: &Path) -> Self {
        Self(Arc::new(RulesFile::new(path).into()))
    }
}

fn compare(snapshot: &Snapshot, other: &Rules) -> Vec<Difference> {
    differences(settings(&snapshot.rules, snapshot.layout()), settings(other, &other.layout))
}

pub(super) async fn in_force(console: State) -> Answer {
    let (cluster, file) = (console.shared.cluster.clone(), console.file.0.clone());
    let describe = move || {
        let (snapshot, loaded) = (cluster.snapshot(), file.lock().load());
        let is_same = |rules: &Rules| *rules == snapshot.rules && rules.layout == *snapshot.layout();
        json!({
            "path": cluster.rules_path.display().to_string(),
            "layout_version": snapshot.layout_version(),
            "settings": settings(&snapshot.rules, snapshot.layout()),
            "is_same": loaded.as_ref().is_ok_and(is_same),
            "faults": loaded.as_ref().err().map_or(&[][..], |error| error.faults()),
            "differences": loaded.as_ref().map_or(Vec::new(), |rules| compare(&snapshot, rules)),
            "reload_fault": cluster.reload_fault(),
        })
    };
    aside(describe).await.map(Json)
}

#[derive(Deserialize)]
pub(super) struct Edit {
    text: String,
}

/// A pasted text must not get the proxy to tell its secrets, or to connect anywhere new. So it sees only the variables
/// that the file itself names, its passwords are neither compared nor used, and the plan asks the servers in force.
pub(super) async fn check(console: State, Json(edit): Json<Edit>) -> Answer {
    let (snapshot, path) = (console.shared.cluster.snapshot(), console.shared.cluster.rules_path.clone());
    let parse = move || {
        let own = std::fs::read_to_string(&path).unwrap_or_default();
        let variable = |name: &str| match own.contains(&format!("${{{name}}}")) {
            true => std::env::var(name).ok(),
            false => Some(STAND_IN.replace("@", &format!("@{}.", name.to_lowercase()))),
        };
        Rules::parse_in(&path.display().to_string(), &edit.text, &variable)
    };
    let edited = match aside(parse).await? {
        Ok(rules) => rules,
        Err(error) => return Ok(Json(json!({ "faults": error.faults(), "differences": [] }))),
    };
    let differences = compare(&snapshot, &edited);
    let primaries = |rules: &Rules| -> Vec<_> {
        rules.groups.iter().map(|(name, group)| (name.clone(), group.primary.to_string())).collect()
    };
    let plan = if primaries(&edited) == primaries(&snapshot.rules) {
        let rules = Rules { groups: snapshot.rules.groups.clone(), ..edited };
        control::plan(&rules).await.map_err(|report| Problem::from(report).1)
    } else {
        Err("it has other groups or primaries than those in force, and the console connects to no others; run rhumb plan on it".to_owned())
    };
    let shown = plan
        .as_ref()
        .ok()
        .map(|plan| json!({ "text": plan.to_string(), "refusals": plan.refusals, "is_empty": plan.is_empty() }));
    Ok(Json(json!({ "faults": [], "differences": differences, "plan": shown, "no_plan": plan.err() })))
}
