//! From what is wanted and what has been read to a plan, or to the reads that it still takes.

use std::collections::HashSet;

use crate::census::{self, Census, Found, Whereabouts};
use crate::check::fleet_problems;
use crate::creation::Creator;
use crate::draft::{Context, Draft};
use crate::job::Gate;
use crate::mark::index_tag;
use crate::order::{Ordering, orderings};
use crate::selection::select;
use crate::snapshot::{Read, Snapshot, View};
use crate::{Action, Diagnostic, Goal, GuestPlan, Plan, State, Stray, Wanted, WantedGuest, existing, numbering};

/// The plan, or the reads to add to the snapshot before asking again.
pub fn plan(wanted: &Wanted, goal: &Goal, snapshot: &Snapshot) -> Result<Plan, Vec<Read>> {
    let view = View::new(snapshot);
    let context = Context { view: &view, wanted, goal, index_tag: index_tag(&wanted.fleet.value) };
    let plan = census::take(&context).map(|census| assemble(&context, &census));
    plan.filter(|_| !view.lacks_reads()).ok_or_else(|| view.missing())
}

fn assemble<'a>(context: &'a Context<'a>, census: &Census<'a>) -> Plan {
    let wanted = context.wanted;
    let mut problems = fleet_problems(wanted);
    let orderings = orderings(wanted, &mut problems);
    let covered = select(context, census, &mut problems);
    let mut creator = Creator::new(context, &census.whereabouts);
    let mut drafts = Vec::new();
    let mut positions = Vec::new();
    for ((guest, whereabouts), &is_covered) in wanted.guests.iter().zip(&census.whereabouts).zip(&covered) {
        positions.push(is_covered.then_some(drafts.len()));
        if is_covered {
            let mut draft = draft(context, &mut creator, guest, whereabouts);
            draft.plan.after = guest.after.iter().map(|pattern| pattern.value.clone()).collect();
            drafts.push(draft);
        }
    }
    let mut strays = Vec::new();
    for (found, &is_covered) in census.strays.iter().zip(covered.iter().skip(wanted.guests.len())) {
        match is_covered {
            true => drafts.push(existing::destroy(context, found, wanted.fleet.origin)),
            false => strays.push(stray(found)),
        }
    }
    let mut guests: Vec<GuestPlan> = Vec::new();
    for Draft { plan, problems: own, .. } in drafts {
        problems.extend(own.into_iter().map(|problem| problem.guest(&plan.key)));
        guests.push(plan);
    }
    problems.extend(census.problems.iter().cloned());
    problems.extend(orderings.iter().filter_map(|ordering| unmet(context, census, ordering, &positions)));

    let mut seen = HashSet::new();
    let needs = guests.iter().filter_map(|guest| guest.job.as_ref()).flat_map(|job| &job.needs);
    Plan {
        version: Plan::VERSION,
        fleet: wanted.fleet.value.clone(),
        prerequisites: needs.filter(|need| seen.insert(need.identity())).map(|need| need.shown()).collect(),
        gates: orderings.iter().flat_map(|ordering| gates(context, &ordering.gate, &positions)).collect(),
        guests,
        strays,
        diagnostics: Diagnostic::merged(problems),
    }
}

fn is_leaving(context: &Context, guest: &WantedGuest) -> bool {
    context.goal.destroys || guest.wants(State::Absent)
}

fn draft(context: &Context, creator: &mut Creator, guest: &WantedGuest, whereabouts: &Whereabouts) -> Draft {
    let key = &guest.key.value;
    match whereabouts {
        Whereabouts::Found(found) if is_leaving(context, guest) => existing::destroy(context, found, guest.key.origin),
        Whereabouts::Found(found) => existing::update(context, guest, found),
        Whereabouts::Missing { .. } if is_leaving(context, guest) => {
            let mut draft = Draft::new(key, Action::Unchanged);
            draft.problems.extend(guest.vmid.as_ref().and_then(|pinned| numbering::spared(context, pinned)));
            draft
        }
        Whereabouts::Missing { namesake } => creator.create(guest, *namesake),
        Whereabouts::Blocked { reason, place: Some(place) } => Draft::blocked(key, reason.clone()).at(place),
        Whereabouts::Blocked { reason, place: None } => Draft::blocked(key, reason.clone()),
        Whereabouts::Twice(all) => {
            let places = all.iter().map(|found| found.listed.place.to_string()).collect::<Vec<_>>().join(" and ");
            let problem = Diagnostic::error("two-marks", format!("more than one guest is marked as `{key}`"))
                .at(guest.key.origin, format!("{places} have its mark"))
                .help("in Proxmox, take the `<!-- drover:` comment out of the notes of all but one");
            Draft::blocked(key, format!("{places} have its mark")).refusing(problem)
        }
    }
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
    ordering.gate.waiters.iter().filter_map(staying).find(|&(index, _)| is_selected(index))?;
    let mut members = ordering.gate.members.iter().filter_map(staying);
    let (_, missing) = members.find(|&(index, _)| !is_selected(index) && is_missing(index))?;
    let warning = Diagnostic::warning("after-unselected", format!("`{}` does not exist yet", missing.key.value));
    Some(warning.at(ordering.pattern.origin, "a selected guest comes after it").help("select it too"))
}
