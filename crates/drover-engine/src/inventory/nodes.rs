//! The nodes, and what a guest can use on each.

use drover_api::{Client, Error, NodeRow, StorageRow};
use futures_util::future::{OptionFuture, join, join_all};
use serde::Serialize;

use super::{Gaps, Listing};

/// A node.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Node {
    /// Its name.
    pub name: String,
    /// `online`, `offline` or `unknown`.
    pub status: String,
    /// Its CPU threads.
    pub cpus: Option<u64>,
    /// Its memory, in bytes.
    pub memory: Option<u64>,
    /// Its memory in use, in bytes.
    pub memory_used: Option<u64>,
    /// How many of its guests this login can see, templates included.
    pub guests: usize,
    /// Its bridges and VNets, if they could be read.
    pub bridges: Option<Vec<String>>,
    /// Its enabled storages, if they could be read.
    pub storages: Option<Vec<Storage>>,
}

/// A storage, as one node has it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Storage {
    /// Its id.
    pub name: String,
    /// Its plugin, such as `dir` or `lvmthin`.
    #[serde(rename = "type")]
    pub plugin: String,
    /// What it may hold.
    pub content: Vec<String>,
    /// Whether all its nodes see the same volumes.
    pub shared: bool,
    /// Whether the node can reach it now.
    pub active: bool,
    /// Its free space, in bytes.
    pub free: Option<u64>,
}

/// The cluster's nodes, by name.
pub async fn nodes(client: &Client) -> Result<Listing<Node>, Error> {
    let resources = client.resources().await?;
    let ask = |row: &NodeRow| {
        let name = row.node.clone();
        let answers = async move { join(client.bridges(&name), storages(client, &name)).await };
        OptionFuture::from(row.may_answer().then_some(answers))
    };
    let answers = join_all(resources.nodes.iter().map(ask)).await;

    let mut gaps = Gaps::of_offline(&resources.nodes);
    let mut nodes = Vec::new();
    for (row, answer) in resources.nodes.iter().zip(answers) {
        let (bridges, storages) = answer.unzip();
        let mut bridges = bridges.and_then(|answer| gaps.keep(&row.node, answer));
        bridges.iter_mut().for_each(|bridges| bridges.sort());
        nodes.push(Node {
            name: row.node.clone(),
            status: row.status.clone(),
            cpus: row.maxcpu,
            memory: row.maxmem,
            memory_used: row.mem,
            guests: resources.guests.iter().filter(|guest| guest.node == row.node).count(),
            bridges,
            storages: storages.and_then(|answer| gaps.keep(&row.node, answer)),
        });
    }
    Ok(gaps.around(nodes))
}

/// Proxmox lists storages, and what each may hold, in no fixed order.
pub(super) async fn storages(client: &Client, node: &str) -> Result<Vec<Storage>, Error> {
    let storage = |mut row: StorageRow| {
        row.content.sort();
        let active = row.active != Some(false);
        let free = row.avail.filter(|_| active);
        Storage { name: row.storage, plugin: row.plugin, content: row.content, shared: row.shared, active, free }
    };
    let enabled = client.storages(node).await?.into_iter().filter(|row| row.enabled != Some(false));
    let mut storages: Vec<Storage> = enabled.map(storage).collect();
    storages.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(storages)
}
