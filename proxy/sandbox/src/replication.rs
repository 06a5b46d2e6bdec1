//! Replication between the servers of a group.

use mysql_async::Row;
use mysql_async::prelude::{FromRow, Queryable};

use crate::{Flavour, Result, Server, poll_until};

/// Once enabled, a primary waits for a replica before a commit becomes visible, and does not give up and go on alone.
/// Every member gets these, as any may be promoted.
pub(crate) fn semi_sync_options(flavour: Flavour) -> &'static [&'static str] {
    match flavour {
        Flavour::MariaDb => &[
            "--rpl-semi-sync-master-wait-point=AFTER_SYNC",
            "--rpl-semi-sync-master-timeout=4294967295",
            "--rpl-semi-sync-slave-enabled=ON",
            // A replica that is told to stop waits this many seconds for a frozen primary.
            "--rpl-semi-sync-slave-kill-conn-timeout=1",
        ],
        Flavour::MySql => &[
            "--plugin-load-add=semisync_source.so",
            "--plugin-load-add=semisync_replica.so",
            "--rpl-semi-sync-source-wait-point=AFTER_SYNC",
            "--rpl-semi-sync-source-timeout=4294967295",
            "--rpl-semi-sync-replica-enabled=ON",
        ],
    }
}

/// The variable that makes a primary wait.
pub(crate) fn semi_sync_switch(flavour: Flavour) -> &'static str {
    match flavour {
        Flavour::MariaDb => "rpl_semi_sync_master_enabled",
        Flavour::MySql => "rpl_semi_sync_source_enabled",
    }
}

impl Server {
    /// Without GTIDs, it starts at the beginning of the primary's binary log.
    pub(crate) async fn follow(&self, primary: &Server, by_gtid: bool) -> Result<()> {
        let (port, user, password) = (primary.port(), Self::USER, primary.password());
        let change = match self.flavour() {
            Flavour::MariaDb => format!(
                "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {port}, MASTER_USER = '{user}', \
                 MASTER_PASSWORD = '{password}', MASTER_CONNECT_RETRY = 1, MASTER_USE_GTID = {}",
                if by_gtid { "slave_pos" } else { "no" }
            ),
            Flavour::MySql => format!(
                "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {port}, SOURCE_USER = '{user}', \
                 SOURCE_PASSWORD = '{password}', SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 86400, \
                 SOURCE_AUTO_POSITION = {}, GET_SOURCE_PUBLIC_KEY = 1",
                u8::from(by_gtid)
            ),
        };
        self.order(&format!("STOP REPLICA; {change}; START REPLICA")).await
    }

    /// Makes this replica lag. It still receives commits, so a semi-sync primary is not held up.
    pub async fn pause_replication(&self) -> Result<()> {
        self.order("STOP REPLICA SQL_THREAD").await
    }

    /// It applies what it has, and receives nothing more.
    pub async fn stop_receiving(&self) -> Result<()> {
        self.order("STOP REPLICA IO_THREAD").await
    }

    pub async fn resume_replication(&self) -> Result<()> {
        self.order("START REPLICA").await
    }

    /// Waits for commits in flight, when it turns it on.
    pub async fn set_read_only(&self, is_read_only: bool) -> Result<()> {
        self.order(&format!("SET GLOBAL read_only = {}", u8::from(is_read_only))).await
    }

    /// Waits until this replica has applied all that `primary` has committed so far.
    pub async fn catch_up_with(&self, primary: &Server) -> Result<()> {
        self.wait_for(&self.has_reached(&primary.position().await?, "1")).await
    }

