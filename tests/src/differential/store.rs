//! Loads, checks and restores the sample rows on the shards and on the reference, without the proxy's help.

use std::ops::Range;

use futures_util::future::{join, try_join, try_join_all};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_sandbox::{Sandbox, connect};

use super::outcome::first_difference;
use super::sample::{Row, Spread, Table};
use super::{Case, Layout};
use crate::{Cluster, Server};

/// The sorted rows of a table on each shard.
type Contents = Vec<Vec<String>>;

pub(super) struct Store {
    /// A server of its own, so that a statement which reaches a shard with its names unchanged finds no table.
    reference: Sandbox,
    tables: Vec<Filled>,
}

struct Filled {
    table: &'static Table,
    layout: Layout,
    rows: Vec<Row>,
    pristine: Contents,
}

/// What a table holds now.
struct Found<'a> {
    filled: &'a Filled,
    on_shards: Contents,
    on_reference: Contents,
}

impl Store {
    pub async fn load(
        cluster: &Cluster,
        reference: Sandbox,
        tables: Vec<&'static Table>,
        layout: Layout,
        seed: u64,
    ) -> Self {
        let fill = |table: &'static Table| Filled { table, layout, rows: table.rows(seed), pristine: Contents::new() };
        let mut store = Self { reference, tables: tables.into_iter().map(fill).collect() };
        let create = |shard| {
            let present = store.tables.iter().filter(|filled| filled.table.exists_on(shard));
            present.flat_map(|filled| [filled.create(shard), filled.refill(shard)].concat()).collect()
        };
        join(cluster.on_every_shard(create), store.reset_reference()).await;
        let mut reference = store.reference().await;
        for filled in &mut store.tables {
            filled.pristine = read_reference(&mut reference, filled).await.expect("the sample tables");
        }
        store
    }

    pub fn reference_server(&self) -> &Server {
        &self.reference.groups()[0].primary
    }

    pub fn reference_url(&self) -> String {
        format!("{}/{}", self.reference_server().url(), Cluster::DATABASE)
    }

    pub async fn reference(&self) -> Conn {
        connect(&self.reference_url()).await.expect("a running reference")
    }

    /// Says how the shards differ from the reference, if they do. Uncommitted rows count.
    pub async fn check(&self, cluster: &Cluster, case: &Case) -> Option<String> {
        let found = self.read(cluster, case, "READ UNCOMMITTED").await;
        found.iter().find_map(Found::difference)
    }

    /// Says how the committed rows differ, if they do, and puts the sample rows back on both sides.
    pub async fn check_and_restore(&self, cluster: &Cluster, case: &Case) -> Option<String> {
        let found = self.read(cluster, case, "READ COMMITTED").await;
        let refill_shard = |shard: u32| {
            let is_stale = |found: &&Found| found.on_shards[shard as usize] != found.filled.pristine[shard as usize];
            found.iter().filter(is_stale).flat_map(|found| found.filled.refill(shard)).collect()
        };
        let stale = found.iter().filter(|found| found.on_reference != found.filled.pristine);
        let refill_reference = stale.flat_map(|found| found.filled.refill_whole());
        join(cluster.on_every_shard(refill_shard), self.run_on_reference(refill_reference)).await;
        found.iter().find_map(Found::difference)
    }

    /// Makes the reference's database anew.
    pub async fn reset_reference(&self) {
        let mut connection = self.reference_server().connect().await.expect("a running reference");
        let recreate = format!("DROP DATABASE IF EXISTS {0}; CREATE DATABASE {0}", Cluster::DATABASE);
        connection.query_drop(recreate).await.expect("a new database");
        let create =
            |filled: &Filled| [filled.table.create_statements(filled.table.name), filled.refill_whole()].concat();
        self.run_on_reference(self.tables.iter().flat_map(create)).await;
    }

    async fn run_on_reference(&self, statements: impl Iterator<Item = String>) {
        let mut connection = self.reference().await;
        for statement in statements {
            connection.query_drop(&statement).await.unwrap_or_else(|error| panic!("{statement:.200}: {error}"));
        }
    }

