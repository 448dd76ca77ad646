//! Reading guests from their own node, which is never out of date.

use drover_schema::GuestKind;
use serde_json::{Value, json};

use super::path;
use crate::api::object;
use crate::api::resources::usage;
use crate::call::Call;
use crate::cluster::{Guest, MIB, Sample, Vmid};
use crate::options;
use crate::params::{Param, is_true};
use crate::refusal::{Outcome, fail};
use crate::route::Route;
use crate::scope::Scope;

pub(super) fn routes(kind: GuestKind) -> Vec<Route> {
    let audited = |route: Route| route.needs("/vms/{vmid}", &["VM.Audit"]);
    vec![
        Route::new("GET", &format!("/nodes/{{node}}/{kind}"), move |call| list(call, kind))
            .params((kind == GuestKind::Qemu).then(|| Param::boolean("full"))),
        audited(Route::new("GET", &path(kind, "status/current"), move |call| status(call, kind))),
        audited(Route::new("GET", &path(kind, "pending"), move |call| pending(call, kind))),
        audited(Route::new("GET", &path(kind, "config"), move |call| config(call, kind)))
            .params([Param::boolean("current"), Param::formatted("snapshot", "pve-configid")]),
    ]
}

fn summary(scope: &Scope<'_>, vmid: Vmid, guest: &Guest) -> Value {
    let (sample, config) = (Sample::of(vmid, guest), &guest.config);
    let common = json!({
        "vmid": vmid,
        "cpus": sample.cpus,
        "tags": config.get("tags"),
        "lock": config.get("lock"),
        "template": sample.is_template.then_some(1),
    });
    let swap = config.number("swap").unwrap_or_default().saturating_mul(MIB);
    let container = (guest.kind == GuestKind::Lxc).then(|| json!({ "type": "lxc", "swap": 0, "maxswap": swap }));
    object([usage(scope, &sample), common].into_iter().chain(container))
}

async fn list(call: Call, kind: GuestKind) -> Outcome<Value> {
    let scope = call.scope();
    let here = scope.guests.iter().filter(|(_, guest)| guest.kind == kind && guest.node == call.node);
    let visible = here.filter(|(vmid, _)| scope.may(&format!("/vms/{vmid}"), "VM.Audit"));
    Ok(visible.map(|(&vmid, guest)| summary(&scope, vmid, guest)).collect())
}

async fn status(call: Call, kind: GuestKind) -> Outcome<Value> {
    let scope = call.scope();
    let guest = scope.guest(kind, call.vmid())?;
    let details = json!({
        "ha": { "managed": 0 },
        "agent": guest.config.has_agent().then_some(1),
        "qmpstatus": (kind == GuestKind::Qemu).then(|| Sample::of(call.vmid(), guest).status()),
    });
    Ok(object([summary(&scope, call.vmid(), guest), details]))
}

/// Pending changes are shown as if they had been applied, unless the call asks for `current`.
async fn config(call: Call, kind: GuestKind) -> Outcome<Value> {
    let config = call.scope().config(kind, call.vmid())?;
    if let Some(snapshot) = call.params.given("snapshot") {
        fail!("snapshot '{snapshot}' does not exist");
    }
    let mut values = config.values.clone();
    if !call.params.flag("current") {
        values.extend(config.pending.clone());
        // Proxmox overlooks the removal of a value that Perl takes as false.
        values.retain(|key, value| !(config.deletions.contains_key(key) && is_true(value)));
    }
    let shown = values.iter().map(|(key, text)| (key.as_str(), options::shown(kind, key, text)));
    Ok(shown.chain([("digest", config.digest().into())]).collect())
}

async fn pending(call: Call, kind: GuestKind) -> Outcome<Value> {
    let config = call.scope().config(kind, call.vmid())?;
    let keys = config.values.keys().chain(config.pending.keys().filter(|key| !config.has(key)));
    let rows = keys.map(|key| {
        let shown = |text| options::shown(kind, key, text);
        object([json!({
            "key": key,
            "value": config.get(key).map(shown),
            "pending": config.get_pending(key).map(shown),
            "delete": config.deletions.get(key).map(|&forced| 1 + u8::from(forced)),
        })])
    });
    Ok(rows.chain([json!({ "key": "digest", "value": config.digest() })]).collect())
}
