//! What the files of resources, groups and rules have in common.

use std::collections::BTreeMap;

use serde_json::Value;
use sha1::{Digest, Sha1};

use super::manager;
use crate::call::Call;
use crate::cluster::ha::Section;
use crate::params::Param;
use crate::refusal::{Outcome, fail};
use crate::scope::Scope;

pub(super) type File = BTreeMap<String, Section>;

const NUMBERS: [&str; 8] =
    ["disable", "failback", "max_relocate", "max_restart", "nofailback", "order", "restricted", "strict"];

pub(super) fn comment() -> Param {
    Param::text("comment").length(0, 4096)
}

pub(super) fn update_params() -> [Param; 2] {
    [Param::formatted("delete", "pve-configid-list").length(0, 4096), Param::text("digest").length(0, 64)]
}

/// Names, each with or without a priority after a colon.
pub(super) fn nodes() -> Param {
    Param::formatted("nodes", "pve-ha-node-list")
}

pub(super) fn digest(file: &File) -> String {
    hex::encode(Sha1::digest(serde_json::to_vec(file).unwrap_or_default()))
}

pub(super) fn shown(section: &Section) -> Value {
    let value = |name: &str, text: &str| match text.parse::<u64>() {
        Ok(number) if NUMBERS.contains(&name) => Value::from(number),
        _ => text.into(),
    };
    section.iter().map(|(name, text)| (name.as_str(), value(name, text))).collect()
}

/// Takes the parameters among `options` into a section, and removes those that the call deletes.
pub(super) fn fill(call: &Call, mut section: Section, options: &[&str]) -> Outcome<Section> {
    for &name in options {
        let Some(text) = call.params.get(name) else { continue };
        let mut items = call.params.list(name);
        items.sort();
        items.dedup();
        section
            .insert(name.to_owned(), if matches!(name, "nodes" | "resources") { items.join(",") } else { text.into() });
    }
    for name in call.params.list("delete") {
        if !options.contains(&name.as_str()) {
            fail!("no such option '{name}'");
        }
        if matches!(name.as_str(), "affinity" | "nodes" | "resources") {
            fail!("unable to delete required option '{name}'");
        }
        section.remove(&name);
    }
    section.retain(|_, text| !text.is_empty());
    Ok(section)
}

pub(super) fn require_digest(call: &Call, file: &File) -> Outcome {
    if call.params.given("digest").is_some_and(|sent| sent != digest(file)) {
        fail!("detected modified configuration - file changed by other user? Try again.");
    }
    Ok(())
}

/// A plain failure is told after `context`.
pub(super) fn edit(call: &Call, context: &str, change: impl FnOnce(&mut Scope<'_>) -> Outcome) -> Outcome {
    change(&mut call.scope()).map_err(|refusal| match refusal.status {
        500 => refusal.after(&format!("{context} failed:")),
        _ => refusal,
    })
}

/// A change to a group or a rule, after which any service may belong elsewhere.
pub(super) fn edit_placement(call: &Call, context: &str, change: impl FnOnce(&mut Scope<'_>) -> Outcome) -> Outcome {
    edit(call, context, change)?;
    call.scope().ha.services.values_mut().for_each(|service| service.shunned_nodes.clear());
    manager::wake_all(call);
    Ok(())
}
