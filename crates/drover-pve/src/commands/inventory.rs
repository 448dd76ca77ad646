//! `list`, `show`, `nodes` and `images`.

use drover_api::{Client, Error};
use drover_engine::inventory::{self, Listing, LookupError};
use drover_plan::{Diagnostic, Selector};
use serde::Serialize;

use crate::cluster::{self, with_cluster};
use crate::context::Context;
use crate::failure::Failure;
use crate::view;

pub(super) async fn list(is_live: bool, context: &Context) -> Result<(), Failure> {
    let read = async |client: &Client| match is_live {
        true => inventory::guests(client).await,
        false => inventory::listed_guests(client).await,
    };
    print(&cluster::listing(read, context).await?, view::guest_table, context)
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
    print(&listing, as_text, context)
}

fn print<T: Serialize>(listing: &Listing<T>, as_text: fn(&[T]) -> String, context: &Context) -> Result<(), Failure> {
    for gap in &listing.gaps {
        context.console.say(&view::problem(&Diagnostic::warning("incomplete", gap.to_string()).into(), None));
    }
    context.print(listing.items.as_slice(), as_text)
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
            LookupError::Ambiguous { .. } => Self::bad_input("ambiguous-guest", summary).help("name one by its VMID"),
            _ => Self::failed("unreachable-guest", summary),
        }
    }
}
