"""The formats that Proxmox checks in code, and that its schemas therefore only name."""

import ipaddress
import re
from collections.abc import Callable

from schemas.published import SLOTS, named_formats, privileges

Test = Callable[[str], bool]

_LABEL = r"[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?"
_STORAGE = r"[a-zA-Z][a-zA-Z0-9_.-]*[a-zA-Z0-9]"
_WORD = r"[A-Za-z0-9._-]+"
_REALM = r"[A-Za-z][A-Za-z0-9._-]+"
_USER = rf"[^\s:/]+@{_REALM}"
_MAILBOX = r"[\w+~-]+(\.[\w+~-]+)*"
_EMAIL = rf"{_MAILBOX}@[a-zA-Z0-9-]+(\.[a-zA-Z0-9-]+)*"
_INTERFACE = r"[a-zA-Z][a-zA-Z0-9_]{1,20}([:.]\d+)?"
_AREAS = "Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Europe|Indian|Pacific"
_CPU_FLAGS = (
    "aes|amd-no-ssb|amd-ssbd|hv-evmcs|hv-tlbflush|ibpb|md-clear|nested-virt|pcid|pdpe1gb|spec-ctrl|(virt-)?ssbd"
)


def split_list(text: str) -> list[str]:
    return text.rstrip("\0").split("\0") if "\0" in text else re.sub("[,;]", " ", text).split()


def _like(pattern: str) -> Test:
    """As in Perl, a line break may follow."""
    return lambda text: re.match(f"(?:{pattern})$", text) is not None


def _either(*tests: Test) -> Test:
    return lambda text: any(test(text) for test in tests)


def _each(test: Test) -> Test:
    return lambda text: all(map(test, split_list(text)))


def _address(version: int) -> Test:
    def test(text: str) -> bool:
        try:
            return "%" not in text and ipaddress.ip_address(text.removesuffix("\n")).version == version
        except ValueError:
            return False

    return test


def _network(version: int, bits: int) -> Test:
    def test(text: str) -> bool:
        found = re.match(r"(.*)/(\d+)$", text)
        return found is not None and _address(version)(found[1]) and 8 <= int(found[2]) <= bits

    return test


def _slot(*families: str) -> Test:
    return {f"{family}{slot}" for family in families for slot in range(SLOTS[family])}.__contains__


def _is_cpu_set(text: str) -> bool:
    parts = text.rstrip(",")
    ranges = [re.match(r"\s*(\d+)(?:-(\d+))?\s*$", part) for part in parts.split(",") if parts]
    return all(found and int(found[1]) <= int(found[2] or found[1]) for found in ranges)


def _is_startup_order(text: str) -> bool:
    return text not in ("", "0") and all(map(_like(r"\s*|((order|up|down)=)?\d+"), text.split(",")))


def _is_scoped_address(text: str) -> bool:
    address, _, interface = text.partition("%")
    return address.startswith("fe80:") and _address(6)(address) and _like(_INTERFACE)(interface)


_IP = _either(_address(4), _address(6))
_DNS_NAME = _like(rf"({_LABEL}\.)*{_LABEL}")
_VOLUME = _like(f"{_STORAGE}:.+")
_VOLUME_OR_PATH = _either(_VOLUME, lambda text: text.startswith("/"))
_DRIVE = _slot("ide", "sata", "scsi", "virtio")

