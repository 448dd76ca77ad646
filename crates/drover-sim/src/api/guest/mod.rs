//! What virtual machines and containers do alike.

pub(super) mod checks;
mod destroy;
pub(super) mod edit;
pub(super) mod making;
mod power;
mod read;
mod resize;
pub(super) mod rights;

use drover_schema::GuestKind;

use crate::params::Param;
use crate::route::Route;

pub(super) fn routes(kind: GuestKind) -> Vec<Route> {
    [read::routes(kind), power::routes(kind), vec![resize::route(kind), destroy::route(kind)]]
        .into_iter()
        .flatten()
        .collect()
}

/// The path of one guest, followed by `rest`.
pub(super) fn path(kind: GuestKind, rest: &str) -> String {
    format!("/nodes/{{node}}/{kind}/{{vmid}}/{rest}")
}

pub(super) fn skiplock() -> Param {
    Param::boolean("skiplock").root_only()
}

pub(super) fn digest() -> Param {
    Param::text("digest").length(0, 40)
}
