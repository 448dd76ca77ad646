use std::collections::BTreeSet;

use drover_sim::{Release, Simulator};
use serde_json::{Value, json};

use super::assert_has;
use crate::support::*;

#[tokio::test]
async fn a_paused_vm_counts_as_running_and_refuses_a_shutdown() {
    let cluster = Cluster::with_vm("start=1").await;
    let before = ok!(cluster, "GET {VM}/status/current");
    ok!(cluster, "POST {VM}/status/suspend");
    let paused = ok!(cluster, "GET {VM}/status/current");
    assert_eq!(json!([paused["status"], paused["qmpstatus"]]), json!(["running", "paused"]));
    assert_eq!(cluster.row(100).await["status"], "paused");
    assert_eq!(refused!(cluster, "POST {VM}/status/shutdown"), "VM is paused - cannot shutdown");
    ok!(cluster, "POST {VM}/status/resume");
    ok!(cluster, "POST {VM}/status/reset");
    assert_eq!(ok!(cluster, "GET {VM}/status/current")["pid"], before["pid"]);
    ok!(cluster, "POST {VM}/status/reboot");
    assert_ne!(ok!(cluster, "GET {VM}/status/current")["pid"], before["pid"]);
}

#[tokio::test]
async fn a_hibernated_vm_is_locked_and_wakes_with_its_changes_still_pending() {
    for wake in ["start", "resume"] {
        let cluster = Cluster::with_vm("scsi0=local-lvm:1 start=1").await;
        ok!(cluster, "PUT {VM}/config cores=2");
        ok!(cluster, "POST {VM}/status/suspend todisk=1");
        assert_eq!((cluster.status(VM).await, cluster.volumes("local-lvm").await.len()), (json!("stopped"), 2));
        assert_eq!(refused!(cluster, "PUT {VM}/config name=a"), "VM is locked (suspended)");
        ok!(cluster, "POST {VM}/status/{wake}");
        assert_eq!((cluster.status(VM).await, cluster.volumes("local-lvm").await.len()), (json!("running"), 1));
        assert_eq!(cluster.config(VM).await["lock"], Value::Null);
        assert_eq!(cluster.pending(VM).await, ["cores"]);
    }
}

#[tokio::test]
async fn a_stop_applies_what_was_pending() {
    for (cluster, guest, key) in
        [(Cluster::with_vm("start=1").await, VM, "cores"), (Cluster::with_container("start=1").await, CT, "tty")]
    {
        ok!(cluster, "PUT {guest}/config {key}=3");
        assert_eq!(cluster.pending(guest).await, [key]);
        ok!(cluster, "POST {guest}/status/shutdown");
        assert_eq!(cluster.config(guest).await[key], 3);
    }
}

#[tokio::test]
async fn usb_is_hot_plugged_only_from_machine_version_7_1() {
    for (machine, waiting) in [("pc-i440fx-6.2", 1), ("pc-q35-7.1", 0), ("q35", 0)] {
        let cluster = Cluster::with_vm(&format!("ostype=l26 machine={machine} start=1")).await;
        ok!(cluster, "PUT {VM}/config usb0=spice");
        assert_eq!(cluster.pending(VM).await.len(), waiting, "{machine}");
    }
}

#[tokio::test]
async fn a_boot_order_sent_with_a_new_cd_rom_may_be_lost() {
    let mut orders = BTreeSet::new();
    for seed in 0..16 {
        let mut settings = settings(Release::V9, 0.0);
        settings.seed = seed;
        let cluster = Cluster(Simulator::new(settings));
        ok!(cluster, "POST {QEMU} vmid=100 scsi0=shared:1 scsi1=shared:1");
        ok!(cluster, "PUT {VM}/config boot=order=ide2;scsi1 ide2=none,media=cdrom");
        orders.insert(cluster.config(VM).await["boot"].as_str().unwrap().to_owned());
    }
    assert_eq!(Vec::from_iter(orders), ["order=ide2;scsi1", "order=scsi0;ide2"]);
}

