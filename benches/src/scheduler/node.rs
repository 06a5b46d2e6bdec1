//! One of Rhumb's schedulers, for the benchmark. It speaks as `tests/quartz/src/Node.java` does.

use std::time::Duration;

use rhumb_sdk::{Context, Error, Job, Jobs, Schedule, Scheduler, Schedules, Serving, Timestamp, Trigger};

#[tokio::main]
async fn main() -> Result<(), Error> {
    let (lines, printed) = std::sync::mpsc::channel::<String>();
    std::thread::spawn(move || printed.iter().for_each(|line| println!("{line}")));
    let fires = lines.clone();
    let job = Job::once("bench", move |context: Context| {
        let (now, due, name) = (Timestamp::now(), context.scheduled_at(), context.trigger().unwrap_or_default());
        let _ = fires.send(format!("fired {name} {} {}", due.as_microsecond(), now.as_microsecond()));
        let is_held = name.starts_with("held") && now < due + Duration::from_secs(1);
        async move {
            if is_held {
                std::future::pending::<()>().await;
            }
            Ok(())
        }
    });
    let jobs = Jobs::new(std::env::args().nth(1).unwrap_or_default()).with(job);
    let (_scheduler, schedules) = (Scheduler::start(&jobs, Serving::default()).await?, Schedules::new(&jobs.client()?));
    let _ = lines.send("ready".to_owned());
    // This thread is none of the runtime's workers, so it may block.
    for line in std::io::stdin().lines().map_while(Result::ok) {
        let [prefix, count, cron] = line.split('|').collect::<Vec<_>>()[..] else { break };
        let (schedule, count) = (Schedule::cron(cron)?, count.parse().unwrap_or(0));
        schedules
            .add("bench", (0..count).map(|number| Trigger::new(format!("{prefix}-{number}"), schedule.clone())))
            .await?;
        let _ = lines.send("ready".to_owned());
    }
    Ok(())
}
