//! Growing a disk.

use drover_schema::{DiskSize, GuestKind};
use serde_json::Value;

use super::{digest, disk_keys, path, skiplock};
use crate::call::Call;
use crate::disk::{self, Disk};
use crate::params::{Param, is_decimal};
use crate::refusal::{Outcome, fail};
use crate::route::Route;

const RESIZE_TIME: f64 = 1.0;

pub(super) fn route(kind: GuestKind) -> Route {
    Route::new("PUT", &path(kind, "resize"), move |call| resize(call, kind))
        .params([
            Param::choice("disk", disk_keys(kind)).required(),
            Param::text("size").pattern(is_size).required(),
            digest(),
        ])
        .params((kind == GuestKind::Qemu).then(skiplock))
        .needs("/vms/{vmid}", &["VM.Config.Disk"])
}

fn is_size(text: &str) -> bool {
    let size = text.strip_prefix('+').unwrap_or(text);
    is_decimal(size.strip_suffix(['K', 'M', 'G', 'T']).unwrap_or(size))
}

/// A container's request is checked before its task starts, and a VM's only in the task.
async fn resize(call: Call, kind: GuestKind) -> Outcome<Value> {
    if kind == GuestKind::Lxc {
        grown_disk(&call, kind)?;
    }
    Ok(call.fork("resize", call.vmid(), |call| work(call, kind)))
}

/// The disk with its new size, unless it has that size already.
fn grown_disk(call: &Call, kind: GuestKind) -> Outcome<Option<Disk>> {
    let (scope, vmid, key) = (call.scope(), call.vmid(), call.params.text("disk"));
    let config = scope.config(kind, vmid)?;
    config.require_digest(kind, call.params.given("digest"))?;
    if !call.params.flag("skiplock") {
        config.require_unlocked(kind)?;
    }
    let Some(mut disk) = config.disk(kind, key) else { fail!("disk '{key}' does not exist") };
    let (storage, _, _) = scope.parse_volume(disk.volume())?;
    if disk.is_cdrom() {
        fail!("you can't resize a cdrom");
    }
    if let Some(owner) = disk::owner(disk.volume()).filter(|owner| kind == GuestKind::Lxc && *owner != vmid) {
        fail!("can't resize mount point owned by another container ({owner})");
    }
    scope.require_space_on(storage)?;
    let (present, text) = (scope.volume_size(disk.volume())?, call.params.text("size"));
    let (base, amount) = text.strip_prefix('+').map_or((0, text), |amount| (present, amount));
    let Some(wanted) = DiskSize::parse(amount).and_then(|amount| amount.bytes().checked_add(base)) else {
        fail!("invalid size string")
    };
    disk.set_size(wanted);
    match kind {
        _ if wanted > present => Ok(Some(disk)),
        GuestKind::Qemu if wanted == present => Ok(None),
        GuestKind::Qemu => fail!("shrinking disks is not supported"),
        GuestKind::Lxc if wanted == present => fail!("disk is already at specified size"),
        GuestKind::Lxc => fail!("unable to shrink disk size"),
    }
}

async fn work(call: Call, kind: GuestKind) -> Outcome {
    let _lock = call.lock_config(kind, call.vmid()).await?;
    let Some(disk) = grown_disk(&call, kind)? else { return Ok(()) };
    call.work(RESIZE_TIME).await?;
    let mut scope = call.scope();
    let (_, storage_kind, _) = scope.parse_volume(disk.volume())?;
    if let Some(volume) = scope.volume_mut(&call.node, disk.volume()) {
        volume.size = storage_kind.round_up(disk.size().unwrap_or(volume.size));
    }
    call.commit();
    scope.edit_config(kind, call.vmid(), |config| config.set(&disk.key, disk.print()))
}
