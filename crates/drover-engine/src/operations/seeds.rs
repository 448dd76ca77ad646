//! Seed images on a node's storages.

use drover_api::{Client, Error, ErrorKind, Upload};
use drover_plan::internal::{Place, Seed};

use crate::failure::Failure;
use crate::iso;
use crate::observe::{guest_ref, storage};

pub(super) async fn upload(client: &Client, node: &str, storage: &str, seed: &Seed) -> Result<Vec<String>, Failure> {
    let image = iso::image(seed).map_err(|cause| Failure::Own(format!("its seed image could not be made: {cause}")))?;
    Ok(client.upload(&Upload::of_bytes(node, storage, "iso", &seed.name, image), &|_, _| {}).await?.warnings)
}

/// Gives a warning for each seed that has to stay.
pub(super) async fn sweep(
    client: &Client,
    place: &Place,
    kept: &[String],
    is_final: bool,
) -> Result<Vec<String>, Error> {
    let storages = client.storages(&place.node).await?.into_iter().map(storage);
    let mut seeds = Vec::new();
    for storage in storages.filter(|it| it.is_usable && it.content.iter().any(|content| content == "iso")) {
        match client.volumes(&place.node, &storage.id, "iso").await {
            Ok(rows) => seeds.extend(rows.into_iter().map(|row| row.volid)),
            Err(error) if error.kind().is_transient() => return Err(error),
            Err(_) => {}
        }
    }
    seeds.retain(|volume| Seed::owner(volume) == Some(place.vmid) && !kept.contains(volume));
    // After a rollback the guest could not start without the seed that it had then.
    if !is_final && !seeds.is_empty() && !client.snapshot_rows(&guest_ref(place)).await?.is_empty() {
        return Ok(Vec::new());
    }
    let mut warnings = Vec::new();
    for volume in seeds {
        match client.delete_volume(&place.node, &volume).await {
            Err(error) if error.kind() == ErrorKind::Forbidden => {
                warnings.push(format!("{volume} is left on {}, and can be deleted: {}", place.node, error.message()));
            }
            outcome => outcome?,
        }
    }
    Ok(warnings)
}
