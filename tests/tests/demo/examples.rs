//! The SDK's examples, on the demo's rows.

#[path = "../../../sdk/examples/task_centre/centre.rs"]
mod centre;
#[path = "../../../sdk/examples/marketing/gateway.rs"]
mod gateway;
#[path = "../../../sdk/examples/marketing/job.rs"]
mod marketing;

use std::sync::Arc;

use centre::{Centre, Members, REWARD};
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use rhumb_sdk::{Client, Launch};
use rhumb_tests::{Output, Program, connect, eventually};

use crate::Demo;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_examples_do_what_they_say() {
    let demo = Demo::start_and_wait_for("Press Ctrl-C").await;
    let url = format!("mysql://app:app@127.0.0.1:{}/shop", demo.port);
    let mut shop = connect(&url).await.unwrap();
    task_centre(&url, &mut shop).await;
    order_expiry(&url, &mut shop).await;

    gateway::allow_many_sockets().unwrap();
    let gateway = gateway::Gateway::start().await.unwrap();
    let job = marketing::marketing(gateway.url.parse().unwrap());
    let status = job.run(&Client::new(&url).unwrap(), Launch::default()).await.unwrap();
    assert_eq!((status.rows(), gateway.counts().1), (1000, 1000));

    let listed = Output::of(std::process::Command::new("sh").args(["-c", &demo.line_with(" jobs run ")])).await;
    assert!(listed.succeeded().contains("succeeded"));
}

async fn number(shop: &mut Conn, sql: &str) -> i64 {
    shop.query_first(sql).await.unwrap().unwrap()
}

async fn task_centre(url: &str, shop: &mut Conn) {
    let client = Client::new(url).unwrap();
    let (cents, rewarded) =
        ("SELECT CAST(SUM(balance) * 100 AS SIGNED) FROM users", "SELECT COUNT(*) FROM task_record WHERE status = 2");
    let open_grades =
        "SELECT COUNT(*) FROM task_record WHERE status = 0 AND task_code = 'member_grade' AND expires_at IS NULL";
    let expired = "SELECT COUNT(*) FROM task_record WHERE status = 0 AND expires_at < NOW()";
    let mut before = Vec::new();
    for sql in [cents, rewarded, open_grades, expired] {
        before.push(number(shop, sql).await);
    }
    assert!(before.iter().all(|&count| count > 50), "{before:?}");

    let members = Arc::new(Members::new(true));
    let status = Arc::new(Centre::new(members.clone())).sweep().run(&client, Launch::default()).await.unwrap();
    assert_eq!((status.skipped() as i64, number(shop, open_grades).await), (before[2], before[2]));
    assert!(i64::from(members.calls()) < before[2] / 4, "the breaker let {} calls through", members.calls());
    assert!(number(shop, rewarded).await > before[1], "tasks of other types are finished");

    let centre = Arc::new(Centre::new(Arc::new(Members::new(false))));
    let sweep = centre.clone().sweep();
    let requests = async {
        let mut connection = connect(url).await.unwrap();
        for user in (1..=1000).step_by(3) {
            // A deadlock's victim has changed nothing.
            while centre.check_user(&mut connection, user).await.is_err_and(|error| error.to_string().contains("1213"))
            {
            }
        }
    };
    tokio::join!(sweep.run(&client, Launch::default()), requests).0.unwrap();
    assert_eq!(number(shop, &format!("{open_grades} AND user_id % 5 >= target")).await, 0);
    assert!(number(shop, open_grades).await > 0, "some grades are not reached");
    assert_eq!(number(shop, expired).await, before[3]);
    let finished = number(shop, rewarded).await - before[1];
    assert_eq!(number(shop, cents).await - before[0], finished * i64::from(REWARD) * 100);
}

async fn order_expiry(url: &str, shop: &mut Conn) {
    shop.query_drop("INSERT INTO orders (user_id) VALUES (17)").await.unwrap();
    let unpaid = number(shop, "SELECT COUNT(*) FROM orders WHERE status = 0").await;
    let (id, user): (i64, i64) =
        shop.query_first("SELECT id, user_id FROM orders WHERE status = 0 ORDER BY id").await.unwrap().unwrap();
    // The job sees this order as unpaid, and has to wait for its lock.
    let mut payer = connect(url).await.unwrap();
    payer
        .query_drop(format!("BEGIN; UPDATE orders SET status = 1 WHERE id = {id} AND user_id = {user}"))
        .await
        .unwrap();
    let paying = async {
        let held_up = "SELECT COUNT(*) FROM _rhumb_checkpoints WHERE job = 'expire_orders' AND state = 'succeeded'";
        eventually("the other shards", || async { number(&mut connect(url).await.unwrap(), held_up).await == 127 })
            .await;
        payer.query_drop("COMMIT").await.unwrap();
    };
    let (example, arguments) = (Program::built_as("expire-orders-example"), ["run", "expire_orders", "--url", url]);
    let report = tokio::join!(example.run(&arguments), paying).0.succeeded();
    assert!(report.contains("128 of 128 shards"), "{report}");
    assert_eq!(number(shop, &format!("SELECT status FROM orders WHERE id = {id} AND user_id = {user}")).await, 1);
    assert_eq!(number(shop, "SELECT COUNT(*) FROM orders WHERE status = -1").await, unpaid - 2);
    assert!(example.run(&["list", "--url", url]).await.succeeded().contains("succeeded"));
}
