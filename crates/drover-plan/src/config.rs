//! A guest's options as Proxmox holds them.

use std::collections::{BTreeMap, HashSet};

use drover_schema::{DiskSize, GuestKind, lookup, split_list};

use crate::compare::shown;
use crate::mark::CONFIGURE;
use crate::volume::{Backing, Volume};
use crate::{Difference, Mark, MarkError};

/// The buses in the order in which a boot disk is looked for.
const BUSES: [&str; 6] = ["rootfs", "scsi", "virtio", "sata", "ide", "mp"];

/// One guest's config, from one read.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// The options as they will be once the pending changes are in effect. Writes build on these.
    values: BTreeMap<String, String>,
    /// For each option with a pending change, the value in effect.
    superseded: BTreeMap<String, Option<String>>,
}

impl Config {
    /// Adds an option that has no pending change.
    pub fn set(&mut self, key: &str, value: &str) {
        self.values.insert(key.to_owned(), value.to_owned());
    }

    /// Adds an option that will change from `active` to `pending`.
    pub fn set_pending(&mut self, key: &str, active: Option<String>, pending: Option<String>) {
        self.values.extend(pending.map(|value| (key.to_owned(), value)));
        self.superseded.insert(key.to_owned(), active);
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    pub(crate) fn is_on(&self, key: &str) -> bool {
        self.get(key) == Some("1")
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.values.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// The value that the running guest has.
    pub(crate) fn active(&self, key: &str) -> Option<&str> {
        self.superseded.get(key).map_or_else(|| self.get(key), Option::as_deref)
    }

    pub(crate) fn description(&self) -> &str {
        self.get("description").unwrap_or_default()
    }

    pub(crate) fn mark(&self) -> Result<Option<Mark>, MarkError> {
        Mark::find(self.description())
    }

    /// The lock of a guest that is half made or half removed, and so holds nobody's data. A restore over a finished
    /// guest takes the same lock, but keeps its config.
    pub fn making_lock(&self) -> Option<&str> {
        let lock = self.get("lock").filter(|lock| matches!(*lock, "create" | "clone" | "destroyed"))?;
        let is_stub = self.values.keys().all(|key| matches!(key.as_str(), "lock" | "digest" | "description"));
        (is_stub || matches!(self.mark(), Ok(Some(mark)) if mark.owes(CONFIGURE))).then_some(lock)
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.get("name").or_else(|| self.get("hostname"))
    }

    pub(crate) fn tags(&self) -> impl Iterator<Item = &str> {
        split_list(self.get("tags").unwrap_or_default())
    }

    /// The changes that wait for a restart.
    pub fn pending(&self) -> Vec<Difference> {
        let difference = |(key, active): (&String, &Option<String>)| Difference {
            option: key.clone(),
            old: active.as_deref().map(|text| shown(key, text)),
            new: self.get(key).map(|text| shown(key, text)),
        };
        self.superseded.iter().map(difference).collect()
    }

    /// Every drive and mount point, the likeliest boot disk first.
    pub(crate) fn volumes(&self, kind: GuestKind) -> Vec<(&str, Volume)> {
        let volume = |(key, text)| {
            let spec = lookup(kind, key).filter(|spec| spec.is_volume())?;
            Some((key, Volume::stored(spec, text)?))
        };
        let mut volumes: Vec<_> = self.iter().filter_map(volume).collect();
        volumes.sort_by_key(|(key, _)| slot_rank(key));
        volumes
    }

    /// The volumes that go with the guest, each with its slot and size: attached, about to be, and detached.
    pub(crate) fn owned_volumes(&self, kind: GuestKind) -> Vec<(String, String, Option<DiskSize>)> {
        let in_effect = self.inherited();
        let disks = in_effect.volumes(kind).into_iter().chain(self.volumes(kind));
        let disks = disks.filter_map(|(slot, volume)| match volume.backing {
            Backing::Disk(name) => Some((slot.to_owned(), name?, volume.size)),
            _ => None,
        });
        let unused = self.unused().map(|(slot, name)| (slot.to_owned(), name.to_owned(), None));
        let mut seen = HashSet::new();
        disks.chain(unused).filter(|(_, name, _)| seen.insert(name.clone())).collect()
    }

    pub(crate) fn is_pending(&self, key: &str) -> bool {
        self.superseded.contains_key(key)
    }

    pub(crate) fn cloud_init_slot(&self) -> Option<&str> {
        let mut volumes = self.volumes(GuestKind::Qemu).into_iter();
        volumes.find(|(_, volume)| volume.backing == Backing::CloudInit).map(|(key, _)| key)
    }

    /// The volumes that the guest owns but has not attached, each with its key.
    pub(crate) fn unused(&self) -> impl Iterator<Item = (&str, &str)> {
        self.iter().filter(|(key, _)| key.starts_with("unused"))
    }

    /// Foresees a full clone to `storage`.
    pub(crate) fn move_volumes(&mut self, kind: GuestKind, storage: &str) {
        let copied = self.volumes(kind).into_iter().filter(|(_, it)| it.is_disk() || it.backing == Backing::CloudInit);
        let moved = |(key, volume): (&str, Volume)| {
            Some((key.to_owned(), self.get(key)?.replacen(&format!("{}:", volume.storage?), &format!("{storage}:"), 1)))
        };
        let moved: Vec<_> = copied.filter_map(moved).collect();
        self.values.extend(moved);
    }

    /// What a clone of this guest starts with.
    pub(crate) fn inherited(&self) -> Self {
        let keys = self.values.keys().chain(self.superseded.keys());
        let kept = keys.filter(|key| !key.starts_with("unused") && !matches!(key.as_str(), "template" | "lock"));
        let values = kept.filter_map(|key| Some((key.clone(), self.active(key)?.to_owned()))).collect();
        Self { values, superseded: BTreeMap::new() }
    }
}

/// Orders slots so that the likeliest boot disk comes first, and firmware volumes last.
pub(crate) fn slot_rank(key: &str) -> (usize, usize, &str) {
    (BUSES.iter().position(|bus| key.starts_with(bus)).unwrap_or(BUSES.len()), key.len(), key)
}
