//! The rules file for a sandbox's groups.

use std::ops::Range;

use crate::{Group, Sandbox, Server};

/// One database spread evenly over a sandbox's groups, with the login app/app.
#[derive(Clone, Debug, Default)]
pub struct RulesFile {
    pub listen_port: u16,
    pub admin_port: u16,
    /// Shard 17 of `shop` is the schema `shop_17`.
    pub database: String,
    pub shards: u32,
    /// The lines under `[databases.NAME.tables]`. Further sections may follow them.
    pub tables: String,
    /// More lines under `[proxy]`.
    pub proxy_options: String,
    /// More lines under `[users.app]`.
    pub user_options: String,
    /// More lines under each `[groups.NAME]`.
    pub group_options: String,
    /// For each group's replicas, in order. Those beyond the list have none.
    pub weights: Vec<u32>,
}

impl RulesFile {
    pub const USER: &str = "app";
    pub const PASSWORD: &str = "app";

    pub fn render(&self, sandbox: &Sandbox) -> String {
        let Self { listen_port, admin_port, database, shards, tables, proxy_options, user_options, .. } = self;
        let (user, password) = (Self::USER, Self::PASSWORD);
        let groups: String = sandbox.groups().iter().map(|group| self.group_section(group)).collect();
        let placement: Vec<_> = self
            .placement(sandbox)
            .map(|(group, shards)| format!("{} = \"{}-{}\"", group.name, shards.start, shards.end - 1))
            .collect();
        let placement = placement.join(", ");
        format!(
            r#"[proxy]
listen = "127.0.0.1:{listen_port}"
admin = "127.0.0.1:{admin_port}"
{proxy_options}
[users.{user}]
password = "{password}"
databases = ["{database}"]
{user_options}
{groups}[databases.{database}]
shards = {shards}
schema = "{database}_{{shard}}"
placement = {{ {placement} }}

[databases.{database}.tables]
{tables}
"#
        )
    }

    /// The shards of each group that has any.
    pub fn placement<'a>(&self, sandbox: &'a Sandbox) -> impl Iterator<Item = (&'a Group, Range<u32>)> + use<'a> {
        let (shards, groups) = (self.shards, sandbox.groups().len() as u32);
        let ranges = (0..groups).map(move |n| (n * shards).div_ceil(groups)..((n + 1) * shards).div_ceil(groups));
        sandbox.groups().iter().zip(ranges).filter(|(_, shards)| !shards.is_empty())
    }

    /// The URL of `database` through the proxy, as in `shop` or `shop:17`.
    pub fn client_url(&self, database: &str) -> String {
        format!("mysql://{}:{}@127.0.0.1:{}/{database}", Self::USER, Self::PASSWORD, self.listen_port)
    }

    fn group_section(&self, group: &Group) -> String {
        let mut section = format!("[groups.{}]\nprimary = \"{}\"\n", group.name, group.primary.url());
        let entry = |(n, replica): (usize, &Server)| match self.weights.get(n) {
            Some(weight) => format!("{{ url = \"{}\", weight = {weight} }}", replica.url()),
            None => format!("\"{}\"", replica.url()),
        };
        if !group.replicas.is_empty() {
            let entries: Vec<_> = group.replicas.iter().enumerate().map(entry).collect();
            section += &format!("replicas = [{}]\n", entries.join(", "));
        }
        section + &self.group_options + "\n"
    }
}
