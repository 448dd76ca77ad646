//! Cloning a container. The source stays locked until its volumes are done, so a second clone of it fails at once.

use drover_schema::Release;
use serde_json::Value;

use super::{KIND, boot, mounts};
use crate::api::guest::features::Feature;
use crate::api::guest::{self, making, rights};
use crate::api::pools;
use crate::call::Call;
use crate::cluster::{Config, Unfinished};
use crate::disk::{Disk, is_disk_key, is_unused_key};
use crate::options;
use crate::params::Param;
use crate::refusal::{Outcome, fail};
use crate::route::Route;
use crate::scope::Scope;

const SETUP_TIME: f64 = 1.5;

pub(super) fn route() -> Route {
    making::for_clone(Route::new("POST", &guest::path(KIND, "clone"), clone), KIND)
        .params([Param::formatted("hostname", "dns-name")])
}

async fn clone(call: Call) -> Outcome<Value> {
    let new_id = making::new_id(&call);
    making::require_destination(&call, &call.scope())?;
    let source = lock_source(&call).await?;
    making::reserve(&call, KIND, new_id).await.inspect_err(|_| unlock_source(&call))?;
    let (mounts, is_full) = write_inherited(&call, &source).inspect_err(|_| {
        unlock_source(&call);
        call.scope().remove_guest(new_id);
    })?;
    Ok(call.fork("vzclone", call.vmid(), |call| work(call, mounts, is_full)))
}

async fn lock_source(call: &Call) -> Outcome<Config> {
    let _lock = call.lock_config(KIND, call.vmid()).await?;
    let mut scope = call.scope();
    let source = scope.config(KIND, call.vmid())?;
    source.require_unlocked(KIND)?;
    scope.edit_config(KIND, call.vmid(), |config| config.set("lock", "disk"))?;
    scope.set_unfinished(call.vmid(), Some(Unfinished::Lending));
    Ok(source)
}

fn unlock_source(call: &Call) {
    let mut scope = call.scope();
    scope.set_unfinished(call.vmid(), None);
    if let Err(refusal) = scope.edit_config(KIND, call.vmid(), |config| drop(config.remove("lock"))) {
        call.log(refusal.to_string());
    }
}

/// Writes all of the new config but its mounts, and returns those and whether they are to be copied in full.
fn write_inherited(call: &Call, source: &Config) -> Outcome<(Vec<Disk>, bool)> {
    let mut scope = call.scope();
    let is_full = making::is_full_clone(call, source)?;
    let source = making::origin(call, source)?;
    source.disks(KIND).iter().try_for_each(|mount| check_mount(call, &scope, mount, is_full))?;
    rights::require_bridges(&scope, KIND, &source.values)?;
    let mut config = Config::of([("lock", "create")]);
    for (key, text) in &source.values {
        if options::is_in(key, "net") {
            config.set(key, options::with_property(KIND, key, text, "hwaddr", scope.new_mac())?);
        } else if key != "template" && !is_unused_key(key) && !is_disk_key(KIND, key) {
            config.set(key, text);
        }
    }
    for key in ["hostname", "description"] {
        if let Some(text) = call.params.given(key) {
            config.set(key, text);
        }
    }
    scope.write_config(KIND, making::new_id(call), &config).map(|()| (source.disks(KIND), is_full))
}

fn check_mount(call: &Call, scope: &Scope<'_>, mount: &Disk, is_full: bool) -> Outcome {
    if !mounts::is_volume(mount) {
        fail!("unable to clone mountpoint '{}' (type {})", mount.key, mount.get("type").unwrap_or_default());
    }
    let (own_storage, from_snapshot) = (scope.parse_volume(mount.volume())?.0, call.params.flag("snapname"));
    let storage = call.params.given("storage").unwrap_or(own_storage);
    scope.require_space_on(storage)?;
    if is_full && !from_snapshot && scope.is_running(KIND, call.vmid()) {
        fail!("Full clone of a running container is only possible from a snapshot");
    }
    if !is_full && !(Feature::Link { from_snapshot }).is_offered(scope, KIND, mount) {
        fail!("Linked clone feature for '{}' is not available", mount.volume());
    }
    match making::target(call) {
        Some(target) if !scope.storage(storage)?.kind.is_shared() => {
            fail!("can't clone CT to node '{target}' (CT uses local storage)")
        }
        _ => Ok(()),
    }
}

async fn work(call: Call, mounts: Vec<Disk>, is_full: bool) -> Outcome {
    let new_id = making::new_id(&call);
    if call.since(Release::V9) {
        call.log(format!("creating a clone of container {} with ID {new_id}", call.vmid()));
    }
    let mut made = Vec::new();
    let filled = fill(&call, mounts, is_full, &mut made).await;
    unlock_source(&call);
    if let Err(refusal) = filled {
        making::undo(&call, new_id, &made).await;
        return Err(refusal.after("clone failed:"));
    }
    call.scope().edit_config(KIND, new_id, |config| drop(config.remove("lock")))?;
    if let Some(target) = making::target(&call) {
        call.scope().move_guest(new_id, target);
    }
    making::keep(&call, new_id);
    Ok(())
}

async fn fill(call: &Call, mounts: Vec<Disk>, is_full: bool, made: &mut Vec<String>) -> Outcome {
    let new_id = making::new_id(call);
    for mut mount in mounts.into_iter().rev() {
        let (key, from) = (&mount.key, mount.volume());
        let volume = if is_full {
            call.log(format!("create full clone of mountpoint {key} ({from})"));
            let storage = call.params.given("storage").or(mount.storage()).unwrap_or_default();
            mounts::copy(call, from, storage, new_id, made).await?
        } else {
            call.log(format!("create linked clone of mount point {key} ({from})"));
            call.link_clone(from, new_id, made).await?
        };
        mount.set_volume(&volume);
        call.scope().edit_config(KIND, new_id, |config| config.set(&mount.key, mount.print()))?;
    }
    call.work(SETUP_TIME).await?;
    boot::warn_of_systemd(call, &call.scope().config(KIND, new_id)?);
    pools::join(call, new_id).await
}
