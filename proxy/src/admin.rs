//! The HTTP listener for monitoring.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::session::Shared;

pub async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    let routes = Router::new()
        .route(
            "/metrics",
            get(async |State(shared): State<Arc<Shared>>| {
                shared.metrics.render() + &crate::metrics::render_servers(&shared.cluster.snapshot().groups)
            }),
        )
        .route("/healthz", get(async || "ok\n"))
        // The listeners open only once the layout and the tables have been read.
        .route("/readyz", get(readiness));
    if let Err(error) = axum::serve(listener, routes.with_state(shared)).await {
        tracing::error!("the admin listener has stopped: {error}");
    }
}

async fn readiness(State(shared): State<Arc<Shared>>) -> (StatusCode, &'static str) {
    if shared.door.is_closing() { (StatusCode::SERVICE_UNAVAILABLE, "draining\n") } else { (StatusCode::OK, "ok\n") }
}
