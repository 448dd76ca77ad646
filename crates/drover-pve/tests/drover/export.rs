//! `export`, and the way from an existing cluster to a fleet: `export`, `adopt`, and a plan with no change.

use drover_sim::Release;
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Lab, ONE_VM, SHOP};

const STORAGES: &str = "storages:
  - id: local
    type: dir
    content: [iso, vztmpl]
    files:
      - {name: iso/x.iso, size: 4000K}
      - {name: iso/drover-seed-106-0123abcd.iso, size: 1M}
      - {name: vztmpl/debian-12-standard_12.7-1_amd64.tar.zst, size: 120M}
  - {id: local-lvm, type: lvmthin, content: [images, rootdir]}
  - {id: shared, type: nfs, content: [images, rootdir]}";

/// What years of clicking leave behind.
const GROWN: &str = r##"
  - type: qemu
    vmid: 100
    node: pve1
    pool: team
    running: true
    config:
      name: web
      description: "# Büro {{ x }} {% endraw %}\r\n\n  <b>cores: 4</b> #1 50%25  \n\tend"
      tags: 24.10;drover-fan;prod
      cores: 2
      memory: 2048
      agent: 1,fstrim_cloned_disks=1
      boot: order=scsi0;net0
      scsi0: shared:8,discard=on,mbps_rd=10
      ide2: shared:cloudinit
      net0: virtio,bridge=vmbr0,tag=20
      ipconfig0: ip=192.0.2.5/24,gw=192.0.2.1
      cipassword: hunter2
      sshkeys: ssh-ed25519%20AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g%20a%40b%0A
      smbios1: uuid=0b2c7d0e-58d3-4f0a-9d5e-2c6a7c1f0a11,serial=YWJj,base64=1
      vmgenid: 0b2c7d0e-58d3-4f0a-9d5e-2c6a7c1f0a11
      unused0: local-lvm:1
  - type: qemu
    vmid: 101
    node: pve2
    config:
      name: web
      machine: pc-q35-8.1
      bios: ovmf
      ostype: win11
      efidisk0: local-lvm:1,efitype=4m,pre-enrolled-keys=1
      tpmstate0: local-lvm:1,version=v2.0
      args: -cpu 'host,kvm=off'
      hostpci1: 0b:00,,pcie=1
      usb0: host=1A2B:3C4D
      scsi2: /dev/disk/by-id/ata-X
      sata1: local:iso/x.iso,media=cdrom
      ide0: none,media=cdrom
      net0: e1000,bridge=gone
      protection: 1
  - {type: qemu, vmid: 102, node: pve1, config: {boot: cdn, bootdisk: virtio0, hotplug: 0, virtio0: "local-lvm:2"}}
  - {type: qemu, vmid: 103, node: pve1, config: {name: base, template: 1, scsi0: "local-lvm:3", ciuser: ops}}
  - {type: qemu, vmid: 104, node: pve3, config: {name: "100", description: "a%0A", cores: 1, vcpus: 4, balloon: 4096}}
  - {type: qemu, vmid: 105, node: pve3, config: {name: "null", sshkeys: ssh-rsa%20AAAAcut, ide2: "local-lvm:cloudinit"}}
  - {type: qemu, vmid: 106, node: pve1, config: {name: seeded, ciuser: ops, ide2: "local:iso/drover-seed-106-0123abcd.iso,media=cdrom"}}
  - type: lxc
    vmid: 200
    node: pve1
    running: true
    config:
      hostname: files.example.org
      description: "Privileged.\n"
      arch: amd64
      ostype: debian
      rootfs: local-lvm:8
      mp0: /tank/a,mp=/a
      mp1: shared:4,mp=/b,backup=1
      dev0: /dev/dri/card0,gid=44
      features: mount=nfs;cifs,nesting=1
      nameserver: 192.0.2.1 192.0.2.2
      net0: name=eth0,bridge=vmbr0,ip=dhcp
      lxc.idmap: [u 0 100000 500, g 0 100000 500]
      lxc.cap.drop: ""
  - {type: lxc, vmid: 201, node: pve2, config: {unprivileged: 1, template: 1, rootfs: "local-lvm:2"}}"##;

/// A cluster that has these guests, and `root@pam` as its user.
pub(crate) async fn lab_of(release: Release, guests: &str) -> Lab {
    let scene = format!("format: 1\npools: [{{id: team}}]\n{STORAGES}\nguests: {guests}");
    let mut lab = Lab::of(release, Some(&scene)).await;
    lab.log_in_as_root();
    lab
}

fn keys(file: &Value) -> Vec<&str> {
    file["guests"].as_object().unwrap().keys().map(String::as_str).collect()
}

/// Exports, adopts, and asserts that nothing is left to do. Gives the file.
async fn take_over(lab: &Lab, flags: &str) -> String {
    let file = lab.run(&format!("export {flags}")).await.exits(0).stdout;
    lab.user.write_fleet(&file);
    lab.run("validate").await.exits(0);
    lab.cluster.record_requests();
    lab.run("adopt --yes").await.exits(0);
    for write in lab.writes() {
        let is_mark = |name: &String| ["description", "digest", "tags"].contains(&name.as_str());
        assert!(write.path.ends_with("/config") && write.params.keys().all(is_mark), "{write:#?}");
    }
    lab.cluster.record_requests();
    lab.run("apply --yes").await.exits(0);
    assert_eq!(lab.writes(), [], "{file}");
    assert_eq!(lab.run(&format!("export {flags}")).await.exits(0).stdout, file);
    file
}

