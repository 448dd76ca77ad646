//! What differs from one type of storage to the next.

use crate::direct::*;
use crate::support::*;

const CONTENT: &str = "/nodes/pve1/storage/it/content";

fn with_storage(definition: &str) -> Cluster {
    scene(&format!(
        "storages:
  - {{ id: it, {definition} }}
  - id: local
    type: dir
    files:
      - {{ name: vztmpl/debian-12-standard_12.7-1_amd64.tar.zst, size: 120M }}
      - {{ name: import/big.qcow2, size: 2G, disk: 3G }}"
    ))
}

async fn volume_of(cluster: &Cluster, guest: &str, key: &str) -> String {
    cluster.config(guest).await[key].as_str().unwrap().split(',').next().unwrap().to_owned()
}

#[tokio::test]
async fn each_type_names_a_linked_clone_in_its_own_way() {
    for (kind, name, holds_template) in [
        ("dir", "100/base-100-disk-0.raw/101/vm-101-disk-0.qcow2", true),
        ("cifs", "100/base-100-disk-0.raw/101/vm-101-disk-0.qcow2", true),
        ("btrfs", "101/vm-101-disk-0.raw", false),
        ("lvmthin", "vm-101-disk-0", false),
        ("rbd", "base-100-disk-0/vm-101-disk-0", true),
        ("zfspool", "base-100-disk-0/vm-101-disk-0", true),
    ] {
        let cluster = with_storage(&format!("type: {kind}"));
        ok!(cluster, "POST {QEMU} vmid=100 scsi0=it:1");
        ok!(cluster, "POST {VM}/template");
        ok!(cluster, "POST {VM}/clone newid=101");
        assert_eq!(volume_of(&cluster, &format!("{QEMU}/101"), "scsi0").await, format!("it:{name}"));
        assert_eq!(cluster.send(&format!("DELETE {VM}")).await.is_err(), holds_template, "{kind}");
    }
}

#[tokio::test]
async fn plain_lvm_has_no_linked_clones() {
    let cluster = with_storage("type: lvm");
    ok!(cluster, "POST {QEMU} vmid=100 scsi0=it:1");
    ok!(cluster, "POST {VM}/template");
    assert!(refused!(cluster, "POST {VM}/clone newid=101").contains("Linked clone feature is not supported"));
    ok!(cluster, "POST {VM}/clone newid=101 full=1");
}

#[tokio::test]
async fn an_allocated_volume_is_rounded_up_and_can_be_deleted() {
    for (kind, file, kibibytes) in
        [("nfs", "a.qcow2", 1025), ("zfspool", "vm-100-a", 2048), ("rbd", "vm-100-a", 2048), ("lvm", "vm-100-a", 4096)]
    {
        let cluster = with_storage(&format!("type: {kind}"));
        let volume = ok!(cluster, "POST {CONTENT} vmid=100 filename={file} size=1025");
        assert_eq!(ok!(cluster, "GET {CONTENT} vmid=100")[0]["size"], kibibytes * 1024, "{kind}");
        assert!(refused!(cluster, "POST {CONTENT} vmid=100 filename={file} size=1M").contains("exists"));
        refused!(cluster, "POST {CONTENT} vmid=100 filename=odd size=1M");
        ok!(cluster, "DELETE {CONTENT}/{}", volume.as_str().unwrap());
        assert!(cluster.volumes("it").await.is_empty());
    }
}

#[tokio::test]
async fn thick_storage_fills_as_it_is_allocated_and_thin_as_it_is_written() {
    let thick = with_storage("type: lvm, size: 3G");
    assert!(refused!(thick, "POST {QEMU} vmid=100 scsi0=it:2 scsi1=it:2").contains("(256 extents): 512 required"));
    assert_eq!(ok!(thick, "GET /nodes/pve1/storage/it/status")["used"], 0);

    let thin = with_storage("type: lvmthin, size: 3G");
    ok!(thin, "POST {QEMU} vmid=100 scsi0=it:100 scsi1=it:0,import-from=local:import/big.qcow2");
    assert!(refused!(thin, "POST {VM}/clone newid=101").contains("No space left on device"));
}

#[tokio::test]
async fn a_storage_can_be_kept_to_some_nodes() {
    let cluster = with_storage("type: rbd, nodes: [pve2, pve3]");
    assert!(
        refused!(cluster, "POST {QEMU} vmid=100 scsi0=it:1").contains("storage 'it' is not available on node 'pve1'")
    );
    ok!(cluster, "POST /nodes/pve2/qemu vmid=100 scsi0=it:1");
    assert_eq!(column(&ok!(cluster, "GET /nodes/pve3/storage/it/content"), "volid"), ["it:vm-100-disk-0"]);
    assert_eq!(column(&ok!(cluster, "GET /nodes/pve1/storage"), "enabled"), ["0", "1"]);
    assert_eq!(column(&ok!(cluster, "GET /nodes/pve1/storage enabled=1"), "storage"), ["local"]);
    assert_eq!(column(&ok!(cluster, "GET /storage type=rbd"), "nodes"), ["pve2,pve3"]);
}

#[tokio::test]
async fn a_container_on_zfs_gets_a_subvolume() {
    let cluster = with_storage("type: zfspool");
    ok!(cluster, "POST {LXC} vmid=200 {OSTEMPLATE} rootfs=it:2");
    assert_eq!(volume_of(&cluster, CT, "rootfs").await, "it:subvol-200-disk-0");
    ok!(cluster, "POST {CT}/template");
    ok!(cluster, "POST {CT}/clone newid=201");
    assert_eq!(volume_of(&cluster, &format!("{LXC}/201"), "rootfs").await, "it:basevol-200-disk-0/subvol-201-disk-0");
}

#[tokio::test]
async fn a_filter_takes_only_what_its_release_knows() {
    use drover_sim::Release::{V8, V9};
    ok!(Cluster::of(V8), "GET /storage type=glusterfs");
    refused!(Cluster::of(V9), "GET /storage type=glusterfs");
    assert!(refused!(Cluster::new(), "GET /nodes/pve1/storage content=iso,disks").ends_with("content type 'disks'"));
}
