//! Gives a command its cluster: a real one, or the simulated one.

use std::cell::Cell;

use drover_api::{Client, Error, Trust};
use drover_bootstrap::{Caller, Pretender};
use drover_engine::Engine;
use drover_engine::inventory::Listing;
use drover_plan::{Diagnostic, Sourced};

use crate::context::Context;
use crate::environment::{path_variable, variable};
use crate::failure::Failure;
use crate::{advice, session, simulated, target};

/// What a command asks of its connection.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demands<'a> {
    /// The fleet file's `cluster`.
    pub(crate) cluster: Option<&'a Sourced<String>>,
    /// Whether the command is of use to a login that has no privileges at all.
    pub(crate) needs_no_rights: bool,
}

pub(crate) async fn with_cluster<T>(
    context: &Context,
    work: impl AsyncFnOnce(&Engine) -> Result<T, Failure>,
) -> Result<T, Failure> {
    with_cluster_meeting(Demands::default(), context, async |engine, _| work(engine).await).await
}

/// `work` is also told the name that the cluster is saved under.
pub(crate) async fn with_cluster_meeting<T>(
    demands: Demands<'_>,
    context: &Context,
    work: impl AsyncFnOnce(&Engine, Option<&str>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    with_cluster_opened_by(Client::has_any_privilege, demands, context, work).await
}

/// A listing can be the login's first call, and one that finds anything spares the question about its rights.
pub(crate) async fn listing<T>(
    read: impl AsyncFn(&Client) -> Result<Listing<T>, Error>,
    context: &Context,
) -> Result<Listing<T>, Failure> {
    let first = Cell::new(None);
    let first_call = async |client: &Client| {
        let answer = read(client).await;
        let is_empty = answer.as_ref().map(|listing| listing.items.is_empty()).map_err(Error::clone);
        first.set(Some(answer));
        Ok(!is_empty? || client.has_any_privilege().await?)
    };
    with_cluster_opened_by(first_call, Demands::default(), context, async |engine, _| match first.take() {
        Some(answer) => Ok(answer?),
        None => Ok(context.interruptible(read(engine.client())).await??),
    })
    .await
}

async fn with_cluster_opened_by<T>(
    first_call: impl AsyncFn(&Client) -> Result<bool, Error>,
    demands: Demands<'_>,
    context: &Context,
    work: impl AsyncFnOnce(&Engine, Option<&str>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    if context.options.sim {
        if context.options.cluster.is_some() {
            return Err(Failure::bad_input("usage", "--sim and --cluster name two clusters").help("leave one out"));
        }
        let simulate = async |connection| {
            work(&Engine::new(session::observed(connection, context)?).with_visitor(Pretender::default()), None).await
        };
        return simulated::with_connection(context, simulate).await;
    }
    let target = target::choose(context, demands.cluster).await?;
    if target.nodes.iter().any(|(_, trust)| matches!(trust, Trust::Insecure)) {
        context.remark(Diagnostic::warning("insecure", "DROVER_INSECURE is set, so the certificate is not checked"));
    }
    let session = session::open_by(first_call, &target, context).await?;
    if !session.has_rights && !demands.needs_no_rights {
        return Err(advice::no_rights(&target.login));
    }
    work(&Engine::new(session.client).with_visitor(caller()?), target.name.as_deref()).await
}

pub(crate) fn caller() -> Result<Caller, Failure> {
    let mut caller = Caller::default();
    (caller.home, caller.agent, caller.user) =
        (std::env::home_dir(), path_variable("SSH_AUTH_SOCK"), variable("USER")?);
    Ok(caller)
}
