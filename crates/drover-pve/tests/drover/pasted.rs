//! Guest configs as `qm config` and `pct config` print them: each is pasted, applied, and then needs no change.

use drover_sim::Release;
use serde_json::Value;

use crate::export::lab_of;
use crate::support::{Ended, Lab, OS_TEMPLATE, User, text};

const KEY: &str = "AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g";
const UUID: &str = "0b2c7d0e-58d3-4f0a-9d5e-2c6a7c1f0a11";

fn fleet(config: &str) -> String {
    let lines: String = config.lines().map(|line| format!("    {line}\n")).collect();
    format!("fleet: lab\nguests:\n  pasted:\n    vmid: 300\n    node: pve1\n    state: stopped\n{lines}")
}

/// The guest that a pasted config made.
struct Made {
    apply: Ended,
    config: Value,
}

impl Made {
    async fn by(user: &User, flags: &str, config: &str) -> Self {
        user.write_fleet(&fleet(config));
        let apply = user.run(&format!("apply --yes {flags}")).await.exits(0);
        user.run(&format!("plan --exit-code {flags}")).await.exits(0);
        Self { apply, config: user.run(&format!("show 300 --json {flags}")).await.exits(0).json()["config"].take() }
    }

    async fn vm(config: &str) -> Self {
        Self::by(&User::new(), "--sim", config).await
    }

    async fn container(config: &str) -> Self {
        Self::vm(&format!("ostemplate: {OS_TEMPLATE}\n{config}")).await
    }

    /// On a cluster with an ISO, by the one login that may use a node's own devices.
    async fn by_root(config: &str) -> Self {
        Self::by(&lab_of(Release::V9, "[]").await.user, "", config).await
    }

    #[track_caller]
    fn has(&self, key: &str, part: &str) -> &Self {
        assert!(text(&self.config[key]).contains(part), "no `{part}` in `{key}` of {:#}", self.config);
        self
    }

    #[track_caller]
    fn lacks(&self, part: &str) -> &Self {
        assert!(!self.config.to_string().contains(part), "`{part}` is in {:#}", self.config);
        self
    }

    #[track_caller]
    fn was_told(&self, words: &str) -> &Self {
        assert!(self.apply.stderr.contains(words), "no `{words}` in {}", self.apply);
        self
    }
}

/// A cluster whose guest 300 has the `stored` options, and was adopted by a file with the `pasted` ones.
async fn adopted(kind: &str, stored: &str, pasted: &str) -> Lab {
    let lab = lab_of(Release::V9, &format!("[{{type: {kind}, vmid: 300, node: pve1, config: {{{stored}}}}}]")).await;
    lab.user.write_fleet(&fleet(&format!("type: {kind}\n{pasted}")));
    lab.run("adopt --yes").await.exits(0);
    lab
}

#[tokio::test]
async fn another_spelling_of_what_a_vm_has_is_no_change() {
    let keys = format!("sshkeys: ssh-ed25519%20{KEY}%20a%40b%0A%0A");
    for (stored, same, other) in [
        ("tags: ' '", "tags:  ", "tags: a"),
        ("hostpci0: '0000:03:00,,pcie=1'", "hostpci0: 0000:03:00,pcie=1", "hostpci0: 0000:03:00,,pcie=0"),
        ("hostpci1: '0b:00'", "hostpci1: 0000:0b:00", "hostpci1: 0b:00.0"),
        (
            "net0: 'e1000=02:00:00:00:00:01,bridge=vmbr1'",
            "net0: model=e1000,macaddr=02:00:00:00:00:01,bridge=vmbr1",
            "net0: virtio=02:00:00:00:00:01,bridge=vmbr1",
        ),
        ("cpu: 'host,flags=+aes;-pcid'", "cpu: flags=+aes;-pcid,cputype=host", "cpu: host,flags=+aes"),
        ("args: '-cpu host,kvm=off'", "args: -cpu host,kvm=off", "args: kvm=off,-cpu host"),
        ("scsi1: 'local-lvm:1,backup=no'", "scsi1: local-lvm:vm-300-disk-0,backup=0", "scsi1: {backup: yes}"),
        ("scsi1: 'local-lvm:2'", "scsi1: local-lvm:vm-300-disk-0,size=2097152K", "scsi1: {size: 2252M}"),
        (
            "sata1: 'local:iso/x.iso,media=cdrom'",
            "sata1: local:iso/x.iso,media=cdrom,size=9G",
            "sata1: none,media=cdrom",
        ),
        ("usb0: 'host=1A2B:3C4D'", "usb0: host=1A2B:3C4D", "usb0: host=1A2B:3C4E"),
        ("hotplug: 'disk,network'", "hotplug: network,disk", "hotplug: 0"),
        (&keys, &format!("sshkeys: ssh-ed25519 {KEY} a@b"), &format!("sshkeys: ssh-ed25519%20{KEY}%20a%2540b")),
    ] {
        let lab = adopted("qemu", stored, same).await;
        for (pasted, code) in [(same, 0), (other, 3)] {
            lab.user.write_fleet(&fleet(&format!("type: qemu\nstorage: local-lvm\n{pasted}")));
            lab.run("plan --exit-code").await.exits(code);
        }
    }
}

