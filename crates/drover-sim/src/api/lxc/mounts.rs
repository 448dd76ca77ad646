//! Making the volumes of a container.

use crate::call::Call;
use crate::cluster::{MIB, Vmid};
use crate::disk::Disk;
use crate::refusal::{Outcome, fail};
use crate::volumes::NewVolume;

/// As opposed to a directory or a device of the node.
pub(super) fn is_volume(mount: &Disk) -> bool {
    mount.get("type") == Some("volume")
}

pub(super) async fn allocate(
    call: &Call,
    storage: &str,
    owner: Vmid,
    size: u64,
    made: &mut Vec<String>,
) -> Outcome<String> {
    let format = {
        let scope = call.scope();
        let found = scope.storage(storage)?;
        if !found.allows("rootdir") {
            fail!("content type 'rootdir' is not available or configured on storage '{storage}'");
        }
        scope.container_format(storage, size)
    };
    call.allocate(NewVolume { storage, owner, format, size, is_cloud_init: false }, made).await
}

/// Turns `storage:size` into a new volume, and leaves any other mount as it is.
pub(super) async fn create(call: &Call, mount: &mut Disk, made: &mut Vec<String>) -> Outcome {
    let Some((storage, size)) = mount.to_allocate() else { return Ok(()) };
    let size = size / MIB * MIB;
    let volume = allocate(call, storage, call.vmid(), size, made).await?;
    mount.set_volume(&volume);
    mount.set_size(size);
    Ok(())
}

pub(crate) async fn copy(
    call: &Call,
    from: &str,
    storage: &str,
    owner: Vmid,
    made: &mut Vec<String>,
) -> Outcome<String> {
    let size = call.scope().volume_size(from)?;
    let volume = allocate(call, storage, owner, size, made).await?;
    call.copy_data(from, &volume).await.map(|()| volume)
}
