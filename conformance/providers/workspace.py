"""A folder of configuration, and the program that runs it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from peers.process import run_peer
from support import places
from support.simulator import Simulator

VM = "proxmox_virtual_environment_vm"
CT = "proxmox_virtual_environment_container"
REQUIREMENT = 'terraform {\n  required_providers {\n    proxmox = { source = "bpg/proxmox" }\n  }\n}\n'


class Blocks(list[dict[str, Any]]):
    """Written as blocks, where a plain list is an argument."""


def hcl(body: dict[str, Any]) -> str:
    lines = []
    for name, value in body.items():
        entries = [f"{name} {{\n{hcl(entry)}}}\n" for entry in value] if isinstance(value, Blocks) else None
        lines += [f"{name} = {json.dumps(value)}\n"] if entries is None else entries
    return "".join(lines)


@dataclass
class Workspace:
    program: str
    sim: Simulator
    folder: Path
    variables: dict[str, str] = field(default_factory=dict)

    def install(self, *flags: str) -> None:
        ended = run_peer(self.sim, self.folder, places.drover(), "terraform", "install", "pro vider", *flags)
        [self.variables["TF_CLI_CONFIG_FILE"]] = ended.stdout.splitlines()

    def write(self, text: str, requirement: str = REQUIREMENT) -> None:
        (self.folder / "main.tf").write_text(requirement + text)

    def run(self, *words: str) -> CompletedProcess[str]:
        login = {"PROXMOX_VE_ENDPOINT": self.sim.url + "/", "DROVER_CA": str(self.sim.ca)}
        login |= {"PROXMOX_VE_USERNAME": self.sim.user, "PROXMOX_VE_PASSWORD": self.sim.password}
        settings = {"CHECKPOINT_DISABLE": "1", "TF_CLI_ARGS": "-no-color", "TF_INPUT": "0"} | login | self.variables
        return run_peer(self.sim, self.folder, places.program("terraform", self.program), *words, **settings)

    def says(self, code: int, *words: str) -> str:
        """All that it prints, on one line."""
        ended = self.run(*words)
        if ended.returncode != code:
            raise AssertionError(f"exit {ended.returncode} of {words}:\n{ended.stderr or ended.stdout[-9000:]}")
        return " ".join((ended.stdout + ended.stderr).split())

    def is_settled(self) -> None:
        self.says(0, "plan", "-detailed-exitcode")

    def apply(self, text: str, *flags: str) -> str:
        """The next plan must be empty."""
        self.write(text)
        said = self.says(0, "apply", "-auto-approve", *flags)
        self.is_settled()
        return said

    def refuses(self, text: str) -> str:
        self.write(text)
        return self.says(1, "plan")

    def stored(self) -> Any:
        return json.loads((self.folder / "terraform.tfstate").read_text())

    def state(self) -> dict[str, Any]:
        """The attributes of each resource's first instance, by its name."""
        return {it["name"]: it["instances"][0]["attributes"] for it in self.stored()["resources"] if it["instances"]}

    def requests(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.folder / "requests").read_text().splitlines()]

    def writes(self) -> list[str]:
        sent = [f"{it['method']} {it['path']}" for it in self.requests() if it["method"] != "GET"]
        return [line for line in sent if line != "POST /access/ticket"]
