//! Destroying a guest with the volumes that it owns.

use drover_schema::{GuestKind, Release};
use serde_json::Value;

use super::{path, skiplock};
use crate::call::Call;
use crate::cluster::ha::service_id;
use crate::cluster::{Config, Unfinished, noun};
use crate::params::Param;
use crate::refusal::{Outcome, fail};
use crate::route::Route;

const DESTROY_TIME: f64 = 0.9;
const CLEANUP_TIME: f64 = 0.1;

pub(super) fn route(kind: GuestKind) -> Route {
    Route::new("DELETE", &path(kind, ""), move |call| destroy(call, kind))
        .params([Param::boolean("purge"), Param::boolean("destroy-unreferenced-disks")])
        .params([if kind == GuestKind::Qemu { skiplock() } else { Param::boolean("force") }])
        .needs("/vms/{vmid}", &["VM.Allocate"])
}

async fn destroy(call: Call, kind: GuestKind) -> Outcome<Value> {
    load_and_check(&call, kind)?;
    let task_type = if kind == GuestKind::Qemu { "qmdestroy" } else { "vzdestroy" };
    Ok(call.fork(task_type, call.vmid(), |call| work(call, kind)))
}

/// A VM's `lock:` is not among these checks, so it fails the task and not the request.
fn load_and_check(call: &Call, kind: GuestKind) -> Outcome<Config> {
    let (scope, vmid) = (call.scope(), call.vmid());
    let config = scope.config(kind, vmid)?;
    config.require_unprotected(&format!("can't remove {} {vmid}", noun(kind)))?;
    if scope.ha.resources.contains_key(&service_id(kind, vmid)) && !call.params.flag("purge") {
        fail!("unable to remove {} {vmid} - used in HA resources and purge parameter not set.", noun(kind));
    }
    if kind == GuestKind::Lxc {
        config.require_unlocked(kind)?;
    }
    match kind {
        _ if !scope.is_running(kind, vmid) || call.params.flag("force") => Ok(config),
        GuestKind::Qemu => fail!("VM {vmid} is running - destroy failed"),
        GuestKind::Lxc => fail!("unable to destroy CT {vmid} - container is running"),
    }
}

async fn work(call: Call, kind: GuestKind) -> Outcome {
    let vmid = call.vmid();
    let _lock = call.lock_config(kind, vmid).await?;
    let config = load_and_check(&call, kind)?;
    if !call.params.flag("skiplock") && config.get("lock") != Some("suspended") {
        config.require_unlocked(kind)?;
    }
    let volumes = doomed_volumes(&call, kind, &config)?;
    call.work(DESTROY_TIME).await?;
    {
        let mut scope = call.scope();
        if scope.is_running(kind, vmid) {
            call.log(format!("forced to stop CT {vmid} before destroying!"));
            scope.set_running(vmid, false);
        }
        scope.set_unfinished(vmid, Some(Unfinished::Destroying));
        call.commit();
    }
    let outcome = remove(&call, kind, &volumes).await;
    let mut scope = call.scope();
    match outcome {
        Ok(()) => scope.remove_guest(vmid),
        Err(_) => scope.set_unfinished(vmid, None),
    }
    outcome
}

fn doomed_volumes(call: &Call, kind: GuestKind, config: &Config) -> Outcome<Vec<String>> {
    let (scope, vmid) = (call.scope(), call.vmid());
    // Of what only a snapshot names, just the saved memory is freed.
    let mut config = config.clone();
    config.snapshots.values_mut().for_each(|snapshot| snapshot.values.retain(|key, _| key == "vmstate"));
    let mut volumes = config.volumes_owned_by(kind, vmid);
    if let Some(base) = volumes.iter().find(|volume| scope.has_linked_clones(&call.node, volume)) {
        fail!("base volume '{base}' is still in use by linked cloned");
    }
    for (id, storage) in scope.storages.iter().filter(|_| call.params.flag("destroy-unreferenced-disks")) {
        let owned = storage.volumes_of(&call.node, vmid).filter(|_| storage.is_on(&call.node));
        volumes.extend(owned.map(|(name, _)| format!("{id}:{name}")));
    }
    volumes.sort();
    volumes.dedup();
    Ok(volumes)
}

async fn remove(call: &Call, kind: GuestKind, volumes: &[String]) -> Outcome {
    let vmid = call.vmid();
    for volume in volumes {
        let Err(refusal) = call.free(volume).await else { continue };
        let complaint = format!("Could not remove disk '{volume}', check manually: {refusal}");
        match kind {
            GuestKind::Lxc => return Err(refusal),
            GuestKind::Qemu if call.since(Release::V9) => call.warn(complaint),
            GuestKind::Qemu => call.log(complaint),
        }
    }
    call.scope().write_config(kind, vmid, &Config::of([("lock", "destroyed")]))?;
    call.work(CLEANUP_TIME).await?;
    let user_lock = call.lock_user_config(&format!("access permissions cleanup for VM {vmid} failed")).await?;
    call.scope().access.forget_guest(vmid);
    drop(user_lock);
    if call.params.flag("purge") {
        call.log(format!("purging {} {vmid} from related configurations..", noun(kind)));
        if call.scope().ha.remove(&service_id(kind, vmid), true) {
            call.log(format!("NOTE: removed {} {vmid} from HA resource configuration.", noun(kind)));
        }
    }
    Ok(())
}
