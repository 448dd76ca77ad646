//! Decides a guest's next step from a fresh look at it. First tries, reruns and lost answers all come through here.

mod boot_order;
mod converge;
mod destroy;
mod placing;
mod progress;
mod ready;
mod rebuild;
mod seed;
mod step;
mod unmarked;
mod writes;

use drover_schema::GuestKind;

use self::progress::{Decision, Milestone, Progress};
pub use self::ready::{Chore, Duty};
pub use self::step::{HaStep, Next, Sight, Step};
use crate::Mark;
use crate::config::Config;
use crate::existing::Swap;
use crate::job::{Birth, Fallback, Job, Original, Work};
use crate::mark::index_tag;
use crate::snapshot::Place;
use crate::unmarked::Likeness;
use crate::vmid::LONGEST_WALK;

/// Far more than any job takes.
const MOST_UNMARKED_STEPS: usize = 32;

/// One run's work on one guest.
pub struct Attempt<'a> {
    job: &'a Job,
    place: Place,
    /// For the mark, if this attempt makes or adopts the guest.
    born: String,
    fallback: Option<Fallback>,
    moves: usize,
    /// The guest to clone, and whether it has been seen to be the one that is meant.
    original: Option<(Original, bool)>,
    /// What a guest of no fleet is known by while it has no mark.
    likeness: Option<Likeness>,
    progress: Progress,
}

/// One look at a guest that is known to be the job's.
#[derive(Clone, Copy)]
struct Turn<'a> {
    job: &'a Job,
    place: &'a Place,
    config: &'a Config,
    mark: &'a Mark,
    progress: &'a Progress,
}

impl Turn<'_> {
    fn record(self, mark: &Mark) -> Decision {
        Step::Record { description: mark.within(self.config.description()), digest: self.config.digest() }.into()
    }

    fn configure<K: Into<String>>(self, writes: impl IntoIterator<Item = (K, String)>) -> Step {
        let writes = writes.into_iter().map(|(option, text)| (option.into(), text)).collect();
        Step::Configure { writes, digest: self.config.digest(), storages: Vec::new() }
    }

    fn once(self, milestone: Milestone, step: Step) -> Option<Decision> {
        self.progress.lacks(&milestone).then(|| step.reaching([milestone]))
    }
}

impl<'a> Attempt<'a> {
    pub fn new(job: &'a Job, seconds_since_epoch: u64, random: u32) -> Self {
        let fallback = job.birth().and_then(|birth| birth.fallback.clone());
        let original = job.birth().and_then(|birth| birth.source.as_ref()).map(|it| (it.clone(), it.key.is_none()));
        let born = format!("{seconds_since_epoch}-{random:08x}");
        let power = job.convergence().map(|work| work.power).unwrap_or_default();
        let progress = Progress { is_running: power.was_running, is_in_doubt: power.is_in_doubt, ..Default::default() };
        Self {
            job,
            place: job.place.clone(),
            born,
            fallback,
            moves: 0,
            original,
            likeness: job.likeness.clone(),
            progress,
        }
    }

    /// Where the guest is, or is to be.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// A new guest needs no first look: the call that makes it fails if its id is taken.
    pub fn first_sight(&self) -> Option<Sight> {
        self.job.birth().map(|_| Sight::Nothing)
    }

    /// Tells where this run has made the guest that is to be cloned.
    pub fn find_original_at(&mut self, vmid: u32) {
        self.original.iter_mut().for_each(|(original, _)| original.place.vmid = vmid);
    }

    /// Whether the sight is of the job's guest.
    pub fn recognises(&self, sight: &Sight) -> bool {
        matches!(sight, Sight::Guest(_, config) if self.own_mark(config).is_some() || self.is_to_be_adopted(config))
    }

    fn own_mark(&self, config: &Config) -> Option<Mark> {
        self.written_mark(config).or_else(|| Some(self.likeness.as_ref().filter(|it| it.fits(config))?.mark.clone()))
    }

