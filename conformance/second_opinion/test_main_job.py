"""The example fleet, from nothing to running and back."""

from typing import Any

import pytest

from second_opinion.user import User
from support import places
from support.api import Api

SHOP = (places.ROOT / "examples/shop.yaml").read_text()


@pytest.fixture(autouse=True)
def template(other: Api) -> None:
    hardware = {"scsi0": "local-lvm:3", "ide2": "local-lvm:cloudinit", "net0": "virtio,bridge=vmbr0"}
    other.do("POST", "/nodes/pve1/qemu", vmid=9000, name="debian-13", **hardware)
    other.do("POST", "/nodes/pve1/qemu/9000/template")


def guests(api: Api) -> dict[str, Any]:
    return {row["name"]: row for row in api.get("/cluster/resources", type="vm") if row["vmid"] != 9000}


def config(api: Api, name: str) -> Any:
    return api.get(f"/nodes/pve1/{guests(api)[name]['id']}/config")


@pytest.mark.parametrize("login", ["token", "password"])
def test_the_shop_comes_up_and_a_second_apply_makes_no_write(user: User, other: Api, login: str) -> None:
    if login == "password":
        user.environment.update(DROVER_TOKEN="", DROVER_USER="root@pam", DROVER_PASSWORD="secret")
    assert user.run("apply --yes", SHOP).writes
    assert {name: row["status"] for name, row in guests(other).items()} == dict.fromkeys(
        ["db", "web-1", "web-2", "web-3"], "running"
    )
    web, db = config(other, "web-3"), config(other, "db")
    assert (int(web["memory"]), web["ipconfig0"]) == (4096, "gw=192.0.2.1,ip=192.0.2.13/24")
    assert "size=20G" in web["scsi0"]
    assert "tag=20" in web["net0"]
    assert "size=50G" in db["mp0"]
    assert user.run("plan --exit-code", SHOP).changes == []
    assert user.run("apply --yes", SHOP).writes == []


def test_memory_and_a_vlan_are_two_changes_that_keep_the_mac(user: User, other: Api) -> None:
    user.run("apply --yes", SHOP)
    card = config(other, "web-3")["net0"]
    changed = SHOP.replace("memory: 4G", "memory: 8G\n    net0: {tag: 30}")
    applied = user.run("apply --yes", changed)
    assert applied.changes == [("web-3", "memory", None, "8192"), ("web-3", "net0", "tag", "30")]
    # fakepve holds back even the VLAN, which drover expects to be live. That must not be sent again and again.
    assert user.run("apply --yes", changed).writes == []

    path = f"/nodes/pve1/{guests(other)['web-3']['id']}/status"
    other.do("POST", f"{path}/stop")
    other.do("POST", f"{path}/start")
    assert config(other, "web-3")["net0"] == card.replace("tag=20", "tag=30")
    user.run("plan --exit-code", changed)


def test_destroy_spares_a_manual_clone(user: User, other: Api) -> None:
    user.run("apply --yes", SHOP)
    other.do("POST", f"/nodes/pve1/{guests(other)['web-1']['id']}/clone", newid=500, name="copy")
    assert "<!-- drover:1" in config(other, "copy")["description"]
    user.run("destroy --yes", SHOP)
    assert list(guests(other)) == ["copy"]


def test_a_wrong_token_is_one_error(user: User) -> None:
    user.environment["DROVER_TOKEN"] += "0"
    assert len(user.run("apply --yes", SHOP, exits=2).json["diagnostics"]) == 1
