//! Drover's own keys and properties, which stand beside Proxmox's.

use drover_schema::OptionSpec;
use serde::Serialize;

/// A key that is drover's, and not Proxmox's.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Key {
    pub name: &'static str,
    pub description: &'static str,
    /// A value, as YAML.
    pub example: &'static str,
}

impl Key {
    pub const fn new(name: &'static str, description: &'static str, example: &'static str) -> Self {
        Self { name, description, example }
    }
}

#[rustfmt::skip]
pub const GUEST_KEYS: &[Key] = &[
    Key::new("after", "Keys, or globs of keys, that must be done before this guest starts", "[db, cache-*]"),
    Key::new("bootstrap", "Steps that are run at least once after its first boot: `run`, `script`, `upload` and `local`", "[{run: apt-get update}]"),
    Key::new("clone", "A guest of this file, else a template by name or VMID", "debian-13"),
    Key::new("connection", "How drover gets into it", "{user: ops, key: ~/.ssh/id_ed25519}"),
    Key::new("each", "A list, or a file of one, that gives one guest for each item", "[ann, bob]"),
    Key::new("extends", "A profile or a list of profiles", "server"),
    Key::new("full", "Whether a clone is a full copy", "true"),
    Key::new("ha", "`true` for the HA manager to look after it, or a map of its options, such as `nodes`", "{nodes: [pve1, pve2]}"),
    Key::new("image", "An entry of `images`, or a volume, that it is made from", "debian"),
    Key::new("node", "A node or a list of nodes; any when left out", "[pve1, pve2]"),
    Key::new("pool", "Its pool, which is created if missing", "shop"),
    Key::new("raw", "Options that drover does not know, sent unchecked", "{newoption: 1}"),
    Key::new("renamed_from", "Its former key", "web-old"),
    Key::new("spread", "A group whose members go on different nodes", "web"),
    Key::new("state", "`running`, `stopped`, or `absent` to destroy it", "stopped"),
    Key::new("storage", "The default storage for new volumes", "local-lvm"),
    Key::new("type", "`qemu` for a VM or `lxc` for a container; inferred where it is clear", "lxc"),
    Key::new("unset", "Options and properties to remove", "[scsi1, net0.tag]"),
    Key::new("user_data", "Cloud-init user data", "{from_file: web.yaml}"),
    Key::new("vmid", "A fixed id", "2001"),
    Key::new("wait", "What is waited for after a start: `address`, `ssh`, `cloud-init` or `port:N`", "{for: ssh, timeout: 10m}"),
];

pub fn is_guest_key(name: &str) -> bool {
    GUEST_KEYS.iter().any(|key| key.name == name)
}

/// The properties that drover adds to those that Proxmox gives this option.
pub fn added_properties(spec: &OptionSpec) -> &'static [Key] {
    const OF_VOLUMES: &[Key] = &[
        Key::new("storage", "The storage that its volume is on", "local-lvm"),
        Key::new("image", "An entry of `images`, as the ISO in a CD-ROM drive", "installer"),
    ];
    if spec.is_volume() { OF_VOLUMES } else { &[] }
}
