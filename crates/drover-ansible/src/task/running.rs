//! Plans and orders, under `--check` and `timeout`. Nothing else writes.

use std::time::Duration;

use drover_engine::internal::within_limits;
use drover_engine::inventory::Guest;
use drover_engine::orders::Order;
use drover_engine::{Activity, CancellationToken, Event, GuestReport, Outcome, Report};
use drover_plan::{Action, Diagnostic, Goal, GuestPlan, Plan, Wanted, WantedGuest};

use super::{Refusal, Task, words};

/// What a shutdown may take beyond the time that Proxmox gives it.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(30);

impl Task<'_> {
    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_secs(self.arguments.number("timeout").unwrap_or(1).into())
    }

    pub(crate) async fn plan(&self, guest: &WantedGuest, goal: &Goal) -> Result<Plan, Refusal> {
        Ok(self.engine.plan(&Wanted::unmarked(vec![guest.clone()]), goal).await?)
    }

    /// Fails with all of a plan's errors, or passes its warnings on.
    pub(crate) fn check<'p>(&self, plan: &'p Plan) -> Result<&'p GuestPlan, Refusal> {
        let (errors, others): (Vec<_>, Vec<_>) = plan.diagnostics.iter().partition(|problem| problem.is_error());
        let said = |problem: &Diagnostic| words::of_diagnostic(self.arguments, problem);
        let guest = plan.guests.first().filter(|_| errors.is_empty());
        let guest = guest.ok_or_else(|| Refusal(errors.into_iter().map(said).collect::<Vec<_>>().join("\n")))?;
        others.into_iter().for_each(|problem| self.warn(said(problem)));
        if guest.action == Action::Blocked { Err(Refusal(guest.reason.clone().unwrap_or_default())) } else { Ok(guest) }
    }

    /// Gives the guest's VMID, and whether there was anything to do.
    pub(crate) async fn apply(&self, plan: &Plan) -> Result<(u32, bool), Refusal> {
        let guest = self.check(plan)?;
        for change in &guest.changes {
            self.outcome.borrow_mut().differ(&change.path(), change.old.as_deref(), change.new.as_deref());
        }
        let (mut vmid, mut pending) = (guest.vmid, Vec::from_iter(guest.pending.iter().map(|it| it.option.clone())));
        if self.arguments.is_check || !plan.has_work() {
            self.outcome.borrow_mut().is_changed |= plan.has_work();
            pending.extend(
                guest.changes.iter().filter(|it| it.effect == drover_plan::Effect::Restart).map(|it| it.option.clone()),
            );
        } else {
            let run = async |stop: &_, on_event: &(dyn Fn(Event) + Sync)| self.engine.apply(plan, stop, on_event).await;
            let report = self.within(Some(guest), run).await?;
            (vmid, pending) = (report.vmid, report.pending.into_iter().map(|it| it.option).collect());
        }
        pending.dedup();
        if !pending.is_empty() && guest.action != Action::Destroy {
            self.warn(format!("These changes take effect at the guest's next restart: {}.", pending.join(", ")));
        }
        vmid.into_iter().for_each(|vmid| self.set("vmid", vmid));
        Ok((vmid.unwrap_or_default(), plan.has_work()))
    }

    /// `change` is what the diff says: a name, and its old and new value.
    pub(crate) async fn order(&self, guest: &Guest, order: Order, change: [&str; 3]) -> Result<(), Refusal> {
        let is_forcing = matches!(order, Order::Lock(_)) && self.arguments.is_on("skiplock");
        let mut orders = self.engine.prepare(order, vec![guest.clone()]).await?;
        orders.parameters.extend(is_forcing.then(|| ("skiplock".to_owned(), "1".to_owned())));
        if let Some(why) = orders.entries.iter().find_map(|entry| entry.obstacle.as_ref()) {
            return Err(Refusal(format!("VM {} cannot be {}: {why}", guest.vmid, orders.order.result())));
        }
        let [name, old, new] = change;
        self.outcome.borrow_mut().differ(name, Some(old), Some(new));
        if self.arguments.is_check {
            self.outcome.borrow_mut().is_changed = true;
            return Ok(());
        }
        let run =
            async |stop: &_, on_event: &(dyn Fn(Event) + Sync)| self.engine.carry_out(&orders, stop, on_event).await;
        self.within(None, run).await.map(drop)
    }

    /// Runs work on one guest, and stops it if a step takes longer than `timeout`.
    async fn within(
        &self,

        plan: Option<&GuestPlan>,
        work: impl AsyncFnOnce(&CancellationToken, &(dyn Fn(Event) + Sync)) -> Report,
    ) -> Result<GuestReport, Refusal> {
        let limit =
            |activity| self.timeout() + if activity == Activity::Shutdown { SHUTDOWN_GRACE } else { Duration::ZERO };
        let report = within_limits(self.interruption, limit, work).await;
        let report = report.guests.into_iter().next().ok_or_else(|| Refusal("nothing was done".to_owned()))?;
        let is_begun = plan.is_some_and(|plan| plan.action == Action::Create) && report.exists != Some(false);
        self.outcome.borrow_mut().is_changed |=
            is_begun || report.is_touched || report.outcome.is_success() && report.outcome != Outcome::Unchanged;
        report.warnings.iter().for_each(|warning| self.warn(warning.clone()));
        report.vmid.into_iter().for_each(|vmid| self.set("vmid", vmid));
        report.error.iter().filter_map(|error| error.task()).for_each(|task| self.set("taskid", task.to_string()));
        match report.outcome {
            Outcome::Interrupted => Err(self.overdue(&report).await),
            outcome if outcome.is_success() => Ok(report),
            _ => Err(words::of_report(self.arguments, plan, &report)),
        }
    }

    async fn overdue(&self, report: &GuestReport) -> Refusal {
        let tasks =
            self.engine.client().running_tasks(report.node.as_deref().unwrap_or_default()).await.unwrap_or_default();
        let is_own = |subject: &str| subject.parse().ok() == report.vmid;
        let is_cloning = report.activity == Some(Activity::Clone);
        let own =
            tasks.iter().find(|it| is_own(it.upid.subject()) || is_cloning && it.upid.task_type().ends_with("clone"));
        own.into_iter().for_each(|task| self.set("taskid", task.upid.to_string()));
        let cause = if self.interruption.is_cancelled() { "Interrupted" } else { "Reached timeout" };
        let step = report.step.as_deref().unwrap_or("waiting");
        Refusal(format!(
            "{cause} while {step}. Proxmox goes on with that; run the task again afterwards, or raise `timeout`."
        ))
    }

    pub(crate) async fn last_task(&self, guest: &Guest, task_type: &str) -> Option<String> {
        Some(self.engine.client().last_task(&guest.node, task_type, guest.vmid).await.ok()??.to_string())
    }
}
