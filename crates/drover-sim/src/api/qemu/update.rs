//! Updating a VM's config. It is not atomic: the keys that were staged before a failure stay pending.

use drover_schema::Release;
use serde_json::Value;

use super::rights::{Subject, require_cpu_model};
use super::{KIND, drives, memory, pending, values};
use crate::api::guest::edit::{self, Edit};
use crate::api::guest::{self, checks, rights};
use crate::call::Call;
use crate::cluster::Config;
use crate::disk::{Disk, is_disk_key, is_unused_key};
use crate::options;
use crate::params::Param;
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;
use crate::scope::Scope;

const UPDATE_TIME: f64 = 0.1;
const ANY_OF: &[&str] = &[
    "VM.Config.Disk",
    "VM.Config.CDROM",
    "VM.Config.CPU",
    "VM.Config.Memory",
    "VM.Config.Network",
    "VM.Config.HWType",
    "VM.Config.Options",
    "VM.Config.Cloudinit",
];

pub(super) fn routes() -> [Route; 3] {
    let path = guest::path(KIND, "config");
    let in_task = Route::new("POST", &path, update_in_task).params([
        Param::integer("background_delay").min(1).max(30),
        Param::formatted("import-working-storage", "pve-storage-id"),
    ]);
    let [now, in_task] = [Route::new("PUT", &path, update_now), in_task].map(|route| {
        let params = [guest::skiplock(), Param::boolean("force").requires("delete")];
        route.options_of(KIND).params(edit::params()).params(params).needs("/vms/{vmid}", ANY_OF)
    });
    let unlink = Route::new("PUT", &guest::path(KIND, "unlink"), update_now)
        .params([Param::formatted("idlist", "pve-configid-list").required(), Param::boolean("force")])
        .needs("/vms/{vmid}", &["VM.Config.Disk"]);
    [now, in_task, unlink]
}

fn subject(call: &Call) -> Subject<'static> {
    Subject { vmid: call.vmid(), pool: None }
}

async fn update_now(call: Call) -> Outcome {
    let edit = checked_edit(&call)?;
    let _lock = call.lock_config(KIND, call.vmid()).await?;
    update(&call, edit).await
}

/// Release 8 takes the lock in the request and release 9 in the task, which decides where a timeout shows.
async fn update_in_task(call: Call) -> Outcome<Value> {
    let (edit, vmid) = (checked_edit(&call)?, call.vmid());
    let early_lock = if call.since(Release::V9) { None } else { Some(call.lock_config(KIND, vmid).await?) };
    load_and_check(&call, &edit)?;
    let upid = call.fork("qmconfig", vmid, |call| async move {
        let _lock = match early_lock {
            Some(lock) => lock,
            None => call.lock_config(KIND, vmid).await?,
        };
        update(&call, edit).await
    });
    let Some(seconds) = call.params.number("background_delay") else { return Ok(upid) };
    call.await_task(upid, seconds).await.map_err(|refusal| refusal.after(&format!("failed to update VM {vmid}:")))
}

fn checked_edit(call: &Call) -> Outcome<Edit> {
    let mut edit = Edit::of(call, KIND)?;
    {
        let mut scope = call.scope();
        values::complete(&mut scope, &mut edit.set)?;
        if let Some(script) = edit.set.get("hookscript") {
            checks::require_hookscript(&scope, script)
                .map_err(|refusal| Refusal::parameter("hookscript", refusal.message))?;
        }
        edit.delete.iter().chain(edit.set.keys()).try_for_each(|key| subject(call).require_key(&scope, key))?;
        drives::check(call, &scope, &edit.set)?;
        rights::require_bridges(&scope, KIND, &edit.set)?;
    }
    if call.since(Release::V9) {
        load_and_check(call, &edit)?;
    }
    Ok(edit)
}

