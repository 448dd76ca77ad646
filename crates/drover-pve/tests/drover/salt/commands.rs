//! What each flag does, and the defects that are not kept.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{BUILT_IN, Cloud, EXTENSION, no_deploy};
use crate::support::{Running, columns, piped, text};

async fn with_guests(provider: &str, names: &str) -> Cloud {
    let cloud = Cloud::new(provider, "").await;
    cloud.run(&format!("-p small {names}")).await.exits(0);
    cloud
}

#[tokio::test]
async fn a_link_called_salt_cloud_prints_as_salt_does() {
    let cloud = Cloud::new(BUILT_IN, "p: {extends: small, net0: 'bridge=vmbr0,ip=dhcp'}").await;
    cloud.made().await;
    let user = &cloud.lab.user;
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_drover"), user.path("salt-cloud")).unwrap();
    cloud.write("map", "p: [web, db]");
    let mut command = Command::new(user.path("salt-cloud"));
    command.args(["-Q", "-m"]).arg(user.path("map")).env_clear().env("SALT_CONFIG_DIR", user.path(""));
    command.env("DROVER_FINGERPRINT", cloud.lab.server.fingerprint());
    let printed = Running::start(piped(command)).end().await.exits(0).stdout;
    let start =
        "lab:\n    ----------\n    proxmox:\n        ----------\n        db:\n            Absent\n        web:\n";
    assert!(
        printed.starts_with(start) && printed.contains("private_ips:\n                - 192.0.2.100\n"),
        "{printed}"
    );

    cloud.run("--list-providers --out yaml --out-file out").await.exits(0);
    assert_eq!(cloud.read("out"), "lab:\n  proxmox: {}\n");
    assert_eq!(cloud.run("--list-providers --out-indent -1").await.stdout, "{\"lab\":{\"proxmox\":{}}}\n");
}

#[tokio::test]
async fn nothing_is_destroyed_without_a_yes() {
    let cloud = with_guests(BUILT_IN, "web").await;
    for (answer, code, left) in [("", 2, 1), ("n\n", 0, 1), ("y\n", 0, 0)] {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(answer.as_bytes()).unwrap();
        drop(writer);
        let mut command = cloud.lab.user.command("salt-cloud -c . -d web");
        command.stdin(Stdio::from(reader));
        let ended = Running::start(command).end().await.exits(code);
        assert!(ended.stderr.contains("      web\n\nProceed? [N/y]"), "{ended}");
        assert_eq!(cloud.lab.names().await.len(), left);
    }
}

#[tokio::test]
async fn a_map_keeps_its_order_and_a_failure_stops_only_dependants() {
    let cloud = Cloud::new(&format!("{BUILT_IN}\n{}", BUILT_IN.replace("lab:", "other:")), "").await;
    let map = "small:\n- web: {requires: [db]}\n- db: {vmid: 200}\n- lone\n- far: {provider: 'other:proxmox', requires: [web]}";
    cloud.write("map", map);
    cloud.lab.cluster.refuse_next("POST", "/200/status/start", 500, "no such luck", &[]);
    let failed = cloud.run("-m map").await.exits(1).json();
    assert!(text(&failed["db"]["Error"]).contains("no such luck") && failed["far"]["Error"].is_string(), "{failed}");
    assert_eq!(cloud.lab.names().await, ["db", "lone"]);

    let already = json!({"Message": "Already running."});
    assert_eq!(
        cloud.result("-m map -P").await,
        json!({"db": no_deploy(), "web": no_deploy(), "far": no_deploy(), "lone": already})
    );
    let found = columns(&cloud.lab.guests().await.into(), &["name", "status"]);
    assert_eq!(found, ["db running", "far running", "lone running", "web running"]);
    assert!(cloud.lab.config("db").await.get("description").is_none());
    cloud.lab.cluster.record_requests();
    assert_eq!(cloud.result("-m map db").await, json!({"db": already}));
    assert_eq!(cloud.lab.writes(), []);
}

