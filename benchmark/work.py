"""The work that every contender is given, the cluster that it starts from, and the proof that it was done."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from peers.cluster import GIB, NODES, OSTEMPLATE
from support.api import Api

FLEET = "bench"
FIRST_VMID = 1000
STORAGE = "local-lvm"
DISK_GIB = 1
# Without `nesting`, a create ends in a warning, and salt-cloud then waits five minutes for an `OK`.
OPTIONS: dict[str, Any] = {"cores": 1, "memory": 256, "unprivileged": 1, "features": "nesting=1"}
CREATION = OPTIONS | {"ostemplate": OSTEMPLATE, "rootfs": f"{STORAGE}:{DISK_GIB}"}


class Work(StrEnum):
    CREATE = "create"
    DESTROY = "destroy"
    UNCHANGED = "unchanged"
    LIST = "list"
    PLAN_NEW = "plan-new"
    PLAN_UNCHANGED = "plan-unchanged"
    WATCH = "watch"
    """A create, during which another user makes requests."""

    @property
    def creates(self) -> bool:
        return self in (Work.CREATE, Work.WATCH)

    @property
    def begins_with_guests(self) -> bool:
        return not self.creates and self != Work.PLAN_NEW

    @property
    def writes(self) -> bool:
        return self.creates or self == Work.DESTROY


class NotDoneError(Exception):
    """A contender ended without having done the work."""


@dataclass(frozen=True)
class Guest:
    name: str
    vmid: int
    node: str


@dataclass(frozen=True)
class Case:
    work: Work
    count: int
    times: str
    round_trip_ms: int

    @property
    def guests(self) -> list[Guest]:
        return [Guest(f"ct-{n + 1}", FIRST_VMID + n, NODES[n % len(NODES)]) for n in range(self.count)]

    def scene(self) -> dict[str, Any]:
        """The cluster file. Its guests carry drover's mark, which is only a note to the others."""
        template = {"name": OSTEMPLATE.partition(":")[2], "size": "120M"}
        config = OPTIONS | {
            "hostname": "ct-{n}",
            "ostype": "debian",
            "arch": "amd64",
            "swap": 512,
            "rootfs": CREATION["rootfs"],
            "tags": f"drover-{FLEET}",
            "description": f"<!-- drover:1 fleet={FLEET} guest=ct-{{n}} vmid={{vmid}} born=1-00000000 -->",
        }
        guests = {"type": "lxc", "vmid": FIRST_VMID, "count": self.count, "node": NODES, "running": True}
        return {
            "format": 1,
            "nodes": [{"name": node, "cpus": 32, "memory": "2048G", "bridges": ["vmbr0"]} for node in NODES],
            "storages": [
                {"id": "local", "type": "dir", "content": ["vztmpl"], "size": "100G", "files": [template]},
                {"id": STORAGE, "type": "lvmthin", "size": "16T"},
            ],
            "guests": [guests | {"config": config}] if self.work.begins_with_guests else [],
        }

    def verify(self, api: Api, requests: list[dict[str, Any]], output: str) -> None:
        """Asks the nodes themselves, since the cluster's list lags."""
        remains = self.work.creates or (self.work.begins_with_guests and not self.work.writes)
        for node in NODES:
            names = sorted(guest.name for guest in self.guests if remains and guest.node == node)
            wanted = [(name, "running", OPTIONS["cores"], OPTIONS["memory"] << 20) for name in names]
            rows = api.get(f"/nodes/{node}/lxc")
            _expect(
                f"guests on {node}", sorted((it["name"], it["status"], it["cpus"], it["maxmem"]) for it in rows), wanted
            )
            volumes = api.get(f"/nodes/{node}/storage/{STORAGE}/content")
            disks = sorted((int(row["vmid"]), DISK_GIB * GIB) for row in rows)
            _expect(f"volumes on {node}", sorted((int(it["vmid"]), it["size"]) for it in volumes), disks)
        if not self.work.writes:
            writes = [it["path"] for it in requests if it["method"] != "GET" and it["path"] != "/access/ticket"]
            _expect("writes", writes, [])
        if self.work in (Work.LIST, Work.PLAN_NEW):
            words = set("".join(c if c.isalnum() or c == "-" else " " for c in output).split())
            _expect("guests missing from the output", [it.name for it in self.guests if it.name not in words], [])


def _expect(what: str, found: list[Any], wanted: list[Any]) -> None:
    if found != wanted:
        odd = [it for it in found if it not in wanted] + [it for it in wanted if it not in found]
        raise NotDoneError(f"{what}: {len(found)} where {len(wanted)} belong, differing in {odd[:3]}")
