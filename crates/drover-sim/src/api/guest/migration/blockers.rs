//! What ties a guest to its node.

use std::collections::BTreeMap;

use drover_schema::GuestKind;

use super::log;
use super::transfer::StorageMap;
use crate::api::guest::by_kind;
use crate::api::qemu;
use crate::call::Call;
use crate::cluster::{Config, Mapping, MappingKind, StorageKind, noun};
use crate::disk::{self, Disk};
use crate::options;
use crate::refusal::{Outcome, fail};
use crate::scope::Scope;

/// A volume, a path or a drive that only this node has.
pub(super) struct LocalVolume {
    pub(super) id: String,
    /// The drive or mount point that has it now, or else one that names it.
    pub(super) disk: Option<Disk>,
    pub(super) is_attached: bool,
    pub(super) is_in_snapshot: bool,
}

impl LocalVolume {
    /// Whether a running VM writes to it. TPM state and the cloud-init image are sent as if it were stopped.
    pub(super) fn is_in_use(&self) -> bool {
        self.is_attached && self.disk.as_ref().is_some_and(|disk| !disk.is_cdrom() && disk.key != "tpmstate0")
    }
}

pub(super) fn local_volumes(scope: &Scope<'_>, kind: GuestKind, config: &Config) -> Vec<LocalVolume> {
    let by_volume = |disk: Disk| (disk.volume().to_owned(), disk);
    let attached: BTreeMap<String, Disk> = config.disks(kind).into_iter().map(by_volume).collect();
    let in_snapshots: BTreeMap<String, Disk> =
        config.snapshots.values().flat_map(|snapshot| snapshot.disks(kind)).map(by_volume).collect();
    let volumes = config.volumes(kind).into_iter().map(|id| LocalVolume {
        disk: attached.get(&id).or(in_snapshots.get(&id)).cloned(),
        is_attached: attached.contains_key(&id),
        is_in_snapshot: in_snapshots.contains_key(&id),
        id,
    });
    let is_local = |volume: &LocalVolume| match scope.parse_volume(&volume.id) {
        Ok((_, storage, _)) => !storage.is_shared(),
        Err(_) => volume.id != "none" && volume.disk.as_ref().is_some_and(|disk| disk.get("shared") != Some("1")),
    };
    volumes.filter(is_local).collect()
}

/// One of the node's devices or directories that a VM uses.
pub(super) struct Device<'a> {
    pub(super) key: &'a str,
    /// With its id.
    pub(super) mapping: Option<(String, &'a Mapping)>,
}

pub(super) fn devices<'a>(scope: &'a Scope<'_>, config: &'a Config) -> Outcome<Vec<Device<'a>>> {
    let mut devices = Vec::new();
    for (key, text) in &config.values {
        let property = |name| options::properties(GuestKind::Qemu, key, Some(text)).get(name).map(str::to_owned);
        let named = match options::family(key).as_str() {
            "usb#" if property("host").is_some_and(|host| host.eq_ignore_ascii_case("spice")) => continue,
            "serial#" if text == "socket" => continue,
            "usb#" => property("mapping").zip(Some(MappingKind::Usb)),
            "hostpci#" => property("mapping").zip(Some(MappingKind::Pci)),
            "virtiofs#" => property("dirid").zip(Some(MappingKind::Dir)),
            "serial#" | "parallel#" | "ivshmem" => None,
            _ => continue,
        };
        let mapping = named.map(|(id, kind)| match scope.mapping(kind, &id) {
            Some(mapping) => Ok((id, mapping)),
            // Proxmox does not expect an unknown mapping here, so this is Perl's own complaint.
            None => fail!("Can't use an undefined value as an ARRAY reference"),
        });
        devices.push(Device { key, mapping: mapping.transpose()? });
    }
    Ok(devices)
}

/// The keys of those whose mapping leaves `node` out.
pub(super) fn missing_on<'a>(devices: &[Device<'a>], node: &str) -> Vec<&'a str> {
    let is_missing =
        |device: &&Device<'_>| device.mapping.as_ref().is_some_and(|(_, it)| it.entries_on(node).is_empty());
    devices.iter().filter(is_missing).map(|device| device.key).collect()
}

