//! LOCK TABLES. A server's own would forbid the session's transactions across groups, and each client that waited for
//! it would keep a connection from the owner. So statements wait in the proxies, and a server is asked for its lock only
//! for a moment, to learn that no transaction still uses the tables.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use rhumb_planner::{Action, Catalog, Locking, TableUse, path, quote_string, refusal};
use rhumb_rules::Part;
use rhumb_wire::SqlError;

use super::Session;
use crate::backend::{Lease, Purpose, Stop};
use crate::cluster::table_locks::{OWNER_PREFIX, TABLE, TableLock};
use crate::cluster::{Group, Snapshot};
use crate::failure::Failure;

const PAUSE: Duration = Duration::from_millis(50);
const DEFAULT_PATIENCE: Duration = Duration::from_secs(24 * 60 * 60);
/// A time-out and a deadlock.
const BUSY: [u16; 2] = [1205, 1213];

type Wanted = [(Arc<Catalog>, Vec<TableUse>)];

#[derive(Default)]
pub struct Locks {
    own: Option<Box<Own>>,
    /// The number of the last reading before the session's transaction reached a server.
    known_at_start: u64,
}

struct Own {
    owner: u64,
    group: Arc<Group>,
    lease: Lease,
    /// The tables of LOCK TABLES with their database, or `None` for FLUSH TABLES WITH READ LOCK.
    tables: Option<(String, Vec<TableUse>)>,
}

/// Closing the connection releases the locks.
impl Drop for Own {
    fn drop(&mut self) {
        if self.owner != 0 {
            self.lease.discard();
        }
    }
}

impl Own {
    /// Records the locks as wanted, unless another's stand in their way.
    async fn claim(&mut self, wanted: &Wanted) -> Result<bool, Failure> {
        let claims = || wanted.iter().flat_map(|(catalog, uses)| uses.iter().map(move |used| (&catalog.name, used)));
        let turn = self.lease.select("SELECT GET_LOCK('_rhumb.table_locks', 1) LIMIT 1").await?;
        if turn.text(0) != Some("1") {
            return Ok(false);
        }
        let (others, gone) = TableLock::read(&mut self.lease).await?;
        for owner in gone {
            self.lease.run(format!("DELETE FROM {TABLE} WHERE owner = {owner}")).await?;
        }
        let is_free = !claims().any(|(database, used)| others.iter().any(|other| other.bars(database, used)));
        if is_free {
            let row = |(database, used): (&String, &TableUse)| {
                let [database, table] = [database, &used.table].map(|name| quote_string(name.as_bytes()));
                format!("({}, {database}, {table}, {}, FALSE)", self.owner, used.writes)
            };
            let rows: Vec<_> = claims().map(row).collect();
            self.lease.run(format!("INSERT INTO {TABLE} VALUES {}", rows.join(", "))).await?;
        }
        self.lease.run("DO RELEASE_LOCK('_rhumb.table_locks')").await.map(|_| is_free)
    }

    async fn release(mut self) {
        let deleted = self.lease.run(format!("DELETE FROM {TABLE} WHERE owner = {}", self.owner)).await;
        if deleted.is_ok() && self.lease.run("DO RELEASE_ALL_LOCKS()").await.is_ok() {
            self.owner = 0;
        }
    }

    /// The errors are a server's under LOCK TABLES.
    fn check_use(&self, database: &str, used: &TableUse) -> Result<(), SqlError> {
        let table = &used.table;
        let Some((own_database, locked)) = &self.tables else {
            return if used.writes { Err(conflicts_with_read_lock()) } else { Ok(()) };
        };
        match locked.iter().find(|locked| own_database == database && locked.table == *table) {
            None => Err(SqlError::new(1100, b"HY000", format!("Table '{table}' was not locked with LOCK TABLES"))),
            Some(locked) if used.writes && !locked.writes => {
                let message = format!("Table '{table}' was locked with a READ lock and can't be updated");
                Err(SqlError::new(1099, b"HY000", message))
            }
            Some(_) => Ok(()),
        }
    }
}

fn conflicts_with_read_lock() -> SqlError {
    SqlError::new(1223, b"HY000", "Can't execute the query because you have a conflicting read lock")
}

