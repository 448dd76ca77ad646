//! `drover init`, on clusters that have little in common.

use std::fs;

use drover_sim::Release;
use insta::assert_snapshot;

use crate::login::stranger;
use crate::support::{Lab, User, text};

const PUBLIC_KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl me@example.org";
const ARCHIVE: &str = "{name: vztmpl/debian-12-standard_12.7-1_amd64.tar.zst, size: 120M}";

fn fleet_file(user: &User) -> String {
    fs::read_to_string(user.path("fleet.yaml")).unwrap()
}

/// On both releases: `init` only reads, and its file has these lines, makes these guests, and then differs no more.
async fn assert_suits(scene: &str, lines: &[&str], guests: &[&str]) {
    for release in [Release::V8, Release::V9] {
        let lab = Lab::of(release, Some(&format!("format: 1\n{scene}"))).await;
        let before = lab.names().await;
        lab.run("init").await.exits(0);
        assert_eq!(lab.writes(), []);
        let file = fleet_file(&lab.user);
        lines.iter().for_each(|line| assert!(file.contains(line), "no `{line}` in\n{file}"));

        lab.run("apply --yes").await.exits(0);
        assert_eq!(lab.names().await.into_iter().filter(|name| !before.contains(name)).collect::<Vec<_>>(), guests);
        lab.run("plan --exit-code").await.exits(0);
    }
}