#[tokio::test]
async fn pool_size_bounds_the_guests_at_once() {
    let cloud = Cloud::new(BUILT_IN, "").await;
    cloud.write("cloud", "deploy: false\npool_size: 1");
    let progress = cloud.run("-P -p small a b c").await.exits(0).stderr;
    let mut guests: Vec<_> = progress.lines().map(|line| &line[..1]).collect();
    guests.dedup();
    assert_eq!(guests, ["a", "b", "c"], "{progress}");
}

#[tokio::test]
async fn a_hard_map_needs_leave_and_spares_all_that_the_map_names_or_clones() {
    let cloud = with_guests(BUILT_IN, "kept stray").await;
    cloud.write("map", "small: [kept]\ncopy: [new]");
    cloud.refusal("-m map -H", &["enable_hard_maps"]).await;
    cloud.write("cloud", "deploy: false\nenable_hard_maps: True");
    for map in ["small: [kept]\ncopy: [{kept2: {clone_from: 9OOO}}]", "include: [maps.d/*]\nsmall: [kept]"] {
        cloud.write("doubtful", map);
        cloud.refusal("-m doubtful -H kept", &["error"]).await;
    }
    cloud.write("doubtful", "copy: [{kept: {clone_from: ''}}]");
    cloud.refusal("-m doubtful -H", &["`clone_from` is empty"]).await;
    cloud.lab.cluster.refuse_next("POST", "/clone", 500, "no such luck", &[]);
    cloud.run("-m map -H").await.exits(1);
    assert_eq!(cloud.lab.names().await, ["kept", "stray"]);

    assert_eq!(cloud.result("-m map -H new").await["stray"], json!({"Destroyed": "stray was destroyed."}));
    assert_eq!(Vec::from_iter(cloud.ask("-Q").await.as_object().unwrap().keys()), ["debian-13", "kept", "new"]);
}

#[tokio::test]
async fn c23_guests_of_one_name_are_both_listed_and_neither_is_guessed() {
    let cloud = with_guests(BUILT_IN, "web").await;
    cloud.lab.by_hand("POST", "/nodes/pve2/qemu", &[("vmid", "113"), ("name", "web")]).await;
    cloud.write("etc/salt/pki/master/minions/web", "key");
    assert_eq!(cloud.ask("-Q").await["web (113)"]["state"], "stopped");
    for command in ["-d web", "-a stop web"] {
        cloud.refusal(command, &["100 and 113"]).await;
    }
    cloud.run("-d 113").await.exits(0);
    assert_eq!(cloud.run("-d 100").await.exits(0).stdout, "No machines were found to be destroyed\n");
    assert_eq!(
        (cloud.lab.names().await, cloud.read("etc/salt/pki/master/minions/web")),
        (vec!["web".into()], "key".into())
    );
}

#[tokio::test]
async fn c24_a_node_that_is_down_hides_no_other() {
    let cloud = with_guests(BUILT_IN, "web").await;
    cloud.lab.by_hand("POST", "/nodes/pve3/qemu", &[("vmid", "113"), ("name", "away")]).await;
    cloud.lab.cluster.set_node_online("pve3", false);
    let ended = cloud.run("-F").await.exits(0);
    assert_eq!(ended.json()["lab"]["proxmox"]["web"]["config"]["hostname"], "web");
    assert!(ended.stderr.contains("pve3"), "{ended}");
    cloud.write("map", "small: [{away: {host: pve3}}, new]");
    cloud.run("-m map").await;
    assert_eq!(cloud.lab.guests().await.len(), 3);
}

