"""What the cloud-init of Debian 12 and 13 makes of a seed. Each `first_boot` also holds its files to their schemas."""

import pytest

from seed.conftest import Vm
from seed.readers import Image, output

pytestmark = pytest.mark.parametrize("release", [9])

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
NET = "virtio,bridge=vmbr0"
PLAIN = "#cloud-config\npackages: [htop]\n"
PASSWORD = "p: #ä'$6\""


def is_hash_of(password: str, stored: str) -> bool:
    salt = stored[3:].rpartition("$")[0]
    return output("openssl", "passwd", "-6", "-salt", salt, password).strip() == stored


def test_the_vm_s_options_take_effect(vm: Vm, suite: str) -> None:
    options = {"ciuser": "ops", "cipassword": PASSWORD, "sshkeys": f"{KEY} a", "searchdomain": "example.org"}
    boot = vm.apply(PLAIN, **options).first_boot(suite)
    assert (boot["hostname"], boot["fqdn"], boot["keys"]) == ("web-1", "web-1.example.org", [f"{KEY} a"])
    assert {name: user["default"] for name, user in boot["users"].items()} == {"ops": True}
    assert is_hash_of(PASSWORD, boot["passwords"]["ops"])
    assert boot["expired"] == []
    assert (boot["config"]["packages"], boot["config"]["package_upgrade"]) == (["htop"], True)


def test_they_hold_beside_users_keys_and_passwords_of_the_user_data(vm: Vm, suite: str) -> None:
    text = f"""#cloud-config
users: [{{name: ada, shell: /bin/zsh}}]
ssh_authorized_keys: [{KEY} b]
chpasswd: {{users: [{{name: ada, password: hers, type: text}}]}}
"""
    boot = vm.apply(text, ciuser="ops", cipassword=PASSWORD, sshkeys=f"{KEY} a").first_boot(suite)
    ada, ops = boot["users"]["ada"], boot["users"]["ops"]
    assert (ada["shell"], boot["passwords"]) == ("/bin/zsh", {"ada": "plain hers"})
    assert (ops["default"], ops["lock_passwd"], boot["keys"]) == (True, False, [f"{KEY} a", f"{KEY} b"])
    assert is_hash_of(PASSWORD, ops["hashed_passwd"])


def test_the_user_data_has_the_last_word(vm: Vm, suite: str) -> None:
    text = """#cloud-config
fqdn: mail.example.net
package_upgrade: false
user: {name: ada, shell: /bin/zsh}
password: hers
"""
    boot = vm.apply(text, ciuser="ops", cipassword=PASSWORD, searchdomain="example.org").first_boot(suite)
    assert (boot["hostname"], boot["fqdn"], boot["config"]["package_upgrade"]) == ("mail", "mail.example.net", False)
    assert {name: user["shell"] for name, user in boot["users"].items()} == {"ada": "/bin/zsh"}
    assert boot["passwords"] == {"ada": "plain hers"}


def test_root_may_be_the_user_and_a_hash_the_password(vm: Vm, suite: str) -> None:
    stored = output("openssl", "passwd", "-5", "secret").strip()
    boot = vm.apply(PLAIN, ciuser="root", cipassword=stored, ciupgrade=0).first_boot(suite)
    assert boot["passwords"] == {"root": stored}
    assert (boot["config"]["disable_root"], boot["config"]["package_upgrade"]) == (False, False)


def test_text_that_looks_like_yaml_stays_text(vm: Vm, suite: str) -> None:
    keys = sorted([f'from="192.0.2.*",command="a: b" {KEY} x #y', f"{KEY} [ü]: 'it\\s\" {'long  ' * 40}end"])
    net = "virtio=52:54:00:12:34:56,bridge=vmbr0"
    boot = vm.apply(PLAIN, name="0123", ciuser="no", sshkeys="\n".join(keys), net0=net).first_boot(suite)
    assert (boot["hostname"], list(boot["users"]), boot["keys"]) == ("0123", ["no"], keys)
    assert boot["network"]["netplan"]["eth0"]["match"] == {"macaddress": "52:54:00:12:34:56"}


