//! The API's handlers, by subject. Each module declares its own routes.

mod access;
mod acl;
mod cluster;
mod credentials;
mod download;
mod groups;
mod guest;
mod ha;
mod lxc;
pub(crate) mod mappings;
mod nodes;
mod pools;
mod qemu;
mod resources;
mod storage;
mod storage_config;
mod tasks;
mod upload;
mod users;

use drover_schema::GuestKind;
use serde_json::Value;

use crate::cluster::MappingKind;
use crate::route::Route;

pub(crate) fn routes() -> Vec<Route> {
    let subjects = [
        access::routes(),
        acl::routes(),
        cluster::routes(),
        credentials::routes(),
        groups::routes(),
        download::routes(),
        guest::routes(GuestKind::Lxc),
        guest::routes(GuestKind::Qemu),
        ha::routes(),
        lxc::routes(),
        nodes::routes(),
        pools::routes(),
        qemu::routes(),
        resources::routes(),
        storage::routes(),
        storage_config::routes(),
        tasks::routes(),
        upload::routes(),
        users::routes(),
    ];
    subjects.into_iter().chain(MappingKind::ALL.map(mappings::routes)).flatten().collect()
}

/// One object with the fields of all these. Proxmox leaves out what it has no value for, so nulls are dropped.
fn object(parts: impl IntoIterator<Item = Value>) -> Value {
    let fields =
        parts.into_iter().filter_map(|part| if let Value::Object(fields) = part { Some(fields) } else { None });
    Value::Object(fields.flatten().filter(|(_, value)| !value.is_null()).collect())
}
