//! Checking a VM's drives, making the volumes that they ask for, and letting go of old ones.

use drover_schema::Release;

use super::KIND;
use crate::api::guest::edit::Values;
use crate::call::Call;
use crate::cluster::{Config, MIB, Vmid};
use crate::disk::{self, Disk, is_disk_key, is_unused_key};
use crate::locks::{LockGuard, Mode};
use crate::refusal::{Outcome, Refusal, fail};
use crate::scope::Scope;
use crate::volumes::NewVolume;

const CLOUD_INIT_SIZE: u64 = 4 * MIB;
const TPM_STATE_SIZE: u64 = 4 * MIB;
const IMPORT_LOCK_WAIT: f64 = 30.0;

/// What a request can know about the drives among `values`, before anything is made.
pub(super) fn check(call: &Call, scope: &Scope<'_>, values: &Values) -> Outcome {
    for (key, text) in values {
        let parse =
            || Disk::parse(KIND, key, text).map_err(|_| Refusal::parameter(key, "unable to parse drive options"));
        if is_unused_key(key) {
            scope.require_volume(parse()?.volume(), Some(call.vmid()), Some("images"))?;
        } else if is_disk_key(KIND, key) {
            let drive = parse()?;
            check_volume(call, scope, &drive)?;
            drive.get("import-from").map_or(Ok(()), |source| check_import(call, scope, &drive, source))?;
        }
    }
    values.get("vmstatestorage").map_or(Ok(()), |storage| scope.require_space_on(storage))
}

fn asks_for_cloud_init(drive: &Disk) -> bool {
    drive.volume().ends_with(":cloudinit")
}

pub(crate) fn require_images(scope: &Scope<'_>, storage: &str) -> Outcome {
    if scope.storage(storage)?.allows("images") {
        return Ok(());
    }
    Err(Refusal::parameter("storage", format!("storage '{storage}' does not support vm images")))
}

/// Nothing is asked about a new cloud-init drive, not even whether its storage takes images.
fn check_volume(call: &Call, scope: &Scope<'_>, drive: &Disk) -> Outcome {
    let volume = drive.volume();
    if volume == "none" || asks_for_cloud_init(drive) {
        return Ok(());
    }
    if volume == "cdrom" && drive.is_cdrom() {
        return scope.require("/", "Sys.Console");
    }
    if let Some((storage, _)) = drive.to_allocate().filter(|_| !drive.is_cdrom()) {
        scope.require_space_on(storage)?;
        return require_images(scope, storage);
    }
    scope.require_volume(volume, Some(call.vmid()), None)?;
    match scope.parse_volume(volume).map(|(_, _, name)| name.content) {
        Ok("iso") if !drive.is_cdrom() => {
            Err(Refusal::parameter(&drive.key, "explicit 'media=cdrom' is required for iso images"))
        }
        Ok("iso" | "images") | Err(_) => Ok(()),
        Ok(_) => Err(Refusal::parameter(&drive.key, "content type needs to be 'images' or 'iso'")),
    }
}

fn check_import(call: &Call, scope: &Scope<'_>, drive: &Disk, source: &str) -> Outcome {
    let refuse = |reason: String| Err(Refusal::parameter(&drive.key, reason));
    if drive.to_allocate().is_none_or(|(_, size)| size != 0) {
        return refuse("'import-from' requires special syntax - use <storage ID>:0,import-from=<source>".to_owned());
    }
    let needed: &[&str] = match drive.key.as_str() {
        "efidisk0" => &["efitype", "pre-enrolled-keys"],
        "tpmstate0" => &["version"],
        _ => &[],
    };
    if let Some(name) = needed.iter().find(|name| drive.get(name).is_none()) {
        return refuse(format!("need to specify '{name}' when using 'import-from'"));
    }
    if source.starts_with('/') {
        scope.require_volume(source, None, None)?;
        return Err(Refusal::not_simulated("importing from a path on the node"));
    }
    let (_, _, name) = scope.parse_volume(source)?;
    match (name.content, name.owner) {
        (_, Some(owner)) => scope.require(&format!("/vms/{owner}"), "VM.Clone"),
        ("import", _) => scope.require_volume(source, Some(call.vmid()), None),
        (content, _) => refuse(format!("{source} has wrong type '{content}' - needs to be 'images' or 'import'")),
    }
}

