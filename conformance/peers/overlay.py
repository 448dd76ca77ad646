"""Runs playbooks under a real Ansible, with its own modules or with drover in their place."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from peers.ansible import COLLECTIONS, Result
from peers.process import run_peer
from support import places
from support.simulator import HOST, Simulator

Task = dict[str, Any]


@dataclass
class Controller:
    generation: str
    sim: Simulator
    folder: Path
    variables: dict[str, str] = field(default_factory=dict)

    def run(self, program: str, *arguments: str | Path) -> CompletedProcess[str]:
        path = places.drover() if program == "drover" else self.programs / program
        settings = {"ANSIBLE_NO_TARGET_SYSLOG": "1", "ANSIBLE_PIPELINING": "1", "ANSIBLE_REMOTE_TEMP": str(self.folder)}
        settings |= {"PATH": f"{self.programs}:/usr/bin:/bin", "ANSIBLE_ASYNC_DIR": str(self.folder / "jobs")}
        return run_peer(self.sim, self.folder, path, *arguments, **(settings | self.variables))

    @property
    def programs(self) -> Path:
        return places.program(f"ansible-{self.generation}", "ansible").parent

    def install(self, *flags: str) -> None:
        ended = self.run("drover", "ansible", "install", "overlay", *flags)
        [self.variables["ANSIBLE_COLLECTIONS_PATH"]] = ended.stdout.splitlines()

    def options(self, module: str) -> Any:
        name = f"{COLLECTIONS[self.generation]}.{module}"
        return json.loads(self.run("ansible-doc", "--json", name).stdout)[name]["doc"]["options"]

    def play(self, tasks: list[Task], *flags: str, collection: str = "", hosts: int = 1) -> list[Result]:
        """Each task's result, on the first host. The login is in `module_defaults`."""
        login = {"api_host": HOST, "api_port": self.sim.port, "api_user": self.sim.user}
        group = f"group/{collection or COLLECTIONS[self.generation]}.proxmox"
        steps = [task | {"register": f"r{number}", "ignore_errors": True} for number, task in enumerate(tasks)]
        results = f"{{{{ [{', '.join(f'r{number}' for number in range(len(steps)))}] | to_json }}}}"
        saving = {
            "copy": {"content": results, "dest": str(self.folder / "results")},
            "check_mode": False,
            "run_once": True,
        }
        defaults = {group: login | {"api_password": self.sim.password}}
        play = {"hosts": "all", "gather_facts": False, "module_defaults": defaults, "tasks": [*steps, saving]}
        (self.folder / "play.yaml").write_text(json.dumps([play]))
        inventory = "".join(f"host{number}," for number in range(hosts))
        python = f"ansible_python_interpreter={self.programs / 'python'}"
        if self.run("ansible-playbook", "-i", inventory, "-c", "local", "-e", python, *flags, "play.yaml").returncode:
            raise AssertionError("the playbook has failed")
        return list(json.loads((self.folder / "results").read_text()))
