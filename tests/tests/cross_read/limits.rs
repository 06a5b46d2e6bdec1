use futures_util::future::join_all;
use mysql_async::prelude::Queryable;
use rhumb_tests::Shared;
use rhumb_tests::differential::{Case, Differential};

use crate::{SCATTERS, count, error_of};

static FRUGAL: Shared<Differential> = Shared::new(|| {
    Box::pin(Differential::start_with(2, |cluster| {
        cluster.proxy_option("pool_size = 1").proxy_option("pool_wait_ms = 60000").proxy_option("gather_budget_mb = 1")
    }))
});

#[tokio::test]
async fn one_connection_a_server_is_enough() {
    let in_transaction = format!("BEGIN ;; {} ;; COMMIT", SCATTERS.join(" ;; "));
    let cases = SCATTERS.into_iter().chain([in_transaction.as_str()]).map(Case::parse);
    FRUGAL.get().await.run_cases(cases).await.assert_all_same();
}

#[tokio::test]
async fn scatters_never_deadlock_on_the_pools() {
    let shop = FRUGAL.get().await;
    // These two name the groups in opposite orders.
    let crossing = [(7, 70), (70, 7)].map(|(first, second)| {
        format!("SELECT o.id, t.id FROM orders o, task_record t WHERE o.user_id = {first} AND t.user_id = {second}")
    });
    let statements: Vec<_> = SCATTERS.into_iter().chain(crossing.iter().map(String::as_str)).collect();
    let clients = statements.iter().cycle().take(24).map(|sql| shop.run_cases([Case::parse(sql)]));
    join_all(clients).await.iter().for_each(|report| report.assert_all_same());
}

/// The others take every scratch connection, and then wait for the connections of the transaction.
#[tokio::test]
async fn a_transaction_gathers_while_other_gathers_wait_for_it() {
    const GATHER: &str = "SELECT COUNT(*) FROM orders";
    let shop = FRUGAL.exclusive().await;
    let mut holder = shop.cluster().client().await;
    let mut others = join_all((0..12).map(|_| shop.cluster().client())).await;
    holder.query_drop(format!("BEGIN; {GATHER}")).await.unwrap();
    let waiting = join_all(others.iter_mut().map(|other| count(other, GATHER)));
    let (counts, ()) = tokio::join!(waiting, async {
        let is_waiting =
            |row: &mysql_async::Row| row.get::<Option<String>, _>("Info").flatten().as_deref() == Some(GATHER);
        while holder.query("SHOW PROCESSLIST").await.unwrap().into_iter().filter(is_waiting).count() < 12 {}
        assert_eq!(count(&mut holder, GATHER).await, 700);
        holder.query_drop("COMMIT").await.unwrap();
    });
    assert_eq!(counts, [700; 12]);
}

#[tokio::test]
async fn a_gather_past_the_budget_is_refused() {
    let shop = FRUGAL.get().await;
    let mut client = shop.cluster().client().await;
    let wide = |bytes| format!("SELECT COUNT(DISTINCT CONCAT(id, REPEAT('x', {bytes}))) FROM orders");
    let error = error_of(&mut client, &wide(4000)).await;
    assert!(error.message.contains("1 MB") && error.message.contains("gather_budget_mb"), "{error}");
    assert_eq!(count(&mut client, &wide(40)).await, 700);
}

#[tokio::test]
async fn streamed_rows_do_not_count_against_the_budget() {
    let shop = FRUGAL.get().await;
    let sql = "SELECT REPEAT('x', 4000) FROM orders ORDER BY id";
    let rows: Vec<String> = shop.cluster().client().await.query(sql).await.unwrap();
    assert_eq!(rows.len(), 700);
}

#[tokio::test]
async fn max_shards_caps_a_users_statements() {
    let shop = Differential::start_with(1, |cluster| cluster.user_option("max_shards = 2")).await;
    let allowed = [
        "SELECT * FROM orders WHERE user_id IN ({7}, {135}, {70}) ORDER BY id",
        "SELECT AVG(amount) FROM orders WHERE user_id IN (7, 70)",
        "SELECT * FROM city",
    ];
    let too_wide = SCATTERS.into_iter().chain([
        // It has the plan of the first that is allowed.
        "SELECT * FROM orders WHERE user_id IN ({7}, {8}, {70}) ORDER BY id",
        "SELECT id FROM orders UNION ALL SELECT id FROM task_record",
        "SELECT r.name FROM users u JOIN users r ON r.referrer_id = u.user_id WHERE u.user_id = 7",
    ]);
    let refused = too_wide.map(|sql| Case::parse(&format!("{sql} !! max_shards")));
    shop.run_cases(allowed.map(Case::parse).into_iter().chain(refused)).await.assert_all_same();
}
