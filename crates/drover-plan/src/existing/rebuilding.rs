//! The plan for giving a guest a new boot disk.

use drover_schema::{GuestKind, split_list};

use super::comparison::held_by_snapshots;
use super::refusals::protected;
use crate::census::Found;
use crate::config::Config;
use crate::creation::Donor;
use crate::creation::blueprint::image_slot;
use crate::draft::Draft;
use crate::job::{Job, Rebuild, Work};
use crate::mark::{FREE, Memo};
use crate::planner::Planner;
use crate::settings::read;
use crate::snapshot::{Place, View};
use crate::volume::{owner, with_size_in_words};
use crate::{Action, Change, Diagnostic, Effect, Mark, Origin, WantedGuest};

pub(crate) const DONOR_SUFFIX: &str = "#rebuild";

/// How far a guest's boot disk has been replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Swap {
    NotBegun,
    /// The guest has the new disk in its staging slot.
    Staged,
    /// The new disk is in the boot slot, and the old one may be left.
    Done,
}

impl Swap {
    pub(crate) fn of(kind: GuestKind, config: &Config, mark: &Mark, slot: &str) -> Self {
        match mark.memo(Memo::OldVolume) {
            None => Self::NotBegun,
            Some(old) if mark.owes(FREE) && config.slot_of(kind, &old) != Some(slot) => Self::Done,
            Some(_) if config.get(staging_slot(kind)).is_some() => Self::Staged,
            Some(_) => Self::NotBegun,
        }
    }
}

/// The last slot, which tells the new disk from any other. A container's keeps the size, which its root must be told.
pub(crate) fn staging_slot(kind: GuestKind) -> &'static str {
    match kind {
        GuestKind::Qemu => "unused255",
        GuestKind::Lxc => "mp255",
    }
}

pub(crate) fn donor_key(key: &str) -> String {
    format!("{key}{DONOR_SUFFIX}")
}

/// A guest under such a key would be taken for what a rebuild has left over.
pub(crate) fn reserved_key(guest: &WantedGuest) -> Option<Diagnostic> {
    guest.key.value.ends_with(DONOR_SUFFIX).then(|| {
        Diagnostic::error("reserved-key", format!("a key cannot end in `{DONOR_SUFFIX}`"))
            .at(guest.key.origin, "a rebuild gives such a key to a guest that it makes and destroys")
            .help("choose another")
    })
}

/// A rebuild, and the guest's config after it.
pub(super) struct Renewal {
    pub(super) rebuild: Rebuild,
    pub(super) config: Config,
}

/// Why nothing but `rebuild` may be done to the guest.
pub(super) fn unfinished(Found { listed, config, mark }: &Found) -> Option<String> {
    let old = mark.memo(Memo::OldVolume)?;
    let swap = Swap::of(listed.place.kind, config, mark, config.boot_slot(listed.place.kind)?);
    let reason = format!("its rebuild is not finished; `drover rebuild {}` goes on, and then frees {old}", mark.guest);
    (swap != Swap::NotBegun).then_some(reason)
}

/// The disk that the file takes for the VM's boot disk, if that is not the one that it boots from. The wrong one may
/// hold its data. `given` is where a template has its own.
fn other_boot_disk(guest: &WantedGuest, config: &Config, slot: &str, given: &str) -> Option<String> {
    let (settings, _) = read(guest, GuestKind::Qemu, None);
    let is_disk = |key: &&str| config.volume(GuestKind::Qemu, key).is_some_and(|volume| volume.is_disk());
    let imported = settings.volumes().into_iter().find(|(_, disk)| disk.properties.get("import-from").is_some());
    let meant = match settings.get("boot").and_then(|boot| boot.properties.get("order")) {
        Some(order) => split_list(order).find(is_disk)?,
        None if guest.is_clone() => given,
        None => imported.map_or_else(|| image_slot(&settings), |(key, _)| key),
    };
    Some(meant).filter(is_disk).filter(|meant| *meant != slot).map(str::to_owned)
}

fn own_id_map(view: &View, place: &Place, origin: Origin) -> Option<Diagnostic> {
    let lines = (place.kind == GuestKind::Lxc).then(|| view.raw_lines(place).known())??;
    let warning = Diagnostic::warning("own-id-map", "the new root is unpacked without the container's `lxc.idmap`")
        .at(origin, "its files belong to the ids from 100000 up")
        .help("the container cannot use those whose ids its own map sends elsewhere");
    lines.iter().any(|(key, _)| key == "lxc.idmap").then_some(warning)
}

