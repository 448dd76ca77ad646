//! Finding a VM's PCI and USB devices and its shared directories on its node. One that is not mapped is taken on trust.

use drover_schema::Properties;

use super::KIND;
use crate::cluster::{Config, MappingKind, Vmid};
use crate::options;
use crate::params::is_true;
use crate::refusal::{Outcome, fail};
use crate::scope::Scope;

fn of_family<'a>(config: &'a Config, family: &'a str) -> impl Iterator<Item = (&'a str, Properties)> {
    let entries = config.values.iter().filter(move |(key, _)| options::is_in(key, family));
    entries.map(|(key, text)| (key.as_str(), options::properties(KIND, key, Some(text))))
}

/// Nothing is looked for until the VM starts.
pub(super) fn require_all(scope: &Scope<'_>, config: &Config) -> Outcome {
    for (_, device) in of_family(config, "hostpci") {
        pci_choices(scope, &device)?;
        if device.get("pcie").is_some_and(is_true) && !config.get("machine").is_some_and(|it| it.contains("q35")) {
            fail!("q35 machine model is not enabled");
        }
    }
    of_family(config, "usb").try_for_each(|(_, device)| require_usb(scope, &device))?;
    of_family(config, "virtiofs").try_for_each(|(_, share)| require_directory(scope, config, &share))
}

/// The addresses of each device that would do.
fn pci_choices(scope: &Scope<'_>, device: &Properties) -> Outcome<Vec<Vec<String>>> {
    let paths = match (device.get("host"), device.get("mapping")) {
        (Some(_), Some(_)) => fail!("Cannot set both 'host' and 'mapping'."),
        (None, None) => fail!("Either 'host' or 'mapping' must be set."),
        (Some(host), None) => vec![host],
        (None, Some(id)) => {
            let entries = scope.mapping(MappingKind::Pci, id).map(|it| it.entries_on(scope.node)).unwrap_or_default();
            if entries.is_empty() {
                fail!("PCI device mapping not found for '{id}'");
            }
            entries.iter().filter_map(|entry| entry.get("path").copied()).collect()
        }
    };
    Ok(paths.into_iter().map(|path| path.split(';').map(whole_address).collect()).collect())
}

/// A whole device stands for its first function.
fn whole_address(address: &str) -> String {
    let domain = if address.matches(':').count() < 2 { "0000:" } else { "" };
    format!("{domain}{address}{}", if address.contains('.') { "" } else { ".0" })
}

pub(super) fn require_usb(scope: &Scope<'_>, device: &Properties) -> Outcome {
    match (device.get("host"), device.get("mapping")) {
        (Some(_), None) => Ok(()),
        (None, Some(id)) => match scope.mapping(MappingKind::Usb, id).map_or(0, |it| it.entries_on(scope.node).len()) {
            0 => fail!("USB device mapping not found for '{id}'"),
            1 => Ok(()),
            _ => fail!("More than one USB mapping per host not supported"),
        },
        _ => fail!("no usb id or path given"),
    }
}

fn require_directory(scope: &Scope<'_>, config: &Config, share: &Properties) -> Outcome {
    let id = share.get("dirid").unwrap_or_default();
    let Some(mapping) = scope.mapping(MappingKind::Dir, id) else { fail!("Directory ID {id} does not exist.") };
    if mapping.entries_on(scope.node).is_empty() {
        fail!("No directory mapping for node {}.", scope.node);
    }
    if share.get("expose-acl").is_some_and(is_true) && config.get("ostype").is_some_and(|it| it.starts_with('w')) {
        fail!(
            "Please disable ACLs for virtiofs on Windows VMs, otherwise the virtiofs shared directory cannot be mounted."
        );
    }
    Ok(())
}

/// A PCI device serves one running VM, unless it is split into mediated ones.
pub(super) fn reserve_pci(scope: &mut Scope<'_>, vmid: Vmid, config: &Config) -> Outcome {
    let mut taken: Vec<String> = Vec::new();
    for (key, device) in of_family(config, "hostpci").filter(|(_, device)| device.get("mdev").is_none()) {
        let choices = pci_choices(scope, &device)?;
        let verdict = |addresses: &[String]| addresses.iter().try_for_each(|it| require_free(scope, vmid, &taken, it));
        let chosen = match choices.as_slice() {
            [only] => verdict(only).map(|()| Some(only))?,
            several => several.iter().find(|addresses| verdict(addresses).is_ok()),
        };
        let Some(chosen) = chosen else { fail!("could not find a free device for '{key}'") };
        taken.extend_from_slice(chosen);
    }
    let node = scope.node;
    if let Some(node) = scope.nodes.get_mut(node) {
        node.pci_users.retain(|_, user| *user != vmid);
        node.pci_users.extend(taken.into_iter().map(|address| (address, vmid)));
    }
    Ok(())
}

fn require_free(scope: &Scope<'_>, vmid: Vmid, taken: &[String], address: &String) -> Outcome {
    match scope.require_node(scope.node)?.pci_users.get(address) {
        _ if taken.contains(address) => fail!("device '{address}' assigned more than once"),
        Some(&user) if user != vmid && scope.is_running(KIND, user) => {
            fail!("PCI device '{address}' already in use by VMID '{user}'")
        }
        _ => Ok(()),
    }
}