/// Returns the drive as it is stored. New volumes are added to `made`, for the caller to free after a failure.
pub(super) async fn create(call: &Call, config: &Config, mut drive: Disk, made: &mut Vec<String>) -> Outcome<String> {
    let mut others = config.present_and_pending_disks(KIND).into_iter().filter(|other| other.key != drive.key);
    if let Some(other) = others.find(|other| drive.is_cloud_init() && other.is_cloud_init()) {
        fail!("{} - cloud-init drive is already attached at '{}'", drive.key, other.key);
    }
    let volume = if matches!(drive.volume(), "none" | "cdrom") {
        drive.properties.remove("size");
        return Ok(drive.print());
    } else if asks_for_cloud_init(&drive) {
        drive.properties.set("media", "cdrom");
        allocate_cloud_init(call, &drive, made).await?
    } else if let Some((_, size)) = drive.to_allocate() {
        let volume = allocate(call, &mut drive, size, made).await?;
        if config.is_template() { made_into_base(call, &volume, made)? } else { volume }
    } else {
        measure_existing(&call.scope(), &mut drive)?;
        return Ok(drive.print());
    };
    drive.set_volume(&volume);
    drive.properties.remove("format");
    call.log(format!("{}: successfully created disk '{}'", drive.key, drive.print()));
    Ok(drive.print())
}

fn made_into_base(call: &Call, volume: &str, made: &mut Vec<String>) -> Outcome<String> {
    let base = call.scope().make_base(volume)?;
    made.retain(|other| other != volume);
    made.push(base.clone());
    Ok(base)
}

fn measure_existing(scope: &Scope<'_>, drive: &mut Disk) -> Outcome {
    let (key, volume) = (&drive.key, drive.volume());
    // The node's own devices and files are not simulated, so a path is taken on trust.
    if drive.storage().is_none() {
        return Ok(());
    }
    let stored = scope.parse_volume(volume)?.2.format();
    if let Some(format) = drive.get("format").filter(|format| *format != stored) {
        fail!("drive '{key}' - volume '{volume}' - 'format={format}' option different from storage format '{stored}'");
    }
    let Ok(size) = scope.volume_size(volume) else { fail!("volume {volume} does not exist") };
    drive.set_size(size);
    Ok(())
}

pub(super) async fn allocate_cloud_init(call: &Call, drive: &Disk, made: &mut Vec<String>) -> Outcome<String> {
    let storage = drive.storage().unwrap_or_default();
    let default_format = if call.scope().storage(storage)?.kind.supports_format("qcow2") { "qcow2" } else { "raw" };
    let format = drive.get("format").unwrap_or(default_format);
    call.allocate(NewVolume { storage, owner: call.vmid(), format, size: CLOUD_INIT_SIZE, is_cloud_init: true }, made)
        .await
}

async fn allocate(call: &Call, drive: &mut Disk, asked: u64, made: &mut Vec<String>) -> Outcome<String> {
    let (storage, owner) = (drive.storage().unwrap_or_default().to_owned(), call.vmid());
    if let Some(source) = drive.properties.remove("import-from") {
        let imported =
            import(call, &source, Destination { storage: &storage, owner, format: drive.get("format") }, made).await;
        let volume = imported.map_err(|refusal| refusal.after(&format!("cannot import from '{source}' -")))?;
        drive.set_size(call.scope().volume_size(&volume)?);
        return Ok(volume);
    }
    let size = match (drive.key.as_str(), drive.get("efitype")) {
        ("efidisk0", Some("4m")) => 528 << 10,
        ("efidisk0", _) => 128 << 10,
        ("tpmstate0", _) => TPM_STATE_SIZE,
        _ => asked,
    };
    let format = drive.get("format").unwrap_or("raw");
    let volume =
        call.allocate(NewVolume { storage: &storage, owner, format, size, is_cloud_init: false }, made).await?;
    // Only an EFI disk is measured. Any other shows the size asked for, though the storage may have rounded it up.
    drive.set_size(if drive.key == "efidisk0" { call.scope().volume_size(&volume)? } else { size });
    if drive.get("pre-enrolled-keys") == Some("1") && drive.get("efitype") == Some("4m") && call.since(Release::V9) {
        drive.properties.set("ms-cert", "2023k");
    }
    Ok(volume)
}

