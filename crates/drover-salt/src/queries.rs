//! Queries and functions, in the shapes that each dialect gives them.

use std::collections::HashMap;
use std::net::IpAddr;

use drover_api::{Client, Error, ErrorKind, Method, Request};
use drover_engine::inventory::{self, Guest};
use drover_plan::{Diagnostic, Mark};
use futures_util::future::{join, join_all, try_join_all};
use serde_json::{Map, Value, json};

use crate::Host;
use crate::provider::{Dialect, Provider};
use crate::session::{Results, Session, Site, unwritten};
use crate::tree::{Fields, Tree};

const FUNCTIONS: [&str; 5] = ["avail_images", "avail_locations", "list_nodes", "list_nodes_full", "list_nodes_select"];

type Entries = Map<String, Value>;

impl<H: Host> Session<'_, H> {
    pub(crate) fn list_providers(&self) -> Value {
        let mut all: HashMap<&str, Entries> = HashMap::new();
        for provider in &self.config.providers {
            all.entry(&provider.alias).or_default().insert(provider.driver.clone(), json!({}));
        }
        json!(all)
    }

    pub(crate) fn list_profiles(&self, asked: &str) -> Option<Value> {
        self.accept(self.config.providers_called(&unwritten(asked)))?;
        let entry = |name| {
            let provider = self.config.machine(&name, &name, &Fields::default()).ok()?.provider;
            let under = if asked == provider.driver { &provider.driver } else { &provider.alias };
            ["all", under, &provider.full_name()].contains(&asked).then(|| (name.value, json!({under: {}})))
        };
        Some(self.config.profile_names().filter_map(entry).collect())
    }

    pub(crate) async fn query(&self, function: &str) -> Option<Value> {
        let mapped = if self.map.is_some() { Some(self.asked()?) } else { None };
        let (sites, mut results) = (self.sites().await, Results::default());
        for site in &sites {
            let is_asked = |guest: &&Guest| {
                mapped.as_ref().is_none_or(|it| it.iter().any(|it| Some(&it.guest_name) == guest.name.as_ref()))
            };
            let guests = site.listing.items.iter().filter(is_asked).collect();
            for (name, entry) in self.describe(site, guests, function).await.into_iter().flatten() {
                results.add(site.provider, &name, entry);
            }
        }
        for asked in
            mapped.iter().flatten().filter(|it| sites.iter().all(|site| site.called(&it.guest_name).is_empty()))
        {
            let own =
                sites.iter().find(|site| asked.provider.is_some_and(|provider| std::ptr::eq(site.provider, provider)));
            own.into_iter().for_each(|site| results.add(site.provider, &asked.name, "Absent".into()));
        }
        let all = results.into_map();
        (self.is_going_well() || !all.is_empty()).then_some(all.into())
    }

    pub(crate) async fn list(&self, function: &str, asked: &str) -> Option<Value> {
        let mut all = Entries::new();
        let providers = self.accept(self.config.providers_called(&unwritten(asked)))?;
        for provider in providers.into_iter().filter(|provider| provider.is_proxmox() || asked != "all") {
            let entries = match function {
                "avail_sizes" if provider.is_proxmox() => None,
                _ => self.function(provider, function).await,
            };
            all.extend(entries.map(|entries| (provider.alias.clone(), json!({"proxmox": entries}))));
        }
        (self.is_going_well() || !all.is_empty()).then_some(all.into())
    }

    pub(crate) async fn call(&self, function: &str, asked: &str) -> Option<Value> {
        let provider = self.accept(self.config.providers_called(&unwritten(asked)).and_then(|found| {
            match found.as_slice() {
                [only] => Ok(*only),
                several => {
                    Err(Diagnostic::error("ambiguous-provider", format!("`{asked}` means more than one provider"))
                        .help(format!(
                            "give one of {}",
                            several.iter().map(|it| it.full_name()).collect::<Vec<_>>().join(", ")
                        )))
                }
            }
        }))?;
        let own: &[_] = if provider.dialect == Dialect::BuiltIn {
            &["get_resources_nodes", "get_resources_vms"]
        } else {
            &["clone"]
        };
        if provider.is_proxmox() && !FUNCTIONS.iter().chain(own).any(|known| *known == function) {
            let problem =
                Diagnostic::error("unknown-name", format!("`{}` has no function `{function}`", provider.alias));
            return self.accept(Err(problem.help(format!("it has {}", [&FUNCTIONS, own].concat().join(", ")))));
        }
        let result = if function == "clone" {
            self.clone_guest(provider).await?
        } else {
            self.function(provider, function).await?.into()
        };
        Some(json!({&provider.alias: {"proxmox": result}}))
    }

    async fn function(&self, provider: &Provider, function: &str) -> Option<Entries> {
        if function.starts_with("list_nodes") || function == "get_resources_vms" {
            let site = self.site(provider).await?;
            return self.describe(&site, site.listing.items.iter().collect(), function).await;
        }
        let engine = self.engine(provider)?;
        let (client, arguments) = (engine.client(), &self.options.arguments);
        let storage = arguments.get("storage").or(arguments.get("location")).map_or("local", String::as_str);
        let answer = match function {
            "avail_images" => images(client, provider.dialect, storage).await,
            "avail_locations" => locations(client, provider.dialect == Dialect::BuiltIn).await,
            _ => client
                .call(&Request::new(Method::Get, ["cluster", "resources"]).with("type", "node"))
                .await
                .map(|rows| by("node", rows)),
        };
        self.answered(provider, answer)
    }

    /// The entries of these guests in `list_nodes`, or in one of its kin.
    pub(crate) async fn describe(&self, site: &Site<'_>, guests: Vec<&Guest>, function: &str) -> Option<Entries> {
        let (client, dialect) = (site.engine.client(), site.provider.dialect);
        let (is_brief, is_proposed) = (function == "list_nodes", dialect == Dialect::Proposed);
        let mut asked = site.listing.clone();
        asked.items = guests.iter().filter(|_| is_brief || is_proposed).map(|guest| (*guest).clone()).collect();
        let configs = join_all(guests.iter().filter(|_| !is_brief).map(|guest| config(site, guest)));
        let resources = Request::new(Method::Get, ["cluster", "resources"]).with("type", "vm");
        let (rows, (doors, configs)) =
            join(client.call(&resources), join(inventory::doors(client, asked), configs)).await;
        let mut rows = by("vmid", self.answered(site.provider, rows)?);
        let mut configs = self.answered(site.provider, configs.into_iter().collect::<Result<Vec<_>, _>>())?.into_iter();
        let addresses: HashMap<_, _> = doors.items.into_iter().map(|door| (door.guest.vmid, door.addresses)).collect();
        let selection = self.config.main.get("query.selection").map_or([].as_slice(), Tree::items);
        let entry = |guest: &Guest| {
            let mut row =
                rows.remove(&guest.vmid.to_string()).and_then(|row| row.as_object().cloned()).unwrap_or_default();
            // The cluster's own list lags.
            row.extend(guest.name.clone().map(|name| ("name".into(), name.into())));
            row.insert("status".into(), guest.status.clone().into());
            let mut entry = match is_brief || is_proposed {
                true => brief(guest, &row, addresses.get(&guest.vmid).map_or(&[], Vec::as_slice), dialect),
                false => row.clone(),
            };
            entry.extend(configs.next().map(|config| ("config".into(), config)));
            entry.extend((is_proposed && !is_brief).then(|| ("resource".into(), row.into())));
            entry.retain(|key, _| function != "list_nodes_select" || selection.iter().any(|it| it.text() == Some(key)));
            (site.key(guest), entry.into())
        };
        Some(guests.into_iter().map(entry).collect())
    }
}

