//! Where the manager wants a service to run.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::cluster::ha::{Command, Section, field, guest_of};
use crate::scope::Scope;

/// The nodes of a group or a rule.
pub(super) fn priorities(section: &Section) -> BTreeMap<&str, u64> {
    let entries = drover_schema::split_list(field(section, "nodes"));
    let split = entries.map(|entry| entry.split_once(':').unwrap_or((entry, "0")));
    split.map(|(node, priority)| (node, priority.parse().unwrap_or_default())).collect()
}

/// The node that a service is on, or on its way to.
fn location<'a>(scope: &'a Scope<'_>, sid: &str) -> Option<&'a str> {
    let under_way = scope.ha.services.get(sid).and_then(|service| service.command.as_ref());
    let target = scope.ha.commands.get(sid).or(under_way).and_then(Command::target);
    target.or_else(|| scope.guests.get(&guest_of(sid)?.1).map(|guest| guest.node.as_str()))
}

/// The services on `node` that this one must keep away from.
pub(crate) fn blocking_resources(scope: &Scope<'_>, sid: &str, node: &str) -> Vec<Value> {
    let rivals = scope.ha.bound_to(sid, "negative").into_iter().filter(|other| location(scope, other) == Some(node));
    rivals.map(|other| json!({ "sid": other, "cause": "resource-affinity" })).collect()
}

/// The best of the nodes that are online and allowed. It is `current` if none is better, and else the least used.
pub(super) fn choose(
    scope: &Scope<'_>,
    sid: &str,
    current: &str,
    is_excluded: impl Fn(&str) -> bool,
) -> Option<String> {
    let resource = scope.ha.resources.get(sid)?;
    let by_rule = scope.ha.rules_of(sid).find(|rule| rule.contains_key("nodes"));
    let affinity = by_rule.or(scope.ha.groups.get(field(resource, "group")));
    let is_set = |name| affinity.is_some_and(|affinity| field(affinity, name) == "1");
    let priorities = affinity.map(priorities).unwrap_or_default();
    let is_allowed = |node: &&str| {
        let is_member = priorities.contains_key(node) || !(is_set("strict") || is_set("restricted"));
        is_member && !is_excluded(node) && blocking_resources(scope, sid, node).is_empty()
    };
    let online = scope.nodes.iter().filter(|(_, node)| node.is_online()).map(|(name, _)| name.as_str());
    let allowed: Vec<&str> = online.filter(is_allowed).collect();
    let stays = allowed.contains(&current) && (is_set("nofailback") || field(resource, "failback") == "0");
    let companions = scope.ha.bound_to(sid, "positive");
    let rank = |node: &str| {
        let together = companions.iter().filter(|other| location(scope, other) == Some(node)).count();
        (together, stays && node == current, priorities.get(node), node == current)
    };
    let best = allowed.iter().map(|node| rank(node)).max()?;
    let equals: Vec<&str> = allowed.into_iter().filter(|node| rank(node) == best).collect();
    let load = |node: &&str| scope.ha.services.keys().filter(|other| location(scope, other) == Some(node)).count();
    match equals.as_slice() {
        [only] => Some((*only).to_owned()),
        _ => equals.into_iter().min_by_key(load).map(str::to_owned),
    }
}
