//! All that it takes to write guests down in a fleet file.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use drover_api::{Client, Error, ErrorKind, Method};
use drover_plan::internal::{HaList, MASK};
use drover_plan::{Selector, is_secret_option};
use drover_schema::{Release, split_list};
use futures_util::future::{join, join_all};
use serde_json::Value;

use super::lookup::{is_unread, matching};
use super::{Guest, Listing, LookupError, guests};
use crate::observe::{ha_sections, scalar, section};

type Options = BTreeMap<String, String>;

/// How a guest is set up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Definition {
    /// Its options as they will be after its next start, with secrets masked.
    pub options: Options,
    /// A container's `lxc.*` lines, in order.
    pub raw_lines: Vec<(String, String)>,
    /// The options of its HA resource, if it is one and this login may read that.
    pub ha: Option<Options>,
    /// The names of the HA rules that it is in.
    pub ha_rules: Vec<String>,
}

/// Why a guest has no [`Definition`] now.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Undefined {
    /// Its node does not answer.
    #[error("its node {0} cannot be reached")]
    Unreachable(String),
    /// It has the lock of a guest that is being made or removed.
    #[error("it is half made or half removed (lock: {0})")]
    Unfinished(String),
    /// Its config could not be read.
    #[error("its config cannot be read: {0}")]
    Unreadable(Error),
}

/// The guests that `selection` means, or all of them if it is empty, by VMID.
pub async fn definitions(
    client: &Client,
    selection: &[Selector],
) -> Result<Vec<(Guest, Result<Definition, Undefined>)>, LookupError> {
    let (listing, resources) = join(guests(client), ha_resources(client)).await;
    let (listing, resources) = (listing?, resources?);
    let rules = if resources.is_empty() { HashMap::new() } else { ha_rules(client).await? };
    let mut selected = BTreeSet::new();
    for selector in selection {
        selected.extend(matching(client, &listing, selector, selector.is_exact()).await?.iter().map(|it| it.vmid));
        if !selector.is_exact() {
            // A glob may mean a guest whose name cannot be read.
            let is_nameless = |guest: &&Guest| guest.name.is_none() && is_unread(&listing, guest);
            selected.extend(listing.items.iter().filter(is_nameless).map(|guest| guest.vmid));
        }
    }
    let chosen = listing.items.iter().filter(|guest| selection.is_empty() || selected.contains(&guest.vmid));
    let reads = chosen.clone().map(async |guest| {
        let (ha, ha_rules) = (resources.get(&guest.vmid).cloned(), rules.get(&guest.vmid).cloned().unwrap_or_default());
        Ok(Definition { ha, ha_rules, ..definition(client, &listing, guest).await? })
    });
    let definitions = join_all(reads).await;
    Ok(chosen.cloned().zip(definitions).collect())
}

async fn definition(client: &Client, listing: &Listing<Guest>, guest: &Guest) -> Result<Definition, Undefined> {
    if is_unread(listing, guest) {
        return Err(Undefined::Unreachable(guest.node.clone()));
    }
    // Unlike `pending`, this call gives a container's raw lines.
    let request = guest.reference().request(Method::Get, &["config"]);
    let config = client.call(&request).await.map_err(Undefined::Unreadable)?;
    let mut options = section(&config);
    if let Some(lock) = options.get("lock").filter(|lock| matches!(lock.as_str(), "create" | "clone" | "destroyed")) {
        return Err(Undefined::Unfinished(lock.clone()));
    }
    // Proxmox leaves in an option that waits to be removed, if its value is 0.
    if options.values().any(|value| value == "0") {
        let request = guest.reference().request(Method::Get, &["pending"]);
        let rows = client.call(&request).await.map_err(Undefined::Unreadable)?;
        let leaving = rows.as_array().into_iter().flatten().filter(|row| row.get("delete").is_some());
        leaving.filter_map(|row| row.get("key")?.as_str()).for_each(|key| drop(options.remove(key)));
    }
    options.iter_mut().filter(|(key, _)| is_secret_option(key)).for_each(|(_, value)| MASK.clone_into(value));
    let lines = config.get("lxc").and_then(Value::as_array).into_iter().flatten();
    let raw_lines = lines.filter_map(|line| Some((scalar(line.get(0)?)?, scalar(line.get(1)?)?))).collect();
    Ok(Definition { options, raw_lines, ha: None, ha_rules: Vec::new() })
}

async fn ha_resources(client: &Client) -> Result<HashMap<u32, Options>, Error> {
    let resources = match ha_sections(client, HaList::Resources).await {
        Err(error) if error.kind() == ErrorKind::Forbidden => BTreeMap::new(),
        answer => answer?,
    };
    Ok(resources.into_iter().filter_map(|(sid, it)| Some((vmid_of(&sid)?, it))).collect())
}

/// Release 8 has none.
async fn ha_rules(client: &Client) -> Result<HashMap<u32, Vec<String>>, Error> {
    let rules = if client.release().await? == Release::V8 {
        BTreeMap::new()
    } else {
        ha_sections(client, HaList::Rules).await?
    };
    let mut by_vmid: HashMap<u32, Vec<String>> = HashMap::new();
    for (name, rule) in &rules {
        let members = rule.get("resources").into_iter().flat_map(|list| split_list(list)).filter_map(vmid_of);
        members.for_each(|vmid| by_vmid.entry(vmid).or_default().push(name.clone()));
    }
    Ok(by_vmid)
}

fn vmid_of(service: &str) -> Option<u32> {
    service.rsplit(':').next()?.parse().ok()
}
