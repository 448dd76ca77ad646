//! Arguments as they reach a module that Ansible does not convert for.

use serde_json::json;

use super::{CT, Play, VM, assert_warns, db, web, with};

#[tokio::test]
async fn text_is_read_as_its_arguments_type() {
    let play = Play::new().await;
    let arguments = json!({
        "vmid": "210", "memory": " 768 ", "cores": 2.0, "onboot": "y", "unprivileged": "t", "password": 424242, "cpus": "2",
        "tags": "b,a", "features": ["nesting=1", "mount=cifs,nfs"], "startup": "order=1,up=5", "swap": [], "pool": "",
        "timezone": null, "disk": 3, "storage": "local-lvm", "nameserver": "192.0.2.1 192.0.2.2", "_ansible_verbosity": 4,
    });
    assert_eq!(play.settles(CT, web(arguments)).await["vmid"], 210);
    for (key, stored) in [
        ("memory", "768"),
        ("onboot", "1"),
        ("cpulimit", "2"),
        ("tags", "a;b"),
        ("features", "mount=cifs;nfs,nesting=1"),
        ("startup", "order=1,up=5"),
        ("rootfs", "local-lvm:vm-210-disk-0,size=3G"),
    ] {
        assert_eq!(play.option("web", key).await, stored);
    }
}

#[tokio::test]
async fn a_map_may_be_text() {
    let play = Play::new().await;
    let card = "name=eth0,bridge=vmbr0,ip=192.0.2.5/24";
    play.changes(CT, web(json!({"netif": {"net0": card}}))).await;
    for spelling in [format!(r#"{{"net0":"{card}"}}"#), format!("{{'net0': '{card}',}}"), format!("net0={card}")] {
        play.keeps(CT, web(json!({"netif": spelling}))).await;
        play.refuses(CT, web(json!({"netif": spelling.replace("vmbr0", "vmbr9")})), "vmbr9").await;
    }
}

#[tokio::test]
async fn c28_vm_arguments_get_proxmoxs_names_and_spellings() {
    let play = Play::new().await;
    let arguments = db(json!({
        "agent": true, "bios": "ovmf", "efidisk0": {"storage": "local-lvm", "efitype": "4m", "pre_enrolled_keys": 0},
        "tpmstate0": {"storage": "local-lvm", "version": 2.0}, "nameservers": ["192.0.2.1", "192.0.2.2"], "numa_enabled": "yes",
        "searchdomains": "a.example,b.example", "ide": {"ide2": "local-lvm:cloudinit"}, "proxmox_default_behavior": "no_defaults",
    }));
    play.changes(VM, arguments.clone()).await;
    for (key, part) in [
        ("efidisk0", "pre-enrolled-keys=0"),
        ("tpmstate0", "version=v2.0"),
        ("nameserver", "192.0.2.1 192.0.2.2"),
        ("searchdomain", "a.example b.example"),
        ("numa", "1"),
    ] {
        assert!(play.option("db", key).await.contains(part), "{key}");
    }
    for agent in ["True", "yes", "1", "enabled=1"] {
        play.keeps(VM, with(arguments.clone(), json!({"update": "yes", "update_unsafe": 1, "agent": agent}))).await;
    }
}

#[tokio::test]
async fn a_mistake_is_refused_by_its_arguments_name() {
    let play = Play::new().await;
    for (module, arguments, words) in [
        (CT, web(json!({"memroy": 1})), "`memroy`; did you mean `memory`"),
        (CT, web(json!({"net0": "bridge=vmbr0"})), "inside `netif`"),
        (CT, web(json!({"cores": "many"})), "`cores` must be a whole number"),
        (CT, web(json!({"cores": 0})), "cores: invalid value"),
        (CT, web(json!({"vmid": "3XX"})), "`vmid`"),
        (CT, web(json!({"vmid": -1})), "`vmid`"),
        (CT, web(json!({"onboot": "maybe"})), "`onboot`"),
        (CT, web(json!({"hostname": false})), "put it in quotes"),
        (CT, web(json!({"tags": 24.1})), "put it in quotes"),
        (CT, web(json!({"state": "running"})), "one of: present"),
        (CT, web(json!({"node": null})), "`node` is required"),
        (CT, web(json!({"clone": 100})), "mutually exclusive: clone|ostemplate"),
        (CT, web(json!({"disk": "4"})), "storage: "),
        (CT, web(json!({"mount_volumes": [{"id": "mp0"}]})), "`mount_volumes.mountpoint`"),
        (CT, web(json!({"mount_volumes": [{"id": "mp0", "mountpoint": "/a,ro=1", "host_path": "/a"}]})), "comma"),
        (CT, web(json!({"disk": null, "disk_volume": {"storage": "local-lvm"}})), "`size`"),
        (CT, web(json!({"api_password": "wrong"})), "api_user"),
        (CT, web(json!({"api_password": null})), "api_password, api_token_id"),
        ("proxmox.general9", web(json!({"update": true})), "ostemplate|update"),
        (VM, db(json!({"net": {"0": "virtio,bridge=vmbr0"}})), "write `net0`"),
        (VM, db(json!({"hostpci": {"hostpci0": 2.0}})), "put it in quotes"),
        (VM, db(json!({"efidisk0": {"storage": "local-lvm"}})), "ovmf"),
        (VM, db(json!({"update": true})), "does not exist"),
    ] {
        play.refuses(module, arguments, words).await;
    }
}

#[tokio::test]
async fn each_generation_has_its_own_login_and_defaults() {
    let mut play = Play::new().await;
    let (id, secret) =
        play.lab.server.token().split_once('=').map(|(id, secret)| (id.to_owned(), secret.to_owned())).unwrap();
    let asking = |login| with(json!({"name": "debian-13", "state": "current", "api_password": null}), login);
    play.keeps(VM, asking(json!({"api_user": null, "api_token_id": id, "api_token_secret": secret}))).await;
    play.lab.user.set("PROXMOX_TOKEN_ID", id.split_once('!').unwrap().1);
    play.lab.user.set("PROXMOX_TOKEN_SECRET", &secret);
    play.lab.user.unset("DROVER_FINGERPRINT");
    play.keeps(VM, asking(json!({}))).await;
    play.refuses("proxmox_kvm.general9", asking(json!({})), "api_token_id").await;
    play.refuses("proxmox_kvm.proxmox2", asking(json!({})), "ca_path").await;

    play.changes(CT, web(json!({}))).await;
    play.keeps("proxmox.general10", web(json!({"cores": 3}))).await;
    play.changes(CT, web(json!({"cores": 3}))).await;
}

#[tokio::test]
async fn an_argument_with_no_effect_is_named() {
    let play = Play::new().await;
    assert_warns(
        &play.changes(CT, web(json!({"ip_address": "192.0.2.1"}))).await,
        "no effect in this task: ip_address.",
    );
    assert_warns(&play.changes(CT, json!({"vmid": 100, "state": "started", "memory": 64})).await, "memory");
    assert_warns(
        &play.keeps(CT, web(json!({"unprivileged": false}))).await,
        "`unprivileged` counts only for a new guest",
    );
    assert!(play.keeps(CT, web(json!({"unprivileged": true, "password": "secret"}))).await["warnings"].is_null());
    assert_warns(&play.changes(VM, db(json!({"clone": "debian-13", "cores": 4}))).await, "cores");
}
