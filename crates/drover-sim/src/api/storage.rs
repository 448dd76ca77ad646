//! A node's storages and what they hold.

use drover_schema::GuestKind;
use serde_json::{Value, json};

use super::object;
use crate::call::Call;
use crate::cluster::{Storage, Volume, VolumeName, split_volume_id};
use crate::params::Param;
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;
use crate::scope::Scope;

const READERS: &[&str] = &["Datastore.Audit", "Datastore.AllocateSpace"];
const CONTENT_TYPES: [&str; 7] = ["images", "rootdir", "vztmpl", "iso", "backup", "snippets", "import"];
const REMOVAL_TIME: f64 = 0.5;

pub(super) fn routes() -> Vec<Route> {
    let volume = "/nodes/{node}/storage/{storage}/content/{volume}";
    vec![
        Route::new("GET", "/nodes/{node}/storage", list).params([
            Param::text("content"),
            Param::boolean("enabled"),
            Param::formatted("storage", "pve-storage-id"),
            Param::formatted("target", "pve-node"),
        ]),
        Route::new("GET", "/nodes/{node}/storage/{storage}/status", status).needs("/storage/{storage}", READERS),
        Route::new("GET", "/nodes/{node}/storage/{storage}/content", content)
            .params([Param::choice("content", CONTENT_TYPES), Param::vmid("vmid")])
            .needs("/storage/{storage}", READERS),
        Route::new("GET", volume, attributes),
        Route::new("DELETE", volume, remove).params([Param::integer("delay").min(1).max(30)]),
    ]
}

fn summary(storage: &Storage, node: &str) -> Value {
    json!({
        "type": storage.kind.as_str(),
        "content": storage.content.join(","),
        "shared": u8::from(storage.kind.is_shared()),
        "active": 1,
        "enabled": 1,
        "total": storage.capacity,
        "used": storage.used(node),
        "avail": storage.capacity - storage.used(node),
    })
}

fn no_such_storage() -> Refusal {
    Refusal::parameter("storage", "No such storage.")
}

async fn list(call: Call) -> Outcome<Value> {
    let (scope, params) = (call.scope(), &call.params);
    if params.get("storage").is_some_and(|id| !scope.storages.contains_key(id)) {
        return Err(no_such_storage());
    }
    let contents = params.list("content");
    let must_be_shared = params.given("target").is_some_and(|target| target != call.node && target != "localhost");
    let wanted = scope.storages.iter().filter(|(id, storage)| {
        scope.require_any(&format!("/storage/{id}"), READERS).is_ok()
            && params.get("storage").is_none_or(|wanted| wanted == *id)
            && (contents.is_empty() || contents.iter().any(|content| storage.allows(content)))
            && (!must_be_shared || storage.kind.is_shared())
    });
    let row = |(id, storage): (&String, &Storage)| {
        let fraction = storage.used(&call.node) as f64 / storage.capacity as f64;
        object([summary(storage, &call.node), json!({ "storage": id, "used_fraction": fraction })])
    };
    Ok(wanted.map(row).collect())
}

async fn status(call: Call) -> Outcome<Value> {
    let scope = call.scope();
    Ok(summary(scope.storages.get(call.params.text("storage")).ok_or_else(no_such_storage)?, &call.node))
}

async fn content(call: Call) -> Outcome<Value> {
    let (scope, id) = (call.scope(), call.params.text("storage"));
    let storage = scope.storage(id)?;
    let rows = storage.volumes(&call.node).filter_map(|(name, volume)| {
        let (volume_id, name) = (format!("{id}:{name}"), VolumeName::parse(name)?);
        let content = content_type(&scope, name);
        let is_listed = storage.allows(content)
            && call.params.get("content").is_none_or(|wanted| wanted == content)
            && call.params.number("vmid").is_none_or(|vmid| name.owner == Some(vmid))
            && scope.require_volume(&volume_id, None, None).is_ok();
        is_listed.then(|| content_row(&volume_id, content, name, volume))
    });
    Ok(rows.collect())
}

/// A guest's volume has no type of its own: it takes its owner's.
fn content_type(scope: &Scope<'_>, name: VolumeName<'_>) -> &'static str {
    let owner = name.owner.and_then(|vmid| scope.guests.get(&vmid));
    if owner.is_some_and(|guest| guest.kind == GuestKind::Lxc) { "rootdir" } else { name.content }
}

/// An image that waits for import is listed with the size of its file, not that of the disk inside.
fn content_row(id: &str, content: &str, name: VolumeName<'_>, volume: &Volume) -> Value {
    object([json!({
        "volid": id,
        "content": content,
        "format": name.format(),
        "size": if name.owner.is_some() { volume.size } else { volume.used },
        "used": name.owner.map(|_| volume.used),
        "ctime": volume.created,
        "vmid": name.owner,
        "parent": name.base.map(|base| format!("../{base}")),
    })])
}

/// The path may hold a volume's name or its whole id.
fn named_volume(call: &Call) -> Outcome<String> {
    let (storage, volume) = (call.params.text("storage"), call.params.text("volume"));
    match split_volume_id(volume) {
        None => Ok(format!("{storage}:{volume}")),
        Some((named, _)) if named == storage => Ok(volume.to_owned()),
        Some((named, _)) => Err(Refusal::parameter("volume", format!("storage ID mismatch ({named} != {storage})\n"))),
    }
}

async fn attributes(call: Call) -> Outcome<Value> {
    let (scope, id) = (call.scope(), named_volume(&call)?);
    scope.require_volume(&id, None, None)?;
    let (_, _, name) = scope.parse_volume(&id)?;
    let Some(volume) = scope.volume(&call.node, &id) else { fail!("volume_size_info on '{id}' failed - no format") };
    let format = if matches!(name.content, "images" | "import") { name.format() } else { "raw" };
    Ok(json!({ "path": scope.volume_path(&id)?, "size": volume.size, "used": volume.used, "format": format }))
}

async fn remove(call: Call) -> Outcome<Value> {
    let (id, storage) = (named_volume(&call)?, call.params.text("storage"));
    let (_, _, VolumeName { owner, .. }) = call.scope().parse_volume(&id)?;
    call.scope().require(&format!("/storage/{storage}"), "Datastore.Allocate")?;
    let subject = owner.map_or_else(|| storage.to_owned(), |owner| format!("{owner}@{storage}"));
    let upid = call.fork("imgdel", subject, |call| async move {
        call.work(REMOVAL_TIME).await?;
        call.free(&id).await?;
        call.log(format!("Removed volume '{id}'"));
        Ok(())
    });
    match call.params.number("delay") {
        Some(seconds) => call.await_task(upid, seconds).await,
        None => Ok(upid),
    }
}