fn load_and_check(call: &Call, edit: &Edit) -> Outcome<Config> {
    let config = call.scope().config(KIND, call.vmid())?;
    config.require_digest(KIND, call.params.given("digest"))?;
    require_cpu_model(&call.scope(), config.get("cpu"), &edit.set)?;
    let drops_hibernation = config.get("lock") == Some("suspended") && edit.touches("vmstate");
    if !call.params.flag("skiplock") && !drops_hibernation {
        config.require_unlocked(KIND)?;
    }
    let next = |key| edit.set.get(key).map(String::as_str).or(config.get_pending(key)).or(config.get(key));
    let balloon = next("balloon").and_then(|text| text.parse().ok()).unwrap_or(0);
    if (edit.set.contains_key("memory") || edit.set.contains_key("balloon"))
        && options::memory(next("memory")) < balloon
    {
        fail!("balloon value too large (must be smaller than assigned memory)");
    }
    Ok(config)
}

async fn update(call: &Call, edit: Edit) -> Outcome {
    let config = load_and_check(call, &edit)?;
    let sent =
        call.params.masked().into_iter().filter(|(name, _)| !matches!(name.as_str(), "node" | "vmid" | "digest"));
    call.log(sent.fold(format!("update VM {}:", call.vmid()), |line, (name, value)| format!("{line} -{name} {value}")));
    call.work(UPDATE_TIME).await?;
    let mut draft = Draft { call, config, is_written: false };
    let outcome = change(call, &mut draft.config, edit).await;
    draft.write().and(outcome)
}

/// Proxmox writes the file after each key. Here it is written once, so that the request of a process that dies can
/// run again, but a worker that is killed still leaves the keys that it had got to.
struct Draft<'a> {
    call: &'a Call,
    config: Config,
    is_written: bool,
}

impl Draft<'_> {
    fn write(&mut self) -> Outcome {
        self.is_written = true;
        let mut scope = self.call.scope();
        self.call.commit();
        scope.write_config(KIND, self.call.vmid(), &self.config)
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if !self.is_written {
            let _ = self.write();
        }
    }
}

async fn change(call: &Call, config: &mut Config, mut edit: Edit) -> Outcome {
    for key in std::mem::take(&mut edit.revert) {
        match config.get(&key) {
            Some(value) => drop(edit.set.insert(key, value.to_owned())),
            None if config.pending.contains_key(&key) => edit.delete.push(key),
            None => {}
        }
    }
    let mut boot_order = config.boot_order();
    for key in &edit.delete {
        stage_removal(call, config, key).await?;
        if boot_order.contains(key) {
            boot_order.retain(|device| device != key);
            config.stage("boot", options::print_boot_order(&boot_order));
        }
    }
    // Proxmox takes the keys in the order of a Perl hash, which no client may count on.
    let mut values: Vec<(&String, &String)> = edit.set.iter().collect();
    call.scope().state.random.shuffle(&mut values);
    for (key, text) in values {
        if config.get_pending(key) == Some(text) {
            continue;
        }
        if !is_disk_key(KIND, key) {
            stage_value(&call.scope(), call, config, &edit, key, text)?;
            continue;
        }
        let drive = Disk::parse(KIND, key, text)?;
        let joins_boot_order = drive.is_removable() && !boot_order.is_empty() && !boot_order.contains(key);
        stage_drive(call, config, drive).await?;
        if joins_boot_order {
            boot_order.push(key.clone());
            config.stage("boot", options::print_boot_order(&boot_order));
        }
    }
    config.prune_pending();
    let is_running = call.scope().is_running(KIND, call.vmid());
    Refusal::unless_empty(if is_running {
        pending::hot_plug(call, config, |key| edit.touches(key)).await
    } else {
        pending::apply(call, config).await
    })
}

