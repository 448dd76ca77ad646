"""Other people's programs, reading an image."""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import places

SUITES = ["bookworm", "trixie"]


def output(program: str | Path, *arguments: str | Path) -> str:
    found = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if not found:
        raise FileNotFoundError(f"{program} is missing: .ci/run names the packages to install")
    ended = subprocess.run([found, *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if ended.returncode != 0:
        raise AssertionError(f"{program} ended with {ended.returncode}:\n{ended.stderr}")
    return ended.stdout


@dataclass(frozen=True)
class Image:
    path: Path

    def blkid(self) -> dict[str, str]:
        return dict(line.split("=", 1) for line in output("blkid", "-p", "-o", "export", self.path).splitlines())

    def unpack(self, without: str = "") -> Path:
        """`without` is a way of naming files, `rockridge` or `joliet`, that the reader does not know."""
        folder = Path(tempfile.mkdtemp(dir=self.path.parent))
        output("bsdtar", "-x", "-f", self.path, "-C", folder, *(["--options", f"!{without}"] if without else []))
        return folder

    def files(self, without: str = "") -> dict[str, bytes]:
        return {file.name: file.read_bytes() for file in self.unpack(without).iterdir()}

    def first_boot(self, suite: str) -> Any:
        """What the cloud-init of this Debian release makes of it, which must be without complaint."""
        python = places.program("cloud-init", "python")
        script = Path(__file__).with_name("first_boot.py")
        boot = json.loads(output(python, "-I", script, python.parents[1] / suite, self.unpack()))
        if boot["complaints"]:
            raise AssertionError(f"cloud-init complains: {boot['complaints']}")
        return boot
