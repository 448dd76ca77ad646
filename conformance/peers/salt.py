"""Runs salt-cloud with either of its Proxmox drivers."""

import getpass
import json
import socketserver
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from peers.process import run_peer
from support import places
from support.simulator import HOST, Simulator

NO_DEPLOY = {"No Deploy": "'deploy' is not enabled. Not deploying."}


@dataclass
class SaltCloud:
    driver: str
    sim: Simulator
    folder: Path
    events: bytearray = field(default_factory=bytearray)
    """Everything sent to the master's event bus, still packed."""

    def run(self, *arguments: str, profile: dict[str, object] | None = None) -> subprocess.CompletedProcess[str]:
        self.configure(profile)
        return run_peer(self.sim, self.folder, self.program(), *self.flags(), *arguments)

    def configure(self, profile: dict[str, object] | None, **settings: object) -> None:
        """The provider is named `lab`, and the profile `guest`."""
        # Grains would probe the network, and so would the search for an id.
        main = {"root_dir": str(self.folder), "user": getpass.getuser(), "id": "lab", "skip_grains": True}
        main |= {"sock_dir": str(self.folder), "deploy": False}
        files = {
            "master": main,
            "minion": main,
            "cloud": main | settings,
            "cloud.providers": {"lab": {"driver": "proxmox", "user": self.sim.user} | self._login()},
            "cloud.profiles": {"guest": {"provider": "lab"} | profile} if profile else {},
        }
        for name, content in files.items():
            (self.folder / name).write_text(json.dumps(content))

    def program(self) -> Path:
        return places.program(f"salt-{self.driver}", "salt-cloud")

    def flags(self) -> list[str | Path]:
        return ["-c", self.folder, "-y", "--out", "json"]

    def create(self, name: str, /, **profile: object) -> Any:
        return self._output(self.run("-p", "guest", name, profile=profile))[name]

    def ask(self, *arguments: str) -> Any:
        """What the driver answers to a query, an action or a function."""
        return self._output(self.run(*arguments))["lab"]["proxmox"]

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Stands where the master takes events. With nobody there, Salt waits a second for each."""
        events = self.events

        class Keeper(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                while received := self.request.recv(65536):
                    events.extend(received)

        class Bus(socketserver.ThreadingUnixStreamServer):
            # With `-P`, every guest's process connects at once.
            request_queue_size = 1024

        with Bus(str(self.folder / "master_event_pull.ipc"), Keeper) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            try:
                yield
            finally:
                server.shutdown()

    def _login(self) -> dict[str, object]:
        if self.driver == "builtin":
            return {"url": HOST, "port": self.sim.port, "password": self.sim.password}
        return {"url": self.sim.url, "token": f"{self.sim.token_name}={self.sim.token_secret}"}

    @staticmethod
    def _output(ended: subprocess.CompletedProcess[str]) -> Any:
        if ended.returncode != 0:
            raise AssertionError(f"salt-cloud exited with {ended.returncode}")
        # Actions first list the guests that they will touch.
        return json.loads(ended.stdout[ended.stdout.index("{") :])
