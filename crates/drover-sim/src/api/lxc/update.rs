//! Updating a container's config. It is written once, and not at all after a failure.

use super::{KIND, mounts, pending, rights};
use crate::api::guest::edit::{self, Edit};
use crate::api::guest::{self, checks};
use crate::call::Call;
use crate::cluster::Config;
use crate::disk::{Disk, is_disk_key, is_unused_key};
use crate::options;
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;
use crate::scope::Scope;

const UPDATE_TIME: f64 = 0.1;
const BRIDGE_MTU: u32 = 1500;
const ANY_OF: &[&str] =
    &["VM.Config.Disk", "VM.Config.CPU", "VM.Config.Memory", "VM.Config.Network", "VM.Config.Options"];

pub(super) fn route() -> Route {
    Route::new("PUT", &guest::path(KIND, "config"), update)
        .options_of(KIND)
        .params(edit::params())
        .needs("/vms/{vmid}", ANY_OF)
}

async fn update(call: Call) -> Outcome {
    let (edit, vmid) = (Edit::of(&call, KIND)?, call.vmid());
    let _lock = call.lock_config(KIND, vmid).await?;
    let mut config = staged(&call, &edit)?;
    call.pause(UPDATE_TIME).await;
    let is_running = call.scope().is_running(KIND, vmid);
    Refusal::unless_empty(pending::apply(&call, &mut config, is_running, |key| edit.touches(key)).await)?;
    call.scope().write_config(KIND, vmid, &config)
}

/// The config with all of the edit pending.
fn staged(call: &Call, edit: &Edit) -> Outcome<Config> {
    let (scope, vmid) = (call.scope(), call.vmid());
    let mut config = scope.config(KIND, vmid)?;
    config.require_unlocked(KIND)?;
    config.require_digest(KIND, call.params.given("digest"))?;
    edit.delete.iter().chain(&edit.revert).try_for_each(|key| rights::require(call, &scope, &config, key, None))?;
    edit.set.iter().try_for_each(|(key, text)| rights::require(call, &scope, &config, key, Some(text)))?;
    for key in &edit.revert {
        config.pending.remove(key);
        config.deletions.remove(key);
    }
    for key in &edit.delete {
        match key.as_str() {
            _ if config.pending.remove(key).is_none() && !config.has(key) => continue,
            "memory" | "rootfs" | "ostype" => fail!("unable to delete required option '{key}'"),
            "unprivileged" => fail!("unable to delete read-only option: '{key}'"),
            _ if is_disk_key(KIND, key) || is_unused_key(key) => {
                config.require_unprotected(&format!("can't remove CT {vmid} drive '{key}'"))?;
            }
            _ => {}
        }
        config.deletions.insert(key.clone(), false);
    }
    for (key, text) in &edit.set {
        if is_disk_key(KIND, key) {
            config.require_unprotected(&format!("can't update CT {vmid} drive '{key}'"))?;
        }
        config.stage(key, checked_value(&scope, key, text)?);
    }
    config.prune_pending();
    Ok(config)
}

/// The value as it is staged.
pub(super) fn checked_value(scope: &Scope<'_>, key: &str, text: &str) -> Outcome<String> {
    match options::family(key).as_str() {
        "unprivileged" => fail!("unable to modify read-only option: '{key}'"),
        "nameserver" | "searchdomain" => return Ok(options::list(text).join(" ")),
        "tags" => return Ok(scope.datacenter.tidy_tags(text)),
        "hookscript" => checks::require_hookscript(scope, text)?,
        "dev#" => drop(options::interpret(KIND, key, text)?),
        "rootfs" | "mp#" => require_rootdir(scope, &Disk::parse(KIND, key, text)?)?,
        "net#" => {
            let mtu = options::interpret(KIND, key, text)?.get("mtu").and_then(|mtu| mtu.parse::<u32>().ok());
            if let Some(mtu) = mtu.filter(|mtu| *mtu > BRIDGE_MTU) {
                fail!("{key}: MTU size '{mtu}' is bigger than bridge MTU '{BRIDGE_MTU}'");
            }
        }
        _ => {}
    }
    Ok(text.to_owned())
}

fn require_rootdir(scope: &Scope<'_>, mount: &Disk) -> Outcome {
    match mount.storage() {
        _ if !mounts::is_volume(mount) => Ok(()),
        None => fail!("unable to parse volume ID '{}'", mount.volume()),
        Some(id) if scope.storage(id)?.allows("rootdir") => Ok(()),
        Some(id) => fail!("storage '{id}' does not allow content type 'rootdir' (Container)"),
    }
}
