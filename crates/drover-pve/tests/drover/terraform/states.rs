//! States and guests as bpg leaves them. Both are written from its source, since its program cannot be had here.

use super::*;
use crate::support::OS_TEMPLATE;

const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl ops";

async fn opened(bridge: &Bridge, name: &str, state: &str) -> Kept {
    let upgrade = Upgrade { name: name.to_owned(), version: 0, stored: Some(StoredState { json: state.into() }) };
    let upgraded: State = bridge.call("UpgradeResourceState", upgrade).await;
    Kept::of(upgraded.state, b"null".to_vec(), &upgraded.diagnostics).without_errors()
}

fn pairs(text: &str) -> Vec<(&str, &str)> {
    text.split_whitespace().map(|pair| pair.split_once('=').unwrap()).collect()
}

#[tokio::test]
async fn a_vm_of_bpgs_has_an_empty_plan() {
    let bridge = Bridge::new().await;
    let keys = KEY.replace(' ', "%20");
    let options = format!(
        "vmid=100 name=web acpi=1 agent=enabled=0,fstrim_cloned_disks=0,type=virtio balloon=0 bios=seabios boot=order=scsi0;net0 cores=2 \
         cpu=cputype=qemu64 keyboard=en-us memory=512 numa=0 onboot=1 ostype=other protection=0 scsihw=virtio-scsi-pci sockets=1 tablet=1 \
         tags=db;web net0=virtio=BC:24:11:00:00:07,bridge=vmbr0,firewall=0 ide2=local-lvm:cloudinit ciuser=ops cipassword=secret \
         scsi0=local-lvm:8,aio=io_uring,backup=1,cache=none,discard=ignore,iothread=0,replicate=1,ssd=0 ipconfig0=ip=dhcp sshkeys={keys} start=1"
    );
    bridge.lab.by_hand("POST", "/nodes/pve1/qemu", &pairs(&options)).await;
    let account = json!([{"username": "ops", "password": "secret", "keys": [format!("{KEY}\n")]}]);
    let config = json!({
        "name": "web", "node_name": "pve1", "tags": ["web", "db"], "cpu": [{"cores": 2}], "disk": [{"interface": "scsi0"}], "network_device": [{}],
        "initialization": [{"ip_config": [{"ipv4": [{"address": "dhcp"}]}], "user_account": account}],
    });
    let kept = opened(&bridge, VM, include_str!("bpg-vm.json")).await;
    assert_eq!(bridge.is_settled(VM, &kept, &config).await.state, kept.state);
    assert_eq!(bridge.lab.writes(), []);
}

#[tokio::test]
async fn a_container_of_bpgs_has_an_empty_plan_and_grows_in_place() {
    let bridge = Bridge::new().await;
    let options = format!(
        "vmid=100 hostname=db ostemplate={OS_TEMPLATE} rootfs=local-lvm:4 arch=amd64 cmode=tty console=1 cores=1 cpulimit=0 memory=512 swap=0 \
         onboot=1 ostype=debian protection=0 tty=2 unprivileged=1 features=nesting=1 description=Notes mp0=local-lvm:10,mp=/srv \
         net0=name=eth0,bridge=vmbr0,hwaddr=BC:24:11:00:00:07,ip=192.0.2.5/24 start=1"
    );
    bridge.lab.by_hand("POST", "/nodes/pve1/lxc", &pairs(&options)).await;
    let mut config = json!({
        "node_name": "pve1", "description": "Notes", "unprivileged": true, "features": [{"nesting": true}], "disk": [{"datastore_id": "local-lvm"}],
        "operating_system": [{"template_file_id": OS_TEMPLATE, "type": "debian"}], "network_interface": [{"name": "eth0"}],
        "mount_point": [{"volume": "local-lvm", "size": "10G", "path": "/srv"}],
        "initialization": [{"hostname": "db", "ip_config": [{"ipv4": [{"address": "192.0.2.5/24"}]}], "user_account": [{"password": "secret"}]}],
    });
    let kept = bridge.is_settled(CT, &opened(&bridge, CT, include_str!("bpg-container.json")).await, &config).await;
    config["mount_point"][0]["size"] = "20G".into();
    bridge.is_settled(CT, &bridge.apply(CT, &kept, &config).await.without_errors(), &config).await;
    assert_eq!(
        bridge.lab.writes().iter().map(|it| it.path.as_str()).collect::<Vec<_>>(),
        ["/nodes/pve1/lxc/100/resize"]
    );
}

/// The sample is an imported VM's, which must go on keeping what its configuration never named.
#[tokio::test]
async fn a_private_state_of_version_1_still_counts() {
    let bridge = Bridge::new().await;
    bridge.lab.by_hand("POST", "/nodes/pve1/qemu", &pairs("vmid=100 name=web cores=2 memory=768")).await;
    let kept = Kept {
        private: include_bytes!("../frozen/terraform-private-1.json").to_vec(),
        ..opened(&bridge, VM, include_str!("bpg-vm.json")).await
    };
    let planned = bridge.plan(VM, &bridge.read(VM, &kept).await, &json!({"node_name": "pve1"})).await.without_errors();
    assert_eq!((&planned.state["cpu"], &planned.state["memory"][0]["dedicated"]), (&json!([]), &json!(768)));
}
