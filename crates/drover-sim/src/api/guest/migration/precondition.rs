//! What a client can learn before it migrates a guest.

use drover_schema::{GuestKind, Release};
use serde_json::{Map, Value, json};

use super::blockers::{self, Device, LocalVolume};
use crate::api::guest::features;
use crate::api::{ha, object, qemu};
use crate::call::Call;
use crate::cluster::Config;
use crate::disk::{Disk, is_unused_key};
use crate::refusal::Outcome;
use crate::scope::Scope;

/// Local disks and unmapped devices rule no node out. A VM's answer has an entry in `not_allowed_nodes` for every
/// other node, which is empty for those that are allowed.
pub(super) async fn report(call: Call, kind: GuestKind) -> Outcome<Value> {
    let (scope, vmid, is_vm) = (call.scope(), call.vmid(), kind == GuestKind::Qemu);
    let config = scope.config(kind, vmid)?;
    config.require_unlocked(kind)?;
    let (is_running, sid) = (scope.is_running(kind, vmid), crate::cluster::ha::service_id(kind, vmid));
    let devices = if is_vm { blockers::devices(&scope, &config)? } else { Vec::new() };
    let (mut allowed, mut not_allowed) = (Vec::new(), Map::new());
    for node in scope.nodes.keys().filter(|node| **node != call.node) {
        let storages = if is_vm { features::missing_storages(&scope, kind, &config, node) } else { Vec::new() };
        let rivals = ha::blocking_resources(&scope, &sid, node);
        let missing = blockers::missing_on(&devices, node);
        if storages.is_empty() && missing.is_empty() && rivals.is_empty() {
            allowed.push(node);
        }
        if is_vm || !rivals.is_empty() {
            let reasons = json!({
                "unavailable_storages": (!storages.is_empty()).then_some(storages),
                "unavailable-resources": (!missing.is_empty()).then_some(missing),
                "blocking-ha-resources": (!rivals.is_empty()).then_some(rivals),
            });
            not_allowed.insert(node.clone(), object([reasons]));
        }
    }
    let has_rules = call.since(Release::V9) && scope.ha.manages(kind, vmid);
    let common = json!({
        "running": u8::from(is_running),
        "dependent-ha-resources": has_rules.then(|| scope.ha.bound_to(&sid, "positive")),
    });
    if !is_vm {
        return Ok(object([common, json!({ "allowed-nodes": allowed, "not-allowed-nodes": not_allowed })]));
    }
    let nodes = json!({ "allowed_nodes": allowed, "not_allowed_nodes": not_allowed });
    Ok(object([common, nodes, ties(&scope, &config, devices, is_running)]))
}

fn ties(scope: &Scope<'_>, config: &Config, devices: Vec<Device<'_>>, is_running: bool) -> Value {
    let mut local = if is_running { qemu::memory::blockers(config) } else { Vec::new() };
    let mut mapped = Map::new();
    for Device { key, mapping } in devices {
        let migrates_live = mapping.as_ref().is_some_and(|(_, mapping)| mapping.migrates_live());
        if mapping.is_none() || (is_running && !migrates_live) || !key.starts_with("hostpci") {
            local.push(key.to_owned());
        }
        let info = |(id, _)| object([json!({ "name": id, "live-migration": migrates_live.then_some(1) })]);
        mapped.extend(mapping.map(|mapping| (key.to_owned(), info(mapping))));
    }
    let disks = blockers::local_volumes(scope, GuestKind::Qemu, config);
    json!({
        "local_disks": disks.iter().map(|volume| disk_row(config, volume)).collect::<Value>(),
        "local_resources": local,
        "mapped-resources": mapped.keys().collect::<Vec<_>>(),
        "mapped-resource-info": mapped,
        "has-dbus-vmstate": (scope.release >= Release::V9).then_some(1),
    })
}

fn disk_row(config: &Config, volume: &LocalVolume) -> Value {
    let (disk, id) = (volume.disk.as_ref(), &volume.id);
    let holds = |test: fn(&Disk) -> bool| u8::from(disk.is_some_and(test));
    let is_state = [config].into_iter().chain(config.snapshots.values()).any(|it| it.get("vmstate") == Some(id));
    object([json!({
        "volid": id,
        "drivename": disk.map(|disk| &disk.key),
        "size": disk.and_then(Disk::size),
        "cdrom": holds(Disk::is_cdrom),
        "is_cloudinit": holds(Disk::is_cloud_init),
        "is_tpmstate": holds(|disk| disk.key == "tpmstate0"),
        "is_attached": u8::from(volume.is_attached),
        "is_unused": u8::from(config.values.iter().any(|(key, text)| is_unused_key(key) && text == id)),
        "is_vmstate": u8::from(is_state),
        "replicate": u8::from(disk.is_none_or(|disk| disk.get("replicate") != Some("0"))),
        "shared": 0,
    })])
}
