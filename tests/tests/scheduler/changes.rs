//! Jobs that are changed, removed, stopped or cancelled while they have runs.

use std::time::Duration;

use rhumb_sdk::{Job, Launch, Missed, RunState, Schedule, Stop, Timestamp};
use rhumb_tests::eventually;

use crate::fixture::*;
use crate::site::*;

#[tokio::test]
async fn a_stop_puts_what_was_claimed_ahead_back_in_the_queue() {
    let cluster = CLUSTER.get().await;
    let (calls, schedules) = (Calls::default(), schedules(&cluster));
    let job = calls.job("handed_back").schedule(each_second()).missed(Missed::All).overlap(rhumb_sdk::Overlap::Allow);
    let job = job.lease(LONG_LEASE);
    let scheduler = serve(&cluster, [job.clone()]).await;
    calls.await_count("handed_back", 1).await;
    scheduler.stop().await;
    let claimed = "SELECT COUNT(*) FROM _rhumb_runs WHERE job = 'handed_back' AND state <> 'succeeded' AND shards > 0";
    assert_eq!(number(&cluster, claimed).await, 0);

    // As a scheduler leaves a run that it has claimed, if it is killed before the start.
    let id = schedules.trigger("handed_back", None, &[]).await.unwrap().id;
    let claim = r#"state = 'running', shards = 1, scope = '{"order":"","time_zone":null,"shards":{"0":"unknown"}}'"#;
    let age = "resumed_at = resumed_at - INTERVAL 1 DAY";
    run(&cluster, &format!("UPDATE _rhumb_runs SET {claim}, {age} WHERE job = 'handed_back' AND run = '{id}'")).await;
    let _scheduler = serve(&cluster, [job.timeout(Duration::from_secs(3600))]).await;
    await_status(&cluster, "handed_back", &id, |status| status.run.state == RunState::Succeeded).await;
}

#[tokio::test]
async fn a_run_of_one_call_does_not_pass_for_one_of_each_shard() {
    let cluster = CLUSTER.get().await;
    let (client, launch) = (client(&cluster), || Launch::run("r"));
    let once = quick(Job::once("widened", |_| async { Err("no disk".into()) })).retries(0);
    unsuccessful(once.run(&client, launch()).await);
    let per_shard = quick(Job::per_shard("widened", |_| async { Ok(()) }));
    assert_contains(per_shard.run(&client, launch()).await.unwrap_err(), "ran once, and it now runs per shard");
}

#[tokio::test]
async fn overdue_times_are_recorded_when_the_schedule_changes() {
    let cluster = CLUSTER.get().await;
    let publish = async |cron| {
        let job = Calls::default().job("retimed").schedule(Schedule::cron(cron).unwrap());
        schedules(&cluster).publish(&jobs(&cluster, [job])).await.unwrap();
    };
    publish("0 3 * * *").await;
    run(&cluster, "UPDATE _rhumb_triggers SET next_at = next_at - INTERVAL 3 DAY WHERE job = 'retimed'").await;
    publish("0 4 * * *").await;
    let [missed] = &history(&cluster, "retimed").await[..] else { panic!() };
    assert_eq!((missed.state, missed.scheduled_at.as_second() % 86_400), (RunState::Missed, 3 * 3600));
    assert_contains(missed.error.as_ref().unwrap(), "or for the times up to");
}

#[tokio::test]
async fn a_job_that_has_left_the_file_keeps_its_alerts_and_its_history() {
    let cluster = CLUSTER.get().await;
    let gone = "[jobs.gone]\ncommand = 'echo >> begun; until test -e go; do sleep 0.1; done; false'\nretries = 0\nlease_ms = 60000\n";
    let rest = "[jobs.stays]\ncommand = 'true'\n[alerts.pager]\ncommand = 'echo $RHUMB_EVENT >> told'\n";
    let file = JobsFile::new(&cluster.url(), &format!("{gone}{rest}"));
    let scheduler = serve_file(&file, "").await;
    file.run("trigger gone").await.succeeded();
    eventually("the command", || async { !file.lines_of("begun").is_empty() }).await;
    let text = std::fs::read_to_string(&file.path).unwrap();
    std::fs::write(&file.path, text.replace("[jobs.gone]", "[jobs.renamed]")).unwrap();
    await_log(&scheduler, "reloaded").await;
    std::fs::write(file.beside("go"), "").unwrap();
    eventually("the alert", || async { file.lines_of("told").contains(&"failure".to_owned()) }).await;
    assert_contains(file.run("list gone").await.succeeded(), "failed");
    assert_contains(file.run("status gone").await.succeeded(), "failed");
    assert_contains(file.run("list stay").await.failed(), "Did you mean `stays`?");
}

#[tokio::test]
async fn the_next_run_waits_until_a_cancelled_one_has_left() {
    let cluster = CLUSTER.get().await;
    let (calls, schedules, release) = (Calls::default(), schedules(&cluster), Stop::default());
    let shared = (calls.clone(), release.clone());
    let job = Job::once("slow_to_leave", move |context| {
        let (calls, release) = shared.clone();
        calls.note(context);
        async move {
            release.requested().await;
            Ok(())
        }
    });
    let _scheduler = serve(&cluster, [job.lease(LONG_LEASE), calls.job("witness")]).await;
    let first = schedules.trigger("slow_to_leave", None, &[]).await.unwrap();
    calls.await_count("slow_to_leave", 1).await;
    let cancelled_at = Timestamp::now();
    schedules.runs().cancel("slow_to_leave", &first.id).await.unwrap();
    schedules.trigger("slow_to_leave", None, &[]).await.unwrap();
    for count in 1..=2 {
        schedules.trigger("witness", None, &[]).await.unwrap();
        calls.await_count("witness", count).await;
    }
    // The first is dropped after its 10 seconds of grace.
    assert!(calls.seconds("slow_to_leave").len() == 1 || Timestamp::now() > cancelled_at + Duration::from_secs(10));
    release.request();
    await_runs(&cluster, "slow_to_leave", RunState::Succeeded, 1).await;
}

#[test]
fn times_are_judged_the_same_at_any_hour() {
    let load = |keys: [&str; 3]| {
        let job = |(name, keys)| format!("[jobs.{name}]\ncommand = 'true'\n{keys}\n");
        let text: String = ["a", "b", "c"].into_iter().zip(keys).map(job).collect();
        let file = JobsFile::new("mysql://app:app@127.0.0.1:1/shop", &text);
        rhumb_sdk::Jobs::load(std::path::Path::new(&file.path)).map(drop).map_err(|error| error.faults()[0].to_string())
    };
    load(["cron = '0 * 9-17 * * ?'", "cron = '0 * * * * ?'\nafter = ['a']", ""]).unwrap();
    load(["every = '2h'", "every = '3h'", "after = ['a', 'b']"]).unwrap();
    for (keys, words) in [
        ("cron = '0 10 * * * ?'\nafter = ['a']", "never come"),
        ("every = '1M'", "minutes or months"),
        ("every = '1h'\ntimezone = 'UTC'", "whatever the `timezone`"),
        ("cron = '@daily'\ntimezone = 'Factory'", "no time zone"),
    ] {
        assert_contains(load(["every = '30m'", keys, ""]).unwrap_err(), words);
    }
}
