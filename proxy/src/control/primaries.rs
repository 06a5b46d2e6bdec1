//! One connection to each group's present primary.

use futures_util::future::join_all;
use mysql_async::Conn;
use rhumb_rules::{Rules, ServerUrl};

use super::connect::is_true;
use super::survey::{GroupState, Survey};
use super::{ControlError, Finding, writable};

const APPLY_LOCK: &str = "_rhumb.apply";
const APPLY_LOCK_WAIT_SECONDS: u32 = 60;

pub struct Primary {
    pub group: String,
    pub url: ServerUrl,
    pub label: String,
    pub conn: Conn,
}

impl Primary {
    pub fn failure(&self, error: ControlError) -> Finding {
        Finding::failure(&self.label, &error)
    }

    /// Keeps other applies out until the connection ends, so a crash leaves no lock behind.
    pub async fn lock(&mut self) -> Result<(), ControlError> {
        let sql = format!("SELECT GET_LOCK('{APPLY_LOCK}', {APPLY_LOCK_WAIT_SECONDS})");
        if is_true(&mut self.conn, &sql).await? {
            Ok(())
        } else {
            Err(ControlError::Busy { lock: APPLY_LOCK, seconds: APPLY_LOCK_WAIT_SECONDS })
        }
    }
}

/// The primaries that answered, each a different server, in the order of their groups' names.
pub struct Primaries(pub Vec<Primary>);

impl Primaries {
    /// Each primary that is left out adds a finding.
    pub async fn open(rules: &Rules, findings: &mut Vec<Finding>) -> Self {
        let found = join_all(rules.groups.iter().map(|(name, group)| writable::find(name, group))).await;
        let mut primaries = Self(Vec::new());
        let nonce = fastrand::u64(..);
        for (name, found) in rules.groups.keys().zip(found) {
            let added = match found {
                Ok((url, conn)) => {
                    let label = format!("group {name} ({url})");
                    primaries.add(Primary { group: name.clone(), url: url.clone(), label, conn }, nonce).await
                }
                Err(finding) => Err(finding),
            };
            findings.extend(added.err());
        }
        primaries
    }

    async fn add(&mut self, mut primary: Primary, nonce: u64) -> Result<(), Finding> {
        let finding = match self.find_twin(&mut primary.conn, nonce).await {
            Ok(None) => {
                self.0.push(primary);
                return Ok(());
            }
            Ok(Some(twin)) => Finding::new(
                format!("{twin} and {} are the same server", primary.label),
                "Correct the URL, or place the shards of both on one group.",
            ),
            Err(error) => primary.failure(error),
        };
        let _ = primary.conn.disconnect().await;
        Err(finding)
    }

    /// Each connection marks its server with a named lock, and looks for the marks of those before it.
    /// Host names, server ids and UUIDs prove nothing: clones share them.
    async fn find_twin(&self, conn: &mut Conn, nonce: u64) -> Result<Option<&str>, ControlError> {
        let mark = |index: usize| format!("'_rhumb.mark.{nonce:x}.{index}'");
        for (index, earlier) in self.0.iter().enumerate() {
            if is_true(conn, &format!("SELECT IS_USED_LOCK({})", mark(index))).await? {
                return Ok(Some(&earlier.label));
            }
        }
        is_true(conn, &format!("SELECT GET_LOCK({}, 0)", mark(self.0.len()))).await?;
        Ok(None)
    }

    /// Each primary that is left out adds a finding.
    pub async fn survey(&mut self, findings: &mut Vec<Finding>) -> Survey {
        let reads = self.0.iter_mut().map(|primary| GroupState::read(&mut primary.conn, primary.label.clone()));
        let states = join_all(reads).await;
        let mut survey = Survey::default();
        for (primary, state) in self.0.iter().zip(states) {
            match state {
                Ok(state) => drop(survey.groups.insert(primary.group.clone(), state)),
                Err(error) => findings.push(primary.failure(error)),
            }
        }
        survey
    }

    /// Says goodbye, so that the servers do not log aborted connections. A failure to do so harms nothing.
    pub async fn close(self) {
        join_all(self.0.into_iter().map(|primary| primary.conn.disconnect())).await;
    }
}
