//! What the storages under a guest let it do.

use drover_schema::GuestKind;
use serde_json::{Value, json};

use super::{path, snapshots};
use crate::api::object;
use crate::call::Call;
use crate::cluster::Config;
use crate::disk::Disk;
use crate::params::Param;
use crate::refusal::Outcome;
use crate::route::Route;
use crate::scope::Scope;

#[derive(Clone, Copy)]
pub(crate) enum Feature {
    Snapshot,
    Link { from_snapshot: bool },
    Copy { from_snapshot: bool },
}

impl Feature {
    pub(crate) fn is_offered(self, scope: &Scope<'_>, kind: GuestKind, disk: &Disk) -> bool {
        let volume = disk.volume();
        match self {
            Self::Snapshot => scope.can_snapshot(volume),
            Self::Link { from_snapshot } => {
                // Where a linked clone would be qcow2, a container could not mount it.
                let is_qcow2 = scope.parse_volume(volume).is_ok_and(|(_, storage, _)| storage.supports_format("qcow2"));
                scope.can_link_clone(volume, from_snapshot) && !(is_qcow2 && kind == GuestKind::Lxc)
            }
            Self::Copy { from_snapshot } => !from_snapshot || disk.is_cloud_init() || scope.can_copy_snapshot(volume),
        }
    }

    pub(crate) fn is_offered_by_all(self, scope: &Scope<'_>, kind: GuestKind, config: &Config) -> bool {
        config.disks(kind).iter().all(|disk| disk.is_cdrom() || self.is_offered(scope, kind, disk))
    }
}

/// The storages of a guest's disks that `node` does not have.
pub(super) fn missing_storages(scope: &Scope<'_>, kind: GuestKind, config: &Config, node: &str) -> Vec<String> {
    let mut storages: Vec<String> = config.disks(kind).iter().filter_map(Disk::storage).map(str::to_owned).collect();
    storages.retain(|storage| scope.storage_on(node, storage).is_err());
    storages.sort();
    storages.dedup();
    storages
}

pub(super) fn route(kind: GuestKind) -> Route {
    Route::new("GET", &path(kind, "feature"), move |call| feature(call, kind))
        .params([Param::choice("feature", ["snapshot", "clone", "copy"]).required(), snapshots::name()])
        .needs("/vms/{vmid}", &["VM.Audit"])
}

async fn feature(call: Call, kind: GuestKind) -> Outcome<Value> {
    let scope = call.scope();
    let snapshot = call.params.given("snapname");
    let config = scope.guest(kind, call.vmid())?.config.at(snapshot)?;
    let from_snapshot = snapshot.is_some();
    let feature = match call.params.text("feature") {
        "snapshot" => Feature::Snapshot,
        "clone" => Feature::Link { from_snapshot },
        _ => Feature::Copy { from_snapshot },
    };
    let is_local = |disk: &Disk| scope.parse_volume(disk.volume()).is_ok_and(|(_, storage, _)| !storage.is_shared());
    let is_tied = config.disks(kind).iter().any(is_local);
    let nodes = scope
        .nodes
        .keys()
        .filter(|node| (!is_tied || **node == call.node) && missing_storages(&scope, kind, config, node).is_empty());
    Ok(object([json!({
        "hasFeature": u8::from(feature.is_offered_by_all(&scope, kind, config)),
        "nodes": (kind == GuestKind::Qemu).then(|| nodes.collect::<Vec<_>>()),
    })]))
}
