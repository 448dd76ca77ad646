//! The steps that take a guest to another node, and a disk to another storage.

use drover_schema::GuestKind;

use super::{Decision, Milestone, Step, Turn, give_up};
use crate::edit::Edit;
use crate::job::{Convergence, Journey};
use crate::mark::RESTART;
use crate::volume::rewritten;

impl Turn<'_> {
    fn due_journey(self, work: &Convergence) -> Option<&Journey> {
        work.journey.as_ref().filter(|journey| journey.node != self.place.node)
    }

    /// Before HA hears of other nodes, since it may then move the guest at once.
    pub(super) fn prepare_to_travel(self, work: &Convergence, edit: &Edit) -> Option<Decision> {
        let journey = self.due_journey(work)?;
        let is_cold = journey.is_cold || self.config.has_leaving();
        self.drop_options(work, edit)
            .or_else(|| self.eject(journey))
            .or_else(|| (is_cold && work.power.restarts).then(|| self.pause(work)).flatten())
            .or_else(|| self.sweep_seeds(work))
            .or_else(|| self.announce_stop())
            .or_else(|| self.announce_wait(work).filter(|_| self.progress.is_running))
    }

    /// Proxmox stops a container in order to move it, and leaves it stopped if the move fails.
    fn announce_stop(self) -> Option<Decision> {
        let stops = self.place.kind == GuestKind::Lxc && self.progress.is_running;
        (stops && !self.mark.owes(RESTART)).then(|| self.record(&self.mark.owing(RESTART)))
    }

    pub(super) fn travel(self, work: &Convergence) -> Option<Decision> {
        let journey = self.due_journey(work)?;
        let step = Step::Migrate { journey: journey.clone(), is_running: self.progress.is_running };
        self.once(Milestone::Migrated, step).or_else(|| {
            Some(give_up(format!(
                "it was moved to {}, and is on {} now; run again to see a new plan",
                journey.node, self.place.node
            )))
        })
    }

    /// A device that is to go anyway must not stand in the way.
    fn drop_options(self, work: &Convergence, edit: &Edit) -> Option<Decision> {
        let mut writes = self.due_writes(work, edit);
        writes.retain(|_, text| text.is_empty());
        writes.first_key_value()?;
        let reaches: Vec<_> = writes.keys().cloned().map(Milestone::Written).collect();
        Some(self.configure(writes).reaching(reaches))
    }

    fn eject(self, journey: &Journey) -> Option<Decision> {
        let emptied = |slot: &String| {
            self.config.volume(GuestKind::Qemu, slot).filter(|drive| !drive.is_empty_drive())?;
            let text =
                rewritten(GuestKind::Qemu, slot, self.config.get(slot)?, &[("file", Some("none")), ("size", None)]);
            Some((slot.clone(), text?))
        };
        let writes: Vec<_> = journey.ejects.iter().filter_map(emptied).collect();
        writes.first()?;
        self.once(Milestone::Ejected, self.configure(writes))
    }

    pub(super) fn move_disk(self, work: &Convergence, edit: &Edit) -> Option<Decision> {
        edit.moves.iter().filter(|it| work.approves(&it.slot, Some("storage"))).find_map(|moving| {
            let (slot, storage) = (moving.slot.clone(), moving.storage.clone());
            let frees_source = !work.snapshotted.contains(&slot);
            let step = Step::MoveDisk { slot, storage, frees_source, digest: self.config.digest() };
            self.once(Milestone::Moved(moving.slot.clone()), step)
        })
    }
}
