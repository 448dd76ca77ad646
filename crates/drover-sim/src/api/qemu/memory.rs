//! Saving a VM's memory to a volume, for a snapshot or to hibernate.

use drover_schema::Release;

use super::KIND;
use crate::api::guest::renaming;
use crate::call::Call;
use crate::cluster::{Config, MIB};
use crate::options;
use crate::refusal::{Outcome, fail};
use crate::scope::Scope;
use crate::volumes::NewVolume;

/// What a config says of saved memory.
pub(crate) const KEYS: [&str; 4] = ["vmstate", "runningmachine", "runningcpu", "running-nets-host-mtu"];
/// In MiB.
const DEVICE_STATE: u64 = 500;

/// What keeps a VM's memory from being saved or sent to another node.
pub(crate) fn blockers(config: &Config) -> Vec<String> {
    let shares_folders = config.values.keys().any(|key| options::is_in(key, "virtiofs"));
    let encrypted = ["amd-sev", "intel-tdx"].into_iter().filter(|key| config.has(key));
    encrypted.chain(shares_folders.then_some("virtiofs")).map(str::to_owned).collect()
}

pub(crate) fn require_savable(config: &Config) -> Outcome {
    let blockers = blockers(config);
    if !blockers.is_empty() {
        fail!("Cannot live-migrate, snapshot (with RAM), or hibernate a VM with: {}", blockers.join(", "));
    }
    Ok(())
}

/// Among the VM's own storages a shared one is preferred, and then one that holds files.
pub(super) fn storage(call: &Call, scope: &Scope<'_>, config: &Config) -> String {
    let disks = config.disks(KIND);
    let used = disks.iter().filter(|disk| !disk.is_cdrom()).filter_map(|disk| scope.parse_volume(disk.volume()).ok());
    let best = used.max_by_key(|(_, kind, _)| (kind.is_shared(), kind.holds_files())).map(|(id, ..)| id);
    call.params.given("statestorage").or(config.get("vmstatestorage")).or(best).unwrap_or("local").to_owned()
}

pub(crate) fn running_machine(config: &Config, release: Release) -> String {
    let (machine, version) =
        (options::properties(KIND, "machine", config.get("machine")), options::qemu_version(release));
    match machine.get("type").unwrap_or("pc") {
        "pc" => format!("pc-i440fx-{version}+pve0"),
        "q35" => format!("pc-q35-{version}+pve0"),
        pinned if pinned.contains("+pve") => pinned.to_owned(),
        pinned => format!("{pinned}+pve0"),
    }
}

/// Allocates the volume, and notes it in `config` with what the VM must be started as.
pub(crate) async fn reserve(call: &Call, config: &mut Config, label: &str) -> Outcome {
    let (storage, owner) = (storage(call, &call.scope(), config), call.vmid());
    let size = options::memory(config.get("memory")).saturating_mul(2).saturating_add(DEVICE_STATE).saturating_mul(MIB);
    let new = NewVolume { storage: &storage, owner, format: "raw", size, is_cloud_init: false };
    let allocated = call.allocate(new, &mut Vec::new()).await?;
    let mut scope = call.scope();
    let volume = renaming::id_with_stem(&scope, &allocated, owner, &format!("vm-{owner}-state-{label}"))?;
    renaming::rename(&mut scope, &allocated, &volume)?;
    let cpu = options::properties(KIND, "cpu", config.get("cpu"));
    config.set("vmstate", volume);
    config.set("runningmachine", running_machine(config, scope.release));
    config.set("runningcpu", format!("{},+kvm_pv_eoi,+kvm_pv_unhalt", cpu.get("cputype").unwrap_or("kvm64")));
    Ok(())
}

pub(super) async fn discard(call: &Call, config: &mut Config) {
    call.discard(config.remove("vmstate").as_slice()).await;
    config.values.retain(|key, _| !KEYS.contains(&key.as_str()));
}
