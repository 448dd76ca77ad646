//! Mistakes that people make, each with all that they are then shown. The snapshots are in `gallery/`.

use insta::{assert_snapshot, with_settings};

use crate::support::{Lab, OS_TEMPLATE};

const IMAGE: &str = "local:import/debian-13-genericcloud-amd64.qcow2";
const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPvvv//777//+++///vvv//777//+++///vvv//777//";

/// The guests of a file, with `;` for a line end and an indent. `$CT` stands for what a container needs.
fn fleet(guests: &str) -> String {
    let guests = guests.replace("$CT", &format!("ostemplate: {OS_TEMPLATE}; storage: local-lvm"));
    let entry = |guest: &str| format!("  {}\n", guest.trim().replace("; ", "\n    "));
    format!("fleet: lab\nguests:\n{}", guests.lines().map(entry).collect::<String>())
}

async fn show(lab: &Lab, name: &str, guests: &str, command: &str) {
    let file = fleet(guests);
    lab.user.write_fleet(&file);
    lab.cluster.record_requests();
    let ended = lab.run(&format!("{command} --yes")).await.exits(2);
    assert_eq!(lab.writes(), [], "{name}");
    with_settings!({snapshot_path => "gallery", prepend_module_to_snapshot => false, omit_expression => true}, {
        assert_snapshot!(name, format!("{file}--- drover {command}\n{}{}", ended.stdout, ended.stderr));
    });
}

#[tokio::test]
async fn slips_in_options() {
    let lab = Lab::new("").await;
    let cut_key = format!("web:; clone: debian-13; sshkeys: {}", &KEY[..50]);
    for (name, guests) in [
        (
            "several_beside_a_bad_template",
            "web:; clone: debian-13; cores: '{{ corse }}'; memroy: 2G; net0: {bridge: vmbr9}",
        ),
        ("several_beside_a_bad_key", "db:; $CT; state: runing; mp0: '{{ disk }}'; swap: much"),
        ("misspelt_option", "web:; clone: debian-13; memroy: 2G"),
        ("misspelt_key_of_drovers", "web:; clone: debian-13; stoarge: local-lvm"),
        ("option_of_another_tool", "web:; clone: debian-13; cpus: 2; ram: 2G; disk: 20G"),
        ("option_of_the_other_type", "db:; $CT; sockets: 2"),
        ("misspelt_property", "web:; clone: debian-13; net0: {bridge: vmbr0, vlan: 20}"),
        ("number_out_of_range", "web:; clone: debian-13; net0: {bridge: vmbr0, tag: 5000}"),
        ("word_for_a_number", "web:; clone: debian-13; cores: two"),
        ("unknown_choice", "web:; ostype: linux; bios: uefi"),
        ("size_with_no_unit", "web:; clone: debian-13; scsi0: {size: 20}"),
        ("memory_in_gigabytes_with_no_unit", "web:; clone: debian-13; memory: 4"),
        ("address_with_no_length", "web:; clone: debian-13; ipconfig0: ip=192.0.2.10,gw=192.0.2.1"),
        ("malformed_mac", "web:; net0: {bridge: vmbr0, macaddr: BC-24-11-00-00-01}"),
        ("key_that_is_no_name", "web_1:; clone: debian-13"),
        ("short_password", "db:; $CT; password: abc"),
        ("password_that_is_a_comment", "db:; $CT; password: #secret"),
        ("path_for_a_key", "web:; clone: debian-13; sshkeys: ~/.ssh/id_ed25519.pub"),
        ("key_cut_off", &cut_key),
        ("mount_point_with_no_path", "db:; $CT; mp0: {size: 10G}"),
        ("parameter_of_a_call", "web:; clone: debian-13; start: true"),
        ("user_data_with_no_header", "web:; clone: debian-13; user_data: 'packages: [nginx]'"),
        ("memory_hotplug_with_no_numa", "web:; memory: 2G; hotplug: [disk, memory]"),
    ] {
        show(&lab, name, guests, "apply").await;
    }
}

#[tokio::test]
async fn slips_in_a_fleet() {
    let lab = Lab::new("").await;
    for (name, guests) in [
        ("one_address_for_a_range", "web-(1..3):; clone: debian-13; ipconfig0: ip=192.0.2.10/24,gw=192.0.2.1"),
        (
            "one_mac_for_two",
            "a:; net0: virtio=BC:24:11:00:00:01,bridge=vmbr0\nb:; net0: virtio=BC:24:11:00:00:01,bridge=vmbr0",
        ),
        ("one_vmid_for_a_range", "web-(1..3):; clone: debian-13; vmid: 200"),
        ("cycle", "web:; after: db\ndb:; after: web"),
        ("after_no_guest", "web:; after: database\ndatabse:; cores: 1"),
        ("unknown_profile", "web:; extends: server"),
        ("undefined_variable", "web:; cores: '{{ cores }}'"),
        ("unset_environment_variable", "db:; $CT; password: {from_env: DB_PASSWORD}"),
        ("two_sources", "db:; $CT; clone: debian-13"),
        ("container_with_no_source", "db:; type: lxc; storage: local-lvm"),
        ("more_to_spread_than_nodes", "etcd-(1..5):; clone: debian-13; spread: etcd"),
        (
            "several_at_once",
            "web:; clone: debian-13; corse: 2; net0: {bridge: vmbr9}; ipconfig0: ip=192.0.2.10/24,gw=192.0.3.1",
        ),
    ] {
        show(&lab, name, guests, "apply").await;
    }
}