async fn stage_removal(call: &Call, config: &mut Config, key: &str) -> Outcome {
    let Some(text) = config.get(key).or(config.get_pending(key)).map(str::to_owned) else {
        call.log(format!("cannot delete '{key}' - not set in current configuration!"));
        return Ok(());
    };
    if key == "vmstate" {
        config.require_unprotected(&format!("can't remove vmstate '{text}'"))?;
        memory::discard(call, config).await;
        config.values.retain(|key, text| key != "lock" || text != "suspended");
    } else if is_unused_key(key) {
        let drive = Disk::parse(KIND, key, &text)?;
        config.require_unprotected(&format!("can't remove unused disk '{}'", drive.volume()))?;
        subject(call).require_drive(&call.scope(), &drive)?;
        drives::free(call, config, &drive).await?;
        config.remove(key);
    } else if is_disk_key(KIND, key) {
        config.require_unprotected(&format!("can't remove drive '{key}'"))?;
        subject(call).require_drive(&call.scope(), &Disk::parse(KIND, key, &text)?)?;
        drop_pending_drive(call, config, key).await?;
    } else if key == "tags" {
        rights::require_tags(&call.scope(), call.vmid(), Some(&text), None)?;
    } else {
        let scope = call.scope();
        subject(call).require_device(&scope, key, &text, "delete")?;
        rights::require_bridge(&scope, KIND, key, config.get(key))?;
    }
    config.pending.remove(key);
    config.deletions.insert(key.to_owned(), call.params.flag("force"));
    Ok(())
}

async fn drop_pending_drive(call: &Call, config: &mut Config, key: &str) -> Outcome {
    let Some(text) = config.pending.remove(key) else { return Ok(()) };
    drives::detach(call, config, &Disk::parse(KIND, key, &text)?).await
}

/// `storage:size` allocates even where the slot is taken, and `protection` does not stand in its way.
async fn stage_drive(call: &Call, config: &mut Config, drive: Disk) -> Outcome {
    let key = drive.key.clone();
    if let Some(old) = config.disk(KIND, &key) {
        subject(call).require_drive(&call.scope(), &old)?;
        let version = |drive: &Disk| drive.get("version").unwrap_or("v1.2").to_owned();
        if old.volume() == drive.volume() && version(&old) != version(&drive) {
            fail!("cannot change TPM state version after creation");
        }
    }
    subject(call).require_drive(&call.scope(), &drive)?;
    // A pending cloud-init drive is freed first, even if the new value names its volume.
    let seed = config.get_pending(&key).and_then(|text| Disk::parse(KIND, &key, text).ok()).filter(Disk::is_cloud_init);
    if let Some(seed) = &seed {
        drives::detach(call, config, seed).await?;
    }
    let mut made = Vec::new();
    match drives::create(call, config, drive, &mut made).await {
        Ok(text) => {
            if seed.is_none() {
                drop_pending_drive(call, config, &key).await?;
            }
            config.stage(&key, text);
            Ok(())
        }
        Err(refusal) => {
            call.discard(&made).await;
            Err(refusal)
        }
    }
}

fn stage_value(scope: &Scope<'_>, call: &Call, config: &mut Config, edit: &Edit, key: &str, text: &str) -> Outcome {
    for text in config.get(key).into_iter().chain([text]) {
        subject(call).require_device(scope, key, text, "modify")?;
    }
    rights::require_bridge(scope, KIND, key, config.get(key))?;
    let mut text = text.to_owned();
    match key {
        "tags" => {
            rights::require_tags(scope, call.vmid(), config.get(key), Some(&text))?;
            text = scope.datacenter.tidy_tags(&text);
        }
        "machine" => drop(values::pinned_machine(scope, Some(&text), None)?),
        "ostype" if !edit.touches("machine") && config.get_pending("machine").is_none() => {
            let machine = values::pinned_machine(scope, config.get("machine"), Some(&text)).unwrap_or_default();
            if !machine.is_empty() {
                config.stage("machine", machine);
            }
        }
        "boot" if !options::boot_order(&text).is_empty() => {
            let devices = options::boot_order(&text);
            let exists =
                |key: &String| config.has(key) || config.pending.contains_key(key) || edit.set.contains_key(key);
            if let Some(device) = devices.iter().find(|device| !exists(device) || edit.delete.contains(device)) {
                fail!("invalid bootorder: device '{device}' does not exist'");
            }
            text = options::print_boot_order(&devices);
            config.deletions.insert("bootdisk".to_owned(), false);
        }
        _ => {}
    }
    // A value that the file cannot hold fails here, and so spares the keys staged before it.
    Config::of([(key, text.as_str())]).as_written(KIND)?;
    config.stage(key, text);
    Ok(())
}
