//! Carries out one step, and waits for its real end.

use std::collections::BTreeMap;

use drover_api::{Client, Error, ErrorKind, GuestRef, Method, Request, TaskEnd};
use drover_plan::internal::{Place, Step};
use drover_schema::GuestKind;

use crate::Engine;
use crate::observe::guest_ref;
use crate::patience::Patience;

/// The step in a few words. Keeping the mark up to date is no news.
pub(crate) fn words(place: &Place, step: &Step) -> Option<String> {
    Some(match step {
        Step::Create { .. } => format!("creating {place}"),
        Step::Clone { source, .. } => format!("cloning {} to {place}", source.vmid),
        Step::Configure { .. } => "configuring".to_owned(),
        Step::Record { .. } => return None,
        Step::Resize { disk, size, .. } => format!("growing {disk} to {size}"),
        Step::JoinPool(pool) => format!("joining the pool {pool}"),
        Step::Start => "starting".to_owned(),
        Step::Resume => "resuming".to_owned(),
        Step::Shutdown { .. } => "shutting down".to_owned(),
        Step::Stop => "stopping".to_owned(),
        Step::Destroy { .. } => format!("destroying {place}"),
    })
}

/// Gives the step's warnings. `is_repeat` says that an earlier try may have done it already.
pub(crate) async fn perform(
    engine: &Engine,
    place: &Place,
    step: &Step,
    is_repeat: bool,
) -> Result<Vec<String>, Error> {
    let (client, guest) = (&engine.client, guest_ref(place));
    let with_digest =
        |request: Request, digest: &Option<String>| request.with_all(digest.iter().map(|it| ("digest", it)));
    let request = match step {
        Step::Create { parameters, .. } => Request::new(Method::Post, ["nodes", &place.node, place.kind.as_str()])
            .with("vmid", place.vmid)
            .with_all(parameters),
        Step::Clone { source, parameters, .. } => {
            guest_ref(source).request(Method::Post, &["clone"]).with("newid", place.vmid).with_all(parameters)
        }
        Step::Configure { writes, digest, storages } => {
            with_digest(configure(&guest, writes, !storages.is_empty()), digest)
        }
        Step::Record { description, digest } => {
            with_digest(guest.request(Method::Put, &["config"]).with("description", description), digest)
        }
        Step::Resize { disk, size, digest } => {
            with_digest(guest.request(Method::Put, &["resize"]).with("disk", disk).with("size", size), digest)
        }
        Step::JoinPool(pool) => return join_pool(client, place.vmid, pool).await.map(|()| Vec::new()),
        Step::Start if is_repeat && client.is_running(&guest).await? => return Ok(Vec::new()),
        Step::Start => return switch(engine, &guest, guest.request(Method::Post, &["status", "start"]), true).await,
        Step::Resume => guest.request(Method::Post, &["status", "resume"]),
        Step::Shutdown { .. } | Step::Stop if !client.is_running(&guest).await? => return Ok(Vec::new()),
        Step::Shutdown { forcing } => {
            let request =
                guest.request(Method::Post, &["status", "shutdown"]).with_all(forcing.then_some(("forceStop", 1)));
            return switch(engine, &guest, request, false).await;
        }
        Step::Stop => return switch(engine, &guest, guest.request(Method::Post, &["status", "stop"]), false).await,
        // Without `purge`, backup and HA entries would lie in wait for the next guest on this id.
        Step::Destroy { .. } => guest.request(Method::Delete, &[]).with("purge", 1),
    };
    Ok(reach(client, &request).await?.warnings)
}

/// Runs a request for a state, which someone else may have brought about first.
async fn reach(client: &Client, request: &Request) -> Result<TaskEnd, Error> {
    match client.run(request).await {
        Err(error) if error.kind() == ErrorKind::AlreadyInState => Ok(TaskEnd::default()),
        outcome => outcome,
    }
}

fn configure(guest: &GuestRef, writes: &BTreeMap<String, String>, allocates: bool) -> Request {
    // Making a volume may outlast a request, and only a VM's config can be written by a task.
    let method = if allocates && guest.kind == GuestKind::Qemu { Method::Post } else { Method::Put };
    let deleted: Vec<&str> = writes.iter().filter(|(_, value)| value.is_empty()).map(|(key, _)| key.as_str()).collect();
    let request = guest.request(method, &["config"]).with_all(writes.iter().filter(|(_, value)| !value.is_empty()));
    request.with_all((!deleted.is_empty()).then(|| ("delete", deleted.join(","))))
}

async fn join_pool(client: &Client, vmid: u32, pool: &str) -> Result<(), Error> {
    let present = client.resources().await?.guests.into_iter().find(|row| row.vmid == vmid).and_then(|row| row.pool);
    if present.as_deref() == Some(pool) {
        return Ok(());
    }
    let request = Request::for_pool(Method::Put, pool).with("vms", vmid).with_all(present.map(|_| ("allow-move", 1)));
    match client.call(&request).await {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

async fn switch(engine: &Engine, guest: &GuestRef, request: Request, to_running: bool) -> Result<Vec<String>, Error> {
    let TaskEnd { upid, mut warnings, .. } = reach(&engine.client, &request).await?;
    // For a guest under HA the task only passes the wish on.
    if upid.is_some_and(|upid| upid.task_type().starts_with("ha")) {
        let mut patience = Patience::new(engine.patience);
        while engine.client.is_running(guest).await? != to_running {
            if !patience.allows_another().await {
                warnings.push("the HA manager has been told, and has not acted yet".to_owned());
                break;
            }
        }
    }
    Ok(warnings)
}
