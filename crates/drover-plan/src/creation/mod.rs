//! The plan for a guest that does not exist: its id, its node, and the call that makes it.

pub(crate) mod blueprint;
mod clone;
mod donor;
mod fresh;
mod sources;

use drover_schema::GuestKind;

pub(crate) use self::donor::Donor;
pub(crate) use self::sources::Sources;
use self::sources::{Lack, Model};
use crate::config::Config;
use crate::draft::{Draft, Foreseen};
use crate::edit::too_long;
use crate::fitness;
use crate::ha::{Standing, Wish};
use crate::job::{Birth, Convergence, Journey, Membership, Power, Work};
use crate::mark::{BOOTSTRAP, CONFIGURE, SECRETS, START, WAIT};
use crate::numbering::Number;
use crate::planner::Planner;
use crate::pools::provide_pool;
use crate::privileges::{Claim, Scope, Weight};
use crate::readiness::planning::{self, Attendance, Due};
use crate::settings::{Settings, infer_kind, read};
use crate::snapshot::{Listed, Observed, Place};
use crate::space::{self, Demand};
use crate::target::Target;
use crate::{Action, Change, Diagnostic, Effect, Mark, Source, Sourced, State, WantedGuest, raw_lines, templating};

/// How a guest would be made for one node.
struct Proposal {
    draft: Draft,
    target: Target,
    birth: Birth,
    /// The node that it is made on, and its way from there.
    landing: String,
    journey: Option<Journey>,
    /// The config of the template whose volumes it shares.
    shared: Config,
    /// Its config in the end, as far as that can be told.
    outcome: Config,
}

impl Proposal {
    fn new(guest: &WantedGuest, target: Target) -> Self {
        let notes = target.settings.text("description").unwrap_or_default().to_owned();

        let birth = Birth { notes, maker: guest.maker, todo: vec![CONFIGURE.to_owned()], ..Birth::default() };
        let (draft, landing) = (Draft::new(&guest.key.value, Action::Create), target.node.clone());
        Self { draft, target, birth, landing, journey: None, shared: Config::default(), outcome: Config::default() }
    }

    fn demands(&self, guest: &WantedGuest) -> Vec<Demand> {
        space::demands(&self.target, &self.shared, &self.outcome, false, guest.key.origin)
    }

    /// Lower is better. A node that has the source beats one that a copy must travel to.
    fn rank(&self) -> (usize, bool) {
        // A node that the template cannot get to says the least about what is wrong.
        let is_cut_off = self.draft.problems.iter().any(|problem| problem.code == clone::CUT_OFF);
        (if is_cut_off { usize::MAX } else { self.draft.errors() }, self.journey.is_some())
    }
}

impl<'a> Planner<'a> {
    pub(crate) fn create(&mut self, guest: &WantedGuest, namesake: Option<&Listed>) -> Draft {
        let (context, key) = (self.context, guest.key.value.as_str());
        let (view, release) = (context.view, Some(context.view.snapshot.release));
        let mut problems = Vec::new();
        let models = match self.models(guest) {
            Ok(models) => models,
            Err(Lack::OutOfReach(reason)) => return Draft::blocked(key, reason),
            Err(Lack::Unknown) => Some(Vec::new()),
            Err(Lack::Refused(problem)) => {
                problems.push(problem);
                Some(Vec::new())
            }
        };
        let kind = models.iter().flatten().next().map_or_else(|| infer_kind(guest), |it| it.original.place.kind);
        let (mut settings, faults) = read(guest, kind, release);
        problems.extend(faults.into_iter().chain(blueprint::complete(guest, &mut settings)));
        let number = self.numbering.of(context, guest).map_err(|problem| problems.push(problem)).ok();
        // A namesake on the fixed id has been reported as its holder.
        let namesake = namesake.filter(|it| guest.vmid.as_ref().is_none_or(|pinned| pinned.value != it.place.vmid));
        problems.extend(namesake.map(|namesake| name_taken(guest, kind, namesake)));
        let wish = Wish::read(guest, None, release, &mut problems).filter(|wish| wish.is_managed);
        let standing = wish.and_then(|wish| Standing::of(view, wish, None, &mut problems));
        problems
            .extend(self.placement.unknown_nodes(guest).into_iter().chain(self.placement.needs_node(guest, &settings)));
        let nodes = self.placement.nodes(guest, standing.as_ref().and_then(Standing::favoured).as_ref());
        let nodes = nodes.map_err(|problem| problems.push(problem)).unwrap_or_default();

        let has_source = models.as_ref().is_none_or(|models| !models.is_empty());
        let proposal = has_source.then(|| self.best(guest, &settings, &nodes, models.as_deref())).flatten();
        let mut draft = match proposal {
            Some(proposal) => self.settle(guest, proposal, number, standing.as_ref()),
            None if !has_source || problems.iter().any(Diagnostic::is_error) => Draft::new(key, Action::Create),
            None => Draft::blocked(key, "no node that it may go on can be reached".to_owned()),
        };
        draft.problems.splice(..0, problems);
        draft
    }

    /// What the guest is cloned from, if it is a clone.
    fn models(&self, guest: &WantedGuest) -> Result<Option<Vec<Model>>, Lack> {
        let Some(Sourced { value: Source::Clone(name), origin, .. }) = &guest.source else { return Ok(None) };
        self.sources.find(guest, name, *origin).map(Some)
    }

