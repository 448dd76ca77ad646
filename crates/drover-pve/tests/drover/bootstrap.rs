//! Bootstraps against OpenSSH's own server. Every guest is reached at its loopback port.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustix::process::Signal;

use crate::sshd::{PASSWORD, Sshd};
use crate::support::{Lab, Running, piped};

const KEY: &str = "key: $HOME/key";
/// Prints a line, and goes on once the test says so, or has cleared up.
const HANGING: &str = "'echo hanging; until [ -e go ] || [ ! -e key ]; do sleep 0.05; done; echo two >> steps'";

/// `$HOME` stands for the home of the server's user.
async fn lab(sshd: &Sshd, login: &str, guests: &str) -> Lab {
    let lab = Lab::new("").await;
    rewrite(&lab, sshd, login, guests);
    lab
}

fn rewrite(lab: &Lab, sshd: &Sshd, login: &str, guests: &str) {
    let connection = format!("{{host: 127.0.0.1, port: {}, user: ops, {login}}}", sshd.port);
    let fleet = format!("fleet: lab\ndefaults: {{connection: {connection}}}\nguests:\n  {guests}");
    lab.user.write_fleet(&fleet.replace("$HOME/", &sshd.path("").display().to_string()));
}

async fn until_it_says(running: &mut Running, words: &str) {
    loop {
        let line = running.stderr_line().await;
        assert!(!line.is_empty(), "it never said `{words}`");
        if line.contains(words) {
            return;
        }
    }
}

#[tokio::test]
#[ignore = "needs sshd, which conformance/run installs"]
async fn each_kind_of_step_runs_once_and_all_text_stays_text() {
    let sshd = Sshd::open();
    let guest = r#""a'`touch pwned`":
    name: a
    wait: ssh
    bootstrap:
      - run: printf '%s|' "$DROVER_GUEST" "$V" {{ name | quote }} >> seen; cat; echo "$V"
        env: {V: {from_env: VALUE}}
      - run: [touch, "two words; touch pwned"]
      - {script: setup.sh, args: ["x y"]}
      - upload: {from: data.bin, to: "~/new folder/", mode: 640}
      - upload: {content: "", to: -empty}
      - local: echo "$DROVER_GUEST $DROVER_TOKEN"; echo here >> local"#;
    let mut lab = lab(&sshd, KEY, guest).await;
    lab.user.set("VALUE", "can'ary \"$(touch pwned)\"");
    fs::write(lab.user.path("setup.sh"), "#!/usr/bin/env bash\r\nwords=(\"$@\"); echo \"${words[0]}\" >> seen\r\n")
        .unwrap();
    let data: Vec<u8> = (0..5_000_000_u32).map(|number| (number % 251) as u8).collect();
    fs::write(lab.user.path("data.bin"), &data).unwrap();

    let applied = lab.run("apply --yes -v").await.exits(0);
    lab.run("apply --yes").await.exits(0);
    assert_eq!(sshd.read("seen"), "a'`touch pwned`|can'ary \"$(touch pwned)\"|a'`touch pwned`|x y\n");
    assert!(sshd.path("two words; touch pwned").exists() && sshd.path("-empty").exists());
    assert!(!sshd.path("pwned").exists() && !lab.user.path("pwned").exists());
    let uploaded = sshd.path("new folder/data.bin");
    assert!(
        fs::read(&uploaded).unwrap() == data && fs::metadata(uploaded).unwrap().permissions().mode() & 0o777 == 0o640
    );
    assert_eq!(fs::read_to_string(lab.user.path("local")).unwrap(), "here\n");
    assert!(applied.stderr.contains("a'`touch pwned` | ********\n"), "{applied}");
    let token_secret = lab.server.token().rsplit('=').next().unwrap();
    assert!(!applied.to_string().contains("can'ary") && !applied.to_string().contains(token_secret), "{applied}");
}

#[tokio::test]
#[ignore = "needs sshd, which conformance/run installs"]
async fn a_server_that_comes_up_late_is_waited_for() {
    let sshd = Sshd::closed();
    let lab = lab(&sshd, KEY, "a: {wait: {for: ssh, timeout: 300ms}}").await;
    let failed = lab.run("apply --yes").await.exits(1);
    assert!(
        failed.stderr.contains(&format!("left it running: 127.0.0.1, port {}: Connection refused", sshd.port)),
        "{failed}"
    );

    rewrite(&lab, &sshd, KEY, &format!("a: {{wait: 'port:{}', bootstrap: {{run: touch ran}}}}", sshd.port));
    let mut applying = lab.user.start("apply --yes --bootstrap");
    until_it_says(&mut applying, "still waiting").await;
    sshd.listen();
    applying.end().await.exits(0);
    assert!(sshd.path("ran").exists());
}

