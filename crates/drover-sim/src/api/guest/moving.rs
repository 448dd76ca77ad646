//! Moving a disk to another storage, or handing it to another guest.

use drover_schema::GuestKind;
use serde_json::Value;

use super::{by_kind, digest, disk_keys, locking, path, renaming};
use crate::api::{lxc, qemu};
use crate::call::Call;
use crate::cluster::{Config, Vmid, noun};
use crate::disk::{Disk, is_unused_key};
use crate::options;
use crate::params::Param;
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;

const RENAME_TIME: f64 = 0.5;

pub(super) fn route(kind: GuestKind) -> Route {
    let keys = || disk_keys(kind).chain((0..256).map(|slot| format!("unused{slot}")));
    let is_vm = kind == GuestKind::Qemu;
    Route::new("POST", &path(kind, by_kind(kind, "move_disk", "move_volume")), move |call| move_disk(call, kind))
        .params([
            Param::choice(by_kind(kind, "disk", "volume"), keys()).required(),
            Param::choice(by_kind(kind, "target-disk", "target-volume"), keys()),
            Param::formatted("storage", "pve-storage-id"),
            Param::vmid("target-vmid"),
            Param::text("target-digest").length(0, 40),
            Param::boolean("delete"),
            super::bandwidth_limit(kind),
            digest(),
        ])
        .params(is_vm.then(|| Param::choice("format", ["raw", "qcow2", "vmdk"])))
        .needs("/vms/{vmid}", &["VM.Config.Disk"])
}

/// The key that the disk has, and the one that it is to have in another guest.
fn keys(call: &Call, kind: GuestKind) -> (&str, &str) {
    let key = call.params.text(by_kind(kind, "disk", "volume"));
    (key, call.params.get(by_kind(kind, "target-disk", "target-volume")).unwrap_or(key))
}

async fn move_disk(call: Call, kind: GuestKind) -> Outcome<Value> {
    let (task_type, vmid) = (by_kind(kind, "qmmove", "move_volume"), call.vmid());
    let blame_both = |reason: &str| {
        let errors = ["storage", "target-vmid"].map(|name| (name.to_owned(), reason.to_owned()));
        Refusal::unless_empty(errors.into()).map(|()| Value::Null)
    };
    match (call.params.get("storage"), call.params.number::<Vmid>("target-vmid")) {
        (Some(_), Some(_)) if kind == GuestKind::Lxc => fail!("either set storage or target-vmid, but not both"),
        (Some(_), Some(_)) => blame_both("either set 'storage' or 'target-vmid', but not both"),
        (None, None) => blame_both("both 'storage' and 'target-vmid' missing, either needs to be set"),
        (Some(storage), None) => {
            call.scope().require_space_on(storage)?;
            if kind == GuestKind::Qemu {
                check_move(&call, kind)?;
                return Ok(call.fork(task_type, vmid, move_drive));
            }
            let _flock = call.lock_config(kind, vmid).await?;
            let (mut config, mount) = check_move(&call, kind)?;
            locking::write_locked(&call, kind, &mut config, "disk")?;
            Ok(call.fork(task_type, vmid, |call| async move {
                let moved = copy_and_switch(&call, kind, mount).await;
                locking::release(&call, kind).and(moved)
            }))
        }
        (None, Some(target)) => {
            call.scope().require(&format!("/vms/{target}"), "VM.Config.Disk")?;
            if target == vmid && kind == GuestKind::Qemu {
                return Err(Refusal::parameter("target-vmid", "must be different than source VMID to reassign disk"));
            }
            let disk = check_handover(&call, kind, target)?;
            call.scope().require_space_on(disk.storage().unwrap_or_default())?;
            let (key, target_key) = keys(&call, kind);
            Ok(call
                .fork(task_type, format!("{vmid}-{key}>{target}-{target_key}"), |call| hand_over(call, kind, target)))
        }
    }
}