impl Session {
    /// Whether [`Session::respect_locks`] has anything to do.
    #[inline]
    pub(super) fn meets_locks(&self) -> bool {
        self.locks.own.is_some() || self.shared.cluster.table_locks.are_any()
    }

    /// Waits until no other client's lock bars the statement.
    pub(super) async fn respect_locks(&mut self, action: &Action) -> Result<(), Failure> {
        let (Some(catalog), uses) = (action.catalog(), action.tables()) else { return Ok(()) };
        if let Some(own) = &self.locks.own {
            // A session must not go on in the belief that it holds locks which others no longer respect.
            if !own.lease.is_open() || !own.group.primary().backend.serves(&own.lease) {
                let lost = format!("the session's table locks on group {} were lost; connect again", own.group.name);
                Failure::server(lost).error().into_iter().for_each(|error| self.executor.client.error(error));
                return Err(Failure::Client);
            }
            uses.iter().try_for_each(|used| own.check_use(&catalog.name, used))?;
        }
        let (cluster, began) = (self.shared.cluster.clone(), Instant::now());
        let (mut reading, mut is_fresh) = (cluster.table_locks.last(), false);
        loop {
            if self.executor.transaction.is_untouched() {
                self.locks.known_at_start = reading.number;
            }
            // A lock that is only wanted lets older transactions finish, as it waits for them.
            let is_binding = |lock: &&TableLock| {
                self.locks.own.as_ref().is_none_or(|own| own.owner != lock.owner)
                    && (lock.is_held || lock.since <= self.locks.known_at_start)
            };
            let mut binding = reading.locks.iter().filter(is_binding);
            if !binding.any(|lock| uses.iter().any(|used| lock.bars(&catalog.name, used))) {
                return Ok(());
            } else if std::mem::replace(&mut is_fresh, true) {
                self.pause_for_locks(began).await?;
            }
            reading = cluster.table_locks.read(&cluster.snapshot()).await;
        }
    }

    pub(super) async fn lock(&mut self, locking: &Locking) -> Result<(), Failure> {
        let holds_databases = self.locks.own.as_ref().is_some_and(|own| own.tables.is_none());
        let all = || vec![TableUse { table: String::new(), writes: false }];
        let (wanted, tables): (Vec<_>, _) = match locking {
            Locking::Unlock => {
                let holds_tables = self.locks.own.is_some() && !holds_databases;
                let outcome = if holds_tables { self.executor.transaction.commit().await } else { Ok(()) };
                self.unlock().await;
                return outcome;
            }
            Locking::Tables(_, uses) if uses.iter().any(|used| used.writes) && holds_databases => {
                return Err(conflicts_with_read_lock().into());
            }
            Locking::Databases if self.locks.own.is_some() && !holds_databases => {
                let message = "Can't execute the given command because you have active locked tables";
                return Err(SqlError::new(1192, b"HY000", message).into());
            }
            _ if holds_databases => return self.executor.transaction.commit().await,
            Locking::Tables(catalog, uses) => {
                (vec![(catalog.clone(), uses.clone())], Some((catalog.name.clone(), uses.clone())))
            }
            Locking::Databases => (self.account.databases.iter().map(|own| (own.clone(), all())).collect(), None),
        };
        if self.selection.pin.role == Some(rhumb_planner::Role::Replica) {
            let mend = "leave out @replica, or dump with --single-transaction";
            return Err(refusal::because("a replica would go on changing under the lock", mend).into());
        }
        self.executor.transaction.commit().await?;
        self.unlock().await;
        let snapshot = self.executor.snapshot.clone();
        let group = snapshot.lock_group()?.clone();
        let lease = group.lease(None, Purpose::NamedLocks, true).await?;
        let mut own = Own { owner: fastrand::u64(1..), group, lease, tables };
        match self.acquire(&mut own, &snapshot, &wanted).await {
            Ok(()) => self.locks.own = Some(Box::new(own)),
            Err(failure) => {
                own.release().await;
                return Err(failure);
            }
        }
        Ok(())
    }

    /// For BEGIN, which ends LOCK TABLES and not FLUSH TABLES WITH READ LOCK.
    #[inline]
    pub(super) fn holds_tables(&self) -> bool {
        self.locks.own.as_ref().is_some_and(|own| own.tables.is_some())
    }