def test_each_card_gets_its_addresses(vm: Vm, suite: str) -> None:
    cards = dict.fromkeys(["net0", "net1", "net2", "net3"], NET) | {
        "ipconfig0": "ip=192.0.2.5/24,gw=192.0.2.1,ip6=2001:db8::5/64,gw6=2001:db8::1",
        "ipconfig1": "ip=dhcp,ip6=dhcp",
        "ipconfig2": "ip6=auto",
    }
    dns = {"nameserver": "192.0.2.53 2001:db8::53", "searchdomain": "example.org"}
    network = vm.apply(PLAIN, **cards, **dns).first_boot(suite)["network"]
    netplan, ifupdown = network["netplan"], network["ifupdown"]
    assert {name: it["match"]["macaddress"] for name, it in netplan.items()} == {
        f"eth{n}": vm.mac(f"net{n}") for n in range(3)
    }
    assert netplan["eth0"]["addresses"] == ["192.0.2.5/24", "2001:db8::5/64"]
    assert netplan["eth0"]["nameservers"] == {"addresses": ["192.0.2.53", "2001:db8::53"], "search": ["example.org"]}
    assert (netplan["eth1"]["dhcp4"], netplan["eth1"]["dhcp6"]) == (True, True)
    for line in ["gateway 192.0.2.1", "gateway 2001:db8::1", "iface eth2 inet6 auto", "dns-search example.org"]:
        assert line in ifupdown


def test_without_an_address_the_first_card_asks_for_one(vm: Vm, suite: str) -> None:
    netplan = vm.apply(PLAIN, net0=NET, net1=NET, searchdomain="example.org").first_boot(suite)["network"]["netplan"]
    assert [(name, it["dhcp4"], it["match"]["macaddress"]) for name, it in netplan.items()] == [
        ("eth0", True, vm.mac("net0"))
    ]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("\ufeff#cloud-config\r\npackages: [htop]\r\n", ["text/cloud-config"]),
        ("\r\n#!/bin/sh\r\ntrue\r\n", ["text/x-shellscript"]),
        (
            'Content-Type: multipart/mixed; boundary="b"\r\nMIME-Version: 1.0\r\n\r\n'
            f"--b\r\nContent-Type: text/cloud-config\r\n\r\n{PLAIN}"
            "--b\r\nContent-Type: text/x-shellscript\r\n\r\n#!/bin/sh\r\n--b--\r\n",
            ["text/cloud-config", "text/x-shellscript"],
        ),
    ],
    ids=["cloud-config", "script", "mime"],
)
def test_a_file_saved_on_windows_is_understood(vm: Vm, suite: str, text: str, parts: list[str]) -> None:
    boot = vm.apply(text, ciuser="ops").first_boot(suite)
    assert (boot["parts"], list(boot["users"])) == (parts, ["ops"])


def test_an_edit_or_a_new_password_makes_a_new_instance(vm: Vm, suite: str) -> None:
    def instance(image: Image) -> str:
        return str(image.first_boot(suite)["instance"])

    first = instance(vm.apply(PLAIN, cipassword="first one"))
    assert instance(vm.apply(PLAIN, cipassword="first one", cores=2)) == first
    rotated = instance(vm.apply(PLAIN, "--rotate-secrets", cipassword="second one"))
    edited = instance(vm.apply(f"{PLAIN}timezone: UTC\n", cipassword="second one"))
    assert len({first, rotated, edited}) == 3


def test_the_schema_check_can_fail(vm: Vm, suite: str) -> None:
    with pytest.raises(AssertionError, match=r"cloud-init complains.*packages"):
        vm.apply("#cloud-config\npackages: 5\n").first_boot(suite)