fn check_move(call: &Call, kind: GuestKind) -> Outcome<(Config, Disk)> {
    let (scope, (key, _)) = (call.scope(), keys(call, kind));
    let config = scope.config(kind, call.vmid())?;
    config.require_unlocked(kind)?;
    if kind == GuestKind::Lxc && scope.is_running(kind, call.vmid()) {
        fail!("cannot move volumes of a running container");
    }
    if kind == GuestKind::Lxc && is_unused_key(key) {
        fail!("cannot move volume '{key}', only configured volumes can be moved to another storage");
    }
    // Both types use the container's words for this.
    config.require_digest(GuestKind::Lxc, call.params.given("digest"))?;
    let Some(text) = config.get(key) else { fail!("disk '{key}' does not exist") };
    let disk = Disk::parse(kind, key, text)?;
    if disk.is_removable() {
        fail!("you can't move a cdrom");
    }
    let (old_storage, _, name) = scope.parse_volume(disk.volume())?;
    if kind == GuestKind::Qemu {
        let storage = call.params.text("storage");
        if old_storage == storage && call.params.get("format").is_none_or(|format| format == name.format()) {
            fail!("you can't move to the same storage with same format");
        }
        qemu::drives::require_images(&scope, storage)?;
    }
    if call.params.flag("delete") && config.is_in_snapshot(kind, disk.volume()) {
        fail!("you can't move a {} with snapshots and delete the source", by_kind(kind, "disk", "volume"));
    }
    Ok((config, disk))
}

async fn move_drive(call: Call) -> Outcome {
    let kind = GuestKind::Qemu;
    let _flock = call.lock_config(kind, call.vmid()).await?;
    let (config, drive) = check_move(&call, kind)?;
    if config.is_in_snapshot(kind, drive.volume()) {
        call.log("moving disk with snapshots, snapshots will not be moved!");
    }
    call.log(format!("create full clone of drive {} ({})", drive.key, drive.volume()));
    copy_and_switch(&call, kind, drive).await.map_err(|refusal| refusal.after("storage migration failed:"))
}

async fn copy_and_switch(call: &Call, kind: GuestKind, mut disk: Disk) -> Outcome {
    let (old, storage, owner) = (disk.volume().to_owned(), call.params.text("storage"), call.vmid());
    let mut made = Vec::new();
    let switched = async {
        let mut new = match kind {
            GuestKind::Lxc => lxc::mounts::copy(call, &old, storage, owner, &mut made).await?,
            GuestKind::Qemu => {
                let to = qemu::drives::Destination { storage, owner, format: call.params.get("format") };
                qemu::drives::copy(call, &old, to, disk.is_cloud_init(), &mut made).await?
            }
        };
        let mut scope = call.scope();
        let content = scope.content(&call.node, &old);
        scope.set_content(&call.node, &new, content);
        let mut config = scope.config(kind, owner)?;
        if config.is_template() && !disk.is_cdrom() && scope.can_become_base(&new) {
            new = scope.make_base(&new)?;
        }
        disk.set_volume(&new);
        if kind == GuestKind::Qemu {
            disk.properties.remove("format");
            disk.set_size(scope.volume_size(&new)?);
        }
        config.set(&disk.key, if is_unused_key(&disk.key) { new } else { disk.print() });
        if !call.params.flag("delete") {
            config.add_unused(&old)?;
        }
        call.commit();
        scope.write_config(kind, owner, &config)
    };
    if let Err(refusal) = switched.await {
        call.discard(&made).await;
        return Err(refusal);
    }
    if call.params.flag("delete") {
        call.discard(&[old]).await;
    }
    Ok(())
}

