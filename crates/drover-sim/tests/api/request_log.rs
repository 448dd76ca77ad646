//! The file of requests.

use drover_sim::{Error, Release, Simulator};
use serde_json::{Value, json};

use crate::support::*;

fn logging_to(path: &std::path::Path) -> Cluster {
    let mut settings = settings(Release::V8, 0.0);
    settings.log = Some(path.to_owned());
    Cluster(Simulator::new(settings))
}

#[tokio::test]
async fn simulators_share_a_log_that_holds_answers_and_no_secrets() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("requests.jsonl");
    let (first, second) = (logging_to(&path).connect().await, logging_to(&path).connect().await);
    let login = ok!(first, "POST /access/ticket username=root@pam password={}", first.server.password());
    let token = ok!(second, "POST /access/users/root@pam/token/ci");
    refused!(first, "GET /cluster/nextid vmid=9000");

    let text = std::fs::read_to_string(&path).unwrap();
    for secret in [&login["ticket"], &login["CSRFPreventionToken"], &token["value"], &json!(first.server.password())] {
        assert!(!text.contains(secret.as_str().unwrap()));
    }
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines[1]["data"]["full-tokenid"], "root@pam!ci");
    let refusal = json!({
        "release": 8, "method": "GET", "path": "/cluster/nextid", "params": { "vmid": "9000" }, "status": 400,
        "message": "Parameter verification failed.", "errors": { "vmid": "VM 9000 already exists" }, "data": null,
    });
    assert_eq!(lines[2..], [refusal]);
}

#[tokio::test]
async fn a_login_inside_a_url_is_masked() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("requests.jsonl");
    let client = logging_to(&path).connect().await;
    refused!(client, "POST /nodes/pve1/storage/local/download-url url=http://me:hunter2@127.0.0.1/a@b");
    let line: Value = serde_json::from_str(&std::fs::read_to_string(&path).unwrap()).unwrap();
    assert_eq!(line["params"]["url"], "http://**********@127.0.0.1/a@b");
}

#[tokio::test]
async fn a_log_that_cannot_be_written_stops_the_server_from_starting() {
    let folder = tempfile::tempdir().unwrap();
    let served = logging_to(folder.path()).0.serve("127.0.0.1:0".parse().unwrap()).await;
    assert!(matches!(served, Err(Error::Log { .. })));
}
