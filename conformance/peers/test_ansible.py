"""Guests go through their lives under both generations of Ansible's modules."""

from pathlib import Path

from peers.ansible import Ansible
from peers.cluster import GIB, NIC, OSTEMPLATE, Cluster, properties

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g user@example.org"


def test_a_containers_life(ansible: Ansible, cluster: Cluster) -> None:
    web = {"node": "pve1", "hostname": "web"}
    wanted = web | {
        "ostemplate": OSTEMPLATE,
        "disk": "local-lvm:2",
        "mounts": {"mp0": "local-lvm:1,mp=/srv"},
        "cores": 2,
        "netif": {"net0": NIC},
        "features": ["nesting=1"],
        "password": "not-a-secret",
        "pubkey": KEY,
    }
    ansible.changes("proxmox", **wanted)
    config = cluster.config(100)
    assert (config["hostname"], config["cores"], config["unprivileged"], config["ostype"]) == ("web", 2, 1, "debian")
    assert properties(config["net0"])["ip"] == "192.0.2.10/24"
    assert cluster.volumes() == {"vm-100-disk-0": 2 * GIB, "vm-100-disk-1": GIB}
    assert cluster.status(100) == "stopped"

    ansible.keeps("proxmox", **web, vmid=100, update=True, cores=2, netif={"net0": NIC})
    assert cluster.config(100) == config
    ansible.changes("proxmox", **web, vmid=100, update=True, memory=1024, onboot=True)
    assert cluster.config(100).items() >= {"memory": 1024, "onboot": 1}.items()

    ansible.changes("proxmox", hostname="web", state="started")
    assert cluster.status(100) == "running"
    ansible.changes("proxmox", vmid=100, state="restarted")
    assert (cluster.outcomes("vzshutdown"), cluster.outcomes("vzstart")) == (["OK"], ["OK", "OK"])
    ansible.keeps("proxmox", vmid=100, state="absent")
    assert cluster.status(100) == "running"
    ansible.changes("proxmox", vmid=100, state="stopped")
    assert cluster.status(100) == "stopped"

    ansible.changes("proxmox", vmid=100, state="template")
    assert cluster.config(100)["template"] == 1
    ansible.changes("proxmox", node="pve1", hostname="copy", clone=100, clone_type="full", storage="shared")
    copy = cluster.config(101)
    assert (copy["hostname"], copy["memory"], "template" in copy) == ("copy", 1024, False)
    assert properties(copy["net0"])["hwaddr"] != properties(config["net0"])["hwaddr"]
    assert sorted(cluster.volumes("shared").values()) == [GIB, 2 * GIB]

    ansible.changes("proxmox", hostname="copy", state="absent")
    ansible.changes("proxmox", vmid=100, state="absent", purge=True)
    assert (cluster.guests(), cluster.volumes(), cluster.volumes("shared")) == ({}, {}, {})


def test_a_vms_life(ansible: Ansible, cluster: Cluster) -> None:
    db = {"node": "pve1", "name": "db"}
    wanted = db | {
        "cores": 2,
        "memory": 2048,
        "scsi": {"scsi0": "local-lvm:8"},
        "ide": {"ide2": "local-lvm:cloudinit"},
        "net": {"net0": "virtio,bridge=vmbr0"},
        "ipconfig": {"ipconfig0": "ip=dhcp"},
        "sshkeys": KEY,
        "onboot": True,
    }
    made = ansible.changes("proxmox_kvm", **wanted)
    config = cluster.config(100)
    assert (config["name"], config["cores"], config["memory"], config["ipconfig0"]) == ("db", 2, "2048", "ip=dhcp")
    assert config["sshkeys"].startswith("ssh-ed25519%20AAAA")
    assert made["mac"] == {"net0": properties(config["net0"])["virtio"]}
    assert made["devices"] == {"scsi0": "local-lvm:vm-100-disk-0", "ide2": "local-lvm:vm-100-cloudinit"}
    assert cluster.volumes()["vm-100-disk-0"] == 8 * GIB
    ansible.keeps("proxmox_kvm", **wanted)

    ansible.changes("proxmox_kvm", name="db", state="started")
    assert cluster.status(100) == ansible.keeps("proxmox_kvm", name="db", state="current")["status"] == "running"
    ansible.changes("proxmox_kvm", **db, update=True, cores=4, sockets=2)
    assert (cluster.config(100)["cores"], cluster.config(100, current=1)["cores"]) == (4, 2)
    ansible.changes("proxmox_kvm", **db, revert="sockets")
    ansible.changes("proxmox_kvm", **db, delete="onboot")
    ansible.changes("proxmox_kvm", name="db", state="restarted")
    config = cluster.config(100, current=1)
    assert (config["cores"], "sockets" in config, "onboot" in config) == (4, False, False)
    assert cluster.status(100) == "running"
    ansible.changes("proxmox_kvm", name="db", state="stopped")
    assert cluster.status(100) == "stopped"

    ansible.changes("proxmox_kvm", name="db", state="template")
    assert cluster.config(100)["scsi0"] == "local-lvm:base-100-disk-0,size=8G"
    ansible.changes("proxmox_kvm", node="pve1", name="copy", clone="db", newid=200, full=False)
    assert cluster.config(200).items() >= {"name": "copy", "cores": 4}.items()
    assert cluster.volumes()["vm-200-disk-0"] == 8 * GIB

    ansible.changes("proxmox_kvm", name="copy", state="absent")
    ansible.changes("proxmox_kvm", name="db", state="absent")
    assert (cluster.guests(), cluster.volumes()) == ({}, {})


def test_a_running_vm_migrates_only_from_shared_storage(ansible: Ansible, cluster: Cluster) -> None:
    cluster.add_vm(100, "db", scsi0="shared:4", start=1)
    ansible.changes("proxmox_kvm", name="db", node="pve2", migrate=True)
    assert (cluster.path(100), cluster.status(100)) == ("/nodes/pve2/qemu/100", "running")

    # Neither generation passes `with-local-disks`.
    cluster.add_vm(101, "cache", scsi0="local-lvm:4", start=1)
    ansible.fails("proxmox_kvm", name="cache", node="pve2", migrate=True, timeout=2)
    assert sorted(cluster.outcomes("qmigrate")) == ["OK", "migration aborted"]
    assert (cluster.path(101), cluster.status(101)) == ("/nodes/pve1/qemu/101", "running")


def test_a_playbook_makes_its_guests_once_and_removes_them(ansible: Ansible, cluster: Cluster) -> None:
    playbooks = Path(__file__).parent / "playbooks"
    assert ansible.play(playbooks / "up.yaml", ostemplate=OSTEMPLATE) == 4
    found = {vmid: (row["type"], row["name"], row["node"], row["status"]) for vmid, row in cluster.guests().items()}
    assert found == {100: ("lxc", "web", "pve1", "running"), 200: ("qemu", "db", "pve2", "running")}

    configs = [cluster.config(100), cluster.config(200)]
    assert ansible.play(playbooks / "up.yaml", ostemplate=OSTEMPLATE) == 0
    assert [cluster.config(100), cluster.config(200)] == configs

    assert ansible.play(playbooks / "down.yaml") == 3
    assert (cluster.guests(), cluster.volumes(), cluster.volumes("shared")) == ({}, {}, {})
