//! A guest that is on another node than is wanted.

use std::collections::BTreeSet;

use drover_schema::GuestKind;

use crate::census::Found;
use crate::draft::Draft;
use crate::ha::{Standing, Wish};
use crate::job::Convergence;
use crate::journey::Departure;
use crate::mark::{Memo, PLACE};
use crate::placement::allows;
use crate::planner::Planner;
use crate::snapshot::Observed;
use crate::target::Target;
use crate::{Action, Change, Diagnostic, Difference, Effect, Origin, WantedGuest};

/// Why a guest should not be where it is.
struct Misplacement {
    origin: Origin,
    why: String,
    /// The nodes that would do, in words.
    better: String,
}

impl<'a> Planner<'a> {
    /// Plans the move, if one is wanted and allowed. Says whether the guest ends up where it should be.
    pub(super) fn relocate(
        &mut self,
        guest: &WantedGuest,
        found: &Found<'a>,
        standing: Option<&Standing>,
        work: &mut Convergence,
        draft: &mut Draft,
    ) -> bool {
        let (view, here) = (self.context.view, found.listed.place.node.as_str());
        draft.problems.extend(self.placement.unknown_nodes(guest));
        let favoured = standing.and_then(Standing::favoured);
        let is_new = found.mark.owes(PLACE);
        let bound_for = found.mark.memo(Memo::Node).filter(|node| is_new && allows(guest, node));
        let misplacement = match bound_for.as_deref() {
            Some(node) if node == here => None,
            Some(node) => Some(Misplacement {
                origin: guest.key.origin,
                why: format!("it is bound for {node}"),
                better: node.to_owned(),
            }),
            None => self.misplacement(guest, here, favoured.as_ref()),
        };
        let Some(misplacement) = misplacement else { return true };
        if !self.context.goal.migrate && !is_new {
            return stay(here, misplacement, "`--migrate` moves it", draft);
        }
        let unnamed = (standing.is_none() && found.listed.is_managed && guest.ha.is_none()).then(|| {
            Standing::of(view, Wish::to_stay_managed(misplacement.origin), Some(&found.listed.place), &mut Vec::new())
        });
        let allowed = standing.or(unnamed.flatten().as_ref()).and_then(Standing::allowed);
        let mut nodes = match self.placement.nodes(guest, allowed.as_ref()) {
            Ok(nodes) => nodes,
            Err(problem) => {
                draft.problems.push(problem);
                return false;
            }
        };
        nodes.retain(|node| *node != here && !matches!(view.storages(node), Observed::Unreachable));
        nodes.sort_by_key(|node| bound_for.as_deref() != Some(node));
        let is_running = work.power.was_running && work.power.wanted != Some(false);
        let is_managed = standing.map_or(found.listed.is_managed, Standing::is_managed) && work.target.is_under_ha;
        let home = found.mark.memo(Memo::Storage).filter(|_| is_new);
        let ways = nodes.iter().map(|node| {
            let target =
                Target { node: (*node).to_owned(), storages: view.storages(node).known(), ..work.target.clone() };
            let (place, config, home, origin) =
                (&found.listed.place, found.config, home.as_deref(), misplacement.origin);
            let mut problems = Vec::new();
            let departure = Departure {
                view,
                place,
                config,
                target: &target,
                home,
                is_running,
                is_managed,
                is_copy: false,
                origin,
            };
            (departure.plan(&mut problems), problems, target)
        });
        let Some((journey, problems, target)) = ways.min_by_key(|(_, problems, _)| problems.len()) else {
            let why = "no node that it could go to can be reached";
            if is_new {
                (draft.plan.action, draft.plan.reason) = (Action::Blocked, Some(why.to_owned()));
                return false;
            }
            return stay(here, misplacement, why, draft);
        };
        draft.problems.extend(problems);
        let restarts = is_running && (journey.is_cold || found.listed.place.kind == GuestKind::Lxc);
        let effect = if restarts { Effect::Restart } else { Effect::Live };
        draft.plan.changes.push(Change::new("node", Some(here), Some(&journey.node), effect));
        self.placement.add(guest, &journey.node, view.live(found.listed).memory);
        (work.target, work.journey) = (target, Some(journey));
        true
    }

    fn misplacement(
        &self,
        guest: &WantedGuest,
        here: &str,
        favoured: Option<&BTreeSet<String>>,
    ) -> Option<Misplacement> {
        let either = |nodes: Vec<&str>| nodes.join(" or ");
        if let Some(first) = guest.nodes.first().filter(|_| !allows(guest, here)) {
            let better = either(guest.nodes.iter().map(|node| node.value.as_str()).collect());
            return Some(Misplacement { origin: first.origin, why: format!("this names {better}"), better });
        }
        if let Some((rival, group)) = self.placement.rival(guest, here).zip(guest.spread.as_ref()) {
            let why = format!("`{rival}`, of the same group, is there too");
            return Some(Misplacement { origin: group.origin, why, better: "a node of its own".to_owned() });
        }
        let better = either(favoured.filter(|nodes| !nodes.contains(here))?.iter().map(String::as_str).collect());
        let why = format!("HA would move it to {better}, and so is not told of these nodes");
        Some(Misplacement { origin: guest.ha.as_ref()?.origin, why, better })
    }
}

fn stay(here: &str, misplacement: Misplacement, help: &str, draft: &mut Draft) -> bool {
    let warning = Diagnostic::warning("other-node", format!("the guest stays on {here}"));
    draft.problems.push(warning.at(misplacement.origin, misplacement.why).help(help));
    draft.plan.misplaced.push(Difference::new("node", Some(here), Some(&misplacement.better)));
    false
}
