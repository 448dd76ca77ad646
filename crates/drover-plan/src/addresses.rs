//! Addresses that are given twice, and gateways that cannot be reached. Proxmox checks neither.

use std::collections::HashMap;
use std::net::IpAddr;

use drover_schema::{GuestKind, Properties};
use ipnet::IpNet;

use crate::config::{Config, properties_of};
use crate::draft::Draft;
use crate::settings::{Settings, read_network};
use crate::snapshot::View;
use crate::{Diagnostic, Origin, Severity, State, Wanted, WantedGuest};

/// In a larger cluster, the guests of others are not all read for the sake of one address.
const MOST_GUESTS_SEARCHED: usize = 200;

/// A fixed IP or MAC address of one card.
struct Address {
    option: String,
    property: &'static str,
    /// In one spelling, and with no prefix length.
    text: String,
    /// The bridge and VLAN, as far as they are known.
    bridge: Option<String>,
    vlan: Option<String>,
}

impl Address {
    fn all<'p>(keys: impl Iterator<Item = &'p str>, properties: impl Fn(&str) -> Option<Properties>) -> Vec<Self> {
        let mut addresses = Vec::new();
        for key in keys {
            let Some(number) = key.strip_prefix("net").or(key.strip_prefix("ipconfig")) else { continue };
            let (own, card) =
                (properties(key).unwrap_or_default(), properties(&format!("net{number}")).unwrap_or_default());
            for property in
                ["ip", "ip6", "macaddr", "hwaddr"].into_iter().filter(|_| card.get("link_down") != Some("1"))
            {
                let text = own.get(property).and_then(|text| match property {
                    "ip" | "ip6" => Some(text.parse::<IpNet>().ok()?.addr().to_string()),
                    _ => Some(text.to_ascii_uppercase()),
                });
                let [bridge, vlan] = ["bridge", "tag"].map(|name| card.get(name).map(str::to_owned));
                addresses.extend(text.map(|text| Self { option: key.to_owned(), property, text, bridge, vlan }));
            }
        }
        addresses
    }

    fn of_settings(settings: &Settings) -> Vec<Self> {
        Self::all(settings.iter().map(|(key, _)| key), |key| Some(settings.get(key)?.properties.clone()))
    }

    fn of_config(kind: GuestKind, config: &Config) -> Vec<Self> {
        Self::all(config.iter().map(|(key, _)| key), |key| properties_of(kind, key, config.get(key)?))
    }

    fn origin(&self, settings: &Settings) -> Origin {
        settings.get(&self.option).map_or(Origin::NONE, |setting| setting.origin_of(self.property))
    }
}

/// Each guest that may run, with the options of its cards.
pub(crate) struct Networks<'a>(Vec<(&'a WantedGuest, Settings)>);

impl<'a> Networks<'a> {
    pub(crate) fn of(wanted: &'a Wanted) -> Self {
        let guests =
            wanted.guests.iter().filter(|guest| !guest.wants(State::Absent)).map(|guest| (guest, read_network(guest)));
        Self(guests.filter(|(_, settings)| settings.wants_template().is_none()).collect())
    }

    /// `is_written` tells whether a run would write a guest's option. What is so already does not stop it.
    pub(crate) fn problems(&self, is_written: impl Fn(&str, &str) -> bool) -> Vec<Diagnostic> {
        let mut holders = HashMap::new();
        let mut problems = Vec::new();
        for (guest, settings) in &self.0 {
            let key = &guest.key.value;
            let gateways =
                settings.iter().filter(|(option, _)| is_written(key, option)).flat_map(|(_, it)| stray_gateways(it));
            problems.extend(gateways.map(|problem| problem.guest(key)));
            for address in Address::of_settings(settings) {
                let origin = address.origin(settings);
                let identity = (address.text.clone(), address.bridge.clone(), address.vlan.clone());
                let &mut (first, ref option, first_origin) =
                    holders.entry(identity).or_insert((*guest, address.option.clone(), origin));
                if first.key.value == *key && *option == address.option {
                    continue;
                }
                let is_certain =
                    meet(first, guest) && (is_written(key, &address.option) || is_written(&first.key.value, option));
                let problem = Diagnostic::error("address-twice", format!("{} is given twice", address.text));
                let problem = match first_origin == origin {
                    true => problem
                        .at(origin, format!("`{}` gets this too", first.key.value))
                        .help("give each its own, as with `{{ 10 + index }}`"),
                    false => problem
                        .at(origin, format!("`{}` has it too", first.key.value))
                        .at(first_origin, "here")
                        .help("give each its own"),
                };
                let severity = if is_certain { Severity::Error } else { Severity::Warning };
                problems.push(Diagnostic { severity, ..problem }.guest(key));
            }
        }
        problems
    }

