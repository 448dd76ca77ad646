"""What a user of each program would write and type for the work."""

import json
import shlex
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from benchmark.work import CREATION, DISK_GIB, FLEET, OPTIONS, STORAGE, Case, Work
from peers.cluster import NODES, OSTEMPLATE
from peers.salt import SaltCloud
from support import places
from support.simulator import HOST, Simulator


@dataclass(frozen=True)
class Stage:
    case: Case
    sim: Simulator
    folder: Path
    drover: Path

    def write(self, name: str, content: object) -> str:
        """As JSON, which is YAML too."""
        (self.folder / name).write_text(json.dumps(content))
        return name


@dataclass(frozen=True)
class Command:
    words: list[str | Path]
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Contender:
    command: Callable[[Stage], AbstractContextManager[Command]]
    works: frozenset[Work]
    environment: str | None = None
    """The file of `conformance/requirements` that installs it."""


@contextmanager
def drover(stage: Stage) -> Iterator[Command]:
    guest = CREATION | {"type": "lxc", "state": "running", "node": f"pve{{{{ (index - 1) % {len(NODES)} + 1 }}}}"}
    stage.write("fleet.yaml", {"fleet": FLEET, "guests": {f"ct-(1..{stage.case.count})": guest}})
    words = {
        Work.DESTROY: ["destroy", "--yes", "--hard"],
        Work.LIST: ["list", "--json"],
        Work.PLAN_NEW: ["plan", "--json"],
        Work.PLAN_UNCHANGED: ["plan", "--json", "--exit-code"],
    }.get(stage.case.work, ["apply", "--yes"])
    login = {"DROVER_URL": stage.sim.url, "DROVER_TOKEN": stage.sim.token, "DROVER_CA": str(stage.sim.ca)}
    yield Command([stage.drover, *words], login)


