//! Carries out one step, and waits for its real end.

mod ha;
mod migration;
mod pools;
mod power;
mod seeds;

use std::collections::BTreeMap;

use drover_api::{Client, Error, ErrorKind, GuestRef, Method, Request, TaskEnd};
use drover_plan::internal::{HaStep, Place, Step};
use drover_schema::GuestKind;

pub(crate) use self::ha::SpreadRules;
pub(crate) use self::power::{settle, status, switch};
use crate::failure::Failure;
use crate::observe::guest_ref;
use crate::run::Workshop;

/// The step in a few words. Keeping the mark up to date is no news.
pub(crate) fn words(place: &Place, step: &Step) -> Option<String> {
    Some(match step {
        Step::Create { .. } => format!("creating {place}"),
        Step::Clone { source, .. } => format!("cloning {} to {place}", source.place.vmid),
        Step::Configure { writes, .. } if writes.values().all(String::is_empty) => {
            format!("removing {}", writes.keys().cloned().collect::<Vec<_>>().join(", "))
        }
        Step::Configure { .. } => "configuring".to_owned(),
        Step::Record { .. } => return None,
        Step::Resize { disk, size, .. } => format!("growing {disk} to {size}"),
        Step::Free { volume, .. } => format!("freeing {volume}"),
        Step::MoveDisk { slot, storage, .. } => format!("moving {slot} to {storage}"),
        Step::TakeDisk { giver, .. } => format!("taking the new disk from {}", giver.vmid),
        Step::Migrate { journey, .. } => format!("migrating to {}", journey.node),
        Step::UploadSeed { storage, .. } => format!("uploading its seed image to {storage}"),
        Step::SweepSeeds { .. } => "looking for old seed images".to_owned(),
        Step::JoinPool(pool) => format!("joining the pool {pool}"),
        Step::LeavePool(pool) => format!("leaving the pool {pool}"),
        Step::Ha(HaStep::Release) => "leaving HA".to_owned(),
        Step::Ha(_) => "setting up HA".to_owned(),
        Step::MakeTemplate => "becoming a template".to_owned(),
        Step::Start => "starting".to_owned(),
        Step::Resume => "resuming".to_owned(),
        Step::Shutdown { .. } => "shutting down".to_owned(),
        Step::Stop { .. } => "stopping".to_owned(),
        Step::Destroy { .. } => format!("destroying {place}"),
    })
}

