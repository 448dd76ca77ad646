//! How a salt-cloud command connects, asks, and shows its progress and problems.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;

use drover_api::{Connection, ErrorKind};
use drover_bootstrap::{Caller, Pretender};
use drover_engine::orders::Orders;
use drover_engine::{Engine, Event, Report, Visitor};
use drover_fleet::Sources;
use drover_plan::{Diagnostic, Plan};
use drover_salt::{Cloud, Host, Inputs};

use crate::arguments::Level;
use crate::context::Context;
use crate::failure::{Failure, Problem};
use crate::session;
use crate::view::{self, Progress};

pub(super) struct Terminal<'a> {
    context: &'a Context,
    sources: Sources,
    caller: Caller,
    pub(super) level: Level,
    pub(super) assumes_yes: bool,
    /// With `--sim`, the cluster of every provider.
    pub(super) simulated: Option<Connection>,
    pub(super) has_written: Cell<bool>,
}

impl<'a> Terminal<'a> {
    pub(super) fn new(context: &'a Context, caller: Caller) -> Self {
        let (sources, assumes_yes, simulated, has_written) = Default::default();
        Self { context, sources, caller, level: Level::Warning, assumes_yes, simulated, has_written }
    }

    pub(super) async fn load(
        &mut self,
        folder: Option<PathBuf>,
        map: Option<PathBuf>,
    ) -> Result<Option<Cloud>, Failure> {
        let inputs = Inputs { folder, map, environment: crate::environment::all() };
        let loaded = self.context.blocking(move || drover_salt::load(&inputs)).await?;
        self.sources = loaded.sources;
        self.tell(loaded.diagnostics);
        Ok(loaded.cloud)
    }

    fn show(&self, problem: &Problem) {
        if problem.diagnostic.is_error() || self.level >= Level::Warning {
            self.context.console.say(&view::problem(problem, Some(&self.sources)));
        }
    }

    async fn watching(&self, progress: &Progress<'_>, work: impl Future<Output = Report>) -> Report {
        self.has_written.set(true);
        if self.level >= Level::Warning { progress.while_drawing(work).await } else { work.await }
    }
}

impl Host for Terminal<'_> {
    fn connect(&self, connection: Connection) -> Result<Engine, Diagnostic> {
        let client = session::observed(self.simulated.clone().unwrap_or(connection), self.context);
        client.map(Engine::new).map_err(|failure| failure.problem.diagnostic)
    }

    fn visitor(&self, uses_agent: bool) -> Arc<dyn Visitor> {
        let mut caller = self.caller.clone();
        caller.agent.take_if(|_| !uses_agent);
        if self.simulated.is_some() { Arc::new(Pretender::default()) } else { Arc::new(caller) }
    }

    fn tell(&self, problems: Vec<Diagnostic>) {
        let mut problems = Diagnostic::merged(problems);
        problems.sort_by_key(|problem| problem.labels.first().map(|label| label.origin));
        problems.into_iter().for_each(|problem| self.show(&problem.into()));
    }

    fn blame(&self, provider: &str, error: &drover_api::Error) {
        let failure = Failure::from(error.clone()).notes([format!("the provider is `{provider}`")]);
        self.show(&match (error.kind(), error.fingerprint()) {
            (ErrorKind::Unauthenticated, _) => failure.help("check its user, with the realm, and its password or token"),
            (_, Some(fingerprint)) => failure.help(format!(
                "compare it with the one under the node's System > Certificates, and if they match, give the provider\n\
                 fingerprint: {fingerprint}\nor set REQUESTS_CA_BUNDLE to a copy of the cluster's /etc/pve/pve-root-ca.pem"
            )),
            _ => failure,
        }.problem);
    }

    fn announce(&self, sentence: &str) {
        self.context.console.data(sentence);
    }

    /// As in Salt, the answer may come through a pipe.
    async fn confirm(&self, lines: &[String]) -> Option<bool> {
        if self.assumes_yes {
            return Some(true);
        }
        self.context.console.say(&view::listed(lines));
        let answer = self.context.answer("\nProceed? [N/y] ").await;
        let unanswered = |()| {
            self.show(
                &Failure::bad_input("declined", "no answer; nothing was changed")
                    .help("-y goes ahead without asking")
                    .problem,
            )
        };
        answer
            .inspect_err(|_| {
                if !self.context.interruption.is_cancelled() {
                    unanswered(())
                }
            })
            .ok()
            .map(|answer| answer.trim_start().starts_with(['y', 'Y']))
    }

    async fn apply(&self, engine: &Engine, plan: &Plan, on_event: &(dyn Fn(&Event) + Sync)) -> Report {
        let (progress, is_shown) = (Progress::of_plan(plan, &self.context.console), self.level >= Level::Warning);
        let on_event = |event: Event| {
            on_event(&event);
            is_shown.then(|| progress.show(&event));
        };
        let report = self.watching(&progress, engine.apply(plan, &self.context.interruption, &on_event)).await;
        view::problems_of_run(plan, &report).iter().for_each(|problem| self.show(problem));
        report
    }

    async fn carry_out(&self, engine: &Engine, orders: &Orders) -> Report {
        let keys = orders.entries.iter().map(|entry| entry.key.as_str()).collect();
        let (progress, is_shown) = (Progress::new(keys, &self.context.console), self.level >= Level::Warning);
        let on_event = |event: Event| _ = is_shown.then(|| progress.show(&event));
        let report = self.watching(&progress, engine.carry_out(orders, &self.context.interruption, &on_event)).await;
        view::problems_of_report(&report).iter().for_each(|problem| self.show(problem));
        report
    }
}
