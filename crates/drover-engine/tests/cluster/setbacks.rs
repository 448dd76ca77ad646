//! Runs that are stopped, raced, refused or left without an answer.

use std::time::Duration;

use drover_engine::CancellationToken;
use drover_engine::Outcome::{Created, Destroyed, Failed, Interrupted};
use drover_plan::{Action, Goal};

use crate::lab::{Lab, OSTEMPLATE, changes, fleet, outcomes};

const CLONE: &str = "a: {clone: debian-13, cores: 2, scsi0: {size: 9G}, scsi1: 1G, cipassword: hunter22, pool: p}";

async fn assert_whole(lab: &Lab) {
    let [vmid] = lab.vmids().await[..] else { panic!("{:?}", lab.vmids().await) };
    let config = lab.config(vmid).await;
    assert!(config["scsi0"].ends_with("size=9G") && config.contains_key("cipassword"), "{config:#?}");
    assert!(config["scsi1"].contains("disk-1") && !config.contains_key("unused0"), "{config:#?}");
    assert!(lab.is_running(vmid).await && lab.row(vmid).await["pool"] == "p");
    lab.assert_settled(&fleet(CLONE)).await;
}

#[tokio::test]
async fn a_run_stopped_in_any_task_is_finished_by_the_next() {
    for (task, step, exists) in [
        ("qmclone", "cloning", None),
        ("qmconfig", "configuring", Some(true)),
        ("resize", "growing", Some(true)),
        ("qmstart", "starting", Some(true)),
    ] {
        let lab = Lab::new().await;
        let (plan, held, stop) =
            (lab.plan(&fleet(CLONE)).await, lab.sim.hold_next_task(task), CancellationToken::new());
        let (report, ()) = tokio::join!(lab.run_until(&plan, &stop), async {
            held.reached().await;
            stop.cancel();
        });
        let guest = &report.guests[0];
        assert_eq!((report.interrupted, guest.outcome, guest.exists), (true, Interrupted, exists), "{task}");
        assert!(guest.step.as_ref().unwrap().starts_with(step), "{guest:?}");

        // The next run is planned while the task is still at work.
        let plan = lab.plan(&fleet(CLONE)).await;
        held.release();
        assert_eq!(outcomes(&lab.run(&plan).await), [Created], "{task}: {:#?}", lab.events());
        assert_whole(&lab).await;
    }
}

#[tokio::test]
async fn a_lost_answer_leads_to_a_read_and_no_second_volume() {
    for (method, path) in [
        ("POST", "/pools"),
        ("POST", "/clone"),
        ("POST", "/config"),
        ("PUT", "/resize"),
        ("PUT", "/config"),
        ("POST", "/start"),
    ] {
        let lab = Lab::new().await;
        lab.sim.lose_next_answer(method, path);
        lab.apply(&fleet(CLONE)).await;
        assert!(lab.writes().iter().any(|write| write.status == 596), "{path}");
        assert_whole(&lab).await;
    }
}

#[tokio::test]
async fn a_lost_answer_to_a_destroy_is_success_once_the_guest_is_gone() {
    let lab = Lab::new().await;
    let wanted = fleet("a: {vmid: 100}");
    lab.apply(&wanted).await;
    lab.sim.lose_next_answer("DELETE", "/100");
    assert_eq!(outcomes(&lab.run(&lab.plan_for(&wanted, &Goal::destroy()).await).await), [Destroyed]);
    assert!(lab.vmids().await.is_empty());
}

#[tokio::test]
async fn runs_at_the_same_time_converge() {
    let lab = Lab::new().await;
    let plan = lab.plan(&fleet(CLONE)).await;
    let reports = futures_util::future::join_all([lab.run(&plan), lab.run(&plan), lab.run(&plan)]).await;
    assert!(reports.iter().all(|report| report.is_success()), "{reports:#?}");
    assert_whole(&lab).await;
}

