//! Starting and stopping, by Proxmox itself or through its HA manager.

use drover_api::{Client, Error, GuestStatus, Request, TaskEnd};
use drover_plan::internal::Place;

use super::{is_passed_to_ha, reach};
use crate::Engine;
use crate::failure::Failure;
use crate::look::{await_tasks, is_worked_on};
use crate::observe::guest_ref;
use crate::patience::Patience;

pub(crate) async fn status(client: &Client, place: &Place) -> Result<GuestStatus, Error> {
    client.status(&guest_ref(place)).await
}

/// The same, but it is a failure if the HA manager has given up on the guest.
pub(super) async fn sound_status(client: &Client, place: &Place) -> Result<GuestStatus, Failure> {
    Some(status(client, place).await?).filter(|status| !status.is_given_up()).ok_or_else(|| given_up(place))
}

fn given_up(place: &Place) -> Failure {
    Failure::Own(format!(
        "HA has given up on it: its tasks say why; once that is mended, \
         `ha-manager set {} --state disabled` clears this",
        place.service_id()
    ))
}

/// Runs a request that is passed to the HA manager if that looks after the guest.
pub(super) async fn ask(client: &Client, place: &Place, request: &Request) -> Result<TaskEnd, Failure> {
    match reach(client, request).await {
        Err(error) if error.is_of_ha_error_state() => Err(given_up(place)),
        end => Ok(end?),
    }
}

pub(crate) async fn switch(
    engine: &Engine,
    place: &Place,
    request: Request,
    to_running: bool,
) -> Result<Vec<String>, Failure> {
    let end = ask(&engine.client, place, &request).await?;
    if is_passed_to_ha(&end) {
        let is_done = async || {
            let status = sound_status(&engine.client, place).await?;
            Ok(status.is_running() == to_running && !status.is_in_flux())
        };
        await_ha(engine, place, is_done).await?;
    }
    Ok(end.warnings)
}

/// Waits for what the HA manager has been told to do.
pub(super) async fn await_ha(
    engine: &Engine,
    place: &Place,
    is_done: impl AsyncFn() -> Result<bool, Failure>,
) -> Result<(), Failure> {
    let mut patience = Patience::new(engine.patience);
    while !is_done().await? {
        if patience.is_half_spent() && is_worked_on(&engine.client, place, false).await {
            patience.renew();
        }
        if !patience.allows_another().await {
            return Err(Failure::Own(
                "the HA manager has been told, and has not done it; see `ha-manager status`".to_owned(),
            ));
        }
    }
    Ok(())
}

/// Lets whatever is at work on the guest end, and says whether it runs then.
pub(crate) async fn settle(engine: &Engine, place: &Place) -> Result<bool, Error> {
    let mut patience = Patience::new(engine.patience);
    loop {
        await_tasks(&engine.client, place).await;
        let status = status(&engine.client, place).await?;
        if !status.is_in_flux() || !patience.allows_another().await {
            return Ok(status.is_running());
        }
    }
}
