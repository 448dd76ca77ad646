//! What the HA manager is to be told of a guest. Where it keeps one is a group's business, or a rule's once the
//! cluster has converted its groups.

mod spread;
mod wish;

use std::collections::{BTreeMap, BTreeSet};

use drover_schema::{GuestKind, Release, split_list};
use sha2::{Digest, Sha256};

pub(crate) use self::spread::{Spreads, bound_by_spread};
pub use self::wish::HA_OPTIONS;
use self::wish::priorities;
pub(crate) use self::wish::{Wish, is_wanted};
use crate::attempt::HaStep;
use crate::diagnostic::offer;
use crate::draft::Draft;
use crate::need::Need;
use crate::snapshot::{HaList, Observed, Place, Section, View};
use crate::{Change, Diagnostic, Effect};

/// The resource's options that read as this when they are not stored.
const DEFAULTS: [(&str, &str); 5] =
    [("comment", ""), ("failback", "1"), ("max_relocate", "1"), ("max_restart", "1"), ("state", "started")];

impl Place {
    /// Its name to the HA manager.
    pub fn service_id(&self) -> String {
        format!("{}:{}", if self.kind == GuestKind::Qemu { "vm" } else { "ct" }, self.vmid)
    }

    /// The rule that drover makes for this guest's `ha.nodes`.
    pub fn rule_name(&self) -> String {
        format!("drover-{}", self.service_id().replace(':', "-"))
    }
}

/// One guest's wish beside what the HA manager has.
pub(crate) struct Standing<'a> {
    view: &'a View<'a>,
    wish: Wish,
    resource: Option<&'a Section>,
    /// `None` where there are rules instead.
    groups: Option<&'a BTreeMap<String, Section>>,
    /// The rule that keeps it on some nodes, and its name.
    rule: Option<(&'a String, &'a Section)>,
}

pub(crate) fn uses_rules(view: &View) -> bool {
    view.snapshot.release != Release::V8 && matches!(view.ha(HaList::Groups), Observed::Absent)
}

fn field<'s>(section: &'s Section, name: &str) -> &'s str {
    section.get(name).map_or("", String::as_str)
}

fn is_strict(affinity: &Section) -> bool {
    field(affinity, "strict") == "1" || field(affinity, "restricted") == "1"
}

impl<'a> Standing<'a> {
    /// `place` is `None` for a guest that is yet to be made.
    pub(crate) fn of(
        view: &'a View<'a>,
        wish: Wish,
        place: Option<&Place>,
        problems: &mut Vec<Diagnostic>,
    ) -> Option<Self> {
        let (resources, uses_rules) = (view.ha(HaList::Resources), uses_rules(view));
        if matches!(resources, Observed::Forbidden) && wish.is_managed {
            let problem = Diagnostic::error("forbidden", "this login may not read what HA manages")
                .at(wish.origin, "this needs that")
                .help("it needs Sys.Audit on /, and Sys.Console there for a change");
            problems.push(problem);
        }
        let sid = place.map(Place::service_id).unwrap_or_default();
        let keeps_it = |(_, rule): &(&String, &Section)| {
            field(rule, "type") == "node-affinity" && split_list(field(rule, "resources")).any(|it| it == sid)
        };
        let standing = Self {
            view,
            resource: resources.known()?.get(&sid),
            groups: if uses_rules { None } else { Some(view.ha(HaList::Groups).known()?) },
            rule: if uses_rules { view.ha(HaList::Rules).known()?.iter().find(keeps_it) } else { None },
            wish,
        };
        let faults: Vec<_> = standing
            .unknown_group()
            .into_iter()
            .chain(standing.unknown_node())
            .chain(standing.ranked_and_spread())
            .collect();
        let is_sound = faults.is_empty();
        problems.extend(faults.into_iter().chain(place.and_then(|place| standing.others_rule(place))));
        is_sound.then_some(standing)
    }

    pub(crate) fn should_run(&self) -> Option<bool> {
        self.wish.should_run
    }

    fn unknown_group(&self) -> Option<Diagnostic> {
        let name = self.wish.options.get("group")?;
        let (why, help) = match self.groups {
            Some(groups) if groups.contains_key(name) => return None,
            Some(groups) => ("no HA group has this name", offer(groups.keys(), name)),
            None => ("this cluster has HA rules instead of groups", "write `nodes: [...]` here".to_owned()),
        };
        let problem = Diagnostic::error("unknown-ha-group", format!("HA group `{name}` was not found"));
        Some(problem.at(self.wish.origin_of("group"), why).help(help))
    }

    fn unknown_node(&self) -> Option<Diagnostic> {
        let all = &self.view.snapshot.nodes;
        let node = self.wish.nodes.keys().find(|node| !all.contains_key(*node))?;
        let problem = Diagnostic::error("unknown-node", format!("the cluster has no node `{node}`"));
        Some(problem.at(self.wish.origin_of("nodes"), "no node has this name").help(offer(all.keys(), node)))
    }

    fn ranked_and_spread(&self) -> Option<Diagnostic> {
        let spread = self.wish.spread.filter(|_| self.groups.is_none())?;
        let problem = Diagnostic::error("ha-rule-conflict", "Proxmox cannot keep apart guests whose nodes are ranked")
            .at(self.wish.origin_of("nodes"), "these have different priorities")
            .at(spread, "and this needs a rule of its own")
            .help("leave the priorities out");
        (self.wish.nodes.values().min() != self.wish.nodes.values().max()).then_some(problem)
    }

