use drover_sim::Simulator;
use serde_json::json;

use super::assert_has;
use crate::support::*;

const CARD: &str = "map=node=pve1,id=10de:2684,path=0000:03:00";

fn scene(text: &str) -> Result<Cluster, String> {
    Simulator::from_scene(&format!("format: 1\n{text}"), Default::default()).map(Cluster).map_err(|it| it.to_string())
}

#[tokio::test]
async fn a_list_warns_of_a_node_that_lacks_the_device() {
    let cluster = Cluster::new();
    let warning = json!([{ "severity": "warning", "message": "No mapping for node pve2." }]);
    assert_eq!(ok!(cluster, "GET /cluster/mapping/pci check-node=pve2")[0]["checks"], json!([]));
    assert_eq!(ok!(cluster, "GET /cluster/mapping/usb check-node=pve2")[0]["errors"], warning);
    assert_eq!(ok!(cluster, "GET /cluster/mapping/pci")[0].get("checks"), None);
    assert_eq!(ok!(cluster, "GET /cluster/mapping/dir/media")["map"][2], "node=pve3,path=/srv/media");
    assert_eq!(refused!(cluster, "GET /cluster/mapping/dir/gpu"), "mapping 'gpu' not found");
    cluster.0.set_node_online("pve2", false);
    assert_eq!(refused!(cluster, "GET /cluster/mapping/pci check-node=pve2"), "595 No route to host");
}

#[tokio::test]
async fn a_mapping_is_seen_and_made_only_with_a_right_to_it() {
    let cluster = Cluster::new();
    ok!(cluster, "POST /cluster/mapping/pci id=nic {CARD}");
    assert_has(&refused!(cluster, "POST /cluster/mapping/pci id=nic {CARD}"), "pci ID 'nic' already defined");
    let twice = "map=node=pve1,path=/a map=node=pve1,path=/b";
    assert_eq!(refused!(cluster, "POST /cluster/mapping/dir id=two {twice}"), "Node 'pve1' is specified 2 times.");
    let client = cluster.connect_with(&[("/mapping/pci/nic", "PVEMappingUser")]).await;
    assert_eq!(column(&ok!(client, "GET /cluster/mapping/pci"), "id"), ["nic"]);
    assert_eq!(refused!(client, "GET /cluster/mapping/pci/gpu"), "403 Permission check failed");
    assert_has(&refused!(client, "POST /cluster/mapping/pci id=own {CARD}"), "(/mapping/pci, Mapping.Modify)");
}

#[tokio::test]
async fn a_device_is_looked_for_only_at_the_start() {
    for (options, reason) in [
        ("hostpci0=mapping=gpu", "PCI device mapping not found for 'gpu'"),
        ("hostpci0=03:00,mapping=gpu", "Cannot set both"),
        ("hostpci0=03:00,pcie=1", "q35 machine model is not enabled"),
        ("hostpci0=03:00 hostpci1=0000:03:00.0", "device '0000:03:00.0' assigned more than once"),
        ("usb0=mapping=other", "USB device mapping not found for 'other'"),
        ("virtiofs0=dirid=other", "Directory ID other does not exist."),
        ("virtiofs0=dirid=far", "No directory mapping for node pve1."),
        ("virtiofs0=media,expose-acl=1 ostype=win11", "Please disable ACLs"),
    ] {
        let cluster = Cluster::with_vm(options).await;
        ok!(cluster, "POST /cluster/mapping/dir id=far map=node=pve2,path=/a");
        assert_has(&refused!(cluster, "POST {VM}/status/start"), reason);
    }
    let cluster = Cluster::with_vm("usb0=mapping=zigbee virtiofs0=media ostype=l26 start=1").await;
    assert_eq!(cluster.status(VM).await, "running");
    assert_has(&refused!(cluster, "PUT {VM}/config usb1=mapping=other"), "hotplug problem - USB device mapping not");
}

