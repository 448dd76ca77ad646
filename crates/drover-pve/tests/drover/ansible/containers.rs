//! `proxmox`.

use futures_util::future::join_all;
use serde_json::json;

use super::{CT, Play, assert_warns, web, with};
use crate::support::text;

#[tokio::test]
async fn c04_c26_an_update_grows_volumes_and_keeps_the_mac() {
    for module in [CT, "proxmox.general9"] {
        let play = Play::new().await;
        let mount = |size: u8| json!([{"id": "mp0", "storage": "local-lvm", "size": size, "mountpoint": "/srv", "options": {"backup": true}}]);
        play.settles(
            module,
            web(json!({"netif": {"net0": "name=eth0,bridge=vmbr0,tag=5"}, "mount_volumes": mount(1)})),
        )
        .await;
        let card = play.option("web", "net0").await;
        let update = |more| with(json!({"node": "pve1", "hostname": "web", "update": true}), more);
        play.keeps(module, update(json!({"netif": {"net0": "name=eth0,bridge=vmbr0"}}))).await;

        let changed =
            json!({"netif": {"net0": "name=eth0,bridge=vmbr0,mtu=1400"}, "mount_volumes": mount(3), "disk": "4"});
        let diff = play.settles(module, update(changed)).await["diff"].take();
        assert_eq!(diff["before"], json!({"mp0.size": "1G", "net0.tag": "5", "rootfs.size": "2G"}));
        assert_eq!(diff["after"], json!({"mp0.size": "3G", "net0.mtu": "1400", "rootfs.size": "4G"}));
        assert_eq!(play.option("web", "net0").await.replace("mtu=1400", "tag=5").len(), card.len());
        assert!(
            play.option("web", "net0").await.contains(card.split(',').find(|it| it.starts_with("hwaddr")).unwrap())
        );
        let mut sizes: Vec<_> =
            play.lab.cluster.volumes().iter().filter(|it| it.owner == Some(100)).map(|it| it.size >> 30).collect();
        sizes.sort_unstable();
        assert_eq!(sizes, [3, 4]);
        play.refuses(module, update(json!({"disk": "1"})), "cannot shrink").await;

        play.settles(module, update(json!({"delete": ["mp0"]}))).await;
        assert_eq!(play.option("web", "unused0").await, "local-lvm:vm-100-disk-1");
        play.settles(module, update(json!({"delete": "unused0"}))).await;
    }
}

#[tokio::test]
async fn each_state_settles_and_a_running_container_is_spared() {
    let play = Play::new().await;
    let state = |state: &str, force: bool| json!({"hostname": "web", "state": state, "force": force});
    play.keeps(CT, state("absent", false)).await;
    play.refuses(CT, state("started", false), "does not exist").await;
    assert_warns(
        &play.run(CT, with(state("started", false), json!({"_ansible_check_mode": true}))).await,
        "an earlier task",
    );
    play.changes(CT, web(json!({}))).await;
    play.keeps(CT, state("restarted", false)).await;
    play.settles(CT, state("started", false)).await;
    assert_warns(&play.changes(CT, web(json!({"cmode": "shell"}))).await, "next restart: cmode");
    play.changes(CT, state("restarted", false)).await;
    assert_warns(&play.keeps(CT, state("absent", false)).await, "is not removed");
    play.keeps("proxmox.general9", state("absent", true)).await;
    play.refuses(CT, state("template", false), "is running").await;
    play.settles(CT, state("stopped", false)).await;
    play.changes(CT, state("started", false)).await;
    play.settles(CT, state("template", true)).await;
    play.settles(CT, state("absent", false)).await;
    play.refuses(CT, json!({"vmid": 9000, "state": "absent"}), "is not an lxc").await;
}

