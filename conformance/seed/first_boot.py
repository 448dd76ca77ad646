"""Prints what cloud-init makes of an unpacked seed, as JSON. Usage: first_boot.py PACKAGE SEED

It calls cloud-init's parsing, merging and rendering as a library. No boot stage and no datasource runs: those would
probe the network and change this machine. Even its `schema` command may look for a datasource.
"""

import copy
import importlib
import json
import logging
import os
import sys
from pathlib import Path
from typing import Any
from unittest import mock

PACKAGE, SEED = map(Path, sys.argv[1:])
complaints: list[str] = []


def guard(event: str, arguments: tuple[Any, ...]) -> None:
    is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    reaches_out = event.startswith(
        ("subprocess.", "os.exec", "os.system", "socket.connect", "socket.get", "socket.send")
    )
    if is_write or reaches_out:
        complaints.append(f"stopped: {event} {arguments[0]}")
        raise PermissionError("cloud-init may only read")


class Complaints(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complaints.append(record.getMessage())


def module(name: str) -> Any:
    return importlib.import_module(f"cloudinit.{name}")


def cloud_config(raw: bytes) -> tuple[list[str], Any]:
    """The types of its parts, and what those that are cloud-config say."""
    message = module("user_data").UserDataProcessor(None).process(raw)
    parts = [part for part in message.walk() if not part.is_multipart()]
    util = module("util")
    configs = [util.fully_decoded_payload(part) for part in parts if part.get_content_type() == "text/cloud-config"]
    return [part.get_content_type() for part in parts], util.mergemanydict([util.load_yaml(it) for it in configs])


def check_schema(config: Any, kind: str) -> None:
    schema = module("config.schema")
    if kind != "cloud-config" and not hasattr(schema, "SchemaType"):
        return
    options = {} if kind == "cloud-config" else {"schema_type": schema.SchemaType(kind)}
    try:
        schema.validate_cloudconfig_schema(copy.deepcopy(config), strict=True, **options)
    except schema.SchemaValidationError as error:
        complaints.append(f"{kind}: {error}")


def network(config: Any) -> dict[str, Any]:
    check_schema(config, "network-config-v1")
    with mock.patch("cloudinit.net.network_state.get_interfaces_by_mac", dict):
        state = module("net.network_state").parse_net_config_data(config, skip_broken=False)
    netplan = module("net.netplan").Renderer({"features": ["dhcp-use-domains", "ipv6-mtu"]})._render_content(state)
    return {
        "netplan": module("util").load_yaml(netplan)["network"]["ethernets"],
        "ifupdown": module("net.eni").Renderer()._render_interfaces(state),
    }


def passwords(config: Any, cloud: Any) -> dict[str, str]:
    handle = module("config.cc_set_passwords").handle
    log = [logging.getLogger()] if "log" in handle.__annotations__ else []
    with mock.patch("cloudinit.config.cc_set_passwords.handle_ssh_pwauth"):
        handle("set_passwords", copy.deepcopy(config), cloud, *log, [])
    calls = cloud.distro.chpasswd.call_args_list
    return {user: text if call.kwargs["hashed"] else f"plain {text}" for call in calls for user, text in call.args[0]}


def main() -> dict[str, Any]:
    util, sources = module("util"), module("sources")
    files = util.pathprefix2dict(str(SEED), ["user-data", "meta-data"], ["vendor-data", "network-config"])
    seed = module("sources.DataSourceNoCloud")._merge_new_seed({"meta-data": {}, "network-config": None}, files)
    (parts, own), (_, vendor) = cloud_config(seed["user-data"]), cloud_config(seed["vendor-data"])
    check_schema(own, "cloud-config")
    check_schema(vendor, "cloud-config")
    # The order of cloud-init's `ConfigMerger`.
    config = util.mergemanydict([own, vendor, util.read_conf(str(PACKAGE / "etc/cloud/cloud.cfg"))])

    cloud = mock.Mock(metadata=seed["meta-data"])
    cloud.get_hostname = lambda **options: sources.DataSource.get_hostname(cloud, **options)
    cloud.distro.get_default_user = lambda: copy.deepcopy(config["system_info"]["default_user"])
    hostname, fqdn, _ = util.get_hostname_fqdn(config, cloud)
    return {
        "instance": seed["meta-data"]["instance-id"],
        "parts": parts,
        "config": config,
        "hostname": hostname,
        "fqdn": fqdn,
        "users": module("distros.ug_util").normalize_users_groups(copy.deepcopy(config), cloud.distro)[0],
        "keys": sources.DataSource.get_public_ssh_keys(cloud) + config.get("ssh_authorized_keys", []),
        "passwords": passwords(config, cloud),
        "expired": [call.args[0] for call in cloud.distro.expire_passwd.call_args_list],
        "network": seed["network-config"] and network(seed["network-config"]),
        "complaints": complaints,
    }


sys.dont_write_bytecode = True
sys.path.insert(0, str(PACKAGE / "usr/lib/python3/dist-packages"))
sys.addaudithook(guard)
logging.getLogger().addHandler(Complaints(logging.WARNING))
print(json.dumps(main()))
