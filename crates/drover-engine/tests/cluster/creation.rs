//! Guests that are made from nothing, from a container template or from an image.

use drover_plan::Prerequisite;
use drover_sim::Release;
use percent_encoding::percent_decode_str;

use crate::lab::{IMAGE, Lab, fleet, fleet_with};

#[tokio::test]
async fn c18_ssh_keys_arrive_as_written() {
    let lab = Lab::new().await;
    let keys = [
        "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPvvv//777//+++///vvv//777//+++///vvv//777// token:12 345",
        "ssh-rsa AAAAB3NzaC1yc2EAAAADAQABAAAAgQD777//+++///vvv//777//+++///vvv//777//+++///vvv//777//+++///\
         vvv//777//+++///vvv//777//+++///vvv//777//+++///vvv//777//+++///vvv//777//+++///vvv//777//+++///vvv//777//+++/AQ== me@host",
    ];
    let listed = format!("sshkeys: ['{}', '{}']", keys[0], keys[1]);
    for vmid in
        lab.apply(&fleet(&format!("a: {{clone: debian-13, {listed}}}\nb: {{storage: local-lvm, {listed}}}"))).await
    {
        let stored = &lab.config(vmid).await["sshkeys"];
        assert_eq!(percent_decode_str(stored).decode_utf8().unwrap().lines().collect::<Vec<_>>(), keys);
    }
}

#[tokio::test]
async fn a_container_is_unprivileged_and_whole_on_both_releases() {
    for release in [Release::V8, Release::V9] {
        let lab = Lab::of(release).await;
        let wanted = fleet(
            "db: {$CT, password: hunter22, mp0: {size: 512M, mp: /srv}, net0: {bridge: vmbr0, ip: dhcp}, tags: sql}",
        );
        let vmid = lab.apply(&wanted).await[0];
        let config = lab.config(vmid).await;
        assert_eq!(["hostname", "unprivileged", "tags"].map(|key| &config[key]), ["db", "1", "drover-lab;sql"]);
        assert_eq!(config["rootfs"], format!("local-lvm:vm-{vmid}-disk-0,size=4G"));
        assert_eq!(config["mp0"], format!("local-lvm:vm-{vmid}-disk-1,mp=/srv,size=512M"));
        assert!(!config["description"].contains("todo") && lab.is_running(vmid).await);
    }
}

#[tokio::test]
async fn a_warning_of_two_tasks_is_reported_once() {
    let lab = Lab::of(Release::V9).await;
    let report = lab.run(&lab.plan(&fleet("a: {$CT}")).await).await;
    let [warning] = report.guests[0].warnings.as_slice() else { panic!("{report:#?}") };
    assert!(warning.contains("nesting"), "{warning}");
}

#[tokio::test]
async fn a_blank_vm_gets_only_what_is_written() {
    let lab = Lab::new().await;
    let wanted =
        fleet("a: {vmid: 123, state: stopped, storage: local-lvm, bios: ovmf, efidisk0: {efitype: 4m}, virtio0: 8G}");
    lab.apply(&wanted).await;
    let sent: Vec<_> = lab.writes()[0].params.keys().cloned().collect();
    assert_eq!(sent, ["bios", "description", "efidisk0", "name", "virtio0", "vmid"]);
    assert!(lab.config(123).await["virtio0"].ends_with("size=8G") && !lab.is_running(123).await);
}

#[tokio::test]
async fn an_image_becomes_a_boot_disk_that_is_grown_before_the_start() {
    let lab = Lab::new().await;
    let wanted =
        fleet(&format!("a: {{image: '{IMAGE}', storage: local-lvm, scsi0: {{size: 20G}}, scsi1: 1G, ciuser: ops}}"));
    let vmid = lab.apply(&wanted).await[0];
    assert_eq!(lab.verbs(), ["POST qemu", "PUT resize", "PUT config", "POST start", "PUT config"]);
    assert_eq!(lab.writes()[0].params["scsi0"], format!("local-lvm:0,import-from={IMAGE}"));
    let config = lab.config(vmid).await;
    assert!(config["scsi0"].ends_with("size=20G") && config["ide2"].contains("cloudinit"));
    assert_eq!(["boot", "serial0"].map(|key| &config[key]), ["order=scsi0", "socket"]);
}

