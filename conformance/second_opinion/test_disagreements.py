"""Where the two fakes differ. Each probe says what Proxmox does, and names the place in its source that decides.

The paths are those of qemu-server 9.2 below `src/PVE`.
"""

from collections.abc import Callable
from typing import Any

import pytest

from support.api import Api
from support.simulator import Simulator

VM = "/nodes/pve1/qemu/100"
CARD = "virtio,bridge=vmbr0"


def make(api: Api, **options: object) -> None:
    api.do("POST", "/nodes/pve1/qemu", vmid=100, **options)


def pending_row(api: Api, key: str) -> Any:
    return next((row for row in api.get(f"{VM}/pending") if row["key"] == key), {})


def a_vlan_changes_at_once(api: Api) -> bool:
    """QemuServer.pm, `vmconfig_update_net`."""
    make(api, net0=CARD, start=1)
    api.do("PUT", f"{VM}/config", net0=f"{pending_row(api, 'net0')['value']},tag=5")
    return "pending" not in pending_row(api, "net0")


def a_card_sent_without_a_mac_gets_one(api: Api) -> bool:
    """QemuServer/Network.pm, `parse_net`."""
    make(api)
    api.do("PUT", f"{VM}/config", net0=CARD)
    return "virtio=" in api.get(f"{VM}/config")["net0"]


def an_update_allocates_and_keeps_the_old_disk_as_unused(api: Api) -> bool:
    """API2/Qemu.pm, `create_disks`; QemuServer.pm, `vmconfig_register_unused_drive`."""
    make(api, scsi0="local-lvm:1")
    api.do("POST", f"{VM}/config", scsi0="local-lvm:2")
    return "unused0" in api.get(f"{VM}/config")


def the_pending_list_has_the_digest(api: Api) -> bool:
    """GuestHelpers.pm of pve-guest-common, `config_with_pending_array`, gives every plain key of the parsed config."""
    make(api)
    return bool(pending_row(api, "digest"))


def a_password_reads_back_masked(api: Api) -> bool:
    """API2/Qemu.pm, `vm_config` and `vm_pending`."""
    make(api, cipassword="hunter22")
    return bool(api.get(f"{VM}/config")["cipassword"] == "*" * 10)


def a_running_vms_disk_grows_at_once(api: Api) -> bool:
    """API2/Qemu.pm, `resize_vm`, writes the value in effect."""
    make(api, scsi0="local-lvm:1", start=1)
    api.do("PUT", f"{VM}/resize", disk="scsi0", size="2G")
    return "size=2G" in pending_row(api, "scsi0")["value"]


def the_config_shows_pending_values(api: Api) -> bool:
    """API2/Qemu.pm, `vm_config`, unless it is given `current`."""
    make(api, start=1)
    api.do("PUT", f"{VM}/config", cores=4)
    return bool(api.get(f"{VM}/config").get("cores") == 4)


def a_cloud_init_drive_is_named_so(api: Api) -> bool:
    """API2/Qemu.pm, `create_disks`."""
    make(api, ide2="local-lvm:cloudinit")
    return "vm-100-cloudinit" in api.get(f"{VM}/config")["ide2"]


def a_new_cdrom_drive_joins_the_boot_order(api: Api) -> bool:
    """API2/Qemu.pm, `update_vm_api`."""
    make(api, scsi0="local-lvm:1")
    api.do("PUT", f"{VM}/config", ide0="none,media=cdrom")
    return "ide0" in api.get(f"{VM}/config")["boot"]


def ovmf_without_an_efi_disk_starts_with_a_warning(api: Api) -> bool:
    """QemuServer/OVMF.pm calls `log_warn`."""
    make(api, bios="ovmf")
    return api.outcome(api.call("POST", f"{VM}/status/start")) == "WARNINGS: 1"


def a_list_of_bridges_has_only_bridges(api: Api) -> bool:
    """API2/Network.pm of pve-manager, `index`."""
    return all(row["type"] == "bridge" for row in api.get("/nodes/pve1/network", type="any_bridge"))


PROBES = [
    a_vlan_changes_at_once,
    a_card_sent_without_a_mac_gets_one,
    an_update_allocates_and_keeps_the_old_disk_as_unused,
    the_pending_list_has_the_digest,
    a_password_reads_back_masked,
    a_running_vms_disk_grows_at_once,
    the_config_shows_pending_values,
    a_cloud_init_drive_is_named_so,
    a_new_cdrom_drive_joins_the_boot_order,
    ovmf_without_an_efi_disk_starts_with_a_warning,
    a_list_of_bridges_has_only_bridges,
]


@pytest.mark.parametrize("probe", PROBES)
def test_the_simulator_follows_the_source(probe: Callable[[Api], bool], sim: Simulator) -> None:
    assert probe(sim.api)


@pytest.mark.parametrize("probe", PROBES)
def test_fakepve_does_not(probe: Callable[[Api], bool], other: Api) -> None:
    assert not probe(other)