#[tokio::test]
async fn c14_c25_proxmoxs_reason_is_shown_and_no_secret_is() {
    let cloud = Cloud::new(BUILT_IN, "p: {extends: small, password: canary-of-root, memory: 256}").await;
    cloud.lab.cluster.refuse_next(
        "POST",
        "/lxc",
        400,
        "Parameter verification failed.",
        &[("memory", "too odd for canary-of-root")],
    );
    let flags = "-l all --log-file log --event-file events";
    let ended = cloud.run(&format!("-p p web db {flags}")).await.exits(1);
    assert!(ended.stdout.contains("memory: too odd") && ended.stderr.contains("cloud.profiles:3"), "{ended}");
    let all = format!("{ended}{}{}", cloud.read("log"), cloud.read("events"));
    assert!(cloud.read("log").contains("POST /nodes/pve1/lxc") && cloud.read("events").contains("requesting"));
    assert!(!all.contains("canary-of-root") && !all.contains(&cloud.lab.cluster.password()), "{all}");
}

#[tokio::test]
async fn the_extension_reconfigures_clones_and_spares_a_running_guest() {
    let cloud = Cloud::new(EXTENSION, "").await;
    assert_eq!(
        cloud.result("-f clone lab vmid=9000 newid=310 name=db full=1").await,
        json!({"lab": {"proxmox": null}})
    );
    assert_eq!(cloud.ask("-a start db").await["db"]["state"], "running");
    let card = text(&cloud.lab.config("db").await["net0"]);
    cloud.ask("-a reconfigure db cores=4 sockets=2 net0=virtio,bridge=vmbr0,tag=7").await;
    cloud.ask("-a reconfigure db revert=sockets delete=agent").await;
    let config = cloud.lab.config("db").await;
    assert_eq!(
        [&config["cores"], &config["net0"], &config["agent"]],
        [&json!(4), &json!(card + ",tag=7"), &Value::Null]
    );
    assert_ne!(config["sockets"], 2);
    cloud.refusal("-a reconfigure db cores=many", &["`cores`"]).await;

    cloud.refusal("-d db", &["is running"]).await;
    cloud.ask("-a shutdown db timeout=7").await;
    assert!(cloud.lab.writes().iter().any(|write| write.params.get("timeout").is_some_and(|it| it == "7")));
    assert_eq!(cloud.ask("-d db").await, json!({"db": null}));
}

#[tokio::test]
async fn other_drivers_are_left_alone() {
    let cloud = Cloud::new(&format!("{BUILT_IN}\naws: {{driver: ec2, key: 'sdb://x'}}"), "far: {provider: aws}").await;
    assert_eq!(cloud.result("--list-providers").await, json!({"aws": {"ec2": {}}, "lab": {"proxmox": {}}}));
    assert_eq!(cloud.result("--list-profiles aws").await, json!({"far": {"aws": {}}}));
    for command in ["-p far a", "--list-images aws", "-f list_nodes aws"] {
        cloud.refusal(command, &["has the driver `ec2`"]).await;
    }
    cloud.write("map", "small: [a]\nfar: [b]");
    let ended = cloud.run("-m map").await.exits(0);
    assert!(ended.json() == json!({"a": no_deploy()}) && ended.stderr.contains("`ec2`"), "{ended}");
}

#[tokio::test]
async fn a_simulated_run_leaves_the_cluster_and_the_master_alone() {
    let cloud = Cloud::new(
        BUILT_IN,
        "p: {extends: small, deploy: true, script: None, ssh_agent: true, keysize: 2048, ip_address: 192.0.2.9}",
    )
    .await;
    cloud.write("etc/salt/pki/master/minions/web", "key");
    assert_eq!(cloud.result("--sim -p p web").await, json!({"web": {"deployed": true}}));
    cloud.run("--sim -d web").await.exits(0);
    assert_eq!((cloud.lab.cluster.requests(), cloud.read("etc/salt/pki/master/minions/web")), (vec![], "key".into()));
}

