//! `drover api`.

use insta::assert_snapshot;
use rustix::process::Signal;

use crate::support::{Lab, OS_TEMPLATE, columns, text};

#[tokio::test]
async fn a_read_prints_the_data_however_the_call_is_spelled() {
    let lab = Lab::new("").await;
    for call in [
        "GET /cluster/resources type=vm",
        "get cluster/resources/ type=vm --json",
        "GET /api2/json/cluster/resources?type=vm",
    ] {
        assert_eq!(columns(&lab.run(&format!("api {call}")).await.exits(0).json(), &["name"]), ["debian-13"]);
    }
    let volume = format!("api GET /nodes/pve1/storage/local/content/{}", OS_TEMPLATE.replace('/', "%2F"));
    assert_eq!(lab.run(&volume).await.exits(0).json()["size"], 120 << 20);
}

#[tokio::test]
async fn a_write_needs_consent_and_keeps_its_values_whole() {
    let lab = Lab::new("").await;
    let call = "api POST /nodes/pve1/qemu vmid=100 name=manual description=a=b&c;d+e";
    lab.run(call).await.refuses(2, "add --yes");
    assert_eq!(lab.writes(), []);

    assert!(text(&lab.run(&format!("{call} --yes")).await.exits(0).json()).starts_with("UPID:pve1:"));
    assert_eq!(text(&lab.config("manual").await["description"]).trim(), "a=b&c;d+e");
}

#[tokio::test]
async fn a_task_that_fails_fails_the_command() {
    let lab = Lab::new("").await;
    lab.cluster.fail_next_task("qmclone", "no space left");
    let failed = lab.run("api POST /nodes/pve1/qemu/9000/clone newid=100 --yes").await.exits(1);
    assert!(failed.stderr.contains("no space left"), "{failed}");
}

#[tokio::test]
async fn a_signal_leaves_the_task_running_and_says_so() {
    let lab = Lab::new("").await;
    let clone = lab.cluster.hold_next_task("qmclone");
    let mut call = lab.user.start("api POST /nodes/pve1/qemu/9000/clone newid=100 --yes");
    clone.reached().await;
    call.signal(Signal::INT);
    assert!(call.end().await.exits(1).stderr.contains("Proxmox may still carry out POST"));
}

#[tokio::test]
async fn a_refusal_is_shown_whole() {
    let lab = Lab::new("").await;
    assert_snapshot!(lab.run("api POST /nodes/pve1/qemu vmid=100 cores=many --yes").await.exits(1), @r#"
    --- stdout
    --- stderr
    error: Parameter verification failed.
     |
     = note: cores: type check ('integer') failed - got 'many'
     = note: POST /nodes/pve1/qemu was answered with status 400
    "#);
}

#[tokio::test]
async fn a_malformed_call_is_not_sent_or_repeated() {
    let lab = Lab::new("").await;
    let refused = lab.run("api PUT /access/password password= hunter2 --yes").await.refuses(2, "parameter number 2");
    assert!(!refused.stderr.contains("hunter2"));
    lab.run("api GET /nodes/../version").await.refuses(2, "not a path");
    lab.run(&format!("api GET {}/api2/json/version", lab.server.url())).await.refuses(2, "not a path");
    assert_eq!(lab.cluster.requests(), []);
}