#[tokio::test]
async fn what_the_cluster_lacks() {
    let lab = Lab::new("").await;
    lab.by_hand("POST", "/nodes/pve1/qemu", &[("vmid", "100"), ("name", "billing")]).await;
    let (on_local, small) = (
        format!("db:; ostemplate: {OS_TEMPLATE}; storage: local"),
        format!("web:; image: {IMAGE}; storage: local-lvm; scsi0: {{size: 2G}}"),
    );
    for (name, guests) in [
        ("unknown_node", "web:; clone: debian-13; node: pve"),
        ("unknown_bridge", "web:; clone: debian-13; net0: {bridge: br0}"),
        ("unknown_storage", "web:; clone: debian-13; storage: local-zfs"),
        ("storage_that_holds_no_containers", &on_local),
        ("no_storage_named", "web:; scsi0: {size: 20G}"),
        ("format_that_the_storage_lacks", "web:; scsi0: local-lvm:20,format=qcow2"),
        ("unknown_template", "web:; clone: debian-12"),
        ("clone_of_a_plain_guest", "web:; clone: billing"),
        (
            "unknown_container_template",
            "db:; ostemplate: local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst; storage: local-lvm",
        ),
        ("unknown_iso", "web:; ide2: local:iso/debian-13.iso,media=cdrom"),
        ("mapping_of_another_node", "ai:; node: pve1; hostpci0: {mapping: gpu}"),
        ("disk_smaller_than_its_image", &small),
        ("more_cores_than_the_node", "web:; clone: debian-13; cores: 64"),
        ("vmid_of_a_stranger", "web:; clone: debian-13; vmid: 100"),
        ("name_of_a_stranger", "billing:; clone: debian-13"),
        ("bind_mount_with_a_token", "nas:; $CT; node: pve1; mp0: /srv/share,mp=/share"),
        ("feature_with_a_token", "docker:; $CT; features: nesting=1,keyctl=1"),
    ] {
        show(&lab, name, guests, "apply").await;
    }
}

#[tokio::test]
async fn edits_that_cannot_be_made() {
    let lab = Lab::applied(&fleet("web:; clone: debian-13; vmid: 200; node: pve1; scsi0: {size: 20G}\ndb:; $CT; vmid: 201; node: pve1; protection: true")).await;
    for (name, guests, command) in [
        ("shrinking_a_disk", "web:; scsi0: {size: 10G}", "apply"),
        ("changing_the_vmid", "web:; vmid: 300", "apply"),
        ("making_a_container_privileged", "db:; unprivileged: false", "apply"),
        ("iso_in_the_slot_of_a_disk", "web:; scsi0: none,media=cdrom", "apply"),
        ("destroying_a_protected_guest", "db:; protection: true", "destroy"),
        ("misspelt_guest", "web:; cores: 2", "apply wbe"),
    ] {
        show(&lab, name, guests, command).await;
    }
    lab.by_hand("PUT", "/nodes/pve1/qemu/200/config", &[("lock", "backup")]).await;
    show(&lab, "guest_in_a_backup", "web:; cores: 2", "apply").await;
    lab.cluster.set_node_online("pve2", false);
    lab.cluster.set_node_online("pve3", false);
    show(&lab, "no_quorum", "db:; cores: 2", "apply").await;
}

#[tokio::test]
async fn what_the_login_may_not_do() {
    let mut lab = Lab::new("").await;
    lab.by_hand("POST", "/access/users", &[("userid", "ops@pve")]).await;
    let token = lab.by_hand("POST", "/access/users/ops@pve/token/ci", &[("privsep", "0")]).await;
    lab.user.set("DROVER_TOKEN", &format!("ops@pve!ci={}", token["value"].as_str().unwrap()));
    for (path, role) in [("/vms", "PVEVMAdmin"), ("/storage/shared", "PVEDatastoreUser"), ("/sdn", "PVEAuditor")] {
        lab.by_hand("PUT", "/access/acl", &[("path", path), ("roles", role), ("users", "ops@pve")]).await;
    }
    for (name, guests) in [
        ("no_right_to_the_bridge", "web:; clone: debian-13"),
        ("no_right_to_the_storage", "web:; scsi0: local-lvm:20"),
        ("no_right_to_order_the_start", "web:; onboot: true; startup: order=1"),
    ] {
        show(&lab, name, guests, "apply").await;
    }
}
