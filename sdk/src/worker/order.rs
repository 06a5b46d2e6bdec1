//! The order in which a worker asks for shards.

use std::collections::BTreeMap;

use crate::Slice;

/// `groups` has each group's shards. A worker begins with its slice, and takes the others' shards from their far end.
/// Within both parts the groups take turns, so that all servers share the load.
pub(super) fn preference(groups: &BTreeMap<String, Vec<u32>>, slice: Option<Slice>) -> Vec<u32> {
    let alternating = |is_wanted: &dyn Fn(u32) -> bool| {
        let numbered =
            groups.values().flat_map(|shards| shards.iter().copied().filter(|&shard| is_wanted(shard)).enumerate());
        let mut numbered: Vec<_> = numbered.collect();
        numbered.sort_unstable();
        numbered.into_iter().map(|(_, shard)| shard).collect::<Vec<_>>()
    };
    let is_own = |shard| slice.is_some_and(|slice| slice.has(shard));
    let (mut own, mut others) = (alternating(&is_own), alternating(&|shard| !is_own(shard)));
    if slice.is_some_and(|slice| slice.count.is_some()) {
        others.reverse();
    } else if !others.is_empty() {
        // Workers that began at the same shard would ask for the same ones all the way.
        let start = fastrand::usize(..others.len());
        others.rotate_left(start);
    }
    own.append(&mut others);
    own
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_comes_first_and_the_groups_take_turns() {
        let groups = BTreeMap::from([("a".to_owned(), vec![0, 1, 2, 3]), ("b".to_owned(), vec![4, 5, 6, 7])]);
        assert_eq!(preference(&groups, Some("1/2".parse().unwrap())), [1, 5, 3, 7, 6, 2, 4, 0]);
        let mut all = preference(&groups, None);
        all.sort_unstable();
        assert_eq!(all, [0, 1, 2, 3, 4, 5, 6, 7]);
    }
}
