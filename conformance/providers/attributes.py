"""For each argument in bpg's schema, a guest without it, with it, and with another value."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from peers.cluster import OSTEMPLATE
from peers.plays import KEY
from providers.workspace import CT, VM, Blocks
from support import places

SCRIPTS = ("local:snippets/a.sh", "local:snippets/b.sh")
VALUES: dict[str, tuple[Any, Any]] = {
    "address": ("dhcp", "manual"),
    "affinity": ("0-1", "2,3"),
    "agent.timeout": ("1s", "2s"),
    "boot_order": (["net0"], ["scsi0", "net0"]),
    "bridge": ("vmbr1", "vmbr0"),
    "cdrom.file_id": ("local:iso/a.iso", "none"),
    "cdrom.interface": ("ide0", "sata1"),
    "clone.datastore_id": ("ceph", "local"),
    "clone.node_name": ("pve1", ""),
    "cpu.flags": (["+aes"], ["-pcid", "+aes"]),
    "cpu.hotplugged": (1, 0),
    "cpu.limit": (0.1, 2),
    "cpu.type": ("host", "x86-64-v2-AES"),
    "cpus": ("0", "0-0"),
    "datastore_id": ("ceph", "local"),
    "description": ('Ünï "code"\nand lines\n', "50% #2"),
    "device_passthrough.path": ("/dev/net/tun", "/dev/fuse"),
    "discard": ("on", "ignore"),
    "disk.interface": ("scsi1", "virtio0"),
    "disk.queues": (2, 4),
    "disk.size": (9, 10),
    "dns.server": ("192.0.2.1", "192.0.2.2"),
    "entrypoint": ("/bin/sh", "/bin/sleep 5"),
    "environment_variables": ({"A": "1 2"}, {"A": "x=y", "B": ""}),
    "features.mount": (["nfs"], ["nfs", "cifs"]),
    "hook_script_file_id": SCRIPTS,
    "hostpci.device": ("hostpci0", "hostpci3"),
    "hostpci.id": ("0000:01:00.0", "04:00"),
    "hostnodes": ("0", "0-1"),
    "hotplug": ("disk,network", "0"),
    "import_from": ("local:import/small.qcow2", "local:import/big.qcow2"),
    "initialization.interface": ("ide0", "scsi5"),
    "ipv4.gateway": ("192.0.2.1", "192.0.2.2"),
    "ipv4.address": ("dhcp", "198.51.100.7/24"),
    "ipv6.gateway": ("2001:db8::1", "2001:db8::2"),
    "ipv6.address": ("auto", "2001:db8:1::7/64"),
    "keys": ([KEY + "\n"], [KEY, KEY + " +/=:"]),
    "kvm_arguments": ("-no-reboot", "-cpu 'host,kvm=off'"),
    "mac_address": ("02:00:00:00:00:0a", "02:00:00:00:00:0B"),
    "mac_addresses": (["02:00:00:00:00:01"], []),
    "machine": ("q35", "q35,viommu=virtio"),
    "mapping": ("one", "two"),
    "memory.floating": (256, 300),
    "mode": ("0600", "0666"),
    "mount_options": (["noatime"], ["nosuid", "noatime"]),
    "mount_point.path": ("/a", "/b/"),
    "mount_point.size": ("2G", "3G"),
    "mount_point.volume": ("local-lvm", "ceph"),
    "mtu": (1400, 1450),
    "node_name": ("pve2", "pve3"),
    "numa.device": ("numa0", "numa0"),
    "numa.memory": (512, 512),
    "password": ("secret one", "secret two"),
    "path_in_datastore": ("/dev/sdx", "/dev/sdy"),
    "rate_limit": (0.5, 12),
    "serial_device.device": ("/dev/ttyS0", "socket"),
    "servers": (["192.0.2.1"], ["192.0.2.2", "192.0.2.1"]),
    "smbios.uuid": ("11111111-2222-3333-4444-555555555555", "AAAAAAAA-2222-3333-4444-555555555555"),
    "source": ("/dev/urandom", "/dev/random"),
    "tags": (["web", "Prod", "db"], ["db"]),
    "template_file_id": (OSTEMPLATE, "local:vztmpl/other.tar.zst"),
    "trunks": ("10;20", "30"),
    "usb.host": ("1234:5678", "spice"),
    "vga.type": ("qxl", "virtio"),
} | {f"{name}_data_file_id": SCRIPTS for name in ("meta", "network", "user", "vendor")}

# What a block needs, and then what one argument needs, beside the argument that is tried.
IN_BLOCK: dict[str, dict[str, Any]] = {
    "agent": {"timeout": "1s"},
    "amd_sev.allow_smt": {"type": "snp"},
    "device_passthrough": {"path": "/dev/net/tun"},
    "disk.file_format": {"datastore_id": "local"},
    "disk.path_in_datastore": {"datastore_id": ""},
    "disk.speed.read_burstable": {"read": 1},
    "disk.speed.write_burstable": {"write": 1},
    "efi_disk.file_format": {"datastore_id": "local"},
    "initialization.file_format": {"datastore_id": "local"},
    "disk.speed.iops_read_burstable": {"iops_read": 1},
    "disk.speed.iops_write_burstable": {"iops_write": 1},
    "hostpci": {"device": "hostpci0", "id": "0000:01:00.0"},
    "hostpci.mapping": {"id": None},
    "initialization.ip_config.ipv4.gateway": {"address": "192.0.2.7/24"},
    "initialization.ip_config.ipv6.gateway": {"address": "2001:db8::7/64"},
    "mount_point": {"path": "/srv", "volume": "local-lvm", "size": "1G"},
    "network_interface": {"name": "eth0"},
    "numa": {"device": "numa0", "cpus": "0", "memory": 512, "hostnodes": "0"},
    "rng": {"source": "/dev/urandom"},
    "usb": {"host": "spice"},
    "usb.mapping": {"host": None},
    "virtiofs": {"mapping": "one"},
    "watchdog": {"enabled": True},
    f"{CT}.clone": {"vm_id": 9100},
    f"{CT}.operating_system": {"template_file_id": OSTEMPLATE},
    f"{VM}.clone": {"vm_id": 9000},
    f"{VM}.disk": {"interface": "scsi0"},
}
NUMA = {"cpu": Blocks([{"numa": True}])}
EFI = {"bios": "ovmf"}
AT_THE_TOP: dict[str, dict[str, Any]] = {
    "amd_sev": EFI,
    "boot_order": {"disk": Blocks([{"interface": "scsi0"}]), "network_device": Blocks([{}])},
    "efi_disk": EFI,
    "hostpci": {"started": False},
    "hostpci.pcie": {"machine": "q35"},
    "memory.hugepages": NUMA | {"started": False},
    "memory.keep_hugepages": NUMA,
    "numa": NUMA,
    f"{CT}.initialization.ip_config": {"network_interface": Blocks([{"name": "eth0"}])},
    f"{VM}.node_name": {"migrate": True},
}
BASES: dict[str, dict[str, Any]] = {
    VM: {"node_name": "pve1"},
    CT: {"node_name": "pve1", "operating_system": Blocks([{"template_file_id": OSTEMPLATE}])},
}
# These go over SSH, and are set, changed and removed in drover-pve/tests/drover/terraform/nodes.rs.
OVER_SSH = ("idmap.", "disk.file_id")


@dataclass(frozen=True)
class Trial:
    path: str
    configs: list[dict[str, Any]]
    """Without the argument, with it, with another value, and without it again."""


def leaves(block: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    for name, it in (block.get("attributes", {}) | block.get("blocks", {})).items():
        if "nesting" in it or it.get("block_syntax"):
            yield from leaves(it, f"{path}{name}.")
        elif (it.get("optional") or it.get("required")) and path + name != "id":
            yield path + name, it


def values(resource: str, path: str, attribute: Any) -> tuple[Any, Any]:
    parts, default = path.split("."), attribute.get("default")
    if path.endswith("vm_id"):
        first = (9000 if resource == VM else 9100) if path != "vm_id" else 5000
        return first, first + 1
    if attribute["type"] == "bool":
        return not default, bool(default)
    if named := [VALUES[key] for start in range(len(parts)) if (key := ".".join(parts[start:])) in VALUES]:
        return named[0]
    if "one_of" in attribute:
        choices = [it for it in attribute["one_of"] if it != default] + [default]
        return choices[0], choices[1 % len(choices)]
    if attribute["type"] == "number":
        least = max(default or 0, attribute.get("min", 0), 0)
        return least + 1, least + 2
    return "a", "b"


def beside(table: dict[str, dict[str, Any]], resource: str, path: str) -> dict[str, Any]:
    return table.get(path, {}) | table.get(f"{resource}.{path}", {})


def configured(resource: str, path: str, value: Any) -> dict[str, Any]:
    *blocks, name = parts = path.split(".")
    prefixes = [".".join(parts[: length + 1]) for length in range(len(parts))]
    body: dict[str, Any] = beside(IN_BLOCK, resource, path) | {name: value}
    for block, prefix in reversed(list(zip(blocks, prefixes, strict=False))):
        body = {block: Blocks([beside(IN_BLOCK, resource, prefix) | body])}
    top = {key: it for prefix in prefixes for key, it in beside(AT_THE_TOP, resource, prefix).items()}
    return BASES[resource] | top | body


def trials(resource: str) -> list[Trial]:
    schema = json.loads(places.shared("terraform-schema.json").read_text())["resources"][resource]
    found = []
    for path, attribute in leaves(schema):
        if not path.startswith(OVER_SSH):
            first, second = (configured(resource, path, it) for it in values(resource, path, attribute))
            gone = path.split(".")[0]
            without = {key: it for key, it in first.items() if key != gone} | BASES[resource]
            found.append(Trial(path, [without, first, second, without]))
    return found
