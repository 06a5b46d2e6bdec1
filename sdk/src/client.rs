//! The entry point: lists shards and starts scans.

use std::time::Duration;

use mysql_async::Row;
use mysql_async::prelude::{FromRow, Queryable};

use crate::address::Address;
use crate::scan::reader::Reader;
use crate::sql::{field, quoted};
use crate::{Error, Rows, Scan};

/// One logical database behind a Rhumb proxy.
///
/// A client holds no connection: each call opens its own, so clones can scan any number of shards at once.
/// Calls need a tokio runtime.
#[derive(Clone)]
pub struct Client {
    pub(crate) address: Address,
}

/// One physical part of a database.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shard {
    /// Its number, counted from 0.
    pub number: u32,
    /// The group of servers that holds it.
    pub group: String,
    /// Its schema on those servers.
    pub schema: String,
    /// How far behind the slowest replica of its group is, if that is known.
    pub lag: Option<Duration>,
}

impl Client {
    /// Takes a URL such as `mysql://app:app@127.0.0.1:3307/shop`, and does not connect yet.
    ///
    /// With `shop:17` as its database the client scans that shard only, and with `shop:17@replica` on its replicas.
    pub fn new(url: &str) -> Result<Self, Error> {
        Ok(Self { address: Address::parse(url)? })
    }

    /// The shard that the URL names, if it names one.
    pub fn pinned_shard(&self) -> Option<u32> {
        self.address.pinned_shard()
    }

    /// All shards of the database, in order, even if the URL is pinned.
    pub async fn shards(&self) -> Result<Vec<Shard>, Error> {
        self.list_shards("SHOW SHARDS").await
    }

    /// The shards that hold each row of `table` once between them: those that its rule uses, and shard 0 for a
    /// broadcast table or one with no rule.
    pub async fn shards_of(&self, table: &str) -> Result<Vec<Shard>, Error> {
        self.list_shards(&format!("SHOW SHARDS FROM {}", quoted(table))).await
    }

    /// Starts to read one shard's part of a table, in primary-key order.
    ///
    /// `T` is a tuple with one member a column, a single value, a [`Row`], or your own [`FromRow`] type.
    /// An unknown shard, table or column, a table with no key and a malformed filter all fail here.
    pub async fn scan<T: FromRow>(&self, shard: u32, scan: &Scan) -> Result<Rows<T>, Error> {
        self.scan_shards([shard], scan).await
    }

    /// As [`scan`](Self::scan), for these shards one after the other. It is quicker than a scan of each, as it keeps
    /// its connections and reads ahead into the next shard. A fault of a later shard is an item of the stream.
    pub async fn scan_shards<T: FromRow>(
        &self,
        shards: impl IntoIterator<Item = u32>,
        scan: &Scan,
    ) -> Result<Rows<T>, Error> {
        let shards: Vec<u32> = shards.into_iter().collect();
        shards.iter().try_for_each(|&shard| self.address.check_reaches(shard))?;
        let first = shards.first().copied().or(self.pinned_shard()).unwrap_or(0);
        let (reader, columns) = Reader::open(&self.address, scan, first).await?;
        Ok(Rows::read_ahead(reader, columns, shards))
    }

    /// Reads each row of the table once, shard by shard; with a pinned URL, that shard's rows.
    pub async fn scan_all<T: FromRow>(&self, scan: &Scan) -> Result<Rows<T>, Error> {
        let shards = match self.pinned_shard() {
            Some(pinned) => vec![pinned],
            None => self.shards_of(&scan.table).await?.iter().map(|shard| shard.number).collect(),
        };
        self.scan_shards(shards, scan).await
    }

    pub(crate) fn check_unpinned(&self) -> Result<(), Error> {
        let pinned = |shard| Error::Job(format!("a run covers all shards; take `:{shard}` off the URL"));
        self.pinned_shard().map(pinned).map_or(Ok(()), Err)
    }

    async fn list_shards(&self, statement: &str) -> Result<Vec<Shard>, Error> {
        let mut connection = self.address.connect().await?;
        let rows: Vec<Row> = connection.query(statement).await?;
        connection.disconnect().await?;
        rows.iter().map(Shard::read).collect()
    }
}

impl Shard {
    pub(crate) fn read(row: &Row) -> Result<Self, Error> {
        Ok(Self {
            number: field(row, "shard")?,
            group: field(row, "group")?,
            schema: field(row, "schema")?,
            lag: field::<Option<u64>>(row, "lag_ms")?.map(Duration::from_millis),
        })
    }
}
