//! The types that the provider has, by name.

use drover_schema::GuestKind;

use crate::call::Resource;
use crate::data::Source;
use crate::guest::Guests;
use crate::problem::{Outcome, Problem};
use crate::resources::{Download, File, HaResource, HaRule, Membership, Pool};

const LONG: &str = "proxmox_virtual_environment_";

/// Each with whether it also has a short name, which bpg prefers.
const RESOURCES: [(&str, bool, &dyn Resource); 8] = [
    ("vm", false, &Guests(GuestKind::Qemu)),
    ("container", false, &Guests(GuestKind::Lxc)),
    ("file", false, &File),
    ("pool", false, &Pool),
    ("download_file", true, &Download),
    ("haresource", true, &HaResource),
    ("harule", true, &HaRule),
    ("pool_membership", true, &Membership),
];

const SOURCES: [(&str, bool, Source); 7] = [
    ("vms", false, Source::Guests(GuestKind::Qemu)),
    ("containers", false, Source::Guests(GuestKind::Lxc)),
    ("vm", false, Source::Vm),
    ("nodes", false, Source::Nodes),
    ("datastores", true, Source::Datastores),
    ("file", true, Source::File),
    ("version", true, Source::Version),
];

pub(crate) struct Entry<T> {
    pub(crate) name: String,
    pub(crate) is_deprecated: bool,
    pub(crate) item: T,
}

fn entries<T: Copy>((name, is_short_too, item): (&str, bool, T)) -> impl Iterator<Item = Entry<T>> + use<T> {
    let short = is_short_too.then(|| Entry { name: format!("proxmox_{name}"), is_deprecated: false, item });
    short.into_iter().chain([Entry { name: format!("{LONG}{name}"), is_deprecated: is_short_too, item }])
}

pub(crate) fn resources() -> impl Iterator<Item = Entry<&'static dyn Resource>> {
    RESOURCES.into_iter().flat_map(entries)
}

pub(crate) fn sources() -> impl Iterator<Item = Entry<Source>> {
    SOURCES.into_iter().flat_map(entries)
}

pub(crate) fn find<T>(mut entries: impl Iterator<Item = Entry<T>>, name: &str) -> Outcome<T> {
    let detail = match name {
        "proxmox_vm_qemu" | "proxmox_lxc" => {
            "That is Telmate's provider, whose schema is another. Import the guest as one of bpg's types."
        }
        _ => "Drover has only the types for guests. Keep bpg for the others, with `drover terraform install --beside`.",
    };
    entries
        .find(|it| it.name == name)
        .map(|it| it.item)
        .ok_or_else(|| Problem::error(format!("No type `{name}`"), detail))
}

pub(crate) fn are_one_type(name: &str, other: &str) -> bool {
    name.replace(LONG, "proxmox_") == other.replace(LONG, "proxmox_") && find(resources(), name).is_ok()
}
