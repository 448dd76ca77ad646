//! Has the engine plan and act for one guest, within the resource's timeouts.

use std::time::Duration;

use drover_engine::internal::within_limits;
use drover_engine::inventory::Guest;
use drover_engine::orders::Order;
use drover_engine::{Activity, CancellationToken, Event, GuestReport, Outcome as Ending, Report};
use drover_plan::{Action, Diagnostic, Goal, GuestPlan, Plan, Presence, Severity, Wanted, WantedGuest};
use drover_schema::GuestKind;

use super::changes::Origins;
use super::seen::{Seen, Sight, look};
use crate::call::Call;
use crate::problem::{Outcome, Problem};
use crate::schema::Block;
use crate::value::Value;

/// What a shutdown may take beyond the time that Proxmox gives it.
const GRACE: Duration = Duration::from_secs(30);
const USUAL_TIMEOUT: u64 = 1800;
/// The arguments that bound a step. A guest has one of each row at most.
const TIMEOUTS: [(Activity, &[&str]); 7] = [
    (Activity::Create, &["timeout_create"]),
    (Activity::Clone, &["timeout_clone"]),
    (Activity::Migrate, &["timeout_migrate"]),
    (Activity::MoveDisk, &["timeout_move_disk"]),
    (Activity::Start, &["timeout_start_vm", "timeout_start"]),
    (Activity::Stop, &["timeout_stop_vm"]),
    (Activity::Reboot, &["timeout_reboot"]),
];

pub(super) struct Job<'a> {
    pub(super) call: &'a Call<'a>,
    pub(super) kind: GuestKind,
    pub(super) schema: Block,
    /// The plan, or the state where there is none.
    pub(super) value: &'a Value,
    pub(super) origins: Origins,
}

pub(super) fn name_of(guest: &Value) -> &str {
    [guest.text("name"), guest.text("initialization.hostname")]
        .into_iter()
        .find(|it| !it.is_empty())
        .unwrap_or_default()
}

pub(super) fn vmid_at(value: &Value, path: &str) -> Option<u32> {
    value.count(path)?.try_into().ok()
}

impl<'a> Job<'a> {
    pub(super) fn new(call: &'a Call<'a>, kind: GuestKind, value: &'a Value) -> Self {
        Self { call, kind, schema: super::tables::schema(kind), value, origins: Origins::default() }
    }

    /// A guest that has neither the name nor the identity that were last seen has only been given the same VMID.
    pub(super) async fn look_for(&self, state: &Value) -> Outcome<Sight> {
        let vmid =
            vmid_at(state, "id").ok_or_else(|| Problem::error("The state has no VMID", "Its `id` should be one."))?;
        let sight = look(self.call, self.kind, vmid).await?;
        let (Sight::Guest(_, seen), known) = (&sight, self.call.memory.borrow().identity.clone()) else {
            return Ok(sight);
        };
        if known.is_some_and(|known| known != seen.identity()) && name_of(state) != seen.name() {
            let detail = format!("It is called `{}`, and has another UUID or MAC. It is left alone.", seen.name());
            self.call.say(Problem::warning(format!("VMID {vmid} now belongs to another guest"), detail));
            return Ok(Sight::Gone);
        }
        Ok(sight)
    }

    pub(super) async fn look_again(&self, vmid: u32) -> Outcome<(Guest, Seen)> {
        self.call.provider.forget_guests();
        look(self.call, self.kind, vmid).await?.needed(vmid)
    }

    /// A guest of which nothing is asked yet.
    pub(super) fn wanted(&self, presence: Presence, vmid: Option<u32>) -> WantedGuest {
        let key =
            Some(name_of(self.value).to_owned()).filter(|name| !name.is_empty()).or(vmid.map(|it| it.to_string()));
        let mut guest = WantedGuest::unmarked(self.origins.at("", key.unwrap_or("guest".to_owned())), presence);
        (guest.kind, guest.vmid) =
            (Some(self.origins.at("", self.kind)), vmid.map(|vmid| self.origins.at("vm_id", vmid)));
        guest
    }

    pub(super) async fn plan(&self, guest: &WantedGuest, goal: &Goal) -> Outcome<Plan> {
        Ok(self.call.provider.engine()?.plan(&Wanted::unmarked(vec![guest.clone()]), goal).await?)
    }

