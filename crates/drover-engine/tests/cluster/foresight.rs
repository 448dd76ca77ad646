//! Faults that Proxmox would find late, or not at all.

use drover_plan::{Goal, Plan, Severity};

use crate::lab::{Lab, codes, fleet, selecting};

const STORAGES: &str = "format: 1\nstorages:\n- {id: thick, type: lvm, content: [images], size: 100G}\n\
                        - {id: thin, type: lvmthin, content: [images], size: 100G}";

fn findings(plan: &Plan) -> Vec<(&'static str, bool)> {
    plan.diagnostics.iter().map(|it| (it.code, it.severity == Severity::Error)).collect()
}

#[tokio::test]
async fn room_is_counted_over_the_whole_plan_and_steers_placement() {
    let lab = Lab::with(Some(STORAGES), |_| ()).await;
    let plan = lab.refusal(&fleet("a(1..2): {node: pve1, scsi0: 'thick:60'}"), &Goal::apply()).await;
    assert_eq!((codes(&plan), plan.diagnostics[0].guests.clone()), (vec!["no-space"], vec!["a2".to_owned()]));
    lab.apply(&fleet("big: {node: pve3, memory: 64G}\na(1..3): {scsi0: 'thick:60'}")).await;
    assert_eq!(codes(&lab.refusal(&fleet("a1: {scsi0: {size: 101G}}"), &Goal::apply()).await), ["no-space"]);
    lab.apply(&fleet("a1: {scsi0: {size: 100G}}")).await;
    let (plan, _) = lab.achieve(&fleet("b(1..3): {node: pve1, scsi0: 'thin:60'}"), &Goal::apply()).await;
    assert_eq!(findings(&plan), [("overcommitted", false)]);
}

#[tokio::test]
async fn an_address_is_refused_only_where_it_is_sure_to_clash() {
    let lab = Lab::new().await;
    let card = |more: &str| format!("net0: {{bridge: vmbr0{more}}}, ipconfig0: ip=192.0.2.5/24, storage: shared");
    for (first, second, expected) in [
        (card(""), card(""), vec![("address-twice", true)]),
        (card(""), "$CT, net0: 'bridge=vmbr0,ip=192.0.2.5/16'".to_owned(), vec![("address-twice", true)]),
        (card(""), card(", tag: 7"), vec![]),
        (card(""), card(", link_down: 1"), vec![]),
        (card(""), card("") + ", state: stopped", vec![("address-twice", false)]),
        (card("") + ", node: pve1", card("") + ", node: pve2", vec![("address-twice", false)]),
        (
            "net0: 'virtio=bc:24:11:00:00:0a'".to_owned(),
            "net1: 'e1000=BC:24:11:00:00:0A'".to_owned(),
            vec![("address-twice", true)],
        ),
    ] {
        assert_eq!(
            findings(&lab.plan(&fleet(&format!("a: {{{first}}}\nb: {{{second}}}"))).await),
            expected,
            "{second}"
        );
    }
}

#[tokio::test]
async fn a_clash_that_is_there_already_or_with_a_stranger_is_a_warning() {
    let lab = Lab::new().await;
    let card = "virtio=BC:24:11:00:00:0A,bridge=vmbr0";
    lab.marked_vm("a", 100, &[("net0", card)]).await;
    assert_eq!(findings(&lab.plan(&fleet(&format!("b: {{net0: '{card}'}}"))).await), [("address-taken", false)]);
    lab.marked_vm("b", 101, &[("net0", card)]).await;
    let both = fleet(&format!("a: {{net0: '{card}'}}\nb: {{net0: '{card}', cores: 2}}"));
    assert_eq!(findings(&lab.plan(&both).await), [("address-twice", false)]);
}

#[tokio::test]
async fn a_gateway_outside_its_subnet_is_a_warning() {
    let lab = Lab::new().await;
    for (config, is_stray) in [
        ("ip=192.0.2.5/24,gw=192.0.3.1", true),
        ("ip=192.0.2.5/24,gw=192.0.2.5", true),
        ("ip6=2001:db8::5/64,gw6=2001:db8:1::1", true),
        ("ip=dhcp,gw=192.0.2.1", true),
        ("ip=192.0.2.5/23,gw=192.0.3.1", false),
        ("ip=192.0.2.5/32,gw=198.51.100.1", false),
        ("ip6=2001:db8::5/64,gw6=fe80::1", false),
    ] {
        let plan = lab.plan(&fleet(&format!("a: {{clone: debian-13, ipconfig0: '{config}'}}"))).await;
        assert_eq!(findings(&plan), Vec::from_iter(is_stray.then_some(("stray-gateway", false))), "{config}");
    }
}

#[tokio::test]
async fn what_keeps_a_vm_from_starting_is_refused_only_if_it_is_to_start() {
    for options in ["cores: 20, sockets: 2", "cicustom: 'user=shared:snippets/a.yaml'"] {
        let lab = Lab::new().await;
        let wanted = |more: &str| fleet(&format!("a: {{vmid: 100, node: pve2, storage: shared, {options}{more}}}"));
        assert_eq!(lab.refusal(&wanted(""), &Goal::apply()).await.diagnostics.len(), 1, "{options}");
        lab.apply(&wanted(", state: stopped")).await;
        assert!(lab.sim.call("POST", "/nodes/pve2/qemu/100/status/start", &[]).await.is_err(), "{options}");
    }
}

#[tokio::test]
async fn with_no_quorum_only_a_plan_with_work_is_refused() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {cores: 1}")).await;
    lab.sim.set_quorum(false);
    lab.assert_settled(&fleet("a: {cores: 1}")).await;
    assert_eq!(codes(&lab.refusal(&fleet("a: {cores: 2}"), &Goal::apply()).await), ["no-quorum"]);
}

#[tokio::test]
async fn a_template_that_clones_rest_on_is_not_destroyed() {
    let lab = Lab::new().await;
    let wanted = fleet("base: {scsi0: 'shared:1', template: true}\na: {clone: base}");
    lab.apply(&wanted).await;
    assert_eq!(codes(&lab.refusal(&wanted, &selecting(Goal::destroy(), &["base"])).await), ["in-use"]);
    assert!(lab.run(&lab.plan_for(&wanted, &Goal::destroy()).await).await.is_success());
}
