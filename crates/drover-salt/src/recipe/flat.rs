//! The built-in driver's profiles, in which Proxmox's options stand beside Salt's own keys.

use drover_plan::{Diagnostic, Sourced, nearest};
use drover_schema::{GuestKind, options};

use super::{Recipe, missing, technology, written_at};
use crate::config::Machine;
use crate::minion;
use crate::reader::Reader;
use crate::tree::{Fields, Tree};

/// The driver's own keys, and those that only satisfy Salt.
const OWN_KEYS: &str = "technology image size host node default_host pubkey clone clone_from clone_full clone_format \
    clone_name clone_description ip_address gw use_dns agent_get_ip ignore_cidr protocol requires name profile driver \
    url port user verify_ssl os location";

pub(super) fn read(machine: &Machine, reader: &mut Reader) -> Option<Recipe> {
    let settings = &machine.settings;
    let (image, cloning) = (reader.text(settings, "image"), reader.switch(settings, "clone").filter(|it| it.value));
    let kind = match (settings.get("technology"), &cloning, &image) {
        (Some(_), ..) => technology(settings, reader)?,
        (None, Some(cloning), _) => Sourced::new(GuestKind::Qemu, cloning.origin),
        (None, None, Some(image)) if image.value.contains("vztmpl/") => Sourced::new(GuestKind::Lxc, image.origin),
        _ => return reader.refuse(missing(machine, "technology", "write `technology: lxc` or `technology: qemu`")),
    };
    let node = ["host", "node", "default_host"].iter().find_map(|key| reader.text(settings, key));
    let mut recipe = Recipe { kind: Some(kind.clone()), node, ..Recipe::default() };
    for (key, field) in settings.in_order() {
        // Salt's `tty` is a switch, and a container's a number.
        let is_salts = key == "name" || key == "tty" && field.value.text().is_none_or(|it| it.parse::<u8>().is_err());
        let is_taken = is_salts || recipe.take(kind.value, settings, key, reader);
        if !is_taken
            && machine.own.0.contains_key(key)
            && !OWN_KEYS.split(' ').any(|own| own == key)
            && !minion::has_key(key)
        {
            reader.problems.push(without_effect(kind.value, key, field.key));
        }
    }
    if let Some(name) = recipe.name.as_ref().filter(|name| name.value != machine.name.value) {
        let warning = Diagnostic::warning("other-name", format!("the guest is called `{}`", name.value));
        reader.problems.push(warning.at(name.origin, "this takes the place of the name that was asked for"));
    }
    let has_template = kind.value == GuestKind::Lxc && (image.is_some() || settings.get("ostemplate").is_some());
    match cloning {
        Some(cloning) if has_template => {
            reader.ignore("clone", cloning.origin, "a container with an `image` is made from that")
        }
        Some(_) => return as_clone(machine, recipe, reader),
        None if kind.value == GuestKind::Lxc && !has_template => {
            return reader.refuse(missing(machine, "image", "name a template, as in `local:vztmpl/debian.tar.zst`"));
        }
        None => {}
    }
    if kind.value == GuestKind::Lxc {
        complete_container(settings, &mut recipe, reader);
    }
    Some(recipe)
}

fn complete_container(settings: &Fields, recipe: &mut Recipe, reader: &mut Reader) {
    for (key, option) in [("image", "ostemplate"), ("pubkey", "ssh-public-keys")] {
        if let Some(value) = settings.get(key).filter(|_| recipe.options.get(option).is_none() || key == "pubkey") {
            recipe.options.set(option, value.clone());
        }
    }
    if let Some(address) = reader.text(settings, "ip_address").filter(|_| settings.get("net0").is_none()) {
        let length = if address.value.contains('/') { "" } else { "/24" };
        let gateway = reader.string(settings, "gw").map(|gateway| format!(",gw={gateway}")).unwrap_or_default();
        let card = format!("name=eth0,bridge=vmbr0,ip={}{length}{gateway}", address.value);
        recipe.options.set("net0", written_at(card, address.origin));
    }
}

fn as_clone(machine: &Machine, mut recipe: Recipe, reader: &mut Reader) -> Option<Recipe> {
    let settings = &machine.settings;
    if settings.get("clone_from").is_none() {
        return reader.refuse(missing(machine, "clone_from", "give the VMID of the guest to clone"));
    }
    // The node before a colon is not needed: the cluster knows where the source is.
    let vmid = |text: &str| text.rsplit(':').next()?.parse().ok();
    recipe.source =
        Some(reader.parsed((settings, "clone_from"), "a VMID, or a node and a VMID as in pve2:9000", vmid)?);
    let format = reader.text(settings, "clone_format");
    recipe.full = reader.switch(settings, "clone_full").or(format.as_ref().map(|it| Sourced::new(true, it.origin)));
    recipe.parameters.retain(|key, _| key == "bwlimit");
    recipe.parameters.extend(format.map(|format| ("format".to_owned(), format.value)));
    if let Some(storage) = recipe.storage.take_if(|_| !recipe.full.as_ref().is_some_and(|full| full.value)) {
        machine
            .own
            .get("storage")
            .into_iter()
            .for_each(|_| reader.ignore("storage", storage.origin, "it needs `clone_full: 1`"));
    }
    // The password is then only for SSH.
    recipe.options.take("password");
    let description: Option<&Tree> = settings.get("description").or(settings.get("clone_description"));
    description.into_iter().for_each(|text| recipe.options.set("description", text.clone()));
    Some(recipe)
}

fn without_effect(kind: GuestKind, key: &str, origin: drover_plan::Origin) -> Diagnostic {
    let noun = if kind == GuestKind::Lxc { "container" } else { "VM" };
    let warning = Diagnostic::warning("ignored-option", format!("`{key}` has no effect"))
        .at(origin, format!("neither Salt nor a {noun} has such a setting"));
    let known = options(kind).map(|spec| spec.name()).chain(OWN_KEYS.split(' ')).chain(minion::keys());
    match (key, nearest(key, known.filter(|it| *it != kind.name_option()))) {
        ("disk", _) if kind == GuestKind::Lxc => warning.help("a container's disk is `rootfs`, as in `local-lvm:12`"),
        ("cpus", _) => warning.help("the number of CPUs is `cores`"),
        (_, Some(meant)) => warning.help(format!("did you mean `{meant}`?")),
        _ => warning,
    }
}