#[tokio::test]
async fn force_overwrites_only_once_the_new_container_can_be_made() {
    let play = Play::new().await;
    play.changes(CT, web(json!({"cores": 3}))).await;
    play.refuses(CT, web(json!({"force": true, "ostemplate": "local:vztmpl/gone.tar.zst"})), "gone.tar.zst").await;
    for (more, words) in [
        (json!({"mounts": {"mp0": "local-lvm:vm-100-disk-0,mp=/old"}}), "names a volume"),
        (json!({"vmid": 100, "hostname": "other"}), "is called web"),
        (json!({"node": "pve2"}), "not on pve2"),
        (json!({"node": "pve2", "state": "absent"}), "not on pve2"),
        (json!({"vmid": "", "state": "absent"}), "`vmid` must be a whole number"),
    ] {
        play.refuses(CT, web(with(more, json!({"force": true}))), words).await;
    }
    assert_eq!(play.changes("proxmox.general9", web(json!({"force": true}))).await["vmid"], 100);
    assert_eq!((play.lab.names().await, play.option("web", "cores").await), (vec!["web".into()], "null".into()));
    play.changes(CT, json!({"vmid": 100, "state": "started"})).await;
    play.refuses(CT, web(json!({"force": true})), "is running").await;
}

#[tokio::test]
async fn each_type_of_clone_is_what_it_says() {
    let play = Play::new().await;
    play.changes(CT, web(json!({}))).await;
    let clone = |name: &str, kind: &str| json!({"node": "pve1", "hostname": name, "clone": 100, "clone_type": kind, "storage": "local-lvm"});
    play.refuses(CT, clone("a", "linked"), "no template").await;
    play.refuses(CT, with(clone("a", "full"), json!({"clone": 555})), "does not exist").await;
    play.settles(CT, clone("copy", "opportunistic")).await;
    play.changes(CT, json!({"vmid": 100, "state": "template"})).await;
    for (kind, is_linked) in [("opportunistic", true), ("linked", true), ("full", false)] {
        play.changes("proxmox.general9", clone(kind, kind)).await;
        assert_eq!(play.lab.writes()[0].params["full"] == "0", is_linked);
    }
}

#[tokio::test]
async fn c11_twenty_forks_with_no_vmid_make_twenty_guests() {
    let play = Play::new().await;
    let results =
        join_all((0..20).map(|number| play.run(CT, web(json!({"hostname": format!("ct{number:02}")}))))).await;
    let guests = play.lab.guests().await;
    assert_eq!(guests.len(), 20, "{results:#?}");
    assert!(
        results.iter().zip(guests).all(|(result, guest)| result["failed"].is_null() && result["vmid"] == guest["vmid"]),
        "{results:#?}"
    );
}

#[tokio::test]
async fn c25_c30_a_failure_has_proxmoxs_reason_and_no_secret_and_a_rerun_finishes() {
    let play = Play::new().await;
    let arguments = web(json!({"password": "canary-of-root", "tags": ["a"], "_ansible_diff": true}));
    play.lab.cluster.refuse_next(
        "PUT",
        "/config",
        400,
        "Parameter verification failed.",
        &[("tags", "not for canary-of-root")],
    );
    let failed = play.run(CT, arguments.clone()).await;
    assert!(
        text(&failed["msg"]).contains("tags: not for") && failed["changed"] == true && failed["vmid"] == 100,
        "{failed}"
    );
    let finished = play.settles("proxmox.general9", arguments).await;
    assert!(
        !format!("{failed}{finished}").contains("canary") && !failed.to_string().contains(&play.lab.cluster.password())
    );
    assert_eq!([play.option("web", "tags").await, play.option("web", "description").await], ["a", "null"]);
}

#[tokio::test]
async fn c23_c24_a_name_is_never_guessed() {
    let play = Play::new().await;
    for (vmid, node) in [(112, "pve1"), (113, "pve3")] {
        play.changes(CT, web(json!({"vmid": vmid, "node": node}))).await;
    }
    play.refuses(CT, json!({"hostname": "web", "state": "absent"}), "(112, 113)").await;
    play.lab.cluster.set_node_online("pve3", false);
    play.refuses(CT, web(json!({"vmid": 113})), "cannot be reached").await;
    play.changes(CT, json!({"vmid": 112, "state": "started"})).await;
}
