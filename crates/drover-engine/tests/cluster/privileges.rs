//! The rights that a plan lists are enough, and the lack of any one of them is told before a write.

use drover_engine::Engine;
use drover_plan::{Goal, Grant, Plan, Severity, Wanted};
use drover_sim::Release;

use crate::lab::{IMAGE, Lab, OSTEMPLATE, codes, fleet, fleet_with, selecting, with_leave};

const VM: &str = "a: {clone: debian-13, vmid: 100, node: pve1, storage: local-lvm, scsi1: 1G}";
const CONTAINER: &str = "a: {$CT, vmid: 100, node: pve1, mp0: {size: 1G, mp: /a}, net0: {bridge: vmbr0}}";
const SEED: &str = "user_data: {runcmd: [date]}";

/// What is there, what is wanted, and the goal.
fn stories() -> Vec<(Option<Wanted>, Wanted, Goal)> {
    let new = |guests: &str| (None, fleet(guests), Goal::apply());
    let edit = |before: &str, after: &str, leave: &str| (Some(fleet(before)), fleet(after), with_leave(leave));
    let on = |guest: &str, goal: Goal| (Some(fleet(guest)), fleet(guest), goal);
    let seeded = format!("a: {{vmid: 100, node: pve1, scsi0: 'local-lvm:1', {SEED}}}");
    let download = "images: {i: {url: 'https://example.org/i.qcow2', storage: local}}";
    vec![
        new(VM),
        new(CONTAINER),
        new("a: {clone: debian-13, node: pve2, storage: local-lvm, pool: team, ha: true, ciuser: ops, cores: 2}"),
        new("a: {node: pve2, memory: 1G, startup: order=1, hostpci0: {mapping: gpu}, net0: {bridge: vmbr1, tag: 7}}"),
        new("a: {node: pve1, state: stopped, net0: {bridge: vmbr0, trunks: 10-99}, virtiofs0: media, ide2: none}"),
        new("a: {$CT, node: pve1, unprivileged: false, swap: 0, cores: 1}\nb: {$CT, node: pve1, features: nesting=1}"),
        new(&format!(
            "t: {{image: '{IMAGE}', storage: local-lvm, node: pve1, template: true}}\na: {{clone: t, node: pve3}}"
        )),
        new(&seeded),
        new("a: {clone: debian-13, node: pve1, agent: true, wait: address}"),
        (None, fleet_with(download, "a: {image: i, storage: local-lvm, node: pve1, ciuser: ops}"), Goal::apply()),
        edit(VM, "a: {cores: 2}", ""),
        edit(VM, "a: {cores: 2, net0: {bridge: vmbr1}, scsi0: {size: 9G}}", "restart"),
        edit(VM, "a: {unset: [scsi1], pool: team}", "delete-disks"),
        edit(VM, "a: {node: pve2}", "migrate"),
        edit(VM, "a: {scsi1: {storage: shared}, ide0: none}", "migrate"),
        edit(VM, "a: {template: true}", ""),
        edit(VM, &format!("a: {{{SEED}}}"), ""),
        edit(&seeded, &seeded.replace("date", "uptime"), ""),
        edit(CONTAINER, "a: {node: pve2, unset: [mp0]}", "migrate restart delete-disks"),
        edit(CONTAINER, "b: {renamed_from: a, state: stopped}", ""),
        on(VM, selecting(Goal::rebuild(), &["a"])),
        on(CONTAINER, selecting(Goal::rebuild(), &["a"])),
        on(&seeded, Goal::destroy()),
    ]
}

/// Gives the limited user exactly these rights, with a role for each path.
async fn set_roles(lab: &Lab, grants: &[Grant], without: Option<(&str, &str)>) {
    for (number, grant) in grants.iter().enumerate() {
        let held = grant.privileges.iter().copied().filter(|privilege| without != Some((&grant.path, privilege)));
        lab.call(&format!("PUT /access/roles/r{number}"), &[("privs", &held.collect::<Vec<_>>().join(","))]).await;
    }
}

async fn limit(lab: &mut Lab, admin: &Engine, wanted: &Wanted, goal: &Goal) -> Vec<Grant> {
    let mut listing = goal.clone();
    listing.lists_privileges = true;
    let privileges = admin.plan(wanted, &listing).await.unwrap().privileges.unwrap();
    assert_eq!(privileges.root_only, [""; 0]);
    lab.limit_to(&[]).await;
    for (number, grant) in privileges.grants.iter().enumerate() {
        let (role, propagates) = (format!("r{number}"), if grant.propagates { "1" } else { "0" });
        lab.call("POST /access/roles", &[("roleid", &role)]).await;
        let entry = [("path", grant.path.as_str()), ("roles", &role), ("users", "ops@pve"), ("propagate", propagates)];
        lab.call("PUT /access/acl", &entry).await;
    }
    privileges.grants
}