/// One that cannot be reached has an empty one.
pub(crate) async fn config(site: &Site<'_>, guest: &Guest) -> Result<Value, Error> {
    if site.listing.gaps.iter().any(|gap| gap.node == guest.node) {
        return Ok(json!({}));
    }
    let mut config = match site.engine.client().call(&guest.reference().request(Method::Get, &["config"])).await {
        Err(error) if matches!(error.kind(), ErrorKind::Missing | ErrorKind::NodeUnreachable) => json!({}),
        answer => answer?,
    };
    if let Some(Value::String(text)) = config.get_mut("description")
        && matches!(Mark::find(text), Ok(Some(mark)) if mark.is_provisional())
    {
        *text = Mark::notes(text);
    }
    Ok(config)
}

fn brief(guest: &Guest, row: &Entries, addresses: &[IpAddr], dialect: Dialect) -> Entries {
    let (private, public): (Vec<&IpAddr>, Vec<_>) = addresses.iter().partition(|address| is_private(address));
    let (image, size) = match dialect {
        Dialect::BuiltIn => (guest.vmid.to_string(), row.get("disk").map_or("0".to_owned(), ToString::to_string)),
        _ => Default::default(),
    };
    let entry = json!({
        "id": guest.vmid.to_string(), "image": image, "size": size, "state": guest.status,
        "private_ips": private, "public_ips": public,
    });
    entry.as_object().cloned().unwrap_or_default()
}

/// As Python judges it.
fn is_private(address: &IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => {
            v4.is_private() || v4.is_documentation() || matches!(v4.octets(), [198, 18 | 19, ..] | [240..=255, ..])
        }
        IpAddr::V6(v6) => v6.is_unique_local() || matches!(v6.segments(), [0x2001, 0xdb8, ..]),
    }
}

fn by(field: &str, rows: Value) -> Entries {
    let keyed =
        |row: &Value| Some((row.get(field).map(|key| key.as_str().map_or(key.to_string(), Into::into))?, row.clone()));
    rows.as_array().into_iter().flatten().filter_map(keyed).collect()
}

async fn locations(client: &Client, with_offline: bool) -> Result<Entries, Error> {
    let mut nodes = by("node", client.call(&Request::new(Method::Get, ["nodes"])).await?);
    nodes.retain(|_, row| with_offline || row.get("status").is_some_and(|status| status == "online"));
    Ok(nodes)
}

async fn images(client: &Client, dialect: Dialect, storage: &str) -> Result<Entries, Error> {
    let on_node = async |node: String| {
        let rows = client.call(&Request::new(Method::Get, ["nodes", &node, "storage", storage, "content"])).await?;
        let is_image =
            |row: &Value| matches!(row.get("content").and_then(Value::as_str), Some("images" | "vztmpl" | "iso"));
        let mut volumes = by("volid", rows);
        volumes.retain(|_, row| dialect != Dialect::Proposed || is_image(row));
        Ok::<_, Error>((node, volumes))
    };
    let nodes =
        try_join_all(locations(client, false).await?.into_iter().map(|(node, _)| on_node(node))).await?.into_iter();
    Ok(match dialect {
        Dialect::BuiltIn => nodes.flat_map(|(_, volumes)| volumes).collect(),
        _ => nodes.map(|(node, volumes)| (node, volumes.into())).collect(),
    })
}
