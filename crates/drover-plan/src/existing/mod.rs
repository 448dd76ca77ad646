//! The plan for a guest that is there already: finish it, change it, rebuild it or destroy it.

mod attending;
mod comparison;
mod destruction;
mod rebuilding;
mod refusals;
mod relocation;

use drover_schema::GuestKind;

pub(crate) use self::destruction::destroy;
use self::rebuilding::Renewal;
pub(crate) use self::rebuilding::{DONOR_SUFFIX, Swap, donor_key, reserved_key, staging_slot};
pub(crate) use self::refusals::{locked, other_type};
use crate::census::Found;
use crate::config::Config;
use crate::creation::blueprint::is_a_name;
use crate::draft::{Draft, Foreseen};
use crate::ha::{Spreads, Standing, Wish};
use crate::job::{Convergence, Membership, Power, Work};
use crate::mark::{BOOTSTRAP, Memo, PLACE, RESTART, START, WAIT};
use crate::planner::Planner;
use crate::pools::provide_pool;
use crate::settings::{Settings, read};
use crate::{Action, Change, Diagnostic, Effect, State, WantedGuest, raw_lines, templating};
use crate::{fitness, space};

impl<'a> Planner<'a> {
    pub(crate) fn update(&mut self, guest: &WantedGuest, found: &Found<'a>) -> Draft {
        let (key, place) = (&guest.key.value, &found.listed.place);
        match rebuilding::unfinished(found) {
            Some(reason) => Draft::blocked(key, reason).at(place),
            None => self.change(guest, found, Draft::new(key, Action::Unchanged).at(place), None),
        }
    }

    fn change(&mut self, guest: &WantedGuest, found: &Found<'a>, mut draft: Draft, renewal: Option<Renewal>) -> Draft {
        let (context, Found { listed, config, mark }) = (self.context, found);
        let (view, place) = (context.view, &listed.place);
        if let Some(problem) = other_type(guest, place) {
            return draft.refusing(problem);
        }
        let (mut settings, problems) = read(guest, place.kind, Some(view.snapshot.release));
        draft.problems.extend(problems.into_iter().chain(refusals::other_vmid(guest, place)));
        draft.plan.outdated = self.sources.is_outdated(guest, &settings, mark);
        rename(guest, found, &mut settings, &mut draft);
        renewal.iter().for_each(|renewal| settings.forget_volume_name(&renewal.rebuild.slot));
        let unset_ha = settings.removals.get("ha").copied();
        let wish = Wish::read(guest, unset_ha, Some(view.snapshot.release), &mut draft.problems);
        let is_managed = wish.as_ref().map_or(listed.is_managed, |wish| wish.is_managed);
        let standing = wish.and_then(|wish| Standing::of(view, wish, Some(place), &mut draft.problems));
        let power = self.power(guest, found, &settings, standing.as_ref());

        let mut work = Convergence::new(context.target(guest, settings, &place.node), power);
        work.target.is_under_ha = is_managed;
        work.target.displace(&guest.renewed_slots, config);
        work.target.leave.restarts |= renewal.is_some();
        (work.power.restarts, work.power.is_hard) = (renewal.is_some(), renewal.is_some() && context.goal.hard);
        let is_in_place = self.relocate(guest, found, standing.as_ref(), &mut work, &mut draft);
        if draft.plan.action == Action::Blocked {
            return draft;
        }
        let (present, rebuild) = renewal.map(|it| (it.config, it.rebuild)).unzip();
        work.rebuild = rebuild;
        let outcome = comparison::compare(view, found, present, &mut work, &mut draft);
        draft.problems.extend(refusals::half_cloned(context, found, &work, guest.key.origin));
        templating::plan(guest, &work.target.settings, Some((view, found)), &mut draft);
        if !work.target.settings.raw_lines.is_empty()
            && let Some(lines) = view.raw_lines(place).known()
        {
            raw_lines::compare(&work.target.settings, place, lines, &mut draft);
        }
        work.pool = self.membership(guest, found, &work.target.settings, &mut draft);
        self.consult_ha(guest, found, standing.as_ref(), is_in_place, &mut work, &mut draft);
        let is_running = show_power(guest, found, work.power, &mut draft);
        let outcome =
            (self.sources.is_cloned(guest) || !draft.plan.changes.is_empty() || work.power.restarts).then(outcome);
        if let Some(outcome) = &outcome {
            self.inspect(guest, found, outcome, &work, is_running, &mut draft);
        }
        let pool = guest.pool.as_ref().map(|pool| &pool.value).filter(|pool| listed.pool.as_ref() == Some(pool));
        draft.pooled.extend(pool.map(|pool| (place.vmid, pool.clone())));
        draft.foreseen = outcome.filter(|_| self.sources.is_cloned(guest)).map(|outcome| Foreseen {
            place: crate::snapshot::Place { node: work.target.node.clone(), ..place.clone() },
            config: outcome,
            born: Some(mark.born.clone()),
            is_template: config.is_on("template") || work.target.settings.wants_template().is_some(),
            is_running,
        });
        let shuts_down = work.power.was_running && (work.power.restarts || work.power.wanted == Some(false));
        let is_paused = shuts_down && !work.power.is_hard && view.is_paused(listed);
        draft.problems.extend(is_paused.then(|| refusals::paused(place, guest.key.origin)));
        let unready = attending::plan(context, guest, found, is_running, &mut work, &mut draft);
        if draft.plan.action == Action::Blocked { draft } else { conclude(guest, found, work, unready, draft) }
    }