impl<'a> Planner<'a> {
    pub(crate) fn rebuild(&mut self, guest: &WantedGuest, found: &Found<'a>) -> Draft {
        let (view, place) = (self.context.view, &found.listed.place);
        let mut draft = Draft::new(&guest.key.value, Action::Unchanged).at(place);
        if let Some(problem) = super::other_type(guest, place) {
            return draft.refusing(problem);
        }
        let (settings, _) = read(guest, place.kind, Some(view.snapshot.release));
        let is_due = self.sources.is_outdated(guest, &settings, &found.mark) || unfinished(found).is_some();
        if self.context.goal.outdated_only && !is_due {
            return draft;
        }
        draft.plan.action = Action::Rebuild;
        match self.renewal(guest, found, &mut draft) {
            Ok(Some(renewal)) => self.change(guest, found, draft, Some(renewal)),
            Ok(None) => draft,
            Err(problem) => draft.refusing(problem),
        }
    }

    /// `None` if the draft says why there is none.
    fn renewal(
        &mut self,
        guest: &WantedGuest,
        found: &Found<'a>,
        draft: &mut Draft,
    ) -> Result<Option<Renewal>, Diagnostic> {
        let (view, Found { listed, config, mark }) = (self.context.view, found);
        let (place, kind, origin) = (&listed.place, listed.place.kind, guest.key.origin);
        let refusal = |why: String, help: &str| {
            Diagnostic::error("cannot-rebuild", format!("{place} cannot be rebuilt")).at(origin, why).help(help)
        };
        if config.is_on("template") {
            return Err(refusal(
                "it is a template".to_owned(),
                "destroy it and apply again, or give the new one another key",
            ));
        }
        if mark.is_unfinished() || config.making_lock().is_some() {
            return Err(refusal("its making is not finished".to_owned(), "run `drover apply` first"));
        }
        let unclear = || refusal("which disk it boots from is unclear".to_owned(), "first apply `boot: {order: ...}`");
        let slot = config.boot_slot(kind).ok_or_else(unclear)?;
        let volume = config.volume(kind, slot).ok_or_else(unclear)?;
        let foreign = || refusal(format!("its `{slot}` is no volume of its own"), "drover replaces only such a one");
        let present = volume.disk_name().filter(|name| owner(name) == Some(place.vmid)).ok_or_else(foreign)?;
        let swap = Swap::of(kind, config, mark, slot);
        let old = mark.memo(Memo::OldVolume).filter(|_| swap == Swap::Done).unwrap_or_else(|| present.to_owned());
        let staging = staging_slot(kind);
        if swap == Swap::NotBegun && config.get(staging).is_some() {
            return Err(refusal(format!("its `{staging}` is in use"), "a rebuild needs that slot for a moment"));
        }
        draft.problems.extend(protected(found, "this would free its boot disk", origin));
        let held = held_by_snapshots(&old, &view.snapshots_of(place, &old));
        draft.problems.extend(held.map(|problem| problem.at(origin, "a rebuild would free it")));

        let (number, leftover) = self.numbering.of_extra(self.context, &donor_key(&guest.key.value));
        let doomed = |it: &Found| format!("{} is left over from an earlier rebuild, and is destroyed", it.listed.place);
        draft.problems.extend(leftover.as_ref().map(|it| Diagnostic::note("leftover", doomed(it))));
        let leftover = leftover.map(|it| Box::new(Job::new(&it.mark, &it.listed.place, Work::Discard)));
        let mut renewed = Config::clone(config);
        let mut rebuild = Rebuild { slot: slot.to_owned(), old: old.clone(), leftover, donor: None };
        if swap == Swap::NotBegun {
            let Some(Donor { job, slot: given, storage, size }) = self.donor(guest, found, slot, number, draft) else {
                return Ok(None);
            };
            if let Some(other) = other_boot_disk(guest, config, slot, &given) {
                let why = format!("it boots from `{slot}`, and the file points to `{other}`");
                return Err(refusal(why, "first apply a `boot` order that starts with the disk to replace"));
            }
            draft.problems.extend(own_id_map(view, place, origin));
            renewed.move_volume(kind, slot, &storage);
            size.into_iter().for_each(|size| renewed.resize_volume(kind, slot, size));
            rebuild.donor = Some((Box::new(job), if kind == GuestKind::Lxc { staging.to_owned() } else { given }));
        } else {
            draft.plan.reason = Some("an earlier rebuild did not finish, and this one goes on".to_owned());
            renewed.remove(staging);
        }
        if config.owned_volumes(kind).iter().any(|(_, name, _)| *name == old) {
            let shown = with_size_in_words(&old, volume.size.filter(|_| old == present));
            let change =
                Change::new(slot, Some(&shown), Some("a new volume"), Effect::Destructive).of_property("volume");
            draft.plan.changes.push(change.remarking("the old one is freed; its data is lost"));
        }
        Ok(Some(Renewal { rebuild, config: renewed.restarted() }))
    }
}
