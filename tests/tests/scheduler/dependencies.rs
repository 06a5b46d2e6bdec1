//! Jobs that wait for others.

use std::time::Duration;

use futures_util::future::join_all;
use rhumb_sdk::{Cause, Job, Launch, RunState, Scheduler, Serving, Stop, Timestamp, Trigger};
use rhumb_tests::eventually;

use crate::fixture::*;
use crate::site::*;

#[tokio::test]
async fn a_diamond_waits_for_every_shard_and_goes_on_from_the_job_that_failed() {
    let cluster = CLUSTER.get().await;
    let (calls, mended, schedules) = (Calls::default(), Stop::default(), schedules(&cluster));
    let (noted, is_mended) = (calls.clone(), mended.clone());
    let left = Job::per_shard("left", move |context| {
        let fails = context.shard() == 5 && !is_mended.is_requested();
        noted.note(context);
        async move { if fails { Err("no disk".into()) } else { Ok(()) } }
    });
    let soon = in_seconds(1);
    let all = [
        calls.job("top").schedule(soon.clone()),
        quick(left).retries(0).after("top"),
        calls.job("right").after("top"),
        calls.job("bottom").after("left").after("right"),
        calls.job("punctual").schedule(soon).after("left"),
    ];
    let _schedulers = join_all([(); 3].map(|()| serve(&cluster, all.clone()))).await;
    let failed = await_runs(&cluster, "left", RunState::Failed, 1).await.remove(0);
    await_runs(&cluster, "right", RunState::Succeeded, 1).await;
    await_runs(&cluster, "punctual", RunState::Queued, 1).await;
    assert!(history(&cluster, "bottom").await.is_empty() && calls.seconds("punctual").is_empty());

    mended.request();
    schedules.retry("left", &failed.id).await.unwrap();
    assert_eq!(await_runs(&cluster, "bottom", RunState::Succeeded, 1).await[0].cause, Some(Cause::After));
    await_runs(&cluster, "punctual", RunState::Succeeded, 1).await;
    let time = failed.scheduled_at.as_second();
    assert_eq!(["top", "right", "bottom", "punctual"].map(|job| calls.seconds(job)), [[time]; 4]);
    assert_eq!(calls.seconds("left"), [time; SHARDS as usize + 1]);
}

#[tokio::test]
async fn each_trigger_is_followed_with_its_parameters() {
    let cluster = CLUSTER.get().await;
    let (calls, schedules, soon) = (Calls::default(), schedules(&cluster), in_seconds(1));
    let prices = calls.job("prices");
    let announce = calls.job("announce").parameter("city", "").after("stock").after("prices");
    let _scheduler = serve(&cluster, [calls.job("stock").parameter("city", ""), prices.clone(), announce]).await;
    let cities = ["ams", "sha"].map(|city| Trigger::new(city, soon.clone()).parameter("city", city.to_uppercase()));
    schedules.add("stock", cities).await.unwrap();
    let time = await_runs(&cluster, "stock", RunState::Succeeded, 2).await[0].scheduled_at;
    assert!(history(&cluster, "announce").await.is_empty());

    prices.run(&client(&cluster), Launch::default().scheduled_at(time)).await.unwrap();
    let runs = await_runs(&cluster, "announce", RunState::Succeeded, 2).await;
    let mut cities =
        Vec::from_iter(runs.iter().map(|run| format!("{} {}", run.trigger.as_ref().unwrap(), run.parameters["city"])));
    cities.sort();
    assert_eq!(cities, ["ams AMS", "sha SHA"]);
}

#[tokio::test]
async fn another_teams_success_counts_within_the_window() {
    let cluster = CLUSTER.get().await;
    let (calls, hour) = (Calls::default(), Duration::from_secs(3600));
    let theirs = calls.job("theirs");
    let launch = async |minutes_ago: u64| {
        let time =
            Timestamp::from_second(Timestamp::now().as_second()).unwrap() - Duration::from_secs(minutes_ago * 60);
        theirs.run(&client(&cluster), Launch::default().scheduled_at(time)).await.unwrap();
        time.as_second()
    };
    launch(90).await;
    // A success for a time that has yet to come meets no window.
    theirs
        .run(&client(&cluster), Launch::default().scheduled_at("9999-12-30T21:30:00Z".parse().unwrap()))
        .await
        .unwrap();
    let ours = |name| calls.job(name).schedule(in_seconds(0));
    let all = [
        ours("content").after_within("theirs", hour * 2),
        ours("fussy").after_within("theirs", hour),
        ours("hasty").after_within("theirs", hour).wait(Duration::from_secs(1)),
        calls.job("follower").after_within("theirs", hour),
    ];
    let _scheduler = serve(&cluster, all).await;
    await_runs(&cluster, "content", RunState::Succeeded, 1).await;
    assert_contains(
        await_runs(&cluster, "hasty", RunState::Missed, 1).await[0].error.as_ref().unwrap(),
        "predecessors",
    );
    assert_eq!(history(&cluster, "fussy").await[0].state, RunState::Queued);

    let time = launch(30).await;
    await_runs(&cluster, "fussy", RunState::Succeeded, 1).await;
    await_runs(&cluster, "follower", RunState::Succeeded, 1).await;
    assert_eq!((calls.seconds("follower"), calls.seconds("hasty")), (vec![time], vec![]));

    let closing = jobs(&cluster, [theirs.after_within("fussy", hour)]);
    let refusal = Scheduler::start(&closing, Serving::default()).await.err().unwrap();
    assert_contains(refusal, "wait for each other: theirs after fussy after theirs");
}

