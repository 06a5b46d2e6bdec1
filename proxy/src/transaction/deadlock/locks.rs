//! One server's lock waits, and the notices in `_rhumb`.`waits` by which proxies say whose its transactions are.

use foldhash::HashMap;
use rhumb_planner::{Flavor, quote_string};

use super::graph::{Party, Waits};
use crate::backend::Connection;
use crate::failure::Failure;
use crate::transaction::xid::Id;

const TRANSACTIONS: &str = "SELECT trx_mysql_thread_id, trx_id, trx_state = 'LOCK WAIT', trx_lock_structs > 0
    FROM information_schema.innodb_trx";
const MARIADB_WAITS: &str =
    "SELECT DISTINCT requesting_trx_id, blocking_trx_id FROM information_schema.innodb_lock_waits";
const MYSQL_WAITS: &str = "SELECT DISTINCT requesting_engine_transaction_id, blocking_engine_transaction_id
    FROM performance_schema.data_lock_waits";
const BEHIND_DEFINITIONS: &str =
    "SELECT id FROM information_schema.processlist WHERE state = 'Waiting for table metadata lock' AND time >= 2";
const NOTICES: &str = "SELECT connection_id, server_transaction, HEX(transaction_id) FROM `_rhumb`.`waits`";
const IS_STALE: &str = "posted_at < UTC_TIMESTAMP(3) - INTERVAL 3 SECOND";

struct ServerTransaction {
    /// InnoDB's. On MariaDB it is 0 for all that have taken only shared locks.
    id: String,
    is_waiting: bool,
    has_locks: bool,
}

/// Its maps and lists go by connection.
pub struct Locks {
    transactions: HashMap<u32, ServerTransaction>,
    /// By InnoDB's ids: the one that waits, and the one that holds.
    waits: Vec<(String, String)>,
    behind_definitions: Vec<u32>,
    pub owners: HashMap<u32, Id>,
}

impl Locks {
    pub async fn read(connection: &mut Connection, flavor: Flavor) -> Result<Self, Failure> {
        let transactions = connection.select(TRANSACTIONS).await?;
        let waits = connection.select(if flavor == Flavor::MariaDb { MARIADB_WAITS } else { MYSQL_WAITS }).await?;
        let behind_definitions = connection.select(BEHIND_DEFINITIONS).await?;
        let notices = connection.select(format!("{NOTICES} WHERE NOT {IS_STALE}")).await?;
        let transactions = transactions.texts().filter_map(|row| {
            let (id, is_waiting, has_locks) = (row(1)?.to_owned(), row(2)? == "1", row(3)? == "1");
            Some((row(0)?.parse().ok()?, ServerTransaction { id, is_waiting, has_locks }))
        });
        let mut locks = Self {
            transactions: transactions.collect(),
            waits: waits.texts().filter_map(|row| Some((row(0)?.to_owned(), row(1)?.to_owned()))).collect(),
            behind_definitions: behind_definitions.texts().filter_map(|row| row(0)?.parse().ok()).collect(),
            owners: HashMap::default(),
        };
        let owners = notices.texts().filter_map(|row| {
            // The connection may have gone on to another transaction.
            let connection = row(0)?.parse().ok().filter(|&connection| Some(locks.id_on(connection)) == row(1))?;
            Some((connection, Id(u128::from_str_radix(row(2)?, 16).ok()?)))
        });
        locks.owners = owners.collect();
        Ok(locks)
    }

    fn id_on(&self, connection: u32) -> &str {
        self.transactions.get(&connection).map_or("", |transaction| &transaction.id)
    }

    pub fn add_to(&self, waits: &mut Waits, group: usize) {
        let party = |connection| {
            self.owners.get(&connection).map_or(Party::Local { group, connection }, |&id| Party::Spanning(id))
        };
        let mut by_id: HashMap<&str, Vec<_>> = HashMap::default();
        for (&connection, transaction) in self.transactions.iter().filter(|(_, transaction)| transaction.has_locks) {
            by_id.entry(&transaction.id).or_default().push((party(connection), transaction.is_waiting));
        }
        let having = |id: &str| by_id.get(id).into_iter().flatten();
        for (waiter, holder) in &self.waits {
            for (waiter, _) in having(waiter).filter(|(_, is_waiting)| *is_waiting) {
                having(holder).for_each(|(holder, _)| waits.add(*waiter, *holder));
            }
        }
        // Servers do not say whom a change of schema waits for, so it may be any transaction that is not behind it.
        let ahead = self.owners.keys().filter(|connection| !self.behind_definitions.contains(connection));
        for &waiter in &self.behind_definitions {
            ahead.clone().for_each(|&holder| waits.add(party(waiter), party(holder)));
            waits.note_waiting(party(waiter));
        }
    }

    /// Tells other proxies which transaction each of these connections belongs to.
    pub async fn post(&self, connection: &mut Connection, owners: &[(u32, Id)]) -> Result<(), Failure> {
        let row = |&(connection, id): &(u32, Id)| {
            format!("({connection}, {}, {id}, UTC_TIMESTAMP(3))", quote_string(self.id_on(connection).as_bytes()))
        };
        let (columns, rows) = ("connection_id, server_transaction, transaction_id, posted_at", owners.iter().map(row));
        let rows = rows.collect::<Vec<_>>().join(", ");
        connection.run(format!("REPLACE INTO `_rhumb`.`waits` ({columns}) VALUES {rows}")).await?;
        connection.run(format!("DELETE FROM `_rhumb`.`waits` WHERE {IS_STALE}")).await.map(drop)
    }
}