    /// Checks the config that the changes lead to against the node.
    fn inspect(
        &mut self,
        guest: &WantedGuest,
        found: &Found,
        outcome: &Config,
        work: &Convergence,
        runs: bool,
        draft: &mut Draft,
    ) {
        let (view, target) = (self.context.view, &work.target);
        let starts = runs && (!work.power.was_running || work.power.restarts);
        draft.problems.extend(fitness::problems(view, target, outcome, &draft.plan.changes, starts));
        draft
            .problems
            .extend(draft.writes("template").then(|| fitness::unfit_template(view, target, outcome)).flatten());
        // The donor has claimed the room for a new boot disk.
        let before = work.rebuild.as_ref().and_then(|it| Some((it.slot.clone(), outcome.get(&it.slot)?.to_owned())));
        let before = found.config.after(&before.into_iter().collect());
        let demands = space::demands(target, &before, outcome, work.journey.is_some(), guest.key.origin);
        draft.problems.extend(self.space.shortfalls(target, &demands));
        self.space.enter(target, &demands);
    }

    fn power(&self, guest: &WantedGuest, found: &Found<'a>, settings: &Settings, standing: Option<&Standing>) -> Power {
        let view = self.context.view;
        let was_running = view.live(found.listed).running == Some(true);
        let stated = guest.state.as_ref().map(|state| state.value == State::Running);
        let wanted = stated.or(standing.and_then(Standing::should_run)).or(settings.wants_template().map(|_| false));
        // With `freeze` a VM is meant to be paused once it has started.
        let is_frozen = found.config.active("freeze") == Some("1");
        let resumes = guest.wants(State::Running) && was_running && !is_frozen && view.is_paused(found.listed);
        Power {
            was_running,
            wanted,
            resumes,
            is_in_doubt: found.mark.owes(RESTART),
            grace: self.context.goal.force_after,
            ..Power::default()
        }
    }

    fn membership(
        &self,
        guest: &WantedGuest,
        found: &Found,
        settings: &Settings,
        draft: &mut Draft,
    ) -> Option<Membership> {
        let present = found.listed.pool.as_deref();
        let Some(pool) = &guest.pool else {
            let left = present.filter(|_| settings.removes("pool"))?;
            draft.plan.changes.push(Change::new("pool", present, None, Effect::Live));
            return Some(Membership::Leave(left.to_owned()));
        };
        if present == Some(&pool.value) {
            return None;
        }
        if !provide_pool(self.context.view, pool, draft) {
            draft.problems.push(refusals::unseen_pool(pool));
            return None;
        }
        draft.plan.changes.push(Change::new("pool", present, Some(&pool.value), Effect::Live));
        Some(Membership::Join(pool.value.clone()))
    }

    /// A guest that HA manages already may need its new rules in order to move. Any other moves first, as it likes.
    fn consult_ha(
        &self,
        guest: &WantedGuest,
        found: &Found,
        standing: Option<&Standing>,
        is_in_place: bool,
        work: &mut Convergence,
        draft: &mut Draft,
    ) {
        let (context, place) = (self.context, &found.listed.place);
        let is_unset = guest.spread.is_none() && work.target.settings.removes("spread");
        work.ha_first = Spreads::leaving(context, guest, place, is_unset, draft);
        let Some(standing) = standing else { return };
        let stays_put = standing.favoured().is_some_and(|nodes| nodes.contains(&work.target.node));
        let steps = standing.steps(is_in_place || stays_put, draft);
        if standing.is_managed() { &mut work.ha_first } else { &mut work.ha_last }.extend(steps);
        work.ha_last.extend(is_in_place.then(|| self.spreads.joining(context, guest, Some(place), draft)).flatten());
    }
}