/// The simulator pretends to download from any host but loopback.
#[tokio::test]
async fn an_image_is_downloaded_once() {
    let lab = Lab::new().await;
    let images = "images: {debian: {url: 'https://me:sesame@example.org/debian.img?token=sesame'}}";
    let wanted = fleet_with(images, "a(1..3): {image: debian, storage: local-lvm}");
    let plan = lab.plan(&wanted).await;
    let [Prerequisite::Download { url, volume, .. }] = plan.prerequisites.as_slice() else { panic!("{plan:#?}") };
    assert_eq!(url, "https://example.org/debian.img");
    assert!(volume.starts_with("shared:import/debian-") && volume.ends_with(".qcow2"), "{volume}");
    assert!(!format!("{plan:?}").contains("sesame"));
    lab.apply(&wanted).await;
    assert_eq!(lab.verbs().iter().filter(|verb| *verb == "POST download-url").count(), 1);
    assert_eq!(lab.plan(&fleet_with(images, "b: {image: debian, storage: local-lvm}")).await.prerequisites, []);
}

#[tokio::test]
async fn a_pasted_config_allocates_and_attaches_no_other_guests_volume() {
    let lab = Lab::new().await;
    lab.call("POST /nodes/pve1/qemu", &[("vmid", "203"), ("scsi0", "local-lvm:4"), ("net0", "virtio,bridge=vmbr0")])
        .await;
    let pasted: Vec<String> = lab.config(203).await.iter().map(|(key, value)| format!("{key}: '{value}'")).collect();
    let vmid = lab.apply(&fleet(&format!("copy: {{node: pve1, {}}}", pasted.join(", ")))).await[0];
    assert_eq!(lab.config(vmid).await["scsi0"], format!("local-lvm:vm-{vmid}-disk-0,size=4G"));
}

#[tokio::test]
async fn guests_go_where_the_least_memory_is_allocated() {
    let lab = Lab::new().await;
    lab.call("POST /nodes/pve1/qemu", &[("vmid", "100"), ("memory", "3072")]).await;
    let plan = lab.plan(&fleet("a(1..5): {memory: 2G}\nb: {node: [pve2, pve3]}")).await;
    let nodes: Vec<_> = plan.guests.iter().map(|guest| guest.node.as_deref().unwrap()).collect();
    assert_eq!(nodes, ["pve2", "pve3", "pve2", "pve3", "pve1", "pve2"]);
}

#[tokio::test]
async fn c20_rights_on_one_pool_are_enough() {
    let mut lab = Lab::new().await;
    lab.call("POST /pools", &[("poolid", "team")]).await;
    let grants = [
        ("/pool/team", "PVEVMAdmin"),
        ("/vms/9000", "PVETemplateUser"),
        ("/storage", "PVEDatastoreUser"),
        ("/sdn", "PVESDNUser"),
    ];
    lab.limit_to(&grants).await;
    for vmid in lab.apply(&fleet("a: {clone: debian-13, pool: team, tags: x}\nb: {$CT, pool: team, tags: x}")).await {
        assert_eq!(lab.row(vmid).await["pool"], "team");
    }
}

#[tokio::test]
async fn a_forbidden_index_tag_is_done_without() {
    let lab = Lab::new().await;
    lab.sim.refuse_next(
        "PUT",
        "/config",
        403,
        "Permission check failed (/, Sys.Modify for modifying tag 'drover-lab')",
        &[],
    );
    let vmid = lab.apply(&fleet("a: {clone: debian-13, name: other, cores: 2}")).await[0];
    let config = lab.config(vmid).await;
    assert_eq!((config.get("tags"), config["cores"].as_str()), (None, "2"));
}
