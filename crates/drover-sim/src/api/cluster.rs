//! The cluster's version and members, its next free VMID, and its options.

use drover_schema::Release;
use serde_json::{Map, Value, json};

use super::guest::rights;
use crate::call::Call;
use crate::cluster::CLUSTER_NAME;
use crate::options;
use crate::params::Param;
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;

/// The options that bear on guests, each with the properties that it may have.
const OPTIONS: [(&str, &[&str]); 5] = [
    ("mac_prefix", &[]),
    ("next-id", &["lower", "upper"]),
    ("registered-tags", &[]),
    ("tag-style", &["case-sensitive", "color-map", "ordering", "shape"]),
    ("user-tag-access", &["user-allow", "user-allow-list"]),
];

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("GET", "/version", version),
        Route::new("GET", "/nodes/{node}/version", version),
        Route::new("GET", "/cluster/nextid", next_id).params([Param::vmid("vmid")]),
        Route::new("GET", "/cluster/status", members).needs("/", &["Sys.Audit"]),
        Route::new("GET", "/cluster/options", read_options),
        Route::new("PUT", "/cluster/options", write_options)
            .params([
                Param::text("mac_prefix").pattern(is_mac_prefix),
                Param::formatted("registered-tags", "pve-tag-list"),
            ])
            .params(["next-id", "tag-style", "user-tag-access", "delete"].map(Param::text))
            .needs("/", &["Sys.Modify"]),
    ]
}

fn is_mac_prefix(text: &str) -> bool {
    let bytes: Vec<&str> = text.strip_suffix(':').unwrap_or(text).split(':').collect();
    bytes.len() <= 3 && bytes.iter().all(|byte| byte.len() == 2 && byte.chars().all(|c| c.is_ascii_hexdigit()))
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
    for (name, properties) in
        OPTIONS.into_iter().filter(|(name, _)| *name == "tag-style" || scope.may("/", "Sys.Audit"))
    {
        let Some(text) = scope.datacenter.get(name) else { continue };
        let property =
            |(key, value)| (key, if key == "user-allow-list" { json!(options::list(value)) } else { json!(value) });
        let value = match name {
            "registered-tags" => json!(options::list(text)),
            _ if properties.is_empty() => text.into(),
            _ => scope.datacenter.properties(name).into_iter().map(property).collect(),
        };
        shown.insert(name.to_owned(), value);
    }
    shown.insert("allowed-tags".to_owned(), json!(rights::allowed_tags(&scope)));
    Ok(shown.into())
}

async fn write_options(call: Call) -> Outcome {
    let given =
        || OPTIONS.into_iter().filter_map(|(name, properties)| Some((name, properties, call.params.get(name)?)));
    for (name, properties, text) in given().filter(|(_, properties, _)| !properties.is_empty()) {
        if !text.split(',').all(|item| item.split_once('=').is_some_and(|(key, _)| properties.contains(&key))) {
            return Err(Refusal::parameter(name, "invalid format - format error\n"));
        }
    }
    let stored = &mut call.scope().datacenter.0;
    stored.extend(given().map(|(name, _, text)| (name.to_owned(), text.to_owned())));
    for name in call.params.list("delete") {
        stored.remove(&name);
    }
    Ok(())
}
