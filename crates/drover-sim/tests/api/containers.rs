//! A container from creation to destruction, and where it differs from a VM.

use drover_sim::Release;
use serde_json::Value;

use crate::support::*;

#[tokio::test]
async fn create_fills_in_defaults_and_keeps_no_secret() {
    let cluster =
        Cluster::with_container("mp0=shared:2,mp=/srv net0=name=eth0,bridge=vmbr0 password=hunter2 description=db")
            .await;
    let config = cluster.config(CT).await;
    assert_eq!(config["rootfs"], "local-lvm:vm-200-disk-0,size=8G");
    assert_eq!(config["mp0"], "shared:200/vm-200-disk-0.raw,mp=/srv,size=2G");
    assert_eq!(
        (&config["hostname"], &config["ostype"], &config["memory"]),
        (&"CT200".into(), &"debian".into(), &512.into())
    );
    assert_eq!(config["description"], "db\n");
    let card = config["net0"].as_str().unwrap();
    assert!(card.starts_with("name=eth0,bridge=vmbr0,hwaddr=BC:24:11:") && card.ends_with(",type=veth"), "{card}");
    assert!(config.get("password").or(config.get("ostemplate")).is_none());
}

#[tokio::test]
async fn release_9_makes_it_unprivileged_and_warns_about_nesting() {
    for (release, features, unprivileged, status) in [
        (Release::V8, "", Value::Null, "OK"),
        (Release::V9, "", 1.into(), "WARNINGS: 1"),
        (Release::V9, "features=nesting=1", 1.into(), "OK"),
    ] {
        let cluster = Cluster::of(release);
        let upid = ok!(cluster, "POST {LXC} vmid=200 {OSTEMPLATE} storage=local-lvm {features}");
        assert_eq!(cluster.exit_status(&upid).await, status);
        assert_eq!(cluster.config(CT).await["unprivileged"], unprivileged);
    }
}

#[tokio::test]
async fn a_refused_create_leaves_nothing() {
    let cluster = Cluster::new();
    for (options, reason) in [
        (OSTEMPLATE.to_owned(), "storage 'local' does not support container directories"),
        (format!("{OSTEMPLATE} mp0=local-lvm:1,mp=/a"), "mount points configured, but 'rootfs' not set - aborting"),
        (format!("{OSTEMPLATE} storage=shared password=abc"), "value must be at least 5 characters long"),
        (
            "ostemplate=local:vztmpl/a.tar.gz storage=local-lvm".to_owned(),
            "volume 'local:vztmpl/a.tar.gz' does not exist",
        ),
        ("storage=local-lvm".to_owned(), "ostemplate: property is missing and it is not optional"),
    ] {
        let refusal = refused!(cluster, "POST {LXC} vmid=200 {options}");
        assert!(refusal.ends_with(reason), "{options}: {refusal}");
    }
    assert_eq!(cluster.vmids().await, ["9000"]);
    assert!(cluster.volumes("local-lvm").await.is_empty());
}

#[tokio::test]
async fn power_calls_refuse_the_state_that_it_is_in() {
    let cluster = Cluster::with_container("").await;
    assert_eq!(refused!(cluster, "POST {CT}/status/stop"), "CT 200 not running");
    assert_eq!(refused!(cluster, "POST {CT}/status/shutdown"), "CT 200 not running");
    ok!(cluster, "POST {CT}/status/start");
    assert_eq!(refused!(cluster, "POST {CT}/status/start"), "CT 200 already running");
    assert_eq!(refused!(cluster, "DELETE {CT}"), "unable to destroy CT 200 - container is running");
    ok!(cluster, "DELETE {CT} force=1");
    assert_eq!(cluster.vmids().await, ["9000"]);
    assert!(cluster.volumes("local-lvm").await.is_empty());
}