#[tokio::test]
async fn login_init_and_apply_are_all_that_a_newcomer_types() {
    let lab = stranger().await;
    fs::create_dir(lab.user.path(".ssh")).unwrap();
    fs::write(lab.user.path(".ssh/id_ed25519.pub"), PUBLIC_KEY).unwrap();
    lab.login(&lab.user, &[("DROVER_PASSWORD", lab.server.password())], "--user root@pam --yes").await.exits(0);
    let started = lab.run("init --fleet lab").await.exits(0);
    assert_snapshot!(format!("{started}--- fleet.yaml\n{}", fleet_file(&lab.user)), @r"
    --- stdout
    Wrote fleet.yaml, for the fleet lab:
        first-vm         a VM, cloned from the template debian-13
        first-container  a container, from local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst

    Next: `drover plan` shows what it would create, and `drover apply` creates it.
    --- stderr
    --- fleet.yaml
    # `drover plan` shows what would change, `drover apply` does it, and
    # `drover destroy` removes the guests.
    # Options have Proxmox's own names. `drover explain OPTION` tells of one.
    # `drover images` and `drover nodes` list what else the cluster offers.
    fleet: lab # drover knows its own guests by this name
    cluster: simulated # as `drover login` saved it; any other is refused

    guests:
      first-vm:
        clone: debian-13
        cores: 2
        memory: 2G
        ipconfig0: ip=dhcp
        ciuser: ops
        sshkeys: {from_file: ~/.ssh/id_ed25519.pub}

      first-container:
        type: lxc
        ostemplate: local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst
        rootfs: {storage: shared, size: 4G}
        net0: {name: eth0, bridge: vmbr0, ip: dhcp}
        cores: 1
        memory: 512M
        features: nesting=1 # systemd needs it
        ssh-public-keys: {from_file: ~/.ssh/id_ed25519.pub}
    ");
    lab.run("apply --yes").await.exits(0);
    assert!(text(&lab.config("first-vm").await["sshkeys"]).starts_with("ssh-ed25519"));
}

#[tokio::test]
async fn the_default_cluster() {
    assert_suits("", &["clone: debian-13"], &["first-container", "first-vm"]).await;
}

#[tokio::test]
async fn a_fresh_single_node_downloads_a_disk_image() {
    let scene = "nodes: [{name: pve}]
storages: [{id: local, type: dir, content: [iso, vztmpl, import]}, {id: local-zfs, type: zfspool}]";
    assert_suits(scene, &["image: debian", "storage: local-zfs"], &["first-vm"]).await;
}

#[tokio::test]
async fn with_nowhere_to_put_a_disk_image_it_is_a_container() {
    let scene = "nodes: [{name: pve}]
storages: [{id: local, type: dir, content: [iso, vztmpl, backup]}, {id: local-lvm, type: lvmthin}]";
    assert_suits(scene, &["image: ubuntu", "storage: local-lvm"], &["first-container"]).await;
}

#[tokio::test]
async fn only_a_directory_and_an_unusual_bridge() {
    let scene = format!(
        "nodes: [{{name: pve, bridges: [vmbr7]}}]
storages:
  - id: local
    type: dir
    content: [images, rootdir, vztmpl, import]
    files:
      - {ARCHIVE}
      - {{name: vztmpl/debian-12-turnkey-wordpress_18.0-1_amd64.tar.gz, size: 300M}}
      - {{name: import/noble-server-cloudimg-amd64.qcow2, size: 500M, disk: 4G}}
      - {{name: import/debian-mail-server.qcow2, size: 500M, disk: 4G}}"
    );
    let lines = ["image: local:import/noble", "vztmpl/debian-12-standard", "bridge: vmbr7"];
    assert_suits(&scene, &lines, &["first-container", "first-vm"]).await;
}

#[tokio::test]
async fn the_roomiest_storage_is_passed_over_where_the_template_is_not() {
    let scene = format!(
        "nodes: [{{name: a}}, {{name: b}}]
storages:
  - {{id: local, type: dir, content: [vztmpl], nodes: [a], files: [{ARCHIVE}]}}
  - {{id: big, type: zfspool, size: 8T, nodes: [b]}}
  - {{id: small, type: lvmthin, size: 100G, nodes: [a]}}"
    );
    assert_suits(&scene, &["storage: small"], &["first-container"]).await;
}

#[tokio::test]
async fn a_template_without_cloud_init_is_not_cloned_and_a_taken_name_is_not_used() {
    let scene = "nodes: [{name: pve}]
storages: [{id: disks, type: lvmthin, content: [images]}]
guests:
  - {type: qemu, vmid: 100, node: pve, config: {name: debian-by-hand, template: 1, scsi0: 'disks:8'}}
  - {type: qemu, vmid: 101, node: pve, config: {name: first-vm}}";
    assert_suits(scene, &["state: stopped"], &["first-vm-2"]).await;
}

#[tokio::test]
async fn a_node_that_is_down_is_done_without() {
    let lab = Lab::of(Release::V9, None).await;
    lab.cluster.set_node_online("pve1", false);
    lab.run("init").await.exits(0);
    assert!(lab.run("apply --yes").await.exits(0).stdout.contains("2 created"));
}

#[tokio::test]
async fn where_no_guest_can_be_made_no_file_is_written() {
    let lab = Lab::of(Release::V9, Some("format: 1\nstorages: [{id: local, type: dir, content: [iso]}]")).await;
    assert_snapshot!(lab.run("init").await.exits(2).stderr, @r"
    error: this login can make no guest here; no file was written
     |
     = note: it sees no storage for disks on any node that is up
     = help: `drover nodes` shows the storages that it may use; one needs the content type `images` or `rootdir`
    ");
    assert!(!lab.user.path("fleet.yaml").exists());
}

#[tokio::test]
async fn nothing_is_overwritten_not_even_by_a_race_or_through_a_link() {
    let lab = Lab::new("mine").await;
    lab.run("init --yes").await.refuses(2, "fleet.yaml exists already");
    std::os::unix::fs::symlink("nowhere", lab.user.path("link.yaml")).unwrap();
    lab.run("init -f link.yaml").await.refuses(2, "link.yaml exists already");
    let late = lab.user.path("late.yaml");
    lab.cluster.before_next("GET", "/cluster/resources", async move |_| fs::write(late, "mine").unwrap());
    lab.run("init -f late.yaml").await.refuses(2, "late.yaml exists already");
    assert_eq!([fleet_file(&lab.user), fs::read_to_string(lab.user.path("late.yaml")).unwrap()], ["mine"; 2]);
}

#[tokio::test]
async fn the_fleet_is_named_after_its_folder_unless_that_fleet_exists() {
    let user = User::new();
    fs::create_dir(user.path("Home_Lab")).unwrap();
    let first = user.run("init --sim --json -f Home_Lab/one.yaml").await.exits(0).json();
    user.run("apply --sim --yes -f Home_Lab/one.yaml").await.exits(0);
    let second = user.run("init --sim --json -f Home_Lab/two.yaml").await.exits(0).json();
    assert_eq!([&first["fleet"], &second["fleet"], &second["guests"][0]], ["home-lab", "home-lab-2", "first-vm-2"]);
}
