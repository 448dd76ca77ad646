"""A fresh fakepve, and drover pointed at it."""

import json
import socket
import subprocess
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from second_opinion.user import User
from support import places
from support.api import Api
from support.simulator import HOST


@pytest.fixture
def fakepve() -> Iterator[dict[str, str]]:
    """Its `url`, `fingerprint` and `token`."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    command = [places.program("fakepve", "python"), Path(__file__).with_name("serve_fakepve.py"), str(port)]
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True) as process:
        try:
            line = process.stdout.readline() if process.stdout else ""
            if not line:
                raise RuntimeError(f"fakepve ended with status {process.wait()} before it served")
            yield {"url": f"https://{HOST}:{port}", **json.loads(line)}
        finally:
            process.kill()


@pytest.fixture
def other(fakepve: dict[str, str]) -> Iterator[Api]:
    with closing(Api(**fakepve)) as api:
        yield api


@pytest.fixture
def user(fakepve: dict[str, str], tmp_path: Path) -> User:
    return User(tmp_path, {f"DROVER_{name.upper()}": value for name, value in fakepve.items()})