#[tokio::test]
async fn an_id_taken_after_the_plan_is_passed_over() {
    for (guest, kind) in [("a: {clone: debian-13}", "qemu"), ("a: {$CT}", "qemu")] {
        let lab = Lab::new().await;
        let plan = lab.plan(&fleet(guest)).await;
        let taken = plan.guests[0].vmid.unwrap();
        lab.call(&format!("POST /nodes/pve3/{kind}"), &[("vmid", &taken.to_string()), ("name", "theirs")]).await;
        let theirs = lab.config(taken).await;
        let report = lab.run(&plan).await;
        assert_eq!(outcomes(&report), [Created], "{report:#?}");
        assert_ne!(report.guests[0].vmid, Some(taken));
        assert_eq!(lab.config(taken).await, theirs);
        lab.assert_settled(&fleet(guest)).await;
    }
}

#[tokio::test]
async fn a_fixed_id_taken_after_the_plan_fails_and_spares_its_holder() {
    let lab = Lab::new().await;
    let plan = lab.plan(&fleet("a: {vmid: 100}")).await;
    lab.call("POST /nodes/pve3/qemu", &[("vmid", "100")]).await;
    let report = lab.run(&plan).await;
    assert_eq!((outcomes(&report), report.guests[0].exists), (vec![Failed], Some(false)));
    assert_eq!(lab.verbs(), ["POST qemu"]);
}

#[tokio::test]
async fn an_id_held_by_a_hidden_guest_is_passed_over() {
    let mut lab = Lab::new().await;
    let wanted = fleet("a: {pool: team}");
    let taken = lab.plan(&wanted).await.guests[0].vmid.unwrap();
    lab.call("POST /nodes/pve3/qemu", &[("vmid", &taken.to_string())]).await;
    lab.call("POST /pools", &[("poolid", "team")]).await;
    lab.limit_to(&[("/pool/team", "PVEVMAdmin")]).await;
    assert_ne!(lab.apply(&wanted).await, [taken]);
}

#[tokio::test]
async fn lock_timeouts_and_stale_digests_are_ridden_out() {
    let lab = Lab::new().await;
    lab.sim.fail_next_task("qmclone", "cfs-lock 'storage-shared' error: got lock request timeout");
    lab.sim.refuse_next("POST", "/config", 500, "checksum mismatch (file change by other user?)", &[]);
    lab.sim.refuse_next("POST", "/start", 595, "No route to host", &[]);
    lab.apply(&fleet(CLONE)).await;
    assert_eq!(lab.events().iter().filter(|event| event.contains("trying again")).count(), 3);
    assert_whole(&lab).await;
}

#[tokio::test]
async fn c30_a_failed_start_says_what_exists_and_a_rerun_finishes_it() {
    let lab = Lab::new().await;
    let wanted = fleet("a: {$CT}");
    lab.sim.fail_next_task("vzstart", "startup for container failed");
    let guest = lab.run(&lab.plan(&wanted).await).await.guests.remove(0);
    assert_eq!((guest.outcome, guest.exists, guest.step.as_deref()), (Failed, Some(true), Some("starting")));
    assert_eq!(guest.error.unwrap().message(), "startup for container failed");

    assert_eq!(lab.plan(&wanted).await.guests[0].action, Action::Finish);
    assert_eq!(lab.apply(&wanted).await, lab.vmids().await);
    assert_eq!(lab.verbs(), ["POST start", "PUT config"]);
}

#[tokio::test]
async fn a_stale_lock_is_reported_with_the_commands_that_clear_it() {
    let mut lab = Lab::new().await;
    lab.engine = lab.engine.with_patience(Duration::ZERO);
    let mark = "<!-- drover:1 fleet=lab guest=a vmid=100 born=1 todo=configure,start -->";
    lab.call("POST /nodes/pve2/qemu", &[("vmid", "100"), ("description", mark)]).await;
    lab.on(100, "PUT /config", &[("lock", "clone")]).await;
    let reason = lab.run(&lab.plan(&fleet("a: {vmid: 100}")).await).await.guests.remove(0).reason.unwrap();
    assert!(reason.contains("run `qm unlock 100` and `qm destroy 100 --purge` on pve2"), "{reason}");

    lab.call("POST /nodes/pve1/lxc", &[("vmid", "800"), ("ostemplate", OSTEMPLATE), ("rootfs", "local-lvm:1")]).await;
    lab.on(800, "POST /template", &[]).await;
    lab.on(800, "PUT /config", &[("lock", "disk")]).await;
    let reason = lab.run(&lab.plan(&fleet("b: {clone: 800}")).await).await.guests.remove(0).reason.unwrap();
    assert!(reason.contains("`pct unlock 800` on pve1"), "{reason}");
}

