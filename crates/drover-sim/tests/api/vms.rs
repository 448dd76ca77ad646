//! A VM from creation to destruction.

use drover_sim::Release;

use crate::support::*;

#[tokio::test]
async fn create_allocates_drives_and_fills_in_what_was_left_out() {
    let cluster = Cluster::with_vm(&format!(
        "scsi0=local-lvm:0,import-from={IMAGE},discard=on scsi1=shared:1.5,format=qcow2 ide2=local-lvm:cloudinit \
         efidisk0=local-lvm:1,efitype=4m net0=virtio,bridge=vmbr0 cores=2 memory=2048 cipassword=hunter2"
    ))
    .await;
    let config = cluster.config(VM).await;
    assert_eq!(config["efidisk0"], "local-lvm:vm-100-disk-0,efitype=4m,size=4M");
    assert_eq!(config["scsi0"], "local-lvm:vm-100-disk-1,discard=on,size=3G");
    assert_eq!(config["scsi1"], "shared:100/vm-100-disk-0.qcow2,size=1536M");
    assert_eq!(config["ide2"], "local-lvm:vm-100-cloudinit,media=cdrom");
    assert_eq!(config["boot"], "order=scsi0;ide2;net0");
    assert_eq!((&config["cores"], &config["memory"]), (&2.into(), &"2048".into()));
    assert_eq!(config["cipassword"], "**********");
    assert!(config["net0"].as_str().unwrap().starts_with("virtio=BC:24:11:"), "{config}");
    assert!(["meta", "smbios1", "vmgenid", "digest"].iter().all(|key| config[key].is_string()), "{config}");
    assert!(config.get("lock").is_none());
}

#[tokio::test]
async fn create_refuses_bad_drives_and_leaves_nothing() {
    let cluster = Cluster::new();
    for (options, reason) in [
        ("scsi0=local:4".to_owned(), "storage: storage 'local' does not support vm images"),
        ("scsi0=nas:4".to_owned(), "storage 'nas' does not exist"),
        ("ide2=local:iso/a.iso".to_owned(), "explicit 'media=cdrom' is required for iso images"),
        ("cdrom=local:iso/a.iso".to_owned(), "unable to create VM 100 - volume local:iso/a.iso does not exist"),
        (format!("scsi0=local-lvm:8,import-from={IMAGE}"), "use <storage ID>:0,import-from=<source>"),
        ("scsi0=local-lvm:0,import-from=local:iso/a.img".to_owned(), "needs to be 'images' or 'import'"),
        ("scsi0=local-lvm:1 scsi1=local-lvm:1,format=qcow2".to_owned(), "unsupported format 'qcow2'"),
        ("ide0=local-lvm:cloudinit ide2=shared:cloudinit".to_owned(), "already attached at 'ide0'"),
        ("sshkeys=ssh-ed25519%20AAAA".to_owned(), "SSH public key validation error"),
    ] {
        let refusal = refused!(cluster, "POST {QEMU} vmid=100 {options}");
        assert!(refusal.ends_with(reason), "{options}: {refusal}");
    }
    assert_eq!(cluster.vmids().await, ["9000"]);
    assert!(cluster.volumes("local-lvm").await.is_empty());
}

#[tokio::test]
async fn both_types_and_all_nodes_share_one_space_of_ids() {
    let cluster = Cluster::with_container("").await;
    assert_eq!(
        refused!(cluster, "POST /nodes/pve2/qemu vmid=200"),
        "unable to create VM 200 - CT 200 already exists on node 'pve1'"
    );
    assert!(refused!(cluster, "POST {QEMU}/9000/clone newid=200").ends_with("200.conf' failed: File exists"));
    assert!(refused!(cluster, "GET /cluster/nextid vmid=200").ends_with("vmid: VM 200 already exists"));
    assert_eq!(
        refused!(cluster, "GET {QEMU}/200/config"),
        "Configuration file 'nodes/pve1/qemu-server/200.conf' does not exist"
    );
    assert_eq!(ok!(cluster, "GET /cluster/nextid"), "100");
    ok!(cluster, "PUT /cluster/options next-id=lower=200");
    assert_eq!(ok!(cluster, "GET /cluster/nextid"), "201");
}

#[tokio::test]
async fn only_release_9_tidies_the_tags_of_a_new_vm() {
    for (release, stored) in [(Release::V8, "Web,a"), (Release::V9, "a;web")] {
        let cluster = Cluster::of(release);
        ok!(cluster, "POST {QEMU} vmid=100 tags=Web,a");
        assert_eq!(cluster.config(VM).await["tags"], stored);
    }
}

#[tokio::test]
async fn windows_pins_the_machine_version() {
    let cluster = Cluster::with_vm("ostype=win11 machine=q35").await;
    assert_eq!(cluster.config(VM).await["machine"], "pc-q35-10.1");
}

#[tokio::test]
async fn a_linked_clone_gets_a_new_identity_and_holds_its_template() {
    let cluster = Cluster::new();
    ok!(cluster, "POST {QEMU}/9000/clone newid=100 target=pve2");
    let (template, clone) =
        (cluster.config(&format!("{QEMU}/9000")).await, cluster.config("/nodes/pve2/qemu/100").await);
    assert_eq!(clone["scsi0"], "shared:9000/base-9000-disk-0.qcow2/100/vm-100-disk-0.qcow2,size=3G");
    assert_eq!(clone["ide2"], "shared:100/vm-100-cloudinit.qcow2,media=cdrom,size=4M");
    assert_eq!(clone["name"], "Copy-of-VM-debian-13");
    assert_eq!(clone["scsihw"], template["scsihw"]);
    for key in ["net0", "smbios1", "vmgenid", "template"] {
        assert_ne!(clone[key], template[key], "{key}");
    }
    assert!(refused!(cluster, "DELETE {QEMU}/9000").ends_with("is still in use by linked cloned"));
    ok!(cluster, "DELETE /nodes/pve2/qemu/100");
    ok!(cluster, "DELETE {QEMU}/9000");
    assert!(cluster.volumes("shared").await.is_empty());
}

