//! The answers for the Jobs page. It is a plain client of this proxy, so it shows the same as `rhumb jobs`.

use std::collections::HashMap;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use axum::extract::Query;
use axum::http::StatusCode;
use axum::{Extension, Json};
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rhumb_rules::CONSOLE_USER;
use rhumb_sdk::{Checkpoint, Client, Error, JobSummary, Run, Schedules, ShardState};
use serde::Deserialize;
use serde_json::json;

use super::logins::Admin;
use super::{Answer, Console, Problem, State};

const PAGE: usize = 25;

/// By database.
pub(super) struct Schedulers {
    proxy: SocketAddr,
    known: Mutex<HashMap<String, Schedules>>,
}

impl Schedulers {
    pub fn behind(mut proxy: SocketAddr) -> Self {
        if proxy.ip().is_unspecified() {
            proxy.set_ip(if proxy.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        Self { proxy, known: Mutex::default() }
    }
}

impl Console {
    /// Jobs' parameters and logs are a database's data, so the admin must have that database.
    fn schedules(&self, admin: &Admin, database: &str) -> Result<Schedules, Problem> {
        if !admin.account.user.databases.iter().any(|own| own == database) {
            return Err(Problem(StatusCode::FORBIDDEN, "that is not among this user's databases".to_owned()));
        }
        let (snapshot, mut known) = (self.shared.cluster.snapshot(), self.schedulers.known.lock());
        if !known.contains_key(database) {
            let (password, name) =
                (snapshot.console_password.expose(), utf8_percent_encode(database, NON_ALPHANUMERIC));
            let client = Client::new(&format!("mysql://{CONSOLE_USER}:{password}@{}/{name}", self.schedulers.proxy))?;
            known.insert(database.to_owned(), Schedules::new(&client));
        }
        Ok(known[database].clone())
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::of_input(error)
    }
}

/// Each answer reads the fields that it needs.
#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Subject {
    database: String,
    job: String,
    trigger: Option<String>,
    run: String,
    shard: Option<u32>,
    /// The last run, or trigger, of the page before.
    cursor: Option<String>,
}

pub(super) async fn all(
    console: State,
    admin: Extension<Admin>,
    Query(subject): Query<Subject>,
) -> Answer<Vec<JobSummary>> {
    Ok(Json(console.schedules(&admin, &subject.database)?.jobs().await?))
}

/// `rows` has one more than a page, if there are more.
fn page(rows: Vec<impl serde::Serialize>) -> Answer {
    Ok(Json(json!({ "has_more": rows.len() > PAGE, "rows": rows[..rows.len().min(PAGE)] })))
}

pub(super) async fn history(console: State, admin: Extension<Admin>, Query(subject): Query<Subject>) -> Answer {
    let Subject { database, job, trigger, cursor, .. } = &subject;
    let schedules = console.schedules(&admin, database)?;
    page(
        schedules
            .history(job, trigger.as_deref(), cursor.as_deref(), PAGE as u32 + 1)
            .await?
            .iter()
            .map(described)
            .collect(),
    )
}

pub(super) async fn triggers(console: State, admin: Extension<Admin>, Query(subject): Query<Subject>) -> Answer {
    let Subject { database, job, cursor, .. } = &subject;
    page(console.schedules(&admin, database)?.triggers(job, cursor.as_deref(), PAGE as u32 + 1).await?)
}

fn described(run: &Run) -> serde_json::Value {
    let mut value = json!(run);
    (value["ms"], value["is_deserted"]) = (json!(run.duration().as_millis() as u64), json!(run.is_deserted()));
    value
}

/// All shards in brief, and one with its log: by default the first that has failed or has one.
pub(super) async fn run(console: State, admin: Extension<Admin>, Query(subject): Query<Subject>) -> Answer {
    let status = console.schedules(&admin, &subject.database)?.status(&subject.job, &subject.run).await?;
    let first = |is_wanted: &dyn Fn(&Checkpoint) -> bool| status.shards.iter().find(|shard| is_wanted(shard));
    let chosen = first(&|shard| Some(shard.shard) == subject.shard)
        .or_else(|| first(&|shard| shard.state == ShardState::Failed))
        .or_else(|| first(&|shard| shard.output.is_some() || shard.skipped > 0))
        .or(status.shards.first());
    let brief = |shard: &Checkpoint| json!({ "shard": shard.shard, "state": shard.state, "progress": shard.progress });
    let shards: Vec<_> = status.shards.iter().map(brief).collect();
    let (run, progress, skipped) = (described(&status.run), status.progress(), status.skipped());
    Ok(Json(json!({ "run": run, "progress": progress, "skipped": skipped, "shards": shards, "chosen": chosen })))
}

#[derive(Deserialize, Clone, Copy)]
#[serde(rename_all = "snake_case")]
enum Action {
    Trigger,
    Pause,
    Resume,
    Retry,
    PauseRun,
    ResumeRun,
    CancelRun,
}

#[derive(Deserialize)]
pub(super) struct Wish {
    action: Action,
    #[serde(flatten)]
    subject: Subject,
}

impl Action {
    fn name(self) -> &'static str {
        match self {
            Self::Trigger => "trigger job",
            Self::Pause => "pause job",
            Self::Resume => "resume job",
            Self::Retry => "retry run",
            Self::PauseRun => "pause run",
            Self::ResumeRun => "resume run",
            Self::CancelRun => "cancel run",
        }
    }

    async fn take(
        self,
        schedules: &Schedules,
        Subject { job, trigger, run, .. }: &Subject,
    ) -> Result<Option<Run>, Error> {
        let (trigger, runs) = (trigger.as_deref(), schedules.runs());
        match self {
            Self::Pause => return schedules.pause(job, trigger).await.map(|()| None),
            Self::Resume => return schedules.resume(job, trigger).await.map(|()| None),
            Self::Trigger => schedules.trigger(job, trigger, &[]).await,
            Self::Retry => schedules.retry(job, run).await,
            Self::PauseRun => runs.pause(job, run).await,
            Self::ResumeRun => runs.resume(job, run).await,
            Self::CancelRun => runs.cancel(job, run).await,
        }
        .map(Some)
    }
}

pub(super) async fn act(console: State, admin: Extension<Admin>, Json(Wish { action, subject }): Json<Wish>) -> Answer {
    let acting = async move {
        let work = async {
            let schedules = console.schedules(&admin, &subject.database).map_err(|problem| problem.1)?;
            action.take(&schedules, &subject).await.map_err(|error| error.to_string())
        };
        let Subject { database, job, trigger, run, .. } = &subject;
        let target = format!("{database} {job} {}", trigger.as_ref().unwrap_or(run));
        admin.actor().act(action.name(), target.trim_end(), work).await
    };
    Ok(Json(json!({ "run": super::to_the_end(acting).await??.map(|run| run.id) })))
}
