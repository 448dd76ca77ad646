"""Each call that the simulator serves takes what the published schema says, and nothing else."""

import copy
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from schemas.departures import Departures
from schemas.parameters import disagreements
from schemas.published import RELEASES, Call, calls, find
from schemas.served import Subject, any_path, faults_found, is_served, refusal

FEWEST_CALLS = 140


def probed(subject: Subject, call: Call) -> dict[str, str]:
    with closing(subject.root.for_another_thread()) as api:
        return disagreements(call, partial(faults_found, api))


def test_parameters_agree_with_the_schema(subjects: dict[int, Subject]) -> None:
    allowed = Departures("parameters")
    wrong = []
    for release, subject in subjects.items():
        print(f"release {release}: {len(subject.served)} of {len(calls(release))} calls are served")
        assert len(subject.served) >= FEWEST_CALLS
        with ThreadPoolExecutor(3) as pool:
            results = pool.map(partial(probed, subject), subject.served)
        for call, found in zip(subject.served, results, strict=True):
            wrong += [f"{release} {call} {at}: {how}" for at, how in found.items() if not allowed.cover(call, at)]
    assert not wrong, "\n".join(wrong)
    assert allowed.unused() == []


def test_serves_no_call_that_the_release_lacks(subject: Subject, release: int) -> None:
    paths = {any_path(call) for other in RELEASES for call in calls(other).values()}
    requests = [(method, path) for path in sorted(paths) for method in ("GET", "POST", "PUT", "DELETE")]
    lacking = [request for request in requests if find(release, *request) is None]
    assert len(lacking) > 900
    assert [request for request in lacking if is_served(subject.root, *request)] == []


def test_exactly_the_published_calls_are_closed_to_tokens(subject: Subject) -> None:
    refusals = {call: refusal(subject.token, call.method, any_path(call), {}) for call in subject.served}
    closed = [
        str(call) for call, it in refusals.items() if it.status == 403 and "not available with API token" in it.reason
    ]
    # Proxmox does not ask who sends a login, so it never sees the token there: pve-manager HTTPServer.pm, auth_handler.
    published = [str(call) for call in subject.served if not call.info["allowtoken"] and call.path != "/access/ticket"]
    assert closed == published
    assert closed


@pytest.mark.parametrize(
    ("place", "change"),
    [
        ("newid", {"optional": 1}),
        ("full", {"optional": 0}),
        ("full", {"type": "integer"}),
        ("bwlimit", {"minimum": 1}),
        ("bwlimit", {"maximum": 1000000}),
        ("bwlimit", {"minimum": None}),
        ("format", {"enum": ["raw", "qcow2"]}),
        ("format", {"enum": ["raw", "qcow2", "vmdk", "vdi"]}),
        ("snapname", {"maxLength": 41}),
        ("snapname", {"maxLength": None}),
        ("name", {"format": "pve-vmid"}),
        ("description", {"pattern": "[a-z]+"}),
        ("pool", None),
        ("colour", {"type": "string", "optional": 1}),
    ],
)
def test_probes_find_a_fault_planted_in_the_schema(subjects: dict[int, Subject], place: str, change: dict) -> None:
    call = calls(9)["POST /nodes/{node}/qemu/{vmid}/clone"]
    info = copy.deepcopy(call.info)
    plant(info["parameters"]["properties"], place, change)
    judge = partial(faults_found, subjects[9].root)
    found = disagreements(Call(call.method, call.path, info), judge).keys() - disagreements(call, judge).keys()
    assert {it.partition(":")[0] for it in found} == {place}


@pytest.mark.parametrize(("key", "change"), [("tag", {"maximum": 4095}), ("mtu", None), ("name", {"optional": 1})])
def test_probes_find_a_fault_planted_in_a_property_string(subjects: dict[int, Subject], key: str, change: dict) -> None:
    call = calls(9)["PUT /nodes/{node}/lxc/{vmid}/config"]
    info = copy.deepcopy(call.info)
    plant(info["parameters"]["properties"]["net[n]"]["format"], key, change)
    found = disagreements(Call(call.method, call.path, info), partial(faults_found, subjects[9].root))
    assert f"net0.{key}" in {it.partition(":")[0] for it in found}


def plant(schemas: dict, name: str, change: dict | None) -> None:
    """None takes away."""
    before = schemas.pop(name, {})
    if change is not None:
        schemas[name] = {rule: value for rule, value in (before | change).items() if value is not None}
