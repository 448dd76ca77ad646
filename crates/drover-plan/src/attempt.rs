//! Decides a guest's next step from a fresh look at it. First tries, reruns and lost answers all come through here.

use std::collections::{BTreeMap, BTreeSet};

use drover_schema::{DiskSize, GuestKind};

use crate::config::Config;
use crate::creation::template_of;
use crate::edit::{Edit, Stage};
use crate::job::{Birth, Convergence, Fallback, Job, Work};
use crate::mark::{CONFIGURE, SECRETS, START};
use crate::snapshot::Place;
use crate::vmid::LONGEST_WALK;
use crate::volume::with_size;
use crate::{Change, Mark, State, is_secret_option};

/// What is on the attempt's VMID.
pub enum Sight {
    Nothing,
    /// A guest that this login may not read.
    Hidden,
    Guest(Place, Config),
}

/// What to do about a [`Sight`].
pub enum Next {
    Do(Step),
    /// Look again, at another VMID.
    MoveOn,
    /// Look again once Proxmox has lifted this lock.
    Await(String),
    /// Go on only if the task that made this container did not die, then call [`Attempt::vouch`]. Proxmox writes a
    /// container's config, with no lock, before it sets its password and keys.
    Vouch,
    /// The work is done, though perhaps with these warnings.
    Done(Vec<String>),
    /// Going on could harm a guest, or would go beyond the plan.
    GiveUp(String),
}

/// One operation on the attempt's guest. `storages` are those on which it makes or frees volumes.
pub enum Step {
    Create {
        parameters: BTreeMap<String, String>,
        storages: Vec<String>,
    },
    Clone {
        source: Place,
        parameters: BTreeMap<String, String>,
        storages: Vec<String>,
    },
    /// An empty value deletes its option.
    Configure {
        writes: BTreeMap<String, String>,
        digest: Option<String>,
        storages: Vec<String>,
    },
    /// Strikes finished steps from the mark.
    Record {
        description: String,
        digest: Option<String>,
    },
    Resize {
        disk: String,
        size: DiskSize,
        digest: Option<String>,
    },
    JoinPool(String),
    Start,
    Resume,
    /// `forcing` pulls the plug if the guest ignores the request.
    Shutdown {
        forcing: bool,
    },
    Stop,
    Destroy {
        storages: Vec<String>,
    },
}

/// One run's work on one guest.
pub struct Attempt<'a> {
    job: &'a Job,
    place: Place,
    /// For the mark, if this attempt makes the guest.
    born: String,
    fallback: Option<Fallback>,
    moves: usize,
    progress: Progress,
}

#[derive(Default)]
struct Progress {
    /// The guest has been seen whole, or was made by this attempt. Any other on its VMID is then someone else's.
    is_established: bool,
    /// The task that made it is known not to have died.
    is_vouched_for: bool,
    /// A call to make it got no answer.
    may_have_made: bool,
    /// Each option is written once, so that a value that Proxmox rewrites cannot keep the loop going.
    written: BTreeSet<String>,
    /// Options of a write that failed. Proxmox takes a VM's one by one, and leaves those before a fault pending.
    half_written: BTreeSet<String>,
    resized: BTreeSet<String>,
    is_in_pool: bool,
    has_switched_power: bool,
    records: usize,
    /// The write under way adds the fleet's tag.
    is_tagging: bool,
    goes_untagged: bool,
}

impl<'a> Attempt<'a> {
    pub fn new(job: &'a Job, seconds_since_epoch: u64, random: u32) -> Self {
        let fallback = birth(job).and_then(|birth| birth.fallback.clone());
        let born = format!("{seconds_since_epoch}-{random:08x}");
        Self { job, place: job.place.clone(), born, fallback, moves: 0, progress: Progress::default() }
    }

    /// Where the guest is, or is to be.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// A new guest needs no first look: the call that makes it fails if its id is taken.
    pub fn first_sight(&self) -> Option<Sight> {
        birth(self.job).map(|_| Sight::Nothing)
    }