@contextmanager
def ansible(stage: Stage, is_parallel: bool, overlay: list[str] | None = None) -> Iterator[Command]:
    """By default, one host loops over the guests. In parallel, each guest is a host with a fork of its own."""
    case, sim = stage.case, stage.sim
    login = {"api_host": HOST, "api_port": sim.port, "api_user": sim.user, "validate_certs": True}
    login |= {"api_token_id": sim.token_name, "api_token_secret": sim.token_secret}
    guests = {guest.name: {"item": vars(guest)} for guest in case.guests}
    known = login | {"vmid": "{{ item.vmid }}", "node": "{{ item.node }}", "timeout": 300}
    present = known | {
        "hostname": "{{ item.name }}",
        "ostemplate": OSTEMPLATE,
        "disk": f"{STORAGE}:{DISK_GIB}",
        "cores": OPTIONS["cores"],
        "memory": OPTIONS["memory"],
        "features": [OPTIONS["features"]],
        # Otherwise a second run writes to every guest.
        "update": False,
    }
    steps = [present, known | {"state": "started"}]
    if case.work == Work.DESTROY:
        steps = [known | {"state": "absent", "force": True}]
    loop = {} if is_parallel else {"loop": [vars(guest) for guest in case.guests]}
    tasks: list[dict[str, Any]] = [{"community.proxmox.proxmox": step} | loop for step in steps]
    if case.work == Work.CREATE:
        # The start fails for as long as the cluster's list cannot name the new guest.
        tasks[1] |= {"register": "start", "until": "start is success", "retries": 60, "delay": 0}
    if case.work == Work.LIST:
        tasks = [{"community.proxmox.proxmox_vm_info": login, "register": "all"}, {"debug": {"var": "all"}}]
    python = str(places.program("ansible-new", "python"))
    hosts = {"hosts": guests if is_parallel else {"localhost": {}}}
    inventory = {"all": hosts | {"vars": {"ansible_connection": "local", "ansible_python_interpreter": python}}}
    play = {"hosts": "all", "gather_facts": False, "strategy": "free" if is_parallel else "linear", "tasks": tasks}
    words = ["-i", stage.write("inventory.yaml", inventory), stage.write("play.yaml", [play])]
    words += ["--forks", str(case.count)] if is_parallel else []
    settings = {"ANSIBLE_NO_TARGET_SYSLOG": "1", "ANSIBLE_PIPELINING": "1", "ANSIBLE_REMOTE_TEMP": str(stage.folder)}
    if overlay is not None:
        install = [str(stage.drover), "ansible", "install", str(stage.folder / "overlay"), *overlay]
        variables = {"PATH": f"{Path(python).parent}:/usr/bin:/bin", "HOME": str(stage.folder)}
        installed = subprocess.run(install, env=variables, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        settings |= {"ANSIBLE_COLLECTIONS_PATH": installed.stdout.decode().strip(), "DROVER_CA": str(sim.ca)}
    yield Command([places.program("ansible-new", "ansible-playbook"), *words], settings)


@contextmanager
def salt_cloud(stage: Stage, is_parallel: bool, is_drover: bool = False) -> Iterator[Command]:
    """The built-in driver, since the extension does not wait for its tasks. Fixed ids spare it a race for `nextid`."""
    case, cloud = stage.case, SaltCloud("builtin", stage.sim, stage.folder)
    profile = OPTIONS | {"technology": "lxc", "image": OSTEMPLATE, "rootfs": CREATION["rootfs"]}
    # The driver insists on an address, though with no deployment it never uses it.
    profile |= {"ip_address": HOST, "password": "not-a-secret"}
    # It looks for its tasks in a list that keeps 25 a node, and crashes if one has dropped out.
    most_at_once = 20 * len(NODES) if case.work == Work.CREATE else case.count
    cloud.configure(profile, pool_size=min(case.count, most_at_once))
    entries = [{guest.name: {"vmid": guest.vmid, "host": guest.node}} for guest in case.guests]
    words = {
        Work.DESTROY: ["-d", *(guest.name for guest in case.guests)],
        Work.LIST: ["-Q"],
    }.get(case.work, ["-m", stage.write("map", {"guest": entries})])
    program = [stage.drover, "salt-cloud"] if is_drover else [cloud.program()]
    # With Salt on its path, drover sends the events too.
    programs = {"PATH": f"{cloud.program().parent}:/usr/bin:/bin"}
    with cloud.listening():
        yield Command([*program, *cloud.flags(), *(["-P"] if is_parallel else []), *words], programs)


@contextmanager
def proxctl(stage: Stage) -> Iterator[Command]:
    """Its `apply` cannot destroy, so that is a script of its commands."""
    case, program = stage.case, places.program("proxctl", "proxctl")
    start = [str(program), "--insecure", "--yes"]
    words: list[str | Path] = [*start, "container", "list", "--limit", str(case.count)]
    if case.work == Work.UNCHANGED:
        # It would send `rootfs` again on every run.
        manifests = [
            {"kind": "container", "name": it.name, "vmid": it.vmid, "state": "running", "config": OPTIONS}
            for it in case.guests
        ]
        (stage.folder / "guests.yaml").write_text("\n---\n".join(map(json.dumps, manifests)))
        words = [*start, "apply", "--file", "guests.yaml"]
    elif case.work == Work.DESTROY:
        commands = [
            [*start, "--node", guest.node, "container", verb, str(guest.vmid)]
            for guest in case.guests
            for verb in ("stop", "destroy")
        ]
        words = ["sh", "-ec", "\n".join(map(shlex.join, commands))]
    yield Command(words, {"PROXMOX_HOST": stage.sim.url, "PROXMOX_TOKEN": stage.sim.token})


_APPLYING = frozenset({Work.CREATE, Work.DESTROY, Work.UNCHANGED})
CONTENDERS = {
    "drover": Contender(drover, frozenset(Work)),
    "ansible": Contender(partial(ansible, is_parallel=False), _APPLYING | {Work.LIST}, "ansible-new"),
    "ansible-forks": Contender(partial(ansible, is_parallel=True), _APPLYING, "ansible-new"),
    "drover-ansible": Contender(partial(ansible, is_parallel=False, overlay=["--local"]), _APPLYING, "ansible-new"),
    "drover-ansible-copied": Contender(partial(ansible, is_parallel=False, overlay=[]), _APPLYING, "ansible-new"),
    "salt-cloud": Contender(partial(salt_cloud, is_parallel=False), _APPLYING | {Work.LIST}, "salt-builtin"),
    "salt-cloud-P": Contender(partial(salt_cloud, is_parallel=True), _APPLYING, "salt-builtin"),
    "drover-salt": Contender(
        partial(salt_cloud, is_parallel=False, is_drover=True), _APPLYING | {Work.LIST}, "salt-builtin"
    ),
    # It cannot create: Proxmox gives `nextid` as text, which it cannot read.
    "proxctl": Contender(proxctl, frozenset({Work.DESTROY, Work.UNCHANGED, Work.LIST}), "proxctl"),
}
