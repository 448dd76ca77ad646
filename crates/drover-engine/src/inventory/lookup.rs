//! One guest, found by what its user calls it.

use std::collections::{BTreeMap, BTreeSet};

use drover_api::{Client, ConfigRow, Error, NodeRow};
use drover_plan::internal::Config;
use drover_plan::internal::{INDEX_TAG_PREFIX, MASK};
use drover_plan::{Difference, Mark, Selector, is_secret_option, nearest};
use futures_util::future::join_all;
use serde::Serialize;

use super::{Guest, Listing, guests};

/// A guest with its options.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GuestDetails {
    /// What a list says of it.
    #[serde(flatten)]
    pub guest: Guest,
    /// The mark that makes it a fleet's. One that was copied from another guest does not count.
    pub mark: Option<Mark>,
    #[serde(skip)]
    begun_by: Option<String>,
    /// The options in effect, as Proxmox spells them, with secrets masked.
    pub config: BTreeMap<String, String>,
    /// The changes that take effect at its next restart.
    pub pending: Vec<Difference>,
}

impl GuestDetails {
    /// Whether this tool began to make it, and did not finish.
    pub fn is_unfinished_work_of(&self, maker: &str) -> bool {
        self.begun_by.as_deref() == Some(maker)
    }
}

/// Why what was asked for cannot be told.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LookupError {
    /// No guest that this login can see matches.
    #[error("no guest matches `{selector}`")]
    #[non_exhaustive]
    NoMatch {
        /// What was asked for.
        selector: String,
        /// The name that it may be a slip for.
        nearest: Option<String>,
    },
    /// None of the guests that could be read matches, but another might.
    #[error("no guest that can be read matches `{selector}`, but it may be on {}", nodes.join(" or "))]
    #[non_exhaustive]
    OutOfReach {
        /// What was asked for.
        selector: String,
        /// The nodes whose guests could not be read.
        nodes: Vec<String>,
    },
    /// Several guests match.
    #[error("`{selector}` matches several guests: {}", vmids.iter().map(u32::to_string).collect::<Vec<_>>().join(", "))]
    #[non_exhaustive]
    Ambiguous {
        /// What was asked for.
        selector: String,
        /// The guests that match.
        vmids: Vec<u32>,
    },
    /// The cluster has no node of this name.
    #[error("there is no node `{name}`")]
    #[non_exhaustive]
    NoNode {
        /// What was asked for.
        name: String,
        /// Those that it has.
        nodes: Vec<String>,
    },
    /// A call failed.
    #[error(transparent)]
    Cluster(#[from] Error),
}

/// The one guest that `selector` means: by its VMID, else by its name, a tag or its key in a fleet.
pub async fn guest(client: &Client, selector: &Selector) -> Result<GuestDetails, LookupError> {
    let listing = guests(client).await?;
    let found = matching(client, &listing, selector, true).await?;
    Ok(details(client, found.first().ok_or_else(|| no_match(&listing, selector))?).await?)
}

/// The guests that any of `selectors` means, by VMID. A name means one guest, and a glob or tag no template.
pub async fn select(client: &Client, selectors: &[Selector]) -> Result<Listing<Guest>, LookupError> {
    let mut listing = guests(client).await?;
    let mut vmids = BTreeSet::new();
    for selector in selectors {
        let mut found = matching(client, &listing, selector, selector.is_exact()).await?;
        found.retain(|guest| selector.is_exact() || !guest.template);
        found.first().ok_or_else(|| no_match(&listing, selector))?;
        vmids.extend(found.iter().map(|guest| guest.vmid));
    }
    listing.items.retain(|guest| vmids.contains(&guest.vmid));
    // A guest that cannot be read may match a pattern too.
    let has_pattern = !selectors.iter().all(Selector::is_exact);
    listing.gaps.retain(|gap| has_pattern || listing.items.iter().any(|guest| guest.node == gap.node));
    Ok(listing)
}

/// The guests that a drain of this node would move.
pub async fn residents(client: &Client, node: &str) -> Result<Listing<Guest>, Error> {
    let mut listing = guests(client).await?;
    listing.items.retain(|guest| guest.node == node && !guest.template);
    listing.gaps.retain(|gap| gap.node == node);
    Ok(listing)
}

/// Fails if one of these names is no node's.
pub async fn check_nodes(client: &Client, names: &[&str]) -> Result<(), LookupError> {
    let nodes = client.resources().await?.nodes;
    names.iter().try_for_each(|name| node_among(&nodes, name))
}

