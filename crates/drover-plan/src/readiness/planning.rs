//! Adds a guest's wait and bootstrap to its plan, and refuses those that could never end well.

use std::sync::Arc;

use drover_schema::{GuestKind, Release};

use super::{Condition, Readiness};
use crate::config::Config;
use crate::draft::Draft;
use crate::privileges::{Claim, Scope};
use crate::{Diagnostic, Origin};

/// What a run is to do of a guest's readiness.
#[derive(Clone, Default)]
pub(crate) struct Attendance {
    pub(crate) readiness: Arc<Readiness>,
    /// Whether a finished bootstrap is begun again.
    pub(crate) reopens: bool,
    pub(crate) forgets_host_key: bool,
}

/// What of it is due in this run.
#[derive(Clone, Copy)]
pub(crate) struct Due {
    pub(crate) waits: bool,
    /// The number of steps that are done already, if the bootstrap runs.
    pub(crate) steps_from: Option<usize>,
}

/// `config` is what the guest runs with by then.
pub(crate) fn plan(
    readiness: &Readiness,
    due: Due,
    (kind, config): (GuestKind, &Config),
    release: Release,
    draft: &mut Draft,
) {
    let wait = readiness.wait.as_ref().filter(|_| due.waits);
    let steps = readiness.steps.get(due.steps_from.unwrap_or(usize::MAX)..).unwrap_or_default();
    draft.plan.wait = wait.map(|wait| wait.value.condition.to_string());
    draft.plan.bootstrap = steps.iter().map(|step| step.value.label.clone()).collect();
    let Some(origin) = wait.map(|wait| wait.origin).or(steps.first().map(|step| step.origin)) else { return };
    draft.claims.push(Claim::new(Scope::Own, "VM.Config.Options", "its mark"));

    let access = &readiness.access;
    let condition = wait.map(|wait| wait.value.condition);
    let enters = condition == Some(Condition::CloudInit) || steps.iter().any(|step| step.value.is_remote());
    if enters && access.is_by_agent {
        draft.problems.extend((!config.has_agent(kind)).then(|| no_agent(kind, origin)));
        draft.claims.push(of_agent(release, "VM.GuestAgent.Unrestricted", "commands through its agent").at(origin));
    }
    let dials = matches!(condition, Some(Condition::Ssh | Condition::Port(_))) || enters && !access.is_by_agent;
    let needs_address = condition == Some(Condition::Address) || dials && access.host.is_none();
    let choice = readiness.wait.as_ref().map(|wait| wait.value.choice.clone()).unwrap_or_default();
    if !needs_address || config.address(kind, &[], &choice).is_some() {
        return;
    }
    let problem = Diagnostic::error("no-address", "the guest's address cannot be found out");
    if !config.has_card(kind) {
        draft.problems.push(problem.at(origin, "it has no network card").help("give it a `net0`"));
    } else if !config.reports_addresses(kind) {
        let help = "give it a fixed one in `ipconfig0`; or set `agent: true`, and have qemu-guest-agent in it";
        draft.problems.push(problem.at(origin, "no fixed address counts, and it runs with no agent").help(help));
    } else if kind == GuestKind::Qemu {
        draft.claims.push(of_agent(release, "VM.GuestAgent.Audit", "asking its agent for its address").at(origin));
    }
}

fn no_agent(kind: GuestKind, origin: Origin) -> Diagnostic {
    let help = match kind {
        GuestKind::Qemu => "set `agent: true`, and have qemu-guest-agent in it",
        GuestKind::Lxc => "a container has none; write `connection: {via: ssh}`",
    };
    Diagnostic::error("no-agent", "the guest runs with no agent").at(origin, "this goes through it").help(help)
}

fn of_agent(release: Release, privilege: &'static str, what: &str) -> Claim {
    match release >= Release::V9 {
        true if privilege.ends_with("Audit") => {
            Claim::new(Scope::Own, privilege, what).or(Scope::Own, "VM.GuestAgent.Unrestricted")
        }
        true => Claim::new(Scope::Own, privilege, what),
        false => Claim::new(Scope::Own, "VM.Monitor", what),
    }
}
