//! The order in which a new guest tries nodes: the least allocated memory first.

use std::collections::HashMap;

use drover_schema::{GuestKind, lookup};

use crate::settings::{Setting, Settings};
use crate::snapshot::View;
use crate::supplies::offer;
use crate::volume::Backing;
use crate::{Diagnostic, WantedGuest};

const DEFAULT_MEMORY_MIB: u64 = 512;

pub(super) struct Placement<'a> {
    view: &'a View<'a>,
    /// Bytes of memory by node, the guests planned so far included.
    allocated: HashMap<String, u64>,
}

impl<'a> Placement<'a> {
    pub(super) fn new(view: &'a View<'a>) -> Self {
        let mut placement = Self { view, allocated: HashMap::new() };
        for listed in view.snapshot.guests.values().map(|listed| view.live(listed)).filter(|listed| !listed.template) {
            placement.add(&listed.place.node, listed.memory);
        }
        placement
    }

    pub(super) fn add(&mut self, node: &str, memory: u64) {
        let allocated = self.allocated.entry(node.to_owned()).or_default();
        *allocated = allocated.saturating_add(memory);
    }

    /// The online nodes that the guest may go on, the best first.
    pub(super) fn nodes(
        &self,
        guest: &WantedGuest,
        settings: &Settings,
        problems: &mut Vec<Diagnostic>,
    ) -> Vec<&'a str> {
        let all = &self.view.snapshot.nodes;
        problems.extend(guest.nodes.iter().filter(|node| !all.contains_key(&node.value)).map(|node| {
            Diagnostic::error("unknown-node", format!("the cluster has no node `{}`", node.value))
                .at(node.origin, "no node has this name")
                .help(offer(all.keys(), &node.value))
        }));
        let tied = settings.iter().find(|(_, setting)| is_tied_to_a_node(setting));
        if let Some((key, setting)) = tied.filter(|_| guest.nodes.is_empty() && all.len() > 1) {
            let problem = Diagnostic::error("needs-node", format!("`{key}` needs a named node"));
            problems.push(problem.at(setting.origin, "this means something else on each node").help("set `node`"));
        }
        let is_allowed = |name: &&str| guest.nodes.is_empty() || guest.nodes.iter().any(|node| node.value == *name);
        let mut nodes: Vec<&str> = all.keys().map(String::as_str).filter(is_allowed).collect();
        nodes.retain(|node| self.view.is_online(node));
        nodes.sort_by_key(|node| self.allocated.get(*node).copied().unwrap_or_default());
        nodes
    }
}

fn is_tied_to_a_node(setting: &Setting) -> bool {
    match setting.spec.name() {
        "hostpci" | "usb" => setting.properties.get("host").is_some_and(|host| host != "spice"),
        "serial" | "parallel" => setting.text.starts_with('/'),
        "dev" => true,
        _ => setting.spec.is_volume() && matches!(setting.volume().backing, Backing::Host(_)),
    }
}

/// The bytes that a `memory` option of either type stands for.
pub(super) fn memory(option: Option<&str>) -> u64 {
    let properties = option.and_then(|text| lookup(GuestKind::Qemu, "memory")?.format()?.split(text).ok());
    let mebibytes = properties.and_then(|properties| properties.get("current")?.parse().ok());
    mebibytes.unwrap_or(DEFAULT_MEMORY_MIB).saturating_mul(1 << 20)
}
