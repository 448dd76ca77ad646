//! How many requests a command takes on a large cluster.

use drover_sim::Release;

use crate::support::{Lab, columns};

const FLEET: &str = "
fleet: lab
defaults: {state: running, memory: 256}
guests:
  vm-(1..50): {type: qemu, scsi0: 'local-lvm:1', net0: 'virtio,bridge=vmbr0'}
  ct-(1..50): {type: lxc, rootfs: 'local-lvm:1', net0: 'name=eth0,bridge=vmbr0', ostemplate: 'local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst'}
";

/// So many VMs and as many containers, dealt out over three nodes, as the fleet would have made them.
async fn cluster_of(each: usize) -> Lab {
    let guests = |kind: &str, first: u32, key: &str, options: &str| {
        let mark = format!("<!-- drover:1 fleet=lab guest={key}-{{n}} vmid={{vmid}} born=1 -->");
        let config = format!("{{{options}, memory: 256, tags: drover-lab, description: '{mark}'}}");
        format!("{{type: {kind}, vmid: {first}, count: {each}, running: true, config: {config}}}")
    };
    let vms = guests("qemu", 1000, "vm", "name: 'vm-{n}', scsi0: 'local-lvm:1', net0: 'virtio,bridge=vmbr0'");
    let options = "hostname: 'ct-{n}', unprivileged: 1, rootfs: 'local-lvm:1', net0: 'name=eth0,bridge=vmbr0'";
    let containers = guests("lxc", 2000, "ct", options);
    Lab::of(Release::V9, Some(&format!("{{format: 1, guests: [{vms}, {containers}]}}"))).await
}

fn paths(lab: &Lab) -> Vec<String> {
    lab.cluster.requests().into_iter().map(|request| request.path).collect()
}

#[tokio::test]
async fn nothing_to_change_takes_a_request_for_each_guest_and_ten_more() {
    let lab = cluster_of(50).await;
    lab.user.write_fleet(FLEET);
    lab.run("apply --yes").await.exits(0);
    let (of_guests, others): (Vec<_>, Vec<_>) = paths(&lab).into_iter().partition(|path| path.ends_with("/pending"));
    assert_eq!((of_guests.len(), lab.writes()), (100, vec![]));
    assert!(others.len() <= 10, "{others:#?}");
}

#[tokio::test]
async fn a_list_of_a_thousand_guests_is_one_request() {
    let lab = cluster_of(500).await;
    let listed = lab.run("list --json").await.exits(0).json();
    assert_eq!(paths(&lab), ["/cluster/resources"]);
    assert_eq!(columns(&listed, &["status"]).iter().filter(|status| *status == "running").count(), 1000);

    lab.cluster.record_requests();
    assert_eq!(lab.run("list --json --live").await.exits(0).json(), listed);
    assert_eq!(paths(&lab).len(), 1 + 3 * 2);
}
