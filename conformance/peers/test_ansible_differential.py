"""The same playbooks with the original modules and with drover in their place, each on a cluster of its own."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from peers import plays
from peers.ansible import COLLECTIONS, Result
from peers.cluster import Cluster
from peers.overlay import Controller
from peers.plays import Step
from peers.twins import differences, picture, steady
from support import places
from support.simulator import serve

NOT_THE_MODULES = {"drover", "warnings", "deprecations", "failed"}


@pytest.fixture
def twins(generation: str) -> Iterator[list[Controller]]:
    with ExitStack() as stack:
        pair = []
        for _ in range(2):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            scene = str(places.ROOT / "conformance/peers/playbooks/cluster.yaml")
            sim = stack.enter_context(serve(9, "--cluster", scene, "--log", str(folder / "requests")))
            pair.append(Controller(generation, sim, folder))
        pair[1].install("--local")
        yield pair


def play(controller: Controller, steps: list[Step]) -> list[Result]:
    collection = COLLECTIONS[controller.generation]
    tasks = [{f"{collection}.{it.module}": it.arguments} for it in steps if controller.generation in it.only]
    backups = Cluster(controller.sim.api).files("backup")
    return controller.play(tasks, "-e", json.dumps({"archive": next(iter(backups), "")}))


def gist(result: Result) -> Any:
    """The originals give a VMID as text unless it was an argument, and each cluster names its tasks."""
    assert not result["failed"], result
    own = {key: value for key, value in result.items() if key not in NOT_THE_MODULES}
    return steady(own | {key: kind(own[key]) for key, kind in [("vmid", str), ("taskid", bool)] if key in own})


def writes(controller: Controller) -> int:
    requests = map(json.loads, (controller.folder / "requests").read_text().splitlines())
    return sum(it["method"] != "GET" and it["path"] != "/access/ticket" for it in requests)


def compare(twins: list[Controller], playbooks: list[list[Step]]) -> None:
    theirs, ours = twins
    for steps in playbooks:
        for original, own in zip(play(theirs, steps), play(ours, steps), strict=True):
            # The old module leaves the VMID out after making a template.
            assert {"vmid": gist(own).get("vmid")} | gist(original) == {"vmid": None} | gist(own)
            assert "drover" in own
            assert "drover" not in original
        found = differences(picture(Cluster(ours.sim.api)), picture(Cluster(theirs.sim.api)))
        assert not found, json.dumps(found)
        if all(step.arguments.get("state") != "restarted" for step in steps):
            before = writes(ours)
            assert not any(gist(result)["changed"] for result in play(ours, steps))
            assert writes(ours) == before


def test_containers(twins: list[Controller]) -> None:
    compare(twins, plays.CONTAINERS)


def test_vms(twins: list[Controller]) -> None:
    for controller in twins:
        api = controller.sim.api
        Cluster(api).add_vm(300, "source", scsi0="local-lvm:1", cores=3)
        api.do("POST", "/nodes/pve1/qemu/300/snapshot", snapname="first")
        api.do("POST", "/nodes/pve1/vzdump", vmid=300, storage="local")
        api.do("PUT", "/nodes/pve1/qemu/300/config", cores=1)
    compare(twins, plays.VMS)


def test_what_the_originals_fail_at(twins: list[Controller]) -> None:
    outcomes = []
    for controller in twins:
        Cluster(controller.sim.api).add_vm(300, "source", scsi0="local-lvm:1", start=1)
        stale = plays.vm(node="pve1", vmid=300, update=True, cores=2, digest="0" * 40)
        refused, *results = play(controller, [stale, *plays.DEFECTS])
        assert refused["failed"]
        outcomes.append({(it["failed"], it["changed"]) for it in results})
    assert outcomes == [{(True, False)}, {(False, True)}]


@pytest.mark.parametrize("release", [9])
def test_the_playbooks_use_every_argument_and_state(generation: str, sim: Any, folder: Path) -> None:
    steps = [
        it for playbook in [*plays.CONTAINERS, *plays.VMS, plays.DEFECTS] for it in playbook if generation in it.only
    ]
    for module in ("proxmox", "proxmox_kvm"):
        options = Controller(generation, sim, folder).options(module)
        tasks = [step.arguments for step in steps if step.module == module]
        # The login is in `module_defaults`, and the test above has `digest`.
        unused = {name for name in options if not name.startswith("api_")} - {name for task in tasks for name in task}
        assert unused <= {"digest", "validate_certs"}
        assert set(options["state"]["choices"]) == {task.get("state", "present") for task in tasks}
