//! Work that takes time or runs side by side. Where there are delays tokio's clock is paused, so no test waits.

use std::time::Duration;

use drover_sim::{Release, Simulator};
use serde_json::Value;
use tokio::time::Instant;

use crate::support::*;

fn scaled(time_scale: f64) -> Cluster {
    Cluster(Simulator::new(settings(Release::V9, time_scale)))
}

#[tokio::test(start_paused = true)]
async fn the_scale_multiplies_simulated_time() {
    for (scale, seconds) in [(0.0, 0), (1.0, 6), (10.0, 61)] {
        let (cluster, before) = (scaled(scale), Instant::now());
        ok!(cluster, "POST {QEMU}/9000/clone newid=100 full=1");
        assert_eq!(before.elapsed().as_secs(), seconds);
    }
}

#[tokio::test(start_paused = true)]
async fn the_cluster_wide_list_lags_a_round_behind() {
    let cluster = scaled(1.0);
    ok!(cluster, "POST {QEMU} vmid=100 name=web tags=shop start=1");
    let row = ok!(cluster, "GET /cluster/resources type=vm")[0].take();
    assert_eq!((&row["status"], &row["name"], &row["tags"]), (&"unknown".into(), &Value::Null, &"shop".into()));
    assert_eq!(cluster.status(VM).await, "running");
    tokio::time::advance(Duration::from_secs(10)).await;
    let row = ok!(cluster, "GET /cluster/resources type=vm")[0].take();
    assert_eq!((&row["status"], &row["name"]), (&"running".into(), &"web".into()));
}

#[tokio::test(start_paused = true)]
async fn too_many_allocations_at_once_time_out_on_the_storage_lock() {
    for (count, some_fail) in [(8, false), (60, true)] {
        let cluster = scaled(1.0);
        let creates: Vec<_> =
            (100..100 + count).map(|vmid| cluster.spawn(format!("POST {QEMU} vmid={vmid} scsi0=shared:1"))).collect();
        let mut failures = Vec::new();
        for create in creates {
            failures.extend(create.await.unwrap().err());
        }
        assert_eq!(!failures.is_empty(), some_fail, "{failures:?}");
        assert!(failures.iter().all(|it| it.message.ends_with("'storage-shared' error: got lock request timeout")));
        assert_eq!(cluster.vmids().await.len(), 1 + count - failures.len());
    }
}

#[tokio::test(start_paused = true)]
async fn of_several_creates_of_one_id_only_one_wins() {
    let cluster = scaled(1.0);
    let creates = ["pve1", "pve1", "pve2", "pve3"]
        .map(|node| cluster.spawn(format!("POST /nodes/{node}/qemu vmid=100 scsi0=shared:1")));
    let mut winners = 0;
    for create in creates {
        winners += usize::from(create.await.unwrap().is_ok());
    }
    assert_eq!(winners, 1);
    assert_eq!(column(&ok!(cluster, "GET /nodes/pve1/storage/shared/content vmid=100"), "vmid"), ["100"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn many_guests_live_side_by_side_on_many_threads() {
    let cluster = Cluster::new();
    ok!(cluster, "POST /pools poolid=a");
    let before = cluster.volumes("shared").await;
    let mut lives = tokio::task::JoinSet::new();
    for vmid in 100..150 {
        let cluster = cluster.clone();
        lives.spawn(async move {
            ok!(cluster, "POST {QEMU}/9000/clone newid={vmid} pool=a");
            ok!(cluster, "POST {QEMU}/{vmid}/config scsi1=shared:1");
            for action in ["start", "reboot", "stop"] {
                ok!(cluster, "POST {QEMU}/{vmid}/status/{action}");
            }
            ok!(cluster, "DELETE {QEMU}/{vmid}");
        });
    }
    lives.join_all().await;
    assert_eq!(cluster.vmids().await, ["9000"]);
    assert_eq!(cluster.volumes("shared").await, before);
}
