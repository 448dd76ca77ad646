//! Dead workers, a lost quorum, strangers, and faults at random.

use std::time::Duration;

use drover_api::ErrorKind;
use drover_engine::Outcome::{Created, Destroyed, Failed, Updated};
use drover_plan::Goal;
use drover_sim::{FaultKind, KillPoint, Schedule};

use crate::lab::{IMAGE, Lab, fleet, outcomes};

async fn impatient() -> Lab {
    let mut lab = Lab::new().await;
    lab.engine = lab.engine.with_patience(Duration::from_millis(50));
    lab
}

#[tokio::test]
async fn what_a_dead_worker_leaves_is_finished_or_named_and_never_doubled() {
    let from_image = format!("a: {{image: '{IMAGE}', storage: local-lvm, scsi1: 1G}}");
    for (guest, task) in [
        ("a: {$CT, password: hunter22}", "vzcreate"),
        (&from_image, "qmcreate"),
        ("a: {clone: debian-13, full: true}", "qmclone"),
    ] {
        let mut advised = 0;
        for step in 1..=6 {
            let (lab, wanted) = (impatient().await, fleet(guest));
            lab.sim.kill_next_task(task, KillPoint::Step(step));
            let first = lab.run(&lab.plan(&wanted).await).await.guests.remove(0);
            if first.outcome == Created {
                assert_ne!(task, "vzcreate", "step {step}: its password may not be set");
                lab.assert_settled(&wanted).await;
            } else {
                let second = lab.run(&lab.plan(&wanted).await).await.guests.remove(0);
                for report in [first, second] {
                    let advice = format!(" destroy {} --purge`", report.vmid.unwrap());
                    assert!(
                        report.reason.as_ref().is_some_and(|it| it.contains(&advice)),
                        "{task} {step}: {report:#?}"
                    );
                }
                advised += 1;
            }
            assert_eq!(lab.vmids().await.len(), 1, "{task} {step}");
        }
        assert!(advised > 0, "{task}");
    }
}

#[tokio::test]
async fn a_dead_destroy_is_finished_or_named() {
    for step in 1..=4 {
        let (lab, wanted) =
            (impatient().await, fleet("a: {vmid: 100, state: stopped, scsi0: 'local-lvm:1', scsi1: 'local-lvm:1'}"));
        lab.apply(&wanted).await;
        lab.sim.kill_next_task("qmdestroy", KillPoint::Step(step));
        let report = lab.run(&lab.plan_for(&wanted, &Goal::destroy()).await).await.guests.remove(0);
        let is_named = report.reason.as_ref().is_some_and(|reason| reason.contains("qm unlock 100"));
        assert_eq!(
            (report.outcome == Destroyed, lab.vmids().await.is_empty()),
            (!is_named, !is_named),
            "{step}: {report:#?}"
        );
    }
}

#[tokio::test]
async fn a_lost_quorum_is_waited_out_and_named_when_it_lasts() {
    let mut lab = Lab::new().await;
    lab.marked_vm("a", 100, &[]).await;
    let plan = lab.plan(&fleet("a: {onboot: 1}\nb: {clone: debian-13}\nc: {$CT}\nd: {pool: p}")).await;
    lab.sim.set_quorum(false);
    let patient = lab.engine.clone();
    lab.engine = lab.engine.with_patience(Duration::ZERO);
    let kinds: Vec<_> = lab.run(&plan).await.guests.iter().map(|guest| guest.error.as_ref().unwrap().kind()).collect();
    assert_eq!(kinds, [ErrorKind::NoQuorum; 4]);

    lab.engine = patient;
    lab.sim.after_next("PUT", "/100/config", async |sim| sim.set_quorum(true));
    assert_eq!(outcomes(&lab.run(&plan).await), [Updated, Created, Created, Created]);
}

#[tokio::test]
async fn a_strangers_edit_between_read_and_write_is_kept() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("net0", "virtio=BC:24:11:00:00:07,bridge=vmbr0")]).await;
    lab.sim.before_next("PUT", "/config", async |sim| {
        let card = [("net0", "virtio=BC:24:11:00:00:08,bridge=vmbr1")];
        sim.call("PUT", "/nodes/pve1/qemu/100/config", &card).await.unwrap();
    });
    lab.apply(&fleet("a: {net0: {tag: 5}}")).await;
    assert_eq!(lab.config(100).await["net0"], "virtio=BC:24:11:00:00:08,bridge=vmbr1,tag=5");
}