#[tokio::test]
async fn another_clone_of_the_template_does_not_prolong_the_retries() {
    let mut lab = Lab::new().await;
    lab.engine = lab.engine.with_patience(Duration::ZERO);
    let (plan, held) = (lab.plan(&fleet("a: {clone: debian-13}")).await, lab.sim.hold_next_task("qmclone"));
    let (_, report) = tokio::join!(lab.on(9000, "POST /clone", &[("newid", "500")]), async {
        held.reached().await;
        for _ in 0..5 {
            lab.sim.fail_next_task("qmclone", "cfs-lock 'storage-shared' error: got lock request timeout");
        }
        let report = lab.run(&plan).await;
        held.release();
        report
    });
    assert_eq!((outcomes(&report), lab.writes().len()), (vec![Failed], 2));
}

#[tokio::test]
async fn a_refused_write_leaves_no_live_change_pending() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("net0", "virtio,bridge=vmbr0")]).await;
    // Proxmox takes a write's options in no fixed order, and stops at one that a token may not set.
    let mut applied = 0;
    for tag in 1..12 {
        let report = lab
            .run(&lab.heedless_plan(&fleet(&format!("a: {{net0: {{tag: {tag}}}, serial1: /dev/ttyS0}}"))).await)
            .await;
        assert_eq!((report.guests[0].outcome, report.guests[0].pending.as_slice()), (Failed, [].as_slice()));
        applied += usize::from(lab.config(100).await["net0"].ends_with(&format!("tag={tag}")));
    }
    assert!(applied > 0, "no write was left half done");
}

#[tokio::test]
async fn an_old_machine_type_takes_no_usb_device_while_it_runs() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("ostype", "l26"), ("machine", "pc-i440fx-6.2")]).await;
    let wanted = fleet("a: {usb0: spice}");
    assert_eq!(changes(&lab.plan(&wanted).await), ["a usb0: - -> spice (Restart)"]);
    lab.apply(&wanted).await;
    assert_eq!(lab.plan(&wanted).await.guests[0].pending[0].option, "usb0");
}

#[tokio::test]
async fn c11_a_lost_race_for_a_vmid_moves_on_and_leaves_the_winner_alone() {
    let lab = Lab::new().await;
    let wanted = fleet("a: {cores: 1}\nb: {cores: 1}\nc: {cores: 1}\nd: {cores: 1}");
    let plan = lab.plan(&wanted).await;
    let contested = plan.guests[0].vmid.unwrap();
    lab.sim.before_next("POST", "/qemu", async move |sim| {
        sim.call("POST", "/nodes/pve2/qemu", &[("vmid", &contested.to_string()), ("name", "billing")]).await.unwrap();
    });
    let report = lab.run(&plan).await;
    assert_eq!(outcomes(&report), [Created; 4]);
    assert_eq!(lab.vmids().await.len(), 5);
    assert!(report.guests.iter().all(|guest| guest.vmid != Some(contested)));
    assert!(lab.writes().iter().all(|write| !write.path.contains(&format!("/{contested}"))));
    assert_eq!(lab.config(contested).await["name"], "billing");
    lab.assert_settled(&wanted).await;
}

#[tokio::test]
async fn c13_six_full_clones_get_past_lock_timeouts_in_one_run() {
    let lab = Lab::new().await;
    for _ in 0..4 {
        lab.sim.fail_next_task("qmclone", "cfs-lock 'storage-shared' error: got lock request timeout");
        let timeout = "can't lock file '/var/lock/qemu-server/lock-9000.conf' - got timeout";
        lab.sim.refuse_next("POST", "/clone", 500, timeout, &[]);
    }
    let wanted = fleet("web-(1..6): {clone: debian-13, full: true, storage: shared}");
    assert_eq!(outcomes(&lab.run(&lab.plan(&wanted).await).await), [Created; 6]);
    assert_eq!(lab.writes().iter().filter(|write| write.path.ends_with("/clone")).count(), 6 + 8);
    assert_eq!(lab.vmids().await.len(), 6);
    lab.assert_no_orphans().await;
    lab.assert_settled(&wanted).await;
}
