//! The seed image that carries `user_data`, through a VM's life. `conformance/seed` looks at what is on it.

use drover_engine::Outcome::Destroyed;
use drover_plan::{Goal, Plan, Wanted};

use crate::lab::{IMAGE, Lab, changes, codes, fleet, outcomes};

const VMID: u32 = 100;
const CLONE: &str = "clone: debian-13";
const FIRST: &str = r##"user_data: "#cloud-config\nruncmd: [first]""##;
const SECOND: &str = r##"user_data: "#cloud-config\nruncmd: [second]""##;

fn vm(keys: &[&str]) -> Wanted {
    let node = if keys.iter().any(|key| key.starts_with("node:")) { "" } else { "node: pve1," };
    fleet(&format!("a: {{vmid: {VMID}, {node} {}}}", keys.join(", ")))
}

fn goal(adjust: impl FnOnce(&mut Goal)) -> Goal {
    let mut goal = Goal::apply();
    adjust(&mut goal);
    goal
}

async fn without_shared_isos() -> Lab {
    let scene = "format: 1
storages:
  - {id: local, type: dir, content: [iso]}
  - {id: shared, type: rbd, content: [images]}";
    Lab::with(Some(scene), |_| {}).await
}

impl Lab {
    fn seeds(&self) -> Vec<String> {
        self.files_named("drover-seed-")
    }

    /// The volumes that cloud-init would find in a VM's drives.
    async fn cloud_init_drives(&self, vmid: u32) -> Vec<String> {
        let drives = self.config(vmid).await.into_values().filter(|value| value.contains("media=cdrom"));
        let volumes = drives.map(|drive| drive.split(',').next().unwrap().to_owned());
        volumes.filter(|volume| volume.contains("drover-seed-") || volume.contains("cloudinit")).collect()
    }

    /// Checks that the VM has one seed, which holds this text and is the only one stored. Gives its volume.
    async fn only_seed(&self, text: &str) -> String {
        let drives = self.cloud_init_drives(VMID).await;
        let [volume] = drives.as_slice() else { panic!("{drives:?}") };
        assert!(matches!(self.seeds().as_slice(), [stored] if stored.ends_with(volume)), "{volume} {:?}", self.seeds());
        let bytes = self.sim.bytes_of(self.row(VMID).await["node"].as_str().unwrap(), volume).unwrap();
        assert!(String::from_utf8_lossy(&bytes).contains(text), "{volume} lacks {text}");
        volume.clone()
    }

    async fn carry_out(&self, wanted: &Wanted, goal: &Goal) -> Plan {
        self.sim.record_requests();
        let plan = self.plan_for(wanted, goal).await;
        assert!(!plan.has_errors(), "{:#?}", plan.diagnostics);
        let report = self.run(&plan).await;
        assert!(report.is_success(), "{report:#?}");
        plan
    }
}

#[tokio::test]
async fn a_new_vm_has_its_seed_and_no_other_drive_before_it_first_starts() {
    let image = format!("image: '{IMAGE}', storage: local-lvm, net0: {{bridge: vmbr0}}");
    for source in [CLONE, "clone: debian-13, full: true, storage: local-lvm", &image] {
        let lab = Lab::new().await;
        lab.sim.before_next("POST", "/start", async |sim| {
            let config = sim.call("GET", "/nodes/pve1/qemu/100/config", &[]).await.unwrap();
            sim.call("POST", "/pools", &[("poolid", "seen"), ("comment", &config.to_string())]).await.unwrap();
        });
        lab.apply(&vm(&[source, FIRST, "ciuser: ops, ipconfig0: ip=dhcp"])).await;
        let mac = lab.config(VMID).await["net0"].split([',', '=']).nth(1).unwrap().to_lowercase();
        let seed = lab.only_seed(&mac).await;
        assert!(seed.starts_with("shared:iso/drover-seed-100-"), "{seed}");
        assert!(lab.call("GET /pools/seen", &[]).await["comment"].as_str().unwrap().contains(&seed));
        assert_eq!((lab.sent("POST upload"), lab.files_named("vm-100-cloudinit")), (1, vec![]), "{source}");
    }
}

#[tokio::test]
async fn an_edit_of_what_is_on_the_seed_replaces_it_and_any_other_does_not() {
    for state in ["state: stopped", "state: running"] {
        let lab = Lab::new().await;
        lab.apply(&vm(&[CLONE, state, FIRST])).await;
        let (first, disk) = (lab.only_seed("first").await, lab.sim.content_of(VMID, "scsi0"));
        lab.apply(&vm(&[CLONE, state, FIRST, "onboot: 1, net0: {tag: 5}"])).await;
        assert_eq!((lab.only_seed("first").await, lab.sent("POST upload")), (first, 0));

        for (edit, text) in [("onboot: 1", "second"), ("ciuser: ada", "ada"), ("name: mail", "mail")] {
            let wanted = vm(&[CLONE, state, SECOND, edit]);
            let plan = lab.plan(&wanted).await;
            assert!(codes(&plan).contains(&"first-boot-reruns"), "{edit}: {:?}", codes(&plan));
            lab.apply(&wanted).await;
            lab.only_seed(text).await;
            assert_eq!((lab.sent("POST upload"), lab.sent("POST shutdown"), lab.sent("POST reboot")), (1, 0, 0));
        }
        assert_eq!(lab.sim.content_of(VMID, "scsi0"), disk);
    }
}

