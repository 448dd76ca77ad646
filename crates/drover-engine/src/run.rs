//! Runs a plan: all guests side by side, each behind its gates.

use std::collections::HashMap;

use drover_plan::internal::Job;
use drover_plan::{Action, GuestPlan, Plan};
use futures_util::future::{join_all, try_join_all};
use tokio::sync::{OnceCell, Semaphore, SetOnce};

use crate::failure::Failure;
use crate::guest::Worker;
use crate::journal::Journal;
use crate::lanes::Lanes;
use crate::needs::{self, Needs};
use crate::operations::SpreadRules;
use crate::roll::Roll;
use crate::{CancellationToken, Engine, Event, GuestReport, Outcome, Report};

/// `Err` holds the key of the guest that is not done, and for whose sake others are not begun.
type Verdict<'a> = Result<(), &'a str>;

/// What the steps of all guests share.
pub(crate) struct Workshop<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) lanes: Lanes,
    pub(crate) spread_rules: SpreadRules,
}

impl<'a> Workshop<'a> {
    pub(crate) fn new(engine: &'a Engine) -> Self {
        Self { engine, lanes: Lanes::default(), spread_rules: SpreadRules::default() }
    }
}

struct Run<'a> {
    shop: Workshop<'a>,
    plan: &'a Plan,
    journals: HashMap<&'a str, &'a Journal<'a>>,
    roll: Roll<'a>,
    places: Semaphore,
    needs: Needs,
    guests: Vec<SetOnce<Verdict<'a>>>,
    gates: Vec<OnceCell<Verdict<'a>>>,
}

pub(crate) async fn apply(
    engine: &Engine,
    plan: &Plan,
    stop: &CancellationToken,
    on_event: &(dyn Fn(Event) + Sync),
) -> Report {
    let journals: Vec<Journal> =
        plan.guests.iter().map(|guest| Journal::new(GuestReport::before(guest), on_event)).collect();
    let (interrupted, left_over) = match plan.has_errors() {
        true => (false, Outcome::Skipped),
        false => (
            stop.run_until_cancelled(Run::new(engine, plan, &journals).all(&journals)).await.is_none(),
            Outcome::Interrupted,
        ),
    };
    for journal in journals.iter().filter(|journal| journal.update(|report| report.outcome == Outcome::Interrupted)) {
        journal.update(|report| report.reason = (!interrupted).then(|| "the plan has errors".to_owned()));
        journal.end(left_over);
    }
    Report { guests: journals.into_iter().map(Journal::into_report).collect(), interrupted }
}

