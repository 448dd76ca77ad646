use std::collections::BTreeSet;

use drover_sim::Content;

use crate::support::*;

impl Cluster {
    #[track_caller]
    fn content(&self, vmid: u32, slot: &str) -> Content {
        self.0.content_of(vmid, slot).unwrap()
    }

    fn file(&self, volid: &str) -> Content {
        let on_first = self.0.volumes().into_iter().find(|it| it.volid == volid && it.node.as_deref() == Some("pve1"));
        on_first.unwrap().content
    }
}

#[tokio::test]
async fn a_volume_made_again_under_the_same_name_holds_other_data() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1 ide2=none,media=cdrom").await;
    let before = cluster.0.volumes();
    assert_eq!(BTreeSet::from_iter(before.iter().map(|it| it.content.id)).len(), before.len());
    let disk = before.iter().find(|it| it.owner == Some(100)).unwrap();
    assert_eq!((&*disk.volid, disk.node.as_deref(), disk.size), ("local-lvm:vm-100-disk-0", Some("pve1"), 1 << 30));
    assert_eq!(before.iter().find(|it| it.owner == Some(9000)).unwrap().node, None);

    ok!(cluster, "PUT {VM}/unlink idlist=scsi0 force=1");
    ok!(cluster, "PUT {VM}/config scsi0=local-lvm:1");
    assert_ne!(cluster.file(&disk.volid), disk.content);
    for (vmid, slot) in [(100, "scsi1"), (100, "ide2"), (100, "boot"), (101, "scsi0")] {
        assert_eq!((cluster.0.content_of(vmid, slot), cluster.0.write_to(vmid, slot)), (None, None));
    }
}

#[tokio::test]
async fn a_vms_data_survives_every_way_of_moving_it() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1 scsi1=local-lvm:1").await;
    ok!(cluster, "POST {QEMU} vmid=101");
    let data = cluster.0.write_to(100, "scsi1").unwrap();
    for (request, vmid, slot) in [
        ("PUT /nodes/pve1/qemu/100/resize disk=scsi1 size=2G", 100, "scsi1"),
        ("POST /nodes/pve1/qemu/100/move_disk disk=scsi1 storage=shared delete=1", 100, "scsi1"),
        ("POST /nodes/pve1/qemu/100/move_disk disk=scsi1 storage=local-lvm delete=1", 100, "scsi1"),
        ("POST /nodes/pve1/qemu/100/status/start", 100, "scsi1"),
        ("POST /nodes/pve1/qemu/100/migrate target=pve2 online=1 with-local-disks=1", 100, "scsi1"),
        ("POST /nodes/pve2/qemu/100/status/stop", 100, "scsi1"),
        ("PUT /nodes/pve2/qemu/100/config delete=scsi1", 100, "unused0"),
        ("POST /nodes/pve2/qemu/100/migrate target=pve1", 100, "unused0"),
        ("POST /nodes/pve1/qemu/100/move_disk disk=unused0 target-vmid=101 target-disk=virtio0", 101, "virtio0"),
        ("POST /nodes/pve1/qemu/101/template", 101, "virtio0"),
    ] {
        ok!(cluster, "{request}");
        assert_eq!(cluster.content(vmid, slot), data, "{request}");
        assert_eq!(cluster.0.volumes().iter().filter(|it| it.content == data).count(), 1, "{request}");
    }
}

#[tokio::test]
async fn a_containers_data_survives_a_move_and_a_migration() {
    let cluster = Cluster::with_container("mp0=shared:1,mp=/data").await;
    let before = ["rootfs", "mp0"].map(|slot| cluster.content(200, slot));
    ok!(cluster, "POST {CT}/move_volume volume=mp0 storage=local-lvm delete=1");
    ok!(cluster, "POST {CT}/migrate target=pve2");
    assert_eq!(["rootfs", "mp0"].map(|slot| cluster.content(200, slot)), before);
}

#[tokio::test]
async fn a_copy_knows_its_source() {
    let cluster = Cluster::with_container("").await;
    let template = cluster.file(OSTEMPLATE.trim_start_matches("ostemplate="));
    ok!(cluster, "POST {CT}/clone newid=201");
    ok!(cluster, "POST {QEMU} vmid=100 scsi0=local-lvm:0,import-from={IMAGE}");
    ok!(cluster, "POST {QEMU}/9000/clone newid=101");
    ok!(cluster, "POST {QEMU}/9000/clone newid=102 full=1");
    for (copy, source) in [
        (cluster.content(200, "rootfs"), template),
        (cluster.content(201, "rootfs"), cluster.content(200, "rootfs")),
        (cluster.content(100, "scsi0"), cluster.file(IMAGE)),
        (cluster.content(101, "scsi0"), cluster.content(9000, "scsi0")),
        (cluster.content(102, "scsi0"), cluster.content(9000, "scsi0")),
    ] {
        assert!(copy.is_copy_of(source) && copy.id != source.id, "{copy:?} {source:?}");
    }
    assert_ne!(cluster.content(101, "scsi0"), cluster.content(102, "scsi0"));
    assert_eq!(cluster.0.write_to(101, "scsi0").unwrap().copied_from, None);
}

#[tokio::test]
async fn a_snapshot_keeps_the_data_of_its_moment() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1").await;
    let then = cluster.content(100, "scsi0");
    ok!(cluster, "POST {VM}/snapshot snapname=one");
    assert_ne!(cluster.0.write_to(100, "scsi0").unwrap(), then);
    ok!(cluster, "POST {VM}/clone newid=101 snapname=one");
    assert!(cluster.content(101, "scsi0").is_copy_of(then));
    ok!(cluster, "POST {VM}/snapshot/one/rollback");
    assert_eq!(cluster.content(100, "scsi0"), then);
}

#[tokio::test]
async fn snapshots_migrate_with_their_volume() {
    let scene = "format: 1\nstorages: [{id: tank, type: zfspool}]";
    let cluster = Cluster(drover_sim::Simulator::from_scene(scene, Default::default()).unwrap());
    ok!(cluster, "POST {QEMU} vmid=100 scsi0=tank:1");
    let then = cluster.content(100, "scsi0");
    ok!(cluster, "POST {VM}/snapshot snapname=one");
    cluster.0.write_to(100, "scsi0").unwrap();
    ok!(cluster, "POST {VM}/migrate target=pve2");
    ok!(cluster, "POST /nodes/pve2/qemu/100/snapshot/one/rollback");
    assert_eq!(cluster.content(100, "scsi0"), then);
}

#[tokio::test]
async fn a_restore_brings_back_what_the_backup_saved_and_no_more() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1").await;
    let (then, archive) = (cluster.content(100, "scsi0"), cluster.back_up(100).await);
    cluster.0.write_to(100, "scsi0").unwrap();
    ok!(cluster, "POST {QEMU} vmid=100 archive={archive} force=1");
    assert_eq!(cluster.content(100, "scsi0"), then);

    let cluster = Cluster::with_container("mp0=local-lvm:1,mp=/a,backup=1 mp1=local-lvm:1,mp=/b").await;
    let contents = || ["rootfs", "mp0", "mp1"].map(|slot| cluster.content(200, slot));
    let (then, archive) = (contents(), cluster.back_up(200).await);
    ok!(cluster, "POST {LXC} vmid=200 ostemplate={archive} restore=1 force=1 storage=shared");
    assert_eq!(contents()[..2], then[..2]);
    assert_ne!(contents()[2], then[2]);
}