    fn written_mark(&self, config: &Config) -> Option<Mark> {
        let Job { fleet, key, former_key, born, .. } = self.job;
        // Guests of no fleet may share a name, so a new one is told from another run's only by its birth.
        let born = born.as_ref().or((!self.job.is_marked() && self.job.birth().is_some()).then_some(&self.born));
        let has_key = |mark: &Mark| mark.guest == *key || former_key.as_ref() == Some(&mark.guest);
        let is_named = |mark: &Mark| mark.fleet == *fleet && has_key(mark) && mark.vmid == self.place.vmid;
        let mark = config.mark().ok()?.filter(|_| self.job.likeness.is_none());
        mark.filter(|mark| is_named(mark) && born.is_none_or(|born| *born == mark.born))
    }

    fn is_to_be_adopted(&self, config: &Config) -> bool {
        matches!(&self.job.work, Work::Adopt { digest } if *digest == config.digest())
    }

    pub fn next(&mut self, sight: &Sight) -> Next {
        if self.progress.unmarked_steps > MOST_UNMARKED_STEPS {
            return Next::GiveUp("something keeps undoing the changes to its config".to_owned());
        }
        let Decision { next, reaches } =
            if self.job.is_marked() { self.decide(sight) } else { self.decide_unmarked(sight) };
        self.progress.underway = reaches;
        if let (Next::Do(Step::Configure { writes, .. }), Sight::Guest(_, config)) = (&next, sight) {
            self.progress.meant_for_boot = boot_order::meant(writes, config);
        }
        next
    }

    fn decide(&mut self, sight: &Sight) -> Decision {
        let (vmid, is_new) = (self.place.vmid, self.job.birth().is_some() && !self.progress.is_established);
        let (place, config) = match (sight, &self.job.work, self.job.birth()) {
            (Sight::Guest(place, config), ..) => (place, config),
            (Sight::Nothing, Work::Destroy { .. } | Work::Discard, _) => return Next::Done(Vec::new()).into(),
            (Sight::Nothing, _, Some(birth)) if is_new => return self.make(birth),
            (Sight::Nothing, ..) => {
                return give_up(format!(
                    "{vmid} was removed while drover was working on it; run again to see a new plan"
                ));
            }
            (Sight::Hidden, ..) if is_new && !self.progress.may_have_made => return self.move_on().into(),
            (Sight::Hidden, ..) => return give_up(format!("this login may not read {vmid}; it needs VM.Audit there")),
        };
        self.place = place.clone();
        let mark = self.own_mark(config);
        let is_anothers = mark.is_none() && matches!(config.mark(), Ok(Some(other)) if other.vmid == vmid);
        // Ids are then taken in order, so that everybody's stubs are in the way.
        let is_passed_over = is_new && !self.job.is_marked() && !self.progress.has_tried;
        if let Some(lock) = config.making_lock().filter(|_| !is_anothers && !is_passed_over) {
            return Next::Await { lock: lock.to_owned(), is_half_made: true }.into();
        }
        let Some(mark) = mark else {
            return match &self.job.work {
                _ if is_new => self.move_on().into(),
                _ if self.is_to_be_adopted(config) && self.progress.lacks(&Milestone::Adopted) => self.adopt(config),
                Work::Adopt { .. } => give_up(format!("{place} has changed; run again to see a new plan")),
                Work::Discard => Next::Done(Vec::new()).into(),
                _ => give_up(format!("{place} is no longer the guest that the plan was made for, and is left alone")),
            };
        };
        self.progress.is_established = true;
        if let Some(lock) = config.passing_lock() {
            self.progress.is_in_doubt = true;
            return Next::Await { lock: lock.to_owned(), is_half_made: false }.into();
        }
        let rebuild = self.job.convergence().and_then(|work| work.rebuild.as_ref());
        self.progress.has_swapped |=
            rebuild.is_some_and(|it| Swap::of(place.kind, config, &mark, &it.slot) == Swap::Done);
        let is_remembered = self.written_mark(config).is_none();
        let remembering = is_remembered.then(|| config.remembering(&mark));
        let config = remembering.as_ref().unwrap_or(config);
        let turn = Turn { job: self.job, place, config, mark: &mark, progress: &self.progress };
        match &self.job.work {
            Work::Converge(work) => {
                let mut decision = turn.converge(work);
                if let (Next::Do(Step::Configure { writes, .. }), false) = (&mut decision.next, is_remembered) {
                    turn.announce_drives(work, writes);
                }
                decision
            }
            Work::Destroy { hard: true, was_running, volumes, .. } => {
                turn.destroy(Step::Stop { was_running: *was_running }, volumes)
            }
            Work::Destroy { volumes, grace, .. } => {
                turn.destroy(Step::Shutdown { forcing: true, timeout: *grace }, volumes)
            }
            Work::Discard => turn.discard(),
            Work::Adopt { .. } => turn.tag(&index_tag(&mark.fleet)).unwrap_or_else(|| Next::Done(Vec::new()).into()),
        }
    }

