"""The known differences from the schemas, as listed in departures.toml."""

import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

from schemas.published import Call


class Departures:
    """One table of the list. It keeps track of what was needed, so that nothing stays listed for no reason."""

    def __init__(self, table: str) -> None:
        self._entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())[table]
        self._used: set[tuple[int, str]] = set()
        if not all(entry["why"] for entry in self._entries):
            raise ValueError(f"an entry in {table} gives no reason")

    def cover(self, call: Call, place: str) -> bool:
        for number, entry in enumerate(self._entries):
            listed = [it for it in entry["places"].split() if fnmatchcase(place, it)]
            if listed and any(fnmatchcase(str(call), it) for it in entry["calls"]):
                self._used.add((number, listed[0]))
                return True
        return False

    def unused(self) -> list[str]:
        listed = [(number, place) for number, entry in enumerate(self._entries) for place in entry["places"].split()]
        return [f"{self._entries[it[0]]['calls']} {it[1]}" for it in listed if it not in self._used]
