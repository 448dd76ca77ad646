//! The addresses that a running guest would report: its static ones, or else made-up ones from documentation ranges.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use drover_schema::GuestKind;

use crate::cluster::{Guest, Vmid};
use crate::options;

/// Hosts 2 to 254 of a /24.
const LEASES_PER_RANGE: u32 = 253;

pub(crate) struct Interface {
    pub(crate) name: String,
    pub(crate) mac: String,
    /// With their prefix lengths.
    pub(crate) addresses: Vec<(IpAddr, u8)>,
}

/// The loopback interface, and then one for each card.
pub(crate) fn interfaces(vmid: Vmid, guest: &Guest) -> Vec<Interface> {
    let addresses = vec![(Ipv4Addr::LOCALHOST.into(), 8), (Ipv6Addr::LOCALHOST.into(), 128)];
    let loopback = Interface { name: "lo".to_owned(), mac: "00:00:00:00:00:00".to_owned(), addresses };
    let mut slots: Vec<u16> =
        guest.config.values.keys().filter_map(|key| key.strip_prefix("net")?.parse().ok()).collect();
    slots.sort_unstable();
    [loopback].into_iter().chain(slots.into_iter().map(|slot| interface(vmid, guest, slot))).collect()
}

fn interface(vmid: Vmid, guest: &Guest, slot: u16) -> Interface {
    let (key, ip_key) = (format!("net{slot}"), format!("ipconfig{slot}"));
    let card = options::properties(guest.kind, &key, guest.config.get(&key));
    let booted_with = guest.booted_with();
    let settings = match guest.kind {
        GuestKind::Lxc => card.clone(),
        GuestKind::Qemu => {
            // Told nothing, an image asks for a lease on its first card.
            let is_untold = slot == 0 && !booted_with.keys().any(|key| options::is_in(key, "ipconfig"));
            let text = booted_with.get(&ip_key).map(String::as_str).or(is_untold.then_some("ip=dhcp"));
            options::properties(guest.kind, &ip_key, text)
        }
    };
    let mac = card.get("macaddr").or(card.get("hwaddr")).unwrap_or_default().to_lowercase();
    let has_link = card.get("link_down") != Some("1");
    let address = |name, leased: (IpAddr, u8)| match settings.get(name)? {
        "dhcp" | "auto" => has_link.then_some(leased),
        text => text.split_once('/').and_then(|(address, prefix)| Some((address.parse().ok()?, prefix.parse().ok()?))),
    };
    let leased_v6 = Ipv6Addr::new(0x2001, 0xdb8, slot, 0, 0, 0, (vmid >> 16) as u16, vmid as u16);
    let addresses = [
        address("ip", (lease(vmid, slot).into(), 24)),
        address("ip6", (leased_v6.into(), 64)),
        link_local(&mac).filter(|_| has_link).map(|address| (address.into(), 64)),
    ];
    let name = card.get("name").map_or_else(|| format!("eth{slot}"), str::to_owned);
    Interface { name, mac, addresses: addresses.into_iter().flatten().collect() }
}

/// A guest always gets the same one. Two ranges give 506 consecutive VMIDs one each.
fn lease(vmid: Vmid, slot: u16) -> Ipv4Addr {
    let number = vmid.wrapping_sub(2).wrapping_add(u32::from(slot) * 127) % (2 * LEASES_PER_RANGE);
    let host = (number % LEASES_PER_RANGE + 2) as u8;
    if number < LEASES_PER_RANGE { Ipv4Addr::new(192, 0, 2, host) } else { Ipv4Addr::new(203, 0, 113, host) }
}

fn link_local(mac: &str) -> Option<Ipv6Addr> {
    let [a, b, c, d, e, f] = <[u8; 6]>::try_from(hex::decode(mac.replace(':', "")).ok()?).ok()?;
    Some([0xfe, 0x80, 0, 0, 0, 0, 0, 0, a ^ 2, b, c, 0xff, 0xfe, d, e, f].into())
}
