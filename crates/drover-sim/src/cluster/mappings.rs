//! Resource mappings: one name for a device or a directory on each node that has it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Cluster;
use crate::params::property_string;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum MappingKind {
    Pci,
    Usb,
    Dir,
}

impl MappingKind {
    pub(crate) const ALL: [Self; 3] = [Self::Pci, Self::Usb, Self::Dir];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Pci => "pci",
            Self::Usb => "usb",
            Self::Dir => "dir",
        }
    }
}

/// By kind, and then by id.
pub(crate) type Mappings = BTreeMap<MappingKind, BTreeMap<String, Mapping>>;

/// Its fields have the names and the form that the API shows.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Mapping {
    /// Property strings, each of which names a node.
    pub(crate) map: Vec<String>,
    pub(crate) description: Option<String>,
    pub(crate) mdev: Option<u8>,
    pub(crate) live_migration_capable: Option<u8>,
}

impl Mapping {
    pub(crate) fn entries(&self) -> impl Iterator<Item = BTreeMap<&str, &str>> {
        self.map.iter().filter_map(|text| property_string::split(text).ok())
    }

    pub(crate) fn entries_on(&self, node: &str) -> Vec<BTreeMap<&str, &str>> {
        self.entries().filter(|entry| entry.get("node") == Some(&node)).collect()
    }

    pub(crate) fn migrates_live(&self) -> bool {
        self.live_migration_capable == Some(1)
    }
}

impl Cluster {
    pub(crate) fn mapping(&self, kind: MappingKind, id: &str) -> Option<&Mapping> {
        self.mappings.get(&kind)?.get(id)
    }
}