/// Gives the step's warnings. `is_repeat` says that an earlier try may have done it already.
pub(crate) async fn perform(
    shop: &Workshop<'_>,
    place: &Place,
    step: &Step,
    is_repeat: bool,
) -> Result<Vec<String>, Failure> {
    let (engine, client, guest) = (shop.engine, &shop.engine.client, guest_ref(place));
    let with_digest =
        |request: Request, digest: &Option<String>| request.with_all(digest.iter().map(|it| ("digest", it)));

    let quietly = |outcome: Result<(), Error>| outcome.map(|()| Vec::new()).map_err(Failure::from);
    let request = match step {
        Step::Create { parameters, .. } => Request::new(Method::Post, ["nodes", &place.node, place.kind.as_str()])
            .with("vmid", place.vmid)
            .with_all(parameters),
        Step::Clone { source, parameters, .. } => {
            guest_ref(&source.place).request(Method::Post, &["clone"]).with("newid", place.vmid).with_all(parameters)
        }
        Step::Configure { writes, digest, storages } => {
            with_digest(configure(&guest, writes, !storages.is_empty()), digest)
        }
        Step::Record { description, digest } => {
            with_digest(configure(&guest, &[("description".to_owned(), description.clone())].into(), false), digest)
        }
        Step::Resize { disk, size, digest } => {
            with_digest(guest.request(Method::Put, &["resize"]).with("disk", disk).with("size", size), digest)
        }
        Step::Free { slot, digest, .. } => {
            with_digest(configure(&guest, &[(slot.clone(), String::new())].into(), true), digest)
        }
        Step::MoveDisk { slot, storage, frees_source, digest } => {
            with_digest(moving(&guest, slot).with("storage", storage).with("delete", u8::from(*frees_source)), digest)
        }
        Step::TakeDisk { giver, given, giver_digest, slot, digest } => {
            let request = moving(&guest_ref(giver), given).with("target-vmid", place.vmid);
            let request = request.with(format!("target-{}", disk_word(place.kind)), slot);
            with_digest(request.with_all(digest.iter().map(|it| ("target-digest", it))), giver_digest)
        }
        Step::Migrate { journey, is_running } => return migration::migrate(engine, place, journey, *is_running).await,
        Step::UploadSeed { storage, seed } => return seeds::upload(client, &place.node, storage, seed).await,
        Step::SweepSeeds { kept, is_final } => return Ok(seeds::sweep(client, place, kept, *is_final).await?),
        Step::JoinPool(pool) => return quietly(pools::join(client, place.vmid, pool).await),
        Step::LeavePool(pool) => return quietly(pools::leave(client, place.vmid, pool).await),
        Step::Ha(step) => return quietly(ha::tell(client, &shop.spread_rules, place, step).await),
        Step::MakeTemplate => return Ok(make_template(client, &guest).await?.warnings),
        Step::Start if is_repeat && client.is_running(&guest).await? => return Ok(Vec::new()),
        Step::Start => {
            return power::switch(engine, place, guest.request(Method::Post, &["status", "start"]), true).await;
        }
        Step::Resume => guest.request(Method::Post, &["status", "resume"]),
        Step::Stop { was_running } if (is_repeat || !was_running) && !client.is_running(&guest).await? => {
            return Ok(Vec::new());
        }
        Step::Shutdown { .. } if !client.is_running(&guest).await? => return Ok(Vec::new()),
        Step::Shutdown { forcing, timeout } => {
            let request = guest
                .request(Method::Post, &["status", "shutdown"])
                .with_all(timeout.map(|it| ("timeout", it.as_secs())));
            return power::switch(engine, place, request.with_all(forcing.then_some(("forceStop", 1))), false).await;
        }
        Step::Stop { .. } => {
            return power::switch(engine, place, guest.request(Method::Post, &["status", "stop"]), false).await;
        }
        Step::Destroy { parameters, .. } => guest.request(Method::Delete, &[]).with_all(parameters),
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

/// For a guest under HA, a task only passes the wish on.
fn is_passed_to_ha(end: &TaskEnd) -> bool {
    end.upid.as_ref().is_some_and(|upid| upid.task_type().starts_with("ha"))
}

fn configure(guest: &GuestRef, writes: &BTreeMap<String, String>, is_slow: bool) -> Request {
    // Making or freeing a volume may outlast a request, and only a VM's config can be written by a task.
    let method = if is_slow && guest.kind == GuestKind::Qemu { Method::Post } else { Method::Put };
    let deleted: Vec<&str> = writes.iter().filter(|(_, value)| value.is_empty()).map(|(key, _)| key.as_str()).collect();
    let request = guest.request(method, &["config"]).with_all(writes.iter().filter(|(_, value)| !value.is_empty()));
    request.with_all((!deleted.is_empty()).then(|| ("delete", deleted.join(","))))
}

fn disk_word(kind: GuestKind) -> &'static str {
    if kind == GuestKind::Qemu { "disk" } else { "volume" }
}

fn moving(guest: &GuestRef, slot: &str) -> Request {
    let word = disk_word(guest.kind);
    guest.request(Method::Post, &[&format!("move_{word}")]).with(word, slot)
}

async fn make_template(client: &Client, guest: &GuestRef) -> Result<TaskEnd, Error> {
    let end = reach(client, &guest.request(Method::Post, &["template"])).await?;
    // For a container, Proxmox starts a task and does not name it.
    let is_unnamed = guest.kind == GuestKind::Lxc && end.upid.is_none();
    match if is_unnamed { client.last_task(&guest.node, "vztemplate", guest.vmid).await? } else { None } {
        Some(upid) => client.wait(&upid).await,
        None => Ok(end),
    }
}
