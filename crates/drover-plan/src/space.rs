//! Whether storages have room for what a plan puts on them.

use std::collections::HashMap;

use drover_schema::DiskSize;

use crate::config::Config;
use crate::storage::Storage;
use crate::target::Target;
use crate::{Diagnostic, Origin};

/// The code of the error that a storage is sure to run out.
pub(crate) const NO_SPACE: &str = "no-space";

/// Bytes that one slot takes from a storage.
pub(crate) struct Demand {
    storage: String,
    bytes: u64,
    origin: Origin,
}

/// What the slots of `after` take beyond what they have in `before`. Local volumes that `travel` count whole.
pub(crate) fn demands(target: &Target, before: &Config, after: &Config, travel: bool, guest: Origin) -> Vec<Demand> {
    let kind = target.settings.kind;
    let demand = |(slot, volume): (&str, crate::volume::Volume)| {
        let storage = volume.storage.clone().filter(|_| volume.is_disk() && !crate::volume::is_firmware(slot))?;
        let stays = !travel || target.storages().find(&storage)?.is_shared;
        let is_attached = |name| before.unused_slot_of(name).or(before.slot_of(kind, name)).is_some();
        let had = match before.volume(kind, slot).filter(|old| old.storage.as_ref() == Some(&storage)) {
            _ if !stays => None,
            Some(old) => old.size.or(volume.size),
            None => volume.size.filter(|_| volume.disk_name().is_some_and(is_attached)),
        };
        let bytes = volume.size?.bytes().checked_sub(had.map_or(0, DiskSize::bytes)).filter(|&bytes| bytes > 0)?;
        Some(Demand { storage, bytes, origin: target.settings.get(slot).map_or(guest, |it| it.origin_of("size")) })
    };
    after.volumes(kind).into_iter().filter_map(demand).collect()
}

/// What the guests planned so far take from each storage.
#[derive(Default)]
pub(crate) struct Ledger(HashMap<(String, String), u64>);

impl Ledger {
    fn key(node: &str, storage: &Storage) -> (String, String) {
        (if storage.is_shared { String::new() } else { node.to_owned() }, storage.id.clone())
    }

    /// The problems that these demands would bring.
    pub(crate) fn shortfalls(&self, target: &Target, demands: &[Demand]) -> Vec<Diagnostic> {
        let mut own: HashMap<&str, u64> = HashMap::new();
        let shortfall = |demand: &'_ Demand| {
            let storage = target.storages().find(&demand.storage)?;
            let taken = own
                .entry(&storage.id)
                .or_insert_with(|| self.0.get(&Self::key(&target.node, storage)).copied().unwrap_or_default());
            let left = storage.free?.checked_sub(*taken);
            *taken = taken.saturating_add(demand.bytes);
            // A thin storage is told of once, when it is first overcommitted.
            let left = left.or(storage.is_thick().then_some(0)).filter(|&left| left < demand.bytes)?;
            Some(problem(&target.node, storage, demand, left))
        };
        demands.iter().filter_map(shortfall).collect()
    }

    pub(crate) fn enter(&mut self, target: &Target, demands: &[Demand]) {
        for demand in demands {
            let Some(storage) = target.storages().find(&demand.storage) else { continue };
            let taken = self.0.entry(Self::key(&target.node, storage)).or_default();
            *taken = taken.saturating_add(demand.bytes);
        }
    }
}

fn problem(node: &str, storage: &Storage, demand: &Demand, left: u64) -> Diagnostic {
    let rounded =
        |bytes: u64| DiskSize::from_bytes(if bytes >> 30 > 0 { bytes >> 30 << 30 } else { bytes >> 20 << 20 });
    let (id, needed, free) = (&storage.id, DiskSize::from_bytes(demand.bytes), rounded(left));
    let place = if storage.is_shared { String::new() } else { format!(" on {node}") };
    let after = if storage.free == Some(left) { "" } else { " after the rest of this plan" };
    let label = format!("this takes {needed}, and {free} is free{after}");
    match storage.is_thick() {
        true => Diagnostic::error(NO_SPACE, format!("storage `{id}`{place} has too little room"))
            .at(demand.origin, label)
            .help("give a smaller size or another storage"),
        false => Diagnostic::warning("overcommitted", format!("storage `{id}`{place} will be overcommitted"))
            .at(demand.origin, label)
            .help("it fills only as guests write, and their writes fail once it is full"),
    }
}
