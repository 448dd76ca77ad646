//! High availability. A call only changes its config or queues a command; the manager acts in a later round.

mod groups;
mod manager;
mod placement;
mod requests;
mod resources;
mod rules;
mod sections;
mod status;

pub(super) use self::manager::{wake, wake_all};
pub(super) use self::placement::blocking_resources;
pub(super) use self::requests::{enrol, request_migration, request_start, request_stop};
pub(super) use self::status::guest_status;
use crate::route::Route;

pub(super) fn routes() -> Vec<Route> {
    let routes = [groups::routes(), resources::routes(), rules::routes(), status::routes()].into_iter().flatten();
    let guarded = |route: Route| match route.method {
        "GET" => route.needs("/", &["Sys.Audit"]),
        _ => route.needs("/", &["Sys.Console"]),
    };
    routes.map(guarded).collect()
}
