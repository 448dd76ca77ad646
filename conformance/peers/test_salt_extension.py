"""salt-cloud with saltext-proxmox.

Its create does not wait for its task, so a guest's life can be shown only because the simulator runs without delays.
"""

from pathlib import Path

import pytest

from peers.cluster import GIB, NIC, OSTEMPLATE, VM_TEMPLATE, Cluster
from peers.salt import NO_DEPLOY, SaltCloud
from support.simulator import serve

pytestmark = pytest.mark.parametrize("driver", ["extension"])

CONTAINER = {"node": "pve1", "vmid": 100, "hostname": "web", "ostemplate": OSTEMPLATE, "rootfs": "local-lvm:2"}


def test_a_containers_life(salt: SaltCloud, cluster: Cluster) -> None:
    made = salt.create("web", technology="lxc", create=CONTAINER | {"net0": NIC})
    assert (made["Error"], made["id"], made["config"]) == (NO_DEPLOY, "lxc/100", cluster.config(100))
    assert (cluster.status(100), cluster.volumes()) == ("running", {"vm-100-disk-0": 2 * GIB})

    assert salt.ask("-a", "reconfigure", "web", "memory=1024") == {"web": {"success": True, "action": "reconfigure"}}
    assert cluster.config(100)["memory"] == 1024
    assert salt.ask("-a", "shutdown", "web", "timeout=5")["web"]["state"] == cluster.status(100) == "stopped"
    assert salt.ask("-a", "start", "web")["web"]["state"] == cluster.status(100) == "running"
    assert salt.ask("-a", "stop", "web")["web"]["state"] == cluster.status(100) == "stopped"

    assert salt.ask("-d", "web") == {"web": None}
    assert (cluster.guests(), cluster.volumes()) == ({}, {})


def test_a_vms_life(salt: SaltCloud, cluster: Cluster) -> None:
    options = {"node": "pve1", "vmid": 100, "name": "db", "cores": 2, "scsi0": "local-lvm:8"}
    assert salt.create("db", technology="qemu", create=options)["Error"] == NO_DEPLOY
    assert (cluster.status(100), cluster.volumes()) == ("running", {"vm-100-disk-0": 8 * GIB})

    salt.ask("-a", "reconfigure", "db", "cores=4")
    assert cluster.config(100, current=1)["cores"] == 2
    assert salt.ask("-a", "shutdown", "db")["db"]["state"] == cluster.status(100) == "stopped"
    assert salt.ask("-a", "show_instance", "db")["db"]["config"] == cluster.config(100, current=1)
    assert cluster.config(100, current=1)["cores"] == 4

    assert salt.ask("-d", "db") == {"db": None}
    assert (cluster.guests(), cluster.volumes()) == ({}, {})


def test_a_guest_of_each_type_is_cloned(salt: SaltCloud, cluster: Cluster) -> None:
    cluster.add_container(100, "base")
    salt.create("web", technology="lxc", clone={"vmid": 100, "newid": 101, "hostname": "web"})
    salt.create("db", technology="qemu", clone={"vmid": VM_TEMPLATE, "newid": 102, "name": "db", "target": "pve2"})
    found = [(row["id"], row["name"], row["node"], row["status"]) for row in cluster.guests().values()]
    assert sorted(found)[1:] == [("lxc/101", "web", "pve1", "running"), ("qemu/102", "db", "pve2", "running")]


def test_nodes_and_images_are_listed(salt: SaltCloud) -> None:
    assert sorted(salt.ask("--list-locations", "lab")) == ["pve1", "pve2", "pve3"]
    assert salt.ask("--list-images", "lab")["pve2"][OSTEMPLATE]["content"] == "vztmpl"


class TestSeenOnProxmox:
    """What was observed on Proxmox VE 9.2's own API code."""

    def test_the_list_has_static_addresses(self, salt: SaltCloud, cluster: Cluster) -> None:
        cluster.add_container(100, "web", net0=NIC)
        cluster.add_vm(101, "db", ipconfig0="ip=192.0.2.11/24")
        found = salt.ask("-Q")
        listed = {"id": "100", "image": "", "size": "", "state": "stopped", "private_ips": ["192.0.2.10"]}
        assert found["web"].items() >= listed.items()
        assert found["db"]["private_ips"] == ["192.0.2.11"]

    def test_destroy_does_not_stop_a_guest(self, salt: SaltCloud, cluster: Cluster) -> None:
        cluster.add_container(100, "web", start=1)
        ended = salt.run("-d", "web")
        assert "unable to destroy CT 100 - container is running" in ended.stdout + ended.stderr
        assert cluster.status(100) == "running"

    def test_create_dies_on_a_guest_with_no_name_yet(self, driver: str, release: int, folder: Path) -> None:
        # At this scale the node's next report of its guests is over an hour away.
        with serve(release, time_scale=500) as sim, (salt := SaltCloud(driver, sim, folder)).listening():
            ended = salt.run("-p", "guest", "web", profile={"technology": "lxc", "create": CONTAINER})
            assert ended.returncode == 1
            assert "KeyError: 'name'" in ended.stderr
            [left] = [row for row in sim.api.get("/cluster/resources", type="vm") if row["vmid"] == 100]
            assert (left["status"], "name" in left) == ("unknown", False)


class TestReadInSource:
    def test_the_clone_function_never_finds_its_source(self, salt: SaltCloud, cluster: Cluster) -> None:
        ended = salt.run("-f", "clone", "lab", f"vmid={VM_TEMPLATE}", "newid=100")
        assert f"vmid '{VM_TEMPLATE}' could not be found" in ended.stdout + ended.stderr
        assert cluster.guests() == {}

    def test_equal_names_collapse_into_one(self, salt: SaltCloud, cluster: Cluster) -> None:
        cluster.add_container(100, "web")
        cluster.add_container(101, "web")
        assert sorted(salt.ask("-Q")) == ["debian-13", "web"]
