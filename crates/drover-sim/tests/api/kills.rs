//! Workers that die, and what they leave.

use std::collections::BTreeSet;

use drover_sim::{KillPoint, Release, Simulator};

use crate::direct::*;
use crate::support::*;

const KILLED: &str = "unexpected status";
const CREATE: &str = "vmid=100 scsi0=local-lvm:1 scsi1=local-lvm:1 scsi2=local-lvm:1";

#[tokio::test]
async fn a_killed_create_leaves_its_lock_and_volumes_but_frees_its_flock() {
    let cluster = Cluster::new();
    cluster.0.kill_next_task("qmcreate", KillPoint::Work(1));
    assert_eq!(refused!(cluster, "POST {QEMU} {CREATE}"), KILLED);
    assert_eq!(cluster.config(VM).await["lock"], "create");
    assert_eq!(refused!(cluster, "PUT {VM}/config cores=2"), "VM is locked (create)");

    let tasks = ok!(cluster, "GET /nodes/pve1/tasks statusfilter=unknown");
    let log = ok!(cluster, "GET /nodes/pve1/tasks/{}/log", column(&tasks, "upid")[0]);
    assert!(!column(&log, "t").iter().any(|line| line.starts_with("TASK")));
    ok!(cluster, "PUT {VM}/config delete=lock skiplock=1");
}

#[tokio::test]
async fn a_worker_killed_at_the_end_has_done_its_work() {
    let cluster = Cluster::new();
    cluster.0.kill_next_task("qmcreate", KillPoint::End);
    assert_eq!(refused!(cluster, "POST {QEMU} {CREATE}"), KILLED);
    let config = cluster.config(VM).await;
    assert!(config["lock"].is_null() && config["scsi2"].is_string(), "{config}");
}

#[tokio::test]
async fn the_seed_chooses_where_a_worker_dies() {
    let volumes_left = async |seed| {
        let mut settings = settings(Release::V9, 0.0);
        settings.seed = seed;
        let cluster = Cluster(Simulator::new(settings));
        cluster.0.kill_next_task("qmcreate", KillPoint::Seeded);
        assert_eq!(refused!(cluster, "POST {QEMU} {CREATE}"), KILLED);
        cluster.volumes("local-lvm").await.len()
    };
    let mut seen = BTreeSet::new();
    for seed in 0..40 {
        let left = volumes_left(seed).await;
        assert_eq!(volumes_left(seed).await, left);
        seen.insert(left);
    }
    assert_eq!(seen, BTreeSet::from([0, 1, 2, 3]));
}

#[tokio::test]
async fn what_a_killed_worker_left_is_still_there_when_the_file_is_opened_again() {
    let folder = tempfile::tempdir().unwrap();
    let open = async || Cluster(Simulator::open(&folder.path().join("sim.json"), Default::default()).await.unwrap());
    let cluster = open().await;
    cluster.0.kill_next_task("qmcreate", KillPoint::Step(3));
    refused!(cluster, "POST {QEMU} {CREATE}");
    let stray = cluster.volumes("local-lvm").await;
    assert!(!stray.is_empty());
    cluster.0.close().await.unwrap();

    let cluster = open().await;
    assert_eq!(cluster.config(VM).await["lock"], "create");
    assert_eq!(cluster.volumes("local-lvm").await, stray);
}

#[tokio::test]
async fn a_crash_stops_guests_and_kills_even_a_held_clone() {
    let cluster = Cluster::with_container("").await;
    ok!(cluster, "POST {QEMU} vmid=100 start=1");
    let held = cluster.0.hold_next_task("vzclone");
    let clone = cluster.spawn(format!("POST {CT}/clone newid=201"));
    held.reached().await;
    cluster.0.crash_node("pve1");
    assert_eq!(clone.await.unwrap().unwrap_err().to_string(), KILLED);
    assert_eq!(refused!(Direct::admin(&cluster), "GET {VM}/config"), "595 No route to host");

    cluster.0.set_node_online("pve1", true);
    assert_eq!(cluster.status(VM).await, "stopped");
    assert_eq!(cluster.config(CT).await["lock"], "disk");
    assert_eq!(cluster.config(&format!("{LXC}/201")).await["lock"], "create");
}

#[tokio::test]
async fn a_held_task_can_be_killed_by_its_id() {
    let cluster = Cluster::new();
    let held = cluster.0.hold_next_task("qmclone");
    let upid = ok!(Direct::admin(&cluster), "POST {QEMU}/9000/clone newid=100");
    held.reached().await;
    cluster.0.kill_task(upid.as_str().unwrap());
    assert_eq!(ended(&cluster, &upid).await, KILLED);
    assert_eq!(cluster.config(VM).await["lock"], "clone");
}

#[tokio::test]
async fn a_worker_that_never_starts_leaves_the_requests_lock() {
    let cluster = Cluster::new();
    cluster.0.fail_next_fork("qmcreate");
    assert_eq!(refused!(cluster, "POST {QEMU} {CREATE}"), "got no worker upid - start worker failed");
    assert_eq!(refused!(cluster, "PUT {VM}/config cores=2"), "VM is locked (create)");
    assert!(column(&ok!(cluster, "GET /nodes/pve1/tasks source=all"), "upid").is_empty());
}
