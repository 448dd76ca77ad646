//! From what is wanted and what has been read to a plan, or to the reads that it still takes.

use std::collections::{HashMap, HashSet};

use crate::census::{self, Census, Found, Whereabouts};
use crate::check::fleet_problems;
use crate::creation::Sources;
use crate::draft::{Context, Draft};
use crate::existing::{self, donor_key};
use crate::goal::Aim;
use crate::ha::Spreads;
use crate::job::Gate;
use crate::mark::index_tag;
use crate::numbering::{self, Numbering};
use crate::order::{Ordering, Tie, add_moves, orderings};
use crate::placement::Placement;
use crate::privileges::{Held, of_keys};
use crate::review::{clones_first, conclude};
use crate::selection::select;
use crate::snapshot::{Read, Snapshot, View};
use crate::space::Ledger;
use crate::{Action, Diagnostic, Goal, Plan, Presence, State, Stray, Wanted, WantedGuest, adoption, unmarked};

/// Guests are mostly alike, so once this many in a row have asked for no further read, the rest hardly will.
const SHORTEST_LULL: usize = 100;

/// Plans a fleet's guests in turn, each in the light of those before it.
pub(crate) struct Planner<'a> {
    pub(crate) context: &'a Context<'a>,
    pub(crate) numbering: Numbering<'a>,
    pub(crate) placement: Placement<'a>,
    pub(crate) sources: Sources<'a>,
    pub(crate) spreads: Spreads<'a>,
    pub(crate) space: Ledger,
}

/// The plan, or the reads to add to the snapshot before asking again.
pub fn plan(wanted: &Wanted, goal: &Goal, snapshot: &Snapshot) -> Result<Plan, Vec<Read>> {
    let view = View::new(snapshot, goal);
    // Asked for with the first reads, since any message may depend on it.
    let held = Held::of(&view);
    // A destroy nearly always has work, for which it would ask in a round of its own.
    if goal.destroys() && !goal.lists_privileges {
        view.quorum();
    }
    let sees_all_storages = held.sees_all_storages();
    let context = Context { view: &view, wanted, goal, sees_all_storages, index_tag: index_tag(&wanted.fleet.value) };
    let census = if wanted.is_marked() { census::take(&context) } else { unmarked::census(&context) };
    let plan = census.and_then(|census| assemble(&context, &census));
    plan.filter(|_| !view.lacks_reads()).ok_or_else(|| view.missing())
}

fn assemble<'a>(context: &'a Context<'a>, census: &Census<'a>) -> Option<Plan> {
    let wanted = context.wanted;
    let mut problems = fleet_problems(wanted);
    let mut orderings = orderings(wanted, &mut problems);
    let covered = select(context, census, &mut problems);
    let mut drafts = Vec::new();
    let mut positions = Vec::new();
    let mut planned = Planner::new(context, census, &covered).drafts(census, &covered)?;
    adoption::refuse_rivals(&wanted.guests, &mut planned);
    problems.extend(add_moves(wanted, &mut orderings, &planned));
    for draft in planned {
        positions.push(draft.is_some().then_some(drafts.len()));
        drafts.extend(draft);
    }
    let donors = |action| drafts.iter().filter(move |it| it.plan.action == action).map(|it| donor_key(&it.plan.key));
    let (doomed, in_use): (HashSet<_>, HashSet<_>) =
        (donors(Action::Destroy).collect(), donors(Action::Rebuild).collect());
    let mut strays = Vec::new();
    for (found, &is_covered) in census.strays.iter().zip(covered.iter().skip(wanted.guests.len())) {
        match is_covered || doomed.contains(&found.mark.guest) {
            true => drafts.push(existing::destroy(context, found, &found.mark.guest, wanted.fleet.origin)),
            false => strays.extend((!in_use.contains(&found.mark.guest)).then(|| stray(found))),
        }
    }
    let later = orderings.iter().filter_map(|ordering| unmet(context, census, ordering, &positions));
    let later: Vec<_> = census.problems.iter().cloned().chain(later).collect();
    let is_ordered = context.goal.aim != Aim::Adopt;
    let gates = orderings.iter().filter(|_| is_ordered).flat_map(|ordering| gates(context, &ordering.gate, &positions));
    let unwritten = if wanted.is_marked() { Vec::new() } else { clones_first(context.view, &drafts) };
    let mut plan = Plan { gates: gates.chain(unwritten).collect(), strays, ..conclude(context, drafts, problems) };
    plan.diagnostics.extend(later);
    plan.diagnostics.iter_mut().filter(|_| !wanted.is_marked()).for_each(unmarked::drop_fleet_advice);
    Some(plan)
}

