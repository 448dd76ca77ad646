//! Listing and creating resource mappings. The hardware and the directories that they name are taken on trust.

use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use super::object;
use crate::call::Call;
use crate::cluster::{Cluster, Mapping, MappingKind};
use crate::params::{Param, like};
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;
use crate::scope::Scope;

const PCI_ADDRESS: &str = "[a-f0-9]{4,}:[a-f0-9]{2}:[a-f0-9]{2}(.[a-f0-9])?";

pub(super) fn routes(kind: MappingKind) -> Vec<Route> {
    let all = format!("/cluster/mapping/{}", kind.as_str());
    let id = || Param::formatted("id", "pve-configid").required();
    let flags = ["mdev", "live-migration-capable"].into_iter().filter(|_| kind == MappingKind::Pci);
    vec![
        Route::new("GET", &all, move |call| list(call, kind))
            .params([Param::formatted("check-node", "pve-node")])
            .forwarded_by("check-node"),
        Route::new("GET", &format!("{all}/{{id}}"), move |call| read(call, kind)).params([id()]).guard(
            move |scope, params| {
                let is_shown = shows(scope, kind, params.get("id").unwrap_or_default());
                is_shown.then_some(()).ok_or_else(Refusal::denied_without_detail)
            },
        ),
        Route::new("POST", &all, move |call| create(call, kind))
            .params([id(), description(), map(kind)])
            .params(flags.map(Param::boolean))
            .guard(move |scope, _| scope.require(&format!("/mapping/{}", kind.as_str()), "Mapping.Modify")),
    ]
}

fn description() -> Param {
    Param::text("description").length(0, 4096)
}

pub(crate) fn map(kind: MappingKind) -> Param {
    let node = Param::formatted("node", "pve-node").required();
    let product = |name| Param::text(name).pattern(like!("[0-9A-Fa-f]{4}:[0-9A-Fa-f]{4}"));
    let keys = match kind {
        MappingKind::Pci => vec![
            node,
            description(),
            product("id").required(),
            product("subsystem-id"),
            Param::integer("iommugroup"),
            Param::text("path").pattern(like!(PCI_ADDRESS, "(;", PCI_ADDRESS, ")*")).required(),
        ],
        MappingKind::Usb => vec![
            node,
            description(),
            product("id").required(),
            Param::text("path").pattern(like!(r"[0-9]+-[0-9]+(\.[0-9]+)*")),
        ],
        MappingKind::Dir => vec![node, Param::formatted("path", "pve-storage-path-in-property-string").required()],
    };
    Param::list("map").properties(keys).required()
}

fn shows(scope: &Scope<'_>, kind: MappingKind, id: &str) -> bool {
    let path = format!("/mapping/{}/{id}", kind.as_str());
    scope.require_any(&path, &["Mapping.Modify", "Mapping.Use", "Mapping.Audit"]).is_ok()
}

/// What every mapping of a kind shows.
fn common(cluster: &Cluster, kind: MappingKind) -> Value {
    let digest = Sha1::digest(serde_json::to_vec(&cluster.mappings.get(&kind)).unwrap_or_default());
    json!({ "type": kind.as_str(), "digest": hex::encode(digest) })
}

async fn list(call: Call, kind: MappingKind) -> Outcome<Value> {
    let scope = call.scope();
    let common = common(&scope, kind);
    let shown = scope.mappings.get(&kind).into_iter().flatten().filter(|(id, _)| shows(&scope, kind, id));
    let rows = shown.map(|(id, mapping)| {
        // Proxmox looks for `localhost` under that very name.
        let findings = call.params.get("check-node").map(|node| {
            let warning = json!({ "severity": "warning", "message": format!("No mapping for node {node}.") });
            Vec::from_iter(mapping.entries_on(node).is_empty().then_some(warning))
        });
        let field = if kind == MappingKind::Usb { "errors" } else { "checks" };
        object([json!(mapping), common.clone(), json!({ "id": id, field: findings })])
    });
    Ok(rows.collect())
}

async fn read(call: Call, kind: MappingKind) -> Outcome<Value> {
    let (scope, id) = (call.scope(), call.params.text("id"));
    let Some(mapping) = scope.mapping(kind, id) else { fail!("mapping '{id}' not found") };
    Ok(object([json!(mapping), common(&scope, kind)]))
}

async fn create(call: Call, kind: MappingKind) -> Outcome {
    let mapping = Mapping {
        map: call.params.items("map").to_vec(),
        description: call.params.given("description").map(str::to_owned),
        mdev: call.params.number("mdev"),
        live_migration_capable: call.params.number("live-migration-capable"),
    };
    add(&mut call.scope(), kind, call.params.text("id"), mapping)
}

pub(crate) fn add(cluster: &mut Cluster, kind: MappingKind, id: &str, mapping: Mapping) -> Outcome {
    let mut nodes: Vec<&str> = mapping.entries().filter_map(|entry| entry.get("node").copied()).collect();
    nodes.sort_unstable();
    let repeated = nodes.chunk_by(PartialEq::eq).find(|same| same.len() > 1 && kind == MappingKind::Dir);
    if let Some(same @ [node, ..]) = repeated {
        fail!("Node '{node}' is specified {} times.", same.len());
    }
    if cluster.mapping(kind, id).is_some() {
        let noun = if kind == MappingKind::Dir { "directory" } else { "hardware" };
        fail!("create {noun} mapping failed: {} ID '{id}' already defined", kind.as_str());
    }
    cluster.mappings.entry(kind).or_default().insert(id.to_owned(), mapping);
    Ok(())
}
