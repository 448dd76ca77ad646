//! The addresses that a guest reports. An apply waits for them, and a refresh only asks.

use std::net::IpAddr;
use std::time::Duration;

use drover_api::Interface;
use drover_engine::inventory::{self, Guest};
use drover_schema::GuestKind;

use super::seen::Seen;
use crate::call::Call;
use crate::problem::{Outcome, Problem};
use crate::value::Value;

const CONTAINER_WAIT: Duration = Duration::from_secs(10);
/// Proxmox takes 3 s to say that an agent is silent, and serves only three such requests a node at once.
const LONGEST_REFRESH: Duration = Duration::from_secs(2);
pub(super) const RESULTS: [&str; 6] =
    ["ipv4_addresses", "ipv6_addresses", "network_interface_names", "mac_addresses", "ipv4", "ipv6"];

pub(super) fn agent_timeout(guest: &Value) -> Outcome<Duration> {
    let text = Some(guest.text("agent.timeout")).filter(|it| !it.is_empty()).unwrap_or("15m");
    humantime::parse_duration(text).map_err(|_| {
        Problem::error("Invalid value for `timeout`", "Write a time such as 90s or 15m.").at("agent.0.timeout")
    })
}

pub(super) async fn add(call: &Call<'_>, guest: &Guest, seen: &Seen, waits: bool, state: &mut Value) -> Outcome {
    let (is_vm, macs) = (guest.kind == GuestKind::Qemu, seen.macs());
    let wish = state.get(if is_vm { "agent.wait_for_ip" } else { "wait_for_ip" }).clone();
    let has_agent = seen.get("agent.enabled").and_then(|it| drover_plan::internal::boolean(&it)) == Some(true);
    let is_asked =
        guest.status == "running" && if is_vm { has_agent && !wish.is_on("disabled") } else { !macs.is_empty() };
    let is_enough = |interfaces: &[Interface]| {
        let own = interfaces.iter().filter(|it| macs.iter().any(|mac| mac.eq_ignore_ascii_case(&it.mac)));
        let global: Vec<&IpAddr> =
            own.flat_map(|it| &it.addresses).filter(|it| drover_plan::is_reachable(it)).collect();
        let has = |family: &str, is_v4: bool| !wish.is_on(family) || global.iter().any(|it| it.is_ipv4() == is_v4);
        macs.is_empty() || !global.is_empty() && has("ipv4", true) && has("ipv6", false)
    };
    let expects_address = |number: &u32| {
        ["ip", "ip6"].iter().any(|it| seen.get(&format!("net{number}.{it}")).is_some_and(|it| it != "manual"))
    };
    let limit = match is_vm {
        _ if !waits => Duration::ZERO,
        true => agent_timeout(state)?,
        false if seen.numbers("net").iter().any(expects_address) => CONTAINER_WAIT,
        false => Duration::ZERO,
    };
    let asking = inventory::interfaces(call.client()?, guest, limit, is_enough);
    let answer = match is_asked {
        false => Some(Ok(Vec::new())),
        true if waits => call.provider.stop.run_until_cancelled(asking).await,
        true => tokio::time::timeout(LONGEST_REFRESH, asking).await.ok(),
    };
    let lack = match &answer {
        Some(Ok(interfaces)) if !is_asked || is_enough(interfaces) => None,
        Some(Ok(_)) => Some("It reports none of the families that are asked for.".to_owned()),
        Some(Err(error)) if error.is_of_silent_agent() => {
            Some("Its agent has never answered. Is qemu-guest-agent installed in it?".to_owned())
        }
        Some(Err(error)) => Some(error.to_string()),
        None => Some("The wait was interrupted.".to_owned()),
    };
    lack.filter(|_| !limit.is_zero())
        .into_iter()
        .for_each(|why| call.say(Problem::warning(format!("Guest {} has no address yet", guest.vmid), why)));
    match answer {
        Some(Ok(interfaces)) => enter(&interfaces, &macs, state),
        // What an agent said earlier is the best that is known.
        _ if !waits && !state.get("mac_addresses").is_null() => {}
        _ => enter(&[], &macs, state),
    }
    Ok(())
}

fn enter(interfaces: &[Interface], macs: &[String], state: &mut Value) {
    for (is_v4, lists, map) in [(true, "ipv4_addresses", "ipv4"), (false, "ipv6_addresses", "ipv6")] {
        let of = |it: &Interface| it.addresses.iter().filter(|it| it.is_ipv4() == is_v4).copied().collect::<Vec<_>>();
        let best = |it: &Interface| {
            Some((
                it.name.clone(),
                of(it).into_iter().min_by_key(|it| !drover_plan::is_reachable(it))?.to_string().into(),
            ))
        };
        state.set(
            lists,
            interfaces.iter().map(|it| of(it).iter().map(IpAddr::to_string).collect::<Value>()).collect::<Value>(),
        );
        state.set(map, Value::Map(interfaces.iter().filter(|it| it.name != "lo").filter_map(best).collect()));
    }
    state.set("network_interface_names", interfaces.iter().map(|it| it.name.as_str()).collect::<Value>());
    let reported = interfaces.iter().map(|it| it.mac.to_uppercase());
    state.set(
        "mac_addresses",
        if interfaces.is_empty() { macs.iter().cloned().collect::<Value>() } else { reported.collect() },
    );
}
