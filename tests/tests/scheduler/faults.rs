//! Schedulers that are killed, frozen, cut off or wrong about the time.

use std::time::Duration;

use futures_util::future::join_all;
use rhumb_sdk::{RunState, Timestamp};
use rhumb_tests::{Cluster, Output, eventually};
use rustix::process::Signal;

use crate::fixture::*;
use crate::site::*;

const BLOWS: usize = 14;

#[tokio::test]
async fn no_time_runs_twice_and_none_is_lost_under_kills_freezes_and_restarts() {
    let cluster = Cluster::builder("users = { key = \"id\" }\nvisits = { key = \"id\" }").shards(4).start().await;
    run(&cluster, "CREATE TABLE users (id INT PRIMARY KEY); INSERT INTO users VALUES (0), (1), (2), (3)").await;
    run(&cluster, "CREATE TABLE visits (id INT NOT NULL, second BIGINT NOT NULL)").await;
    let jobs = r#"
        [jobs.visit]
        every = "1s"
        missed = "all"
        overlap = "allow"
        scan.table = "users"
        each = "INSERT INTO visits VALUES (:id, UNIX_TIMESTAMP(:scheduled_at))"
        [jobs.tick]
        every = "1s"
        missed = "all"
        command = "echo $RHUMB_SCHEDULED_AT >> ticks"
        [jobs.both]
        after = ["visit", "tick"]
        command = "echo $RHUMB_SCHEDULED_AT >> boths"
    "#;
    let file = JobsFile::new(&cluster.url(), jobs);
    let (mut schedulers, mut frozen) = (join_all([(); 3].map(|()| serve_file(&file, ""))).await, None::<usize>);
    let mut random = fastrand::Rng::with_seed(9);
    for blow in 0..BLOWS {
        // Near the whole second, when there is most to disturb.
        let wait = 990 + random.u64(..80) - Timestamp::now().subsec_millisecond().min(980) as u64;
        tokio::time::sleep(Duration::from_millis(wait.max(300))).await;
        let victim = random.usize(..3);
        match blow % 5 {
            0 => drop(frozen.replace(victim).map(|earlier| schedulers[earlier].signal(Signal::CONT))),
            3 => cluster.start_proxy().await,
            _ if frozen == Some(victim) => {}
            _ => {
                schedulers[victim].kill();
                schedulers[victim] = file.start("serve");
            }
        }
        frozen.into_iter().for_each(|victim| drop(schedulers[victim].signal(Signal::STOP)));
    }
    frozen.into_iter().for_each(|victim| drop(schedulers[victim].signal(Signal::CONT)));
    // One that started while the proxy was slow to come back has given up.
    for scheduler in schedulers.iter_mut().filter(|scheduler| scheduler.exit_status().unwrap().is_some()) {
        *scheduler = file.start("serve");
    }
    let end = Timestamp::now().as_second();
    let until_end = async |job| {
        Vec::from_iter(history(&cluster, job).await.into_iter().filter(|run| run.scheduled_at.as_second() <= end))
    };
    let first = until_end("visit").await[0].scheduled_at.max(until_end("tick").await[0].scheduled_at).as_second();
    let all = Vec::from_iter(first..=end);
    for (job, lines) in [("visit", None), ("tick", Some("ticks")), ("both", Some("boths"))] {
        let has_caught_up = || async {
            until_end(job)
                .await
                .iter()
                .filter(|run| run.state == RunState::Succeeded && run.scheduled_at.as_second() >= first)
                .count()
                >= all.len()
        };
        eventually(&format!("{job} to catch up"), has_caught_up).await;
        let runs = Vec::from_iter(until_end(job).await.into_iter().filter(|run| run.scheduled_at.as_second() >= first));
        assert_eq!(Vec::from_iter(runs.iter().map(|run| run.scheduled_at.as_second())), all, "{job}");
        // A command begins again only if its scheduler was lost while it ran.
        for (run, lines) in runs.iter().filter_map(|run| Some((run, file.lines_of(lines?)))) {
            let calls = lines.iter().filter(|line| **line == run.scheduled_at.to_string()).count() as u32;
            let takeovers = schedules(&cluster).status(job, &run.id).await.unwrap().shards[0].takeovers;
            assert!((1..=takeovers + 1).contains(&calls), "{job} {}: {calls} calls, {takeovers} takeovers", run.id);
        }
    }
    let visits = format!(
        "SELECT second, COUNT(*), COUNT(DISTINCT id) FROM visits WHERE second BETWEEN {first} AND {end} GROUP BY 1 ORDER BY 1"
    );
    assert_eq!(
        rows::<(i64, u32, u32)>(&cluster, &visits).await,
        Vec::from_iter(all.iter().map(|&second| (second, 4, 4)))
    );
}

#[tokio::test]
async fn a_command_is_taken_over_from_a_scheduler_that_dies() {
    let cluster = CLUSTER.get().await;
    let file =
        JobsFile::new(&cluster.url(), "[jobs.orphaned]\ncommand = 'echo $WHO >> who; test $WHO = second || sleep 600'");
    let first = file.start_with(&["WHO=first"], "serve");
    await_log(&first, "serving ").await;
    let id = schedules(&cluster).trigger("orphaned", None, &[]).await.unwrap().id;
    eventually("the command", || async { !file.lines_of("who").is_empty() }).await;
    first.kill();
    let _second = file.start_with(&["WHO=second"], "serve");
    await_status(&cluster, "orphaned", &id, |status| {
        status.run.state == RunState::Succeeded && status.shards[0].takeovers > 0
    })
    .await;
    assert_eq!(history(&cluster, "orphaned").await.len(), 1);
}

#[tokio::test]
#[ignore = "needs faketime: scripts/test --all"]
async fn clocks_that_are_two_minutes_off_fire_neither_early_nor_twice() {
    let cluster = CLUSTER.get().await;
    let library = Output::of(std::process::Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]))
        .await
        .succeeded();
    let command = "echo $RHUMB_SCHEDULED_AT $(env -u LD_PRELOAD date +%s) $(date +%s) >> fires";
    let file = JobsFile::new(
        &cluster.url(),
        &format!("[jobs.skewed]\nevery = '1s'\nmissed = 'all'\nlease_ms = 60000\ncommand = '{command}'"),
    );
    let fires = || {
        let read = |line: &String| {
            let [scheduled, real, own] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
            (
                scheduled.parse::<Timestamp>().unwrap().as_second(),
                real.parse::<i64>().unwrap(),
                own.parse::<i64>().unwrap(),
            )
        };
        Vec::from_iter(file.lines_of("fires").iter().map(read))
    };
    for skew in [120, -120] {
        let variables = [
            &format!("LD_PRELOAD={}", library.trim()),
            &format!("FAKETIME={skew:+}"),
            "FAKETIME_DONT_FAKE_MONOTONIC=1",
        ];
        let scheduler = file.start_with(&variables, "serve");
        eventually("three fires", || async {
            fires().iter().filter(|(_, real, own)| (own - real - skew).abs() < 60).count() >= 3
        })
        .await;
        scheduler.signal(Signal::TERM).unwrap();
        assert_eq!(exit_code(&scheduler).await, Some(0));
    }
    assert!(fires().iter().all(|(scheduled, real, _)| scheduled <= real), "{:?}", fires());
    assert_consecutive(&Vec::from_iter(fires().iter().map(|(scheduled, ..)| *scheduled)));
}
