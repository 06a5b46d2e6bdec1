//! Loads, checks and restores the sample rows on the shards and on the reference, without the proxy's help.

use futures_util::future::{join, try_join_all};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_sandbox::{Sandbox, connect};

use super::outcome::first_difference;
use super::sample::{Row, Spread, TABLES, Table};
use crate::Cluster;

/// The sorted rows of each table on each shard, indexed in that order.
type Contents = Vec<Vec<Vec<String>>>;

pub(super) struct Store {
    /// A server of its own, so that a statement which reaches a shard with its names unchanged finds no table.
    reference: Sandbox,
    rows: Vec<Vec<Row>>,
    pristine: Contents,
}

impl Store {
    pub async fn load(cluster: &Cluster, reference: Sandbox, seed: u64) -> Self {
        let rows = TABLES.iter().map(|table| table.rows(seed)).collect();
        let mut store = Self { reference, rows, pristine: Contents::new() };
        let create = |shard| TABLES.iter().filter(move |table| table.exists_on(shard)).map(Table::create_statement);
        let on_shards = async {
            cluster.on_every_shard(|shard| create(shard).collect()).await;
            store.refill_shards(cluster, |_, _| true).await;
        };
        join(on_shards, store.reset_reference()).await;
        store.pristine = store.read_reference().await.expect("the sample tables");
        store
    }

    pub async fn reference(&self) -> Conn {
        let url = format!("{}/{}", self.reference.groups()[0].primary.url(), Cluster::DATABASE);
        connect(&url).await.expect("a running reference")
    }

    /// Says how the shards differ from the reference, if they do, and puts the sample rows back on both.
    pub async fn check_and_restore(&self, cluster: &Cluster) -> Option<String> {
        let (stored, expected) = join(read_shards(cluster), self.read_reference()).await;
        let intact = "the sample tables: a case must undo any change to their definitions";
        let (stored, expected) = (stored.expect(intact), expected.expect(intact));
        join(
            self.refill_shards(cluster, |table, shard| stored[table][shard] != self.pristine[table][shard]),
            self.refill_reference(|table| expected[table] != self.pristine[table]),
        )
        .await;
        TABLES.iter().zip(stored.iter().zip(&expected)).find_map(|(table, (stored, expected))| {
            stored.iter().zip(expected).enumerate().find_map(|(shard, (stored, expected))| {
                let difference = first_difference("row", stored, expected)?;
                Some(format!("afterwards, in {} on shard {shard}, {difference}", table.name))
            })
        })
    }

    /// Makes the reference's database anew.
    pub async fn reset_reference(&self) {
        let mut connection = self.reference.groups()[0].primary.connect().await.expect("a running reference");
        let recreate = format!("DROP DATABASE IF EXISTS {0}; CREATE DATABASE {0}", Cluster::DATABASE);
        connection.query_drop(recreate).await.expect("a new database");
        self.run_on_reference(TABLES.iter().map(Table::create_statement)).await;
        self.refill_reference(|_| true).await;
    }

    /// Refills the tables whose index `is_stale` accepts.
    async fn refill_reference(&self, is_stale: impl Fn(usize) -> bool) {
        let stale = (0..TABLES.len()).filter(|&index| is_stale(index));
        self.run_on_reference(stale.flat_map(|index| TABLES[index].refill_statements(self.rows[index].iter()))).await;
    }

    async fn refill_shards(&self, cluster: &Cluster, is_stale: impl Fn(usize, usize) -> bool) {
        let refill = |shard: u32| {
            let mut statements = Vec::new();
            for (index, table) in TABLES.iter().enumerate() {
                if table.exists_on(shard) && is_stale(index, shard as usize) {
                    let share = self.rows[index].iter().filter(|row| table.homes(row.user_id).contains(&shard));
                    statements.extend(table.refill_statements(share));
                }
            }
            statements
        };
        cluster.on_every_shard(refill).await;
    }

    async fn run_on_reference(&self, statements: impl Iterator<Item = String>) {
        let mut connection = self.reference().await;
        for statement in statements {
            connection.query_drop(&statement).await.unwrap_or_else(|error| panic!("{statement:.200}: {error}"));
        }
    }

    /// The reference's rows, dealt out as the shards must hold them.
    async fn read_reference(&self) -> mysql_async::Result<Contents> {
        let mut connection = self.reference().await;
        let mut contents = empty_contents();
        for (table, shards) in TABLES.iter().zip(&mut contents) {
            let key = if table.spread == Spread::ByUserId { "user_id" } else { "0" };
            let select = format!("SELECT {key}, {} FROM {}", row_as_text(table), table.name);
            for (user_id, row) in sorted_rows(&mut connection, select).await? {
                table.homes(user_id).for_each(|shard| shards[shard as usize].push(row.clone()));
            }
        }
        Ok(contents)
    }
}

/// One query a server and table.
async fn read_shards(cluster: &Cluster) -> mysql_async::Result<Contents> {
    let reads = cluster.primaries().map(async |(primary, shards)| {
        let mut connection = primary.connect().await.expect("a running primary");
        let mut found = Vec::new();
        for (index, table) in TABLES.iter().enumerate() {
            let (row, name) = (row_as_text(table), table.name);
            let arm = |shard| format!("SELECT {shard}, {row} FROM {}.{name}", Cluster::schema_of(shard));
            let arms: Vec<_> = shards.clone().filter(|&shard| table.exists_on(shard)).map(arm).collect();
            if !arms.is_empty() {
                found.push((index, sorted_rows(&mut connection, arms.join(" UNION ALL ")).await?));
            }
        }
        mysql_async::Result::Ok(found)
    });
    let mut contents = empty_contents();
    for (table, rows) in try_join_all(reads).await?.into_iter().flatten() {
        rows.into_iter().for_each(|(shard, row)| contents[table][shard as usize].push(row));
    }
    Ok(contents)
}

fn empty_contents() -> Contents {
    vec![vec![Vec::new(); Cluster::SHARDS as usize]; TABLES.len()]
}

/// An expression for a whole row as one string, which a UNION cannot convert.
fn row_as_text(table: &Table) -> String {
    let value = |(name, _): &(&str, &str)| format!("IFNULL(CONCAT('[', CAST({name} AS BINARY), ']'), 'NULL')");
    let values: Vec<_> = table.columns.iter().map(value).collect();
    format!("CONCAT_WS(', ', {})", values.join(", "))
}

/// Reads pairs of a number and a row's text, sorted by the text.
async fn sorted_rows(connection: &mut Conn, select: String) -> mysql_async::Result<Vec<(i64, String)>> {
    let readable = |(number, bytes): (i64, Vec<u8>)| {
        (number, String::from_utf8(bytes).unwrap_or_else(|error| error.as_bytes().escape_ascii().to_string()))
    };
    let mut rows = connection.query_map(select, readable).await?;
    rows.sort_unstable_by(|left, right| left.1.cmp(&right.1));
    Ok(rows)
}
