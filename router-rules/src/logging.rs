//! What the proxy logs, and in which form.

use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Logging {
    pub format: LogFormat,
    /// A statement that takes this long is logged.
    pub slow: Duration,
    /// Of the statements that neither fail nor are slow, one in this many is logged.
    pub one_in: Option<u32>,
}

impl Default for Logging {
    fn default() -> Self {
        Self { format: LogFormat::Auto, slow: Duration::from_secs(1), one_in: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    /// Text on a terminal, and JSON elsewhere.
    Auto,
    Text,
    Json,
}

impl LogFormat {
    pub const NAMES: [(&str, Self); 3] = [("auto", Self::Auto), ("text", Self::Text), ("json", Self::Json)];
}
