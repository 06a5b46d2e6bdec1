//! The console's files, which are part of the program.

use std::hash::BuildHasher;

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, LINK};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};

macro_rules! files {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../../console/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "dom.js",
    "format.js",
    "icon.svg",
    "index.html",
    "main.js",
    "pages/groups.js",
    "pages/heat-map.js",
    "pages/jobs/actions.js",
    "pages/jobs/graph.js",
    "pages/jobs/job.js",
    "pages/jobs/labels.js",
    "pages/jobs/list.js",
    "pages/jobs/run.js",
    "pages/login.js",
    "pages/overview.js",
    "pages/routing.js",
    "pages/rules.js",
    "pages/statements.js",
    "parts/cells.js",
    "parts/chart.js",
    "parts/controls.js",
    "parts/notices.js",
    "parts/table.js",
    "parts/theme.js",
    "styles/jobs.css",
    "styles/pages.css",
    "styles/parts.css",
    "styles/theme.css",
];

pub(super) async fn serve(uri: Uri, headers: HeaderMap) -> Response {
    let path = uri.path().strip_prefix('/').filter(|path| !path.is_empty()).unwrap_or("index.html");
    let Some(&(_, text)) = FILES.iter().find(|(name, _)| *name == path) else {
        return (StatusCode::NOT_FOUND, "not found\n").into_response();
    };
    let kind = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let tag = format!("\"{:x}\"", foldhash::quality::FixedState::default().hash_one(text));
    let own = [(CONTENT_TYPE, kind), (CACHE_CONTROL, "no-cache"), (ETAG, &*tag)];
    let preloads = (path == "index.html").then(|| [(LINK, preloads())]);
    match super::guard::text(&headers, "if-none-match") == Some(&tag) {
        true => (StatusCode::NOT_MODIFIED, own, preloads, ()).into_response(),
        false => (own, preloads, text).into_response(),
    }
}

/// Has the browser ask for all modules at once, and not import by import.
fn preloads() -> String {
    let modules = FILES.iter().filter(|(name, _)| name.ends_with(".js"));
    modules.map(|(name, _)| format!("<{name}>; rel=modulepreload")).collect::<Vec<_>>().join(", ")
}
