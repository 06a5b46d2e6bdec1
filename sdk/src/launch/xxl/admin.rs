//! What an executor tells its admin: that it is there, and how its triggers ended.

use std::net::SocketAddr;
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Request, StatusCode, Uri};
use serde_json::{Value, json};
use tokio::net::UdpSocket;
use tokio::time::{Instant, sleep, timeout};

use super::ADMIN_PATIENCE;
use super::journal::Journal;
use super::wire::{self, APP_HEADER, CONTENT_TYPE, SUCCESS, TOKEN_HEADER};
use crate::job::with_causes;
use crate::worker::Plain;
use crate::{Error, HandlerError, Observer};

const REGISTRY_TIME: Duration = Duration::from_secs(30);
const RETRY_TIME: Duration = Duration::from_secs(2);
const CLEANING_TIME: Duration = Duration::from_secs(3600);
const REPLY_BYTES: usize = 1 << 20;
const CALLBACKS_A_REQUEST: usize = 100;

pub(super) struct Admin {
    /// Without a final slash.
    urls: Vec<String>,
    app: String,
    headers: HeaderMap,
    http: crate::http::Client,
}

impl Admin {
    pub(super) fn new(urls: &[String], app: &str, token: Option<&str>) -> Result<Self, Error> {
        let value = |what: &str, text: &str| {
            let value = HeaderValue::from_str(text).ok().filter(|_| !text.trim().is_empty());
            value.ok_or_else(|| Error::Job(format!("{what} is empty, or has control characters")))
        };
        let mut headers = HeaderMap::new();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(CONTENT_TYPE));
        headers.insert(APP_HEADER, value("--app", app)?);
        if let Some(token) = token {
            headers.insert(TOKEN_HEADER, value("the access token", token)?);
        }
        let http = crate::http::client()?;
        let urls = urls.iter().map(|url| checked_url("--admin", url)).collect::<Result<_, _>>()?;
        Ok(Self { urls, app: app.to_owned(), headers, http })
    }

    /// The address by which the admin reaches a listener, which may be on all of this machine's.
    pub(super) async fn reaches(&self, listener: SocketAddr) -> Result<SocketAddr, Error> {
        if !listener.ip().is_unspecified() {
            return Ok(listener);
        }
        // Connecting a UDP socket sends nothing, and picks the interface that leads there.
        let route = async {
            let admin: Uri = self.urls.first()?.parse().ok()?;
            let socket = UdpSocket::bind((listener.ip(), 0)).await.ok()?;
            socket.connect(format!("{}:1", admin.host()?)).await.ok()?;
            Some(SocketAddr::new(socket.local_addr().ok()?.ip().to_canonical(), listener.port()))
        };
        route.await.ok_or_else(|| {
            Error::Job("cannot tell by which address the admin reaches this machine; give --address".into())
        })
    }

    pub(super) async fn stay_registered(&self, address: &str) {
        let mut last = None;
        loop {
            let outcome = self.post("registry", &self.entry(address)).await;
            if last.as_ref() != Some(&outcome) {
                Plain.note(&match &outcome {
                    Ok(()) => format!("registered as an executor of {}", self.app),
                    Err(cause) => format!("cannot register: {cause}; trying again"),
                });
            }
            sleep(if last.insert(outcome).is_ok() { REGISTRY_TIME } else { RETRY_TIME }).await;
        }
    }

    pub(super) async fn unregister(&self, address: &str) {
        if let Err(cause) = self.post("registryRemove", &self.entry(address)).await {
            Plain.note(&format!("cannot unregister: {cause}"));
        }
    }

    pub(super) async fn keep_reporting(&self, journal: &Journal) {
        let (mut cleaned, mut rest) = (None::<Instant>, RETRY_TIME);
        loop {
            if cleaned.is_none_or(|cleaned| cleaned.elapsed() > CLEANING_TIME) {
                journal.delete_old_logs();
                cleaned = Some(Instant::now());
            }
            let is_heard = self.report(journal).await;
            let _ = timeout(if is_heard { CLEANING_TIME } else { rest }, journal.news.notified()).await;
            rest = if is_heard { RETRY_TIME } else { (rest * 2).min(REGISTRY_TIME) };
        }
    }

    /// Returns whether the admin has taken all results.
    pub(super) async fn report(&self, journal: &Journal) -> bool {
        let mut is_heard = true;
        let (wrapped, bare): (Vec<_>, Vec<_>) =
            journal.unreported().into_iter().partition(|receipt| receipt.is_wrapped);
        for (receipts, is_wrapped) in [(wrapped, true), (bare, false)] {
            for batch in receipts.chunks(CALLBACKS_A_REQUEST) {
                if let Err(cause) = self.post("callback", &wire::callbacks(batch, is_wrapped)).await {
                    Plain.note(&format!("cannot report results, which are kept for later: {cause}"));
                    is_heard = false;
                    break;
                }
                batch.iter().for_each(|receipt| journal.forget(receipt));
            }
        }
        is_heard
    }

    fn entry(&self, address: &str) -> Value {
        json!({ "registryGroup": "EXECUTOR", "registryKey": self.app, "registryValue": address })
    }

    async fn post(&self, path: &str, body: &Value) -> Result<(), String> {
        let mut causes = Vec::new();
        for url in &self.urls {
            causes.push(match timeout(ADMIN_PATIENCE, self.post_to(format!("{url}/api/{path}"), body)).await {
                Ok(Ok(())) => return Ok(()),
                Ok(Err(error)) => format!("{url}: {}", crate::cli::printable(&with_causes(&*error))),
                Err(_) => format!("{url}: no answer in {} seconds", ADMIN_PATIENCE.as_secs()),
            });
        }
        Err(causes.join("; "))
    }

    async fn post_to(&self, url: String, body: &Value) -> Result<(), HandlerError> {
        let mut request = Request::post(url).body(Full::from(body.to_string()))?;
        request.headers_mut().extend(self.headers.clone());
        let response = self.http.request(request).await?;
        if response.status() != StatusCode::OK {
            return Err(
                format!("HTTP {}; admins before 3.4.1 have the prefix /xxl-job-admin", response.status()).into()
            );
        }
        let reply: Value =
            serde_json::from_slice(&Limited::new(response.into_body(), REPLY_BYTES).collect().await?.to_bytes())?;
        if reply["code"] == SUCCESS {
            Ok(())
        } else {
            Err(format!("the admin says {:.200}", reply["msg"].to_string()).into())
        }
    }
}

/// Without its final slash.
pub(super) fn checked_url(option: &str, text: &str) -> Result<String, Error> {
    let text = text.trim().trim_end_matches('/');
    let is_plain = |url: Uri| {
        matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some() && !text.contains(['@', '?', '#'])
    };
    match text.parse().is_ok_and(is_plain) {
        true => Ok(text.to_owned()),
        false => {
            Err(Error::Job(format!("{option} must be a URL such as http://10.0.0.5:8080, with no login or query")))
        }
    }
}
