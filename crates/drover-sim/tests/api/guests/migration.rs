use drover_sim::Release;
use serde_json::json;

use super::assert_has;
use crate::support::*;

#[tokio::test]
async fn a_stopped_vm_takes_its_local_volumes_along() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1 scsi1=shared:1 ide2=local-lvm:cloudinit").await;
    assert_has(&refused!(cluster, "POST {VM}/migrate target=pve1"), "target is local node.");
    ok!(cluster, "POST {VM}/migrate target=pve2 online=1");
    assert_eq!(
        cluster.volumes_on("pve2", "local-lvm").await,
        ["local-lvm:vm-100-cloudinit", "local-lvm:vm-100-disk-0"]
    );
    assert!(cluster.volumes("local-lvm").await.is_empty());
    assert_has(&refused!(cluster, "GET {VM}/config"), "does not exist");
    ok!(cluster, "POST /nodes/pve2/qemu/100/status/start");
}

#[tokio::test]
async fn a_running_vm_needs_to_be_told_twice() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1 start=1").await;
    assert_eq!(refused!(cluster, "POST {VM}/migrate target=pve2"), "can't migrate running VM without --online");
    assert_eq!(refused!(cluster, "POST {VM}/migrate target=pve2 online=1"), "migration aborted");
    assert_has(&cluster.last_log("qmigrate").await, "without with-local-disks option");
    ok!(cluster, "POST {VM}/migrate target=pve2 online=1 with-local-disks=1 targetstorage=local-lvm:shared");
    assert_eq!(cluster.config("/nodes/pve2/qemu/100").await["scsi0"], "shared:100/vm-100-disk-0.raw,size=1G");
    assert_eq!(cluster.status("/nodes/pve2/qemu/100").await, "running");
}

#[tokio::test]
async fn a_blocker_is_named_only_in_the_log() {
    for (options, reason) in [
        ("usb0=host=1-2", "uses local devices: usb0"),
        ("ide0=cdrom,media=cdrom", "can't migrate local cdrom drive"),
        ("scsi0=/dev/sdb", "local file/device"),
        ("scsi0=local-lvm:1", "non-migratable snapshot exists"),
    ] {
        let cluster = Cluster::with_vm(options).await;
        let _ = cluster.send(&format!("POST {VM}/snapshot snapname=one")).await;
        assert_eq!(refused!(cluster, "POST {VM}/migrate target=pve2"), "migration aborted");
        assert_has(&cluster.last_log("qmigrate").await, reason);
        assert_eq!(json!([cluster.row(100).await["node"], cluster.row(100).await["lock"]]), json!(["pve1", null]));
    }
}

#[tokio::test]
async fn a_running_container_moves_only_by_restarting() {
    let cluster = Cluster::with_container("start=1").await;
    assert_has(&refused!(cluster, "POST {CT}/migrate target=pve2"), "without --online or --restart");
    assert_eq!(refused!(cluster, "POST {CT}/migrate target=pve2 online=1"), "migration aborted");
    assert_has(&cluster.last_log("vzmigrate").await, "lxc live migration is currently not implemented");
    ok!(cluster, "POST {CT}/migrate target=pve2 restart=1 target-storage=shared");
    assert_eq!(cluster.config("/nodes/pve2/lxc/200").await["rootfs"], "shared:200/vm-200-disk-0.raw,size=8G");
    assert_eq!(cluster.status("/nodes/pve2/lxc/200").await, "running");
}

#[tokio::test]
async fn after_problems_the_guest_may_be_on_either_node() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1 start=1").await;
    cluster.0.fail_next_task("qmigrate", "broken pipe");
    assert_eq!(refused!(cluster, "POST {VM}/migrate target=pve2 online=1 with-local-disks=1"), "migration problems");
    assert_eq!(cluster.status(VM).await, "running");
    assert!(cluster.volumes_on("pve2", "local-lvm").await.is_empty());

    let cluster = Cluster::with_container("start=1").await;
    cluster.0.fail_next_task("vzstart", "no");
    assert_eq!(refused!(cluster, "POST {CT}/migrate target=pve2 restart=1"), "migration problems");
    assert_eq!(cluster.status("/nodes/pve2/lxc/200").await, "stopped");
}

#[tokio::test]
async fn an_aborted_container_starts_again_and_leaves_its_copy() {
    let cluster = Cluster::with_container("start=1").await;
    cluster.0.fail_next_task("vzmigrate", "broken pipe");
    assert_eq!(refused!(cluster, "POST {CT}/migrate target=pve2 restart=1"), "migration aborted");
    assert_eq!(cluster.status(CT).await, "running");
    ok!(cluster, "POST {CT}/migrate target=pve2 restart=1");
    assert_eq!(cluster.volumes_on("pve2", "local-lvm").await, ["local-lvm:vm-200-disk-0", "local-lvm:vm-200-disk-1"]);
}

#[tokio::test]
async fn the_precondition_lists_allowed_nodes_among_those_not_allowed() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1 scsi1=shared:1 usb0=host=1-2").await;
    let report = ok!(cluster, "GET {VM}/migrate");
    assert_eq!(report["allowed_nodes"], json!(["pve2", "pve3"]));
    assert_eq!(report["not_allowed_nodes"], json!({ "pve2": {}, "pve3": {} }));
    assert_eq!(report["local_resources"], json!(["usb0"]));
    assert_eq!(column(&report["local_disks"], "drivename"), ["scsi0"]);
    assert_eq!(ok!(Cluster::with_container("").await, "GET {CT}/migrate")["not-allowed-nodes"], json!({}));
    assert_has(&refused!(Cluster::of(Release::V8), "GET {CT}/migrate"), "501");
}

#[tokio::test]
async fn a_cloud_init_drive_cannot_take_another_name() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1 ide2=local-lvm:cloudinit").await;
    ok!(cluster, "POST /nodes/pve2/storage/local-lvm/content vmid=100 filename=vm-100-cloudinit size=4M");
    assert_eq!(refused!(cluster, "POST {VM}/migrate target=pve2"), "migration aborted");
    assert_has(&cluster.last_log("qmigrate").await, "already exists");
    assert_eq!(cluster.volumes_on("pve2", "local-lvm").await, ["local-lvm:vm-100-cloudinit"]);
}