#[tokio::test]
async fn a_full_clone_follows_the_rules_of_its_storage() {
    let cluster = Cluster::new();
    let clone = format!("POST {QEMU}/9000/clone newid=100 storage=local-lvm");
    assert_eq!(refused!(cluster, "{clone}"), "parameter 'storage' not allowed for linked clones");
    assert_eq!(refused!(cluster, "{clone} full=1 target=pve2"), "can't clone to non-shared storage 'local-lvm'");
    ok!(cluster, "{clone} full=1");
    assert_eq!(cluster.config(VM).await["scsi0"], "local-lvm:vm-100-disk-0,size=3G");
    assert_eq!(refused!(cluster, "{clone} full=1"), "unable to create VM 100: config file already exists");
    assert_eq!(
        refused!(cluster, "POST {VM}/clone newid=101 target=pve2"),
        "can't clone VM to node 'pve2' (VM uses local storage)"
    );
    assert!(refused!(cluster, "POST {VM}/clone newid=101 full=0").starts_with("Linked clone feature is not supported"));
}

#[tokio::test]
async fn a_template_has_base_volumes_and_cannot_start() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:4 start=1").await;
    assert_eq!(refused!(cluster, "POST {VM}/template"), "you can't convert a VM to template if VM is running");
    ok!(cluster, "POST {VM}/status/stop");
    ok!(cluster, "POST {VM}/template");
    assert_eq!(cluster.config(VM).await["scsi0"], "local-lvm:base-100-disk-0,size=4G");
    assert_eq!(refused!(cluster, "POST {VM}/status/start"), "you can't start a vm if it's a template");
    ok!(cluster, "POST {VM}/clone newid=101");
    assert_eq!(cluster.volumes("local-lvm").await, ["local-lvm:base-100-disk-0", "local-lvm:vm-101-disk-0"]);
}

#[tokio::test]
async fn a_disk_only_grows() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:4").await;
    ok!(cluster, "PUT {VM}/resize disk=scsi0 size=+1G");
    ok!(cluster, "PUT {VM}/resize disk=scsi0 size=5G");
    assert_eq!(cluster.config(VM).await["scsi0"], "local-lvm:vm-100-disk-0,size=5G");
    assert_eq!(refused!(cluster, "PUT {VM}/resize disk=scsi0 size=20"), "shrinking disks is not supported");
    assert_eq!(refused!(cluster, "PUT {VM}/resize disk=scsi1 size=9G"), "disk 'scsi1' does not exist");
}

#[tokio::test]
async fn power_calls_follow_the_state() {
    let cluster = Cluster::with_vm("acpi=0").await;
    ok!(cluster, "POST {VM}/status/shutdown");
    assert_eq!(refused!(cluster, "POST {VM}/status/reboot"), "VM 100 not running");
    ok!(cluster, "POST {VM}/status/start");
    assert_eq!(refused!(cluster, "POST {VM}/status/start"), "VM 100 already running");
    assert_eq!(refused!(cluster, "DELETE {VM}"), "VM 100 is running - destroy failed");
    assert_eq!(refused!(cluster, "POST {VM}/status/shutdown"), "VM quit/powerdown failed - got timeout");
    assert_eq!(cluster.status(VM).await, "running");
    ok!(cluster, "POST {VM}/status/shutdown forceStop=1");
    assert_eq!(cluster.status(VM).await, "stopped");
}

#[tokio::test]
async fn a_failed_start_does_not_fail_the_create() {
    let cluster = Cluster::with_vm("net0=virtio,bridge=vmbr7 start=1").await;
    assert_eq!(cluster.status(VM).await, "stopped");
    let failed = ok!(cluster, "GET /nodes/pve1/tasks errors=1");
    assert_eq!(column(&failed, "status"), ["start failed: QEMU exited with code 1"]);
    let log = ok!(cluster, "GET /nodes/pve1/tasks/{}/log limit=1", failed[0]["upid"].as_str().unwrap());
    assert_eq!(column(&log, "t"), ["bridge 'vmbr7' does not exist"]);
}

#[tokio::test]
async fn ovmf_without_an_efi_disk_starts_with_a_warning() {
    let cluster = Cluster::with_vm("bios=ovmf").await;
    let upid = ok!(cluster, "POST {VM}/status/start");
    assert_eq!(cluster.exit_status(&upid).await, "WARNINGS: 1");
    assert_eq!(cluster.status(VM).await, "running");
}

#[tokio::test]
async fn destroy_frees_owned_volumes_and_no_others() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:4 scsi1=local-lvm:4").await;
    ok!(cluster, "POST {QEMU} vmid=101 scsi0=local-lvm:4");
    ok!(cluster, "PUT {VM}/config delete=scsi1 scsi2=local-lvm:vm-101-disk-0 protection=1");
    assert_eq!(refused!(cluster, "DELETE {VM}"), "can't remove VM 100 - protection mode enabled");
    ok!(cluster, "PUT {VM}/config protection=0 lock=backup");
    assert_eq!(refused!(cluster, "DELETE {VM}"), "VM is locked (backup)");
    ok!(cluster, "DELETE {VM} skiplock=1");
    assert_eq!(cluster.volumes("local-lvm").await, ["local-lvm:vm-101-disk-0"]);
    assert_eq!(column(&ok!(cluster, "GET {QEMU}"), "name"), ["VM 101", "debian-13"]);
}
