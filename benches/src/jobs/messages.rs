//! The marketing example: one HTTP call of 0.1 seconds for each user.

#[path = "../../../sdk/examples/marketing/gateway.rs"]
mod gateway;

use miette::{IntoDiagnostic, Result, ensure};
use rhumb_sandbox::Process;
use rhumb_tests::Program;

use super::{finish, load};
use crate::table::{Table, count, decimal};

pub async fn run(settings: &crate::Settings) -> Result<()> {
    gateway::allow_many_sockets().into_diagnostic()?;
    let headings = ["Messages", "Seconds", "Messages/s", "Repeated", "Worker's peak RSS MB"];
    let mut table = Table::new("Messages through a gateway that takes 0.1 s a call".into(), &headings);
    for rows in settings.sizes(&[100_000, 1_000_000]) {
        let (cluster, gateway) = (load(rows).await, gateway::Gateway::start().await.into_diagnostic()?);
        eprintln!("messages: sending");
        let example = Program::built_as("marketing-example").path().display().to_string();
        let arguments =
            [&format!("GATEWAY_URL={}", gateway.url), &example, "run", "marketing", "--url", &cluster.url()];
        let worker = Process::spawn("env", arguments, &cluster.sandbox().folder().join("marketing.log"));
        let (seconds, peak) = finish(&worker.into_diagnostic()?).await?;
        let (calls, sent) = gateway.counts();
        ensure!(sent == rows as usize, "{sent} of {rows} messages were sent");
        let speed = count((f64::from(rows) / seconds) as u64);
        table.add([&count(rows), &decimal(seconds), &speed, &(calls - sent), &decimal(peak)]);
    }
    table.print();
    Ok(())
}
