//! `template: true`, which Proxmox cannot undo.

use crate::census::Found;
use crate::draft::Draft;
use crate::settings::Settings;
use crate::snapshot::View;
use crate::{Change, Diagnostic, Effect, Origin, State, WantedGuest, ha};

/// Adds the conversion to the draft. `existing` is `None` for a guest that is yet to be made.
pub(crate) fn plan(guest: &WantedGuest, settings: &Settings, existing: Option<(&View, &Found)>, draft: &mut Draft) {
    let Some(wanted) = &settings.template else { return };
    let is_template = existing.is_some_and(|(_, found)| found.config.is_on("template"));
    if is_template && !wanted.value {
        let problem = Diagnostic::error("is-a-template", "a template cannot become a guest again");
        draft.problems.push(problem.at(wanted.origin, "it is one").help("give a clone of it another key"));
    }
    if is_template || !wanted.value {
        return;
    }
    draft.problems.extend(contradiction(guest, settings));
    let change = Change::new("template", None, Some("1"), Effect::Live);
    let Some((view, found)) = existing else { return draft.plan.changes.push(change) };
    draft.plan.changes.push(change.remarking("for good; it can never be started again"));
    if !view.snapshots(&found.listed.place).is_empty() {
        draft.problems.push(unfit(wanted.origin, "it has snapshots", "delete those first"));
    }
    if found.listed.is_managed && guest.ha.is_none() && !settings.removes("ha") {
        draft.problems.push(unfit(wanted.origin, "HA manages it", "add `ha: false`"));
    }
}

/// What the guest's own keys say against its being a template.
pub(crate) fn contradiction(guest: &WantedGuest, settings: &Settings) -> Option<Diagnostic> {
    settings.wants_template()?;
    let running = guest.state.as_ref().filter(|state| state.value == State::Running).map(|it| (it.origin, "state"));
    let (origin, key) = running.or(guest.ha.as_ref().filter(|_| ha::is_wanted(guest)).map(|it| (it.origin, "ha")))?;
    Some(unfit(origin, "a template never runs", &format!("write `{key}: null` for this guest")))
}

fn unfit(origin: Origin, why: &str, help: &str) -> Diagnostic {
    Diagnostic::error("unfit-template", "this guest cannot become a template").at(origin, why).help(help)
}
