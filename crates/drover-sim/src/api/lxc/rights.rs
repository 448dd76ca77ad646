//! The privilege that each of a container's options needs.

use super::KIND;
use crate::api::guest::rights;
use crate::call::Call;
use crate::cluster::Config;
use crate::disk::Disk;
use crate::options;
use crate::refusal::{Outcome, Refusal};
use crate::scope::Scope;

/// The right to give `key` a new value, or to delete it when there is none. `config` is the one before the change.
pub(super) fn require(call: &Call, scope: &Scope<'_>, config: &Config, key: &str, new: Option<&str>) -> Outcome {
    let needs = |privilege| scope.require_on_guest(call.vmid(), call.params.get("pool"), &[privilege]);
    match options::family(key).as_str() {
        _ if scope.is_root() => Ok(()),
        "cores" | "cpulimit" | "cpuunits" => needs("VM.Config.CPU"),
        "memory" | "swap" => needs("VM.Config.Memory"),
        "hostname" | "nameserver" | "searchdomain" => needs("VM.Config.Network"),
        "net#" => {
            needs("VM.Config.Network")?;
            [config.get(key), new].into_iter().try_for_each(|text| rights::require_bridge(scope, KIND, key, text))
        }
        "rootfs" | "mp#" => {
            needs("VM.Config.Disk")?;
            new.map_or(Ok(()), |text| require_mount(call, scope, &Disk::parse(KIND, key, text)?))
        }
        "dev#" => Err(only_root("configuring device passthrough")),
        "hookscript" => Err(only_root("changing the hookscript")),
        "features" if !config.flag("unprivileged") => Err(only_root("changing feature flags for privileged container")),
        "features" => {
            let (before, after) =
                (options::properties(KIND, key, config.get(key)), options::properties(KIND, key, new));
            let mut changed = before.iter().chain(after.iter()).filter(|(name, _)| before.get(name) != after.get(name));
            changed.try_for_each(|(name, _)| match name {
                "nesting" => needs("VM.Allocate"),
                _ => Err(only_root("changing feature flags (except nesting)")),
            })
        }
        "tags" => rights::require_tags(scope, call.vmid(), config.get(key), new),
        _ => needs("VM.Config.Options"),
    }
}

fn only_root(what: &str) -> Refusal {
    Refusal::denied(format_args!("{what} is only allowed for root@pam"))
}

fn require_mount(call: &Call, scope: &Scope<'_>, mount: &Disk) -> Outcome {
    match (mount.get("type").unwrap_or_default(), mount.to_allocate()) {
        ("volume", Some((storage, _))) => scope.require_space_on(storage),
        ("volume", None) => scope.require_volume(mount.volume(), Some(call.vmid()), Some("rootdir")),
        (kind, _) => Err(only_root(&format!("mount point type {kind}"))),
    }
}
