//! The XXL-Job executor, before a stand-in for the admin.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use axum::http::{HeaderMap, Uri};
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::body::Bytes;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use parking_lot::Mutex;
use rhumb_sandbox::{Port, Process};
use rhumb_sdk::Timestamp;
use rhumb_tests::eventually;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::fixture::*;

pub const TOKEN: &str = "s3cret";
pub const HELD: &str =
    "command = 'echo \"<b>$RHUMB_RUN\"; until test -e open; do sleep 0.05; done'\nlease_ms = 60000\n";

/// Notes each request's path and body.
#[derive(Clone, Default)]
pub struct Admin {
    url: String,
    pub heard: Arc<Mutex<Vec<(String, Value)>>>,
    is_down: Arc<AtomicBool>,
}

pub struct Executor {
    process: Process,
    port: u16,
}

impl Admin {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let admin = Self { url: format!("http://{}/xxl-job-admin", listener.local_addr().unwrap()), ..Self::default() };
        let own = admin.clone();
        let routes = axum::Router::new().fallback(async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            if own.is_down.load(Relaxed) || headers["XXL-JOB-ACCESS-TOKEN"] != TOKEN {
                return r#"{"code":500,"msg":"no"}"#;
            }
            own.heard
                .lock()
                .push((uri.path().replace("/xxl-job-admin/api/", ""), serde_json::from_slice(&body).unwrap()));
            r#"{"code":200}"#
        });
        tokio::spawn(axum::serve(listener, routes).into_future());
        admin
    }

    pub async fn executor(&self, file: &JobsFile, port: &Port) -> Executor {
        let (port, state) = (port.number(), file.beside("state"));
        let line = format!("xxl --admin {} --app shop --listen 127.0.0.1:{port} --state {}", self.url, state.display());
        let process = file.start_with(&[&format!("RHUMB_XXL_TOKEN={TOKEN}")], &line);
        await_log(&process, "listening").await;
        Executor { process, port }
    }

    async fn hears(&self, path: &str, body: Value) {
        eventually(path, || async { self.heard.lock().contains(&(path.to_owned(), body.clone())) }).await;
    }

    /// The code and the message of a trigger's callback.
    pub async fn result(&self, log_id: i64) -> (u64, String) {
        let find = || {
            let heard = self.heard.lock();
            let callbacks = heard.iter().filter_map(|(_, body)| body.get("callbackList").unwrap_or(body).as_array());
            callbacks.flatten().find(|callback| callback["logId"] == log_id).cloned()
        };
        eventually("a callback", || async { find().is_some() }).await;
        find()
            .map(|callback| {
                (callback["handleCode"].as_u64().unwrap(), callback["handleMsg"].as_str().unwrap().to_owned())
            })
            .unwrap()
    }
}

impl Executor {
    async fn send(&self, path: &str, token: &str, body: String) -> Value {
        let request =
            Request::post(format!("http://127.0.0.1:{}/{path}", self.port)).header("XXL-JOB-ACCESS-TOKEN", token);
        let response = Client::builder(TokioExecutor::new())
            .build_http()
            .request(request.body(Full::<Bytes>::from(body)).unwrap())
            .await
            .unwrap();
        assert_eq!(response.status(), 200);
        serde_json::from_slice(&response.into_body().collect().await.unwrap().to_bytes()).unwrap()
    }

    async fn post(&self, path: &str, body: &Value) -> Value {
        self.send(path, TOKEN, body.to_string()).await
    }

    /// Returns the log id of a trigger that must be accepted.
    async fn run(&self, handler: &str, more: Value) -> i64 {
        let body = trigger(handler, more);
        assert_eq!(self.post("run", &body).await, json!({ "code": 200 }));
        body["logId"].as_i64().unwrap()
    }

    async fn log(&self, log_id: i64, from: u32) -> Value {
        self.post("log", &json!({ "logId": log_id, "logDateTim": 0, "fromLineNum": from })).await["content"].take()
    }

    async fn await_command(&self, log_id: i64) {
        eventually("the command", || async { self.log(log_id, 1).await["logContent"].to_string().contains("< b>") })
            .await;
    }
}

