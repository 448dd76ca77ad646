//! The checks that take all of a plan's drafts together.

use std::collections::HashMap;

use crate::addresses::Networks;
use crate::draft::{Context, Draft};
use crate::goal::Aim;
use crate::privileges::{self, Claim, Privileges, Scope, Weight};
use crate::snapshot::{Observed, View};
use crate::space::NO_SPACE;
use crate::{Diagnostic, Effect, Plan, Severity};

/// The plan that the drafts make.
pub(crate) fn conclude(context: &Context, mut drafts: Vec<Draft>, mut problems: Vec<Diagnostic>) -> Plan {
    let (view, goal) = (context.view, context.goal);
    for draft in &mut drafts {
        let sight = Claim::new(Scope::Own, "VM.Audit", "reading it").weighing(Weight::Known);
        let of_job = draft.plan.job.iter().flat_map(|job| privileges::of_job(view, &draft.plan, job));
        draft.claims.extend(of_job.chain([sight]).collect::<Vec<_>>());
    }
    if matches!(goal.aim, Aim::Apply | Aim::Rebuild) {
        let networks = Networks::of(context.wanted);
        let by_key: HashMap<&str, &Draft> = drafts.iter().map(|draft| (draft.plan.key.as_str(), draft)).collect();
        problems.extend(networks.problems(|key, option| by_key.get(key).is_some_and(|draft| draft.writes(option))));
        problems.extend(networks.taken(view, &drafts));
    }
    soften_shortfalls(&mut drafts);
    let privileges = goal.lists_privileges.then(|| Privileges::of(&drafts));
    if !goal.lists_privileges {
        problems.extend(privileges::judge(view, &mut drafts));
        problems.extend(drafts.iter().any(|draft| draft.plan.job.is_some()).then(|| no_quorum(view)).flatten());
    }
    Plan { privileges, ..Plan::new(&context.wanted.fleet.value, goal, drafts, problems) }
}

/// The same run may make room first.
fn soften_shortfalls(drafts: &mut [Draft]) {
    let mut changes = drafts.iter().flat_map(|draft| &draft.plan.changes);
    let gives_back = |change: &crate::Change| {
        let is_replaced = change.effect == Effect::Destructive && change.new.is_some();
        change.effect == Effect::Destructive && !is_replaced
    };
    if changes.any(gives_back) {
        let shortfalls = drafts.iter_mut().flat_map(|draft| &mut draft.problems).filter(|it| it.code == NO_SPACE);
        shortfalls.for_each(|problem| problem.severity = Severity::Warning);
    }
}

fn no_quorum(view: &View) -> Option<Diagnostic> {
    let nodes = &view.snapshot.nodes;
    let offline: Vec<&str> = nodes.iter().filter(|(_, online)| !**online).map(|(node, _)| node.as_str()).collect();
    let problem = match view.quorum() {
        Observed::Absent => Diagnostic::error("no-quorum", "the cluster has no quorum, and takes no change"),
        // Votes need not be one to a node.
        Observed::Forbidden if offline.len() * 2 >= nodes.len().max(1) => {
            Diagnostic::warning("no-quorum", "the cluster may have no quorum, and then takes no change")
        }
        _ => return None,
    };
    let down = if offline.is_empty() { String::new() } else { format!("bring back {}; ", offline.join(" or ")) };
    Some(problem.help(format!("{down}`pvecm status` on a node shows the votes")))
}
