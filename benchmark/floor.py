"""The least that any client must do: only the necessary requests, and no time lost in noticing a task's end.

Its simulator has no latency, and it waits out the round trip itself. So it can watch the nodes closely, as if they sent
word of each task's end, which then takes half a round trip to arrive. That watching is not counted as requests.
"""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmark.work import CREATION, Case, Guest, Work
from peers.cluster import NODES
from support.api import Api
from support.simulator import Simulator

WORKS = frozenset({Work.CREATE, Work.DESTROY, Work.UNCHANGED, Work.LIST})
# Enough to keep a node's storage lock always busy, and few enough that nobody waits out its 10 s.
TASKS_A_NODE = 30
GLANCE_SECONDS = 0.01


class Line:
    """One open connection. The simulator answers on it at once, so more would only add their handshakes."""

    def __init__(self, api: Api) -> None:
        self._api, self._lock = api, threading.Lock()
        api.get("/version")

    def call(self, method: str, path: str, /, **parameters: object) -> Any:
        with self._lock:
            return self._api.call(method, path, **parameters)


class Node:
    """Tells when a node's tasks end."""

    def __init__(self, name: str, line: Line) -> None:
        self.room = threading.Semaphore(TASKS_A_NODE)
        self._name, self._line = name, line
        self._lock = threading.Lock()
        self._seen_at = 0.0
        self._running: list[dict[str, Any]] = []

    def await_tasks(self, field: str, value: str) -> None:
        since = time.monotonic()
        while any(task[field] == value for task in self._running_after(since)):
            since = time.monotonic()
            time.sleep(GLANCE_SECONDS)

    def _running_after(self, since: float) -> list[dict[str, Any]]:
        with self._lock:
            if self._seen_at <= since:
                self._seen_at = time.monotonic()
                self._running = self._line.call("GET", f"/nodes/{self._name}/tasks", source="active", limit=1000)
            return self._running


class Floor:
    def __init__(self, case: Case, line: Line) -> None:
        self.answers: list[Any] = []
        self._case, self._line = case, line
        self._nodes = {name: Node(name, line) for name in NODES}

    def work(self) -> None:
        if self._case.work in (Work.LIST, Work.UNCHANGED):
            self._read("/cluster/resources", type="vm")
        steps = {Work.CREATE: self._create, Work.DESTROY: self._destroy, Work.UNCHANGED: self._compare}
        if step := steps.get(self._case.work):
            with ThreadPoolExecutor(self._case.count) as pool:
                list(pool.map(step, self._case.guests))

    def _create(self, guest: Guest) -> None:
        self._run(guest, "POST", "", vmid=guest.vmid, hostname=guest.name, start=1, **CREATION)

    def _destroy(self, guest: Guest) -> None:
        self._run(guest, "POST", f"/{guest.vmid}/status/stop")
        self._run(guest, "DELETE", f"/{guest.vmid}", purge=1)

    def _compare(self, guest: Guest) -> None:
        self._read(f"/nodes/{guest.node}/lxc/{guest.vmid}/config")

    def _read(self, path: str, /, **parameters: object) -> None:
        self._travel()
        self.answers.append(self._line.call("GET", path, **parameters))
        self._travel()

    def _run(self, guest: Guest, method: str, below: str, /, **parameters: object) -> None:
        node = self._nodes[guest.node]
        with node.room:
            self._travel()
            upid = self._line.call(method, f"/nodes/{guest.node}/lxc{below}", **parameters)
            node.await_tasks("upid", upid)
        # A create hands over to the task that starts the guest.
        if "start" in parameters:
            node.await_tasks("id", str(guest.vmid))
        self.answers.append(upid)
        self._travel()

    def _travel(self) -> None:
        time.sleep(self._case.round_trip_ms / 2000)


def run(case: Case, sim: Simulator) -> tuple[float, list[Any]]:
    """The seconds that it took, and the answer to each request."""
    floor = Floor(case, Line(sim.api))
    began = time.monotonic()
    floor.work()
    return time.monotonic() - began, floor.answers