/// A guest that is called by its key keeps being so.
fn rename(guest: &WantedGuest, found: &Found, settings: &mut Settings, draft: &mut Draft) {
    let (former, key) = (&found.mark.guest, &guest.key.value);
    if former != key && guest.is_marked() {
        draft.plan.changes.push(Change::new("key", Some(former), Some(key), Effect::Live));
        if found.config.name() == Some(former) && is_a_name(settings.kind, key) {
            settings.or_default(settings.kind.name_option(), key, guest.key.origin);
        }
    }
}

/// Says whether the guest runs afterwards.
fn show_power(guest: &WantedGuest, found: &Found, power: Power, draft: &mut Draft) -> bool {
    let should_run = power.wanted.unwrap_or(power.was_running || found.mark.owes(START) || found.mark.owes(RESTART));
    if should_run != power.was_running {
        draft.plan.changes.push(Change::of_state(Some(power.was_running), should_run));
        let summary = format!("{} is a template, and cannot be started", found.listed.place);
        let origin = guest.state.as_ref().map_or(guest.key.origin, |state| state.origin);
        let problem = Diagnostic::error("is-a-template", summary).at(origin, "this would start it");
        draft.problems.extend(found.config.is_on("template").then_some(problem));
    }
    let resuming = || Change::new("state", Some("paused"), Some("running"), Effect::Live);
    draft.plan.changes.extend(power.resumes.then(resuming));
    should_run
}

/// What an earlier run left undone on a guest that it had finished making.
fn loose_end(Found { config, mark, .. }: &Found) -> Option<&'static str> {
    Some(match () {
        () if mark.owes(RESTART) => "an earlier run did not finish restarting it",
        () if mark.memo(Memo::Seed).is_some_and(|slot| !config.is_pending(&slot)) => {
            "it may have a seed image left over"
        }
        () if mark.memo(Memo::Unbootable).is_some() => "a new drive may still be in its boot order",
        () if mark.memo(Memo::OldVolume).is_some() => "a rebuild was begun, and left its boot disk as it was",
        () if config.still_detached(mark) != mark.detached() => "its mark names a detached disk that is gone",
        () => return None,
    })
}

/// Gives the draft its action, and its job if there is anything to do.
fn conclude(
    guest: &WantedGuest,
    found: &Found,
    mut work: Convergence,
    unready: Option<&str>,
    mut draft: Draft,
) -> Draft {
    let Found { listed, config, mark } = found;
    let is_in_making = config.making_lock().is_some();
    let stays_up = work.power.was_running && work.power.wanted != Some(false);
    work.power.restarts &= stays_up;
    let restarts_on_its_way = stays_up && work.journey.is_some() && listed.place.kind == GuestKind::Lxc;
    draft.plan.restarts = work.power.restarts || restarts_on_its_way;
    let (action, reason) = match loose_end(found).or(unready) {
        _ if work.rebuild.is_some() => (Action::Rebuild, draft.plan.reason.as_deref()),
        _ if is_in_making => (Action::Finish, Some("Proxmox is still making it")),
        _ if mark.is_unfinished() => (Action::Finish, Some("an earlier run did not finish it")),
        Some(reason) if mark.owes(BOOTSTRAP) && !draft.plan.bootstrap.is_empty() => (Action::Finish, Some(reason)),
        None if draft.plan.changes.is_empty() && !draft.plan.restarts => {
            draft.problems.extend(refusals::idle_lock(found, guest.key.origin));
            return draft;
        }
        reason => (Action::Update, reason),
    };
    (draft.plan.action, draft.plan.reason) = (action, reason.map(str::to_owned));
    // Starting is how a hibernated VM resumes.
    let only_resumes =
        config.get("lock") == Some("suspended") && draft.plan.changes.iter().all(|it| it.option == "state");
    draft.problems.extend(refusals::lasting_lock(found, guest.key.origin).filter(|_| !only_resumes));
    let shown = draft.plan.changes.iter().map(|change| (change.option.clone(), change.property.clone()));
    work.approved = (!is_in_making && !mark.is_unfinished()).then(|| shown.collect());
    let is_moved = |change: &Change| change.option == "node" || change.property.as_deref() == Some("storage");
    let moves = !mark.owes(PLACE) && draft.plan.changes.iter().any(is_moved);
    // One that stopped a roll stops the next too, unless it is ready by then.
    let has_stopped_roll =
        (work.target.leave.restarts || work.target.leave.moves_disks) && mark.owes(WAIT) && draft.plan.wait.is_some();
    let is_disruptive = has_stopped_roll || draft.plan.restarts || moves || work.rebuild.is_some();
    let job = draft.assign(mark, &listed.place, Work::Converge(Box::new(work)));
    job.former_key = Some(std::mem::replace(&mut job.key, guest.key.value.clone()));
    job.is_disruptive = is_disruptive;
    draft
}
