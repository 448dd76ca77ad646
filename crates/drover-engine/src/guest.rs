//! One guest's loop: look, decide, act. Whatever goes wrong, the next thing done is to look again.

use std::mem::discriminant;
use std::time::{SystemTime, UNIX_EPOCH};

use drover_api::{Client, Error, ErrorKind};
use drover_plan::internal::{Attempt, Duty, Job, Next, Place, Sight, Step};

use crate::attendance::Attendant;
use crate::failure::Failure;
use crate::journal::Journal;
use crate::look::{await_tasks, has_dead_maker, is_worked_on, look};
use crate::operations::{perform, settle, words};
use crate::patience::Patience;
use crate::run::Workshop;
use crate::{Activity, GuestReport};

pub(crate) struct Worker<'a> {
    shop: &'a Workshop<'a>,
    journal: &'a Journal<'a>,
    pub(crate) attempt: Attempt<'a>,
    patience: Patience,
    /// Whether a step has failed since the last one succeeded.
    is_repeating: bool,
    /// Whether the work is on a second guest, for the sake of the one that the journal is about.
    is_delegated: bool,
    is_light_to_make: bool,
}

pub(crate) fn seconds_since_epoch() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

impl<'a> Worker<'a> {
    pub(crate) fn new(shop: &'a Workshop<'a>, journal: &'a Journal<'a>, job: &'a Job) -> Self {
        let attempt = Attempt::new(job, seconds_since_epoch(), fastrand::u32(..));
        let patience = Patience::new(shop.engine.patience);
        Self {
            shop,
            journal,
            attempt,
            patience,
            is_repeating: false,
            is_delegated: false,
            is_light_to_make: job.is_light_to_make(),
        }
    }

