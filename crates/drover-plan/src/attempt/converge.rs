//! The order in which a guest is brought to what is wanted of it, and its power state on the way.

use drover_schema::GuestKind;

use super::{Decision, HaStep, Milestone, Next, Step, Turn, give_up};
use crate::edit::{Edit, Stage};
use crate::job::{Convergence, Membership, Original};
use crate::mark::{CONFIGURE, Memo, PLACE, RESTART, SECRETS, START};
use crate::target::Leave;
use crate::{Change, Mark};

impl Turn<'_> {
    pub(super) fn converge(self, work: &Convergence) -> Decision {
        let first = self
            .doubt(work)
            .or_else(|| self.restore_boot_order(work))
            .or_else(|| self.recall(work))
            .or_else(|| self.reopen(work))
            .or_else(|| self.final_stop(work))
            .or_else(|| self.rebuild(work));
        if let Some(decision) = first {
            return decision;
        }
        let edit = &self.edit(work);
        // What is held up may also read as an error, which the shutdown cures.
        let is_held_up = edit.is_held_up && work.power.restarts;
        is_held_up
            .then(|| self.pause(work))
            .flatten()
            .or_else(|| refusal(edit))
            .or_else(|| self.announce_seed(work, edit))
            .or_else(|| self.detach(work, edit))
            .or_else(|| self.free(work, edit))
            .or_else(|| self.prepare_to_travel(work, edit))
            .or_else(|| self.tell_ha(work, 0..work.ha_first.len()))
            .or_else(|| self.travel(work))
            .or_else(|| self.move_disk(work, edit))
            .or_else(|| self.write(work, edit))
            .or_else(|| self.seed(work, edit))
            .or_else(|| self.pool(work))
            .or_else(|| (work.power.restarts && self.config.has_pending()).then(|| self.pause(work)).flatten())
            .or_else(|| self.sweep_seeds(work))
            .or_else(|| self.convert(work))
            .or_else(|| self.start(work))
            .or_else(|| self.tell_ha(work, work.ha_first.len()..usize::MAX))
            // The old disk is kept until the guest is ready on the new one.
            .or_else(|| work.rebuild.as_ref().and_then(|_| self.wait(work)))
            .or_else(|| self.end_rebuild(work))
            .or_else(|| self.close(work))
            .or_else(|| self.wait(work))
            .or_else(|| self.bootstrap(work))
            .unwrap_or_else(|| Next::Done(edit.changes.iter().map(unsettled).collect()).into())
    }

    /// What it takes from here, with the guest running or not as it is now.
    pub(super) fn edit(self, work: &Convergence) -> Edit {
        let (progress, leave) = (self.progress, work.target.leave);
        let has_password = progress.has_written("cipassword");
        let stage = match Stage::of(self.mark, progress.is_running) {
            Stage::New { .. } if has_password => Stage::New { owes_secrets: false },
            stage => stage,
        };
        let leave = Leave {
            restarts: false,
            rotates_secrets: leave.rotates_secrets && !has_password,
            reseeds: (leave.reseeds || has_password) && progress.lacks(&Milestone::Seeded),
            ..leave
        };
        work.target.edit_with(self.config, stage, leave)
    }

    fn doubt(self, work: &Convergence) -> Option<Decision> {
        let is_unpacked = self.place.kind == GuestKind::Lxc && Original::of_mark(self.mark).is_none();
        let may_be_unfinished = is_unpacked && self.mark.owes(CONFIGURE) && !work.power.was_running;
        Some(match () {
            () if may_be_unfinished && !self.progress.is_vouched_for => Next::Vouch.into(),
            () if self.progress.is_in_doubt => Next::Settle.into(),
            () if work.is_donor && !self.mark.owes(CONFIGURE) => Next::Done(Vec::new()).into(),
            () => return None,
        })
    }

    fn stop(self, work: &Convergence) -> Option<Decision> {
        let step = if work.power.is_hard {
            Step::Stop { was_running: true }
        } else {
            Step::Shutdown { forcing: work.power.grace.is_some(), timeout: work.power.grace }
        };
        self.once(Milestone::Stopped, step).filter(|_| self.progress.is_running)
    }

    /// First, so that the changes take effect at once and nothing is plugged into a guest that is about to stop.
    fn final_stop(self, work: &Convergence) -> Option<Decision> {
        self.stop(work).filter(|_| work.power.wanted == Some(false) && !self.is_being_prepared(work))
    }

    /// Shuts the guest down for a while. Its mark says so first, so that a later run starts it if this one cannot.
    pub(super) fn pause(self, work: &Convergence) -> Option<Decision> {
        let stop = self.stop(work)?;
        Some(if self.mark.owes(RESTART) { stop } else { self.record(&self.mark.owing(RESTART)) })
    }

    /// The step that brings back a guest which this attempt has shut down for a while.
    pub(super) fn revival(self, work: &Convergence) -> Option<Step> {
        let is_down = !self.progress.is_running && !self.progress.lacks(&Milestone::Stopped);
        let has_tried = self.progress.underway.contains(&Milestone::Started);
        let is_owed = self.mark.owes(RESTART) && work.power.wanted != Some(false);
        let lacks_disk =
            self.is_between_disks(work) || work.target.displaced.keys().any(|slot| self.config.get(slot).is_none());
        (is_down && is_owed && !has_tried && !lacks_disk).then_some(Step::Start)
    }

    fn start(self, work: &Convergence) -> Option<Decision> {
        // Another run may have shut the guest down, or struck out the note that this one has.
        let has_stopped_it = !self.progress.lacks(&Milestone::Stopped);
        if self.mark.owes(RESTART) && !has_stopped_it && self.progress.lacks(&Milestone::Checked) {
            return Some(Decision { next: Next::Settle, reaches: vec![Milestone::Checked] });
        }
        let should_run =
            work.power.wanted.unwrap_or(has_stopped_it || self.mark.owes(START) || self.mark.owes(RESTART));
        let should_run = should_run || self.is_being_prepared(work);
        match self.progress.is_running {
            true => self.once(Milestone::Started, Step::Resume).filter(|_| work.power.resumes),
            false if !should_run => None,
            // Sent again after first boot, a password would make cloud-init begin anew.
            false if self.mark.owes(SECRETS) || self.mark.owes(PLACE) => Some(self.record(&self.mark.made())),
            false => self.once(Milestone::Started, Step::Start).map(|start| self.announce_wait(work).unwrap_or(start)),
        }
    }

    fn pool(self, work: &Convergence) -> Option<Decision> {
        let step = match work.pool.clone()? {
            Membership::Join(pool) => Step::JoinPool(pool),
            Membership::Leave(pool) => Step::LeavePool(pool),
        };
        self.once(Milestone::Pool, step)
    }

    fn tell_ha(self, work: &Convergence, among: std::ops::Range<usize>) -> Option<Decision> {
        let mut steps = work.ha_first.iter().chain(&work.ha_last).enumerate();
        let (position, step) = steps.find(|(at, _)| among.contains(at) && self.progress.lacks(&Milestone::Ha(*at)))?;
        let step = match step.clone() {
            HaStep::Manage { options, .. } => HaStep::Manage { options, should_run: self.progress.is_running },
            step => step,
        };
        self.once(Milestone::Ha(position), Step::Ha(step))
    }

    fn convert(self, work: &Convergence) -> Option<Decision> {
        let is_wanted = work.target.settings.wants_template().is_some() && work.approves("template", None);
        (is_wanted && !self.config.is_on("template") && !self.is_being_prepared(work)).then(|| {
            self.once(Milestone::Converted, Step::MakeTemplate)
                .unwrap_or_else(|| give_up("Proxmox did not make it a template; its task log says why".to_owned()))
        })
    }

    /// Strikes from the mark all that is done.
    fn close(self, work: &Convergence) -> Option<Decision> {
        let detached = self.config.still_detached(self.mark);
        let seed = self.mark.memo(Memo::Seed).filter(|slot| self.config.is_pending(slot));
        let mark = Mark { guest: self.job.key.clone(), ..self.mark.made().without(&[START, RESTART]) };
        let mark = mark
            .without_rebuild()
            .with(Memo::Unbootable, None)
            .with(Memo::Seed, seed.as_deref())
            .with_detached(&detached);
        (mark != *self.mark).then(|| self.give_up_root(work, &mark).unwrap_or_else(|| self.record(&mark)))
    }
}

fn refusal(edit: &Edit) -> Option<Decision> {
    let problem = edit.problems.iter().find(|problem| problem.is_error())?;
    let label = problem.labels.first().map(|label| format!(": {}", label.text)).unwrap_or_default();
    Some(give_up(format!("{}{label}", problem.summary)))
}

fn unsettled(change: &Change) -> String {
    let [old, new] = [&change.old, &change.new].map(|value| value.as_deref().unwrap_or("unset"));
    format!("`{}` reads as {old}, and not as {new}; the next plan will show this", change.path())
}
