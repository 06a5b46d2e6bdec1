//! Who may use the console, and what it answers.

use std::net::TcpListener;

use rhumb_tests::{Authority, eventually};
use serde_json::json;

use crate::fixture::assert_contains;
use crate::site::{Metrics, SHARDS, address, logged, site};
use crate::web::{OWN_PAGE, Web};

#[tokio::test]
async fn it_needs_an_admins_login_which_follows_the_rules() {
    let cluster = site("").await;
    let (start, mut web) = (cluster.proxy_log().len(), Web::of(&cluster));
    for path in ["session", "overview", "sizes", "statements", "rules"] {
        assert_eq!(web.get(&format!("/api/{path}")).status, 401, "{path}");
    }
    for path in ["order", "explain", "locate", "rules/check"] {
        assert_eq!(web.post(&format!("/api/{path}"), json!({ "order": "reload" })).status, 401, "{path}");
    }
    let refusals = [("app", "app"), ("root", "wrong"), ("root", ""), ("hunter3", "x")]
        .map(|(user, password)| web.log_in(user, password));
    assert!(refusals.iter().all(|reply| reply.status == 403 && reply.body == refusals[0].body), "{refusals:?}");
    assert_eq!(web.log_in(&"x".repeat(9_000), "").status, 413);
    assert_contains(&web.log_in("root", "r00t-secret").head, "httponly; samesite=strict");
    assert_eq!(web.get("/api/session").json()["may_act"], true);
    web.post("/api/logout", json!({})).json();
    assert_eq!(web.get("/api/session").status, 401);

    let (root, viewer) = (Web::logged_in(&cluster, "root"), Web::logged_in(&cluster, "viewer"));
    assert_eq!(viewer.post("/api/order", json!({ "order": "reload" })).status, 403);
    let edited = cluster.rules_text().replace("r00t-secret", "another").replace("admin = true\nread_only", "read_only");
    cluster.write_rules(&edited);
    eventually("the edit to end both logins", || async {
        [&root, &viewer].map(|web| web.get("/api/session").status) == [401; 2]
    })
    .await;
    let actions: Vec<_> = logged(&cluster, start, "admin action").iter().map(|line| line["action"].clone()).collect();
    assert_eq!(actions, ["log in", "log out", "log in", "log in", "reload"]);
    assert!(!cluster.proxy_log().contains("secret") && !cluster.proxy_log().contains("hunter3"));
}

#[tokio::test]
async fn another_site_cannot_act_with_an_admins_cookie() {
    let cluster = site("").await;
    let (web, own) =
        (Web::logged_in(&cluster, "root"), format!("Origin: http://127.0.0.1:{}\r\n", cluster.admin_port()));
    let drain = json!({ "order": "drain", "server": address(cluster.replica("b")) }).to_string();
    for headers in [
        "Content-Type: application/json\r\n".to_owned(),
        format!("{OWN_PAGE}Origin: http://127.0.0.1:1\r\n"),
        format!("{OWN_PAGE}Origin: null\r\n"),
        format!("{OWN_PAGE}{own}Sec-Fetch-Site: same-site\r\n"),
    ] {
        assert_eq!(web.send("POST", "/api/order", &headers, &drain).status, 403, "{headers}");
    }
    assert_eq!(web.get("/api/order").status, 405);
    assert!(!web.send("OPTIONS", "/api/order", "Origin: null\r\n", "").head.contains("access-control"));
    assert_eq!(Metrics::of(&cluster).await.sum("rhumb_server_drained", &[]), 0.0);
    web.send("POST", "/api/order", &format!("{OWN_PAGE}{own}"), &drain).json();
    assert_eq!(Metrics::of(&cluster).await.sum("rhumb_server_drained", &[]), 1.0);
    assert_contains(&web.get("/").head, "frame-ancestors 'none'");
    assert_eq!(web.get("/../Cargo.toml").status, 404);
}

