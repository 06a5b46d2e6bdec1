//! Which shards have a change, judged by their definitions and the journal. No I/O.

use std::collections::HashSet;

/// A hash, in hexadecimal digits.
pub type Digest = String;

/// A shard's definition when the statement was sent to it, and when it was seen to succeed.
#[derive(Debug, Clone)]
pub struct Attempt {
    pub before: Digest,
    pub after: Option<Digest>,
}

#[derive(Debug, Clone, Default)]
pub struct ShardState {
    pub definition: Digest,
    pub attempt: Option<Attempt>,
    /// A swap's witness has its new name.
    pub is_swapped: bool,
}

/// Shards that may have the change already go last. By then, others have shown what it leads to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    /// Shard 0 goes alone, so that a statement with a mistake in it changes nothing.
    First,
    Untouched,
    /// It has changed since an attempt that failed, or whose end nobody saw.
    Attempted,
    /// It has changed since it was finished.
    Overtaken,
}

impl Turn {
    pub const ALL: [Self; 4] = [Self::First, Self::Untouched, Self::Attempted, Self::Overtaken];

    pub fn may_have_changed(self) -> bool {
        matches!(self, Self::Attempted | Self::Overtaken)
    }
}

/// The shards that are not known to have the change, in order. `states` is by shard number.
pub fn unfinished(states: &[ShardState]) -> Vec<(u32, Turn)> {
    let steps = states.iter().filter_map(|state| {
        let Attempt { before, after } = state.attempt.as_ref()?;
        Some((before, after.as_ref().filter(|after| *after != before)?))
    });
    let (starts, ends): (HashSet<_>, HashSet<_>) = steps.unzip();
    let turn = |shard, ShardState { definition, attempt, is_swapped }: &ShardState| match attempt {
        _ if *is_swapped || ends.contains(definition) && !starts.contains(definition) => None,
        Some(Attempt { after: Some(after), .. }) if after == definition => None,
        Some(Attempt { before, after: Some(_) }) if before != definition => Some(Turn::Overtaken),
        Some(Attempt { before, after: None }) if before != definition => Some(Turn::Attempted),
        _ if shard == 0 => Some(Turn::First),
        _ => Some(Turn::Untouched),
    };
    (0..).zip(states).filter_map(|(shard, state)| Some((shard, turn(shard, state)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each shard is a letter for its definition, and then those from before and after its attempt.
    fn judge(shards: &str) -> Vec<(u32, Turn)> {
        let state = |letters: &str| {
            let letter = |at: usize| letters.get(at..=at).map(str::to_owned);
            let attempt = letter(1).map(|before| Attempt { before, after: letter(2) });
            ShardState { definition: letters[..1].to_owned(), attempt, is_swapped: false }
        };
        unfinished(&shards.split(' ').map(state).collect::<Vec<_>>())
    }

    #[test]
    fn a_shard_that_looks_like_a_finished_one_is_finished() {
        assert_eq!(judge("yxy y yx x xx"), [(3, Turn::Untouched), (4, Turn::Untouched)]);
    }

    #[test]
    fn a_change_that_leaves_no_trace_is_known_only_from_the_journal() {
        assert_eq!(judge("xxx x xx"), [(1, Turn::Untouched), (2, Turn::Untouched)]);
    }

    #[test]
    fn a_definition_that_the_statement_changes_proves_nothing() {
        assert_eq!(judge("yxy xwx xx"), [(2, Turn::Untouched)]);
    }

    #[test]
    fn shards_in_doubt_wait_for_the_others() {
        assert_eq!(judge("yx x"), [(0, Turn::Attempted), (1, Turn::Untouched)]);
        assert_eq!(judge("xxy zxy"), [(0, Turn::First), (1, Turn::Overtaken)]);
    }
}
