//! Triggers that are added at run time.

#[path = "../../../sdk/examples/promotion/promotion.rs"]
mod promotion;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::future::join_all;
use rhumb_sdk::{Job, Missed, RunState, Schedule, Scheduler, Serving, Timestamp, Trigger};
use rhumb_tests::eventually;

use crate::fixture::*;
use crate::site::*;

#[tokio::test]
async fn the_example_opens_each_of_its_cities_once() {
    let cluster = CLUSTER.get().await;
    let (jobs, schedules) = (jobs(&cluster, [quick(promotion::job()).jitter(Duration::ZERO)]), schedules(&cluster));
    schedules.publish(&jobs).await.unwrap();
    schedules
        .add("open_promotion", promotion::cities(&Schedule::cron(promotion::TEN_OCLOCK).unwrap()).unwrap())
        .await
        .unwrap();
    let (mut listed, mut after) = (Vec::new(), None);
    while let page @ [.., last] = &schedules.triggers("open_promotion", after.as_deref(), 700).await.unwrap()[..] {
        listed.extend_from_slice(page);
        after = Some(last.name.clone());
    }
    let shanghai = listed.iter().find(|city| city.timezone == "Asia/Shanghai").unwrap();
    assert_eq!((listed.len(), shanghai.next_at.unwrap().as_second() % 86_400), (3000, 2 * 3600));

    let _schedulers = join_all([(); 2].map(|()| Scheduler::start(&jobs, Serving::default()))).await;
    schedules.add("open_promotion", promotion::cities(&in_seconds(2)).unwrap()).await.unwrap();
    let done =
        "SELECT COUNT(DISTINCT trigger_name) FROM _rhumb_runs WHERE job = 'open_promotion' AND state = 'succeeded'";
    for cities in (500..=3000).step_by(500) {
        eventually("more cities", || async { number(&cluster, done).await >= cities }).await;
    }
    let run = schedules.history("open_promotion", Some(&shanghai.name), None, 1).await.unwrap().remove(0);
    let logs = schedules.logs("open_promotion", &run.id).await.unwrap();
    assert_eq!(logs[0].text, format!("the promotion opens in city {}\n", shanghai.parameters["city"]));

    let (mut ids, mut before) = (Vec::new(), None);
    while let page @ [.., last] = &schedules.history("open_promotion", None, before.as_deref(), 999).await.unwrap()[..]
    {
        ids.extend(page.iter().filter(|paged| paged.scheduled_at == run.scheduled_at).map(|run| run.id.clone()));
        before = Some(last.id.clone());
    }
    assert_eq!((ids.len(), BTreeSet::from_iter(&ids).len()), (3000, 3000));
}

