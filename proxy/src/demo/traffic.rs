//! A gentle imitation of a shop's clients, so that the console has something to show. It adds no rows.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use mysql_async::prelude::Queryable;

use super::shop::USERS;

const CLIENTS: usize = 4;
const MEAN_PAUSE: Duration = Duration::from_millis(20);
const WAVE_SECONDS: f64 = 70.0;
/// Its shard stands out on the heat map.
const BUSY_USER: u32 = 42;

/// Runs until it is dropped.
pub async fn generate(url: String) {
    let began = Instant::now();
    let client = async || -> mysql_async::Result<()> {
        let mut connection = rhumb_sandbox::connect(&url).await?;
        loop {
            match connection.query_drop(statement()).await {
                Ok(()) | Err(mysql_async::Error::Server(_)) => {}
                Err(lost) => return Err(lost),
            }
            let wave = (began.elapsed().as_secs_f64() / WAVE_SECONDS * std::f64::consts::TAU).sin();
            tokio::time::sleep(MEAN_PAUSE.mul_f64((0.5 + fastrand::f64()) * (1.0 + wave / 3.0))).await;
        }
    };
    join_all([(); CLIENTS].map(|()| client())).await;
}

fn statement() -> String {
    let anyone = || fastrand::u32(1..=USERS);
    let user = if fastrand::u8(..12) == 0 { BUSY_USER } else { anyone() };
    match fastrand::u32(..1000) {
        ..450 => format!("SELECT name, balance FROM users WHERE user_id = {user}"),
        450..700 => format!("SELECT id, status, amount FROM orders WHERE user_id = {user} ORDER BY created_at DESC"),
        700..820 => format!("SELECT task_code, target FROM task_record WHERE user_id = {user} AND status = 0"),
        820..965 => format!("UPDATE page_event SET kind = IF(kind = 'view', 'click', 'view') WHERE user_id = {user}"),
        965..993 => format!("SELECT name FROM users WHERE user_id IN ({user}, {}, {})", anyone(), anyone()),
        993..995 => "SELECT id, amount FROM orders ORDER BY amount DESC LIMIT 10".to_owned(),
        995 => "SELECT status, COUNT(*), AVG(amount) FROM orders GROUP BY status".to_owned(),
        // Somebody signs up twice.
        _ => format!("INSERT INTO users (user_id, name) VALUES ({user}, 'Bo Li')"),
    }
}
