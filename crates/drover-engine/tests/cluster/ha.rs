//! Guests under the HA manager, with groups on release 8 and rules on 9.

use drover_plan::Goal;
use drover_sim::Release;
use serde_json::Value;

use crate::lab::{Lab, OSTEMPLATE, changes, codes, fleet, with_leave};

/// Not instant, so that the HA manager's round comes after the task that asks for it has ended.
async fn unhurried(release: Release) -> Lab {
    Lab::with(None, |settings| (settings.release, settings.time_scale) = (release, 0.003)).await
}

async fn column(lab: &Lab, list: &str, field: &str) -> Vec<String> {
    let rows = lab.call(&format!("GET /cluster/ha/{list}"), &[]).await;
    let text = |row: &Value| row[field].as_str().map_or_else(|| row[field].to_string(), str::to_owned);
    rows.as_array().unwrap().iter().map(text).collect()
}

#[tokio::test]
async fn joining_and_leaving_ha_changes_no_power_state() {
    for release in [Release::V8, Release::V9] {
        let lab = unhurried(release).await;
        lab.apply(&fleet("a: {vmid: 100}\nb: {$CT, vmid: 101, state: stopped}")).await;
        lab.apply(&fleet("a: {ha: true}\nb: {ha: {max_restart: 3}}")).await;
        assert_eq!(column(&lab, "resources", "state").await, ["stopped", "started"]);
        lab.apply(&fleet("a: {ha: false}\nb: {ha: {max_restart: 2}}")).await;
        assert_eq!(column(&lab, "resources", "max_restart").await, ["2"]);
        lab.apply(&fleet("a: {cores: 1}\nb: {unset: [ha]}")).await;
        assert!(column(&lab, "resources", "sid").await.is_empty());
        assert!(lab.is_running(100).await && !lab.is_running(101).await);
    }
}

#[tokio::test]
async fn c21_a_guest_that_ha_moved_is_changed_where_it_is() {
    for release in [Release::V8, Release::V9] {
        let lab = unhurried(release).await;
        let wanted = |node, memory| {
            fleet(&format!("a: {{clone: debian-13, vmid: 100, ha: true, node: {node}, memory: {memory}}}"))
        };
        lab.apply(&wanted("pve1", "1G")).await;
        lab.achieve(&wanted("pve2", "1G"), &with_leave("migrate")).await;
        assert!(lab.row(100).await["node"] == "pve2" && lab.is_running(100).await);

        let (plan, _) = lab.achieve(&wanted("pve1", "2G"), &Goal::apply()).await;
        assert_eq!(codes(&plan), ["other-node"]);
        assert!(matches!(lab.writes().as_slice(), [only] if only.path == "/nodes/pve2/qemu/100/config"));
        lab.achieve(&wanted("pve1", "2G"), &with_leave("migrate restart")).await;
        assert!(lab.row(100).await["node"] == "pve1" && lab.is_running(100).await);
        assert!(!lab.plan(&wanted("pve1", "2G")).await.differs());
    }
}

#[tokio::test]
async fn nodes_that_would_move_a_guest_need_leave() {
    for (release, list) in [(Release::V8, "groups"), (Release::V9, "rules")] {
        let lab = unhurried(release).await;
        let container = format!("ostemplate: '{OSTEMPLATE}', storage: shared, vmid: 100");
        let wanted = |nodes| fleet(&format!("a: {{{container}, ha: {{nodes: {nodes}, strict: true}}}}"));
        lab.apply(&wanted("['pve2:2', pve3]")).await;
        assert_eq!(lab.row(100).await["node"], "pve2");
        assert_eq!(column(&lab, list, "nodes").await, ["pve2:2,pve3"]);

        let (plan, _) = lab.achieve(&wanted("[pve1]"), &Goal::apply()).await;
        assert_eq!((codes(&plan), lab.writes()), (vec!["other-node"], vec![]));
        lab.achieve(&wanted("[pve1]"), &with_leave("migrate")).await;
        assert!(lab.row(100).await["node"] == "pve1" && lab.is_running(100).await);
        assert!(column(&lab, list, "nodes").await.contains(&"pve1".to_owned()));
    }
}

