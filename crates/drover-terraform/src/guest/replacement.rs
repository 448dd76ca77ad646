//! The few edits that take a new guest.

use drover_schema::GuestKind;

use crate::call::Memory;
use crate::schema::Block;
use crate::value::Value;

/// Each argument at the top that calls for one, with the reason. An unknown value counts as another if it `doubts`.
pub(super) fn causes(
    kind: GuestKind,
    schema: &Block,
    memory: &Memory,
    prior: &Value,
    planned: &Value,
    doubts: bool,
) -> Vec<(&'static str, &'static str)> {
    let is_other = |held: &Value, wanted: &Value| {
        held != wanted && !(held.is_zero() && wanted.is_zero()) && (doubts || !wanted.is_unknown())
    };
    let differs = |path: &str| is_other(prior.get(path), planned.get(path));
    // What an imported guest was made from is not known, and what is no longer said is still true.
    let changes_source = |block: &str, names: &[&str]| {
        let is_first_told = memory.is_imported && prior.get(block).is_zero();
        !planned.get(block).is_zero() && !is_first_told && names.iter().any(|name| differs(&format!("{block}.{name}")))
    };
    let disks = schema.block("disk").map(|it| it.counterparts(prior, planned)).unwrap_or_default();
    let has_other_image = planned.get("disk").items().iter().zip(disks).any(|(disk, held)| {
        let is_first_told = held.is_null() || memory.is_imported && held.get("file_id").is_zero();
        !is_first_told && !disk.get("file_id").is_zero() && is_other(held.get("file_id"), disk.get("file_id"))
    });
    let (is_vm, has_system) =
        (kind == GuestKind::Qemu, !prior.get("operating_system").is_zero() && prior.get("clone").is_zero());
    let causes = [
        ("vm_id", differs("vm_id"), "a guest's VMID cannot change"),
        ("clone", changes_source("clone", &["vm_id", "full", "datastore_id"]), "it is to be cloned otherwise"),
        ("template", prior.is_on("template") && differs("template"), "a template cannot become a guest again"),
        (
            "node_name",
            is_vm && differs("node_name") && !planned.is_on("migrate"),
            "`migrate` is not set; with that, it would only move",
        ),
        ("disk", has_other_image, "a disk is to come from another `file_id`"),
        (
            "unprivileged",
            !is_vm && differs("unprivileged") && prior.get("clone").is_zero(),
            "the owners of its files cannot change",
        ),
        (
            "operating_system",
            has_system && changes_source("operating_system", &["template_file_id"]),
            "it is to come from another template",
        ),
        (
            "initialization",
            !is_vm
                && prior.get("clone").is_zero()
                && changes_source("initialization.user_account", &["keys", "password"]),
            "Proxmox sets a container's keys and password only when it makes it",
        ),
    ];
    causes.into_iter().filter(|(_, applies, _)| *applies).map(|(name, _, why)| (name, why)).collect()
}
