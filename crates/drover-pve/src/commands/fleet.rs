//! The commands that check a fleet file, or make a plan and carry it out.

use std::time::Duration;

use drover_engine::{Engine, Report};
use drover_fleet::{Inputs, Loaded, Sources};
use drover_plan::internal::Cause;
use drover_plan::{Diagnostic, Goal, Plan, Selector, Severity, Sourced, Wanted};

use crate::arguments::{Consent, FleetFile, Scope, assignments};
use crate::cluster::{Demands, with_cluster, with_cluster_meeting};
use crate::context::Context;
use crate::failure::{Exit, Failure, Problem};
use crate::view::{self, Progress};

/// What is to be done with a plan.
#[derive(Clone)]
pub(super) enum Intent {
    /// For this user or token, or else for the login.
    ListPrivileges(Option<String>),
    Show {
        exit_code: bool,
        markdown: bool,
    },
    CarryOut(Consent),
}

pub(super) async fn validate(file: FleetFile, context: &Context) -> Result<Exit, Failure> {
    let mut run = Run::new(context);
    let outcome = run.validate(file).await;
    run.conclude(outcome)
}

pub(super) async fn run(scope: Scope, mut goal: Goal, intent: Intent, context: &Context) -> Result<Exit, Failure> {
    goal.selection = scope.guests.iter().map(|guest| Selector::new(guest)).collect();
    goal.lists_privileges = scope.privileges.is_some();
    let intent = scope.privileges.map_or(intent, Intent::ListPrivileges);
    let mut run = Run::new(context);
    run.is_markdown = matches!(intent, Intent::Show { markdown: true, .. });
    let outcome = run.pursue(scope.fleet, &goal, intent).await;
    run.conclude(outcome)
}

/// `destroy --fleet`.
pub(super) async fn disband(
    fleets: &str,
    older_than: Option<Duration>,
    guests: &[String],
    mut goal: Goal,
    consent: Consent,
    context: &Context,
) -> Result<Exit, Failure> {
    goal.selection = guests.iter().map(|guest| Selector::new(guest)).collect();
    let mut run = Run::new(context);
    let outcome = with_cluster(context, async |engine| {
        let plan = context.interruptible(engine.plan_disbanding(&Selector::new(fleets), older_than, &goal)).await??;
        run.follow(plan, Intent::CarryOut(consent), engine).await
    });
    let outcome = outcome.await;
    run.conclude(outcome)
}

pub(super) async fn load(file: FleetFile, identities_only: bool, context: &Context) -> Result<Loaded, Failure> {
    let vars = assignments(&file.vars, "--var").map_err(|why| Failure::bad_input("usage", why))?;
    let mut inputs = Inputs::default();
    inputs.vars = vars.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    inputs.environment = crate::environment::all();
    inputs.home = std::env::home_dir();
    inputs.identities_only = identities_only;
    context.blocking(move || drover_fleet::load(&file.file, &inputs)).await
}

/// All that a command has found out so far, so that `--json` prints one document wherever it ends.
struct Run<'a> {
    context: &'a Context,
    sources: Sources,
    /// The file's `cluster`.
    cluster: Option<Sourced<String>>,
    /// Held back, to be shown in the order of their lines together with those that the planner finds.
    unshown: Vec<Diagnostic>,
    shown: Vec<Problem>,
    plan: Option<Plan>,
    report: Option<Report>,
    is_markdown: bool,
}

impl<'a> Run<'a> {
    fn new(context: &'a Context) -> Self {
        Self {
            context,
            sources: Sources::default(),
            cluster: None,
            unshown: Vec::new(),
            shown: Vec::new(),
            plan: None,
            report: None,
            is_markdown: false,
        }
    }

    async fn validate(&mut self, file: FleetFile) -> Result<Exit, Failure> {
        let wanted = self.load(file, false).await?;
        let has_errors = self.show_with(wanted.as_ref().map(drover_plan::check).unwrap_or_default());
        let Some(wanted) = wanted.filter(|_| !has_errors) else { return Ok(Exit::BadInput) };
        self.print_text(&view::valid_fleet(&wanted));
        Ok(Exit::Done)
    }

    async fn pursue(&mut self, file: FleetFile, goal: &Goal, intent: Intent) -> Result<Exit, Failure> {
        let Some(wanted) = self.load(file, goal.destroys()).await? else {
            self.show_with(Vec::new());
            return Ok(Exit::BadInput);
        };
        let context = self.context;
        let mut is_planned = false;
        let cluster = self.cluster.take();
        let demands = Demands { cluster: cluster.as_ref(), needs_no_rights: goal.lists_privileges };
        let outcome = with_cluster_meeting(demands, context, async |engine, _| {
            let plan = context.interruptible(engine.plan(&wanted, goal)).await??;
            is_planned = true;
            self.follow(plan, intent, engine).await
        });
        match outcome.await {
            // The file's own mistakes need no cluster, and are not left for the next run to find.
            Err(failure) if !is_planned && self.show_with(drover_plan::check(&wanted)) => {
                Err(Failure { exit: Exit::BadInput, ..failure })
            }
            outcome => outcome,
        }
    }

