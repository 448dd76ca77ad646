//! The deploy, over OpenSSH's server, and a real minion that is started with what it has delivered.

use std::fs;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use drover_api::Pace;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use super::{BUILT_IN, Cloud};
use crate::sshd::{PASSWORD, Sshd};
use crate::support::{Running, piped};

const CONFORMANCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../conformance");
const KEYS: &str = "etc/salt/pki/master/minions";
/// It stands for the stock script, whose name it must hold to get that one's flags.
const SCRIPT: &str = "#!/bin/sh\r\n# bootstrap-salt\r\n[ -e broken ] && exit 3\r\n\
    echo \"$*|$V|$SUDO_USER|{{ vm['name'] }}\" > called; cat \"$2/minion.pem\"; cp -rp \"$2\" delivered\r\n";

async fn cloud(sshd: &Sshd, settings: &str) -> Cloud {
    let home = sshd.path("").display().to_string();
    let login = format!("ip_address: 127.0.0.1, ssh_port: {}, ssh_username: ops, key_filename: {home}key", sshd.port);
    let profile =
        format!("p: {{extends: copy, script: own, keysize: 2048, tmp_dir: {home}.saltcloud, {login}, {settings}}}");
    let cloud = Cloud::new(BUILT_IN, &profile).await;
    cloud.write("cloud", "minion: {master: 127.0.0.1}");
    cloud.write("cloud.deploy.d/own.sh", SCRIPT);
    cloud
}

fn uploads(sshd: &Sshd) -> usize {
    fs::read_dir(sshd.path("")).unwrap().filter(|it| format!("{it:?}").contains(".saltcloud")).count()
}

#[tokio::test]
#[ignore = "needs sshd, which conformance/run installs"]
async fn c30_a_failed_deploy_cleans_up_and_a_rerun_finishes_it() {
    let sshd = Sshd::open();
    let settings = format!(
        "sudo_password: {PASSWORD}, grains: {{role: web}}, minion: {{append_domain: example.org, api_key: {PASSWORD}}}, force_minion_config: true, \
         script_args: -x 'two words', script_env: {{V: \"it's $(touch pwned)\"}}, preflight_cmds: [touch broken], \
         file_map: {{tree: put/tree, gone: put/gone}}, inline_script: ['false', touch inline], start_action: state.apply"
    );
    let cloud = cloud(&sshd, &settings).await;
    cloud.write("tree/deep/file", "text");
    let failed = cloud.run("-p p web").await.exits(1);
    assert!(failed.stdout.contains("status 3") && failed.stderr.contains("`start_action` needs Salt"), "{failed}");
    assert_eq!((uploads(&sshd), sshd.read("put/tree/deep/file")), (0, "text".to_owned()));

    cloud.write("cloud.profiles", &cloud.read("cloud.profiles").replace("touch broken", "rm broken"));
    let ended = cloud.run("-p p web --event-file events").await.exits(0);
    let files = json!({"deployed": true, "File Upload Success": [{"tree": "put/tree"}], "File Upload Failure": [{"gone": "put/gone"}]});
    assert_eq!(ended.json(), json!({"web": files}));
    assert!(sshd.read("called").ends_with(" -F -x two words|it's $(touch pwned)|ops|web\n"), "{}", sshd.read("called"));
    assert!(sshd.path("inline").exists() && !sshd.path("pwned").exists() && uploads(&sshd) == 0);
    assert_eq!(sshd.read("delivered/grains"), "role: web\n");
    assert!(sshd.read("delivered/minion").contains("salt-cloud:\n    driver: proxmox\n    profile: p\n"));
    assert_eq!(cloud.read(&format!("{KEYS}/web.example.org")), sshd.read("delivered/minion.pub"));
    let shown = format!("{ended}{}", cloud.read("events"));
    assert!(!shown.contains(sshd.read("delivered/minion.pem").lines().nth(3).unwrap()) && !shown.contains(PASSWORD));
    let tag = |line: &str| {
        serde_json::from_str::<Value>(line).unwrap()["tag"].as_str().unwrap().replace("salt/cloud/web/", "")
    };
    assert_eq!(
        Vec::from_iter(cloud.read("events").lines().map(tag)),
        ["creating", "requesting", "deploying", "deploy_script", "created"]
    );
    assert_eq!(cloud.lab.names().await, ["web"]);

    assert!(cloud.result("-p p web").await["web"]["Error"].is_string());
    cloud.run("-d web").await.exits(0);
    assert_eq!(fs::read_dir(cloud.lab.user.path(KEYS)).unwrap().count(), 0);
}

/// One of Salt's daemons, which is killed with all its processes.
struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        _ = self.0.wait();
    }
}

#[tokio::test]
#[ignore = "needs sshd and Salt, which conformance/run installs"]
async fn a_real_minion_answers_a_real_master_with_the_keys_and_config_that_were_delivered() {
    let (sshd, listeners) = (Sshd::open(), [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()));
    let [returns, publishes] = listeners.each_ref().map(|listener| listener.local_addr().unwrap().port());
    let user = String::from_utf8(Command::new("id").arg("-un").output().unwrap().stdout).unwrap();
    // Grains would probe the network.
    let common = format!("user: {}, skip_grains: true, enable_fqdns_grains: false, ipv6: false", user.trim());
    let own = format!("master_port: {returns}, root_dir: $HOME/guest, pki_dir: /pki, {common}");
    let cloud = cloud(&sshd, &format!("sudo: false, minion: {{{own}}}")).await;
    let ports = format!("interface: 127.0.0.1, ret_port: {returns}, publish_port: {publishes}");
    cloud.write("master", &format!("{{root_dir: $HOME, id: master, worker_threads: 1, {ports}, {common}}}"));
    cloud.write("minion", &format!("{{root_dir: $HOME, id: master, {common}}}"));
    assert_eq!(cloud.result("-p p web -k").await, json!({"web": {"deployed": true}}));
    assert_eq!(uploads(&sshd), 1);
    for (name, folder) in [("minion", "guest"), ("minion.pem", "guest/pki"), ("minion.pub", "guest/pki")] {
        cloud.write(&format!("{folder}/{name}"), &sshd.read(&format!("delivered/{name}")));
    }

    let salt = |program: &str, folder: &str| {
        let (home, mut command) = (
            cloud.lab.user.path(""),
            Command::new(format!("{CONFORMANCE}/../target/conformance/salt-builtin/bin/{program}")),
        );
        command.env_clear().env("PATH", "/usr/bin:/bin").env("PYTHONPATH", format!("{CONFORMANCE}/peers/guard"));
        command
            .env("GUARD_PORT", returns.to_string())
            .env("GUARD_FOLDER", &home)
            .env("HOME", &home)
            .env("LANG", "C.UTF-8");
        command.arg("-c").arg(home.join(folder));
        command
    };
    drop(listeners);
    let daemon = |program, folder| Daemon(salt(program, folder).process_group(0).stdin(Stdio::null()).spawn().unwrap());
    let _daemons = [daemon("salt-master", ""), daemon("salt-minion", "guest")];
    let pace = Pace::begin();
    loop {
        let mut ping = salt("salt", "");
        ping.args(["--out=json", "--timeout=3", "web", "test.ping"]);
        let ended = Running::start(piped(ping)).end().await;
        if serde_json::from_str(&ended.stdout).is_ok_and(|answer: Value| answer == json!({"web": true})) {
            break;
        }
        assert!(pace.waited() < Duration::from_secs(240), "{ended}");
        pace.pause().await;
    }
    assert_eq!(cloud.read(&format!("{KEYS}/web")), sshd.read("delivered/minion.pub"));
}
