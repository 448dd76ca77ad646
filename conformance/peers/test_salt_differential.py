"""The same files and commands through Salt's own salt-cloud and through drover, each on a cluster of its own."""

import json
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from peers.cluster import NIC, OSTEMPLATE, VM_TEMPLATE, Cluster
from peers.process import run_peer
from peers.salt import SaltCloud
from peers.twins import picture, steady
from support import places
from support.simulator import serve

pytestmark = pytest.mark.parametrize("release", [9])

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl ops@lab"
CONTAINER = {"rootfs": "local-lvm:2", "features": "nesting=1", "unprivileged": 1, "memory": 768, "password": "secret"}
VM = {"cores": 2, "scsi0": "local-lvm:4", "net0": "virtio,bridge=vmbr0", "ostype": "l26", "tags": "a;b"}
# The built-in driver insists on an image and an address, whether or not it uses them.
FLAT = {"host": "pve1", "image": OSTEMPLATE, "ip_address": "192.0.2.9"}


@dataclass
class Twins:
    theirs: SaltCloud
    ours: SaltCloud

    def outputs(self, *arguments: str, profile: dict[str, object] | None = None, **settings: object) -> list[str]:
        """What each prints. Both must succeed, and leave the same guests."""
        printed = []
        for cloud in (self.theirs, self.ours):
            cloud.configure(profile, **settings)
            words = [cloud.program()] if cloud is self.theirs else [places.drover(), "salt-cloud"]
            programs = f"{cloud.program().parent}:/usr/bin:/bin"
            ended = run_peer(cloud.sim, cloud.folder, *words, *cloud.flags(), *arguments, PATH=programs)
            assert ended.returncode == 0
            printed.append(ended.stdout)
        assert picture(Cluster(self.ours.sim.api)) == picture(Cluster(self.theirs.sim.api))
        return printed

    def results(self, *arguments: str, profile: dict[str, object] | None = None, **settings: object) -> list[Any]:
        return [steady(json.loads(text)) for text in self.outputs(*arguments, profile=profile, **settings)]

    def agree(self, *arguments: str, profile: dict[str, object] | None = None, **settings: object) -> Any:
        theirs, ours = self.results(*arguments, profile=profile, **settings)
        assert ours == theirs
        return ours

    def write(self, name: str, text: str) -> None:
        for cloud in (self.theirs, self.ours):
            (cloud.folder / name).write_text(text)

    def clusters(self) -> list[Cluster]:
        return [Cluster(cloud.sim.api) for cloud in (self.theirs, self.ours)]


@pytest.fixture
def twins(salt: SaltCloud, release: int) -> Iterator[Twins]:
    with serve(release) as sim, tempfile.TemporaryDirectory() as folder:
        ours = SaltCloud(salt.driver, sim, Path(folder))
        with ours.listening():
            yield Twins(salt, ours)


def steps(cloud: SaltCloud) -> list[bytes]:
    """The ends of the tags that have reached the bus."""
    return [part.split(b"\n")[0] for part in bytes(cloud.events).split(b"salt/cloud/")[1:]]


@pytest.mark.parametrize("driver", ["builtin"])
def test_the_built_in_drivers_guests(twins: Twins) -> None:
    container = FLAT | CONTAINER | {"technology": "lxc", "gw": "192.0.2.1", "pubkey": KEY, "onboot": 1, "disk": 3}
    twins.agree("-p", "guest", "web", profile=container)
    assert steps(twins.ours) == steps(twins.theirs) == [b"web/creating", b"web/requesting", b"web/created"]
    assert "already exists" in twins.agree("-p", "guest", "web", profile=container)["web"]["Error"]
    twins.agree("-p", "guest", "db", profile=FLAT | VM | {"technology": "qemu", "vmid": 300, "host": "pve2"})
    clone = FLAT | {"technology": "qemu", "clone": True, "clone_from": VM_TEMPLATE, "clone_description": "a copy"}
    settings = {
        "clone_full": 1,
        "memory": 4096,
        "net0": "tag=7",
        "sshkeys": KEY,
        "ipconfig0": "ip=dhcp",
        "ciuser": "ops",
    }
    twins.agree("-p", "guest", "app", profile=clone | settings)
    twins.agree("-F")

    theirs, ours = (it["lab"]["proxmox"] for it in twins.results("-Q"))
    # Its address lists are always empty.
    assert {name: entry | {"private_ips": []} for name, entry in ours.items()} == theirs
    assert ours["web"]["private_ips"] == ["192.0.2.9"]

    for action in ("shutdown", "start", "stop"):
        twins.agree("-a", action, "web", "nobody")
    twins.agree("-d", "app")
    assert steps(twins.ours)[-2:] == steps(twins.theirs)[-2:] == [b"app/destroying", b"app/destroyed"]


