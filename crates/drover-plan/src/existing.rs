//! The plan for a guest that is there already: finish it, change it, or destroy it.

use std::collections::BTreeSet;

use crate::census::Found;
use crate::creation::{is_outdated, template_of};
use crate::draft::{Context, Draft};
use crate::edit::Stage;
use crate::job::{Convergence, Target, Work};
use crate::mark::{CONFIGURE, START};
use crate::settings::{noun, read, stated_kind};
use crate::snapshot::Place;
use crate::supplies::{provide_pool, review};
use crate::volume::Backing;
use crate::{Action, Change, Diagnostic, Difference, Effect, Origin, Sourced, State, WantedGuest};

pub(crate) fn update(context: &Context, guest: &WantedGuest, found: &Found) -> Draft {
    let (view, Found { listed, config, mark }) = (context.view, found);
    let place = &listed.place;
    let mut draft = Draft::new(&guest.key.value, Action::Unchanged).at(place);
    if let Some(problem) = other_type(guest, place) {
        return draft.refusing(problem);
    }
    let (settings, problems) = read(guest, place.kind, Some(view.snapshot.release));
    draft.problems.extend(problems.into_iter().chain(other_vmid(guest, place)));
    draft.plan.outdated = is_outdated(context, guest, &settings, mark);
    note_other_node(guest, place, &mut draft);

    let was_running = view.live(listed).running == Some(true);
    let mut target = context.target(guest, settings, &place.node);
    let is_in_making = config.making_lock().is_some();
    if is_in_making {
        target.storages = view.storages(&place.node).known();
    } else {
        let stage = Stage::of(mark, was_running && !guest.wants(State::Stopped));
        compare(context, &mut target, found, stage, &mut draft);
        draft.problems.extend(half_cloned(context, found, guest.key.origin).filter(|_| !was_running));
    }

    let pool = guest.pool.as_ref().filter(|pool| listed.pool.as_ref() != Some(&pool.value));
    let pool = pool.and_then(|pool| {
        let is_seen = provide_pool(view, pool, &mut draft);
        draft.problems.extend((!is_seen).then(|| unseen_pool(pool)));
        is_seen.then(|| pool.value.clone())
    });
    let joining = |pool: &String| Change::new("pool", listed.pool.as_deref(), Some(pool), Effect::Live);
    draft.plan.changes.extend(pool.as_ref().map(joining));
    let state = guest.state.as_ref().map(|state| state.value);
    let should_run = state.map_or(was_running || mark.owes(START), |state| state == State::Running);
    if should_run != was_running {
        draft.plan.changes.push(Change::of_state(Some(was_running), should_run));
        let problem = Diagnostic::error("is-a-template", format!("{place} is a template, and cannot be started"));
        let origin = guest.state.as_ref().map_or(guest.key.origin, |state| state.origin);
        draft.problems.extend(config.is_on("template").then(|| problem.at(origin, "this would start it")));
    }

    let resumes = guest.wants(State::Running) && was_running && view.is_paused(listed);
    draft.plan.changes.extend(resumes.then(|| Change::new("state", Some("paused"), Some("running"), Effect::Live)));

    let is_unfinished = is_in_making || mark.is_unfinished();
    if is_unfinished {
        draft.plan.action = Action::Finish;
        let reason = if is_in_making { "Proxmox is still making it" } else { "an earlier run did not finish it" };
        draft.plan.reason = Some(reason.to_owned());
    } else if draft.plan.changes.is_empty() {
        return draft;
    } else {
        draft.plan.action = Action::Update;
    }
    // Starting is how a hibernated VM resumes.
    let only_resumes =
        config.get("lock") == Some("suspended") && draft.plan.changes.iter().all(|it| it.option == "state");
    draft.problems.extend(locked(found, guest.key.origin).filter(|_| !only_resumes));
    let shown = draft.plan.changes.iter().map(|change| (change.option.clone(), change.property.clone()));
    // Proxmox puts a new CD-ROM drive in the boot order, which then has to be put right.
    let adds_cdrom = draft.plan.changes.iter().any(|it| it.new.as_ref().is_some_and(|new| new.contains("media=cdrom")));
    let boot_order = adds_cdrom.then(|| ("boot".to_owned(), Some("order".to_owned())));
    let approved = (!is_unfinished).then(|| shown.chain(boot_order).collect());
    let convergence = Convergence { target, birth: None, approved, pool, state, was_running, resumes };
    draft.assign(context, place, Some(&mark.born), Work::Converge(Box::new(convergence)));
    draft
}

fn compare(context: &Context, target: &mut Target, found: &Found, stage: Stage, draft: &mut Draft) {
    let mut edit = target.edit(found.config, stage);
    // Most edits need no storage, and listing them is slow on a node with a dead one.
    if !edit.allocates_on.is_empty() || !edit.files.is_empty() {
        target.storages = context.view.storages(&target.node).known();
        edit = target.edit(found.config, stage);
    }
    draft.plan.pending = found.config.pending();
    draft.plan.pending.retain(|waiting| !edit.writes.contains_key(&waiting.option));
    review(context.view, target, &mut edit, draft);
}

