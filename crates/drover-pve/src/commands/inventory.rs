//! `list`, `inventory`, `show`, `nodes` and `images`.

use drover_api::{Client, Error};
use drover_engine::inventory::{self, Guest, Listing, LookupError};
use drover_plan::internal::index_tag;
use drover_plan::{Diagnostic, Selector, nearest};
use serde::Serialize;

use super::doors;
use crate::arguments::{Filters, Inventory};
use crate::cluster::{self, with_cluster};
use crate::context::Context;
use crate::failure::Failure;
use crate::view;

pub(super) async fn list(
    is_live: bool,
    adds_addresses: bool,
    filters: &Filters,
    context: &Context,
) -> Result<(), Failure> {
    if adds_addresses {
        let doors = async |client: &Client| {
            Ok(inventory::doors(client, filtered(inventory::guests(client).await?, filters)).await)
        };
        return print_listing(doors, view::door_table, context).await;
    }
    let read = async |client: &Client| match is_live || !filters.status.is_empty() {
        true => inventory::guests(client).await,
        false => inventory::listed_guests(client).await,
    };
    print(filtered(cluster::listing(read, context).await?, filters), view::guest_table, context)
}

fn filtered(mut listing: Listing<Guest>, filters: &Filters) -> Listing<Guest> {
    let tags: Vec<String> = filters.tag.iter().cloned().chain(filters.fleet.as_deref().map(index_tag)).collect();
    listing.items.retain(|guest| {
        let status = if guest.template { "template" } else { &guest.status };
        tags.iter().all(|tag| guest.tags.iter().any(|own| own.eq_ignore_ascii_case(tag)))
            && (filters.node.is_empty() || filters.node.contains(&guest.node))
            && (filters.status.is_empty() || filters.status.iter().any(|wanted| wanted == status))
    });
    listing
}

/// `inventory`.
pub(super) async fn hand_over(options: &Inventory, context: &Context) -> Result<(), Failure> {
    if options.ssh_config && context.options.json {
        return Err(Failure::bad_input("usage", "--ssh-config is a form of its own, and does not go with --json"));
    }
    let guests = async |client: &Client| {
        let mut listing = filtered(inventory::guests(client).await?, &options.filters);
        listing.items.retain(|guest| !guest.template);
        Ok(listing)
    };
    let entrances = doors::with_entrances(&options.reach, guests, context, async |_, entrances| Ok(entrances)).await?;
    let text = match &options.host {
        _ if options.ssh_config => view::ssh_config(&entrances),
        Some(host) => view::json(&view::ansible_host(&entrances, host))?,
        None => view::json(&view::ansible_inventory(&entrances))?,
    };
    context.console.data(&text);
    Ok(())
}

/// The guests that a user's words mean.
pub(super) async fn select(client: &Client, words: &[String]) -> Result<Listing<Guest>, Failure> {
    Ok(inventory::select(client, &words.iter().map(|word| Selector::new(word)).collect::<Vec<_>>()).await?)
}

/// Warns of what could not be read.
pub(super) fn items<T>(listing: Listing<T>, context: &Context) -> Vec<T> {
    gaps(&listing).into_iter().for_each(|warning| context.remark(warning));
    listing.items
}

pub(super) fn gaps<T>(listing: &Listing<T>) -> Vec<Diagnostic> {
    listing.gaps.iter().map(|gap| Diagnostic::warning("incomplete", gap.to_string())).collect()
}

pub(super) async fn nodes(context: &Context) -> Result<(), Failure> {
    print_listing(inventory::nodes, view::node_tables, context).await
}

pub(super) async fn images(context: &Context) -> Result<(), Failure> {
    print_listing(inventory::images, view::image_table, context).await
}

pub(super) async fn show(guest: &str, context: &Context) -> Result<(), Failure> {
    let selector = Selector::new(guest);
    let details = with_cluster(context, async |engine| {
        Ok(context.interruptible(inventory::guest(engine.client(), &selector)).await??)
    });
    context.print(&details.await?, view::guest_details)
}

async fn print_listing<T: Serialize>(
    read: impl AsyncFnOnce(&Client) -> Result<Listing<T>, Error>,
    as_text: fn(&[T]) -> String,
    context: &Context,
) -> Result<(), Failure> {
    let listing =
        with_cluster(context, async |engine| Ok(context.interruptible(read(engine.client())).await??)).await?;
    print(listing, as_text, context)
}

fn print<T: Serialize>(listing: Listing<T>, as_text: fn(&[T]) -> String, context: &Context) -> Result<(), Failure> {
    context.print(items(listing, context).as_slice(), as_text)
}

impl From<LookupError> for Failure {
    fn from(error: LookupError) -> Self {
        let summary = error.to_string();
        match error {
            LookupError::Cluster(error) => error.into(),
            LookupError::NoMatch { nearest, .. } => Self::bad_input("unknown-guest", summary).help(match nearest {
                Some(name) => format!("did you mean `{name}`?"),
                None => "`drover list` shows the guests that this login can see".to_owned(),
            }),
            LookupError::NoNode { name, nodes, .. } => {
                Self::bad_input("unknown-node", summary).help(match nearest(&name, nodes.iter().map(String::as_str)) {
                    Some(node) => format!("did you mean `{node}`?"),
                    None => format!("there are {}", nodes.join(", ")),
                })
            }
            LookupError::Ambiguous { .. } => Self::bad_input("ambiguous-guest", summary).help("name one by its VMID"),
            _ => Self::failed("unreachable-guest", summary),
        }
    }
}
