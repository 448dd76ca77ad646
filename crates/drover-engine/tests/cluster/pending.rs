//! Edits to a running guest that meet changes which an earlier run left pending.

use drover_plan::{Goal, Wanted};

use crate::lab::{Lab, changes, fleet};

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