#[tokio::test]
#[ignore = "needs sshd, which conformance/run installs"]
async fn a_failing_script_is_shown_and_the_next_apply_goes_on_with_it() {
    let sshd = Sshd::open();
    let guest = "a: {bootstrap: [run: echo one >> steps, run: 'cat missing; echo two >> steps']}";
    let lab = lab(&sshd, KEY, guest).await;
    let failed = lab.run("apply --yes").await.exits(1);
    for words in ["`a` failed while running step 2 of 2", "it ended with status 1", "a | cat: missing: No such file"] {
        assert!(failed.stderr.contains(words), "{failed}");
    }
    fs::write(sshd.path("missing"), "").unwrap();
    lab.run("apply --yes").await.exits(0);
    assert_eq!(sshd.read("steps"), "one\ntwo\n");
}

#[tokio::test]
#[ignore = "needs sshd, which conformance/run installs"]
async fn a_step_that_is_cut_short_is_run_again_and_those_before_it_are_not() {
    let sshd = Sshd::open();
    let with = |more| format!("a: {{bootstrap: [run: echo one >> steps, {{name: two, run: {HANGING}, {more}}}]}}");
    let lab = lab(&sshd, KEY, &with("timeout: 500ms")).await;
    assert!(lab.run("apply --yes").await.exits(1).stderr.contains("it has not ended after 0.5 s"));
    rewrite(&lab, &sshd, KEY, &with(""));
    for is_dropped in [true, false] {
        let mut applying = lab.user.start("apply --yes");
        until_it_says(&mut applying, "a | hanging").await;
        if is_dropped {
            sshd.drop_connections()
        } else {
            applying.signal(Signal::INT)
        }
        assert_eq!(applying.end().await.exits(1).stderr.contains("the connection was lost"), is_dropped);
    }
    fs::write(sshd.path("go"), "").unwrap();
    lab.run("apply --yes").await.exits(0);
    assert!(sshd.read("steps").starts_with("one\ntwo\n") && sshd.read("steps").matches("one").count() == 1);
}

#[tokio::test]
#[ignore = "needs sshd, which conformance/run installs"]
async fn a_wrong_key_is_named_and_the_apis_password_is_not_tried() {
    let sshd = Sshd::open();
    let mut lab = lab(&sshd, "key: $HOME/stranger", "a: {}").await;
    lab.log_in_as_root();
    lab.run("apply --yes").await.exits(0);
    rewrite(&lab, &sshd, "key: $HOME/stranger", "a: {bootstrap: {run: touch ran}}");
    let failed = lab.run("apply --yes --bootstrap").await.exits(1);
    assert!(
        failed.stderr.contains(&format!("`ops` was refused, with {}", sshd.path("stranger").display())),
        "{failed}"
    );
    assert!(!sshd.read("log").contains("password") && !sshd.path("ran").exists());
}

#[tokio::test]
#[ignore = "needs sshd, which conformance/run installs"]
async fn a_changed_host_key_is_refused_until_it_is_meant() {
    let sshd = Sshd::open();
    let lab = lab(&sshd, KEY, "a: {bootstrap: {run: echo ran >> steps}}").await;
    lab.run("apply --yes").await.exits(0);
    sshd.make_key("host");
    assert!(lab.run("apply --yes --bootstrap").await.exits(1).stderr.contains("its host key has changed"));
    assert_eq!(sshd.read("steps"), "ran\n");
    lab.run("apply --yes --new-host-key").await.exits(0);
    assert_eq!(sshd.read("steps"), "ran\nran\n");
}

#[tokio::test]
#[ignore = "needs sshd, which conformance/run installs"]
async fn a_password_serves_the_login_and_sudo_and_no_command_gets_it() {
    let sshd = Sshd::open();
    let steps = "[run: 'echo \"$SUDO_USER\" >> users; cat >> users', {run: 'echo \"${SUDO_USER:-none}\" >> users', sudo: false}, upload: {content: x, to: file}]";
    let lab = lab(&sshd, &format!("password: {PASSWORD}, sudo: true"), &format!("a: {{bootstrap: {steps}}}")).await;
    assert!(!lab.run("apply --yes -v").await.exits(0).to_string().contains(PASSWORD));
    assert_eq!([sshd.read("users"), sshd.read("file")], ["ops\nnone\n", "x"]);
}

