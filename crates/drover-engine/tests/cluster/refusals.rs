//! What is refused before any write.

use drover_plan::{Goal, Severity};
use drover_sim::Release;

use crate::lab::{IMAGE, Lab, codes, fleet, fleet_with};

#[tokio::test]
async fn each_foreseeable_fault_of_a_new_guest_is_one_error() {
    let lab = Lab::of(Release::V9).await;
    lab.call("POST /nodes/pve1/qemu", &[("vmid", "100"), ("name", "plain")]).await;
    let small = format!("image: '{IMAGE}', storage: local-lvm, scsi0: {{size: 1G}}");
    let long = format!("description: {}", "x".repeat(8150));
    for (options, code) in [
        ("memroy: 1G", "unknown-option"),
        ("net0: {tag: 5000}", "invalid-value"),
        ("net0: {bridge: vmbr9}", "unknown-bridge"),
        ("node: pve9", "unknown-node"),
        ("scsi0: 8G", "no-storage"),
        ("scsi0: 'lvm:8'", "unknown-storage"),
        ("scsi0: 'local:8'", "storage-content"),
        ("scsi0: {storage: local-lvm}", "missing-size"),
        ("ide2: 'local:iso/none.iso,media=cdrom'", "unknown-file"),
        ("ostemplate: 'local:vztmpl/none.tar.zst', storage: local-lvm", "unknown-file"),
        ("type: lxc, storage: local-lvm", "no-source"),
        ("clone: debian-12", "unknown-template"),
        ("clone: 100", "not-a-template"),
        ("clone: debian-13, type: lxc", "other-type"),
        ("clone: debian-13, scsi0: {size: 1G}", "disk-shrink"),
        ("clone: debian-13, template: true, state: running", "unfit-template"),
        ("hostpci0: {mapping: gpu}, node: pve1", "unknown-mapping"),
        ("ha: {group: none}", "unknown-ha-group"),
        ("node: pve1, ha: {nodes: [pve2]}", "no-node"),
        ("renamed_from: fine", "renamed-twice"),
        (&small, "disk-shrink"),
        ("hostpci0: '01:00.0', node: pve1", "root-only"),
        ("pool: 'a b'", "invalid-pool"),
        ("name: plain", "name-taken"),
        ("sshkeys: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPvvv//777//+++///vvv//7 cut-off", "invalid-value"),
        ("pool: 1abc", "invalid-pool"),
        ("clone: debian-13, boot: [virtio0]", "invalid-value"),
        ("clone: debian-13, balloon: 2G", "invalid-value"),
        ("cores: 2, vcpus: 3", "invalid-value"),
        ("clone: debian-13, scsi0: {import-from: 'local:import/a.qcow2'}", "slot-conflict"),
        ("clone: debian-13, full: false, scsi0: {format: raw}", "cannot-link"),
        ("clone: debian-13, full: false, storage: lvm", "unknown-storage"),
        ("$CT, net0: {name: eth0, bridge: vmbr0}, net1: {name: eth0, bridge: vmbr0}", "slot-conflict"),
        ("force: 1", "action-parameter"),
        (&long, "description-too-long"),
    ] {
        let plan = lab.refusal(&fleet(&format!("a: {{{options}}}\nfine: {{cores: 1}}")), &Goal::apply()).await;
        assert_eq!(codes(&plan), [code], "{options}");
        assert_eq!(plan.diagnostics[0].guests, ["a"]);
    }
}

#[tokio::test]
async fn a_device_of_the_node_needs_a_node() {
    let lab = Lab::new().await;
    assert_eq!(
        codes(&lab.refusal(&fleet("a: {hostpci0: '01:00.0'}"), &Goal::apply()).await),
        ["needs-node", "root-only"]
    );
}

#[tokio::test]
async fn what_cannot_change_is_an_error_and_never_a_replacement() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {$CT, vmid: 100}")).await;
    for (options, code) in
        [("vmid: 101", "fixed-vmid"), ("type: qemu", "fixed-type"), ("unprivileged: 0", "fixed-option")]
    {
        assert_eq!(codes(&lab.refusal(&fleet(&format!("a: {{{options}}}")), &Goal::apply()).await), [code]);
    }
}

#[tokio::test]
async fn all_faults_come_at_once_and_a_shared_one_once() {
    let lab = Lab::new().await;
    let wanted =
        fleet("a(1..3): {cores: many, net0: {bridge: vmbr9}, node: pve1}\nb(1..2): {vmid: 100}\nc_d: {after: e}");
    let plan = lab.refusal(&wanted, &Goal::apply()).await;
    assert_eq!(codes(&plan), ["vmid-twice", "unknown-guest", "invalid-value", "unknown-bridge", "invalid-name"]);
    assert_eq!(plan.diagnostics[2].guests, ["a1", "a2", "a3"]);
}

#[tokio::test]
async fn an_option_of_a_later_release_is_refused() {
    let lab = Lab::of(Release::V8).await;
    assert_eq!(codes(&lab.refusal(&fleet("a: {allow-ksm: 0}"), &Goal::apply()).await), ["not-in-release"]);
}

#[tokio::test]
async fn a_full_range_is_an_error() {
    let lab = Lab::new().await;
    let wanted = fleet_with("vmid_range: 100-101", "a(1..3): {cores: 1}");
    assert_eq!(codes(&lab.refusal(&wanted, &Goal::apply()).await), ["no-free-vmid"]);
}

#[test]
fn with_no_cluster_what_only_a_new_guest_needs_is_a_warning() {
    let problems =
        drover_plan::check(&fleet("a: {type: lxc, cores: many}\nb: {clone: x, scsi0: {ssd: 1}}\nc: {scsi0: {ssd: 1}}"));
    let found: Vec<_> = problems.iter().map(|problem| (problem.code, problem.severity)).collect();
    assert_eq!(
        found,
        [("invalid-value", Severity::Error), ("no-source", Severity::Warning), ("missing-size", Severity::Warning)]
    );
}
