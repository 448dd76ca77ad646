//! Whether a stored value already means what is wanted, and how a value is shown. Spelling never counts as a change.

use std::collections::BTreeSet;

use drover_schema::{ValueSpec, ValueType, split_list};

use crate::volume::allocation;
use crate::{Mark, is_secret_option, ssh_keys};

/// What is shown in the place of a secret.
pub const MASK: &str = "********";
/// Proxmox stores the nearest value within these.
const CPU_UNITS: (f64, f64) = (1.0, 10_000.0);

/// Whether `stored` satisfies `wanted`. `path` is the option's name without its number, and the property if any.
pub(crate) fn satisfies(path: (&str, Option<&str>), spec: &ValueSpec, stored: Option<&str>, wanted: &str) -> bool {
    let Some(stored) = stored.or(spec.default()) else { return wanted.is_empty() };
    match path {
        _ if stored == wanted => true,
        ("cpuunits", None) => {
            let kept = |units: f64| units.clamp(CPU_UNITS.0, CPU_UNITS.1);
            numbers(stored, wanted).is_some_and(|(a, b)| kept(a) == kept(b))
        }
        ("tags", None) | ("cpu", Some("flags")) | (_, Some("trunks" | "mount" | "mountoptions")) => {
            set(stored) == set(wanted)
        }
        ("hotplug", None) => hotplug(stored) == hotplug(wanted),
        ("sshkeys", None) => ssh_keys::lines(stored) == ssh_keys::lines(wanted),
        ("searchdomain", None) => split_list(stored).eq(split_list(wanted)),
        // `1` asks Proxmox to draw one.
        ("vmgenid", None) => wanted == "1" && stored != "0",
        ("machine", Some("type")) => is_pinned_form(stored, wanted),
        ("hostpci", Some("host")) => pci_addresses(stored).eq(pci_addresses(wanted)),
        (_, Some("macaddr" | "hwaddr")) | ("usb", Some("host")) => stored.eq_ignore_ascii_case(wanted),
        _ => match spec.value_type() {
            ValueType::Integer | ValueType::Number => numbers(stored, wanted).is_some_and(|(a, b)| a == b),
            ValueType::List => split_list(stored).eq(split_list(wanted)),
            _ => stored.trim() == wanted.trim(),
        },
    }
}

/// The same for an option that drover does not know, and to which Proxmox may have added properties.
pub(crate) fn satisfies_unknown(stored: &str, wanted: &str) -> bool {
    let items = |text| str::split(text, ',').map(str::trim).collect::<BTreeSet<_>>();
    // If this is a new kind of disk, sending `storage:size` again would put an empty volume in its place.
    let is_allocated = stored.contains("-disk-") && items(wanted).iter().any(|item| allocation(item).is_some());
    is_allocated || if wanted.contains('=') { items(wanted).is_subset(&items(stored)) } else { stored == wanted }
}

fn numbers(a: &str, b: &str) -> Option<(f64, f64)> {
    Some((a.trim().parse().ok()?, b.trim().parse().ok()?))
}

fn set(list: &str) -> BTreeSet<String> {
    split_list(list).map(str::to_lowercase).collect()
}

fn hotplug(features: &str) -> BTreeSet<String> {
    set(if features == "1" { "network,disk,usb" } else { features })
}

/// Proxmox pins a Windows VM's machine to the version that it was made with.
fn is_pinned_form(stored: &str, wanted: &str) -> bool {
    let prefixes: &[&str] = match wanted {
        "q35" => &["pc-q35-"],
        "pc" => &["pc-i440fx-"],
        "virt" => &["virt-"],
        _ => &[],
    };
    prefixes.iter().any(|prefix| stored.starts_with(prefix))
}

fn pci_addresses(list: &str) -> impl Iterator<Item = &str> {
    list.split(';').map(|address| address.strip_prefix("0000:").unwrap_or(address))
}

/// A value as a plan shows it.
pub(crate) fn shown(key: &str, text: &str) -> String {
    match key {
        _ if is_secret_option(key) => MASK.to_owned(),
        "sshkeys" | "ssh-public-keys" => ssh_keys::abridged(text),
        "description" => Mark::notes(text),
        _ => text.to_owned(),
    }
}
