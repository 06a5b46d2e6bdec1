//! How reads are spread over a group's servers.

/// Which writes a read must see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Default)]
pub enum Consistency {
    /// All that were acknowledged, through any proxy.
    #[default]
    Fresh,
    /// Those through the same proxy.
    OwnWrites,
    /// Those older than the lag limit.
    Eventual,
}

impl Consistency {
    pub const NAMES: [(&str, Self); 3] =
        [("fresh", Self::Fresh), ("own-writes", Self::OwnWrites), ("eventual", Self::Eventual)];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

/// How one is picked of the replicas that may serve a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Balance {
    Random,
    RoundRobin,
    Weighted,
    FewestInFlight,
    LowestResponseTime,
}

impl Balance {
    pub const NAMES: [(&str, Self); 5] = [
        ("random", Self::Random),
        ("round-robin", Self::RoundRobin),
        ("weighted", Self::Weighted),
        ("fewest-in-flight", Self::FewestInFlight),
        ("lowest-response-time", Self::LowestResponseTime),
    ];
}

/// The choice that `text` names, in any letter case and with `_` or a space for `-`.
pub fn choice_named<T: Copy>(choices: &[(&str, T)], text: &str) -> Option<T> {
    let text = text.trim().to_lowercase().replace(['_', ' '], "-");
    choices.iter().find(|(name, _)| *name == text).map(|(_, choice)| *choice)
}
