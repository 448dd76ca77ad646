//! Held and failed tasks, lost answers, lost nodes, and the locks that show meanwhile.

use drover_sim::Release;
use serde_json::{Value, json};

use crate::support::*;

const LOCK_TIMEOUT: &str = "can't lock file '/var/lock/qemu-server/lock-100.conf' - got timeout";

#[tokio::test]
async fn a_create_in_progress_is_a_locked_stub() {
    let cluster = Cluster::new();
    let held = cluster.0.hold_next_task("qmcreate");
    let create = cluster.spawn(format!("POST {QEMU} vmid=100 name=web description=ours"));
    held.reached().await;
    let stub = cluster.config(VM).await;
    assert_eq!(stub, json!({ "lock": "create", "digest": stub["digest"] }));
    assert_eq!(refused!(cluster, "PUT {VM}/config cores=2"), "VM is locked (create)");
    assert_eq!(column(&ok!(cluster, "GET /nodes/pve1/tasks source=active"), "status"), ["RUNNING"]);
    assert_eq!(ok!(cluster, "GET /nodes/pve1/tasks"), json!([]));
    held.release();
    create.await.unwrap().unwrap();
    assert_eq!(cluster.config(VM).await["name"], "web");
}

#[tokio::test]
async fn clones_of_one_vm_run_together_and_stay_on_its_node_until_done() {
    let cluster = Cluster::new();
    let held = cluster.0.hold_next_task("qmclone");
    let first = cluster.spawn(format!("POST {QEMU}/9000/clone newid=100 full=1 target=pve2"));
    held.reached().await;
    assert_eq!(cluster.config(VM).await["lock"], "clone");
    ok!(cluster, "POST {QEMU}/9000/clone newid=101");
    assert!(refused!(cluster, "PUT {QEMU}/9000/config cores=2").ends_with("lock-9000.conf' - got timeout"));
    held.release();
    first.await.unwrap().unwrap();
    assert_eq!(cluster.config("/nodes/pve2/qemu/100").await["lock"], Value::Null);
}

#[tokio::test]
async fn a_container_is_cloned_once_at_a_time() {
    let cluster = Cluster::with_container("").await;
    let held = cluster.0.hold_next_task("vzclone");
    let first = cluster.spawn(format!("POST {CT}/clone newid=201"));
    held.reached().await;
    assert_eq!(refused!(cluster, "POST {CT}/clone newid=202"), "CT is locked (disk)");
    held.release();
    first.await.unwrap().unwrap();
    ok!(cluster, "POST {CT}/clone newid=202");
}

#[tokio::test]
async fn a_failed_task_takes_back_what_it_made() {
    let cluster = Cluster::with_container("").await;
    for (task_type, request, context) in [
        ("qmcreate", format!("POST {QEMU} vmid=100 scsi0=local-lvm:1"), "unable to create VM 100 -"),
        ("qmclone", format!("POST {QEMU}/9000/clone newid=100 full=1 storage=local-lvm"), "clone failed:"),
        ("vzcreate", format!("POST {LXC} vmid=100 {OSTEMPLATE} storage=local-lvm"), "unable to create CT 100 -"),
        ("vzclone", format!("POST {CT}/clone newid=100"), "clone failed:"),
    ] {
        cluster.0.fail_next_task(task_type, "disk full");
        assert_eq!(refused!(cluster, "{request}"), format!("{context} disk full"));
        assert_eq!(cluster.vmids().await, ["200", "9000"]);
        assert_eq!(cluster.volumes("local-lvm").await, ["local-lvm:vm-200-disk-0"]);
    }
    assert_eq!(cluster.config(CT).await["lock"], Value::Null);
}

#[tokio::test]
async fn a_stop_must_overrule_a_hanging_shutdown() {
    let cluster = Cluster::with_vm("start=1").await;
    let held = cluster.0.hold_next_task("qmshutdown");
    let shutdown = cluster.spawn(format!("POST {VM}/status/shutdown"));
    held.reached().await;
    assert_eq!(refused!(cluster, "POST {VM}/status/stop"), LOCK_TIMEOUT);
    ok!(cluster, "POST {VM}/status/stop overrule-shutdown=1");
    assert_eq!(shutdown.await.unwrap().unwrap_err().message, "received interrupt");
    assert_eq!(cluster.status(VM).await, "stopped");
}

#[tokio::test]
async fn a_lock_timeout_fails_the_request_in_release_8_and_the_task_in_release_9() {
    for release in [Release::V8, Release::V9] {
        let cluster = Cluster::of(release);
        let client = cluster.connect().await;
        let held = cluster.0.hold_next_task("qmstart");
        ok!(client, "POST {QEMU} vmid=100 start=1");
        held.reached().await;
        match client.send(&format!("POST {VM}/config cores=2")).await {
            Ok(upid) => assert_eq!((release, client.wait_for(&upid).await), (Release::V9, LOCK_TIMEOUT.into())),
            Err(refusal) => assert_eq!((release, refusal), (Release::V8, format!("500 {LOCK_TIMEOUT}"))),
        }
    }
}

#[tokio::test]
async fn a_refused_request_does_nothing_and_a_lost_answer_hides_its_effect() {
    let cluster = Cluster::with_vm("cores=1").await;
    let client = cluster.connect().await;
    cluster.0.refuse_next("PUT", "/config", 500, "not now", &[]);
    cluster.0.lose_next_answer("PUT", "/config");
    assert_eq!(refused!(client, "PUT {VM}/config cores=2"), "500 not now");
    assert_eq!(cluster.config(VM).await["cores"], 1);
    assert_eq!(refused!(client, "PUT {VM}/config cores=3"), "596 Connection timed out");
    assert_eq!(cluster.config(VM).await["cores"], 3);
    ok!(client, "PUT {VM}/config cores=4");
}

#[tokio::test]
async fn the_guests_of_a_lost_node_are_listed_but_cannot_be_read() {
    let cluster = Cluster::new();
    ok!(cluster, "POST /nodes/pve2/qemu vmid=100 name=web tags=shop");
    cluster.0.set_node_online("pve2", false);
    assert_eq!(column(&ok!(cluster, "GET /nodes"), "status"), ["online", "offline", "online"]);
    let row = ok!(cluster, "GET /cluster/resources type=vm")[0].take();
    assert_eq!((&row["status"], &row["tags"], &row["name"]), (&"unknown".into(), &"shop".into(), &Value::Null));
    assert_eq!(refused!(cluster, "GET /nodes/pve2/qemu/100/config"), "595 No route to host");
    cluster.0.set_node_online("pve3", false);
    assert_eq!(refused!(cluster, "POST {QEMU} vmid=101"), "cluster not ready - no quorum?");
    cluster.0.set_node_online("pve2", true);
    assert_eq!(cluster.config("/nodes/pve2/qemu/100").await["name"], "web");
}
