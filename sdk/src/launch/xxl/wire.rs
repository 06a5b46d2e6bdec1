//! The JSON that the admin and an executor exchange. One form serves all versions, as each ignores unknown fields.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(super) const TOKEN_HEADER: &str = "xxl-job-access-token";
pub(super) const APP_HEADER: &str = "xxl-job-appname";
pub(super) const CONTENT_TYPE: &str = "application/json;charset=UTF-8";
pub(super) const SUCCESS: u16 = 200;
pub(super) const FAILURE: u16 = 500;
pub(super) const TIMEOUT: u16 = 502;

/// The body of every request of the admin's. Each has only some of the fields.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Request {
    pub(super) job_id: i64,
    pub(super) executor_handler: Option<String>,
    pub(super) executor_params: Option<String>,
    pub(super) executor_block_strategy: Option<String>,
    pub(super) executor_timeout: i64,
    pub(super) log_id: i64,
    pub(super) log_date_time: i64,
    pub(super) glue_type: Option<String>,
    pub(super) broadcast_index: u32,
    pub(super) broadcast_total: u32,
    pub(super) from_line_num: i64,
}

/// What the admin must hear of a trigger that was accepted.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Receipt {
    pub(super) format: u32,
    pub(super) log_id: i64,
    pub(super) log_time: i64,
    /// An admin that calls `/trigger` wants its callbacks inside an object.
    pub(super) is_wrapped: bool,
    /// The code and the message, once it has ended.
    pub(super) result: Option<(u16, String)>,
}

pub(super) fn reply(outcome: Result<Option<Value>, String>) -> Value {
    match outcome {
        Ok(None) => json!({ "code": SUCCESS }),
        Ok(Some(payload)) => json!({ "code": SUCCESS, "content": payload, "data": payload }),
        Err(message) => json!({ "code": FAILURE, "msg": escaped(&message) }),
    }
}

pub(super) fn callbacks(receipts: &[Receipt], is_wrapped: bool) -> Value {
    let callback = |Receipt { log_id, log_time, result, .. }: &Receipt| {
        let (code, message) = result.as_ref()?;
        let message = escaped(crate::store::clipped(message));
        Some(
            json!({ "logId": log_id, "logDateTim": log_time, "logDateTime": log_time, "handleCode": code, "handleMsg": message }),
        )
    };
    let list: Vec<_> = receipts.iter().filter_map(callback).collect();
    if is_wrapped { json!({ "callbackList": list }) } else { list.into() }
}

/// The admin puts messages into its pages as HTML.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;").replace('\'', "&#39;")
}

/// Some admins show a log as HTML and others as text, so this form is harmless as the first and legible as the second.
pub(super) fn without_tags(text: &str) -> String {
    text.replace("< ", "<").replace('<', "< ")
}

/// A JSON object, or `name=value` pairs between commas or on lines of their own.
pub(super) fn parameters(text: &str) -> Result<Vec<(String, String)>, String> {
    let mend = || "write the job's parameters as name=value pairs between commas, or as a JSON object".to_owned();
    if text.trim_start().starts_with('{') {
        let object: serde_json::Map<String, Value> = serde_json::from_str(text).map_err(|_| mend())?;
        let plain = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        return Ok(object.into_iter().map(|(name, value)| (name, plain(value))).collect());
    }
    let pairs = text.split([',', '\n']).filter(|pair| !pair.trim().is_empty());
    pairs
        .map(|pair| {
            pair.split_once('=').map(|(name, value)| (name.trim().into(), value.trim().into())).ok_or_else(mend)
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_parameters_in_either_form() {
        let expected = Ok(vec![("city".to_owned(), "a=b".to_owned()), ("days".to_owned(), "7".to_owned())]);
        for text in ["city=a=b,days=7", " city = a=b \r\n days=7,\n", r#"{"city": "a=b", "days": 7}"#] {
            assert_eq!(parameters(text), expected, "{text}");
        }
        assert_eq!(parameters(" "), Ok(Vec::new()));
        assert!(parameters("7").is_err() && parameters("{days").is_err());
    }
}
