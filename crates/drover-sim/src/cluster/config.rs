//! A guest's config file: its values, the changes that wait for a restart, and its snapshots.

use std::collections::{BTreeMap, BTreeSet};

use drover_schema::{GuestKind, lookup};
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

use super::{Vmid, noun};
use crate::disk::{Disk, is_disk_key, is_unused_key};
use crate::options;
use crate::params::is_true;
use crate::raw_lines;
use crate::refusal::{Outcome, Refusal, fail};

const UNUSED_SLOTS: u32 = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Config {
    pub(crate) values: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) pending: BTreeMap<String, String>,
    /// Keys whose removal is pending, and whether their volume is to be freed with them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) deletions: BTreeMap<String, bool>,
    /// Each has values and nothing else.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) snapshots: BTreeMap<String, Config>,
    /// For each key that has changed since the cloud-init image was made, what it was then.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) cloud_init: BTreeMap<String, Option<String>>,
}

impl Config {
    pub(crate) fn of<'a>(values: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let values = values.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        Self { values, ..Self::default() }
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    pub(crate) fn get_pending(&self, key: &str) -> Option<&str> {
        self.pending.get(key).map(String::as_str)
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.values.contains_key(key)
    }

    pub(crate) fn flag(&self, key: &str) -> bool {
        self.get(key).is_some_and(is_true)
    }

    pub(crate) fn number(&self, key: &str) -> Option<u64> {
        self.get(key)?.parse().ok()
    }

    pub(crate) fn set(&mut self, key: &str, value: impl Into<String>) {
        self.values.insert(key.to_owned(), value.into());
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<String> {
        self.values.remove(key)
    }

    pub(crate) fn is_template(&self) -> bool {
        self.flag("template")
    }

    pub(crate) fn has_agent(&self) -> bool {
        options::properties(GuestKind::Qemu, "agent", self.get("agent")).get("enabled").is_some_and(is_true)
    }

    pub(crate) fn qemu_cpus(&self) -> u64 {
        self.number("cores").unwrap_or(1).saturating_mul(self.number("sockets").unwrap_or(1))
    }

    pub(crate) fn boot_order(&self) -> Vec<String> {
        options::boot_order(self.get("boot").unwrap_or_default())
    }

    /// It covers the whole file, so a pending change alters it too.
    pub(crate) fn digest(&self) -> String {
        hex::encode(Sha1::digest(serde_json::to_vec(self).unwrap_or_default()))
    }
}

/// The checks that most writes begin with.
impl Config {
    pub(crate) fn require_unlocked(&self, kind: GuestKind) -> Outcome {
        match self.get("lock") {
            Some(lock) => fail!("{} is locked ({lock})", noun(kind)),
            None => Ok(()),
        }
    }

    pub(crate) fn require_unprotected(&self, attempt: &str) -> Outcome {
        if self.flag("protection") {
            fail!("{attempt} - protection mode enabled");
        }
        Ok(())
    }

    pub(crate) fn require_digest(&self, kind: GuestKind, digest: Option<&str>) -> Outcome {
        match kind {
            _ if digest.is_none_or(|digest| digest == self.digest()) => Ok(()),
            GuestKind::Qemu => fail!("checksum mismatch (file change by other user?)"),
            GuestKind::Lxc => fail!("detected modified configuration - file changed by other user? Try again."),
        }
    }
}

/// Pending changes.
impl Config {
    pub(crate) fn stage(&mut self, key: &str, value: impl Into<String>) {
        self.deletions.remove(key);
        self.pending.insert(key.to_owned(), value.into());
    }

    /// Drops the pending changes that would change nothing.
    pub(crate) fn prune_pending(&mut self) {
        self.pending.retain(|key, value| self.values.get(key) != Some(value));
        self.deletions.retain(|key, _| self.values.contains_key(key));
    }

    /// Makes a pending change take effect. `None` removes the key.
    pub(crate) fn settle(&mut self, key: &str, value: Option<String>) {
        if let Some(value) = value {
            self.pending.remove(key);
            self.set(key, value);
        } else {
            self.deletions.remove(key);
            self.remove(key);
        }
    }

    /// Removals, as `None`, and then new values.
    pub(crate) fn pending_changes(&self) -> Vec<(String, Option<String>)> {
        let removals = self.deletions.keys().map(|key| (key.clone(), None));
        removals.chain(self.pending.iter().map(|(key, value)| (key.clone(), Some(value.clone())))).collect()
    }
}

/// Snapshots.
impl Config {
    /// The values of a snapshot, or the present ones.
    pub(crate) fn at(&self, snapshot: Option<&str>) -> Outcome<&Self> {
        snapshot.map_or(Ok(self), |name| self.snapshots.get(name).ok_or_else(|| no_such_snapshot(name)))
    }

    pub(crate) fn snapshot_mut(&mut self, name: &str) -> Outcome<&mut Self> {
        self.snapshots.get_mut(name).ok_or_else(|| no_such_snapshot(name))
    }

    pub(crate) fn is_in_snapshot(&self, kind: GuestKind, volume: &str) -> bool {
        self.snapshots.values().any(|snapshot| snapshot.attached_volumes(kind).contains(volume))
    }

    /// Undoes what a worker wrote along with its lock, so that its request can run again.
    pub(crate) fn take_back_lock(&mut self) {
        match self.remove("lock").as_deref() {
            Some("snapshot") => self.snapshots.retain(|_, snapshot| snapshot.get("snapstate") != Some("prepare")),
            Some("snapshot-delete") => self.snapshots.values_mut().for_each(|it| drop(it.remove("snapstate"))),
            _ => {}
        }
    }
}

fn no_such_snapshot(name: &str) -> Refusal {
    Refusal::failure(format!("snapshot '{name}' does not exist"))
}

/// Disks.
impl Config {
    pub(crate) fn has_cloud_init_drive(&self) -> bool {
        self.values.values().any(|text| text.contains("cloudinit"))
            && self.disks(GuestKind::Qemu).iter().any(Disk::is_cloud_init)
    }