#[tokio::test]
async fn a_grown_cluster_is_exported_and_adopted_with_no_change() {
    for (release, flags) in [(Release::V8, ""), (Release::V9, ""), (Release::V9, "--json")] {
        let lab = lab_of(release, GROWN).await;
        let resource = [("sid", "vm:100"), ("max_restart", "3"), ("comment", "ask {{ ops }}")];
        lab.by_hand("POST", "/cluster/ha/resources", &resource).await;
        lab.by_hand("POST", "/cluster/ha/resources", &[("sid", "vm:104"), ("state", "ignored")]).await;
        lab.by_hand("POST", "/nodes/pve1/qemu/103/clone", &[("newid", "107"), ("name", "linked")]).await;
        let file = take_over(&lab, flags).await;
        lab.run("plan --exit-code").await.exits(0);
        assert!(!file.contains("hunter2") && !file.contains("0b2c7d0e"), "{file}");
        if (release, flags) == (Release::V9, "") {
            assert_snapshot!(file);
        }
    }
}

#[tokio::test]
async fn a_pending_change_is_exported_as_made() {
    let lab = lab_of(Release::V9, GROWN).await;
    lab.by_hand("PUT", "/nodes/pve1/qemu/100/config", &[("cores", "4"), ("bios", "ovmf"), ("delete", "agent")]).await;
    lab.by_hand("PUT", "/nodes/pve1/lxc/200/config", &[("mp0", "/tank/b,mp=/a")]).await;
    let file: Value = serde_json::from_str(&take_over(&lab, "100 200 --json").await).unwrap();
    let web = &file["guests"]["web"];
    assert_eq!([&web["cores"], &web["bios"], &web["agent"]], [&json!(4), &json!("ovmf"), &Value::Null]);
    assert_eq!(file["guests"]["files.example.org"]["mp0"], "/tank/b,mp=/a");
}

#[tokio::test]
async fn a_fleets_guests_keep_its_name_and_their_keys() {
    let lab = Lab::applied(SHOP).await;
    lab.by_hand("PUT", &format!("{}/config", lab.path_of("web-1").await), &[("name", "www")]).await;
    lab.by_hand("POST", &format!("{}/clone", lab.path_of("web-2").await), &[("newid", "500"), ("name", "db")]).await;
    let file: Value = serde_json::from_str(&take_over(&lab, "--json").await).unwrap();
    assert_eq!(file["fleet"], "shop");
    assert_eq!(keys(&file), ["db", "db-500", "debian-13", "web-1", "web-2", "web-3"]);
    assert_eq!(keys(&lab.run("export web-* --json").await.exits(0).json()), ["web-1", "web-2", "web-3"]);
}

#[tokio::test]
async fn another_fleets_guests_are_warned_of() {
    let export = Lab::applied(ONE_VM).await.run("export --fleet mine").await.exits(0);
    assert!(export.stdout.starts_with("fleet: mine\n"), "{export}");
    assert!(export.stderr.starts_with("warning: the fleet `mine` cannot adopt guests of `lab`"), "{export}");
}

#[tokio::test]
async fn guests_are_chosen_as_for_any_command() {
    let lab = lab_of(Release::V9, GROWN).await;
    let chosen = lab.run("export tag:prod base 100 se* --json").await.exits(0).json();
    assert_eq!(keys(&chosen), ["base", "seeded", "web"]);
    lab.run("export web").await.refuses(2, "100, 101");
    lab.run("export bse").await.refuses(2, "did you mean `base`?");
    lab.run("export --fleet=").await.refuses(2, "--fleet");
}

#[tokio::test]
async fn a_guest_that_cannot_be_read_is_reported_and_the_rest_is_exported() {
    let guests = "
  - {type: qemu, vmid: 100, node: pve1, config: {name: a, lock: backup}}
  - {type: qemu, vmid: 101, node: pve1, config: {lock: create}}
  - {type: qemu, vmid: 102, node: pve2, config: {name: c}}
  - {type: qemu, vmid: 103, node: pve1, config: {name: d}}";
    let lab = lab_of(Release::V9, guests).await;
    lab.cluster.set_node_online("pve2", false);
    lab.cluster.refuse_next("GET", "/qemu/103/config", 500, "out of order", &[]);
    let export = lab.run("export --json").await.exits(1);
    assert_eq!(keys(&export.json()), ["a"]);
    assert_eq!(
        export.stderr.lines().filter(|line| line.starts_with("error")).collect::<Vec<_>>(),
        [
            "error: guest 101 is left out: it is half made or half removed (lock: create)",
            "error: guest 102 is left out: its node pve2 cannot be reached",
            "error: guest 103 is left out: its config cannot be read: out of order",
        ]
    );
    lab.run("export a").await.exits(0);
}

#[tokio::test]
async fn ha_is_absent_for_a_login_that_may_not_read_it() {
    let lab = Lab::applied(ONE_VM).await;
    lab.by_hand("POST", "/cluster/ha/resources", &[("sid", "vm:200")]).await;
    assert_eq!(lab.run("export app --json").await.exits(0).json()["guests"]["app"]["ha"], true);
    lab.cluster.refuse_next("GET", "/cluster/ha/resources", 403, "Permission check failed (/, Sys.Audit)", &[]);
    let export = lab.run("export app --json").await.exits(0);
    assert_eq!((&export.json()["guests"]["app"]["ha"], export.stderr.as_str()), (&Value::Null, ""));
}

#[tokio::test]
async fn what_ha_holds_is_exported_or_remarked_on() {
    let lab =
        Lab::applied("fleet: lab\nguests: {a: {node: pve2, ha: {nodes: [pve2, pve3]}}, b: {ha: {state: ignored}}}")
            .await;
    let file = lab.run("export a b").await.exits(0).stdout;
    assert!(file.contains("left alone: the HA rule") && file.contains("state: ignored"), "{file}");
}
