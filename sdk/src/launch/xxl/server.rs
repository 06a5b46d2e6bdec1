//! Answers the admin. The status is always 200, as the admin reads no other's body.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri, header};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;

use super::Executor;
use super::wire::{self, APP_HEADER, CONTENT_TYPE, Request, TOKEN_HEADER};

const BODY_BYTES: usize = 5 << 20;
const BODY_TIME: Duration = Duration::from_secs(10);

pub(super) async fn serve(listener: TcpListener, executor: Arc<Executor>) {
    let routes =
        Router::new().fallback(async |State(executor), method: Method, uri: Uri, headers: HeaderMap, body: Body| {
            let reply = wire::reply(answer(&executor, &method, uri.path(), &headers, body).await);
            ([(header::CONTENT_TYPE, CONTENT_TYPE)], reply.to_string())
        });
    // It handles the errors of its listener itself, and so never returns.
    let _ = axum::serve(listener, routes.with_state(executor)).await;
}

async fn answer(
    executor: &Arc<Executor>,
    method: &Method,
    path: &str,
    headers: &HeaderMap,
    body: Body,
) -> Result<Option<Value>, String> {
    let given = headers.get(TOKEN_HEADER).map_or(&[][..], |token| token.as_bytes());
    if executor.token.as_ref().is_some_and(|token| !bool::from(token.as_bytes().ct_eq(given))) {
        return Err("The access token is wrong.".to_owned());
    } else if headers.get(APP_HEADER).is_some_and(|app| app.as_bytes() != executor.app.as_bytes()) {
        return Err("This executor has another AppName.".to_owned());
    } else if method != Method::POST || headers.contains_key(header::ORIGIN) {
        // A page in a browser can reach an executor on loopback, which may have no token.
        return Err("An executor takes only POST requests from its admin.".to_owned());
    }
    let body = tokio::time::timeout(BODY_TIME, axum::body::to_bytes(body, BODY_BYTES)).await;
    let body = body.ok().and_then(Result::ok).ok_or("The request is above 5 MiB, or did not arrive in 10 seconds.")?;
    let request =
        || serde_json::from_slice::<Request>(&body).map_err(|error| format!("The request cannot be read: {error}."));
    match path.rsplit('/').next().unwrap_or_default() {
        "beat" => {}
        "idleBeat" if executor.is_busy(request()?.job_id) => {
            return Err("The job is running or queued here.".to_owned());
        }
        "idleBeat" => {}
        "run" => executor.accept(request()?, false)?,
        "trigger" => executor.accept(request()?, true)?,
        "kill" => executor.kill(request()?.job_id),
        "log" => {
            let Request { log_id, from_line_num, .. } = request()?;
            let log = executor.journal.read(log_id);
            let skipped = usize::try_from(from_line_num.saturating_sub(1)).unwrap_or(0);
            let lines = log.iter().flat_map(|log| log.lines());
            let content: String = lines.clone().skip(skipped).map(|line| wire::without_tags(line) + "\n").collect();
            let (from, to) = (from_line_num, lines.count());
            return Ok(Some(
                json!({ "fromLineNum": from, "toLineNum": to, "logContent": content, "isEnd": log.is_none() }),
            ));
        }
        _ => return Err("This executor serves beat, idleBeat, run, trigger, kill and log.".to_owned()),
    }
    Ok(None)
}