@pytest.mark.parametrize("driver", ["extension"])
def test_the_extensions_guests(twins: Twins) -> None:
    container = CONTAINER | {"node": "pve1", "vmid": 100, "hostname": "web", "ostemplate": OSTEMPLATE, "net0": NIC}
    twins.agree("-p", "guest", "web", profile={"technology": "lxc", "create": container})
    assert steps(twins.ours) == steps(twins.theirs) == [b"web/creating", b"web/created"]
    vm = VM | {"node": "pve2", "vmid": 101, "name": "db"}
    twins.agree("-p", "guest", "db", profile={"technology": "qemu", "create": vm})
    clone = {"vmid": VM_TEMPLATE, "newid": 102, "name": "app", "target": "pve3", "description": "a copy"}
    twins.agree("-p", "guest", "app", profile={"technology": "qemu", "clone": clone})
    twins.agree("-a", "reconfigure", "db", "cores=4", "delete=tags")
    twins.agree("-a", "shutdown", "db", "timeout=5")
    twins.agree("-a", "stop", "app")
    twins.agree("-Q")
    twins.agree("-a", "start", "db")
    twins.agree("-d", "app")


def test_a_map(twins: Twins, driver: str) -> None:
    if driver == "builtin":
        profile = FLAT | CONTAINER | {"technology": "lxc", "net0": "name=eth0,bridge=vmbr0"}
        entry = "vmid: 20{{ n }}"
    else:
        profile = {"technology": "lxc", "create": CONTAINER | {"node": "pve1", "ostemplate": OSTEMPLATE}}
        entry = "create: {vmid: 20{{ n }}, hostname: web{{ n }} }"
    twins.write("map", f"guest:\n{{% for n in range(2) %}}\n- web{{{{ n }}}}:\n    {entry}\n{{% endfor %}}\n")
    twins.agree("-m", "map", "web1", profile=profile)
    assert twins.agree("-m", "map", "-Q", profile=profile)["lab"]["proxmox"]["web0"] == "Absent"
    assert twins.agree("-m", "map", "-P", profile=profile)["web1"] == {"Message": "Already running."}
    twins.agree("-m", "map", "-a", "stop", profile=profile)
    twins.agree("-m", "map", "-d", "-P", profile=profile)


def test_queries_and_functions(twins: Twins, driver: str) -> None:
    for cluster in twins.clusters():
        cluster.add_container(100, "web", description="two\nlines")
    for query in (["--list-providers"], ["--list-locations", "all"], ["--list-images", "lab"], ["--list-sizes", "lab"]):
        twins.agree(*query)
    twins.agree("--list-profiles", "lab", profile={"technology": "lxc"})
    twins.agree("-a", "show_instance", "web")
    twins.agree(
        "-f", *(["get_resources_nodes", "lab"] if driver == "builtin" else ["avail_images", "lab", "storage=local"])
    )
    theirs, ours = twins.outputs("-d", "nobody")
    assert ours == theirs


@pytest.mark.parametrize("driver", ["builtin"])
def test_the_nested_form_is_the_same_to_the_letter(twins: Twins) -> None:
    for cloud in (twins.theirs, twins.ours):
        Cluster(cloud.sim.api).add_container(100, "web", description="two\nlines")
    theirs, ours = twins.outputs("-S", "--out", "nested", **{"query.selection": ["status", "template", "config"]})
    # Each cluster has its own digests, and its own time of making.
    lines = [re.sub(r"\b[0-9a-f]{40}\b|ctime=\d+", "", text).splitlines() for text in (theirs, ours)]
    assert lines[1] == lines[0]
    assert "lines" in ours


@pytest.mark.parametrize("driver", ["builtin"])
def test_the_stock_script_of_an_installed_salt_is_found(twins: Twins) -> None:
    cloud = twins.ours
    cloud.configure(FLAT | CONTAINER | {"technology": "lxc"}, deploy=True, keysize=2048)
    words = [places.drover(), "salt-cloud", "--sim", *cloud.flags(), "-p", "guest", "web"]
    assert run_peer(cloud.sim, cloud.folder, *words).returncode == 2
    programs = str(cloud.program().parent)
    ended = run_peer(cloud.sim, cloud.folder, *words, PATH=programs, DROVER_SIM_TIME_SCALE="0")
    assert json.loads(ended.stdout) == {"web": {"deployed": True}}
