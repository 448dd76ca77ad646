//! A seed's `network-config`, in version 1 of cloud-init's format, as Proxmox's own drive has it.

use std::net::IpAddr;

use drover_schema::{GuestKind, Properties, lookup, split_list};
use serde::Serialize;

use crate::config::Config;

pub(super) struct Network {
    cards: Vec<Card>,
    servers: Vec<String>,
    domains: Vec<String>,
}

#[derive(Serialize)]
struct Card {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    mac_address: Option<String>,
    subnets: Vec<Subnet>,
}

#[derive(Serialize)]
struct Subnet {
    #[serde(rename = "type")]
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gateway: Option<String>,
}

impl Network {
    /// None for a VM with no `netN`, so that cloud-init looks by itself for a card that is passed through.
    pub(super) fn of(config: &Config) -> Option<Self> {
        let card = |(key, _): (&str, &str)| Some((key.strip_prefix("net")?.parse().ok()?, properties(config, key)?));
        let mut cards: Vec<(u32, Properties)> = config.iter().filter_map(card).collect();
        cards.sort_by_key(|(number, _)| *number);
        let card = |(number, net): &(u32, Properties), subnets| Card {
            name: format!("eth{number}"),
            mac_address: net.get("macaddr").map(str::to_lowercase),
            subnets,
        };
        let configured = |it: &(u32, _)| Some(card(it, subnets(&properties(config, &format!("ipconfig{}", it.0))?)));
        let mut configured: Vec<Card> = cards.iter().filter_map(configured).collect();
        if configured.is_empty() {
            // Proxmox would leave it with no network, which user data is seldom written for.
            configured.push(card(cards.first()?, vec![Subnet::dynamic("dhcp4")]));
        }
        let servers = split_list(config.get("nameserver").unwrap_or_default()).map(respelled).collect();
        Some(Self { cards: configured, servers, domains: search_domains(config) })
    }

    pub(super) fn lacks_dns(&self) -> bool {
        let mut subnets = self.cards.iter().flat_map(|card| &card.subnets);
        self.servers.is_empty() && subnets.all(|subnet| subnet.address.is_some())
    }

    /// Its part of a seed's hash.
    pub(super) fn fields(&self) -> Vec<(&'static str, String)> {
        let mut fields = Vec::new();
        for card in &self.cards {
            fields.push(("card", card.name.clone()));
            fields.extend(card.mac_address.clone().map(|mac| ("mac", mac)));
            for subnet in &card.subnets {
                fields.push((subnet.kind, subnet.address.clone().unwrap_or_default()));
                fields.extend(subnet.gateway.clone().map(|gateway| ("gateway", gateway)));
            }
        }
        fields.extend(self.servers.iter().map(|server| ("nameserver", server.clone())));
        fields.extend(self.domains.iter().map(|domain| ("search", domain.clone())));
        fields
    }

    pub(super) fn config(&self) -> String {
        #[derive(Serialize)]
        struct File<'a> {
            version: u8,
            config: Vec<Entry<'a>>,
        }
        #[derive(Serialize)]
        #[serde(tag = "type", rename_all = "lowercase")]
        enum Entry<'a> {
            Physical(&'a Card),
            Nameserver { address: &'a [String], search: &'a [String] },
        }
        let has_dns = !self.servers.is_empty() || !self.domains.is_empty();
        let dns = has_dns.then_some(Entry::Nameserver { address: &self.servers, search: &self.domains });
        super::yaml(&File { version: 1, config: self.cards.iter().map(Entry::Physical).chain(dns).collect() })
    }
}

impl Subnet {
    fn dynamic(kind: &'static str) -> Self {
        Self { kind, address: None, gateway: None }
    }
}

pub(super) fn search_domains(config: &Config) -> Vec<String> {
    split_list(config.get("searchdomain").unwrap_or_default()).map(str::to_lowercase).collect()
}

fn properties(config: &Config, key: &str) -> Option<Properties> {
    lookup(GuestKind::Qemu, key)?.parse(config.get(key)?).ok()
}

fn subnets(ipconfig: &Properties) -> Vec<Subnet> {
    let fixed = |kind, address, gateway| Subnet {
        kind,
        address: Some(respelled(address)),
        gateway: ipconfig.get(gateway).map(respelled),
    };
    let four = ipconfig.get("ip").map(|ip| match ip {
        "dhcp" => Subnet::dynamic("dhcp4"),
        address => fixed("static", address, "gw"),
    });
    let six = ipconfig.get("ip6").map(|ip| match ip {
        "dhcp" => Subnet::dynamic("dhcp6"),
        "auto" => Subnet::dynamic("ipv6_slaac"),
        address => fixed("static6", address, "gw6"),
    });
    match (four, six) {
        (None, None) => vec![Subnet::dynamic("dhcp4")],
        (four, six) => four.into_iter().chain(six).collect(),
    }
}

/// An address in its usual spelling, with its prefix length if it has one.
fn respelled(text: &str) -> String {
    let (address, prefix) = text.split_at(text.find('/').unwrap_or(text.len()));
    address.parse::<IpAddr>().map_or_else(|_| text.to_owned(), |address| format!("{address}{prefix}"))
}