fn is_leaving(context: &Context, guest: &WantedGuest) -> bool {
    context.goal.destroys() || guest.wants(State::Absent)
}

impl<'a> Planner<'a> {
    fn new(context: &'a Context<'a>, census: &Census<'a>, covered: &[bool]) -> Self {
        let whereabouts = &census.whereabouts;
        let placement = Placement::new(context, whereabouts);
        let spreads = Spreads::new(context, &placement, whereabouts, covered);
        let (numbering, sources) = (Numbering::new(context, whereabouts), Sources::new(context, whereabouts));
        Self { context, numbering, placement, sources, spreads, space: Ledger::default() }
    }

    /// A draft for each guest that is covered, in the fleet's order. `None` if reads are lacking, and going on is
    /// unlikely to show more of them. The lull that this takes grows with the guests so far, so the rounds stay few.
    fn drafts(mut self, census: &Census<'a>, covered: &[bool]) -> Option<Vec<Option<Draft>>> {
        let guests = &self.context.wanted.guests;
        let mut drafts: Vec<Option<Draft>> = guests.iter().map(|_| None).collect();
        let view = self.context.view;
        let (mut lacking, mut last_asker) = (0, 0);
        for (position, turn) in sources_first(guests).into_iter().filter(|&at| covered.get(at) == Some(&true)).zip(0..)
        {
            let (Some(guest), Some(whereabouts), Some(slot)) =
                (guests.get(position), census.whereabouts.get(position), drafts.get_mut(position))
            else {
                continue;
            };
            let mut draft = self.draft(guest, whereabouts);
            if guest.is_incomplete {
                draft = crate::incomplete::checked(self.context, guest, draft);
            }
            draft.plan.after = guest.after.iter().map(|pattern| pattern.value.clone()).collect();
            draft.origin = guest.key.origin;
            draft.claims.extend(of_keys(guest));
            self.sources.foresee(&mut draft);
            if !guest.is_marked() {
                unmarked::adapt(guest, whereabouts, &mut draft);
            }
            // Only the review would ask, and it may not be reached.
            if draft.plan.job.is_some() && !view.lists_privileges {
                view.quorum();
            }
            *slot = Some(draft);
            if view.count_missing() > lacking {
                (lacking, last_asker) = (view.count_missing(), turn);
            } else if lacking > 0 && turn - last_asker > last_asker.max(SHORTEST_LULL) {
                return None;
            }
        }
        Some(drafts)
    }

