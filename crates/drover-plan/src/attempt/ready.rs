//! The steps from a started guest to a ready one. Its mark says which are still owed.

use std::sync::Arc;

use super::{Decision, Milestone, Next, Step, Turn};
use crate::Mark;
use crate::job::Convergence;
use crate::mark::{BOOTSTRAP, Memo, WAIT};
use crate::readiness::Readiness;

/// Something that the engine does at the guest's door, and not through Proxmox.
pub struct Duty {
    pub chore: Chore,
    pub readiness: Arc<Readiness>,
    pub mark: Mark,
    /// Whether this attempt has started the guest, whose users may then not be set up yet.
    pub is_booting: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chore {
    Wait,
    /// Learns the host key, so that it is on record before any step is trusted to that host.
    LogIn,
    /// By its position.
    Step(usize),
}

impl Mark {
    /// How many of these steps an earlier run has done. If they are no longer the same, none counts.
    pub(crate) fn steps_done(&self, readiness: &Readiness) -> usize {
        let memo = self.memo(Memo::Steps).unwrap_or_default();
        let done = memo.split_once('-').and_then(|(count, digest)| Some((count.parse().ok()?, digest)));
        let holds =
            |(count, digest): &(usize, &str)| *count <= readiness.steps.len() && readiness.digest(*count) == *digest;
        done.filter(holds).map_or(0, |(count, _)| count)
    }

    pub(crate) fn owing_bootstrap(&self) -> Self {
        self.owing(BOOTSTRAP).with(Memo::Steps, None)
    }
}

impl Turn<'_> {
    fn attend(self, work: &Convergence, chore: Chore, reaches: Milestone) -> Option<Decision> {
        let is_booting = !self.progress.lacks(&Milestone::Started);
        let duty = Duty { chore, readiness: work.attendance.readiness.clone(), mark: self.mark.clone(), is_booting };
        self.progress.lacks(&reaches).then(|| Decision { next: Next::Attend(Box::new(duty)), reaches: vec![reaches] })
    }

    fn record_once(self, milestone: Milestone, mark: &Mark) -> Option<Decision> {
        let step = Step::Record { description: mark.within(self.config.description()), digest: self.config.digest() };
        self.once(milestone, step).filter(|_| mark != self.mark)
    }

    /// What the run's own flags ask for.
    pub(super) fn reopen(self, work: &Convergence) -> Option<Decision> {
        let (attendance, is_early) =
            (&work.attendance, self.progress.steps_done == 0 && self.progress.host_key.is_none());
        let mark = if attendance.reopens { self.mark.owing_bootstrap() } else { self.mark.clone() };
        let mark = if attendance.forgets_host_key { mark.with(Memo::HostKey, None) } else { mark };
        self.record_once(Milestone::Reopened, &mark).filter(|_| is_early)
    }

    /// Before a start or a move, so that a later run waits if this one does not get to the end.
    pub(super) fn announce_wait(self, work: &Convergence) -> Option<Decision> {
        (work.attendance.readiness.wait.is_some() && !self.mark.owes(WAIT)).then(|| self.record(&self.mark.owing(WAIT)))
    }

    /// Whether a template has yet to be booted for its bootstrap.
    pub(super) fn is_being_prepared(self, work: &Convergence) -> bool {
        let is_owed = self.mark.owes(BOOTSTRAP) && !work.attendance.readiness.steps.is_empty();
        is_owed && work.target.settings.wants_template().is_some() && !self.config.is_on("template")
    }

    pub(super) fn wait(self, work: &Convergence) -> Option<Decision> {
        let is_due = work.attendance.readiness.wait.is_some() && self.progress.is_running;
        self.mark.owes(WAIT).then(|| {
            let waiting = self.attend(work, Chore::Wait, Milestone::Ready).filter(|_| is_due);
            waiting.unwrap_or_else(|| self.record(&self.with_host_key().without(&[WAIT])))
        })
    }

    fn with_host_key(self) -> Mark {
        let key = self.mark.memo(Memo::HostKey).or_else(|| self.progress.host_key.clone());
        self.mark.clone().with(Memo::HostKey, key.as_deref())
    }

    pub(super) fn bootstrap(self, work: &Convergence) -> Option<Decision> {
        let readiness = &work.attendance.readiness;
        let done = self.mark.steps_done(readiness).max(self.progress.steps_done);
        let mark = self.mark.owes(BOOTSTRAP).then(|| self.with_host_key())?;
        let Some(step) = readiness.steps.get(done) else {
            return Some(self.record(&mark.without(&[BOOTSTRAP]).with(Memo::Steps, None)));
        };
        self.progress.is_running.then_some(())?;
        let is_stranger = step.value.is_remote() && !readiness.access.is_by_agent && mark.host_key().is_none();
        let memo = (done > 0).then(|| format!("{done}-{}", readiness.digest(done)));
        let noted = Milestone::Noted { steps: done, has_host_key: mark.host_key().is_some() };
        self.record_once(noted, &mark.with(Memo::Steps, memo.as_deref()))
            .or_else(|| self.attend(work, Chore::LogIn, Milestone::Greeted).filter(|_| is_stranger))
            .or_else(|| self.attend(work, Chore::Step(done), Milestone::Bootstrapped(done)))
    }
}
