//! Snapshots. Each step holds the flock only while it writes, and keeps others away with a `lock:` in between.

use drover_schema::{GuestKind, Release};
use serde_json::{Value, json};

use super::features::Feature;
use super::{by_kind, locking, path, power};
use crate::api::{ha, object, qemu};
use crate::call::Call;
use crate::cluster::{Config, StorageKind, Volume};
use crate::disk::is_unused_key;
use crate::options;
use crate::params::Param;
use crate::raw_lines;
use crate::refusal::{Outcome, fail};
use crate::route::Route;
use crate::scope::Scope;

const SNAPSHOT_TIME: f64 = 1.5;

pub(crate) fn name() -> Param {
    Param::formatted("snapname", "pve-configid").length(0, 40)
}

pub(super) fn routes(kind: GuestKind) -> Vec<Route> {
    let all = path(kind, "snapshot");
    let one = |rest: &str| format!("{all}/{{snapname}}/{rest}");
    let named = [
        Route::new("POST", &all, move |call| create(call, kind))
            .params([Param::text("description")])
            .params((kind == GuestKind::Qemu).then(|| Param::boolean("vmstate")))
            .needs("/vms/{vmid}", &["VM.Snapshot"]),
        Route::new("DELETE", &one(""), move |call| delete(call, kind))
            .params([Param::boolean("force")])
            .needs("/vms/{vmid}", &["VM.Snapshot"]),
        Route::new("GET", &one("config"), move |call| read(call, kind))
            .needs("/vms/{vmid}", &["VM.Snapshot", "VM.Snapshot.Rollback", "VM.Audit"]),
        Route::new("PUT", &one("config"), move |call| describe(call, kind))
            .params([Param::text("description")])
            .needs("/vms/{vmid}", &["VM.Snapshot"]),
        Route::new("POST", &one("rollback"), move |call| roll_back(call, kind))
            .params([Param::boolean("start")])
            .needs("/vms/{vmid}", &["VM.Snapshot", "VM.Snapshot.Rollback"]),
    ];
    let listing = Route::new("GET", &all, move |call| list(call, kind)).needs("/vms/{vmid}", &["VM.Audit"]);
    named.into_iter().map(|route| route.params([name().required()])).chain([listing]).collect()
}

async fn list(call: Call, kind: GuestKind) -> Outcome<Value> {
    let scope = call.scope();
    let config = &scope.guest(kind, call.vmid())?.config;
    let rows = config.snapshots.iter().map(|(name, snapshot)| {
        json!({
            "name": name,
            "snaptime": snapshot.number("snaptime").unwrap_or_default(),
            "vmstate": (kind == GuestKind::Qemu).then(|| u8::from(snapshot.has("vmstate"))),
            "description": snapshot.get("description").unwrap_or_default(),
            "parent": snapshot.get("parent"),
            "snapstate": snapshot.get("snapstate"),
        })
    });
    let current = json!({
        "name": "current",
        "digest": config.digest(),
        "running": u8::from(scope.is_running(kind, call.vmid())),
        "description": "You are here!",
        "parent": config.get("parent"),
    });
    Ok(rows.chain([current]).map(|row| object([row])).collect())
}

async fn read(call: Call, kind: GuestKind) -> Outcome<Value> {
    let scope = call.scope();
    let snapshot = scope.guest(kind, call.vmid())?.config.at(call.params.get("snapname"))?;
    let values = snapshot.values.iter().filter(|(key, _)| *key != raw_lines::KEY);
    Ok(values.map(|(key, text)| (key.as_str(), options::shown(kind, key, text))).collect())
}

async fn describe(call: Call, kind: GuestKind) -> Outcome {
    let Some(description) = call.params.get("description") else { return Ok(()) };
    let _flock = call.lock_config(kind, call.vmid()).await?;
    let mut scope = call.scope();
    let mut config = scope.config(kind, call.vmid())?;
    config.require_unlocked(kind)?;
    config.snapshot_mut(call.params.text("snapname"))?.set("description", description);
    scope.write_config(kind, call.vmid(), &config)
}

/// Whether a key passes from a guest to its snapshot and back.
fn is_carried(key: &str) -> bool {
    !matches!(key, "snapstate" | "snaptime" | "vmstate" | "lock" | "description") && !is_unused_key(key)
}

