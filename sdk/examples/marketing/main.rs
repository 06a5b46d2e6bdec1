//! Sends a message to every user of `rhumb demo`, through a gateway that takes 0.1 seconds a call.
//!
//! `cargo run -p rhumb-sdk --example marketing -- run marketing --param text="Spring sale"`
//!
//! It starts a stand-in gateway, unless GATEWAY_URL names one.

mod gateway;
mod job;

use std::process::ExitCode;

use rhumb_sdk::{HandlerError, Jobs};

#[tokio::main]
async fn main() -> Result<ExitCode, HandlerError> {
    gateway::allow_many_sockets()?;
    let stand_in = gateway::Gateway::start().await?;
    let url = std::env::var("GATEWAY_URL").unwrap_or_else(|_| stand_in.url.clone());
    let code = Jobs::new("mysql://app:app@127.0.0.1:3307/shop").with(job::marketing(url.parse()?)).main().await;
    if let (calls @ 1.., sent) = stand_in.counts() {
        eprintln!("the stand-in gateway took {calls} calls, and sent {sent} messages");
    }
    Ok(code)
}
