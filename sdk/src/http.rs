//! The client for XXL-Job's admin and for webhooks.

use http_body_util::Full;
use hyper::body::Bytes;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;

use crate::Error;

pub(crate) type Client = hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

/// It trusts the public authorities, follows no redirect and keeps no connection.
pub(crate) fn client() -> Result<Client, Error> {
    #[allow(deprecated, reason = "the other provider adds post-quantum key exchange, and minutes to each build")]
    let tls = HttpsConnectorBuilder::new().with_provider_and_webpki_roots(rustls::crypto::ring::default_provider());
    let connector = tls.map_err(|error| Error::Job(error.to_string()))?.https_or_http().enable_http1().build();
    Ok(hyper_util::client::legacy::Client::builder(TokioExecutor::new()).pool_max_idle_per_host(0).build(connector))
}