#[tokio::test]
async fn some_changes_wait_for_a_reboot() {
    let cluster = Cluster::with_container("mp0=local-lvm:1,mp=/a start=1").await;
    ok!(cluster, "PUT {CT}/config memory=1024 mp1=local-lvm:2,mp=/b nameserver=192.0.2.1,192.0.2.2 delete=mp0");
    assert_eq!(cluster.pending(CT).await, ["mp0", "nameserver"]);
    assert_eq!(cluster.config(CT).await["mp1"], "local-lvm:vm-200-disk-2,mp=/b,size=2G");
    ok!(cluster, "POST {CT}/status/reboot");
    let config = cluster.config(CT).await;
    assert_eq!(config["nameserver"], "192.0.2.1 192.0.2.2");
    assert_eq!(config["unused0"], "local-lvm:vm-200-disk-1");
    ok!(cluster, "PUT {CT}/config delete=unused0");
    assert_eq!(cluster.volumes("local-lvm").await, ["local-lvm:vm-200-disk-0", "local-lvm:vm-200-disk-2"]);
}

#[tokio::test]
async fn a_refused_update_writes_nothing() {
    let cluster = Cluster::with_container("protection=1 start=1").await;
    let before = cluster.config(CT).await;
    for (params, reason) in [
        ("unprivileged=0", "unable to modify read-only option: 'unprivileged'"),
        ("delete=memory", "unable to delete required option 'memory'"),
        ("mp0=local-lvm:1,mp=/a", "can't update CT 200 drive 'mp0' - protection mode enabled"),
        ("digest=ff", "detected modified configuration - file changed by other user? Try again."),
        ("net0=name=eth0,bridge=vmbr7", "net0: unable to hotplug net0: bridge 'vmbr7' does not exist"),
    ] {
        let refusal = refused!(cluster, "PUT {CT}/config cores=2 {params}");
        assert!(refusal.ends_with(reason), "{params}: {refusal}");
    }
    assert_eq!(cluster.config(CT).await, before);
}

#[tokio::test]
async fn a_size_sent_to_rootfs_loses_the_volume() {
    let cluster = Cluster::with_container("").await;
    ok!(cluster, "PUT {CT}/config rootfs=local-lvm:16");
    let config = cluster.config(CT).await;
    assert_eq!((&config["rootfs"], &config["unused0"]), (&"local-lvm:16".into(), &Value::Null));
    ok!(cluster, "DELETE {CT} destroy-unreferenced-disks=1");
    assert!(cluster.volumes("local-lvm").await.is_empty());
}

#[tokio::test]
async fn resizing_to_the_same_size_is_an_error() {
    let cluster = Cluster::with_container("").await;
    ok!(cluster, "PUT {CT}/resize disk=rootfs size=10G");
    assert_eq!(cluster.config(CT).await["rootfs"], "local-lvm:vm-200-disk-0,size=10G");
    assert_eq!(refused!(cluster, "PUT {CT}/resize disk=rootfs size=10G"), "disk is already at specified size");
    assert_eq!(refused!(cluster, "PUT {CT}/resize disk=rootfs size=9G"), "unable to shrink disk size");
}

#[tokio::test]
async fn clones_follow_the_rules_of_their_source() {
    let cluster = Cluster::with_container("net0=name=eth0,bridge=vmbr0 tags=db start=1").await;
    let clone = format!("POST {CT}/clone newid=201");
    assert_eq!(refused!(cluster, "{clone}"), "Full clone of a running container is only possible from a snapshot");
    ok!(cluster, "POST {CT}/status/shutdown");
    assert_eq!(refused!(cluster, "{clone} target=pve2"), "can't clone CT to node 'pve2' (CT uses local storage)");
    ok!(cluster, "{clone} target=pve2 storage=shared hostname=copy");
    let copy = cluster.config("/nodes/pve2/lxc/201").await;
    assert_eq!((&copy["hostname"], &copy["tags"], &copy["lock"]), (&"copy".into(), &"db".into(), &Value::Null));
    assert_ne!(copy["net0"], cluster.config(CT).await["net0"]);

    assert_eq!(ok!(cluster, "POST {CT}/template"), Value::Null);
    ok!(cluster, "POST {CT}/clone newid=202");
    assert_eq!(cluster.volumes("local-lvm").await, ["local-lvm:base-200-disk-0", "local-lvm:vm-202-disk-0"]);
    ok!(cluster, "POST /nodes/pve2/lxc/201/template");
    assert!(refused!(cluster, "POST /nodes/pve2/lxc/201/clone newid=203").starts_with("Linked clone feature for"));
}