    pub(super) fn problem(&self, diagnostic: &Diagnostic) -> Problem {
        let labels = diagnostic.labels.iter().map(|it| it.text.as_str()).chain(diagnostic.help.as_deref());
        let detail = labels.filter(|it| !it.is_empty()).map(|it| capitalised(it) + ".").collect::<Vec<_>>().join(" ");
        let path = diagnostic.labels.first().map(|it| self.origins.path(it.origin)).unwrap_or_default();
        Problem { is_error: diagnostic.is_error(), summary: capitalised(&diagnostic.summary), detail, path }
    }

    /// Says all of a plan's problems, and fails if one is an error.
    pub(super) fn check<'p>(&self, plan: &'p Plan) -> Outcome<&'p GuestPlan> {
        let problems = plan.diagnostics.iter().filter(|it| it.severity != Severity::Note).map(|it| self.problem(it));
        let error = problems.inspect(|it| self.call.say(it.clone())).filter(|it| it.is_error).last();
        let guest = plan.guests.first().filter(|it| it.action != Action::Blocked);
        let reason = plan.guests.iter().find_map(|it| it.reason.as_deref()).unwrap_or_default();
        error.map_or_else(
            || guest.ok_or_else(|| Problem::error("The guest cannot be reached", capitalised(reason))),
            Err,
        )
    }

    /// Gives the report even of a failure, which [`Self::judge`] then words.
    pub(super) async fn attempt(&self, plan: &Plan) -> Outcome<GuestReport> {
        self.check(plan)?;
        let engine = self.call.provider.engine()?;
        self.within_timeouts(async |stop, on_event| engine.apply(plan, stop, on_event).await).await
    }

    pub(super) async fn apply(&self, plan: &Plan) -> Outcome {
        self.judge(plan.guests.first(), &self.attempt(plan).await?)
    }

    pub(super) async fn order(&self, guest: &Guest, order: Order) -> Outcome {
        let engine = self.call.provider.engine()?;
        let orders = engine.prepare(order, vec![guest.clone()]).await?;
        self.judge(
            None,
            &self.within_timeouts(async |stop, on_event| engine.carry_out(&orders, stop, on_event).await).await?,
        )
    }

    pub(super) fn shutdown_time(&self) -> Duration {
        Duration::from_secs(self.value.count("timeout_shutdown_vm").or(self.value.count("timeout_delete")).unwrap_or(1))
    }

    async fn within_timeouts(
        &self,
        work: impl AsyncFnOnce(&CancellationToken, &(dyn Fn(Event) + Sync)) -> Report,
    ) -> Outcome<GuestReport> {
        let limit = |activity| {
            let names = TIMEOUTS.iter().filter(|(own, _)| *own == activity).flat_map(|(_, names)| *names);
            let seconds = names.chain(&["timeout_update"]).find_map(|name| self.value.count(name));
            match activity {
                Activity::Shutdown => self.shutdown_time().saturating_add(GRACE),
                _ => Duration::from_secs(seconds.unwrap_or(USUAL_TIMEOUT)),
            }
        };
        let report = within_limits(&self.call.provider.stop, limit, work).await;
        report.guests.into_iter().next().ok_or_else(|| Problem::error("Nothing was done", "The engine had no guest."))
    }

    pub(super) fn judge(&self, plan: Option<&GuestPlan>, report: &GuestReport) -> Outcome {
        report.warnings.iter().for_each(|warning| self.call.say(Problem::warning("Proxmox has a warning", warning)));
        let step = report.step.as_deref().unwrap_or("waiting");
        if report.outcome == Ending::Interrupted {
            let cause = if self.call.provider.stop.is_cancelled() { "Interrupted" } else { "Out of time" };
            return Err(Problem::error(
                format!("{cause} while {step}"),
                "Proxmox goes on with that. Apply again when it has ended.",
            ));
        }
        let refusal = report.error.clone().map(Problem::from).map(|it| format!("{}: {}", it.summary, it.detail));
        let mut refused = report.error.iter().flat_map(|error| error.parameters().keys());
        let path =
            refused.find_map(|key| plan?.origin_of(key)).map(|origin| self.origins.path(origin)).unwrap_or_default();
        let detail =
            report.reason.as_deref().map(capitalised).into_iter().chain(refusal).collect::<Vec<_>>().join("\n");
        if report.outcome.is_success() {
            Ok(())
        } else {
            Err(Problem::error(format!("Failed while {step}"), detail).at(path))
        }
    }
}

fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}
