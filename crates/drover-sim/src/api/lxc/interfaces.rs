//! A running container's network interfaces.

use serde_json::{Value, json};

use super::KIND;
use crate::api::guest::{self, addresses};
use crate::api::object;
use crate::call::Call;
use crate::refusal::Outcome;
use crate::route::Route;

pub(super) fn route() -> Route {
    Route::new("GET", &guest::path(KIND, "interfaces"), interfaces).needs("/vms/{vmid}", &["VM.Audit"])
}

/// Null for a container that is stopped, and for one that does not exist.
async fn interfaces(call: Call) -> Outcome<Value> {
    let scope = call.scope();
    let running = scope.guest(KIND, call.vmid()).ok().filter(|guest| guest.running_since.is_some());
    let Some(guest) = running else { return Ok(Value::Null) };
    let rows = addresses::interfaces(call.vmid(), guest).into_iter().map(|interface| {
        let (mut all, mut last_of_family) = (Vec::new(), Vec::new());
        for (address, prefix) in interface.addresses {
            let family = if address.is_ipv4() { "inet" } else { "inet6" };
            all.push(json!({ "ip-address-type": family, "ip-address": address, "prefix": prefix }));
            last_of_family.push(json!({ family: format!("{address}/{prefix}") }));
        }
        let mac = interface.mac;
        let row = json!({ "name": interface.name, "hwaddr": mac, "hardware-address": mac, "ip-addresses": all });
        object(last_of_family.into_iter().chain([row]))
    });
    Ok(rows.collect())
}
