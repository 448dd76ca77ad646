//! `state: present` for a VM: make it, clone it, update it or leave it.

use drover_engine::inventory::{Guest, GuestDetails};
use drover_engine::orders::Order;
use drover_plan::{Goal, Presence, Written, WrittenOption};
use serde_json::{Map, Value};

use super::name;
use crate::arguments::Arguments;
use crate::task::{Ending, Refusal, Task};

/// An update leaves these alone, unless it is `update_unsafe`.
const GUARDED: [&str; 8] = ["net", "ide", "sata", "scsi", "virtio", "virtiofs", "efidisk0", "tpmstate0"];
/// What `proxmox_default_behavior: compatibility` stands for. The original never sends the CPU and memory that it lists.
const OLD_DEFAULTS: &str = "acpi=1 autostart=0 balloon=0 boot=cnd cpuunits=1000 kvm=1 ostype=l26 tablet=0 vga=std";

fn is_compatible(arguments: &Arguments) -> bool {
    arguments.text("proxmox_default_behavior") == Some("compatibility")
}

fn options(arguments: &Arguments) -> Result<Vec<WrittenOption>, Refusal> {
    let defaults = OLD_DEFAULTS
        .split(' ')
        .filter_map(|pair| pair.split_once('='))
        .filter(|(key, _)| is_compatible(arguments) && !arguments.has(key));
    let mut options: Vec<_> = defaults
        .map(|(key, text)| arguments.option("proxmox_default_behavior", key, Written::Whole(text.to_owned())))
        .collect();
    options.extend(arguments.options(|_| true));
    if arguments.has("efidisk0") && arguments.text("bios") != Some("ovmf") {
        return Err(Refusal("efidisk0 cannot be used if bios is not set to ovmf.".to_owned()));
    }
    for (key, parts) in
        ["efidisk0", "tpmstate0"].into_iter().filter_map(|key| Some((key, arguments.get(key)?.as_object()?)))
    {
        let property = |(name, value): (&String, &Value)| {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            arguments.option(
                key,
                &name.replace('_', "-"),
                Written::Text(if name == "version" { format!("v{text}") } else { text }),
            )
        };
        options.push(arguments.option(key, key, Written::Map(parts.iter().map(property).collect())));
    }
    Ok(options)
}

pub(super) async fn run(task: &Task<'_>, guest: Option<Guest>) -> Ending {
    let (arguments, vmid) = (task.arguments, task.arguments.number("vmid"));
    let details = if let Some(guest) = &guest { Some(task.details(guest).await?) } else { None };
    match details {
        Some(details) if arguments.is_on("update") => update(task, &details).await,
        None if arguments.is_on("update") => task.missing(),
        Some(details) if !details.is_unfinished_work_of(crate::MAKER) => {
            arguments.use_all();
            Ok(Some(match task.is_oldest() && vmid.is_none() {
                true => format!("VM with name <{}> already exists", name(task)),
                false => format!("VM with vmid <{}> already exists", details.guest.vmid),
            }))
        }
        _ => make(task, guest.as_ref()).await,
    }
}

async fn make(task: &Task<'_>, begun: Option<&Guest>) -> Ending {
    let arguments = task.arguments;
    let mut guest = task.newborn(arguments.number("vmid"), begun);
    (guest.options, guest.storage) = (options(arguments)?, arguments.sourced_text("storage"));
    if let Some(archive) = arguments.text("archive") {
        let storage = guest.storage.iter().map(|it| ("storage".to_owned(), it.value.clone()));
        guest.parameters.extend(storage.chain([("archive".to_owned(), archive.to_owned())]));
    }
    let is_root = arguments.text("api_user") == Some("root@pam") && arguments.has("api_password");
    if is_compatible(arguments) && is_root && !arguments.has("args") {
        // The socket is named after the VMID, so that must be settled first.
        let vmid = task.check(&task.plan(&guest, &Goal::apply()).await?)?.vmid.unwrap_or_default();
        let text = format!("-serial unix:/var/run/qemu-server/{vmid}.serial,server,nowait");
        guest.options.push(arguments.option("proxmox_default_behavior", "args", Written::Text(text)));
        guest.vmid = task.wanted(Presence::New, Some(vmid)).vmid;
    }
    let (vmid, _) = task.apply(&task.plan(&guest, &Goal::apply()).await?).await?;
    let made = if arguments.is_check { None } else { task.find(Some(vmid), None).await? };
    let details = if let Some(made) = &made { Some(task.details(made).await?) } else { None };
    let first_parts = |families: &[&str]| -> Map<String, Value> {
        let slots = families.iter().filter_map(|family| arguments.get(family)?.as_object()).flat_map(Map::keys);
        let first = |slot: &String| {
            Some((slot.clone(), details.as_ref()?.config.get(slot)?.split(',').next()?.rsplit('=').next()?.into()))
        };
        slots.filter_map(first).collect()
    };
    task.set("mac", first_parts(&["net"]));
    task.set("devices", first_parts(&["ide", "sata", "scsi", "virtio"]));
    lock(task, details.as_ref()).await?;
    Ok(Some(format!("VM {} with vmid {vmid} deployed", name(task))))
}

