//! What a cluster holds. All of it but the statistics is stored, so a field's name is part of the file's format.

mod access;
mod backup;
mod config;
mod content;
mod datacenter;
mod defaults;
pub(crate) mod guest;
pub(crate) mod ha;
mod mappings;
mod roles;
mod second_factor;
mod shelf;
mod statistics;
mod storage;
mod storage_kind;

use std::collections::{BTreeMap, BTreeSet};

use drover_schema::{GuestKind, Release};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

pub(crate) use self::access::{Access, Pool, Privileges, Token, User, is_acl_path, is_name, is_token_name, is_user_id};
pub(crate) use self::backup::Backup;
pub(crate) use self::config::Config;
pub use self::content::Content;
pub(crate) use self::datacenter::Datacenter;
pub(crate) use self::defaults::ADMIN_TOKEN;
pub(crate) use self::guest::{Guest, Unfinished};
pub(crate) use self::mappings::{Mapping, MappingKind, Mappings};
pub(crate) use self::roles::{all_privileges, built_in_roles};
pub(crate) use self::second_factor::{SecondFactor, Totp};
pub(crate) use self::statistics::{Sample, Statistics};
pub(crate) use self::storage::{Storage, Volume, VolumeName, split_volume_id};
pub(crate) use self::storage_kind::{CONTENT_TYPES, LVM_EXTENT, StorageKind};
use crate::clock::Clock;
use crate::refusal::{Outcome, fail};

pub(crate) type Vmid = u32;

pub(crate) const ROOT: &str = "root@pam";
pub(crate) const CLUSTER_NAME: &str = "simulated";
pub(crate) const MIB: u64 = 1 << 20;
pub(crate) const GIB: u64 = 1 << 30;

/// What Proxmox's messages call a guest of this type.
pub(crate) fn noun(kind: GuestKind) -> &'static str {
    if kind == GuestKind::Qemu { "VM" } else { "CT" }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Cluster {
    pub(crate) release: Release,
    /// How often it has been saved.
    pub(crate) revision: u64,
    /// The latest id of a [`Content`].
    #[serde(default)]
    last_content: u64,
    pub(crate) datacenter: Datacenter,
    pub(crate) nodes: BTreeMap<String, Node>,
    pub(crate) storages: BTreeMap<String, Storage>,
    pub(crate) guests: BTreeMap<Vmid, Guest>,
    pub(crate) access: Access,
    /// By a test's order, however many nodes are online.
    #[serde(skip)]
    pub(crate) has_lost_quorum: bool,
    /// How often the loss of the quorum has failed an operation that was under way.
    #[serde(skip)]
    pub(crate) cut_short: usize,
    #[serde(default, skip_serializing_if = "ha::Ha::is_unused")]
    pub(crate) ha: ha::Ha,
    /// By the node that has the archive, or `*` on shared storage, and then by its volume id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) backups: BTreeMap<String, BTreeMap<String, Backup>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) mappings: Mappings,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) vnets: BTreeMap<String, Vnet>,
}

/// A bridge that SDN puts on the nodes of a zone.
#[derive(Serialize, Deserialize)]
pub(crate) struct Vnet {
    pub(crate) zone: String,
    /// Empty is all.
    pub(crate) nodes: BTreeSet<String>,
}

impl Vnet {
    pub(crate) fn is_on(&self, node: &str) -> bool {
        self.nodes.is_empty() || self.nodes.contains(node)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Node {
    pub(crate) address: String,
    pub(crate) cpus: u32,
    pub(crate) memory: u64,
    pub(crate) booted: u64,
    pub(crate) bridges: BTreeSet<String>,
    /// The VM that last started with each PCI address. It holds the device while it runs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) pci_users: BTreeMap<String, Vmid>,
    #[serde(skip)]
    pub(crate) offline_since: Option<Instant>,
}

impl Node {
    pub(crate) fn is_online(&self) -> bool {
        self.offline_since.is_none()
    }

    /// The last statistics of a lost node, and of its guests, are shown until they expire.
    pub(crate) fn has_statistics(&self, clock: &Clock) -> bool {
        self.offline_since.is_none_or(|since| clock.seconds_since(since) < statistics::LIFETIME)
    }
}

impl Cluster {
    /// The node that clients talk to.
    pub(crate) fn entry_node(&self) -> &str {
        let online = self.nodes.iter().find(|(_, node)| node.is_online());
        online.or(self.nodes.first_key_value()).map_or("", |(name, _)| name)
    }

    pub(crate) fn has_quorum(&self) -> bool {
        !self.has_lost_quorum && self.nodes.values().filter(|node| node.is_online()).count() * 2 > self.nodes.len()
    }

    pub(crate) fn require_node(&self, name: &str) -> Outcome<&Node> {
        let Some(node) = self.nodes.get(name) else { fail!("no such cluster node '{name}'") };
        Ok(node)
    }

    pub(crate) fn require_bridge(&self, node: &str, bridge: &str) -> Outcome {
        let is_vnet = self.vnets.get(bridge).is_some_and(|vnet| vnet.is_on(node));
        if !self.require_node(node)?.bridges.contains(bridge) && !is_vnet {
            fail!("bridge '{bridge}' does not exist");
        }
        Ok(())
    }

    /// Where the rights to a bridge or a VNet are granted.
    pub(crate) fn bridge_path(&self, bridge: &str) -> String {
        format!("/sdn/zones/{}/{bridge}", self.vnets.get(bridge).map_or("localnetwork", |vnet| &vnet.zone))
    }

    /// What a killed worker has half done to a guest stays so, even when a stored cluster is opened again.
    pub(crate) fn abandon_work_on(&mut self, node: &str, vmid: Vmid) {
        if let Some(guest) = self.guests.get_mut(&vmid) {
            guest.unfinished = None;
        }
        for storage in self.storages.values_mut() {
            let names: Vec<String> = storage.volumes_of(node, vmid).map(|(name, _)| name.clone()).collect();
            for name in names {
                if let Some(volume) = storage.volumes_mut(node).get_mut(&name) {
                    volume.provisional = false;
                }
            }
        }
    }

    /// Takes back what the workers of a killed process had half done, so that their requests can run again.
    pub(crate) fn undo_unfinished_work(&mut self) {
        for storage in self.storages.values_mut() {
            storage.drop_provisional_volumes();
        }
        for (vmid, mut guest) in std::mem::take(&mut self.guests) {
            match guest.unfinished.take() {
                Some(Unfinished::Making | Unfinished::Destroying) => {
                    for volume in guest.config.volumes_owned_by(guest.kind, vmid) {
                        self.remove_volume(&guest.node, &volume);
                    }
                    self.access.forget_guest(vmid);
                    continue;
                }
                Some(Unfinished::Lending) => guest.config.take_back_lock(),
                Some(Unfinished::Converting) => drop(guest.config.remove("template")),
                None => {}
            }
            self.guests.insert(vmid, guest);
        }
    }
}
