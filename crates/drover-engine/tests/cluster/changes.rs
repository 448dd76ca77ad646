//! Changes to guests that exist.

use drover_engine::Outcome;
use drover_plan::{Action, Goal};

use crate::lab::{Lab, changes, codes, fleet, outcomes};

#[tokio::test]
async fn c01_tags_settle_however_they_are_spelled() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("tags", "db;prod;web")]).await;
    lab.assert_settled(&fleet("a: {tags: [web, Prod, db]}")).await;
    lab.assert_settled(&fleet("a: {tags: 'web,Prod,db'}")).await;

    let more = fleet("a: {tags: [web, Prod, db, eu]}");
    assert_eq!(changes(&lab.plan(&more).await), ["a tags: db;prod;web -> web;Prod;db;eu (Live)"]);
    lab.apply(&more).await;
    assert_eq!(lab.verbs(), ["PUT config"]);
    assert_eq!(lab.config(100).await["tags"], "db;eu;prod;web");
}

#[tokio::test]
async fn c02_a_vm_built_by_hand_gets_no_defaults_and_no_restart() {
    let lab = Lab::new().await;
    lab.marked_vm("firewall", 100, &[("cores", "2"), ("memory", "2048"), ("agent", "1")]).await;
    let tasks = async || lab.call("GET /nodes/pve1/tasks", &[("vmid", "100"), ("source", "all")]).await;
    let before = (lab.config(100).await, tasks().await);
    lab.assert_settled(&fleet("firewall: {name: firewall, cores: 2, memory: 2048, agent: 1}")).await;
    assert_eq!((lab.config(100).await, tasks().await), before);
    assert!(lab.is_running(100).await);
}

#[tokio::test]
async fn c03_a_disk_spelled_as_an_allocation_does_not_differ() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 114, &[("scsi0", "local-lvm:8,discard=on,ssd=1")]).await;
    let config = lab.config(114).await;
    assert_eq!(config["scsi0"], "local-lvm:vm-114-disk-0,discard=on,size=8G,ssd=1");
    lab.assert_settled(&fleet("a: {scsi0: 'local-lvm:8,ssd=1,backup=1,discard=on'}")).await;
    assert_eq!(lab.config(114).await, config);

    lab.apply(&fleet("a: {scsi0: 'local-lvm:8,ssd=1,backup=0,discard=on'}")).await;
    let config = lab.config(114).await;
    assert_eq!(config["scsi0"], "local-lvm:vm-114-disk-0,backup=0,discard=on,size=8G,ssd=1");
    assert!(!config.contains_key("unused0"));
}

#[tokio::test]
async fn c26_a_vlan_change_keeps_the_mac() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("net0", "virtio=BC:24:11:00:00:07,bridge=vmbr0")]).await;
    let wanted = fleet("a: {net0: 'virtio,bridge=vmbr0,tag=10'}");
    assert_eq!(changes(&lab.plan(&wanted).await), ["a net0.tag: - -> 10 (Live)"]);
    lab.apply(&wanted).await;
    assert_eq!(lab.config(100).await["net0"], "virtio=BC:24:11:00:00:07,bridge=vmbr0,tag=10");

    let container = lab.apply(&fleet("b: {$CT, net0: {bridge: vmbr0}}")).await[0];
    let before = lab.config(container).await["net0"].clone();
    assert!(before.contains("hwaddr="), "{before}");
    lab.apply(&fleet("b: {$CT, net0: {bridge: vmbr0, tag: 10}}")).await;
    assert_eq!(lab.config(container).await["net0"], before.replace(",type=", ",tag=10,type="));
}

#[tokio::test]
async fn c28_every_spelling_of_true_turns_the_agent_on() {
    let lab = Lab::new().await;
    lab.marked_vm("old", 100, &[("agent", "1")]).await;
    for (number, spelling) in ["True", "yes", "'1'", "enabled=1"].into_iter().enumerate() {
        lab.assert_settled(&fleet(&format!("old: {{agent: {spelling}}}"))).await;
        let vmid = lab.apply(&fleet(&format!("new{number}: {{agent: {spelling}}}"))).await[0];
        assert_eq!(lab.config(vmid).await["agent"], "1", "{spelling}");
    }
}

