//! What only virtual machines do.

mod agent;
mod boot;
mod clone;
mod cloud_init;
mod create;
mod devices;
pub(super) mod drives;
pub(super) mod memory;
pub(super) mod pending;
mod restore;
mod rights;
mod suspend;
mod template;
mod update;
mod values;

use drover_schema::GuestKind;

pub(super) use self::boot::boot;
use crate::route::Route;

const KIND: GuestKind = GuestKind::Qemu;

pub(super) fn routes() -> Vec<Route> {
    let single = [create::route(), clone::route(), template::route()].into_iter();
    single.chain(update::routes()).chain(agent::routes()).chain(cloud_init::routes()).chain(suspend::routes()).collect()
}
