//! Disks that are added, detached, attached again, moved and freed. Their data is followed by its identity.

use drover_plan::Goal;

use crate::lab::{IMAGE, Lab, changes, codes, fleet, with_leave};

#[tokio::test]
async fn c05_new_hardware_is_added_to_the_same_vm() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {clone: debian-13, vmid: 100}")).await;
    let (data, before) = (lab.sim.write_to(100, "scsi0"), lab.config(100).await);
    let wanted = fleet("a: {clone: debian-13, scsi1: 'local-lvm:20', tpmstate0: 'local-lvm:1,version=v2.0'}");
    lab.apply(&wanted).await;
    let after = lab.config(100).await;
    assert!(after["scsi1"].ends_with("size=20G") && after["tpmstate0"].contains("version=v2.0"), "{after:#?}");
    assert_eq!((&after["scsi0"], &after["smbios1"]), (&before["scsi0"], &before["smbios1"]));
    assert_eq!(lab.sim.content_of(100, "scsi0"), data);
}

#[tokio::test]
async fn c06_a_removed_disk_is_kept_and_does_not_haunt_its_slot() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("scsi0", "local-lvm:4"), ("scsi1", "local-lvm:1")]).await;
    let data = lab.sim.write_to(100, "scsi1");
    lab.apply(&fleet("a: {unset: [scsi1]}")).await;
    assert!(!lab.config(100).await.contains_key("scsi1"));
    let (plan, _) = lab.achieve(&fleet("a: {scsi1: 'local-lvm:5'}"), &Goal::apply()).await;
    assert_eq!(codes(&plan), ["beside-unused"]);
    assert!(lab.config(100).await["scsi1"].ends_with("size=5G"));
    assert_ne!(lab.sim.content_of(100, "scsi1"), data);
    assert_eq!(lab.sim.content_of(100, "unused0"), data);
}

#[tokio::test]
async fn c07_no_size_means_no_resize_and_a_smaller_one_is_refused() {
    let lab = Lab::new().await;
    lab.apply(&fleet(&format!("a: {{scsi0: 'local-lvm:0,import-from={IMAGE}'}}"))).await;
    assert!(!lab.verbs().contains(&"PUT resize".to_owned()));
    let plan = lab.refusal(&fleet("a: {scsi0: {size: 2G}}"), &Goal::apply()).await;
    assert_eq!(plan.diagnostics[0].labels[0].text, "2G is less than the 3G that the guest has");
}

#[tokio::test]
async fn only_what_unset_names_is_freed_and_only_with_leave() {
    for (base, first, second) in [("storage: local-lvm", "scsi1", "scsi2"), ("$CT", "mp1", "mp2")] {
        let lab = Lab::new().await;
        let disk = |slot: &str| {
            format!("{slot}: {{size: 1G{}}}", if base == "$CT" { format!(", mp: /{slot}") } else { String::new() })
        };
        let wanted = |more: &str| fleet(&format!("a: {{{base}, vmid: 100, state: stopped, {more}}}"));
        lab.apply(&wanted(&format!("{}, {}", disk(first), disk(second)))).await;
        let [doomed, spared] = [first, second].map(|slot| lab.sim.write_to(100, slot).unwrap());
        lab.apply(&wanted(&format!("unset: [{first}, {second}]"))).await;
        let has = |content| lab.sim.volumes().iter().any(|volume| volume.content == content);
        assert!(has(doomed) && has(spared));

        let (plan, _) = lab.achieve(&wanted(&format!("unset: [{first}]")), &with_leave("delete-disks")).await;
        assert!(matches!(changes(&plan).as_slice(), [only] if only.ends_with("(Destructive)")), "{:?}", changes(&plan));
        assert!(!has(doomed) && has(spared));
        assert!(!lab.plan_for(&wanted(&format!("unset: [{first}]")), &with_leave("delete-disks")).await.has_work());
        lab.assert_no_orphans().await;
    }
}

#[tokio::test]
async fn a_running_containers_volume_is_freed_only_after_its_restart() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {$CT, vmid: 100, mp0: {size: 1G, mp: /a}}")).await;
    let wanted = fleet("a: {unset: [mp0]}");
    let (plan, _) = lab.achieve(&wanted, &with_leave("delete-disks")).await;
    assert_eq!(codes(&plan), ["waits-for-restart"]);
    assert!(lab.sim.content_of(100, "mp0").is_some());
    lab.achieve(&wanted, &with_leave("delete-disks restart")).await;
    assert_eq!(lab.sim.volumes().iter().filter(|volume| volume.owner == Some(100)).count(), 1);
    assert!(lab.is_running(100).await && !lab.config(100).await["description"].contains("detached"));
}

