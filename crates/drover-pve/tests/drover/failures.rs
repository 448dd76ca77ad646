//! Runs that the cluster refuses, warns about or cannot finish, and runs that their user stops.

use std::io::Write;

use insta::assert_snapshot;
use rustix::process::Signal;

use crate::support::{Lab, ONE_VM, OS_TEMPLATE, Running, SHOP, columns};

#[tokio::test]
async fn c14_a_refusal_names_the_guest_the_parameter_and_the_reason() {
    let fleet = format!(
        "\
fleet: lab
guests:
  db:
    ostemplate: {OS_TEMPLATE}
    vmid: 200
    node: pve1
    rootfs: local-lvm:8
    net0: name=eth0,bridge=vmbr0
"
    );
    let lab = Lab::new(&fleet).await;
    let reasons = [("net0", "invalid format - no room for eth0"), ("swap", "not on this node")];
    lab.cluster.refuse_next("POST", "/lxc", 400, "Parameter verification failed.", &reasons);
    assert_snapshot!(lab.run("apply --yes").await.exits(1), @r#"
    --- stdout
    + db: create container 200 on pve1, local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst
        hostname      db
        net0          name=eth0,bridge=vmbr0
        rootfs        local-lvm:8
        unprivileged  1
        state         running

    Plan for lab: 1 to create.

    GUEST  RESULT  TYPE  VMID  NODE  NOTE
    db     failed  lxc   200   pve1  does not exist

    Not done: 1 failed. Once the cause is gone, run the same command again to finish.
    --- stderr
    db  creating container 200 on pve1
    db  failed: Parameter verification failed.
    error: `db` failed while creating container 200 on pve1
     --> fleet.yaml:8:11
      |
    8 |     net0: name=eth0,bridge=vmbr0
      |           ^^^^^^^^^^^^^^^^^^^^^^ net0: invalid format - no room for eth0
      |
      = note: Parameter verification failed.
      = note: swap: not on this node
      = note: POST /nodes/pve1/lxc was answered with status 400
    "#);
    assert!(lab.names().await.is_empty());
}

#[tokio::test]
async fn c15_a_warning_is_success_and_is_shown() {
    let lab = Lab::new(&ONE_VM.replace("vmid:", "bios: ovmf, vmid:")).await;
    let applied = lab.run("apply --yes").await.exits(0);
    assert!(applied.stderr.contains("no efidisk configured"), "{applied}");
    assert_snapshot!(applied.stderr, @r#"
    app  cloning 9000 to VM 200 on pve1
    app  configuring
    app  starting
    app  warning: no efidisk configured! Using temporary efivars disk.
    app  created
    warning: `app`: no efidisk configured! Using temporary efivars disk.
    "#);
    assert_eq!(lab.writes().iter().filter(|write| write.path.ends_with("/status/start")).count(), 1);
    assert_eq!(columns(&lab.guests().await.into(), &["name", "status"]), ["app running"]);
}

#[tokio::test]
async fn a_failed_task_stops_its_dependants_and_the_next_run_finishes() {
    let lab = Lab::new(SHOP).await;
    lab.cluster.fail_next_task("vzstart", "startup for container failed");
    let failed = lab.run("apply --yes").await.exits(1);
    assert!(failed.stderr.contains("error: `db` failed") && failed.stderr.contains("startup for container failed"));
    assert_snapshot!(failed.stdout[failed.stdout.find("GUEST").unwrap()..], @r#"
    GUEST  RESULT   TYPE  VMID   NODE  NOTE
    web-1  skipped  qemu  29207  pve1  does not exist; it waits for `db`, which is not done
    web-2  skipped  qemu  52449  pve2  does not exist; it waits for `db`, which is not done
    web-3  skipped  qemu  23141  pve3  does not exist; it waits for `db`, which is not done
    db     failed   lxc   23431  pve1  exists

    Not done: 1 failed, 3 skipped. Once the cause is gone, run the same command again to finish.
    "#);

    lab.run("apply --yes").await.exits(0);
    assert_eq!(columns(&lab.guests().await.into(), &["status"]), ["running"; 4]);
}

#[tokio::test]
async fn a_guest_on_an_offline_node_blocks_only_itself() {
    let fleet = format!("{ONE_VM}  far: {{clone: debian-13, vmid: 300, node: pve3}}\n");
    let lab = Lab::applied(&fleet).await;
    lab.cluster.set_node_online("pve3", false);
    lab.run("apply").await.exits(1);

    lab.user.write_fleet(&fleet.replace("vmid:", "onboot: true, vmid:"));
    assert_snapshot!(lab.run("plan --exit-code").await.exits(1), @r#"
    --- stdout
    ~ app: update VM 200 on pve1
        live  onboot  0 -> 1

    ! far: cannot plan VM 300 on pve3
        VM 300 on pve3 may be this guest, and pve3 cannot be reached

    Plan for lab: 1 to update, 1 blocked.
    --- stderr
    "#);
    lab.run("apply --yes").await.exits(1);
    assert_eq!(lab.config("app").await["onboot"], 1);
}

#[tokio::test]
async fn a_signal_stops_the_run_says_what_exists_and_the_next_run_finishes() {
    for signal in [Signal::INT, Signal::TERM] {
        let fleet = format!("{ONE_VM}  later: {{clone: debian-13, vmid: 300, node: pve1, after: app}}\n");
        let lab = Lab::new(&fleet).await;
        let start = lab.cluster.hold_next_task("qmstart");
        let mut apply = lab.user.start("apply --yes");
        start.reached().await;
        apply.signal(signal);
        let stopped = apply.end().await.exits(1);
        insta::allow_duplicates! {
            assert_snapshot!(stopped.stdout[stopped.stdout.find("GUEST").unwrap()..], @r#"
            GUEST  RESULT       TYPE  VMID  NODE  NOTE
            app    interrupted  qemu  200   pve1  exists; Proxmox may still be starting
            later  interrupted  qemu  300   pve1  does not exist

            Stopped: 2 interrupted. Run the same command again to finish.
            "#);
        }

        start.release();
        lab.run("apply --yes").await.exits(0);
        assert_eq!(columns(&lab.guests().await.into(), &["name", "status"]), ["app running", "later running"]);
    }
}

#[tokio::test]
async fn a_signal_during_a_clone_does_not_claim_to_know_whether_the_guest_exists() {
    let lab = Lab::new(ONE_VM).await;
    let clone = lab.cluster.hold_next_task("qmclone");
    let mut apply = lab.user.start("apply --yes --json");
    clone.reached().await;
    apply.signal(Signal::INT);
    let report = apply.end().await.exits(1).json()["report"].take();
    assert_eq!(report["interrupted"], true);
    assert_eq!(columns(&report["guests"], &["outcome", "vmid", "exists"]), ["interrupted 200 null"]);
}

#[tokio::test]
async fn a_signal_ends_a_wait_for_the_fleet_file() {
    let lab = Lab::new("").await;
    let (reader, mut writer) = std::io::pipe().unwrap();
    let mut command = lab.user.command("apply --yes -f /dev/stdin");
    command.stdin(reader);
    let mut apply = Running::start(command);
    // More than a pipe holds, so that this returns only once the file is being read.
    writer.write_all("#\n".repeat(100_000).as_bytes()).unwrap();
    apply.signal(Signal::INT);
    apply.end().await.refuses(1, "interrupted; nothing was changed");
}

#[tokio::test]
async fn a_plain_refusal_that_names_an_option_is_shown_at_its_line() {
    let lab = Lab::new(&ONE_VM.replace("vmid:", "cores: 3, vmid:")).await;
    lab.cluster.refuse_next("PUT", "/config", 500, "unable to parse value of 'cores'", &[]);
    let applied = lab.run("apply --yes").await.exits(1);
    assert!(applied.stderr.contains("fleet.yaml:3:34") && applied.stderr.contains("^ Proxmox names this"), "{applied}");
}

#[tokio::test]
async fn c23_two_guests_with_one_name_are_both_listed_and_only_an_id_picks_one() {
    let lab = Lab::new("fleet: lab\nguests:\n  test: {cores: 2}\n").await;
    for vmid in ["112", "113"] {
        lab.by_hand("POST", "/nodes/pve1/qemu", &[("vmid", vmid), ("name", "test")]).await;
    }
    let listed = lab.run("list").await.exits(0);
    assert_eq!(listed.stdout.lines().filter(|line| line.contains("test")).count(), 2, "{listed}");
    for command in ["show test", "adopt --yes"] {
        let refused = lab.run(command).await;
        assert!(["112", "113"].iter().all(|vmid| refused.stderr.contains(vmid)), "{refused}");
    }
    assert!(lab.writes().is_empty());

    lab.user.write_fleet("fleet: lab\nguests:\n  test: {cores: 2, vmid: 113}\n");
    lab.run("adopt --yes").await.exits(0);
    lab.run("apply --yes").await.exits(0);
    assert!(lab.writes().iter().all(|write| write.path.contains("/113/")));
    assert_eq!(lab.by_hand("GET", "/nodes/pve1/qemu/113/config", &[]).await["cores"], 2);
}

#[tokio::test]
async fn a_clone_with_a_mistake_still_counts_as_going() {
    let file = |more: &str, rest: &str| {
        format!("fleet: lab\nguests:\n  t: {{clone: debian-13, template: true{more}}}\n  c: {{clone: t{more}{rest}}}")
    };
    let lab = Lab::applied(&file("", "")).await;
    lab.user.write_fleet(&file(", state: absent", ", memory: '{{ nope }}'"));
    let told = lab.run("plan --json").await.exits(2).json();
    assert_eq!(crate::support::columns(&told["diagnostics"], &["code"]), ["undefined-variable"]);
}
