"""Runs `drover sim serve` on a free loopback port."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from support import places
from support.api import Api

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Simulator:
    release: int
    url: str
    port: int
    fingerprint: str
    user: str
    password: str = field(repr=False)
    token: str = field(repr=False)
    """The whole of it: `USER!NAME=SECRET`."""
    ca: Path
    """The certificate authority's PEM."""
    api: Api

    @property
    def token_name(self) -> str:
        return self.token.partition("!")[2].partition("=")[0]

    @property
    def token_secret(self) -> str:
        return self.token.partition("=")[2]


@contextmanager
def serve(release: int, *flags: str, time_scale: float = 0, drover: Path | None = None) -> Iterator[Simulator]:
    command = [str(drover or places.drover()), "sim", "serve", "--listen", f"{HOST}:0"]
    command += ["--pve-version", str(release), "--time-scale", str(time_scale), *flags]
    if "--log" not in flags and (log := os.environ.get("DROVER_SIM_LOG")):
        command += ["--log", log]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [*command, "--ca", ca := Path(folder, "ca.pem")], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as process,
    ):
        try:
            line = process.stdout.readline() if process.stdout else ""
            if not line:
                raise RuntimeError(f"the simulator ended before it served: {process.communicate()[1]}")
            access = json.loads(line)
            with closing(Api(access["url"], access["fingerprint"], access["token"])) as api:
                yield Simulator(
                    release=release,
                    url=access["url"],
                    port=urlsplit(access["url"]).port or 0,
                    fingerprint=access["fingerprint"],
                    user=access["user"],
                    password=access["password"],
                    token=access["token"],
                    ca=ca,
                    api=api,
                )
        finally:
            process.kill()
            # Only what follows its note that it is serving is news.
            if process.stderr and not process.stderr.closed:
                sys.stderr.writelines(process.stderr.readlines()[1:])