#[tokio::test]
async fn a_change_that_needs_a_restart_stays_pending_and_is_reported() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("cores", "2")]).await;
    let wanted = fleet("a: {cores: 4}");
    let plan = lab.plan(&wanted).await;
    assert_eq!(changes(&plan), ["a cores: 2 -> 4 (Restart)"]);
    let report = lab.run(&plan).await;
    assert_eq!(lab.verbs(), ["PUT config"]);

    let again = lab.plan(&wanted).await;
    assert!(again.differs() && !again.has_work());
    for pending in [&report.guests[0].pending, &again.guests[0].pending] {
        assert_eq!(serde_json::to_string(pending).unwrap(), r#"[{"option":"cores","old":"2","new":"4"}]"#);
    }
    lab.apply(&fleet("a: {cores: 2}")).await;
    assert!(!lab.plan(&fleet("a: {cores: 2}")).await.differs());
}

/// The table of what is live and the simulator were written apart.
#[tokio::test]
async fn a_change_is_labelled_restart_exactly_when_it_stays_pending() {
    let vm = "memory: 2G, onboot: 1, cores: 2, name: b, balloon: 0, agent: 1, cpulimit: 1, tablet: 0, ostype: l26, \
              hotplug: network, net1: {bridge: vmbr1}, net0: {mtu: 1400}, net0: {tag: 5}, scsi1: {size: 1G}, \
              sata0: {size: 1G}, scsi0: {ssd: 1}, scsi0: {backup: 0}, scsi0: {size: 2G}, serial0: socket, vga: qxl";
    let container = "memory: 2G, cores: 2, swap: 0, hostname: b, nameserver: 192.0.2.1, features: {nesting: 1}, \
                     net1: {bridge: vmbr1}, mp1: {size: 1G; mp: /b}, mp0: {backup: 1}, mp0: {size: 2G}, tty: 1";
    let vm_base = "storage: local-lvm";
    let vm_extra = ", scsi0: {size: 1G}, net0: {bridge: vmbr0}";
    for (base, extra, options) in [(vm_base, vm_extra, vm), ("$CT", ", mp0: {size: 1G, mp: /a}", container)] {
        let lab = Lab::new().await;
        for (number, option) in options.split(", ").enumerate() {
            lab.apply(&fleet(&format!("g{number}: {{{base}{extra}}}"))).await;
            let wanted = fleet(&format!("g{number}: {{{base}, {}}}", option.replace(';', ",")));
            let plan = lab.plan(&wanted).await;
            let report = lab.run(&plan).await;
            assert_eq!(outcomes(&report), [Outcome::Updated], "{option}: {report:#?}");
            let is_pending = !report.guests[0].pending.is_empty();
            assert_eq!(changes(&plan).concat().ends_with("(Restart)"), is_pending, "{option}");
            lab.assert_settled(&wanted).await;
        }
    }
}

#[tokio::test]
async fn c04_a_mount_point_grows_in_place_and_never_shrinks() {
    let lab = Lab::new().await;
    let sized = |size: &str| fleet(&format!("a: {{$CT, mp0: {{size: {size}, mp: /srv}}}}"));
    let vmid = lab.apply(&sized("10G")).await[0];
    let before = lab.config(vmid).await["mp0"].clone();
    lab.apply(&sized("20G")).await;
    assert_eq!(lab.verbs(), ["PUT resize"]);
    assert_eq!(lab.config(vmid).await["mp0"], before.replace("10G", "20G"));
    assert_eq!(codes(&lab.refusal(&sized("10G"), &Goal::apply()).await), ["disk-shrink"]);
}

#[tokio::test]
async fn state_is_changed_only_when_it_is_stated() {
    let lab = Lab::new().await;
    let vmid = lab.apply(&fleet("a: {cores: 1}")).await[0];
    let stopped = fleet("a: {cores: 2, state: stopped}");
    assert_eq!(changes(&lab.plan(&stopped).await), ["a cores: 1 -> 2 (Live)", "a state: running -> stopped (Live)"]);
    lab.apply(&stopped).await;
    assert_eq!(lab.verbs(), ["POST shutdown", "PUT config"]);
    assert!(!lab.writes()[0].params.contains_key("forceStop"));

    lab.assert_settled(&fleet("a: {cores: 2}")).await;
    assert!(!lab.is_running(vmid).await);
    lab.apply(&fleet("a: {state: running}")).await;
    assert!(lab.is_running(vmid).await);
}

