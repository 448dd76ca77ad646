//! Updating a VM: digests, pending changes, and the traps of its drives.

use serde_json::Value;

use crate::support::*;

#[tokio::test]
async fn a_stale_digest_is_refused() {
    let cluster = Cluster::with_vm("start=1").await;
    let digest = cluster.config(VM).await["digest"].as_str().unwrap().to_owned();
    ok!(cluster, "PUT {VM}/config cores=2 digest={digest}");
    for method in ["PUT", "POST"] {
        let refusal = refused!(cluster, "{method} {VM}/config cores=3 digest={digest}");
        assert_eq!(refusal, "checksum mismatch (file change by other user?)");
    }
}

#[tokio::test]
async fn a_change_that_needs_a_restart_waits_for_one() {
    let cluster = Cluster::with_vm("cores=1 vga=std start=1").await;
    ok!(cluster, "POST {VM}/config cores=4 name=web delete=vga");
    assert_eq!(cluster.pending(VM).await, ["cores", "vga"]);
    let (active, shown) = (cluster.config(VM).await, ok!(cluster, "GET {VM}/config"));
    assert_eq!((&active["cores"], &active["name"], &active["vga"]), (&1.into(), &"web".into(), &"std".into()));
    assert_eq!((&shown["cores"], &shown["vga"]), (&4.into(), &Value::Null));

    ok!(cluster, "PUT {VM}/config revert=vga");
    assert_eq!(cluster.pending(VM).await, ["cores"]);
    ok!(cluster, "POST {VM}/status/reboot");
    assert_eq!(cluster.config(VM).await["cores"], 4);
    assert_eq!(cluster.status(VM).await, "running");
}

#[tokio::test]
async fn what_can_be_hot_plugged() {
    let card = "net0=virtio=BC:24:11:00:00:01";
    for (hotplug, change, is_live) in [
        ("1", "scsi1=local-lvm:1".to_owned(), true),
        ("0", "scsi1=local-lvm:1".to_owned(), false),
        ("1", "sata0=local-lvm:1".to_owned(), false),
        ("1", "scsi0=local-lvm:vm-100-disk-0,backup=0".to_owned(), true),
        ("1", "scsi0=local-lvm:vm-100-disk-0,discard=on".to_owned(), false),
        ("0", format!("{card},bridge=vmbr1,tag=5"), true),
        ("0", format!("{card},bridge=vmbr0,queues=2"), false),
        ("1", "net1=virtio,bridge=vmbr0".to_owned(), true),
        ("1", "memory=2048".to_owned(), false),
        ("memory", "memory=2048".to_owned(), true),
        ("1", "balloon=512".to_owned(), true),
        ("1", "balloon=0".to_owned(), false),
        ("1", "agent=1,fstrim_cloned_disks=1".to_owned(), true),
        ("1", "agent=0".to_owned(), false),
        ("0", "ipconfig0=ip=dhcp".to_owned(), true),
    ] {
        let options =
            format!("scsi0=local-lvm:1 {card},bridge=vmbr0 memory=1024 numa=1 agent=1 hotplug={hotplug} start=1");
        let cluster = Cluster::with_vm(&options).await;
        ok!(cluster, "PUT {VM}/config {change}");
        assert_eq!(cluster.pending(VM).await.is_empty(), is_live, "{change} with hotplug={hotplug}");
    }
}

#[tokio::test]
async fn a_failed_hot_plug_is_reported_and_stays_pending() {
    let cluster = Cluster::with_vm("start=1").await;
    let refusal = cluster.send(&format!("PUT {VM}/config net0=virtio,bridge=vmbr7 name=web")).await.unwrap_err();
    assert_eq!((refusal.status, &*refusal.errors["net0"]), (400, "hotplug problem - bridge 'vmbr7' does not exist"));
    assert_eq!(cluster.pending(VM).await, ["net0"]);
    assert_eq!(cluster.config(VM).await["name"], "web");
}

