//! KILL. A load balancer may send it to another proxy than the session's, so ids tell the proxies apart, and a KILL
//! for another's session is posted in `_rhumb.kills`. Both go through the server that holds the named locks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rhumb_planner::quote_string;
use rhumb_wire::SqlError;

use super::processes::{PROXY_NUMBERS, Processes, proxy_number_of};
use super::{Session, Shared};
use crate::backend::{Connection, Stop};
use crate::cluster::Errands;
use crate::failure::Failure;

const POLL: Duration = Duration::from_millis(200);
const ANSWER_POLL: Duration = Duration::from_millis(20);
/// A request is acted on only while its client still waits, or it could stop a later statement.
const LIFETIME_SECONDS: u64 = 3;
const ANSWERING_TIME: Duration = Duration::from_secs(LIFETIME_SECONDS + 1);
const KILLED: u16 = 0;
const NO_SUCH_THREAD: u16 = 1094;
const NOT_OWNER: u16 = 1095;

fn lock_name(proxy_number: u32) -> String {
    format!("'_rhumb.ids.{proxy_number}'")
}

/// Returns the number of the error, if there is one.
fn kill_here(processes: &Processes, id: u32, user: &[u8], only_query: bool) -> u16 {
    match processes.get(id) {
        None => NO_SUCH_THREAD,
        Some(process) if process.who.lock().user.as_bytes() != user => NOT_OWNER,
        Some(process) => {
            process.kill(only_query);
            KILLED
        }
    }
}

impl Session {
    pub(super) async fn kill(&mut self, id: i128, only_query: bool) -> Result<(), Failure> {
        let (processes, user) = (&self.shared.processes, self.user.as_bytes());
        let action = if only_query { "kill query" } else { "kill" };
        let outcome = match u32::try_from(id) {
            Ok(id) => match kill_here(processes, id, user, only_query) {
                KILLED if id == self.process.id => return Err(Stop::interrupted()),
                NO_SUCH_THREAD if proxy_number_of(id) != processes.proxy_number.load(Relaxed) => {
                    let mut connection = self.executor.snapshot.lock_group()?.connect_apart().await?;
                    post(&mut connection, id, user, only_query).await?
                }
                NOT_OWNER if self.account.user.is_admin => {
                    let killing = async { Ok(processes.get(id).inspect(|process| process.kill(only_query))) };
                    let killed = self.actor().act(action, &id.to_string(), killing).await.map_err(SqlError::from)?;
                    killed.map_or(NO_SUCH_THREAD, |_| KILLED)
                }
                KILLED if self.account.user.is_admin => {
                    self.actor().audit(action, &id.to_string(), &"done");
                    KILLED
                }
                outcome => outcome,
            },
            Err(_) => NO_SUCH_THREAD,
        };
        match outcome {
            KILLED => Ok(()),
            NOT_OWNER => Err(SqlError::new(NOT_OWNER, b"HY000", format!("You are not owner of thread {id}")).into()),
            _ => Err(SqlError::new(NO_SUCH_THREAD, b"HY000", format!("Unknown thread id: {id}")).into()),
        }
    }
}

/// Waits for the session's own proxy to act.
async fn post(connection: &mut Connection, id: u32, user: &[u8], only_query: bool) -> Result<u16, Failure> {
    let (number, user) = (proxy_number_of(id), quote_string(user));
    if connection.select(format!("SELECT IS_USED_LOCK({})", lock_name(number))).await?.text(0).is_none() {
        return Ok(NO_SUCH_THREAD);
    }
    let sql = format!(
        "INSERT INTO `_rhumb`.`kills` (session_id, user_name, only_query, posted_at)
         VALUES ({id}, {user}, {only_query}, UTC_TIMESTAMP(3))"
    );
    let (request, began) = (connection.run(sql).await?.last_insert_id, Instant::now());
    let mut outcome = None;
    while outcome.is_none() && began.elapsed() < ANSWERING_TIME {
        tokio::time::sleep(ANSWER_POLL).await;
        let answer = connection.select(format!("SELECT outcome FROM `_rhumb`.`kills` WHERE id = {request}")).await?;
        outcome = answer.text(0).and_then(|code| code.parse().ok());
    }
    // Also those of a proxy that died while it waited.
    let old = "posted_at < UTC_TIMESTAMP() - INTERVAL 1 MINUTE";
    connection.run(format!("DELETE FROM `_rhumb`.`kills` WHERE id = {request} OR {old}")).await?;
    outcome.ok_or_else(|| Failure::server(format_args!("the proxy of connection {id} does not answer")))
}

/// Holds this proxy's number, and serves the KILLs that others post for its sessions.
pub struct KillDesk {
    shared: Arc<Shared>,
    errands: Errands,
    /// The connection that holds the number's lock.
    holder: Option<u32>,
}

impl KillDesk {
    /// Must come before the first client.
    pub async fn open(shared: Arc<Shared>) -> Self {
        let mut desk = Self { shared, errands: Errands::new("take KILLs from other proxies"), holder: None };
        desk.attend().await;
        desk
    }

    pub async fn run(mut self) {
        loop {
            tokio::time::sleep(POLL).await;
            self.attend().await;
        }
    }

    async fn attend(&mut self) {
        let (snapshot, processes, holder) = (self.shared.cluster.snapshot(), &self.shared.processes, self.holder);
        let Some(group) = snapshot.lock_group().ok().filter(|group| group.ready_primary().is_some()) else { return };
        let errand = async |connection: &mut Connection| {
            if holder != Some(connection.id()) {
                claim_number(connection, processes).await?;
            }
            if group.has_other_proxies() {
                serve(connection, processes).await?;
            }
            Ok(connection.id())
        };
        self.holder = self.errands.run(group, errand).await;
    }
}

/// Keeps the number that it has, unless another proxy has taken it meanwhile.
async fn claim_number(connection: &mut Connection, processes: &Processes) -> Result<(), Failure> {
    let own = processes.proxy_number.load(Relaxed);
    let each = (0..PROXY_NUMBERS).map(|step| (own + step) % PROXY_NUMBERS);
    let each: Vec<_> = each.map(|number| format!("WHEN GET_LOCK({}, 0) THEN {number}", lock_name(number))).collect();
    let claimed = connection.select(format!("SELECT CASE {} END", each.join(" "))).await?;
    let number = claimed.text(0).and_then(|number| number.parse().ok()).ok_or_else(|| {
        rhumb_planner::refusal::because(format!("{PROXY_NUMBERS} other proxies are running"), "stop one")
    })?;
    processes.proxy_number.store(number, Relaxed);
    Ok(())
}

async fn serve(connection: &mut Connection, processes: &Processes) -> Result<(), Failure> {
    let sql = format!(
        "SELECT id, session_id, user_name, only_query FROM `_rhumb`.`kills`
         WHERE outcome IS NULL AND posted_at > UTC_TIMESTAMP(3) - INTERVAL {LIFETIME_SECONDS} SECOND"
    );
    let asked = Instant::now();
    for request in connection.select(sql).await?.texts() {
        let Some((number, id)) = request(0).zip(request(1).and_then(|id| id.parse().ok())) else { continue };
        let is_own = proxy_number_of(id) == processes.proxy_number.load(Relaxed) || processes.get(id).is_some();
        if is_own && asked.elapsed() < Duration::from_secs(1) {
            let outcome = kill_here(processes, id, request(2).unwrap_or_default().as_bytes(), request(3) == Some("1"));
            connection.run(format!("UPDATE `_rhumb`.`kills` SET outcome = {outcome} WHERE id = {number}")).await?;
        }
    }
    Ok(())
}
