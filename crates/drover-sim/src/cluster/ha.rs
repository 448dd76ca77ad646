//! What the high-availability stack is told to do, and how far its manager has got.

use std::collections::{BTreeMap, BTreeSet};

use drover_schema::{GuestKind, split_list};
use serde::{Deserialize, Serialize};

use super::Vmid;

/// One entry of a section config file.
pub(crate) type Section = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ha {
    /// By service id, such as `vm:100`.
    pub(crate) resources: BTreeMap<String, Section>,
    pub(crate) groups: BTreeMap<String, Section>,
    pub(crate) rules: BTreeMap<String, Section>,
    /// The resources that the manager has taken up.
    pub(crate) services: BTreeMap<String, Service>,
    /// What each service has been asked to do, until the manager's next round.
    pub(crate) commands: BTreeMap<String, Command>,
    /// The services that a task of this process is seeing to.
    #[serde(skip)]
    pub(crate) attended: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Command {
    /// With the seconds that a shutdown may take. 0 pulls the plug.
    Stop(u64),
    Migrate(String),
    /// Stop, move and start.
    Relocate(String),
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    RequestStart,
    Started,
    RequestStop,
    Stopped,
    Migrate,
    Relocate,
    Fence,
    Recovery,
    Error,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Service {
    pub(crate) state: State,
    /// The command that it is carrying out.
    pub(crate) command: Option<Command>,
    /// Where it has failed to start since it last ran.
    pub(crate) failed_nodes: Vec<String>,
    /// Where a move or a start has failed. Proxmox would try again without end, which instant time cannot.
    #[serde(skip)]
    pub(crate) shunned_nodes: BTreeSet<String>,
}

impl Command {
    pub(crate) fn target(&self) -> Option<&str> {
        match self {
            Self::Stop(_) => None,
            Self::Migrate(node) | Self::Relocate(node) => Some(node),
        }
    }
}

pub(crate) fn service_id(kind: GuestKind, vmid: Vmid) -> String {
    format!("{}:{vmid}", if kind == GuestKind::Qemu { "vm" } else { "ct" })
}

pub(crate) fn guest_of(sid: &str) -> Option<(GuestKind, Vmid)> {
    match sid.split_once(':')? {
        ("vm", vmid) => Some((GuestKind::Qemu, vmid.parse().ok()?)),
        ("ct", vmid) => Some((GuestKind::Lxc, vmid.parse().ok()?)),
        _ => None,
    }
}

pub(crate) fn field<'a>(section: &'a Section, name: &str) -> &'a str {
    section.get(name).map_or("", String::as_str)
}

pub(crate) fn members(rule: &Section) -> impl Iterator<Item = &str> {
    split_list(field(rule, "resources"))
}

impl Ha {
    pub(crate) fn is_unused(&self) -> bool {
        self.resources.is_empty() && self.groups.is_empty() && self.rules.is_empty() && self.services.is_empty()
    }

    /// `started`, `stopped`, `disabled` or `ignored`.
    pub(crate) fn requested_state(&self, sid: &str) -> Option<&str> {
        let state = field(self.resources.get(sid)?, "state");
        Some(if matches!(state, "" | "enabled") { "started" } else { state })
    }

    pub(crate) fn manages(&self, kind: GuestKind, vmid: Vmid) -> bool {
        self.requested_state(&service_id(kind, vmid)).is_some_and(|state| state != "ignored")
    }

    pub(crate) fn state_of(&self, kind: GuestKind, vmid: Vmid) -> Option<State> {
        self.services.get(&service_id(kind, vmid)).map(|service| service.state)
    }

    pub(crate) fn set_requested_state(&mut self, sid: &str, state: &str) {
        self.resources.entry(sid.to_owned()).or_default().insert("state".to_owned(), state.to_owned());
    }

    /// The rules in force that name a service.
    pub(crate) fn rules_of<'a>(&'a self, sid: &'a str) -> impl Iterator<Item = &'a Section> {
        self.rules.values().filter(move |rule| field(rule, "disable") != "1" && members(rule).any(|other| other == sid))
    }

    /// The other services that share a `positive` or a `negative` rule with this one.
    pub(crate) fn bound_to<'a>(&'a self, sid: &'a str, affinity: &str) -> BTreeSet<&'a str> {
        let rules = self.rules_of(sid).filter(|rule| field(rule, "affinity") == affinity);
        rules.flat_map(members).filter(|other| *other != sid).collect()
    }

    /// Returns whether there was such a resource. A purge takes it out of the rules, and drops those left empty.
    pub(crate) fn remove(&mut self, sid: &str, purges: bool) -> bool {
        self.commands.remove(sid);
        self.services.remove(sid);
        if purges {
            self.rules.retain(|_, rule| {
                let others = members(rule).filter(|other| *other != sid).collect::<Vec<_>>().join(",");
                rule.insert("resources".to_owned(), others);
                members(rule).next().is_some()
            });
        }
        self.resources.remove(sid).is_some()
    }
}