    fn draft(&mut self, guest: &WantedGuest, whereabouts: &Whereabouts<'a>) -> Draft {
        let (context, key) = (self.context, &guest.key.value);
        match (whereabouts, context.goal.aim) {
            (Whereabouts::Blocked { reason, place: Some(place) }, _) => Draft::blocked(key, reason.clone()).at(place),
            (Whereabouts::Blocked { reason, place: None }, _) => Draft::blocked(key, reason.clone()),
            (Whereabouts::Twice(all), _) => {
                let places = all.iter().map(|found| found.listed.place.to_string()).collect::<Vec<_>>().join(" and ");
                let problem = Diagnostic::error("two-marks", format!("more than one guest is marked as `{key}`"))
                    .at(guest.key.origin, format!("{places} have its mark"))
                    .help("in Proxmox, take the `<!-- drover:` comment out of the notes of all but one");
                Draft::blocked(key, format!("{places} have its mark")).refusing(problem)
            }
            (Whereabouts::Found(found), Aim::Adopt) => Draft::new(key, Action::Unchanged).at(&found.listed.place),
            (Whereabouts::Missing { namesakes }, Aim::Adopt) => adoption::adopt(context, guest, namesakes),
            (Whereabouts::Found(found), Aim::Rebuild) if !is_leaving(context, guest) => self.rebuild(guest, found),
            (_, Aim::Rebuild) if context.goal.outdated_only => Draft::new(key, Action::Unchanged),
            (_, Aim::Rebuild) => {
                let problem = Diagnostic::error("no-such-guest", format!("there is no `{key}` to rebuild"))
                    .at(guest.key.origin, "it does not exist, or is not meant to")
                    .help("`drover apply` makes the guests that are missing");
                Draft::new(key, Action::Unchanged).refusing(problem)
            }
            (Whereabouts::Found(found), _) if is_leaving(context, guest) => {
                existing::destroy(context, found, key, guest.key.origin)
            }
            (Whereabouts::Found(found), _) => self.update(guest, found),
            (Whereabouts::Missing { .. }, _) if is_leaving(context, guest) => {
                let mut draft = Draft::new(key, Action::Unchanged);
                draft.problems.extend(guest.vmid.as_ref().and_then(|pinned| numbering::spared(context, pinned)));
                draft
            }
            (Whereabouts::Missing { .. }, _) if !guest.is_marked() && guest.presence != Some(Presence::New) => {
                unmarked::gone(guest)
            }
            (Whereabouts::Missing { namesakes }, _) => self.create(guest, namesakes.first().copied()),
        }
    }
}

/// The guests' positions, each after that of the guest that it is cloned from.
fn sources_first(guests: &[WantedGuest]) -> Vec<usize> {
    let positions: HashMap<&str, usize> = guests.iter().map(|guest| guest.key.value.as_str()).zip(0..).collect();
    let source_of = |&position: &usize| positions.get(guests.get(position)?.cloned_key()?).copied();
    let mut seen = HashSet::new();
    let lineage = |position| {
        let unseen: Vec<usize> =
            std::iter::successors(Some(position), source_of).take_while(|&it| seen.insert(it)).collect();
        unseen.into_iter().rev()
    };
    (0..guests.len()).flat_map(lineage).collect()
}

fn stray(found: &Found) -> Stray {
    let place = &found.listed.place;
    Stray { key: found.mark.guest.clone(), kind: place.kind, vmid: place.vmid, node: place.node.clone() }
}

/// A gate in the plan's own positions: as written among guests that stay, and reversed among those that go.
fn gates(context: &Context, gate: &Gate, positions: &[Option<usize>]) -> impl Iterator<Item = Gate> + use<> {
    let planned = |indices: &[usize], leaving: bool| {
        let agrees =
            |&&index: &&usize| context.wanted.guests.get(index).is_some_and(|it| is_leaving(context, it) == leaving);
        indices.iter().filter(agrees).filter_map(|&index| *positions.get(index)?).collect()
    };
    let forward = Gate { waiters: planned(&gate.waiters, false), members: planned(&gate.members, false) };
    let backward = Gate { waiters: planned(&gate.members, true), members: planned(&gate.waiters, true) };
    [forward, backward].into_iter().filter(|gate| !gate.waiters.is_empty() && !gate.members.is_empty())
}

/// The warning that a selected guest comes after one that neither exists nor is selected.
fn unmet(context: &Context, census: &Census, ordering: &Ordering, positions: &[Option<usize>]) -> Option<Diagnostic> {
    let staying =
        |&index: &usize| Some((index, context.wanted.guests.get(index).filter(|it| !is_leaving(context, it))?));
    let is_selected = |index: usize| positions.get(index).is_some_and(Option::is_some);
    let is_missing = |index: usize| matches!(census.whereabouts.get(index), Some(Whereabouts::Missing { .. }));
    let is_worth_telling = ordering.tie == Tie::After && context.goal.aim == Aim::Apply;
    ordering.gate.waiters.iter().filter_map(staying).find(|&(index, _)| is_selected(index) && is_worth_telling)?;
    let mut members = ordering.gate.members.iter().filter_map(staying);
    let (_, missing) = members.find(|&(index, _)| !is_selected(index) && is_missing(index))?;
    let warning = Diagnostic::warning("after-unselected", format!("`{}` does not exist yet", missing.key.value));
    Some(warning.at(ordering.pattern.origin, "a selected guest comes after it").help("select it too"))
}
