//! The executor under the real client classes of `com.xuxueli:xxl-job-core`.

use std::process::Stdio;

use rhumb_sandbox::Port;
use rhumb_tests::eventually;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdout};
use tokio::sync::Mutex;

use crate::fixture::*;
use crate::xxl::{Admin, HELD, TOKEN, trigger};

const BUILT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/xxl-job/target");
/// The last of the 2.x line, the last of the 3.x line with its client, and one with the newer client.
const VERSIONS: [&str; 3] = ["2.5.0", "3.2.0", "3.3.2"];

struct Relay(Mutex<(Child, BufReader<ChildStdout>)>);

impl Relay {
    fn start(class_path: &str, port: u16, token: &str) -> Self {
        let mut java = tokio::process::Command::new("java");
        java.args(["-XX:TieredStopAtLevel=1", "-cp", class_path, "Relay", &format!("http://127.0.0.1:{port}/"), token]);
        let mut child = java.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().expect("java");
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(Mutex::new((child, output)))
    }

    async fn call(&self, method: &str, parameter: &Value) -> Value {
        let ((child, output), mut line) = (&mut *self.0.lock().await, String::new());
        child.stdin.as_mut().unwrap().write_all(format!("{method} {parameter}\n").as_bytes()).await.unwrap();
        output.read_line(&mut line).await.unwrap();
        serde_json::from_str(&line).unwrap_or_else(|_| panic!("{method}: {line}"))
    }
}

fn class_path(version: &str) -> String {
    let listed = std::fs::read_to_string(format!("{BUILT}/clients/{version}")).expect("what scripts/test --all builds");
    format!("{}:{BUILT}/classes", listed.trim())
}

#[tokio::test]
#[ignore = "needs Java: scripts/test --all"]
async fn the_admins_own_client_drives_it_on_both_lines() {
    for version in VERSIONS {
        let class_path = class_path(version);
        let cluster = CLUSTER.get().await;
        let (table, admin, port) = (counters(&cluster, 80).await, Admin::start().await, Port::free().unwrap());
        let file = JobsFile::adding(&cluster.url(), &table, &format!("params.note = ''\n[jobs.held_{table}]\n{HELD}"));
        let executor = admin.executor(&file, &port).await;
        let (relay, job) = (Relay::start(&class_path, port.number(), TOKEN), json!({ "jobId": 7 }));
        assert_contains(
            &Relay::start(&class_path, port.number(), "other").call("beat", &job).await["msg"],
            "token is wrong",
        );
        assert_eq!(relay.call("beat", &job).await["code"], 200, "{version}");

        for index in [1, 0] {
            let slice = trigger(
                &table,
                json!({ "broadcastIndex": index, "broadcastTotal": 2, "executorParams": "note=<é&中>" }),
            );
            assert_eq!(relay.call("run", &slice).await["code"], 200, "{version}");
            assert_eq!(admin.result(slice["logId"].as_i64().unwrap()).await.0, 200);
        }
        assert_eq!(tally(&cluster, &table).await, [(1, 80)]);
        assert_contains(file.run(&format!("status {table}")).await.succeeded(), "note = <é&中>");

        let held = |more| trigger(&format!("held_{table}"), more);
        let running = held(json!({}));
        assert_eq!(relay.call("run", &running).await["code"], 200);
        let page = json!({ "logId": running["logId"], "logDateTim": running["logDateTime"], "fromLineNum": 2 });
        let read = || async {
            let reply = relay.call("log", &page).await;
            reply.get("data").unwrap_or(&reply["content"]).clone()
        };
        eventually("the log", || async { read().await["logContent"].to_string().contains("< b>") }).await;
        let log = read().await;
        assert_eq!([&log["fromLineNum"], &log["toLineNum"], &log["isEnd"]], [&json!(2), &json!(3), &json!(false)]);
        assert_eq!(relay.call("idleBeat", &job).await["code"], 500);
        assert_eq!(relay.call("run", &held(json!({ "executorBlockStrategy": "DISCARD_LATER" }))).await["code"], 500);
        assert_contains(&relay.call("run", &held(json!({ "glueType": "GLUE_GROOVY" }))).await["msg"], "runs no code");
        assert_eq!(relay.call("kill", &job).await["code"], 200);
        assert_eq!(admin.result(running["logId"].as_i64().unwrap()).await.0, 500);
        assert_eq!(relay.call("idleBeat", &job).await["code"], 200);

        // The admin's classes lose nothing of what it was told, but the spelling that only later ones know.
        let heard = admin.heard.lock().clone();
        assert!(heard.iter().any(|(path, _)| path == "registry"));
        for (path, mut body) in heard {
            let understood = relay.call(&path, &body).await;
            for callback in body.as_array_mut().into_iter().flatten() {
                callback.as_object_mut().unwrap().remove("logDateTime");
            }
            assert_eq!(understood, body, "{version}");
        }
        drop(executor);
    }
}
