//! The extension's profiles, in which `create` or `clone` holds the parameters of Proxmox's call.

use drover_plan::{Diagnostic, nearest};

use super::{Recipe, missing, technology};
use crate::config::Machine;
use crate::provider::Dialect;
use crate::reader::Reader;
use crate::tree::Fields;

const CLONE_KEYS: &str = "vmid newid node target name hostname description pool storage full format snapname bwlimit";

pub(super) fn read(machine: &Machine, reader: &mut Reader) -> Option<Recipe> {
    let settings = &machine.settings;
    let cloning = settings.map("clone").filter(|block| !block.0.is_empty());
    if settings.get("technology").is_none() && (cloning.is_none() || machine.provider.dialect == Dialect::Proposed) {
        return reader.refuse(missing(machine, "technology", "write `technology: lxc` or `technology: qemu`"));
    }
    let kind = technology(settings, reader);
    let recipe = match (cloning, settings.map("create")) {
        (Some(block), _) if block.get("vmid").is_none() => {
            return reader.refuse(missing(machine, "clone.vmid", "give the VMID of the guest to clone"));
        }
        (Some(block), _) => {
            settings.0.get("create").into_iter().for_each(|it| reader.ignore("create", it.key, "the guest is a clone"));
            Recipe { kind, ..of_clone_block(block, reader)? }
        }
        (None, Some(block)) => {
            let kind = kind?;
            let mut recipe = Recipe { node: reader.text(block, "node"), kind: Some(kind.clone()), ..Recipe::default() };
            for (key, field) in block.in_order().into_iter().filter(|(key, _)| *key != "node") {
                // The planner refuses it, with the nearest name.
                if !recipe.take(kind.value, block, key, reader) {
                    recipe.options.0.insert(key.to_owned(), field.clone());
                }
            }
            recipe
        }
        (None, None) => return reader.refuse(missing(machine, "create", "give `create` or `clone`")),
    };
    if let Some(name) = recipe.name.as_ref().filter(|name| name.value != machine.name.value) {
        let problem =
            Diagnostic::error("other-name", format!("`{}` would be called `{}`", machine.name.value, name.value));
        return reader.refuse(
            problem.at(name.origin, "Salt would not find it again").help("make the two the same, or leave this out"),
        );
    }
    Some(recipe)
}

/// Here `vmid` is the source, and `newid` the guest.
pub(crate) fn of_clone_block(block: &Fields, reader: &mut Reader) -> Option<Recipe> {
    for (key, field) in block.0.iter().filter(|(key, _)| !CLONE_KEYS.split(' ').any(|known| known == *key)) {
        let problem = Diagnostic::error("unknown-option", format!("cloning takes no `{key}`")).at(field.key, "");
        reader.problems.push(problem.help(match nearest(key, CLONE_KEYS.split(' ')) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("it takes {}", CLONE_KEYS.replace(' ', ", ")),
        }));
    }
    let mut recipe = Recipe {
        node: reader.text(block, "target"),
        vmid: reader.vmid(block, "newid"),
        pool: reader.text(block, "pool"),
        storage: reader.text(block, "storage"),
        full: reader.switch(block, "full"),
        name: reader.text(block, "name").or_else(|| reader.text(block, "hostname")),
        source: Some(reader.vmid(block, "vmid")?),
        ..Recipe::default()
    };
    block.get("description").into_iter().for_each(|text| recipe.options.set("description", text.clone()));
    ["format", "snapname", "bwlimit"].iter().for_each(|key| recipe.pass_on(block, key, reader));
    Some(recipe)
}
