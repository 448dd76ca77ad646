import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from seed.readers import SUITES, Image
from seed.relay import Relay, relay
from support import places
from support.api import PATIENCE_SECONDS
from support.simulator import Simulator

VMID = 4100
DISK = "local:import/debian-13-genericcloud-amd64.qcow2"


@dataclass(frozen=True)
class Vm:
    """The one guest of a fleet, which the real binary applies with an API token."""

    sim: Simulator
    relay: Relay
    home: Path

    def apply(self, user_data: str, *flags: str, **options: object) -> Image:
        """Gives the uploaded image that the VM now has in a drive."""
        (self.home / "user-data").write_bytes(user_data.encode())
        guest: dict[str, object] = {"vmid": VMID, "node": "pve1", "state": "stopped", "storage": "local-lvm"}
        guest |= {"scsi0": f"local-lvm:0,import-from={DISK}", "user_data": {"from_file": "user-data"}}
        (self.home / "fleet.yaml").write_text(
            json.dumps({"fleet": "lab", "guests": {"web-1": guest | options}}, ensure_ascii=False)
        )
        login = {"URL": self.relay.url, "FINGERPRINT": self.relay.fingerprint, "TOKEN": self.sim.token}
        subprocess.run(
            [places.drover(), "apply", "--yes", *flags],
            cwd=self.home,
            env={"HOME": str(self.home)} | {f"DROVER_{name}": value for name, value in login.items()},
            stdin=subprocess.DEVNULL,
            timeout=PATIENCE_SECONDS,
            check=True,
        )
        [name] = re.findall(r":iso/([^,]+),media=cdrom", " ".join(map(str, self.config().values())))
        (path := self.home / name).write_bytes(self.relay.uploads[name])
        return Image(path)

    def config(self) -> Any:
        return self.sim.api.get(f"/nodes/pve1/qemu/{VMID}/config")

    def mac(self, card: str) -> str:
        return str(self.config()[card].split(",")[0].partition("=")[2].lower())


@pytest.fixture
def vm(sim: Simulator, tmp_path: Path) -> Iterator[Vm]:
    with relay(sim, tmp_path) as recorder:
        yield Vm(sim, recorder, tmp_path)


@pytest.fixture(params=SUITES)
def suite(request: pytest.FixtureRequest) -> str:
    """A Debian release, for its cloud-init."""
    return str(request.param)