    fn others_rule(&self, place: &Place) -> Option<Diagnostic> {
        let (name, _) = self.rule.filter(|(name, _)| **name != place.rule_name() && self.changes_nodes())?;
        let problem =
            Diagnostic::error("ha-rule-conflict", format!("the HA rule `{name}` keeps the guest on other nodes"))
                .at(self.wish.origin_of("nodes"), "a guest can be in only one such rule, and that one is not drover's")
                .help("change that rule in Proxmox, or take the guest out of it");
        Some(problem)
    }

    /// The group or rule that it is in now.
    fn affinity(&self) -> Option<&'a Section> {
        self.rule.map(|(_, rule)| rule).or_else(|| self.groups?.get(self.resource?.get("group")?))
    }

    fn changes_nodes(&self) -> bool {
        let is_as_wished = |present: &Section| {
            priorities(field(present, "nodes")).as_ref() == Some(&self.wish.nodes)
                && is_strict(present) == self.wish.is_strict
        };
        !self.wish.nodes.is_empty() && !self.affinity().is_some_and(is_as_wished)
    }

    fn new_group(&self) -> Option<&String> {
        self.wish.options.get("group").filter(|name| self.resource.is_none_or(|it| field(it, "group") != *name))
    }

    /// The resource's option once it has been told what is new.
    fn option(&self, name: &str) -> Option<&str> {
        self.wish.options.get(name).or_else(|| self.resource?.get(name)).map(String::as_str)
    }

    /// Whether it is new that HA minds where the guest is.
    fn has_news_of_nodes(&self) -> bool {
        let was = |name: &str, value: &str| {
            self.resource.is_some_and(|it| field(it, name) == value) && self.option(name) != Some(value)
        };
        self.new_group().is_some() || self.changes_nodes() || was("failback", "0") || was("state", "ignored")
    }

    /// The nodes that HA would keep the guest on, once it has been told what is new. `None` is any.
    pub(crate) fn allowed(&self) -> Option<BTreeSet<String>> {
        let section = self.new_group().map_or(self.affinity(), |name| self.groups?.get(name));
        let (mut nodes, is_strict) = match self.changes_nodes() {
            true => (self.wish.nodes.clone(), self.wish.is_strict),
            false => (priorities(field(section?, "nodes"))?, is_strict(section?)),
        };
        if nodes.keys().any(|node| self.view.is_online(node)) {
            nodes.retain(|node, _| self.view.is_online(node));
        }
        let stays = self.option("failback") == Some("0") || section.is_some_and(|it| field(it, "nofailback") == "1");
        let lowest = match stays && !self.has_news_of_nodes() {
            _ if !self.wish.is_managed || self.option("state") == Some("ignored") => return None,
            true => is_strict.then_some(0)?,
            false => nodes.values().max().copied()?,
        };
        Some(nodes.into_iter().filter(|(_, priority)| *priority >= lowest).map(|(node, _)| node).collect())
    }

    /// The same, if anything about that is new.
    pub(crate) fn favoured(&self) -> Option<BTreeSet<String>> {
        self.allowed().filter(|_| self.has_news_of_nodes())
    }

    fn may_move_it(&self, option: &str) -> bool {
        self.favoured().is_some() && matches!(option, "group" | "failback" | "state")
    }

    pub(crate) fn is_managed(&self) -> bool {
        self.resource.is_some()
    }

    /// Adds the changes to the draft. Where HA is to keep the guest is left out unless `is_in_place`.
    pub(crate) fn steps(&self, is_in_place: bool, draft: &mut Draft) -> Vec<HaStep> {
        let wish = &self.wish;
        let whole = |old, new| Change::new("ha", old, new, Effect::Live);
        if !wish.is_managed {
            draft.plan.changes.extend(self.is_managed().then(|| whole(Some("managed"), None)));
            return Vec::from_iter(self.is_managed().then_some(HaStep::Release));
        }
        let present = |name: &str| {
            let default = DEFAULTS.iter().find(|(it, _)| *it == name).map(|(_, value)| *value);
            self.resource?.get(name).map(|it| if it == "enabled" { "started" } else { it }).or(default)
        };
        let mut options = wish.options.clone();
        options.retain(|name, value| present(name) != Some(value) && (is_in_place || !self.may_move_it(name)));
        draft.plan.changes.extend((!self.is_managed()).then(|| whole(None, Some("managed"))));
        let part = |(name, value): (&String, &String)| {
            Change::new("ha", present(name), Some(value), Effect::Live).of_property(name)
        };
        draft.plan.changes.extend(options.iter().map(part));
        let mut rule = None;
        if self.changes_nodes() && is_in_place {
            let (nodes, is_strict) = (wish.nodes_text(), wish.is_strict);
            let old = self.affinity().map(|present| field(present, "nodes"));
            let change = Change::new("ha", old, Some(&nodes), Effect::Live).of_property("nodes");
            draft.plan.changes.push(change.remarking(if is_strict {
                "and no others"
            } else {
                "or others, if those fail"
            }));
            match self.groups {
                None => rule = Some(HaStep::Confine { nodes, is_strict }),
                Some(groups) => {
                    let name = group_name(&nodes, is_strict);
                    options.insert("group".to_owned(), name.clone());
                    draft.needs.extend((!groups.contains_key(&name)).then_some(Need::HaGroup {
                        name,
                        nodes,
                        is_strict,
                    }));
                }
            }
        }
        let manage =
            (!self.is_managed() || !options.is_empty()).then_some(HaStep::Manage { options, should_run: false });
        manage.into_iter().chain(rule).collect()
    }
}

/// Says what the group holds, so that guests with the same wish share it and none ever has to change it.
fn group_name(nodes: &str, is_strict: bool) -> String {
    format!("drover-{}", short_hash(&format!("{nodes} {is_strict}")))
}

fn short_hash(text: &str) -> String {
    hex::encode(Sha256::digest(text)).chars().take(8).collect()
}
