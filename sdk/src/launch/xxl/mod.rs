//! An executor for XXL-Job's admin, from 2.3 to 3.4.
//!
//! `server` answers the admin, `queues` runs its triggers in turn, `journal` keeps their logs and results on disk, and
//! `admin` registers and reports.

mod admin;
mod journal;
mod queues;
mod server;
mod wire;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep};

use self::admin::Admin;
use self::journal::Journal;
use self::queues::Queues;
use crate::worker::{Owned, Plain};
use crate::{Client, Error, Jobs, Observer, Stop};

pub(crate) const TOKEN_VARIABLE: &str = "RHUMB_XXL_TOKEN";
/// The admin's default time limit for a request.
const ADMIN_PATIENCE: Duration = Duration::from_secs(3);
const PULSE: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Options {
    /// The admin's URL with its prefix, as in http://10.0.0.5:8080/xxl-job-admin. Several are tried in order
    #[arg(long, value_name = "URL", required = true, value_delimiter = ',')]
    admin: Vec<String>,
    /// The AppName of the executor group
    #[arg(long, value_name = "NAME")]
    app: String,
    /// Where to listen. Beyond loopback, it needs a token
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:9999")]
    listen: SocketAddr,
    /// The URL by which the admin reaches this executor [default: from --listen]
    #[arg(long, value_name = "URL")]
    address: Option<String>,
    /// For logs, and for results that the admin has yet to hear
    #[arg(long, value_name = "FOLDER", default_value = "xxl-job")]
    state: PathBuf,
}

struct Executor {
    jobs: Jobs,
    client: Client,
    app: String,
    token: Option<String>,
    queues: Mutex<Queues>,
    journal: Journal,
    /// When this process last ran, and when it last woke from a freeze.
    pulse: Mutex<(Instant, Option<Instant>)>,
}

/// Returns once `stop` is requested, and the admin has been told.
pub(crate) async fn serve(jobs: &Jobs, options: &Options, stop: &Stop) -> Result<(), Error> {
    let Options { admin, app, listen, address, state } = options;
    let token =
        std::env::var(TOKEN_VARIABLE).ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
    if token.is_none() && !listen.ip().is_loopback() {
        return Err(Error::Job(format!(
            "anyone who reaches {listen} could start jobs; set {TOKEN_VARIABLE} to the admin's access token"
        )));
    }
    let (client, admin) = (jobs.client()?, Admin::new(admin, app, token.as_deref())?);
    let cannot_listen = |error| Error::Job(format!("cannot listen on {listen}: {error}; choose another with --listen"));
    let listener = TcpListener::bind(listen).await.map_err(cannot_listen)?;
    let bound = listener.local_addr().map_err(cannot_listen)?;
    let address = match address {
        Some(address) => admin::checked_url("--address", address)? + "/",
        None => format!("http://{}/", admin.reaches(bound).await?),
    };
    // The port is this process's alone, and so is a folder that is named for it.
    let journal = Journal::open(state.join(bound.to_string().replace([':', '[', ']'], "_")))?;
    let (queues, pulse) = (Mutex::default(), Mutex::new((Instant::now(), None)));
    let executor = Arc::new(Executor { jobs: jobs.clone(), client, app: app.clone(), token, queues, journal, pulse });
    Plain.note(&format!("listening on {bound} as {address}"));
    let serving = [Owned::spawn(server::serve(listener, executor.clone())), Owned::spawn(executor.clone().beat())];
    let leaving = async {
        tokio::select! {
            () = admin.stay_registered(&address) => {}
            () = stop.requested() => {}
        }
        tokio::join!(admin.unregister(&address), executor.close());
    };
    tokio::select! {
        () = leaving => {}
        () = admin.keep_reporting(&executor.journal) => {}
    }
    admin.report(&executor.journal).await;
    drop(serving);
    Ok(())
}

impl Executor {
    async fn beat(self: Arc<Self>) {
        loop {
            self.has_just_woken();
            sleep(PULSE).await;
        }
    }

    fn has_just_woken(&self) -> bool {
        let (last, woke) = &mut *self.pulse.lock();
        if std::mem::replace(last, Instant::now()).elapsed() > ADMIN_PATIENCE - PULSE {
            *woke = Some(Instant::now());
        }
        woke.is_some_and(|woke| woke.elapsed() < ADMIN_PATIENCE)
    }
}
