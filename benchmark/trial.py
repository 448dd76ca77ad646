"""One contender on one case, on a simulator of its own."""

import json
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark import floor, process
from benchmark.contenders import CONTENDERS, Stage
from benchmark.work import STORAGE, Case, NotDoneError, Work
from peers.cluster import NODES
from peers.process import environment, refuse_strays
from support.api import Api
from support.simulator import Simulator, serve

FLOOR = "floor"
RELEASE = 9
TIME_SCALES = {"instant": 0, "realistic": 1}
# It needs one of the node's three workers, and no contender asks for it.
BYSTANDERS_PATH = f"/nodes/{NODES[0]}/storage/{STORAGE}/status"
BYSTANDERS_PAUSE_SECONDS = 0.1


@dataclass
class Result:
    work: str
    count: int
    times: str
    round_trip_ms: int
    contender: str
    seconds: float = 0
    requests: int = 0
    task_lists: int = 0
    """How many of the requests asked a node for its running tasks."""
    peak_kib: int | None = None
    was_stopped: bool = False
    """If so, the figures are lower bounds."""
    bystanders_longest_seconds: float | None = None
    load: float = 0
    """The machine's load average as the trial ended."""
    fault: str | None = None


def run(case: Case, contender: str, drover: Path, limit_seconds: float) -> Result:
    result = Result(case.work, case.count, case.times, case.round_trip_ms, contender)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        scene, log = folder / "cluster.json", folder / "requests.jsonl"
        scene.write_text(json.dumps(case.scene()))
        flags = ["--cluster", str(scene)]
        flags += [] if contender == FLOOR else ["--latency", str(case.round_trip_ms), "--log", str(log)]
        with serve(RELEASE, *flags, time_scale=TIME_SCALES[case.times], drover=drover) as sim:
            try:
                if contender == FLOOR:
                    result.seconds, answers = floor.run(case, sim)
                    result.requests = len(answers)
                    case.verify(sim.api, [], json.dumps(answers))
                else:
                    _contend(Stage(case, sim, folder, drover), log, limit_seconds, result)
            except NotDoneError as fault:
                result.fault = str(fault)
    result.load = round(os.getloadavg()[0], 1)
    return result


def _contend(stage: Stage, log: Path, limit_seconds: float, result: Result) -> None:
    case, sim, folder = stage.case, stage.sim, stage.folder
    with (
        CONTENDERS[result.contender].command(stage) as command,
        _bystander(sim, result) if case.work == Work.WATCH else nullcontext(),
    ):
        ended = process.run(command.words, folder, environment(sim, folder) | command.variables, limit_seconds)
    refuse_strays(folder)
    requests = _requests(log)
    result.seconds, result.peak_kib, result.was_stopped = ended.seconds, ended.peak_kib, ended.status is None
    result.requests, result.task_lists = len(requests), sum(it["path"].endswith("/tasks") for it in requests)
    if result.was_stopped:
        return
    if ended.status != 0:
        raise NotDoneError(f"it exited with {ended.status}: {ended.output[-600:]}")
    # The work is not done while a task that the contender left behind still runs.
    for node in NODES:
        while (asked := time.monotonic()) and sim.api.get(f"/nodes/{node}/tasks", source="active"):
            result.seconds = asked - ended.began
            time.sleep(floor.GLANCE_SECONDS)
    case.verify(sim.api, requests, ended.output)


def _requests(log: Path) -> list[dict[str, Any]]:
    """Without the answers, which can be large. A line that is still being written is left out."""
    with log.open() as lines:
        entries = (json.loads(line) for line in lines if line.endswith("\n"))
        return [{"method": it["method"], "path": it["path"]} for it in entries if it["path"] != BYSTANDERS_PATH]


@contextmanager
def _bystander(sim: Simulator, result: Result) -> Iterator[None]:
    """Another user, whose longest wait for an answer is noted."""
    ended = threading.Event()

    def ask(api: Api) -> float:
        longest = 0.0
        while not ended.wait(BYSTANDERS_PAUSE_SECONDS):
            began = time.monotonic()
            api.get(BYSTANDERS_PATH)
            longest = max(longest, time.monotonic() - began)
        return longest

    with closing(Api(sim.url, sim.fingerprint, sim.token)) as api, ThreadPoolExecutor(1) as pool:
        longest = pool.submit(ask, api)
        try:
            yield
        finally:
            ended.set()
        result.bystanders_longest_seconds = longest.result()