    /// Puts each new volume id in place of its old one, wherever that is named.
    pub(crate) fn rename_volumes(&mut self, kind: GuestKind, renamed: &BTreeMap<String, String>) {
        for (key, text) in self.values.iter_mut().chain(&mut self.pending) {
            if key == "vmstate" || is_unused_key(key) {
                renamed.get(text).into_iter().for_each(|new| text.clone_from(new));
            } else if let Some(mut disk) = Disk::parse(kind, key, text).ok().filter(|_| is_disk_key(kind, key))
                && let Some(new) = renamed.get(disk.volume())
            {
                disk.set_volume(new);
                disk.properties.remove("format");
                *text = disk.print();
            }
        }
        self.snapshots.values_mut().for_each(|snapshot| snapshot.rename_volumes(kind, renamed));
    }

    pub(crate) fn disk(&self, kind: GuestKind, key: &str) -> Option<Disk> {
        Disk::parse(kind, key, self.get(key).filter(|_| is_disk_key(kind, key))?).ok()
    }

    /// Those attached now, in the order of their keys.
    pub(crate) fn disks(&self, kind: GuestKind) -> Vec<Disk> {
        self.values.keys().filter_map(|key| self.disk(kind, key)).collect()
    }

    /// Those attached now, and then those that wait to be.
    pub(crate) fn present_and_pending_disks(&self, kind: GuestKind) -> Vec<Disk> {
        let entries = self.values.iter().chain(&self.pending).filter(|(key, _)| is_disk_key(kind, key));
        entries.filter_map(|(key, text)| Disk::parse(kind, key, text).ok()).collect()
    }

    pub(crate) fn attached_volumes(&self, kind: GuestKind) -> BTreeSet<String> {
        self.present_and_pending_disks(kind).iter().map(|disk| disk.volume().to_owned()).collect()
    }

    /// Attached, pending and unused, with saved memory and all that the snapshots name.
    pub(crate) fn volumes(&self, kind: GuestKind) -> BTreeSet<String> {
        let unused = self.values.iter().filter(|(key, _)| is_unused_key(key));
        let unused = unused.filter_map(|(key, text)| Some(Disk::parse(kind, key, text).ok()?.volume().to_owned()));
        let in_snapshots = self.snapshots.values().flat_map(|snapshot| snapshot.volumes(kind));
        let memory = self.get("vmstate").map(str::to_owned);
        unused.chain(self.attached_volumes(kind)).chain(memory).chain(in_snapshots).collect()
    }

    pub(crate) fn volumes_owned_by(&self, kind: GuestKind, vmid: Vmid) -> Vec<String> {
        self.volumes(kind).into_iter().filter(|volume| crate::disk::owner(volume) == Some(vmid)).collect()
    }

    pub(crate) fn add_unused(&mut self, volume: &str) -> Outcome {
        if self.values.iter().any(|(key, value)| is_unused_key(key) && value == volume) {
            return Ok(());
        }
        let Some(key) = (0..UNUSED_SLOTS).map(|slot| format!("unused{slot}")).find(|key| !self.has(key)) else {
            fail!("Too many unused volumes - please delete them first.")
        };
        self.set(&key, volume);
        Ok(())
    }
}

impl Config {
    /// What is left after a round trip through the file.
    pub(crate) fn as_written(&self, kind: GuestKind) -> Outcome<Self> {
        let mut written = Self {
            values: section_as_written(kind, &self.values)?,
            pending: section_as_written(kind, &self.pending)?,
            deletions: self.deletions.clone(),
            snapshots: BTreeMap::new(),
            cloud_init: self.cloud_init.clone(),
        };
        for (name, snapshot) in &self.snapshots {
            written.snapshots.insert(name.clone(), snapshot.as_written(kind)?);
        }
        if let Some(sockets) = written.remove("smp").filter(|_| !self.has("sockets")) {
            written.set("sockets", sockets);
            written.remove("cores");
        }
        let attached = written.attached_volumes(kind);
        written.values.retain(|key, value| !(is_unused_key(key) && attached.contains(value)));
        Ok(written)
    }
}

fn section_as_written(kind: GuestKind, section: &BTreeMap<String, String>) -> Outcome<BTreeMap<String, String>> {
    let mut written = BTreeMap::new();
    for (key, value) in section {
        let value = match (key.as_str(), kind) {
            ("description", GuestKind::Qemu) => value.trim_end().to_owned(),
            ("description", GuestKind::Lxc) => {
                value.trim_end_matches('\n').split_terminator('\n').flat_map(|line| [line, "\n"]).collect()
            }
            (raw_lines::KEY, _) => value.clone(),
            (_, GuestKind::Qemu) if value.contains(['\n', '\r']) => {
                fail!("unable to parse value of '{key}' - property contains a line feed")
            }
            (_, GuestKind::Lxc) if value.contains('\n') => fail!("detected invalid newline inside property '{key}'"),
            // The line `key: ` reads back as one space, or not at all where that is no valid value.
            _ if value.trim().is_empty() && lookup(kind, key).is_some_and(|option| option.parse(" ").is_ok()) => {
                " ".to_owned()
            }
            _ => value.trim().to_owned(),
        };
        if !value.is_empty() {
            written.insert(key.clone(), value);
        }
    }
    Ok(written)
}