    fn make(&mut self, birth: &Birth) -> Decision {
        self.place = Place { vmid: self.place.vmid, ..self.job.place.clone() };
        let mut mark = birth.mark(&self.job.fleet, &self.job.key, self.place.vmid, &self.born);
        let (mut parameters, storages) = (birth.parameters.clone(), birth.storages.clone());
        mark.from = self.original.as_ref().map(|(original, _)| original.in_mark()).or(mark.from);
        parameters.extend(self.job.parameters.clone());
        parameters.insert("description".to_owned(), mark.below(&birth.notes));
        let step = match self.original.clone() {
            Some((source, false)) => return Next::Survey(source.place).into(),
            Some((source, true)) => {
                let target = (source.place.node != self.place.node).then(|| self.place.node.clone());
                parameters.extend(target.map(|node| ("target".to_owned(), node)));
                Step::Clone { source, parameters, storages }
            }
            None => Step::Create { parameters, storages },
        };
        step.reaching([Milestone::Made, Milestone::Pool])
    }

    fn adopt(&self, config: &Config) -> Decision {
        let mark = Mark::new(&self.job.fleet, &self.job.key, self.place.vmid, &self.born);
        let description = mark.below(&Mark::notes(config.description()));
        Step::Record { description, digest: config.digest() }.reaching([Milestone::Adopted])
    }

    fn move_on(&mut self) -> Next {
        let taken = self.place.vmid;
        let Some(Fallback { candidates, reserved }) = &mut self.fallback else {
            return Next::GiveUp(format!("another guest has taken VMID {taken}, and is left alone"));
        };
        self.moves += 1;
        let Some(vmid) = candidates.find(|vmid| !reserved.contains(vmid)).filter(|_| self.moves < LONGEST_WALK) else {
            return Next::GiveUp("no free VMID was found; widen `vmid_range`".to_owned());
        };
        self.place = Place { vmid, ..self.job.place.clone() };
        (self.progress.may_have_made, self.progress.has_tried) = (false, false);
        Next::MoveOn
    }

    pub fn succeeded(&mut self, step: &Step) {
        let progress = &mut self.progress;
        progress.arrive();
        match step {
            Step::Create { .. } | Step::Clone { .. } => {
                (progress.is_established, progress.is_vouched_for) = (true, true)
            }
            Step::Start => progress.is_running = true,
            Step::Shutdown { .. } | Step::Stop { .. } => progress.is_running = false,
            _ => {}
        }
    }

    pub fn attended(&mut self, chore: Chore, host_key: Option<String>) {
        self.progress.arrive();
        self.progress.host_key = self.progress.host_key.take().or(host_key);
        if let Chore::Step(position) = chore {
            self.progress.steps_done = position + 1;
        }
    }

