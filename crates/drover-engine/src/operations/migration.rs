//! Moving a guest to another node.

use drover_api::Method;
use drover_plan::internal::{Journey, Place};
use drover_schema::GuestKind;

use super::is_passed_to_ha;
use super::power::{ask, await_ha, sound_status};
use crate::Engine;
use crate::failure::Failure;
use crate::observe::guest_ref;

pub(super) async fn migrate(
    engine: &Engine,
    place: &Place,
    journey: &Journey,
    is_running: bool,
) -> Result<Vec<String>, Failure> {
    let client = &engine.client;
    let (while_running, storages): (&[&str], _) = match place.kind {
        GuestKind::Qemu => (&["online", "with-local-disks"], "targetstorage"),
        GuestKind::Lxc => (&["restart"], "target-storage"),
    };
    let pairs: Vec<String> = journey.storages.iter().map(|(from, to)| format!("{from}:{to}")).collect();
    let request = guest_ref(place).request(Method::Post, &["migrate"]).with("target", &journey.node);
    let request = request.with_all(while_running.iter().filter(|_| is_running).map(|switch| (*switch, 1)));
    let end = ask(client, place, &request.with_all((!pairs.is_empty()).then(|| (storages, pairs.join(","))))).await?;
    if is_passed_to_ha(&end) {
        let has_arrived = async || {
            let row = client.resources().await?.guests.into_iter().find(|row| row.vmid == place.vmid);
            let Some(there) =
                row.filter(|row| row.node == journey.node).map(|row| Place { node: row.node, ..place.clone() })
            else {
                return Ok(false);
            };
            let status = sound_status(client, &there).await?;
            Ok(!status.is_in_flux() && status.is_running() == is_running)
        };
        await_ha(engine, place, has_arrived).await?;
    }
    Ok(end.warnings)
}