#[tokio::test]
async fn a_disk_changes_its_slot_with_its_data() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("sata0", "local-lvm:1")]).await;
    let data = lab.sim.write_to(100, "sata0");
    let wanted = fleet("a: {unset: [sata0], scsi0: 'local-lvm:vm-100-disk-0', boot: [scsi0]}");
    lab.achieve(&wanted, &with_leave("restart delete-disks")).await;
    assert_eq!((lab.sim.content_of(100, "scsi0"), lab.sim.content_of(100, "sata0")), (data, None));
    assert_eq!(lab.config(100).await["boot"], "order=scsi0");
}

#[tokio::test]
async fn a_disk_moves_only_with_leave() {
    for (base, slot, restarts) in [("storage: local-lvm, scsi0: 1G", "scsi0", false), ("$CT", "rootfs", true)] {
        let lab = Lab::new().await;
        lab.apply(&fleet(&format!("a: {{{base}, vmid: 100}}"))).await;
        let (data, wanted) = (lab.sim.write_to(100, slot), fleet(&format!("a: {{{slot}: {{storage: shared}}}}")));
        let (plan, _) = lab.achieve(&wanted, &Goal::apply()).await;
        assert_eq!((codes(&plan), lab.writes(), plan.differs()), (vec!["other-storage"], vec![], true));
        let (plan, _) = lab.achieve(&wanted, &with_leave("migrate")).await;
        assert_eq!((plan.guests[0].restarts, lab.verbs().contains(&"POST shutdown".to_owned())), (restarts, restarts));
        assert!(lab.config(100).await[slot].starts_with("shared:") && lab.is_running(100).await);
        assert_eq!((lab.sim.content_of(100, slot), lab.sim.content_of(100, "unused0")), (data, None));
        lab.assert_no_orphans().await;
    }
}

#[tokio::test]
async fn what_a_snapshot_needs_is_never_freed() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("scsi0", "local-lvm:1"), ("scsi1", "local-lvm:1")]).await;
    let data = lab.sim.write_to(100, "scsi0");
    lab.on(100, "POST /snapshot", &[("snapname", "before")]).await;
    assert_eq!(codes(&lab.refusal(&fleet("a: {unset: [scsi1]}"), &with_leave("delete-disks")).await), ["in-snapshot"]);
    let (plan, _) = lab.achieve(&fleet("a: {scsi0: {storage: shared}}"), &with_leave("migrate")).await;
    assert_eq!(codes(&plan), ["kept-for-snapshots"]);
    assert_eq!([lab.sim.content_of(100, "scsi0"), lab.sim.content_of(100, "unused0")], [data, data]);
}

#[tokio::test]
async fn a_volume_that_is_attached_again_after_the_plan_is_not_freed() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("scsi1", "local-lvm:1")]).await;
    let (data, wanted) = (lab.sim.write_to(100, "scsi1"), fleet("a: {unset: [scsi1]}"));
    lab.apply(&wanted).await;
    let plan = lab.plan_for(&wanted, &with_leave("delete-disks")).await;
    lab.on(100, "PUT /config", &[("scsi2", "local-lvm:vm-100-disk-0")]).await;
    lab.run(&plan).await;
    assert_eq!(lab.sim.content_of(100, "scsi2"), data);
}

#[tokio::test]
async fn another_volume_that_got_a_detached_ones_name_is_not_freed() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("scsi1", "local-lvm:1")]).await;
    let wanted = fleet("a: {unset: [scsi1]}");
    lab.apply(&wanted).await;
    for write in [("delete", "unused0"), ("scsi5", "local-lvm:9"), ("delete", "scsi5")] {
        lab.on(100, "PUT /config", &[write]).await;
        assert_eq!(
            lab.plan(&wanted).await.has_work(),
            write.1 != "scsi5",
            "the mark is put right while the name is free"
        );
    }
    assert_eq!(codes(&lab.refusal(&wanted, &with_leave("delete-disks")).await), ["another-volume"]);
}
