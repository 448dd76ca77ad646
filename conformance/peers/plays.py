"""Playbooks that use every argument and state of the two modules. Each has nothing to do when it is run again."""

from dataclasses import dataclass
from typing import Any

from peers.cluster import NIC, OSTEMPLATE

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl ops@lab"
BOTH = "old new"


@dataclass(frozen=True)
class Step:
    module: str
    arguments: dict[str, Any]
    only: str = BOTH
    """The generations that it is run for."""


def ct(only: str = BOTH, /, **arguments: Any) -> Step:
    return Step("proxmox", arguments, only)


def vm(only: str = BOTH, /, **arguments: Any) -> Step:
    return Step("proxmox_kvm", arguments, only)


BASE: dict[str, Any] = {"node": "pve1", "ostemplate": OSTEMPLATE, "features": ["nesting=1"]}
DISK: dict[str, Any] = BASE | {"disk": "local-lvm:2"}
CONTAINER: dict[str, Any] = {"cores": 2, "cpuunits": 200, "memory": 768, "swap": 0, "onboot": True, "timezone": "UTC"}
CONTAINER |= {"nameserver": "192.0.2.1", "searchdomain": "example.org", "startup": ["order=1", "up=5"]}
CONTAINER |= {
    "netif": {"net0": NIC},
    "mounts": {"mp0": "local-lvm:1,mp=/srv"},
    "tags": ["a", "b"],
    "description": "Notes",
}
CONTAINER |= {
    "password": "secret",
    "pubkey": KEY,
    "ostype": "debian",
    "unprivileged": True,
    "pool": "team",
    "timeout": 60,
}
CONTAINER |= {"hookscript": "local:snippets/hook.sh"}
MOUNTS = [
    {"id": "mp0", "storage": "local-lvm", "size": 1, "mountpoint": "/a", "options": {"backup": 1}},
    {"id": "mp1", "host_path": "/srv", "mountpoint": "/b"},
]
ROOT = {"storage": "local-lvm", "size": 3, "options": {"mountoptions": "noatime"}}

VM: dict[str, Any] = {"acpi": True, "agent": "enabled=1", "args": "-no-reboot", "autostart": False, "balloon": 512}
VM |= {
    "bios": "seabios",
    "boot": "order=scsi0",
    "cores": 2,
    "cpu": "host",
    "cpulimit": 2,
    "cpuunits": 200,
    "sockets": 1,
}
VM |= {"cicustom": "user=local:snippets/user.yaml", "cipassword": "secret", "citype": "nocloud", "ciuser": "ops"}
VM |= {"description": "Notes", "freeze": False, "hookscript": "local:snippets/hook.sh", "hotplug": "disk,network"}
VM |= {"hugepages": "2", "keyboard": "de", "kvm": True, "localtime": False, "machine": "q35", "memory": 1024}
VM |= {"migrate_downtime": 1, "migrate_speed": 100, "nameservers": ["192.0.2.1"], "searchdomains": ["example.org"]}
VM |= {"numa": {"numa0": "cpus=0-1,memory=1024"}, "numa_enabled": True, "onboot": True, "ostype": "l26", "pool": "team"}
VM |= {"protection": False, "reboot": True, "scsihw": "virtio-scsi-single", "shares": 500, "sshkeys": KEY, "tdf": True}
VM |= {"smbios": "uuid=11111111-2222-3333-4444-555555555555", "startdate": "now", "startup": "order=2", "tablet": False}
VM |= {"tags": ["a", "b"], "vcpus": 2, "vga": "qxl", "watchdog": "i6300esb,action=reset", "timeout": 60}
VM |= {"net": {"net0": "virtio,bridge=vmbr0"}, "ipconfig": {"ipconfig0": "ip=dhcp"}, "serial": {"serial0": "socket"}}
VM |= {"scsi": {"scsi0": "local-lvm:2"}, "ide": {"ide2": "local-lvm:cloudinit"}, "usb": {"usb0": "spice"}}
VM |= {"hostpci": {"hostpci0": "0000:01:00.0"}, "parallel": {"parallel0": "/dev/parport0"}}
NEWER: dict[str, Any] = {"audio": {"audio0": "device=AC97"}, "ciupgrade": False, "rng0": "source=/dev/urandom"}
PLAIN: dict[str, Any] = {"node": "pve1", "storage": "local-lvm", "sata": {"sata0": "local-lvm:1"}, "tablet": False}
UPDATE: dict[str, Any] = {"node": "pve1", "update": True}
COPY: dict[str, Any] = {"node": "pve1", "clone": "debian-13"}

