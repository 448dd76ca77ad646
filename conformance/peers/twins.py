"""Tells whether two clusters, or two results, are alike but for what Proxmox draws or measures."""

import re
from typing import Any

from peers.cluster import NODES, Cluster

PASSING = frozenset({"ctime", "digest", "meta", "vmgenid", "uptime", "netin", "netout", "diskread", "diskwrite"})
OPTIONAL_KEY = re.compile(r"^(enabled|source)=")
DRAWN = re.compile(r"BC:24:11(:[0-9A-F]{2}){3}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def steady(value: Any) -> Any:
    """A property string becomes its sorted parts."""
    if isinstance(value, dict):
        return {
            key: steady(inner) for key, inner in value.items() if key not in PASSING and (key, inner) != ("template", 0)
        }
    if isinstance(value, list):
        return [steady(item) for item in value]
    if isinstance(value, str):
        return ",".join(sorted(DRAWN.sub("drawn", OPTIONAL_KEY.sub("", value)).split(",")))
    return value


def picture(cluster: Cluster) -> Any:
    """Every guest, with its place, state, options and pending changes, and all volumes."""
    guests = {
        vmid: {
            "place": (row["node"], row["type"], row.get("pool")),
            "status": cluster.status(vmid),
            "now": cluster.config(vmid, current=1),
            "next": cluster.config(vmid),
        }
        for vmid, row in cluster.guests().items()
    }
    return steady({"guests": guests, "volumes": {node: cluster.volumes(node=node) for node in NODES}})


def differences(ours: Any, theirs: Any, path: str = "") -> dict[str, Any]:
    """Where two pictures differ, which is short enough to be shown."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        inner = [differences(ours.get(key), theirs.get(key), f"{path}/{key}") for key in ours.keys() | theirs.keys()]
        return {place: values for found in inner for place, values in found.items()}
    return {} if ours == theirs else {path: (ours, theirs)}
