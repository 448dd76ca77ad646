"""Every call that the simulator serves succeeds once, and answers as the published schema says."""

from typing import Any

import pytest

from schemas import tour
from schemas.answers import differences
from schemas.departures import Departures
from schemas.published import calls, find
from schemas.served import Subject
from support.simulator import serve


def test_answers_agree_with_the_schema(subjects: dict[int, Subject]) -> None:
    allowed = Departures("answers")
    wrong = set()
    for release, subject in subjects.items():
        unanswered = set(subject.served)
        with serve(release) as sim:
            for method, path, answer in tour.answers(sim):
                call = find(release, method, path)
                unanswered.discard(call)
                found = differences(call.info["returns"], answer)
                wrong |= {f"{release} {call} {place}" for place in found if not allowed.cover(call, place)}
        # Release 9 publishes the calls for HA groups, and refuses them all once rules have taken their place.
        unanswered -= {call for call in unanswered if release == 9 and call.path.startswith("/cluster/ha/groups")}
        wrong |= {f"{release} {call} never succeeded" for call in unanswered}
    assert not wrong, "\n".join(sorted(wrong))
    assert allowed.unused() == []


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({}, []),
        ({"vmid": "100"}, ["vmid:type"]),
        ({"vmid": None}, ["vmid:missing"]),
        ({"status": "paused"}, ["status:enum"]),
        ({"template": 2}, ["template:type"]),
        ({"colour": "red"}, ["colour:unknown"]),
    ],
)
def test_finds_a_planted_fault(change: dict[str, Any], found: list[str]) -> None:
    row = {name: value for name, value in ({"vmid": 100, "status": "running"} | change).items() if value is not None}
    assert list(differences(calls(9)["GET /nodes/{node}/qemu"].info["returns"], [row])) == found
