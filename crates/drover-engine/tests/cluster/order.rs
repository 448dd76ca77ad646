//! `after`, selections, and guests side by side.

use drover_engine::Outcome::{Blocked, Created, Failed, Skipped, Unchanged, Updated};
use drover_plan::Goal;

use crate::lab::{Lab, codes, fleet, outcomes, selecting};

fn position(lab: &Lab, event: &str) -> usize {
    lab.events().iter().position(|it| it.starts_with(event)).unwrap_or_else(|| panic!("{event}: {:#?}", lab.events()))
}

#[tokio::test]
async fn only_dependants_wait_and_they_are_destroyed_first() {
    let lab = Lab::new().await;
    let wanted = fleet("web: {after: 'd*'}\ndb: {$CT}\nother: {cores: 1}");
    let (plan, held) = (lab.plan(&wanted).await, lab.sim.hold_next_task("vzstart"));
    let (report, ()) = tokio::join!(lab.run(&plan), async {
        lab.event("other: created").await;
        held.release();
    });
    assert_eq!(outcomes(&report), [Created; 3]);
    assert!(position(&lab, "db: created") < position(&lab, "web: creating"));

    assert!(lab.run(&lab.plan_for(&wanted, &Goal::destroy()).await).await.is_success());
    assert!(position(&lab, "web: destroyed") < position(&lab, "db: shutting down"));
}

#[tokio::test]
async fn a_failure_stops_its_dependants_and_no_other() {
    let lab = Lab::new().await;
    lab.apply(&fleet("b: {cores: 1}")).await;
    let wanted = fleet("a: {$CT}\nb: {after: a}\nc: {after: b}\nd: {cores: 1}");
    lab.sim.fail_next_task("vzcreate", "no space left on device");
    let report = lab.run(&lab.plan(&wanted).await).await;
    assert_eq!(outcomes(&report), [Failed, Unchanged, Skipped, Created]);
    assert_eq!(report.guests.iter().map(|guest| guest.exists.unwrap()).collect::<Vec<_>>(), [false, true, false, true]);
    assert_eq!(report.guests[2].reason.as_deref(), Some("it waits for `a`, which is not done"));
}

#[tokio::test]
async fn a_node_that_is_down_blocks_its_guest_which_is_not_made_again() {
    let lab = Lab::new().await;
    let vmids = lab.apply(&fleet("a: {node: pve3}\nb: {node: pve1}")).await;
    lab.sim.set_node_online("pve3", false);
    let report = lab.run(&lab.plan(&fleet("a: {cores: 1}\nb: {onboot: 1}\nc: {after: a}\nd: {cores: 1}")).await).await;
    assert_eq!(outcomes(&report), [Blocked, Updated, Skipped, Created]);
    assert_eq!(report.guests[0].vmid, Some(vmids[0]));
    assert_eq!(lab.vmids().await.len(), 3);
}

#[tokio::test]
async fn a_selection_covers_what_it_names_and_changes_no_id() {
    let lab = Lab::new().await;
    let wanted = fleet("db: {vmid: 300, name: sql}\nweb-(1..2): {after: db, tags: front}");
    let all = lab.plan(&wanted).await;
    for (selector, keys) in
        [("300", "db"), ("sql", "db"), ("web-*", "web-1 web-2"), ("tag:front", "web-1 web-2"), ("web-2", "web-2")]
    {
        let plan = lab.plan_for(&wanted, &selecting(Goal::apply(), &[selector])).await;
        assert_eq!(plan.guests.iter().map(|guest| guest.key.as_str()).collect::<Vec<_>>().join(" "), keys);
        assert!(
            plan.guests.iter().all(|guest| all.guests.iter().any(|it| it.key == guest.key && it.vmid == guest.vmid))
        );
        assert_eq!(codes(&plan) == ["after-unselected"], keys != "db");
    }
    assert_eq!(codes(&lab.refusal(&wanted, &selecting(Goal::apply(), &["web"])).await), ["no-such-guest"]);
    let twins = fleet("a: {name: test}\nb: {name: test}");
    assert_eq!(codes(&lab.refusal(&twins, &selecting(Goal::apply(), &["test"])).await), ["ambiguous-guest"]);
}

#[test]
fn a_cycle_is_named_and_a_glob_spares_its_own_guest() {
    let problems = drover_plan::check(&fleet("a: {after: b}\nb: {after: c}\nc: {after: a}"));
    assert_eq!(problems[0].labels[0].text, "a after b after c after a");
    assert_eq!(drover_plan::check(&fleet("a: {after: '*'}\nb: {cores: 1}")), []);
    for cyclic in ["a: {after: a}", "a(1..3): {after: 'a*'}"] {
        assert_eq!(drover_plan::check(&fleet(cyclic))[0].code, "after-cycle", "{cyclic}");
    }
}
