//! Which addresses are a guest's own, and which of them is meant.

use std::net::IpAddr;

use drover_schema::{GuestKind, Properties};
use ipnet::IpNet;

use crate::config::{Config, properties_of};
use crate::scalar::boolean;

const MOST_CARDS: usize = 32;

/// The MAC and the addresses of each interface, as a guest reports them.
pub type Reported = [(String, Vec<IpAddr>)];

/// A family of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// IPv4.
    V4,
    /// IPv6.
    V6,
}

impl Protocol {
    /// Reads `ipv4` or `ipv6`.
    pub fn parse(text: &str) -> Option<Self> {
        [("ipv4", Self::V4), ("ipv6", Self::V6)].into_iter().find(|it| it.0.eq_ignore_ascii_case(text)).map(|it| it.1)
    }
}

/// Narrows a guest's addresses down.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AddressChoice {
    /// The only family that counts.
    pub protocol: Option<Protocol>,
    within: Vec<IpNet>,
    ignored: Vec<IpNet>,
}

impl AddressChoice {
    /// Adds a network that an address may be in, and says whether `cidr` is one.
    pub fn allow(&mut self, cidr: &str) -> bool {
        cidr.parse().map(|network| self.within.push(network)).is_ok()
    }

    /// Adds a network that an address must not be in, and says whether `cidr` is one.
    pub fn ignore(&mut self, cidr: &str) -> bool {
        cidr.parse().map(|network| self.ignored.push(network)).is_ok()
    }

    /// Whether the address counts.
    pub fn accepts(&self, address: &IpAddr) -> bool {
        let is_among = |networks: &[IpNet]| networks.iter().any(|network| network.contains(address));
        self.protocol.is_none_or(|protocol| (protocol == Protocol::V4) == address.is_ipv4())
            && (self.within.is_empty() || is_among(&self.within))
            && !is_among(&self.ignored)
    }
}

struct Card {
    addresses: Vec<IpAddr>,
    /// It asks for an IPv4 address, and has none yet.
    lacks_lease: bool,
    is_dynamic: bool,
}

/// Whether another machine could use the address: it is neither loopback nor link-local.
pub fn is_reachable(address: &IpAddr) -> bool {
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    !(is_link_local || address.is_loopback() || address.is_unspecified() || address.is_multicast())
}

impl Config {
    fn properties_in_effect(&self, kind: GuestKind, key: &str) -> Option<Properties> {
        properties_of(kind, key, self.active(key)?)
    }

    /// Whether it is a VM that was started with a channel for an agent.
    pub fn has_agent(&self, kind: GuestKind) -> bool {
        self.properties_in_effect(kind, "agent")
            .is_some_and(|agent| agent.get("enabled").and_then(boolean) == Some(true))
    }

    /// Whether Proxmox can ask the running guest for its addresses.
    pub fn reports_addresses(&self, kind: GuestKind) -> bool {
        kind == GuestKind::Lxc || self.has_agent(kind)
    }

    /// Whether a card may have an address that the config does not name.
    pub fn has_dynamic_address(&self, kind: GuestKind) -> bool {
        self.cards(kind, &[]).iter().any(|card| card.is_dynamic)
    }

    pub(crate) fn has_card(&self, kind: GuestKind) -> bool {
        !self.cards(kind, &[]).is_empty()
    }

    /// Who is meant to log in.
    pub fn login_name(&self) -> Option<&str> {
        self.active("ciuser")
    }

