//! Lost requests, strangers, a lost quorum, and all of these at random.

use std::collections::BTreeSet;

use drover_sim::{FaultKind, Loss, Schedule};

use crate::direct::*;
use crate::support::*;

#[tokio::test]
async fn a_request_is_lost_before_or_after_it_acts() {
    for (loss, answer, acts) in [
        (Loss::Undelivered, "595 Connection refused", false),
        (Loss::TimedOutBefore, "596 Connection timed out", false),
        (Loss::TimedOutAfter, "596 Connection timed out", true),
        (Loss::ClosedBefore, "closed", false),
        (Loss::ClosedAfter, "closed", true),
    ] {
        let cluster = Cluster::new();
        let client = Direct::admin(&cluster);
        cluster.0.lose_next("POST", "/pools", loss);
        assert_eq!(refused!(client, "POST /pools poolid=a"), answer);
        assert_eq!(client.send("POST /pools poolid=a").await.is_err(), acts, "{loss:?}");
    }
}

#[tokio::test]
async fn a_closed_connection_really_closes() {
    let cluster = Cluster::new();
    let client = cluster.connect().await;
    cluster.0.lose_next("POST", "/pools", Loss::ClosedAfter);
    client.request("POST", "/pools?poolid=a").send().await.unwrap_err();
    assert_eq!(column(&ok!(client, "GET /pools"), "poolid"), ["a"]);
}

#[tokio::test]
async fn a_stranger_acts_just_before_or_just_after() {
    let cluster = Cluster::new();
    let client = Direct::admin(&cluster);
    let take = |vmid: u32| async move |simulator| drop(ok!(Cluster(simulator), "POST {QEMU} vmid={vmid}"));
    cluster.0.before_next("GET", "/nextid", take(100));
    cluster.0.after_next("GET", "/nextid", take(101));
    assert_eq!(ok!(client, "GET /cluster/nextid"), "101");
    assert!(refused!(client, "POST {QEMU} vmid=101").contains("VM 101 already exists"));
}

#[tokio::test]
async fn without_a_quorum_each_write_fails_in_its_own_words() {
    let cluster = Cluster::with_vm("").await;
    cluster.0.set_quorum(false);
    assert_eq!(ok!(cluster, "GET /cluster/status")[0]["quorate"], 0);
    assert_eq!(refused!(cluster, "POST {QEMU} vmid=101"), "cluster not ready - no quorum?");
    assert_eq!(
        refused!(cluster, "POST /pools poolid=a"),
        "create pool failed: cfs-lock 'file-user_cfg' error: no quorum!"
    );
    assert!(refused!(cluster, "PUT {VM}/config cores=2").ends_with("100.conf.tmp.1000' - Permission denied"));
    ok!(cluster, "POST /nodes/pve1/storage/local-lvm/content vmid=100 filename=vm-100-a size=1G");
    cluster.0.set_quorum(true);
    ok!(cluster, "PUT {VM}/config cores=2");
}

/// The faults dealt, and the answers, when a client creates these guests without waiting for any.
async fn create_under(schedule: Schedule, vmids: impl Iterator<Item = u32>) -> (Vec<String>, Vec<bool>) {
    let cluster = paced();
    let client = Direct::admin(&cluster);
    cluster.0.schedule_faults(Some(schedule));
    let mut answers = Vec::new();
    for vmid in vmids {
        answers.push(client.send(&format!("POST /nodes/pve2/qemu vmid={vmid}")).await.is_ok());
    }
    cluster.0.schedule_faults(None);
    ok!(client, "POST /nodes/pve2/qemu vmid=5000");
    (cluster.0.dealt_faults(), answers)
}

#[tokio::test(start_paused = true)]
async fn one_seed_replays_the_same_faults() {
    let first = create_under(Schedule::new(1, 0.3), 100..300).await;
    assert_eq!(create_under(Schedule::new(1, 0.3), 100..300).await, first);
    assert_ne!(create_under(Schedule::new(2, 0.3), 100..300).await, first);
    assert_eq!(create_under(Schedule::new(1, 0.0), 100..300).await, (vec![], vec![true; 200]));
    for kind in ["Undelivered", "NodeOutage", "QuorumLoss", "Stranger", "StalledTask", "FailedTask", "KilledWorker"] {
        assert!(first.0.iter().any(|fault| fault.contains(kind)), "no {kind} in {:#?}", first.0);
    }
}

#[tokio::test(start_paused = true)]
async fn the_order_of_requests_does_not_change_which_are_struck() {
    let mut schedule = Schedule::new(1, 0.3);
    schedule.kinds = vec![FaultKind::LostRequest];
    let (forwards, answers) = create_under(schedule.clone(), 100..300).await;
    let (backwards, _) = create_under(schedule, (100..300).rev()).await;
    assert_eq!(answers.iter().filter(|is_ok| !**is_ok).count(), forwards.len());
    assert!((40..80).contains(&forwards.len()));
    assert_eq!(BTreeSet::from_iter(forwards), BTreeSet::from_iter(backwards));
}
