//! GTID replication between the servers of a group.

use mysql_async::prelude::{FromRow, Queryable};

use crate::{Flavour, Result, Server, poll_until};

/// The primary waits for a replica before a commit becomes visible, and does not give up and go on alone.
pub(crate) fn semi_sync_primary_options(flavour: Flavour) -> &'static [&'static str] {
    match flavour {
        Flavour::MariaDb => &[
            "--rpl-semi-sync-master-enabled=ON",
            "--rpl-semi-sync-master-wait-point=AFTER_SYNC",
            "--rpl-semi-sync-master-timeout=4294967295",
        ],
        Flavour::MySql => &[
            "--plugin-load-add=semisync_source.so",
            "--rpl-semi-sync-source-enabled=ON",
            "--rpl-semi-sync-source-wait-point=AFTER_SYNC",
            "--rpl-semi-sync-source-timeout=4294967295",
        ],
    }
}

pub(crate) fn semi_sync_replica_options(flavour: Flavour) -> &'static [&'static str] {
    match flavour {
        Flavour::MariaDb => &["--rpl-semi-sync-slave-enabled=ON"],
        Flavour::MySql => &["--plugin-load-add=semisync_replica.so", "--rpl-semi-sync-replica-enabled=ON"],
    }
}

impl Server {
    pub(crate) async fn follow(&self, primary: &Server) -> Result<()> {
        let (port, user, password) = (primary.port(), Self::USER, primary.password());
        let change = match self.flavour() {
            Flavour::MariaDb => format!(
                "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {port}, MASTER_USER = '{user}', \
                 MASTER_PASSWORD = '{password}', MASTER_CONNECT_RETRY = 1, MASTER_USE_GTID = slave_pos"
            ),
            Flavour::MySql => format!(
                "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {port}, SOURCE_USER = '{user}', \
                 SOURCE_PASSWORD = '{password}', SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 86400, \
                 SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1"
            ),
        };
        self.administer::<u8>(&format!("{change}; START REPLICA")).await?;
        Ok(())
    }

    /// Makes this replica lag. It still receives commits, so a semi-sync primary is not held up.
    pub async fn pause_replication(&self) -> Result<()> {
        self.administer::<u8>("STOP REPLICA SQL_THREAD").await.map(drop)
    }

    pub async fn resume_replication(&self) -> Result<()> {
        self.administer::<u8>("START REPLICA").await.map(drop)
    }

    /// Waits until this replica has applied all that `primary` has committed so far.
    pub async fn catch_up_with(&self, primary: &Server) -> Result<()> {
        let (position, wait) = match self.flavour() {
            Flavour::MariaDb => ("SELECT @@gtid_binlog_pos", "MASTER_GTID_WAIT"),
            Flavour::MySql => ("SELECT @@gtid_executed", "WAIT_FOR_EXECUTED_GTID_SET"),
        };
        let position: String = primary.administer(position).await?.unwrap_or_default();
        let reached = format!("SELECT {wait}('{position}', 1) = 0");
        poll_until(&format!("the replica on port {} to catch up", self.port()), || async {
            Ok((self.administer(&reached).await? == Some(true)).then_some(()))
        })
        .await
    }

    /// Runs statements on a connection of their own, and gives the first row.
    async fn administer<Row: FromRow + Send + 'static>(&self, sql: &str) -> Result<Option<Row>> {
        let mut connection = self.connect_as_admin().await?;
        let row = connection.query_first(sql).await?;
        connection.disconnect().await?;
        Ok(row)
    }
}
