use std::time::Duration;

use drover_sim::{Release, Simulator};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::assert_has;
use crate::support::*;

#[tokio::test(start_paused = true)]
async fn the_agent_answers_only_once_the_guest_is_up() {
    let cluster = Cluster(Simulator::new(settings(Release::V9, 1.0)));
    ok!(cluster, "POST {QEMU} vmid=100");
    assert_eq!(refused!(cluster, "POST {VM}/agent/ping"), "No QEMU guest agent configured");
    ok!(cluster, "PUT {VM}/config agent=1");
    assert_eq!(refused!(cluster, "POST {VM}/agent/ping"), "VM 100 is not running");
    ok!(cluster, "POST {VM}/status/start");
    let asked = Instant::now();
    assert_eq!(refused!(cluster, "POST {VM}/agent/ping"), "QEMU guest agent is not running");
    assert_eq!(asked.elapsed().as_secs(), 3);
    tokio::time::advance(Duration::from_secs(15)).await;
    assert_eq!(ok!(cluster, "POST {VM}/agent/ping"), json!({ "result": {} }));
}

async fn first_address(cluster: &Cluster) -> Value {
    ok!(cluster, "GET {VM}/agent/network-get-interfaces")["result"][1]["ip-addresses"][0]["ip-address"].take()
}

#[tokio::test]
async fn a_vm_reports_the_addresses_that_it_booted_with() {
    let cluster = Cluster::new();
    ok!(cluster, "POST {QEMU}/9000/clone newid=100");
    ok!(cluster, "POST {VM}/status/start");
    ok!(cluster, "PUT {VM}/config ipconfig0=ip=203.0.113.7/24");
    assert_eq!(first_address(&cluster).await, "192.0.2.100");
    ok!(cluster, "POST {VM}/status/reboot");
    assert_eq!(first_address(&cluster).await, "203.0.113.7");
}

#[tokio::test]
async fn a_container_reports_its_last_address_of_each_family() {
    let cluster = Cluster::with_container("net0=name=lan,bridge=vmbr0,hwaddr=BC:24:11:00:00:01,ip=dhcp,ip6=auto").await;
    assert_eq!(ok!(cluster, "GET {CT}/interfaces"), Value::Null);
    ok!(cluster, "POST {CT}/status/start");
    let rows = ok!(cluster, "GET {CT}/interfaces");
    assert_eq!(column(&rows, "name"), ["lo", "lan"]);
    assert_eq!(column(&rows, "inet"), ["127.0.0.1/8", "192.0.2.200/24"]);
    assert_eq!(column(&rows, "inet6"), ["::1/128", "fe80::be24:11ff:fe00:1/64"]);
}

#[tokio::test]
async fn files_are_remembered_and_a_command_is_reported_once() {
    let cluster = Cluster::with_vm("agent=1 start=1").await;
    assert_has(&refused!(cluster, "GET {VM}/agent/file-read file=/a"), "No such file or directory");
    ok!(cluster, "POST {VM}/agent/file-write file=/a content=aGk= encode=0");
    assert_eq!(ok!(cluster, "GET {VM}/agent/file-read file=/a")["content"], "hi");
    let pid = ok!(cluster, "POST {VM}/agent/exec command=ls command=/")["pid"].take();
    assert_eq!(ok!(cluster, "GET {VM}/agent/exec-status pid={pid}"), json!({ "exited": 1, "exitcode": 0 }));
    assert_has(&refused!(cluster, "GET {VM}/agent/exec-status pid={pid}"), "does not exist");
}
