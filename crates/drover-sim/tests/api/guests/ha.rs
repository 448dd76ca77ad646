use std::time::Duration;

use drover_sim::{Release, Simulator};
use serde_json::{Value, json};

use super::assert_has;
use crate::support::*;

const HA: &str = "/cluster/ha";

async fn state(cluster: &Cluster, vmid: u32) -> Value {
    let row = cluster.row(vmid).await;
    json!([row["node"], row["status"], row["hastate"]])
}

#[tokio::test]
async fn a_new_resource_is_started_and_goes_only_with_purge() {
    let cluster = Cluster::with_container("").await;
    assert_has(&refused!(cluster, "POST {HA}/resources sid=vm:200"), "is not a VM");
    ok!(cluster, "POST {HA}/resources sid=200");
    assert_eq!(state(&cluster, 200).await, json!(["pve1", "running", "started"]));
    ok!(cluster, "POST {CT}/migrate target=pve2 restart=1 target-storage=shared");
    assert_eq!(state(&cluster, 200).await, json!(["pve2", "running", "started"]));
    assert_eq!(cluster.volumes_on("pve2", "local-lvm").await.len(), 1, "the storage option is dropped");
    ok!(cluster, "POST /nodes/pve2/lxc/200/status/stop");
    assert_eq!(ok!(cluster, "GET {HA}/resources/ct:200")["state"], "stopped");
    assert_has(&refused!(cluster, "DELETE /nodes/pve2/lxc/200"), "used in HA resources and purge parameter not set.");
    ok!(cluster, "DELETE /nodes/pve2/lxc/200 purge=1");
    assert_eq!(ok!(cluster, "GET {HA}/resources"), json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_start_ends_before_anything_has_happened() {
    let cluster = Cluster(Simulator::new(settings(Release::V9, 1.0)));
    ok!(cluster, "POST {QEMU} vmid=100 ha-managed=1");
    let starting = cluster.spawn(format!("POST {VM}/status/start"));
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(column(&ok!(cluster, "GET /nodes/pve1/tasks typefilter=hastart"), "status"), ["OK"]);
    let status = ok!(cluster, "GET {VM}/status/current");
    assert_eq!(json!([status["status"], status["ha"]]), json!(["stopped", { "managed": 1, "state": "stopped" }]));
    starting.await.unwrap().unwrap();
    assert_eq!(cluster.status(VM).await, "running");
}

#[tokio::test]
async fn a_guest_that_starts_nowhere_ends_in_error_until_it_is_disabled() {
    let cluster = Cluster::with_vm("net0=virtio,bridge=missing").await;
    ok!(cluster, "POST {HA}/resources sid=vm:100");
    assert_eq!(state(&cluster, 100).await, json!(["pve2", "stopped", "error"]));
    assert_eq!(column(&ok!(cluster, "GET /nodes/pve1/tasks typefilter=qmstart"), "user"), ["root@pam"; 2]);
    assert_has(&refused!(cluster, "PUT {HA}/resources/100 state=stopped"), "must be disabled and fixed first");
    assert_has(&refused!(cluster, "POST /nodes/pve2/qemu/100/status/start"), "ha-manager set vm:100 --state started");
    ok!(cluster, "PUT {HA}/resources/100 state=disabled");
    assert_eq!(column(&ok!(cluster, "GET {HA}/status/current"), "state").pop().unwrap(), "disabled");
    ok!(cluster, "PUT {HA}/resources/100 state=ignored");
    assert_eq!(ok!(cluster, "GET /nodes/pve2/qemu/100/status/current")["ha"], json!({ "managed": 0 }));
}

#[tokio::test]
async fn release_8_has_groups_and_a_guest_fails_back_to_the_best_node() {
    let cluster = Cluster::of(Release::V8);
    assert_has(&refused!(cluster, "GET {HA}/rules"), "501");
    ok!(cluster, "POST {QEMU} vmid=100 scsi0=shared:1");
    ok!(cluster, "POST {HA}/groups group=east nodes=pve3:2,pve2:1");
    ok!(cluster, "POST {HA}/resources sid=100 group=east");
    assert_eq!(state(&cluster, 100).await, json!(["pve3", "running", "started"]));
    assert_has(&refused!(cluster, "DELETE {HA}/groups/east"), "ha group is used by service 'vm:100'");
    for (is_online, node) in [(false, "pve2"), (true, "pve3")] {
        cluster.0.set_node_online("pve3", is_online);
        ok!(cluster, "GET {HA}/status/current");
        assert_eq!(state(&cluster, 100).await, json!([node, "running", "started"]));
    }
}

#[tokio::test]
async fn release_9_has_rules_that_part_and_join_guests() {
    let cluster = Cluster::with_vm("ha-managed=1 start=1").await;
    assert_has(&refused!(cluster, "GET {HA}/groups"), "ha groups have been migrated to rules");
    let rule = format!("POST {HA}/rules type=resource-affinity resources=vm:100,vm:101");
    assert_has(&refused!(cluster, "{rule} rule=apart affinity=negative"), "cannot use unmanaged resource(s) vm:101.");
    ok!(cluster, "POST {QEMU} vmid=101 ha-managed=1 start=1");
    ok!(cluster, "{rule} rule=apart affinity=negative");
    assert_eq!(json!([cluster.row(100).await["node"], cluster.row(101).await["node"]]), json!(["pve2", "pve1"]));
    assert_eq!(ok!(cluster, "GET {QEMU}/101/migrate")["allowed_nodes"], json!(["pve3"]));
    assert_has(&refused!(cluster, "{rule} rule=near affinity=positive"), "400 Rule 'near' is invalid.");
    ok!(cluster, "PUT {HA}/rules/apart type=resource-affinity affinity=positive");
    ok!(cluster, "POST {HA}/resources/vm:100/migrate node=pve3");
    assert_eq!(json!([cluster.row(100).await["node"], cluster.row(101).await["node"]]), json!(["pve3", "pve3"]));
    ok!(cluster, "DELETE {HA}/resources/100");
    assert_eq!(column(&ok!(cluster, "GET {HA}/rules"), "resources"), ["vm:101"]);
}

#[tokio::test]
async fn a_guest_that_powers_itself_off_is_started_again() {
    let cluster = Cluster::with_vm("agent=1 ha-managed=1 start=1").await;
    let pid = ok!(cluster, "GET {VM}/status/current")["pid"].take();
    ok!(cluster, "POST {VM}/agent/shutdown");
    let status = ok!(cluster, "GET {VM}/status/current");
    assert_eq!(status["status"], "running");
    assert_ne!(status["pid"], pid);
}
