//! The order in which a guest tries nodes: the least allocated memory first, and none that its `spread` group has.

use std::collections::{BTreeSet, HashMap};

use crate::census::Whereabouts;
use crate::diagnostic::offer;
use crate::draft::Context;
use crate::ha;
use crate::settings::{Setting, Settings};
use crate::snapshot::View;
use crate::volume::Backing;
use crate::{Diagnostic, State, WantedGuest};

pub(crate) struct Placement<'a> {
    view: &'a View<'a>,
    /// Bytes of memory by node, the guests planned so far included.
    allocated: HashMap<String, u64>,
    groups: HashMap<&'a str, Group<'a>>,
}

/// The members of one `spread` group.
struct Group<'a> {
    /// The key of the member on each node, or the VMID of one that only the HA rule still has.
    seated: HashMap<String, String>,
    /// Those that are yet to be made, or share a node, or are on one that they may not be on.
    standing: Vec<&'a WantedGuest>,
}

impl<'a> Placement<'a> {
    pub(crate) fn new(context: &Context<'a>, whereabouts: &[Whereabouts]) -> Self {
        let view = context.view;
        let mut placement = Self { view, allocated: HashMap::new(), groups: HashMap::new() };
        for listed in view.snapshot.guests.values().map(|listed| view.live(listed)).filter(|listed| !listed.template) {
            placement.allocate(&listed.place.node, listed.memory);
        }
        let found =
            whereabouts.iter().filter_map(|it| if let Whereabouts::Found(found) = it { Some(found) } else { None });
        let own: BTreeSet<u32> = found.map(|found| found.mark.vmid).collect();
        let mut guests: Vec<_> = context.wanted.guests.iter().zip(whereabouts).collect();
        // Of two on one node, the one with less choice stays.
        guests.sort_by_key(|(guest, _)| (guest.nodes.is_empty(), guest.nodes.len()));
        for (guest, whereabouts) in guests.into_iter().filter(|(guest, _)| !guest.wants(State::Absent)) {
            let Some(name) = &guest.spread else { continue };
            let group = placement.groups.entry(&name.value).or_insert_with(|| {
                let others = ha::bound_by_spread(context, guest).filter(|listed| !own.contains(&listed.place.vmid));
                let seated = others.map(|listed| (listed.place.node.clone(), listed.place.vmid.to_string())).collect();
                Group { seated, standing: Vec::new() }
            });
            match whereabouts.node().filter(|node| allows(guest, node) && !group.seated.contains_key(*node)) {
                Some(node) => drop(group.seated.insert(node.to_owned(), guest.key.value.clone())),
                None => group.standing.push(guest),
            }
        }
        placement
    }

    fn allocate(&mut self, node: &str, memory: u64) {
        let allocated = self.allocated.entry(node.to_owned()).or_default();
        *allocated = allocated.saturating_add(memory);
    }

    /// Notes that the guest is to be on this node.
    pub(crate) fn add(&mut self, guest: &WantedGuest, node: &str, memory: u64) {
        self.allocate(node, memory);
        if let Some(group) = guest.spread.as_ref().and_then(|name| self.groups.get_mut(name.value.as_str())) {
            group.standing.retain(|other| other.key.value != guest.key.value);
            group.seated.retain(|_, key| *key != guest.key.value);
            group.seated.insert(node.to_owned(), guest.key.value.clone());
        }
    }

