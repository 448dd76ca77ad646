//! Guests of no fleet, as salt-cloud, Ansible and Terraform ask for them.

use drover_engine::Outcome::{Created, Destroyed, Failed, Updated};
use drover_plan::{
    Goal, Origin, Presence, Selector, Source, Sourced, State, Wanted, WantedGuest, Written, WrittenOption,
};
use futures_util::future::join_all;

use crate::lab::{Lab, codes, fleet, outcomes, with_leave};

const TEMPLATE: &str = "local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst";

fn plain<T>(value: T) -> Sourced<T> {
    Sourced::new(value, Origin::NONE)
}

fn guest(key: &str, presence: Presence, vmid: Option<u32>, options: &[(&str, &str)]) -> WantedGuest {
    let mut guest = WantedGuest::unmarked(plain(key.to_owned()), presence);
    let whole =
        |(key, text): &(&str, &str)| WrittenOption::new(plain((*key).into()), plain(Written::Whole((*text).into())));
    (guest.vmid, guest.options) = (vmid.map(plain), options.iter().map(whole).collect());
    guest
}

fn container(name: &str, presence: Presence, vmid: Option<u32>) -> Wanted {
    let options = [("hostname", name), ("ostemplate", TEMPLATE), ("rootfs", "local-lvm:1"), ("description", "mine")];
    Wanted::unmarked(vec![guest(name, presence, vmid, &options)])
}

#[tokio::test]
async fn a_finished_guest_has_nothing_of_drovers() {
    let lab = Lab::new().await;
    let mut clone = guest("b", Presence::New, None, &[("smbios1", "uuid=11111111-2222-3333-4444-555555555555")]);
    clone.source = Some(plain(Source::Clone("9000".to_owned())));
    let blank = guest("c", Presence::New, None, &[("ciuser", "ops")]);
    let mut wanted = container("a", Presence::New, None);
    wanted.guests.extend([clone, blank]);
    let plan = lab.plan(&wanted).await;
    assert_eq!(codes(&plan), ["no-cloud-init-drive"]);
    assert_eq!(outcomes(&lab.run(&plan).await), [Created; 3]);

    let [a, b, c] = [lab.config(100).await, lab.config(101).await, lab.config(102).await];
    assert_eq!(a["description"].trim(), "mine");
    assert!(b["smbios1"].contains("11111111-2222"), "{b:?}");
    assert!(!c.contains_key("name") && !c.contains_key("ide2"), "{c:?}");
    assert!(!format!("{a:?} {b:?} {c:?}").contains("drover"));
}

#[tokio::test]
async fn c11_runs_that_race_for_the_next_id_get_a_guest_each_even_under_one_name() {
    let lab = Lab::new().await;
    let wanted: Vec<_> = (0..8).map(|number| container(&format!("ct{}", number / 2), Presence::New, None)).collect();
    let plans = join_all(wanted.iter().map(|wanted| lab.plan(wanted))).await;
    assert!(plans.iter().all(|plan| plan.guests[0].vmid == Some(100)));
    for (number, report) in join_all(plans.iter().map(|plan| lab.run(plan))).await.iter().enumerate() {
        assert_eq!(outcomes(report), [Created], "{report:#?}");
        assert_eq!(lab.config(report.guests[0].vmid.unwrap()).await["hostname"], format!("ct{}", number / 2));
    }
    assert_eq!(lab.vmids().await.len(), 8);
}

#[tokio::test]
async fn c30_a_half_made_guest_is_finished_and_is_no_fleets() {
    let lab = Lab::new().await;
    lab.sim.refuse_next("POST", "/status/start", 500, "not today", &[]);
    assert_eq!(outcomes(&lab.run(&lab.plan(&container("a", Presence::New, None)).await).await), [Failed]);
    assert!(!lab.engine.plan_disbanding(&Selector::new("*"), None, &Goal::destroy()).await.unwrap().has_work());
    assert!(!lab.plan(&container("a", Presence::Existing, Some(100))).await.has_work());

    let plan = lab.plan(&container("a", Presence::Resumed, Some(100))).await;
    assert_eq!(outcomes(&lab.run(&plan).await), [Created]);
    assert!(lab.is_running(100).await);
    assert_eq!(lab.config(100).await["description"].trim(), "mine");
}

