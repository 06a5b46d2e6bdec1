//! An external job: at least once, with a key by which the gateway drops repeats.

use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::{Request, Uri};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use rhumb_sdk::{Call, Job, Scan};
use serde_json::json;

pub fn marketing(gateway: Uri) -> Job {
    // Each call in flight has a connection, and its answer is short.
    let http = Client::builder(TokioExecutor::new()).http1_read_buf_exact_size(1024).build_http::<Full<Bytes>>();
    let users = Scan::table("users").columns(["user_id", "name"]).replica();
    let job = Job::external("marketing", users, move |(user_id, name): (u64, String), call: Call| {
        let (http, gateway) = (http.clone(), gateway.clone());
        async move {
            let text = format!("Dear {name}: {}", call.parameter("text").ok_or("no text")?);
            let body = Full::from(json!({ "to": user_id, "text": text }).to_string());
            let request = Request::post(gateway).header("Idempotency-Key", call.idempotency_key()).body(body)?;
            let response = http.request(request).await?;
            let status = response.status();
            response.into_body().collect().await?;
            if status.is_success() { Ok(()) } else { Err(format!("the gateway says {status}").into()) }
        }
    });
    job.parameter("text", "Our sale starts today.").in_flight(2000).concurrency(3)
}