#[tokio::test]
async fn the_cloud_init_image_lags_until_it_is_made_again() {
    let options =
        "name=web ide2=shared:cloudinit ciuser=old net0=virtio,bridge=vmbr0 ipconfig0=ip=192.0.2.9/26 start=1";
    let cluster = Cluster::with_vm(options).await;
    let instance = ok!(cluster, "GET {VM}/cloudinit/dump type=meta");
    ok!(cluster, "PUT {VM}/config ciuser=new cipassword=secret");
    let expected = json!([{ "key": "cipassword", "pending": "**********" }, { "key": "ciuser", "value": "old", "pending": "new" }]);
    assert_eq!(ok!(cluster, "GET {VM}/cloudinit"), expected);
    ok!(cluster, "PUT {VM}/cloudinit");
    assert_eq!(column(&ok!(cluster, "GET {VM}/cloudinit"), "pending"), ["null", "null"]);
    assert_ne!(ok!(cluster, "GET {VM}/cloudinit/dump type=meta"), instance);
    assert_has(ok!(cluster, "GET {VM}/cloudinit/dump type=user").as_str().unwrap(), "fqdn: web\nuser: new\n");
    assert_has(ok!(cluster, "GET {VM}/cloudinit/dump type=network").as_str().unwrap(), "netmask: '255.255.255.192'");
}

#[tokio::test]
async fn each_operation_needs_its_own_privilege() {
    let cluster = Cluster::with_vm("agent=1 scsi0=local-lvm:1 start=1").await;
    let auditor = cluster.connect_with(&[("/", "PVEAuditor")]).await;
    for (request, privilege) in [
        ("POST #/snapshot snapname=one", "VM.Snapshot"),
        ("POST #/migrate target=pve2", "VM.Migrate"),
        ("POST #/move_disk disk=scsi0 storage=shared", "VM.Config.Disk"),
        ("POST #/status/suspend", "VM.PowerMgmt"),
        ("PUT #/cloudinit", "VM.Config.Cloudinit"),
        ("POST #/agent/exec command=true", "VM.GuestAgent.Unrestricted"),
        ("POST /cluster/ha/resources sid=100", "Sys.Console"),
        ("POST /nodes/pve1/vzdump vmid=100", "Datastore.AllocateSpace"),
    ] {
        assert_has(&refused!(auditor, "{}", request.replace('#', VM)), &format!(", {privilege})"));
    }
    ok!(auditor, "POST {VM}/agent/ping");
    let older = Cluster::of(Release::V8).connect_with(&[("/", "PVEAuditor")]).await;
    assert_has(&refused!(older, "POST {QEMU}/9000/agent/ping"), "VM.Monitor");
}

#[tokio::test]
async fn deleting_the_saved_state_ends_a_hibernation() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1 start=1").await;
    ok!(cluster, "POST {VM}/status/suspend todisk=1");
    ok!(cluster, "PUT {VM}/config delete=vmstate");
    let config = cluster.config(VM).await;
    assert_eq!(json!([config["lock"], config["vmstate"], config["runningcpu"]]), json!([null, null, null]));
    assert_eq!(cluster.volumes("local-lvm").await.len(), 1);
}

#[tokio::test]
async fn a_custom_cpu_model_needs_a_privilege_unless_it_stays() {
    for (release, needed) in [(Release::V8, "/nodes, Sys.Audit"), (Release::V9, "/mapping/cpu/other, Mapping.Use")] {
        let cluster = Cluster::of(release);
        ok!(cluster, "POST {QEMU} vmid=100 cpu=custom-mine");
        let admin = cluster.connect_with(&[("/vms", "PVEVMAdmin")]).await;
        ok!(admin, "PUT {VM}/config cpu=custom-mine,hidden=1");
        assert_has(&refused!(admin, "PUT {VM}/config cpu=custom-other"), needed);
    }
}

#[tokio::test]
async fn release_9_creates_with_tags_only_where_any_tag_is_allowed() {
    let cluster = Cluster::new();
    ok!(cluster, "PUT /cluster/options user-tag-access=user-allow=list,user-allow-list=web");
    let admin = cluster.connect_with(&[("/vms", "PVEVMAdmin")]).await;
    let status = admin.wait_for(&ok!(admin, "POST {QEMU} vmid=100 tags=web")).await;
    assert_has(status.as_str().unwrap(), "modifying tag 'HASH(");
}
