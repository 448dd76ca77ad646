"""Plain calls to a Proxmox VE API, for setting a scene and for checking what a client really did."""

import json
import ssl
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode, urlsplit

import urllib3

PATIENCE_SECONDS = 120


class RefusedError(Exception):
    def __init__(self, status: int, reason: str, body: str) -> None:
        super().__init__(f"{status} {reason} {body}")
        self.status = status
        self.reason = reason
        self.body = body


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.01)


class Api:
    """Paths are those below `/api2/json`. A call returns the answer's `data`, or raises `RefusedError`.

    It is for one thread: urllib3 changes the shared TLS context on each connect, which can garble another's handshake.
    """

    def __init__(self, url: str, fingerprint: str, token: str) -> None:
        self._url, self._fingerprint = url, fingerprint
        address = urlsplit(url)
        self._pool = urllib3.HTTPSConnectionPool(
            address.hostname or "",
            address.port,
            cert_reqs="CERT_NONE",
            # Without one, every connection loads all of the system's authorities.
            ssl_context=urllib3.util.create_urllib3_context(cert_reqs=ssl.CERT_NONE),
            assert_fingerprint=fingerprint,
            retries=False,
            timeout=PATIENCE_SECONDS,
        )
        self._headers = {"Authorization": f"PVEAPIToken={token}", "Content-Type": "application/x-www-form-urlencoded"}

    def for_another_thread(self) -> "Api":
        twin = Api(self._url, self._fingerprint, "")
        twin._headers = self._headers
        return twin

    def close(self) -> None:
        self._pool.close()

    def call(self, method: str, path: str, /, **parameters: object) -> Any:
        form = urlencode(parameters, doseq=True)
        query, body = ("", form) if method in ("POST", "PUT") else (form and f"?{form}", None)
        answer = self._pool.request(method, f"/api2/json{path}{query}", body=body, headers=self._headers)
        if answer.status != 200:
            raise RefusedError(answer.status, answer.reason or "", answer.data.decode())
        return json.loads(answer.data)["data"]

    def get(self, path: str, /, **parameters: object) -> Any:
        return self.call("GET", path, **parameters)

    def do(self, method: str, path: str, /, **parameters: object) -> Any:
        """Makes a call. If it starts a task, waits for that and insists that it succeeds."""
        answer = self.call(method, path, **parameters)
        if isinstance(answer, str) and answer.startswith("UPID:"):
            outcome = self.outcome(answer)
            if outcome != "OK" and not outcome.startswith("WARNINGS"):
                raise AssertionError(f"{method} {path} ended in: {outcome}")
        return answer

    def outcome(self, upid: str) -> str:
        """Waits for a task, and returns its exit status."""
        path = f"/nodes/{upid.split(':')[1]}/tasks/{upid}/status"
        wait_until(lambda: self.get(path)["status"] == "stopped", f"{upid} ends")
        return str(self.get(path)["exitstatus"])
