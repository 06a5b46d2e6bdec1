//! The entry point: lists shards and starts scans.

use mysql_async::Row;
use mysql_async::prelude::{FromRow, Queryable};

use crate::address::Address;
use crate::reader::Reader;
use crate::sql::{field, quoted};
use crate::{Error, Rows, Scan};

/// One logical database behind a Rhumb proxy.
///
/// A client holds no connection: each call opens its own, so clones can scan any number of shards at once.
/// Calls need a tokio runtime.
#[derive(Clone)]
pub struct Client {
    address: Address,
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
        let connection = self.address.connect_to_shard(shard, scan.replica).await?;
        Ok(Rows::read_ahead(Reader::open(connection, scan).await?))
    }

    async fn list_shards(&self, statement: &str) -> Result<Vec<Shard>, Error> {
        let mut connection = self.address.connect().await?;
        let rows: Vec<Row> = connection.query(statement).await?;
        connection.disconnect().await?;
        rows.iter()
            .map(|row| {
                Ok(Shard { number: field(row, "shard")?, group: field(row, "group")?, schema: field(row, "schema")? })
            })
            .collect()
    }
}