#[tokio::test]
async fn c26_a_whole_value_drops_what_it_leaves_out_but_for_the_mac_and_the_volume() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {vmid: 100, net0: 'bridge=vmbr0,tag=7', scsi0: 'local-lvm:1,ssd=1', scsi1: 'local-lvm:1'}"))
        .await;
    let before = lab.config(100).await;
    let options = [("net0", "virtio,bridge=vmbr0"), ("scsi0", "local-lvm:2"), ("cores", "3")];
    let mut wanted = Wanted::unmarked(vec![guest("x", Presence::Existing, Some(100), &options)]);
    wanted.guests[0].options.push(WrittenOption::new(plain("scsi1".into()), plain(Written::Unset)));
    let (_, report) = lab.achieve(&wanted, &with_leave("restart delete-disks")).await;
    assert_eq!(outcomes(&report), [Updated]);

    let after = lab.config(100).await;
    assert_eq!(after["net0"], before["net0"].replace(",tag=7", ""));
    assert_eq!(after["scsi0"], "local-lvm:vm-100-disk-0,size=2G");
    assert!(lab.is_running(100).await && !after.contains_key("unused0"), "{after:?}");
    assert!(lab.writes().iter().all(|write| !write.params.contains_key("description")));
}

#[tokio::test]
async fn c12_a_destroy_spares_a_later_guest_on_the_same_id() {
    let lab = Lab::new().await;
    let make = async |name| {
        let mut wanted = container(name, Presence::New, Some(100));
        wanted.guests[0].state = Some(plain(State::Stopped));
        lab.run(&lab.plan(&wanted).await).await
    };
    make("a").await;
    let plan = lab.plan_for(&container("a", Presence::Existing, Some(100)), &Goal::destroy()).await;
    assert_eq!(outcomes(&lab.run(&plan).await), [Destroyed]);
    make("billing").await;
    assert_eq!(outcomes(&lab.run(&plan).await), [Failed]);
    assert_eq!(lab.vmids().await, [100]);
}

#[tokio::test]
async fn a_taken_id_a_missing_pool_and_a_missing_guest_are_refused() {
    let lab = Lab::new().await;
    let mut pooled = container("a", Presence::New, None);
    pooled.guests[0].pool = Some(plain("taem".to_owned()));
    for (wanted, code) in [
        (container("a", Presence::New, Some(9000)), "vmid-taken"),
        (pooled, "unknown-pool"),
        (container("a", Presence::Existing, Some(100)), "no-such-guest"),
    ] {
        let plan = lab.refusal(&wanted, &Goal::apply()).await;
        assert_eq!(codes(&plan), [code]);
        assert!(!format!("{:?}", plan.diagnostics).contains("drover adopt"));
    }
}

async fn renewing(lab: &Lab, slot: &str, text: &str) -> (Wanted, Goal) {
    lab.apply(&fleet("a: {vmid: 100, scsi0: 'local-lvm:1', scsi1: 'local-lvm:1', boot: 'order=scsi1;scsi0'}")).await;
    let mut wanted = guest("a", Presence::Existing, Some(100), &[(slot, text)]);
    wanted.renewed_slots.push(slot.to_owned());
    let mut goal = Goal::apply();
    goal.restart_for_changes = true;
    (Wanted::unmarked(vec![wanted]), goal)
}

