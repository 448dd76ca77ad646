//! The guests that HA manages.

use drover_schema::Release;
use serde_json::{Value, json};

use super::{groups, manager, placement, requests, sections};
use crate::api::object;
use crate::call::Call;
use crate::cluster::ha::{Command, Section, field, guest_of, service_id};
use crate::cluster::noun;
use crate::params::{Param, is_digits};
use crate::refusal::{Outcome, fail};
use crate::route::Route;
use crate::scope::Scope;

const OPTIONS: &[&str] = &["comment", "failback", "group", "max_relocate", "max_restart", "state"];

pub(super) fn routes() -> Vec<Route> {
    let (all, one) = ("/cluster/ha/resources", "/cluster/ha/resources/{sid}");
    let guest_type = || [Param::choice("type", ["ct", "vm"])];
    let node = || [Param::formatted("node", "pve-node").required()];
    let options = || {
        [
            sections::comment(),
            Param::boolean("failback").since(Release::V9),
            Param::formatted("group", "pve-configid"),
            Param::integer("max_relocate").min(0),
            Param::integer("max_restart").min(0),
            Param::choice("state", ["started", "stopped", "enabled", "disabled", "ignored"]),
        ]
    };
    let named = [
        Route::new("POST", all, create).params(options()).params(guest_type()),
        Route::new("GET", one, read),
        Route::new("PUT", one, update).params(options()).params(sections::update_params()),
        Route::new("DELETE", one, delete).params([Param::boolean("purge").since(Release::V9)]),
        Route::new("POST", &format!("{one}/migrate"), |call| order_move(call, Command::Migrate)).params(node()),
        Route::new("POST", &format!("{one}/relocate"), |call| order_move(call, Command::Relocate)).params(node()),
    ];
    let named = named.map(|route| route.params([Param::formatted("sid", "pve-ha-resource-or-vm-id").required()]));
    named.into_iter().chain([Route::new("GET", all, list).params(guest_type())]).collect()
}

/// A bare VMID stands for the guest that has it.
fn named_service(call: &Call) -> Outcome<String> {
    let text = call.params.text("sid");
    if !is_digits(text) {
        let Some((kind, vmid)) = guest_of(text) else { fail!("unable to parse service id '{text}'") };
        return Ok(service_id(kind, vmid));
    }
    let scope = call.scope();
    match text.parse().ok().and_then(|vmid| scope.guests.get_key_value(&vmid)) {
        Some((&vmid, guest)) => Ok(service_id(guest.kind, vmid)),
        None => fail!("unable to detect SID from VMID - VM/CT {text} does not exist"),
    }
}

fn type_of(sid: &str) -> &str {
    sid.split(':').next().unwrap_or_default()
}

fn row(sid: &str, resource: &Section, digest: &str) -> Value {
    object([sections::shown(resource), json!({ "sid": sid, "type": type_of(sid), "digest": digest })])
}

async fn list(call: Call) -> Outcome<Value> {
    let ha = &call.scope().ha;
    let digest = sections::digest(&ha.resources);
    let wanted = ha.resources.iter().filter(|(sid, _)| call.params.get("type").is_none_or(|it| it == type_of(sid)));
    let rows = wanted.map(|(sid, resource)| {
        let missing = resource.get("group").filter(|group| !ha.groups.contains_key(*group));
        let errors = missing.map(|group| json!({ "group": format!("group '{group}' does not exist") }));
        object([row(sid, resource, &digest), json!({ "errors": errors })])
    });
    Ok(rows.collect())
}

async fn read(call: Call) -> Outcome<Value> {
    let sid = named_service(&call)?;
    let resources = &call.scope().ha.resources;
    let Some(resource) = resources.get(&sid) else { fail!("no such resource '{sid}'") };
    Ok(row(&sid, resource, &sections::digest(resources)))
}

/// Unlike an update, it does not ask whether the group exists.
async fn create(call: Call) -> Outcome {
    let sid = named_service(&call)?;
    if call.params.get("type").is_some_and(|sent| sent != type_of(&sid)) {
        fail!("types does not match");
    }
    call.params.get("group").map_or(Ok(()), |_| groups::require_groups(&call, "invalid parameter 'group'"))?;
    require_guest(&call.scope(), &sid)?;
    sections::edit(&call, "create resource", |scope| {
        if scope.ha.resources.contains_key(&sid) {
            fail!("resource ID '{sid}' already defined");
        }
        scope.ha.resources.insert(sid.clone(), sections::fill(&call, Section::new(), OPTIONS)?);
        Ok(())
    })
    .map(|()| manager::wake_service(&call, &sid))
}

fn require_guest(scope: &Scope<'_>, sid: &str) -> Outcome {
    match guest_of(sid).and_then(|(kind, vmid)| Some((kind, vmid, scope.guests.get(&vmid)?))) {
        None => fail!("resource '{sid}' does not exist in cluster"),
        Some((kind, vmid, guest)) if guest.kind != kind => {
            fail!("resource '{sid}' - guest with ID {vmid} is not a {}", noun(kind))
        }
        Some(_) => Ok(()),
    }
}

async fn update(call: Call) -> Outcome {
    let sid = named_service(&call)?;
    if let Some(group) = call.params.given("group") {
        groups::require_groups(&call, "invalid parameter 'group'")?;
        if !call.scope().ha.groups.contains_key(group) {
            fail!("HA group '{group}' does not exist");
        }
    }
    if call.params.get("state") != Some("disabled") {
        requests::require_no_error(&call.scope(), &sid)?;
    }
    sections::edit(&call, "update resources config", |scope| {
        sections::require_digest(&call, &scope.ha.resources)?;
        let Some(resource) = scope.ha.resources.get_mut(&sid) else { fail!("no such resource '{sid}'") };
        *resource = sections::fill(&call, resource.clone(), OPTIONS)?;
        scope.ha.services.get_mut(&sid).into_iter().for_each(|service| service.shunned_nodes.clear());
        Ok(())
    })
    .map(|()| manager::wake_service(&call, &sid))
}

/// The guest goes on as it is.
async fn delete(call: Call) -> Outcome {
    let sid = named_service(&call)?;
    if !call.scope().ha.resources.contains_key(&sid) {
        fail!("cannot delete service '{sid}', not HA managed!");
    }
    sections::edit(&call, "delete resource", |scope| {
        scope.ha.remove(&sid, call.params.flag_or("purge", true));
        Ok(())
    })
}

async fn order_move(call: Call, command: fn(String) -> Command) -> Outcome<Value> {
    let (sid, node) = (named_service(&call)?, call.params.text("node"));
    let answer = {
        let mut scope = call.scope();
        if scope.ha.resources.get(&sid).is_none_or(|resource| field(resource, "state") == "ignored") {
            fail!("resource '{sid}' is not HA managed");
        }
        requests::queue_move(&mut scope, &sid, command(node.to_owned()))?;
        let (along, rivals) = (scope.ha.bound_to(&sid, "positive"), placement::blocking_resources(&scope, &sid, node));
        object([json!({
            "sid": sid,
            "requested-node": node,
            "comigrated-resources": (!along.is_empty()).then_some(along),
            "blocking-resources": (!rivals.is_empty()).then_some(rivals),
        })])
    };
    manager::wake_service(&call, &sid);
    Ok(if call.since(Release::V9) { answer } else { Value::Null })
}
