//! Making a container's pending changes take effect.

use std::collections::BTreeMap;

use super::{KIND, mounts};
use crate::call::Call;
use crate::cluster::Config;
use crate::disk::{self, Disk, is_unused_key};
use crate::options;
use crate::refusal::Outcome;
use crate::scope::Scope;

const ALWAYS_LIVE: &str =
    "cores cpulimit cpuunits description hookscript hostname lock memory net# onboot protection startup swap tags";

/// Returns the reason for each key that failed. While the container runs, what needs a restart is passed over.
pub(crate) async fn apply(
    call: &Call,
    config: &mut Config,
    is_running: bool,
    is_selected: impl Fn(&str) -> bool,
) -> BTreeMap<String, String> {
    let mut failures = BTreeMap::new();
    for (key, value) in config.pending_changes() {
        if !is_selected(&key) || (is_running && !is_live(config, &key, value.is_some())) {
            continue;
        }
        let Err(refusal) = settle(call, config, is_running, &key, value).await else { continue };
        let context = if is_running {
            format!("unable to hotplug {key}:")
        } else {
            format!("unable to apply pending change {key} :")
        };
        failures.insert(key, refusal.after(&context).message);
    }
    failures
}

fn is_live(config: &Config, key: &str, is_set: bool) -> bool {
    match options::family(key).as_str() {
        "mp#" | "dev#" => !config.has(key),
        "unused#" => !is_set,
        family => ALWAYS_LIVE.split(' ').any(|listed| listed == family),
    }
}

/// A network card gains its type, and a new MAC address unless it names one.
pub(super) fn completed(scope: &mut Scope<'_>, key: &str, text: String) -> Outcome<String> {
    if !options::is_in(key, "net") {
        return Ok(text);
    }
    let mut card = options::interpret(KIND, key, &text)?;
    if card.get("hwaddr").is_none() {
        card.set("hwaddr", scope.new_mac());
    }
    Ok(options::reprint(KIND, key, &card))
}

/// `rootfs` gets no care here: its text is replaced, nothing is allocated, and the old volume is forgotten.
async fn settle(call: &Call, config: &mut Config, is_running: bool, key: &str, value: Option<String>) -> Outcome {
    let is_mount_point = options::is_in(key, "mp");
    let value = match value {
        Some(text) if is_mount_point => Some(prepare_mount(call, Disk::parse(KIND, key, &text)?).await?),
        Some(text) => {
            let mut scope = call.scope();
            if is_running {
                scope.require_bridges_of(KIND, &Config::of([(key, text.as_str())]))?;
            }
            Some(completed(&mut scope, key, text)?)
        }
        None if is_unused_key(key) => free_unused(call, config, key).await.map(|()| None)?,
        None => None,
    };
    if let Some(old) = config.disk(KIND, key).filter(|old| is_mount_point && mounts::is_volume(old)) {
        config.add_unused(old.volume())?;
    }
    config.settle(key, value);
    Ok(())
}

async fn prepare_mount(call: &Call, mut mount: Disk) -> Outcome<String> {
    if mount.to_allocate().is_some() {
        mounts::create(call, &mut mount, &mut Vec::new()).await?;
    } else if let Ok(size) = call.scope().volume_size(mount.volume()) {
        mount.set_size(size);
    }
    Ok(mount.print())
}

async fn free_unused(call: &Call, config: &Config, key: &str) -> Outcome {
    let unused = Disk::parse(KIND, key, config.get(key).unwrap_or_default())?;
    let volume = unused.volume();
    let is_spare = disk::owner(volume) == Some(call.vmid())
        && !config.attached_volumes(KIND).contains(volume)
        && !config.is_in_snapshot(KIND, volume);
    if is_spare { call.free(volume).await } else { Ok(()) }
}
