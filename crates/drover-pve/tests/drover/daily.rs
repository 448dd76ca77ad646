//! The commands that act on any guest.

use insta::assert_snapshot;

use crate::support::{Lab, OS_TEMPLATE, columns, text};
use crate::terminal::OnTerminal;

async fn lab(more: &str) -> Lab {
    let container = format!("ostemplate: '{OS_TEMPLATE}', storage: local-lvm");
    let guests = format!("{{web-1: {{clone: debian-13, vmid: 201}}, web-2: {{{container}, vmid: 202}}}}");
    Lab::applied(&format!("fleet: lab\ndefaults: {{node: pve1, tags: [web], {more}}}\nguests: {guests}")).await
}

async fn states(lab: &Lab) -> Vec<String> {
    columns(&lab.guests().await.into(), &["node", "status"])
}

#[tokio::test]
async fn each_ends_in_its_state_and_a_repeat_writes_nothing_with_or_without_ha() {
    for more in ["", "ha: true"] {
        let lab = lab(more).await;
        for (command, expected) in [
            ("shutdown web-* --yes", ["pve1 stopped", "pve1 stopped"]),
            ("start tag:web", ["pve1 running", "pve1 running"]),
            ("suspend web-1", ["pve1 paused", "pve1 running"]),
            ("resume 201", ["pve1 running", "pve1 running"]),
            ("snapshot web-* --name before", ["pve1 running", "pve1 running"]),
            ("snapshot web-2 --name before --delete", ["pve1 running", "pve1 running"]),
            ("migrate web-1 web-2 --to pve2", ["pve2 running", "pve2 running"]),
            ("drain pve2 --yes", ["pve1 running", "pve3 running"]),
            ("stop web-1 web-2", ["pve1 stopped", "pve3 stopped"]),
        ] {
            for is_first in [true, false] {
                lab.cluster.record_requests();
                let ended = lab.run(command).await.exits(0);
                assert_eq!(states(&lab).await, expected, "{more}: {command}");
                assert_eq!(lab.writes().is_empty(), !is_first, "{more}: {command}");
                assert!(is_first || ended.stderr.is_empty() && ended.stdout.starts_with("Nothing to do"), "{ended}");
            }
        }
    }
}

#[tokio::test]
async fn a_reboot_and_a_rollback_leave_a_running_guest_running() {
    for more in ["", "ha: true"] {
        let lab = lab(more).await;
        let data = lab.cluster.write_to(201, "scsi0");
        lab.run("snapshot web-* --name good").await.exits(0);
        assert_ne!(lab.cluster.write_to(201, "scsi0"), data);
        for command in ["reboot web-1 web-2", "rollback web-1 web-2 --name good"] {
            lab.run(command).await.exits(0);
            assert_eq!(states(&lab).await, ["pve1 running"; 2], "{more}: {command}");
        }
        assert_eq!(lab.cluster.content_of(201, "scsi0"), data);
        assert_eq!(
            columns(&lab.run("snapshots --json").await.exits(0).json(), &["guest", "name"]),
            ["web-1 good", "web-2 good"]
        );
    }
}

#[tokio::test]
async fn a_paused_or_hibernated_vm_is_resumed_first() {
    let lab = lab("").await;
    for (how, command) in [("", "shutdown web-1 web-2"), ("--to-disk", "snapshot web-1 web-2 --name no")] {
        lab.run(&format!("suspend web-1 {how}")).await.exits(0);
        lab.run(command).await.refuses(2, "resume it first");
    }
    for (command, state) in [("suspend web-1 --to-disk", "pve1 stopped"), ("resume web-1", "pve1 running")] {
        lab.run(command).await.exits(0);
        assert_eq!(states(&lab).await[0], state);
    }
}