#[tokio::test]
async fn user_data_comes_to_a_vm_with_proxmox_s_drive_and_goes_again() {
    for state in ["state: stopped", "state: running"] {
        let (lab, restart) = (Lab::new().await, goal(|goal| goal.restart = true));
        lab.apply(&vm(&[CLONE, state, "ciuser: ops"])).await;
        let with = vm(&[CLONE, state, "ciuser: ops", FIRST]);
        lab.carry_out(&with, &restart).await;
        lab.assert_settled(&with).await;
        let seed = lab.only_seed("ops").await;

        lab.assert_settled(&vm(&[CLONE, state, "ciuser: ops"])).await;
        assert_eq!(lab.only_seed("first").await, seed);

        let without = vm(&[CLONE, state, "ciuser: ops, unset: [user_data]"]);
        lab.carry_out(&without, &restart).await;
        lab.assert_settled(&without).await;
        let drives = lab.cloud_init_drives(VMID).await;
        assert!(matches!(drives.as_slice(), [drive] if drive.contains("vm-100-cloudinit")), "{state}: {drives:?}");
        assert_eq!(lab.seeds(), [""; 0], "{state}");
    }
}

#[tokio::test]
async fn a_seed_that_was_deleted_is_made_again_the_same() {
    for state in ["state: stopped", "state: running"] {
        let (lab, wanted) = (Lab::new().await, vm(&[CLONE, state, FIRST]));
        lab.apply(&wanted).await;
        let seed = lab.only_seed("first").await;
        lab.engine.client().delete_volume("pve1", &seed).await.unwrap();
        assert!(lab.seeds().is_empty() && lab.plan(&wanted).await.has_work());
        lab.apply(&wanted).await;
        assert_eq!(lab.only_seed("first").await, seed);
    }
}

#[tokio::test]
async fn a_clone_does_not_keep_or_delete_the_seed_of_its_source() {
    let lab = Lab::new().await;
    let source = format!("a: {{vmid: 100, {CLONE}, state: stopped, {FIRST}}}");
    let wanted = fleet(&format!("{source}\nb: {{vmid: 101, clone: a, {SECOND}}}\nc: {{vmid: 102, clone: a}}"));
    lab.apply(&wanted).await;
    let drives = [lab.cloud_init_drives(100).await, lab.cloud_init_drives(101).await].concat();
    assert_eq!(drives, lab.seeds());
    assert!(lab.cloud_init_drives(102).await.iter().all(|drive| !drive.contains("drover-seed-")));
}

#[tokio::test]
async fn a_destroyed_vm_takes_its_own_seed_along() {
    let lab = Lab::new().await;
    lab.apply(&fleet(&format!("b: {{vmid: 1000, {CLONE}, {FIRST}}}"))).await;
    let (others, wanted) = (lab.seeds(), vm(&[CLONE, FIRST]));
    lab.apply(&wanted).await;
    assert_eq!(lab.seeds().len(), 2);
    lab.carry_out(&wanted, &Goal::destroy()).await;
    assert_eq!(lab.seeds(), others);
}

#[tokio::test]
async fn a_seed_that_the_login_may_not_delete_is_named() {
    let mut lab = Lab::new().await;
    let privileges = "Datastore.Audit,Datastore.AllocateSpace,Datastore.AllocateTemplate";
    lab.call("POST /access/roles", &[("roleid", "Uploader"), ("privs", privileges)]).await;
    lab.limit_to(&[("/vms", "PVEVMAdmin"), ("/sdn", "PVESDNUser"), ("/storage", "Uploader")]).await;
    lab.apply(&vm(&[CLONE, FIRST])).await;
    lab.apply(&vm(&[CLONE, SECOND])).await;
    let report = lab.run(&lab.plan_for(&vm(&[CLONE, SECOND]), &Goal::destroy()).await).await;
    assert_eq!((outcomes(&report), lab.seeds().len()), (vec![Destroyed], 2));
    for seed in lab.seeds() {
        assert!(lab.events().iter().any(|event| event.contains(&seed)), "{seed}: {:#?}", lab.events());
    }
}

#[tokio::test]
async fn without_shared_storage_the_seed_is_local_and_moves_with_its_vm() {
    for state in ["state: stopped", "state: running"] {
        let lab = without_shared_isos().await;
        lab.apply(&vm(&["scsi0: 'shared:1'", state, FIRST])).await;
        let seed = lab.only_seed("first").await;
        assert_eq!(lab.seeds(), [format!("pve1 {seed}")]);

        let moved = vm(&["node: pve2", "scsi0: 'shared:1'", state, FIRST]);
        lab.carry_out(&moved, &goal(|goal| goal.migrate = true)).await;
        lab.assert_settled(&moved).await;
        assert_eq!(lab.only_seed("first").await, seed, "{state}");
        assert_eq!(lab.seeds(), [format!("pve2 {seed}")], "{state}");
    }
}

