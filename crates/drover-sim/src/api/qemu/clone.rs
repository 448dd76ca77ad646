//! Cloning a VM. The new id is taken only in the task, so a UPID does not mean that it is the caller's.

use drover_schema::Release;
use serde_json::Value;

use super::drives::{self, Destination};
use super::{KIND, rights};
use crate::api::guest::features::Feature;
use crate::api::guest::{self, making};
use crate::api::pools;
use crate::call::Call;
use crate::cluster::Config;
use crate::disk::{Disk, is_unused_key};
use crate::locks::Mode;
use crate::options;
use crate::params::Param;
use crate::refusal::{Outcome, fail};
use crate::route::Route;
use crate::scope::Scope;

const LOCK_WAIT: f64 = 1.0;
const SETUP_TIME: f64 = 0.5;

pub(super) fn route() -> Route {
    making::for_clone(Route::new("POST", &guest::path(KIND, "clone"), clone), KIND)
        .params([Param::formatted("name", "dns-name"), Param::choice("format", ["raw", "qcow2", "vmdk"])])
}

async fn clone(call: Call) -> Outcome<Value> {
    load_and_check(&call)?;
    Ok(call.fork("qmclone", call.vmid(), work))
}

struct Source {
    config: Config,
    /// The drives that get a volume of their own, and whether that is a full copy.
    drives: Vec<(Disk, bool)>,
}

fn load_and_check(call: &Call) -> Outcome<Source> {
    let (scope, new_id) = (call.scope(), making::new_id(call));
    call.params.given("storage").map_or(Ok(()), |storage| drives::require_images(&scope, storage))?;
    making::require_destination(call, &scope)?;
    let config = scope.config(KIND, call.vmid())?;
    config.require_unlocked(KIND)?;
    let is_full = making::is_full_clone(call, &config)?;
    let (config, from_snapshot) = (making::origin(call, &config)?, call.params.flag("snapname"));
    let is_shared = require_storages(call, &scope, &config)?;
    rights::require_mappings(&scope, &config.values)?;
    guest::rights::require_bridges(&scope, KIND, &config.values)?;
    if let Some(target) = making::target(call).filter(|_| !is_shared) {
        fail!("can't clone VM to node '{target}' (VM uses local storage)");
    }
    if scope.guest(KIND, new_id).is_ok() {
        fail!("unable to create VM {new_id}: config file already exists");
    }
    if is_full && !from_snapshot && config.has("tpmstate0") && scope.is_running(KIND, call.vmid()) {
        fail!("cannot clone TPM state while VM is running");
    }
    let mut drives = Vec::new();
    for drive in config.disks(KIND).into_iter().filter(|drive| !drive.is_removable()) {
        let is_copied = is_full || drive.is_cloud_init() || drive.key == "tpmstate0";
        let (feature, adjective) = if is_copied {
            (Feature::Copy { from_snapshot }, "Full")
        } else {
            (Feature::Link { from_snapshot }, "Linked")
        };
        if !feature.is_offered(&scope, KIND, &drive) {
            let of = if from_snapshot { " a snapshot of" } else { "" };
            fail!("{adjective} clone feature is not supported for{of} '{}' ({})", drive.volume(), drive.key);
        }
        drives.push((drive, is_copied));
    }
    Ok(Source { config, drives })
}

/// Returns whether every volume is on shared storage, CD-ROMs included.
fn require_storages(call: &Call, scope: &Scope<'_>, config: &Config) -> Outcome<bool> {
    let mut is_shared = true;
    for drive in config.disks(KIND).iter().filter(|drive| drive.volume() != "none") {
        if drive.volume() == "cdrom" {
            scope.require("/", "Sys.Console")?;
            continue;
        }
        let (storage, kind, _) = scope.parse_volume(drive.volume())?;
        is_shared &= kind.is_shared();
        if !drive.is_cdrom() {
            scope.require_space_on(call.params.given("storage").unwrap_or(storage))?;
        }
    }
    Ok(is_shared)
}

async fn work(call: Call) -> Outcome {
    let (vmid, new_id) = (call.vmid(), making::new_id(&call));
    let _source_lock =
        call.lock(call.config_lock(KIND, vmid), drives::source_lock_mode(&call, vmid), LOCK_WAIT).await?;
    let _target_lock = call.lock(call.config_lock(KIND, new_id), Mode::Exclusive, LOCK_WAIT).await?;
    let source = load_and_check(&call)?;
    if call.since(Release::V9) {
        call.log(format!("creating a clone of VM {vmid} with ID {new_id}"));
    }
    let stub = Config::of([("description", " qmclone temporary file"), ("lock", "clone")]);
    making::write_stub(&mut call.scope(), KIND, new_id, &stub)?;
    let mut made = Vec::new();
    if let Err(refusal) = fill(&call, source, &mut made).await {
        making::undo(&call, new_id, &made).await;
        return Err(refusal.after("clone failed:"));
    }
    making::keep(&call, new_id);
    Ok(())
}

/// All of the new config but the drives that are still to be made.
fn inherited(call: &Call, source: &Source) -> Outcome<Config> {
    let mut scope = call.scope();
    let mut values = source.config.values.clone();
    values.retain(|key, _| {
        key != "template" && !is_unused_key(key) && !source.drives.iter().any(|(drive, _)| drive.key == *key)
    });
    for (key, text) in values.iter_mut().filter(|(key, _)| options::is_in(key, "net")) {
        *text = options::with_property(KIND, key, text, "macaddr", scope.new_mac())?;
    }
    let mut config = Config { values, ..Config::default() };
    let smbios =
        options::with_property(KIND, "smbios1", config.get("smbios1").unwrap_or_default(), "uuid", scope.new_uuid())?;
    config.set("smbios1", smbios);
    if config.flag("vmgenid") {
        config.set("vmgenid", scope.new_uuid());
    }
    let default_name = format!("Copy-of-VM-{}", config.get("name").unwrap_or(call.params.text("vmid")));
    config.set("name", call.params.given("name").unwrap_or(&default_name));
    if let Some(description) = call.params.given("description") {
        config.set("description", description);
    }
    config.set("lock", "clone");
    Ok(config)
}

/// The config is written after each drive, so the description shows before the clone is whole.
async fn fill(call: &Call, source: Source, made: &mut Vec<String>) -> Outcome {
    let new_id = making::new_id(call);
    let mut config = inherited(call, &source)?;
    for (mut drive, is_copied) in source.drives {
        let from = drive.volume();
        call.log(format!("create {} clone of drive {} ({from})", if is_copied { "full" } else { "linked" }, drive.key));
        let volume = if is_copied {
            let storage = call.params.given("storage").or(drive.storage()).unwrap_or_default();
            let to = Destination { storage, owner: new_id, format: call.params.given("format") };
            drives::copy(call, from, to, drive.is_cloud_init(), made).await?
        } else {
            call.link_clone(from, new_id, made).await?
        };
        let mut scope = call.scope();
        drive.properties.remove("format");
        drive.set_volume(&volume);
        drive.set_size(scope.volume_size(&volume)?);
        config.set(&drive.key, drive.print());
        scope.write_config(KIND, new_id, &config)?;
    }
    call.work(SETUP_TIME).await?;
    config.remove("lock");
    call.scope().write_config(KIND, new_id, &config)?;
    if let Some(target) = making::target(call) {
        call.scope().move_guest(new_id, target);
    }
    pools::join(call, new_id).await
}
