//! The module `proxmox`. Its messages are the originals', since playbooks test them.

mod present;
mod volumes;

use drover_engine::inventory::Guest;

use crate::task::{Ending, Refusal, Task};

/// A guest, as the newer messages name it.
fn called(name: Option<&str>, vmid: Option<u32>) -> String {
    match (name, vmid) {
        (Some(name), Some(vmid)) => format!("{name} ({vmid})"),
        _ => name.map(str::to_owned).or(vmid.map(|vmid| vmid.to_string())).unwrap_or_default(),
    }
}

/// `old` and `new` follow `VM` and the guest.
fn saying(task: &Task, vmid: u32, name: Option<&str>, [old, new]: [&str; 2]) -> Ending {
    Ok(Some(if task.is_oldest() {
        format!("VM {vmid} {old}")
    } else {
        format!("VM {} {new}.", called(name, Some(vmid)))
    }))
}

pub(crate) async fn run(task: &Task<'_>) -> Ending {
    let (guest, state) = (task.guest().await?, task.arguments.text("state").unwrap_or_default());
    let guest = match (state, guest) {
        ("present", guest) => return present::run(task, guest).await,
        ("absent", guest) => return remove(task, guest).await,
        (_, Some(guest)) => guest,
        (_, None) => return task.missing(),
    };
    let status = task.status(&guest).await?;
    let words = match (state, status.is_running) {
        ("started", true) => ["is already running"; 2],
        ("started", false) => task.start(&guest, &status).await.map(|()| ["started"; 2])?,
        ("stopped", true) => task.shut_down(&guest).await.map(|()| ["is shutting down", "stopped"])?,
        ("stopped", false) => ["is already shutdown", "is already stopped"],
        ("restarted", false) => ["is not running"; 2],
        ("restarted", true) => {
            task.shut_down(&guest).await?;
            task.start(&guest, &status).await.map(|()| ["is restarted"; 2])?
        }
        _ if status.is_template => ["is already a template"; 2],
        _ => {
            task.make_template(&guest, &status).await.map(|()| ["is converted to template", "converted to template"])?
        }
    };
    saying(task, guest.vmid, task.name().or(guest.name.as_deref()), words)
}

async fn remove(task: &Task<'_>, guest: Option<Guest>) -> Ending {
    task.arguments.use_all();
    let Some(guest) = guest else {
        let vmid = task.arguments.number("vmid");
        task.set("vmid", vmid);
        let (guest, name) =
            (called(task.name(), vmid), vmid.map_or_else(|| called(task.name(), None), |it| it.to_string()));
        return Ok(Some(if task.is_oldest() {
            format!("VM {name} does not exist")
        } else {
            format!("VM {guest} is already absent.")
        }));
    };
    if task.status(&guest).await?.is_running && (task.is_oldest() || !task.arguments.is_on("force")) {
        task.warn(format!("Container {} is running, and so is not removed.", guest.vmid));
        return saying(
            task,
            guest.vmid,
            task.name(),
            ["is running. Stop it before deletion.", "is running. Stop it before deletion"],
        );
    }
    refuse_elsewhere(task, &guest)?;
    task.apply(&task.plan_removal(&guest, false).await?).await?;
    if task.is_oldest() && !task.arguments.is_check {
        task.set("taskid", task.last_task(&guest, "vzdestroy").await);
    }
    saying(task, guest.vmid, task.name(), ["removed"; 2])
}

/// The originals look for a container only on `node`, which has kept some from being destroyed.
fn refuse_elsewhere(task: &Task, guest: &Guest) -> Result<(), Refusal> {
    match task.arguments.text("node") {
        Some(node) if node != guest.node => {
            Err(Refusal(format!("VM {} is on {}, not on {node}, and is left alone.", guest.vmid, guest.node)))
        }
        _ => Ok(()),
    }
}
