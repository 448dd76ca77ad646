//! `state: present` for a container: make it, clone it, update it or leave it.

use drover_engine::inventory::{Guest, GuestDetails};
use drover_plan::internal::{Cause, names_a_disk};
use drover_plan::{Goal, WantedGuest, Written, WrittenOption};
use drover_schema::GuestKind;

use super::{called, volumes};
use crate::task::{Ending, Refusal, Task};

const AT_CREATION: [&str; 5] = ["ostemplate", "password", "pubkey", "unprivileged", "ostype"];

pub(super) async fn run(task: &Task<'_>, guest: Option<Guest>) -> Ending {
    let (arguments, vmid) = (task.arguments, task.arguments.number("vmid"));
    let Some(guest) = guest else { return make(task, task.newborn(vmid, None)).await };
    let (details, is_clone) = (task.details(&guest).await?, arguments.has("clone"));
    let updates = arguments.is_on("update") && !is_clone && (task.is_oldest() || !arguments.is_on("force"));
    match () {
        () if details.is_unfinished_work_of(crate::MAKER) && (is_clone || arguments.has("ostemplate")) => {
            make(task, task.newborn(vmid, Some(&guest))).await
        }
        () if updates => update(task, &details).await,
        () if arguments.is_on("force") && arguments.has("ostemplate") => overwrite(task, &details).await,
        () => {
            arguments.use_all();
            arguments
                .is_on("force")
                .then(|| task.warn("`force` overwrites a container only from an `ostemplate`.".to_owned()));
            let name = details.config.get("hostname").map(String::as_str);
            Ok(Some(match (task.is_oldest(), vmid) {
                (true, Some(vmid)) => format!("VM with vmid = {vmid} is already exists"),
                (true, None) => {
                    format!("VM with hostname {} already exists and has ID number {}", called(name, None), guest.vmid)
                }
                (false, _) => format!("VM {} already exists.", called(name, Some(guest.vmid))),
            }))
        }
    }
}

/// Fills in what a new container is made from.
async fn describe(task: &Task<'_>, guest: &mut WantedGuest) -> Result<(), Refusal> {
    let arguments = task.arguments;
    if let Some(vmid) = arguments.number("clone") {
        let source = task
            .find(Some(vmid), None)
            .await?
            .ok_or_else(|| Refusal(format!("clone: container {vmid} does not exist")))?;
        let is_full = match arguments.text("clone_type") {
            Some("opportunistic") => !task.status(&source).await?.is_template,
            kind => kind == Some("full"),
        };
        task.make_clone(guest, &source, is_full);
        guest.options = arguments.options(|name| ["hostname", "description"].contains(&name));
    } else if arguments.has("ostemplate") {
        guest.storage = arguments.sourced_text("storage");
        guest.options = [arguments.options(|_| true), volumes::options(arguments)?].concat();
        // A new container has none of these in any case.
        arguments.get("delete");
    } else {
        let guest = called(task.name(), arguments.number("vmid"));
        return Err(Refusal(format!("VM {guest} does not exist but neither clone nor ostemplate were specified!")));
    }
    Ok(())
}

async fn make(task: &Task<'_>, mut guest: WantedGuest) -> Ending {
    describe(task, &mut guest).await?;
    let (vmid, _) = task.apply(&task.plan(&guest, &Goal::apply()).await?).await?;
    let guest = if task.is_oldest() { vmid.to_string() } else { called(task.name(), Some(vmid)) };
    let (verb, template) = (if task.is_oldest() { "Deployed" } else { "Created" }, task.arguments.text("ostemplate"));
    Ok(Some(match task.arguments.number("clone") {
        Some(source) => format!("Cloned VM {guest} from {source}"),
        None => format!("{verb} VM {guest} from template {}", template.unwrap_or_default()),
    }))
}

/// The old container goes only once all checks of the new one have passed.
async fn overwrite(task: &Task<'_>, details: &GuestDetails) -> Ending {
    let (old, mut trial) = (&details.guest, task.newborn(None, None));
    describe(task, &mut trial).await?;
    super::refuse_elsewhere(task, old)?;
    let names_volume = |option: &WrittenOption| matches!(&option.value.value, Written::Whole(text) if names_a_disk(GuestKind::Lxc, &option.key.value, text));
    let (status, name) = (task.status(old).await?, details.config.get("hostname").map_or("", String::as_str));
    let obstacle = match () {
        () if status.is_running => Some("it is running. Stop it first".to_owned()),
        () if status.is_template => Some("it is a template".to_owned()),
        () if task.name() != Some(name) => Some(format!("it is called {name}")),
        () => {
            trial.options.iter().any(names_volume).then(|| "the task names a volume, which could go with it".to_owned())
        }
    };
    obstacle.map_or(Ok(()), |why| Err(Refusal(format!("VM {} is not overwritten: {why}.", old.vmid))))?;
    let mut plan = task.plan(&trial, &Goal::apply()).await?;
    plan.diagnostics.retain(|problem| !Cause::Rival.explains(problem));
    task.check(&plan)?;
    task.apply(&task.plan_removal(old, false).await?).await?;
    if task.arguments.is_check {
        task.apply(&plan).await?;
        task.set("vmid", old.vmid);
        return Ok(Some(format!("VM {} would be destroyed and made anew.", old.vmid)));
    }
    make(task, task.newborn(Some(old.vmid), None)).await
}

async fn update(task: &Task<'_>, details: &GuestDetails) -> Ending {
    let (arguments, mut guest) = (task.arguments, task.existing(&details.guest));
    let present = |key: &str| details.config.get(key).map_or("", String::as_str);
    task.compare_fixed(
        details,
        &[
            ("unprivileged", if present("unprivileged") == "1" { "true" } else { "false" }),
            ("ostype", present("ostype")),
        ],
    );
    AT_CREATION.iter().for_each(|name| _ = arguments.get(name));
    guest.storage = arguments.sourced_text("storage").filter(|_| arguments.has("storage"));
    let whole = [arguments.options(|name| !AT_CREATION.contains(&name)), volumes::options(arguments)?].concat();
    let deleted =
        arguments.get("delete").and_then(|keys| keys.as_array()).into_iter().flatten().filter_map(|key| key.as_str());
    let removals: Vec<_> = deleted.flat_map(|keys| task.removals(keys)).collect();

    // As in the original, a value that holds all that is asked stays, and any other is replaced.
    let replacing = |replaced: &[&str]| {
        let mut guest = guest.clone();
        guest.options = [whole.clone(), removals.clone()].concat();
        for option in guest.options.iter_mut().filter(|option| !replaced.contains(&option.key.value.as_str())) {
            if let Written::Whole(text) = &option.value.value {
                option.value.value = Written::Text(text.clone());
            }
        }
        guest
    };
    let mut plan = task.plan(&replacing(&[]), &Goal::apply()).await?;
    let changes = plan.guests.iter().flat_map(|guest| &guest.changes);
    let replaced: Vec<&str> =
        changes.filter(|it| it.property.as_ref().is_some_and(|it| it != "size")).map(|it| it.option.as_str()).collect();
    if !replaced.is_empty() {
        plan = task.plan(&replacing(&replaced), &Goal::apply()).await?;
    }
    Ok(Some(match (task.apply(&plan).await?, task.is_oldest()) {
        ((_, false), _) => "Container config is already up to date.".to_owned(),
        ((vmid, true), true) => format!("Configured VM {vmid}"),
        ((vmid, true), false) => format!("VM {} has been updated.", called(task.name(), Some(vmid))),
    }))
}
