//! What admins do to a running proxy, by SQL or in the console. Each attempt leaves an audit line.

use std::fmt::Display;
use std::net::IpAddr;

use rhumb_planner::Order;
use rhumb_rules::{Right, User};

use crate::cluster::{Cluster, Snapshot};
use crate::usage::Usage;

pub struct Actor<'a> {
    pub name: &'a str,
    pub user: &'a User,
    pub address: IpAddr,
    /// `sql` or `console`.
    pub through: &'static str,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Denied(&'static str),
    #[error("{0}")]
    Failed(String),
}

impl Actor<'_> {
    pub fn check_is_admin(&self) -> Result<(), Refusal> {
        let denied = Refusal::Denied("this needs a user with admin = true in Rhumb's rules");
        if self.user.is_admin { Ok(()) } else { Err(denied) }
    }

    /// Does `work` if this user may act.
    pub async fn act<T>(
        &self,
        action: &str,
        target: &str,
        work: impl Future<Output = Result<T, String>>,
    ) -> Result<T, Refusal> {
        let outcome = match self.check_is_admin() {
            Err(denied) => Err(denied),
            Ok(()) if self.user.right == Right::Read => Err(Refusal::Denied("an admin with read_only may only look")),
            Ok(()) => work.await.map_err(Refusal::Failed),
        };
        self.audit(action, target, outcome.as_ref().map_or_else(|refusal| refusal as &dyn Display, |_| &"done"));
        outcome
    }

    pub fn audit(&self, action: &str, target: &str, outcome: &dyn Display) {
        let (Self { name, address, through, .. }, outcome) = (self, outcome.to_string());
        // Only its start, as any user can have a refusal logged, and not the password of a pasted URL.
        let target: String = target.rsplit('@').next().unwrap_or_default().chars().take(200).collect();
        tracing::info!(user = name, client = %address, through, action, target, outcome, "admin action");
    }

    pub async fn give(&self, order: &Order, cluster: &Cluster, usage: &Usage) -> Result<(), Refusal> {
        let snapshot = cluster.snapshot();
        match order {
            Order::Reload => self.act("reload", "", cluster.reload_aloud(true)).await,
            Order::Drain(server) => self.act("drain", server, async { set_drained(&snapshot, server, true) }).await,
            Order::Restore(server) => {
                self.act("restore", server, async { set_drained(&snapshot, server, false) }).await
            }
            Order::ResetStatements => {
                let forgetting = async {
                    usage.forget_statements();
                    Ok(())
                };
                self.act("reset statements", "", forgetting).await
            }
        }
    }
}

fn set_drained(snapshot: &Snapshot, address: &str, is_drained: bool) -> Result<(), String> {
    let mut members = snapshot.groups.iter().flat_map(|group| group.members.iter().map(move |member| (group, member)));
    let found = members.find(|(_, member)| member.backend.url().to_string().eq_ignore_ascii_case(address.trim()));
    let (group, member) = found.ok_or("the rules have no such server; name it as SHOW RHUMB SERVERS does")?;
    if is_drained && std::ptr::eq(member, group.primary()) {
        return Err(format!("that is the primary of group {}; promote a replica first", group.name));
    }
    member.backend.set_drained(is_drained);
    Ok(())
}
