//! Edits to a running guest that meet changes which an earlier run left pending.

use drover_engine::inventory::definitions;
use drover_plan::{Goal, Selector, Wanted};

use crate::lab::{Lab, changes, codes, fleet};

const VM: &str = "vmid: 100, storage: local-lvm";

fn restarting() -> Goal {
    let mut goal = Goal::apply();
    goal.restart = true;
    goal
}

async fn settle(lab: &Lab, wanted: &Wanted, goal: &Goal) {
    let report = lab.run(&lab.plan_for(wanted, goal).await).await;
    assert!(report.is_success(), "{report:#?}");
    let plan = lab.plan(wanted).await;
    assert!(!plan.differs(), "{:?}", changes(&plan));
}

#[tokio::test]
async fn a_volume_that_waits_to_be_detached_reaches_its_new_slot_in_the_run_that_stops_the_guest() {
    for (state, goal) in [("running", restarting()), ("stopped", Goal::apply())] {
        let lab = Lab::new().await;
        lab.apply(&fleet(&format!("a: {{{VM}, sata0: 8G}}"))).await;
        let data = lab.sim.write_to(100, "sata0");
        lab.apply(&fleet(&format!("a: {{{VM}, unset: [sata0]}}"))).await;
        settle(&lab, &fleet(&format!("a: {{{VM}, sata1: 'local-lvm:vm-100-disk-0', state: {state}}}")), &goal).await;
        assert_eq!(lab.sim.content_of(100, "sata1"), data);
    }
}

#[tokio::test]
async fn a_removal_is_called_off_before_the_guest_stops() {
    let lab = Lab::new().await;
    let wanted = |state| fleet(&format!("a: {{{VM}, hotplug: 0, sata0: 8G, net0: {{bridge: vmbr0}}, state: {state}}}"));
    lab.apply(&wanted("running")).await;
    let (data, card) = (lab.sim.write_to(100, "sata0"), lab.config(100).await.remove("net0"));
    lab.apply(&fleet(&format!("a: {{{VM}, unset: [sata0, net0]}}"))).await;
    settle(&lab, &wanted("stopped"), &Goal::apply()).await;
    assert_eq!((lab.sim.content_of(100, "sata0"), lab.config(100).await.remove("net0")), (data, card));
}

#[tokio::test]
async fn a_pending_boot_order_outlasts_a_new_disc_and_a_removed_device() {
    for edit in ["ide2: 'none,media=cdrom'", "unset: [sata2]"] {
        let lab = Lab::new().await;
        lab.apply(&fleet(&format!("a: {{{VM}, sata0: 1G, sata1: 1G, sata2: 1G, boot: [sata0, sata2]}}"))).await;
        lab.apply(&fleet(&format!("a: {{{VM}, boot: [sata1, sata0]}}"))).await;
        lab.apply(&fleet(&format!("a: {{{VM}, {edit}}}"))).await;
        assert_eq!(lab.config(100).await["boot"], "order=sata1;sata0", "{edit}");
    }
}

#[tokio::test]
async fn a_boot_order_is_shown_to_displace_bootdisk() {
    let lab = Lab::new().await;
    lab.apply(&fleet(&format!("a: {{{VM}, sata0: 1G, boot: c, bootdisk: sata0}}"))).await;
    let wanted = fleet(&format!("a: {{{VM}, boot: [sata0], bootdisk: sata0}}"));
    assert!(changes(&lab.plan(&wanted).await).contains(&"a bootdisk: sata0 -> - (Restart)".to_owned()));
    settle(&lab, &wanted, &restarting()).await;
}

#[tokio::test]
async fn a_device_that_is_removed_leaves_a_pending_boot_order() {
    let lab = Lab::new().await;
    lab.apply(&fleet(&format!("a: {{{VM}, sata0: 1G, sata1: 1G, boot: [sata0]}}"))).await;
    lab.apply(&fleet(&format!("a: {{{VM}, boot: [sata1, sata0]}}"))).await;
    lab.apply(&fleet(&format!("a: {{{VM}, unset: [sata1]}}"))).await;
    assert_eq!(lab.config(100).await["boot"], "order=sata0");
}

