//! What `apply` refuses, changing nothing.

use rhumb_sandbox::Port;
use tokio::net::{TcpListener, TcpStream};

use crate::Servers;

#[tokio::test]
async fn edits_that_would_strand_rows() {
    let servers = Servers::in_use().await;
    let users = "users = { key = \"user_id\" }";
    for (rules, words) in [
        (servers.edited("shards = 4", "shards = 5").replace("2-3", "2-4"), ["from 4 to 5 shards", "Keep shards = 4"]),
        (servers.edited("0-1", "0").replace("2-3", "1-3"), ["shard 1 of shop would move", "a = \"0-1\", b = \"2-3\""]),
        (servers.edited("shop_{", "store_{"), ["to \"store_{shard}\"", "Keep schema = \"shop_{shard}\""]),
        (servers.edited("databases.shop", "databases.store"), ["shop is removed", "Put [databases.shop] back"]),
        (servers.edited("user_id", "id"), ["shop.users is stored sharded by user_id", "become sharded by id"]),
        (servers.edited(users, "users = { broadcast = true }"), ["become broadcast", "Keep the rule"]),
        (servers.edited(users, ""), ["lose its rule", "Keep the rule"]),
        (servers.edited("groups.b", "groups.c").replace("b = ", "c = "), ["group c", "a server of group b"]),
    ] {
        servers.assert_refused(&rules, &words).await;
    }
}

#[tokio::test]
async fn a_rule_for_a_table_that_lives_on_shard_0() {
    let servers = Servers::in_use().await;
    servers.create_table("Notes", [0]).await;
    for rule in ["notes = { key = \"user_id\" }", "notes = { broadcast = true }"] {
        servers.assert_refused(&(servers.rules.clone() + rule), &["shop.Notes", "exists only on shard 0"]).await;
    }
}

#[tokio::test]
async fn adopting_by_rules_that_do_not_fit_the_schemas() {
    let servers = Servers::blank().await;
    servers.create_table("users", 0..4).await;
    let swapped = servers.swapped(servers.primary("a"), servers.primary("b"));
    servers.assert_refused(&swapped, &["tables of shop shards 2-3, which the rules place elsewhere"]).await;
    let too_few = servers.edited("shards = 4", "shards = 3").replace("2-3", "2");
    servers.assert_refused(&too_few, &["in shop_3, beyond its 3 shards"]).await;
    let too_many = servers.edited("shards = 4", "shards = 5").replace("2-3", "2-4");
    servers.assert_refused(&too_many, &["exists only on shards 0-3"]).await;
}

#[tokio::test]
async fn more_shards_for_tables_that_were_renamed_by_hand() {
    let servers = Servers::in_use().await;
    for (group, shard) in [("a", 0), ("a", 1), ("b", 2), ("b", 3)] {
        let rename = format!("CREATE DATABASE new_{shard}; RENAME TABLE shop_{shard}.users TO new_{shard}.users");
        servers.execute(group, &rename).await;
    }
    let renamed = servers.edited("shop_{", "new_{");
    let grown = renamed.replace("shards = 4", "shards = 8").replace("2-3", "2-7");
    servers.assert_refused(&grown, &["exists only on shards 0-3"]).await;
    servers.apply(&renamed).await.succeeded();
}

#[tokio::test]
async fn swapped_urls() {
    let servers = Servers::in_use().await;
    let swapped = servers.swapped(servers.primary("a"), servers.primary("b"));
    servers.assert_refused(&swapped, &["is recorded as a server of group b", "swapped URLs"]).await;
    let listed =
        format!("primary = \"{}\"\nreplicas = [\"{}\"]", servers.primary("b").url(), servers.replica("b").url());
    let replica_alone = servers.edited(&listed, &format!("primary = \"{}\"", servers.replica("b").url()));
    servers.assert_refused(&replica_alone, &["is read-only"]).await;
}

#[tokio::test]
async fn a_group_that_is_dropped_or_blank() {
    let servers = Servers::in_use().await;
    let (before_b, _) = servers.rules.split_once("[groups.b]").unwrap();
    let without_b = before_b.to_owned() + &crate::SHOP.replace("\"0-1\", b = \"2-3\"", "\"0-3\"");
    servers.assert_refused(&without_b, &["group b holds shards 2-3 of shop, but is no longer in the rules"]).await;
    servers.wipe("b").await;
    servers.assert_refused(&servers.rules, &["should hold shards 2-3 of shop, but is a blank server"]).await;
}

#[tokio::test]
async fn a_group_that_cannot_be_reached() {
    let servers = Servers::blank().await;
    let (url, closed) = (servers.primary("b").url(), Port::free().unwrap());
    let address = format!("127.0.0.1:{}", closed.number());
    let down = servers.edited(&url, &format!("mysql://rhumb@{address}"));
    servers.assert_refused(&down, &["group b", &address, "nothing was changed"]).await;
    let wrong_password = servers.edited(&url, &url.replace('@', "x@"));
    servers.assert_refused(&wrong_password, &["group b", "Access denied"]).await;
}

#[tokio::test]
async fn two_groups_on_one_server() {
    let servers = Servers::blank().await;
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (relay_port, port_a) = (relay.local_addr().unwrap().port(), servers.primary("a").port());
    tokio::spawn(async move {
        while let Ok((mut client, _)) = relay.accept().await {
            let mut server = TcpStream::connect(("127.0.0.1", port_a)).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
        }
    });
    let rules = servers.edited(&format!(":{}\"", servers.primary("b").port()), &format!(":{relay_port}\""));
    servers.assert_refused(&rules, &["group a", "group b", "are the same server"]).await;
}

#[tokio::test]
async fn a_record_from_a_newer_release() {
    let servers = Servers::in_use().await;
    for (edit, words) in [
        ("format = 2", "it has format 2"),
        ("format = 1, layout = REPLACE(layout, 'modulo', 'ranges')", "unknown variant `ranges`"),
    ] {
        servers.execute("b", &format!("UPDATE _rhumb.layout SET {edit}")).await;
        crate::assert_mentions(&servers.apply(&servers.rules).await.failed(), &["group b", words, "upgrade"]);
    }
}
