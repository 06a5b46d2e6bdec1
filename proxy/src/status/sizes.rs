//! How large each shard is, by its server's estimate. Asking takes a while, so it is done only on demand.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mysql_async::prelude::Queryable;
use serde::Serialize;

use crate::cluster::{Group, Snapshot};
use crate::control::{self, ControlError};

const FRESH_FOR: Duration = Duration::from_secs(60);
const DEADLINE: Duration = Duration::from_secs(30);
/// MySQL would otherwise answer with figures that are up to a day old.
const FRESHEN: &str = "SET /*!80000 information_schema_stats_expiry = 60, */ lock_wait_timeout = 5";
const SIZES: &str =
    "SELECT table_schema, CAST(SUM(data_length + index_length) AS UNSIGNED), CAST(SUM(table_rows) AS UNSIGNED)
    FROM information_schema.tables WHERE table_type = 'BASE TABLE' GROUP BY table_schema";

#[derive(Serialize, Clone, Copy, Default)]
pub struct Size {
    pub bytes: u64,
    pub rows: u64,
}

/// By database and shard. A shard whose server has not answered has none.
pub type Sizes = BTreeMap<String, Vec<Option<Size>>>;

#[derive(Default)]
pub struct SizeCache(tokio::sync::Mutex<Option<(Instant, Arc<Sizes>)>>);

impl SizeCache {
    pub async fn get(&self, snapshot: &Snapshot) -> Arc<Sizes> {
        let mut cached = self.0.lock().await;
        match cached.as_ref().filter(|(at, _)| at.elapsed() < FRESH_FOR) {
            Some((_, sizes)) => sizes.clone(),
            None => {
                let sizes = Arc::new(read(snapshot).await);
                cached.insert((Instant::now(), sizes)).1.clone()
            }
        }
    }
}

async fn read(snapshot: &Snapshot) -> Sizes {
    let answers = join_all(snapshot.groups.iter().map(|group| tokio::time::timeout(DEADLINE, by_schema(group)))).await;
    let named = snapshot.groups.iter().zip(answers);
    let groups: HashMap<_, _> = named.filter_map(|(group, answer)| Some((&*group.name, answer.ok()?.ok()?))).collect();
    let database = |(name, rules): (&String, &rhumb_rules::Database)| {
        let size = |shard| Some(groups.get(rules.group(shard))?.get(rules.schema(shard)).copied().unwrap_or_default());
        (name.clone(), (0..rules.shards()).map(size).collect())
    };
    snapshot.layout().databases.iter().map(database).collect()
}

async fn by_schema(group: &Group) -> Result<HashMap<String, Size>, ControlError> {
    let mut conn = control::connect(group.primary().backend.url()).await?;
    conn.query_drop(FRESHEN).await?;
    let rows = control::select::<(String, Option<u64>, Option<u64>)>(&mut conn, SIZES).await?;
    conn.disconnect().await?;
    let size = |bytes: Option<u64>, rows: Option<u64>| Size { bytes: bytes.unwrap_or(0), rows: rows.unwrap_or(0) };
    Ok(rows.into_iter().map(|(schema, bytes, rows)| (schema, size(bytes, rows))).collect())
}
