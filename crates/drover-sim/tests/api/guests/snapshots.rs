use serde_json::{Value, json};

use super::assert_has;
use crate::support::*;

#[tokio::test]
async fn a_rollback_reverts_tags_and_keeps_notes() {
    for (cluster, guest) in [(Cluster::with_vm("scsi0=local-lvm:1").await, VM), (Cluster::with_container("").await, CT)]
    {
        ok!(cluster, "PUT {guest}/config tags=old description=old cores=1");
        ok!(cluster, "POST {guest}/snapshot snapname=before");
        ok!(cluster, "PUT {guest}/config tags=new description=new cores=2");
        ok!(cluster, "POST {guest}/status/start");
        ok!(cluster, "POST {guest}/snapshot/before/rollback");
        let config = cluster.config(guest).await;
        assert_eq!(json!([config["tags"], config["cores"], config["parent"]]), json!(["old", 1, "before"]));
        assert_eq!(config["description"].as_str().unwrap().trim(), "new");
        assert_eq!(cluster.status(guest).await, "stopped");
        ok!(cluster, "POST {guest}/snapshot/before/rollback start=1");
        assert_eq!(cluster.status(guest).await, "running");
    }
}

#[tokio::test]
async fn deleting_a_snapshot_hands_its_children_to_its_parent() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1").await;
    for name in ["s1", "s2", "s3"] {
        ok!(cluster, "POST {VM}/snapshot snapname={name}");
    }
    assert_eq!(refused!(cluster, "POST {VM}/snapshot snapname=s1"), "snapshot name 's1' already used");
    assert_has(&refused!(cluster, "POST {VM}/snapshot snapname=current"), "reserved name");
    assert_has(&refused!(cluster, "POST {VM}/template"), "VM contains snapshots");
    ok!(cluster, "DELETE {VM}/snapshot/s2");
    let rows = ok!(cluster, "GET {VM}/snapshot");
    assert_eq!(column(&rows, "name"), ["s1", "s3", "current"]);
    assert_eq!(column(&rows, "parent"), ["null", "s1", "s3"]);
    assert_eq!(cluster.config(VM).await["unused0"], Value::Null);
}

#[tokio::test]
async fn a_snapshot_holds_on_to_its_volumes() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1").await;
    ok!(cluster, "POST {VM}/snapshot snapname=one");
    ok!(cluster, "PUT {VM}/config scsi0=local-lvm:2");
    assert_has(&refused!(cluster, "PUT {VM}/config delete=unused0"), "still in use (snapshot?)");
    ok!(cluster, "POST {VM}/snapshot/one/rollback");
    let config = cluster.config(VM).await;
    assert_eq!(config["scsi0"], "local-lvm:vm-100-disk-0,size=1G");
    assert_eq!(json!([config["unused0"], config["unused1"]]), json!([null, "local-lvm:vm-100-disk-1"]));
}

#[tokio::test]
async fn saved_memory_takes_a_volume_and_starts_the_vm_on_rollback() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1 start=1").await;
    ok!(cluster, "POST {VM}/snapshot snapname=warm vmstate=1");
    assert_eq!(ok!(cluster, "GET {VM}/snapshot/warm/config")["vmstate"], "local-lvm:vm-100-state-warm");
    ok!(cluster, "POST {VM}/status/stop");
    ok!(cluster, "POST {VM}/snapshot/warm/rollback");
    assert_eq!((cluster.status(VM).await, cluster.volumes("local-lvm").await.len()), (json!("running"), 2));
    ok!(cluster, "DELETE {VM}/snapshot/warm");
    assert_eq!(cluster.volumes("local-lvm").await, ["local-lvm:vm-100-disk-0"]);
}

#[tokio::test]
async fn the_storage_decides_what_can_be_done() {
    for (disk, can) in [("shared:1", 0), ("shared:1,format=qcow2", 1), ("local-lvm:1", 1)] {
        let cluster = Cluster::with_vm(&format!("scsi0={disk}")).await;
        let answer = ok!(cluster, "GET {VM}/feature feature=snapshot");
        assert_eq!(answer["hasFeature"], can, "{disk}");
        assert_eq!(answer["nodes"].as_array().unwrap().len(), if disk.starts_with("shared") { 3 } else { 1 });
        assert_eq!(cluster.send(&format!("POST {VM}/snapshot snapname=one")).await.is_ok(), can == 1, "{disk}");
    }
}

#[tokio::test]
async fn a_clone_of_a_snapshot_gets_its_tags_and_its_text() {
    for (cluster, guest) in [(Cluster::with_vm("scsi0=local-lvm:1").await, VM), (Cluster::with_container("").await, CT)]
    {
        ok!(cluster, "PUT {guest}/config tags=then description=guest");
        ok!(cluster, "POST {guest}/snapshot snapname=one description=first");
        ok!(cluster, "PUT {guest}/snapshot/one/config description=snapshot");
        ok!(cluster, "PUT {guest}/config tags=now");
        ok!(cluster, "POST {guest}/status/start");
        for (new_id, full) in [(300, 1), (301, 0)] {
            ok!(cluster, "POST {guest}/clone newid={new_id} snapname=one full={full}");
            let config = cluster.config(&format!("{}{new_id}", &guest[..guest.len() - 3])).await;
            assert_eq!(json!([config["tags"], config["parent"], config["snaptime"]]), json!(["then", null, null]));
            assert_eq!(config["description"].as_str().unwrap().trim(), "snapshot");
        }
    }
}

#[tokio::test]
async fn zfs_rolls_back_only_to_its_latest_snapshot_but_migrates_them_all() {
    let cluster = crate::direct::scene("storages: [{ id: tank, type: zfspool, size: 1T, nodes: [pve1, pve2] }]");
    ok!(cluster, "POST {QEMU} vmid=100 scsi0=tank:1");
    ok!(cluster, "POST {VM}/snapshot snapname=one");
    ok!(cluster, "POST {VM}/snapshot snapname=two");
    assert_has(&refused!(cluster, "POST {VM}/snapshot/one/rollback"), "'one' is not most recent snapshot");
    assert_has(&refused!(cluster, "POST {VM}/clone newid=101 snapname=one"), "not supported for a snapshot of");
    assert_eq!(
        ok!(cluster, "GET {VM}/migrate")["not_allowed_nodes"]["pve3"],
        json!({ "unavailable_storages": ["tank"] })
    );
    assert_eq!(refused!(cluster, "POST {VM}/migrate target=pve3"), "storage 'tank' is not available on node 'pve3'");
    ok!(cluster, "POST {VM}/migrate target=pve2");
    ok!(cluster, "POST /nodes/pve2/qemu/100/snapshot/two/rollback");
}

#[tokio::test]
async fn a_rollback_forgets_a_pending_disk_and_leaves_its_volume() {
    let cluster = Cluster::with_vm("start=1").await;
    ok!(cluster, "POST {VM}/snapshot snapname=one");
    ok!(cluster, "PUT {VM}/config sata0=local-lvm:1");
    ok!(cluster, "POST {VM}/snapshot/one/rollback");
    assert!(cluster.pending(VM).await.is_empty());
    ok!(cluster, "DELETE {VM}");
    assert_eq!(cluster.volumes("local-lvm").await, ["local-lvm:vm-100-disk-0"]);
}
