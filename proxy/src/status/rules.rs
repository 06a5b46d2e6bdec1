//! Rules as a list of settings. It is made from their values, as any line of the file may hold a password.

use std::collections::BTreeMap;
use std::fmt::Display;

use rhumb_rules::{Balance, Group, Layout, LogFormat, Proxy, Right, Rules, User};
use serde::Serialize;

#[derive(Serialize)]
pub struct Setting {
    pub section: String,
    pub key: String,
    pub value: String,
}

#[derive(Serialize)]
pub struct Difference {
    pub section: String,
    pub key: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Default)]
struct Listing {
    section: String,
    settings: Vec<Setting>,
}

/// With the defaults filled in, and `layout` in place of the rules' own.
pub fn settings(rules: &Rules, layout: &Layout) -> Vec<Setting> {
    let mut listing = Listing::default();
    for (name, database) in &layout.databases {
        listing.section = format!("databases.{name}");
        listing.add("shards", database.shards());
        listing.add("schema", database.schema_naming());
        listing.add_any("shard_names", database.shard_naming());
        database.placement().iter().for_each(|(group, shards)| listing.add(&format!("placement.{group}"), shards));
        let sequences = database.sequences();
        sequences.named.iter().for_each(|(name, sequence)| listing.add(&format!("sequences.{name}"), sequence));
        listing.section += ".tables";
        for (table, rule) in database.tables() {
            listing.add(table, rule);
            listing.add_any(&format!("{table}.physical"), database.table_names(table));
            listing.add_any(&format!("{table}.sequence"), sequences.of_table(table));
            let unique = rules.options.get(name).map(|options| options.unique_per_shard(table).join(", "));
            let unique = unique.filter(|keys| !keys.is_empty());
            listing.add_any(&format!("{table}.unique_per_shard"), unique);
        }
    }
    rules.groups.iter().for_each(|(name, group)| listing.group(name, group));
    rules.users.iter().for_each(|(name, user)| listing.user(name, user));
    listing.proxy(&rules.proxy);
    listing.settings
}

pub fn differences(before: Vec<Setting>, after: Vec<Setting>) -> Vec<Difference> {
    let mut values = BTreeMap::<_, [Option<String>; 2]>::new();
    for (side, settings) in [before, after].into_iter().enumerate() {
        for Setting { section, key, value } in settings {
            values.entry((section, key)).or_default()[side] = Some(value);
        }
    }
    let changed = values.into_iter().filter(|(_, [before, after])| before != after);
    changed.map(|((section, key), [before, after])| Difference { section, key, before, after }).collect()
}

fn name_of<T: PartialEq>(names: &[(&'static str, T)], choice: T) -> &'static str {
    names.iter().find(|(_, named)| *named == choice).map_or("", |(name, _)| name)
}

impl Listing {
    fn add(&mut self, key: &str, value: impl Display) {
        self.settings.push(Setting { section: self.section.clone(), key: key.to_owned(), value: value.to_string() });
    }

    fn add_any(&mut self, key: &str, value: Option<impl Display>) {
        value.into_iter().for_each(|value| self.add(key, value));
    }

    fn group(&mut self, name: &str, group: &Group) {
        self.section = format!("groups.{name}");
        self.add("primary", format!("{}@{}", group.primary.user, group.primary));
        let replicas = group.replicas.iter().zip(&group.weights).map(|(url, weight)| match weight {
            1 => format!("{}@{url}", url.user),
            _ => format!("{}@{url} (weight {weight})", url.user),
        });
        if !group.replicas.is_empty() {
            self.add("replicas", replicas.collect::<Vec<_>>().join(", "));
            self.add("balance", name_of(&Balance::NAMES, group.balance));
            self.add("max_lag_ms", group.max_lag.as_millis());
        }
        self.add_any("tls_ca", group.primary.tls.as_ref().map(|tls| tls.authorities.display()));
    }

    fn user(&mut self, name: &str, user: &User) {
        self.section = format!("users.{name}");
        self.add("databases", user.databases.join(", "));
        self.add_any("admin", user.is_admin.then_some(true));
        self.add_any("read_only", (user.right == Right::Read).then_some(true));
        self.add_any("ddl", (user.right == Right::Write).then_some(false));
        self.add_any("hosts", user.hosts.networks().map(|networks| networks.join(", ")));
        self.add_any("require_tls", user.requires_tls.then_some(true));
        self.add_any("max_connections", user.max_connections);
        self.add_any("max_shards", user.max_shards);
        self.add("consistency", user.consistency.name());
        self.add_any("statement_timeout_ms", user.statement_timeout.map(|limit| limit.as_millis()));
    }

    fn proxy(&mut self, proxy: &Proxy) {
        self.section = "proxy".to_owned();
        self.add("listen", proxy.listen);
        self.add("admin", proxy.admin);
        self.add_any("threads", proxy.threads);
        self.add("pool_size", proxy.pool_size);
        self.add("max_clients", proxy.max_clients);
        self.add("gather_budget_mb", proxy.gather_budget >> 20);
        self.add("cursor_budget_mb", proxy.cursor_budget >> 20);
        for (key, duration) in [
            ("pool_wait_ms", proxy.pool_wait),
            ("switch_wait_ms", proxy.switch_wait),
            ("hang_timeout_ms", proxy.hang_timeout),
            ("login_timeout_ms", proxy.login_timeout),
            ("drain_timeout_ms", proxy.drain_timeout),
            ("log_slow_ms", proxy.logging.slow),
        ] {
            self.add(key, duration.as_millis());
        }
        self.add_any("log_one_in", proxy.logging.one_in);
        self.add("log_format", name_of(&LogFormat::NAMES, proxy.logging.format));
        self.add_any("outside_writers", proxy.outside_writers.then_some(true));
        self.add_any("tls_cert", proxy.certificate.as_ref().map(|certificate| certificate.chain.display()));
        self.add_any("console_without_tls", proxy.console_without_tls.then_some(true));
    }
}