#[tokio::test]
async fn with_a_certificate_the_console_needs_tls_and_probes_do_not() {
    let authority = Authority::named("console");
    let cluster = site(&authority.issue("127.0.0.1").keys()).await;
    let (mut plain, mut secure) = (Web::of(&cluster), Web::of(&cluster).trusting(&authority));
    assert_contains(&plain.get("/").head, &format!("location: https://127.0.0.1:{}/", cluster.admin_port()));
    assert_contains(&plain.log_in("root", "r00t-secret").body, "needs https://");
    assert_contains(&secure.log_in("root", "r00t-secret").head, "; secure");
    assert_eq!(secure.get("/api/session").json()["user"], "root");
    for path in ["/metrics", "/healthz", "/readyz"] {
        assert_eq!([plain.get(path).status, secure.get(path).status], [200; 2]);
    }
}

#[tokio::test]
async fn it_explains_locates_and_measures() {
    let cluster = site("").await;
    let web = Web::logged_in(&cluster, "viewer");
    let explain = |sql| web.post("/api/explain", json!({ "database": "shop", "sql": sql }));
    assert_eq!(explain("DELETE FROM users WHERE id IN (1, 18)").json()[0]["shards"], "1-2");
    assert_contains(&explain("SELECT * FROM nothing").body, "doesn't exist");
    let locate = |table, key| web.post("/api/locate", json!({ "table": table, "key": key }));
    let location = locate("shop.users", " 27 ").json();
    assert_eq!((&location["shard"], &location["primary"]), (&json!(11), &json!(address(cluster.primary("b")))));
    assert_contains(&locate("user", "1").body, "Did you mean `users`?");
    let sizes = web.get("/api/sizes").json();
    assert!((0..SHARDS as usize).all(|shard| sizes["shop"][shard]["bytes"].as_u64() >= Some(16_384)), "{sizes}");
}

#[tokio::test]
async fn a_pasted_edit_is_checked_and_planned_and_reaches_nothing_new() {
    let cluster = site("").await;
    let (web, rules) = (Web::logged_in(&cluster, "viewer"), cluster.rules_text());
    let check = |text: String| web.post("/api/rules/check", json!({ "text": text })).json();
    assert_eq!(check(format!("\u{feff}{}", rules.replace('\n', "\r\n")))["plan"]["is_empty"], true);
    assert_eq!(check(rules.replace("threads", "treads"))["faults"][0]["line"], 4);
    let grown = check(rules.replace("users = {", "orders = { key = \"id\" }\nusers = {"));
    assert_eq!(grown["differences"][0]["key"], "orders");
    assert_contains(grown["plan"]["text"].as_str().unwrap(), "shop.orders: new rule");
    assert_ne!(check(rules.replace("a = \"0-7\", b = \"8", "a = \"0-8\", b = \"9"))["plan"]["refusals"], json!([]));
    // Neither a right guess of a password nor a variable of the proxy's shows.
    assert_eq!(check(rules.replace("r00t-secret", "guess"))["differences"], json!([]));
    assert_eq!(check(rules.replace("r00t-secret", "${NOT_SET_ANYWHERE}"))["faults"], json!([]));

    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    let moved = rules.replace(&address(cluster.primary("b")), &stranger.local_addr().unwrap().to_string());
    assert_contains(check(moved)["no_plan"].as_str().unwrap(), "run rhumb plan");
    stranger.set_nonblocking(true).unwrap();
    assert!(stranger.accept().is_err());

    assert_eq!(web.get("/api/rules").json()["is_same"], true);
    cluster.write_rules(&rules.replace("users = {", "orders = { key = \"id\" }\nusers = {"));
    eventually("the proxy to refuse the file", || async { web.get("/api/rules").json()["reload_fault"].is_string() })
        .await;
    let shown = web.get("/api/rules");
    assert_eq!((&shown.json()["is_same"], &shown.json()["differences"][0]["key"]), (&json!(false), &json!("orders")));
    assert!(!shown.body.contains("secret") && !shown.body.contains(cluster.primary("a").password()));
}
