//! A set of shards. The common cases need no allocation.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shards {
    None,
    One(u32),
    /// At least two, in order.
    Several(Vec<u32>),
    All,
}

impl Shards {
    pub(crate) fn of(mut shards: Vec<u32>) -> Self {
        shards.sort_unstable();
        shards.dedup();
        match shards[..] {
            [] => Self::None,
            [only] => Self::One(only),
            _ => Self::Several(shards),
        }
    }

    /// `None` for all.
    pub(crate) fn listed(&self) -> Option<&[u32]> {
        match self {
            Self::None => Some(&[]),
            Self::One(shard) => Some(std::slice::from_ref(shard)),
            Self::Several(shards) => Some(shards),
            Self::All => None,
        }
    }

    #[inline]
    pub(crate) fn union(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, only) | (only, Self::None) => only,
            (left, right) if left == right => left,
            (left, right) => match (left.listed(), right.listed()) {
                (Some(left), Some(right)) => Self::of([left, right].concat()),
                _ => Self::All,
            },
        }
    }

    pub(crate) fn intersection(self, other: Self) -> Self {
        match (self.listed(), other.listed()) {
            (None, _) => other,
            (_, None) => self,
            (Some(left), Some(right)) if left == right => self,
            (Some(left), Some(right)) => {
                Self::of(left.iter().copied().filter(|shard| right.binary_search(shard).is_ok()).collect())
            }
        }
    }

    /// Never empty: where no row can match, a shard must still give the columns.
    pub(crate) fn to_ask(&self, count: u32) -> Vec<u32> {
        match self.listed() {
            None => (0..count).collect(),
            Some([]) => vec![0],
            Some(listed) => listed.to_vec(),
        }
    }
}
