"""The calls in one release's published schema."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from support import places

Schema = dict[str, Any]

RELEASES = (8, 9)

# The schema writes `scsi[n]`, and does not say how far n goes. The vectors hold Proxmox's verdict on each limit.
SLOTS = {
    "dev": 256,
    "hostpci": 16,
    "ide": 4,
    "ipconfig": 32,
    "link": 8,
    "mp": 256,
    "net": 32,
    "numa": 8,
    "parallel": 3,
    "sata": 6,
    "scsi": 31,
    "serial": 4,
    "unused": 256,
    "usb": 14,
    "virtio": 16,
    "virtiofs": 10,
}


@dataclass(frozen=True, eq=False)
class Call:
    """One method of one path, such as `GET /nodes/{node}/qemu`."""

    method: str
    path: str
    info: Schema

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @cached_property
    def parameters(self) -> dict[str, Schema]:
        """By name, with every slot of a numbered one spelled out."""
        found = {}
        for name, schema in self.info["parameters"].get("properties", {}).items():
            family = name.removesuffix("[n]")
            names = [name] if family == name else [f"{family}{slot}" for slot in range(SLOTS.get(family, 1))]
            found.update(dict.fromkeys(names, _with_keys(schema)))
        return found

    @cached_property
    def in_path(self) -> list[str]:
        return re.findall(r"\{(.+?)\}", self.path)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        # A volume's name holds slashes, so it takes the rest of the path.
        return re.compile(re.sub(r"\{.+?\}", "([^/]+)", self.path.replace("{volume}", "(.+)")), re.DOTALL)

    def capture(self, path: str) -> dict[str, str] | None:
        """The parameters in `path`, if it is this call's."""
        found = self._pattern.fullmatch("/" + "/".join(part for part in path.split("/") if part))
        return dict(zip(self.in_path, found.groups(), strict=True)) if found else None


@cache
def named_formats() -> dict[str, Schema]:
    """The keys of each property string that the schemas only name."""
    formats: dict[str, Schema] = json.loads(places.shared("proxmox/formats-9.json").read_text())["formats"]
    return formats


@cache
def privileges() -> set[str]:
    """Those that some call of either release asks for."""
    rules = json.dumps([call.info.get("permissions") for release in RELEASES for call in calls(release).values()])
    return set(re.findall(r"\b[A-Z][A-Za-z]+(?:\.[A-Z][A-Za-z]+)+", rules))


def _with_keys(schema: Schema) -> Schema:
    """Spells out a named property string. Its keys come from a later version, so only those in the synopsis stay."""
    name = schema.get("format")
    if not isinstance(name, str) or name not in named_formats():
        return schema
    listed = set(re.findall(r"(?:^|[\[,])([\w-]+)=", schema.get("typetext", "")))
    keys = {key: it for key, it in named_formats()[name].items() if not listed or it.get("alias", key) in listed}
    return {**schema, "format": keys, "format_name": name}


def _walk(nodes: list[Schema]) -> Iterator[Call]:
    for node in nodes:
        yield from (Call(method, node["path"], info) for method, info in node.get("info", {}).items())
        yield from _walk(node.get("children", []))


@cache
def calls(release: int) -> dict[str, Call]:
    """By `METHOD /path`."""
    tree = json.loads(places.shared(f"proxmox/schema-{release}.json").read_text())
    return {str(call): call for call in _walk(tree)}


@cache
def find(release: int, method: str, path: str) -> Call | None:
    """The call that a request goes to. A fixed word in a path wins over a parameter."""
    fitting = [call for call in calls(release).values() if call.method == method and call.capture(path) is not None]
    return min(fitting, key=lambda call: len(call.in_path), default=None)
