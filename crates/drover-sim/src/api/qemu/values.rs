//! The values that Proxmox rewrites or makes up for a VM.

use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};

use super::KIND;
use crate::api::guest::checks;
use crate::api::guest::edit::Values;
use crate::cluster::Config;
use crate::options;
use crate::refusal::{Outcome, fail};
use crate::scope::Scope;

/// In the order that a boot disk is looked for.
const BUSES: [&str; 4] = ["ide", "scsi", "virtio", "sata"];

/// Fills in what a create or an update leaves to Proxmox. A card with no MAC address gets a new one every time.
pub(super) fn complete(scope: &mut Scope<'_>, values: &mut Values) -> Outcome {
    for (key, text) in values {
        match options::family(key).as_str() {
            "sshkeys" => checks::require_ssh_keys(&percent_decode_str(text).decode_utf8_lossy())?,
            "vmgenid" if text == "1" => *text = scope.new_uuid(),
            // Nothing reads it back, so the password itself need not be kept.
            "cipassword" => *text = hex::encode(Sha256::digest(format!("{}{text}", scope.new_uuid()))),
            "net#" => {
                let mut card = options::interpret(KIND, key, text)?;
                if card.get("macaddr").is_none() {
                    card.set("macaddr", scope.new_mac());
                }
                *text = options::reprint(KIND, key, &card);
            }
            _ => {}
        }
    }
    Ok(())
}

/// The first disk, the first CD-ROM and the first network card.
pub(super) fn default_boot_order(config: &Config) -> String {
    let in_slot_order = |family: &'static str| {
        let mut keys: Vec<&String> = config.values.keys().filter(|key| options::is_in(key, family)).collect();
        keys.sort_by_key(|key| key.len());
        keys
    };
    let drives = BUSES.into_iter().flat_map(in_slot_order).filter_map(|key| config.disk(KIND, key));
    let first = |cdrom: bool| drives.clone().find(|drive| drive.is_cdrom() == cdrom).map(|drive| drive.key);
    let card = in_slot_order("net").first().map(|key| (*key).clone());
    options::print_boot_order(&[first(false), first(true), card].into_iter().flatten().collect::<Vec<_>>())
}

/// The value of `machine`, with today's version written out for Windows. It is empty when there is nothing to say.
pub(super) fn pinned_machine(scope: &Scope<'_>, machine: Option<&str>, ostype: Option<&str>) -> Outcome<String> {
    let mut machine = options::properties(KIND, "machine", machine);
    let chipset = match machine.get("type") {
        None | Some("pc") => Some("i440fx"),
        Some("q35") => Some("q35"),
        Some(_) => None,
    };
    if let Some(chipset) = chipset.filter(|_| ostype.is_some_and(|ostype| ostype.starts_with('w'))) {
        machine.set("type", format!("pc-{chipset}-{}", options::qemu_version(scope.release)));
    }
    if machine.get("viommu") == Some("intel") && !machine.get("type").is_some_and(|name| name.contains("q35")) {
        fail!("to use Intel vIOMMU please set the machine type to q35");
    }
    Ok(options::reprint(KIND, "machine", &machine))
}
