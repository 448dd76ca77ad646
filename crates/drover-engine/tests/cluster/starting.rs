//! Values that Proxmox would store, and then not run the guest with, or not as they were written.

use drover_plan::Goal;

use crate::lab::{Lab, codes, fleet};

#[tokio::test]
async fn an_edit_that_would_keep_a_guest_from_starting_is_refused() {
    let lab = Lab::new().await;
    let wanted = |vm: &str, container: &str| {
        fleet(&format!("a: {{type: qemu, node: pve1, storage: local-lvm, {vm}}}\nb: {{$CT, {container}}}"))
    };
    lab.apply(&wanted("", "")).await;
    for (vm, container, code) in [
        ("hotplug: memory, memory: 2G", "", "would-not-start"),
        ("hotplug: memory, numa: true, memory: 1500", "", "would-not-start"),
        ("hotplug: memory, numa: true, memory: 2G, virtiofs0: media", "", "would-not-start"),
        ("hugepages: 2", "", "would-not-start"),
        ("machine: {viommu: intel}", "", "would-not-start"),
        ("hostpci0: '0b:00,pcie=1'", "", "would-not-start"),
        ("usb0: {usb3: true}", "", "would-not-start"),
        ("ostype: win11, virtiofs0: 'media,expose-acl=1'", "", "would-not-start"),
        ("", "rootfs: {quota: true}", "would-not-start"),
        ("hostpci0: '0b:00', hostpci1: '0b:00'", "", "slot-conflict"),
        ("ide0: cloudinit, ide1: cloudinit", "", "slot-conflict"),
        ("ide2: 'cloudinit,snapshot=1'", "", "invalid-value"),
    ] {
        let mut found = codes(&lab.refusal(&wanted(vm, container), &Goal::apply()).await);
        found.retain(|code| *code != "root-only");
        assert_eq!(found, [code], "{vm}{container}");
    }
}

#[tokio::test]
async fn a_clash_that_is_already_there_does_not_block_other_edits() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[]).await;
    lab.on(100, "PUT /config", &[("hugepages", "2")]).await;
    lab.apply(&fleet("a: {hugepages: 2, onboot: true}")).await;
    assert_eq!(lab.config(100).await["onboot"], "1");
}

#[tokio::test]
async fn a_frozen_vm_and_a_share_of_no_processor_time_settle() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {type: qemu, vmid: 100, freeze: true, state: running}\nb: {$CT, vmid: 101, cpuunits: 0}"))
        .await;
    assert_eq!(lab.on(100, "GET /status/current", &[]).await["qmpstatus"], "paused");
    assert_eq!(lab.config(101).await["cpuunits"], "1");
}

#[tokio::test]
async fn a_device_is_not_removed_for_the_loss_of_its_path_while_the_file_names_it() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {$CT, vmid: 100}")).await;
    lab.on(100, "PUT /config", &[("dev0", "/dev/net/tun")]).await;
    let wanted = fleet("a: {$CT, dev0: {deny-write: false}, unset: [dev0.path]}");
    assert_eq!(codes(&lab.refusal(&wanted, &Goal::apply()).await), ["invalid-value"]);
}