    pub(super) async fn unlock(&mut self) {
        if let Some(own) = self.locks.own.take() {
            own.release().await;
        }
    }

    async fn acquire(&mut self, own: &mut Own, snapshot: &Snapshot, wanted: &Wanted) -> Result<(), Failure> {
        let began = Instant::now();
        own.lease.configure(&Arc::default(), true).await?;
        own.lease.run(format!("DO GET_LOCK('{OWNER_PREFIX}{}', 0)", own.owner)).await?;
        while !own.claim(wanted).await? {
            self.pause_for_locks(began).await?;
        }
        // First new transactions are kept out, and then all. One that slipped in between is let finish.
        let mut is_held = false;
        loop {
            self.shared.cluster.table_locks.read(snapshot).await;
            own.group.announce_new_tables().await?;
            if is_held {
                // For statements that have been let pass, and are on their way to a server.
                tokio::time::sleep(PAUSE).await;
                if are_unused(snapshot, wanted).await? {
                    return Ok(());
                }
            } else {
                while !are_unused(snapshot, wanted).await? {
                    self.pause_for_locks(began).await?;
                }
            }
            is_held = !is_held;
            own.lease.run(format!("UPDATE {TABLE} SET is_held = {is_held} WHERE owner = {}", own.owner)).await?;
        }
    }

    async fn pause_for_locks(&mut self, began: Instant) -> Result<(), Failure> {
        let executor = &mut self.executor;
        let own = executor.settings.system("lock_wait_timeout").and_then(|seconds| seconds.parse().ok());
        let patience = own.map_or(DEFAULT_PATIENCE, Duration::from_secs);
        if began.elapsed() >= patience.min(executor.statement_timeout.unwrap_or(patience)) {
            return Err(SqlError::new(1205, b"HY000", "Lock wait timeout exceeded; try restarting transaction").into());
        }
        tokio::time::sleep(PAUSE).await;
        if executor.stop.is_raised() {
            return Err(Stop::interrupted());
        }
        let has_gone = std::future::poll_fn(|context| executor.client.socket.has_hung_up(context).into()).await;
        if has_gone { Err(Failure::Client) } else { Ok(()) }
    }
}

/// Whether every primary grants the locks within about a second. It gets them back at once.
async fn are_unused(snapshot: &Snapshot, wanted: &Wanted) -> Result<bool, Failure> {
    let ask = async |group: &Arc<Group>| {
        let mut connection = group.connect_apart().await?;
        // With autocommit on, InnoDB would not wait for transactions that hold row locks.
        connection.set_autocommit(false);
        for (catalog, uses) in wanted {
            for shard in (0..catalog.rules.shards()).filter(|&shard| catalog.rules.group(shard) == group.name) {
                let Some(sql) = lock_statement(catalog, uses, shard) else { continue };
                match connection.run(sql).await {
                    Err(Failure::Sql(error)) if BUSY.contains(&error.code) => return Ok(false),
                    outcome => outcome?,
                };
            }
        }
        connection.run("UNLOCK TABLES").await.map(|_| true)
    };
    let has_shards =
        |group: &&Arc<Group>| wanted.iter().any(|(own, _)| own.rules.placement().contains_key(&*group.name));
    let answers = try_join_all(snapshot.groups.iter().filter(has_shards).map(ask).collect::<Vec<_>>()).await?;
    Ok(answers.into_iter().all(|is_granted| is_granted))
}

fn lock_statement(catalog: &Catalog, uses: &[TableUse], shard: u32) -> Option<String> {
    let (rules, mut locks) = (&catalog.rules, Vec::new());
    for table in catalog.tables.keys().filter(|table| shard == 0 || rules.table(table).is_some()) {
        let Some(used) = uses.iter().find(|used| used.table.is_empty() || used.table == *table) else { continue };
        let parts = Part::all_of(shard, rules.tables_a_shard(table));
        locks.extend(
            parts.map(|part| format!("{} {}", path(rules, table, part), if used.writes { "WRITE" } else { "READ" })),
        );
    }
    (!locks.is_empty()).then(|| format!("LOCK TABLES {}", locks.join(", ")))
}
