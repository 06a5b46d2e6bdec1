//! What the sample tables are called on the shards, worked out without Rhumb's own code.

use crate::Cluster;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Each shard has one table of the same name.
    Plain,
    /// `orders`, `task_record` and `scratch` have several tables a shard, and `users` has the shard in its name.
    Split,
}

const TABLES: u32 = 3;

impl Layout {
    /// What follows the key in the table's rule.
    pub(super) fn options(self, table: &str) -> String {
        match (self, table) {
            (Self::Split, "users") => r#", name = "users_{shard}""#.to_owned(),
            (Self::Split, "orders") => format!(r#", tables = {TABLES}, name = "o_{{shard+1:02}}{{table+1:02}}""#),
            (Self::Split, "task_record" | "scratch") => format!(", tables = {TABLES}"),
            _ => String::new(),
        }
    }

    pub(super) fn names(self, table: &str, shard: u32) -> Vec<String> {
        match (self, table) {
            (Self::Split, "users") => vec![format!("users_{shard}")],
            (Self::Split, "orders") => (1..=TABLES).map(|number| format!("o_{:02}{number:02}", shard + 1)).collect(),
            (Self::Split, "task_record") => (0..TABLES).map(|number| format!("task_record_{number}")).collect(),
            _ => vec![table.to_owned()],
        }
    }

    /// The one of a shard's tables that must hold a row with this `user_id`.
    pub(super) fn name_for(self, table: &str, shard: u32, user_id: i64) -> String {
        let mut names = self.names(table, shard);
        names.swap_remove((user_id.unsigned_abs() / u64::from(Cluster::SHARDS) % names.len() as u64) as usize)
    }
}
