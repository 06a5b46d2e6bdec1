//! The costliest statements and the hottest keys.

use serde::Serialize;

use super::{milliseconds, per_second};
use crate::usage::{Costs, Usage, Way};

#[derive(Serialize)]
pub struct StatementStatus {
    pub fingerprint: String,
    pub database: String,
    pub sql: String,
    pub is_of_jobs: bool,
    /// The costliest way that any call has gone.
    pub route: &'static str,
    pub calls: u64,
    /// Those that scattered or gathered.
    pub calls_across: u64,
    pub calls_per_second: f64,
    /// How many calls were running at once, on average, of late.
    pub load: f64,
    pub total_ms: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub mean_shards: f64,
    pub most_shards: usize,
    pub rows: u64,
    pub errors: u64,
    pub last_error: Option<u16>,
}

#[derive(Serialize)]
pub struct KeyStatus {
    pub database: String,
    pub column: String,
    pub value: String,
    pub shard: u32,
    pub per_second: f64,
}

/// Those with the most time of late come first.
pub fn statements(usage: &Usage) -> Vec<StatementStatus> {
    let seconds = usage.recent_span().as_secs_f64().max(0.001);
    let describe = |costs: &Costs| {
        let (calls, went) = (costs.latency.count(), |way: Way| costs.ways[way as usize]);
        let way = [Way::Gather, Way::Scatter, Way::Single].into_iter().find(|&way| went(way) > 0);
        StatementStatus {
            fingerprint: costs.shape.fingerprint_text(),
            database: costs.shape.database.clone(),
            sql: costs.shape.text.clone(),
            is_of_jobs: costs.shape.is_of_jobs,
            route: way.unwrap_or(Way::Other).name(),
            calls,
            calls_across: went(Way::Scatter) + went(Way::Gather),
            calls_per_second: per_second(costs.recent_calls(), seconds),
            load: (costs.recent_time().as_secs_f64() / seconds * 1e6).round() / 1e6,
            total_ms: milliseconds(costs.latency.sum()),
            p50_ms: milliseconds(costs.latency.quantile(0.5)),
            p99_ms: milliseconds(costs.latency.quantile(0.99)),
            mean_shards: (costs.shards as f64 * 100.0 / calls.max(1) as f64).round() / 100.0,
            most_shards: costs.most_shards,
            rows: costs.rows,
            errors: costs.errors,
            last_error: costs.last_error,
        }
    };
    usage.statements().iter().map(describe).collect()
}

pub fn hot_keys(usage: &Usage) -> Vec<KeyStatus> {
    let seconds = usage.recent_span().as_secs_f64();
    let describe = |crate::usage::HotKey { database, column, value, shard, statements }| KeyStatus {
        database,
        column,
        value,
        shard,
        per_second: per_second(statements, seconds),
    };
    usage.hot_keys().into_iter().map(describe).collect()
}
