//! What drover knows about options beyond their syntax. Teaching it another option is adding a name to a row.

use drover_schema::{GuestKind, OptionSpec, Properties, lookup};

use crate::config::Config;
use crate::volume::volume_key;

/// One write to one option of a running guest.
pub(crate) struct Transition<'a> {
    pub(crate) config: &'a Config,
    pub(crate) old: Option<&'a str>,
    /// Empty for a removal.
    pub(crate) new: &'a str,
    /// The properties that differ from those in effect.
    pub(crate) changed: &'a [String],
}

impl Transition<'_> {
    fn hotplugs(&self, feature: &str) -> bool {
        let features = self.config.active("hotplug").unwrap_or("1");
        let features = lookup(GuestKind::Qemu, "hotplug").and_then(|spec| spec.interpret("hotplug", features).ok());
        features.is_some_and(|features| features.get(feature).is_some())
    }

    fn is_removal(&self) -> bool {
        self.new.is_empty()
    }

    fn is_edit(&self) -> bool {
        self.old.is_some() && !self.is_removal()
    }

    fn changes_none_of(&self, properties: &[&str]) -> bool {
        self.is_edit() && !self.changed.iter().any(|name| properties.contains(&name.as_str()))
    }
}

/// What is special about an option. Most have no row: they are readable, and wait for a restart.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    /// Whether a running guest takes the change at once.
    pub(crate) is_live: fn(&Transition) -> bool,
    /// It goes on the cloud-init drive.
    pub(crate) is_cloud_init: bool,
    /// Proxmox never gives its value back.
    pub(crate) is_write_only: bool,
    /// It is set once the guest exists, not in the call that creates it.
    pub(crate) follows_creation: bool,
    /// Leaving it out is the same as giving each property its default.
    pub(crate) absent_means_defaults: bool,
    /// Proxmox refuses to remove it, or drover cannot do without it.
    pub(crate) is_required: bool,
    /// Its properties that Proxmox fills in again when they are taken out.
    pub(crate) drawn_properties: &'static [&'static str],
    /// The type of the mapping that it may name, and the property that does.
    pub(crate) mapping: Option<(&'static str, &'static str)>,
    /// It cannot change once it is set.
    pub(crate) is_fixed: bool,
    /// Its properties that cannot change once it is set.
    pub(crate) fixed_properties: &'static [&'static str],
}

const RESTART: Traits = Traits {
    is_live: |_| false,
    is_cloud_init: false,
    is_write_only: false,
    follows_creation: false,
    absent_means_defaults: false,
    is_required: false,
    drawn_properties: &[],
    mapping: None,
    is_fixed: false,
    fixed_properties: &[],
};
const LIVE: Traits = live_when(|_| true);
const CLOUD_INIT: Traits = Traits { is_cloud_init: true, ..LIVE };

const fn live_when(is_live: fn(&Transition) -> bool) -> Traits {
    Traits { is_live, ..RESTART }
}

