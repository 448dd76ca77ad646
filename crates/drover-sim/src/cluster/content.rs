//! An identity for the data in each volume, which follows that data wherever Proxmox takes it.

use serde::{Deserialize, Serialize};

use super::Cluster;

/// Stands for the data in a volume. Two volumes hold the same data exactly when these are equal.
///
/// A move, a migration, a new name, a resize, and a backup with its restore keep it. A rollback brings an earlier one
/// back. An allocation and [`Simulator::write_to`](crate::Simulator::write_to) make a new one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Content {
    /// A cluster counts these from 1, and never gives one out twice.
    pub id: u64,
    /// The `id` of the source, in a clone, an imported disk, or a root unpacked from a container template.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copied_from: Option<u64>,
}

impl Content {
    /// Whether it was made straight from `source`, and has not been written to since.
    pub fn is_copy_of(self, source: Self) -> bool {
        self.copied_from == Some(source.id)
    }
}

impl Cluster {
    pub(crate) fn new_content(&mut self) -> Content {
        self.last_content = self.last_content.wrapping_add(1);
        Content { id: self.last_content, copied_from: None }
    }

    /// The volumes that a cluster begins with have none, and nor have those in a file of an older format.
    pub(crate) fn give_out_missing_contents(&mut self) {
        let mut storages = std::mem::take(&mut self.storages);
        for content in storages.values_mut().flat_map(|storage| storage.contents_mut()) {
            if *content == Content::default() {
                *content = self.new_content();
            }
        }
        self.storages = storages;
    }

    pub(crate) fn content(&self, node: &str, volume: &str) -> Option<Content> {
        self.volume(node, volume).map(|volume| volume.content)
    }

    /// `None` leaves the volume as it is.
    pub(crate) fn set_content(&mut self, node: &str, volume: &str, content: Option<Content>) {
        if let Some((volume, content)) = self.volume_mut(node, volume).zip(content) {
            volume.content = content;
        }
    }

    /// Makes `to` a copy of what `from` holds now, or held in a snapshot.
    pub(crate) fn copy_content(&mut self, node: &str, from: &str, snapshot: Option<&str>, to: &str) {
        let copied_from = self
            .volume(node, from)
            .map(|source| snapshot.and_then(|name| source.snapshots.get(name)).unwrap_or(&source.content).id);
        let copy = Content { copied_from, ..self.new_content() };
        self.set_content(node, to, Some(copy));
    }
}