    fn client(&self) -> &'a Client {
        &self.shop.engine.client
    }

    /// Gives the last sight of the guest.
    pub(crate) async fn work(&mut self) -> Result<Sight, Failure> {
        let outcome = self.run().await;
        if let Err(failure) = &outcome {
            self.salvage(failure).await;
        }
        outcome
    }

    async fn run(&mut self) -> Result<Sight, Failure> {
        let mut sight = match self.attempt.first_sight() {
            Some(sight) => sight,
            None => self.look().await?,
        };
        loop {
            sight = match self.attempt.next(&sight) {
                Next::Do(step) => self.take(&step).await?,
                Next::MoveOn => {
                    self.patience.reset();
                    self.look().await?
                }
                Next::Await { lock, is_half_made } => self.outwait(&lock, is_half_made).await?,
                Next::Vouch => self.vouch().await?,
                Next::Settle => self.settle().await?,
                Next::Survey(place) => {
                    let original = self.look_at(&place).await?;
                    self.attempt.surveyed(&original).map_err(Failure::Own)?;
                    sight
                }
                Next::Delegate(job) => {
                    self.delegate(&job).await?;
                    self.look().await?
                }
                Next::Attend(duty) => self.attend(&duty, &sight).await?,
                Next::Done(warnings) => {
                    self.journal.finish(warnings);
                    return Ok(sight);
                }
                Next::GiveUp(reason) => {
                    self.journal.finish(Vec::new());
                    return Err(Failure::Own(reason));
                }
            };
        }
    }

    async fn take(&mut self, step: &Step) -> Result<Sight, Failure> {
        let place = self.attempt.place().clone();
        let makes = matches!(step, Step::Create { .. } | Step::Clone { .. });
        let destroys = matches!(step, Step::Destroy { .. });
        let is_light = makes && self.is_light_to_make && !self.is_repeating;
        let on_queueing = || self.journal.wait("waiting for its turn".to_owned());
        let room = self.shop.lanes.enter(&place, step, is_light, on_queueing).await;
        // These carry no digest, so no wait, for room or after a failure, may come between them and the last look.
        let is_unguarded = destroys || matches!(step, Step::Stop { .. } | Step::Migrate { .. } | Step::MakeTemplate);
        if is_unguarded && (room.was_awaited || self.is_repeating) {
            let sight = self.look().await?;
            let is_still_due = self.attempt.recognises(&sight)
                && matches!(self.attempt.next(&sight), Next::Do(due) if discriminant(&due) == discriminant(step));
            if !is_still_due {
                return Ok(sight);
            }
        }
        let told = words(&place, step);
        self.journal.begin(
            Activity::of(step),
            if self.is_delegated { told.map(|it| format!("{it} (temporary)")) } else { told },
        );
        if makes || destroys {
            self.report(|report| report.exists = None);
        }
        let outcome = perform(self.shop, &place, step, self.is_repeating).await;
        drop(room);
        self.is_repeating = outcome.is_err();
        match outcome {
            Ok(warnings) => {
                self.attempt.succeeded(step);
                self.patience.reset();
                self.report(|report| (report.exists, report.is_touched) = (Some(!destroys), true));
                self.journal.finish(warnings);
                if destroys { Ok(Sight::Nothing) } else { self.look().await }
            }
            Err(Failure::Proxmox(error)) => self.recover(step, makes, error).await,
            Err(failure) => Err(failure),
        }
    }

    /// Looks at what a failed step has left, and goes on from there if that can help.
    async fn recover(&mut self, step: &Step, makes: bool, error: Error) -> Result<Sight, Failure> {
        let (kind, place) = (error.kind(), self.attempt.place().clone());
        let is_answered = kind != ErrorKind::OutcomeUnknown || error.is_of_dead_worker();
        self.attempt.failed(step, is_answered);
        if makes && kind == ErrorKind::AlreadyExists {
            self.attempt.was_forestalled();
        }
        if kind.is_transient() {
            let held = if let Step::Clone { source, .. } = step { &source.place } else { &place };
            // A template's tasks are other clones, which may be failing on the same storage lock as this one.
            let is_held = kind == ErrorKind::Locked || kind == ErrorKind::Busy && !matches!(step, Step::Clone { .. });
            if is_held && is_worked_on(self.client(), held, false).await {
                self.patience.renew();
            }
            if !is_answered && !makes {
                await_tasks(self.client(), &place).await;
            }
            if self.patience.allows_another().await {
                self.journal.wait(format!("trying again: {}", error.message()));
                return self.look().await;
            }
            self.journal.update(|report| report.reason = (kind == ErrorKind::Locked).then(|| held.unlock_advice()));
        }
        let Ok(sight) = self.look().await else { return Err(error.into()) };
        if error.is_of_volume_in_the_way() {
            self.journal.update(|report| report.reason = Some(place.leftover_advice()));
            return Err(error.into());
        }
        let is_hopeful = match (kind, &sight) {
            (ErrorKind::AlreadyExists, Sight::Guest(..) | Sight::Hidden) if makes => return Ok(sight),
            (ErrorKind::AlreadyExists, Sight::Nothing) => makes,
            (ErrorKind::Missing, Sight::Guest(found, _)) => *found != place,
            (ErrorKind::Missing, Sight::Nothing) => !makes,
            (ErrorKind::Forbidden, _) => self.attempt.can_do_with_less(),
            _ => false,
        };
        if is_hopeful && self.patience.allows_another().await { Ok(sight) } else { Err(error.into()) }
    }

    /// Leaves the guest as well off as it can be. The report stays that of the failure.
    async fn salvage(&mut self, failure: &Failure) {
        if !self.attempt.has_loose_ends() {
            return;
        }
        let Ok(sight) = look(self.client(), self.attempt.place()).await else { return };
        let failed_step = self.journal.update(|report| (report.step.clone(), report.activity));
        // A refused parameter comes before any write, and a failed hot-plug after all the others have been tried.
        let resends = !matches!(failure, Failure::Proxmox(error) if error.kind() == ErrorKind::Parameter);
        for next in self.attempt.salvage(&sight, resends) {
            match next {
                Next::Do(step) => {
                    self.journal.begin(Activity::of(&step), words(self.attempt.place(), &step));
                    perform(self.shop, self.attempt.place(), &step, true).await.ok();
                }
                Next::Delegate(job) => drop(self.delegate(&job).await),
                _ => {}
            }
        }
        self.journal.update(|report| (report.step, report.activity) = failed_step);
        look(self.client(), self.attempt.place()).await.iter().for_each(|sight| self.note(sight));
    }

    async fn delegate(&mut self, job: &Job) -> Result<(), Failure> {
        let mut helper = Worker { is_delegated: true, ..Worker::new(self.shop, self.journal, job) };
        let (sight, outcome) = match Box::pin(helper.work()).await {
            Ok(sight) => (Some(sight), Ok(())),
            Err(failure) => (None, Err(failure)),
        };
        self.attempt.delegated(job, helper.attempt.place(), sight);
        outcome
    }

    async fn attend(&mut self, duty: &Duty, sight: &Sight) -> Result<Sight, Failure> {
        if let Sight::Guest(place, config) = sight {
            let attendant = Attendant { shop: self.shop, journal: self.journal, duty, place: place.clone(), config };
            // Boxed, so that the guests of a fleet that has no waits take no room for one.
            let host_key = Box::pin(attendant.attend()).await?;
            self.attempt.attended(duty.chore, host_key);
            self.patience.reset();
        }
        self.look().await
    }

    async fn settle(&mut self) -> Result<Sight, Failure> {
        match settle(self.shop.engine, self.attempt.place()).await {
            Ok(is_running) => self.attempt.settled(is_running),
            Err(error) => {
                let is_passing = error.kind().is_transient() || error.kind() == ErrorKind::Missing;
                (is_passing && self.patience.allows_another().await).then_some(()).ok_or(error)?;
            }
        }
        self.look().await
    }

    async fn vouch(&mut self) -> Result<Sight, Failure> {
        let place = self.attempt.place().clone();
        let is_dead = match has_dead_maker(self.client(), &place).await {
            Err(error) if error.kind().is_transient() && self.patience.allows_another().await => {
                return self.look().await;
            }
            answer => answer?,
        };
        if is_dead {
            self.journal.finish(Vec::new());
            return Err(Failure::Own(format!(
                "the worker that was making {place} died, perhaps before it had set the password and keys: run `{} --purge` \
                 on {}, then run drover again",
                place.command("destroy"),
                place.node,
            )));
        }
        self.attempt.vouch();
        self.look().await
    }

    async fn outwait(&mut self, lock: &str, is_half_made: bool) -> Result<Sight, Failure> {
        let place = self.attempt.place().clone();
        self.journal.finish(Vec::new());
        self.journal.wait(format!("waiting for {place}, which is locked ({lock})"));
        if is_worked_on(self.client(), &place, is_half_made).await {
            self.patience.renew();
        }
        if self.patience.allows_another().await {
            return self.look().await;
        }
        let unlocking = || format!("run `{}` on {}", place.command("unlock"), place.node);
        Err(Failure::Own(format!(
            "{place} is locked ({lock}), and no task can be seen at work on it. If there is none, it is what a dead \
             worker left half done: {}, then run drover again",
            if is_half_made { place.removal_advice() } else { unlocking() },
        )))
    }

    async fn look(&mut self) -> Result<Sight, Failure> {
        let sight = self.look_at(&self.attempt.place().clone()).await?;
        self.note(&sight);
        Ok(sight)
    }

    async fn look_at(&mut self, place: &Place) -> Result<Sight, Failure> {
        loop {
            match look(self.client(), place).await {
                Err(error) if error.kind().is_transient() && self.patience.allows_another().await => {
                    self.journal.wait(format!("trying again: {}", error.message()));
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    /// Changes what the report says of the guest itself.
    fn report(&self, change: impl FnOnce(&mut GuestReport)) {
        if !self.is_delegated {
            self.journal.update(change);
        }
    }

    fn note(&self, sight: &Sight) {
        let place = if let Sight::Guest(place, _) = sight { place } else { self.attempt.place() };
        self.report(|report| {
            (report.vmid, report.node) = (Some(place.vmid), Some(place.node.clone()));
            (report.exists, report.pending) = match sight {
                Sight::Guest(_, config) if self.attempt.recognises(sight) => (Some(true), config.pending()),
                Sight::Guest(_, config) if config.making_lock().is_some() => (None, Vec::new()),
                Sight::Hidden => (None, Vec::new()),
                _ => (Some(false), Vec::new()),
            };
        });
    }
}
