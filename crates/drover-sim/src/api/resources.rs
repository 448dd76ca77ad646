//! The lists that come from the cluster's statistics, and so lag behind the truth.

use serde_json::{Value, json};

use super::{ha, object};
use crate::call::Call;
use crate::cluster::{GIB, Guest, Node, Sample, Storage, Vmid};
use crate::params::Param;
use crate::refusal::Outcome;
use crate::route::Route;
use crate::scope::Scope;

/// What a node uses with no guest running.
const IDLE_MEMORY: u64 = 2 * GIB;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("GET", "/cluster/resources", resources)
            .params([Param::choice("type", ["vm", "storage", "node", "sdn"])]),
        Route::new("GET", "/nodes", nodes),
    ]
}

/// What the caller may not see is left out without a word.
async fn resources(call: Call) -> Outcome<Value> {
    ha::wake_all(&call);
    let scope = call.scope();
    let wanted = call.params.get("type");
    let wants = |name| wanted.is_none_or(|wanted| wanted == name);
    let shows_pool = |pool: &&str| scope.may(&format!("/pool/{pool}"), "Pool.Audit");
    let mut rows = Vec::new();
    if wanted.is_none() {
        let pools = scope.access.pools.keys().map(String::as_str).filter(shows_pool);
        rows.extend(pools.map(|pool| json!({ "id": format!("/pool/{pool}"), "pool": pool, "type": "pool" })));
    }
    for (&vmid, guest) in
        scope.guests.iter().filter(|(vmid, _)| wants("vm") && scope.may(&format!("/vms/{vmid}"), "VM.Audit"))
    {
        let pool = scope.access.pool_of(vmid).filter(shows_pool);
        let immediate = json!({ "tags": guest.config.get("tags"), "lock": guest.config.get("lock"), "pool": pool });
        let managed = json!({ "hastate": scope.ha.state_of(guest.kind, vmid) });
        rows.push(object([guest_row(&scope, vmid, guest), immediate, managed]));
    }
    if wants("node") {
        rows.extend(scope.nodes.iter().map(|(name, node)| {
            let hastate = if node.is_online() { "online" } else { "unknown" };
            object([
                node_row(&scope, name, node),
                json!({ "hastate": (!scope.ha.services.is_empty()).then_some(hastate) }),
            ])
        }));
    }
    for (id, storage) in &scope.storages {
        if wants("storage") && scope.may(&format!("/storage/{id}"), "Datastore.Audit") {
            rows.extend(
                scope
                    .nodes
                    .keys()
                    .filter(|node| storage.is_on(node))
                    .map(|node| storage_row(&scope, node, id, storage)),
            );
        }
    }
    Ok(rows.into())
}

async fn nodes(call: Call) -> Outcome<Value> {
    let scope = call.scope();
    Ok(scope.nodes.iter().map(|(name, node)| node_row(&scope, name, node)).collect())
}

pub(super) fn guest_row(scope: &Scope<'_>, vmid: Vmid, guest: &Guest) -> Value {
    let id = format!("{}/{vmid}", guest.kind);
    let identity = json!({ "id": id, "vmid": vmid, "node": guest.node, "type": guest.kind, "status": "unknown" });
    let Some(sample) = scope.sample(vmid, guest) else { return identity };
    let reported =
        json!({ "template": u8::from(sample.is_template), "maxcpu": sample.cpus, "status": sample.run_state() });
    object([identity, usage(scope, &sample), reported])
}

/// Nothing runs inside a simulated guest, so it does no work and holds all of its memory.
pub(super) fn usage(scope: &Scope<'_>, sample: &Sample) -> Value {
    json!({
        "name": sample.name,
        "status": sample.status(),
        "uptime": sample.running_since.map_or(0, |since| scope.clock.unix_time().saturating_sub(since).max(1)),
        "maxmem": sample.memory,
        "mem": sample.running_since.map_or(0, |_| sample.memory),
        "maxdisk": sample.disk,
        "cpu": 0, "disk": 0, "diskread": 0, "diskwrite": 0, "netin": 0, "netout": 0,
    })
}

fn node_row(scope: &Scope<'_>, name: &str, node: &Node) -> Value {
    let status = if node.is_online() { "online" } else { "offline" };
    let mut parts = vec![json!({ "id": format!("node/{name}"), "node": name, "type": "node", "status": status })];
    if !scope.may(&format!("/nodes/{name}"), "Sys.Audit") || !node.has_statistics(scope.clock) {
        return object(parts);
    }
    let root_disk = scope.storages.get("local");
    let maxdisk = root_disk.map(|storage| storage.capacity);
    parts.push(json!({ "level": "", "maxcpu": node.cpus, "maxmem": node.memory, "maxdisk": maxdisk }));
    if node.is_online() {
        let running = scope.guests.iter().filter(|(_, guest)| guest.node == name && guest.running_since.is_some());
        let memory =
            running.map(|(&vmid, guest)| Sample::of(vmid, guest).memory).fold(IDLE_MEMORY, u64::saturating_add);
        parts.push(json!({
            "uptime": scope.clock.unix_time().saturating_sub(node.booted),
            "cpu": 0,
            "mem": memory.min(node.memory),
            "disk": root_disk.map(|storage| storage.used(name)),
        }));
    }
    object(parts)
}

pub(super) fn storage_row(scope: &Scope<'_>, node: &str, id: &str, storage: &Storage) -> Value {
    let identity = json!({
        "id": format!("storage/{node}/{id}"),
        "storage": id,
        "node": node,
        "type": "storage",
        "plugintype": storage.kind.as_str(),
        "status": "unknown",
        "shared": u8::from(storage.kind.is_shared()),
        "content": storage.content.join(","),
    });
    let reported = json!({ "status": "available", "maxdisk": storage.capacity, "disk": storage.used(node) });
    object([identity].into_iter().chain(scope.has_statistics(node).then_some(reported)))
}
