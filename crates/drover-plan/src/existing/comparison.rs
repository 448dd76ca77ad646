//! Compares an existing guest's options with what is wanted, and says what the difference costs.

use drover_schema::{DiskSize, GuestKind};

use crate::census::Found;
use crate::config::Config;
use crate::draft::Draft;
use crate::edit::{Edit, Freeing, Stage};
use crate::images::insert_isos;
use crate::job::{Convergence, Journey};
use crate::seed::Seed;
use crate::snapshot::View;
use crate::storage::disk_content;
use crate::supplies::enter_edit;
use crate::target::{Leave, Target};
use crate::volume::{ROUNDING, owner, rewritten, storage_of};
use crate::{Change, Diagnostic, Effect};

/// `renewed` is the config once a rebuild has replaced the boot disk. Gives the way to the config that results.
pub(super) fn compare(
    view: &View,
    found: &Found,
    renewed: Option<Config>,
    work: &mut Convergence,
    draft: &mut Draft,
) -> impl FnOnce() -> Config + use<> {
    let (kind, target) = (found.listed.place.kind, &mut work.target);
    let stays_up = work.power.was_running && work.power.wanted != Some(false);
    // A guest that is stopped takes its pending changes, as in a restart.
    target.leave.restarts |= work.power.was_running && !stays_up;
    let stage = Stage::of(&found.mark, stays_up && renewed.is_none());
    let mut config = renewed.unwrap_or_else(|| found.config.clone());
    if let Some(journey) = &work.journey {
        foresee_arrival(journey, target, &mut config, draft);
    }
    insert_isos(view, target, &config, draft);
    let mut edit = Edit::default();
    if found.config.making_lock().is_some() {
        target.storages = view.storages(&target.node).known();
    } else {
        edit = edit_of(view, target, &config, stage);
        let is_held_up = stays_up && !target.leave.restarts && restart_would_help(target, &config, stage, &edit);
        let needs_restart =
            is_held_up || edit.changes.iter().chain(&draft.plan.changes).any(|it| it.effect == Effect::Restart);
        // The restart for a move, or for one change, serves all else that waits for one.
        let has_leave = edit.moves.iter().any(|it| it.is_cold) || target.leave.restarts_for_changes && needs_restart;
        if !target.leave.restarts && has_leave {
            target.leave.restarts = true;
            edit = edit_of(view, target, &config, stage);
        }
        draft.plan.is_held_up = is_held_up && !has_leave;
        draft.plan.pending = config.pending();
        draft
            .plan
            .pending
            .retain(|it| !edit.writes.contains_key(&it.option) && !edit.detaches.contains_key(&it.option));
        enter_edit(view, target, &config, &mut edit, draft);
        draft.problems.extend(missing_successors(view, found, target));
        mind_snapshots(view, found, &edit, work, draft);
    }
    let waits = !draft.plan.pending.is_empty()
        || draft.plan.changes.iter().any(|it| it.effect == Effect::Restart && it.option != "node");
    let is_cold = work.journey.as_ref().is_some_and(|it| it.is_cold) || edit.moves.iter().any(|it| it.is_cold);
    work.power.restarts |= is_cold || work.target.leave.restarts && (waits || edit.is_held_up);
    // One shutdown then serves for both.
    work.journey.iter_mut().for_each(|journey| journey.is_cold |= work.power.restarts && kind == GuestKind::Lxc);
    let takes_effect = !stays_up || work.power.restarts;
    move || if takes_effect { edit.outcome(kind, &config).restarted() } else { edit.outcome(kind, &config) }
}

fn restart_would_help(target: &Target, config: &Config, stage: Stage, edit: &Edit) -> bool {
    !edit.problems.is_empty() && {
        let lasting = target.edit_with(config, stage, Leave { restarts: true, ..target.leave }).problems;
        edit.problems.iter().any(|problem| lasting.iter().all(|it| it.code != problem.code))
    }
}

fn edit_of(view: &View, target: &mut Target, config: &Config, stage: Stage) -> Edit {
    let seed = config.seed().filter(|_| target.user_data.is_some()).map(|(_, volume)| volume);
    let volumes = seed.as_deref().and_then(|volume| view.volumes(&target.node, storage_of(volume)?, "iso").known());
    target.leave.reseeds |= seed.zip(volumes).is_some_and(|(seed, volumes)| !volumes.contains(&seed));
    let edit = target.edit(config, stage);
    // Most edits need no storage, and listing them is slow on a node with a dead one.
    let needs_storages =
        !edit.allocates_on.is_empty() || !edit.files.is_empty() || !edit.moves.is_empty() || !edit.resizes.is_empty();
    if target.storages.is_some() || !needs_storages && target.user_data.is_none() {
        return edit;
    }
    target.storages = view.storages(&target.node).known();
    target.edit(config, stage)
}

