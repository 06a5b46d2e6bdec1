//! `rhumb jobs`, as people and launchers call it.

use rhumb_sdk::{RunState, ShardState};
use rhumb_tests::eventually;
use rustix::process::{Pid, Signal, test_kill_process};
use serde_json::Value;

use crate::fixture::*;

async fn json(file: &JobsFile, line: &str) -> Value {
    serde_json::from_str(&file.run(&format!("{line} --json")).await.succeeded()).unwrap()
}

#[tokio::test]
async fn a_dry_run_counts_and_a_run_is_listed() {
    let cluster = CLUSTER.get().await;
    let table = counters(&cluster, 1200).await;
    let file = JobsFile::adding(&cluster.url(), &table, "scan.where = 'id < :below'\nparams.below = 3");
    assert_contains(
        file.run(&format!("run {table} --dry-run")).await.succeeded(),
        "would handle 3 rows on 3 of 8 shards",
    );
    assert_contains(file.run(&format!("status {table}")).await.failed(), "has never run");
    assert_contains(file.run(&format!("run {table} --param belov=1")).await.failed(), "Did you mean `below`?");
    assert_contains(file.run(&format!("run {table} --param below=x")).await.failed(), "whole number");
    assert_contains(file.run(&format!("run {table} --slice 2/2")).await.failed(), "the last of 2 is 1/2");
    assert_contains(file.run("run other").await.failed(), "unknown job `other`");
    assert_eq!(tally(&cluster, &table).await, [(0, 1200)]);

    let report = file.run(&format!("run {table} --run first --param below=1100")).await.succeeded();
    assert!(
        report.starts_with(&format!("run first of {table}: succeeded"))
            && report.ends_with("8 of 8 shards, 1,100 rows\n"),
        "{report}"
    );
    assert_eq!(json(&file, &format!("run {table}")).await["run"]["rows"], 3);
    assert_eq!(json(&file, &format!("status {table} --run first")).await["run"]["parameters"]["below"], 1100);
    assert_eq!(json(&file, &format!("list {table}")).await[1]["id"], "first");
    assert_eq!(json(&file, "list").await[0]["latest"]["state"], "succeeded");
    assert_contains(file.run(&format!("cancel {table}")).await.failed(), "has already ended: it succeeded");
}

#[tokio::test]
async fn a_run_is_paused_resumed_stopped_cancelled_and_retried() {
    let cluster = CLUSTER.get().await;
    let table = counters(&cluster, 8000).await;
    let (file, sum) = (JobsFile::adding(&cluster.url(), &table, "rate = 100"), format!("SELECT SUM(n) FROM {table}"));
    let worker = file.start(&format!("run {table} --run r"));
    await_status(&cluster, &table, "r", |status| status.rows() > 0).await;
    assert_contains(file.run(&format!("pause {table}")).await.succeeded(), "is paused");
    await_status(&cluster, &table, "r", |status| status.with_state(ShardState::Running).count() == 0).await;
    let paused_at = number(&cluster, &sum).await;
    assert_contains(file.run(&format!("status {table}")).await.succeeded(), ": paused after");
    tokio::time::sleep(std::time::Duration::from_millis(600)).await;
    assert_eq!(number(&cluster, &sum).await, paused_at);

    file.run(&format!("resume {table}")).await.succeeded();
    await_status(&cluster, &table, "r", |status| status.rows() > paused_at).await;
    worker.signal(Signal::TERM).unwrap();
    assert_eq!(exit_code(&worker).await, Some(143));

    let worker = file.start(&format!("run {table} --run r"));
    await_log(&worker, "ing run r").await;
    file.run(&format!("cancel {table}")).await.succeeded();
    assert_eq!(exit_code(&worker).await, Some(3));
    assert_contains(file.run(&format!("run {table} --run r")).await.failed(), "was cancelled");
    assert!(number(&cluster, &sum).await < 8000);

    JobsFile::adding(&cluster.url(), &table, "").run(&format!("retry {table}")).await.succeeded();
    assert_eq!(tally(&cluster, &table).await, [(1, 8000)]);
}

