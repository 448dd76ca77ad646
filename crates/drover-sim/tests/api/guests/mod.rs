//! What a guest can go through once it exists.

mod agent;
mod backups;
mod ha;
mod leftovers;
mod migration;
mod moving;
mod power;
mod snapshots;

use serde_json::Value;

use crate::support::*;

impl Cluster {
    /// Its row in the cluster-wide list.
    async fn row(&self, vmid: u32) -> Value {
        let rows = ok!(self, "GET /cluster/resources type=vm");
        rows.as_array().unwrap().iter().find(|row| row["vmid"] == vmid).cloned().unwrap_or_default()
    }

    async fn volumes_on(&self, node: &str, storage: &str) -> Vec<String> {
        column(&ok!(self, "GET /nodes/{node}/storage/{storage}/content"), "volid")
    }

    /// The log of the latest task of this type on `pve1`.
    async fn last_log(&self, task_type: &str) -> String {
        let upid = column(&ok!(self, "GET /nodes/pve1/tasks typefilter={task_type}"), "upid").remove(0);
        column(&ok!(self, "GET /nodes/pve1/tasks/{upid}/log limit=0"), "t").join("\n")
    }

    /// Backs a guest up, and returns the archive.
    async fn back_up(&self, vmid: u32) -> String {
        ok!(self, "POST /nodes/pve1/vzdump vmid={vmid} compress=zstd");
        column(&ok!(self, "GET /nodes/pve1/storage/local/content content=backup"), "volid").pop().unwrap()
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
