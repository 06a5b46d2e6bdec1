//! A task centre on `rhumb demo`. A request checks one user's tasks, and a job sweeps all of them.
//!
//! ```sh
//! cargo run -p rhumb-sdk --example task_centre -- check 17
//! MEMBER_SERVICE=down cargo run -p rhumb-sdk --example task_centre -- run sweep_tasks
//! cargo run -p rhumb-sdk --example task_centre -- run sweep_tasks
//! ```

mod centre;

use std::process::ExitCode;
use std::sync::Arc;

use centre::{Centre, Members};
use rhumb_sdk::mysql_async::{Conn, Opts, OptsBuilder};
use rhumb_sdk::{HandlerError, Jobs};

#[tokio::main]
async fn main() -> Result<ExitCode, HandlerError> {
    let url = std::env::var("RHUMB_URL").unwrap_or_else(|_| "mysql://app:app@127.0.0.1:3307/shop".to_owned());
    let members = Arc::new(Members::new(std::env::var("MEMBER_SERVICE").is_ok_and(|state| state == "down")));
    let centre = Arc::new(Centre::new(members.clone()));
    let code = match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [command, user] if command == "check" => {
            let mut connection = Conn::new(OptsBuilder::from_opts(Opts::from_url(&url)?).prefer_socket(false)).await?;
            println!("{} tasks finished", centre.check_user(&mut connection, user.parse()?).await?);
            connection.disconnect().await.map(|()| ExitCode::SUCCESS)?
        }
        _ => Jobs::new(url).with(centre.sweep()).main().await,
    };
    if members.calls() > 0 {
        eprintln!("the stand-in member service took {} calls", members.calls());
    }
    Ok(code)
}
