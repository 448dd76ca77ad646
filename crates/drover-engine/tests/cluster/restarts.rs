//! Changes that wait for a restart, and restarts that roll through a fleet.

use std::num::NonZeroUsize;

use drover_engine::Outcome::{Failed, Skipped, Updated};
use drover_plan::Goal;

use crate::lab::{Lab, codes, fleet, outcomes, with_leave};

/// The most guests that were down at once.
fn most_down(lab: &Lab) -> i32 {
    let step = |event: &String| i32::from(event.ends_with("shutting down")) - i32::from(event.ends_with(": updated"));
    let levels = lab.events().into_iter().scan(0, |down, event| {
        *down += step(&event);
        Some(*down)
    });
    levels.max().unwrap()
}

#[tokio::test]
async fn c27_a_restart_comes_only_when_it_is_needed_and_allowed() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[("cores", "2")]).await;
    lab.achieve(&fleet("a: {tags: [web]}"), &with_leave("restart")).await;
    assert_eq!(lab.verbs(), ["PUT config"]);

    let wanted = fleet("a: {cores: 4}");
    for _ in 0..2 {
        let (_, report) = lab.achieve(&wanted, &Goal::apply()).await;
        assert_eq!(report.guests[0].pending[0].option, "cores");
    }
    let (_, report) = lab.achieve(&wanted, &with_leave("restart")).await;
    assert_eq!(lab.verbs(), ["PUT config", "POST shutdown", "POST start", "PUT config"]);
    assert!(report.guests[0].pending.is_empty() && lab.is_running(100).await);
    assert!(!lab.plan_for(&wanted, &with_leave("restart")).await.differs());
}

#[tokio::test]
async fn c29_a_new_ssh_key_is_a_change_in_place() {
    let lab = Lab::new().await;
    let key =
        |name| format!("'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPvvv//777//+++///vvv//777//+++///vvv//777// {name}'");
    let wanted = |keys: &str| fleet(&format!("a: {{clone: debian-13, vmid: 100, sshkeys: [{keys}]}}"));
    lab.apply(&wanted(&key("one"))).await;
    let volumes = lab.sim.volumes();
    let (plan, _) = lab.achieve(&wanted(&format!("{}, {}", key("one"), key("two"))), &Goal::apply()).await;
    assert_eq!((lab.verbs(), lab.sim.volumes()), (vec!["PUT config".to_owned()], volumes));
    assert_eq!(codes(&plan), ["first-boot-reruns"]);
    assert_eq!(plan.diagnostics[0].labels[0].text, "the guest sees this change at its next boot");
}

#[tokio::test]
async fn a_password_is_sent_again_only_when_asked() {
    let lab = Lab::new().await;
    let wanted = fleet("a: {clone: debian-13, cipassword: hunter22}");
    lab.apply(&wanted).await;
    let (_, report) = lab.achieve(&wanted, &with_leave("rotate-secrets")).await;
    assert!(matches!(lab.writes().as_slice(), [only] if only.params.contains_key("cipassword")));
    assert!(report.guests[0].warnings.is_empty());
}

#[tokio::test]
async fn restarts_roll_in_batches() {
    for batch in [1, 2] {
        let lab = Lab::with(None, |settings| settings.time_scale = 0.005).await;
        lab.apply(&fleet("a(1..4): {cores: 1}")).await;
        let mut goal = with_leave("restart");
        goal.batch = NonZeroUsize::new(batch).unwrap();
        lab.achieve(&fleet("a(1..4): {cores: 2}"), &goal).await;
        assert_eq!(most_down(&lab), batch as i32);
    }
}

#[tokio::test]
async fn a_roll_stops_at_the_first_failure_and_the_next_run_starts_that_guest() {
    let lab = Lab::new().await;
    let vmids = lab.apply(&fleet("a(1..3): {cores: 1}\nb: {cores: 1}")).await;
    let wanted = fleet("a(1..3): {cores: 2}\nb: {onboot: true}");
    lab.sim.fail_next_task("qmstart", "start failed: QEMU exited with code 1");
    let report = lab.run(&lab.plan_for(&wanted, &with_leave("restart")).await).await;
    assert_eq!(outcomes(&report), [Failed, Skipped, Skipped, Updated]);
    assert!(!lab.is_running(vmids[0]).await && lab.is_running(vmids[1]).await);
    lab.apply(&wanted).await;
    assert!(lab.is_running(vmids[0]).await);
}

#[tokio::test]
async fn a_guest_that_ignores_the_shutdown_is_not_forced() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[]).await;
    lab.sim.fail_next_task("qmshutdown", "VM quit/powerdown failed - got timeout");
    let report = lab.run(&lab.plan_for(&fleet("a: {cores: 2}"), &with_leave("restart")).await).await;
    assert_eq!(outcomes(&report), [Failed]);
    assert!(lab.is_running(100).await && lab.writes().iter().all(|write| !write.params.contains_key("forceStop")));
}

#[tokio::test]
async fn a_guest_that_was_shut_down_for_a_step_that_fails_is_started_again() {
    let lab = Lab::new().await;
    lab.apply(&fleet("a: {$CT, vmid: 100}")).await;
    lab.sim.fail_next_task("move_volume", "no space left on device");
    let report = lab.run(&lab.plan_for(&fleet("a: {rootfs: {storage: shared}}"), &with_leave("migrate")).await).await;
    assert_eq!((outcomes(&report), report.guests[0].step.as_deref()), (vec![Failed], Some("moving rootfs to shared")));
    assert!(lab.is_running(100).await);
}

#[tokio::test]
async fn a_paused_vm_is_not_changed_for_a_restart_that_would_fail() {
    let lab = Lab::new().await;
    lab.marked_vm("a", 100, &[]).await;
    lab.on(100, "POST /status/suspend", &[]).await;
    assert_eq!(codes(&lab.refusal(&fleet("a: {cores: 2}"), &with_leave("restart")).await), ["paused"]);
}

#[tokio::test]
async fn no_guest_is_shut_down_for_a_value_that_it_cannot_start_with() {
    let lab = Lab::new().await;
    let with = |cores: u32| {
        crate::lab::fleet_with(&format!("defaults: {{node: pve1, cores: {cores}}}"), "a: {state: stopped}\nb: {}")
    };
    lab.apply(&with(2)).await;
    // For the stopped guest the same line is only a warning.
    assert_eq!(codes(&lab.refusal(&with(200), &with_leave("restart")).await), ["would-not-start"; 2]);
    lab.apply(&with(200)).await;
    assert_eq!(codes(&lab.refusal(&with(200), &with_leave("restart")).await), ["would-not-start"]);
}