#[tokio::test]
async fn a_pattern_that_stops_guests_shows_them_and_asks() {
    let lab = lab("").await;
    lab.run("snapshot web-* --name good").await.exits(0);
    lab.cluster.record_requests();
    for command in ["stop web-*", "shutdown tag:web", "reboot web-?", "rollback web-* --name good", "drain pve1"] {
        assert!(lab.run(command).await.refuses(2, "no terminal").stderr.contains("web-2  lxc   202"), "{command}");
    }
    assert_eq!(lab.writes(), []);
    let mut terminal = OnTerminal::start(&lab.user, "stop web-*");
    terminal.type_at("This stops 2 guests at once. Go ahead? [y/N] ", "y\n").await;
    assert_snapshot!(terminal.end().await.exits(0).stdout, @r"

    GUEST  RESULT   TYPE  VMID  NODE  NOTE
    web-1  stopped  qemu  201   pve1  -
    web-2  stopped  lxc   202   pve1  -

    Done: 2 stopped.
    ");
}

#[tokio::test]
async fn what_reading_shows_is_refused_before_any_write() {
    let lab = lab("").await;
    lab.run("snapshot web-1 --name good").await.exits(0);
    lab.by_hand("PUT", "/nodes/pve1/qemu/201/config", &[("scsi3", "/dev/sdb")]).await;
    lab.cluster.record_requests();
    for (command, words) in [
        ("rollback web-1 web-2 --name good", "`web-2` cannot be rolled back: it has no snapshot `good`"),
        ("migrate web-1 web-2 --to pve2", "`web-1` cannot be migrated: its `scsi3` is a path of pve1"),
        ("snapshot web-1 web-2 --name new", "`web-1` cannot be snapshotted: one of its volumes takes no snapshots"),
        ("migrate web-2 --to pve9", "there is no node `pve9`"),
        ("suspend web-2", "cannot suspend a container"),
        ("start debian-13", "it is a template"),
        ("stop web-1 wbe-2", "did you mean `web-2`?"),
        ("snapshot web-1 --name ../x", "2 to 40 letters"),
    ] {
        lab.run(command).await.refuses(2, words);
    }
    assert_eq!(lab.writes(), []);
    assert_snapshot!(lab.run("drain pve1 --yes").await.exits(1).stdout, @r"

    GUEST  RESULT    TYPE  VMID  NODE  NOTE
    web-1  blocked   qemu  201   pve1  its `scsi3` is a path of pve1
    web-2  migrated  lxc   202   pve2  -

    Not done: 1 migrated, 1 blocked. Once the cause is gone, run the same command again to finish.
    ");
}

#[tokio::test]
async fn a_lost_answer_is_ridden_out_but_no_reboot_is_sent_twice() {
    let lab = lab("").await;
    lab.cluster.lose_next_answer("POST", "/snapshot");
    lab.run("snapshot web-1 --name once").await.exits(0);
    lab.cluster.lose_next_answer("POST", "/reboot");
    lab.run("reboot web-1").await.exits(1);
    assert_eq!(lab.writes().len(), 2);
}

#[tokio::test]
async fn a_log_is_followed_to_the_end_of_its_task() {
    let lab = lab("").await;
    lab.cluster.fail_next_task("qmigrate", "no route");
    let failed = lab.run("migrate web-1 --to pve2 --json").await.exits(1).json();
    let upid = text(&failed["report"]["guests"][0]["error"]["task"]);
    assert!(
        columns(&lab.run("tasks web-1 --json").await.exits(0).json(), &["upid", "type"])
            .contains(&format!("{upid} qmigrate"))
    );
    let log = lab.run(&format!("tasks {upid}")).await.exits(0).stdout;
    assert!(
        log.contains("no route") && lab.run(&format!("tasks {upid} --follow")).await.exits(1).stdout == log,
        "{log}"
    );

    let held = lab.cluster.hold_next_task("qmigrate");
    let migration = lab.user.start("migrate web-1 --to pve2");
    held.reached().await;
    let mut following = lab.user.start("tasks --running --follow");
    assert!(following.stdout_line().await.contains("starting migration"));
    held.release();
    assert!(following.end().await.exits(0).stdout.ends_with("TASK OK\n"));
    migration.end().await.exits(0);
}

#[tokio::test]
async fn exec_passes_its_words_to_an_agent_as_they_are() {
    let lab = lab("").await;
    lab.run("exec web-2 --via agent -- true").await.refuses(1, "it runs with no agent");
    let ended = lab.run("exec web-1 --via agent --json -- echo a;b").await.exits(0);
    assert_eq!(columns(&ended.json(), &["name", "status"]), ["web-1 0"]);
    assert!(lab.writes().last().unwrap().params["command"].contains("a;b"));
}

#[tokio::test]
async fn a_word_that_is_one_guests_key_and_anothers_name_is_refused() {
    let lab = Lab::applied("fleet: lab\nguests: {db: {name: db-old, vmid: 201}, db2: {name: db, vmid: 202}}").await;
    lab.run("stop db --yes").await.refuses(2, "several guests: 202, 201");
}

#[tokio::test]
async fn a_node_that_is_away_is_named_in_the_json() {
    let lab = lab("").await;
    lab.cluster.set_node_online("pve2", false);
    let told = lab.run("start * --json").await.exits(1).json();
    assert_eq!(columns(&told["diagnostics"], &["summary"]), ["node pve2 is offline"]);
}

#[tokio::test]
async fn a_rebuild_that_stops_names_the_guests_that_are_left() {
    let lab =
        Lab::applied("fleet: lab\nguests: {a: {clone: debian-13}, b: {clone: debian-13, vmid: 202, after: a}}").await;
    lab.cluster.refuse_next("POST", "/202/status/shutdown", 500, "not today", &[]);
    let ended = lab.run("rebuild a b --yes").await.exits(1);
    assert!(ended.stdout.contains("run `drover rebuild b` to finish"), "{ended}");
}
