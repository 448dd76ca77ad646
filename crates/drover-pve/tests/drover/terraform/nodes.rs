//! What goes over SSH. The server is OpenSSH's, and Proxmox's programs are stand-ins.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::sshd::{PASSWORD, Sshd};
use crate::support::OS_TEMPLATE;

const FILE: &str = "proxmox_virtual_environment_file";
const STAND_INS: [(&str, &str); 3] = [
    ("pvesm", r#"echo "$HOME/${2#*/}""#),
    // It waits for the test to do through the API what it would have done.
    ("qm", r#"echo "$@" >"$HOME/qm.log"; read -r _ <"$HOME/done""#),
    (
        "sed",
        r#"for word; do shift; set -- "$@" "$(printf %s "$word" | /bin/sed "s|^/etc/pve/lxc|$HOME|")"; done; exec /bin/sed "$@""#,
    ),
];

async fn node(mut ssh: Value) -> (Sshd, Bridge) {
    let sshd = Sshd::open();
    for (name, script) in STAND_INS {
        sshd.install(name, &format!("#!/bin/sh\n{script}\n"));
    }
    (ssh["username"], ssh["node"]) =
        ("ops".into(), json!([{"name": "pve1", "address": "127.0.0.1", "port": sshd.port}]));
    if ssh["password"].is_null() {
        ssh["private_key"] = sshd.read("key").into();
    }
    (sshd, Bridge::start(Lab::of(Release::V9, None).await, json!({"ssh": [ssh]})).await)
}

fn snippet(name: &str) -> Value {
    json!({"node_name": "pve1", "datastore_id": "local", "content_type": "snippets", "file_mode": "0700", "source_raw": [{"file_name": name, "data": "ünï\n"}]})
}

#[tokio::test]
#[ignore = "needs OpenSSH, which conformance/run installs"]
async fn a_snippet_keeps_its_name_and_a_changed_host_key_is_refused() {
    let (sshd, bridge) = node(json!({})).await;
    let name = "it's $(touch x).yaml";
    assert_eq!(
        bridge.apply(FILE, &Kept::default(), &snippet(name)).await.without_errors().state["id"],
        format!("local:snippets/{name}")
    );
    assert_eq!(
        (sshd.read(name), fs::metadata(sshd.path(name)).unwrap().permissions().mode() & 0o777),
        ("ünï\n".to_owned(), 0o700)
    );
    sshd.make_key("host");
    assert!(bridge.apply(FILE, &Kept::default(), &snippet("b.yaml")).await.says("another key").state.is_null());
    let known = bridge.lab.user.path(".ssh/known_hosts");
    let damaged = format!("{}[127.0.0.1]:{} ssh-rsa AAAAcut\n", fs::read_to_string(&known).unwrap(), sshd.port);
    fs::write(known, damaged).unwrap();
    bridge.apply(FILE, &Kept::default(), &snippet("b.yaml")).await.says("known_hosts for 127.0.0.1 cannot be read");
    assert!(!sshd.path("b.yaml").exists() && !sshd.path("x").exists());
}

#[tokio::test]
#[ignore = "needs OpenSSH, which conformance/run installs"]
async fn a_password_works_through_a_socks_proxy() {
    let proxy = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (sshd, bridge) =
        node(json!({"password": PASSWORD, "socks5_server": proxy.local_addr().unwrap().to_string()})).await;
    let relay = async {
        let (mut client, mut request) = (proxy.accept().await.unwrap().0, [0; 10]);
        client.read_exact(&mut [0; 3]).await.unwrap();
        client.write_all(&[5, 0]).await.unwrap();
        client.read_exact(&mut request).await.unwrap();
        assert_eq!(request[4..], [&[127, 0, 0, 1][..], &sshd.port.to_be_bytes()].concat());
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await.unwrap();
        let mut server = tokio::net::TcpStream::connect(("127.0.0.1", sshd.port)).await.unwrap();
        tokio::io::copy_bidirectional(&mut client, &mut server).await.ok();
    };
    let (nothing, config) = (Kept::default(), snippet("a.yaml"));
    tokio::join!(bridge.apply(FILE, &nothing, &config), relay).0.without_errors();
    assert_eq!(sshd.read("a.yaml"), "ünï\n");
}

#[tokio::test]
#[ignore = "needs OpenSSH, which conformance/run installs"]
async fn a_file_id_is_imported_by_the_node_before_the_first_start() {
    let (sshd, bridge) = node(json!({})).await;
    assert!(
        std::process::Command::new("mkfifo").args(["-m", "666"]).arg(sshd.path("done")).status().unwrap().success()
    );
    let disk = |image: Value| json!({"name": "web", "node_name": "pve1", "disk": [{"interface": "virtio0", "file_id": image, "size": 20, "discard": "on"}]});
    let importing = async {
        let path = sshd.path("done");
        let mut done =
            tokio::task::spawn_blocking(|| fs::File::options().write(true).open(path)).await.unwrap().unwrap();
        let import = "local-lvm:0,import-from=local:import/debian-13-genericcloud-amd64.qcow2";
        bridge.lab.by_hand("POST", "/nodes/pve1/qemu/100/config", &[("virtio0", import)]).await;
        std::io::Write::write_all(&mut done, b"\n").unwrap();
    };
    let (nothing, config) = (Kept::default(), disk("local:iso/a.img".into()));
    let made = tokio::join!(bridge.apply(VM, &nothing, &config), importing).0.without_errors();
    assert_eq!(
        sshd.read("qm.log"),
        format!("set 100 --virtio0 local-lvm:0,import-from={}\n", sshd.path("a.img").display())
    );
    let stored = bridge.lab.config("web").await;
    assert_eq!([&stored["virtio0"], &stored["boot"]], ["local-lvm:vm-100-disk-0,discard=on,size=20G", "order=virtio0"]);
    bridge.is_settled(VM, &made, &config).await;
    assert!(bridge.plan(VM, &made, &disk("local:iso/b.img".into())).await.says("vm-100-disk-0 (20G)").replaces);
    bridge
        .is_settled(VM, &bridge.apply(VM, &made, &disk(Value::Null)).await.without_errors(), &disk(Value::Null))
        .await;
}

#[tokio::test]
#[ignore = "needs OpenSSH, which conformance/run installs"]
async fn id_maps_are_set_changed_and_removed_above_the_snapshots() {
    let (sshd, bridge) = node(json!({})).await;
    let (rest, mut kept) = ("arch: amd64\n\n[old]\nlxc.idmap: u 0 5 5\n", Kept::default());
    fs::write(sshd.path("100.conf"), rest).unwrap();
    for (hosts, lines) in
        [(&[7, 8][..], "lxc.idmap: g 0 7 1\nlxc.idmap: g 0 8 1\n"), (&[9], "lxc.idmap: g 0 9 1\n"), (&[], "")]
    {
        let maps: Value =
            hosts.iter().map(|host| json!({"type": "gid", "container_id": 0, "host_id": host, "size": 1})).collect();
        let config = json!({"node_name": "pve1", "disk": [{"datastore_id": "local-lvm"}], "operating_system": [{"template_file_id": OS_TEMPLATE}], "idmap": maps});
        kept = bridge.apply(CT, &kept, &config).await.without_errors();
        assert_eq!(sshd.read("100.conf"), format!("{lines}{rest}"));
    }
    assert_eq!(bridge.lab.writes().iter().filter(|it| it.path.ends_with("/reboot")).count(), 2);
}

#[tokio::test]
async fn without_ssh_the_plan_says_what_needs_it() {
    let bridge = Bridge::new().await;
    bridge.plan(FILE, &Kept::default(), &snippet("a.yaml")).await.says("error: This needs SSH");
    let config = json!({"node_name": "pve1", "disk": [{"interface": "scsi0", "file_id": UNKNOWN}]});
    bridge.plan(VM, &Kept::default(), &config).await.says("`import_from`");
}

#[tokio::test]
async fn a_source_that_is_no_file_is_told_by_the_plan_and_never_sent() {
    let bridge = Bridge::new().await;
    let config = json!({"node_name": "pve1", "datastore_id": "local", "source_file": [{"path": bridge.lab.user.path(""), "file_name": "a.iso"}]});
    bridge.plan(FILE, &Kept::default(), &config).await.says("The source is no file");
    bridge.apply(FILE, &Kept::default(), &config).await.says("it is no file");
    let config = json!({"node_name": "pve1", "datastore_id": "local", "content_type": "iso", "url": "nonsense"});
    bridge.plan("proxmox_download_file", &Kept::default(), &config).await.says("error: Invalid value for `url`");
}

#[tokio::test]
#[ignore = "needs OpenSSH, which conformance/run installs"]
async fn a_drive_makes_way_for_a_file_id_only_with_leave_to_stop() {
    let (sshd, bridge) = node(json!({})).await;
    sshd.install("qm", "#!/bin/sh\nexit 1\n");
    let vm = |block: &str, file: &str| json!({"name": "web", "node_name": "pve1", block: [{"interface": "sata1", "file_id": file}]});
    let made = bridge.apply(VM, &Kept::default(), &vm("cdrom", "none")).await.without_errors();
    let mut config = vm("disk", "local:iso/a.img");
    config["reboot_after_update"] = false.into();
    bridge.plan(VM, &made, &config).await.says("needs the VM to be stopped");
    config["reboot_after_update"] = true.into();
    bridge.plan(VM, &made, &config).await.says("is restarted");
    bridge.apply(VM, &made, &config).await.says("Could not import");
    assert!(bridge.lab.config("web").await["sata1"].is_null());
}