pub(super) fn node_among(nodes: &[NodeRow], name: &str) -> Result<(), LookupError> {
    let unknown =
        || LookupError::NoNode { name: name.to_owned(), nodes: nodes.iter().map(|row| row.node.clone()).collect() };
    nodes.iter().any(|row| row.node == name).then_some(()).ok_or_else(unknown)
}

/// The guests that `selector` means, of which there is at least one.
pub(super) async fn matching<'a>(
    client: &Client,
    listing: &'a Listing<Guest>,
    selector: &Selector,
    means_one: bool,
) -> Result<Vec<&'a Guest>, LookupError> {
    let mut found: Vec<&Guest> = listing.items.iter().filter(|guest| selector.vmid() == Some(guest.vmid)).collect();
    let is_by_id = !found.is_empty();
    if !is_by_id {
        let matches = |guest: &&Guest| selector.matches(guest.name.as_deref().as_slice(), None, &guest.tags);
        found = listing.items.iter().filter(matches).collect();
    }
    // A guest that has the word as both name and key is surely meant. Otherwise it may be another's key.
    let is_settled = means_one
        && (is_by_id || found.len() > 1 || !by_key(client, listing, found.clone(), selector).await?.is_empty());
    if !is_settled {
        let mut keyed = by_key(client, listing, listing.items.iter().collect(), selector).await?;
        keyed.retain(|guest| found.iter().all(|named| named.vmid != guest.vmid));
        found.extend(keyed);
    }
    match found.as_slice() {
        [] => Err(no_match(listing, selector)),
        several @ [_, _, ..] if means_one => {
            let vmids = several.iter().map(|guest| guest.vmid).collect();
            Err(LookupError::Ambiguous { selector: selector.to_string(), vmids })
        }
        _ => Ok(found),
    }
}

/// A key is only in the mark, which takes a request to read, so only guests with a fleet's tag are looked at.
async fn by_key<'a>(
    client: &Client,
    listing: &Listing<Guest>,
    among: Vec<&'a Guest>,
    selector: &Selector,
) -> Result<Vec<&'a Guest>, Error> {
    let is_tagged = |guest: &&Guest| guest.tags.iter().any(|tag| tag.starts_with(INDEX_TAG_PREFIX));
    let tagged: Vec<&Guest> = among.into_iter().filter(is_tagged).filter(|it| !is_unread(listing, it)).collect();
    let answers = join_all(tagged.iter().map(|guest| details(client, guest))).await;
    let mut found = Vec::new();
    for (guest, answer) in tagged.into_iter().zip(answers) {
        match answer {
            Ok(GuestDetails { mark: Some(mark), .. }) if selector.matches(&[&mark.guest], None, &[]) => {
                found.push(guest)
            }
            Err(error) if error.kind() != drover_api::ErrorKind::Missing => return Err(error),
            _ => {}
        }
    }
    Ok(found)
}

pub(super) fn is_unread(listing: &Listing<Guest>, guest: &Guest) -> bool {
    listing.gaps.iter().any(|gap| gap.node == guest.node)
}

fn no_match(listing: &Listing<Guest>, selector: &Selector) -> LookupError {
    let unread = listing.items.iter().filter(|guest| is_unread(listing, guest));
    let mut nodes: Vec<String> = unread.map(|guest| guest.node.clone()).collect();
    nodes.sort();
    nodes.dedup();
    // The cluster knows every VMID, wherever it is.
    if !nodes.is_empty() && selector.vmid().is_none() {
        return LookupError::OutOfReach { selector: selector.to_string(), nodes };
    }
    let selector = selector.to_string();
    let nearest = nearest(&selector, listing.items.iter().filter_map(|guest| guest.name.as_deref())).map(Into::into);
    LookupError::NoMatch { selector, nearest }
}

/// Reads a listed guest's options, in one request.
pub async fn details(client: &Client, guest: &Guest) -> Result<GuestDetails, Error> {
    let (mut config, mut changing) = (BTreeMap::new(), Config::default());
    for ConfigRow { key, value, pending, delete, .. } in client.config(&guest.reference()).await? {
        if delete || pending.is_some() {
            changing.set_pending(&key, value.clone(), pending.filter(|_| !delete));
        }
        if let Some(value) = value.filter(|_| key != "digest") {
            let value = if is_secret_option(&key) { MASK.to_owned() } else { value };
            config.insert(key, value);
        }
    }
    let mark = config.get("description").and_then(|description| Mark::find(description).ok().flatten());
    let begun_by = mark.as_ref().filter(|mark| mark.is_provisional() && mark.vmid == guest.vmid).and_then(Mark::maker);
    let mark = mark.filter(|mark| mark.owns(guest.vmid));
    Ok(GuestDetails { guest: guest.clone(), mark, begun_by, config, pending: changing.pending() })
}
