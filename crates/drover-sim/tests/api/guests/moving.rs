use serde_json::json;

use super::assert_has;
use crate::support::*;

#[tokio::test]
async fn a_moved_disk_leaves_its_source_unless_told_to_delete_it() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1,ssd=1 start=1").await;
    assert_has(&refused!(cluster, "POST {VM}/move_disk disk=scsi0 storage=local-lvm"), "same storage with same format");
    ok!(cluster, "POST {VM}/move_disk disk=scsi0 storage=shared format=qcow2");
    let config = cluster.config(VM).await;
    assert_eq!(config["scsi0"], "shared:100/vm-100-disk-0.qcow2,size=1G,ssd=1");
    assert_eq!(config["unused0"], "local-lvm:vm-100-disk-0");
    ok!(cluster, "PUT {VM}/unlink idlist=unused0");
    ok!(cluster, "POST {VM}/move_disk disk=scsi0 storage=local-lvm delete=1");
    assert_eq!((cluster.volumes("local-lvm").await.len(), cluster.volumes("shared").await.len()), (1, 2));
    ok!(cluster, "POST {VM}/snapshot snapname=one");
    assert_has(&refused!(cluster, "POST {VM}/move_disk disk=scsi0 storage=shared delete=1"), "with snapshots");
}

#[tokio::test]
async fn a_container_is_stopped_and_locked_for_a_move() {
    let cluster = Cluster::with_container("start=1").await;
    let line = format!("POST {CT}/move_volume volume=rootfs storage=shared delete=1");
    assert_eq!(refused!(cluster, "{line}"), "cannot move volumes of a running container");
    ok!(cluster, "POST {CT}/status/stop");
    let held = cluster.0.hold_next_task("move_volume");
    let moving = cluster.spawn(line);
    held.reached().await;
    assert_eq!(refused!(cluster, "PUT {CT}/config cores=2"), "CT is locked (disk)");
    held.release();
    moving.await.unwrap().unwrap();
    let config = cluster.config(CT).await;
    assert_eq!(json!([config["rootfs"], config["lock"]]), json!(["shared:200/vm-200-disk-0.raw,size=8G", null]));
    assert!(cluster.volumes("local-lvm").await.is_empty());
}

#[tokio::test]
async fn a_disk_handed_to_another_guest_takes_its_name() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1 net0=virtio,bridge=vmbr0").await;
    ok!(cluster, "POST {QEMU} vmid=101 scsi0=local-lvm:2 start=1");
    assert_has(&refused!(cluster, "POST {VM}/move_disk disk=scsi0 target-vmid=101"), "'scsi0' is already in use");
    ok!(cluster, "POST {VM}/move_disk disk=scsi0 target-vmid=101 target-disk=scsi1");
    assert_eq!(cluster.config(&format!("{QEMU}/101")).await["scsi1"], "local-lvm:vm-101-disk-1,size=1G");
    assert_eq!(cluster.config(VM).await["boot"], "order=net0");
    assert_has(&refused!(cluster, "POST {QEMU}/101/move_disk disk=scsi1 target-vmid=100"), "detach first");

    let cluster = Cluster::with_container("mp0=shared:1,mp=/data").await;
    ok!(cluster, "POST {LXC} vmid=201 {OSTEMPLATE} rootfs=local-lvm:1");
    assert_has(&refused!(cluster, "POST {CT}/move_volume volume=rootfs target-vmid=201"), "to/from 'rootfs'");
    ok!(cluster, "POST {CT}/move_volume volume=mp0 target-vmid=201");
    assert_eq!(cluster.config(&format!("{LXC}/201")).await["mp0"], "shared:201/vm-201-disk-0.raw,mp=/data,size=1G");
}
