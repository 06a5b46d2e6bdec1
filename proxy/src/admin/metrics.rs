//! The status in Prometheus's text format. Every label's values are fixed, or are names from the rules.

use std::fmt::{Display, Write};
use std::time::Duration;

use crate::status::{GroupStatus, ServerStatus, Status, Traffic};
use crate::usage::{ErrorKind, Way};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
const BOUNDS_IN_MICROSECONDS: [u64; 17] = [
    100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000, 2_500_000,
    5_000_000, 10_000_000, 60_000_000,
];

#[derive(Default)]
struct Page {
    text: String,
    name: &'static str,
}

type Labels<'a> = &'a [(&'a str, &'a str)];

impl Page {
    fn family(&mut self, name: &'static str, help: &str) -> &mut Self {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        self.family_of(kind, name, help)
    }

    fn family_of(&mut self, kind: &str, name: &'static str, help: &str) -> &mut Self {
        self.name = name;
        let _ = write!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}\n");
        self
    }

    fn sample(&mut self, labels: Labels, value: impl Display) {
        self.part("", labels, value);
    }

    fn part(&mut self, suffix: &str, labels: Labels, value: impl Display) {
        self.text.extend([self.name, suffix]);
        for (number, (label, text)) in labels.iter().enumerate() {
            self.text.extend([if number == 0 { "{" } else { "," }, label, "=\""]);
            for letter in text.chars() {
                self.text.extend(matches!(letter, '\\' | '"' | '\n').then_some('\\'));
                self.text.push(if letter == '\n' { 'n' } else { letter });
            }
            self.text.push('"');
        }
        let _ = writeln!(self.text, "{} {value}", if labels.is_empty() { "" } else { "}" });
    }

    fn accesses(&mut self, [first, second]: [(&str, &str); 2], traffic: Traffic) {
        self.sample(&[first, second, ("access", "read")], traffic.reads);
        self.sample(&[first, second, ("access", "write")], traffic.writes);
    }
}

pub fn render(status: &Status) -> String {
    let page = &mut Page::default();
    of_statements(page, status);
    of_the_proxy(page, status);
    of_groups(page, status);
    of_servers(page, status);
    page.family("rhumb_shard_statements_total", "Client statements that used a shard.");
    for (database, number, shard) in status.shards() {
        page.accesses([("database", database), ("shard", &number.to_string())], shard.traffic);
    }
    std::mem::take(&mut page.text)
}

fn of_statements(page: &mut Page, Status { totals, .. }: &Status) {
    page.family("rhumb_statements_total", "Client statements, failed ones too.").sample(&[], totals.statements());
    page.family("rhumb_statement_errors_total", "Client statements that failed.");
    ErrorKind::ALL.iter().zip(totals.errors).for_each(|((kind, _), count)| page.sample(&[("kind", kind)], count));
    page.family_of("histogram", "rhumb_statement_seconds", "How long client statements took, by their route.");
    for ((way, _), latency) in Way::ALL.iter().zip(&totals.latencies) {
        let route = ("route", *way);
        for bound in BOUNDS_IN_MICROSECONDS.map(Duration::from_micros) {
            page.part("_bucket", &[route, ("le", &bound.as_secs_f64().to_string())], latency.count_within(bound));
        }
        page.part("_bucket", &[route, ("le", "+Inf")], latency.count());
        page.part("_sum", &[route], latency.sum().as_secs_f64());
        page.part("_count", &[route], latency.count());
    }
}

fn of_the_proxy(page: &mut Page, status: &Status) {
    page.family("rhumb_build_info", "The release, as a label.").sample(&[("version", status.version)], 1);
    for (name, help, value) in [
        ("rhumb_uptime_seconds", "Since the proxy started.", status.uptime_seconds),
        ("rhumb_clients", "Client connections.", status.clients.into()),
        ("rhumb_clients_limit", "The max_clients of the rules.", status.max_clients.into()),
        ("rhumb_layout_version", "The applied layout that statements are routed by.", status.layout_version),
        (
            "rhumb_reload_failing",
            "1 while the rules file or the tables cannot be taken in.",
            status.reload_fault.is_some().into(),
        ),
        ("rhumb_log_lines_dropped_total", "Statements that the log was too slow for.", status.dropped_log_lines),
    ] {
        page.family(name, help).sample(&[], value);
    }
}

fn of_groups(page: &mut Page, status: &Status) {
    let mut each = |name, help, value: fn(&GroupStatus) -> f64| {
        page.family(name, help);
        status.groups.iter().for_each(|group| page.sample(&[("group", &group.name)], value(group)));
    };
    each("rhumb_group_writable", "1 if the group has a primary that takes writes.", |group| group.is_writable.into());
    each("rhumb_group_max_lag_seconds", "The max_lag_ms of the rules.", |group| group.max_lag_ms / 1e3);
    each("rhumb_transactions_in_doubt", "Prepared branches that await their outcome.", |group| group.in_doubt as f64);
    each("rhumb_transactions_recovered_total", "Branches that recovery finished.", |group| group.recovered as f64);
}

fn of_servers(page: &mut Page, status: &Status) {
    let servers =
        || status.servers().map(|(group, server)| ([("group", &*group.name), ("server", &*server.address)], server));
    page.family("rhumb_server_statements_total", "Client statements, or their parts, that a server was sent.");
    servers().for_each(|(labels, server)| page.accesses(labels, server.traffic));
    page.family("rhumb_pool_connections", "Open connections for statements.");
    for ([group, address], ServerStatus { pool, .. }) in servers() {
        page.sample(&[group, address, ("state", "active")], pool.active);
        page.sample(&[group, address, ("state", "idle")], pool.idle);
    }
    page.family("rhumb_replica_lag_seconds", "How far behind a replica is at most. Absent while that is unknown.");
    servers().for_each(|(labels, server)| server.lag_ms.into_iter().for_each(|lag| page.sample(&labels, lag / 1e3)));
    let mut each = |name, help, value: fn(&ServerStatus) -> f64| {
        page.family(name, help);
        servers().for_each(|(labels, server)| page.sample(&labels, value(server)));
    };
    each("rhumb_server_up", "1 if the server answers its probes.", |server| server.is_up.into());
    each("rhumb_server_primary", "1 for its group's primary.", |server| server.is_primary.into());
    each("rhumb_server_drained", "1 if an admin has taken its reads away.", |server| server.is_drained.into());
    each("rhumb_server_read_share", "Its part of the group's reads in the last 30 s.", |server| server.read_share);
    each("rhumb_server_lookups_total", "Reads by primary key that could share a connection.", |server| {
        server.lookups as f64
    });
    each("rhumb_server_shared_lookups_total", "Lookups that joined another's connection.", |server| {
        server.shared_lookups as f64
    });
    each("rhumb_pool_limit", "The pool_size of the rules.", |server| server.pool.size.into());
    each("rhumb_pool_waiting", "Statements that wait for a connection.", |server| server.pool.waiting as f64);
    each("rhumb_pool_timeouts_total", "Statements that waited for a connection in vain.", |server| {
        server.pool.timeouts as f64
    });
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_stays_within_its_label() {
        let mut page = super::Page::default();
        page.family("x", "y").sample(&[("database", "a\"} 1\nb\\")], 2);
        assert_eq!(page.text.lines().last(), Some(r#"x{database="a\"} 1\nb\\"} 2"#));
    }
}
