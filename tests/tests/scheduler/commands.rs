//! `rhumb jobs serve`, and the commands that steer it.

use rhumb_sandbox::Port;
use rhumb_sdk::{RunState, Timestamp, Trigger};
use rhumb_tests::eventually;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::fixture::*;
use crate::site::*;

async fn json(file: &JobsFile, line: &str) -> Value {
    serde_json::from_str(&file.run(&format!("{line} --json")).await.succeeded()).unwrap()
}

#[tokio::test]
async fn next_shows_local_times_without_a_database() {
    let jobs = "[jobs.night]\ncommand = 'true'\ncron = '0 30 2 * * ?'\ntimezone = 'America/New_York'";
    let unused = Port::free().unwrap();
    let file = JobsFile::new(&format!("mysql://app:app@127.0.0.1:{}/shop", unused.number()), jobs);
    let times = json(&file, "next --from 2026-03-07T00:00:00Z --count 3").await[0]["times"].take();
    assert_eq!(times, json!(["2026-03-07T02:30:00-05:00", "2026-03-08T03:00:00-04:00", "2026-03-09T02:30:00-04:00"]));
    assert_contains(file.run("next night").await.succeeded(), "night  0 30 2 * * ?  America/New_York  20");
}

#[tokio::test]
async fn a_job_is_triggered_read_retried_and_counted_in_its_domain() {
    let cluster = CLUSTER.get().await;
    let jobs = r#"
        [jobs.invoice]
        command = 'echo "$WHO $RHUMB_TRIGGER $RHUMB_PARAM_CITY"; test -e mended'
        params.city = "none"
        domain = "billing"
        retries = 0
        lease_ms = 60000
        [jobs.elsewhere]
        command = "true"
    "#;
    let (file, port) = (JobsFile::new(&cluster.url(), jobs), Port::free().unwrap());
    assert_contains(file.run("trigger invoice").await.failed(), "no scheduler has had a job called invoice");
    assert_contains(file.run("serve --domain biling").await.failed(), "one of: billing, default");
    let _other = serve_file(&file, "").await;
    schedules(&cluster).add("invoice", [Trigger::new("sha", in_seconds(3600)).parameter("city", "SHA")]).await.unwrap();
    assert_contains(file.run("triggers invoice").await.succeeded(), r#"{"city":"SHA"}"#);
    assert_contains(file.run("trigger invoice --trigger sha").await.stderr, "no scheduler serves invoice");
    file.run("trigger elsewhere").await.succeeded();
    await_runs(&cluster, "elsewhere", RunState::Succeeded, 1).await;
    assert_eq!(json(&file, "list").await[0]["latest"]["state"], "queued");

    let _own =
        file.start_with(&["WHO=clerk"], &format!("serve --domain billing --metrics 127.0.0.1:{}", port.number()));
    await_runs(&cluster, "invoice", RunState::Failed, 1).await;
    assert!(file.run("logs invoice").await.succeeded().starts_with("clerk sha SHA\nrun "));
    let page = || async {
        let (mut stream, mut page) =
            (tokio::net::TcpStream::connect(("127.0.0.1", port.number())).await.unwrap(), String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await.unwrap();
        stream.read_to_string(&mut page).await.unwrap();
        page
    };
    eventually("the failure's count", || async {
        page().await.contains("rhumb_job_runs_failed_total{job_name=\"invoice\"} 1\n")
    })
    .await;
    std::fs::write(file.beside("mended"), "").unwrap();
    file.run("retry invoice").await.succeeded();
    assert_eq!(await_runs(&cluster, "invoice", RunState::Succeeded, 1).await[0].attempt, 2);
    assert_eq!(json(&file, "logs invoice").await, json!([{ "shard": 0, "text": "clerk sha SHA\n" }]));
    for (metric, value) in
        [("lateness_seconds_count", 2), ("runs_running", 0), ("rows_total", 0), ("runs_failed_total", 1)]
    {
        assert_contains(page().await, &format!("rhumb_job_{metric}{{job_name=\"invoice\"}} {value}\n"));
    }
    std::fs::remove_file(file.beside("mended")).unwrap();
    file.run("trigger invoice").await.succeeded();
    let failed = await_runs(&cluster, "invoice", RunState::Failed, 1).await.remove(0);
    std::fs::write(file.beside("mended"), "").unwrap();
    file.run("trigger invoice").await.succeeded();
    await_runs(&cluster, "invoice", RunState::Succeeded, 2).await;
    assert_contains(file.run("retry invoice").await.failed(), &format!("add --run {}", failed.id));
    assert_contains(file.run("forget invoice").await.failed(), "still serves invoice");
}

#[tokio::test]
async fn the_file_reloads_a_bad_one_changes_nothing_and_a_pause_holds() {
    let cluster = CLUSTER.get().await;
    let job = |name| format!("[jobs.{name}]\nevery = '1s'\ncommand = 'echo $RHUMB_SCHEDULED_AT >> {name}'\n");
    let file = JobsFile::new(&cluster.url(), &job("old"));
    let (scheduler, first) = (serve_file(&file, "").await, std::fs::read_to_string(&file.path).unwrap());
    let await_fire = async |name, after: Timestamp| {
        eventually("a later fire", || async {
            file.lines_of(name).iter().any(|line| line.parse::<Timestamp>().unwrap() > after)
        })
        .await;
    };
    std::fs::write(&file.path, first.replace("1s", "1h") + &job("new").replace("1s", "soon")).unwrap();
    await_log(&scheduler, "jobs.toml:6: the interval cannot be read").await;
    await_fire("old", Timestamp::now() + std::time::Duration::from_secs(2)).await;

    std::fs::write(&file.path, first + &job("new")).unwrap();
    scheduler.signal(Signal::HUP).unwrap();
    await_fire("new", Timestamp::now()).await;
    assert_contains(file.run("pause old").await.succeeded(), "the job old is paused");
    let paused = Timestamp::now();
    assert_contains(file.run("list").await.succeeded(), "old  shell  paused");
    await_fire("new", paused + std::time::Duration::from_secs(2)).await;
    let resumed = Timestamp::now();
    file.run("resume old").await.succeeded();
    await_fire("old", resumed).await;
    assert!(!file.lines_of("old").iter().any(|line| (paused..resumed).contains(&line.parse().unwrap())));
}

#[tokio::test]
async fn a_cancel_ends_a_command_and_a_stop_lets_one_finish() {
    let cluster = CLUSTER.get().await;
    let jobs =
        "[jobs.lingers]\ncommand = 'echo begun; until test -e go; do sleep 0.1; done; echo >> ended'\nlease_ms = 60000";
    let file = JobsFile::new(&cluster.url(), jobs);
    let scheduler = serve_file(&file, "--drain-ms 600000").await;
    let begin = || async {
        let id = json(&file, "trigger lingers").await["id"].as_str().unwrap().to_owned();
        await_status(&cluster, "lingers", &id, |status| status.shards.iter().any(|shard| shard.output.is_some())).await;
        id
    };
    let id = begin().await;
    file.run("cancel lingers").await.succeeded();
    await_status(&cluster, "lingers", &id, |status| status.shards[0].state == rhumb_sdk::ShardState::Waiting).await;
    begin().await;
    scheduler.signal(Signal::TERM).unwrap();
    await_log(&scheduler, "stopping").await;
    std::fs::write(file.beside("go"), "").unwrap();
    assert_eq!((exit_code(&scheduler).await, file.lines_of("ended").len()), (Some(0), 1));
    assert_eq!(
        Vec::from_iter(history(&cluster, "lingers").await.iter().map(|run| run.state)),
        [RunState::Cancelled, RunState::Succeeded]
    );
}
