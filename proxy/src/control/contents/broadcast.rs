//! Copies of a broadcast table whose rows differ. A read may get any one of them.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use mysql_async::prelude::Queryable;
use rhumb_planner::{path, quote_name};
use rhumb_rules::{Database, ServerUrl, ShardList};

use crate::control::{ControlError, Finding, connect};

/// Copies differ for a moment while a write commits.
const READINGS: u32 = 3;
const PAUSE: Duration = Duration::from_millis(200);

/// A count of rows, and a sum of their hashes.
type Digest = (u64, Option<String>);

/// `primaries` has each group's name and URL. Copies that cannot be read are left to other checks.
pub async fn differing(
    label: &str,
    database: &Database,
    table: &str,
    primaries: &[(&str, &ServerUrl)],
) -> Option<Finding> {
    let mut variants = BTreeMap::<Digest, ShardList>::new();
    for reading in 0..READINGS {
        tokio::time::sleep(PAUSE * reading).await;
        variants.clear();
        let groups = join_all(primaries.iter().map(|&(group, url)| digests(database, table, group, url))).await;
        for (shard, digest) in groups.into_iter().flatten().flatten() {
            variants.entry(digest).or_default().insert(shard);
        }
        if variants.len() < 2 {
            return None;
        }
    }
    let mut variants = Vec::from_iter(variants);
    variants.sort_by_key(|(_, shards)| std::cmp::Reverse(shards.len()));
    let each = variants.iter().take(3).map(|((rows, _), shards)| format!("{rows} on {}", shards.in_words()));
    Some(Finding::new(
        format!(
            "{label} is broadcast, but its copies hold {} different sets of rows, such as {}",
            variants.len(),
            each.collect::<Vec<_>>().join(", and ")
        ),
        "Copy the right rows to the other shards directly. If the table is sharded, correct its rule.",
    ))
}

/// It has a connection of its own, so that it can be given up at any moment.
async fn digests(
    database: &Database,
    table: &str,
    group: &str,
    url: &ServerUrl,
) -> Result<Vec<(u32, Digest)>, ControlError> {
    let (mut conn, mut digests) = (connect(url).await?, Vec::new());
    conn.query_drop("SET time_zone = '+00:00'").await?;
    for shard in (0..database.shards()).filter(|&shard| database.group(shard) == group) {
        let path = path(database, table, shard.into());
        let empty = conn.query_iter(format!("SELECT * FROM {path} LIMIT 0")).await?;
        let hash = |name: &str| format!("IFNULL(CRC32(CAST({} AS BINARY)), '')", quote_name(name));
        let cells: Vec<_> = empty.columns_ref().iter().map(|column| hash(&column.name_str())).collect();
        empty.drop_result().await?;
        let row = format!("CRC32(CONCAT_WS(',', {}))", cells.join(", "));
        let sql = format!("SELECT COUNT(*), SUM({row}) FROM {path}");
        digests.extend(conn.query_first(sql).await?.map(|digest| (shard, digest)));
    }
    conn.disconnect().await?;
    Ok(digests)
}
