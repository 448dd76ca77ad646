//! What only virtual machines do.

mod boot;
mod clone;
mod create;
mod drives;
mod pending;
mod rights;
mod template;
mod update;
mod values;

use drover_schema::GuestKind;

pub(super) use self::boot::boot;
use crate::route::Route;

const KIND: GuestKind = GuestKind::Qemu;

pub(super) fn routes() -> Vec<Route> {
    [create::route(), clone::route(), template::route()].into_iter().chain(update::routes()).collect()
}
