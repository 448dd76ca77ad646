//! A node's three API workers, the hop's timeout, and the lists of tasks. Time here is tokio's, and paused.

use std::time::Duration;

use drover_sim::{Release, Simulator};
use tokio::time::{Instant, sleep};

use crate::direct::*;
use crate::support::*;

/// VM 100, whose start holds its lock until the task is let go.
async fn starting(cluster: &Cluster) -> (Direct, drover_sim::HeldTask) {
    let client = Direct::admin(cluster);
    ok!(cluster, "POST {QEMU} vmid=100");
    let held = cluster.0.hold_next_task("qmstart");
    ok!(client, "POST {VM}/status/start");
    held.reached().await;
    (client, held)
}

#[tokio::test(start_paused = true)]
async fn three_blocked_handlers_stall_only_their_nodes_privileged_calls() {
    let cluster = paced();
    let (client, _held) = starting(&cluster).await;

    // Each waits ten seconds for the guest's flock.
    let block = || client.spawn(format!("PUT {VM}/config cores=2"));
    let seconds_for = async |line: String| {
        let began = Instant::now();
        sleep(Duration::from_millis(1)).await;
        ok!(client, "{line}");
        began.elapsed().as_secs()
    };
    let _two = [block(), block()];
    assert_eq!(seconds_for(format!("GET {VM}/status/current")).await, 0);
    let _third = block();
    assert_eq!(seconds_for(format!("GET {VM}/config")).await, 0);
    assert_eq!(seconds_for("GET /nodes/pve2/qemu".to_owned()).await, 0);
    assert!((9..=10).contains(&seconds_for(format!("GET {VM}/status/current")).await));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_times_out_in_the_queue_still_runs() {
    let cluster = paced();
    let (client, _held) = starting(&cluster).await;
    let _blocked: Vec<_> = (0..12).map(|_| client.spawn(format!("PUT {VM}/config cores=2"))).collect();
    sleep(Duration::from_millis(1)).await;

    let began = Instant::now();
    assert_eq!(refused!(client, "POST /pools poolid=late"), "596 Connection timed out");
    assert_eq!((began.elapsed().as_secs(), column(&ok!(client, "GET /pools"), "poolid").len()), (30, 0));
    sleep(Duration::from_secs(11)).await;
    assert_eq!(column(&ok!(client, "GET /pools"), "poolid"), ["late"]);
}

#[tokio::test(start_paused = true)]
async fn latency_is_added_to_each_request_whatever_the_scale() {
    let mut settings = settings(Release::V9, 0.0);
    settings.latency = Duration::from_secs(2);
    let began = Instant::now();
    ok!(Direct::admin(&Cluster(Simulator::new(settings))), "GET /version");
    assert_eq!(began.elapsed().as_secs(), 2);
}

#[tokio::test]
async fn the_clusters_task_list_is_short_and_hides_a_tokens_own_tasks() {
    let cluster = scene(
        "users: { id: ops@pve, tokens: { name: ci, secret: s, privsep: false } }
acl: { path: /vms, roles: PVEVMAdmin, users: ops@pve }",
    );
    for vmid in 100..130 {
        ok!(cluster, "POST {QEMU} vmid={vmid}");
    }
    let listed = column(&ok!(cluster, "GET /cluster/tasks"), "id");
    assert_eq!((listed.len(), listed[0].as_str()), (25, "129"));

    let token = Direct::with_token(&cluster, "ops@pve!ci=s");
    ok!(token, "POST {QEMU} vmid=200");
    assert_eq!(column(&ok!(token, "GET /nodes/pve1/tasks source=all"), "id"), ["200"]);
    assert_eq!(ok!(token, "GET /cluster/tasks"), serde_json::json!([]));
}

#[tokio::test]
async fn a_node_lists_tasks_as_they_ended_and_forgets_all_but_two_indexes() {
    let cluster = Cluster::with_vm("").await;
    let held = cluster.0.hold_next_task("qmclone");
    let clone = cluster.spawn(format!("POST {QEMU}/9000/clone newid=101"));
    held.reached().await;
    // Each takes 70 bytes of an index, so the 715th is the last of one.
    for _ in 0..1500 {
        ok!(cluster, "POST {VM}/status/stop");
    }
    held.release();
    clone.await.unwrap().unwrap();
    let listed = column(&ok!(cluster, "GET /nodes/pve1/tasks limit=5000"), "type");
    assert_eq!((listed.len(), listed[0].as_str()), (1502 - 715, "qmclone"));
}
