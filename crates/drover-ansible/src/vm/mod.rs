//! The module `proxmox_kvm`. Its messages are the originals', since playbooks test them.

mod present;

use drover_engine::inventory::Guest;
use drover_engine::orders::Order;
use drover_plan::Goal;
use drover_schema::split_list;

use crate::task::{Ending, Task};

/// The name in a message, as Python prints a missing one.
fn name<'a>(task: &Task<'a>) -> &'a str {
    task.name().unwrap_or("None")
}

pub(crate) async fn run(task: &Task<'_>) -> Ending {
    let (arguments, state) = (task.arguments, task.arguments.text("state").unwrap_or_default());
    if arguments.has("clone") {
        return present::clone(task).await;
    }
    let is_errand = arguments.has("delete") || arguments.has("revert") || arguments.is_on("migrate");
    let guest = match (task.guest().await?, state) {
        (guest, "present") if !is_errand => return present::run(task, guest).await,
        (guest, "absent") if !is_errand => return remove(task, guest).await,
        (Some(guest), _) => guest,
        (None, _) => return task.missing(),
    };
    if is_errand {
        (state != "present")
            .then(|| task.warn("`state` has no effect beside `delete`, `revert` or `migrate`.".to_owned()));
        return errand(task, &guest).await;
    }
    let (status, vmid) = (task.status(&guest).await?, guest.vmid);
    (state != "template").then(|| task.set("status", status.word()));
    let order = async |order, new| task.order(&guest, order, ["state", "running", new]).await;
    let words = match (state, status.is_running) {
        ("current", _) => {
            let name = task.name().or(guest.name.as_deref()).unwrap_or("(unnamed)");
            return Ok(Some(format!("VM {name} with vmid = {vmid} is {}", status.word())));
        }
        ("template", _) if status.is_template => "is already a template",
        ("template", _) => task.make_template(&guest, &status).await.map(|()| "is converting to template")?,
        ("started", true) if !status.is_paused => "is already running",
        ("started", _) => task.start(&guest, &status).await.map(|()| "started")?,
        ("stopped", false) => "is already stopped",
        ("stopped", true) => task.shut_down(&guest).await.map(|()| "is shutting down")?,
        (_, false) => "is not running",
        ("restarted", true) => order(if arguments.is_on("force") { Order::Reset } else { Order::Reboot }, "restarted")
            .await
            .map(|()| "is restarted")?,
        ("paused", true) if status.is_paused => "is already paused",
        (_, true) => order(Order::Suspend { to_disk: state == "hibernated" }, state).await.map(|()| "is suspending")?,
    };
    Ok(Some(format!("VM {vmid} {words}")))
}

/// `delete`, `revert` or `migrate`.
async fn errand(task: &Task<'_>, guest: &Guest) -> Ending {
    let (arguments, vmid) = (task.arguments, guest.vmid);
    let verb = if let Some(keys) = arguments.text("delete") {
        let mut wanted = task.existing(guest);
        wanted.options.extend(task.removals(keys));
        task.apply(&task.plan(&wanted, &Goal::apply()).await?).await?;
        "deleted"
    } else if let Some(keys) = arguments.text("revert") {
        let pending = task.details(guest).await?.pending.into_iter().map(|it| it.option);
        let due: Vec<String> = pending.filter(|option| split_list(keys).any(|key| key == option)).collect();
        if !due.is_empty() {
            task.order(guest, Order::Revert(due.clone()), ["pending", &due.join(", "), ""]).await?;
        }
        "reverted"
    } else {
        let (from, to) = (&guest.node, arguments.text("node").unwrap_or(&guest.node));
        if from == to {
            return Ok(Some(format!("VM {vmid} is already on {to}")));
        }
        let order = Order::Migrate { to: Some(to.to_owned()), storage: None, batch: std::num::NonZeroUsize::MIN };
        task.order(guest, order, ["node", from, to]).await?;
        return Ok(Some(format!("VM {vmid} has been migrated from {from} to {to}")));
    };
    Ok(Some(format!("Settings has {verb} on VM {} with vmid {vmid}", name(task))))
}

async fn remove(task: &Task<'_>, guest: Option<Guest>) -> Ending {
    task.arguments.use_all();
    let Some(guest) = guest else {
        return Ok(task
            .arguments
            .number("vmid")
            .is_none()
            .then(|| format!("VM with name = {} is already absent", name(task))));
    };
    let (status, vmid) = (task.status(&guest).await?, guest.vmid);
    if status.is_running && !task.arguments.is_on("force") {
        task.warn(format!("VM {vmid} is running, and so is not removed."));
        return Ok(Some(format!("VM {vmid} is running. Stop it before deletion or use force=true.")));
    }
    let plan = task.plan_removal(&guest, status.is_running && !status.is_paused).await?;
    task.apply(&plan).await.map(|_| Some(format!("VM {vmid} removed")))
}