#[tokio::test]
async fn a_renewed_slot_keeps_its_old_disk_and_its_place_in_the_boot_order() {
    let lab = Lab::new().await;
    let (wanted, goal) = renewing(&lab, "scsi1", "none,media=cdrom").await;
    let without_leave = lab.plan(&wanted).await;
    assert!(without_leave.guests[0].is_held_up && !without_leave.has_work());

    let report = lab.run(&lab.plan_for(&wanted, &goal).await).await;
    assert_eq!((outcomes(&report), report.guests[0].warnings.len()), (vec![Updated], 0), "{report:#?}");
    let config = lab.config(100).await;
    assert_eq!(
        [&config["scsi1"], &config["unused0"], &config["boot"]],
        ["none,media=cdrom", "local-lvm:vm-100-disk-1", "order=scsi1;scsi0"]
    );
    assert!(lab.is_running(100).await);
}

#[tokio::test]
async fn after_a_failure_a_guest_is_started_again_unless_its_renewed_slot_is_empty() {
    for (failing_writes, runs) in [("delete", true), ("scsi0", false)] {
        let lab = Lab::new().await;
        let (wanted, goal) = renewing(&lab, "scsi0", "local-lvm:2").await;
        let plan = lab.plan_for(&wanted, &goal).await;
        match failing_writes {
            "delete" => lab.sim.refuse_next("PUT", "/100/config", 500, "not today", &[]),
            _ => lab.sim.after_next("PUT", "/100/config", async |sim| sim.fail_next_task("qmconfig", "no room")),
        }
        let report = lab.run(&plan).await;
        assert_eq!((outcomes(&report), report.guests[0].is_touched), (vec![Failed], true));
        assert_eq!((lab.config(100).await.contains_key("scsi0"), lab.is_running(100).await), (runs, runs));
    }
}

#[tokio::test]
async fn no_slot_is_emptied_for_a_volume_that_does_not_exist() {
    let lab = Lab::new().await;
    let (wanted, goal) = renewing(&lab, "scsi0", "local-lvm:vm-100-disk-00").await;
    assert_eq!(codes(&lab.refusal(&wanted, &goal).await), ["unknown-file"]);
}

#[tokio::test]
async fn a_slot_is_renewed_on_the_way_to_another_node_and_storage() {
    let lab = Lab::new().await;
    let (mut wanted, mut goal) = renewing(&lab, "efidisk0", "shared:1,efitype=4m").await;
    lab.apply(&fleet("a: {vmid: 100, state: stopped, efidisk0: 'local-lvm:1,efitype=2m'}")).await;
    wanted.guests[0].options.extend(["scsi0", "scsi1"].map(|slot| WrittenOption::text(slot, "shared:1")));
    (wanted.guests[0].nodes, goal.migrate) = (vec![plain("pve2".to_owned())], true);
    assert_eq!(outcomes(&lab.run(&lab.plan_for(&wanted, &goal).await).await), [Updated]);
    assert!(lab.config(100).await["efidisk0"].contains("efitype=4m"));
}

#[tokio::test]
async fn a_restart_for_changes_is_none_for_what_was_pending_before() {
    let (lab, mut goal) = (Lab::new().await, Goal::apply());
    goal.restart_for_changes = true;
    lab.apply(&fleet("a: {vmid: 100}")).await;
    lab.on(100, "PUT /config", &[("cores", "2")]).await;
    for (option, restarts) in [(("onboot", "1"), false), (("sockets", "2"), true)] {
        let wanted = Wanted::unmarked(vec![guest("a", Presence::Existing, Some(100), &[option])]);
        assert_eq!(lab.plan_for(&wanted, &goal).await.guests[0].restarts, restarts);
    }
}

#[tokio::test]
async fn only_its_maker_takes_a_half_made_guest_for_its_own() {
    let (lab, mut wanted) = (Lab::new().await, container("a", Presence::New, None));
    wanted.guests[0].maker = Some("salt");
    lab.sim.refuse_next("POST", "/status/start", 500, "not today", &[]);
    lab.run(&lab.plan(&wanted).await).await;
    let details = drover_engine::inventory::guest(lab.engine.client(), &Selector::new("100")).await.unwrap();
    assert_eq!(["salt", "terraform"].map(|maker| details.is_unfinished_work_of(maker)), [true, false]);
}
