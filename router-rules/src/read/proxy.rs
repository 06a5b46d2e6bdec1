//! `[proxy]`

use std::net::SocketAddr;
use std::num::NonZeroUsize;

use super::{Field, Node, Shape, tls};
use crate::rules::MEGABYTE;
use crate::{LogFormat, Logging, Proxy};

pub const FIELDS: &[Field] = &[
    Field::new("listen", Shape::Text, "Where clients connect. By default \"127.0.0.1:3307\"."),
    Field::new("admin", Shape::Text, "The admin address. By default \"127.0.0.1:9307\"."),
    Field::new("threads", Shape::Number, "Worker threads. By default one a core."),
    Field::new("pool_size", Shape::Number, "The most connections to one server. By default 64."),
    Field::new("pool_wait_ms", Shape::Number, "How long a statement waits for a free connection. By default 10000."),
    Field::new(
        "gather_budget_mb",
        Shape::Number,
        "The most MiB that one statement may copy to a server. By default 256.",
    ),
    Field::new("cursor_budget_mb", Shape::Number, "The most MiB that all open cursors may hold. By default 4000."),
    Field::new("max_clients", Shape::Number, "The most client connections. By default 20000."),
    Field::new(
        "switch_wait_ms",
        Shape::Number,
        "How long statements are held while a group has no primary. By default 3000.",
    ),
    Field::new("hang_timeout_ms", Shape::Number, "How long a server may leave a probe unanswered. By default 3000."),
    Field::new("outside_writers", Shape::Flag, "Whether some writes do not pass through any proxy."),
    Field::new("tls_cert", Shape::Text, "A PEM file with the certificate chain that clients are shown."),
    Field::new("tls_key", Shape::Text, "A PEM file with that certificate's private key."),
    Field::new("login_timeout_ms", Shape::Number, "How long a client may take to log in. By default 10000."),
    Field::new("drain_timeout_ms", Shape::Number, "How long transactions may go on after SIGTERM. By default 25000."),
    Field::new("log_format", Shape::Text, "text, json, or by default auto: text on a terminal and JSON elsewhere."),
    Field::new("log_slow_ms", Shape::Number, "A statement that takes this long is logged. By default 1000."),
    Field::new("log_one_in", Shape::Number, "Logs one in this many of the other statements. By default none."),
    Field::new("console_without_tls", Shape::Flag, "Whether other machines may log in to the console over plain HTTP."),
];

pub fn read(node: Node) -> Option<Proxy> {
    let section = node.section(FIELDS, "[proxy]")?;
    let number = |key, most: u32| section.optional(key).and_then(|node| node.number(1..=most));
    let duration = |key, least| section.optional(key).and_then(|node| node.milliseconds(least));
    let (listen, admin) = (section.optional("listen"), section.optional("admin"));
    let default = Proxy::default();
    let proxy = Proxy {
        listen: listen.and_then(address).unwrap_or(default.listen),
        admin: admin.and_then(address).unwrap_or(default.admin),
        threads: number("threads", 1024).and_then(|threads| NonZeroUsize::new(threads as usize)),
        pool_size: number("pool_size", 100_000).unwrap_or(default.pool_size),
        pool_wait: duration("pool_wait_ms", 1).unwrap_or(default.pool_wait),
        cursor_budget: number("cursor_budget_mb", 1_048_576)
            .map_or(default.cursor_budget, |megabytes| (megabytes as usize).saturating_mul(MEGABYTE)),
        gather_budget: number("gather_budget_mb", 1_048_576)
            .map_or(default.gather_budget, |megabytes| (megabytes as usize).saturating_mul(MEGABYTE)),
        max_clients: number("max_clients", 10_000_000).unwrap_or(default.max_clients),
        switch_wait: duration("switch_wait_ms", 0).unwrap_or(default.switch_wait),
        hang_timeout: duration("hang_timeout_ms", 500).unwrap_or(default.hang_timeout),
        outside_writers: section.optional("outside_writers").and_then(Node::flag).unwrap_or(default.outside_writers),
        certificate: tls::certificate(&section),
        login_timeout: duration("login_timeout_ms", 100).unwrap_or(default.login_timeout),
        drain_timeout: duration("drain_timeout_ms", 0).unwrap_or(default.drain_timeout),
        logging: Logging {
            format: section
                .optional("log_format")
                .and_then(|node| node.choice(&LogFormat::NAMES))
                .unwrap_or(default.logging.format),
            slow: duration("log_slow_ms", 1).unwrap_or(default.logging.slow),
            one_in: number("log_one_in", 1_000_000_000),
        },
        console_without_tls: section.optional("console_without_tls").and_then(Node::flag).unwrap_or(false),
    };
    if overlap(proxy.listen, proxy.admin) {
        let fault = format!("`listen` and `admin` both use port {}", proxy.listen.port());
        return admin.or(listen)?.refuse(fault, "Give each its own port");
    }
    Some(proxy)
}

fn address(node: Node) -> Option<SocketAddr> {
    let text = node.text("127.0.0.1:3307")?.trim().to_ascii_lowercase();
    // Other names are not looked up: a rules file means the same wherever it is read.
    let numeric = text.strip_prefix("localhost:").map(|port| format!("127.0.0.1:{port}"));
    numeric.unwrap_or(text).parse().ok().or_else(|| {
        node.refuse(
            format!("`{}` is not an IP address with a port", node.name),
            "Write \"127.0.0.1:3307\" for this machine only, or \"0.0.0.0:3307\" for every network",
        )
    })
}

/// Port 0 asks the system for a free one, so it never clashes.
fn overlap(left: SocketAddr, right: SocketAddr) -> bool {
    let share_address = left.ip() == right.ip() || left.ip().is_unspecified() || right.ip().is_unspecified();
    left.port() != 0 && left.port() == right.port() && share_address
}