#[tokio::test]
async fn ha_needs_the_seed_on_shared_storage() {
    let wanted = vm(&["scsi0: 'shared:1', ha: true", FIRST]);
    let plan = without_shared_isos().await.refusal(&wanted, &Goal::apply()).await;
    assert_eq!(codes(&plan), ["no-storage"]);
    let lab = Lab::new().await;
    lab.apply(&wanted).await;
    assert!(lab.only_seed("first").await.starts_with("shared:"));
}

#[tokio::test]
async fn user_data_that_would_never_be_read_is_refused_before_any_write() {
    let lab = Lab::new().await;
    for (keys, code) in [
        (&[CLONE, "user_data: cloud.yaml"][..], "bad-user-data"),
        (&["$CT", FIRST], "unfit-user-data"),
        (&[CLONE, "template: true", FIRST], "unfit-user-data"),
    ] {
        assert_eq!(codes(&lab.refusal(&vm(keys), &Goal::apply()).await), [code]);
    }
}

#[tokio::test]
async fn a_fixed_address_with_no_dns_is_warned_of() {
    let plan = Lab::new().await.plan(&vm(&[CLONE, FIRST, "ipconfig0: ip=192.0.2.5/24"])).await;
    assert_eq!(codes(&plan), ["no-nameserver"]);
}

#[tokio::test]
async fn a_secret_is_warned_of_and_shown_nowhere() {
    let lab = Lab::new().await;
    assert_eq!(codes(&lab.plan(&vm(&[CLONE, FIRST])).await), [""; 0]);
    for keys in [r##"user_data: "#cloud-config\npassword: sesame""##, &format!("{FIRST}, cipassword: sesame")] {
        let plan = lab.carry_out(&vm(&[CLONE, keys]), &Goal::apply()).await;
        assert!(codes(&plan).contains(&"seed-secret"), "{:?}", codes(&plan));
        let shown =
            format!("{plan:?} {:?} {:?} {:?} {:?}", changes(&plan), lab.events(), lab.writes(), lab.config(VMID).await);
        assert!(!shown.contains("sesame") && !shown.contains("$6$"), "{shown}");
    }
}

#[tokio::test]
async fn a_new_password_reaches_the_seed_only_on_request() {
    let lab = Lab::new().await;
    lab.apply(&vm(&[CLONE, FIRST, "cipassword: $6$old$hash"])).await;
    let wanted = vm(&[CLONE, FIRST, "cipassword: $6$new$hash"]);
    lab.assert_settled(&wanted).await;
    let seed = lab.only_seed("$6$old$hash").await;
    lab.carry_out(&wanted, &goal(|goal| goal.rotate_secrets = true)).await;
    assert_eq!(lab.only_seed("$6$new$hash").await, seed);
    lab.assert_settled(&wanted).await;
}

#[tokio::test]
async fn a_create_or_an_edit_killed_at_any_write_is_finished_with_one_seed() {
    let wanted = vm(&[CLONE, SECOND, "ciuser: ops"]);
    for before in [None, Some(vm(&[CLONE, FIRST]))] {
        for write in 1.. {
            let lab = Lab::new().await;
            if let Some(before) = &before {
                lab.apply(before).await;
            }
            if !lab.run_killed_at(&lab.plan(&wanted).await, write).await {
                assert!(write > 3);
                break;
            }
            lab.apply(&wanted).await;
            lab.only_seed("second").await;
            assert!(lab.is_running(VMID).await);
        }
    }
}

#[tokio::test]
async fn a_move_killed_at_any_write_is_finished_with_one_seed() {
    let (moved, goal) = (vm(&["node: pve2", "scsi0: 'shared:1'", FIRST]), goal(|goal| goal.migrate = true));
    for write in 1.. {
        let lab = without_shared_isos().await;
        lab.apply(&vm(&["scsi0: 'shared:1'", FIRST])).await;
        if !lab.run_killed_at(&lab.plan_for(&moved, &goal).await, write).await {
            assert!(write > 3);
            break;
        }
        lab.carry_out(&moved, &goal).await;
        lab.assert_settled(&moved).await;
        let seed = lab.only_seed("first").await;
        assert_eq!(lab.seeds(), [format!("pve2 {seed}")], "killed at write {write}");
    }
}

#[tokio::test]
async fn a_destroy_killed_at_any_write_leaves_no_seed_once_it_is_finished() {
    let wanted = vm(&[CLONE, FIRST]);
    for write in 1.. {
        let lab = Lab::new().await;
        lab.apply(&wanted).await;
        lab.sim.record_requests();
        if !lab.run_killed_at(&lab.plan_for(&wanted, &Goal::destroy()).await, write).await {
            assert!(write > 3);
            break;
        }
        let verbs = lab.verbs();
        lab.carry_out(&wanted, &Goal::destroy()).await;
        assert_eq!((lab.seeds(), lab.vmids().await), (vec![], vec![]), "killed after {verbs:?}");
    }
}