#[tokio::test]
async fn a_deploy_that_cannot_work_is_refused_first() {
    let cloud = Cloud::new(BUILT_IN, "").await;
    cloud.write("cloud", "");
    cloud.write("cloud.deploy.d/broken.sh", "echo\n{{ vm[ }}");
    for (settings, words) in [
        ("script: None", "no way to log in"),
        ("password: secret", "`bootstrap-salt` was not found"),
        ("password: secret, script: broken", "in line 2"),
        ("key_filename: gone, script: None", "`key_filename`"),
        ("password: secret, script: 'salt://deploy.sh'", "needs Salt"),
        ("password: secret, script: None, make_master: true", "needs Salt"),
        ("password: secret, script: None, minion: {id: ../master.pem}", "`minion.id`"),
        ("password: secret, script: None, ip_address: null", "address cannot be found"),
    ] {
        cloud.write(
            "cloud.profiles.d/p.conf",
            &format!("base: {{extends: small, ip_address: 192.0.2.9}}\np: {{extends: base, {settings}}}"),
        );
        cloud.refusal("-p p web", &[words]).await;
    }
}

#[tokio::test]
async fn c16_an_agent_that_never_answers_costs_no_guest() {
    let profile = "p: {extends: copy, agent: 1, ipconfig0: ip=dhcp, agent_get_ip: true, wait_for_ip_timeout: 1, ignore_cidr: 192.0.2.0/24}";
    let cloud = Cloud::new(BUILT_IN, profile).await;
    let failed = cloud.run("-p p web").await.exits(1).json();
    assert!(text(&failed["web"]["Error"]).contains("left it running"), "{failed}");
    cloud.write("map", "p: [{web: {ignore_cidr: [10.0.0.0/8], wait_for_ip_timeout: 60}}]");
    assert_eq!(cloud.result("-m map").await, json!({"web": no_deploy()}));
}

#[tokio::test]
async fn a_destroy_takes_only_its_own_guest_and_key() {
    let (cloud, other) =
        (with_guests(BUILT_IN, "web app db").await, with_guests(BUILT_IN, "filler filler2 filler3").await);
    other.run("-p small db").await.exits(0);
    let pin = format!(", fingerprint: '{}'}}", other.lab.server.fingerprint());
    cloud.write("cloud.providers.d/prod.conf", &other.filled(BUILT_IN).replace("lab:", "prod:").replace('}', &pin));
    cloud.write("cloud", "minion: {append_domain: lab.example}");
    let keys = ["web", "web.lab.example", "app.prod.example", "db.lab.example"]
        .map(|id| format!("etc/salt/pki/master/minions/{id}"));
    keys.iter().for_each(|key| cloud.write(key, "key"));
    cloud.refusal("-a destroy web foo=1", &["`foo`"]).await;
    cloud.write("map", "small: [db]");
    cloud.run("-d web app").await.exits(0);
    cloud.run("-d -m map").await.exits(0);
    assert_eq!(keys.map(|key| cloud.read(&key)), ["key", "", "key", "key"]);
    assert_eq!((cloud.lab.names().await.len(), other.lab.names().await.len()), (0, 4));
}

#[tokio::test]
async fn a_guest_with_a_hostname_of_its_own_is_found_again() {
    let cloud = Cloud::new(BUILT_IN, "named: {extends: small, hostname: fixed}").await;
    cloud.refusal("-p named a b", &["more than one guest would be called `fixed`"]).await;
    cloud.write("map", "small: [{web: {hostname: web.example.org}}]");
    cloud.run("-m map").await.exits(0);
    assert_eq!(cloud.ask("-m map -Q").await["web.example.org"]["state"], "running");
    assert_eq!(cloud.ask("-m map -a stop").await, json!({"web": {"Stopped": "web was stopped."}}));
    cloud.run("-m map -d").await.exits(0);
    assert_eq!(cloud.lab.names().await, [""; 0]);
}

#[tokio::test]
async fn a_guest_that_was_begun_from_another_source_is_not_passed_off_as_new() {
    let cloud = Cloud::new(BUILT_IN, "other: {extends: copy, clone_from: 9100}").await;
    cloud.lab.by_hand("POST", "/nodes/pve1/qemu", &[("vmid", "9100"), ("name", "blank")]).await;
    cloud.lab.cluster.refuse_next("POST", "/status/start", 500, "no such luck", &[]);
    cloud.run("-p copy web").await.exits(1);
    cloud.refusal("-p other web", &["another source"]).await;
}
