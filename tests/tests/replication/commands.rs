//! `check`, `plan` and `apply` with a rules file from before a fail-over.

use rhumb_tests::{Cluster, Output};

use crate::asking::{assert_contains, rows};
use crate::shop::{self, address};

const ANOTHER_DATABASE: &str = r#"
[databases.blog]
shards = 1
schema = "blog_{shard}"
placement = { a = "0" }
"#;

async fn rhumb(cluster: &Cluster, command: &str, flags: &[&str]) -> Output {
    cluster.rhumb(&[&[command, cluster.rules_path()], flags].concat()).await
}

#[tokio::test]
async fn the_commands_use_the_one_writable_member() {
    let cluster = shop::builder().one_group().semi_sync_replicas().replicas_a_group(2).start().await;
    let (group, old, heir) = (cluster.group("a"), cluster.primary("a"), cluster.replica("a"));
    assert!(!rhumb(&cluster, "check", &["--connect"]).await.succeeded().contains("failed over"));
    group.switch_over(heir).await.unwrap();
    let note = format!("its primary is {}, and the rules list {}", address(heir), address(old));
    assert_contains(&rhumb(&cluster, "check", &["--connect"]).await.succeeded(), &note);
    assert_contains(&rhumb(&cluster, "check", &["--connect", "--json"]).await.succeeded(), &note);

    cluster.write_rules(&(cluster.rules_text() + ANOTHER_DATABASE));
    old.set_read_only(false).await.unwrap();
    for (command, flags) in [("check", &["--connect"][..]), ("plan", &[]), ("apply", &["--yes"])] {
        let refusal = rhumb(&cluster, command, flags).await.failed();
        assert_contains(&refusal, &format!("both {} and {} are writable", address(old), address(heir)));
    }

    old.kill();
    assert_contains(&rhumb(&cluster, "plan", &[]).await.succeeded(), "blog_0");
    rhumb(&cluster, "apply", &["--yes"]).await.succeeded();
    assert_eq!(rows::<String>(&mut heir.connect().await.unwrap(), "SHOW DATABASES LIKE 'blog%'").await, ["blog_0"]);
    assert_contains(&rhumb(&cluster, "check", &["--connect"]).await.failed(), &address(old));
}