pub(crate) fn destroy(context: &Context, found: &Found, origin: Origin) -> Draft {
    let Found { listed, config, mark } = found;
    let mut draft = Draft::new(&mark.guest, Action::Destroy).at(&listed.place);
    let mut volumes = BTreeSet::new();
    for (slot, name, size) in config.owned_volumes(listed.place.kind) {
        let shown = size.map_or(name.clone(), |size| format!("{name} ({size})"));
        draft.plan.changes.push(Change::new(&slot, Some(&shown), None, Effect::Destructive));
        volumes.insert(name);
    }
    // The shutdown makes the volume of a mount point that waits for one.
    let unmade = config.volumes(listed.place.kind).into_iter().filter(|(_, it)| it.backing == Backing::Disk(None));
    volumes.extend(unmade.map(|(slot, _)| slot.to_owned()));
    if config.is_on("protection") {
        let problem = Diagnostic::error("protected", format!("{} is protected", listed.place))
            .at(origin, "Proxmox would refuse to destroy it")
            .help("if it really should go, turn `protection` off first");
        draft.problems.push(problem);
    }
    draft.problems.extend(locked(found, origin));
    draft.assign(context, &listed.place, Some(&mark.born), Work::Destroy { hard: context.goal.hard, volumes });
    draft
}

fn unseen_pool(pool: &Sourced<String>) -> Diagnostic {
    Diagnostic::warning("unseen-pool", format!("whether the guest is in the pool `{}` cannot be checked", pool.value))
        .at(pool.origin, "the guest's pool is left as it is")
        .help(format!("this login needs Pool.Audit on /pool/{}", pool.value))
}

fn other_type(guest: &WantedGuest, place: &Place) -> Option<Diagnostic> {
    let stated = stated_kind(guest).filter(|stated| stated.value != place.kind)?;
    let problem =
        Diagnostic::error("fixed-type", format!("a {} cannot become a {}", noun(place.kind), noun(stated.value)));
    let help = "use another key for the new guest, or destroy this one, which loses its data, and apply again";
    Some(problem.at(stated.origin, format!("the guest is {place}")).help(help))
}

fn other_vmid(guest: &WantedGuest, place: &Place) -> Option<Diagnostic> {
    let pinned = guest.vmid.as_ref().filter(|pinned| pinned.value != place.vmid)?;
    let help = format!("write {}, or destroy the guest, which loses its data, and apply again", place.vmid);
    Some(
        Diagnostic::error("fixed-vmid", "`vmid` cannot change")
            .at(pinned.origin, format!("the guest is {place}"))
            .help(help),
    )
}

fn note_other_node(guest: &WantedGuest, place: &Place, draft: &mut Draft) {
    let Some(first) = guest.nodes.first().filter(|_| guest.nodes.iter().all(|node| node.value != place.node)) else {
        return;
    };
    let named = guest.nodes.iter().map(|node| node.value.as_str()).collect::<Vec<_>>().join(" or ");
    let warning = Diagnostic::warning("other-node", format!("the guest stays on {}", place.node))
        .at(first.origin, format!("this names {named}"))
        .help("drover moves no guest; migrate it in Proxmox, or name the node that it is on");
    draft.problems.push(warning);
    draft.plan.misplaced.push(Difference {
        option: "node".to_owned(),
        old: Some(place.node.clone()),
        new: Some(named),
    });
}

/// The error for a lock that is not waited for, as a backup's may last for hours.
fn locked(found: &Found, origin: Origin) -> Option<Diagnostic> {
    let lock = found.config.get("lock").filter(|_| found.config.making_lock().is_none())?;
    let place = &found.listed.place;
    let help = match lock {
        "suspended" => "it is hibernated; resume it first, with `state: running` and no other change".to_owned(),
        _ => format!("wait until that has ended; {}", place.unlock_advice()),
    };
    Some(
        Diagnostic::error("locked", format!("{place} is locked ({lock})"))
            .at(origin, "Proxmox would refuse any change")
            .help(help),
    )
}

/// Proxmox writes a clone's mark after its first disk, so one whose worker died and was then unlocked looks whole.
fn half_cloned(context: &Context, found: &Found, origin: Origin) -> Option<Diagnostic> {
    let place = &found.listed.place;
    let template = template_of(&found.mark).filter(|_| found.mark.owes(CONFIGURE))?;
    let template = context.view.snapshot.guests.get(&template).filter(|it| it.place.kind == place.kind)?;
    let volumes = context.view.config(&template.place).known()?.volumes(place.kind);
    let is_lacking = |slot: &str| found.config.get(slot).is_none_or(str::is_empty);
    let (slot, _) = volumes.into_iter().find(|(slot, volume)| volume.is_disk() && is_lacking(slot))?;
    let help = format!(
        "if its cloning was cut short, `drover destroy {}` removes it; if the template got `{slot}` later, take \
         `{CONFIGURE}` out of the mark in the guest's notes",
        found.mark.guest
    );
    let problem = Diagnostic::error("half-made", format!("{place} may not have been cloned in full"))
        .at(origin, format!("it lacks the template's `{slot}`"))
        .help(help);
    Some(problem)
}
