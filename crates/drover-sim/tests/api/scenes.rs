//! Clusters described in a file.

use drover_sim::{Release, Simulator};

use crate::direct::*;
use crate::support::*;

const EXAMPLE: &str = include_str!("../../../../examples/cluster.yaml");

#[tokio::test]
async fn the_example_is_a_cluster_that_its_operator_can_work_on() {
    for release in [Release::V8, Release::V9] {
        let cluster = Cluster(Simulator::from_scene(EXAMPLE, settings(release, 0.0)).unwrap());
        assert_eq!(cluster.vmids().await.len(), 221);
        let operator = Direct::with_token(&cluster, "ops@pve!ci=00000000-0000-4000-8000-000000000000");
        let guests = ok!(operator, "GET /cluster/resources type=vm");
        assert_eq!(guests.as_array().unwrap().len(), 200);
        let sixth = ["name", "node", "pool", "status"].map(|field| column(&guests, field).remove(5));
        assert_eq!(sixth, ["web-6", "pve2", "web", "running"]);
        assert_eq!(cluster.config(&format!("{QEMU}/1000")).await["scsi0"], "ceph:vm-1000-disk-0,size=16G");

        ok!(cluster, "POST {QEMU}/9000/clone newid=100 target=pve4");
        ok!(cluster, "POST /nodes/pve4/qemu/100/status/start");
        ok!(cluster, "POST {LXC}/2000/status/start");
        ok!(cluster, "DELETE /nodes/pve2/lxc/2001");
    }
}

#[tokio::test]
async fn json_will_do_and_what_is_left_out_is_the_default() {
    let text = r#"{"format": 1, "nodes": [{"name": "solo", "cpus": 2, "memory": "4G"}]}"#;
    let cluster = Cluster(Simulator::from_scene(text, settings(Release::V9, 0.0)).unwrap());
    assert_eq!(column(&ok!(cluster, "GET /cluster/status"), "name"), ["simulated", "solo"]);
    assert_eq!(ok!(cluster, "GET /nodes/solo/status")["memory"]["total"], 4_u64 << 30);
    ok!(cluster, "POST /nodes/solo/qemu/9000/clone newid=100");
}

#[tokio::test]
async fn ten_thousand_guests_fit_and_are_reported_from_the_start() {
    let text = "format: 1\nguests: { type: lxc, vmid: 10000, count: 10000, config: { hostname: 'ct{vmid}' } }";
    let cluster = Cluster(Simulator::from_scene(text, settings(Release::V9, 1.0)).unwrap());
    let names = column(&ok!(cluster, "GET /cluster/resources type=vm"), "name");
    assert_eq!((names.len(), names[10_000].as_str()), (10_001, "ct19999"));
}

#[test]
fn a_mistake_is_told_with_its_place() {
    let mistake = |text: &str| Simulator::from_scene(text, settings(Release::V9, 0.0)).unwrap_err().to_string();
    assert!(mistake("").starts_with("1:1: the file is empty"));
    assert_eq!(mistake("format: 2\nracks: []"), "1:9: format 2 needs a newer release");
    for (text, expected) in [
        ("nodes:\n  - name: a\n    cpu: 2", "4:5: unknown key `cpu`; the keys here are name, count, cpus"),
        ("nodes: []\nnodes: []", "3:1: `nodes` is written twice"),
        ("nodes: { name: a, count: 2 }", "2:16: two nodes are named `a`"),
        ("nodes: { name: a, memory: 64 }", "2:27: `memory` must be a size with a unit"),
        ("storages: { id: it, type: lvm, content: iso }", "2:41: `content` must be among images, rootdir on lvm"),
        ("users: { id: a@pve, totp: hunter-2 }", "2:27: `totp` must be a secret in base 32"),
        ("acl: { path: /, roles: Boss, users: root@pam }", "2:24: `Boss` is not known"),
        ("guests: { type: qemu }", "2:9: `vmid` is missing"),
        ("guests: { type: qemu, vmid: 8999, count: 2 }", "2:9: `guests`: VM 9000 already exists"),
        ("guests: { type: qemu, vmid: 100, node: pve9 }", "2:40: `pve9` is not known"),
        ("guests: { type: qemu, vmid: 100, pool: a }", "2:40: the pool `a` is not among `pools`"),
        ("guests: { type: lxc, vmid: 100, config: { name: a } }", "2:49: a lxc config has no `name`"),
        ("guests: { type: qemu, vmid: 100, config: { cores: 0 } }", "2:51: `cores`: value must have a minimum"),
        ("guests: { type: qemu, vmid: 100, config: { ide0: 'local:1' } }", "2:50: `ide0`: storage 'local' does not"),
        ("guests: { type: qemu, vmid: 100, count: 10001 }", "2:41: `count` must be a whole number from 1 to 10000"),
        ("guests:\n- { type: lxc, count: 10000 }\n- { type: lxc }", "4:3: a cluster may have at most 10000 guests"),
    ] {
        let told = mistake(&format!("format: 1\n{text}"));
        assert!(told.starts_with(expected), "{text}: {told}");
    }
    let heavy =
        format!("format: 1\nguests: {{ type: lxc, count: 10000, config: {{ description: {} }} }}", "a".repeat(4000));
    assert!(mistake(&heavy).ends_with("bytes of guests' configs"));
}
