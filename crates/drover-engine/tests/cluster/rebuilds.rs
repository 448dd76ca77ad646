//! New boot disks for guests that keep all else.

use drover_engine::Outcome::{Failed, Rebuilt, Skipped, Unchanged};
use drover_plan::{Action, Goal, Wanted};
use drover_sim::Content;

use crate::lab::{IMAGE, Lab, codes, fleet, outcomes, selecting};

/// A guest of each source, with its boot slot and its data slot.
fn guests() -> [(Wanted, &'static str, &'static str); 4] {
    let (vm, container) =
        ("scsi1: 'local-lvm:1', efidisk0: 'local-lvm:1'", "mp0: {size: 1G, mp: /a}, net0: {bridge: vmbr0}");
    let guest =
        |options: String| fleet(&format!("a: {{vmid: 100, pool: p, {options}}}\nbase: {{$CT, template: true}}"));
    [
        (guest(format!("image: '{IMAGE}', storage: local-lvm, scsi0: {{size: 8G, ssd: 1}}, {vm}")), "scsi0", "scsi1"),
        (guest(format!("clone: debian-13, node: pve2, storage: local-lvm, ha: true, {vm}")), "scsi0", "scsi1"),
        (guest(format!("$CT, rootfs: {{size: 6G, acl: 1}}, password: hunter22, {container}")), "rootfs", "mp0"),
        (guest(format!("clone: base, node: pve3, {container}")), "rootfs", "mp0"),
    ]
}

fn rebuilding() -> Goal {
    selecting(Goal::rebuild(), &["a"])
}

fn is_kept(lab: &Lab, content: Option<Content>) -> bool {
    lab.sim.volumes().iter().any(|volume| Some(volume.content) == content)
}

#[tokio::test]
async fn only_the_boot_volume_is_replaced() {
    for (wanted, boot, data) in guests() {
        let lab = Lab::new().await;
        lab.apply(&wanted).await;
        let (old, kept, mut before) = (lab.sim.write_to(100, boot), lab.sim.write_to(100, data), lab.config(100).await);
        let (_, report) = lab.achieve(&wanted, &rebuilding()).await;
        assert_eq!((outcomes(&report), report.guests[0].vmid), (vec![Rebuilt], Some(100)));
        assert!(lab.sim.content_of(100, boot).unwrap().copied_from.is_some() && !is_kept(&lab, old));
        assert!(
            lab.sim.content_of(100, data) == kept && lab.is_running(100).await && lab.row(100).await["pool"] == "p"
        );
        let mut after = lab.config(100).await;
        for config in [&mut before, &mut after] {
            config.remove("digest");
            config.entry(boot.to_owned()).and_modify(|text| *text = text.split_once(',').unwrap().1.to_owned());
        }
        assert_eq!(after, before);
        assert_eq!(lab.vmids().await.len(), 2);
        lab.assert_no_orphans().await;
    }
}

#[tokio::test]
async fn a_failure_at_any_task_loses_nothing_and_the_next_rebuild_finishes() {
    for ((wanted, boot, data), tasks) in guests().into_iter().step_by(2).zip([
        ["qmcreate", "resize", "qmshutdown", "qmmove", "qmstart", "qmdestroy"].as_slice(),
        ["vzcreate", "vzshutdown", "move_volume", "vzstart", "vzdestroy"].as_slice(),
    ]) {
        for task in tasks {
            let lab = Lab::new().await;
            lab.apply(&wanted).await;
            let (old, kept) = (lab.sim.write_to(100, boot), lab.sim.write_to(100, data));
            lab.sim.fail_next_task(task, "it broke");
            assert_eq!(outcomes(&lab.run(&lab.plan_for(&wanted, &rebuilding()).await).await), [Failed], "{task}");
            assert_eq!(is_kept(&lab, old), !task.ends_with("destroy"), "{task}");
            assert_eq!((lab.is_running(100).await, lab.vmids().await.len()), (!task.ends_with("start"), 2), "{task}");
            if task.ends_with("start") {
                assert_eq!(lab.plan(&wanted).await.guests[0].action, Action::Blocked);
            }
            lab.achieve(&wanted, &rebuilding()).await;
            assert!(
                !is_kept(&lab, old) && lab.sim.content_of(100, data) == kept && lab.is_running(100).await,
                "{task}"
            );
            lab.assert_no_orphans().await;
        }
    }
}

