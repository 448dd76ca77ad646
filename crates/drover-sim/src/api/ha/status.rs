//! What the manager says of itself and of its services.

use drover_schema::{GuestKind, Release};
use serde_json::{Value, json};

use super::{manager, sections};
use crate::api::guest::date;
use crate::api::object;
use crate::call::Call;
use crate::cluster::Vmid;
use crate::cluster::ha::{Section, State, guest_of};
use crate::refusal::Outcome;
use crate::route::Route;
use crate::scope::Scope;

pub(super) fn routes() -> Vec<Route> {
    vec![Route::new("GET", "/cluster/ha/status/current", current)]
}

/// The `ha` of a guest's status.
pub(crate) fn guest_status(scope: &Scope<'_>, kind: GuestKind, vmid: Vmid) -> Value {
    if !scope.ha.manages(kind, vmid) {
        return json!({ "managed": 0 });
    }
    json!({ "managed": 1, "state": scope.ha.state_of(kind, vmid) })
}

async fn current(call: Call) -> Outcome<Value> {
    manager::wake_all(&call);
    let (scope, now) = (call.scope(), call.backend.clock.unix_time());
    let (here, (day, time)) = (&call.node, date::day_and_time(now));
    let is_quorate = scope.has_quorum();
    let status = if is_quorate { "OK".to_owned() } else { format!("No quorum on node '{here}'!") };
    let mut rows = vec![
        json!({ "id": "quorum", "type": "quorum", "node": here, "status": status, "quorate": u8::from(is_quorate) }),
    ];
    let daemon = |id: &str, role: &str, node: &str, state: &str| {
        let status = format!("{node} ({state}, {day} {time})");
        json!({ "id": id, "type": role, "node": node, "status": status, "timestamp": now })
    };
    if !scope.ha.services.is_empty() {
        rows.push(daemon("master", "master", here, "active"));
        for (name, node) in &scope.nodes {
            let is_busy = scope.ha.services.keys().any(|sid| node_of(&scope, sid) == Some(name));
            let state = match (node.is_online(), is_busy) {
                (false, _) => "old timestamp - dead?",
                (true, true) => "active",
                (true, false) => "idle",
            };
            rows.push(daemon(&format!("lrm:{name}"), "lrm", name, state));
        }
    }
    rows.extend(scope.ha.resources.iter().map(|(sid, resource)| service_row(&scope, sid, resource)));
    Ok(rows.into())
}

fn node_of<'a>(scope: &'a Scope<'_>, sid: &str) -> Option<&'a String> {
    scope.guests.get(&guest_of(sid)?.1).map(|guest| &guest.node)
}

fn service_row(scope: &Scope<'_>, sid: &str, resource: &Section) -> Value {
    let (wanted, node) = (scope.ha.requested_state(sid).unwrap_or_default(), node_of(scope, sid));
    let present = scope.ha.services.get(sid).map(|service| service.state);
    let guest = guest_of(sid).and_then(|(_, vmid)| scope.guests.get(&vmid));
    let state = match (present, wanted) {
        (_, "ignored") => json!("ignored"),
        _ if node.is_none() => json!("not found"),
        (None, _) => json!("queued"),
        (Some(State::Stopped), "started") => json!("starting"),
        (Some(State::Stopped), "disabled") => json!("disabled"),
        (Some(State::Started), _) if guest.is_some_and(|guest| guest.running_since.is_none()) => json!("starting"),
        (Some(State::Started), "stopped" | "disabled") => json!("stopping"),
        (Some(State::Error), "disabled") => json!("clearing error flag"),
        (Some(state), _) => json!(state),
    };
    let defaults =
        json!({ "max_restart": 1, "max_relocate": 1, "failback": (scope.release >= Release::V9).then_some(1) });
    let row = json!({
        "id": format!("service:{sid}"),
        "type": "service",
        "sid": sid,
        "node": node,
        "status": format!("{sid} ({}, {})", node.map_or("---", String::as_str), state.as_str().unwrap_or_default()),
        "state": state,
        "crm_state": present,
        "request_state": wanted,
    });
    object([defaults, sections::shown(resource), row])
}
