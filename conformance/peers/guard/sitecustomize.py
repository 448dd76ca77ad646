"""Python loads this into every peer, which may then reach the simulator and its own local sockets and nothing else.

Guests have made-up addresses, and Salt can probe a cloud's metadata service. An attempt is stopped before it is made,
and written down, because a peer may swallow the error.
"""

import gc
import os
import sys
from typing import Any

ADDRESS = ("127.0.0.1", int(os.environ["GUARD_PORT"]))
FOLDER = os.environ["GUARD_FOLDER"]


def is_allowed(event: str, arguments: tuple[Any, ...]) -> bool:
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        target = arguments[1]
        return target in (None, ADDRESS) or (isinstance(target, str) and target.startswith(FOLDER))
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        return bool(arguments[0] == ADDRESS[0])
    return True


def guard(event: str, arguments: tuple[Any, ...]) -> None:
    if not is_allowed(event, arguments):
        with open(os.path.join(FOLDER, "strays"), "a") as strays:
            print(event, *(each for each in arguments if isinstance(each, str | tuple)), file=strays)
        raise PermissionError("a peer may reach only the simulator")


sys.addaudithook(guard)
# A peer is short-lived, and would spend a tenth of its time looking for garbage.
gc.set_threshold(200_000)
