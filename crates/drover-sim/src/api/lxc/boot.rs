//! What happens when a container starts, and what can keep it from starting.

use drover_schema::Release;

use super::{KIND, mounts, pending};
use crate::call::Call;
use crate::cluster::Config;
use crate::options;
use crate::refusal::{Outcome, fail};
use crate::scope::Scope;

const BOOT_TIME: f64 = 2.0;

/// The caller holds the container's lock, and marks it as running afterwards.
pub(crate) async fn boot(call: &Call, mut config: Config) -> Outcome {
    if config.flag("unprivileged") && config.disks(KIND).iter().any(|mount| mount.get("quota") == Some("1")) {
        fail!("Quotas are not supported by unprivileged containers.");
    }
    for reason in pending::apply(call, &mut config, false, |_| true).await.into_values() {
        call.log(reason);
    }
    call.scope().write_config(KIND, call.vmid(), &config)?;
    require_volumes(&call.scope(), &config)?;
    call.work(BOOT_TIME).await?;
    if let Err(refusal) = call.scope().require_bridges_of(KIND, &config) {
        call.log(refusal.message);
        fail!("startup for container '{}' failed", call.vmid());
    }
    warn_of_systemd(call, &config);
    Ok(())
}

pub(super) fn require_volumes(scope: &Scope<'_>, config: &Config) -> Outcome {
    config
        .disks(KIND)
        .iter()
        .filter(|mount| mounts::is_volume(mount))
        .try_for_each(|mount| scope.volume_size(mount.volume()).map(drop))
}

/// Every distribution with systemd is taken to have Debian 12's.
pub(super) fn warn_of_systemd(call: &Call, config: &Config) {
    let has_systemd =
        matches!(config.get("ostype"), Some("archlinux" | "centos" | "debian" | "fedora" | "opensuse" | "ubuntu"));
    let nests = options::properties(KIND, "features", config.get("features")).get("nesting") == Some("1");
    if has_systemd && !nests && call.since(Release::V9) {
        call.warn("Systemd 252 detected. You may need to enable nesting.");
    }
}
