//! One guest's part in an order: look, do what is still to do, and after a passing failure look again.

use std::collections::BTreeMap;

use drover_api::{Client, ErrorKind, Method, Request};
use drover_plan::internal::{Journey, Place, Sight, Step};
use drover_schema::GuestKind;

use super::Order;
use crate::Activity;
use crate::failure::Failure;
use crate::journal::Journal;
use crate::look::{await_tasks, is_worked_on, look};
use crate::observe::guest_ref;
use crate::operations::{perform, settle, status, switch, words};
use crate::patience::Patience;
use crate::run::Workshop;

pub(super) struct Obeying<'a> {
    pub(super) shop: &'a Workshop<'a>,
    pub(super) journal: &'a Journal<'a>,
    pub(super) order: &'a Order,
    pub(super) parameters: &'a BTreeMap<String, String>,
    pub(super) journey: Option<&'a Journey>,
}

enum Deed {
    /// One that a fleet's run has too.
    Step(Step),
    /// A request for a stopped guest, which HA may take over.
    Halt(&'static str, Request),
    Start(Request),
    Task(String, Request),
    /// A task after which the guest is to run again. No look shows whether it has been done.
    Cycle(String, Request, bool),
}

impl Obeying<'_> {
    fn client(&self) -> &Client {
        &self.shop.engine.client
    }

    /// Says whether there was anything to do.
    pub(super) async fn obey(self, mut place: Place) -> Result<bool, Failure> {
        let (mut patience, mut may_have_acted) = (Patience::new(self.shop.engine.patience), false);
        loop {
            let mut is_repeatable = true;
            let attempt = async {
                let Some(deed) = self.decide(&mut place).await? else { return Ok(may_have_acted) };
                is_repeatable = !matches!(deed, Deed::Cycle(..));
                may_have_acted = true;
                self.journal.finish(self.act(&place, deed).await?);
                self.journey.iter().for_each(|to| self.journal.update(|report| report.node = Some(to.node.clone())));
                Ok(true)
            };
            let error = match attempt.await {
                Err(Failure::Proxmox(error)) => error,
                outcome => return outcome,
            };
            let is_passing = match error.kind() {
                ErrorKind::Locked => is_worked_on(self.client(), &place, false).await,
                ErrorKind::OutcomeUnknown => is_repeatable,
                kind => kind.is_transient(),
            };
            if !is_passing || !patience.allows_another().await {
                self.journal.update(|report| {
                    report.reason = (error.kind() == ErrorKind::Locked).then(|| place.unlock_advice())
                });
                return Err(error.into());
            }
            self.journal.wait(format!("trying again: {}", error.message()));
            if error.kind() == ErrorKind::OutcomeUnknown {
                settle(self.shop.engine, &place).await.ok();
            }
        }
    }

