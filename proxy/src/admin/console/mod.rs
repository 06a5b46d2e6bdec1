//! The console's server side: its files, and the JSON that they ask for. The pages are in `proxy/console`.

mod assets;
mod guard;
mod jobs;
mod logins;
mod proxy;
mod rules;

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde_json::json;

use self::logins::Logins;
use crate::session::Shared;
use crate::status::sizes::SizeCache;
use crate::steering::Refusal;

const LARGEST_LOGIN: usize = 8 << 10;
/// A rules file with 100,000 overrides has about 2 MB.
const LARGEST_BODY: usize = 16 << 20;

struct Console {
    shared: Arc<Shared>,
    logins: Logins,
    sizes: SizeCache,
    file: rules::File,
    schedulers: jobs::Schedulers,
}

type State = axum::extract::State<Arc<Console>>;
type Answer<T = serde_json::Value> = Result<Json<T>, Problem>;

/// What the page shows in place of an answer.
struct Problem(StatusCode, String);

pub fn routes(shared: Arc<Shared>, clients: SocketAddr) -> Router {
    let file = rules::File::new(&shared.cluster.rules_path);
    let schedulers = jobs::Schedulers::behind(clients);
    let console =
        Arc::new(Console { shared, logins: Logins::default(), sizes: SizeCache::default(), file, schedulers });
    let for_admins = Router::new()
        .route("/session", get(logins::describe))
        .route("/logout", post(logins::log_out))
        .route("/overview", get(proxy::overview))
        .route("/sizes", get(proxy::sizes))
        .route("/statements", get(proxy::statements))
        .route("/explain", post(proxy::explain))
        .route("/locate", post(proxy::locate))
        .route("/order", post(proxy::order))
        .route("/rules", get(rules::in_force))
        .route("/rules/check", post(rules::check))
        .route("/jobs", get(jobs::all))
        .route("/jobs/history", get(jobs::history))
        .route("/jobs/triggers", get(jobs::triggers))
        .route("/jobs/run", get(jobs::run))
        .route("/jobs/act", post(jobs::act))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(middleware::from_fn_with_state(console.clone(), logins::require));
    let api = for_admins.route("/login", post(logins::log_in).layer(DefaultBodyLimit::max(LARGEST_LOGIN)));
    Router::new()
        .nest("/api", api)
        .fallback(get(assets::serve))
        .layer(middleware::from_fn_with_state(console.clone(), guard::screen))
        .with_state(console)
}

impl Problem {
    fn of_input(cause: impl Display) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, cause.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Denied(cause) => Self(StatusCode::FORBIDDEN, cause.to_owned()),
            Refusal::Failed(cause) => Self::of_input(cause),
        }
    }
}

impl From<miette::Report> for Problem {
    fn from(report: miette::Report) -> Self {
        let related = report.related().into_iter().flatten().map(ToString::to_string);
        let lines = [report.to_string()].into_iter().chain(related).chain(report.help().map(|help| help.to_string()));
        Self::of_input(lines.collect::<Vec<_>>().join("\n"))
    }
}

/// For work that could hold up the statements on this thread.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Problem(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

/// Goes on even if the request is dropped.
async fn to_the_end<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T, Problem> {
    tokio::spawn(work).await.map_err(|error| Problem(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}
