//! What virtual machines and containers do alike.

pub(super) mod addresses;
pub(super) mod backup;
mod backup_notes;
pub(super) mod checks;
pub(super) mod date;
mod destroy;
pub(super) mod edit;
pub(super) mod errand;
pub(super) mod features;
pub(super) mod locking;
pub(super) mod making;
pub(super) mod migration;
mod moving;
pub(super) mod power;
mod read;
pub(super) mod renaming;
mod resize;
pub(super) mod rights;
pub(super) mod snapshots;

use drover_schema::GuestKind;

use crate::params::Param;
use crate::route::Route;

pub(super) fn routes(kind: GuestKind) -> Vec<Route> {
    let single = vec![destroy::route(kind), features::route(kind), moving::route(kind), resize::route(kind)];
    let backups = if kind == GuestKind::Qemu { backup::routes() } else { Vec::new() };
    [read::routes(kind), power::routes(kind), snapshots::routes(kind), migration::routes(kind).into(), single, backups]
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

fn bandwidth_limit(kind: GuestKind) -> Param {
    if kind == GuestKind::Qemu { Param::integer("bwlimit") } else { Param::number("bwlimit") }.min(0)
}

pub(super) fn disk_keys(kind: GuestKind) -> impl Iterator<Item = String> {
    let keys =
        drover_schema::options(kind).filter(|option| option.is_volume()).flat_map(|option| match option.slots() {
            Some(slots) => (0..slots).map(|slot| format!("{}{slot}", option.name())).collect(),
            None => vec![option.name().to_owned()],
        });
    keys.filter(move |key| crate::disk::is_disk_key(kind, key))
}

pub(super) fn by_kind(kind: GuestKind, for_vm: &'static str, for_container: &'static str) -> &'static str {
    if kind == GuestKind::Qemu { for_vm } else { for_container }
}
