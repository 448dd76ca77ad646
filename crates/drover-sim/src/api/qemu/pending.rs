//! Making a VM's pending changes take effect: all of them when it is stopped, and what can be hot-plugged when it runs.

use std::collections::BTreeMap;

use drover_schema::Properties;

use super::{KIND, cloud_init, devices, drives, memory};
use crate::call::Call;
use crate::cluster::Config;
use crate::disk::{Disk, is_disk_key};
use crate::options;
use crate::refusal::{Outcome, fail};
use crate::scope::Scope;

/// The reason for each key whose change failed, and so stays pending.
type Failures = BTreeMap<String, String>;

const ALWAYS_LIVE: &str = "cicustom cipassword citype ciupgrade ciuser cpulimit cpuunits description hookscript \
    ipconfig# lock migrate_downtime migrate_speed name nameserver onboot protection searchdomain shares sshkeys \
    startup tags vmstatestorage";
/// A change to one of these means a new network card.
const CARD_IDENTITY: [&str; 4] = ["model", "macaddr", "queues", "mtu"];
const FIXED_WHILE_ATTACHED: [&str; 9] =
    ["aio", "cache", "discard", "iothread", "product", "queues", "ro", "ssd", "vendor"];
/// In MiB: what a VM with memory hot-plug boots with, and the smallest module that can be added to it.
pub(super) const STATIC_MEMORY: u64 = 1024;
const MEMORY_MODULE: u64 = 512;

pub(crate) async fn apply(call: &Call, config: &mut Config) -> Failures {
    let mut failures = Failures::new();
    for (key, value) in config.pending_changes() {
        if let Err(refusal) = settle(call, config, &key, value).await {
            failures.insert(key.clone(), format!("unable to apply pending change {key} : {refusal}"));
        }
    }
    failures
}

/// Tries the keys that this update touched. One that needs a restart is passed over in silence.
pub(crate) async fn hot_plug(call: &Call, config: &mut Config, is_touched: impl Fn(&str) -> bool) -> Failures {
    let mut failures = Failures::new();
    let features = hot_plug_features(config);
    for (key, value) in config.pending_changes().into_iter().filter(|(key, _)| is_touched(key)) {
        let is_live = is_live(&call.scope(), config, &features, &key, value.as_deref());
        let outcome = match is_live {
            Ok(true) => {
                let old = config.get(&key).map(str::to_owned);
                settle(call, config, &key, value).await.map(|()| cloud_init::record_change(config, &key, old))
            }
            waits_or_fails => waits_or_fails.map(drop),
        };
        if let Err(refusal) = outcome {
            failures.insert(key, format!("hotplug problem - {refusal}"));
        }
    }
    if features.get("cloudinit").is_some() {
        cloud_init::generate(config);
    }
    failures
}

pub(super) fn hot_plug_features(config: &Config) -> Properties {
    options::properties(KIND, "hotplug", Some(config.get("hotplug").unwrap_or("1")))
}

async fn settle(call: &Call, config: &mut Config, key: &str, value: Option<String>) -> Outcome {
    if let Some(old) = config.disk(KIND, key) {
        let new = value.as_deref().map(|text| Disk::parse(KIND, key, text)).transpose()?;
        match new {
            Some(new) if new.volume() == old.volume() => {}
            None if config.deletions.get(key) == Some(&true) => drives::free(call, config, &old).await?,
            _ => drives::detach(call, config, &old).await?,
        }
    }
    config.settle(key, value);
    Ok(())
}

/// Whether the change can be made now. `new` is none for a removal.
fn is_live(scope: &Scope<'_>, config: &Config, features: &Properties, key: &str, new: Option<&str>) -> Outcome<bool> {
    let plugs = |feature| features.get(feature).is_some();
    let old = config.get(key);
    Ok(match options::family(key).as_str() {
        family if ALWAYS_LIVE.split(' ').any(|listed| listed == family) => true,
        "hotplug" => !old.into_iter().chain(new).any(|text| text.contains("cpu") || text.contains("memory")),
        "tablet" => plugs("usb"),
        "usb#" => {
            let is_live = plugs("usb")
                && has_usb_controller(scope, config)
                && matches!(config.get("ostype"), Some("l26" | "win8" | "win10" | "win11"));
            if is_live && new.is_some() {
                devices::require_usb(scope, &options::properties(KIND, key, new))?;
            }
            is_live
        }
        "balloon" => (old == Some("0")) == (new == Some("0")),
        "agent" => {
            let parts = |text| options::properties(KIND, key, text);
            let (before, after) = (parts(old), parts(new));
            let differs =
                |(name, _): (&str, &str)| name != "fstrim_cloned_disks" && before.get(name) != after.get(name);
            config.flag(key) && new.is_some() && !before.iter().chain(after.iter()).any(differs)
        }
        "vcpus" if plugs("cpu") => {
            if new.and_then(|text| text.parse().ok()).is_some_and(|vcpus: u64| vcpus > config.qemu_cpus()) {
                fail!("you can't add more vcpus than maxcpus");
            }
            true
        }
        "memory" if plugs("memory") => require_pluggable_memory(options::memory(new)).map(|()| true)?,
        "net#" => is_card_live(scope, key, old, new, plugs("network"))?,
        _ if is_disk_key(KIND, key) => is_drive_live(config, key, new, plugs("disk"))?,
        _ => false,
    })
}

/// The controller that takes devices at any time came with machine version 7.1.
fn has_usb_controller(scope: &Scope<'_>, config: &Config) -> bool {
    let machine = memory::running_machine(config, scope.release);
    let version = machine.split('+').next().and_then(|name| name.rsplit('-').next()).unwrap_or_default();
    let numbers: Vec<u32> = version.split('.').filter_map(|number| number.parse().ok()).collect();
    numbers.is_empty() || numbers >= vec![7, 1]
}

pub(super) fn require_pluggable_memory(size: u64) -> Outcome {
    if size < STATIC_MEMORY {
        fail!("memory can't be lower than {STATIC_MEMORY} MB");
    }
    if !size.is_multiple_of(MEMORY_MODULE) {
        fail!("memory size ({size}) must be aligned to {MEMORY_MODULE} for hotplugging");
    }
    Ok(())
}

fn is_card_live(scope: &Scope<'_>, key: &str, old: Option<&str>, new: Option<&str>, plugs: bool) -> Outcome<bool> {
    let (before, after) = (options::properties(KIND, key, old), options::properties(KIND, key, new));
    let stays_plugged = before.get("bridge").and(after.get("bridge")).is_some()
        && CARD_IDENTITY.iter().all(|name| before.get(name) == after.get(name));
    if !stays_plugged && !plugs {
        return Ok(false);
    }
    after.get("bridge").map_or(Ok(()), |bridge| scope.require_bridge(scope.node, bridge)).map(|()| true)
}

fn is_drive_live(config: &Config, key: &str, new: Option<&str>, plugs: bool) -> Outcome<bool> {
    if matches!(key, "efidisk0" | "tpmstate0") {
        return Ok(false);
    }
    let can_plug = plugs && (options::is_in(key, "scsi") || options::is_in(key, "virtio"));
    let (Some(old), Some(new)) = (config.disk(KIND, key), new) else { return Ok(can_plug) };
    let new = Disk::parse(KIND, key, new)?;
    if old.is_cdrom() != new.is_cdrom() {
        fail!("unable to change media type");
    }
    let keeps_settings = FIXED_WHILE_ATTACHED.iter().all(|name| old.get(name) == new.get(name));
    Ok(old.is_cdrom() || if old.volume() == new.volume() { keeps_settings } else { can_plug })
}