#[tokio::test]
async fn raw_lines_are_compared_in_order_and_never_written() {
    let stored = "rootfs: 'local-lvm:4', lxc.idmap: [u 0 100000 500, g 0 100000 500], lxc.cap.drop: ''";
    let lab = adopted("lxc", stored, "lxc.idmap: u 0 100000 500\nlxc.cap.drop: \nlxc.idmap: g 0 100000 500").await;
    assert_eq!(lab.run("plan --exit-code").await.exits(0).stderr, "");
    lab.user.write_fleet(&fleet("type: lxc\nlxc.idmap: g 0 100000 500\nlxc.idmap: u 0 100000 500"));
    lab.cluster.record_requests();
    let apply = lab.run("apply --yes").await.exits(0);
    assert!(apply.stderr.contains("/etc/pve/lxc/300.conf on pve1") && lab.writes().is_empty(), "{apply}");
}

#[tokio::test]
async fn a_container_that_lacks_unprivileged_is_privileged() {
    let lab = adopted("lxc", "rootfs: 'local-lvm:4'", "rootfs: local-lvm:vm-300-disk-0,size=4G").await;
    lab.run("plan --exit-code").await.exits(0);
    lab.user.write_fleet(&fleet("type: lxc\nunprivileged: 1"));
    lab.run("plan").await.refuses(2, "unprivileged");
}

#[tokio::test]
async fn printed_notes_are_decoded_and_a_files_leading_lines_are_comments() {
    let made = Made::vm("#owner%3A ops\n#cores%3A 8\ndescription: # B%C3%BCro%0A%0A<b>cores%3A 4</b> #1 {{ x }}").await;
    made.has("description", "# Büro\n\n<b>cores: 4</b> #1 {{ x }}\n\n<!-- drover:").lacks("owner");
    assert_eq!(made.config["cores"], Value::Null);
}

#[tokio::test]
async fn a_section_is_refused_before_anything_is_written() {
    for (header, cause) in
        [("[before-upgrade]", "a snapshot"), ("[PENDING]", "wait for a restart"), ("[special:cloudinit]", "records")]
    {
        let user = User::new();
        user.write_fleet(&fleet(&format!(
            "cores: 2\nparent: before-upgrade\n\n{header}\ncores: 1\nsnaptime: 1730000000"
        )));
        user.run("apply --yes --sim").await.refuses(2, cause);
    }
}

#[tokio::test]
async fn raw_lines_are_printed_in_order_for_adding_by_hand() {
    let config = "rootfs: local-lvm:4\nlxc.idmap: u 0 100000 500\nlxc.cap.drop: \nlxc.idmap: g 0 100000 500";
    let user = User::new();
    user.write_fleet(&fleet(&format!("ostemplate: {OS_TEMPLATE}\n{config}")));
    user.run("apply --yes --sim").await.exits(0);
    let plan = user.run("plan --sim --json").await.exits(0).json();
    let warning =
        plan["diagnostics"].as_array().unwrap().iter().find(|it| it["code"] == "raw-lines").unwrap().to_string();
    let lines = ["lxc.idmap: u 0 100000 500", "lxc.idmap: g 0 100000 500", "lxc.cap.drop:"];
    let [users, groups, _] = lines.map(|line| warning.find(line).unwrap_or_else(|| panic!("no `{line}` in {warning}")));
    assert!(users < groups, "{warning}");
}

#[tokio::test]
async fn blank_values_and_proxmoxs_own_spellings_are_read() {
    Made::vm(&format!(
        "boot:  \ntags:  \ncpu: host,flags=+aes;-pcid\nhotplug: disk,network\n\
         net0: e1000=02:00:00:00:00:01,bridge=vmbr1\nscsi1: local-lvm:vm-210-disk-1,,backup=no,size=1G\n\
         sshkeys: ssh-ed25519%20{KEY}%20a%2540b%0A%0A"
    ))
    .await
    .has("cpu", "flags=+aes;-pcid")
    .has("hotplug", "disk,network")
    .has("net0", "e1000=02:00:00:00:00:01,bridge=vmbr1")
    .has("scsi1", "backup=0")
    .has("sshkeys", &format!("ssh-ed25519%20{KEY}%20a%2540b"));
}