pub fn trigger(handler: &str, more: Value) -> Value {
    static LOG_ID: AtomicI64 = AtomicI64::new(1);
    let (log_id, now) = (LOG_ID.fetch_add(1, Relaxed), Timestamp::now().as_millisecond());
    let mut body = json!({ "jobId": 7, "executorHandler": handler, "logId": log_id, "logDateTime": now, "glueType": "BEAN", "broadcastTotal": 1 });
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

fn slice(index: u32) -> Value {
    json!({ "broadcastIndex": index, "broadcastTotal": 3 })
}

#[tokio::test]
async fn one_broadcast_is_one_run_with_dead_executors_and_retries() {
    let cluster = CLUSTER.get().await;
    let (table, admin) = (counters(&cluster, 800).await, Admin::start().await);
    let (file, ports) = (
        JobsFile::adding(&cluster.url(), &table, "rate = 500\nlease_ms = 1000"),
        [(); 2].map(|()| Port::free().unwrap()),
    );
    let (first, second) = (admin.executor(&file, &ports[0]).await, admin.executor(&file, &ports[1]).await);
    // The executor of slice 2 is dead already, and that of slice 1 dies at work.
    let (kept, lost) = (first.run(&table, slice(0)).await, second.run(&table, slice(1)).await);
    let holding = format!("SELECT COUNT(*) FROM _rhumb_checkpoints WHERE worker LIKE '%:{}'", second.process.pid());
    eventually("the second at work", || async { number(&cluster, &holding).await > 0 }).await;
    second.process.kill();
    assert_eq!((admin.result(kept).await.0, tally(&cluster, &table).await), (200, vec![(1, 800)]));

    let second = admin.executor(&file, &ports[1]).await;
    assert_eq!(admin.result(lost).await, (500, "the executor was restarted before the end".to_owned()));
    for retry in [second.run(&table, slice(1)).await, first.run(&table, slice(2)).await] {
        assert_eq!(admin.result(retry).await.0, 200);
    }
    assert_eq!(tally(&cluster, &table).await, [(1, 800)]);

    for next in [first.run(&table, slice(0)).await, second.run(&table, slice(1)).await] {
        assert_eq!(admin.result(next).await.0, 200);
    }
    assert_eq!(tally(&cluster, &table).await, [(2, 800)]);
}

#[tokio::test]
async fn a_failure_is_reported_and_its_retry_does_only_the_failed_shards() {
    let cluster = CLUSTER.get().await;
    let job = "[jobs.partly]\ncommand = 'test $RHUMB_SHARD != 2 || test -e mended && echo $RHUMB_PARAM_DAY >> done'\n";
    let file =
        JobsFile::new(&cluster.url(), &format!("{job}per_shard = true\nretries = 0\nlease_ms = 60000\nparams.day = 0"));
    let (admin, port) = (Admin::start().await, Port::free().unwrap());
    let executor = admin.executor(&file, &port).await;
    let (code, message) = admin.result(executor.run("partly", json!({ "executorParams": "day=3" })).await).await;
    assert!(code == 500 && message.contains("shard 2: the command ended"), "{message}");

    // The newest admins use another path, and another form of callback. This one is away for a while.
    std::fs::write(file.beside("mended"), "").unwrap();
    admin.is_down.store(true, Relaxed);
    let retry = trigger("partly", json!({ "executorParams": r#"{"day": 3}"# }));
    assert_eq!(executor.post("trigger", &retry).await["code"], 200);
    await_log(&executor.process, "kept for later").await;
    admin.is_down.store(false, Relaxed);
    assert_eq!(
        (admin.result(retry["logId"].as_i64().unwrap()).await.0, file.lines_of("done")),
        (200, vec!["3".to_owned(); 8])
    );
    assert!(admin.heard.lock().iter().any(|(_, body)| body["callbackList"][0]["logDateTime"] == retry["logDateTime"]));
}

#[tokio::test]
async fn block_strategies_kill_time_limit_and_log() {
    let cluster = CLUSTER.get().await;
    let (file, admin) = (JobsFile::new(&cluster.url(), &format!("[jobs.held]\n{HELD}")), Admin::start().await);
    let (port, job) = (Port::free().unwrap(), json!({ "jobId": 7 }));
    let executor = admin.executor(&file, &port).await;
    let strategy = |name: &str| json!({ "executorBlockStrategy": name });
    let (first, queued) =
        (executor.run("held", json!({})).await, executor.run("held", strategy("SERIAL_EXECUTION")).await);
    executor.await_command(first).await;
    assert_eq!(executor.post("idleBeat", &job).await["code"], 500);
    assert_contains(&executor.post("run", &trigger("held", strategy("DISCARD_LATER"))).await["msg"], "DISCARD_LATER");
    assert_contains(&executor.post("run", &trigger("held", json!({ "logId": first }))).await["msg"], "accepted before");

    let cover = executor.run("held", strategy("COVER_EARLY")).await;
    assert_contains(admin.result(first).await.1, "a later trigger has replaced it: stopped");
    assert_eq!(admin.result(queued).await, (500, "not started: a later trigger has replaced it".to_owned()));
    executor.await_command(cover).await;
    assert_eq!(executor.post("kill", &job).await["code"], 200);
    assert_contains(admin.result(cover).await.1, "it was killed");
    assert_eq!(admin.result(executor.run("held", json!({ "executorTimeout": 1 })).await).await.0, 502);

    let (resumed, next) = (executor.run("held", json!({})).await, executor.run("held", json!({})).await);
    std::fs::write(file.beside("open"), "").unwrap();
    assert_eq!([admin.result(resumed).await.0, admin.result(next).await.0], [200; 2]);
    assert_eq!(
        number(&cluster, "SELECT COUNT(*) FROM _rhumb_runs WHERE job = 'held' AND state = 'succeeded'").await,
        2
    );
    assert_eq!(executor.post("idleBeat", &job).await["code"], 200);
    let page = executor.log(next, 4).await;
    assert_eq!((&page["fromLineNum"], &page["toLineNum"]), (&json!(4), &json!(4)), "{}", executor.log(next, 1).await);
    assert_contains(&page["logContent"], "succeeded");
    assert_eq!(executor.log(-1, 1).await, json!({ "fromLineNum": 1, "toLineNum": 0, "logContent": "", "isEnd": true }));
}

#[tokio::test]
async fn it_registers_refuses_what_it_must_and_leaves_in_order() {
    let cluster = CLUSTER.get().await;
    let (file, admin) = (JobsFile::new(&cluster.url(), &format!("[jobs.guarded]\n{HELD}")), Admin::start().await);
    let port = Port::free().unwrap();
    let executor = admin.executor(&file, &port).await;
    let entry = json!({ "registryGroup": "EXECUTOR", "registryKey": "shop", "registryValue": format!("http://127.0.0.1:{}/", executor.port) });
    admin.hears("registry", entry.clone()).await;
    assert_eq!(executor.send("beat", TOKEN, String::new()).await["code"], 200);
    let script = json!({ "glueType": "GLUE_SHELL", "glueSource": "touch open" });
    for (path, token, body, words) in [
        ("run", "", trigger("guarded", json!({})), "token is wrong"),
        ("run", TOKEN, trigger("guarded", script), "runs no code"),
        ("run", TOKEN, trigger("<i>", json!({})), "unknown job `&lt;i&gt;`"),
        ("run", TOKEN, trigger("guarded", json!({ "executorParams": "x=1" })), "unknown parameter"),
        ("run", TOKEN, trigger("guarded", slice(3)), "count from 0"),
        ("run", TOKEN, json!({ "logId": "../x" }), "cannot be read"),
        ("other", TOKEN, json!({}), "serves beat"),
    ] {
        let reply = executor.send(path, token, body.to_string()).await;
        assert!(reply["code"] == 500 && reply["msg"].to_string().contains(words), "{reply}");
    }
    let running = executor.run("guarded", json!({})).await;
    executor.await_command(running).await;
    executor.process.signal(Signal::TERM).unwrap();
    assert_eq!(exit_code(&executor.process).await, Some(0));
    admin.hears("registryRemove", entry).await;
    assert_contains(admin.result(running).await.1, "the executor is stopping");
    assert!(!executor.process.log().contains(TOKEN));
    assert_contains(
        file.run(&format!("xxl --admin {} --app shop --listen 0.0.0.0:0", admin.url)).await.failed(),
        "RHUMB_XXL_TOKEN",
    );
}
