//! The steps that change a guest's options, within what the plan showed.

use std::collections::BTreeMap;

use super::{Decision, Milestone, Step, Turn, give_up};
use crate::edit::Edit;
use crate::job::Convergence;
use crate::mark::{CONFIGURE, Detached};
use crate::volume::rewritten;
use crate::{Change, is_secret_option};

type Writes = BTreeMap<String, String>;

impl Turn<'_> {
    /// Calls off the removal of what is wanted. That comes first, since a shutdown would complete it.
    pub(super) fn recall(self, work: &Convergence) -> Option<Decision> {
        let settings = &work.target.settings;
        let is_due = |key: &str| self.config.is_leaving(key) && settings.wants(key) && work.approves_part_of(key);
        // A boot order may name a device that is no longer there.
        let keys = settings.iter().map(|(key, _)| key).filter(|key| is_due(key) && *key != "boot");
        let writes: Vec<_> = keys.filter_map(|key| Some((key, self.config.active(key)?.to_owned()))).collect();
        (!writes.is_empty()).then(|| self.configure(writes).into())
    }

    /// The mark first learns which slot each volume had, so that a later `--delete-disks` knows what `unset` means.
    pub(super) fn detach(self, work: &Convergence, edit: &Edit) -> Option<Decision> {
        let is_due =
            |slot: &String| work.approves(slot, None) && self.progress.lacks(&Milestone::Detached(slot.clone()));
        let due: Vec<_> = edit.detaches.iter().filter(|(slot, _)| is_due(slot)).collect();
        due.first()?;
        let mut detached = self.mark.detached();
        let size = |slot| self.config.volume(self.place.kind, slot)?.size;
        detached.extend(due.iter().filter_map(|&(slot, volume)| {
            Some(Detached { slot: slot.clone(), size: size(slot), volume: volume.clone()? })
        }));
        if detached != self.mark.detached() {
            return Some(self.record(&self.mark.clone().with_detached(&detached)));
        }
        let step = self.configure(due.iter().map(|&(slot, _)| (slot, String::new())));
        Some(step.reaching(due.iter().map(|&(slot, _)| Milestone::Detached(slot.clone()))))
    }

    pub(super) fn free(self, work: &Convergence, edit: &Edit) -> Option<Decision> {
        // The plan could not name the volumes of a clone that was yet to be made.
        let is_new = work.birth.is_some() && self.mark.owes(CONFIGURE);
        let mut doomed = edit.frees.iter().filter(|it| is_new || work.doomed.contains(&it.volume));
        doomed.find_map(|freeing| self.free_unused(&freeing.volume))
    }

    pub(super) fn free_unused(self, volume: &str) -> Option<Decision> {
        let slot = self.config.unused_slot_of(volume)?.to_owned();
        let step = Step::Free { slot, volume: volume.to_owned(), digest: self.config.digest() };
        self.once(Milestone::Freed(volume.to_owned()), step)
    }

    pub(super) fn write(self, work: &Convergence, edit: &Edit) -> Option<Decision> {
        // Before the other writes: a resize does not reach a value that waits for a restart.
        let mut resizes = edit.resizes.iter().filter(|(disk, _)| work.approves(disk, Some("size")));
        let resize = resizes.find_map(|(disk, size)| {
            let step = Step::Resize { disk: disk.clone(), size: *size, digest: self.config.digest() };
            self.once(Milestone::Resized(disk.clone()), step)
        });
        resize.or_else(|| self.write_options(work, edit))
    }

    fn write_options(self, work: &Convergence, edit: &Edit) -> Option<Decision> {
        let mut writes = self.due_writes(work, edit);
        let is_beyond = |it: &&Change| {
            let is_a_step_of_its_own = matches!(it.property.as_deref(), Some("storage" | "volume"));
            writes.contains_key(&it.option)
                && !is_a_step_of_its_own
                && !work.approves(&it.option, it.property.as_deref())
        };
        if let Some(path) = edit.changes.iter().find(is_beyond).map(Change::path) {
            return Some(give_up(format!("`{path}` was changed after the plan was made; run again to see a new plan")));
        }
        writes.extend(self.stuck().into_iter().filter(|(option, _)| !edit.writes.contains_key(option)));
        let is_tagging = self.job.is_marked()
            && self.mark.owes(CONFIGURE)
            && self.add_index_tag(&work.target.index_tag, &mut writes);
        // In one write with a CD-ROM drive, Proxmox may keep either its own boot order or the one that it is sent.
        if writes.values().any(|value| value.contains("media=cdrom")) {
            writes.remove("boot");
        }
        // Once the options are written, nothing shows that the drive for them is wanted.
        let is_drive = |text: &String| text.split(',').any(|part| part.ends_with(":cloudinit"));
        if !self.mark.owes(CONFIGURE) && writes.values().any(is_drive) {
            writes.retain(|_, text| is_drive(text));
        }
        writes.first_key_value()?;
        let reaches: Vec<_> = writes.keys().cloned().map(Milestone::Written).collect();
        let step = Step::Configure { writes, digest: self.config.digest(), storages: edit.allocates_on.clone() };
        Some(step.reaching(reaches.into_iter().chain(is_tagging.then_some(Milestone::Tagged))))
    }

    /// The edit's writes that the plan showed, and that have not been made.
    pub(super) fn due_writes(self, work: &Convergence, edit: &Edit) -> Writes {
        let mut writes = edit.writes.clone();
        // A disk that was grown and still reads smaller has a value that waits for a restart, or had one.
        for (disk, size) in edit.resizes.iter().filter(|(disk, _)| work.approves(disk, Some("size"))) {
            let text = writes.get(disk).map(String::as_str).or_else(|| self.config.get(disk));
            let text =
                text.and_then(|text| rewritten(self.place.kind, disk, text, &[("size", Some(&size.to_string()))]));
            writes.extend(text.map(|text| (disk.clone(), text)));
        }
        writes.retain(|option, _| !self.progress.has_written(option) && work.approves_part_of(option));
        writes
    }

    /// Gives an adopted guest the tag by which it is found.
    pub(super) fn tag(self, tag: &str) -> Option<Decision> {
        let mut writes = Writes::new();
        self.add_index_tag(tag, &mut writes).then(|| self.configure(writes).reaching([Milestone::Tagged]))
    }

    fn add_index_tag(self, tag: &str, writes: &mut Writes) -> bool {
        let lacks_tag = !self.config.tags().any(|own| own.eq_ignore_ascii_case(tag));
        let is_tagging = lacks_tag && self.progress.lacks(&Milestone::Tagged);
        if is_tagging {
            let own = || self.config.tags().collect::<Vec<_>>().join(";");
            let tags = writes.entry("tags".to_owned()).or_insert_with(own);
            *tags = if tags.is_empty() { tag.to_owned() } else { format!("{tags};{tag}") };
        }
        is_tagging
    }

    /// The values that a failed write left pending. Only those that are sent again take effect without a restart,
    /// and later runs would take them for waiting on one.
    pub(super) fn stuck(self) -> Writes {
        let is_stuck =
            |key: &&String| self.config.is_pending(key) && !is_secret_option(key) && !self.progress.has_written(key);
        let stuck = self.progress.half_written.iter().filter(is_stuck);
        stuck.filter_map(|key| Some((key.clone(), self.config.get(key)?.to_owned()))).collect()
    }
}
