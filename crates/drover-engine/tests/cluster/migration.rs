//! Guests on another node than is wanted, and nodes that are down.

use drover_engine::Outcome::{Blocked, Created, Updated};
use drover_plan::Goal;

use crate::lab::{Lab, changes, codes, fleet, outcomes, with_leave};

async fn node_of(lab: &Lab, vmid: u32) -> String {
    lab.row(vmid).await["node"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_vm_moves_live_and_a_container_with_one_restart() {
    for (base, slot, switch) in
        [("storage: local-lvm, scsi0: 1G, ciuser: ops", "scsi0", "online"), ("$CT", "rootfs", "restart")]
    {
        let lab = Lab::new().await;
        let on = |node: &str| fleet(&format!("a: {{{base}, vmid: 100, node: {node}}}"));
        lab.apply(&on("pve1")).await;
        let data = lab.sim.write_to(100, slot);
        let (plan, report) = lab.achieve(&on("pve2"), &with_leave("migrate")).await;
        assert_eq!((plan.guests[0].restarts, report.guests[0].node.as_deref()), (switch == "restart", Some("pve2")));
        let beyond_mark: Vec<_> =
            lab.writes().into_iter().filter(|it| !it.params.contains_key("description")).collect();
        assert!(matches!(&*beyond_mark, [only] if only.params.contains_key(switch)), "{beyond_mark:#?}");
        assert!(lab.is_running(100).await && lab.sim.content_of(100, slot) == data);
        lab.assert_no_orphans().await;
    }
}

#[tokio::test]
async fn a_container_that_needs_a_restart_anyway_moves_while_it_is_down() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {$CT, vmid: 100, node: pve1}")).await;
    lab.achieve(&fleet("a: {node: pve2, features: nesting=1}"), &with_leave("migrate restart")).await;
    let power: Vec<_> = lab.verbs().into_iter().filter(|verb| verb.starts_with("POST")).collect();
    assert_eq!(power, ["POST shutdown", "POST migrate", "POST start"]);
    assert!(lab.writes().iter().all(|write| !write.params.contains_key("restart")));
}

#[tokio::test]
async fn disks_go_straight_to_the_storage_that_they_name() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("scsi0", "local-lvm:1")]).await;
    let (plan, _) = lab.achieve(&fleet("a: {node: pve3, scsi0: {storage: shared}}"), &with_leave("migrate")).await;
    assert_eq!(changes(&plan), ["a node: pve1 -> pve3 (Live)", "a scsi0.storage: local-lvm -> shared (Live)"]);
    assert_eq!(lab.verbs(), ["POST migrate"]);
}

#[tokio::test]
async fn what_ties_a_guest_to_its_node_is_named_before_any_write() {
    let lab = Lab::new().await;
    lab.marked_vm("gpu", 100, &[]).await;
    lab.on(100, "POST /status/stop", &[]).await;
    lab.on(100, "PUT /config", &[("usb0", "mapping=zigbee")]).await;
    lab.marked_vm("disk", 101, &[("scsi1", "/dev/disk/by-id/A")]).await;
    lab.apply(&fleet("bind: {$CT, vmid: 102, node: pve1, state: stopped}")).await;
    lab.on(102, "PUT /config", &[("mp0", "/srv,mp=/srv")]).await;
    for (key, code) in [("gpu", "unknown-mapping"), ("disk", "cannot-migrate"), ("bind", "cannot-migrate")] {
        let plan = lab.refusal(&fleet(&format!("{key}: {{node: pve2}}")), &with_leave("migrate")).await;
        assert_eq!(codes(&plan), [code], "{key}");
    }
    lab.achieve(&fleet("gpu: {node: pve2, unset: [usb0]}"), &with_leave("migrate")).await;
    assert_eq!(node_of(&lab, 100).await, "pve2");
}

#[tokio::test]
async fn a_local_seed_is_made_anew_on_the_other_node() {
    let scene = "format: 1\nstorages:\n- {id: local, type: dir, content: [iso, images]}";
    let lab = Lab::with(Some(scene), |_| ()).await;
    let on = |node| {
        fleet(&format!("a: {{vmid: 100, scsi0: 1G, node: {node}, user_data: \"#cloud-config\\nruncmd: [date]\"}}"))
    };
    lab.apply(&on("pve1")).await;
    let before = lab.config(100).await;
    lab.achieve(&on("pve2"), &with_leave("migrate")).await;
    let seeds: Vec<_> =
        lab.sim.volumes().into_iter().filter(|it| it.volid.contains("seed")).map(|it| it.node).collect();
    assert_eq!(seeds, [Some("pve2".to_owned())]);
    let after = lab.config(100).await;
    assert_eq!(
        [&after["ide2"], &after["boot"], &after["description"]],
        [&before["ide2"], &before["boot"], &before["description"]]
    );
}

