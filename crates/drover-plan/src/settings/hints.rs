//! What people who come from other tools mean by words that Proxmox does not have.

use drover_schema::GuestKind;

/// The words, and what to write for a VM and for a container.
const OPTIONS: &[(&[&str], &str, &str)] = &[
    (&["cpus", "cpu_count", "num_cpus", "vcpu"], "cores", "cores"),
    (&["ram", "mem"], "memory", "memory"),
    (&["disk", "disks", "disk_size", "size"], "scsi0: {size: 20G}", "rootfs: {size: 20G}"),
    (&["bridge", "network", "nic", "netif"], "net0: {bridge: vmbr0}", "net0: {bridge: vmbr0}"),
    (&["vlan", "vlan_id"], "net0: {tag: 20}", "net0: {tag: 20}"),
    (&["ip", "ip_address", "address"], "ipconfig0: {ip: 192.0.2.10/24}", "net0: {ip: 192.0.2.10/24}"),
    (&["gw", "gateway"], "ipconfig0: {gw: 192.0.2.1}", "net0: {gw: 192.0.2.1}"),
    (&["dns", "nameservers"], "nameserver", "nameserver"),
    (&["ssh_keys", "ssh_key", "pubkey", "sshkeys", "ssh-public-keys"], "sshkeys", "ssh-public-keys"),
    (&["password", "cipassword"], "cipassword", "password"),
    (&["name", "hostname"], "name", "hostname"),
    (&["host", "target_node", "node_name"], "node", "node"),
    (&["id", "vm_id"], "vmid", "vmid"),
];

/// The words, and the properties that they may stand for.
const PROPERTIES: &[(&[&str], &[&str])] = &[
    (&["vlan", "vlan_id", "vlan_tag"], &["tag"]),
    (&["mac", "mac_address", "macaddr", "hwaddr"], &["macaddr", "hwaddr"]),
    (&["gateway"], &["gw"]),
    (&["address", "ip_address"], &["ip"]),
    (&["path", "mountpoint", "mount"], &["mp"]),
    (&["datastore", "datastore_id"], &["storage"]),
];

pub(super) fn option(kind: GuestKind, word: &str) -> Option<&'static str> {
    let (_, vm, container) = OPTIONS.iter().find(|(words, ..)| words.contains(&word))?;
    Some(if kind == GuestKind::Qemu { vm } else { container })
}

pub(super) fn properties(word: &str) -> &'static [&'static str] {
    PROPERTIES.iter().find(|(words, _)| words.contains(&word)).map_or(&[], |(_, properties)| properties)
}

/// Help for a value that was refused.
pub(super) fn value(path: &str, text: &str) -> Option<String> {
    Some(match (path, text.to_lowercase().as_str()) {
        ("memory", _) => {
            let mebibytes = u32::from(text.parse::<u8>().ok()?) << 10;
            format!("a number with no unit counts MiB; for {text}G write `{mebibytes}`")
        }
        ("ostype", "linux" | "debian" | "ubuntu") => "any Linux of today is `l26`".to_owned(),
        ("bios", "uefi" | "efi") => "UEFI is `ovmf`".to_owned(),
        _ => return None,
    })
}