    /// The first node that suits, or else the one that comes closest.
    fn best(
        &self,
        guest: &WantedGuest,
        settings: &Settings,
        nodes: &[&str],
        models: Option<&[Model]>,
    ) -> Option<Proposal> {
        let view = self.context.view;
        // All are asked about at once, so that trying one after another takes no further rounds.
        let storages: Vec<_> = nodes.iter().map(|node| view.storages(node)).collect();
        let mut best: Option<Proposal> = None;
        for (node, storages) in nodes.iter().zip(storages).filter(|(_, it)| !matches!(it, Observed::Unreachable)) {
            let target = Target { storages: storages.known(), ..self.context.target(guest, settings.clone(), node) };
            let proposal = match models {
                Some(models) => clone::propose(view, guest, target, models),
                None => Some(fresh::propose(view, guest, target)),
            };
            let Some(mut proposal) = proposal else { continue };
            let Proposal { target, outcome, draft, .. } = &proposal;
            let starts = !guest.wants(State::Stopped) && settings.wants_template().is_none();
            let mut problems = fitness::problems(view, target, outcome, &draft.plan.changes, starts);
            problems.extend(fitness::unfit_template(view, target, outcome));
            problems.extend(self.space.shortfalls(target, &proposal.demands(guest)));
            proposal.draft.problems.extend(problems);
            if proposal.rank() == (0, false) {
                return Some(proposal);
            }
            best = best.filter(|best| best.rank() <= proposal.rank()).or(Some(proposal));
        }
        best
    }

    /// Adds what does not depend on the node.
    fn settle(
        &mut self,
        guest: &WantedGuest,
        proposal: Proposal,
        number: Option<Number>,
        standing: Option<&Standing>,
    ) -> Draft {
        let context = self.context;
        self.space.enter(&proposal.target, &proposal.demands(guest));
        let Proposal { mut draft, target, mut birth, landing, journey, outcome, .. } = proposal;
        let is_template = target.settings.wants_template().is_some();
        self.placement.add(
            guest,
            &target.node,
            if is_template { 0 } else { crate::sizing::memory_bytes(outcome.get("memory")) },
        );
        let pool = guest.pool.as_ref().and_then(|pool| {
            let sight = Claim::new(Scope::pool(&pool.value), "Pool.Audit", "seeing that the pool exists");
            draft.claims.push(sight.at(pool.origin).weighing(Weight::Warning));
            birth.parameters.insert("pool".to_owned(), pool.value.clone());
            draft.plan.changes.push(Change::new("pool", None, Some(&pool.value), Effect::Live));
            provide_pool(context.view, pool, &mut draft).then(|| Membership::Join(pool.value.clone()))
        });
        let mut ha_last = standing.map(|standing| standing.steps(true, &mut draft)).unwrap_or_default();
        ha_last.extend(self.spreads.joining(context, guest, None, &mut draft));
        templating::plan(guest, &target.settings, None, &mut draft);
        let stated = guest.state.as_ref().map(|state| state.value == State::Running);
        let wanted = stated.or(standing.and_then(Standing::should_run)).or(is_template.then_some(false));
        let starts = wanted != Some(false);
        birth.todo.extend((target.is_clone && target.settings.get("cipassword").is_some()).then(|| SECRETS.to_owned()));
        birth.todo.extend(starts.then(|| START.to_owned()));
        draft.plan.changes.extend((!is_template).then(|| Change::of_state(None, starts)));
        let readiness = &guest.readiness;
        let boots = starts || is_template && !readiness.steps.is_empty();
        birth.todo.extend((boots && readiness.wait.is_some()).then(|| WAIT.to_owned()));
        birth.todo.extend((!readiness.steps.is_empty()).then(|| BOOTSTRAP.to_owned()));
        let (due, release) = (Due { waits: boots, steps_from: boots.then_some(0) }, context.view.snapshot.release);
        planning::plan(readiness, due, (target.settings.kind, &outcome), release, &mut draft);
        let Some((vmid, fallback)) = number else { return draft };
        birth.fallback = fallback;
        draft.pooled.extend(guest.pool.as_ref().map(|pool| (vmid, pool.value.clone())));
        let (fleet, key) = (&context.wanted.fleet.value, &guest.key.value);
        let longest_mark = birth.mark(fleet, key, u32::MAX, &"0".repeat(Mark::BORN_LENGTH));
        let origin = target.settings.get("description").map_or(guest.key.origin, |setting| setting.origin);
        draft.problems.retain(|problem| problem.code != "description-too-long");
        draft.problems.extend(too_long(&longest_mark.below(&birth.notes), origin));

        let place = Place { node: target.node.clone(), kind: target.settings.kind, vmid };
        let source = birth.source.as_ref().filter(|it| it.key.is_none() && !target.settings.raw_lines.is_empty());
        let inherited_lines = source.and_then(|source| context.view.raw_lines(&source.place).known());
        raw_lines::compare(&target.settings, &place, inherited_lines.unwrap_or_default(), &mut draft);
        let foreseen = Foreseen { place: place.clone(), config: outcome, born: None, is_template, is_running: starts };
        draft.foreseen = self.sources.is_cloned(guest).then_some(foreseen);
        let attendance = Attendance { readiness: readiness.clone(), ..Attendance::default() };
        let work = Convergence::new(target, Power { wanted, ..Power::default() });
        let work = Convergence { birth: Some(birth), pool, journey, ha_last, attendance, ..work };
        let made_at = Place { node: landing, ..place.clone() };
        draft.assign(&Mark::new(fleet, key, vmid, ""), &made_at, Work::Converge(Box::new(work)));
        draft.at(&place)
    }
}

fn name_taken(guest: &WantedGuest, kind: GuestKind, namesake: &Listed) -> Diagnostic {
    let help = format!(
        "if it is the one meant, `drover adopt` marks it; if not, give another key or `{}`",
        kind.name_option()
    );
    Diagnostic::error("name-taken", format!("a guest called `{}` exists already", guest.name()))
        .at(guest.key.origin, format!("drover did not make {}, and will not touch it", namesake.place))
        .help(help)
}