    async fn follow(&mut self, mut plan: Plan, intent: Intent, engine: &Engine) -> Result<Exit, Failure> {
        // Looking is all that such a login is for.
        let is_beside_the_point =
            |it: &&mut Diagnostic| Cause::ReadOnlyLogin.explains(it) && matches!(intent, Intent::Show { .. });
        plan.diagnostics.iter_mut().filter(is_beside_the_point).for_each(|it| it.severity = Severity::Warning);
        if self.show_with(plan.diagnostics.clone()) {
            return Ok(Exit::BadInput);
        }
        let outcome = match intent {
            Intent::ListPrivileges(holder) => {
                let holder = holder.as_deref().unwrap_or(engine.client().identity());
                plan.privileges.iter().for_each(|privileges| self.print_text(&view::privileges(privileges, holder)));
                Ok(if plan.is_blocked() { Exit::Failed } else { Exit::Done })
            }
            Intent::Show { exit_code, .. } => Ok(self.show_plan(&plan, exit_code)),
            Intent::CarryOut(consent) => self.carry_out(&plan, consent, engine).await,
        };
        self.plan = Some(plan);
        outcome
    }

    async fn load(&mut self, file: FleetFile, identities_only: bool) -> Result<Option<Wanted>, Failure> {
        let loaded = load(file, identities_only, self.context).await?;
        (self.sources, self.unshown, self.cluster) = (loaded.sources, loaded.diagnostics, loaded.cluster);
        Ok(loaded.wanted)
    }

    fn show_plan(&self, plan: &Plan, exit_code: bool) -> Exit {
        self.print_text(&view::plan(plan, self.context.options.sim));
        match plan.is_blocked() {
            true => Exit::Failed,
            false if exit_code && plan.differs() => Exit::Differs,
            false => Exit::Done,
        }
    }

    async fn carry_out(&mut self, plan: &Plan, consent: Consent, engine: &Engine) -> Result<Exit, Failure> {
        let Context { console, interruption, options } = self.context;
        let shown_plan = view::plan(plan, options.sim);
        if plan.has_work() && !consent.yes {
            // Whoever is asked must see the plan, wherever stdout goes.
            console.say(&shown_plan);
            self.context.confirm(consent, &view::plan_question(plan)).await?;
        } else {
            self.print_text(&shown_plan);
        }

        let progress = Progress::of_plan(plan, console);
        let report = progress.while_drawing(engine.apply(plan, interruption, &|event| progress.show(&event))).await;
        view::problems_of_run(plan, &report).into_iter().for_each(|problem| self.show(problem));
        if plan.has_work() {
            self.print_text(&view::report(&report, options.sim));
        }
        let exit = if report.is_success() { Exit::Done } else { Exit::Failed };
        self.report = Some(report);
        Ok(exit)
    }

    /// Shows the loader's diagnostics and `others`, and says whether there was an error among them.
    fn show_with(&mut self, others: Vec<Diagnostic>) -> bool {
        let mut diagnostics = Diagnostic::merged(std::mem::take(&mut self.unshown).into_iter().chain(others));
        diagnostics.sort_by_cached_key(|diagnostic| {
            let place = diagnostic.labels.first().and_then(|label| self.sources.locate(label.origin));
            place.map(|place| (place.file, place.line, place.column))
        });
        let has_errors = diagnostics.iter().any(Diagnostic::is_error);
        diagnostics.into_iter().for_each(|diagnostic| self.show(diagnostic.into()));
        has_errors
    }

    fn show(&mut self, problem: Problem) {
        self.context.console.say(&view::problem(&problem, Some(&self.sources)));
        self.shown.push(problem);
    }

    fn print_text(&self, text: &str) {
        if !self.context.options.json && !self.is_markdown {
            self.context.console.data(text);
        }
    }

    fn conclude(mut self, outcome: Result<Exit, Failure>) -> Result<Exit, Failure> {
        let exit = outcome.unwrap_or_else(|failure| {
            self.show(*failure.problem);
            failure.exit
        });
        if self.is_markdown {
            let markdown = view::markdown(self.plan.as_ref(), &self.shown, &self.sources, self.context.options.sim);
            self.context.console.data(&markdown);
        }
        if self.context.options.json {
            let diagnostics = self.shown.iter().map(|problem| view::ProblemJson::new(problem, &self.sources)).collect();
            let (plan, report) = (self.plan.as_ref(), self.report.as_ref());
            let document = view::RunJson { simulated: self.context.options.sim, diagnostics, plan, report };
            self.context.console.data(&view::json(&document)?);
        }
        Ok(exit)
    }
}
