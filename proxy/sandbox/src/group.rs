//! A primary with its replicas, and what a fail-over tool does to them.

use std::sync::atomic::{AtomicU16, Ordering};

use futures_util::future::try_join_all;

use crate::replication::semi_sync_switch;
use crate::{Error, Result, Server};

/// The fields are the roles at the start, which a restart brings back and the rules file lists.
#[derive(Debug)]
pub struct Group {
    pub name: String,
    pub primary: Server,
    pub replicas: Vec<Server>,
    replication: Replication,
    leader_port: AtomicU16,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Replication {
    pub is_semi_sync: bool,
    pub has_gtids: bool,
}

impl Group {
    pub(crate) async fn form(
        name: &str,
        primary: Server,
        replicas: Vec<Server>,
        replication: Replication,
    ) -> Result<Self> {
        try_join_all(replicas.iter().map(|replica| replica.follow(&primary, replication.has_gtids))).await?;
        Ok(Self { name: name.to_owned(), leader_port: primary.port().into(), primary, replicas, replication })
    }

    pub fn members(&self) -> impl Iterator<Item = &Server> {
        [&self.primary].into_iter().chain(&self.replicas)
    }

    /// The member that was promoted last, or else the first primary.
    pub fn leader(&self) -> &Server {
        let port = self.leader_port.load(Ordering::Relaxed);
        self.members().find(|member| member.port() == port).unwrap_or(&self.primary)
    }

    /// The other members, dead or alive.
    pub fn followers(&self) -> impl Iterator<Item = &Server> {
        let leader = self.leader().port();
        self.members().filter(move |member| member.port() != leader)
    }

    /// Waits until each follower that runs has applied all that the leader has committed so far.
    pub async fn catch_up(&self) -> Result<()> {
        let catch_up = async |follower: &Server| match self.replication.has_gtids {
            true => follower.catch_up_with(self.leader()).await,
            false => follower.catch_up_by_offset(self.leader()).await,
        };
        try_join_all(self.running_followers().map(catch_up)).await.map(drop)
    }

    /// A planned switch-over. It ends as `heir` becomes writable.
    pub async fn switch_over(&self, heir: &Server) -> Result<()> {
        let old = self.leader();
        old.set_read_only(true).await?;
        self.catch_up().await?;
        self.crown(heir).await?;
        self.rejoin(old).await?;
        self.repoint(self.running_followers().filter(|follower| follower.port() != old.port())).await?;
        heir.set_read_only(false).await
    }

    /// Replaces a leader that is dead or frozen by the follower that has received most. It ends as that one becomes
    /// writable. With semi-sync, the heir commits only if another follower is left.
    pub async fn fail_over(&self) -> Result<&Server> {
        let mut survivors: Vec<_> = self.running_followers().collect();
        try_join_all(survivors.iter().map(|survivor| survivor.stop_receiving())).await?;
        try_join_all(survivors.iter().map(|survivor| survivor.apply_relay_log())).await?;
        let mut heir = *survivors.first().ok_or_else(|| Error::NoHeir(self.name.clone()))?;
        for &rival in &survivors[1..] {
            if !heir.is_level_with(rival).await? {
                heir = rival;
            }
        }
        survivors.retain(|survivor| survivor.port() != heir.port());
        self.crown(heir).await?;
        self.repoint(survivors.into_iter()).await?;
        heir.set_read_only(false).await?;
        Ok(heir)
    }

    /// Makes a former leader a read-only follower. It must have no commit that the leader lacks.
    pub async fn rejoin(&self, former: &Server) -> Result<()> {
        former.set_read_only(true).await?;
        self.set_semi_sync(former, false).await?;
        former.adopt_own_position().await?;
        former.follow(self.leader(), true).await
    }

    /// All of a promotion but making it writable.
    async fn crown(&self, heir: &Server) -> Result<()> {
        heir.order("STOP REPLICA; RESET REPLICA ALL").await?;
        self.leader_port.store(heir.port(), Ordering::Relaxed);
        self.set_semi_sync(heir, true).await
    }

    async fn repoint(&self, followers: impl Iterator<Item = &Server>) -> Result<()> {
        try_join_all(followers.map(|follower| follower.follow(self.leader(), true))).await.map(drop)
    }

    /// A follower that waited for replicas of its own would apply nothing.
    async fn set_semi_sync(&self, member: &Server, waits: bool) -> Result<()> {
        if !self.replication.is_semi_sync {
            return Ok(());
        }
        member.order(&format!("SET GLOBAL {} = {}", semi_sync_switch(member.flavour()), u8::from(waits))).await
    }

    fn running_followers(&self) -> impl Iterator<Item = &Server> {
        self.followers().filter(|follower| follower.is_running())
    }
}
