//! Which guests are a fleet's own, and what becomes of the others.

use drover_engine::Outcome;
use drover_plan::{Action, Goal};

use crate::lab::{Lab, changes, codes, fleet, fleet_with, outcomes, selecting};

#[tokio::test]
async fn c12_a_recycled_vmid_is_not_ours() {
    let lab = Lab::new().await;
    let pinned = fleet("web1: {vmid: 100, state: stopped}");
    lab.apply(&pinned).await;
    lab.on(100, "DELETE", &[]).await;
    lab.call("POST /nodes/pve2/qemu", &[("vmid", "100"), ("name", "billing"), ("tags", "drover-lab")]).await;
    let billing = lab.config(100).await;

    let plan = lab.refusal(&pinned, &Goal::apply()).await;
    assert_eq!(plan.diagnostics[0].labels[0].text, "it belongs to `billing` on pve2, which drover did not make");
    assert!(!lab.plan_for(&pinned, &Goal::destroy()).await.has_work());

    let free = fleet_with("vmid_range: 100-101", "web1: {cores: 2}");
    assert_eq!(lab.apply(&free).await, [101]);
    assert!(lab.run(&lab.plan_for(&free, &Goal::destroy()).await).await.is_success());
    assert!(lab.writes().iter().all(|write| !write.path.contains("/100")));
    assert_eq!((lab.vmids().await, lab.config(100).await), (vec![100], billing));
}

#[tokio::test]
async fn a_destroy_lists_what_it_frees_and_spares_a_copy_and_another_fleet() {
    let lab = Lab::new().await;
    let wanted = fleet("a: {vmid: 100, scsi0: 'local-lvm:2'}");
    lab.apply(&wanted).await;
    lab.on(100, "POST /clone", &[("newid", "500"), ("name", "a")]).await;
    lab.apply(&fleet_with("fleet: other", "a: {vmid: 600, name: b, tags: drover-lab}")).await;
    lab.assert_settled(&wanted).await;

    let plan = lab.plan_for(&wanted, &Goal::destroy()).await;
    assert_eq!(changes(&plan), ["a scsi0: local-lvm:vm-100-disk-0 (2G) -> - (Destructive)"]);
    assert_eq!(outcomes(&lab.run(&plan).await), [Outcome::Destroyed]);
    assert_eq!(lab.vmids().await, [500, 600]);
    assert_eq!(codes(&lab.refusal(&wanted, &Goal::apply()).await), ["name-taken"]);
}

#[tokio::test]
async fn a_retyped_fleet_name_is_pointed_out() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {cores: 1}")).await;
    for (name, warnings) in [("Lab", 1), ("lab.", 1), ("lab2", 0)] {
        let plan = lab.plan(&fleet_with(&format!("fleet: {name}"), "a: {cores: 1}")).await;
        assert_eq!(codes(&plan), vec!["similar-fleet"; warnings], "{name}");
    }
}

#[tokio::test]
async fn a_guest_made_anew_after_the_plan_is_not_destroyed() {
    let lab = Lab::new().await;
    let wanted = fleet("a: {vmid: 100}");
    lab.apply(&wanted).await;
    let plan = lab.plan_for(&wanted, &Goal::destroy()).await;
    lab.apply(&fleet("a: {state: absent}")).await;
    lab.apply(&wanted).await;
    lab.sim.record_requests();
    assert_eq!(outcomes(&lab.run(&plan).await), [Outcome::Failed]);
    assert_eq!(lab.writes(), []);
}

#[tokio::test]
async fn a_stray_goes_only_when_it_is_named() {
    let lab = Lab::new().await;
    let old = lab.apply(&fleet("old: {cores: 1}\nkept: {cores: 1}")).await[0];
    let wanted = fleet("kept: {cores: 1}");
    let plan = lab.plan(&wanted).await;
    assert_eq!((plan.strays[0].vmid, plan.differs()), (old, false));
    for selectors in [&[][..], &["*"]] {
        lab.run(&lab.plan_for(&wanted, &selecting(Goal::destroy(), selectors)).await).await;
        assert_eq!(lab.vmids().await, [old]);
    }
    let mut goal = selecting(Goal::destroy(), &["old"]);
    goal.hard = true;
    lab.sim.record_requests();
    lab.run(&lab.plan_for(&wanted, &goal).await).await;
    assert_eq!(lab.verbs(), ["POST stop".to_owned(), format!("DELETE {old}")]);
}

#[tokio::test]
async fn a_guest_is_found_without_its_tag_and_its_name() {
    let lab = Lab::new().await;
    let wanted = fleet("a: {cores: 1}");
    let vmid = lab.apply(&wanted).await[0];
    lab.on(vmid, "PUT /config", &[("delete", "tags"), ("name", "renamed")]).await;
    lab.assert_settled(&wanted).await;
}

#[tokio::test]
async fn a_damaged_mark_blocks_that_guest_alone() {
    let lab = Lab::new().await;
    let vmid = lab.apply(&fleet("a: {cores: 1}")).await[0];
    let damaged = lab.config(vmid).await["description"].replace("-->", "");
    lab.on(vmid, "PUT /config", &[("description", &damaged)]).await;
    let plan = lab.plan(&fleet("a: {cores: 2}\nb: {cores: 1}")).await;
    assert_eq!([plan.guests[0].action, plan.guests[1].action], [Action::Blocked, Action::Create]);
}

#[tokio::test]
async fn two_marks_for_one_key_are_an_error() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[]).await;
    lab.marked_vm("a", 101, &[]).await;
    assert_eq!(codes(&lab.refusal(&fleet("a: {cores: 1}"), &Goal::destroy()).await), ["two-marks"]);
}

#[tokio::test]
async fn a_protected_guest_is_not_even_shut_down() {
    let lab = Lab::new().await;
    let wanted = fleet("a: {protection: true}");
    lab.apply(&wanted).await;
    assert_eq!(codes(&lab.refusal(&wanted, &Goal::destroy()).await), ["protected"]);
}

#[tokio::test]
async fn a_guest_that_is_being_restored_is_not_taken_for_half_made() {
    let lab = Lab::new().await;
    lab.apply(&fleet("db: {vmid: 300, scsi0: 'local-lvm:8'}")).await;
    lab.call("POST /nodes/pve1/qemu", &[("vmid", "301"), ("name", "billing")]).await;
    for vmid in [300, 301] {
        lab.on(vmid, "PUT /config", &[("lock", "create")]).await;
    }
    let plan = lab.refusal(&fleet("db: {scsi0: {size: 80G}}\nweb: {vmid: 301}"), &Goal::apply()).await;
    assert_eq!(codes(&plan), ["locked", "vmid-taken"]);
}
