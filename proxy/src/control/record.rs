//! The applied layout, as every group stores it in the one row of `_rhumb`.`layout`.

use mysql_async::Conn;
use mysql_async::prelude::{FromRow, Queryable};
use rhumb_rules::Layout;

use super::ControlError;
use super::connect::select;

pub(super) const SCHEMA: &str = "_rhumb";
const FORMAT: u32 = 1;

const ER_BAD_DB_ERROR: u16 = 1049;
const ER_NO_SUCH_TABLE: u16 = 1146;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The name of the group that this server belongs to.
    pub group: String,
    /// Counts the layouts applied, from 1.
    pub version: u64,
    pub layout: Layout,
}

/// Tells one recorded layout from another without reading it. Versions start over when the records are deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edition {
    pub version: u64,
    checksum: u32,
}

/// A record without its layout, which may be large.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heading {
    pub group: String,
    pub edition: Edition,
}

/// The server's record, or `None` if no layout was ever applied to it.
pub async fn read(conn: &mut Conn) -> Result<Option<Record>, ControlError> {
    let Some((group, version, layout)) = read_with::<String>(conn, "layout").await? else { return Ok(None) };
    Ok(Some(Record { group, version, layout: serde_json::from_str(&layout).map_err(unreadable)? }))
}

pub async fn read_heading(conn: &mut Conn) -> Result<Option<Heading>, ControlError> {
    let row = read_with(conn, "CRC32(layout)").await?;
    Ok(row.map(|(group, version, checksum)| Heading { group, edition: Edition { version, checksum } }))
}

/// The group, the version and one more value.
async fn read_with<T>(conn: &mut Conn, expression: &str) -> Result<Option<(String, u64, T)>, ControlError>
where
    (u32, String, u64, T): FromRow,
{
    let sql = format!("SELECT format, group_name, version, {expression} FROM `_rhumb`.`layout` WHERE id = 1");
    let row: Option<(u32, String, u64, T)> = match select(conn, &sql).await {
        Ok(mut rows) => rows.pop(),
        Err(ControlError::Query(mysql_async::Error::Server(error)))
            if [ER_BAD_DB_ERROR, ER_NO_SUCH_TABLE].contains(&error.code) =>
        {
            None
        }
        Err(error) => return Err(error),
    };
    match row {
        Some((format, ..)) if format != FORMAT => {
            Err(ControlError::UnreadableRecord(format!("it has format {format}, and this Rhumb reads {FORMAT}")))
        }
        row => Ok(row.map(|(_, group, version, value)| (group, version, value))),
    }
}

pub(super) async fn create_table(conn: &mut Conn) -> Result<(), ControlError> {
    let sql = "CREATE TABLE IF NOT EXISTS `_rhumb`.`layout` (
        id TINYINT UNSIGNED NOT NULL PRIMARY KEY CHECK (id = 1),
        format INT UNSIGNED NOT NULL,
        group_name VARCHAR(64) NOT NULL,
        version BIGINT UNSIGNED NOT NULL,
        layout LONGTEXT NOT NULL,
        applied_at DATETIME NOT NULL COMMENT 'UTC'
    ) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin";
    Ok(conn.query_drop(sql).await?)
}

pub(super) async fn write(conn: &mut Conn, record: &Record) -> Result<(), ControlError> {
    let layout = serde_json::to_string(&record.layout).map_err(unreadable)?;
    let sql = "REPLACE INTO `_rhumb`.`layout` (id, format, group_name, version, layout, applied_at)
        VALUES (1, ?, ?, ?, ?, UTC_TIMESTAMP())";
    Ok(conn.exec_drop(sql, (FORMAT, &record.group, record.version, layout)).await?)
}

fn unreadable(error: serde_json::Error) -> ControlError {
    ControlError::UnreadableRecord(error.to_string())
}
