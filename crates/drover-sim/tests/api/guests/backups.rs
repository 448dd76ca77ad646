use serde_json::{Value, json};

use super::assert_has;
use crate::support::*;

#[tokio::test]
async fn a_restored_vm_has_the_marks_and_the_identity_of_its_backup() {
    let options = "tags=then description=notes net0=virtio,bridge=vmbr0 scsi0=local-lvm:2 scsi1=local-lvm:1,backup=0";
    let cluster = Cluster::with_vm(options).await;
    let (original, archive) = (cluster.config(VM).await, cluster.back_up(100).await);
    assert_has(ok!(cluster, "GET /nodes/pve1/vzdump/extractconfig volume={archive}").as_str().unwrap(), "tags: then\n");
    ok!(cluster, "POST {QEMU} vmid=101 archive={archive} storage=shared");
    let copy = cluster.config(&format!("{QEMU}/101")).await;
    for key in ["tags", "net0", "smbios1"] {
        assert_eq!(copy[key], original[key]);
    }
    assert_eq!(copy["description"], "notes\nscsi1: local-lvm:vm-100-disk-1,backup=0,size=1G");
    assert_eq!(json!([copy["scsi0"], copy["scsi1"]]), json!(["shared:101/vm-101-disk-0.raw,size=2G", null]));
    ok!(cluster, "POST {QEMU} vmid=102 archive={archive} unique=1");
    assert_ne!(cluster.config(&format!("{QEMU}/102")).await["net0"], original["net0"]);
}

#[tokio::test]
async fn restoring_over_a_vm_takes_force_and_spares_disks_that_the_backup_lacks() {
    let cluster = Cluster::with_vm("tags=then scsi0=local-lvm:2").await;
    let archive = cluster.back_up(100).await;
    ok!(cluster, "PUT {VM}/config tags=now scsi1=local-lvm:1 protection=1");
    assert_has(
        &refused!(cluster, "POST {QEMU} vmid=100 archive={archive}"),
        "unable to restore VM 100 - VM 100 already",
    );
    assert_has(&refused!(cluster, "POST {QEMU} vmid=100 archive={archive} force=1"), "protection mode enabled");
    ok!(cluster, "PUT {VM}/config protection=0");
    ok!(cluster, "POST {QEMU} vmid=100 archive={archive} force=1");
    let config = cluster.config(VM).await;
    assert_eq!(json!([config["tags"], config["unused0"]]), json!(["then", "local-lvm:vm-100-disk-1"]));
}

#[tokio::test]
async fn a_failed_restore_leaves_an_empty_vm_but_no_container() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:2").await;
    let archive = cluster.back_up(100).await;
    cluster.0.fail_next_task("qmrestore", "short read");
    assert_eq!(refused!(cluster, "POST {QEMU} vmid=101 archive={archive}"), "short read");
    assert_eq!(Vec::from_iter(cluster.config(&format!("{QEMU}/101")).await.as_object().unwrap().keys()), ["digest"]);
    assert_eq!(cluster.volumes("local-lvm").await.len(), 1);

    let cluster = Cluster::with_container("").await;
    let archive = cluster.back_up(200).await;
    cluster.0.fail_next_task("vzrestore", "short read");
    refused!(cluster, "POST {LXC} vmid=200 ostemplate={archive} restore=1 force=1 storage=local-lvm");
    assert_eq!(cluster.row(200).await, Value::Null);
    assert!(cluster.volumes("local-lvm").await.is_empty());
}

#[tokio::test]
async fn a_restored_container_gets_new_volumes_on_the_storage_named() {
    let cluster = Cluster::with_container("hostname=db tags=then mp0=local-lvm:1,mp=/data").await;
    let restore = format!("POST {LXC} vmid=201 restore=1 ostemplate={}", cluster.back_up(200).await);
    assert_has(&refused!(cluster, "{restore}"), "storage 'local' does not support container directories");
    ok!(cluster, "{restore} storage=shared memory=64");
    let config = cluster.config(&format!("{LXC}/201")).await;
    let kept = json!([config["hostname"], config["tags"], config["unprivileged"], config["memory"]]);
    assert_eq!(kept, json!(["db", "then", 1, 64]));
    assert_eq!(config["mp0"], "shared:201/vm-201-disk-1.raw,mp=/data,size=1G");
}

#[tokio::test]
async fn a_backup_locks_its_guest() {
    let cluster = Cluster::with_vm("start=1").await;
    let held = cluster.0.hold_next_task("vzdump");
    let backup = cluster.spawn("POST /nodes/pve1/vzdump vmid=100 mode=stop".to_owned());
    held.reached().await;
    assert_eq!(refused!(cluster, "PUT {VM}/config cores=2"), "VM is locked (backup)");
    assert_eq!(refused!(cluster, "POST /nodes/pve1/vzdump vmid=100"), "job errors");
    held.release();
    backup.await.unwrap().unwrap();
    assert_eq!(json!([cluster.row(100).await["status"], cluster.row(100).await["lock"]]), json!(["running", null]));
    assert_eq!(ok!(cluster, "POST /nodes/pve2/vzdump vmid=100"), "OK");
}

#[tokio::test]
async fn a_backups_notes_come_from_a_template() {
    let cluster = Cluster::with_vm("name=db scsi0=local-lvm:2").await;
    let template = r"{{guestname}}\n{{vmid}}\\n@{{node}}";
    ok!(cluster, "POST /nodes/pve1/vzdump vmid=100 storage=local notes-template={template}");
    assert_eq!(ok!(cluster, "GET /nodes/pve1/storage/local/content content=backup")[0]["notes"], "db\n100\\n@pve1");

    let template = r"{{name}}\t";
    assert_has(
        &refused!(cluster, "POST /nodes/pve1/vzdump vmid=100 storage=local notes-template={template}"),
        "variable 'name' at char 4",
    );
}
