//! A node's network interfaces.

use serde_json::{Value, json};

use super::object;
use crate::call::Call;
use crate::params::Param;
use crate::refusal::Outcome;
use crate::route::Route;
use crate::scope::Scope;

const TYPES: &str = "bridge bond eth alias vlan fabric OVSBridge OVSBond OVSPort OVSIntPort vnet \
    any_bridge any_local_bridge include_sdn";

pub(super) fn routes() -> Vec<Route> {
    vec![Route::new("GET", "/nodes/{node}/network", interfaces).params([Param::choice("type", TYPES.split(' '))])]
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
    Ok(rows.into())
}

/// A right on one of its VLANs is enough.
fn shows_bridge(scope: &Scope<'_>, bridge: &str) -> bool {
    let path = format!("/sdn/zones/localnetwork/{bridge}");
    let vlans =
        scope.access.acl.keys().filter(|other| other.strip_prefix(&path).is_some_and(|rest| rest.starts_with('/')));
    [&path].into_iter().chain(vlans).any(|path| scope.require_any(path, &["SDN.Audit", "SDN.Use"]).is_ok())
}