_TESTS: dict[str, Test] = {
    "CIDR": _either(_network(4, 32), _network(6, 128)),
    "address": _either(_IP, _DNS_NAME),
    "disk-size": _like(r"\d+(\.\d+)?([KMGT](iB)?)?"),
    "dns-name": _DNS_NAME,
    "email": _like(_EMAIL),
    "email-or-username": _like(f"{_EMAIL}|{_MAILBOX}"),
    "ip": _IP,
    "ipv4": _address(4),
    "ipv6": _address(6),
    "lxc-ip-with-ll-iface": _either(_IP, _is_scoped_address),
    "mac-addr": _like(r"(?i:[0-9a-f][02468ace](:[0-9a-f]{2}){5})"),
    "mac-prefix": _like(r"(?i:[0-9a-f][02468ace](:[0-9a-f]{2}){0,2}(:[0-9a-f]?)?)"),
    # Property strings whose keys no reference file gives. The simulator takes none of them.
    **dict.fromkeys(("backup-fleecing", "backup-performance", "prune-backups"), _like(r"[\w=,.-]*")),
    "pve-bridge-id": _like(r"[\w.-]+"),
    "pve-configid": _like(r"[a-zA-Z][a-zA-Z0-9_-]+"),
    "pve-cpuset": _is_cpu_set,
    # Proxmox looks in the node's own list of zones. Only the shape of their names is checked here.
    "pve-ct-timezone": lambda text: re.fullmatch(rf"host|UTC|({_AREAS})(/[A-Z][\w-]+)+", text) is not None,
    "pve-groupid": _like(_WORD),
    "pve-ha-group-node": _like(rf"{_LABEL}(:\d+)?"),
    "pve-ha-node": _like(rf"{_LABEL}(:\d+)?"),
    "pve-ha-resource-id": _like(r"[a-z]+:\S+"),
    "pve-ha-resource-or-vm-id": _like(r"[a-z]+:\S+|\d+"),
    "pve-hotplug-features": _either({"0", "1"}.__contains__, _each(_like("network|disk|cpu|memory|usb|cloudinit"))),
    "pve-iface": _like(_INTERFACE),
    "pve-ipv4-config": _either(_like("dhcp|manual"), _network(4, 32)),
    "pve-ipv6-config": _either(_like("auto|dhcp|manual"), _network(6, 128)),
    "pve-lxc-dev-string": lambda text: text.startswith("/dev/") and not re.search(r"/\.\.?(/|$)", text),
    "pve-lxc-mp-string": lambda text: not re.search(r"/\.\.?(/|$)|^\.\./", text),
    "pve-node": _like(_LABEL),
    "pve-phys-bits": _like(r"host|0?[89]|[1-5]\d|6[0-4]"),
    "pve-poolid": _like(f"{_WORD}(/{_WORD}){{0,2}}"),
    "pve-priv": lambda text: text in privileges(),
    "pve-qm-bootdev": _either(_DRIVE, _slot("net", "usb", "hostpci")),
    "pve-qm-bootdisk": _either(_DRIVE, {"efidisk0", "tpmstate0"}.__contains__),
    "pve-realm": _like(_REALM),
    "pve-roleid": _like(_WORD),
    "pve-startup-order": _is_startup_order,
    "pve-storage-content": {"images", "rootdir", "vztmpl", "iso", "backup", "snippets", "import", "none"}.__contains__,
    "pve-storage-id": _like(_STORAGE),
    "pve-storage-path-in-property-string": lambda text: re.match(r"/[^;,=()]", text) is not None,
    "pve-tag": _like(r"[a-zA-Z0-9_][a-zA-Z0-9_+.-]*"),
    "pve-task-status-type": _like("(?i:ok|error|warning|unknown)"),
    "pve-tokenid": _like(f"{_USER}!{_REALM}"),
    "pve-userid": lambda text: len(text) <= 64 and _like(_USER)(text),
    "pve-vmid": _like(r"[1-9][0-9]{2,8}"),
    "pve-volume-id": _VOLUME,
    "pve-volume-id-or-absolute-path": _VOLUME_OR_PATH,
    "pve-volume-id-or-qm-path": _either(_VOLUME_OR_PATH, {"none", "cdrom"}.__contains__),
    "storage-pair": _like(f"[01]|{_STORAGE}(:{_STORAGE})?"),
    "string": lambda _: True,
    "urlencoded": _like(r"[a-zA-Z0-9%_.!~*'()-]*"),
}


def has_format(name: str, text: str) -> bool:
    """Raises for a format that nobody has taught it, so that none passes unchecked."""
    test = _TESTS[re.sub("-(list|opt)$", "", name)]
    if name.endswith("-list"):
        return _each(test)(text)
    return (name.endswith("-opt") and text in ("", "0")) or test(text)


def hangs_together(name: str | None, properties: dict[str, str]) -> bool:
    """The check that a named property string gets once each of its keys has passed."""
    if name != "pve-vm-cpu-conf":
        return True
    model = properties.get("cputype", "")
    flags = properties.get("flags")
    return (
        (model in named_formats()[name]["reported-model"]["enum"] or _like("x86-64-v([234]|2-AES)|custom-.+")(model))
        and (flags is None or _like(f"[+-]({_CPU_FLAGS})(;[+-]({_CPU_FLAGS}))*")(flags))
        and "reported-model" not in properties
    )