async fn create(call: Call, kind: GuestKind) -> Outcome<Value> {
    let name = call.params.text("snapname").to_owned();
    match kind {
        _ if name == "current" => fail!("unable to use snapshot name 'current' (reserved name)"),
        GuestKind::Lxc if name == "vzdump" => fail!("unable to use snapshot name 'vzdump' (reserved name)"),
        GuestKind::Qemu if name.eq_ignore_ascii_case("pending") => {
            fail!("unable to use snapshot name 'pending' (reserved name)")
        }
        GuestKind::Qemu if call.params.flag("vmstate") => {
            qemu::memory::require_savable(&call.scope().config(kind, call.vmid())?)?;
        }
        _ => {}
    }
    Ok(call.fork(by_kind(kind, "qmsnapshot", "vzsnapshot"), call.vmid(), |call| async move {
        let state = prepare(&call, kind, &name).await?;
        if let Err(refusal) = call.work(SNAPSHOT_TIME).await {
            call.log("snapshot create failed: starting cleanup");
            call.discard(state.as_slice()).await;
            locking::finish(&call, kind, |config| forget(config, kind, &name))?;
            return Err(refusal);
        }
        let _flock = call.lock_config(kind, call.vmid()).await.inspect_err(|_| locking::abandon(&call))?;
        on_volumes(&call, kind, |volume| {
            volume.snapshots.insert(name.clone(), volume.content);
        });
        locking::finish(&call, kind, |config| {
            config.snapshot_mut(&name)?.remove("snapstate");
            config.set("parent", name);
            Ok(())
        })
    }))
}

/// Acts on each volume of the snapshot that the call names.
fn on_volumes(call: &Call, kind: GuestKind, act: impl Fn(&mut Volume)) {
    let mut scope = call.scope();
    let snapshot = scope.guest(kind, call.vmid()).and_then(|guest| guest.config.at(call.params.get("snapname")));
    for disk in snapshot.map(|it| it.disks(kind)).unwrap_or_default().iter().filter(|disk| !disk.is_cdrom()) {
        scope.volume_mut(&call.node, disk.volume()).map(&act);
    }
}

/// Returns the volume for the VM's memory, if that is saved too.
async fn prepare(call: &Call, kind: GuestKind, name: &str) -> Outcome<Option<String>> {
    let _flock = call.lock_config(kind, call.vmid()).await?;
    let mut config = call.scope().config(kind, call.vmid())?;
    if config.is_template() {
        fail!("you can't take a snapshot if it's a template");
    }
    config.require_unlocked(kind)?;
    if config.snapshots.contains_key(name) {
        fail!("snapshot name '{name}' already used");
    }
    if !Feature::Snapshot.is_offered_by_all(&call.scope(), kind, &config) {
        fail!("snapshot feature is not available");
    }
    let carried = config.values.iter().filter(|(key, _)| is_carried(key));
    let mut snapshot = Config::of(carried.map(|(key, text)| (key.as_str(), text.as_str())));
    if call.params.flag("vmstate") && call.scope().is_running(kind, call.vmid()) {
        qemu::memory::reserve(call, &mut snapshot, name).await?;
    }
    snapshot.set("snapstate", "prepare");
    snapshot.set("snaptime", call.backend.clock.unix_time().to_string());
    snapshot.set("description", call.params.given("description").unwrap_or_default());
    let state = snapshot.get("vmstate").map(str::to_owned);
    config.snapshots.insert(name.to_owned(), snapshot);
    locking::write_locked(call, kind, &mut config, "snapshot").map(|()| state)
}

/// Its children move up to its parent, and a volume that only it named becomes unused.
fn forget(config: &mut Config, kind: GuestKind, name: &str) -> Outcome {
    let snapshot = config.at(Some(name))?.clone();
    config.snapshots.remove(name);
    let adopt = |child: &mut Config| match snapshot.get("parent") {
        _ if child.get("parent") != Some(name) => {}
        Some(parent) => child.set("parent", parent),
        None => drop(child.remove("parent")),
    };
    config.snapshots.values_mut().for_each(adopt);
    adopt(config);
    let disks = snapshot.disks(kind);
    disks.iter().filter(|disk| !disk.is_cdrom()).try_for_each(|disk| config.add_unused(disk.volume()))
}