/// The checks that come before the guest is locked or stopped.
pub(super) fn check_guest(call: &Call, kind: GuestKind, config: &Config, is_running: bool) -> Outcome {
    config.require_unlocked(kind)?;
    match kind {
        GuestKind::Qemu => check_devices(call, config, is_running)?,
        GuestKind::Lxc if is_running && call.params.flag("online") => {
            fail!("lxc live migration is currently not implemented")
        }
        GuestKind::Lxc if is_running && !call.params.flag("restart") => {
            fail!("running container can only be migrated in restart mode")
        }
        GuestKind::Lxc => {
            let is_tied = |mount: &Disk| mount.storage().is_none() && mount.get("shared") != Some("1");
            if let Some(mount) = config.disks(kind).into_iter().find(is_tied) {
                fail!("cannot migrate local {} mount point '{}'", mount.get("type").unwrap_or_default(), mount.key);
            }
        }
    }
    let (scope, map, target) = (call.scope(), StorageMap::of(call, kind)?, call.params.text("target"));
    for volume in config.volumes(kind) {
        let Ok((storage, storage_kind, name)) = scope.parse_volume(&volume) else { continue };
        let storage = if storage_kind.is_shared() { storage } else { map.target(storage) };
        let content = by_kind(kind, name.content, "rootdir");
        if !scope.storage_on(target, storage)?.allows(content) {
            fail!("{volume}: content type '{content}' is not available on storage '{storage}'");
        }
    }
    if !scope.require_node(target)?.is_online() {
        fail!("Can't connect to destination address using public key");
    }
    Ok(())
}

fn check_devices(call: &Call, config: &Config, is_running: bool) -> Outcome {
    if is_running && !call.params.flag("online") {
        fail!("can't migrate running VM without --online");
    }
    let (mut unmapped, mut mapped) = (if is_running { qemu::memory::blockers(config) } else { Vec::new() }, Vec::new());
    let (scope, target) = (call.scope(), call.params.text("target"));
    let devices = devices(&scope, config)?;
    for Device { key, mapping } in &devices {
        match mapping {
            Some((_, mapping)) if mapping.migrates_live() => {}
            Some((id, _)) => mapped.push(format!("{key}:{id}")),
            None => unmapped.push((*key).to_owned()),
        }
    }
    if !unmapped.is_empty() && (is_running || !call.params.flag("force")) {
        fail!("can't migrate VM which uses local devices: {}", unmapped.join(", "));
    }
    let missing = missing_on(&devices, target);
    if !missing.is_empty() {
        fail!("can't migrate to '{target}': missing mapped devices {}", missing.join(", "));
    }
    if !mapped.is_empty() && is_running {
        fail!("can't live migrate running VM which uses following mapped devices: {}", mapped.join(", "));
    }
    Ok(())
}

/// The local volumes, if all of them can be sent. The reason against each one is logged.
pub(super) fn movable_volumes(
    call: &Call,
    kind: GuestKind,
    config: &Config,
    is_live: bool,
) -> Outcome<Vec<LocalVolume>> {
    let scope = call.scope();
    let volumes = local_volumes(&scope, kind, config);
    let mut is_blocked = false;
    for volume in &volumes {
        let noun = by_kind(kind, "disk", "volume");
        log(call, &format!("found local {noun} '{}'", volume.id));
        if let Err(reason) = check_volume(call, &scope, kind, volume, is_live) {
            log(call, &format!("can't migrate local {noun} '{}': {reason}", volume.id));
            is_blocked = true;
        }
    }
    if is_blocked {
        fail!(
            "{}can't migrate {} - check log",
            by_kind(kind, "Problem found while scanning volumes - ", ""),
            noun(kind)
        );
    }
    Ok(volumes)
}

fn check_volume(call: &Call, scope: &Scope<'_>, kind: GuestKind, volume: &LocalVolume, is_live: bool) -> Outcome {
    let Ok((_, storage, name)) = scope.parse_volume(&volume.id) else {
        fail!("{}", if volume.id == "cdrom" { "can't migrate local cdrom drive" } else { "local file/device" })
    };
    scope.volume_size(&volume.id)?;
    if volume.disk.as_ref().is_some_and(Disk::is_removable) {
        fail!("local cdrom image");
    }
    if let Some(owner) = disk::owner(&volume.id).filter(|owner| *owner != call.vmid()) {
        fail!("owned by other {}{owner})", by_kind(kind, "VM (owner = VM ", "guest (owner = "));
    }
    if volume.is_in_snapshot && !volume.disk.as_ref().is_some_and(Disk::is_cloud_init) {
        if is_live {
            fail!("online storage migration not possible if non-replicated snapshot exists");
        }
        if !matches!(storage, StorageKind::ZfsPool | StorageKind::Btrfs) && name.format() != "qcow2" {
            fail!("non-migratable snapshot exists");
        }
    }
    if scope.has_linked_clones(&call.node, &volume.id) {
        fail!("referenced by linked clone(s)");
    }
    if let Some(base) = name.base {
        fail!("can't migrate '{}' as it's a clone of '{base}'", volume.id);
    }
    if is_live && volume.is_in_use() && !call.params.flag("with-local-disks") {
        fail!("can't live migrate attached local disks without with-local-disks option");
    }
    Ok(())
}
