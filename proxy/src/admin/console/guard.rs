//! What every request to the console passes first: TLS where it is due, and no other site.

use std::time::Duration;

use axum::Extension;
use axum::extract::Request;
use axum::http::header::{self, HeaderName};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use rhumb_rules::Proxy;

use super::{Problem, State};
use crate::admin::listener::Peer;

/// A page of another site cannot add a header without a leave that is never given.
const OWN_HEADER: &str = "x-rhumb-console";
const DEADLINE: Duration = Duration::from_secs(60);
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const HEADERS: [(HeaderName, &str); 3] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
];

pub(super) async fn screen(console: State, Extension(peer): Extension<Peer>, request: Request, next: Next) -> Response {
    let (snapshot, is_api) = (console.shared.cluster.snapshot(), request.uri().path().starts_with("/api/"));
    let host = text(request.headers(), "host").and_then(|host| host.parse::<Authority>().ok());
    let forbid = |cause: &str| Problem(StatusCode::FORBIDDEN, cause.to_owned()).into_response();
    let mut response = match (lack_of_tls(peer, &snapshot.rules.proxy), host) {
        (Some(_), Some(host)) if !is_api && snapshot.rules.proxy.certificate.is_some() => {
            Redirect::temporary(&format!("https://{host}/")).into_response()
        }
        (Some(cause), _) if is_api => forbid(cause),
        _ if request.method() != Method::GET && !is_from_own_page(request.headers()) => {
            forbid("only the console's own pages may ask for this")
        }
        _ => tokio::time::timeout(DEADLINE, next.run(request)).await.unwrap_or_else(|_| {
            Problem(StatusCode::GATEWAY_TIMEOUT, "the request took more than a minute".to_owned()).into_response()
        }),
    };
    let headers = response.headers_mut();
    headers.extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

/// Unlike a MySQL driver, a browser sends the password itself.
fn lack_of_tls(peer: Peer, proxy: &Proxy) -> Option<&'static str> {
    match proxy.certificate {
        _ if peer.is_encrypted || proxy.console_without_tls => None,
        Some(_) => Some("the proxy has a certificate, so the console needs https://"),
        None if peer.address.is_loopback() => None,
        None => Some(
            "from another machine the console needs TLS; add tls_cert and tls_key under [proxy], use an SSH tunnel, \
             or set console_without_tls = true behind something that encrypts",
        ),
    }
}

fn is_from_own_page(headers: &HeaderMap) -> bool {
    let is_same_origin = match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(headers, "host")),
        (None, None) => true,
    };
    is_same_origin && headers.contains_key(OWN_HEADER)
}

pub(super) fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_crosses_a_network_in_the_clear_only_if_the_rules_say_so() {
        let is_let_in = |address: [u8; 4], is_encrypted, console_without_tls| {
            let proxy = Proxy { console_without_tls, ..Proxy::default() };
            lack_of_tls(Peer { address: address.into(), is_encrypted }, &proxy).is_none()
        };
        let (near, far) = ([127, 0, 0, 1], [192, 0, 2, 1]);
        assert!(is_let_in(near, false, false) && is_let_in(far, true, false) && is_let_in(far, false, true));
        assert!(!is_let_in(far, false, false));
    }
}