    /// The tables that the case names.
    async fn read(&self, cluster: &Cluster, case: &Case, isolation: &str) -> Vec<Found<'_>> {
        let isolated = async |mut connection: Conn| {
            let isolate = format!("SET SESSION TRANSACTION ISOLATION LEVEL {isolation}");
            connection.query_drop(isolate).await.expect("an isolation level");
            connection
        };
        let mut reference = isolated(self.reference().await).await;
        let mut primaries = Vec::new();
        for (primary, shards) in cluster.primaries() {
            primaries.push((isolated(primary.connect().await.expect("a running primary")).await, shards));
        }
        let mut found = Vec::new();
        for filled in self.tables.iter().filter(|filled| case.mentions(filled.table.name)) {
            let both = try_join(read_shards(&mut primaries, filled), read_reference(&mut reference, filled));
            let intact = "the sample tables: a case must undo any change to their definitions";
            let (on_shards, on_reference) = both.await.expect(intact);
            found.push(Found { filled, on_shards, on_reference });
        }
        found
    }
}

impl Filled {
    fn create(&self, shard: u32) -> Vec<String> {
        self.layout.names(self.table.name, shard).iter().flat_map(|name| self.table.create_statements(name)).collect()
    }

    fn refill(&self, shard: u32) -> Vec<String> {
        let Self { table, layout, rows, .. } = self;
        let rows: Vec<_> = rows.iter().filter(|row| table.homes(row.user_id).contains(&shard)).collect();
        let refill = |name: String| {
            let own = rows.iter().copied().filter(|row| layout.name_for(table.name, shard, row.user_id) == name);
            table.refill_statements(&name, own)
        };
        layout.names(table.name, shard).into_iter().flat_map(refill).collect()
    }

    fn refill_whole(&self) -> Vec<String> {
        self.table.refill_statements(self.table.name, self.rows.iter())
    }
}

impl Found<'_> {
    fn difference(&self) -> Option<String> {
        self.on_shards.iter().zip(&self.on_reference).enumerate().find_map(|(shard, (stored, expected))| {
            let difference = first_difference("row", stored, expected)?;
            Some(format!("afterwards, in {} on shard {shard}, {difference}", self.filled.table.name))
        })
    }
}

/// The reference's rows, dealt out as the shards must hold them.
async fn read_reference(reference: &mut Conn, Filled { table, layout, .. }: &Filled) -> mysql_async::Result<Contents> {
    let mut contents = empty_contents();
    let key = if table.spread == Spread::ByUserId { "CAST(user_id AS SIGNED)" } else { "0" };
    let select = format!("SELECT {key}, {} FROM {}", row_as_text(table), table.name);
    for (user_id, row) in sorted_rows(reference, select).await? {
        for shard in table.homes(user_id) {
            contents[shard as usize].push(format!("{}: {row}", layout.name_for(table.name, shard, user_id)));
        }
    }
    contents.iter_mut().for_each(|rows| rows.sort_unstable());
    Ok(contents)
}

/// One query a server.
async fn read_shards(
    primaries: &mut [(Conn, Range<u32>)],
    Filled { table, layout, .. }: &Filled,
) -> mysql_async::Result<Contents> {
    let row = &row_as_text(table);
    let reads = primaries.iter_mut().map(async |(connection, shards)| {
        let arms = |shard| {
            let schema = Cluster::schema_of(shard);
            let arm = move |name| format!("SELECT {shard}, CONCAT('{name}: ', {row}) FROM {schema}.{name}");
            layout.names(table.name, shard).into_iter().map(arm)
        };
        let arms: Vec<_> = shards.clone().filter(|&shard| table.exists_on(shard)).flat_map(arms).collect();
        if arms.is_empty() { Ok(Vec::new()) } else { sorted_rows(connection, arms.join(" UNION ALL ")).await }
    });
    let mut contents = empty_contents();
    for (shard, row) in try_join_all(reads).await?.into_iter().flatten() {
        contents[shard as usize].push(row);
    }
    Ok(contents)
}

fn empty_contents() -> Contents {
    vec![Vec::new(); Cluster::SHARDS as usize]
}

/// An expression for a whole row as one string, which a UNION cannot convert.
fn row_as_text(table: &Table) -> String {
    let value = |&(name, definition): &(&str, &str)| {
        // As text, two different values of these types can look the same.
        let exact = match definition.split([' ', '(']).next() {
            Some("FLOAT") => format!("{name} + 0e0"),
            // The two sides read their clocks at different moments.
            _ if definition.contains("CURRENT_TIMESTAMP") => {
                format!("IF({name} > NOW() - INTERVAL 1 HOUR, 'lately', {name})")
            }
            Some("TIMESTAMP") => format!("UNIX_TIMESTAMP({name})"),
            Some("ENUM") => format!("{name} + 0"),
            _ => name.to_owned(),
        };
        format!("IFNULL(CONCAT('[', CAST({exact} AS BINARY), ']'), 'NULL')")
    };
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
