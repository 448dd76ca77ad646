//! Guests that were there first, keys that change, and fleets that go with no file.

use std::time::Duration;

use drover_engine::Outcome::{Adopted, Failed, Unchanged};
use drover_plan::{Goal, Selector};

use crate::lab::{Lab, changes, codes, fleet, fleet_with, outcomes};

#[tokio::test]
async fn adopting_writes_only_the_mark_and_the_tag() {
    let lab = Lab::new().await;
    for (vmid, name) in [("100", "a"), ("101", "other")] {
        lab.call("POST /nodes/pve1/qemu", &[("vmid", vmid), ("name", name), ("description", "Ask ops.")]).await;
    }
    let wanted = fleet("a: {cores: 2}\nb: {vmid: 101}\nc: {cores: 1}");
    let plan = lab.plan_for(&wanted, &Goal::adopt()).await;
    assert_eq!(codes(&plan), ["nothing-to-adopt"]);
    assert_eq!(outcomes(&lab.run(&plan).await), [Adopted, Adopted, Unchanged]);
    let (config, writes) = (lab.config(100).await, lab.writes());
    assert!(config["description"].starts_with("Ask ops.\n\n<!-- drover:1") && config["tags"] == "drover-lab");
    assert!(
        writes
            .iter()
            .flat_map(|write| write.params.keys())
            .all(|it| ["description", "digest", "tags"].contains(&it.as_str()))
    );
    assert_eq!(changes(&lab.plan(&fleet("a: {name: c}\nb: {vmid: 101}")).await), ["a name: a -> c (Live)"]);
}

#[tokio::test]
async fn another_fleets_guest_an_ambiguous_name_and_a_replaced_guest_are_not_adopted() {
    let lab = Lab::new().await;
    lab.apply(&fleet_with("fleet: theirs", "x: {vmid: 100}")).await;
    for vmid in ["101", "102"] {
        lab.call("POST /nodes/pve1/qemu", &[("vmid", vmid), ("name", "a")]).await;
    }
    assert_eq!(
        codes(&lab.refusal(&fleet("a: {cores: 1}\nb: {vmid: 100}"), &Goal::adopt()).await),
        ["ambiguous-guest", "vmid-taken"]
    );
    let plan = lab.plan_for(&fleet("a: {vmid: 101}"), &Goal::adopt()).await;
    lab.on(101, "DELETE", &[]).await;
    lab.call("POST /nodes/pve1/qemu", &[("vmid", "101"), ("name", "billing")]).await;
    assert_eq!((outcomes(&lab.run(&plan).await), lab.writes()), (vec![Failed], vec![]));
}

#[tokio::test]
async fn a_renamed_guest_is_the_same_guest() {
    let lab = Lab::new().await;
    let vmids = lab.apply(&fleet("old: {$CT}\nformer: {name: www}")).await;
    let data = lab.sim.write_to(vmids[0], "rootfs");
    let (plan, _) =
        lab.achieve(&fleet("new: {renamed_from: old}\nlater: {renamed_from: former}"), &Goal::apply()).await;
    assert_eq!(
        changes(&plan),
        ["new key: old -> new (Live)", "new hostname: old -> new (Live)", "later key: former -> later (Live)"]
    );
    assert_eq!(lab.apply(&fleet("new: {$CT}\nlater: {name: www}")).await, vmids);
    assert_eq!(lab.sim.content_of(vmids[0], "rootfs"), data);
}

#[tokio::test]
async fn fleets_are_destroyed_by_name_and_age() {
    let lab = Lab::new().await;
    let guests = "base: {scsi0: 'local-lvm:1', template: true}\na: {clone: base}";
    lab.apply(&fleet_with("fleet: ci-1", guests)).await;
    let kept = lab.apply(&fleet_with("fleet: prod", "b: {cores: 1}")).await;
    let old = "<!-- drover:1 fleet=ci-2 guest=c vmid=100 born=1000-ab -->";
    lab.call("POST /nodes/pve1/qemu", &[("vmid", "100"), ("description", old)]).await;
    for (age, keys) in [(Some(Duration::from_secs(3600)), vec!["ci-2/c"]), (None, vec!["ci-1/a", "ci-1/base"])] {
        let plan = lab.engine.plan_disbanding(&Selector::new("ci-*"), age, &Goal::destroy()).await.unwrap();
        assert_eq!(plan.guests.iter().map(|guest| guest.key.as_str()).collect::<Vec<_>>(), keys);
        assert!(lab.run(&plan).await.is_success());
    }
    assert_eq!(lab.vmids().await, kept);
}

#[tokio::test]
async fn two_keys_do_not_adopt_one_guest() {
    let lab = Lab::new().await;
    lab.call("POST /nodes/pve1/qemu", &[("vmid", "100"), ("name", "a")]).await;
    assert_eq!(codes(&lab.refusal(&fleet("a: {cores: 1}\nb: {name: a}"), &Goal::adopt()).await), ["ambiguous-guest"]);
}
