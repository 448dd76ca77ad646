"""Compares the faults that the simulator finds in a call's parameters with those that the checker finds."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import zip_longest
from urllib.parse import quote

from schemas.checker import Value, check_request, check_value
from schemas.faults import Fault
from schemas.probes import good_value, joined, least_properties, probes
from schemas.published import RELEASES, SLOTS, Call, Schema, calls, named_formats
from schemas.served import path_values

Request = Mapping[str, Value]
Judge = Callable[[Call, Mapping[str, Value]], set[Fault]]

# Release 8 takes a body of 64 KiB. A query is kept well below that.
_ROOM = {"POST": 60_000, "PUT": 60_000, "GET": 6_000, "DELETE": 6_000}


def disagreements(call: Call, judge: Judge) -> dict[str, str]:
    """By `place:rule`, the first request on which `judge` and the schema differ."""
    found: dict[str, str] = {}
    for request in requests(call):
        sent = {**path_values(call), **request}
        for fault, finder in _compare(call, check_request(call, sent), judge(call, sent)):
            value = sent.get(fault.place.partition(".")[0])
            found.setdefault(f"{fault.place}:{fault.rule}", f"only {finder} objects to {value!r:.100} {fault.limit}")
    return found


def _compare(call: Call, expected: set[Fault], actual: set[Fault]) -> list[tuple[Fault, str]]:
    if any(fault.rule == "not-validated" for fault in actual):
        return [(fault, "the simulator") for fault in actual]
    left_out = {fault.place for fault in actual if fault.rule == "unknown"} & call.parameters.keys()
    # Where a format written in code or a missing value is the reason, it is enough that both refuse.
    both = {fault.place for fault in expected} & {fault.place for fault in actual}
    settled = both & {fault.place for fault in expected if fault.rule in ("format", "missing")} - left_out
    ours = [(it, "the schema") for it in expected - actual if it.place.partition(".")[0] not in left_out]
    theirs = [(it, "the simulator") for it in actual - expected]
    return [(fault, finder) for fault, finder in ours + theirs if fault.place not in settled]


def requests(call: Call) -> Iterator[Request]:
    """Validation reports on every parameter at once, so one request probes many."""
    own = {name.replace("[n]", "0") for name in call.info["parameters"].get("properties", {})} - set(call.in_path)
    values = {name: _values(json.dumps(call.parameters[name])) for name in sorted(own)}
    yield {}
    yield from ({name: good_value(call.parameters[name])} for name in values)
    for row in zip_longest(*values.values()):
        yield from _packed(call, {name: value for name, value in zip(values, row, strict=True) if value is not None})
    yield from _packed(call, {name: "1" for name in _every_name() if name not in call.in_path})
    for name in call.in_path:
        # The proxy looks for the node before anything is validated.
        if name != call.info.get("proxyto"):
            yield from ({name: value} for value in _path_values(json.dumps(call.parameters[name])))


@cache
def _path_values(schema_as_json: str) -> list[str]:
    """Each takes a request of its own, so only the shortest and the longest of each verdict are sent."""
    schema = json.loads(schema_as_json)
    fit = sorted((value for value in probes(schema) if re.fullmatch(r"[^/.][^/]{0,300}", value)), key=len)
    by_verdict = [{frozenset(check_value("", schema, value)): value for value in order} for order in (fit, fit[::-1])]
    return sorted({value for values in by_verdict for value in values.values()})


@cache
def _values(schema_as_json: str) -> list[Value]:
    schema = json.loads(schema_as_json)
    values: list[Value] = [*probes(schema), [good_value(schema)] * 2]
    if isinstance(keys := schema.get("format"), dict):
        values.append(joined(least_properties(keys) | {key: "1" for key in _every_key() if key not in keys}))
    return values


def _packed(call: Call, parameters: Request) -> Iterator[Request]:
    """Splits them into requests that fit, and leaves out a value that is too long for any."""
    request: dict[str, Value] = {}
    used = 0
    for name, value in parameters.items():
        size = len(name) + len(quote(str(value), safe="")) + 2
        if size > _ROOM[call.method]:
            continue
        if used + size > _ROOM[call.method]:
            yield request
            request, used = {}, 0
        request[name] = value
        used += size
    yield request


def _every_parameter() -> Iterator[tuple[str, Schema]]:
    return (item for release in RELEASES for call in calls(release).values() for item in call.parameters.items())


@cache
def _every_name() -> list[str]:
    """Those of every call in both releases, with a family's first and last slot and the one past it."""
    slots = {f"{family}{slot}": slot in (0, n - 1, n) for family, n in SLOTS.items() for slot in range(n + 1)}
    return sorted(name for name in {name for name, _ in _every_parameter()} | slots.keys() if slots.get(name, True))


@cache
def _every_key() -> list[str]:
    formats = [schema.get("format") for _, schema in _every_parameter()] + [*named_formats().values()]
    return sorted({key for keys in formats if isinstance(keys, dict) for key in keys})
