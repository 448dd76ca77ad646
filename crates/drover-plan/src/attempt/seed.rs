//! The steps that give a VM its seed image, and leave no other behind.

use super::{Decision, Milestone, Step, Turn};
use crate::edit::{Edit, Seeding};
use crate::job::Convergence;
use crate::mark::{CONFIGURE, Memo};
use crate::seed::Seed;

impl Turn<'_> {
    fn due_seeding<'e>(self, work: &Convergence, edit: &'e Edit) -> Option<&'e Seeding> {
        edit.seeding.as_ref().filter(|_| work.approves("user_data", None) && self.progress.lacks(&Milestone::Seeded))
    }

    /// Notes in the mark that a seed is about to be made or let go, so that a later run looks for what is left.
    pub(super) fn announce_seed(self, work: &Convergence, edit: &Edit) -> Option<Decision> {
        let is_ejected = |slot: &str| {
            work.journey.as_ref().is_some_and(|it| it.node != self.place.node && it.ejects.iter().any(|it| it == slot))
        };
        let is_displaced = |slot: &str| edit.writes.contains_key(slot) || edit.detaches.contains_key(slot);
        let leaving = self.config.seed().map(|(slot, _)| slot).filter(|slot| is_ejected(slot) || is_displaced(slot));
        // A guest that is being made is swept in any case.
        let coming = self.due_seeding(work, edit).filter(|_| !self.mark.owes(CONFIGURE));
        let slot = leaving.or(coming.map(|seeding| seeding.slot.as_str()))?;
        let mark = self.mark.clone().with(Memo::Seed, Some(slot));
        self.mark.memo(Memo::Seed).is_none().then(|| self.record(&mark))
    }

    pub(super) fn seed(self, work: &Convergence, edit: &Edit) -> Option<Decision> {
        let Seeding { slot, storage } = self.due_seeding(work, edit)?;
        let password = work.target.settings.text("cipassword");
        let seed = Seed::of(self.place.vmid, self.config, &work.target.user_data.as_ref()?.value, password);
        let volume = format!("{storage}:iso/{}", seed.name);
        let is_inserted = self.config.seed().is_some_and(|(_, present)| present == volume);
        let uploaded = Milestone::Uploaded(volume.clone());
        if self.progress.lacks(&uploaded) {
            let step = Step::UploadSeed { storage: storage.clone(), seed };
            return Some(step.reaching([uploaded].into_iter().chain(is_inserted.then_some(Milestone::Seeded))));
        }
        // In a running VM, Proxmox frees its own drive's volume only when the drive is emptied.
        if self.progress.is_running && self.config.cloud_init_slot() == Some(slot) {
            return Some(self.configure([(slot, "none,media=cdrom".to_owned())]).into());
        }
        Some(self.configure([(slot, format!("{volume},media=cdrom"))]).reaching([Milestone::Seeded]))
    }

    pub(super) fn sweep_seeds(self, work: &Convergence) -> Option<Decision> {
        let is_taken_over = self.mark.owes(CONFIGURE) && self.progress.lacks(&Milestone::Made);
        (self.mark.memo(Memo::Seed).is_some() || is_taken_over && work.target.user_data.is_some()).then_some(())?;
        let in_effect = self.config.inherited();
        let kept = [self.config, &in_effect].into_iter().filter_map(|config| Some(config.seed()?.1)).collect();
        self.once(Milestone::Swept(self.place.node.clone()), Step::SweepSeeds { kept, is_final: false })
    }
}