#[tokio::test]
async fn a_retry_does_not_pass_a_predecessor_that_has_failed() {
    let cluster = CLUSTER.get().await;
    let at = Timestamp::from_second(Timestamp::now().as_second() + 1).unwrap();
    let jobs = format!(
        "[jobs.broken]\nat = '{at}'\ncommand = 'false'\nretries = 0\n\
         [jobs.eager]\nat = '{at}'\nafter = ['broken']\nwait_ms = 1000\ncommand = 'echo >> ran'"
    );
    let file = JobsFile::new(&cluster.url(), &jobs);
    let loaded = rhumb_sdk::Jobs::load(std::path::Path::new(&file.path)).unwrap();
    let scheduler = Scheduler::start(&loaded, Serving::default()).await.unwrap();
    let id = await_runs(&cluster, "eager", RunState::Missed, 1).await.remove(0).id;
    schedules(&cluster).retry("eager", &id).await.unwrap();
    assert_eq!(await_runs(&cluster, "eager", RunState::Missed, 1).await[0].attempt, 2);
    scheduler.stop().await;
    let is_gone = "SELECT COUNT(*) FROM _rhumb_schedulers WHERE jobs LIKE '%eager%' AND seen_at > UTC_TIMESTAMP() - INTERVAL 3 SECOND";
    eventually("the scheduler's leave", || async { number(&cluster, is_gone).await == 0 }).await;
    assert_contains(file.run("retry eager").await.failed(), "has never begun");
    schedules(&cluster).retry("eager", &id).await.unwrap();
    assert_contains(schedules(&cluster).runs().retry("eager", &id).await.unwrap_err(), "is queued");
    assert!(file.lines_of("ran").is_empty());
}

#[tokio::test]
async fn each_run_by_hand_is_followed_with_what_it_was_given() {
    let cluster = CLUSTER.get().await;
    let (calls, schedules) = (Calls::default(), schedules(&cluster));
    let job = |name, size| calls.job(name).parameter("day", 0).parameter("size", size);
    let all = [job("head", 1), job("body", 2).after("head"), job("tail", 3).after("body")];
    let _scheduler = serve(&cluster, all).await;
    schedules.add("tail", [Trigger::new("later", in_seconds(3600))]).await.unwrap();
    for day in ["1", "2"] {
        schedules.trigger("head", None, &[("day".into(), day.into())]).await.unwrap();
    }
    let runs = await_runs(&cluster, "tail", RunState::Succeeded, 2).await;
    let mut values =
        Vec::from_iter(runs.iter().map(|run| format!("{} {}", run.parameters["day"], run.parameters["size"])));
    values.sort();
    assert_eq!(values, ["1 3", "2 3"]);
}

#[tokio::test]
async fn a_success_is_kept_while_a_join_may_need_it() {
    let cluster = CLUSTER.get().await;
    let (calls, client) = (Calls::default(), client(&cluster));
    let (early, late) = (calls.job("early").keep_runs(1), calls.job("late"));
    let failing = quick(Job::once("late", |_| async { Err("no disk".into()) })).retries(0);
    let launch = |second| Launch::run(format!("r{second}")).scheduled_at(Timestamp::from_second(second).unwrap());
    for second in 1..=3 {
        early.run(&client, launch(second)).await.unwrap();
    }
    unsuccessful(failing.run(&client, launch(1)).await);
    run(&cluster, "UPDATE _rhumb_runs SET cause = 'schedule', follow_at = NULL WHERE job = 'early'").await;
    let _scheduler = serve(&cluster, [early, late.clone(), calls.job("joined").after("early").after("late")]).await;
    eventually("the deletion", || async { history(&cluster, "early").await.len() < 3 }).await;
    assert_eq!(Vec::from_iter(history(&cluster, "early").await.into_iter().map(|run| run.id)), ["r1", "r3"]);
    late.run(&client, launch(1)).await.unwrap();
    await_runs(&cluster, "joined", RunState::Succeeded, 1).await;
}
