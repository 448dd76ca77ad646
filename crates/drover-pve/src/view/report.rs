//! The end of a run: what went wrong, and what exists now.

use drover_engine::{Activity, GuestReport, Outcome, Report};
use drover_plan::{Diagnostic, GuestPlan, Origin, Plan};

use super::text::{BOLD, cell, counted, escaped, painted, simulated_suffix, table, tally};
use crate::advice::quoted;
use crate::failure::{Problem, circumstances};

const OUTCOMES: [(Outcome, &str); 10] = [
    (Outcome::Created, "created"),
    (Outcome::Updated, "updated"),
    (Outcome::Rebuilt, "rebuilt"),
    (Outcome::Adopted, "adopted"),
    (Outcome::Destroyed, "destroyed"),
    (Outcome::Failed, "failed"),
    (Outcome::Blocked, "blocked"),
    (Outcome::Skipped, "skipped"),
    (Outcome::Interrupted, "interrupted"),
    (Outcome::Unchanged, "unchanged"),
];

pub(crate) fn report(report: &Report, is_simulated: bool) -> String {
    let pending = report.guests.iter().filter(|guest| !guest.pending.is_empty() && guest.exists != Some(false)).count();
    let remark = (pending > 0)
        .then(|| format!("\nA restart is pending for {}: `apply --restart` does it.", counted(pending, "guest")));
    order_report(report, "updated", is_simulated) + &remark.unwrap_or_default()
}

/// The same command would rebuild those again that are done.
fn way_to_finish(report: &Report) -> String {
    let unfinished = report.guests.iter().filter(|guest| !guest.outcome.is_success()).map(|guest| quoted(&guest.key));
    match report.guests.iter().any(|guest| guest.outcome == Outcome::Rebuilt) {
        true => escaped(&format!("`drover rebuild {}`", unfinished.collect::<Vec<_>>().join(" "))),
        false => "the same command again".to_owned(),
    }
}

/// `updated` is the word for a guest that was changed.
pub(crate) fn order_report(report: &Report, updated: &str, is_simulated: bool) -> String {
    let outcomes = OUTCOMES.map(|(outcome, word)| (outcome, if outcome == Outcome::Updated { updated } else { word }));
    let row = |guest: &GuestReport| {
        let outcome = outcomes.iter().find(|(outcome, _)| *outcome == guest.outcome).map(|(_, word)| word);
        [guest.key.clone(), cell(outcome), cell(guest.kind), cell(guest.vmid), cell(guest.node.as_ref()), note(guest)]
    };
    let touched = report.guests.iter().filter(|guest| guest.outcome != Outcome::Unchanged);
    let table = table(["GUEST", "RESULT", "TYPE", "VMID", "NODE", "NOTE"], touched.map(row));

    let count = |outcome| report.guests.iter().filter(|guest| guest.outcome == outcome).count();
    let counts = tally(outcomes.map(|(outcome, word)| (count(outcome), word)));
    if report.guests.iter().all(|guest| guest.outcome == Outcome::Unchanged) {
        let counts = if counts.is_empty() { "no guests" } else { &counts };
        return painted(BOLD, &format!("Nothing to do: {counts}{}.", simulated_suffix(is_simulated)));
    }
    let (opening, advice) = match report.is_success() {
        true => ("Done", String::new()),
        false if report.interrupted => ("Stopped", format!(" Run {} to finish.", way_to_finish(report))),
        false => ("Not done", format!(" Once the cause is gone, run {} to finish.", way_to_finish(report))),
    };
    format!("\n{table}\n{}{advice}", painted(BOLD, &format!("{opening}: {counts}{}.", simulated_suffix(is_simulated))))
}

fn note(guest: &GuestReport) -> String {
    let existence = match guest.exists {
        Some(true) => "exists",
        Some(false) => "does not exist",
        None => "may exist",
    };
    let is_untouched = guest.outcome == Outcome::Blocked && guest.exists == Some(true);
    let mut parts = Vec::from_iter((!guest.outcome.is_success() && !is_untouched).then(|| existence.to_owned()));
    match guest.outcome {
        Outcome::Interrupted => {
            parts.extend(guest.step.as_ref().filter(|_| guest.activity != Some(Activity::Wait)).map(|step| {
                format!(
                    "{} may still be {step}",
                    if guest.activity == Some(Activity::Bootstrap) { "it" } else { "Proxmox" }
                )
            }))
        }
        Outcome::Skipped | Outcome::Blocked => parts.extend(guest.reason.clone()),
        _ => {}
    }
    parts.extend(guest.address.map(|address| address.to_string()));
    if !guest.pending.is_empty() && guest.exists != Some(false) {
        let options: Vec<&str> = guest.pending.iter().map(|difference| difference.option.as_str()).collect();
        parts.push(format!("needs a restart for {}", options.join(", ")));
    }
    cell(Some(parts.join("; ")))
}

/// The warnings and failures of a run, in full.
pub(crate) fn problems_of_run(plan: &Plan, report: &Report) -> Vec<Problem> {
    plan.guests.iter().zip(&report.guests).flat_map(|(plan, guest)| problems(Some(plan), guest)).collect()
}

/// The same with no fleet file to point at.
pub(crate) fn problems_of_report(report: &Report) -> Vec<Problem> {
    report.guests.iter().flat_map(|guest| problems(None, guest)).collect()
}

fn problems(plan: Option<&GuestPlan>, guest: &GuestReport) -> Vec<Problem> {
    let warning = |text| Diagnostic::warning("task", format!("`{}`: {text}", guest.key)).guest(&guest.key);
    let warnings = guest.warnings.iter().map(warning).map(Problem::from);
    warnings.chain((guest.outcome == Outcome::Failed).then(|| failure(plan, guest))).collect()
}

fn failure(plan: Option<&GuestPlan>, guest: &GuestReport) -> Problem {
    let step = guest.step.as_ref().map(|step| format!(" while {step}")).unwrap_or_default();
    let mut diagnostic = Diagnostic::error("guest-failed", format!("`{}` failed{step}", guest.key)).guest(&guest.key);
    let mut notes = Vec::from_iter(guest.reason.clone());
    notes.extend((!guest.output.is_empty()).then(|| format!("its output ends:\n{}", guest.output.join("\n"))));
    if let Some(error) = &guest.error {
        let named = error.parameters().is_empty().then(|| named_option(plan?, error.message())).flatten();
        diagnostic = named.into_iter().fold(diagnostic, |it, origin| it.at(origin, "Proxmox names this"));
        notes.push(error.message().to_owned());
        for (name, reason) in error.parameters() {
            let text = format!("{name}: {reason}");
            match plan.and_then(|plan| plan.origin_of(name)) {
                Some(origin) => diagnostic = diagnostic.at(origin, text.lines().collect::<Vec<_>>().join("; ")),
                None => notes.push(text),
            }
        }
        notes.extend(circumstances(error));
    }
    Problem { diagnostic, notes }
}

/// Where the option was written that a message quotes, or begins a part with.
fn named_option(plan: &GuestPlan, message: &str) -> Option<Origin> {
    let quoted = message.split('\'').skip(1).step_by(2);
    let leading = message.split([':', '-']).map(str::trim);
    quoted.chain(leading).find_map(|word| plan.origin_of(word))
}
