//! A table's columns and the key to page by, as the proxy reports them.

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row};

use super::key::{Key, KeyPart, Paging};
use crate::Error;
use crate::sql::{field, quoted};

#[derive(Clone)]
pub(crate) struct Table {
    pub(crate) columns: Vec<Column>,
    pub(crate) key: Key,
    /// The shard key, if rows of a shard's several physical tables can have the same `key`.
    pub(crate) tie_breaker: Option<String>,
}

/// A row of `SHOW FULL COLUMNS`.
#[derive(Clone)]
pub(crate) struct Column {
    pub(crate) name: String,
    /// Such as `decimal(10,2) unsigned`.
    pub(crate) declared_type: String,
    pub(crate) collation: Option<String>,
    /// It has `ON UPDATE CURRENT_TIMESTAMP`.
    pub(crate) follows_updates: bool,
    nullable: bool,
    invisible: bool,
}

/// A row of `SHOW KEYS`: one part of an index.
pub(crate) struct IndexPart {
    index: String,
    /// `None` for an expression.
    column: Option<String>,
    unique: bool,
    /// Hidden from the optimizer, which then refuses to be forced to it.
    ignored: bool,
    pub(crate) descending: bool,
    pub(crate) is_prefix: bool,
    pub(crate) is_hashed: bool,
}

impl Table {
    pub(crate) async fn describe(connection: &mut Conn, name: &str) -> Result<Self, Error> {
        let columns: Vec<Row> = connection.query(format!("SHOW FULL COLUMNS FROM {}", quoted(name))).await?;
        let columns = columns.iter().map(Column::read).collect::<Result<Vec<_>, _>>()?;
        let parts: Vec<Row> = connection.query(format!("SHOW KEYS FROM {}", quoted(name))).await?;
        let parts = parts.iter().map(IndexPart::read).collect::<Result<Vec<_>, _>>()?;

        let key = parts
            .chunk_by(|part, next| part.index == next.index)
            .filter_map(|index| identifying_key(index, &columns))
            .min_by_key(|key| (key.index != "PRIMARY", key.paging() != Paging::Seek))
            .ok_or_else(|| Error::NoKey { table: name.to_owned() })?;
        let placement: Option<Row> = connection.query_first(format!("SHOW SHARDS FROM {}", quoted(name))).await?;
        let placement = placement.ok_or(Error::Answer("tables"))?;
        let shard_key =
            if field::<u32>(&placement, "tables")? > 1 { Some(field::<String>(&placement, "key")?) } else { None };
        let mut table = Self { columns, key, tie_breaker: None };
        let shard_key = shard_key.and_then(|name| Some(table.column(&name)?.name.clone()));
        table.tie_breaker = shard_key.filter(|name| table.key.parts.iter().all(|part| part.column != *name));
        Ok(table)
    }

    /// The columns of `SELECT *`.
    pub(crate) fn visible_columns(&self) -> Vec<String> {
        self.columns.iter().filter(|column| !column.invisible).map(|column| column.name.clone()).collect()
    }

    pub(crate) fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name.to_lowercase() == name.to_lowercase())
    }
}

/// The index as a key, if no two rows can have the same values in it.
fn identifying_key(index: &[IndexPart], columns: &[Column]) -> Option<Key> {
    let parts = index.iter().map(|part| {
        let column = columns.iter().find(|column| Some(&column.name) == part.column.as_ref())?;
        (part.unique && !part.ignored && !column.nullable).then(|| KeyPart::new(column, part))
    });
    Some(Key { index: index.first()?.index.clone(), parts: parts.collect::<Option<_>>()? })
}

impl Column {
    pub(crate) fn type_name(&self) -> &str {
        self.declared_type.split(['(', ' ']).next().unwrap_or_default()
    }

    /// A DECIMAL's precision and scale.
    pub(crate) fn digits(&self) -> &str {
        self.declared_type.split(['(', ')']).nth(1).unwrap_or("65,30")
    }

    pub(crate) fn is_integer(&self) -> bool {
        ["tinyint", "smallint", "mediumint", "int", "bigint"].contains(&self.type_name())
    }

    fn read(row: &Row) -> Result<Self, Error> {
        let extra = field::<Option<String>>(row, "Extra")?.unwrap_or_default();
        Ok(Self {
            name: field(row, "Field")?,
            // The members of a binary ENUM need not be UTF-8.
            declared_type: String::from_utf8_lossy(&field::<Vec<u8>>(row, "Type")?).into_owned(),
            collation: field::<Option<String>>(row, "Collation")?.filter(|collation| collation != "binary"),
            nullable: field::<String>(row, "Null")? == "YES",
            invisible: extra.contains("INVISIBLE"),
            follows_updates: extra.contains("on update"),
        })
    }
}

impl IndexPart {
    fn read(row: &Row) -> Result<Self, Error> {
        let says = |name, value: &str| field::<String>(row, name).is_ok_and(|found| found == value);
        Ok(Self {
            index: field(row, "Key_name")?,
            column: field(row, "Column_name")?,
            unique: field::<u8>(row, "Non_unique")? == 0,
            // MySQL has the first column and MariaDB the second.
            ignored: says("Visible", "NO") || says("Ignored", "YES"),
            descending: says("Collation", "D"),
            is_prefix: field::<Option<u32>>(row, "Sub_part")?.is_some(),
            is_hashed: says("Index_type", "HASH"),
        })
    }
}