#[tokio::test]
async fn the_members_of_a_group_get_a_node_each() {
    let lab = Lab::new().await;
    let vmids =
        lab.apply(&fleet("a: {spread: g}\nb: {spread: g, node: [pve1, pve2]}\nc: {spread: g, node: pve1}")).await;
    let mut nodes = Vec::new();
    for vmid in vmids {
        nodes.push(node_of(&lab, vmid).await);
    }
    assert_eq!(nodes, ["pve3", "pve2", "pve1"]);
    assert_eq!(codes(&lab.refusal(&fleet("d(1..4): {spread: h}"), &Goal::apply()).await), ["no-node"]);
}

#[tokio::test]
async fn members_that_share_a_node_part_only_with_leave() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {vmid: 100, node: pve1}\nb: {vmid: 101, node: pve1}")).await;
    let wanted = fleet("a: {spread: g}\nb: {spread: g}");
    assert_eq!(codes(&lab.achieve(&wanted, &Goal::apply()).await.0), ["other-node"]);
    lab.achieve(&wanted, &with_leave("migrate")).await;
    assert_eq!(lab.verbs(), ["POST migrate"]);
    assert_ne!(node_of(&lab, 100).await, node_of(&lab, 101).await);
}

#[tokio::test]
async fn c24_a_node_that_is_down_blocks_only_its_own_guests() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {node: pve3}\nb: {node: pve1}")).await;
    lab.sim.set_node_online("pve3", false);
    let report = lab.run(&lab.plan(&fleet("a: {onboot: 1}\nb: {onboot: 1}\nc: {cores: 1}")).await).await;
    assert_eq!(outcomes(&report), [Blocked, Updated, Created]);
    assert!(report.guests[0].reason.as_ref().unwrap().contains("pve3 cannot be reached"));
    assert_eq!(lab.vmids().await.len(), 3);

    let plan = lab.plan_for(&fleet("b: {node: pve3}"), &with_leave("migrate")).await;
    assert_eq!((codes(&plan), plan.has_work(), plan.differs()), (vec!["other-node"], false, true));
}

#[tokio::test]
async fn a_run_waits_for_the_migration_that_an_earlier_one_began() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {$CT, vmid: 100, node: pve1}")).await;
    let (wanted, goal, held) =
        (fleet("a: {node: pve2, onboot: 1}"), with_leave("migrate"), lab.sim.hold_next_task("vzmigrate"));
    let first = lab.plan_for(&wanted, &goal).await;
    tokio::select! {
        report = lab.run(&first) => panic!("{report:#?}"),
        () = held.reached() => {}
    }
    let second = lab.plan_for(&wanted, &goal).await;
    let release = async {
        lab.event("locked (migrate)").await;
        held.release();
    };
    let (report, ()) = tokio::join!(lab.run(&second), release);
    assert_eq!(outcomes(&report), [Updated], "{report:#?}");
    lab.assert_settled(&wanted).await;
}

#[tokio::test]
async fn a_snapshot_on_local_storage_and_a_containers_device_are_foreseen() {
    let lab = Lab::new().await;
    lab.apply(&fleet(
        "vm: {vmid: 100, node: pve1, scsi0: 'local-lvm:1'}\nct(1..2): {$CT, vmid: '10{{ index }}', node: pve1}",
    ))
    .await;
    for vmid in [100, 101] {
        lab.on(vmid, "POST /snapshot", &[("snapname", "before")]).await;
    }
    lab.on(102, "PUT /config", &[("dev0", "/dev/ttyUSB0")]).await;
    for key in ["vm", "ct1", "ct2"] {
        let plan = lab.refusal(&fleet(&format!("{key}: {{node: pve2}}")), &with_leave("migrate")).await;
        assert_eq!(codes(&plan), ["cannot-migrate"], "{key}");
    }
}

#[tokio::test]
async fn names_that_a_move_gives_to_other_volumes_are_no_error() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[]).await;
    for write in [
        ("scsi0", "local-lvm:1"),
        ("scsi1", "local-lvm:2"),
        ("scsi2", "local-lvm:3"),
        ("delete", "scsi0"),
        ("delete", "unused0"),
    ] {
        lab.on(100, "PUT /config", &[write]).await;
    }
    let data = ["scsi1", "scsi2"].map(|slot| lab.sim.write_to(100, slot));
    let wanted =
        fleet("a: {node: pve2, scsi1: 'local-lvm:vm-100-disk-1,size=2G', scsi2: 'local-lvm:vm-100-disk-2,size=3G'}");
    lab.achieve(&wanted, &with_leave("migrate")).await;
    assert_eq!(codes(&lab.plan(&wanted).await), ["stale-volume-name"]);
    assert_eq!(["scsi1", "scsi2"].map(|slot| lab.sim.content_of(100, slot)), data);
}
