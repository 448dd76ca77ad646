//! What a guest can go through once it exists.

mod agent;
mod backups;
mod contents;
mod ha;
mod leftovers;
mod mappings;
mod migration;
mod moving;
mod power;
mod raw_lines;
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

/// Whatever the order of calls, none panics, loses a volume, leaves a lock, or leaves a volume on another node.
#[tokio::test]
async fn random_operations_keep_configs_and_volumes_in_step() {
    const STEPS: [&str; 20] = [
        "POST #/status/start",
        "POST #/status/stop",
        "POST #/status/reboot",
        "POST #/status/suspend",
        "POST #/status/suspend todisk=1",
        "POST #/status/resume",
        "POST #/snapshot snapname=one vmstate=1",
        "POST #/snapshot snapname=two",
        "POST #/snapshot/one/rollback",
        "POST #/snapshot/two/rollback start=1",
        "DELETE #/snapshot/one",
        "DELETE #/snapshot/two",
        "POST #/migrate target=pve1 online=1 with-local-disks=1",
        "POST #/migrate target=pve2 online=1 with-local-disks=1 targetstorage=shared",
        "POST #/move_disk disk=scsi0 storage=shared format=qcow2",
        "POST #/move_disk disk=scsi0 storage=local-lvm delete=1",
        "PUT #/config scsi1=local-lvm:1",
        "PUT #/unlink idlist=unused0",
        "POST /cluster/ha/resources sid=100",
        "DELETE /cluster/ha/resources/100",
    ];
    for seed in 0..30 {
        let (cluster, mut random) = (Cluster::with_vm("scsi0=local-lvm:1").await, fastrand::Rng::with_seed(seed));
        let path = async || format!("/nodes/{}/qemu/100", cluster.row(100).await["node"].as_str().unwrap());
        for _ in 0..40 {
            let line = random.choice(STEPS).unwrap().replace('#', &path().await);
            let refusal = cluster.send(&line).await.err().map(|refusal| refusal.message).unwrap_or_default();
            assert!(!refusal.contains("panicked") && !refusal.contains("no such logical"), "{seed}: {line}: {refusal}");
            assert!(matches!(cluster.row(100).await["lock"].as_str(), None | Some("suspended")), "{seed}: {line}");
        }
        let _ = cluster.send("DELETE /cluster/ha/resources/100").await;
        ok!(cluster, "POST {}/status/stop", path().await);
        ok!(cluster, "DELETE {} destroy-unreferenced-disks=1", path().await);
        for node in ["pve1", "pve2"] {
            assert_eq!(cluster.volumes_on(node, "local-lvm").await, [""; 0], "{seed}");
        }
    }
}