fn check_handover(call: &Call, kind: GuestKind, target: Vmid) -> Outcome<Disk> {
    let (scope, vmid, (key, target_key)) = (call.scope(), call.vmid(), keys(call, kind));
    let is_vm = kind == GuestKind::Qemu;
    let refuse = |for_vm: &str, for_container: &str| Err(Refusal::failure(if is_vm { for_vm } else { for_container }));
    if [key, target_key].contains(&"rootfs") {
        fail!("Cannot move to/from 'rootfs'");
    }
    if !is_vm && is_unused_key(key) && !is_unused_key(target_key) {
        fail!("Moving an unused volume to a used one is not possible");
    }
    let Some(giver) = scope.guests.get(&vmid) else { fail!("could not find {} {vmid}", noun(kind)) };
    let Some(taker) = scope.guests.get(&target) else {
        fail!("could not find {} {target}", by_kind(kind, "target VM", "CT"))
    };
    if giver.node != taker.node {
        fail!(
            "Both {} need to be on the same node ({} != {})",
            by_kind(kind, "VMs", "containers"),
            giver.node,
            taker.node
        );
    }
    let (from, to) = (&scope.guest(kind, vmid)?.config, &scope.guest(kind, target)?.config);
    from.require_unlocked(kind).and(to.require_unlocked(kind))?;
    if from.is_template() || to.is_template() {
        return refuse("Can't move disks from or to template VMs", "Can't move volumes from or to template CT");
    }
    for (id, config, digest) in [(vmid, from, "digest"), (target, to, "target-digest")] {
        let context = format!("{} {id}:", by_kind(kind, "VM", "Container"));
        config.require_digest(GuestKind::Lxc, call.params.given(digest)).map_err(|refusal| refusal.after(&context))?;
    }
    let owner = by_kind(kind, "VM", "container");
    let Some(text) = from.get(key) else {
        fail!("{} '{key}' for {owner} '{vmid}' does not exist", by_kind(kind, "Disk", "volume"))
    };
    if to.has(target_key) {
        fail!("Target {} key '{target_key}' is already in use for {owner} '{target}'", by_kind(kind, "disk", "volume"));
    }
    let disk = Disk::parse(kind, key, text)?;
    if disk.is_removable() {
        fail!("CD drive contents can't be moved to another VM");
    }
    if disk.storage().is_none() {
        let unmanaged = format!("Volume '{}' not managed by PVE", disk.volume());
        return refuse(&unmanaged, "Storage does not support moving of this disk to another container");
    }
    if from.is_in_snapshot(kind, disk.volume()) {
        return refuse(
            "Can't move disk used by a snapshot to another VM",
            "Cannot move volume used by a snapshot to another container",
        );
    }
    if scope.is_running(kind, vmid) && !is_unused_key(key) {
        return refuse(
            "Cannot move disk to another VM while the source VM is running - detach first",
            "Cannot move in-use volume while the source CT is running - detach or shutdown first",
        );
    }
    Disk::parse(kind, target_key, if is_unused_key(target_key) { disk.volume() } else { text })
        .map_err(|refusal| refusal.after("failed to parse source disk for target disk format -"))
}

async fn hand_over(call: Call, kind: GuestKind, target: Vmid) -> Outcome {
    let vmid = call.vmid();
    let _giver_flock = call.lock_config(kind, vmid).await?;
    let _taker_flock = if target == vmid { None } else { Some(call.lock_config(kind, target).await?) };
    let mut disk = check_handover(&call, kind, target)?;
    call.work(RENAME_TIME).await?;
    let (key, target_key) = keys(&call, kind);
    let mut taker = {
        let mut scope = call.scope();
        let volume = renaming::hand_over(&mut scope, disk.volume(), target)?;
        call.commit();
        scope.edit_config(kind, vmid, |config| {
            config.remove(key);
            let mut order = config.boot_order();
            if order.iter().any(|device| device == key) {
                order.retain(|device| device != key);
                config.set("boot", options::print_boot_order(&order));
            }
        })?;
        if is_unused_key(target_key) {
            return scope.edit_config(kind, target, |config| config.set(target_key, volume));
        }
        disk.set_volume(&volume);
        disk.set_size(scope.volume_size(&volume)?);
        scope.config(kind, target)?
    };
    taker.stage(target_key, disk.print());
    let call = super::errand::acting_on(&call, target)?;
    let is_running = call.scope().is_running(kind, target);
    let failures = match kind {
        GuestKind::Lxc => lxc::pending::apply(&call, &mut taker, is_running, |key| key == target_key).await,
        GuestKind::Qemu if is_running => qemu::pending::hot_plug(&call, &mut taker, |key| key == target_key).await,
        GuestKind::Qemu => qemu::pending::apply(&call, &mut taker).await,
    };
    call.scope().write_config(kind, target, &taker).and(Refusal::unless_empty(failures))
}
