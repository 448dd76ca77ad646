//! A VM's disks, its CD-ROM drive and its cloud-init.

use super::{ip_config, same_keys, same_words};
use crate::schema::Spelling::{Joined, Keys};
use crate::schema::{Attribute, Block, Discovery, Slot, Special, integer, list, several, single, switch, text};
use crate::value::Value;

const BUSES: &[&str] = &["ide", "sata", "scsi", "virtio"];

fn datastore() -> Attribute {
    text("datastore_id").or("local-lvm")
}

fn format() -> Attribute {
    text("file_format").computed().among("qcow2 raw vmdk")
}

fn is_on_bus(disk: &Value, buses: &[&str]) -> bool {
    buses.iter().any(|bus| disk.text("interface").starts_with(bus))
}

pub(super) fn blocks() -> Vec<Block> {
    let limits = [
        ("iops_read", "{}.iops_rd"),
        ("iops_read_burstable", "{}.iops_rd_max"),
        ("iops_write", "{}.iops_wr"),
        ("iops_write_burstable", "{}.iops_wr_max"),
        ("read", "{}.mbps_rd"),
        ("read_burstable", "{}.mbps_rd_max"),
        ("write", "{}.mbps_wr"),
        ("write_burstable", "{}.mbps_wr_max"),
    ];
    let disk = [
        text("interface").required(),
        datastore(),
        format(),
        text("file_id").or(""),
        text("import_from").or(""),
        text("path_in_datastore").computed(),
        integer("size").computed().from(1),
        text("aio").or("io_uring").among("io_uring native threads").to("{}.aio"),
        switch("backup").or(true).to("{}.backup"),
        text("cache").or("none").among("none writethrough writeback unsafe directsync").to("{}.cache"),
        text("discard").or("ignore").to("{}.discard"),
        switch("iothread").or(false).to("{}.iothread").only_if(|disk| !is_on_bus(disk, &["ide", "sata"])),
        integer("queues")
            .or(0)
            .to("{}.queues")
            .only_if(|disk| is_on_bus(disk, &["scsi"]) || !disk.get("queues").is_zero()),
        switch("replicate").or(true).to("{}.replicate"),
        text("serial").or("").to("{}.serial"),
        switch("ssd").or(false).to("{}.ssd").only_if(|disk| !is_on_bus(disk, &["virtio"])),
    ];
    let cdrom = [
        text("interface").or("ide3"),
        text("file_id")
            .or("")
            .compared(|stored, wanted| [stored, wanted].iter().all(|it| ["", "cdrom"].contains(&it.as_str()))),
        switch("enabled").or(false).deprecated("It has no effect. For an empty drive, set `file_id` to \"none\"."),
    ];
    let efi = [
        datastore(),
        format(),
        switch("pre_enrolled_keys").or(false),
        text("type").or("2m").among("2m 4m").to("efidisk0.efitype").always(),
    ];
    let tpm = [datastore(), text("version").or("v2.0").among("v1.2 v2.0").to("tpmstate0.version").always()];
    let disks = several("disk", 31, disk)
        .holding([single("speed", limits.map(|(name, target)| integer(name).or(0).to(target)))]);
    vec![
        disks.device("{}", Slot::Named("interface", BUSES)).special(Special::Disk).found(Discovery::OnImport),
        single("cdrom", cdrom)
            .device("{}", Slot::Named("interface", &["ide", "sata", "scsi"]))
            .special(Special::Cdrom)
            .found(Discovery::OnImport),
        single("efi_disk", efi)
            .device("efidisk0", Slot::Inherited)
            .special(Special::Firmware)
            .found(Discovery::OnImport),
        single("tpm_state", tpm)
            .device("tpmstate0", Slot::Inherited)
            .special(Special::Firmware)
            .found(Discovery::OnImport),
        cloud_init(),
    ]
}

fn cloud_init() -> Block {
    let own = [
        datastore(),
        format(),
        text("interface").or("").sticky().compared(|_, wanted| wanted.is_zero()),
        text("meta_data_file_id").computed().to("cicustom.meta"),
        text("network_data_file_id").computed().to("cicustom.network"),
        text("user_data_file_id").computed().to("cicustom.user"),
        text("vendor_data_file_id").computed().to("cicustom.vendor"),
        text("type").computed().among("configdrive2 nocloud").to("citype"),
        switch("upgrade").computed().to("ciupgrade").absent(true),
    ];
    let dns = [
        text("domain").or("").to("searchdomain").compared(same_words),
        list("servers").to("nameserver").spelled(Joined(' ')).compared(same_words),
    ];
    let account = [
        list("keys").to("sshkeys").spelled(Keys).compared(same_keys),
        // bpg stores Proxmox's mask in the place of the password.
        text("password")
            .sensitive()
            .or("")
            .to("cipassword")
            .compared(|stored, wanted| stored.as_str() == "**********" && !wanted.is_zero()),
        text("username").to("ciuser"),
    ];
    let addresses = ip_config(8, [["ipconfig{}.ip", "ipconfig{}.gw"], ["ipconfig{}.ip6", "ipconfig{}.gw6"]]);
    single("initialization", own).special(Special::CloudInit).holding([
        single("dns", dns),
        Block { slot: Slot::Position, ..addresses },
        single("user_account", account),
    ])
}