#[tokio::test]
async fn with_no_size_the_new_disk_is_as_large_as_the_old() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {clone: debian-13, vmid: 100, state: stopped, scsi0: {size: 20G}}")).await;
    for (options, size) in [("cores: 1", "20G"), ("scsi0: {size: 5G}", "5G")] {
        lab.achieve(&fleet(&format!("a: {{clone: debian-13, {options}}}")), &rebuilding()).await;
        assert!(lab.config(100).await["scsi0"].ends_with(&format!("size={size}")) && !lab.is_running(100).await);
    }
    assert_eq!(
        codes(&lab.refusal(&fleet("a: {clone: debian-13, scsi0: {size: 1G}}"), &rebuilding()).await),
        ["disk-shrink"]
    );
}

#[tokio::test]
async fn outdated_guests_are_rebuilt_in_turn_until_one_fails() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a(1..3): {clone: debian-13}\nb: {clone: debian-13}")).await;
    let wanted = fleet(&format!("a(1..3): {{image: '{IMAGE}'}}\nb: {{clone: debian-13}}"));
    let mut goal = Goal::rebuild();
    assert_eq!(codes(&lab.refusal(&wanted, &goal).await), ["no-such-guest"]);
    goal.outdated_only = true;
    lab.sim.after_next("DELETE", "", async |sim| sim.fail_next_task("qmcreate", "no space left on device"));
    assert_eq!(outcomes(&lab.run(&lab.plan_for(&wanted, &goal).await).await), [Rebuilt, Failed, Skipped, Unchanged]);
    let (_, report) = lab.achieve(&wanted, &goal).await;
    assert_eq!(outcomes(&report), [Unchanged, Rebuilt, Rebuilt, Unchanged]);
    assert!(lab.plan(&wanted).await.guests.iter().all(|guest| !guest.outdated));
}

#[tokio::test]
async fn what_a_rebuild_would_harm_refuses_it() {
    let lab = Lab::new().await;
    let wanted = fleet("a: {clone: debian-13, vmid: 100, protection: true}");
    lab.apply(&wanted).await;
    assert_eq!(codes(&lab.refusal(&wanted, &rebuilding()).await), ["protected"]);
    lab.apply(&fleet("a: {protection: false}")).await;
    assert_eq!(codes(&lab.refusal(&fleet("a: {cores: 1}"), &rebuilding()).await), ["no-source"]);
    lab.on(100, "POST /snapshot", &[("snapname", "before")]).await;
    assert_eq!(codes(&lab.refusal(&fleet("a: {clone: debian-13}"), &rebuilding()).await), ["in-snapshot"]);
}

#[tokio::test]
async fn a_data_disk_that_has_come_first_in_the_boot_order_is_not_replaced() {
    let lab = Lab::new().await;
    for source in [format!("image: '{IMAGE}'"), "clone: debian-13".to_owned()] {
        let wanted = |more: &str| fleet(&format!("a: {{{source}, vmid: 100, storage: local-lvm, scsi1: 9G, {more}}}"));
        lab.apply(&wanted("")).await;
        lab.on(100, "PUT /config", &[("boot", "order=scsi1;scsi0")]).await;
        for more in ["", "boot: [scsi0]"] {
            assert_eq!(codes(&lab.refusal(&wanted(more), &rebuilding()).await), ["cannot-rebuild"], "{source} {more}");
        }
        assert!(!lab.plan_for(&wanted("boot: [scsi1]"), &rebuilding()).await.has_errors());
    }
}

#[tokio::test]
async fn a_file_that_names_the_old_volume_is_rebuilt_twice() {
    let lab = Lab::new().await;
    let wanted = fleet(&format!("a: {{image: '{IMAGE}', vmid: 100, scsi0: 'local-lvm:vm-100-disk-0,size=8G'}}"));
    lab.apply(&wanted).await;
    for _ in 0..2 {
        let old = lab.sim.write_to(100, "scsi0");
        lab.achieve(&wanted, &rebuilding()).await;
        assert!(!is_kept(&lab, old));
    }
}

#[tokio::test]
async fn a_boot_disk_that_was_moved_in_between_is_not_taken_for_the_new_one() {
    let lab = Lab::new().await;
    let wanted = fleet("a: {clone: debian-13, vmid: 100, full: true}");
    lab.apply(&wanted).await;
    let old = lab.sim.write_to(100, "scsi0");
    lab.sim.fail_next_task("qmshutdown", "VM quit/powerdown failed - got timeout");
    lab.run(&lab.plan_for(&wanted, &rebuilding()).await).await;
    lab.on(100, "POST /move_disk", &[("disk", "scsi0"), ("storage", "local-lvm"), ("delete", "1")]).await;
    lab.achieve(&wanted, &rebuilding()).await;
    assert!(!is_kept(&lab, old));
}

#[tokio::test]
async fn no_guest_may_have_the_key_of_a_temporary_one() {
    let plan = Lab::new().await.refusal(&fleet("'a#rebuild': {name: keep}"), &Goal::apply()).await;
    assert_eq!(codes(&plan), ["reserved-key"]);
}
