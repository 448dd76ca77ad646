"""One simulator of each release, which the probes leave as it was."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

import pytest

from schemas.published import RELEASES
from schemas.served import RootApi, Subject, served_calls
from support.simulator import serve


@pytest.fixture(scope="session")
def subjects() -> Iterator[dict[int, Subject]]:
    with ExitStack() as stack:
        found = {}
        for release in RELEASES:
            sim = stack.enter_context(serve(release))
            root = stack.enter_context(closing(RootApi.of(sim)))
            found[release] = Subject(root, sim.api, served_calls(root, release))
        yield found


@pytest.fixture
def subject(subjects: dict[int, Subject], release: int) -> Subject:
    return subjects[release]