#[tokio::test]
async fn a_cap_holds_over_all_schedulers() {
    let cluster = CLUSTER.get().await;
    let (calls, at_once, most) = (Calls::default(), Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let shared = (calls.clone(), at_once, most.clone());
    let job = Job::once("capped", move |context| {
        let (calls, at_once, most) = shared.clone();
        async move {
            most.fetch_max(at_once.fetch_add(1, SeqCst) + 1, SeqCst);
            tokio::time::sleep(Duration::from_millis(30)).await;
            at_once.fetch_sub(1, SeqCst);
            calls.note(context);
            Ok(())
        }
    });
    let _schedulers = join_all([(); 3].map(|()| serve(&cluster, [quick(job.clone()).max_runs(5)]))).await;
    let soon = in_seconds(1);
    schedules(&cluster).add("capped", (0..100).map(|city| Trigger::new(city.to_string(), soon.clone()))).await.unwrap();
    await_runs(&cluster, "capped", RunState::Succeeded, 100).await;
    assert_eq!(calls.all().len(), 100);
    assert!((2..=5).contains(&most.load(SeqCst)), "{most:?}");
}

#[tokio::test]
async fn jitter_spreads_triggers_and_each_keeps_to_one_scheduler() {
    let cluster = CLUSTER.get().await;
    let (calls, schedules, mut schedulers) = ([(); 3].map(|()| Calls::default()), schedules(&cluster), Vec::new());
    for (calls, name) in calls.iter().zip(["north", "south", "west"]) {
        let job = calls.job("sticky").schedule(in_seconds(3600)).jitter(Duration::from_millis(900)).missed(Missed::All);
        schedulers.push(Scheduler::start(&jobs(&cluster, [job]), Serving::default().name(name)).await.unwrap());
    }
    schedules.add("sticky", (0..30).map(|city| Trigger::new(city.to_string(), each_second()))).await.unwrap();
    // On a busy machine a scheduler may fall silent for a while, and then it is right that its triggers move.
    let are_settled = || async {
        let mut owners = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (owner, call) in
            calls.iter().enumerate().flat_map(|(owner, calls)| calls.all().into_iter().map(move |call| (owner, call)))
        {
            owners.entry(call.scheduled_at()).or_default().insert(call.trigger().unwrap().to_owned(), owner);
        }
        let rounds = Vec::from_iter(owners.values().filter(|round| round.len() == 30));
        rounds.windows(3).any(|rounds| {
            rounds[0] == rounds[1] && rounds[1] == rounds[2] && BTreeSet::from_iter(rounds[0].values()).len() == 3
        })
    };
    eventually("three rounds with the same owners", are_settled).await;
    let delays = "SELECT DISTINCT trigger_name, TIMESTAMPDIFF(MICROSECOND, scheduled_at, due_at) FROM _rhumb_runs WHERE job = 'sticky'";
    let delays: Vec<u32> =
        rows::<(String, u32)>(&cluster, delays).await.into_iter().map(|(_, delay)| delay / 300_000).collect();
    assert_eq!((delays.len(), BTreeSet::from_iter(delays)), (30, [0, 1, 2].into()));
}

#[tokio::test]
async fn a_pause_or_a_removal_takes_back_what_was_claimed_ahead() {
    let cluster = CLUSTER.get().await;
    let (calls, schedules) = (Calls::default(), schedules(&cluster));
    let _scheduler = serve(&cluster, [calls.job("steered").parameter("n", 0).missed(Missed::All)]).await;
    let trigger = |name: &str| Trigger::new(name, each_second());
    schedules.add("steered", ["kept", "paused", "removed", "changed"].map(trigger)).await.unwrap();
    let of = |name: &str| Vec::from_iter(calls.all().into_iter().filter(|call| call.trigger() == Some(name)));
    let seconds = |name| Vec::from_iter(of(name).iter().map(|call| call.scheduled_at().as_second()));
    calls.await_count("steered", 4).await;

    schedules.pause("steered", Some("paused")).await.unwrap();
    assert_eq!(schedules.remove("steered", &["removed", "unknown"]).await.unwrap(), 1);
    schedules.add("steered", [trigger("kept"), trigger("paused"), trigger("changed").parameter("n", 7)]).await.unwrap();
    let changed = Timestamp::now().as_second();
    eventually("later runs", || async {
        ["kept", "changed"].map(seconds).iter().all(|all| all.contains(&(changed + 3)))
    })
    .await;
    assert!(["paused", "removed"].map(seconds).concat().iter().all(|&second| second <= changed));
    let later = of("changed").into_iter().filter(|call| call.scheduled_at().as_second() > changed);
    assert!(later.map(|call| call.parameter("n").unwrap().integer()).all(|n| n == Some(7)));
    ["kept", "changed"].iter().for_each(|name| assert_consecutive(&seconds(name)));

    schedules.resume("steered", Some("paused")).await.unwrap();
    eventually("the resumed trigger", || async { seconds("paused").last() > Some(&changed) }).await;
    assert!(!seconds("paused").contains(&(changed + 2)), "the times of a pause are not owed");
}

#[tokio::test]
async fn bad_triggers_are_refused_with_nothing_added() {
    let cluster = CLUSTER.get().await;
    let schedules = schedules(&cluster);
    schedules
        .publish(&jobs(&cluster, [Calls::default().job("strict").parameter("city", 0).parameter("note", "")]))
        .await
        .unwrap();
    let good = || Trigger::new("it's \\ 上海", each_second()).parameter("note", "'\\\0");
    for (bad, words) in [
        (good(), "given twice"),
        (Trigger::new("", each_second()), "1 to 100 bytes"),
        (Trigger::new("x".repeat(101), each_second()), "1 to 100 bytes"),
        (Trigger::new("x", in_seconds(-3600)), "no time left"),
        (Trigger::new("x", each_second()).parameter("citi", 1), "Did you mean `city`?"),
        (Trigger::new("x", each_second()).parameter("city", "x"), "whole number"),
        (Trigger::new("x", each_second()).parameter("note", "x".repeat(4000)), "4000 bytes"),
    ] {
        assert_contains(schedules.add("strict", [good(), bad]).await.unwrap_err(), words);
    }
    assert_contains(schedules.add("stricd", [good()]).await.unwrap_err(), "no scheduler has had a job");
    assert!(schedules.triggers("strict", None, 9).await.unwrap().is_empty());
    schedules.add("strict", [good()]).await.unwrap();
    let run = schedules.trigger("strict", Some("it's \\ 上海"), &[("city".into(), "5".into())]).await.unwrap();
    assert_eq!(
        (run.state, &run.parameters["note"], &run.parameters["city"]),
        (RunState::Queued, &"'\\\0".into(), &5.into())
    );
    schedules.forget("strict").await.unwrap();
    assert_eq!(history(&cluster, "strict").await[0].state, RunState::Cancelled);
    assert!(schedules.triggers("strict", None, 9).await.unwrap().is_empty());
}
