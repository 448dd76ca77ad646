//! The steps that remove a guest.

use std::collections::BTreeSet;

use drover_schema::GuestKind;

use super::{Decision, Milestone, Step, Turn, give_up};
use crate::mark::{CONFIGURE, Memo};

impl Turn<'_> {
    /// `approved` are the volumes that the plan showed.
    pub(super) fn destroy(self, stop: Step, approved: &BTreeSet<String>) -> Decision {
        let mut owned = self.config.owned_volumes(self.place.kind).into_iter().filter(|_| !self.mark.owes(CONFIGURE));
        if let Some((_, name, _)) = owned.find(|(slot, name, _)| !approved.contains(name) && !approved.contains(slot)) {
            return give_up(format!("it got {name} after the plan was made; run again to see a new plan"));
        }
        if self.config.is_on("protection") {
            return give_up(format!("{} is protected", self.place));
        }
        self.once(Milestone::Stopped, stop)
            .filter(|_| !self.config.is_on("template"))
            .or_else(|| self.sweep_all_seeds())
            .unwrap_or_else(|| self.removal())
    }

    /// A donor was never started, and may have inherited `protection`.
    pub(super) fn discard(self) -> Decision {
        match self.config.is_on("protection") {
            true => self.configure([("protection", String::new())]).into(),
            false => self.removal(),
        }
    }

    /// Before the guest goes, since nothing would lead a later run to them.
    fn sweep_all_seeds(self) -> Option<Decision> {
        let has_seed = self.config.seed().is_some() || self.config.inherited().seed().is_some();
        let may_have_others = self.mark.memo(Memo::Seed).is_some() || self.mark.owes(CONFIGURE);
        let has_snapshots = self.config.get("parent").is_some();
        (self.place.kind == GuestKind::Qemu && (has_seed || may_have_others || has_snapshots)).then_some(())?;
        self.once(Milestone::Swept(self.place.node.clone()), Step::SweepSeeds { kept: Vec::new(), is_final: true })
    }

    fn removal(self) -> Decision {
        let disks = self.config.volumes(self.place.kind).into_iter().filter(|(_, volume)| volume.is_disk());
        // Without `purge`, backup and HA entries would lie in wait for the next guest on this id.
        let parameters =
            [("purge".to_owned(), "1".to_owned())].into_iter().chain(self.job.parameters.clone()).collect();
        Step::Destroy { storages: disks.filter_map(|(_, volume)| volume.storage).collect(), parameters }.into()
    }
}