#[tokio::test]
async fn a_volume_that_waits_to_be_detached_is_not_taken_for_that_of_another_slot() {
    let lab = Lab::new().await;
    lab.apply(&fleet(&format!("a: {{{VM}, sata1: 1G}}"))).await;
    lab.apply(&fleet(&format!("a: {{{VM}, sata2: 1G, unset: [sata1]}}"))).await;
    for slots in ["sata2: $DISK", "sata0: $DISK, sata1: $DISK"] {
        let wanted = fleet(&format!("a: {{{VM}, {}}}", slots.replace("$DISK", "'local-lvm:vm-100-disk-0'")));
        assert_eq!(codes(&lab.refusal(&wanted, &Goal::apply()).await)[0], "slot-conflict", "{slots}");
    }
}

#[tokio::test]
async fn the_restart_for_a_move_also_lets_a_volume_be_freed() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {$CT, vmid: 100, mp0: {size: 1G, mp: /srv}}")).await;
    let data = lab.sim.write_to(100, "mp0").unwrap();
    let mut goal = Goal::apply();
    (goal.migrate, goal.delete_disks) = (true, true);
    settle(&lab, &fleet("a: {$CT, rootfs: {storage: shared}, unset: [mp0]}"), &goal).await;
    assert!(lab.sim.volumes().iter().all(|volume| volume.content != data));
}

#[tokio::test]
async fn a_pending_cloud_init_drive_can_be_edited() {
    let lab = Lab::new().await;
    lab.apply(&fleet(&format!("a: {{{VM}}}"))).await;
    lab.apply(&fleet(&format!("a: {{{VM}, ide2: cloudinit}}"))).await;
    settle(&lab, &fleet(&format!("a: {{{VM}, ide2: {{serial: seed}}}}")), &restarting()).await;
    assert!(lab.is_running(100).await);
}

#[tokio::test]
async fn a_definition_lacks_a_zero_that_waits_to_be_removed() {
    let lab = Lab::new().await;
    lab.apply(&fleet(&format!("a: {{{VM}, kvm: false}}"))).await;
    lab.apply(&fleet(&format!("a: {{{VM}, unset: [kvm]}}"))).await;
    let (_, definition) = definitions(lab.engine.client(), &[Selector::new("100")]).await.unwrap().remove(0);
    assert_eq!(definition.unwrap().options.get("kvm"), None);
}

#[tokio::test]
async fn a_disk_whose_removal_is_called_off_moves_in_the_same_run() {
    let lab = Lab::new().await;
    lab.apply(&fleet(&format!("a: {{{VM}, sata0: 1G}}"))).await;
    let data = lab.sim.write_to(100, "sata0");
    lab.apply(&fleet(&format!("a: {{{VM}, unset: [sata0]}}"))).await;
    let mut goal = Goal::apply();
    goal.migrate = true;
    assert_eq!(codes(&lab.plan(&fleet(&format!("a: {{{VM}, sata0: 1G}}"))).await), ["not-bootable"]);
    settle(&lab, &fleet(&format!("a: {{{VM}, sata0: {{storage: shared}}, boot: [sata0]}}")), &goal).await;
    assert_eq!(lab.sim.content_of(100, "sata0"), data);
}

#[tokio::test]
async fn a_machine_that_is_unset_stays_so_when_the_vm_becomes_a_windows_one() {
    let lab = Lab::new().await;
    lab.apply(&fleet(&format!("a: {{{VM}}}"))).await;
    lab.apply(&fleet(&format!("a: {{{VM}, ostype: win11, unset: [machine]}}"))).await;
    assert_eq!(lab.config(100).await.get("machine"), None);
}
