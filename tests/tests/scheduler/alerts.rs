//! Alerts, to a receiver on loopback.

use std::sync::Arc;

use axum::Router;
use axum::http::{StatusCode, Uri};
use futures_util::future::join_all;
use parking_lot::Mutex;
use rhumb_sdk::RunState;
use rhumb_tests::eventually;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::fixture::*;
use crate::site::*;

#[tokio::test]
async fn each_event_is_told_once_to_each_receiver_in_its_format() {
    let cluster = CLUSTER.get().await;
    let (heard, refused) = (Arc::new(Mutex::new(Vec::<(Uri, Value)>::new())), Arc::new(Mutex::new(Vec::new())));
    let noted = heard.clone();
    // Two of them refuse their first request, each in its own way.
    let receiver = Router::new().fallback(async move |uri: Uri, body: String| {
        let is_first = !refused.lock().contains(&uri.path().to_owned());
        refused.lock().push(uri.path().to_owned());
        match uri.path() {
            "/slack" if is_first => return (StatusCode::SERVICE_UNAVAILABLE, ""),
            "/wecom" if is_first => return (StatusCode::OK, r#"{"errcode":45009,"errmsg":"api freq out of limit"}"#),
            _ => noted.lock().push((uri, serde_json::from_str(&body).unwrap())),
        }
        (StatusCode::OK, r#"{"errcode":0}"#)
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, receiver).into_future());
    let now = in_seconds(0).to_string().replace("at ", "");
    let jobs = format!(
        r#"
        [alerts]
        plain.webhook = "http://{address}/json?token=hunter2"
        slack = {{ webhook = "http://{address}/slack?token=hunter2", format = "slack", on = ["failure"] }}
        wecom = {{ webhook = "http://{address}/wecom", format = "wecom", on = ["timeout"] }}
        ding = {{ webhook = "http://{address}/ding?access_token=t", format = "dingtalk", secret = "s", on = ["missed"] }}
        pager.command = 'echo "$RHUMB_EVENT $RHUMB_JOB" >> paged'

        [jobs."<!channel>"]
        at = "{now}"
        command = "echo >> tries; exit 7"
        backoff_ms = 1
        lease_ms = 60000
        [jobs.dawdles]
        at = "{now}"
        command = "sleep 600"
        timeout_ms = 500
        lease_ms = 60000
        [jobs.never_ready]
        at = "{now}"
        command = "true"
        after = [{{ job = "nobody", within_ms = 1000 }}]
        wait_ms = 1000
        [jobs.misspelled]
        at = "{now}"
        scan.table = "no_such_table"
        each = "DELETE FROM no_such_table WHERE id = :id"
        alerts = ["pager"]
        "#
    );
    let file = JobsFile::new(&cluster.url(), &jobs);
    let schedulers = join_all([(); 2].map(|()| serve_file(&file, ""))).await;
    let told = "SELECT COUNT(*) FROM _rhumb_runs WHERE job IN ('<!channel>', 'dawdles', 'never_ready', 'misspelled') \
        AND ended_at IS NOT NULL AND follow_at IS NULL";
    eventually("all alerts", || async { number(&cluster, told).await == 4 }).await;

    assert_eq!(
        file.lines_of("paged"),
        ["failure <!channel>", "failure misspelled", "missed never_ready", "timeout dawdles"]
    );
    assert_eq!(file.lines_of("tries").len(), 3);
    let failed = await_runs(&cluster, "<!channel>", RunState::Failed, 1).await.remove(0);
    let mut heard = heard.lock().clone();
    heard.sort_by_key(|(uri, body)| (uri.path().to_owned(), body["event"].to_string()));
    let [(signed, ding), (_, failure), (_, missed), (_, timeout), (_, slack), (_, wecom)] = &heard[..] else {
        panic!("{heard:?}")
    };
    let error = "the command ended with exit status: 7";
    let listed = json!([{ "run": failed.id, "attempt": 1, "trigger": null, "scheduled_at": now, "error": error }]);
    assert_eq!(
        [&failure["event"], &failure["job"], &failure["runs"]],
        [&json!("failure"), &json!("<!channel>"), &listed]
    );
    assert_eq!(slack["text"], format!("Rhumb job &lt;!channel&gt; on shop: 1 run failed\n- {}: {error}", failed.id));
    assert_eq!(*ding, json!({ "msgtype": "text", "text": { "content": missed["message"] } }));
    assert_eq!(*wecom, json!({ "msgtype": "text", "text": { "content": timeout["message"] } }));
    assert_contains(&timeout["message"], "time limit of 500 ms");
    assert!(
        signed.query().unwrap().starts_with("access_token=t&timestamp=") && signed.query().unwrap().contains("&sign=")
    );
    let logs: String = schedulers.iter().map(|scheduler| scheduler.log()).collect();
    assert!(logs.contains("cannot deliver the alert slack: HTTP 503") && !logs.contains("hunter2"), "{logs}");
}