/// Options by name, or by a family's name without its number.
type Table = &'static [(&'static [&'static str], Traits)];

const BOTH: Table = &[
    (&["description", "onboot", "startup", "protection", "hookscript", "cpulimit", "cpuunits"], LIVE),
    // Create checks tags against the guest's own path, which a login with rights on a pool alone does not have yet.
    (&["tags"], Traits { follows_creation: true, ..LIVE }),
];

const QEMU: Table = &[
    (&["name"], Traits { is_required: true, ..LIVE }),
    (&["shares", "migrate_downtime", "migrate_speed", "vmstatestorage"], LIVE),
    (&["cicustom", "citype", "ciupgrade", "ciuser", "ipconfig", "nameserver", "searchdomain", "sshkeys"], CLOUD_INIT),
    (&["cipassword"], Traits { is_write_only: true, ..CLOUD_INIT }),
    (&["memory"], live_when(|change| change.hotplugs("memory"))),
    (&["vcpus"], live_when(|change| change.hotplugs("cpu"))),
    (&["tablet"], live_when(|change| change.hotplugs("usb"))),
    (&["usb"], Traits { mapping: Some(("usb", "mapping")), ..live_when(usb_is_live) }),
    (&["hostpci"], Traits { mapping: Some(("pci", "mapping")), ..RESTART }),
    (&["virtiofs"], Traits { mapping: Some(("dir", "dirid")), ..RESTART }),
    (&["balloon"], live_when(|change| (change.old == Some("0")) == (change.new == "0"))),
    (&["hotplug"], live_when(hotplug_is_live)),
    (&["agent"], Traits { absent_means_defaults: true, ..live_when(agent_is_live) }),
    (&["spice_enhancements"], Traits { absent_means_defaults: true, ..RESTART }),
    (&["net"], Traits { drawn_properties: &["macaddr"], ..live_when(card_is_live) }),
    (&["scsi", "virtio"], live_when(|change| drive_is_live(change) || !change.is_edit() && change.hotplugs("disk"))),
    (&["ide", "sata"], live_when(drive_is_live)),
    (&["efidisk0"], Traits { fixed_properties: &["efitype", "pre-enrolled-keys"], ..RESTART }),
    (&["tpmstate0"], Traits { fixed_properties: &["version"], ..RESTART }),
    // Create draws a UUID only when it is given no `smbios1`.
    (&["smbios1"], Traits { follows_creation: true, ..RESTART }),
];

const LXC: Table = &[
    (&["hostname", "memory"], Traits { is_required: true, ..LIVE }),
    (&["rootfs", "ostype", "arch"], Traits { is_required: true, ..RESTART }),
    (&["cores", "swap"], LIVE),
    (&["net"], Traits { drawn_properties: &["hwaddr", "type"], ..LIVE }),
    (&["mp", "dev"], live_when(|change| change.old.is_none())),
    (&["features"], Traits { absent_means_defaults: true, ..RESTART }),
    (&["unprivileged"], Traits { is_fixed: true, is_required: true, ..RESTART }),
];

fn card_is_live(change: &Transition) -> bool {
    change.changes_none_of(&["model", "macaddr", "queues", "mtu"]) || change.hotplugs("network")
}

fn usb_is_live(change: &Transition) -> bool {
    let pinned = change.config.active("machine").and_then(|machine| {
        let (major, minor) = machine.split([',', '+']).next()?.rsplit('-').next()?.split_once('.')?;
        Some((major.parse::<u32>().ok()?, minor.parse::<u32>().ok()?))
    });
    pinned.is_none_or(|version| version >= (7, 1))
        && change.hotplugs("usb")
        && matches!(change.config.active("ostype"), Some("l26" | "win8" | "win10" | "win11"))
}

fn hotplug_is_live(change: &Transition) -> bool {
    !change.old.into_iter().chain([change.new]).any(|features| features.contains("cpu") || features.contains("memory"))
}

fn agent_is_live(change: &Transition) -> bool {
    // To Perl a stored `0` is no value.
    change.old != Some("0") && change.is_edit() && change.changed.iter().all(|name| name == "fstrim_cloned_disks")
}

fn drive_is_live(change: &Transition) -> bool {
    let is_cdrom = change.is_edit() && change.old.is_some_and(|old| old.contains("media=cdrom"));
    is_cdrom
        || change.changes_none_of(&["aio", "cache", "discard", "iothread", "product", "queues", "ro", "ssd", "vendor"])
}

pub(crate) fn traits(kind: GuestKind, spec: &OptionSpec) -> Traits {
    let own = match kind {
        GuestKind::Qemu => QEMU,
        GuestKind::Lxc => LXC,
    };
    BOTH.iter().chain(own).find(|(names, _)| names.contains(&spec.name())).map_or(RESTART, |(_, traits)| *traits)
}

/// The properties that a new option gets when its user names none, because Proxmox requires them.
pub(crate) fn required_defaults(kind: GuestKind, key: &str) -> Properties {
    let default = match (kind, key.strip_prefix("net")) {
        (GuestKind::Qemu, Some(_)) => Some(("model".to_owned(), "virtio".to_owned())),
        (GuestKind::Lxc, Some(number)) => Some(("name".to_owned(), format!("eth{number}"))),
        (_, None) => None,
    };
    default.into_iter().collect()
}

/// Sets `stronger`'s properties in `base`, and drops those of `base` that cannot stand beside them.
pub(crate) fn overlay(spec: &OptionSpec, base: &mut Properties, stronger: &Properties) {
    for (name, value) in stronger.iter() {
        let displaced: &[&str] = match (spec.name(), name) {
            (_, "ip") if !value.contains('/') => &["gw"],
            (_, "ip6") if !value.contains('/') => &["gw6"],
            ("boot", "order") => &["legacy"],
            ("boot", "legacy") => &["order"],
            ("hostpci" | "usb", "host") => &["mapping"],
            ("hostpci" | "usb", "mapping") => &["host"],
            (_, "storage") => &["file", "volume"],
            _ if spec.is_volume() && name == volume_key(spec) && base.get(name) != Some(value) => {
                &["storage", "size", "import-from"]
            }
            _ => &[],
        };
        displaced.iter().for_each(|name| drop(base.remove(name)));
    }
    stronger.iter().for_each(|(name, value)| base.set(name, value));
}

#[cfg(test)]
mod tests {
    use drover_schema::options;

    use super::*;

    #[test]
    fn every_row_names_a_real_option() {
        for (kind, table) in [(GuestKind::Qemu, QEMU), (GuestKind::Lxc, LXC)] {
            for name in BOTH.iter().chain(table).flat_map(|(names, _)| *names) {
                assert!(options(kind).any(|spec| spec.name() == *name), "{kind} has no {name}");
            }
        }
    }
}
