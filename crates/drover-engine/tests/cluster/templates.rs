//! Templates of the same file, and clones that have to travel.

use drover_plan::{Action, Goal};

use crate::lab::{IMAGE, Lab, codes, fleet, selecting};

#[tokio::test]
async fn a_template_and_its_clones_are_made_in_one_run_and_go_in_one() {
    let from_image = format!("image: '{IMAGE}', storage: local-lvm, scsi0: {{size: 5G}}, ciuser: ops");
    for (source, slot) in [(from_image.as_str(), "scsi0"), ("$CT", "rootfs")] {
        let lab = Lab::new().await;
        let wanted = fleet(&format!(
            "near: {{clone: base, {slot}: {{size: 9G}}}}\nfar: {{clone: base, node: pve3}}\nbase: {{{source}, node: pve1, template: true}}"
        ));
        let [near, far, base] = lab.apply(&wanted).await[..] else { panic!() };
        let original = lab.sim.content_of(base, slot).unwrap();
        for (vmid, node, is_linked) in [(near, "pve1", true), (far, "pve3", false)] {
            assert!(lab.sim.content_of(vmid, slot).unwrap().is_copy_of(original) && lab.is_running(vmid).await);
            let config = lab.config(vmid).await;
            assert!(lab.row(vmid).await["node"] == node && !config["description"].contains("to="), "{config:#?}");
            let clone = lab.writes().into_iter().find(|it| it.params.get("newid") == Some(&vmid.to_string())).unwrap();
            assert_eq!(clone.params["full"] == "0", is_linked);
        }
        assert!(lab.plan(&wanted).await.guests.iter().all(|guest| !guest.outdated));
        lab.assert_no_orphans().await;
        assert!(lab.run(&lab.plan_for(&wanted, &Goal::destroy()).await).await.is_success());
        assert!(lab.vmids().await.is_empty());
    }
}

#[tokio::test]
async fn each_disk_of_a_clone_ends_on_its_own_storage() {
    for (template_storage, node) in
        [("shared", "pve1"), ("shared", "pve2"), ("local-lvm", "pve1"), ("local-lvm", "pve2")]
    {
        for (options, expected) in [
            ("storage: local-lvm", ["local-lvm", "local-lvm"]),
            ("storage: shared", ["shared", "shared"]),
            ("storage: local-lvm, scsi1: {storage: shared}", ["local-lvm", "shared"]),
            ("scsi0: {storage: shared}, scsi1: {storage: local-lvm, size: 2G}", ["shared", "local-lvm"]),
            ("scsi1: {storage: local-lvm}", [template_storage, "local-lvm"]),
        ] {
            let (lab, disk) = (Lab::new().await, format!("{template_storage}:1"));
            lab.call("POST /nodes/pve1/qemu", &[("vmid", "900"), ("scsi0", &disk), ("scsi1", &disk)]).await;
            lab.on(900, "POST /template", &[]).await;
            let wanted = fleet(&format!("a: {{clone: 900, vmid: 100, node: {node}, {options}}}"));
            lab.apply(&wanted).await;
            let config = lab.config(100).await;
            let storages = ["scsi0", "scsi1"].map(|slot| config[slot].split(':').next().unwrap());
            assert_eq!(storages, expected, "{template_storage} {node} {options}");
            assert!(!lab.plan(&wanted).await.differs() && !config.contains_key("unused0"));
            lab.assert_no_orphans().await;
        }
    }
}

#[tokio::test]
async fn a_clone_whose_journey_failed_goes_on_without_leave() {
    let lab = Lab::new().await;
    let wanted =
        fleet("base: {scsi0: 'local-lvm:1', node: pve1, template: true}\na: {clone: base, vmid: 100, node: pve2}");
    lab.sim.fail_next_task("qmigrate", "broken pipe");
    assert!(!lab.run(&lab.plan(&wanted).await).await.is_success());
    assert!(!lab.is_running(100).await);
    let (plan, _) = lab.achieve(&wanted, &Goal::apply()).await;
    assert_eq!(plan.guests[1].action, Action::Finish);
    assert!(lab.row(100).await["node"] == "pve2" && lab.is_running(100).await);
}

#[tokio::test]
async fn clones_of_a_template_that_was_made_anew_are_outdated() {
    let lab = Lab::new().await;
    let wanted = fleet("base: {scsi0: 'shared:1', template: true}\na: {clone: base, full: true}");
    lab.apply(&wanted).await;
    assert!(lab.run(&lab.plan_for(&wanted, &selecting(Goal::destroy(), &["base"])).await).await.is_success());
    lab.apply(&wanted).await;
    assert!(lab.plan(&wanted).await.guests[1].outdated);
}

#[tokio::test]
async fn a_guest_that_is_no_template_is_cloned_in_full() {
    let lab = Lab::new().await;
    let [source, copy] = lab.apply(&fleet("a: {scsi0: 'local-lvm:1', cores: 3}\nb: {clone: a}")).await[..] else {
        panic!()
    };
    assert!(lab.sim.content_of(copy, "scsi0").unwrap().is_copy_of(lab.sim.content_of(source, "scsi0").unwrap()));
    assert_eq!(lab.config(copy).await["cores"], "3");
    assert_eq!(codes(&lab.refusal(&fleet("c: {$CT}\nd: {clone: c}"), &Goal::apply()).await), ["cannot-clone"]);
    let unmade = fleet("e: {cores: 1}\nf: {clone: e}");
    assert_eq!(codes(&lab.refusal(&unmade, &selecting(Goal::apply(), &["f"])).await), ["no-source"]);
}

#[tokio::test]
async fn a_running_guest_becomes_a_template_for_good() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("scsi0", "local-lvm:1")]).await;
    let (data, wanted) = (lab.sim.write_to(100, "scsi0"), fleet("a: {template: true}"));
    lab.on(100, "POST /snapshot", &[("snapname", "before")]).await;
    assert_eq!(codes(&lab.refusal(&wanted, &Goal::apply()).await), ["unfit-template"]);
    lab.on(100, "DELETE /snapshot/before", &[]).await;
    lab.apply(&wanted).await;
    assert_eq!((lab.config(100).await["template"].as_str(), lab.sim.content_of(100, "scsi0")), ("1", data));
    assert_eq!(codes(&lab.refusal(&fleet("a: {template: false}"), &Goal::apply()).await), ["is-a-template"]);
}

#[tokio::test]
async fn a_template_that_is_a_linked_clone_outlasts_its_own_clones() {
    let lab = Lab::new().await;
    let wanted = fleet(
        "a: {clone: debian-13, template: true, storage: shared}
         b: {clone: a, template: true}
         c: {clone: b, state: stopped}",
    );
    let vmids = lab.apply(&wanted).await;
    let alone = crate::lab::selecting(Goal::destroy(), &["b"]);
    assert_eq!(codes(&lab.refusal(&wanted, &alone).await), ["in-use"]);
    let place = drover_api::GuestRef::new(
        lab.row(vmids[1]).await["node"].as_str().unwrap(),
        drover_schema::GuestKind::Qemu,
        vmids[1],
    );
    let refusal = lab.engine.client().run(&place.request(drover_api::Method::Delete, &[])).await.unwrap_err();
    assert!(refusal.message().contains("still in use by linked cloned"), "{refusal}");

    let plan = lab.engine.plan_disbanding(&drover_plan::Selector::new("lab"), None, &Goal::destroy()).await.unwrap();
    assert!(lab.run(&plan).await.is_success());
    assert!(lab.vmids().await.is_empty());
}
