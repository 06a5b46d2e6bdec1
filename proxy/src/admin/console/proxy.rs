//! The answers for the Overview and Statements pages.

use axum::extract::Query;
use axum::{Extension, Json};
use rhumb_planner::Order;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::logins::Admin;
use super::{Answer, State, aside};
use crate::status::sizes::Sizes;
use crate::status::{self, KeyStatus, Point, Status};

const MOST_STATEMENTS: usize = 200;
const MOST_RUNNING: usize = 20;

#[derive(Deserialize)]
pub(super) struct Known {
    /// The time of the last point that the page has.
    #[serde(default)]
    after: u64,
}

#[derive(Serialize)]
pub(super) struct Overview {
    status: Status,
    points: Vec<Point>,
    hot_keys: Vec<KeyStatus>,
}

pub(super) async fn overview(console: State, Query(known): Query<Known>) -> Answer<Overview> {
    let shared = console.shared.clone();
    let read = move || Overview {
        status: shared.status(),
        points: shared.history.points_after(known.after),
        hot_keys: status::hot_keys(&shared.usage),
    };
    aside(read).await.map(Json)
}

pub(super) async fn sizes(console: State) -> Json<Sizes> {
    Json(Sizes::clone(&*console.sizes.get(&console.shared.cluster.snapshot()).await))
}

pub(super) async fn statements(console: State) -> Answer {
    let usage = console.shared.usage.clone();
    let mut statements = aside(move || status::statements(&usage)).await?;
    let count = statements.len();
    // The costliest for each of the page's filters, as failures are cheap.
    let mut seen = [0; 3];
    statements.retain(|row| {
        let kinds = seen.iter_mut().zip([true, row.errors > 0, row.calls_across > 0]).filter(|(_, is_one)| *is_one);
        kinds.fold(false, |is_kept, (seen, _)| {
            *seen += 1;
            is_kept || *seen <= MOST_STATEMENTS
        })
    });
    let mut running = console.shared.clients(MOST_RUNNING).await;
    running.retain(|client| !client["sql"].is_null());
    Ok(Json(json!({ "statements": statements, "count": count, "running": running })))
}

#[derive(Deserialize)]
pub(super) struct Statement {
    database: String,
    sql: String,
}

pub(super) async fn explain(console: State, Json(Statement { database, sql }): Json<Statement>) -> Answer {
    let snapshot = console.shared.cluster.snapshot();
    Ok(Json(json!(aside(move || status::routes::explain(&snapshot, Some(&database), &sql)).await??)))
}

#[derive(Deserialize)]
pub(super) struct Key {
    table: String,
    key: String,
}

pub(super) async fn locate(console: State, Json(Key { table, key }): Json<Key>) -> Answer {
    let snapshot = console.shared.cluster.snapshot();
    let primary_of = |name: &str| {
        let group = snapshot.groups.iter().find(|group| group.name == name)?;
        Some(group.primary().backend.url().to_string())
    };
    Ok(Json(json!(status::routes::locate(snapshot.layout(), &table, &key, primary_of)?)))
}

#[derive(Deserialize)]
#[serde(tag = "order", content = "server", rename_all = "snake_case")]
pub(super) enum Wish {
    Reload,
    Drain(String),
    Restore(String),
    ResetStatements,
}

pub(super) async fn order(console: State, admin: Extension<Admin>, Json(wish): Json<Wish>) -> Answer {
    let order = match wish {
        Wish::Reload => Order::Reload,
        Wish::Drain(server) => Order::Drain(server),
        Wish::Restore(server) => Order::Restore(server),
        Wish::ResetStatements => Order::ResetStatements,
    };
    // A task of its own, so that an admin who leaves the page leaves no order half done, or without its audit line.
    let giving = async move { admin.actor().give(&order, &console.shared.cluster, &console.shared.usage).await };
    super::to_the_end(giving).await??;
    Ok(Json(json!({})))
}
