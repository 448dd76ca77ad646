//! Pools of guests and storages. A nested pool's name has a slash, so only the `poolid` parameter can carry it.

use serde_json::{Value, json};

use super::object;
use super::resources::{guest_row, storage_row};
use crate::call::Call;
use crate::cluster::{Pool, Vmid};
use crate::params::{Param, Params};
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;
use crate::scope::Scope;

pub(super) fn routes() -> Vec<Route> {
    let id = || Param::formatted("poolid", "pve-poolid");
    let member_type = || Param::choice("type", ["qemu", "lxc", "storage"]);
    let writing = |route: Route| route.params([id().required()]).needs("/pool/{poolid}", &["Pool.Allocate"]);
    let mut routes = vec![
        Route::new("GET", "/pools", list).params([id(), member_type().requires("poolid")]),
        Route::new("GET", "/pools/{poolid}", async |call: Call| describe(&call))
            .params([id().required(), member_type()])
            .needs("/pool/{poolid}", &["Pool.Audit"]),
        writing(Route::new("POST", "/pools", create)).params([Param::text("comment")]),
    ];
    for path in ["/pools", "/pools/{poolid}"] {
        routes.push(writing(Route::new("DELETE", path, delete)));
        routes.push(writing(Route::new("PUT", path, update)).params([
            Param::text("comment"),
            Param::formatted("vms", "pve-vmid-list"),
            Param::formatted("storage", "pve-storage-id-list"),
            Param::boolean("allow-move"),
            Param::boolean("delete"),
        ]));
    }
    routes
}

fn no_such_pool(id: &str) -> Refusal {
    Refusal::failure(format!("pool '{id}' does not exist"))
}

async fn list(call: Call) -> Outcome<Value> {
    if call.params.flag("poolid") {
        return Ok(json!([describe(&call)?]));
    }
    let scope = call.scope();
    let visible = scope.access.pools.iter().filter(|(id, _)| scope.may(&format!("/pool/{id}"), "Pool.Audit"));
    Ok(visible.map(|(id, pool)| object([json!({ "poolid": id, "comment": pool.comment })])).collect())
}

fn describe(call: &Call) -> Outcome<Value> {
    let (scope, id) = (call.scope(), call.params.text("poolid"));
    let pool = scope.access.pools.get(id).ok_or_else(|| no_such_pool(id))?;
    let guests = pool.guests.iter().filter_map(|vmid| Some(guest_row(&scope, *vmid, scope.guests.get(vmid)?)));
    let storages =
        pool.storages.iter().filter_map(|id| Some(storage_row(&scope, &call.node, id, scope.storages.get(id)?)));
    let is_wanted =
        |row: &Value| call.params.get("type").is_none_or(|wanted| row.get("type").is_some_and(|it| it == wanted));
    let members: Value = guests.chain(storages).filter(is_wanted).collect();
    Ok(object([json!({ "poolid": id, "comment": pool.comment, "members": members })]))
}

async fn create(call: Call) -> Outcome {
    let id = call.params.text("poolid");
    call.edit_user_config("create pool failed", |scope| {
        let pools = &mut scope.access.pools;
        if pools.contains_key(id) {
            fail!("pool '{id}' already exists");
        }
        if let Some((parent, _)) = id.rsplit_once('/').filter(|(parent, _)| !pools.contains_key(*parent)) {
            fail!("parent '{parent}' of pool '{id}' does not exist");
        }
        if !id.rsplit('/').next().is_some_and(|leaf| leaf.starts_with(|c: char| c.is_ascii_alphabetic())) {
            fail!("pool name must start with a letter");
        }
        pools.insert(
            id.to_owned(),
            Pool { comment: call.params.given("comment").map(str::to_owned), ..Pool::default() },
        );
        Ok(())
    })
    .await
}

async fn update(call: Call) -> Outcome {
    let (params, id) = (&call.params, call.params.text("poolid"));
    call.edit_user_config("update pools failed", |scope| {
        let pool = named(scope, id)?;
        if let Some(comment) = params.get("comment") {
            pool.comment = (!comment.is_empty()).then(|| comment.to_owned());
        }
        for vmid in params.list("vms").iter().filter_map(|vmid| vmid.parse().ok()) {
            update_guest(scope, id, vmid, params)?;
        }
        for storage in params.list("storage") {
            scope.require_control_of(&format!("/storage/{storage}"))?;
            let storages = &mut named(scope, id)?.storages;
            match params.flag("delete") {
                true if !storages.remove(&storage) => fail!("Storage '{storage}' is not a pool member"),
                false if !storages.insert(storage.clone()) => fail!("Storage '{storage}' is already a pool member"),
                _ => {}
            }
        }
        Ok(())
    })
    .await
}

fn named<'a>(scope: &'a mut Scope<'_>, id: &str) -> Outcome<&'a mut Pool> {
    scope.access.pools.get_mut(id).ok_or_else(|| no_such_pool(id))
}

fn update_guest(scope: &mut Scope<'_>, id: &str, vmid: Vmid, params: &Params) -> Outcome {
    scope.require_control_of(&format!("/vms/{vmid}"))?;
    match (scope.access.pool_of(vmid), params.flag("delete")) {
        (Some(present), true) if present == id => {
            scope.access.leave_pool(vmid);
            return Ok(());
        }
        (_, true) => fail!("VM {vmid} is not a pool member"),
        (Some(present), false) if present == id => fail!("VM {vmid} is already a pool member"),
        (Some(other), false) if !params.flag("allow-move") => {
            fail!("VM {vmid} belongs already to pool '{other}' and 'allow-move' is not set")
        }
        (Some(other), false) => scope.require(&format!("/pool/{other}"), "Pool.Allocate")?,
        (None, false) => {}
    }
    scope.access.join_pool(id, vmid);
    Ok(())
}

async fn delete(call: Call) -> Outcome {
    let id = call.params.text("poolid");
    call.edit_user_config("delete pool failed", |scope| {
        let pool = scope.access.pools.remove(id).ok_or_else(|| no_such_pool(id))?;
        if let Some(nested) = scope.access.pools.keys().find(|other| other.starts_with(&format!("{id}/"))) {
            fail!("pool '{id}' is not empty (contains pool '{nested}')");
        }
        if let Some(vmid) = pool.guests.iter().find(|vmid| scope.guests.contains_key(vmid)) {
            fail!("pool '{id}' is not empty (contains VM {vmid})");
        }
        if let Some(storage) = pool.storages.iter().find(|storage| scope.storages.contains_key(*storage)) {
            fail!("pool '{id}' is not empty (contains storage '{storage}')");
        }
        pool.guests.iter().for_each(|vmid| scope.access.leave_pool(*vmid));
        scope.access.acl.remove(&format!("/pool/{id}"));
        Ok(())
    })
    .await
}

/// The last step of a create or a clone. A pool that has gone meanwhile is passed over.
pub(super) async fn join(call: &Call, vmid: Vmid) -> Outcome {
    let Some(id) = call.params.given("pool") else { return Ok(()) };
    let _lock = call.lock_user_config(&format!("can't add VM {vmid} to pool '{id}'")).await?;
    call.scope().access.join_pool(id, vmid);
    Ok(())
}