    /// An interface counts only if it has a card's MAC, which a Docker bridge or a tunnel has not.
    fn cards(&self, kind: GuestKind, reported: &Reported) -> Vec<Card> {
        let card = |number: usize| {
            let card = self.properties_in_effect(kind, &format!("net{number}"))?;
            let settings = match kind {
                GuestKind::Lxc => card.clone(),
                GuestKind::Qemu => self.properties_in_effect(kind, &format!("ipconfig{number}")).unwrap_or_default(),
            };
            let fixed = |name| Some(settings.get(name)?.parse::<IpNet>().ok()?.addr());
            let mut addresses: Vec<IpAddr> = ["ip", "ip6"].into_iter().filter_map(fixed).collect();
            let is_asking = ["ip", "ip6"].iter().any(|name| matches!(settings.get(name), Some("dhcp" | "auto")));
            let is_dynamic = is_asking || addresses.is_empty();
            let mac = card.get("macaddr").or(card.get("hwaddr")).unwrap_or_default();
            for address in reported.iter().filter(|(own, _)| own.eq_ignore_ascii_case(mac)).flat_map(|(_, all)| all) {
                addresses.extend((!addresses.contains(address)).then_some(*address));
            }
            addresses.retain(is_reachable);
            let lacks_lease = settings.get("ip") == Some("dhcp") && !addresses.iter().any(IpAddr::is_ipv4);
            Some(Card { addresses, lacks_lease, is_dynamic })
        };
        (0..MOST_CARDS).filter_map(card).collect()
    }

    /// The guest's addresses: IPv4 first, and then in the order of its cards.
    pub fn addresses(&self, kind: GuestKind, reported: &Reported) -> Vec<IpAddr> {
        let mut addresses: Vec<IpAddr> = self.cards(kind, reported).into_iter().flat_map(|it| it.addresses).collect();
        addresses.sort_by_key(IpAddr::is_ipv6);
        addresses
    }

    /// The first address that counts, unless a lease is still to come that would go before it.
    pub fn address(&self, kind: GuestKind, reported: &Reported, choice: &AddressChoice) -> Option<IpAddr> {
        let first = self.addresses(kind, reported).into_iter().find(|address| choice.accepts(address))?;
        let cards = self.cards(kind, reported);
        let mut earlier = cards.iter().take_while(|card| first.is_ipv6() || !card.addresses.contains(&first));
        let takes_any_lease = choice.within.is_empty() && choice.protocol != Some(Protocol::V6);
        (!(takes_any_lease && self.reports_addresses(kind) && earlier.any(|card| card.lacks_lease))).then_some(first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(reported: &[(&str, &str)], adjust: fn(&mut AddressChoice) -> bool) -> Option<String> {
        let (mut config, mut choice) = (Config::default(), AddressChoice::default());
        config.set("agent", "1");
        config.set("net0", "virtio=BC:24:11:00:00:01,bridge=vmbr0");
        config.set("ipconfig0", "ip=dhcp,ip6=auto");
        config.set("net1", "virtio=BC:24:11:00:00:02,bridge=vmbr1");
        config.set("ipconfig1", "ip=10.0.0.5/24");
        assert!(adjust(&mut choice));
        let row =
            |(mac, all): &(&str, &str)| ((*mac).to_owned(), all.split(' ').map(|it| it.parse().unwrap()).collect());
        let reported: Vec<_> = reported.iter().map(row).collect();
        config.address(GuestKind::Qemu, &reported, &choice).map(|address| address.to_string())
    }

    #[test]
    fn c17_no_address_counts_but_that_of_a_card() {
        let others = [("00:00:00:00:00:00", "127.0.0.1 ::1"), ("02:42:ac:11:00:01", "172.17.0.1")];
        let with = |own| [&others[..], &[("bc:24:11:00:00:01", own)]].concat();
        assert_eq!(chosen(&with("fe80::1 169.254.3.4"), |_| true), None);
        assert_eq!(chosen(&with("fe80::1 2001:db8::1"), |_| true), None);
        assert_eq!(chosen(&with("fe80::1 2001:db8::1 192.0.2.31"), |_| true).unwrap(), "192.0.2.31");
    }

    #[test]
    fn a_choice_narrows_them_down() {
        let all = [("bc:24:11:00:00:01", "2001:db8::1 192.0.2.31")];
        assert_eq!(chosen(&[], |it| it.allow("10.0.0.0/8")).unwrap(), "10.0.0.5");
        assert_eq!(chosen(&all, |it| it.ignore("192.0.2.0/24")).unwrap(), "10.0.0.5");
        assert_eq!(chosen(&all, |it| it.protocol.replace(Protocol::V6).is_none()).unwrap(), "2001:db8::1");
        assert_eq!(chosen(&all, |it| it.allow("198.51.100.0/24")), None);
    }
}
