//! No id is given twice, whatever happens to proxies and servers.

use std::cell::{Cell, RefCell};

use futures_util::future::join_all;
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_tests::{Cluster, Proxy, eventually};
use rustix::process::Signal;

use crate::{CLUSTER, RULES, SHARDS, assert_unique, creation, error_of, insert, numbers, run, try_insert};

/// Clients that insert until they are stopped, or their proxy fails them.
struct Load {
    table: &'static str,
    ids: RefCell<Vec<u64>>,
    is_over: Cell<bool>,
}

impl Load {
    async fn on(cluster: &Cluster, table: &'static str) -> Self {
        run(&mut cluster.client().await, &creation(table)).await;
        Self { table, ids: RefCell::default(), is_over: Cell::new(false) }
    }

    async fn drive(&self, mut client: Conn) -> mysql_async::Result<()> {
        while !self.is_over.get() {
            let id = try_insert(&mut client, self.table, fastrand::u64(..1000)).await?;
            self.ids.borrow_mut().push(id);
        }
        Ok(())
    }

    async fn await_more(&self) {
        let goal = self.ids.borrow().len() + 200;
        eventually("more rows", || async { self.ids.borrow().len() > goal }).await;
    }

    async fn finish(&self) {
        self.await_more().await;
        self.is_over.set(true);
    }

    async fn verify(self, cluster: &Cluster) {
        assert_unique(&mut cluster.client().await, self.table, self.ids.take()).await;
    }
}

/// Inserts through `proxy` until it holds ids that it has not given yet, and returns the next of them.
async fn hold_block(cluster: &Cluster, proxy: &Proxy, table: &str) -> u64 {
    let (mut client, mut server) = (proxy.client().await, cluster.shard(0).await);
    let end = format!("SELECT next_value FROM _rhumb.sequences WHERE name = 'table:{table}'");
    for user in 0..10_000 {
        let next = insert(&mut client, table, user).await + 1;
        if numbers(&mut server, &end).await[0] > next + 2 {
            return next;
        }
    }
    panic!("the proxy's blocks never grew");
}

async fn await_end_of_leases(cluster: &Cluster, table: &str) {
    let sql = format!(
        "SELECT JSON_EXTRACT(holders, '$[last].expires') < @@timestamp * 1000 FROM _rhumb.sequences WHERE name = 'table:{table}'"
    );
    eventually("the leases to end", || async { numbers(&mut cluster.shard(0).await, &sql).await == [1] }).await;
}

#[tokio::test]
async fn a_statements_ids_are_consecutive_beside_other_writers() {
    let cluster = CLUSTER.get().await;
    run(&mut cluster.client().await, &creation("crowded")).await;
    let other = cluster.start_another_proxy().await;
    let write = async |writer: u64| {
        let mut client = if writer.is_multiple_of(2) { cluster.client().await } else { other.client().await };
        let mut ids = Vec::new();
        for round in 0..20 {
            let (count, mark) = (1 + round % 7, writer * 100 + round);
            let rows: Vec<_> = (0..count).map(|user| format!("({user}, {mark})")).collect();
            let sql = format!("INSERT INTO crowded (user_id, n) VALUES {}", rows.join(","));
            if writer < 3 { client.exec_drop(sql, ()).await } else { client.query_drop(sql).await }.unwrap();
            let first = client.last_insert_id().unwrap();
            let stored =
                numbers(&mut client, &format!("SELECT id FROM crowded WHERE n = {mark} ORDER BY user_id")).await;
            assert_eq!(stored, Vec::from_iter(first..first + count));
            ids.extend(stored);
        }
        ids
    };
    let ids = join_all((0..6).map(write)).await.concat();
    assert_unique(&mut cluster.client().await, "crowded", ids).await;
}

#[tokio::test]
async fn an_id_in_another_proxys_block_is_refused_while_its_lease_lasts() {
    let cluster = CLUSTER.get().await;
    let (mut client, mut server) = (cluster.client().await, cluster.shard(0).await);
    run(&mut client, &creation("reserved")).await;
    let other = cluster.start_another_proxy().await;
    let held = hold_block(&cluster, &other, "reserved").await;
    // However slow this machine is, the lease lasts until the test has it end.
    let set_lease = |end| {
        format!(
            "UPDATE _rhumb.sequences SET holders = JSON_SET(holders, '$[0].expires', CAST({end} AS UNSIGNED)) WHERE name = 'table:reserved'"
        )
    };
    run(&mut server, &set_lease("FLOOR(@@timestamp * 1000) + 600000")).await;
    let claim = format!("INSERT INTO reserved (id, user_id) VALUES ({held}, 1)");
    let error = error_of(&mut client, &claim).await;
    assert!(error.message.contains(&format!("the id {held} is in a block that another proxy")), "{error}");

    run(&mut server, &set_lease("FLOOR(@@timestamp * 1000) + 3000")).await;
    await_end_of_leases(&cluster, "reserved").await;
    run(&mut client, &claim).await;
    assert!(insert(&mut other.client().await, "reserved", 2).await > held);

    run(&mut client, "INSERT INTO reserved (id, user_id) VALUES (1000000, 1)").await;
    assert_eq!(insert(&mut client, "reserved", 2).await, 1_000_001);
}

