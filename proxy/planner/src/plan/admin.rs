//! Admin SQL: what an admin may see of a proxy, and tell it to do.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Report {
    Status,
    Servers,
    Pools,
    Clients,
    Statements,
    Shards,
    HotKeys,
    Rules,
}

impl Report {
    /// The words after SHOW RHUMB.
    pub(crate) const NAMES: [(&[&str], Self); 8] = [
        (&["STATUS"], Self::Status),
        (&["SERVERS"], Self::Servers),
        (&["POOLS"], Self::Pools),
        (&["CLIENTS"], Self::Clients),
        (&["STATEMENTS"], Self::Statements),
        (&["SHARDS"], Self::Shards),
        (&["HOT", "KEYS"], Self::HotKeys),
        (&["RULES"], Self::Rules),
    ];
}

/// A server is named as `host:port`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Order {
    Reload,
    Drain(String),
    Restore(String),
    ResetStatements,
}
