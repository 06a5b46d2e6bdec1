//! A set of physical tables, of which most tables have one a shard. The common cases need no allocation.

use rhumb_rules::Part;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shards {
    None,
    One(Part),
    /// At least two, in order.
    Several(Vec<Part>),
    /// The first table of each shard.
    All,
}

impl Shards {
    pub(crate) fn of(mut parts: Vec<Part>) -> Self {
        parts.sort_unstable();
        parts.dedup();
        match parts[..] {
            [] => Self::None,
            [only] => Self::One(only),
            _ => Self::Several(parts),
        }
    }

    /// `None` for all.
    pub(crate) fn listed(&self) -> Option<&[Part]> {
        match self {
            Self::None => Some(&[]),
            Self::One(part) => Some(std::slice::from_ref(part)),
            Self::Several(parts) => Some(parts),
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
                Self::of(left.iter().copied().filter(|part| right.binary_search(part).is_ok()).collect())
            }
        }
    }

    /// Those on the pinned shard, if there is one.
    #[inline]
    pub(crate) fn narrowed(self, pin: Option<u32>) -> Self {
        match (pin, self.listed()) {
            (None, _) => self,
            (Some(pin), None) => Self::One(pin.into()),
            (Some(pin), Some(listed)) => Self::of(listed.iter().copied().filter(|part| part.shard == pin).collect()),
        }
    }

    /// Never empty: where no row can match, a shard must still give the columns.
    pub(crate) fn into_asked(self, count: u32, pin: Option<u32>) -> Vec<Part> {
        match self.narrowed(pin) {
            Self::All => (0..count).map(Part::from).collect(),
            Self::None => vec![pin.unwrap_or(0).into()],
            Self::One(part) => vec![part],
            Self::Several(parts) => parts,
        }
    }
}
