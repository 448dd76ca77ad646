//! What restoring a container adds to creating one.

use drover_schema::Release;

use super::{KIND, mounts};
use crate::api::guest::{backup, rights};
use crate::call::Call;
use crate::cluster::{Config, GIB};
use crate::disk::{Disk, is_disk_key};
use crate::options;
use crate::raw_lines;
use crate::refusal::{Outcome, fail};

const RESTORE_TIME: f64 = 8.0;

/// Fills in what the request did not give from the archive. Returns its mounts, each asking for a new volume on
/// `storage`, wherever it used to be.
pub(super) fn merge(call: &Call, config: &mut Config) -> Outcome<Vec<Disk>> {
    let (mut scope, archive) = (call.scope(), call.params.text("ostemplate"));
    call.log(format!("recovering backed-up configuration from '{archive}'"));
    let backup = backup::open(&scope, archive)?;
    if backup.kind != KIND {
        fail!("ERROR: archive contains no configuration file");
    }
    let is_told = call.params.options().contains_key("unprivileged");
    for (key, text) in backup.values.iter().filter(|(key, _)| !is_disk_key(KIND, key)) {
        if options::is_in(key, "net") && call.params.flag("unique") {
            config.set(key, options::with_property(KIND, key, text, "hwaddr", scope.new_mac())?);
        } else if key == raw_lines::KEY && !scope.is_root() {
            let rule = "-".repeat(32);
            call.warn(format!("skipping custom lxc options, restore manually as root:\n{rule}\n{text}{rule}"));
        } else if !(config.has(key) || key == "unprivileged" && is_told) {
            config.set(key, text);
        }
    }
    rights::require_bridges(&scope, KIND, &config.values)?;
    let was_privileged =
        scope.guest(KIND, call.vmid()).is_ok_and(|old| old.config.has("rootfs") && !old.config.flag("unprivileged"));
    if call.since(Release::V9) && !config.flag("unprivileged") && !was_privileged {
        scope.require("/", "Sys.Modify")?;
    }
    let mut mounts = backup.config().disks(KIND);
    mounts.sort_by_key(|mount| mount.key != "rootfs");
    for mount in &mut mounts {
        if mounts::is_volume(mount) {
            let gibibytes = mount.size().unwrap_or_default() as f64 / GIB as f64;
            mount.set_volume(&format!("{}:{gibibytes}", call.params.get("storage").unwrap_or("local")));
        } else if !scope.is_root() {
            fail!(
                "restoring '{}' to {} mount is only possible for root",
                mount.key,
                mount.get("type").unwrap_or_default()
            );
        }
    }
    Ok(mounts)
}

/// The container that is overwritten loses all of its volumes before anything is unpacked.
pub(super) async fn unpack(call: &Call, config: &mut Config) -> Outcome {
    let old = call.scope().config(KIND, call.vmid())?;
    call.discard(&old.volumes_owned_by(KIND, call.vmid())).await;
    call.scope().write_config(KIND, call.vmid(), &Config::of([("lock", "create")]))?;
    call.log(format!("restoring '{}' now..", call.params.text("ostemplate")));
    call.work(RESTORE_TIME).await?;
    let mut scope = call.scope();
    let backup = backup::open(&scope, call.params.text("ostemplate"))?;
    for mut mount in config.disks(KIND) {
        scope.set_content(&call.node, mount.volume(), backup.contents.get(&mount.key).copied());
        if config.is_template() && scope.can_become_base(mount.volume()) {
            mount.set_volume(&scope.make_base(mount.volume())?);
            config.set(&mount.key, mount.print());
        }
    }
    Ok(())
}
