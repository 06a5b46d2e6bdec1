//! Where rows live under each kind of rule, through the proxy and beside one plain server.

#[path = "placement/algorithms.rs"]
mod algorithms;
#[path = "placement/collations.rs"]
mod collations;
#[path = "placement/growing.rs"]
mod growing;
#[path = "placement/hints.rs"]
mod hints;
#[path = "placement/mycat.rs"]
mod mycat;
#[path = "placement/pair.rs"]
mod pair;
#[path = "placement/tables.rs"]
mod tables;

use rhumb_tests::{Cluster, Shared};

static SHOP: Shared<Cluster> = Shared::new(|| Box::pin(start()));

/// Both groups have the schemas `s01` to `s04`.
const LAYOUT: &str = r#"
[databases.blog]
shards = 1
schema = "blog"
placement.b = "0"

[databases.shop]
shards = 8
schema = "s{shard%4+1:02}"
names = "dn{shard+1}"
placement = { a = "dn1-dn4", b = "4-7" }

[databases.shop.rules]
big = { overrides = { dn8 = [1, -2], 0 = [1001] } }
folded = { algorithm = "hash", overrides.6 = ["Acme"] }
exact = { algorithm = "mycat_murmur" }

[databases.shop.tables]
overridden = { key = "k", rule = "big" }
partial = { key = "k", shards = "6, 1-2" }
ranged = { key = "k", algorithm = "ranges", ranges = { 5 = "min-9", 1 = "10-999", 7 = "1000-9007199254740992", 2 = "9007199254740993-max" } }
listed = { key = "k", algorithm = "list", values = { 3 = [1, 2], 6 = [10] }, default = 4 }
hashed_number = { key = "k", algorithm = "hash" }
slotted = { key = "k", algorithm = "mycat_long", xor_halves = true }
hashed = { key = "k", rule = "folded" }
hashed_too = { key = "k", rule = "folded" }
hashed_binary = { key = "k", rule = "folded" }
hashed_bytes = { key = "k", rule = "folded" }
hashed_latin = { key = "k", rule = "folded" }
regions = { key = "k", algorithm = "list", values = { 1 = ["acme", "o'brien"], 6 = ["张三"] }, default = 3 }
loose = { key = "k", rule = "exact", unique_per_shard = ["PRIMARY"] }
loose_too = { key = "k", rule = "exact", unique_per_shard = ["PRIMARY"] }
exact = { key = "k", rule = "exact" }
monthly = { key = "k", algorithm = "date", start = 2024-01-01, every = "month", earliest = 0001-01-01 }
daily = { key = "k", algorithm = "date", start = 2024-01-01, every = "day", cycle = true }
gapped = { key = "k", algorithm = "ranges", ranges = { 3 = "0-9", 6 = "20-29" } }
narrow = { key = "k", rule = "folded" }
stamped = { key = "k", algorithm = "day_of_month" }
parents = { key = "k", rule = "big" }
children = { key = "k", rule = "big" }
strangers = { key = "k" }
far = { shard = "dn7" }
near = { shard = 2 }
hinted = { key = "k" }
"#;

async fn start() -> Cluster {
    let cluster = Cluster::builder("").without_apply().start().await;
    serve(&cluster, &with_layout(&cluster, LAYOUT).replace("[\"shop\"]", "[\"shop\", \"blog\"]")).await;
    let mut admin = cluster.primary("a").connect_as_admin().await.unwrap();
    pair::run(&mut admin, "CREATE DATABASE plain").await;
    cluster
}

/// The cluster's rules with other databases.
fn with_layout(cluster: &Cluster, layout: &str) -> String {
    cluster.rules_text().split("[databases.").next().unwrap().to_owned() + layout
}

async fn serve(cluster: &Cluster, rules: &str) {
    cluster.write_rules(rules);
    cluster.rhumb(&["apply", cluster.rules_path(), "--yes"]).await.succeeded();
    cluster.start_proxy().await;
}
