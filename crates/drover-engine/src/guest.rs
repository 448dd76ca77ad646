//! One guest's loop: look, decide, act. Whatever goes wrong, the next thing done is to look again.

use std::time::{SystemTime, UNIX_EPOCH};

use drover_api::{Error, ErrorKind};
use drover_plan::internal::{Attempt, Job, Next, Sight, Step};

use crate::Engine;
use crate::journal::Journal;
use crate::lanes::Lanes;
use crate::look::{has_dead_maker, is_worked_on, look};
use crate::operations::{perform, words};
use crate::patience::Patience;

/// Why a guest is not as planned.
pub(crate) enum Failure {
    Proxmox(Error),
    Own(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Proxmox(error)
    }
}

struct Worker<'a> {
    engine: &'a Engine,
    lanes: &'a Lanes,
    journal: &'a Journal<'a>,
    attempt: Attempt<'a>,
    patience: Patience,
    /// Whether a step has failed since the last one succeeded.
    is_repeating: bool,
}

pub(crate) async fn work(engine: &Engine, lanes: &Lanes, journal: &Journal<'_>, job: &Job) -> Result<(), Failure> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let attempt = Attempt::new(job, now, fastrand::u32(..));
    let patience = Patience::new(engine.patience);
    Worker { engine, lanes, journal, attempt, patience, is_repeating: false }.run().await
}

impl Worker<'_> {
    async fn run(mut self) -> Result<(), Failure> {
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
                Next::Await(lock) => self.outwait(&lock).await?,
                Next::Vouch => self.vouch().await?,
                Next::Done(warnings) => {
                    self.journal.finish(warnings);
                    return Ok(());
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
        let room = self.lanes.enter(&place, step, || self.journal.wait("waiting for its turn".to_owned())).await;
        // A destroy or a stop carries no digest, so the wait for room must not come between it and the last look.
        if destroys || matches!(step, Step::Stop) {
            let sight = self.look().await?;
            if !self.attempt.recognises(&sight) {
                return Ok(sight);
            }
        }
        self.journal.begin(words(&place, step));
        if makes || destroys {
            self.journal.update(|report| report.exists = None);
        }
        let outcome = perform(self.engine, &place, step, self.is_repeating).await;
        drop(room);
        self.is_repeating = outcome.is_err();
        match outcome {
            Ok(warnings) => {
                self.attempt.succeeded(step);
                self.patience.reset();
                self.journal.update(|report| report.exists = Some(!destroys));
                self.journal.finish(warnings);
                if destroys { Ok(Sight::Nothing) } else { self.look().await }
            }
            Err(error) => self.recover(step, makes, error).await,
        }
    }

    /// Looks at what a failed step has left, and goes on from there if that can help.
    async fn recover(&mut self, step: &Step, makes: bool, error: Error) -> Result<Sight, Failure> {
        let (kind, place) = (error.kind(), self.attempt.place().clone());
        self.attempt.failed(step, kind != ErrorKind::OutcomeUnknown || error.is_of_dead_worker());
        if kind.is_transient() {
            let held = if let Step::Clone { source, .. } = step { source } else { &place };
            // A template's tasks are other clones, which may be failing on the same storage lock as this one.
            let is_held = kind == ErrorKind::Locked || kind == ErrorKind::Busy && !matches!(step, Step::Clone { .. });
            if is_held && is_worked_on(&self.engine.client, held, false).await {
                self.patience.renew();
            }
            if self.patience.allows_another().await {
                self.journal.wait(format!("trying again: {}", error.message()));
                return self.look().await;
            }
            self.journal.update(|report| report.reason = (kind == ErrorKind::Locked).then(|| held.unlock_advice()));
        }
        let Ok(sight) = self.look().await else { return Err(error.into()) };
        let is_hopeful = match (kind, &sight) {
            (ErrorKind::AlreadyExists, Sight::Guest(..) | Sight::Hidden) if makes => return Ok(sight),
            (ErrorKind::AlreadyExists, Sight::Nothing) => makes,
            (ErrorKind::Missing, Sight::Guest(found, _)) => *found != place,
            (ErrorKind::Missing, Sight::Nothing) => !makes,
            (ErrorKind::Forbidden, _) => self.attempt.can_do_with_less(step),
            _ => false,
        };
        if is_hopeful && self.patience.allows_another().await {
            return Ok(sight);
        }
        // A refused parameter comes before any write, and a failed hot-plug after all the others have been tried.
        if let Some(step) = self.attempt.salvage(&sight).filter(|_| kind != ErrorKind::Parameter)
            && perform(self.engine, &place, &step, true).await.is_ok()
            && let Ok(sight) = look(&self.engine.client, &place).await
        {
            self.note(&sight);
        }
        Err(error.into())
    }

    async fn vouch(&mut self) -> Result<Sight, Failure> {
        let place = self.attempt.place().clone();
        let is_dead = match has_dead_maker(&self.engine.client, &place).await {
            Err(error) if error.kind().is_transient() && self.patience.allows_another().await => {
                return self.look().await;
            }
            answer => answer?,
        };
        if is_dead {
            self.journal.finish(Vec::new());
            return Err(Failure::Own(format!(
                "the worker that was making {place} died, perhaps before it had set the password and keys: run `{}` \
                 on {}, then run drover again",
                place.command("destroy"),
                place.node,
            )));
        }
        self.attempt.vouch();
        self.look().await
    }

    async fn outwait(&mut self, lock: &str) -> Result<Sight, Failure> {
        let place = self.attempt.place().clone();
        self.journal.finish(Vec::new());
        self.journal.wait(format!("waiting for {place}, which is locked ({lock})"));
        if is_worked_on(&self.engine.client, &place, true).await {
            self.patience.renew();
        }
        if self.patience.allows_another().await {
            return self.look().await;
        }
        Err(Failure::Own(format!(
            "{place} is locked ({lock}), and no task can be seen at work on it. If there is none, it is what a dead \
             worker left half done: run `{}` and `{}` on {}, then run drover again",
            place.command("unlock"),
            place.command("destroy"),
            place.node,
        )))
    }

    async fn look(&mut self) -> Result<Sight, Failure> {
        loop {
            match look(&self.engine.client, self.attempt.place()).await {
                Ok(sight) => {
                    self.note(&sight);
                    return Ok(sight);
                }
                Err(error) if error.kind().is_transient() && self.patience.allows_another().await => {
                    self.journal.wait(format!("trying again: {}", error.message()));
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn note(&self, sight: &Sight) {
        let place = if let Sight::Guest(place, _) = sight { place } else { self.attempt.place() };
        self.journal.update(|report| {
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
