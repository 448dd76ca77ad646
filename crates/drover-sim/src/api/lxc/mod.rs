//! What only containers do.

mod boot;
mod clone;
mod create;
mod interfaces;
pub(super) mod mounts;
pub(super) mod pending;
mod restore;
mod rights;
mod template;
mod update;

use drover_schema::GuestKind;

pub(super) use self::boot::boot;
use crate::route::Route;

const KIND: GuestKind = GuestKind::Lxc;

pub(super) fn routes() -> Vec<Route> {
    vec![create::route(), clone::route(), interfaces::route(), template::route(), update::route()]
}
