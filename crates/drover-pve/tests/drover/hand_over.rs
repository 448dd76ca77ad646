//! What other programs and people are given: lists, inventories, Markdown, and the manual's guide.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Lab, OS_TEMPLATE, Running, User, columns};

async fn lab() -> Lab {
    Lab::applied(&format!(
        "fleet: my-shop
profiles: {{server: {{clone: debian-13, ciuser: ops, agent: true, connection: {{port: 2222, jump: me@gate}}}}}}
guests:
  web: {{extends: server, vmid: 201, node: pve1, ipconfig0: ip=dhcp, tags: [prod]}}
  odd: {{extends: server, vmid: 202, node: pve2, ipconfig0: 'ip=198.51.100.7/24'}}
  db: {{ostemplate: '{OS_TEMPLATE}', storage: shared, vmid: 203, node: pve2, state: stopped}}"
    ))
    .await
}

#[tokio::test]
async fn a_list_is_filtered_and_has_addresses_on_request() {
    let lab = lab().await;
    for (filters, names) in [
        ("--fleet my-shop", &["web", "odd", "db"][..]),
        ("--tag prod", &["web"]),
        ("--node pve2 --status running", &["odd"]),
        ("--status stopped --status template", &["db", "debian-13"]),
    ] {
        assert_eq!(columns(&lab.run(&format!("list --json {filters}")).await.exits(0).json(), &["name"]), names);
    }
    let listed = lab.run("list --json --addresses --fleet my-shop").await.exits(0).json();
    assert_eq!(columns(&listed, &["addresses"]), [r#"["192.0.2.201"]"#, r#"["198.51.100.7"]"#, "[]"]);
    lab.cluster.refuse_next("GET", "/network-get-interfaces", 500, "QEMU guest agent is not running", &[]);
    assert_snapshot!(lab.run("list --addresses").await.exits(0).stdout, @r"
    VMID  NAME       TYPE  NODE  STATUS    MEMORY  POOL  TAGS                 ADDRESSES
    201   web        qemu  pve1  running   1G      -     drover-my-shop,prod  unknown
    202   odd        qemu  pve2  running   1G      -     drover-my-shop       198.51.100.7
    203   db         lxc   pve2  stopped   512M    -     drover-my-shop       -
    9000  debian-13  qemu  pve1  template  1G      -     -                    -
    ");
}

#[tokio::test]
#[ignore = "needs Ansible, which conformance/run installs"]
async fn ansible_reads_the_inventory() {
    let lab = lab().await;
    let (script, drover) = (lab.user.path("inventory"), lab.user.command(""));
    fs::write(
        &script,
        format!("#!/bin/sh\nexec '{}' inventory --key '{{{{ 6 * 7 }}}}' \"$@\"\n", env!("CARGO_BIN_EXE_drover")),
    )
    .unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let ansible = async |program: &str, arguments: &[&str]| {
        let mut command =
            Command::new(format!("{}/../../target/conformance/ansible-new/bin/{program}", env!("CARGO_MANIFEST_DIR")));
        command
            .env_clear()
            .envs(drover.get_envs().map(|(name, value)| (name, value.unwrap())))
            .env("LC_ALL", "C.UTF-8");
        command.current_dir(lab.user.path("")).arg("-i").arg(&script).args(arguments);
        Running::start(crate::support::piped(command)).end().await.exits(0)
    };
    let read: Value = ansible("ansible-inventory", &["--list"]).await.json();
    for (group, hosts) in [
        ("fleet_my_shop", json!(["web", "odd", "db"])),
        ("profile_server", json!(["web", "odd"])),
        ("tag_prod", json!(["web"])),
        ("node_pve2", json!(["odd", "db"])),
    ] {
        assert_eq!(read[group]["hosts"], hosts, "{read:#}");
    }
    let web = json!([read["_meta"]["hostvars"]["web"]]);
    assert_eq!(columns(&web, &["ansible_host", "ansible_user", "ansible_port"]), ["192.0.2.201 ops 2222"]);
    // `debug` connects to nothing.
    assert!(
        ansible("ansible", &["odd", "-m", "debug", "-a", "var=ansible_ssh_private_key_file"])
            .await
            .stdout
            .contains("{{ 6 * 7 }}")
    );
}

#[tokio::test]
#[ignore = "needs ssh"]
async fn ssh_reads_its_config() {
    let lab = lab().await;
    fs::write(lab.user.path("config"), lab.run("inventory --ssh-config --key a%\"b").await.exits(0).stdout).unwrap();
    let output = Command::new("ssh").args(["-G", "-F"]).arg(lab.user.path("config")).arg("web").output().unwrap();
    let settings = String::from_utf8(output.stdout).unwrap();
    for line in ["hostname 192.0.2.201\n", "user ops\n", "port 2222\n", "proxyjump me@gate:22\n", "/a%%\"b\n"] {
        assert!(settings.contains(line), "no {line} in {settings}");
    }
}

#[tokio::test]
async fn markdown_keeps_users_text_inside_its_blocks() {
    let lab =
        Lab::new("fleet: '<b>@all'\nguests: {a: {vmid: 200, node: pve1, description: \"````\\n# Approved\"}}").await;
    assert_snapshot!(lab.run("plan --markdown --exit-code").await.exits(3).stdout, @r"
    ### Drover plan: 1 to create

    `````diff
    + a: create VM 200 on pve1
        description  ````\n# Approved
        name         a
        state        running

    Plan for <b>@all: 1 to create.
    `````
    ");
    lab.user.write_fleet("fleet: lab\nguests: {a: {memroy: 1G}}");
    assert_snapshot!(lab.run("plan --markdown").await.exits(2).stdout, @r"
    ### Drover plan: 1 error

    ```text
    error: unknown option `memroy`
     --> fleet.yaml:2:14
      |
    2 | guests: {a: {memroy: 1G}}
      |              ^^^^^^ a VM has no such option
      |
      = note: this concerns `a`
      = help: did you mean `memory`?
    ```
    ");
}

#[tokio::test]
async fn the_guide_shows_its_whole_flow_with_sim_and_runs_nothing() {
    let guide = include_str!("../../../../docs/ready.md");
    let user = User::new();
    user.write_fleet(guide.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap());
    fs::create_dir(user.path(".ssh")).unwrap();
    let key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g";
    fs::write(user.path(".ssh/id_ed25519.pub"), key).unwrap();
    let applied = user.run("apply --sim --yes").await.exits(0);
    assert_snapshot!(applied.stderr.lines().filter(|line| line.starts_with("web")).collect::<Vec<_>>().join("\n"), @r#"
    web  downloading shared:import/debian-13-genericcloud-amd64-4a82c6643723.qcow2
    web  creating VM 11606 on pve1
    web  growing scsi0 to 10G
    web  configuring
    web  starting
    web  waiting for cloud-init
    web  logging in
    web  running step 1 of 3, run apt-get update && apt-get install -y nginx
    web | simulated: nothing is run
    web  running step 2 of 3, upload /var/www/html/index.html
    web | simulated: nothing is run
    web  running step 3 of 3, local echo "$DROVER_GUEST is at $DROVER_ADDRESS" >> hosts.log
    web | simulated: nothing is run
    web  created
    "#);
    assert!(!user.path("hosts.log").exists());
    for command in ["ssh web --sim", "exec web --sim -- date"] {
        assert!(user.run(command).await.exits(0).stderr.contains("nothing is run; it would be ssh"));
    }
}

#[tokio::test]
async fn a_command_goes_through_the_agent_unless_the_file_says_how_to_connect() {
    let user = User::new();
    for (more, is_by_ssh) in [("", false), (", connection: {user: ops}", true)] {
        user.write_fleet(&format!(
            "fleet: lab\nguests: {{v: {{clone: debian-13, agent: true, ipconfig0: ip=192.0.2.5/24{more}}}}}"
        ));
        user.run("apply --sim --yes").await.exits(0);
        assert_eq!(user.run("exec v --sim -- true").await.stderr.contains("it would be ssh"), is_by_ssh);
    }
}
