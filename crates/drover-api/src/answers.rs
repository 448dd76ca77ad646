//! The rows that typed calls return.

use drover_schema::GuestKind;
use serde::Deserialize;

use crate::{Upid, lenient};

/// The cluster's nodes and guests, as far as this login may see them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Resources {
    /// The nodes, by name.
    pub nodes: Vec<NodeRow>,
    /// The guests, by VMID.
    pub guests: Vec<GuestRow>,
}

/// A node.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct NodeRow {
    /// Its name.
    #[serde(deserialize_with = "lenient::text")]
    pub node: String,
    /// `online`, `offline` or `unknown`.
    #[serde(default, deserialize_with = "lenient::text")]
    pub status: String,
    /// Its CPU threads.
    #[serde(default, deserialize_with = "lenient::optional_number")]
    pub maxcpu: Option<u64>,
    /// Its memory, in bytes.
    #[serde(default, deserialize_with = "lenient::optional_number")]
    pub maxmem: Option<u64>,
    /// Its memory in use, in bytes.
    #[serde(default, deserialize_with = "lenient::optional_number")]
    pub mem: Option<u64>,
}

/// A guest in a list. In the cluster's list `name`, `status`, `template` and the sizes lag by some seconds, and are
/// missing for a new guest. In a node's list they are live, and `pool` is missing.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct GuestRow {
    /// Its id.
    #[serde(deserialize_with = "lenient::vmid")]
    pub vmid: u32,
    /// Its type.
    #[serde(rename = "type")]
    pub kind: GuestKind,
    /// The node that has its config.
    #[serde(deserialize_with = "lenient::text")]
    pub node: String,
    /// Its name or host name.
    #[serde(default, deserialize_with = "lenient::optional_text")]
    pub name: Option<String>,
    /// `running`, `stopped`, `unknown`, or a QEMU run state such as `paused`.
    #[serde(default, deserialize_with = "lenient::text")]
    pub status: String,
    /// Whether it is a template.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub template: bool,
    /// Its tags.
    #[serde(default, deserialize_with = "lenient::list")]
    pub tags: Vec<String>,
    /// Its pool, if this login may see that.
    #[serde(default, deserialize_with = "lenient::optional_text")]
    pub pool: Option<String>,
    /// The `lock` in its config.
    #[serde(default, deserialize_with = "lenient::optional_text")]
    pub lock: Option<String>,
    /// What the HA manager last made of it, if it is managed. Only the cluster's list has this.
    #[serde(default, deserialize_with = "lenient::optional_text")]
    pub hastate: Option<String>,
    /// Its memory, in bytes.
    #[serde(default, deserialize_with = "lenient::optional_number")]
    pub maxmem: Option<u64>,
}

/// One option of a guest, with the change to it that waits for a restart.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct ConfigRow {
    /// The option's name.
    pub key: String,
    /// The value in effect.
    #[serde(default, deserialize_with = "lenient::optional_text")]
    pub value: Option<String>,
    /// The value that it will have.
    #[serde(default, deserialize_with = "lenient::optional_text")]
    pub pending: Option<String>,
    /// Whether it will be removed.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub delete: bool,
}

/// A storage, as one node has it.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct StorageRow {
    /// Its id.
    #[serde(deserialize_with = "lenient::text")]
    pub storage: String,
    /// Its plugin, such as `dir` or `lvmthin`.
    #[serde(rename = "type", default)]
    pub plugin: String,
    /// What it may hold.
    #[serde(default, deserialize_with = "lenient::list")]
    pub content: Vec<String>,
    /// Whether all its nodes see the same volumes.
    #[serde(default, deserialize_with = "lenient::flag")]
    pub shared: bool,
    /// Whether it is enabled on this node.
    #[serde(default, deserialize_with = "lenient::optional_flag")]
    pub enabled: Option<bool>,
    /// Whether the node can reach it now.
    #[serde(default, deserialize_with = "lenient::optional_flag")]
    pub active: Option<bool>,
    /// Its free space, in bytes.
    #[serde(default, deserialize_with = "lenient::optional_number")]
    pub avail: Option<u64>,
}

/// A volume on a storage.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct VolumeRow {
    /// `storage:name`.
    pub volid: String,
    /// Its size in bytes. For an importable image this may be the file's, not the disk's.
    #[serde(default, deserialize_with = "lenient::optional_number")]
    pub size: Option<u64>,
}

/// A task in a node's list of active ones.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct RunningTask {
    /// Its id.
    pub upid: Upid,
    #[serde(default, deserialize_with = "lenient::optional_number")]
    pub(crate) endtime: Option<u64>,
}

impl NodeRow {
    /// A node whose status is `unknown` may only have a stalled statistics daemon, and still answer.
    pub fn may_answer(&self) -> bool {
        self.status != "offline"
    }
}
