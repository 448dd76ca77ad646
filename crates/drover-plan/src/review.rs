//! The checks that take all of a plan's drafts together.

use std::collections::{HashMap, HashSet};

use crate::addresses::Networks;
use crate::draft::{Context, Draft};
use crate::goal::Aim;
use crate::job::Gate;
use crate::privileges::{self, Claim, Privileges, Scope, Weight};
use crate::snapshot::{Observed, View};
use crate::space::NO_SPACE;
use crate::storage::disk_content;
use crate::volume::{as_base, base_of, owner, storage_of};
use crate::{Action, Diagnostic, Effect, Plan, Severity};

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
    refuse_bases_in_use(view, &mut drafts);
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
    let gives_back = |change: &crate::Change| change.effect == Effect::Destructive && change.new.is_none();
    if changes.any(gives_back) {
        let shortfalls = drafts.iter_mut().flat_map(|draft| &mut draft.problems).filter(|it| it.code == NO_SPACE);
        shortfalls.for_each(|problem| problem.severity = Severity::Warning);
    }
}

/// Proxmox keeps a template for as long as a linked clone names its disk.
fn refuse_bases_in_use(view: &View, drafts: &mut [Draft]) {
    let is_doomed = |draft: &Draft| draft.plan.action == Action::Destroy;
    let doomed: HashSet<u32> = drafts
        .iter()
        .filter(|draft| is_doomed(draft))
        .filter_map(|draft| draft.plan.vmid)
        .chain(drafts.iter().filter_map(|draft| draft.spares))
        .collect();
    let survivor = |vmid: u32| {
        let place = &view.snapshot.guests.get(&vmid)?.place;
        let config = view.config(place).known().filter(|config| config.is_on("template"))?;
        config.owned_volumes(place.kind).into_iter().find_map(|(_, base, _)| {
            let volumes = view.volumes(&place.node, storage_of(&base)?, disk_content(place.kind)).known()?;
            let resting = volumes.iter().filter(|volume| base_of(volume) == Some(as_base(&base)));
            resting.filter_map(|volume| owner(volume)).find(|clone| !doomed.contains(clone))
        })
    };
    for draft in drafts.iter_mut().filter(|draft| is_doomed(draft)) {
        let Some(clone) = draft.plan.vmid.and_then(survivor) else { continue };
        let problem = Diagnostic::error("in-use", format!("the template `{}` is in use", draft.plan.key))
            .at(draft.origin, format!("guest {clone} is a linked clone of it"))
            .help("destroy its clones too, or move their disks to another storage");
        draft.problems.push(problem);
    }
}

/// The order of destroys that no file orders: a template goes after the linked clones that rest on it.
pub(crate) fn clones_first(view: &View, drafts: &[Draft]) -> Vec<Gate> {
    let volumes = |draft: &Draft| {
        let place =
            &view.snapshot.guests.get(&draft.plan.vmid.filter(|_| draft.plan.action == Action::Destroy)?)?.place;
        Some(view.config(place).known()?.owned_volumes(place.kind).into_iter().map(|(_, name, _)| name))
    };
    let owned =
        drafts.iter().zip(0..).flat_map(|(draft, at)| volumes(draft).into_iter().flatten().map(move |it| (at, it)));
    let owned: Vec<(usize, String)> = owned.collect();
    let mut clones: HashMap<&str, Vec<usize>> = HashMap::new();
    for (position, base) in owned.iter().filter_map(|(position, volume)| Some((*position, base_of(volume)?))) {
        clones.entry(base).or_default().push(position);
    }
    let gate = |(position, volume): &(usize, String)| {
        let members = clones.remove(as_base(volume))?.into_iter().filter(|clone| clone != position).collect();
        Some(Gate { waiters: vec![*position], members })
    };
    owned.iter().filter_map(gate).collect()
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
