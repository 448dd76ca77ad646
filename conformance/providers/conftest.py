"""A test runs under both programs, unless it is parametrized with one."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from peers.cluster import Cluster
from providers.workspace import Workspace
from support.simulator import serve


@pytest.fixture(params=["tofu", "terraform"])
def program(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture
def space(program: str) -> Iterator[Workspace]:
    scene = str(Path(__file__).with_name("cluster.yaml"))
    with tempfile.TemporaryDirectory() as name, serve(9, "--cluster", scene, "--log", f"{name}/requests") as sim:
        workspace = Workspace(program, sim, Path(name))
        workspace.install()
        yield workspace


@pytest.fixture
def cluster(space: Workspace) -> Cluster:
    return Cluster(space.sim.api)
