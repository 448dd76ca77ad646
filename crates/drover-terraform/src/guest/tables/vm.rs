//! `proxmox_virtual_environment_vm`, but for its drives.

use super::{MOST_MEMORY, cloning, same_id, same_set, same_words, vm_drives};
use crate::schema::Spelling::{Base64, Joined};
use crate::schema::{
    Block, Discovery, Slot, Special, Type, integer, list, number, of, root, several, single, switch, text,
};
use crate::value::Value;

const KEYBOARDS: &str =
    "da de de-ch en-gb en-us es fi fr fr-be fr-ca fr-ch hu is it ja lt mk nl no pl pt pt-br sl sv tr";
const CONTROLLERS: &str = "lsi lsi53c810 virtio-scsi-pci virtio-scsi-single megasas pvscsi";
const SYSTEMS: &str = "l24 l26 other solaris w2k w2k3 w2k8 win7 win8 win10 win11 wvista wxp";
const DISPLAYS: &str = "cirrus none qxl qxl2 qxl3 qxl4 serial0 serial1 serial2 serial3 std virtio virtio-gl vmware";

pub(super) fn schema() -> Block {
    let settings = [
        text("name").or("").to("name").sticky().compared(|_, wanted| wanted.is_zero()),
        switch("acpi").or(true).to("acpi"),
        text("bios").or("seabios").among("ovmf seabios").to("bios"),
        list("boot_order").computed().to("boot.order").spelled(Joined(';')).compared(|_, wanted| wanted.is_zero()),
        text("hotplug").computed().to("hotplug").compared(same_set),
        text("keyboard_layout").or("en-us").among(KEYBOARDS).to("keyboard").always(),
        text("kvm_arguments").or("").to("args").compared(super::same_lines),
        text("machine").or("").to("machine").compared(is_pinned_form),
        switch("on_boot").or(true).to("onboot").absent(false).always(),
        text("scsi_hardware").or("virtio-scsi-pci").among(CONTROLLERS).to("scsihw").always(),
        switch("tablet_device").or(true).to("tablet"),
        of("ipv4_addresses", Type::Text.list().list()).result(),
        of("ipv6_addresses", Type::Text.list().list()).result(),
        list("network_interface_names").result(),
        // In bpg too, what is written here has no effect.
        list("mac_addresses").computed().compared(|_, _| true),
        switch("migrate").or(false),
        switch("reboot").or(false),
        switch("reboot_after_update").or(true),
        switch("stop_on_destroy").or(false),
        switch("purge_on_destroy").or(true),
        switch("delete_unreferenced_disks_on_destroy").or(true),
        integer("timeout_migrate").or(1800),
        integer("timeout_move_disk").or(1800).deprecated("It still bounds the move of a disk."),
        integer("timeout_reboot").or(1800),
        integer("timeout_shutdown_vm").or(1800),
        integer("timeout_start_vm").or(1800),
        integer("timeout_stop_vm").or(300),
    ];
    root(settings)
        .holding([vec![cloning([integer("retries").or(1)])], board(), devices(), vm_drives::blocks()].concat())
}

/// Proxmox pins a Windows VM's machine to the version that it was made with.
fn is_pinned_form(stored: &Value, wanted: &Value) -> bool {
    let (kind, rest) = stored.as_str().split_once(',').unwrap_or((stored.as_str(), ""));
    let (asked, more) = wanted.as_str().split_once(',').unwrap_or((wanted.as_str(), ""));
    rest == more
        && (asked == "q35" && kind.starts_with("pc-q35-")
            || ["", "pc"].contains(&asked) && kind.starts_with("pc-i440fx-"))
}

fn board() -> Vec<Block> {
    let agent = [
        switch("enabled").or(false).to("agent.enabled").always(),
        text("timeout").or("15m"),
        switch("trim").or(false).to("agent.fstrim_cloned_disks"),
        text("type").or("virtio").among("isa virtio").to("agent.type"),
    ];
    let wait = single("wait_for_ip", ["disabled", "ipv4", "ipv6"].map(|name| switch(name).or(false)));
    let sev = [
        text("type").or("std").among("std es snp").to("amd-sev.type").always(),
        switch("allow_smt").or(true).to("amd-sev.allow-smt").only_if(|sev| sev.text("type") == "snp"),
        switch("kernel_hashes").or(false).to("amd-sev.kernel-hashes"),
        switch("no_debug").or(false).to("amd-sev.no-debug"),
        switch("no_key_sharing").or(false).to("amd-sev.no-key-sharing").only_if(|sev| sev.text("type") != "snp"),
    ];
    let cpu = [
        text("affinity").or("").to("affinity"),
        text("architecture").or("").among("aarch64 x86_64").to("arch"),
        integer("cores").or(1).within(1, 2304).to("cores").always(),
        list("flags").to("cpu.flags").spelled(Joined(';')).compared(same_set),
        integer("hotplugged").or(0).within(0, 2304).to("vcpus"),
        number("limit").or(0).within(0, 128).to("cpulimit"),
        switch("numa").or(false).to("numa"),
        integer("sockets").or(1).within(1, 16).to("sockets").always(),
        text("type").or("qemu64").to("cpu.cputype").always(),
        // Proxmox stores no more than 10,000.
        integer("units").computed().within(1, 262_144).to("cpuunits").compared(|stored, wanted| {
            *stored == 10_000.into() && matches!(wanted, Value::Number(units) if *units > 10_000.0)
        }),
    ];
    let memory = [
        integer("dedicated").or(512).within(64, MOST_MEMORY).to("memory.current").always(),
        integer("floating").or(0).within(0, MOST_MEMORY).to("balloon").always(),
        text("hugepages").or("").among("1024 2 any").needing("cpu.numa").to("hugepages"),
        switch("keep_hugepages").or(false).needing("cpu.numa").to("keephugepages"),
        integer("shared").or(0).within(0, MOST_MEMORY).to("ivshmem.size"),
    ];
    let numa = [
        text("device").required().needing("cpu.numa"),
        text("cpus").required().to("{}.cpus"),
        text("hostnodes").to("{}.hostnodes"),
        integer("memory").required().within(64, MOST_MEMORY).to("{}.memory"),
        text("policy")
            .or("preferred")
            .among("bind interleave preferred")
            .to("{}.policy")
            .always()
            .only_if(|it| !it.get("hostnodes").is_zero()),
    ];
    let label = |name, target| text(name).or("").to(target).spelled(Base64);
    let smbios = [
        label("family", "smbios1.family"),
        label("manufacturer", "smbios1.manufacturer"),
        label("product", "smbios1.product"),
        label("serial", "smbios1.serial"),
        label("sku", "smbios1.sku"),
        label("version", "smbios1.version"),
        text("uuid").computed().sticky().to("smbios1.uuid").compared(same_id),
    ];
    let vga = [
        text("clipboard").or("").among("vnc").to("vga.clipboard"),
        integer("memory").or(16).within(4, 512).to("vga.memory"),
        text("type").or("std").among(DISPLAYS).to("vga.type").always(),
    ];
    vec![
        single("agent", agent).holding([wait]),
        single("amd_sev", sev).device("amd-sev", Slot::Inherited),
        single("cpu", cpu),
        single("memory", memory).special(Special::Memory),
        several("numa", 0, numa).device("{}", Slot::Named("device", &["numa"])),
        single("operating_system", [text("type").or("other").among(SYSTEMS).to("ostype").always()]),
        single("smbios", smbios).special(Special::Smbios),
        Block { is_computed: true, ..single("vga", vga) },
    ]
}

