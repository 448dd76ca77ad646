use drover_sim::Simulator;
use serde_json::{Value, json};

use super::assert_has;
use crate::support::*;

const SCENE: &str = "
format: 1
guests:
  - type: lxc
    vmid: 200
    config:
      rootfs: local-lvm:1
      unprivileged: 1
      lxc.idmap: [u 0 100000 500, g 0 100000 500]
      lxc.cap.drop:
      lxc.cgroup2.devices.allow: c 226:0 rwm
";

fn lines() -> Value {
    let maps = [["lxc.idmap", "u 0 100000 500"], ["lxc.idmap", "g 0 100000 500"]];
    json!([maps[0], maps[1], ["lxc.cap.drop", ""], ["lxc.cgroup2.devices.allow", "c 226:0 rwm"]])
}

fn cluster() -> Cluster {
    Cluster(Simulator::from_scene(SCENE, Default::default()).unwrap())
}

#[tokio::test]
async fn they_are_read_in_order_and_cannot_be_written() {
    let cluster = cluster();
    assert_has(&refused!(cluster, "PUT {CT}/config lxc.idmap=x"), "not defined in schema");
    refused!(cluster, "PUT {CT}/config delete=lxc");
    ok!(cluster, "PUT {CT}/config cores=2");
    assert_eq!(cluster.config(CT).await["lxc"], lines());
    assert!(!column(&ok!(cluster, "GET {CT}/pending"), "key").contains(&"lxc".to_owned()));

    ok!(cluster, "POST {CT}/snapshot snapname=one");
    assert_eq!(ok!(cluster, "GET {CT}/snapshot/one/config").get("lxc"), None);
    ok!(cluster, "POST {CT}/snapshot/one/rollback");
    ok!(cluster, "POST {CT}/clone newid=201");
    assert_eq!(cluster.config(&format!("{LXC}/201")).await["lxc"], lines());
}

#[tokio::test]
async fn only_root_restores_them() {
    let cluster = cluster();
    let archive = cluster.back_up(200).await;
    let saved = ok!(cluster, "GET /nodes/pve1/vzdump/extractconfig volume={archive}");
    assert_has(saved.as_str().unwrap(), "\nlxc.idmap: g 0 100000 500\n");
    let restore = format!("POST {LXC} restore=1 ostemplate={archive} storage=local-lvm");
    ok!(cluster, "{restore} vmid=201");
    assert_eq!(cluster.config(&format!("{LXC}/201")).await["lxc"], lines());

    let token = cluster.connect().await;
    assert_eq!(token.wait_for(&ok!(token, "{restore} vmid=202")).await, "WARNINGS: 1");
    assert_eq!(cluster.config(&format!("{LXC}/202")).await.get("lxc"), None);
}

#[test]
fn a_scene_gives_them_only_to_a_container_and_on_one_line() {
    for scene in [SCENE.replace("type: lxc", "type: qemu"), SCENE.replace("c 226:0 rwm", r#""a\nb""#)] {
        let mistake = Simulator::from_scene(&scene, Default::default()).unwrap_err();
        assert_has(&mistake.message, "`lxc.");
    }
}