/// Where a copy of a volume goes.
pub(crate) struct Destination<'a> {
    pub(crate) storage: &'a str,
    pub(crate) owner: Vmid,
    pub(crate) format: Option<&'a str>,
}

async fn import(call: &Call, source: &str, to: Destination<'_>, made: &mut Vec<String>) -> Outcome<String> {
    if !call.scope().volume_size(source).is_ok_and(|size| size > 0) {
        fail!("could not get size of {source}");
    }
    let _lock = lock_owner(call, source).await?;
    copy(call, source, to, false, made).await
}

/// Another guest's disk is read under that guest's lock.
async fn lock_owner(call: &Call, volume: &str) -> Outcome<Option<LockGuard>> {
    let owner = disk::owner(volume).filter(|owner| *owner != call.vmid() && call.scope().guests.contains_key(owner));
    let Some(owner) = owner else { return Ok(None) };
    if call.scope().guest(KIND, owner).is_err() {
        fail!("owner VM {owner} not on local node");
    }
    call.lock(call.config_lock(KIND, owner), source_lock_mode(call, owner), IMPORT_LOCK_WAIT).await.map(Some)
}

/// Many may copy from a stopped VM at once, but only one from a running VM.
pub(super) fn source_lock_mode(call: &Call, source: Vmid) -> Mode {
    if call.scope().is_running(KIND, source) { Mode::Exclusive } else { Mode::Shared }
}

/// The copy keeps its source's format unless it names one, and is raw where the storage cannot hold that format.
pub(crate) async fn copy(
    call: &Call,
    source: &str,
    to: Destination<'_>,
    is_cloud_init: bool,
    made: &mut Vec<String>,
) -> Outcome<String> {
    let Destination { storage, owner, format } = to;
    let (format, size) = {
        let scope = call.scope();
        let wanted = format.unwrap_or(scope.parse_volume(source)?.2.format());
        let format = if scope.storage(storage)?.kind.supports_format(wanted) { wanted } else { "raw" };
        (format, if is_cloud_init { CLOUD_INIT_SIZE } else { scope.volume_size(source)? })
    };
    let volume = call.allocate(NewVolume { storage, owner, format, size, is_cloud_init }, made).await?;
    if !is_cloud_init {
        call.copy_data(source, &volume).await?;
    }
    Ok(volume)
}

/// Keeps a drive's volume as `unusedN` if the VM owns it. A cloud-init drive is freed instead.
pub(super) async fn detach(call: &Call, config: &mut Config, drive: &Disk) -> Outcome {
    if drive.is_cloud_init() {
        call.discard(&[drive.volume().to_owned()]).await;
    } else if !drive.is_cdrom() && disk::owner(drive.volume()) == Some(call.vmid()) {
        config.add_unused(drive.volume())?;
    }
    Ok(())
}

/// Destroys a drive's data if the VM owns it.
pub(super) async fn free(call: &Call, config: &Config, drive: &Disk) -> Outcome {
    let volume = drive.volume();
    if disk::owner(volume) != Some(call.vmid()) || drive.is_removable() {
        return Ok(());
    }
    call.scope().require_space_on(drive.storage().unwrap_or_default())?;
    if config.is_in_snapshot(KIND, volume)
        || config.disks(KIND).iter().any(|other| other.key != drive.key && other.volume() == volume)
    {
        fail!("unable to delete '{volume}' - volume is still in use (snapshot?)");
    }
    call.free(volume).await
}
