//! The right to use a bridge or a tag.

use std::collections::{BTreeMap, BTreeSet};

use drover_schema::GuestKind;

use crate::cluster::Vmid;
use crate::options;
use crate::refusal::{Outcome, Refusal};
use crate::scope::Scope;

const LAST_VLAN: u16 = 4094;

/// Does nothing unless `key` is a network card.
pub(crate) fn require_bridge(scope: &Scope<'_>, kind: GuestKind, key: &str, text: Option<&str>) -> Outcome {
    let card = options::properties(kind, key, text.filter(|_| options::is_in(key, "net")));
    let Some(bridge) = card.get("bridge").filter(|_| !scope.access.is_almighty(scope.user)) else { return Ok(()) };
    let path = scope.bridge_path(bridge);
    let ranges = card.get("tag").into_iter().chain(card.get("trunks").into_iter().flat_map(|trunks| trunks.split(';')));
    let vlans: BTreeSet<u16> = ranges
        .filter_map(|range| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            Some(first.parse().ok()?..=last.parse::<u16>().ok()?.min(LAST_VLAN))
        })
        .flatten()
        .collect();
    if vlans.is_empty() {
        return scope.require(&path, "SDN.Use");
    }
    vlans.iter().try_for_each(|vlan| scope.require(&format!("{path}/{vlan}"), "SDN.Use"))
}

pub(crate) fn require_bridges(scope: &Scope<'_>, kind: GuestKind, values: &BTreeMap<String, String>) -> Outcome {
    values.iter().try_for_each(|(key, text)| require_bridge(scope, kind, key, Some(text)))
}

fn tag_set(text: Option<&str>) -> BTreeSet<String> {
    options::list(text.unwrap_or_default()).into_iter().collect()
}

fn tag_policy<'a>(scope: &'a Scope<'_>) -> &'a str {
    scope.datacenter.property("user-tag-access", "user-allow").unwrap_or("free")
}

/// The known tags that the caller may use. Under the policy `free` it may also make up new ones.
pub(crate) fn allowed_tags(scope: &Scope<'_>) -> BTreeSet<String> {
    let (policy, is_privileged) = (tag_policy(scope), scope.may("/", "Sys.Modify"));
    let mut tags = BTreeSet::new();
    if is_privileged || policy != "none" {
        tags.extend(tag_set(scope.datacenter.property("user-tag-access", "user-allow-list")));
    }
    if matches!(policy, "free" | "existing") {
        let visible = scope.guests.iter().filter(|(vmid, _)| scope.may(&format!("/vms/{vmid}"), "VM.Audit"));
        tags.extend(visible.flat_map(|(_, guest)| tag_set(guest.config.get("tags"))));
    }
    let registered = tag_set(scope.datacenter.get("registered-tags"));
    if is_privileged { &tags | &registered } else { &tags - &registered }
}

/// Rights on the pool that a new guest is to join do not count here.
pub(crate) fn require_tags(scope: &Scope<'_>, vmid: Vmid, old: Option<&str>, new: Option<&str>) -> Outcome {
    scope.require(&format!("/vms/{vmid}"), "VM.Config.Options")?;
    if scope.may("/", "Sys.Modify") {
        return Ok(());
    }
    let registered = tag_set(scope.datacenter.get("registered-tags"));
    let allowed = (tag_policy(scope) != "free").then(|| allowed_tags(scope));
    let is_refused =
        |tag: &&String| registered.contains(*tag) || allowed.as_ref().is_some_and(|allowed| !allowed.contains(*tag));
    match tag_set(old).symmetric_difference(&tag_set(new)).find(is_refused) {
        Some(tag) => Err(Refusal::denied(format_args!("/, Sys.Modify for modifying tag '{tag}'"))),
        None => Ok(()),
    }
}