    fn group(&self, guest: &WantedGuest) -> Option<&Group<'a>> {
        self.groups.get(guest.spread.as_ref()?.value.as_str())
    }

    /// The other member of the guest's group that has this node.
    pub(crate) fn rival(&self, guest: &WantedGuest, node: &str) -> Option<&str> {
        self.group(guest)?.seated.get(node).map(String::as_str).filter(|key| *key != guest.key.value)
    }

    /// The errors for names that are no nodes.
    pub(crate) fn unknown_nodes(&self, guest: &WantedGuest) -> Vec<Diagnostic> {
        let all = &self.view.snapshot.nodes;
        let unknown = guest.nodes.iter().filter(|node| !all.contains_key(&node.value));
        let problem = |node: &crate::Sourced<String>| {
            Diagnostic::error("unknown-node", format!("the cluster has no node `{}`", node.value))
                .at(node.origin, "no node has this name")
                .help(offer(all.keys(), &node.value))
        };
        unknown.map(problem).collect()
    }

    /// The error for a new guest that would get whatever its node happens to have at some path.
    pub(crate) fn needs_node(&self, guest: &WantedGuest, settings: &Settings) -> Option<Diagnostic> {
        let is_open = guest.nodes.is_empty() && self.view.snapshot.nodes.len() > 1;
        let (key, setting) = settings.iter().find(|(_, setting)| is_open && is_tied_to_a_node(setting))?;
        let problem = Diagnostic::error("needs-node", format!("`{key}` needs a named node"));
        Some(problem.at(setting.origin, "this means something else on each node").help("set `node`"))
    }

    /// The online nodes that the guest may go on, the best first. `favoured` are those that HA would keep it on.
    pub(crate) fn nodes(
        &self,
        guest: &WantedGuest,
        favoured: Option<&BTreeSet<String>>,
    ) -> Result<Vec<&'a str>, Diagnostic> {
        let all = || self.view.snapshot.nodes.keys().map(String::as_str);
        let mut nodes: Vec<&str> = all().filter(|node| allows(guest, node)).collect();
        if let Some(favoured) = favoured.filter(|_| !nodes.is_empty()) {
            nodes.retain(|node| favoured.contains(*node));
            if nodes.is_empty() {
                let problem = Diagnostic::error("no-node", "`node` and HA have no node in common");
                let why = format!("HA keeps the guest on {}", Vec::from_iter(favoured.clone()).join(" or "));
                let origin = guest.nodes.first().map_or(guest.key.origin, |node| node.origin);
                return Err(problem.at(origin, why).help("take `node` out, or change `ha.nodes`"));
            }
        }
        if let (Some(group), Some(name), false) = (self.group(guest), &guest.spread, nodes.is_empty()) {
            let free: Vec<&str> = all().filter(|node| self.rival(guest, node).is_none()).collect();
            nodes.retain(|node| free.contains(node) && group.has_room_beside(guest, node, &free));
            if nodes.is_empty() {
                let (members, nodes) = (group.seated.len() + group.standing.len(), all().count());
                let problem = Diagnostic::error("no-node", format!("the group `{}` cannot be spread", name.value))
                    .at(name.origin, format!("its {members} guests cannot each get one of the {nodes} nodes"))
                    .help("split the group, or let `node` allow more");
                return Err(problem);
            }
        }
        nodes.retain(|node| self.view.is_online(node));
        nodes.sort_by_key(|node| self.allocated.get(*node).copied().unwrap_or_default());
        Ok(nodes)
    }
}

impl Group<'_> {
    /// Whether each other member can still get a node of its own if the guest takes this one.
    fn has_room_beside(&self, guest: &WantedGuest, taken: &str, free: &[&str]) -> bool {
        let free: Vec<&str> = free.iter().copied().filter(|node| *node != taken).collect();
        let mut seats = vec![None; free.len()];
        let mut others = self.standing.iter().filter(|other| other.key.value != guest.key.value);
        others.all(|other| find_seat(other, &free, &mut seats, &mut vec![false; free.len()]))
    }
}

/// Seats a guest, if need be by asking those before it to move.
fn find_seat<'g>(
    guest: &'g WantedGuest,
    nodes: &[&str],
    seats: &mut [Option<&'g WantedGuest>],
    asked: &mut [bool],
) -> bool {
    for (at, _) in nodes.iter().enumerate().filter(|(_, node)| allows(guest, node)) {
        let is_new = asked.get_mut(at).is_some_and(|asked| !std::mem::replace(asked, true));
        if is_new && seats.get(at).copied().flatten().is_none_or(|sitter| find_seat(sitter, nodes, seats, asked)) {
            seats.get_mut(at).into_iter().for_each(|seat| *seat = Some(guest));
            return true;
        }
    }
    false
}

pub(crate) fn allows(guest: &WantedGuest, node: &str) -> bool {
    guest.nodes.is_empty() || guest.nodes.iter().any(|named| named.value == node)
}

fn is_tied_to_a_node(setting: &Setting) -> bool {
    match setting.spec.name() {
        "hostpci" | "usb" => setting.properties.get("host").is_some_and(|host| host != "spice"),
        "serial" | "parallel" => setting.text.starts_with('/'),
        "dev" => true,
        _ if setting.properties.get("shared") == Some("1") => false,
        _ => setting.spec.is_volume() && matches!(setting.volume().backing, Backing::Host(_)),
    }
}
