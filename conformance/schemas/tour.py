"""Makes the calls of tour.txt, and an upload."""

import json
import re
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from string import Template
from threading import Thread
from typing import Any

from schemas.served import RootApi
from support.simulator import HOST, Simulator

_PLACES = {"N": "/nodes/pve1", "VM": "/nodes/pve1/qemu/100", "CT": "/nodes/pve1/lxc/200"}
_TOUR = Path(__file__).with_suffix(".txt")


def answers(sim: Simulator) -> Iterator[tuple[str, str, Any]]:
    """The method, path and answer of each. A call or task that fails raises."""
    files = HTTPServer((HOST, 0), partial(SimpleHTTPRequestHandler, directory=str(_TOUR.parent)))
    Thread(target=files.serve_forever, daemon=True).start()
    known = {"PASSWORD": sim.password, "DOWNLOAD": f"http://{HOST}:{files.server_port}/{_TOUR.name}"}
    try:
        with closing(RootApi.of(sim)) as api:
            for line in _TOUR.read_text().splitlines():
                request = line.removeprefix(f"{sim.release} ")
                if not request[:1].isalpha():
                    continue
                method, path, *words = Template(request).substitute(known).split()
                path = re.sub(r"^[A-Z]+", lambda found: _PLACES[found[0]], path)
                answer = api.do(method, path, **dict(word.split("=", 1) for word in words))
                yield method, path, answer
                if found := re.search(r'^"(UPID:.+)"$|^\{"pid": (\d+)\}$|"(local:backup/.+?)"', json.dumps(answer)):
                    known["LAST"] = found[found.lastindex or 0]
            path = "/nodes/pve1/storage/local/upload"
            yield "POST", path, api.upload(path, "b.iso")
    finally:
        files.shutdown()
        files.server_close()