fn devices() -> Vec<Block> {
    let card = [
        text("bridge").or("vmbr0").to("net{}.bridge").absent(""),
        switch("disconnected").to("net{}.link_down"),
        switch("enabled").or(true).deprecated("Take the block out, or set `disconnected`."),
        switch("firewall").or(false).to("net{}.firewall"),
        text("mac_address").computed().sticky().to("net{}.macaddr").compared(same_id),
        text("model").or("virtio").among("e1000 e1000e rtl8139 virtio vmxnet3").to("net{}.model").always(),
        integer("mtu").or(0).to("net{}.mtu"),
        integer("queues").or(0).within(0, 64).to("net{}.queues"),
        number("rate_limit").or(0).to("net{}.rate"),
        text("trunks").to("net{}.trunks").compared(same_set),
        integer("vlan_id").or(0).to("net{}.tag"),
    ];
    let audio = [
        text("device").or("intel-hda").among("AC97 ich9-intel-hda intel-hda").to("audio0.device").always(),
        text("driver").or("spice").among("spice").to("audio0.driver").always(),
        switch("enabled").or(true),
    ];
    let pci = [
        text("device").required(),
        text("id").to("{}.host").compared(|stored, wanted| {
            let [stored, wanted] = [stored, wanted].map(|id| id.as_str().to_lowercase().replace("0000:", "").into());
            same_words(&stored, &wanted)
        }),
        text("mapping").to("{}.mapping"),
        text("mdev").to("{}.mdev"),
        switch("pcie").to("{}.pcie"),
        text("rom_file").to("{}.romfile"),
        switch("rombar").to("{}.rombar").absent(true),
        switch("xvga").to("{}.x-vga"),
    ];
    let rng = [
        text("source").required().to("rng{}.source"),
        integer("max_bytes").computed().from(1).to("rng{}.max_bytes").absent(1024),
        integer("period").computed().from(1).to("rng{}.period").absent(1000),
    ];
    let usb = [
        text("host").to("usb{}.host").compared(same_set),
        text("mapping").to("usb{}.mapping"),
        switch("usb3").to("usb{}.usb3"),
    ];
    let share = [
        text("mapping").required().to("virtiofs{}.dirid"),
        text("cache").or("auto").among("auto always metadata never").to("virtiofs{}.cache"),
        switch("direct_io").or(false).to("virtiofs{}.direct-io"),
        switch("expose_acl").or(false).to("virtiofs{}.expose-acl"),
        switch("expose_xattr").or(false).to("virtiofs{}.expose-xattr").only_if(|share| !share.is_on("expose_acl")),
    ];
    let watchdog = [
        text("action").or("none").among("debug none pause poweroff reset shutdown").to("watchdog.action").always(),
        switch("enabled").or(false),
        text("model").or("i6300esb").among("i6300esb ib700").to("watchdog.model").always(),
    ];
    let cards = several("network_device", 32, card).device("net{}", Slot::Position).found(Discovery::Always);
    vec![
        Block { is_attribute: true, ..cards },
        single("audio_device", audio).device("audio0", Slot::Inherited),
        several("hostpci", 16, pci).device("{}", Slot::Named("device", &["hostpci"])),
        several("rng", 0, rng).device("rng{}", Slot::Position),
        several("serial_device", 4, [text("device").or("socket").to("serial{}").absent("")])
            .device("serial{}", Slot::Position),
        several("usb", 0, usb).device("usb{}", Slot::Sought(&["host", "mapping"])),
        several("virtiofs", 8, share).device("virtiofs{}", Slot::Sought(&["mapping"])),
        single("watchdog", watchdog).device("watchdog", Slot::Inherited),
    ]
}