#[tokio::test]
async fn an_old_boot_order_and_a_switch_for_a_list_are_kept() {
    let made = Made::vm("boot: cdn\nbootdisk: virtio0\nhotplug: 0\nvirtio0: local-lvm:vm-210-disk-0,size=4G").await;
    made.has("boot", "cdn").has("bootdisk", "virtio0").has("hotplug", "0");
}

#[tokio::test]
async fn a_volumes_name_gives_a_new_volume_of_its_size() {
    Made::vm(
        "scsi0: shared:210/vm-210-disk-0.raw,size=2T\nscsi1: local-lvm:base-9000-disk-0,size=2252M\n\
         scsi2: shared:9000/base-9000-disk-0.qcow2/210/vm-210-disk-1.qcow2,size=123456K",
    )
    .await
    .has("scsi0", "shared:300/vm-300-disk-")
    .has("scsi0", "size=2T")
    .has("scsi1", "local-lvm:vm-300-disk-0,size=2252M")
    .has("scsi2", "size=123456K")
    .lacks("-210-")
    .lacks("base-");
    Made::container("rootfs: local-lvm:subvol-210-disk-1,size=6G").await.has("rootfs", "vm-300-disk-0,size=6G");
}

#[tokio::test]
async fn a_volume_with_no_size_cannot_be_made() {
    let user = User::new();
    user.write_fleet(&fleet("scsi0: local-lvm:vm-210-disk-0"));
    user.run("apply --yes --sim").await.refuses(2, "size");
}

#[tokio::test]
async fn drives_that_are_not_disks_are_not_allocated() {
    Made::by_root(
        "sata1: local:iso/x.iso,media=cdrom,size=4000K\nide0: local-lvm:vm-210-cloudinit,media=cdrom\n\
         ide2: none,media=cdrom\nscsi3: none,media=cdrom",
    )
    .await
    .has("sata1", "local:iso/x.iso,media=cdrom")
    .has("ide0", "local-lvm:vm-300-cloudinit,media=cdrom")
    .has("ide2", "none,media=cdrom")
    .lacks("-disk-");
}

#[tokio::test]
async fn a_nodes_own_devices_and_free_text_are_passed_on() {
    Made::by_root(
        "args: -cpu 'host,kvm=off'\nhostpci0: 0000:03:00,,pcie=1\nhostpci2: 0b:00\nmachine: q35\n\
         scsi2: /dev/disk/by-id/ata-X,size=976762584K",
    )
    .await
    .has("args", "-cpu 'host,kvm=off'")
    .has("hostpci0", "0000:03:00,pcie=1")
    .has("hostpci2", "0b:00")
    .has("scsi2", "/dev/disk/by-id/ata-X")
    .lacks("vm-300-disk");
    Made::by_root(&format!(
        "ostemplate: {OS_TEMPLATE}\nrootfs: local-lvm:4\nmp0: /tank/a,mp=/a\ndev0: /dev/dri/card0,gid=44\n\
         features: mount=nfs;cifs"
    ))
    .await
    .has("mp0", "/tank/a,mp=/a")
    .has("dev0", "/dev/dri/card0,gid=44")
    .has("features", "mount=nfs;cifs");
}

#[tokio::test]
async fn generated_values_are_not_copied() {
    Made::vm(&format!(
        "cipassword: **********\ndigest: 0123abcd\nmeta: creation-qemu=7.1.0,ctime=1670000000\nparent: before\n\
         smbios1: uuid={UUID}\nsnaptime: 1670000000\nunused0: local-lvm:vm-210-disk-1\nvmgenid: {UUID}"
    ))
    .await
    .has("smbios1", "uuid=")
    .lacks(UUID)
    .lacks("1670000000")
    .lacks("unused0")
    .lacks("cipassword")
    .was_told("`unused0` is ignored");
}

#[tokio::test]
async fn a_privileged_containers_config_does_not_silently_make_an_unprivileged_one() {
    let config = "arch: amd64\nhostname: old\nnet0: name=eth0,bridge=vmbr0,hwaddr=BC:24:11:00:00:01,ip=dhcp,type=veth\n\
                  ostype: debian\nrootfs: local-lvm:vm-210-disk-0,size=8G\nswap: 512";
    Made::container(config).await.has("unprivileged", "1").was_told("unprivileged: false");
}