    /// Whether the sight is of the job's guest.
    pub fn recognises(&self, sight: &Sight) -> bool {
        matches!(sight, Sight::Guest(_, config) if self.own_mark(config).is_some())
    }

    fn own_mark(&self, config: &Config) -> Option<Mark> {
        let Job { fleet, key, born, .. } = self.job;
        let is_named = |mark: &Mark| mark.fleet == *fleet && mark.guest == *key && mark.vmid == self.place.vmid;
        config.mark().ok()?.filter(|mark| is_named(mark) && born.as_ref().is_none_or(|born| *born == mark.born))
    }

    pub fn next(&mut self, sight: &Sight) -> Next {
        let vmid = self.place.vmid;
        let (place, config) = match (sight, &self.job.work, birth(self.job)) {
            (Sight::Guest(place, config), ..) => (place, config),
            (Sight::Nothing, Work::Destroy { .. }, _) => return Next::Done(Vec::new()),
            (Sight::Nothing, _, Some(birth)) if !self.progress.is_established => return Next::Do(self.make(birth)),
            (Sight::Nothing, ..) => return Next::GiveUp(format!("{vmid} was removed while drover was working on it")),
            (Sight::Hidden, _, Some(_)) if !self.progress.is_established && !self.progress.may_have_made => {
                return self.move_on();
            }
            (Sight::Hidden, ..) => {
                return Next::GiveUp(format!("this login may not read {vmid}; it needs VM.Audit there"));
            }
        };
        self.place = place.clone();
        let mark = self.own_mark(config);
        let is_anothers = mark.is_none() && matches!(config.mark(), Ok(Some(other)) if other.vmid == vmid);
        if let Some(lock) = config.making_lock().filter(|_| !is_anothers) {
            return Next::Await(lock.to_owned());
        }
        let Some(mark) = mark else {
            return match birth(self.job) {
                Some(_) if !self.progress.is_established => self.move_on(),
                _ => Next::GiveUp(format!(
                    "{place} is no longer the guest that the plan was made for, and is left alone"
                )),
            };
        };
        self.progress.is_established = true;
        match &self.job.work {
            Work::Converge(convergence) => self.converge(convergence, config, &mark),
            Work::Destroy { hard, volumes } => self.destroy(config, &mark, *hard, volumes),
        }
    }

    fn make(&mut self, birth: &Birth) -> Step {
        self.place = Place { vmid: self.place.vmid, ..self.job.place.clone() };
        let mark = birth.mark(&self.job.fleet, &self.job.key, self.place.vmid, &self.born);
        let (mut parameters, storages) = (birth.parameters.clone(), birth.storages.clone());
        parameters.insert("description".to_owned(), mark.below(&birth.notes));
        match birth.source.clone() {
            Some(source) => Step::Clone { source, parameters, storages },
            None => Step::Create { parameters, storages },
        }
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
        self.progress.may_have_made = false;
        Next::MoveOn
    }

    fn destroy(&self, config: &Config, mark: &Mark, hard: bool, approved: &BTreeSet<String>) -> Next {
        let mut owned = config.owned_volumes(self.place.kind).into_iter().filter(|_| !mark.owes(CONFIGURE));
        if let Some((_, name, _)) = owned.find(|(slot, name, _)| !approved.contains(name) && !approved.contains(slot)) {
            return Next::GiveUp(format!("it got {name} after the plan was made; run again to see a new plan"));
        }
        if config.is_on("protection") {
            return Next::GiveUp(format!("{} is protected", self.place));
        }
        let volumes = config.volumes(self.place.kind).into_iter().filter(|(_, volume)| volume.is_disk());
        Next::Do(match (self.progress.has_switched_power, hard) {
            (false, true) => Step::Stop,
            (false, false) => Step::Shutdown { forcing: true },
            (true, _) => Step::Destroy { storages: volumes.filter_map(|(_, volume)| volume.storage).collect() },
        })
    }