#[tokio::test]
async fn notes_change_and_the_mark_stays() {
    let lab = Lab::new().await;
    for (key, base) in [("vm", "cores: 1"), ("ct", "$CT")] {
        let noted = |text: &str| fleet(&format!("{key}: {{{base}, description: \"{text}\"}}"));
        let vmid = lab.apply(&noted("Ask ops: 100% größer\\n\\n# Heading")).await[0];
        lab.apply(&noted("Other")).await;
        assert!(lab.config(vmid).await["description"].starts_with("Other\n\n<!-- drover:1 fleet=lab"));
        lab.apply(&noted("")).await;
        assert!(lab.config(vmid).await["description"].starts_with("<!-- drover:1 fleet=lab"));
    }
}

#[tokio::test]
async fn a_guest_moves_between_pools() {
    let lab = Lab::new().await;
    let vmid = lab.apply(&fleet("a: {cores: 1}")).await[0];
    for pool in ["blue", "team/green"] {
        lab.apply(&fleet(&format!("a: {{pool: {pool}}}"))).await;
        assert_eq!(lab.row(vmid).await["pool"], pool);
    }
}

#[tokio::test]
async fn a_guest_elsewhere_is_changed_there_and_not_moved() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[]).await;
    let wanted = fleet("a: {node: pve2, onboot: true}");
    lab.apply(&wanted).await;
    assert_eq!(lab.writes()[0].path, "/nodes/pve1/qemu/100/config");
    let plan = lab.plan(&wanted).await;
    assert_eq!((codes(&plan), plan.differs(), plan.guests[0].action), (vec!["other-node"], true, Action::Unchanged));
}

#[tokio::test]
async fn nothing_beyond_the_plan_is_written() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("onboot", "1"), ("scsi1", "local-lvm:1")]).await;
    let plan = lab.plan(&fleet("a: {onboot: 1, cpulimit: 2}")).await;
    lab.on(100, "PUT /config", &[("onboot", "0")]).await;
    let report = lab.run(&plan).await;
    assert_eq!(lab.config(100).await["onboot"], "0");
    assert_eq!(report.guests[0].warnings, ["`onboot` reads as 0, and not as 1; the next plan will show this"]);

    let plan = lab.plan(&fleet("a: {scsi1: 'local-lvm:1,backup=0'}")).await;
    lab.on(100, "PUT /config", &[("delete", "scsi1")]).await;
    lab.sim.record_requests();
    assert_eq!(outcomes(&lab.run(&plan).await), [Outcome::Failed]);
    assert_eq!(lab.writes(), []);
}

#[tokio::test]
async fn a_pool_that_the_login_cannot_see_is_not_ignored_in_silence() {
    let mut lab = Lab::new().await;
    lab.marked_vm("a", 100, &[]).await;
    lab.limit_to(&[("/vms", "PVEVMAdmin")]).await;
    assert_eq!(codes(&lab.plan(&fleet("a: {pool: prod}")).await), ["unseen-pool"]);
}

#[tokio::test]
async fn a_new_cdrom_drive_does_not_disturb_a_stated_boot_order() {
    let lab = Lab::new().await;
    let vmid = lab.apply(&fleet("a: {state: stopped, scsi0: 'local-lvm:1', boot: [scsi0]}")).await[0];
    lab.apply(&fleet("a: {ide0: {media: cdrom}, boot: [scsi0]}")).await;
    assert_eq!(lab.config(vmid).await["boot"], "order=scsi0");
    lab.apply(&fleet("a: {ide1: none, boot: [ide1, scsi0]}")).await;
    assert_eq!(lab.writes().iter().map(|it| it.params.contains_key("boot")).collect::<Vec<_>>(), [false, true]);
}