#[tokio::test]
async fn a_guest_that_migrates_meanwhile_is_followed() {
    for (goal, write, outcome) in
        [(Goal::apply(), ("PUT", "/config"), Updated), (Goal::destroy(), ("POST", "/shutdown"), Destroyed)]
    {
        let lab = Lab::new().await;
        lab.marked_vm("a", 100, &[("scsi0", "shared:1")]).await;
        lab.sim.before_next(write.0, write.1, async |sim| {
            sim.call("POST", "/nodes/pve1/qemu/100/migrate", &[("target", "pve2"), ("online", "1")]).await.unwrap();
        });
        let report = lab.run(&lab.plan_for(&fleet("a: {onboot: 1}"), &goal).await).await;
        assert_eq!((outcomes(&report), report.guests[0].node.as_deref()), (vec![outcome], Some("pve2")), "{report:#?}");
    }
}

#[tokio::test]
async fn a_crashed_node_fails_its_own_guest_alone() {
    let lab = impatient().await;
    lab.sim.before_next("POST", "/pve3/qemu", async |sim| sim.crash_node("pve3"));
    assert_eq!(
        outcomes(&lab.run(&lab.plan(&fleet("a: {node: pve3}\nb: {node: pve1}")).await).await),
        [Failed, Created]
    );
}

#[tokio::test]
async fn after_random_faults_a_rerun_gives_exactly_the_fleet() {
    let wanted =
        fleet("a(1..2): {clone: debian-13, scsi0: {size: 9G}, scsi1: 1G, pool: p}\nb: {$CT, mp0: {size: 1G, mp: /a}}");
    let mut dealt = 0;
    for seed in 0..25 {
        let lab = Lab::with(None, |settings| settings.seed = seed).await;
        let plan = lab.plan(&wanted).await;
        let mut schedule = Schedule::new(seed, 0.1);
        schedule.kinds.retain(|kind| *kind != FaultKind::KilledWorker);
        lab.sim.schedule_faults(Some(schedule));
        let report = lab.run(&plan).await;
        let faults = lab.sim.dealt_faults();
        lab.sim.schedule_faults(None);
        // Only a task that fails outright may fail a guest.
        let failures: Vec<_> = report.guests.iter().filter(|guest| guest.outcome == Failed).collect();
        assert!(
            failures.iter().all(|it| it.error.as_ref().is_some_and(|it| it.task().is_some())),
            "seed {seed}: {failures:#?} {faults:#?}"
        );
        for vmid in lab.apply(&wanted).await {
            assert!(
                lab.is_running(vmid).await && !lab.config(vmid).await.contains_key("unused0"),
                "seed {seed}: {faults:#?}"
            );
        }
        dealt += faults.len();
    }
    assert!(dealt > 100, "{dealt}");
}

#[tokio::test]
async fn a_destroy_that_is_tried_again_spares_a_volume_that_came_meanwhile() {
    let (lab, wanted) = (Lab::new().await, fleet("a: {vmid: 100, node: pve1, state: stopped, scsi0: 'local-lvm:1'}"));
    lab.apply(&wanted).await;
    let plan = lab.plan_for(&wanted, &Goal::destroy()).await;
    lab.sim.refuse_next("DELETE", "/qemu/100", 500, "got no worker upid - start worker failed", &[]);
    // Between the look after that failure and the one just before the next try.
    let client = lab.engine.client().clone();
    let add_disk = async move |_| {
        let path = ["nodes", "pve1", "qemu", "100", "config"];
        client.run(&drover_api::Request::new(drover_api::Method::Put, path).with("scsi1", "shared:7")).await.unwrap();
    };
    lab.sim.after_next("DELETE", "/qemu/100", async move |sim| sim.after_next("GET", "/100/pending", add_disk));
    let report = lab.run(&plan).await;
    assert!(report.guests[0].reason.as_ref().is_some_and(|it| it.contains("after the plan was made")), "{report:#?}");
    assert_eq!(lab.vmids().await, [100]);
}
