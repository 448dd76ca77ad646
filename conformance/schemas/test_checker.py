"""The checker itself, against verdicts of Proxmox's own code and against planted faults."""

import json

import pytest

from schemas.checker import check_parameter, check_request, parse_properties
from schemas.faults import Fault, read_refusal
from schemas.published import calls, find
from support import places

VECTORS = [json.loads(line) for line in places.shared("proxmox/vectors-9.jsonl").read_text().splitlines()]
VM = "/nodes/pve1/qemu/100"


def judged_alike(vector: dict) -> bool:
    call = calls(9)[f"PUT /nodes/{{node}}/{vector['type']}/{{vmid}}/config"]
    expected = set() if vector["ok"] else read_refusal(vector["option"], vector["error"])
    return check_parameter(call, vector["option"], vector["input"]) == expected


def test_finds_the_same_faults_as_proxmox() -> None:
    vectors = [vector for vector in VECTORS if not vector.get("schema_drift")]
    assert len(vectors) > 600
    assert [vector for vector in vectors if not judged_alike(vector)] == []


def test_follows_the_schema_where_later_code_differs() -> None:
    drifted = [vector for vector in VECTORS if vector.get("schema_drift")]
    # Both versions take this one, and differ only in the name that they store it under.
    assert [vector["input"] for vector in drifted if judged_alike(vector)] == ["1,freeze-fs-on-backup=0"]


def test_resolves_aliases() -> None:
    keys = calls(9)["PUT /nodes/{node}/qemu/{vmid}/config"].parameters["net0"]["format"]
    parsed = parse_properties(keys, "virtio=02:00:00:00:00:01,,firewall=yes")
    assert parsed == {"model": "virtio", "macaddr": "02:00:00:00:00:01", "firewall": "1"}


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        (f"POST {VM}/clone newid=101 full=1", None),
        (f"POST {VM}/clone", Fault("newid", "missing")),
        (f"POST {VM}/clone newid=101 ful=1", Fault("ful", "unknown")),
        (f"POST {VM}/clone newid=101 full=true", Fault("full", "type", "boolean")),
        (f"POST {VM}/clone newid=101 bwlimit=-1", Fault("bwlimit", "minimum", "0")),
        (f"POST {VM}/clone newid=101 format=vdi", Fault("format", "enum", "qcow2 raw vmdk")),
        (f"POST {VM}/clone newid=101 snapname={'a' * 41}", Fault("snapname", "maxLength", "40")),
        ("POST /nodes/pve1/qemu/99/clone newid=101", Fault("vmid", "format")),
        (f"PUT {VM}/resize disk=scsi0 size=8GB", Fault("size", "pattern")),
        (f"PUT {VM}/config net0=virtio,tag=4095", Fault("net0.tag", "maximum", "4094")),
        (f"PUT {VM}/config net0=bridge=vmbr0", Fault("net0.model", "missing")),
        (f"PUT {VM}/config scsi0=local:8,import-from=disk", Fault("scsi0.import-from", "format")),
        (f"PUT {VM}/config ipconfig0=gw=192.0.2.1", Fault("ipconfig0.ip", "requires")),
        ("POST /nodes/pve1/qemu vmid=100 unique=1", Fault("archive", "requires")),
        ("POST /nodes/pve1/lxc vmid=100 ostemplate=a password=abcd", Fault("password", "minLength", "5")),
    ],
)
def test_finds_a_planted_fault_and_no_other(release: int, line: str, fault: Fault | None) -> None:
    method, path, *words = line.split()
    call = find(release, method, path)
    parameters = call.capture(path) | dict(word.split("=", 1) for word in words)
    assert check_request(call, parameters) == ({fault} if fault else set())


def test_tells_the_releases_apart() -> None:
    for name, value, place in [("allow-ksm", "0", "allow-ksm"), ("hostpci0", "03:00.0,driver=keep", "hostpci0.driver")]:
        faults = [check_parameter(find(release, "PUT", f"{VM}/config"), name, value) for release in (8, 9)]
        assert faults == [{Fault(place, "unknown")}, set()]
    assert find(8, "GET", "/cluster/ha/rules") is None
    assert find(9, "GET", "/cluster/ha/rules") is not None
