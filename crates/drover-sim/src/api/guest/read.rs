//! Reading guests from their own node, which is never out of date.

use drover_schema::{GuestKind, Release};
use serde_json::{Value, json};

use super::path;
use crate::api::resources::usage;
use crate::api::{ha, object, qemu};
use crate::call::Call;
use crate::cluster::{Guest, MIB, Sample, Vmid};
use crate::options;
use crate::params::{Param, is_true};
use crate::raw_lines;
use crate::refusal::{Outcome, Refusal};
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
            .params([Param::boolean("current"), Param::formatted("snapshot", "pve-configid").length(0, 40)]),
    ]
}

fn summary(scope: &Scope<'_>, vmid: Vmid, guest: &Guest) -> Value {
    let (sample, config) = (Sample::of(vmid, guest), &guest.config);
    let common = json!({
        "vmid": vmid,
        "pid": guest.pid(vmid),
        "cpus": sample.cpus,
        "tags": config.get("tags"),
        "lock": config.get("lock"),
        "template": sample.is_template.then_some(1),
    });
    let swap = config.number("swap").unwrap_or_default().saturating_mul(MIB);
    let container = (guest.kind == GuestKind::Lxc).then(|| json!({ "type": "lxc", "swap": 0, "maxswap": swap }));
    let balloon = config.number("balloon").filter(|size| *size > 0);
    let vm = json!({
        "serial": config.values.keys().any(|key| options::is_in(key, "serial")).then_some(1),
        "balloon_min": balloon.map(|size| size.saturating_mul(MIB)),
        "shares": balloon.map(|_| config.number("shares").unwrap_or(1000)),
        "memhost": (scope.release >= Release::V9).then(|| guest.running_since.map_or(0, |_| sample.memory)),
    });
    object([usage(scope, &sample), common, container.unwrap_or(vm)])
}

/// What Proxmox asks a VM's monitor.
fn monitored(scope: &Scope<'_>, vmid: Vmid, guest: &Guest) -> Value {
    let is_running = guest.running_since.is_some();
    json!({
        "qmpstatus": Sample::of(vmid, guest).run_state(),
        "running-machine": is_running.then(|| qemu::memory::running_machine(&guest.config, scope.release)),
        "running-qemu": is_running.then(|| format!("{}.0", options::qemu_version(scope.release))),
    })
}

async fn list(call: Call, kind: GuestKind) -> Outcome<Value> {
    let scope = call.scope();
    let here = scope.guests.iter().filter(|(_, guest)| guest.kind == kind && guest.node == call.node);
    let visible = here.filter(|(vmid, _)| scope.may(&format!("/vms/{vmid}"), "VM.Audit"));
    let row = |(&vmid, guest)| {
        let more = call.params.flag("full").then(|| monitored(&scope, vmid, guest));
        object([summary(&scope, vmid, guest)].into_iter().chain(more))
    };
    Ok(visible.map(row).collect())
}

async fn status(call: Call, kind: GuestKind) -> Outcome<Value> {
    ha::wake(&call, kind);
    let (scope, vmid) = (call.scope(), call.vmid());
    let guest = scope.guest(kind, vmid)?;
    let display = options::properties(kind, "vga", guest.config.get("vga"));
    let has_spice = display.get("type").is_some_and(|name| name.starts_with("qxl") || name.starts_with("virtio"));
    let details = json!({
        "ha": ha::guest_status(&scope, kind, vmid),
        "agent": guest.config.has_agent().then_some(1),
        "spice": has_spice.then_some(1),
        "clipboard": display.get("clipboard"),
    });
    let more = (kind == GuestKind::Qemu).then(|| monitored(&scope, vmid, guest));
    Ok(object([summary(&scope, vmid, guest), details].into_iter().chain(more)))
}

/// Pending changes are shown as if they had been applied, unless the call asks for `current`.
async fn config(call: Call, kind: GuestKind) -> Outcome<Value> {
    let config = call.scope().config(kind, call.vmid())?;
    let snapshot = call.params.given("snapshot");
    if snapshot.is_some() && call.params.flag("current") {
        let blame = |name: &str| (name.to_owned(), "cannot use 'snapshot' parameter with 'current'".to_owned());
        Refusal::unless_empty(["snapshot", "current"].map(blame).into())?;
    }
    let mut values = config.at(snapshot)?.values.clone();
    if !call.params.flag("current") && snapshot.is_none() {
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
    let rows = keys.filter(|key| *key != raw_lines::KEY).map(|key| {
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
