//! Accounts, and the audit of their ledger against what the clients were told.

use std::collections::BTreeMap;
use std::fmt;

use mysql_async::prelude::Queryable;
use rhumb_tests::Cluster;

use crate::fixture::{await_recovery, end_of_log, fresh_accounts, limit_lock_waits, opening, prepared, run};
use crate::transfer::{Answer, Transfer};

/// Amounts by account and transfer.
type Lines = BTreeMap<(u32, u32), i64>;

pub struct Bank {
    /// Each row has one account a group.
    pub rows: Vec<Vec<u32>>,
}

pub struct Receipt {
    pub transfer: Transfer,
    pub answer: Answer,
    /// What the test was doing meanwhile.
    pub during: String,
}

impl Bank {
    pub async fn open(cluster: &Cluster, accounts_a_group: usize) -> Self {
        let rows: Vec<_> = (0..accounts_a_group).map(|_| fresh_accounts(cluster)).collect();
        let openings: Vec<_> = rows.iter().flatten().map(|&account| opening(account)).collect();
        run(&mut cluster.client().await, &openings).await;
        Self { rows }
    }

    /// Checks every promise, once no transfer is under way. Tells for each receipt whether it took effect.
    pub async fn audit(&self, cluster: &Cluster, receipts: &[Receipt]) -> Vec<bool> {
        await_recovery(cluster).await;
        let mut lines = self.lines(cluster).await;
        assert_eq!(prepared(cluster).await, [""; 0]);

        let mut balances: BTreeMap<_, _> = self.rows.iter().flatten().map(|&account| ((account, 0), 0)).collect();
        let (mut applied, mut faults) = (Vec::new(), Vec::new());
        for receipt in receipts {
            let Transfer { id, legs, .. } = &receipt.transfer;
            let found: Vec<_> = legs.iter().map(|&(account, _)| lines.remove(&(account, *id))).collect();
            for (&(account, _), amount) in legs.iter().zip(&found) {
                *balances.entry((account, 0)).or_default() += amount.unwrap_or_default();
            }
            faults.extend(receipt.fault(&found).map(|fault| format!("{fault}: {receipt:?} left {found:?}")));
            applied.push(found[0].is_some());
        }
        assert!(faults.is_empty(), "{}\n{}", faults.join("\n"), end_of_log(cluster));
        assert_eq!(lines, balances, "the balances, beside the sums of the lines");
        applied
    }

    /// The read locks, so that it waits for a commit in flight and finds a lock that was left behind.
    async fn lines(&self, cluster: &Cluster) -> Lines {
        let mut lines = Lines::new();
        for (group, (primary, _)) in cluster.primaries().enumerate() {
            let mut connection = primary.connect().await.unwrap();
            limit_lock_waits(&mut connection).await;
            for account in self.rows.iter().map(|row| row[group]) {
                let schema = Cluster::schema_of(Cluster::shard_of(account.into()));
                let sql = format!("SELECT transfer, amount FROM {schema}.ledger WHERE account = {account} FOR UPDATE");
                let found = connection.query_map(&sql, |(transfer, amount)| ((account, transfer), amount)).await;
                lines.extend(found.unwrap_or_else(|error| panic!("{sql}: {error}")));
            }
        }
        lines
    }
}

impl fmt::Debug for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}, answered {:?} around \"{}\"", self.transfer, self.answer, self.during)
    }
}

impl Receipt {
    /// `found` has the amount of each leg's line.
    fn fault(&self, found: &[Option<i64>]) -> Option<&'static str> {
        let is_absent = found.iter().all(Option::is_none);
        let is_exact = self.transfer.legs.iter().zip(found).all(|(&(_, amount), &found)| found == Some(amount));
        match self.answer {
            Answer::Acknowledged if is_absent => Some("acknowledged, but lost"),
            _ if is_absent => None,
            _ if found.contains(&None) => Some("torn"),
            _ if !is_exact => Some("applied twice"),
            Answer::Failed(_) => Some("reported as failed, but applied"),
            _ => None,
        }
    }
}