#[tokio::test]
async fn two_proxies_give_no_id_twice_though_one_is_killed() {
    let cluster = CLUSTER.get().await;
    let (load, other) = (Load::on(&cluster, "killed").await, cluster.start_another_proxy().await);
    let mishaps = async {
        for _ in 0..2 {
            let kill = async {
                load.await_more().await;
                other.kill();
            };
            let (first, second, ()) =
                tokio::join!(load.drive(other.client().await), load.drive(other.client().await), kill);
            assert!(first.is_err() && second.is_err());
            other.start().await;
        }
        tokio::join!(load.drive(other.client().await), load.finish()).0
    };
    let (steady, restarted) = tokio::join!(load.drive(cluster.client().await), mishaps);
    steady.and(restarted).unwrap();
    load.verify(&cluster).await;
}

#[tokio::test]
async fn a_frozen_proxy_holds_up_nobody_and_gives_up_a_claimed_block() {
    let cluster = CLUSTER.get().await;
    let (load, other) = (Load::on(&cluster, "frozen").await, cluster.start_another_proxy().await);
    let (mut client, mut waiting) = (cluster.client().await, other.client().await);
    let held = hold_block(&cluster, &other, "frozen").await;
    other.process().signal(Signal::STOP).unwrap();
    assert!(insert(&mut client, "frozen", 1).await > held);
    await_end_of_leases(&cluster, "frozen").await;
    run(&mut client, &format!("INSERT INTO frozen (id, user_id) VALUES ({held}, 1)")).await;
    let thaw = async { other.process().signal(Signal::CONT).unwrap() };
    let (id, ()) = tokio::join!(insert(&mut waiting, "frozen", 2), thaw);
    assert!(id > held, "{id} after {held}");
    let (first, second, ()) = tokio::join!(load.drive(client), load.drive(waiting), load.finish());
    first.and(second).unwrap();
    load.verify(&cluster).await;
}

#[tokio::test]
async fn a_change_of_schema_does_not_give_again_an_id_that_is_on_its_way() {
    let cluster = CLUSTER.get().await;
    let mut client = cluster.client().await;
    run(&mut client, &creation("altered")).await;
    let other = cluster.start_another_proxy().await;
    // No shard has seen this id, as if its statement were still in the other proxy.
    let mut slow = other.client().await;
    error_of(&mut slow, "INSERT INTO altered (user_id) VALUES (NULL)").await;
    await_end_of_leases(&cluster, "altered").await;
    run(&mut client, &creation("IF NOT EXISTS altered")).await;
    run(&mut client, "ALTER TABLE altered ADD more INT").await;
    error_of(&mut client, "ALTER TABLE altered AUTO_INCREMENT = 1, DROP nothing").await;
    assert_eq!(insert(&mut client, "altered", 1).await, 2);
}

#[tokio::test]
async fn a_planned_switch_over_fails_no_insert() {
    let builder = Cluster::builder(RULES).shards(SHARDS).one_group().replicas();
    let cluster = builder.proxy_option("switch_wait_ms = 60000").start().await;
    let (load, other) = (Load::on(&cluster, "switched").await, cluster.start_another_proxy().await);
    let switches = async {
        for _ in 0..2 {
            load.await_more().await;
            cluster.group("a").switch_over(cluster.replica("a")).await.unwrap();
        }
        load.finish().await;
    };
    let (first, second, ()) =
        tokio::join!(load.drive(cluster.client().await), load.drive(other.client().await), switches);
    first.and(second).unwrap();
    load.verify(&cluster).await;
}

#[tokio::test]
async fn a_table_that_is_swapped_in_gets_no_id_that_it_holds() {
    let cluster = CLUSTER.get().await;
    let (other, mut client) = (cluster.start_another_proxy().await, cluster.client().await);
    for table in ["swapped", "shadow"] {
        run(&mut client, &creation(table)).await;
    }
    // On another shard than the rows to come, and far above them.
    let rows: Vec<_> = (1..20_000).map(|id| format!("({id}, 1)")).collect();
    run(&mut client, &format!("INSERT INTO shadow (id, user_id) VALUES {}", rows.join(","))).await;
    hold_block(&cluster, &other, "swapped").await;
    let mut writer = other.client().await;
    run(&mut client, "RENAME TABLE swapped TO retired, shadow TO swapped").await;
    assert!(insert(&mut writer, "swapped", 2).await >= 20_000);
}
