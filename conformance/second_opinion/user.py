"""Runs drover with a fleet file."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import places
from support.api import PATIENCE_SECONDS


@dataclass(frozen=True)
class Ended:
    json: Any
    stderr: str

    @property
    def writes(self) -> list[str]:
        lines = self.stderr.splitlines()
        return [line for line in lines if line.startswith(("POST", "PUT", "DELETE")) and "/access/ticket" not in line]

    @property
    def changes(self) -> list[tuple[str, str, str | None, str]]:
        guests = self.json["plan"]["guests"]
        return [(guest["key"], it["option"], it["property"], it["new"]) for guest in guests for it in guest["changes"]]


@dataclass(frozen=True)
class User:
    home: Path
    environment: dict[str, str]

    def run(self, arguments: str, fleet: str = "", exits: int = 0) -> Ended:
        (self.home / "fleet.yaml").write_text(fleet)
        process = subprocess.run(
            [str(places.drover()), "--json", "-v", *arguments.split()],
            cwd=self.home,
            env={"HOME": str(self.home), **self.environment},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        if process.returncode != exits:
            raise AssertionError(f"drover {arguments} ended with {process.returncode}:\n{process.stderr}")
        return Ended(json.loads(process.stdout or "null"), process.stderr)