    /// The warnings that a guest outside the file has an address which the run would write.
    pub(crate) fn taken(&self, view: &View, drafts: &[Draft]) -> Vec<Diagnostic> {
        let by_key: HashMap<&str, &Draft> = drafts.iter().map(|draft| (draft.plan.key.as_str(), draft)).collect();
        let mut written = HashMap::new();
        for (guest, settings) in &self.0 {
            let Some(draft) = by_key.get(guest.key.value.as_str()) else { continue };
            for address in Address::of_settings(settings).into_iter().filter(|it| draft.writes(&it.option)) {
                written.insert(address.text.clone(), (address.origin(settings), address, &draft.plan.key));
            }
        }
        let ours: std::collections::HashSet<u32> = drafts.iter().filter_map(|draft| draft.plan.vmid).collect();
        let others =
            view.snapshot.guests.values().filter(|it| !ours.contains(&it.place.vmid) && !view.live(it).template);
        if written.is_empty() || others.clone().count() > MOST_GUESTS_SEARCHED {
            return Vec::new();
        }
        let configs = others.filter_map(|listed| Some((&listed.place, view.config(&listed.place).known()?)));
        let theirs = configs
            .flat_map(|(place, config)| Address::of_config(place.kind, config).into_iter().map(move |it| (place, it)));
        let warning = |(place, theirs): (_, Address)| {
            let (origin, own, key) = written.get(&theirs.text)?;
            (own.bridge.is_none() || (&own.bridge, &own.vlan) == (&theirs.bridge, &theirs.vlan)).then_some(())?;
            let warning = Diagnostic::warning("address-taken", format!("{} is in use", own.text));
            Some(
                warning
                    .at(*origin, format!("{place} has it"))
                    .help("give another, unless the two never run together")
                    .guest(*key),
            )
        };
        theirs.filter_map(warning).collect()
    }
}

/// Whether two guests are sure to be on one network together. A bridge may lead nowhere beyond its node.
fn meet(first: &WantedGuest, second: &WantedGuest) -> bool {
    let is_apart = !first.nodes.is_empty() && !second.nodes.is_empty();
    let is_apart =
        is_apart && first.nodes.iter().all(|node| second.nodes.iter().all(|other| other.value != node.value));
    !is_apart && !first.wants(State::Stopped) && !second.wants(State::Stopped)
}

/// Only a warning, since some hosting companies do route so.
fn stray_gateways(setting: &crate::settings::Setting) -> impl Iterator<Item = Diagnostic> {
    [("ip", "gw"), ("ip6", "gw6")].into_iter().filter_map(|(ip, gw)| {
        let (address, gateway) = (setting.properties.get(ip)?, setting.properties.get(gw)?.parse::<IpAddr>().ok()?);
        let Ok(network) = address.parse::<IpNet>() else {
            let warning = Diagnostic::warning("stray-gateway", "cloud-init will not set this card up at all");
            let warning = warning.at(setting.origin_of(gw), format!("Proxmox takes no `{gw}` beside `{ip}={address}`"));
            return (setting.spec.name() == "ipconfig").then(|| warning.help(format!("take `{gw}` out")));
        };
        let is_link_local = matches!(gateway, IpAddr::V6(address) if address.is_unicast_link_local());
        let (why, help) = match () {
            () if gateway == network.addr() => ("this is the guest's own address".to_owned(), "give the router's"),
            () if network.contains(&gateway) || is_link_local || network.prefix_len() == network.max_prefix_len() => {
                return None;
            }
            () => (format!("it is outside {}", network.trunc()), "check both addresses, and the length after the `/`"),
        };
        let warning = Diagnostic::warning("stray-gateway", format!("the guest may not reach its gateway {gateway}"));
        Some(warning.at(setting.origin_of(gw), why).help(help))
    })
}
