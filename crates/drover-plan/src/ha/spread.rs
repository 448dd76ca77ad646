//! Keeps the members of a `spread` group apart when it is HA that moves them. Only rules can say that.

use std::collections::{BTreeSet, HashMap};

use drover_schema::split_list;

use super::{field, is_wanted, short_hash, uses_rules};
use crate::attempt::HaStep;
use crate::census::Whereabouts;
use crate::draft::{Context, Draft};
use crate::mark::PLACE;
use crate::placement::{Placement, allows};
use crate::snapshot::{HaList, Listed, Place};
use crate::{Change, Effect, State, WantedGuest};

/// The members of each group that HA will manage once the run is done, each on a node of its own.
pub(crate) struct Spreads<'a>(HashMap<&'a str, Members>);

#[derive(Default)]
struct Members {
    count: usize,
    /// The service ids of those that are so already.
    settled: BTreeSet<String>,
}

impl<'a> Spreads<'a> {
    pub(crate) fn new(
        context: &Context<'a>,
        placement: &Placement,
        whereabouts: &[Whereabouts],
        covered: &[bool],
    ) -> Self {
        let mut groups: HashMap<&str, Members> = HashMap::new();
        for ((guest, whereabouts), &is_covered) in context.wanted.guests.iter().zip(whereabouts).zip(covered) {
            let Some(name) = guest.spread.as_ref().filter(|_| is_wanted(guest) && !guest.wants(State::Absent)) else {
                continue;
            };
            let members = groups.entry(&name.value).or_default();
            let will_be = match whereabouts {
                Whereabouts::Found(found) => {
                    let place = &found.listed.place;
                    let is_apart = allows(guest, &place.node) && placement.rival(guest, &place.node).is_none();
                    let is_managed = context
                        .view
                        .ha(HaList::Resources)
                        .known()
                        .is_some_and(|it| it.contains_key(&place.service_id()));
                    members.settled.extend((is_apart && is_managed).then(|| place.service_id()));
                    is_apart && is_managed || is_covered && (is_apart || context.goal.migrate || found.mark.owes(PLACE))
                }
                Whereabouts::Missing { .. } => is_covered,
                Whereabouts::Blocked { .. } | Whereabouts::Twice(_) => false,
            };
            members.count += usize::from(will_be);
        }
        Self(groups)
    }

    /// The steps that take an existing guest out of the rules of groups that it has left.
    pub(crate) fn leaving(
        context: &Context,
        guest: &WantedGuest,
        place: &Place,
        is_unset: bool,
        draft: &mut Draft,
    ) -> Vec<HaStep> {
        let is_named = is_unset || guest.spread.is_some() && is_wanted(guest);
        if !is_named || !uses_rules(context.view) {
            return Vec::new();
        }
        let own = guest.spread.as_ref().map(|group| rule_name(context, &group.value));
        let others = rules_of(context, place).filter(|rule| rule.starts_with(PREFIX) && own.as_ref() != Some(rule));
        let step = |rule: &String| {
            draft.plan.changes.push(Change::new("spread", Some(&format!("HA rule {rule}")), None, Effect::Live));
            HaStep::Mingle { rule: rule.clone() }
        };
        others.map(step).collect()
    }

    /// The step that puts a guest in its group's rule. `place` is `None` for one that is yet to be made.
    pub(crate) fn joining(
        &self,
        context: &Context,
        guest: &WantedGuest,
        place: Option<&Place>,
        draft: &mut Draft,
    ) -> Option<HaStep> {
        let group = &guest.spread.as_ref().filter(|_| is_wanted(guest))?.value;
        // Proxmox refuses a rule for one.
        let members = self.0.get(group.as_str()).filter(|members| members.count > 1 && uses_rules(context.view))?;
        let rule = rule_name(context, group);
        if place.is_some_and(|place| rules_of(context, place).any(|own| *own == rule)) {
            return None;
        }
        draft.plan.changes.push(Change::new("spread", None, Some(&format!("HA rule {rule}")), Effect::Live));
        Some(HaStep::KeepApart { rule, others: members.settled.clone() })
    }
}

/// The guests that the rule of this guest's group has now.
pub(crate) fn bound_by_spread<'c>(
    context: &Context<'c>,
    guest: &WantedGuest,
) -> impl Iterator<Item = &'c Listed> + use<'c> {
    let (view, group) = (context.view, guest.spread.as_ref().filter(|_| is_wanted(guest) && uses_rules(context.view)));
    let rule = group.and_then(|group| view.ha(HaList::Rules).known()?.get(&rule_name(context, &group.value)));
    let members = rule.into_iter().flat_map(|rule| split_list(field(rule, "resources")));
    members.filter_map(|sid| view.snapshot.guests.get(&sid.split_once(':')?.1.parse().ok()?))
}

const PREFIX: &str = "drover-spread-";

fn rule_name(context: &Context, group: &str) -> String {
    let readable: String = group.chars().filter(|c| c.is_ascii_alphanumeric() || "_-".contains(*c)).take(16).collect();
    format!("{PREFIX}{readable}-{}", short_hash(&format!("{}\0{group}", context.wanted.fleet.value)))
}

fn rules_of<'c>(context: &Context<'c>, place: &Place) -> impl Iterator<Item = &'c String> + use<'c> {
    let sid = place.service_id();
    let rules = context.view.ha(HaList::Rules).known().into_iter().flatten();
    rules.filter(move |(_, rule)| split_list(field(rule, "resources")).any(|it| it == sid)).map(|(name, _)| name)
}