async fn lock(task: &Task<'_>, details: Option<&GuestDetails>) -> Result<(), Refusal> {
    let Some((lock, details)) = task.arguments.text("lock").zip(details) else { return Ok(()) };
    match details.config.get("lock").map_or("", String::as_str) {
        present if present == lock => Ok(()),
        present => task.order(&details.guest, Order::Lock(lock.to_owned()), ["lock", present, lock]).await,
    }
}

async fn update(task: &Task<'_>, details: &GuestDetails) -> Ending {
    let (arguments, mut guest, mut goal) = (task.arguments, task.existing(&details.guest), Goal::apply());
    task.compare_fixed(details, &[]);
    (guest.options, guest.storage) = (options(arguments)?, arguments.sourced_text("storage"));
    guest.parameters.extend(arguments.text("digest").map(|digest| ("digest".to_owned(), digest.to_owned())));
    guest.parameters.extend(arguments.is_on("skiplock").then(|| ("skiplock".to_owned(), "1".to_owned())));
    let mut plan = task.plan(&guest, &goal).await?;

    let is_guarded =
        |option: &WrittenOption| arguments.name_at(option.key.origin).is_some_and(|name| GUARDED.contains(&name));
    let guarded =
        Vec::from_iter(guest.options.extract_if(.., |option| is_guarded(option) && !arguments.is_on("update_unsafe")));
    let differs = |option: &&WrittenOption| {
        let is_blamed =
            plan.diagnostics.iter().flat_map(|it| &it.labels).any(|label| label.origin == option.key.origin);
        is_blamed || plan.guests.iter().flat_map(|it| &it.changes).any(|change| change.option == option.key.value)
    };
    let skipped: Vec<&str> = guarded.iter().filter(differs).map(|option| option.key.value.as_str()).collect();
    if !skipped.is_empty() {
        task.warn(format!(
            "These differ, and are changed only with `update_unsafe`: {}. They would keep their MACs and volumes.",
            skipped.join(", ")
        ));
        plan = task.plan(&guest, &goal).await?;
    }
    if arguments.has("cipassword") && details.config.contains_key("cipassword") {
        goal.rotate_secrets = true;
        match plan.has_work() {
            true => plan = task.plan(&guest, &goal).await?,
            false => task.warn(
                "`cipassword` cannot be compared. It is sent with any other change, or after `delete: cipassword`."
                    .to_owned(),
            ),
        }
    }
    let (vmid, has_work) = task.apply(&plan).await?;
    let is_changed =
        has_work || arguments.text("lock").is_some_and(|lock| details.config.get("lock").is_none_or(|it| it != lock));
    lock(task, Some(details)).await?;
    Ok(Some(format!("VM {} with vmid {vmid} {}", name(task), if is_changed { "updated" } else { "is up to date" })))
}

/// Here `vmid` is the source. No state is ever applied to that.
pub(super) async fn clone(task: &Task<'_>) -> Ending {
    let (arguments, newid) = (task.arguments, task.arguments.number("newid"));
    let is_present = arguments.text("state") == Some("present");
    let source = task.find(arguments.number("vmid"), arguments.text("clone")).await?;
    let existing = task
        .find(newid, task.name())
        .await?
        .filter(|it| source.as_ref().is_none_or(|source| newid.is_some() || source.vmid != it.vmid));
    if let Some(guest) = &existing
        && !(is_present && task.details(guest).await?.is_unfinished_work_of(crate::MAKER))
    {
        arguments.use_all();
        (!is_present).then(|| task.warn("`state` has no effect beside `clone`.".to_owned()));
        task.set("vmid", guest.vmid);
        return Ok(Some(format!("vmid {} with VM name {} already exists", guest.vmid, name(task))));
    }
    if !is_present {
        return Err(Refusal(
            "`clone` goes only with `state: present`. The original would apply this state to the source.".to_owned(),
        ));
    }
    let source = source.ok_or_else(|| {
        Refusal(format!("VM with name = {} does not exist in cluster", arguments.text("clone").unwrap_or_default()))
    })?;
    let (mut guest, is_full) = (task.newborn(newid, existing.as_ref()), arguments.is_on("full"));
    task.make_clone(&mut guest, &source, is_full);
    guest.nodes =
        vec![arguments.sourced_text("target").unwrap_or_else(|| arguments.sourced("clone", source.node.clone()))];
    guest.options = arguments.options(|name| name == "name");
    let format = is_full.then(|| arguments.text("format").or(is_compatible(arguments).then_some("qcow2"))).flatten();
    let parameters =
        [("format", format.filter(|format| *format != "unspecified")), ("snapname", arguments.text("snapname"))];
    guest.parameters.extend(parameters.into_iter().filter_map(|(key, text)| Some((key.to_owned(), text?.to_owned()))));
    let (vmid, _) = task.apply(&task.plan(&guest, &Goal::apply()).await?).await?;
    Ok(Some(format!("VM {} with newid {vmid} cloned from vm with vmid {}", name(task), source.vmid)))
}