    fn converge(&mut self, work: &Convergence, config: &Config, mark: &Mark) -> Next {
        let progress = &self.progress;
        let is_unpacked = self.place.kind == GuestKind::Lxc && template_of(mark).is_none();
        if is_unpacked && mark.owes(CONFIGURE) && !work.was_running && !progress.is_vouched_for {
            return Next::Vouch;
        }
        // First, so that the changes take effect at once and nothing is plugged into a guest that is about to stop.
        if work.state == Some(State::Stopped) && work.was_running && !progress.has_switched_power {
            return Next::Do(Step::Shutdown { forcing: false });
        }
        let stage = match Stage::of(mark, work.was_running) {
            Stage::New { .. } if progress.written.contains("cipassword") => Stage::New { owes_secrets: false },
            stage => stage,
        };
        let edit = work.target.edit(config, stage);
        let digest = config.get("digest").map(str::to_owned);
        match self.next_write(work, config, mark, &edit, &digest) {
            Ok(Some(step)) => return Next::Do(step),
            Ok(None) => {}
            Err(reason) => return Next::GiveUp(reason),
        }
        let progress = &self.progress;
        if let Some(pool) = work.pool.clone().filter(|_| !progress.is_in_pool) {
            return Next::Do(Step::JoinPool(pool));
        }
        let record = |steps: &[&str]| match progress.records {
            0..=2 => Next::Do(Step::Record { description: mark.without(steps).within(config.description()), digest }),
            _ => Next::GiveUp("something keeps rewriting its notes".to_owned()),
        };
        let should_run = work.state.map_or(mark.owes(START), |state| state == State::Running);
        if should_run && !work.was_running && !progress.has_switched_power {
            // Sent again after first boot, a password would make cloud-init begin anew.
            return if mark.owes(SECRETS) { record(&[CONFIGURE, SECRETS]) } else { Next::Do(Step::Start) };
        }
        if work.resumes && !progress.has_switched_power {
            return Next::Do(Step::Resume);
        }
        if mark.is_unfinished() {
            return record(&[CONFIGURE, SECRETS, START]);
        }
        Next::Done(edit.changes.iter().map(unsettled).collect())
    }

    /// The next change of options or sizes that the plan allows.
    fn next_write(
        &mut self,
        work: &Convergence,
        config: &Config,
        mark: &Mark,
        edit: &Edit,
        digest: &Option<String>,
    ) -> Result<Option<Step>, String> {
        if let Some(problem) = edit.problems.iter().find(|problem| problem.is_error()) {
            let label = problem.labels.first().map(|label| format!(": {}", label.text)).unwrap_or_default();
            return Err(format!("{}{label}", problem.summary));
        }
        let approved = work.approved.as_ref();
        let is_approved = |option: &str, property: Option<&str>| {
            approved.is_none_or(|approved| approved.contains(&(option.to_owned(), property.map(str::to_owned))))
        };
        let is_planned = |option: &str| approved.is_none_or(|approved| approved.iter().any(|(it, _)| it == option));
        // Before the other writes: a resize does not reach a value that waits for a restart.
        let resizes = edit.resizes.iter().filter(|(disk, _)| is_approved(disk, Some("size")));
        if let Some((disk, size)) = resizes.clone().find(|(disk, _)| !self.progress.resized.contains(disk)) {
            return Ok(Some(Step::Resize { disk: disk.clone(), size: *size, digest: digest.clone() }));
        }
        let mut writes = edit.writes.clone();
        // A disk that was grown and still reads smaller has such a value, or had one.
        for (disk, size) in resizes {
            let text = writes.get(disk).map(String::as_str).or_else(|| config.get(disk));
            writes.extend(
                text.and_then(|text| with_size(self.place.kind, disk, text, *size)).map(|it| (disk.clone(), it)),
            );
        }
        writes.retain(|option, _| !self.progress.written.contains(option) && is_planned(option));
        let is_beyond =
            |it: &&Change| writes.contains_key(&it.option) && !is_approved(&it.option, it.property.as_deref());
        if let Some(change) = edit.changes.iter().find(is_beyond) {
            return Err(format!(
                "`{}` was changed after the plan was made; run again to see a new plan",
                change.path()
            ));
        }

        let stuck = self.stuck(config).into_iter().filter(|(option, _)| !edit.writes.contains_key(option));
        writes.extend(stuck);

        let tag = work.target.index_tag.as_str();
        let lacks_tag = mark.owes(CONFIGURE) && !config.tags().any(|own| own.eq_ignore_ascii_case(tag));
        self.progress.is_tagging = lacks_tag && !self.progress.goes_untagged && !self.progress.written.contains("tags");
        if self.progress.is_tagging {
            let tags = writes.entry("tags".to_owned()).or_insert_with(|| config.tags().collect::<Vec<_>>().join(";"));
            *tags = if tags.is_empty() { tag.to_owned() } else { format!("{tags};{tag}") };
        }
        // In one write with a new CD-ROM drive, Proxmox may keep either its own boot order or the one that it is sent.
        if writes.values().any(|value| value.contains("media=cdrom")) {
            writes.remove("boot");
        }
        let storages = edit.allocates_on.clone();
        Ok((!writes.is_empty()).then(|| Step::Configure { writes, digest: digest.clone(), storages }))
    }

