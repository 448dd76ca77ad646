//! What may never reach a stream, and streams that cannot be written.

use drover_sim::Release;

use crate::support::{Ended, Lab, ONE_VM, OS_TEMPLATE, Running};

const PASSWORD: &str = "correct-horse-battery";

fn with_passwords(extra: &str) -> String {
    format!(
        "\
fleet: lab
guests:
  app: {{clone: debian-13, cipassword: {PASSWORD}{extra}}}
  db: {{ostemplate: '{OS_TEMPLATE}', rootfs: 'local-lvm:8', password: {{from_env: ROOT_PASSWORD}}}}
"
    )
}

#[tokio::test]
async fn verbose_shows_requests_and_no_output_shows_a_secret() {
    let mut lab = Lab::new(&with_passwords("")).await;
    lab.user.set("ROOT_PASSWORD", PASSWORD);
    let mut seen = String::new();
    for arguments in ["validate", "plan", "plan --json", "apply --yes", "show app", "show app --json"] {
        seen += &lab.run(&format!("{arguments} -v")).await.exits(0).to_string();
    }
    assert!(seen.contains("GET /cluster/resources -> 200") && seen.contains(" password=********"), "{seen}");

    lab.user.write_fleet(&with_passwords(", cores: many"));
    for arguments in ["validate", "plan --json"] {
        seen += &lab.run(arguments).await.exits(2).to_string();
    }
    assert!(seen.contains("cores: many"), "{seen}");
    let token_secret = lab.server.token().rsplit('=').next().unwrap();
    assert!(!seen.contains(PASSWORD) && !seen.contains(token_secret), "{seen}");
}

#[tokio::test]
async fn a_secret_that_proxmox_repeats_is_masked() {
    let mut lab = Lab::new(&with_passwords("")).await;
    lab.user.set("ROOT_PASSWORD", PASSWORD);
    lab.cluster.refuse_next(
        "POST",
        "/lxc",
        400,
        "refused",
        &[("password", &format!("'{PASSWORD}' is too well known"))],
    );
    let failed = lab.run("apply --yes --json").await.exits(1).to_string();
    assert!(failed.contains("is too well known") && !failed.contains(PASSWORD), "{failed}");
}

/// Sets the window's title, clears the screen by a C1 code, and reverses the text.
const TRICK: &str = "\u{1b}]0;owned\u{7}\u{9b}2J\u{202e}";

#[track_caller]
fn assert_harmless(ended: &Ended) {
    let output = ended.to_string();
    assert!(output.contains("]0;owned"), "the text is missing from {output:?}");
    assert!(!["\u{1b}]", "\u{7}", "\u{9b}", "\u{202e}"].iter().any(|active| output.contains(active)), "{output:?}");
}

#[tokio::test]
async fn control_characters_from_the_cluster_stay_text() {
    let mut lab = Lab::applied(ONE_VM).await;
    // Otherwise escape sequences are stripped from a pipe, and the test would prove nothing of a terminal.
    lab.user.set("CLICOLOR_FORCE", "1");
    let notes = format!("{}{TRICK}", lab.config("app").await["description"].as_str().unwrap());
    lab.by_hand("PUT", "/nodes/pve1/qemu/200/config", &[("description", &notes)]).await;
    lab.user.write_fleet(&ONE_VM.replace("vmid:", "description: new, vmid:"));
    for arguments in ["show app", "show app --json", "plan", "plan --json", "api GET /nodes/pve1/qemu/200/config"] {
        assert_harmless(&lab.run(arguments).await.exits(0));
    }
    assert!(lab.run("show app --json").await.json()["config"]["description"].as_str().unwrap().contains(TRICK));

    lab.cluster.refuse_next("GET", "/version", 400, "refused", &[(TRICK, TRICK)]);
    assert_harmless(&lab.run("api GET /version").await.exits(1));
    lab.cluster.fail_next_task("qmdestroy", TRICK);
    assert_harmless(&lab.run("destroy --yes").await.exits(1));
}

#[tokio::test]
async fn control_characters_stay_text_in_lists_exports_and_progress() {
    let trick = serde_json::to_string(TRICK).unwrap().replace('\u{9b}', "\\x9b");
    let scene = format!(
        "format: 1\nguests:\n  - {{type: qemu, vmid: 300, node: pve1, config: {{name: odd, description: {trick}, args: {trick}}}}}"
    );
    let mut lab = Lab::of(Release::V9, Some(&scene)).await;
    lab.user.set("CLICOLOR_FORCE", "1");
    for arguments in ["export 300", "export 300 --json", "show 300"] {
        assert_harmless(&lab.run(arguments).await.exits(0));
    }
    // Bidirectional marks and C1 codes are text to YAML, so only escapes keep them harmless and whole.
    for notes in ["]0;owned\u{9b}", "]0;owned\u{202e}", "a\n]0;owned\u{202e}\nb"] {
        lab.by_hand("PUT", "/nodes/pve1/qemu/300/config", &[("description", notes), ("delete", "args")]).await;
        let exported = lab.run("export 300").await.exits(0);
        assert_harmless(&exported);
        lab.user.write_fleet(&exported.stdout);
        lab.run("adopt --yes").await.exits(0);
        assert!(lab.config("odd").await["description"].as_str().unwrap().starts_with(notes));
    }

    lab.user.write_fleet(&ONE_VM.replace("vmid:", &format!("description: {trick}, vmid:")));
    for form in ["", "--json"] {
        lab.cluster.fail_next_task("qmstart", TRICK);
        assert_harmless(&lab.run(&format!("apply --yes -v {form}")).await.exits(1));
        for command in ["list", "nodes", "images", "export", "plan"] {
            lab.cluster.refuse_next("GET", "/cluster/resources", 400, TRICK, &[(TRICK, TRICK)]);
            assert_harmless(&lab.run(&format!("{command} {form}")).await.exits(1));
        }
    }
}

#[tokio::test]
async fn control_characters_from_the_user_stay_text() {
    let mut lab = Lab::new("fleet: lab\nguests:\n  app: {cores: \"\\e]0;owned\\a\\x9b\"} # \u{202e}\n").await;
    lab.user.set("CLICOLOR_FORCE", "1");
    for arguments in ["validate", &format!("show {TRICK}"), &format!("validate -f {TRICK}")] {
        assert_harmless(&lab.run(arguments).await.exits(2));
    }
    let unknown_command = lab.run("\u{9b}2J\u{202e}]0;owned").await.exits(2);
    assert_harmless(&unknown_command);
    assert_harmless(&lab.run(&format!("api GET /version -v x={TRICK}")).await.exits(1));
}

#[tokio::test]
async fn closed_pipes_do_not_stop_a_run() {
    let lab = Lab::new(ONE_VM).await;
    for arguments in ["apply --yes -v", "list", "--help"] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = lab.user.command(arguments);
        command.stdout(closed.try_clone().unwrap()).stderr(closed);
        Running::start(command).end().await.exits(0);
    }
    assert_eq!(lab.guests().await[0]["status"], "running");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn data_that_cannot_be_written_is_a_failure() {
    let lab = Lab::new("").await;
    let mut command = lab.user.command("list");
    command.stdout(std::fs::File::options().write(true).open("/dev/full").unwrap());
    Running::start(command).end().await.refuses(1, "cannot write the output");
}