impl<'a> Run<'a> {
    fn new(engine: &'a Engine, plan: &'a Plan, journals: &'a [Journal<'a>]) -> Self {
        let guests = plan.guests.iter().map(|_| SetOnce::new()).collect();
        let gates = plan.gates.iter().map(|_| OnceCell::new()).collect();
        let journals = plan.guests.iter().map(|guest| guest.key.as_str()).zip(journals).collect();
        let shop = Workshop::new(engine);
        let places = Semaphore::new(plan.at_once.min(Semaphore::MAX_PERMITS));
        Self { shop, plan, journals, roll: Roll::new(plan.batch), places, needs: Needs::of(plan), guests, gates }
    }

    async fn all(self, journals: &[Journal<'_>]) {
        let mut gates_of = vec![Vec::new(); self.guests.len()];
        for (index, gate) in self.plan.gates.iter().enumerate() {
            gate.waiters.iter().for_each(|&waiter| gates_of.get_mut(waiter).into_iter().for_each(|it| it.push(index)));
        }
        let guests = self.plan.guests.iter().zip(journals).zip(&gates_of).zip(&self.guests);
        join_all(guests.map(|(((guest, journal), gates), verdict)| async {
            verdict.set(self.one(guest, journal, gates).await).ok();
        }))
        .await;
    }

    async fn gate(&self, index: usize) -> Verdict<'a> {
        let (Some(gate), Some(verdict)) = (self.plan.gates.get(index), self.gates.get(index)) else { return Ok(()) };
        let members = || gate.members.iter().filter_map(|&member| self.guests.get(member));
        *verdict
            .get_or_init(|| async { try_join_all(members().map(|it| async { *it.wait().await })).await.map(drop) })
            .await
    }

    async fn one(&self, guest: &'a GuestPlan, journal: &Journal<'_>, gates: &[usize]) -> Verdict<'a> {
        if guest.action == Action::Blocked {
            journal.end(Outcome::Blocked);
            return Err(&guest.key);
        }
        if guest.job.is_some() && !self.is_free_to_begin(gates) {
            journal.wait(match guest.action {
                Action::Destroy => "waiting for the guests that come after it".to_owned(),
                _ => {
                    let source = guest.job.as_ref().and_then(Job::original_key);
                    let others: Vec<&str> = guest.after.iter().map(String::as_str).chain(source).collect();
                    format!(
                        "waiting for {}",
                        if others.is_empty() { "another guest".to_owned() } else { others.join(", ") }
                    )
                }
            });
        }
        let verdict = try_join_all(gates.iter().map(|&gate| self.gate(gate))).await.map(drop);
        let Some(job) = &guest.job else { return verdict };
        if let Err(key) = verdict {
            return skip(journal, key, format!("it waits for `{key}`, which is not done"));
        }
        let _place = self.places.acquire().await;
        let prepared = self.prepare(job, journal).await;
        let _turn = match job.is_disruptive && prepared.is_ok() {
            true => match self.roll.turn(|| journal.wait("waiting for its turn".to_owned())).await {
                Ok(turn) => turn,
                Err(key) => return skip(journal, key, format!("`{key}` had its turn first, and failed")),
            },
            false => None,
        };
        let done = match prepared {
            Ok(()) => self.carry_out(job, journal).await,
            failure => failure,
        };
        let outcome = match (done, guest.action) {
            (Ok(()), Action::Destroy) => Outcome::Destroyed,
            (Ok(()), Action::Update) => Outcome::Updated,
            (Ok(()), Action::Rebuild) => Outcome::Rebuilt,
            (Ok(()), Action::Adopt) => Outcome::Adopted,
            (Ok(()), _) => Outcome::Created,
            (Err(failure), _) => {
                journal.blame(failure);
                job.is_disruptive.then(|| self.roll.end(&guest.key));
                Outcome::Failed
            }
        };
        journal.end(outcome);
        if outcome.is_success() { Ok(()) } else { Err(&guest.key) }
    }

    /// Whether the guests behind these gates have nothing to do, so that the wait is not worth telling.
    fn is_free_to_begin(&self, gates: &[usize]) -> bool {
        let mut members = gates.iter().filter_map(|&gate| self.plan.gates.get(gate)).flat_map(|gate| &gate.members);
        members.all(|&member| self.plan.guests.get(member).is_none_or(|guest| guest.job.is_none()))
    }

    async fn prepare(&self, job: &Job, journal: &Journal<'_>) -> Result<(), Failure> {
        for need in job.needs.iter().filter(|need| !self.needs.is_met(need)) {
            journal.begin(crate::Activity::Other, Some(needs::words(need)));
            self.needs.meet(self.shop.engine, need, journal).await?;
            journal.finish(Vec::new());
        }
        Ok(())
    }

    async fn carry_out(&self, job: &Job, journal: &Journal<'_>) -> Result<(), Failure> {
        let mut worker = Worker::new(&self.shop, journal, job);
        let original = job.original_key().and_then(|key| self.journals.get(key)?.update(|report| report.vmid));
        original.into_iter().for_each(|vmid| worker.attempt.find_original_at(vmid));
        worker.work().await.map(drop)
    }
}

fn skip<'a>(journal: &Journal<'_>, for_sake_of: &'a str, reason: String) -> Verdict<'a> {
    journal.update(|report| report.reason = Some(reason));
    journal.end(Outcome::Skipped);
    Err(for_sake_of)
}
