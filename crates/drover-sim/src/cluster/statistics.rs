//! What `pvestatd` last reported of each guest, which lags behind the truth by up to one round.

use std::collections::HashMap;

use drover_schema::GuestKind;
use tokio::time::Instant;

use super::{Guest, MIB, Vmid};
use crate::clock::Clock;
use crate::disk::Disk;

const ROUND: f64 = 10.0;
/// Seconds until a report that is not renewed is dropped.
pub(super) const LIFETIME: f64 = 300.0;

#[derive(Clone)]
pub(crate) struct Sample {
    pub(crate) name: String,
    pub(crate) is_template: bool,
    pub(crate) running_since: Option<u64>,
    pub(crate) is_paused: bool,
    pub(crate) cpus: u64,
    pub(crate) memory: u64,
    pub(crate) disk: u64,
}

impl Sample {
    pub(crate) fn of(vmid: Vmid, guest: &Guest) -> Self {
        let config = &guest.config;
        let (name, cpus, boot_disk) = match guest.kind {
            GuestKind::Qemu => (
                config.get("name").map_or_else(|| format!("VM {vmid}"), str::to_owned),
                config.number("vcpus").unwrap_or(config.qemu_cpus().min(super::defaults::NODE_CPUS.into())),
                config.boot_order().iter().find_map(|key| config.disk(guest.kind, key).filter(|disk| !disk.is_cdrom())),
            ),
            GuestKind::Lxc => (
                config.get("hostname").map_or_else(|| format!("CT{vmid}"), str::to_owned),
                config.number("cores").unwrap_or(super::defaults::NODE_CPUS.into()),
                config.disk(guest.kind, "rootfs"),
            ),
        };
        Self {
            name,
            is_template: config.is_template(),
            running_since: guest.running_since,
            is_paused: guest.is_paused(),
            cpus,
            memory: crate::options::memory(config.get("memory")).saturating_mul(MIB),
            disk: boot_disk.as_ref().and_then(Disk::size).unwrap_or_default(),
        }
    }

    pub(crate) fn status(&self) -> &'static str {
        if self.running_since.is_some() { "running" } else { "stopped" }
    }

    /// QEMU's own word for it.
    pub(crate) fn run_state(&self) -> &'static str {
        if self.is_paused { "paused" } else { self.status() }
    }
}

/// For each guest that has changed: when, and what had been reported until then.
#[derive(Default)]
pub(crate) struct Statistics(HashMap<Vmid, (Instant, Option<Sample>)>);

impl Statistics {
    pub(crate) fn before_change(&mut self, vmid: Vmid, guest: Option<&Guest>, clock: &Clock) {
        if !clock.is_instant() {
            let reported = self.sample(vmid, guest, clock);
            self.0.insert(vmid, (Instant::now(), reported));
        }
    }

    /// Reports are kept by VMID, so a new guest shows its predecessor's until the next round.
    pub(crate) fn sample(&self, vmid: Vmid, guest: Option<&Guest>, clock: &Clock) -> Option<Sample> {
        match (self.0.get(&vmid), guest) {
            (Some((changed, reported)), Some(_)) if !clock.has_ticked_since(*changed, ROUND) => reported.clone(),
            (Some((changed, reported)), None) if clock.seconds_since(*changed) < LIFETIME => reported.clone(),
            _ => guest.map(|guest| Sample::of(vmid, guest)),
        }
    }
}
