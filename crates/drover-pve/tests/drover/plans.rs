//! The parts of a plan that the example fleet does not show.

use insta::assert_snapshot;

use crate::support::{Lab, ONE_VM};

#[tokio::test]
async fn what_guests_need_first_heads_the_plan() {
    let fleet = "\
fleet: lab
images:
  debian: {url: 'https://example.org/debian.qcow2?signature=sesame', storage: local}
guests:
  app: {image: debian, vmid: 200, node: pve1, storage: local-lvm, pool: team}
";
    assert_snapshot!(Lab::new(fleet).await.run("plan").await.exits(0), @r#"
    --- stdout
    + local:import/debian-9a22ae952a5b.qcow2: download on pve1 from https://example.org/debian.qcow2
    + pool team: create

    + app: create VM 200 on pve1, local:import/debian-9a22ae952a5b.qcow2
        boot     order=scsi0
        name     app
        ostype   l26
        scsi0    local-lvm:0,import-from=local:import/debian-9a22ae952a5b.qcow2
        scsihw   virtio-scsi-single
        serial0  socket
        vga      serial0
        pool     team
        state    running

    Plan for lab: 1 to create.
    --- stderr
    warning: an image is not told apart by the query of its URL
     --> fleet.yaml:3:17
      |
    3 |   debian: {url: 'https://example.org/debian.qcow2?****************', storage: local}
      |                 ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ one that was fetched with another query is taken for this one
      |
      = note: this concerns `app`
      = help: add its `checksum`
    "#);
}

#[tokio::test]
async fn a_misplaced_guest_differs_and_an_outdated_one_does_not() {
    let lab = Lab::applied(ONE_VM).await;
    let image = "image: 'local:import/debian-13-genericcloud-amd64.qcow2'";
    lab.user.write_fleet(&ONE_VM.replace("clone: debian-13", image));
    assert_snapshot!(lab.run("plan --exit-code").await.exits(0), @r#"
    --- stdout
    = app: keep VM 200 on pve1
        outdated: it was made from another source than the file now names

    Nothing to do for lab: 1 unchanged.
    --- stderr
    "#);
    lab.user.write_fleet(&ONE_VM.replace("pve1", "pve2"));
    assert_snapshot!(lab.run("plan --exit-code").await.exits(3), @r"
    --- stdout
    = app: keep VM 200 on pve1
        misplaced  node  pve1 -> pve2 (not moved)

    Nothing to do for lab: 1 unchanged; a move is left for 1 (`apply --migrate`).
    --- stderr
    warning: the guest stays on pve1
     --> fleet.yaml:3:44
      |
    3 |   app: {clone: debian-13, vmid: 200, node: pve2}
      |                                            ^^^^ this names pve2
      |
      = note: this concerns `app`
      = help: `--migrate` moves it
    ");
}

#[tokio::test]
async fn an_unfinished_guest_is_finished() {
    let lab = Lab::new(ONE_VM).await;
    lab.cluster.fail_next_task("qmstart", "start failed: QEMU exited with code 1");
    lab.run("apply --yes").await.exits(1);
    assert_snapshot!(lab.run("plan").await.exits(0), @r#"
    --- stdout
    + app: finish VM 200 on pve1
        an earlier run did not finish it
        live  state  stopped -> running

    Plan for lab: 1 to finish.
    --- stderr
    "#);
}