    /// Notes that the call to make the guest was refused for its VMID.
    pub fn was_forestalled(&mut self) {
        self.progress.has_tried = self.progress.may_have_made;
    }

    pub fn vouch(&mut self) {
        self.progress.is_vouched_for = true;
    }

    pub fn settled(&mut self, is_running: bool) {
        (self.progress.is_running, self.progress.is_in_doubt) = (is_running, false);
        self.progress.reached.extend(self.progress.underway.drain(..));
    }

    /// Takes the sight of the guest that is to be cloned, and says why not if that is not the one meant.
    pub fn surveyed(&mut self, sight: &Sight) -> Result<(), String> {
        let Some((original, is_seen)) = &mut self.original else { return Ok(()) };
        let key = original.key.clone().unwrap_or_default();
        let lost = format!("its source `{key}` is no longer at {}", original.place.vmid);
        let Sight::Guest(place, config) = sight else { return Err(lost) };
        let is_meant = |mark: &Mark| {
            let is_same = original.born.as_ref().map_or(mark.guest == key, |born| *born == mark.born);
            mark.fleet == self.job.fleet && mark.vmid == place.vmid && is_same
        };
        let mark = config.mark().ok().flatten().filter(is_meant).ok_or(lost)?;
        (original.place, original.born, *is_seen) = (place.clone(), Some(mark.born), true);
        Ok(())
    }

    /// Takes the end of the work on another guest: where that guest is, and the last sight of it if all went well.
    pub fn delegated(&mut self, job: &Job, place: &Place, sight: Option<Sight>) {
        if sight.is_some() && !self.progress.underway.is_empty() {
            self.progress.arrive();
        }
        if job.birth().is_some() {
            let config = if let Some(Sight::Guest(_, config)) = sight { Some(config) } else { None };
            self.progress.donor = Some((place.clone(), config));
        }
    }

    /// Notes that a step failed. With no answer, it may have been carried out all the same.
    pub fn failed(&mut self, step: &Step, is_answered: bool) {
        match step {
            Step::Create { .. } | Step::Clone { .. } => {
                self.progress.may_have_made |= !is_answered;
                self.progress.has_tried = true;
            }
            Step::Configure { writes, .. } if is_answered && self.place.kind == GuestKind::Qemu => {
                self.progress.half_written.extend(writes.keys().cloned());
            }
            Step::Migrate { .. } | Step::Shutdown { .. } | Step::Stop { .. } => self.progress.is_in_doubt = true,
            _ => {}
        }
    }

    /// What is still worth doing once the attempt has failed. `resends` says whether its last write got anywhere.
    pub fn salvage(&self, sight: &Sight, resends: bool) -> Vec<Next> {
        let Sight::Guest(place, config) = sight else { return Vec::new() };
        let (Some(mark), Some(work)) = (self.own_mark(config), self.job.convergence()) else { return Vec::new() };
        let turn = Turn { job: self.job, place, config, mark: &mark, progress: &self.progress };
        let stuck = Some(turn.stuck()).filter(|stuck| resends && !stuck.is_empty());
        let steps = stuck.map(|stuck| turn.configure(stuck)).into_iter().chain(turn.revival(work));
        steps.map(Next::Do).chain(turn.discard_donor().map(|decision| decision.next)).collect()
    }

    /// Whether a failure from now on could leave something to [`Attempt::salvage`].
    pub fn has_loose_ends(&self) -> bool {
        let Progress { half_written, donor, .. } = &self.progress;
        !half_written.is_empty() || donor.is_some() || !self.progress.lacks(&Milestone::Stopped)
    }

    /// Notes that a step was forbidden, and says whether there is a way round. The fleet's tag is only an index.
    pub fn can_do_with_less(&mut self) -> bool {
        self.progress.underway.contains(&Milestone::Tagged) && self.progress.reached.insert(Milestone::Tagged)
    }
}

fn give_up(reason: String) -> Decision {
    Next::GiveUp(reason).into()
}
