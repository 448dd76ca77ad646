"""`drover ansible install` and `check`, under the Ansible that they are for."""

import json
from pathlib import Path
from typing import Any

import pytest

from peers.ansible import COLLECTIONS
from peers.cluster import OSTEMPLATE, Cluster
from peers.overlay import Controller
from support.simulator import Simulator

pytestmark = pytest.mark.parametrize("release", [9])

ASK = {"name": "debian-13", "state": "current"}
WEB = {"node": "pve1", "ostemplate": OSTEMPLATE, "disk": "local-lvm:1", "features": ["nesting=1"]}


@pytest.fixture
def controller(generation: str, sim: Simulator, folder: Path) -> Controller:
    return Controller(generation, sim, folder)


def assert_covers(ours: Any, theirs: Any) -> None:
    assert theirs.keys() <= ours.keys()
    for name, option in theirs.items():
        facts = [(it.get("type", "str"), it.get("default"), it.get("elements")) for it in (ours[name], option)]
        assert facts[0] == facts[1], name
        assert "choices" not in ours[name] or set(option.get("choices", [None])) <= set(ours[name]["choices"]), name
        assert not option.get("aliases"), name
        assert ours[name]["description"]
        assert ours[name]["description"] != option["description"]
        assert_covers(ours[name].get("suboptions", {}), option.get("suboptions", {}))


def test_every_argument_of_the_originals_is_there_with_its_type_and_default(controller: Controller) -> None:
    originals = {module: controller.options(module) for module in ("proxmox", "proxmox_kvm")}
    controller.install()
    for module, theirs in originals.items():
        assert_covers(controller.options(module), theirs)


def test_every_way_to_call_a_module_reaches_drover_and_the_siblings_stay(controller: Controller) -> None:
    assert controller.run("drover", "ansible", "check").returncode == 1
    controller.install()
    assert controller.run("drover", "ansible", "check").returncode == 0
    own = COLLECTIONS[controller.generation]
    tasks: list[dict[str, Any]] = [
        {"proxmox_kvm": ASK},
        {"community.general.proxmox_kvm": "vmid=9000 state='current'"},
        {"local_action": {"module": f"{own}.proxmox_kvm"} | ASK},
        {f"{own}.proxmox_kvm": ASK | {"cores": "{{ omit }}"}, "async": 60, "poll": 1},
        {f"{own}.proxmox_vm_info": {}},
    ]
    *ours, sibling = controller.play(tasks)
    assert [(it.get("status"), "drover" in it, it.get("warnings")) for it in ours] == [("stopped", True, None)] * 4, (
        json.dumps(ours)
    )
    assert (sibling["proxmox_vms"][0]["vmid"], "drover" in sibling) == (9000, False)


@pytest.mark.parametrize("generation", ["new"])
def test_it_works_with_no_collection_and_notices_one_that_comes_later(controller: Controller) -> None:
    controller.variables["ANSIBLE_COLLECTIONS_SCAN_SYS_PATH"] = "0"
    controller.install("--local")
    for collection, name in [("general", "proxmox_kvm"), ("proxmox", "community.proxmox.proxmox_kvm")]:
        assert controller.play([{name: ASK}], collection=f"community.{collection}")[0]["status"] == "stopped"
    assert controller.run("drover", "ansible", "check").returncode == 0

    del controller.variables["ANSIBLE_COLLECTIONS_SCAN_SYS_PATH"]
    assert "out of date" in controller.run("drover", "ansible", "check").stderr
    controller.install()
    assert controller.run("drover", "ansible", "check").returncode == 0

    beside = controller.folder / "collections/ansible_collections/community/proxmox"
    beside.mkdir(parents=True)
    assert str(beside.relative_to(controller.folder)) in controller.run("drover", "ansible", "check").stderr
    assert controller.run("drover", "ansible", "install", "collections").returncode == 2


@pytest.mark.parametrize("generation", ["new"])
def test_twenty_forks_check_first_and_then_make_twenty_guests(controller: Controller, cluster: Cluster) -> None:
    controller.install("--local")
    task = {"community.proxmox.proxmox": WEB | {"hostname": "{{ inventory_hostname }}", "password": "canary"}}
    [foreseen] = controller.play([task], "--check", "--diff")
    assert (foreseen["changed"], foreseen["diff"]["after"]["hostname"], cluster.guests()) == (True, "host0", {})
    assert "canary" not in json.dumps(foreseen)
    controller.play([task], "--forks", "20", hosts=20)
    assert sorted(row["name"] for row in cluster.guests().values()) == sorted(f"host{number}" for number in range(20))
