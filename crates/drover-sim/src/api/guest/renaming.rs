//! Giving a volume another name, and so perhaps another owner.

use crate::cluster::Vmid;
use crate::refusal::{Outcome, fail};
use crate::scope::Scope;

/// The id that a volume would have under a stem such as `vm-100-disk-0`.
pub(crate) fn id_with_stem(scope: &Scope<'_>, volume: &str, owner: Vmid, stem: &str) -> Outcome<String> {
    let (storage, _, name) = scope.parse_volume(volume)?;
    Ok(format!("{storage}:{}", scope.storage(storage)?.volume_name(owner, stem, name.format())))
}

/// Moves a volume to `id`, which is on the same storage.
pub(crate) fn rename(scope: &mut Scope<'_>, volume: &str, id: &str) -> Outcome {
    let node = scope.node;
    let (storage, name) = id.split_once(':').unwrap_or_default();
    let Some(data) = scope.remove_volume(node, volume) else { fail!("volume '{volume}' does not exist") };
    scope.storage_mut(storage)?.volumes_mut(node).insert(name.to_owned(), data);
    Ok(())
}

/// Makes a volume the next disk of `owner`, and returns its new id.
pub(crate) fn hand_over(scope: &mut Scope<'_>, volume: &str, owner: Vmid) -> Outcome<String> {
    let (storage, _, name) = scope.parse_volume(volume)?;
    let base = name.base.map(|base| format!("{base}/")).unwrap_or_default();
    let id = format!("{storage}:{base}{}", scope.storage(storage)?.next_volume_name(scope.node, owner, name.format()));
    rename(scope, volume, &id).map(|()| id)
}