#[tokio::test]
async fn a_spread_group_under_ha_gets_one_rule() {
    let lab = unhurried(Release::V9).await;
    let member = |vmid: u32, more: &str| format!("a{vmid}: {{vmid: {vmid}, ha: true, {more}}}\n");
    let [first, second, third] = [100, 101, 102].map(|vmid| member(vmid, "spread: g"));
    lab.apply(&fleet(&first)).await;
    assert!(column(&lab, "rules", "rule").await.is_empty());
    let all = fleet(&format!("{first}{second}{third}"));
    lab.apply(&all).await;
    assert_eq!(column(&lab, "rules", "resources").await, ["vm:100,vm:101,vm:102"]);
    assert_eq!(column(&lab, "rules", "affinity").await, ["negative"]);

    let (plan, _) =
        lab.achieve(&fleet(&format!("{first}{second}{}", member(102, "unset: [spread]"))), &Goal::apply()).await;
    assert_eq!(changes(&plan).len(), 1);
    assert_eq!(column(&lab, "rules", "resources").await, ["vm:100,vm:101"]);
    assert!(lab.run(&lab.plan_for(&all, &Goal::destroy()).await).await.is_success());
    assert!(column(&lab, "rules", "rule").await.is_empty());
}

#[tokio::test]
async fn a_rule_of_someone_elses_is_left_alone() {
    let lab = Lab::of(Release::V9).await;
    lab.apply(&fleet("a: {vmid: 100, node: pve1, ha: true}")).await;
    let rule = [("rule", "theirs"), ("type", "node-affinity"), ("resources", "vm:100"), ("nodes", "pve1")];
    lab.call("POST /cluster/ha/rules", &rule).await;
    lab.assert_settled(&fleet("a: {ha: {nodes: [pve1]}}")).await;
    assert_eq!(
        codes(&lab.refusal(&fleet("a: {ha: {nodes: [pve1, pve2]}}"), &Goal::apply()).await),
        ["ha-rule-conflict"]
    );
}

#[tokio::test]
async fn turning_failback_on_needs_leave_if_it_would_move_the_guest() {
    let lab = unhurried(Release::V9).await;
    let wanted = |more: &str, failback| {
        fleet(&format!("a: {{vmid: 100, {more} ha: {{nodes: ['pve1:2', pve2], failback: {failback}}}}}"))
    };
    lab.apply(&wanted("", false)).await;
    lab.achieve(&wanted("node: pve2,", false), &with_leave("migrate")).await;
    let (plan, _) = lab.achieve(&wanted("", true), &Goal::apply()).await;
    assert_eq!((codes(&plan), lab.writes()), (vec!["other-node"], vec![]));
}

#[tokio::test]
async fn a_node_that_ha_would_not_keep_the_guest_on_is_refused() {
    for release in [Release::V8, Release::V9] {
        let lab = Lab::of(release).await;
        lab.apply(&fleet("a: {ha: {nodes: [pve1]}}")).await;
        for guest in ["a: {node: pve2, ha: {nodes: [pve1]}}", "a: {node: pve2}"] {
            assert_eq!(codes(&lab.refusal(&fleet(guest), &with_leave("migrate")).await), ["no-node"], "{guest}");
        }
    }
}

#[tokio::test]
async fn members_of_a_group_make_room_for_each_other_and_for_a_stray() {
    let lab = unhurried(Release::V9).await;
    let on = |a: &str, b: &str| {
        fleet(&format!("a: {{vmid: 100, ha: true, spread: g, node: {a}}}\nb: {{ha: true, spread: g, node: {b}}}"))
    };
    lab.apply(&on("pve1", "pve2")).await;
    assert_eq!(codes(&lab.refusal(&on("pve2", "pve1"), &with_leave("migrate")).await), ["after-cycle"]);
    lab.achieve(&on("pve2", "pve3"), &with_leave("migrate")).await;
    assert_eq!(lab.row(100).await["node"], "pve2");
    let instead = fleet("a: {ha: true, spread: g}\nc: {ha: true, spread: g, node: [pve3]}");
    assert_eq!(codes(&lab.refusal(&instead, &Goal::apply()).await), ["no-node"]);
}

#[tokio::test]
async fn ranked_nodes_and_spread_are_refused_as_proxmox_would() {
    let lab = Lab::of(Release::V9).await;
    let ranked = "ha: {nodes: ['pve1:2', 'pve2:2', pve3]}";
    assert_eq!(
        codes(&lab.refusal(&fleet(&format!("a(1..2): {{spread: g, {ranked}}}")), &Goal::apply()).await),
        ["ha-rule-conflict"]
    );
    lab.apply(&fleet(&format!("a(1..2): {{vmid: '10{{{{ index }}}}', {ranked}}}"))).await;
    let rule =
        [("rule", "apart"), ("type", "resource-affinity"), ("affinity", "negative"), ("resources", "vm:101,vm:102")];
    let refusal = lab.sim.call("POST", "/cluster/ha/rules", &rule).await.unwrap_err();
    assert!(format!("{refusal:?}").contains("multiple priorities"));
}
