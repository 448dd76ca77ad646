//! The cluster's version and members, its next free VMID, and its options.

use drover_schema::Release;
use serde_json::{Map, Value, json};

use super::guest::rights;
use crate::call::Call;
use crate::cluster::CLUSTER_NAME;
use crate::options;
use crate::params::{Param, like};
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;

/// Those that bear on guests.
const OPTIONS: [&str; 5] = ["mac_prefix", "next-id", "registered-tags", "tag-style", "user-tag-access"];
const TAG: &str = "[a-zA-Z0-9_][a-zA-Z0-9_+.-]*";
const COLORS: &str = "(:[0-9a-fA-F]{6}){1,2}";

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("GET", "/version", version),
        Route::new("GET", "/nodes/{node}/version", version),
        Route::new("GET", "/cluster/nextid", next_id).params([Param::vmid("vmid")]),
        Route::new("GET", "/cluster/status", members).needs("/", &["Sys.Audit"]),
        Route::new("GET", "/cluster/sdn/vnets", vnets).params(["pending", "running"].map(Param::boolean)),
        Route::new("GET", "/cluster/options", read_options),
        Route::new("PUT", "/cluster/options", write_options).params(declared_options()).needs("/", &["Sys.Modify"]),
    ]
}

fn declared_options() -> [Param; 6] {
    let tags = |name| Param::text(name).pattern(like!(TAG, "(;", TAG, ")*"));
    [
        Param::formatted("delete", "pve-configid-list"),
        Param::formatted("mac_prefix", "mac-prefix"),
        Param::text("next-id").properties(["lower", "upper"].map(Param::integer)),
        tags("registered-tags"),
        Param::text("tag-style").properties([
            Param::boolean("case-sensitive"),
            Param::text("color-map").pattern(like!(TAG, COLORS, "(;", TAG, COLORS, ")*")),
            Param::choice("ordering", ["config", "alphabetical"]),
            Param::choice("shape", ["full", "circle", "dense", "none"]),
        ]),
        Param::text("user-tag-access")
            .properties([Param::choice("user-allow", ["none", "list", "existing", "free"]), tags("user-allow-list")]),
    ]
}

/// The minor release, and the whole version.
pub(super) fn version_of(release: Release) -> (&'static str, &'static str) {
    if release >= Release::V9 { ("9.2", "9.2.11") } else { ("8.4", "8.4.1") }
}

async fn members(call: Call) -> Outcome<Value> {
    let scope = call.scope();
    let (count, quorate) = (scope.nodes.len(), u8::from(scope.has_quorum()));
    let mut rows = vec![json!({
        "type": "cluster", "id": "cluster", "name": CLUSTER_NAME, "nodes": count, "version": count, "quorate": quorate,
    })];
    rows.extend(scope.nodes.iter().zip(1..).map(|((name, node), number)| {
        json!({
            "type": "node", "id": format!("node/{name}"), "name": name, "nodeid": number, "ip": node.address,
            "local": u8::from(*name == call.node), "online": u8::from(node.is_online()), "level": "",
        })
    }));
    Ok(rows.into())
}

async fn vnets(call: Call) -> Outcome<Value> {
    let scope = call.scope();
    let is_shown = |name: &str| scope.require_any(&scope.bridge_path(name), &["SDN.Audit", "SDN.Allocate"]).is_ok();
    let shown = scope.vnets.iter().filter(|(name, _)| is_shown(name));
    Ok(shown.map(|(name, vnet)| json!({ "vnet": name, "type": "vnet", "zone": vnet.zone })).collect())
}

async fn version(call: Call) -> Outcome<Value> {
    let (release, version) = version_of(call.backend.release);
    Ok(json!({ "release": release, "version": version, "repoid": "00000000" }))
}

/// It reserves nothing, and answers with text although the schema promises a number.
async fn next_id(call: Call) -> Outcome<Value> {
    let scope = call.scope();
    if let Some(vmid) = call.params.number("vmid") {
        if scope.guests.contains_key(&vmid) {
            return Err(Refusal::parameter("vmid", format!("VM {vmid} already exists")));
        }
        return Ok(vmid.to_string().into());
    }
    let range = scope.datacenter.next_ids();
    match range.clone().find(|vmid| !scope.guests.contains_key(vmid)) {
        Some(vmid) => Ok(vmid.to_string().into()),
        None => fail!("unable to get any free VMID in range [{}, {}]", range.start, range.end),
    }
}

async fn read_options(call: Call) -> Outcome<Value> {
    let scope = call.scope();
    let mut shown = Map::new();
    for name in OPTIONS.into_iter().filter(|name| *name == "tag-style" || scope.may("/", "Sys.Audit")) {
        let Some(text) = scope.datacenter.get(name) else { continue };
        let property =
            |(key, value)| (key, if key == "user-allow-list" { json!(options::list(value)) } else { json!(value) });
        let value = match name {
            "registered-tags" => json!(options::list(text)),
            "mac_prefix" => text.into(),
            _ => scope.datacenter.properties(name).into_iter().map(property).collect(),
        };
        shown.insert(name.to_owned(), value);
    }
    shown.insert("allowed-tags".to_owned(), json!(rights::allowed_tags(&scope)));
    Ok(shown.into())
}

async fn write_options(call: Call) -> Outcome {
    let stored = &mut call.scope().datacenter.0;
    stored.extend(OPTIONS.into_iter().filter_map(|name| Some((name.to_owned(), call.params.get(name)?.to_owned()))));
    for name in call.params.list("delete") {
        stored.remove(&name);
    }
    Ok(())
}
