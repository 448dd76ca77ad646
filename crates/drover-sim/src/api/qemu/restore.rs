//! Restoring a VM from a backup, to a new VMID or over an existing VM.

use super::{KIND, create, rights};
use crate::api::guest::edit::Values;
use crate::api::guest::{self, backup, locking};
use crate::api::pools;
use crate::call::Call;
use crate::cluster::{Backup, Config, MIB};
use crate::disk::{self, Disk};
use crate::options;
use crate::refusal::{Outcome, fail};
use crate::scope::Scope;
use crate::volumes::NewVolume;

const RESTORE_TIME: f64 = 10.0;

/// A failure frees the new volumes and takes the lock away. What is left is an empty config, or the old one, whose
/// disks may be gone by then.
pub(super) async fn work(call: Call, overrides: Values) -> Outcome {
    let mut made = Vec::new();
    if let Err(refusal) = restore(&call, overrides, &mut made).await {
        call.discard(&made).await;
        locking::release(&call, KIND)?;
        return Err(refusal);
    }
    pools::join(&call, call.vmid()).await?;
    create::set_going(&call).await;
    Ok(())
}

async fn restore(call: &Call, overrides: Values, made: &mut Vec<String>) -> Outcome {
    let vmid = call.vmid();
    let _flock = call.lock_config(KIND, vmid).await?;
    let old = call.scope().config(KIND, vmid)?;
    old.require_unprotected(&format!("unable to restore VM {vmid} -"))?;
    if call.scope().is_running(KIND, vmid) {
        fail!("unable to restore VM {vmid} - vm is running");
    }
    let backup = backup::open(&call.scope(), call.params.text("archive"))?;
    let mut config = restored_config(call, &mut call.scope(), &backup, overrides)?;
    let mut drives = config.disks(KIND);
    drives.retain(|drive| drive.is_cloud_init() || backup.sizes.contains_key(&drive.key));
    drives.iter().try_for_each(|drive| require_storage(&call.scope(), storage_for(call, drive)))?;

    let replaced = old.disks(KIND).into_iter().filter(|old| drives.iter().any(|drive| drive.key == old.key));
    let states = old.snapshots.values().filter_map(|snapshot| snapshot.get("vmstate")).map(str::to_owned);
    let doomed = replaced.map(|drive| drive.volume().to_owned()).filter(|volume| disk::owner(volume) == Some(vmid));
    let doomed: Vec<String> = doomed.chain(states).collect();
    call.discard(&doomed).await;
    for drive in &mut drives {
        let volume = allocate(call, drive, backup.sizes.get(&drive.key).copied(), made).await?;
        drive.set_volume(&volume);
        drive.properties.remove("format");
    }
    call.work(RESTORE_TIME).await?;
    for mut drive in drives {
        call.scope().set_content(&call.node, drive.volume(), backup.contents.get(&drive.key).copied());
        if config.is_template() && !drive.is_cdrom() && call.scope().can_become_base(drive.volume()) {
            drive.set_volume(&call.scope().make_base(drive.volume())?);
        }
        config.set(&drive.key, drive.print());
    }
    let mut spared = old.volumes_owned_by(KIND, vmid);
    spared.retain(|volume| !doomed.contains(volume));
    spared.iter().try_for_each(|volume| config.add_unused(volume))?;
    locking::finish(call, KIND, |stored| {
        *stored = config;
        Ok(())
    })
}

/// The archive's config, with its drives still under their old names. One with `backup=0` becomes a line of the notes.
fn restored_config(call: &Call, scope: &mut Scope<'_>, backup: &Backup, overrides: Values) -> Outcome<Config> {
    if backup.kind != KIND {
        fail!("ERROR: couldn't determine archive info from '{}'", scope.volume_path(call.params.text("archive"))?);
    }
    let mut config = backup.config();
    for drive in config.disks(KIND).iter().filter(|drive| drive.get("backup") == Some("0")) {
        let line = format!("{}: {}", drive.key, config.remove(&drive.key).unwrap_or_default());
        let notes = config.remove("description").into_iter().chain([line]);
        config.set("description", notes.collect::<Vec<_>>().join("\n"));
    }
    for (key, text) in &mut config.values {
        match options::family(key).as_str() {
            "vmgenid" if text != "0" => *text = scope.new_uuid(),
            _ if !call.params.flag("unique") => {}
            "net#" => *text = options::with_property(KIND, key, text, "macaddr", scope.new_mac())?,
            "smbios#" => *text = options::with_property(KIND, key, text, "uuid", scope.new_uuid())?,
            _ => {}
        }
    }
    config.values.extend(overrides);
    guest::rights::require_bridges(scope, KIND, &config.values)?;
    rights::require_mappings(scope, &config.values).map(|()| config)
}

fn storage_for<'a>(call: &'a Call, drive: &'a Disk) -> &'a str {
    call.params.get("storage").or(drive.storage()).unwrap_or("local")
}

fn require_storage(scope: &Scope<'_>, storage: &str) -> Outcome {
    if !scope.storage(storage)?.allows("images") {
        fail!("Content type 'images' is not available on storage '{storage}'");
    }
    scope.require_space_on(storage)
}

/// The cloud-init drive has no size in the archive, and is made anew.
async fn allocate(call: &Call, drive: &Disk, size: Option<u64>, made: &mut Vec<String>) -> Outcome<String> {
    let storage = storage_for(call, drive);
    let format = {
        let scope = call.scope();
        let wanted = scope.parse_volume(drive.volume()).map_or("raw", |(_, _, name)| name.format());
        if scope.storage(storage)?.kind.supports_format(wanted) { wanted } else { "raw" }
    };
    let (owner, is_cloud_init) = (call.vmid(), size.is_none());
    call.allocate(NewVolume { storage, owner, format, size: size.unwrap_or(4 * MIB), is_cloud_init }, made).await
}
