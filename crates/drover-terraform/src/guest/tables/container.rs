//! `proxmox_virtual_environment_container`.

use drover_schema::DiskSize;

use super::{MOST_MEMORY, cloning, ip_config, same_id, same_keys, same_set, same_words};
use crate::guest::special::is_volume_name;
use crate::schema::Spelling::{Environment, Joined};
use crate::schema::{Block, Discovery, Slot, Special, integer, list, map, number, root, several, single, switch, text};
use crate::value::Value;

const SYSTEMS: &str = "alpine archlinux centos debian devuan fedora gentoo nixos opensuse ubuntu unmanaged";

pub(super) fn schema() -> Block {
    let own = [
        map("environment_variables").to("env").spelled(Environment),
        map("ipv4").result(),
        map("ipv6").result(),
        switch("start_on_boot").or(true).to("onboot").absent(false),
        switch("unprivileged").or(false).to("unprivileged").always(),
        integer("timeout_delete").or(60),
        integer("timeout_start").or(300).deprecated("It still bounds the start."),
        integer("timeout_update").or(1800),
    ];
    root(own).holding([settings(), devices()].concat())
}

fn settings() -> Vec<Block> {
    let console = [
        switch("enabled").or(true).to("console"),
        integer("tty_count").or(2).within(0, 6).to("tty"),
        text("type").or("tty").among("console shell tty").to("cmode"),
    ];
    let cpu = [
        text("architecture").or("amd64").among("amd64 arm64 armhf i386").to("arch").always(),
        integer("cores").or(1).within(1, 128).to("cores").always(),
        number("limit").or(0).within(0, 8192).to("cpulimit"),
        integer("units").computed().within(1, 500_000).to("cpuunits"),
    ];
    let features = [
        switch("fuse").or(false).to("features.fuse"),
        switch("keyctl").or(false).to("features.keyctl"),
        switch("mknod").or(false).to("features.mknod"),
        list("mount").to("features.mount").spelled(Joined(';')).compared(same_set),
        switch("nesting").or(false).to("features.nesting"),
    ];
    let memory = [
        integer("dedicated").or(512).within(16, MOST_MEMORY).to("memory").always(),
        integer("swap").or(0).within(0, MOST_MEMORY).to("swap").always(),
    ];
    let system = [
        // Proxmox does not say what an imported container was made from.
        text("template_file_id").required().compared(|stored, _| stored.is_zero()),
        text("type").or("unmanaged").among(SYSTEMS).to("ostype").always(),
    ];
    let dns = [
        text("domain").or("").to("searchdomain").compared(same_words),
        text("server").or("").deprecated("Use `servers`.").compared(same_words),
        list("servers").compared(same_words),
    ];
    let initialization = [
        text("entrypoint").or("").to("entrypoint"),
        text("hostname").or("").sticky().to("hostname").compared(|_, wanted| wanted.is_zero()),
    ];
    let account = [list("keys").compared(same_keys), text("password").sensitive().or("")];
    let addresses = ip_config(10, [["net{}.ip", "net{}.gw"], ["net{}.ip6", "net{}.gw6"]]);
    let ids = [
        text("type").required().among("uid gid"),
        integer("container_id").required().from(0),
        integer("host_id").required().from(0),
        integer("size").required().from(1),
    ];
    vec![
        cloning([]),
        single("console", console),
        single("cpu", cpu),
        single("features", features),
        single("memory", memory),
        single("operating_system", system).found(Discovery::OnImport),
        single("initialization", initialization).holding([
            single("dns", dns).special(Special::Dns),
            Block { slot: Slot::OfInterface, ..addresses },
            single("user_account", account),
        ]),
        several("idmap", 0, ids),
        single("wait_for_ip", ["ipv4", "ipv6"].map(|name| switch(name).or(false))),
    ]
}

fn devices() -> Vec<Block> {
    let disk = [
        text("datastore_id").or("local"),
        integer("size").or(4).from(0).sticky(),
        text("path_in_datastore").result(),
        switch("acl").or(false).to("rootfs.acl"),
        list("mount_options").to("rootfs.mountoptions").spelled(Joined(';')).compared(same_set),
        switch("quota").or(false).to("rootfs.quota"),
        switch("replicate").or(false),
    ];
    let mount = [
        text("path")
            .required()
            .to("mp{}.mp")
            .compared(|stored, wanted| stored.as_str().trim_matches('/') == wanted.as_str().trim_matches('/')),
        text("volume").required().compared(is_on_storage),
        text("size").or("").sticky().compared(|stored, wanted| {
            wanted.is_zero()
                || DiskSize::parse(wanted.as_str()).is_some_and(|size| DiskSize::parse(stored.as_str()) == Some(size))
        }),
        text("path_in_datastore").result(),
        switch("acl").or(false).to("mp{}.acl"),
        switch("backup").or(false).to("mp{}.backup"),
        list("mount_options").to("mp{}.mountoptions").spelled(Joined(';')).compared(same_set),
        switch("quota").or(false).to("mp{}.quota"),
        switch("read_only").or(false).to("mp{}.ro"),
        switch("replicate").or(true).to("mp{}.replicate"),
        switch("shared").or(false).to("mp{}.shared"),
    ];
    let card = [
        text("name").required().to("net{}.name"),
        text("bridge").or("vmbr0").to("net{}.bridge").absent(""),
        switch("enabled").or(true),
        switch("firewall").or(false).to("net{}.firewall"),
        switch("host_managed").or(false).to("net{}.host-managed"),
        text("mac_address").computed().sticky().to("net{}.hwaddr").compared(same_id),
        integer("mtu").or(0).to("net{}.mtu"),
        number("rate_limit").or(0).to("net{}.rate"),
        integer("vlan_id").or(0).to("net{}.tag"),
    ];
    let device = [
        text("path").required().to("dev{}.path"),
        switch("deny_write").or(false).to("dev{}.deny-write"),
        integer("gid").from(0).to("dev{}.gid"),
        text("mode").or("0660").to("dev{}.mode"),
        integer("uid").from(0).to("dev{}.uid"),
    ];
    vec![
        single("disk", disk).special(Special::RootDisk).found(Discovery::OnImport),
        several("mount_point", 256, mount).device("mp{}", Slot::Sought(&["path"])).special(Special::Mount),
        several("network_interface", 10, card).device("net{}", Slot::Sought(&["name"])),
        several("device_passthrough", 128, device).device("dev{}", Slot::Sought(&["path"])),
    ]
}

/// `local-lvm`, or `local-lvm:8`, asks for any volume there.
fn is_on_storage(stored: &Value, wanted: &Value) -> bool {
    let [storage, asked] = [stored, wanted].map(|it| it.as_str().split(':').next());
    is_volume_name(stored.as_str()) && !is_volume_name(wanted.as_str()) && storage == asked
}
