"""The modules beside `proxmox` and `proxmox_kvm`, which reach the parts of the simulator that those two do not."""

from pathlib import Path

import pytest

from peers.ansible import Ansible
from peers.cluster import GIB, NIC, Cluster, properties
from support.api import wait_until

# Those that both generations have make the same calls in both.
pytestmark = pytest.mark.parametrize("generation", ["new"])


@pytest.mark.parametrize("kind", ["qemu", "lxc"])
def test_snapshots(ansible: Ansible, cluster: Cluster, kind: str) -> None:
    if kind == "qemu":
        cluster.add_vm(100, "db", cores=1, scsi0="local-lvm:4")
    else:
        cluster.add_container(100, "web", cores=1)
    ansible.changes("proxmox_snap", vmid=100, snapname="first")
    ansible.keeps("proxmox_snap", vmid=100, snapname="first")
    cluster.api.do("PUT", f"{cluster.path(100)}/config", cores=2)
    ansible.changes("proxmox_snap", vmid=100, snapname="second")
    ansible.changes("proxmox_snap", vmid=100, snapname="first", state="rollback")
    assert cluster.snapshots(100) == {"first": None, "second": "first", "current": "first"}
    assert cluster.config(100)["cores"] == 1
    ansible.changes("proxmox_snap", vmid=100, snapname="first", state="absent")
    assert cluster.snapshots(100) == {"second": None, "current": None}


def test_disks(ansible: Ansible, cluster: Cluster) -> None:
    cluster.add_vm(100, "db")
    disk = {"vmid": 100, "disk": "scsi1"}
    ansible.changes("proxmox_disk", **disk, storage="local-lvm", size="2", discard="on")
    ansible.keeps("proxmox_disk", **disk, storage="local-lvm", size="2", discard="on")
    ansible.changes("proxmox_disk", **disk, state="resized", size="3G")
    assert cluster.volumes() == {"vm-100-disk-0": 3 * GIB}

    ansible.changes("proxmox_disk", **disk, state="moved", target_storage="shared", format="qcow2", delete_moved=True)
    assert cluster.config(100)["scsi1"] == "shared:100/vm-100-disk-0.qcow2,discard=on,size=3G"
    assert cluster.volumes() == {}
    ansible.changes("proxmox_disk", **disk, state="detached")
    assert cluster.config(100)["unused0"] == "shared:100/vm-100-disk-0.qcow2"
    ansible.changes("proxmox_disk", vmid=100, disk="unused0", state="absent")
    assert cluster.volumes("shared") == {}


def test_network_cards(ansible: Ansible, cluster: Cluster) -> None:
    cluster.add_vm(100, "db", net0="virtio,bridge=vmbr0")
    mac = properties(cluster.config(100)["net0"])["virtio"]
    card = {"vmid": 100, "interface": "net0", "bridge": "vmbr1", "firewall": True, "queues": 2, "tag": 20}
    ansible.changes("proxmox_nic", **card)
    assert cluster.config(100)["net0"] == f"virtio={mac},bridge=vmbr1,firewall=1,queues=2,tag=20"
    # The module compares text, so this holds only if the properties are printed in Proxmox's order.
    ansible.keeps("proxmox_nic", **card)
    ansible.changes("proxmox_nic", vmid=100, interface="net0", state="absent")
    assert "net0" not in cluster.config(100)


def test_pools(ansible: Ansible, cluster: Cluster) -> None:
    cluster.add_vm(100, "db")
    ansible.changes("proxmox_pool", poolid="shop")
    ansible.changes("proxmox_pool_member", poolid="shop", member="db")
    ansible.keeps("proxmox_pool_member", poolid="shop", member="db")
    assert cluster.guests()[100]["pool"] == "shop"
    ansible.changes("proxmox_pool_member", poolid="shop", member="db", state="absent")
    ansible.changes("proxmox_pool", poolid="shop", state="absent")
    assert cluster.api.get("/pools") == []


def test_an_uploaded_template(ansible: Ansible, cluster: Cluster, folder: Path) -> None:
    (file := folder / "alpine-3.22-default_20250617_amd64.tar.xz").write_bytes(bytes(1000))
    volume = f"local:vztmpl/{file.name}"
    ansible.changes("proxmox_template", node="pve1", src=str(file))
    ansible.keeps("proxmox_template", node="pve1", src=str(file))
    assert cluster.files("vztmpl")[volume] == 1000
    ansible.changes("proxmox_template", node="pve1", template=file.name, state="absent")
    assert volume not in cluster.files("vztmpl")


def test_guests_addresses(ansible: Ansible, cluster: Cluster) -> None:
    cluster.add_container(100, "web", net0=NIC, start=1)
    network = {"net0": "virtio,bridge=vmbr0", "ipconfig0": "ip=192.0.2.11/24", "ide2": "local-lvm:cloudinit"}
    cluster.add_vm(101, "db", agent=1, scsi0="local-lvm:4", start=1, **network)
    [web] = ansible.keeps("proxmox_vm_info", name="web", network=True, config="current")["proxmox_vms"]
    assert web["config"] == cluster.config(100)
    assert {card["name"]: card["inet"] for card in web["network"]} == {"lo": "127.0.0.1/8", "eth0": "192.0.2.10/24"}
    [db] = ansible.keeps("proxmox_vm_info", name="db", network=True)["proxmox_vms"]
    assert "192.0.2.11" in [address["ip-address"] for card in db["network"] for address in card["ip-addresses"]]


def test_high_availability(ansible: Ansible, cluster: Cluster, release: int) -> None:
    cluster.add_vm(100, "db", scsi0="shared:4")
    resource = {"name": "vm:100", "comment": "the database", "max_restart": 2, "max_relocate": 2}
    place = {"name": "second", "state": "present", "nodes": ["pve2"], "comment": "near the disks"}
    if release == 8:
        module, place = "proxmox_cluster_ha_groups", place | {"restricted": True}
        ansible.changes(module, **place)
        ansible.changes("proxmox_cluster_ha_resources", **resource, state="present", group="second")
    else:
        module = "proxmox_cluster_ha_rules"
        place |= {"type": "node-affinity", "resources": ["vm:100"], "strict": True}
        ansible.changes("proxmox_cluster_ha_resources", **resource, state="present")
        ansible.changes(module, **place)
    ansible.keeps(module, **place)

    def whereabouts() -> tuple[str, str]:
        row = cluster.guests()[100]
        return row["node"], row["status"]

    wait_until(lambda: whereabouts() == ("pve2", "running"), "the VM runs on its node")
    ansible.changes("proxmox_cluster_ha_resources", **resource, state="absent")
    assert cluster.api.get("/cluster/ha/resources") == []


def test_a_backup_is_restored(ansible: Ansible, cluster: Cluster) -> None:
    cluster.add_vm(100, "db", cores=2, scsi0="local-lvm:4")
    ansible.changes("proxmox_backup", node="pve1", mode="include", vmids=[100], storage="local", wait=True)
    [backup] = cluster.api.get("/nodes/pve1/storage/local/content", content="backup")
    assert backup["notes"] == "db"
    ansible.changes("proxmox_kvm", node="pve1", vmid=101, archive=backup["volid"])
    assert cluster.config(101).items() >= {"name": "db", "cores": 2}.items()
    assert cluster.volumes() == {"vm-100-disk-0": 4 * GIB, "vm-101-disk-0": 4 * GIB}