    async fn decide(&self, place: &mut Place) -> Result<Option<Deed>, Failure> {
        let Sight::Guest(found, config) = look(self.client(), place).await? else {
            self.journal.update(|report| report.exists = None);
            return Err(Failure::Own(format!("{place} is gone")));
        };
        *place = found;
        self.journal.update(|report| report.node = Some(place.node.clone()));
        let (guest, status) = (guest_ref(place), status(self.client(), place).await?);
        let (is_running, is_paused) = (status.is_running(), status.is_paused());
        let is_hibernated = !is_running && config.get("lock") == Some("suspended");
        let power = |verb| guest.request(Method::Post, &["status", verb]).with_all(self.parameters);
        let snapshot = async |name: &str| {
            self.client().snapshot_rows(&guest).await.map(|all| all.into_iter().find(|it| it.name == name))
        };
        Ok(match self.order {
            Order::Start | Order::Resume if is_paused => Some(Deed::Step(Step::Resume)),
            Order::Start => (!is_running).then(|| Deed::Start(power("start"))),
            Order::Resume if is_hibernated => Some(Deed::Step(Step::Start)),
            Order::Suspend { .. } if is_hibernated => None,
            Order::Resume | Order::Reboot | Order::Reset | Order::Suspend { .. } if !is_running => {
                self.journal.finish(vec!["it is stopped, and stays so".to_owned()]);
                None
            }
            Order::Resume => None,
            Order::Shutdown { timeout, forces } => is_running.then(|| {
                let request = power("shutdown").with_all(timeout.map(|timeout| ("timeout", timeout.as_secs())));
                Deed::Halt("shutting down", request.with_all(forces.then_some(("forceStop", 1))))
            }),
            Order::Stop if is_running => {
                // A shutdown that hangs holds the guest's lock.
                let tasks = self.client().running_tasks(&place.node).await.unwrap_or_default();
                let mut own = tasks.iter().filter(|task| task.upid.subject() == place.vmid.to_string());
                let overrules = !status.is_managed() && own.any(|task| task.upid.task_type().ends_with("shutdown"));
                Some(Deed::Halt("stopping", power("stop").with_all(overrules.then_some(("overrule-shutdown", 1)))))
            }
            Order::Stop => None,
            Order::Reboot => Some(Deed::Cycle("rebooting".to_owned(), power("reboot"), true)),
            Order::Reset => Some(Deed::Cycle("resetting".to_owned(), power("reset"), false)),
            Order::Lock(lock) => (config.get("lock") != Some(lock)).then(|| {
                Deed::Task(
                    "locking".to_owned(),
                    guest.request(Method::Put, &["config"]).with("lock", lock).with_all(self.parameters),
                )
            }),
            Order::Revert(options) => {
                let mut pending =
                    config.pending().into_iter().map(|it| it.option).filter(|it| options.contains(it)).peekable();
                pending.peek().is_some().then(|| {
                    let list = Vec::from_iter(pending).join(",");
                    Deed::Task(
                        format!("reverting {list}"),
                        guest.request(Method::Put, &["config"]).with("revert", list),
                    )
                })
            }
            Order::Suspend { to_disk: true } => {
                Some(Deed::Task("hibernating".to_owned(), power("suspend").with("todisk", 1)))
            }
            Order::Suspend { .. } => (!is_paused).then(|| Deed::Task("pausing".to_owned(), power("suspend"))),
            Order::Migrate { .. } => {
                let journey = self.journey.filter(|journey| journey.node != place.node);
                journey.map(|journey| Deed::Step(Step::Migrate { journey: journey.clone(), is_running }))
            }
            Order::Snapshot { name, description, with_memory } => match snapshot(name).await? {
                Some(taken) if taken.unfinished.is_some() => {
                    return Err(Failure::Own(format!("it has a snapshot `{name}` that is not finished")));
                }
                Some(_) => None,
                None => {
                    let saves_memory = *with_memory && is_running && place.kind == GuestKind::Qemu;
                    let request = guest.request(Method::Post, &["snapshot"]).with("snapname", name);
                    let request = request.with_all(description.iter().map(|text| ("description", text)));
                    Some(Deed::Task(
                        format!("taking the snapshot {name}"),
                        request.with_all(saves_memory.then_some(("vmstate", 1))),
                    ))
                }
            },
            Order::Rollback(name) => {
                let request = guest.request(Method::Post, &["snapshot", name, "rollback"]);
                Some(Deed::Cycle(
                    format!("rolling back to {name}"),
                    request.with_all(is_running.then_some(("start", 1))),
                    is_running,
                ))
            }
            Order::DeleteSnapshot(name) => snapshot(name).await?.map(|_| {
                Deed::Task(format!("deleting the snapshot {name}"), guest.request(Method::Delete, &["snapshot", name]))
            }),
        })
    }

    /// Gives the warnings.
    async fn act(&self, place: &Place, deed: Deed) -> Result<Vec<String>, Failure> {
        let (told, lane) = match &deed {
            Deed::Step(step) => (words(place, step), step),
            Deed::Start(_) => (words(place, &Step::Start), &Step::Start),
            Deed::Halt(told, _) => (Some((*told).to_owned()), &Step::Shutdown { forcing: false, timeout: None }),
            Deed::Task(told, _) | Deed::Cycle(told, ..) => (Some(told.clone()), &Step::Start),
        };
        let _room =
            self.shop.lanes.enter(place, lane, false, || self.journal.wait("waiting for its turn".to_owned())).await;
        let activity = match self.order {
            Order::Start => Activity::Start,
            Order::Shutdown { .. } => Activity::Shutdown,
            Order::Stop => Activity::Stop,
            Order::Reboot => Activity::Reboot,
            Order::Migrate { .. } => Activity::Migrate,
            _ => Activity::Other,
        };
        self.journal.begin(activity, told);
        match &deed {
            Deed::Step(step) => perform(self.shop, place, step, false).await,
            Deed::Start(request) => switch(self.shop.engine, place, request.clone(), true).await,
            Deed::Halt(_, request) => switch(self.shop.engine, place, request.clone(), false).await,
            Deed::Task(_, request) | Deed::Cycle(_, request, false) => Ok(self.client().run(request).await?.warnings),
            Deed::Cycle(_, request, true) => {
                let warnings = self.client().run(request).await?.warnings;
                self.await_start(place).await.map(|()| warnings)
            }
        }
    }

    /// The start is a task of its own, which Proxmox or HA begins a little later.
    async fn await_start(&self, place: &Place) -> Result<(), Failure> {
        let mut patience = Patience::new(self.shop.engine.patience);
        loop {
            await_tasks(self.client(), place).await;
            if self.client().is_running(&guest_ref(place)).await.unwrap_or_default() {
                return Ok(());
            }
            if !patience.allows_another().await {
                return Err(Failure::Own(format!(
                    "it has not started again; `drover tasks {}` may say why",
                    place.vmid
                )));
            }
        }
    }
}
