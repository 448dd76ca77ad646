//! Where guests go that are moved with no fleet file, and whether they can.

use std::collections::BTreeMap;

use crate::ha::{Standing, Wish};
use crate::job::Journey;
use crate::journey::Departure;
use crate::privileges::Held;
use crate::settings::read;
use crate::snapshot::{Listed, Observed, Read, Snapshot, View};
use crate::target::Target;
use crate::{Goal, Origin, Sourced, WantedGuest};

/// The journey of each guest that is not on `to` already, or why it can make none. With no `to`, each goes to the node
/// that suits it and has the least memory allocated. Local volumes go to `storage`, if that is given.
pub fn route(
    vmids: &[u32],
    to: Option<&str>,
    storage: Option<&str>,
    snapshot: &Snapshot,
) -> Result<BTreeMap<u32, Result<Journey, String>>, Vec<Read>> {
    let view = View::new(snapshot, &Goal::apply());
    let mut allocated: BTreeMap<&str, u64> = snapshot.nodes.keys().map(|node| (node.as_str(), 0)).collect();
    let allocate = |allocated: &mut BTreeMap<&str, u64>, node: &str, memory: u64| {
        allocated.get_mut(node).into_iter().for_each(|sum| *sum = sum.saturating_add(memory));
    };
    for listed in snapshot.guests.values().filter(|listed| !listed.template) {
        allocate(&mut allocated, &listed.place.node, listed.memory);
    }
    let mut routes = BTreeMap::new();
    for listed in vmids.iter().filter_map(|vmid| snapshot.guests.get(vmid)) {
        if to == Some(&listed.place.node) {
            continue;
        }
        let is_open = |node: &&str| *node != listed.place.node && to.is_none_or(|to| to == *node);
        let mut nodes: Vec<&str> = allocated.keys().copied().filter(is_open).collect();
        nodes.sort_by_key(|node| allocated.get(node).copied());
        let ways: Vec<_> = nodes.iter().map(|node| way(&view, listed, node, storage)).collect();
        let best = ways.iter().find(|way| way.is_ok()).or(ways.first()).cloned();
        let best = best.unwrap_or_else(|| Err("there is no other node".to_owned()));
        best.iter().for_each(|journey| allocate(&mut allocated, &journey.node, listed.memory));
        routes.insert(listed.place.vmid, best);
    }
    if view.lacks_reads() { Err(view.missing()) } else { Ok(routes) }
}

fn way<'a>(view: &'a View<'a>, listed: &'a Listed, node: &str, home: Option<&str>) -> Result<Journey, String> {
    let (place, origin, storages) = (&listed.place, Origin::NONE, view.storages(node));
    let config = view.config(place).known().ok_or_else(|| format!("{place} cannot be read"))?;
    if matches!(storages, Observed::Unreachable) {
        return Err(format!("{node} cannot be reached"));
    }
    let standing =
        listed.is_managed.then(|| Standing::of(view, Wish::to_stay_managed(origin), Some(place), &mut Vec::new()));
    if standing.flatten().and_then(|it| it.allowed()).is_some_and(|allowed| !allowed.contains(node)) {
        return Err(format!("HA keeps it off {node}"));
    }
    let guest = WantedGuest::new(Sourced::new(place.vmid.to_string(), origin));
    let (settings, _) = read(&guest, place.kind, None);
    let sees_all_storages = Held::of(view).sees_all_storages();
    let target = Target { storages: storages.known(), sees_all_storages, ..Target::new(&guest, settings, node, "") };
    let (is_running, is_managed) = (view.live(listed).running == Some(true), listed.is_managed);
    let departure =
        Departure { view, place, config, target: &target, home, is_running, is_managed, is_copy: false, origin };
    let mut problems = Vec::new();
    let journey = departure.plan(&mut problems);
    let reason = |problem: crate::Diagnostic| match problem.labels.first().filter(|_| problem.code == "cannot-migrate")
    {
        Some(label) => label.text.clone(),
        None => problem.summary,
    };
    let reasons: Vec<String> = problems.into_iter().filter(|it| it.is_error()).map(reason).collect();
    if reasons.is_empty() { Ok(journey) } else { Err(reasons.join("; ")) }
}
