//! A guest as the simulator holds it, read without the planner's help.

use std::collections::{BTreeMap, BTreeSet};

use drover_plan::Mark;
use drover_schema::{GuestKind, lookup};
use drover_sim::{Content, StoredVolume};

use super::file::{Parts, WHOLE};

#[derive(Debug, Default, PartialEq)]
pub(super) struct View {
    pub(super) exists: bool,
    pub(super) is_running: bool,
    /// The options in effect.
    pub(super) active: BTreeMap<String, Parts>,
    /// The options once the pending changes are made.
    pub(super) next: BTreeMap<String, Parts>,
    pub(super) pending: BTreeSet<String>,
    /// The guest's own, but for a cloud-init drive, which holds no data.
    pub(super) volumes: Vec<StoredVolume>,
}

pub(super) fn parts(kind: GuestKind, key: &str, text: &str) -> Parts {
    match lookup(kind, key).and_then(|spec| spec.format()) {
        Some(format) => format.split(text).unwrap().iter().map(|(name, value)| (name.into(), value.into())).collect(),
        None if key == "description" => [(WHOLE.to_owned(), Mark::notes(text))].into(),
        None => [(WHOLE.to_owned(), text.to_owned())].into(),
    }
}

/// What a drive, a mount point or an `unusedN` refers to.
pub(super) fn volume_of(parts: &Parts) -> Option<&str> {
    parts.get("file").or(parts.get("volume")).map(String::as_str)
}

impl View {
    pub(super) fn get(&self, key: &str, name: &str) -> Option<&str> {
        self.next.get(key)?.get(name).map(String::as_str)
    }

    /// The disk that a slot has, or will have.
    pub(super) fn disk(&self, key: &str) -> Option<&StoredVolume> {
        self.named(volume_of(self.next.get(key)?)?)
    }

    pub(super) fn active_disk(&self, key: &str) -> Option<&StoredVolume> {
        self.named(volume_of(self.active.get(key)?)?)
    }

    pub(super) fn named(&self, volid: &str) -> Option<&StoredVolume> {
        self.volumes.iter().find(|volume| volume.volid == volid)
    }

    pub(super) fn holds(&self, content: Content) -> bool {
        self.volumes.iter().any(|volume| volume.content == content)
    }
}
