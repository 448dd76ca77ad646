"""salt-cloud with the Proxmox driver that came with Salt until 3007."""

import pytest

from peers.cluster import GIB, NIC, OSTEMPLATE, VM_TEMPLATE, Cluster, properties
from peers.salt import NO_DEPLOY, SaltCloud

pytestmark = pytest.mark.parametrize("driver", ["builtin"])

# Without `nesting`, release 9 ends the task with a warning, and the driver waits five minutes for an `OK`.
CONTAINER = {
    "technology": "lxc",
    "host": "pve1",
    "image": OSTEMPLATE,
    "rootfs": "local-lvm:2",
    "unprivileged": 1,
    "features": "nesting=1",
    "net0": NIC,
}
# The driver insists on an address, though with no deployment it never uses it.
ADDRESS = {"ip_address": "127.0.0.1"}
VM = {"technology": "qemu", "host": "pve1", "image": "unused"} | ADDRESS


def test_a_containers_life(salt: SaltCloud, cluster: Cluster) -> None:
    assert salt.create("web", **CONTAINER, **ADDRESS, cores=2, password="not-a-secret")["Error"] == NO_DEPLOY
    config = cluster.config(100)
    assert config.items() >= {"hostname": "web", "cores": 2, "rootfs": "local-lvm:vm-100-disk-0,size=2G"}.items()
    assert cluster.status(100) == "running"

    shown = salt.ask("-a", "show_instance", "web")["web"]
    assert (shown["id"], shown["status"], shown["config"]) == ("lxc/100", "running", config)
    assert salt.ask("-a", "shutdown", "web") == {"web": {"Shutdown": "web was shutdown."}}
    assert cluster.status(100) == "stopped"
    assert salt.ask("-a", "start", "web") == {"web": {"Started": "web was started."}}
    assert cluster.status(100) == "running"

    assert salt.ask("-d", "web") == {"web": {"Destroyed": "web was destroyed."}}
    assert cluster.outcomes("vzstop") == ["OK"]
    assert (cluster.guests(), cluster.volumes()) == ({}, {})


def test_a_vms_life(salt: SaltCloud, cluster: Cluster) -> None:
    made = salt.create("db", **VM, memory=2048, scsi0="local-lvm:8", net0="virtio,bridge=vmbr0")
    assert made["Error"] == NO_DEPLOY
    assert cluster.config(100).items() >= {"name": "db", "memory": "2048"}.items()
    assert (cluster.status(100), cluster.volumes()) == ("running", {"vm-100-disk-0": 8 * GIB})

    assert salt.ask("-a", "stop", "db") == {"db": {"Stopped": "db was stopped."}}
    assert cluster.status(100) == "stopped"
    assert salt.ask("-d", "db") == {"db": {"Destroyed": "db was destroyed."}}
    assert (cluster.guests(), cluster.volumes()) == ({}, {})


def test_a_clone_is_given_its_profiles_options(salt: SaltCloud, cluster: Cluster) -> None:
    options = {"cores": 4, "net0": "bridge=vmbr1,tag=20", "ipconfig0": "ip=dhcp"}
    assert salt.create("db", **VM, clone=True, clone_from=VM_TEMPLATE, clone_full=1, **options)["Error"] == NO_DEPLOY
    config = cluster.config(100)
    assert config.items() >= {"name": "db", "cores": 4, "ipconfig0": "ip=dhcp"}.items()
    assert config["scsi0"] == "shared:100/vm-100-disk-0.qcow2,size=3G"
    assert properties(config["net0"]).items() >= {"bridge": "vmbr1", "tag": "20"}.items()
    assert cluster.status(100) == "running"


def test_a_vms_address_comes_from_its_agent(salt: SaltCloud, cluster: Cluster) -> None:
    profile = {"technology": "qemu", "host": "pve1", "image": "unused", "clone": True, "clone_from": VM_TEMPLATE}
    profile |= {"agent_get_ip": True, "ipconfig0": "ip=192.0.2.20/24"}
    ended = salt.run("-l", "debug", "-p", "guest", "db", profile=profile)
    assert "Using IP address 192.0.2.20\n" in ended.stderr
    assert cluster.status(100) == "running"


def test_nodes_and_images_are_listed(salt: SaltCloud) -> None:
    assert sorted(salt.ask("--list-locations", "lab")) == ["pve1", "pve2", "pve3"]
    assert salt.ask("--list-images", "lab")[OSTEMPLATE]["content"] == "vztmpl"


class TestSeenOnProxmox:
    """What was observed on Proxmox VE 9.2's own API code."""

    def test_a_taken_name_is_an_error_with_exit_status_0(self, salt: SaltCloud, cluster: Cluster) -> None:
        cluster.add_container(100, "web")
        assert salt.create("web", **CONTAINER) == {"Error": "web already exists under lab:proxmox"}
        assert list(cluster.guests()) == [100]

    def test_the_address_lists_are_always_empty(self, salt: SaltCloud, cluster: Cluster) -> None:
        cluster.add_container(100, "web", net0=NIC)
        listed = {"id": "100", "image": "100", "size": "0", "state": "stopped", "private_ips": [], "public_ips": []}
        assert salt.ask("-Q")["web"].items() >= listed.items()

    def test_create_fails_after_the_start_unless_given_an_address(self, salt: SaltCloud, cluster: Cluster) -> None:
        ended = salt.run("-p", "guest", "web", profile=CONTAINER)
        assert ended.returncode != 0
        assert "Could not determine an IP address" in ended.stderr
        assert cluster.status(100) == "running"

    def test_the_api_password_becomes_the_containers(self, salt: SaltCloud, cluster: Cluster) -> None:
        # No server gives a password back. The driver announces the parameters of its request, and that is accepted.
        salt.create("web", **CONTAINER, **ADDRESS)
        request = salt.events.partition(b"salt/cloud/web/requesting")[2].partition(b"salt/cloud/web/created")[0]
        assert salt.sim.password.encode() in request.partition(b"password")[2]
        assert cluster.outcomes("vzcreate") == ["OK"]


class TestReadInSource:
    def test_the_default_technology_is_long_gone(self, salt: SaltCloud, cluster: Cluster) -> None:
        ended = salt.run("-p", "guest", "web", profile={"host": "pve1", "image": OSTEMPLATE})
        assert "Method 'POST /nodes/pve1/openvz' not implemented" in ended.stderr
        assert cluster.guests() == {}

    def test_slots_above_9_are_dropped(self, salt: SaltCloud, cluster: Cluster) -> None:
        salt.create("db", **VM, scsi9="local-lvm:1", scsi10="local-lvm:1")
        assert [key for key in cluster.config(100) if key.startswith("scsi")] == ["scsi9"]

    def test_a_clone_from_another_node_stays_there(self, salt: SaltCloud, cluster: Cluster) -> None:
        profile = VM | {"host": "pve2", "clone": True, "clone_from": f"pve1:{VM_TEMPLATE}"}
        ended = salt.run("-p", "guest", "db", profile=profile)
        assert ended.returncode == 1
        assert (cluster.guests()[100]["node"], cluster.status(100)) == ("pve1", "stopped")
