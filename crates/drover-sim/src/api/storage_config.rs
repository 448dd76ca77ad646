//! The cluster's storage definitions.

use drover_schema::Release;
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use super::object;
use super::storage::READERS;
use crate::call::Call;
use crate::cluster::{Storage, StorageKind};
use crate::params::Param;
use crate::refusal::Outcome;
use crate::route::Route;

const TYPES: &str = "btrfs cephfs cifs dir esxi iscsi iscsidirect lvm lvmthin nfs pbs rbd zfs zfspool";
/// In a range reserved for documentation.
const FILE_SERVER: &str = "198.51.100.250";

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("GET", "/storage", list).params([
            Param::choice("type", TYPES.split(' ').chain(["glusterfs"])).until(Release::V8),
            Param::choice("type", TYPES.split(' ')).since(Release::V9),
        ]),
        Route::new("GET", "/storage/{storage}", read).needs("/storage/{storage}", &["Datastore.Allocate"]),
    ]
}

async fn list(call: Call) -> Outcome<Value> {
    let scope = call.scope();
    let wanted = scope.storages.iter().filter(|(id, storage)| {
        scope.require_any(&format!("/storage/{id}"), READERS).is_ok()
            && call.params.get("type").is_none_or(|wanted| wanted == storage.kind.as_str())
    });
    let digest = digest(scope.storages.keys());
    Ok(wanted.map(|(id, storage)| definition(id, storage, &digest)).collect())
}

async fn read(call: Call) -> Outcome<Value> {
    let (scope, id) = (call.scope(), call.params.text("storage"));
    Ok(definition(id, scope.state.cluster.storage(id)?, &digest(scope.storages.keys())))
}

/// Of the whole file, which no call changes.
fn digest<'a>(ids: impl Iterator<Item = &'a String>) -> String {
    hex::encode(ids.fold(Sha1::new(), Digest::chain_update).finalize())
}

fn definition(id: &str, storage: &Storage, digest: &str) -> Value {
    let common = json!({
        "storage": id,
        "type": storage.kind.as_str(),
        "content": storage.content.join(","),
        "digest": digest,
        "shared": storage.kind.is_shared().then_some(1),
        "path": storage.kind.holds_files().then(|| storage.folder(id)),
        "nodes": (!storage.nodes.is_empty()).then(|| Vec::from_iter(storage.nodes.iter().cloned()).join(",")),
    });
    let own = match storage.kind {
        StorageKind::Nfs => json!({ "server": FILE_SERVER, "export": format!("/srv/{id}") }),
        StorageKind::Cifs => json!({ "server": FILE_SERVER, "share": id }),
        StorageKind::Lvm => json!({ "vgname": "pve" }),
        StorageKind::LvmThin => json!({ "vgname": "pve", "thinpool": "data" }),
        StorageKind::Rbd => json!({ "pool": id }),
        StorageKind::ZfsPool => json!({ "pool": id, "sparse": 1 }),
        StorageKind::Dir | StorageKind::Btrfs | StorageKind::CephFs => Value::Null,
    };
    object([common, own])
}
