//! Jobs, as the console's API has them.

use rhumb_sandbox::{Port, Process};
use rhumb_sdk::{Client, Schedule, Schedules, Trigger};
use rhumb_tests::{Cluster, Program, connect, eventually};
use serde_json::json;
use tempfile::TempDir;

use crate::fixture::assert_contains;
use crate::site::{Metrics, logged, site};
use crate::web::Web;

/// `fragile` fails on shard 3, but only once in a folder.
const JOBS: &str = r#"
[jobs.fragile]
command = '[ $RHUMB_SHARD != 3 ] || [ -e tried ] || { touch tried; echo "<b>no luck</b> on 3"; exit 1; }'
per_shard = true
retries = 0

[jobs.report]
after = ["fragile"]
command = "true"

[jobs.promotion]
command = "true"
"#;

/// Dropping it ends the process.
pub struct Scheduler {
    _process: Process,
    pub metrics: Port,
    _folder: TempDir,
}

pub async fn start_scheduler(cluster: &Cluster, more_jobs: &str) -> Scheduler {
    let (folder, metrics) = (TempDir::new().unwrap(), Port::free().unwrap());
    let (file, address) = (folder.path().join("jobs.toml"), format!("127.0.0.1:{}", metrics.number()));
    std::fs::write(&file, format!("url = \"{}\"\n{JOBS}{more_jobs}", cluster.url())).unwrap();
    let arguments = ["jobs", "serve", file.to_str().unwrap(), "--metrics", &address, "--name", &address];
    let process = Process::spawn(Program::under_test().path(), arguments, &folder.path().join("log")).unwrap();
    let schedules = Schedules::new(&Client::new(&cluster.url()).unwrap());
    let is_served = || async {
        let jobs = schedules.jobs().await.unwrap();
        let count = jobs.iter().filter(|job| job.schedulers.contains(&address)).count();
        (count == 3 + more_jobs.matches("[jobs.").count()).then_some(()).ok_or(())
    };
    process.wait_until_ready(is_served).await.unwrap_or_else(|error| panic!("{error}"));
    let distant = Schedule::cron("0 0 10 1 1 ? 2090").unwrap();
    schedules
        .add("promotion", (0..60).map(|city| Trigger::new(format!("city-{city:03}"), distant.clone())))
        .await
        .unwrap();
    Scheduler { _process: process, metrics, _folder: folder }
}

#[tokio::test]
async fn an_admin_steers_the_jobs_of_its_own_databases_only() {
    let cluster = site("").await;
    let start = cluster.proxy_log().len();
    let _scheduler = start_scheduler(&cluster, "[jobs.steered]\ncommand = 'echo hello'\n").await;
    let [root, viewer, stranger] = ["root", "viewer", "stranger"].map(|user| Web::logged_in(&cluster, user));
    let act = |web: &Web, action| {
        web.post("/api/jobs/act", json!({ "database": "shop", "job": "steered", "action": action }))
    };
    for path in ["", "/history", "/triggers", "/run"].map(|path| format!("/api/jobs{path}?database=shop&job=steered")) {
        assert_eq!([Web::of(&cluster).get(&path).status, stranger.get(&path).status], [401, 403], "{path}");
    }
    assert_eq!(act(&viewer, "trigger").status, 403);
    assert_contains(&act(&stranger, "trigger").body, "not among this user's databases");
    assert_eq!(viewer.get("/api/jobs/history?database=shop&job=steered").json()["rows"], json!([]));

    let run = act(&root, "trigger").json()["run"].as_str().unwrap().replace('+', "%2B");
    let status = || viewer.get(&format!("/api/jobs/run?database=shop&job=steered&run={run}")).json();
    eventually("the run to succeed", || async { status()["run"]["state"] == "succeeded" }).await;
    assert_contains(status()["chosen"]["output"].as_str().unwrap(), "hello");
    assert_eq!(Metrics::of(&cluster).await.sum("rhumb_shard_statements_total", &[]), 0.0, "bookkeeping is no load");
    let page = |cursor| viewer.get(&format!("/api/jobs/triggers?database=shop&job=promotion&cursor={cursor}")).json();
    let sizes =
        ["", "city-049"].map(page).map(|page| (page["rows"].as_array().unwrap().len(), page["has_more"] == true));
    assert_eq!(sizes, [(25, true), (10, false)]);

    let audit = logged(&cluster, start, "admin action");
    assert_eq!(
        ["user", "action", "target", "outcome"].map(|field| &audit[5][field]),
        ["root", "trigger job", "shop steered", "done"]
    );
    let as_console = format!("mysql://_rhumb_console@127.0.0.1:{}/shop", cluster.port());
    assert_contains(&connect(&as_console).await.unwrap_err().to_string(), "Access denied");
}
