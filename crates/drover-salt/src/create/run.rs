//! Plans all waves before any is begun, then runs them, with Salt's events and results.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use drover_engine::{Event, EventKind, GuestReport};
use drover_plan::{Diagnostic, Goal, Plan};
use serde_json::{Map, Value, json};

use super::order::{Wave, waves};
use super::{Birth, Work};
use crate::minion::Deployer;
use crate::provider::Dialect;
use crate::reader::Reader;
use crate::session::{Session, failure};
use crate::{Host, Verdict};

type Entries = Map<String, Value>;
type Plans<'w, 'a> = Vec<(Wave<'w, 'a>, Plan)>;

impl<H: Host> Session<'_, H> {
    /// If a check fails, it gives each guest's entry instead.
    pub(super) async fn plan_births<'w, 'a>(&self, work: &'w Work<'a>) -> Option<Result<Plans<'w, 'a>, Entries>> {
        let mut problems = work.problems.clone();
        let faulty: HashSet<&str> =
            work.problems.iter().flat_map(|problem| &problem.guests).map(String::as_str).collect();
        let exists = |birth: &Birth, name: &str| {
            faulty.contains(name)
                || !birth.site.called(name).is_empty()
                || work.existing.iter().any(|(other, _)| *other == name)
        };
        let mut plans = Vec::new();
        for wave in waves(work, exists, &mut problems) {
            let plan = self.plan(wave.0.first()?.site, &wave.wanted(), Goal::apply()).await?;
            problems.extend(plan.diagnostics.clone());
            plans.push((wave, plan));
        }
        let mut refusals = Entries::new();
        let first =
            problems.iter().find(|problem| problem.is_error()).map(|it| format!("nothing was made: {}", it.summary));
        refusals.extend(work.births.iter().map(|birth| (birth.wanted.key.value.clone(), json!({"Error": first}))));
        for problem in problems.iter().rev().filter(|problem| problem.is_error()) {
            refusals.extend(problem.guests.iter().map(|name| (name.clone(), json!({"Error": in_words(problem)}))));
        }
        Some(self.check(problems).map(|()| plans).ok_or(refusals))
    }

    pub(super) async fn bear(&self, work: &Work<'_>, plans: Plans<'_, '_>) -> Entries {
        let (mut results, mut failed) = (Entries::new(), HashSet::new());
        for (position, (wave, plan)) in plans.into_iter().enumerate() {
            let is_cut_off = |birth: &&Birth| birth.wanted.after.iter().any(|name| failed.contains(&name.value));
            // An earlier wave may have taken the ids and the room that this one was planned with.
            let plan = match wave.0.first() {
                _ if wave.0.iter().any(is_cut_off) => None,
                Some(birth) if position > 0 => self.plan(birth.site, &wave.wanted(), Goal::apply()).await,
                _ => Some(plan),
            };
            let reports = match plan.filter(|plan| !plan.has_errors() || self.check(plan.diagnostics.clone()).is_some())
            {
                Some(plan) => self.run_wave(&wave, &plan).await,
                None => Vec::new(),
            };
            let mut instances = self.instances(&wave, &reports).await.unwrap_or_default();
            for (position, birth) in wave.0.iter().enumerate() {
                let name = birth.wanted.key.value.clone();
                let mut result = birth.result.clone();
                match (reports.get(position), result.as_object_mut()) {
                    (Some(report), Some(fields)) if report.outcome.is_success() => {
                        fields.extend(
                            instances
                                .remove(&name)
                                .iter()
                                .filter_map(Value::as_object)
                                .flatten()
                                .map(|(key, it)| (key.clone(), it.clone())),
                        );
                    }
                    (report, _) => {
                        result = report.map_or(json!({"Error": "not begun, since another guest has failed"}), failure);
                        failed.insert(name.clone());
                        self.note(Verdict::Failed);
                    }
                }
                results.insert(name, result);
            }
        }
        if work.births.iter().any(|birth| failed.contains(&birth.wanted.key.value)) {
            self.host
                .tell(vec![Diagnostic::note("rerun", "once the cause is gone, the same command finishes the job")]);
        }
        results
    }

    async fn run_wave(&self, wave: &Wave<'_, '_>, plan: &Plan) -> Vec<GuestReport> {
        let Some(site) = wave.0.first().map(|birth| birth.site) else { return Vec::new() };
        let uses_agent =
            wave.0.iter().any(|birth| Reader::default().is_on(&birth.machine.settings, "ssh_agent", false));
        let deployments =
            wave.0.iter().filter_map(|birth| Some((birth.wanted.key.value.clone(), birth.deployment.clone()?)));
        let pki = (!self.options.is_simulated).then(|| self.config.pki_folder.clone());
        let deployer = Deployer::new(self.host.visitor(uses_agent), deployments, self.events.clone(), pki);

        let facts = |(birth, planned): (&&Birth, &drover_plan::GuestPlan)| {
            let (machine, mut request) = (birth.machine, birth.request.clone());
            request
                .iter_mut()
                .filter_map(Value::as_object_mut)
                .for_each(|it| drop(it.insert("vmid".into(), planned.vmid.into())));
            let who = json!({
                "name": machine.name.value, "profile": machine.profile,
                "provider": machine.provider.full_name(), "driver": machine.provider.driver,
            });
            (machine.name.value.clone(), (who, request))
        };
        let facts: HashMap<_, _> = wave.0.iter().zip(&plan.guests).map(facts).collect();
        let (begun, events) = (Mutex::new(HashSet::new()), &self.events);
        let tell = |Event { guest, kind, .. }: &Event| match (kind, facts.get(guest)) {
            (EventKind::Step, Some((who, request)))
                if begun.lock().is_ok_and(|mut begun| begun.insert(guest.clone())) =>
            {
                events.fire(guest, "creating", "starting create", who.clone());
                request
                    .iter()
                    .for_each(|it| events.fire(guest, "requesting", "requesting instance", json!({"kwargs": it})));
            }
            (EventKind::Ended(outcome), Some((who, _))) if outcome.is_success() => {
                events.fire(guest, "created", "created instance", who.clone());
            }
            _ => {}
        };
        self.host.apply(&site.engine.clone().with_visitor(deployer), plan, &tell).await.guests
    }

    /// What the extension adds to a new guest's result.
    async fn instances(&self, wave: &Wave<'_, '_>, reports: &[GuestReport]) -> Option<Entries> {
        let provider = wave.0.first().map(|birth| birth.site.provider).filter(|it| it.dialect != Dialect::BuiltIn)?;
        reports.iter().find(|report| report.outcome.is_success())?;
        let site = self.site(self.config.providers.iter().find(|it| std::ptr::eq(*it, provider))?).await?;
        let made = reports
            .iter()
            .filter(|report| report.outcome.is_success())
            .filter_map(|report| site.with_vmid(report.vmid?));
        self.describe(&site, made.collect(), "list_nodes_full").await
    }
}

fn in_words(problem: &Diagnostic) -> String {
    let label = problem.labels.first().map(|label| label.text.as_str()).filter(|text| !text.is_empty());
    [problem.summary.as_str()].into_iter().chain(label).collect::<Vec<_>>().join(": ")
}
