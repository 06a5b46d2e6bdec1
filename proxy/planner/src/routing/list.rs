//! Long lists of keys. Each shard gets only the members that can match its rows, so the work does not grow with the
//! number of shards.

use super::{KeyRule, Keys};
use crate::text::{Outgoing, Span, Statement};

#[derive(Debug, Clone)]
pub(crate) struct KeyList {
    pub span: Span,
    pub separator: &'static str,
    /// Each member with its keys, as in a chain of ORs or a list of rows. Empty for a list of literals.
    pub members: Vec<(Span, Keys)>,
}

impl KeyList {
    /// The list of each physical table, or the one whole list if a member's shard is not certain.
    pub fn shares(&self, rule: &KeyRule, statement: &Statement) -> Vec<Outgoing> {
        let plain = rule.members(self.span, statement).take_while(|_| self.members.is_empty());
        let members =
            plain.chain(self.members.iter().map(|(member, keys)| (*member, rule.allowed_by(keys, statement))));
        let (mut shares, mut first) = (vec![Outgoing::default(); rule.part_count()], None);
        for (member, shards) in members {
            let Some(shards) = shards.listed() else {
                let mut whole = Outgoing::default();
                whole.copy(statement, self.span);
                return vec![whole];
            };
            first.get_or_insert(member);
            for part in shards {
                next_member(&mut shares[part.index(rule.shards)], self.separator).copy(statement, member);
            }
        }
        // A list cannot be empty, and another shard's member matches nothing.
        shares
            .iter_mut()
            .filter(|share| share.sql.is_empty())
            .for_each(|share| share.copy(statement, first.unwrap_or(self.span)));
        shares
    }
}

pub(crate) fn next_member<'l>(list: &'l mut Outgoing, separator: &str) -> &'l mut Outgoing {
    if !list.sql.is_empty() {
        list.push(separator);
    }
    list
}
