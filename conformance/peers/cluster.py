"""Sets a scene and reads the outcome through the API, with no peer's help."""

from typing import Any

from support.api import Api, wait_until

OSTEMPLATE = "local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst"
NODES = ("pve1", "pve2", "pve3")
VM_TEMPLATE = 9000
GIB = 2**30
NIC = "name=eth0,bridge=vmbr0,ip=192.0.2.10/24"


def properties(text: str) -> dict[str, str]:
    """The parts of a property string. A bare value is under the empty key."""
    return {key: value for key, _, value in (part.rpartition("=") for part in text.split(","))}


class Cluster:
    """Each read first waits for running tasks, because several peers do not."""

    def __init__(self, api: Api) -> None:
        self.api = api

    def add_container(self, vmid: int, hostname: str, **options: object) -> None:
        defaults = {"ostemplate": OSTEMPLATE, "rootfs": "local-lvm:4", "unprivileged": 1, "features": "nesting=1"}
        self.api.do("POST", "/nodes/pve1/lxc", vmid=vmid, hostname=hostname, **(defaults | options))

    def add_vm(self, vmid: int, name: str, **options: object) -> None:
        self.api.do("POST", "/nodes/pve1/qemu", vmid=vmid, name=name, **options)

    def make_template(self, vmid: int) -> None:
        self.api.do("POST", f"{self.path(vmid)}/template")

    def tasks(self) -> list[dict[str, Any]]:
        wait_until(lambda: not self._tasks("active"), "all tasks have ended")
        return self._tasks("all")

    def outcomes(self, task_type: str) -> list[str]:
        return [task["status"] for task in self.tasks() if task["type"] == task_type]

    def guests(self) -> dict[int, dict[str, Any]]:
        """All but the template that the cluster starts with."""
        self.tasks()
        return {row["vmid"]: row for row in self.api.get("/cluster/resources", type="vm") if row["vmid"] != VM_TEMPLATE}

    def path(self, vmid: int) -> str:
        row = self.guests()[vmid]
        return f"/nodes/{row['node']}/{row['id']}"

    def config(self, vmid: int, **parameters: object) -> dict[str, Any]:
        return dict(self.api.get(f"{self.path(vmid)}/config", **parameters))

    def status(self, vmid: int) -> str:
        return str(self.api.get(f"{self.path(vmid)}/status/current")["status"])

    def volumes(self, storage: str = "local-lvm", node: str = "pve1") -> dict[str, int]:
        """The size of each of the guests' volumes, by its name."""
        self.tasks()
        rows = self.api.get(f"/nodes/{node}/storage/{storage}/content")
        return {
            row["volid"].partition(":")[2]: row["size"] for row in rows if row.get("vmid", VM_TEMPLATE) != VM_TEMPLATE
        }

    def files(self, content: str) -> dict[str, int]:
        """The size of each such file on the first node's `local`."""
        self.tasks()
        return {row["volid"]: row["size"] for row in self.api.get("/nodes/pve1/storage/local/content", content=content)}

    def snapshots(self, vmid: int) -> dict[str, str | None]:
        """Each snapshot's parent. The present state is among them, as `current`."""
        return {row["name"]: row.get("parent") for row in self.api.get(f"{self.path(vmid)}/snapshot")}

    def _tasks(self, source: str) -> list[dict[str, Any]]:
        return [task for node in NODES for task in self.api.get(f"/nodes/{node}/tasks", source=source, limit=1000)]
