//! What a worker leaves when it is killed, at each of its steps in turn, and when it fails.

use drover_sim::{KillPoint, Settings, Simulator};

use crate::support::*;

/// The locks of the guests, with `-` for none, and then the number of volumes on each of two nodes.
async fn leftovers(cluster: &Cluster) -> String {
    let mut words = Vec::new();
    for vmid in [100, 200, 300] {
        let row = cluster.row(vmid).await;
        words.push(if row.is_null() { "gone" } else { row["lock"].as_str().unwrap_or("-") }.to_owned());
    }
    for node in ["pve1", "pve2"] {
        words.push(cluster.volumes_on(node, "local-lvm").await.len().to_string());
    }
    words.join(" ")
}

async fn two_guests() -> Cluster {
    let cluster = Cluster::with_container("").await;
    ok!(cluster, "POST {QEMU} vmid=100 scsi0=local-lvm:1");
    cluster
}

/// A task's type and request, what a failure leaves, and what each further step leaves when it is killed there.
const CASES: [(&str, &str, &str, &[&str]); 10] = [
    (
        "qmcreate",
        "POST /nodes/pve1/qemu vmid=300 scsi0=local-lvm:1",
        "- - gone 2 0",
        &["- - create 2 0", "- - create 3 0", "- - - 3 0"],
    ),
    (
        "vzcreate",
        "POST /nodes/pve1/lxc vmid=300 rootfs=local-lvm:1 #",
        "- - gone 2 0",
        &["- - create 2 0", "- - create 3 0", "- - - 3 0"],
    ),
    (
        "qmclone",
        "POST /nodes/pve1/qemu/100/clone newid=300",
        "- - gone 2 0",
        &["- - clone 2 0", "- - clone 3 0", "- - - 3 0"],
    ),
    (
        "vzclone",
        "POST /nodes/pve1/lxc/200/clone newid=300",
        "- - gone 2 0",
        &["- disk create 2 0", "- disk create 3 0", "- - - 3 0"],
    ),
    (
        "qmigrate",
        "POST /nodes/pve1/qemu/100/migrate target=pve2",
        "- - gone 2 0",
        &["migrate - gone 2 0", "migrate - gone 2 1", "- - gone 1 1"],
    ),
    (
        "qmdestroy",
        "DELETE /nodes/pve1/qemu/100",
        "- - gone 2 0",
        &["- - gone 2 0", "destroyed - gone 1 0", "gone - gone 1 0"],
    ),
    (
        "vzdestroy",
        "DELETE /nodes/pve1/lxc/200",
        "- - gone 2 0",
        &["- - gone 2 0", "- destroyed gone 1 0", "- gone gone 1 0"],
    ),
    (
        "qmsnapshot",
        "POST /nodes/pve1/qemu/100/snapshot snapname=one",
        "- - gone 2 0",
        &["snapshot - gone 2 0", "- - gone 2 0"],
    ),
    (
        "move_volume",
        "POST /nodes/pve1/lxc/200/move_volume volume=rootfs storage=local-lvm",
        "- - gone 2 0",
        &["- disk gone 2 0", "- disk gone 3 0", "- - gone 3 0"],
    ),
    ("vzdump", "POST /nodes/pve1/vzdump vmid=200", "- - gone 2 0", &["- backup gone 2 0", "- - gone 2 0"]),
];

#[tokio::test]
async fn each_worker_leaves_what_proxmox_would() {
    for (task_type, request, after_failure, after_kills) in CASES {
        let request = request.replace('#', OSTEMPLATE);
        let cluster = two_guests().await;
        cluster.0.fail_next_task(task_type, "broken");
        refused!(cluster, "{request}");
        assert_eq!(leftovers(&cluster).await, after_failure, "{task_type}");

        let mut seen = Vec::new();
        for step in 1..=6 {
            let cluster = two_guests().await;
            cluster.0.kill_next_task(task_type, KillPoint::Step(step));
            assert_eq!(refused!(cluster, "{request}"), "unexpected status");
            seen.push(leftovers(&cluster).await);
        }
        seen.dedup();
        assert_eq!(seen, after_kills, "{task_type}");
    }
}

