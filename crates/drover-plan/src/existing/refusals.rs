//! What stands in the way of any work on an existing guest.

use crate::census::Found;
use crate::draft::Context;
use crate::job::{Convergence, Original};
use crate::mark::CONFIGURE;
use crate::settings::{noun, stated_kind};
use crate::snapshot::Place;
use crate::{Diagnostic, Origin, Sourced, WantedGuest};

pub(crate) fn other_type(guest: &WantedGuest, place: &Place) -> Option<Diagnostic> {
    let stated = stated_kind(guest).filter(|stated| stated.value != place.kind)?;
    let problem =
        Diagnostic::error("fixed-type", format!("a {} cannot become a {}", noun(place.kind), noun(stated.value)));
    let help = "use another key for the new guest, or destroy this one, which loses its data, and apply again";
    Some(problem.at(stated.origin, format!("the guest is {place}")).help(help))
}

pub(super) fn other_vmid(guest: &WantedGuest, place: &Place) -> Option<Diagnostic> {
    let pinned = guest.vmid.as_ref().filter(|pinned| pinned.value != place.vmid)?;
    let help = format!("write {}, or destroy the guest, which loses its data, and apply again", place.vmid);
    let problem = Diagnostic::error("fixed-vmid", "`vmid` cannot change");
    Some(problem.at(pinned.origin, format!("the guest is {place}")).help(help))
}

pub(super) fn unseen_pool(pool: &Sourced<String>) -> Diagnostic {
    Diagnostic::warning("unseen-pool", format!("whether the guest is in the pool `{}` cannot be checked", pool.value))
        .at(pool.origin, "the guest's pool is left as it is")
        .help(format!("this login needs Pool.Audit on /pool/{}", pool.value))
}

pub(super) fn paused(place: &Place, origin: Origin) -> Diagnostic {
    Diagnostic::error("paused", format!("{place} is paused, and cannot be shut down"))
        .at(origin, "this run would have to")
        .help("resume it first, with `state: running` and no `--restart`")
}

pub(super) fn protected(found: &Found, label: &str, origin: Origin) -> Option<Diagnostic> {
    let problem = Diagnostic::error("protected", format!("{} is protected", found.listed.place)).at(origin, label);
    found.config.is_on("protection").then(|| problem.help("if this really is meant, turn `protection` off first"))
}

/// The error for a lock that is not waited for, as a backup's may last for hours.
pub(super) fn lasting_lock(found: &Found, origin: Origin) -> Option<Diagnostic> {
    let lock =
        found.config.get("lock").filter(|_| found.config.making_lock().or(found.config.passing_lock()).is_none())?;
    Some(locked(&found.listed.place, lock, origin))
}

/// The warning for the lock of a move, on a guest that this run has no work on and so does not wait for.
pub(super) fn idle_lock(found: &Found, origin: Origin) -> Option<Diagnostic> {
    let (place, lock) = (&found.listed.place, found.config.passing_lock()?);
    let warning = Diagnostic::warning("locked", format!("{place} is locked ({lock})"));
    Some(warning.at(origin, "it is as wanted otherwise").help(place.unlock_advice()))
}

pub(crate) fn locked(place: &Place, lock: &str, origin: Origin) -> Diagnostic {
    let help = match lock {
        "suspended" => "it is hibernated; resume it first, with `state: running` and no other change".to_owned(),
        _ => format!("wait until that has ended; {}", place.unlock_advice()),
    };
    Diagnostic::error("locked", format!("{place} is locked ({lock})"))
        .at(origin, "Proxmox would refuse any change")
        .help(help)
}

/// Proxmox writes a clone's mark after its first disk, so one whose worker died and was then unlocked looks whole.
pub(super) fn half_cloned(context: &Context, found: &Found, work: &Convergence, origin: Origin) -> Option<Diagnostic> {
    let place = &found.listed.place;
    let is_in_doubt = found.mark.owes(CONFIGURE) && found.config.making_lock().is_none() && !work.power.was_running;
    let (template, _) = Original::of_mark(&found.mark).filter(|_| is_in_doubt)?;
    let template = context.view.snapshot.guests.get(&template).filter(|it| it.place.kind == place.kind)?;
    let volumes = context.view.config(&template.place).known()?.volumes(place.kind);
    let was_detached = |slot: &str| found.mark.detached().iter().any(|it| it.slot == slot);
    let is_lacking = |slot: &str| found.config.get(slot).is_none_or(str::is_empty) && !was_detached(slot);
    let (slot, _) = volumes.into_iter().find(|(slot, volume)| volume.is_disk() && is_lacking(slot))?;
    let help = format!(
        "if its cloning was cut short, `drover destroy {}` removes it; if the template got `{slot}` later, take \
         `{CONFIGURE}` out of the mark in the guest's notes",
        found.mark.guest
    );
    let problem = Diagnostic::error("half-made", format!("{place} may not have been cloned in full"));
    Some(problem.at(origin, format!("it lacks the template's `{slot}`")).help(help))
}