/// A failure leaves the lock and the half-deleted snapshot, unless the call forces its way.
async fn delete(call: Call, kind: GuestKind) -> Outcome<Value> {
    Ok(call.fork(by_kind(kind, "qmdelsnapshot", "vzdelsnapshot"), call.vmid(), |call| async move {
        let name = call.params.text("snapname");
        call.scope().guest(kind, call.vmid())?.config.at(Some(name))?;
        let mut config = locking::set(&call, kind, "snapshot-delete").await?;
        let deleted = async {
            if config.is_template() {
                fail!("you can't delete a snapshot if vm is a template");
            }
            config.snapshot_mut(name)?.set("snapstate", "delete");
            call.scope().write_config(kind, call.vmid(), &config)?;
            match call.work(SNAPSHOT_TIME).await {
                Err(refusal) if call.params.flag("force") => call.log(refusal.to_string()),
                worked => worked?,
            }
            call.discard(config.snapshot_mut(name)?.remove("vmstate").as_slice()).await;
            call.lock_config(kind, call.vmid()).await
        };
        let _flock = deleted.await.inspect_err(|_| locking::abandon(&call))?;
        on_volumes(&call, kind, |volume| volume.snapshots.retain(|other, _| other != name));
        locking::finish(&call, kind, |config| forget(config, kind, name))
    }))
}

async fn roll_back(call: Call, kind: GuestKind) -> Outcome<Value> {
    let vmid = call.vmid();
    if call.params.flag("start") && kind == GuestKind::Qemu && call.since(Release::V9) {
        call.scope().require(&format!("/vms/{vmid}"), "VM.PowerMgmt")?;
    }
    Ok(call.fork(by_kind(kind, "qmrollback", "vzrollback"), vmid, |call| async move {
        let snapshot = stop_for_rollback(&call, kind).await?;
        let rolled_back = async {
            call.work(SNAPSHOT_TIME).await?;
            call.lock_config(kind, vmid).await
        };
        let flock = rolled_back.await.inspect_err(|_| locking::abandon(&call))?;
        let name = call.params.text("snapname");
        on_volumes(&call, kind, |volume| volume.content = *volume.snapshots.get(name).unwrap_or(&volume.content));
        let generation = snapshot.flag("vmgenid").then(|| call.scope().new_uuid());
        locking::finish(&call, kind, |config| {
            revert(config, kind, &snapshot)?;
            config.set("parent", name);
            config.values.extend(generation.map(|id| ("vmgenid".to_owned(), id)));
            Ok(())
        })?;
        if snapshot.has("vmstate") {
            power::boot(&call, kind).await?;
        }
        drop(flock);
        ha::wake(&call, kind);
        if call.params.flag("start") && !call.scope().is_running(kind, vmid) {
            call.request_start(&call.user, kind, vmid).await?;
        }
        Ok(())
    }))
}

async fn stop_for_rollback(call: &Call, kind: GuestKind) -> Outcome<Config> {
    let _flock = call.lock_config(kind, call.vmid()).await?;
    let (mut config, name) = (call.scope().config(kind, call.vmid())?, call.params.text("snapname"));
    if config.is_template() {
        fail!("you can't rollback if vm is a template");
    }
    let snapshot = config.at(Some(name))?.clone();
    require_latest_on_zfs(&call.scope(), kind, &config, name)?;
    if let Some(state) = snapshot.get("snapstate") {
        fail!("unable to rollback to incomplete snapshot (snapstate = {state})");
    }
    config.require_unlocked(kind)?;
    call.scope().set_running(call.vmid(), false);
    locking::write_locked(call, kind, &mut config, "rollback").map(|()| snapshot)
}

/// ZFS would have to destroy every later snapshot. There they form one line, so a later one is a child.
fn require_latest_on_zfs(scope: &Scope<'_>, kind: GuestKind, config: &Config, name: &str) -> Outcome {
    let children = config.snapshots.values().filter(|other| other.get("parent") == Some(name));
    let wanted = config.at(Some(name))?.attached_volumes(kind);
    for disk in children.flat_map(|child| child.disks(kind)).filter(|disk| !disk.is_cdrom()) {
        let volume = disk.volume();
        if wanted.contains(volume) && scope.parse_volume(volume)?.1 == StorageKind::ZfsPool {
            fail!("can't rollback, '{name}' is not most recent snapshot on '{volume}'");
        }
    }
    Ok(())
}

/// The notes and the unused volumes stay. Tags go back with all else, and pending changes are lost.
fn revert(config: &mut Config, kind: GuestKind, snapshot: &Config) -> Outcome {
    for disk in config.disks(kind).iter().filter(|disk| !disk.is_removable() && disk.storage().is_some()) {
        config.add_unused(disk.volume())?;
    }
    config.values.retain(|key, _| key == "description" || is_unused_key(key));
    let carried =
        snapshot.values.iter().filter(|(key, _)| is_carried(key) && !qemu::memory::KEYS.contains(&key.as_str()));
    config.values.extend(carried.map(|(key, text)| (key.clone(), text.clone())));
    config.pending.clear();
    config.deletions.clear();
    config.cloud_init.clear();
    Ok(())
}