#[tokio::test]
async fn a_pci_device_serves_one_running_vm() {
    let cluster = Cluster::new();
    ok!(cluster, "POST /cluster/mapping/pci id=one {CARD}.0");
    ok!(cluster, "POST /cluster/mapping/pci id=two {CARD}.0 {CARD}.1");
    for (vmid, mapping) in [(100, "one"), (101, "one"), (102, "two"), (103, "two")] {
        ok!(cluster, "POST {QEMU} vmid={vmid} hostpci0=mapping={mapping}");
    }
    ok!(cluster, "POST {VM}/status/start");
    assert_has(&refused!(cluster, "POST {QEMU}/101/status/start"), "'0000:03:00.0' already in use by VMID '100'");
    ok!(cluster, "POST {QEMU}/102/status/start");
    assert_eq!(refused!(cluster, "POST {QEMU}/103/status/start"), "could not find a free device for 'hostpci0'");
    ok!(cluster, "POST {VM}/status/stop");
    ok!(cluster, "POST {QEMU}/101/status/start");
}

#[tokio::test]
async fn a_vm_migrates_only_to_a_node_that_has_its_mappings() {
    let cluster = Cluster::with_vm("hostpci0=mapping=gpu virtiofs0=media").await;
    let report = ok!(cluster, "GET {VM}/migrate");
    assert_eq!(report["allowed_nodes"], json!(["pve2"]));
    assert_eq!(report["not_allowed_nodes"]["pve3"], json!({ "unavailable-resources": ["hostpci0"] }));
    refused!(cluster, "POST {VM}/migrate target=pve3");
    assert_has(&cluster.last_log("qmigrate").await, "can't migrate to 'pve3': missing mapped devices hostpci0");
    ok!(cluster, "POST {VM}/migrate target=pve2");
    ok!(cluster, "POST /nodes/pve2/qemu/100/status/start");
}

#[tokio::test]
async fn a_running_vm_migrates_only_with_devices_that_can() {
    let map = "['node=pve1,id=10de:2684,path=0000:03:00', 'node=pve2,id=10de:2684,path=0000:04:00']";
    for is_capable in [false, true] {
        let text = format!("mappings: [{{type: pci, id: nic, map: {map}, live-migration-capable: {is_capable}}}]");
        let cluster = scene(&text).unwrap();
        assert_eq!(column(&ok!(cluster, "GET /cluster/mapping/pci"), "id"), ["nic"]);
        ok!(cluster, "POST {QEMU} vmid=100 hostpci0=mapping=nic start=1");
        assert_eq!(ok!(cluster, "GET {VM}/migrate")["local_resources"] == json!([]), is_capable);
        assert_eq!(cluster.send(&format!("POST {VM}/migrate target=pve2 online=1")).await.is_ok(), is_capable);
    }
}

#[test]
fn a_scenes_mapping_is_checked_as_a_request_is() {
    let mistake = scene("mappings: [{type: dir, id: media, map: node=pve1}]").err().unwrap();
    assert_has(&mistake, "2:40: `map`: invalid format - format error map.path: property is missing");
}

#[tokio::test]
async fn a_vnet_is_a_bridge_on_the_nodes_of_its_zone() {
    let cluster = scene("vnets: [{name: dmz, zone: edge, nodes: [pve1]}]").unwrap();
    for (node, kind, has_it) in
        [("pve1", "any_bridge", true), ("pve1", "any_local_bridge", false), ("pve2", "any_bridge", false)]
    {
        let names = column(&ok!(cluster, "GET /nodes/{node}/network type={kind}"), "iface");
        assert_eq!(names.contains(&"dmz".to_owned()), has_it, "{node} {kind}");
    }
    ok!(cluster, "POST /nodes/pve2/qemu vmid=101 net0=virtio,bridge=dmz");
    refused!(cluster, "POST /nodes/pve2/qemu/101/status/start");

    let client = cluster.connect_with(&[("/vms", "PVEVMAdmin"), ("/sdn/zones/edge", "PVESDNUser")]).await;
    assert_eq!(column(&ok!(client, "GET /nodes/pve1/network type=any_bridge"), "iface"), ["dmz"]);
    assert_eq!(client.wait_for(&ok!(client, "POST {QEMU} vmid=100 net0=virtio,bridge=dmz")).await, "OK");
    ok!(cluster, "POST {VM}/status/start");
}
