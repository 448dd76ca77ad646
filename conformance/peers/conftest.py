"""Fixtures for the peers. A test runs with both generations or both drivers, unless it is parametrized with one."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from peers.ansible import Ansible
from peers.cluster import Cluster
from peers.salt import SaltCloud
from support.simulator import Simulator


@pytest.fixture
def cluster(sim: Simulator) -> Cluster:
    return Cluster(sim.api)


@pytest.fixture
def folder() -> Iterator[Path]:
    """Not `tmp_path`, which can be too long for the path of a socket."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture(params=["old", "new"])
def generation(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture
def ansible(generation: str, sim: Simulator, folder: Path) -> Ansible:
    return Ansible(generation, sim, folder)


@pytest.fixture(params=["builtin", "extension"])
def driver(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture
def salt(driver: str, sim: Simulator, folder: Path) -> Iterator[SaltCloud]:
    cloud = SaltCloud(driver, sim, folder)
    with cloud.listening():
        yield cloud
