"""Fixtures for every suite."""

from collections.abc import Iterator

import pytest

from support.simulator import Simulator, serve


@pytest.fixture(params=[8, 9], ids=["pve8", "pve9"])
def release(request: pytest.FixtureRequest) -> int:
    """A test runs on both releases, unless it has `@pytest.mark.parametrize("release", [9])`."""
    return int(request.param)


@pytest.fixture
def sim(release: int) -> Iterator[Simulator]:
    """A fresh default cluster, with no delays."""
    with serve(release) as simulator:
        yield simulator