#[tokio::test]
async fn a_container_looks_finished_before_its_keys_are_set() {
    let cluster = Cluster::new();
    cluster.0.kill_next_task("vzcreate", KillPoint::Work(2));
    refused!(cluster, "POST {LXC} vmid=200 {OSTEMPLATE} rootfs=local-lvm:1 tags=mine");
    let config = cluster.config(CT).await;
    assert_eq!(
        serde_json::json!([config["tags"], config["lock"], config["memory"]]),
        serde_json::json!(["mine", null, null])
    );
}

#[tokio::test]
async fn a_failed_rollback_or_deletion_keeps_its_lock() {
    for (task_type, request, lock) in
        [("qmrollback", "POST #/rollback", "rollback"), ("qmdelsnapshot", "DELETE #", "snapshot-delete")]
    {
        let cluster = two_guests().await;
        ok!(cluster, "POST {VM}/snapshot snapname=one");
        cluster.0.fail_next_task(task_type, "broken");
        refused!(cluster, "{}", request.replace('#', &format!("{VM}/snapshot/one")));
        assert_eq!(cluster.row(100).await["lock"], lock);
    }
}

#[tokio::test]
async fn a_killed_update_leaves_its_first_disk_pending() {
    let cluster = Cluster::with_vm("").await;
    cluster.0.kill_next_task("qmconfig", KillPoint::Step(3));
    refused!(cluster, "POST {VM}/config scsi0=local-lvm:1 scsi1=local-lvm:1");
    assert_eq!((cluster.pending(VM).await.len(), cluster.volumes("local-lvm").await.len()), (1, 1));
}

/// The copy is what the state file held when the process died.
#[tokio::test]
async fn the_next_process_finishes_what_was_cut_short() {
    for (task_type, request, expected) in [
        ("qmsnapshot", "snapshot snapname=two vmstate=1", "- gone gone 2 0"),
        ("qmigrate", "migrate target=pve2 online=1 with-local-disks=1", "- gone gone 0 1"),
        ("qmmove", "move_disk disk=scsi0 storage=shared delete=1", "- gone gone 0 0"),
        ("qmsuspend", "status/suspend todisk=1", "suspended gone gone 2 0"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let (file, copy) = (folder.path().join("first"), folder.path().join("second"));
        let first = Cluster(Simulator::open(&file, Settings::default()).await.unwrap());
        ok!(first, "POST {QEMU} vmid=100 scsi0=local-lvm:1 start=1");
        let held = first.0.hold_next_task(task_type);
        first.spawn(format!("POST {VM}/{request}"));
        held.reached().await;
        ok!(first, "POST /pools poolid=saved");
        std::fs::copy(&file, &copy).unwrap();
        let second = Cluster(Simulator::open(&copy, Settings::default()).await.unwrap());
        assert_eq!(leftovers(&second).await, expected, "{task_type}");
        assert_eq!(column(&ok!(second, "GET /nodes/pve1/tasks typefilter={task_type}"), "status"), ["OK"]);
    }
}

#[tokio::test]
async fn a_killed_restore_leaves_its_lock() {
    for (task_type, vmid, request) in [
        ("qmrestore", 100, format!("POST {QEMU} vmid=300 archive=")),
        ("vzrestore", 200, format!("POST {LXC} vmid=300 restore=1 storage=local-lvm ostemplate=")),
    ] {
        let cluster = two_guests().await;
        cluster.0.kill_next_task(task_type, KillPoint::Work(1));
        refused!(cluster, "{request}{}", cluster.back_up(vmid).await);
        assert_eq!(leftovers(&cluster).await, "- - create 3 0");
    }
}