fn warns_of(plan: &Plan, privilege: &str) -> bool {
    let mut warnings = plan.diagnostics.iter().filter(|it| it.severity == Severity::Warning);
    warnings.any(|it| it.summary.contains(privilege) || it.help.as_ref().is_some_and(|help| help.contains(privilege)))
}

async fn prove(release: Release) {
    let mut drops = 0;
    for (number, (before, wanted, goal)) in stories().into_iter().enumerate() {
        let mut lab = Lab::of(release).await;
        if let Some(before) = &before {
            lab.apply(before).await;
        }
        let admin = lab.engine.clone();
        let grants = limit(&mut lab, &admin, &wanted, &goal).await;
        for (path, privilege) in
            grants.iter().flat_map(|it| it.privileges.iter().map(|privilege| (&it.path, *privilege)))
        {
            set_roles(&lab, &grants, Some((path, privilege))).await;
            let plan = lab.plan_for(&wanted, &goal).await;
            let is_caught = plan.has_errors() || !plan.has_work() || warns_of(&plan, privilege);
            assert!(is_caught, "story {number} does without {privilege} on {path}: {grants:#?}");
            drops += 1;
        }
        set_roles(&lab, &grants, None).await;
        lab.sim.record_requests();
        let plan = lab.plan_for(&wanted, &goal).await;
        let is_unhindered = !plan.has_errors() && !codes(&plan).contains(&"forbidden");
        assert!(is_unhindered && plan.has_work(), "story {number}: {:#?} {grants:#?}", plan.diagnostics);
        let report = lab.run(&plan).await;
        let refused: Vec<_> = lab.writes().into_iter().filter(|write| write.status != 200).collect();
        assert!(report.is_success() && refused.is_empty(), "story {number}: {report:#?} {refused:#?}");
        assert!(goal.destroys() || !admin.plan(&wanted, &Goal::apply()).await.unwrap().has_work(), "story {number}");
    }
    assert!(drops > 150, "{drops}");
}

#[tokio::test]
async fn the_listed_rights_are_exact_on_release_8() {
    prove(Release::V8).await;
}

#[tokio::test]
async fn the_listed_rights_are_exact_on_release_9() {
    prove(Release::V9).await;
}

#[tokio::test]
async fn c19_what_only_root_may_set_is_named_and_leaves_no_guest() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {$CT, features: nesting=1}")).await;
    let plan = lab.refusal(&fleet("b: {$CT, node: pve1, mp0: '/srv/share,mp=/share'}"), &Goal::apply()).await;
    assert_eq!(plan.diagnostics[0].summary, "`mp0`, a path of the node, needs root@pam with a password");
    assert_eq!(lab.vmids().await.len(), 1);
}

#[tokio::test]
async fn what_a_login_may_not_see_is_not_called_missing() {
    let mut lab = Lab::new().await;
    lab.limit_to(&[("/vms/100", "PVEVMAdmin"), ("/storage/shared", "PVEDatastoreUser")]).await;
    let container = format!("ostemplate: '{OSTEMPLATE}', storage: shared");
    for options in
        ["scsi0: 'local-lvm:1'", "net0: {bridge: vmbr0}", "clone: debian-13", "usb0: {mapping: zigbee}", &container]
    {
        let plan = lab.refusal(&fleet(&format!("a: {{vmid: 100, {options}}}")), &Goal::apply()).await;
        assert!(codes(&plan).iter().all(|code| ["hidden", "forbidden"].contains(code)), "{:#?}", plan.diagnostics);
    }
}

#[tokio::test]
async fn a_vnets_zone_is_found_with_or_without_the_right_to_list_it() {
    for role in ["PVESDNUser", "Use"] {
        let mut lab = Lab::with(
            Some("format: 1\nvnets: [{name: dmz, zone: edge}]\nroles: [{id: Use, privileges: [SDN.Use]}]"),
            |_| (),
        )
        .await;
        let (wanted, mut goal) = (fleet("a: {vmid: 100, net0: {bridge: dmz}}"), Goal::apply());
        goal.lists_privileges = true;
        assert_eq!(lab.plan_for(&wanted, &goal).await.privileges.unwrap().grants[0].path, "/sdn/zones/edge/dmz");
        lab.limit_to(&[("/vms", "PVEVMAdmin"), ("/sdn/zones/edge", role)]).await;
        lab.apply(&wanted).await;
    }
}