    /// Waits until this replica has received all that `primary` has committed so far, applied or not.
    pub async fn receive_from(&self, primary: &Server) -> Result<()> {
        let (file, offset) = primary.end_of_binary_log().await?;
        poll_until(&format!("the replica on port {} to receive its primary's log", self.port()), || async {
            let status = self.administer::<Row>("SHOW REPLICA STATUS").await?;
            let end = |word| {
                let status = status.as_ref()?;
                status.get::<String, _>(&*format!("{word}_Log_File")).zip(status.get(&*format!("Read_{word}_Log_Pos")))
            };
            Ok(end("Master").or_else(|| end("Source")).filter(|end| *end >= (file.clone(), offset)).map(drop))
        })
        .await
    }

    /// [`Self::catch_up_with`] for replication without GTIDs.
    pub(crate) async fn catch_up_by_offset(&self, primary: &Server) -> Result<()> {
        let (file, offset) = primary.end_of_binary_log().await?;
        self.wait_for(&format!("SELECT IFNULL(MASTER_POS_WAIT('{file}', {offset}, 1), -1) >= 0")).await
    }

    pub(crate) async fn apply_relay_log(&self) -> Result<()> {
        let column = match self.flavour() {
            Flavour::MariaDb => "Gtid_IO_Pos",
            Flavour::MySql => "Retrieved_Gtid_Set",
        };
        let status = self.administer::<Row>("SHOW REPLICA STATUS").await?;
        let received: String = status.and_then(|status| status.get(column)).unwrap_or_default();
        self.order("START REPLICA SQL_THREAD").await?;
        self.wait_for(&self.has_reached(&received, "1")).await
    }

    /// Whether this replica has applied all that `other` has.
    pub(crate) async fn is_level_with(&self, other: &Server) -> Result<bool> {
        Ok(self.administer(&self.has_reached(&other.position().await?, "0.001")).await? == Some(true))
    }

    /// Has a former primary count its own commits as replicated.
    pub(crate) async fn adopt_own_position(&self) -> Result<()> {
        match self.flavour() {
            Flavour::MariaDb => self.order("STOP REPLICA; SET GLOBAL gtid_slave_pos = @@gtid_binlog_pos").await,
            Flavour::MySql => Ok(()),
        }
    }

    async fn position(&self) -> Result<String> {
        let sql = match self.flavour() {
            Flavour::MariaDb => "SELECT @@gtid_binlog_pos",
            Flavour::MySql => "SELECT @@gtid_executed",
        };
        Ok(self.administer(sql).await?.unwrap_or_default())
    }

    async fn end_of_binary_log(&self) -> Result<(String, u64)> {
        let sql = match self.flavour() {
            Flavour::MariaDb => "SHOW MASTER STATUS",
            Flavour::MySql => "SHOW BINARY LOG STATUS",
        };
        let status = self.administer::<Row>(sql).await?;
        Ok(status.and_then(|status| status.get(0).zip(status.get(1))).unwrap_or_default())
    }

    fn has_reached(&self, position: &str, seconds: &str) -> String {
        match self.flavour() {
            Flavour::MariaDb => format!("SELECT MASTER_GTID_WAIT('{position}', {seconds}) = 0"),
            Flavour::MySql => format!("SELECT WAIT_FOR_EXECUTED_GTID_SET('{position}', {seconds}) = 0"),
        }
    }

    async fn wait_for(&self, condition: &str) -> Result<()> {
        poll_until(&format!("the replica on port {} to catch up", self.port()), || async {
            Ok((self.administer(condition).await? == Some(true)).then_some(()))
        })
        .await
    }

    /// Runs statements with every privilege, and fails if any of them does.
    pub async fn order(&self, sql: &str) -> Result<()> {
        let mut connection = self.connect_as_admin().await?;
        connection.query_iter(sql).await?.drop_result().await?;
        Ok(connection.disconnect().await?)
    }

    /// The first row of a query.
    async fn administer<Row: FromRow + Send + 'static>(&self, sql: &str) -> Result<Option<Row>> {
        let mut connection = self.connect_as_admin().await?;
        let row = connection.query_first(sql).await?;
        connection.disconnect().await?;
        Ok(row)
    }
}