#[tokio::test]
#[ignore = "needs sshd, which conformance/run installs"]
async fn the_agents_key_gets_through_a_known_jump_host() {
    let (sshd, gate) = (Sshd::open(), Sshd::open());
    let mut lab = lab(&sshd, &format!("jump: 'ops@127.0.0.1:{}'", gate.port), "a: {bootstrap: {run: touch ran}}").await;
    let (socket, mut agent) = (lab.user.path("agent"), Command::new("ssh-agent"));
    agent.args(["-D", "-s", "-a"]).arg(&socket);
    let mut agent = Running::start(piped(agent));
    agent.stdout_line().await;
    let added = Command::new("ssh-add")
        .arg("-q")
        .args([sshd.path("key"), gate.path("key")])
        .env("SSH_AUTH_SOCK", &socket)
        .status();
    assert!(added.unwrap().success());
    lab.user.set("SSH_AUTH_SOCK", socket.to_str().unwrap());

    assert!(lab.run("apply --yes").await.exits(1).stderr.contains("is not in ~/.ssh/known_hosts"));
    fs::create_dir(lab.user.path(".ssh")).unwrap();
    fs::write(lab.user.path(".ssh/known_hosts"), format!("[127.0.0.1]:{} {}", gate.port, gate.read("host.pub")))
        .unwrap();
    lab.run("apply --yes").await.exits(0);
    assert!(sshd.path("ran").exists() && !gate.path("ran").exists() && gate.read("log").contains("Accepted publickey"));
}

#[tokio::test]
#[ignore = "needs sshd, which conformance/run installs"]
async fn twenty_guests_are_bootstrapped_at_once() {
    let sshd = Sshd::open();
    // No step ends until all have begun.
    let step = r#"'touch "at-$DROVER_GUEST"; until [ $(ls at-* | wc -l) = 20 ]; do sleep 0.2; done; echo "I am $DROVER_GUEST"'"#;
    let lab = lab(&sshd, KEY, &format!("g-(10..29): {{bootstrap: {{run: {step}, timeout: 2m}}}}")).await;
    let applied = lab.run("apply --yes").await.exits(0);
    assert!((10..30).all(|number| applied.stderr.contains(&format!("g-{number} | I am g-{number}\n"))), "{applied}");
}

#[tokio::test]
#[ignore = "needs sshd, which conformance/run installs"]
async fn the_users_own_ssh_trusts_the_recorded_key() {
    let sshd = Sshd::open();
    let mut lab = lab(&sshd, KEY, "g-(1..2): {bootstrap: {run: date}}").await;
    lab.run("apply --yes").await.exits(0);
    // `ssh` finds its user's files without HOME, so it is told to use none.
    let real =
        "exec /usr/bin/ssh -F none -oUserKnownHostsFile=none -oStrictHostKeyChecking=yes -oUpdateHostKeys=no \"$@\"";
    let made = Command::new("sh")
        .args(["-c", "printf '#!/bin/sh\\n%s\\n' \"$0\" > \"$1\"; chmod +x \"$1\"", real])
        .arg(lab.user.path("ssh"))
        .status();
    assert!(made.unwrap().success());
    lab.user.set("PATH", &lab.user.path("").display().to_string());
    let mut lines: Vec<_> =
        lab.run("exec g-* -- echo a;b $HOME").await.exits(0).stdout.lines().map(String::from).collect();
    lines.sort();
    assert_eq!(lines, ["g-1 | a;b $HOME", "g-2 | a;b $HOME"]);
    lab.run("exec g-1 -- false").await.refuses(1, "`g-1`: the command ended with status 1");
    lab.run("ssh g-1 -- exit 7").await.exits(7);
}

#[tokio::test]
async fn through_an_agent_a_file_goes_in_pieces_and_no_request_shows_a_script() {
    let steps = "[{name: a, run: echo canary}, upload: {from: big, to: /big}]";
    let guest =
        format!("{{clone: debian-13, agent: true, connection: {{via: agent}}, wait: cloud-init, bootstrap: {steps}}}");
    let lab = Lab::new(&format!("fleet: lab\nguests: {{a: {guest}}}")).await;
    fs::write(lab.user.path("big"), vec![0xff; 100 << 10]).unwrap();
    let applied = lab.run("apply --yes -v").await.exits(0);
    assert_eq!(lab.writes().iter().filter(|write| write.path.ends_with("/agent/exec")).count(), 1 + 1 + 3 + 1);
    assert!(!applied.to_string().contains("canary") && applied.stderr.contains("input-data=********"), "{applied}");
}

#[tokio::test]
async fn a_local_step_ends_at_its_first_failure_and_tells_no_other_steps_secret() {
    let steps = r#"[{local: 'echo $A > saved', env: {A: {from_env: A}}}, local: "cat saved; false; touch went-on"]"#;
    let lab = Lab::new(&format!("fleet: lab\nguests: {{a: {{bootstrap: {steps}}}}}")).await;
    let failed = lab.user.run_with(&[("A", "canary")], "apply --yes").await.exits(1);
    assert!(failed.stderr.contains("a | ********") && !failed.to_string().contains("canary"), "{failed}");
    assert!(!lab.user.path("went-on").exists());
}
