//! Problems, as the one text that Ansible shows.

use drover_api::{Error, ErrorKind};
use drover_engine::GuestReport;
use drover_plan::internal::Cause;
use drover_plan::{Diagnostic, GuestPlan};

use crate::arguments::Arguments;

/// Why a task fails.
pub(crate) struct Refusal(pub(crate) String);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let advice = match (error.kind(), error.fingerprint()) {
            (_, Some(pin)) => format!("\nGive `ca_path`, or check this fingerprint and set DROVER_FINGERPRINT={pin}"),
            (ErrorKind::Unauthenticated, _) => {
                "\nCheck `api_user`, with its realm, and the password or the token.".to_owned()
            }
            _ => String::new(),
        };
        let log: String = error.log().iter().map(|line| format!("\n{line}")).collect();
        Self(format!("{} failed: {error}{log}{advice}", error.request()))
    }
}

pub(super) fn of_diagnostic(arguments: &Arguments, problem: &Diagnostic) -> String {
    let name = problem.labels.iter().find_map(|label| arguments.name_at(label.origin));
    let labels = problem.labels.iter().map(|label| label.text.as_str()).filter(|text| !text.is_empty());
    let text = [problem.summary.as_str()]
        .into_iter()
        .chain(labels)
        .chain(problem.help.as_deref())
        .chain(
            Cause::Occupant
                .explains(problem)
                .then_some("an earlier task with `delete` empties a slot, and keeps its volume"),
        )
        .collect::<Vec<_>>()
        .join("; ");
    name.map_or_else(|| text.clone(), |name| format!("{name}: {text}"))
}

pub(super) fn of_report(arguments: &Arguments, plan: Option<&GuestPlan>, report: &GuestReport) -> Refusal {
    let step = report.step.as_ref().map(|step| format!("Failed while {step}."));
    let refused = report.error.iter().flat_map(|error| error.parameters().keys());
    let names: Vec<_> = refused.filter_map(|key| arguments.name_at(plan?.origin_of(key)?)).collect();
    let lines = [
        step,
        report.reason.clone(),
        report.error.clone().map(|error| Refusal::from(error).0),
        (!names.is_empty()).then(|| format!("This concerns: {}.", names.join(", "))),
    ];
    Refusal(lines.into_iter().flatten().collect::<Vec<_>>().join("\n"))
}
