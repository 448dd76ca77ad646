//! The steps that give a guest a new boot disk. It is made in a guest of its own, the donor, while the old one is in
//! use, and the old one is freed only once the guest has started from the new one.

use drover_schema::{DiskSize, GuestKind, lookup};

use super::{Decision, Milestone, Next, Step, Turn, give_up};
use crate::existing::{Swap, staging_slot};
use crate::job::{Convergence, Job, Rebuild, Work};
use crate::mark::{FREE, Memo};
use crate::volume::{allocation_text, rewritten, volume_key};
use crate::{Mark, config::Config};

/// Room for a file system.
const PLACEHOLDER_SIZE: DiskSize = DiskSize::from_bytes(64 << 20);
/// A mount point needs a path. No container starts while it has this one.
const STAGING_PATH: &str = "/drover-rebuild";

impl Turn<'_> {
    pub(super) fn rebuild(self, work: &Convergence) -> Option<Decision> {
        let rebuild = work.rebuild.as_ref()?;
        if let Some(leftover) = rebuild.leftover.clone().filter(|_| self.progress.lacks(&Milestone::Cleared)) {
            return Some(Decision { next: Next::Delegate(leftover), reaches: vec![Milestone::Cleared] });
        }
        let staging = staging_slot(self.place.kind);
        let holds_old = |slot| self.config.slot_of(self.place.kind, &rebuild.old) == Some(slot);
        match Swap::of(self.place.kind, self.config, self.mark, &rebuild.slot) {
            Swap::Done => holds_old(staging).then(|| self.configure([(staging, String::new())]).into()),
            _ if self.progress.has_swapped => None,
            _ if !holds_old(&rebuild.slot) || self.config.is_on("protection") => {
                Some(give_up("it was changed after the plan was made; run again to see a new plan".to_owned()))
            }
            Swap::Staged => self.pause(work).or_else(|| self.exchange(work, rebuild)).or_else(|| Some(lost_disk())),
            Swap::NotBegun => self.take_disk(work, rebuild).or_else(|| Some(lost_disk())),
        }
    }

    fn take_disk(self, work: &Convergence, rebuild: &Rebuild) -> Option<Decision> {
        let (job, given) = rebuild.donor.clone()?;
        let Some((giver, Some(donor))) = &self.progress.donor else { return Some(Next::Delegate(job).into()) };
        let source = donor.mark().ok()??.from;
        let system = donor.get("ostype").filter(|_| self.place.kind == GuestKind::Lxc);
        let mark = self.mark.without(&[FREE]).with(Memo::OldVolume, Some(&rebuild.old));
        let mark = mark.with(Memo::NewSource, source.as_deref()).with(Memo::NewSystem, system);
        if mark != *self.mark {
            return Some(self.record(&mark));
        }
        let (slot, digest) = (staging_slot(self.place.kind).to_owned(), self.config.digest());
        let step = Step::TakeDisk { giver: giver.clone(), given, giver_digest: donor.digest(), slot, digest };
        self.pause(work).or_else(|| self.once(Milestone::Taken, step))
    }

    /// One write puts the new volume in the boot slot, with the old one's options, and tells the mark.
    fn exchange(self, work: &Convergence, rebuild: &Rebuild) -> Option<Decision> {
        let (kind, slot) = (self.place.kind, rebuild.slot.as_str());
        let mark = Mark { from: self.mark.memo(Memo::NewSource), ..self.mark.owing(FREE) }
            .with(Memo::OldVolume, Some(&rebuild.old));
        let mark = mark.with(Memo::HostKey, None);
        let mark = if work.attendance.readiness.steps.is_empty() { mark } else { mark.owing_bootstrap() };
        let mut writes = vec![("description", mark.within(self.config.description()))];
        match kind {
            GuestKind::Qemu => {
                let new = self.config.get(staging_slot(kind))?;
                let changes = [("file", Some(new)), ("size", None), ("format", None)];
                writes.push((slot, rewritten(kind, slot, self.config.get(slot)?, &changes)?));
            }
            GuestKind::Lxc => {
                writes.extend(exchanged_roots(self.config)?);
                writes.extend(self.mark.memo(Memo::NewSystem).map(|system| ("ostype", system)));
            }
        }
        Some(self.configure(writes).into())
    }

    /// Whether the guest has both disks attached, and must not start.
    pub(super) fn is_between_disks(self, work: &Convergence) -> bool {
        work.rebuild.is_some() && self.config.volume(GuestKind::Lxc, staging_slot(GuestKind::Lxc)).is_some()
    }

    pub(super) fn end_rebuild(self, work: &Convergence) -> Option<Decision> {
        self.free_unused(&work.rebuild.as_ref()?.old).or_else(|| self.discard_donor())
    }

    pub(super) fn discard_donor(self) -> Option<Decision> {
        let (place, _) = self.progress.donor.as_ref().filter(|_| self.progress.lacks(&Milestone::Discarded))?;
        let (donor, _) = self.job.convergence()?.rebuild.as_ref()?.donor.as_ref()?;
        let job = Job::new(&Mark::new(&donor.fleet, &donor.key, place.vmid, ""), place, Work::Discard);
        Some(Decision { next: Next::Delegate(Box::new(job)), reaches: vec![Milestone::Discarded] })
    }

    /// A donor's last steps. Proxmox hands over no container's root volume, so that changes places with an empty one.
    pub(super) fn give_up_root(self, work: &Convergence, closed: &Mark) -> Option<Decision> {
        let root = self.config.volume(GuestKind::Lxc, "rootfs").filter(|_| work.is_donor)?;
        let staging = staging_slot(GuestKind::Lxc);
        if let Some(writes) = exchanged_roots(self.config) {
            let description = ("description", closed.within(self.config.description()));
            return Some(self.configure(writes.into_iter().chain([description])).into());
        }
        let storage = root.storage?;
        let placeholder = format!("{},mp={STAGING_PATH}", allocation_text(&storage, PLACEHOLDER_SIZE));
        let writes = [(staging.to_owned(), placeholder)].into();
        Some(Step::Configure { writes, digest: self.config.digest(), storages: vec![storage] }.into())
    }
}

/// The writes that exchange the volumes of `rootfs` and the staging slot. Proxmox would forget a root volume that no
/// slot has.
fn exchanged_roots(config: &Config) -> Option<[(&'static str, String); 2]> {
    let kind = GuestKind::Lxc;
    let filled = |slot: &'static str, from: &str| {
        let volume = config.volume(kind, from)?;
        let size = volume.size.map(|size| size.to_string());
        let changes = [(volume_key(lookup(kind, slot)?), Some(volume.disk_name()?)), ("size", size.as_deref())];
        Some((slot, rewritten(kind, slot, config.get(slot)?, &changes)?))
    };
    Some([filled("rootfs", staging_slot(kind))?, filled(staging_slot(kind), "rootfs")?])
}

fn lost_disk() -> Decision {
    give_up("its new boot disk is not where it should be; the old one is untouched".to_owned())
}
