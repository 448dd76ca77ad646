//! A guest's options as Proxmox holds them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use drover_schema::{DiskSize, GuestKind, lookup, split_list};

use crate::compare::shown;
use crate::mark::{CONFIGURE, Detached};
use crate::seed::Seed;
use crate::volume::{Backing, Volume, allocation_text, is_firmware, rewritten, volume_key};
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
    /// The mark that a run keeps in mind for a guest of no fleet.
    pub(crate) remembered: Option<Box<Mark>>,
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

    /// Foresees that an option is gone, pending change and all.
    pub(crate) fn remove(&mut self, key: &str) {
        self.values.remove(key);
        self.superseded.remove(key);
    }

    /// Foresees that a detached volume is kept.
    pub(crate) fn add_unused(&mut self, volume: &str) {
        let free = (0..).map(|number| format!("unused{number}")).find(|key| !self.values.contains_key(key));
        self.values.extend(free.map(|key| (key, volume.to_owned())));
    }

    /// An option, as it will be once the pending changes are in effect.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    pub(crate) fn remembering(&self, mark: &Mark) -> Self {
        Self { remembered: Some(mark.clone().into()), ..self.clone() }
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

    pub(crate) fn digest(&self) -> Option<String> {
        self.get("digest").map(str::to_owned)
    }

    pub(crate) fn description(&self) -> &str {
        self.get("description").unwrap_or_default()
    }

    /// Its mark, which may be a copy of another guest's.
    pub fn mark(&self) -> Result<Option<Mark>, MarkError> {
        Mark::find(self.description())
    }

    /// Whether it is the config of the guest that had this mark.
    pub fn has_mark_like(&self, other: &Mark) -> bool {
        let is_unwritten = other.is_provisional() && other.born.is_empty();
        is_unwritten || matches!(self.mark(), Ok(Some(mark)) if mark.born == other.born && mark.vmid == other.vmid)
    }

    /// The lock of a guest that is half made or half removed, and so holds nobody's data. A restore over a finished
    /// guest takes the same lock, but keeps its config.
    pub fn making_lock(&self) -> Option<&str> {
        let lock = self.get("lock").filter(|lock| matches!(*lock, "create" | "clone" | "destroyed"))?;
        let is_stub = self.values.keys().all(|key| matches!(key.as_str(), "lock" | "digest" | "description"));
        (is_stub || matches!(self.mark(), Ok(Some(mark)) if mark.owes(CONFIGURE))).then_some(lock)
    }

    /// The lock of a move that may be an earlier run's, and so is waited for.
    pub(crate) fn passing_lock(&self) -> Option<&str> {
        self.get("lock").filter(|lock| matches!(*lock, "migrate" | "disk"))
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

    pub(crate) fn has_pending(&self) -> bool {
        !self.superseded.is_empty()
    }

    pub(crate) fn has_leaving(&self) -> bool {
        self.superseded.keys().any(|key| self.is_leaving(key))
    }

    /// Whether the option is in effect, and will be gone after a restart.
    pub(crate) fn is_leaving(&self, key: &str) -> bool {
        self.get(key).is_none() && self.active(key).is_some()
    }

    /// What is in a slot, or will be.
    pub(crate) fn volume(&self, kind: GuestKind, key: &str) -> Option<Volume> {
        Volume::stored(lookup(kind, key).filter(|spec| spec.is_volume())?, self.get(key)?)
    }

    /// The slot that has this disk attached.
    pub(crate) fn slot_of(&self, kind: GuestKind, name: &str) -> Option<&str> {
        self.volumes(kind).into_iter().find(|(_, volume)| volume.disk_name() == Some(name)).map(|(key, _)| key)
    }

    pub(crate) fn unused_slot_of(&self, name: &str) -> Option<&str> {
        self.unused().find(|(_, unused)| *unused == name).map(|(key, _)| key)
    }

    /// Those of the mark's detached volumes that the guest has, or is about to have, as unused ones.
    pub(crate) fn still_detached(&self, mark: &Mark) -> BTreeSet<Detached> {
        let is_there = |it: &Detached| self.unused_slot_of(&it.volume).is_some() || self.is_leaving(&it.slot);
        mark.detached().into_iter().filter(is_there).collect()
    }

    /// The devices that a VM tries to boot from, unless it has the old form of `boot`.
    pub(crate) fn boot_order(&self) -> Option<String> {
        properties_of(GuestKind::Qemu, "boot", self.get("boot")?)?.remove("order")
    }

    /// The slot of the disk that the guest starts from, if that is beyond doubt.
    pub(crate) fn boot_slot(&self, kind: GuestKind) -> Option<&str> {
        if kind == GuestKind::Lxc {
            return Some("rootfs");
        }
        let volumes = self.volumes(kind).into_iter();
        let is_bootable = |volume: &Volume| matches!(volume.backing, Backing::Disk(_) | Backing::Host(_));
        let disks: Vec<&str> =
            volumes.filter(|(key, volume)| is_bootable(volume) && !is_firmware(key)).map(|(key, _)| key).collect();
        let order = self.boot_order().unwrap_or_else(|| self.get("bootdisk").unwrap_or_default().to_owned());
        let first = split_list(&order).find_map(|device| disks.iter().find(|disk| **disk == device));
        first.or(disks.first().filter(|_| disks.len() == 1)).copied()
    }

    /// The drive that holds one of drover's seed images, and that image.
    pub(crate) fn seed(&self) -> Option<(&str, String)> {
        self.volumes(GuestKind::Qemu).into_iter().find_map(|(key, volume)| match volume.backing {
            Backing::Media(name) if Seed::owner(&name).is_some() => Some((key, name)),
            _ => None,
        })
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
        for slot in copied.map(|(slot, _)| slot.to_owned()).collect::<Vec<_>>() {
            self.move_volume(kind, &slot, storage);
        }
    }

    pub(crate) fn move_volume(&mut self, kind: GuestKind, slot: &str, storage: &str) {
        if let (Some(present), Some(text)) =
            (self.volume(kind, slot).and_then(|it| it.storage), self.values.get_mut(slot))
        {
            *text = text.replacen(&format!("{present}:"), &format!("{storage}:"), 1);
        }
    }

    pub(crate) fn resize_volume(&mut self, kind: GuestKind, slot: &str, size: DiskSize) {
        let (Some(volume), Some(spec), Some(text)) = (self.volume(kind, slot), lookup(kind, slot), self.get(slot))
        else {
            return;
        };
        let (name, value) = match (volume.disk_name(), &volume.storage) {
            (None, Some(storage)) => (volume_key(spec), allocation_text(storage, size)),
            _ => ("size", size.to_string()),
        };
        let text = rewritten(kind, slot, text, &[(name, Some(&value)), ("import-from", None)]);
        self.values.extend(text.map(|text| (slot.to_owned(), text)));
    }

    /// What a clone of this guest starts with.
    pub(crate) fn inherited(&self) -> Self {
        let keys = self.values.keys().chain(self.superseded.keys());
        let kept =
            keys.filter(|key| !key.starts_with("unused") && !matches!(key.as_str(), "template" | "lock" | "digest"));
        let values = kept.filter_map(|key| Some((key.clone(), self.active(key)?.to_owned()))).collect();
        Self { values, ..Self::default() }
    }

    /// Foresees these writes. An empty value deletes its option.
    pub(crate) fn after(&self, writes: &BTreeMap<String, String>) -> Self {
        let mut config = self.clone();
        for (key, value) in writes {
            if value.is_empty() { config.remove(key) } else { config.set(key, value) }
        }
        config
    }

    /// Foresees that the pending changes take effect.
    pub(crate) fn restarted(self) -> Self {
        Self { superseded: BTreeMap::new(), ..self }
    }
}

/// Orders slots so that the likeliest boot disk comes first, and firmware volumes last.
pub(crate) fn slot_rank(key: &str) -> (usize, usize, &str) {
    (BUSES.iter().position(|bus| key.starts_with(bus)).unwrap_or(BUSES.len()), key.len(), key)
}

/// The properties in an option's text, unchecked.
pub(crate) fn properties_of(kind: GuestKind, key: &str, text: &str) -> Option<drover_schema::Properties> {
    lookup(kind, key)?.format()?.split(text).ok()
}
