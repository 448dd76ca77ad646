"""Every request that Drover sends in the engine's and the binary's test suites is valid in its release."""

import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from schemas.checker import check_request
from schemas.published import RELEASES, find
from support import places

FEWEST_REQUESTS = 2000
FEWEST_CALLS = 25
# In Proxmox's source for release 9, and later than its published schema: drover-schema/tests/reference/departures.rs.
NEWER_PROPERTIES = (".idmap", ".host-tunnel", "efidisk0.ms-cert", "cpu.level")


def run_suites(log: Path, suites: list[str], release: int, *skipped: str) -> None:
    command = ["cargo", "test", "--workspace", "--locked", "--quiet", *(f"--test={suite}" for suite in suites)]
    # These log nothing.
    command += ["--", *(f"--skip={module}::" for module in ("survival", "crowds", "leniency", *skipped))]
    environment = os.environ | {"DROVER_TEST_TRAFFIC": str(log), "DROVER_TEST_RELEASE": str(release)}
    ended = subprocess.run(command, cwd=places.ROOT, env=environment, check=False)
    assert ended.returncode == 0, f"a test fails on release {release}; one that needs another must name it"


@pytest.fixture(scope="module")
def traffic(tmp_path_factory: pytest.TempPathFactory) -> list[dict]:
    log = tmp_path_factory.mktemp("traffic") / "requests.jsonl"
    # CI has just run these, and has kept their log.
    if earlier := os.environ.get("DROVER_EARLIER_TRAFFIC"):
        shutil.copy(earlier, log)
    else:
        run_suites(log, ["cluster", "drover"], 9)
    # The chains have tried both releases already.
    run_suites(log, ["cluster"], 8, "chains")
    with log.open() as lines:
        return [json.loads(line) | {"data": None} for line in lines]


def invalid_places(request: dict) -> set[str]:
    call = find(request["release"], request["method"], request["path"])
    if call is None:
        return {"the path"}
    faults = check_request(call, request["params"] | call.capture(request["path"]))
    return {it.place for it in faults if request["release"] == 8 or not it.place.endswith(NEWER_PROPERTIES)}


def test_every_request_is_valid(traffic: list[dict]) -> None:
    """One test, because each worker would run the suites again."""
    faults = {f"{it['method']} {it['path']}: {place}": it for it in traffic for place in invalid_places(it)}
    # Two tests have `drover api` pass on a user's mistake. They also show that a mistake is found.
    assert faults.pop("POST /nodes/pve1/qemu: cores")["params"]["cores"] == "many"
    assert faults.pop("GET /version: x")
    # One has a user log in at an address with a path of its own.
    assert faults.pop("GET /dashboard/api2/json/access/domains: the path")
    assert faults == {}
    for release in RELEASES:
        sent = Counter(find(release, it["method"], it["path"]) for it in traffic if it["release"] == release)
        print(f"release {release}: {sent.total()} requests to {len(sent)} calls")
        assert sent.total() >= FEWEST_REQUESTS
        assert len(sent) >= FEWEST_CALLS