    pub fn succeeded(&mut self, step: &Step) {
        let progress = &mut self.progress;
        match step {
            Step::Create { .. } | Step::Clone { .. } => {
                (progress.is_established, progress.is_vouched_for, progress.is_in_pool) = (true, true, true);
            }
            Step::Configure { writes, .. } => progress.written.extend(writes.keys().cloned()),
            Step::Record { .. } => progress.records += 1,
            Step::Resize { disk, .. } => progress.resized.extend([disk.clone()]),
            Step::JoinPool(_) => progress.is_in_pool = true,
            Step::Start | Step::Resume | Step::Shutdown { .. } | Step::Stop => progress.has_switched_power = true,
            Step::Destroy { .. } => {}
        }
    }

    pub fn vouch(&mut self) {
        self.progress.is_vouched_for = true;
    }

    /// Notes that a step failed. With no answer, it may have been carried out all the same.
    pub fn failed(&mut self, step: &Step, is_answered: bool) {
        match step {
            Step::Create { .. } | Step::Clone { .. } => self.progress.may_have_made |= !is_answered,
            Step::Configure { writes, .. } if is_answered => self.progress.half_written.extend(writes.keys().cloned()),
            _ => {}
        }
    }

    /// The last step of an attempt that has failed. Later runs would take what it sends for waiting on a restart.
    pub fn salvage(&self, sight: &Sight) -> Option<Step> {
        let Sight::Guest(_, config) = sight else { return None };
        let (writes, digest) = (self.stuck(config), config.get("digest").map(str::to_owned));
        (self.recognises(sight) && !writes.is_empty()).then(|| Step::Configure { writes, digest, storages: Vec::new() })
    }

    /// The values that a failed write left pending. Only those that are sent again take effect without a restart.
    fn stuck(&self, config: &Config) -> BTreeMap<String, String> {
        let Progress { half_written, written, .. } = &self.progress;
        let is_stuck =
            |key: &&String| self.place.kind == GuestKind::Qemu && config.is_pending(key) && !is_secret_option(key);
        half_written
            .difference(written)
            .filter(is_stuck)
            .filter_map(|key| Some((key.clone(), config.get(key)?.to_owned())))
            .collect()
    }

    /// Notes that a step was forbidden, and says whether there is a way round. The fleet's tag is only an index.
    pub fn can_do_with_less(&mut self, step: &Step) -> bool {
        let is_avoidable = matches!(step, Step::Configure { .. }) && self.progress.is_tagging;
        self.progress.goes_untagged |= is_avoidable;
        is_avoidable
    }
}

fn birth(job: &Job) -> Option<&Birth> {
    let Work::Converge(convergence) = &job.work else { return None };
    convergence.birth.as_ref()
}

fn unsettled(change: &Change) -> String {
    let [old, new] = [&change.old, &change.new].map(|value| value.as_deref().unwrap_or("unset"));
    format!("`{}` reads as {old}, and not as {new}; the next plan will show this", change.path())
}
