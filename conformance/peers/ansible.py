"""Runs Ansible's Proxmox modules."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from peers.process import run_peer
from support import places
from support.simulator import HOST, Simulator

COLLECTIONS = {"old": "community.general", "new": "community.proxmox"}
Result = dict[str, Any]


@dataclass
class Ansible:
    generation: str
    sim: Simulator
    folder: Path

    def call(self, module: str, /, **arguments: object) -> Result:
        """Runs a module as a program with a file of arguments, which spares the start of Ansible for each step."""
        file = self.folder / "arguments.json"
        login = self._address() | {"api_password": self.sim.password}
        # `no_log` keeps the call out of the system log.
        file.write_text(json.dumps({"ANSIBLE_MODULE_ARGS": login | arguments | {"_ansible_no_log": True}}))
        name = f"ansible_collections.{COLLECTIONS[self.generation]}.plugins.modules.{module}"
        return dict(json.loads(run_peer(self.sim, self.folder, self._program("python"), "-m", name, file).stdout))

    def changes(self, module: str, /, **arguments: object) -> Result:
        return self._expect("changed", self.call(module, **arguments))

    def keeps(self, module: str, /, **arguments: object) -> Result:
        return self._expect("ok", self.call(module, **arguments))

    def fails(self, module: str, /, **arguments: object) -> str:
        return str(self._expect("failed", self.call(module, **arguments))["msg"])

    def play(self, playbook: Path, **variables: object) -> int:
        """Runs a playbook, logged in with the token, and returns how many of its tasks changed something."""
        login = self._address() | {"api_token_id": self.sim.token_name, "api_token_secret": self.sim.token_secret}
        variables |= {"login": login, "ansible_python_interpreter": str(self._program("python"))}
        command = [self._program("ansible-playbook"), "-i", "localhost,", "-c", "local", "-e", json.dumps(variables)]
        ended = run_peer(
            self.sim,
            self.folder,
            *map(str, command),
            playbook,
            ANSIBLE_NO_TARGET_SYSLOG="1",
            ANSIBLE_PIPELINING="1",
            ANSIBLE_REMOTE_TEMP=str(self.folder),
        )
        if ended.returncode != 0:
            raise AssertionError(f"{playbook.name} failed")
        return int(ended.stdout.rpartition("changed=")[2].split()[0])

    def _address(self) -> dict[str, object]:
        return {"api_host": HOST, "api_port": self.sim.port, "api_user": self.sim.user, "validate_certs": True}

    def _program(self, name: str) -> Path:
        return places.program(f"ansible-{self.generation}", name)

    @staticmethod
    def _expect(wanted: str, result: Result) -> Result:
        found = "failed" if result.get("failed") else "changed" if result.get("changed") else "ok"
        if found != wanted:
            raise AssertionError(f"the task is {found}, not {wanted}: {result.get('msg')}")
        return result
