//! What happens when a VM starts, and what can keep it from starting.

use super::{KIND, cloud_init, devices, drives, memory, pending};
use crate::call::Call;
use crate::cluster::Config;
use crate::options;
use crate::refusal::{Outcome, fail};
use crate::scope::Scope;

const BOOT_TIME: f64 = 2.0;

/// The caller holds the VM's lock, and marks it as running afterwards.
pub(crate) async fn boot(call: &Call, mut config: Config) -> Outcome {
    // Saved memory fits only the hardware that it was saved on, so pending changes wait on.
    let resumes = config.has("vmstate") || config.get("lock") == Some("suspended");
    if !resumes {
        pending::apply(call, &mut config).await.into_values().for_each(|reason| call.log(reason));
    }
    let has_image = cloud_init::generate(&mut config);
    call.scope().write_config(KIND, call.vmid(), &config)?;
    // A cloud-init drive whose volume is gone gets a new one.
    for drive in config.disks(KIND).iter().filter(|drive| drive.is_cloud_init()) {
        if call.scope().volume_size(drive.volume()).is_err() {
            drives::allocate_cloud_init(call, drive, &mut Vec::new()).await?;
        }
    }
    check_volumes(&call.scope(), &config)?;
    devices::require_all(&call.scope(), &config)?;
    check_hardware(&call.scope(), &config)?;
    if has_image {
        call.log("generating cloud-init ISO");
    }
    if config.get("bios") == Some("ovmf") && !config.has("efidisk0") {
        call.warn("no efidisk configured! Using temporary efivars disk.");
    }
    call.work(BOOT_TIME).await?;
    devices::reserve_pci(&mut call.scope(), call.vmid(), &config)?;
    if let Err(refusal) = call.scope().require_bridges_of(KIND, &config) {
        call.log(refusal.message);
        fail!("start failed: QEMU exited with code 1");
    }
    if resumes {
        call.log("Resumed VM, removing state");
        memory::discard(call, &mut config).await;
        config.remove("lock");
        call.scope().write_config(KIND, call.vmid(), &config)?;
    }
    Ok(())
}

fn check_volumes(scope: &Scope<'_>, config: &Config) -> Outcome {
    let drives = config.disks(KIND);
    for drive in drives.iter().filter(|drive| drive.storage().is_some()) {
        let (storage, _, name) = scope.parse_volume(drive.volume())?;
        if !scope.storage(storage)?.allows(name.content) {
            fail!("storage '{storage}' does not support content-type '{}'", name.content);
        }
        scope.volume_size(drive.volume())?;
    }
    let snippets = config.get("cicustom").filter(|_| drives.iter().any(|drive| drive.is_cloud_init()));
    options::properties(KIND, "cicustom", snippets)
        .iter()
        .try_for_each(|(_, volume)| scope.volume_size(volume).map(drop))
}

fn check_hardware(scope: &Scope<'_>, config: &Config) -> Outcome {
    let node = scope.require_node(scope.node)?;
    if config.qemu_cpus() > node.cpus.into() {
        fail!("MAX {} vcpus allowed per VM on this node", node.cpus);
    }
    if config.get("vcpus").and_then(|text| text.parse().ok()).is_some_and(|vcpus: u64| vcpus > config.qemu_cpus()) {
        // QEMU takes no `-smp` above its `maxcpus`.
        fail!("start failed: QEMU exited with code 1");
    }
    if pending::hot_plug_features(config).get("memory").is_some() {
        if !config.flag("numa") {
            fail!("NUMA needs to be enabled for memory hotplug");
        }
        let memory = options::memory(config.get("memory"));
        if memory < pending::STATIC_MEMORY {
            fail!("minimum memory must be {}MB", pending::STATIC_MEMORY);
        }
        pending::require_pluggable_memory(memory)?;
    }
    Ok(())
}