/// Makes the config what it is once the guest is on its new node.
fn foresee_arrival(journey: &Journey, target: &mut Target, config: &mut Config, draft: &mut Draft) {
    let kind = target.settings.kind;
    for (slot, volume) in config.clone().volumes(kind) {
        if target.displaced.contains_key(slot) {
            continue;
        }
        let text = config.get(slot).unwrap_or_default().to_owned();
        if let Some(other) =
            volume.storage.as_ref().and_then(|id| journey.storages.get(id)).filter(|_| volume.is_disk())
        {
            let change = Change::new(slot, volume.storage.as_deref(), Some(other), Effect::Live);
            draft.plan.changes.push(change.of_property("storage"));
            config.move_volume(kind, slot, other);
        } else if journey.ejects.iter().any(|it| it == slot) && !target.settings.removes(slot) {
            let is_seed = text.split(',').any(|part| Seed::owner(part).is_some());
            target.leave.reseeds |= is_seed;
            let emptied = rewritten(kind, slot, &text, &[("file", Some("none")), ("size", None)]).filter(|_| !is_seed);
            let change = Change::new(slot, Some(&text), emptied.as_deref(), Effect::Live);
            draft.plan.changes.extend(emptied.is_some().then(|| change.remarking("taken out for the move")));
            emptied.into_iter().for_each(|text| config.set(slot, &text));
        }
    }
}

/// The errors for volumes of the guest's own that are to take another's place, and do not exist.
fn missing_successors(view: &View, found: &Found, target: &Target) -> Vec<Diagnostic> {
    let place = &found.listed.place;
    let missing = |slot: &String| {
        let setting = target.settings.get(slot)?;
        let name = setting.volume().disk_name().filter(|name| owner(name) == Some(place.vmid))?.to_owned();
        view.volumes(&place.node, storage_of(&name)?, disk_content(place.kind))
            .known()
            .filter(|all| !all.is_empty() && !all.contains(&name))?;
        Some(
            Diagnostic::error("unknown-file", format!("`{name}` was not found on {}", place.node))
                .at(setting.origin, "no volume has this name"),
        )
    };
    target.displaced.keys().filter_map(missing).collect()
}

/// Proxmox frees no volume that a snapshot needs.
fn mind_snapshots(view: &View, found: &Found, edit: &Edit, work: &mut Convergence, draft: &mut Draft) {
    let place = &found.listed.place;
    for freeing in &edit.frees {
        work.doomed.insert(freeing.volume.clone());
        draft.problems.extend(another_volume(view, found, freeing));
        let holders = view.snapshots_of(place, &freeing.volume);
        let problem = held_by_snapshots(&freeing.volume, &holders);
        draft.problems.extend(problem.map(|problem| problem.at(freeing.origin, "this would free it")));
    }
    for moving in &edit.moves {
        let volume = found.config.volume(place.kind, &moving.slot);
        let Some(name) = volume.as_ref().and_then(|volume| volume.disk_name()) else { continue };
        if !view.snapshots_of(place, name).is_empty() {
            work.snapshotted.insert(moving.slot.clone());
            let warning =
                Diagnostic::warning("kept-for-snapshots", format!("`{}` is copied, and {name} stays", moving.slot));
            draft.problems.push(warning.at(moving.origin, "snapshots need the old volume, which is only detached"));
        }
    }
}

/// The error for a volume that only has the name of one that drover detached.
fn another_volume(view: &View, found: &Found, freeing: &Freeing) -> Option<Diagnostic> {
    let Freeing { volume, origin } = freeing;
    let unused = found.config.unused_slot_of(volume)?;
    let was = found.mark.detached().into_iter().find(|it| it.volume == *volume)?.size?;
    let is =
        view.volume_size(&found.listed.place.node, volume).known().filter(|is| is.abs_diff(was.bytes()) >= ROUNDING)?;
    let problem = Diagnostic::error("another-volume", format!("{volume} is not the disk that drover detached"))
        .at(*origin, format!("that had {was}, and this has {}", DiskSize::from_bytes(is)))
        .help(format!(
            "take `detached=` out of the mark in the guest's notes; `unset: [{unused}]` then frees this one"
        ));
    Some(problem)
}

pub(super) fn held_by_snapshots(volume: &str, snapshots: &[&str]) -> Option<Diagnostic> {
    snapshots.first()?;
    let names = snapshots.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let problem = Diagnostic::error("in-snapshot", format!("snapshots need {volume}"));
    Some(problem.help(format!("delete {names} first")))
}