#[tokio::test]
async fn an_update_that_fails_is_left_half_done() {
    let cluster = Cluster::with_vm("vga=std").await;
    let refusal = refused!(cluster, "PUT {VM}/config delete=vga boot=order=scsi0");
    assert_eq!(refusal, "invalid bootorder: device 'scsi0' does not exist'");
    assert_eq!(cluster.pending(VM).await, ["vga"]);
}

#[tokio::test]
async fn a_card_without_a_mac_gets_a_new_one_on_every_write() {
    let cluster = Cluster::with_vm("net0=virtio,bridge=vmbr0").await;
    let before = cluster.config(VM).await;
    ok!(cluster, "PUT {VM}/config net0=virtio,bridge=vmbr0");
    assert_ne!(cluster.config(VM).await["net0"], before["net0"]);
}

#[tokio::test]
async fn a_size_sent_to_a_taken_slot_replaces_the_disk() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:4 protection=1").await;
    ok!(cluster, "PUT {VM}/config scsi0=local-lvm:8");
    let config = cluster.config(VM).await;
    assert_eq!(config["scsi0"], "local-lvm:vm-100-disk-1,size=8G");
    assert_eq!(config["unused0"], "local-lvm:vm-100-disk-0");

    ok!(cluster, "PUT {VM}/config scsi1=local-lvm:vm-100-disk-0,size=99G");
    let config = cluster.config(VM).await;
    assert_eq!((&config["scsi1"], &config["unused0"]), (&"local-lvm:vm-100-disk-0,size=4G".into(), &Value::Null));
}

#[tokio::test]
async fn deleting_detaches_a_disk_and_frees_an_unused_one() {
    let cluster = Cluster::with_vm("scsi0=local-lvm:1 scsi1=local-lvm:1 ide2=local-lvm:cloudinit net0=virtio").await;
    ok!(cluster, "PUT {VM}/config delete=scsi0,ide2");
    assert_eq!(cluster.volumes("local-lvm").await, ["local-lvm:vm-100-disk-0", "local-lvm:vm-100-disk-1"]);
    assert_eq!(cluster.config(VM).await["boot"], "order=net0");
    ok!(cluster, "PUT {VM}/config delete=unused0");
    assert_eq!(cluster.volumes("local-lvm").await, ["local-lvm:vm-100-disk-1"]);
    ok!(cluster, "PUT {VM}/config delete=scsi1 force=1");
    assert!(cluster.volumes("local-lvm").await.is_empty());
}

#[tokio::test]
async fn contradictory_updates_are_refused() {
    let cluster = Cluster::with_vm("").await;
    for (params, reason) in [
        ("", "no options specified"),
        ("cores=2 delete=cores", "at the same time"),
        ("delete=colour", "delete: unknown option 'colour'"),
        ("colour=red", "the schema does not allow additional properties"),
        ("onboot=true", "onboot: type check ('boolean') failed - got 'true'"),
        ("balloon=1024", "balloon value too large (must be smaller than assigned memory)"),
    ] {
        let refusal = refused!(cluster, "PUT {VM}/config {params}");
        assert!(refusal.ends_with(reason), "{params}: {refusal}");
    }
}

#[tokio::test]
async fn background_delay_answers_null_for_a_task_that_ends_in_time() {
    let cluster = Cluster::with_vm("").await;
    assert_eq!(ok!(cluster, "POST {VM}/config cores=2 background_delay=30"), Value::Null);
    assert!(ok!(cluster, "POST {VM}/config cores=3").as_str().unwrap().contains(":qmconfig:100:"));
}

#[tokio::test]
async fn ssh_keys_must_be_encoded_twice_and_are_read_back_encoded() {
    let cluster = Cluster::with_vm("").await;
    let key = format!("ssh-ed25519%20AAAAC3NzaC1lZDI1NTE5AAAAI{}%20ops%0A", "A".repeat(43));
    ok!(cluster, "PUT {VM}/config sshkeys={key}");
    assert_eq!(cluster.config(VM).await["sshkeys"], key);
    assert!(
        refused!(cluster, "PUT {VM}/config sshkeys={}", key.replace("%20", "+")).contains("invalid urlencoded string")
    );
}
