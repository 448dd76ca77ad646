//! What is due of an existing guest's wait and bootstrap.

use crate::census::Found;
use crate::draft::{Context, Draft};
use crate::job::Convergence;
use crate::mark::{BOOTSTRAP, RESTART, WAIT};
use crate::readiness::planning::{self, Attendance, Due};
use crate::{Diagnostic, WantedGuest};

/// `runs` is whether the guest does afterwards. Gives the reason, if this alone is work.
pub(super) fn plan(
    context: &Context,
    guest: &WantedGuest,
    Found { listed, config, mark }: &Found,
    runs: bool,
    work: &mut Convergence,
    draft: &mut Draft,
) -> Option<&'static str> {
    let (readiness, goal) = (&guest.readiness, context.goal);
    let is_guest = !config.is_on("template");
    let reopens = goal.bootstrap && runs && is_guest && !readiness.steps.is_empty();
    let forgets_host_key = goal.new_host_key && mark.host_key().is_some();
    work.attendance = Attendance { readiness: readiness.clone(), reopens, forgets_host_key };
    let is_anew = reopens || work.rebuild.as_ref().is_some_and(|rebuild| rebuild.donor.is_some());
    let is_owed = (is_anew || mark.owes(BOOTSTRAP)) && is_guest && !readiness.steps.is_empty();
    let is_prepared = is_owed && work.target.settings.wants_template().is_some();
    let runs = runs || is_prepared;
    let starts = !work.power.was_running || work.power.restarts;
    let waits = runs && (starts || work.journey.is_some() || mark.owes(WAIT));
    let steps_from = (runs && is_owed).then(|| if is_anew { 0 } else { mark.steps_done(readiness) });
    if waits && readiness.wait.is_some() || steps_from.is_some() {
        let edit = work.target.edit(config, crate::edit::Stage::of(mark, false));
        let then = if starts || mark.owes(RESTART) {
            edit.outcome(listed.place.kind, config).restarted()
        } else {
            (*config).clone()
        };
        let release = context.view.snapshot.release;
        planning::plan(readiness, Due { waits, steps_from }, (listed.place.kind, &then), release, draft);
    }
    if goal.bootstrap && !reopens && (!readiness.steps.is_empty() || !goal.selection.is_empty()) {
        let why = if readiness.steps.is_empty() { "it has no `bootstrap`" } else { "it does not run" };
        let warning = Diagnostic::warning("no-bootstrap", "`--bootstrap` does nothing for this guest");
        draft.problems.push(warning.at(guest.key.origin, why));
    }
    // Those that come after it must not take it for done.
    if is_owed && !is_anew && !runs && work.power.wanted.is_none() && work.rebuild.is_none() {
        let why = "it is stopped, and its bootstrap is not finished; start it, or write `state: stopped`";
        let problems = std::mem::take(&mut draft.problems);
        *draft = Draft { problems, ..Draft::blocked(&guest.key.value, why.to_owned()).at(&listed.place) };
    }
    Some(match () {
        () if reopens => "its bootstrap is run again",
        () if steps_from.is_some() && !is_anew => "its bootstrap is not finished",
        () if runs && mark.owes(WAIT) && readiness.wait.is_some() => "it has not been seen ready",
        () if forgets_host_key => "its host key is forgotten",
        () => return None,
    })
}