#[tokio::test]
async fn slices_without_an_id_are_one_run_even_one_after_the_other() {
    let cluster = CLUSTER.get().await;
    let table = counters(&cluster, 80).await;
    let file = JobsFile::adding(&cluster.url(), &table, "");
    let result = file.beside("saturn.json");
    let (saturn, slice) =
        (format!("VIP_SATURN_OUTPUT_PATH={}", result.display()), |index| format!("run {table} --slice {index}/3"));
    for worker in [file.start(&slice(0)), file.start_with(&[&saturn], &slice(1))] {
        assert_eq!(exit_code(&worker).await, Some(0), "{}", worker.log());
    }
    file.run(&slice(2)).await.succeeded();
    assert_eq!(tally(&cluster, &table).await, [(1, 80)]);
    assert_eq!(serde_json::from_slice::<Value>(&std::fs::read(result).unwrap()).unwrap()["errorGroup"], 200);

    for index in ["JOB_COMPLETION_INDEX=1", "JOB_COMPLETION_INDEX=0"] {
        assert_eq!(exit_code(&file.start_with(&[index], &format!("run {table}"))).await, Some(0));
    }
    assert_eq!(tally(&cluster, &table).await, [(2, 80)]);
}

#[tokio::test]
async fn a_command_gets_its_shard_and_its_exit_code_decides() {
    let cluster = CLUSTER.get().await;
    let jobs = r#"
        [jobs.each_shard]
        command = '''
            test "$RHUMB_SHARD" != 5 || test -e mended || { echo "no <disk>" >&2; echo >> tries; exit 7; }
            echo "$RHUMB_SHARD $RHUMB_JOB $RHUMB_RUN $RHUMB_SCHEDULED_AT ${RHUMB_URL##*/} $RHUMB_PARAM_CITY" >> done'''
        per_shard = true
        params.city = "SHA"
        backoff_ms = 1
        lease_ms = 60000

        [jobs.one_time]
        command = 'echo "${RHUMB_SHARD-none} ${RHUMB_URL##*/}"'
    "#;
    let file = JobsFile::new(&cluster.url(), jobs);
    let failed = file
        .run("run each_shard --run r --scheduled-at 2027-01-31T10:00:00+08:00 --param city=$(date);*")
        .await
        .failed();
    assert_contains(failed, "failed: shard 5: the command ended with exit status: 7");
    assert_contains(file.run("status each_shard").await.succeeded(), "the last output of shard 5:\nno <disk>");
    assert_eq!((file.lines_of("done").len(), file.lines_of("tries").len()), (7, 3));

    std::fs::write(file.beside("mended"), "").unwrap();
    file.run("retry each_shard").await.succeeded();
    let expected: Vec<_> =
        (0..SHARDS).map(|shard| format!("{shard} each_shard r 2027-01-31T02:00:00Z shop:{shard} $(date);*")).collect();
    assert_eq!(file.lines_of("done"), expected);
    assert!(file.run("run one_time").await.succeeded().starts_with("none shop\nrun "));
}

#[tokio::test]
async fn a_command_and_its_children_end_with_their_worker_or_their_time() {
    let cluster = CLUSTER.get().await;
    let job = |name| format!("[jobs.{name}]\ncommand = 'sleep 600 & echo $! > {name}; wait'\n");
    let file = JobsFile::new(&cluster.url(), &format!("{}{}timeout_ms = 2000", job("killed"), job("slow")));
    let (killed, slow) = (file.start("run killed"), file.start("run slow --run r"));
    for name in ["killed", "slow"] {
        eventually("the child", || async { !file.lines_of(name).is_empty() }).await;
        killed.kill();
        let child = file.lines_of(name).remove(0);
        // Nobody may reap an orphan in a container.
        let is_zombie =
            || std::fs::read_to_string(format!("/proc/{child}/stat")).is_ok_and(|stat| stat.contains(") Z"));
        let pid = Pid::from_raw(child.parse().unwrap()).unwrap();
        eventually("the child's end", || async { test_kill_process(pid).is_err() || is_zombie() }).await;
    }
    assert_eq!(exit_code(&slow).await, Some(1));
    await_status(&cluster, "slow", "r", |status| status.run.state == RunState::Failed).await;
}
