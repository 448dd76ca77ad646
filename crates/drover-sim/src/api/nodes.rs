//! A node's status and its network interfaces.

use drover_schema::Release;
use serde_json::{Value, json};

use super::cluster::version_of;
use super::object;
use crate::call::Call;
use crate::cluster::{GIB, Sample};
use crate::params::Param;
use crate::refusal::Outcome;
use crate::route::Route;
use crate::scope::Scope;

const TYPES: &str = "bridge bond eth alias vlan fabric OVSBridge OVSBond OVSPort OVSIntPort vnet \
    any_bridge any_local_bridge include_sdn";

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("GET", "/nodes/{node}/network", interfaces).params([
            Param::choice("type", TYPES.split(' ').filter(|name| !["fabric", "include_sdn"].contains(name)))
                .until(Release::V8),
            Param::choice("type", TYPES.split(' ')).since(Release::V9),
        ]),
        Route::new("GET", "/nodes/{node}/status", status).needs("/nodes/{node}", &["Sys.Audit"]),
    ]
}

/// The host itself does no work, and holds 2 GiB.
async fn status(call: Call) -> Outcome<Value> {
    let scope = call.scope();
    let node = scope.require_node(&call.node)?;
    let running = scope.guests.iter().filter(|(_, guest)| guest.node == call.node && guest.running_since.is_some());
    let memory = running.map(|(&vmid, guest)| Sample::of(vmid, guest).memory);
    let used = memory.fold(2 * GIB, u64::saturating_add).min(node.memory);
    let free = node.memory - used;
    let (disk, disk_free) = scope.storages.get("local").map_or((0, 0), |it| (it.capacity, it.free_space(&call.node)));
    let kernel = if call.since(Release::V9) { "6.17.2-1-pve" } else { "6.8.12-9-pve" };
    let memory = json!({ "total": node.memory, "used": used, "free": free, "available": call.since(Release::V9).then_some(free) });
    Ok(json!({
        "uptime": scope.clock.unix_time().saturating_sub(node.booted),
        "cpu": 0, "wait": 0, "idle": 0,
        "loadavg": ["0.00", "0.00", "0.00"],
        "cpuinfo": { "cpus": node.cpus, "cores": node.cpus, "sockets": 1, "model": "Simulated CPU", "hvm": "1" },
        "memory": object([memory]),
        "swap": { "total": 0, "used": 0, "free": 0 },
        "ksm": { "shared": 0 },
        "rootfs": { "total": disk, "used": disk - disk_free, "free": disk_free, "avail": disk_free },
        "pveversion": format!("pve-manager/{}/00000000", version_of(scope.release).1),
        "kversion": format!("Linux {kernel} #1"),
        "current-kernel": { "sysname": "Linux", "release": kernel, "version": "#1", "machine": "x86_64" },
        "boot-info": { "mode": "efi", "secureboot": 0 },
    }))
}

async fn interfaces(call: Call) -> Outcome<Value> {
    let scope = call.scope();
    let node = scope.require_node(&call.node)?;
    let wanted = call.params.get("type").filter(|wanted| *wanted != "include_sdn");
    let mut rows = Vec::new();
    for (bridge, number) in node.bridges.iter().zip(1..) {
        let port = format!("eno{number}");
        let common = || json!({ "active": 1, "families": ["inet"], "method": "manual", "method6": "manual" });
        if wanted.is_none_or(|wanted| wanted == "eth") {
            rows.push(object([common(), json!({ "iface": port, "type": "eth", "exists": 1 })]));
        }
        if matches!(wanted, None | Some("bridge" | "any_bridge" | "any_local_bridge")) && shows_bridge(&scope, bridge) {
            let own = json!({ "iface": bridge, "type": "bridge", "autostart": 1, "bridge_ports": port });
            let cidr = format!("{}/24", node.address);
            let address = json!({ "method": "static", "address": node.address, "netmask": "24", "cidr": cidr });
            rows.push(object([common(), own].into_iter().chain((number == 1).then_some(address))));
        }
    }
    if matches!(call.params.get("type"), Some("any_bridge" | "include_sdn" | "vnet")) {
        let shown = scope.vnets.iter().filter(|(name, vnet)| vnet.is_on(&call.node) && shows_bridge(&scope, name));
        rows.extend(
            shown.map(|(name, _)| json!({ "iface": name, "type": "vnet", "active": "1", "ipam": 0, "vlanaware": 0 })),
        );
    }
    Ok(rows.into())
}

/// A right on one of its VLANs is enough.
fn shows_bridge(scope: &Scope<'_>, bridge: &str) -> bool {
    let path = scope.bridge_path(bridge);
    let vlans =
        scope.access.acl.keys().filter(|other| other.strip_prefix(&path).is_some_and(|rest| rest.starts_with('/')));
    [&path].into_iter().chain(vlans).any(|path| scope.require_any(path, &["SDN.Audit", "SDN.Use"]).is_ok())
}
