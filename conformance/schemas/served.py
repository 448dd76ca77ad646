"""Asks a simulator what it serves and what it makes of parameters, without changing anything in it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote

from urllib3 import encode_multipart_formdata

from schemas.checker import Value
from schemas.faults import Fault, read_refusal
from schemas.probes import good_value
from schemas.published import Call, calls
from support.api import Api, RefusedError
from support.simulator import Simulator

# No call has this parameter, so a request that carries it is validated in full and then refused.
STRAY = "stray-parameter"


@dataclass(frozen=True)
class Subject:
    root: Api
    token: Api
    served: list[Call]


class RootApi(Api):
    """Logs in with the password, and so may make the calls that are closed to tokens."""

    @classmethod
    def of(cls, sim: Simulator) -> Self:
        api = cls(sim.url, sim.fingerprint, "")
        del api._headers["Authorization"]
        login = api.call("POST", "/access/ticket", username=sim.user, password=sim.password)
        api._headers["Cookie"] = f"PVEAuthCookie={quote(login['ticket'])}"
        api._headers["CSRFPreventionToken"] = login["CSRFPreventionToken"]
        return api

    def upload(self, path: str, name: str) -> Any:
        body, kind = encode_multipart_formdata({"content": "iso", "filename": (name, b"image", "application/x-iso")})
        headers = self._headers | {"Content-Type": kind}
        answer = self._pool.request("POST", f"/api2/json{path}", body=body, headers=headers)
        if answer.status != 200:
            raise RefusedError(answer.status, answer.reason or "", answer.data.decode())
        return json.loads(answer.data)["data"]


def path_values(call: Call) -> dict[str, str]:
    return {name: "pve1" if name == "node" else good_value(call.parameters[name]) for name in call.in_path}


def path_of(call: Call, values: Mapping[str, Value]) -> str:
    return call.path.format_map({name: quote(str(values[name]), safe="") for name in call.in_path})


def any_path(call: Call) -> str:
    """Enough to reach the call, though perhaps not valid."""
    return path_of(call, dict.fromkeys(call.in_path, "100") | {"node": "pve1"})


def refusal(api: Api, method: str, path: str, parameters: Mapping[str, Value]) -> RefusedError:
    try:
        api.call(method, path, **parameters, **{STRAY: "1"})
    except RefusedError as error:
        return error
    raise AssertionError(f"{method} {path} takes a parameter that no call has")


def is_served(api: Api, method: str, path: str) -> bool:
    return refusal(api, method, path, {}).status != 501


def served_calls(api: Api, release: int) -> list[Call]:
    return [call for call in calls(release).values() if is_served(api, call.method, any_path(call))]


def faults_found(api: Api, call: Call, parameters: Mapping[str, Value]) -> set[Fault]:
    """What the simulator's validation objects to. `parameters` includes those in the path."""
    sent = {name: value for name, value in parameters.items() if name not in call.in_path}
    error = refusal(api, call.method, path_of(call, parameters), sent)
    errors = json.loads(error.body).get("errors", {}) if error.status == 400 else {}
    if errors.pop(STRAY, None) is None:
        return {Fault("", "not-validated", str(error)[:200])}
    return {fault for name, message in errors.items() for fault in read_refusal(name, message)}
