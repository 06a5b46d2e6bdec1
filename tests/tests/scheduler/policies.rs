//! Times, overlap, missed fires and the history.

use std::time::Duration;

use futures_util::future::join_all;
use rhumb_sdk::{Job, Launch, Missed, Overlap, RunState, Scan, Schedule, Stop, Timestamp};
use rhumb_tests::eventually;

use crate::fixture::*;
use crate::site::*;

#[tokio::test]
async fn a_held_job_follows_its_policy_and_delays_no_other() {
    let cluster = CLUSTER.get().await;
    let (calls, release) = (Calls::default(), Stop::default());
    let held = |name: &str, overlap| {
        let (calls, release) = (calls.clone(), release.clone());
        let job = Job::once(name, move |context| {
            assert!(Timestamp::now() >= context.scheduled_at());
            calls.note(context);
            let release = release.clone();
            async move {
                release.requested().await;
                Ok(())
            }
        });
        quick(job).retries(0).schedule(each_second()).overlap(overlap)
    };
    let all = [
        held("waits", Overlap::Wait).missed(Missed::All),
        held("gives_way", Overlap::Wait).missed_after(Duration::from_secs(1)),
        held("skips", Overlap::Skip),
        held("overlaps", Overlap::Allow),
        calls.job("bystander").schedule(each_second()).missed(Missed::All),
    ];
    let _schedulers = join_all([(); 3].map(|()| serve(&cluster, all.clone()))).await;
    calls.await_count("bystander", 4).await;
    calls.await_count("overlaps", 3).await;
    calls.await_count("waits", 1).await;
    for (job, state) in [("skips", RunState::Skipped), ("gives_way", RunState::Missed)] {
        calls.await_count(job, 1).await;
        let is_next =
            |run: &rhumb_sdk::Run| run.state == state && run.scheduled_at.as_second() == calls.seconds(job)[0] + 1;
        eventually("the next time to be given up", || async { history(&cluster, job).await.iter().any(is_next) }).await;
    }
    assert_eq!(["waits", "gives_way", "skips"].map(|job| calls.seconds(job).len()), [1; 3]);

    release.request();
    calls.await_count("waits", 5).await;
    for job in ["skips", "gives_way"] {
        calls.await_count(job, 2).await;
        assert!(calls.seconds(job)[1] > calls.seconds(job)[0] + 1);
    }
    for job in ["waits", "bystander"] {
        assert_consecutive(&calls.seconds(job));
        assert!(history(&cluster, job).await.iter().all(|run| run.error.is_none()));
    }
}

#[tokio::test]
async fn an_outage_is_made_up_for_as_each_policy_says() {
    let cluster = CLUSTER.get().await;
    let (calls, schedules) = (Calls::default(), schedules(&cluster));
    // Its last time was 12 hours ago.
    let hour = (Timestamp::now().as_second() / 3600 + 12) % 24;
    let daily =
        |name, missed| calls.job(name).schedule(Schedule::cron(&format!("0 {hour} * * *")).unwrap()).missed(missed);
    let all = [daily("owes_one", Missed::Once), daily("owes_none", Missed::Skip), daily("owes_all", Missed::All)];
    schedules.publish(&jobs(&cluster, all.clone())).await.unwrap();
    let next = schedules.jobs().await.unwrap().into_iter().find(|job| job.name == "owes_one").unwrap().next_at.unwrap();
    run(&cluster, "UPDATE _rhumb_triggers SET next_at = next_at - INTERVAL 3 DAY WHERE job LIKE 'owes%'").await;
    let _schedulers = join_all([(); 2].map(|()| serve(&cluster, all.clone()))).await;

    let days = [3, 2, 1].map(|days| next.as_second() - days * 86_400);
    await_runs(&cluster, "owes_all", RunState::Succeeded, 3).await;
    await_runs(&cluster, "owes_one", RunState::Succeeded, 1).await;
    for (job, last) in [("owes_one", days[1]), ("owes_none", days[2])] {
        let [missed] = &await_runs(&cluster, job, RunState::Missed, 1).await[..] else { panic!("{job}") };
        assert_eq!(missed.scheduled_at.as_second(), days[0]);
        assert_contains(missed.error.as_ref().unwrap(), &format!("up to {}", Timestamp::from_second(last).unwrap()));
    }
    assert_eq!(["owes_all", "owes_one", "owes_none"].map(|job| calls.seconds(job)), [&days[..], &days[2..], &[]]);

    schedules.retry("owes_none", &history(&cluster, "owes_none").await[0].id).await.unwrap();
    await_runs(&cluster, "owes_none", RunState::Succeeded, 1).await;
    assert_eq!(calls.seconds("owes_none"), days[..1]);
}

#[tokio::test]
async fn old_runs_go_with_their_checkpoints_and_a_launchers_stay() {
    let cluster = CLUSTER.get().await;
    let (table, schedules) = (counters(&cluster, 16).await, schedules(&cluster));
    let adding = Job::sql(&table, Scan::table(&table), [format!("UPDATE {table} SET n = n + 1 WHERE id = :id")]);
    let all = [quick(adding), Calls::default().job("tidied")];
    let scheduler = serve(&cluster, all.clone()).await;
    for job in &all {
        job.run(&client(&cluster), Launch::run("migration").scheduled_at(Timestamp::UNIX_EPOCH)).await.unwrap();
        for _ in 0..3 {
            schedules.trigger(job.name(), None, &[]).await.unwrap();
        }
        await_runs(&cluster, job.name(), RunState::Succeeded, 4).await;
    }
    assert_eq!(tally(&cluster, &table).await, [(4, 16)]);
    let of_both = format!("job IN ('{table}', 'tidied')");
    let unfollowed = format!("SELECT COUNT(follow_at) FROM _rhumb_runs WHERE {of_both}");
    eventually("the sequels", || async { number(&cluster, &unfollowed).await == 0 }).await;
    assert_contains(scheduler.metrics(), &format!("rhumb_job_rows_total{{job_name=\"{table}\"}} 48\n"));
    scheduler.stop().await;
    let age = "scheduled_at = scheduled_at - INTERVAL 40 DAY, started_at = started_at - INTERVAL 40 DAY";
    run(
        &cluster,
        &format!("UPDATE _rhumb_runs SET {age} WHERE job = '{table}' AND cause = 'hand' ORDER BY started_at LIMIT 2"),
    )
    .await;
    run(&cluster, "UPDATE _rhumb_runs SET scheduled_at = started_at WHERE job = 'tidied' AND cause = 'hand'").await;

    let [by_age, by_count] = all;
    let _scheduler = serve(&cluster, [by_age, by_count.keep_runs(1)]).await;
    let count = async |table| number(&cluster, &format!("SELECT COUNT(*) FROM {table} WHERE {of_both}")).await;
    eventually("the deletion", || async { count("_rhumb_runs").await == 4 }).await;
    assert_eq!(count("_rhumb_checkpoints").await, 2 * SHARDS + 2);
    assert_eq!(history(&cluster, "tidied").await[0].id, "migration");
}
