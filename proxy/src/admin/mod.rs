//! The HTTP listener: health, metrics and the console.

mod console;
mod listener;
mod metrics;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::session::Shared;

/// `clients` is where the proxy itself listens.
pub async fn serve(listener: TcpListener, clients: std::net::SocketAddr, shared: Arc<Shared>) {
    let scrape = async |State(shared): State<Arc<Shared>>| {
        ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::render(&shared.status()))
    };
    let routes = Router::new()
        .route("/metrics", get(scrape))
        .route("/healthz", get(async || "ok\n"))
        // The listeners open only once the layout and the tables have been read.
        .route("/readyz", get(readiness))
        .with_state(shared.clone())
        .merge(console::routes(shared.clone(), clients));
    listener::serve(listener, routes, shared.cluster.clone()).await;
}

async fn readiness(State(shared): State<Arc<Shared>>) -> (StatusCode, &'static str) {
    if shared.door.is_closing() { (StatusCode::SERVICE_UNAVAILABLE, "draining\n") } else { (StatusCode::OK, "ok\n") }
}