# What drover and the originals must agree on.
CONTAINERS = [
    [
        ct(**DISK, **CONTAINER, vmid=100, hostname="web", validate_certs=True),
        ct(**DISK, hostname="base"),
        ct("old", **DISK, vmid=102, hostname="parts", cpus=2),
        ct("new", **BASE, vmid=102, hostname="parts", disk_volume=ROOT, mount_volumes=MOUNTS),
        ct("new", **BASE, vmid=103, hostname="sized", disk="3", storage="local-lvm"),
        ct(node="pve1", vmid=104, hostname="copy", clone=101, storage="local-lvm", description="Copy", pool="team"),
        ct(vmid=101, state="template", force=True),
        ct(node="pve1", vmid=105, hostname="full", clone=101, clone_type="full", storage="local-lvm"),
        ct("new", node="pve1", vmid=106, hostname="linked", clone=101, clone_type="linked"),
    ],
    [
        ct(**UPDATE, vmid=100, hostname="web", cores=3, cpus=1, memory=1024, onboot=False, startup=["order=3"]),
        ct("new", **UPDATE, vmid=100, hostname="web", delete=["timezone"]),
        ct(hostname="web", state="started"),
        ct(vmid=100, state="absent"),
        ct(vmid=104, state="stopped"),
        ct(vmid=104, state="restarted"),
        ct(vmid=102, state="started"),
        ct(vmid=105, state="absent", purge=True),
        ct(vmid=555, state="absent"),
    ],
    [
        ct(vmid=102, state="restarted"),
        ct(vmid=100, state="stopped", force=True),
        ct("new", vmid=102, state="absent", force=True),
    ],
]
VMS = [
    [
        vm(**VM, node="pve1", vmid=200, name="all"),
        vm("new", **NEWER, node="pve1", vmid=201, name="newer"),
        vm("old", node="pve1", vmid=201, name="older", proxmox_default_behavior="compatibility"),
        vm(**PLAIN, name="db", bootdisk="sata0"),
        vm(node="pve1", vmid=203, name="model", template=True, virtio={"virtio0": "local-lvm:1"}),
        vm(node="pve1", vmid=204, name="tpm", tpmstate0={"storage": "local-lvm"}, lock="backup"),
        vm(node="pve1", vmid=205, name="restored", archive="{{ archive }}", storage="local-lvm"),
        vm(**COPY, newid=210, name="copy", storage="local-lvm", format="raw", pool="team"),
        vm(**COPY, newid=211, name="link", full=False, target="pve2"),
        vm(node="pve1", clone="source", vmid=300, newid=212, name="earlier", snapname="first"),
    ],
    [
        vm(**UPDATE, name="db", cores=2, description="New", update_unsafe=True, net={"net0": "e1000,bridge=vmbr0"}),
        vm(**UPDATE, vmid=204, memory=640, skiplock=True),
        vm(node="pve1", vmid=100, delete="tablet"),
        vm(name="db", state="started"),
        vm(vmid=100, state="current"),
        vm(vmid=100, state="absent"),
        vm(vmid=211, state="started"),
        vm(vmid=211, node="pve3", migrate=True),
        vm(vmid=205, state="template"),
        vm(vmid=212, state="absent"),
        vm("new", vmid=210, state="absent", purge=True),
        vm(name="nobody", state="absent"),
    ],
    [
        vm(**UPDATE, vmid=100, cores=4),
        vm(node="pve1", vmid=100, revert="cores"),
        vm(vmid=100, state="restarted", force=True),
    ],
    [vm(vmid=100, state="stopped"), vm(vmid=211, state="absent", force=True)],
]
# The originals fail at these, and drover does not.
DEFECTS = [
    vm(node="pve1", vmid=220, name="efi", bios="ovmf", efidisk0={"storage": "local-lvm", "efitype": "4m"}),
    ct(**DISK, vmid=221, hostname="addressed", ip_address="192.0.2.1"),
    ct("old", **BASE, vmid=222, hostname="parts", disk_volume=ROOT, mount_volumes=MOUNTS),
    vm("new", vmid=300, state="paused"),
    vm("new", vmid=300, state="hibernated"),
]
