//! A node's storages and what they hold.

use drover_schema::{GuestKind, Release};
use serde_json::{Value, json};

use super::object;
use crate::call::Call;
use crate::cluster::{GIB, MIB, Storage, Vmid, Volume, VolumeName, split_volume_id};
use crate::params::{Param, is_digits};
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;
use crate::scope::Scope;

pub(super) const READERS: &[&str] = &["Datastore.Audit", "Datastore.AllocateSpace"];
const FORMATS: [&str; 4] = ["raw", "qcow2", "subvol", "vmdk"];
const REMOVAL_TIME: f64 = 0.5;

pub(super) fn routes() -> Vec<Route> {
    let volume = "/nodes/{node}/storage/{storage}/content/{volume}";
    vec![
        Route::new("GET", "/nodes/{node}/storage", list).params([
            Param::formatted("content", "pve-storage-content-list"),
            Param::boolean("format"),
            Param::boolean("enabled"),
            Param::formatted("storage", "pve-storage-id"),
            Param::formatted("target", "pve-node"),
        ]),
        Route::new("GET", "/nodes/{node}/storage/{storage}/status", status).needs("/storage/{storage}", READERS),
        Route::new("GET", "/nodes/{node}/storage/{storage}/content", content)
            .params([Param::formatted("content", "pve-storage-content"), Param::vmid("vmid")])
            .needs("/storage/{storage}", READERS),
        Route::new("POST", "/nodes/{node}/storage/{storage}/content", allocate)
            .params([
                Param::text("filename").required(),
                Param::vmid("vmid").required(),
                Param::text("size").pattern(|size| is_digits(size.strip_suffix(['M', 'G']).unwrap_or(size))).required(),
                Param::choice("format", FORMATS).requires("size"),
            ])
            .needs("/storage/{storage}", &["Datastore.AllocateSpace"]),
        Route::new("GET", volume, attributes),
        Route::new("DELETE", volume, remove).params([Param::integer("delay").min(1).max(30)]),
    ]
}

/// A storage that is kept from this node is listed all the same, as disabled.
fn summary(storage: &Storage, node: &str) -> Value {
    let here = u64::from(storage.is_on(node));
    json!({
        "type": storage.kind.as_str(),
        "content": storage.content.join(","),
        "shared": u8::from(storage.kind.is_shared()),
        "active": here,
        "enabled": here,
        "total": here * storage.capacity,
        "used": here * storage.used(node),
        "avail": here * storage.free_space(node),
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
            && ((!params.flag("enabled") && contents.is_empty()) || storage.is_on(&call.node))
            && (!must_be_shared || (storage.kind.is_shared() && storage.is_on(params.text("target"))))
    });
    let row = |(id, storage): (&String, &Storage)| {
        let fraction = storage.used(&call.node) as f64 / storage.capacity as f64;
        let fraction = storage.is_on(&call.node).then_some(fraction);
        let formats = (params.flag("format") && fraction.is_some()).then(|| {
            let mut names = Vec::from_iter(FORMATS.into_iter().filter(|format| storage.kind.supports_format(format)));
            names.sort_unstable();
            let newer = call.since(Release::V9).then(|| json!({ "supported": names, "default": "raw" }));
            json!({ "format": [names.iter().map(|name| (*name, 1)).collect::<Value>(), "raw"], "formats": newer })
        });
        let own = json!({ "storage": id, "used_fraction": fraction });
        object([summary(storage, &call.node), own].into_iter().chain(formats))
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
    let vmid = call.params.number("vmid");
    // Only backups are not found by their owner.
    let candidates: Vec<_> = match vmid {
        Some(vmid) if !storage.allows("backup") || call.params.get("content").is_some_and(|it| it != "backup") => {
            storage.volumes_of(&call.node, vmid).collect()
        }
        _ => storage.volumes(&call.node).collect(),
    };
    let rows = candidates.into_iter().filter_map(|(name, volume)| {
        let (volume_id, name) = (format!("{id}:{name}"), VolumeName::parse(name)?);
        let content = content_type(&scope, name);
        let is_listed = storage.allows(content)
            && call.params.get("content").is_none_or(|wanted| wanted == content)
            && vmid.is_none_or(|vmid| guest_of(name) == Some(vmid))
            && scope.require_volume(&volume_id, None, None).is_ok();
        is_listed.then(|| content_row(&volume_id, content, name, volume))
    });
    Ok(rows.collect())
}

fn guest_of(name: VolumeName<'_>) -> Option<Vmid> {
    name.owner.or(name.backup_of().map(|(_, vmid)| vmid))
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
        "vmid": guest_of(name),
        "notes": volume.notes,
        "subtype": name.backup_of().map(|(kind, _)| kind),
        "parent": name.base.map(|base| if base.contains('/') { format!("../{base}") } else { format!("{base}@__base__") }),
    })])
}

async fn allocate(call: Call) -> Outcome<Value> {
    let (params, vmid) = (&call.params, call.vmid());
    let (id, file, size) = (params.text("storage"), params.text("filename"), params.text("size"));
    let unit = [('M', MIB), ('G', GIB)].into_iter().find(|(suffix, _)| size.ends_with(*suffix));
    let count: u64 = size.trim_end_matches(['M', 'G']).parse().unwrap_or(u64::MAX);
    let size = count.saturating_mul(unit.map_or(1024, |(_, unit)| unit));
    let extension =
        file.rsplit_once('.').map(|(_, it)| it).filter(|it| FORMATS.contains(it) && !file.contains(['/', ' ']));
    let format = match (params.get("format"), extension.filter(|it| *it != "subvol")) {
        (Some(asked), Some(named)) if asked != named => {
            return Err(Refusal::parameter("format", format!("different storage formats ({asked} != {named})")));
        }
        (asked, named) => asked.or(named).unwrap_or("raw"),
    };
    let _lock = call.lock_storage(id).await?;
    let mut scope = call.scope();
    let storage = scope.storage(id)?;
    let prefix = format!("{}-{vmid}-", if format == "subvol" { "subvol" } else { "vm" });
    let name = match (storage.kind.holds_files(), extension) {
        _ if file.is_empty() => storage.next_volume_name(&call.node, vmid, format),
        (true, None) => fail!("unable to parse volume filename '{file}'"),
        (true, Some(named)) if named != format => {
            fail!("illegal name '{file}' - wrong extension for format ('{named} != '{format}')")
        }
        (true, Some(_)) => format!("{vmid}/{file}"),
        (false, _) if file.starts_with(&prefix) && !file.contains('/') => file.to_owned(),
        (false, _) => fail!("illegal name '{file}' - should be '{prefix}*'"),
    };
    let volume = scope.create_volume(id, name, format, size, &mut Vec::new())?;
    if let Some(volume) = scope.volume_mut(&call.node, &volume) {
        volume.provisional = false;
    }
    Ok(volume.into())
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
    let (_, _, name) = call.scope().parse_volume(&id)?;
    if let Some((_, vmid)) = name.backup_of() {
        call.scope().require_space_on(storage)?;
        call.scope().require(&format!("/vms/{vmid}"), "VM.Backup")?;
    } else {
        call.scope().require(&format!("/storage/{storage}"), "Datastore.Allocate")?;
    }
    let owner = guest_of(name);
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
