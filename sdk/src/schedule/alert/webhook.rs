//! Alerts as HTTP requests. A webhook's URL is its password, so no message repeats it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http_body_util::{BodyExt, Full, Limited};
use hyper::{Request, header};
use jiff::Timestamp;
use ring::hmac;
use serde_json::{Value, json};
use url::Url;

use super::Report;
use crate::{Error, Outcome};

const REPLY_BYTES: usize = 64 << 10;

/// The body that a webhook gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// The event, the job and its runs, as fields.
    #[default]
    Json,
    /// A text message for a DingTalk robot.
    DingTalk,
    /// A text message for a WeCom group robot.
    WeCom,
    /// A message for Slack's incoming webhooks.
    Slack,
}

#[derive(Clone)]
pub(super) struct Webhook {
    url: Url,
    format: Format,
    secret: Option<String>,
}

impl Webhook {
    pub(super) fn new(url: &str, format: Format, secret: Option<&str>) -> Result<Self, Error> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
        };
        let fault = "the webhook is no URL that can be used; write it as https://HOST/PATH, with no login";
        let url = Url::parse(url).ok().filter(is_plain).ok_or_else(|| Error::Job(fault.to_owned()))?;
        if secret.is_some() && format != Format::DingTalk {
            return Err(Error::Job("only DingTalk takes a secret; leave it out".to_owned()));
        }
        Ok(Self { url, format, secret: secret.map(|secret| secret.trim().to_owned()) })
    }

    pub(super) async fn post(&self, report: &Report, now: Timestamp) -> Outcome {
        let request = Request::post(self.signed(now).as_str()).header(header::CONTENT_TYPE, "application/json");
        let response = crate::http::client()?.request(request.body(Full::from(self.body(report).to_string()))?).await?;
        if !response.status().is_success() {
            return Err(format!("HTTP {}", response.status()).into());
        } else if let Format::Json | Format::Slack = self.format {
            return Ok(());
        }
        // These two refuse with a status of 200.
        let reply = Limited::new(response.into_body(), REPLY_BYTES).collect().await?.to_bytes();
        match serde_json::from_slice::<Value>(&reply).unwrap_or_default() {
            reply if reply["errcode"].as_i64().is_none_or(|code| code == 0) => Ok(()),
            reply => Err(format!("error {}, {:.200}", reply["errcode"], reply["errmsg"].to_string()).into()),
        }
    }

    /// An error may quote a row, which must not become a link or call on everybody.
    fn body(&self, report: &Report) -> Value {
        let text = report.message();
        match self.format {
            Format::Json => report.json(),
            Format::DingTalk | Format::WeCom => {
                json!({ "msgtype": "text", "text": { "content": text.replace("<@", "< @") } })
            }
            Format::Slack => {
                json!({ "text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"), "mrkdwn": false })
            }
        }
    }

    fn signed(&self, now: Timestamp) -> Url {
        let (mut url, time) = (self.url.clone(), now.as_millisecond().to_string());
        if let Some(secret) = &self.secret {
            let tag = hmac::sign(
                &hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()),
                format!("{time}\n{secret}").as_bytes(),
            );
            url.query_pairs_mut().append_pair("timestamp", &time).append_pair("sign", &BASE64_STANDARD.encode(tag));
        }
        url
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected signature is from Python's `hmac`.
    #[test]
    fn signs_as_dingtalk_asks() {
        let webhook = Webhook::new("http://127.0.0.1/send?access_token=t", Format::DingTalk, Some("SECret")).unwrap();
        let url = webhook.signed(Timestamp::from_millisecond(1_800_000_000_123).unwrap());
        assert_eq!(
            url.query(),
            Some("access_token=t&timestamp=1800000000123&sign=KziHpujSfVVtV3fRjUFsC3qav5xoNl2lrruV19WnN%2B8%3D")
        );
    }
}
