"""proxmoxer, the library under both generations of Ansible's modules."""

from typing import Any

import pytest
from proxmoxer import AuthenticationError, ProxmoxAPI, ResourceException
from proxmoxer.tools import Tasks

from peers.cluster import GIB, NIC, OSTEMPLATE, Cluster
from support.simulator import HOST, Simulator


def connect(sim: Simulator, **login: str) -> ProxmoxAPI:
    # A busy machine can need more than the default of five seconds.
    return ProxmoxAPI(HOST, port=sim.port, user=sim.user, verify_ssl=str(sim.ca), timeout=120, **login)


@pytest.fixture(params=["password", "token"])
def client(request: pytest.FixtureRequest, sim: Simulator) -> ProxmoxAPI:
    if request.param == "password":
        return connect(sim, password=sim.password)
    return connect(sim, token_name=sim.token_name, token_value=sim.token_secret)


def ending(client: ProxmoxAPI, upid: str) -> Any:
    return Tasks.blocking_status(client, upid, polling_interval=0.005)["exitstatus"]


def test_a_containers_life(client: ProxmoxAPI, cluster: Cluster) -> None:
    vmid = int(client.cluster.nextid.get())
    containers = client.nodes("pve1").lxc
    web = containers(vmid)
    options = {"ostemplate": OSTEMPLATE, "rootfs": "local-lvm:2", "unprivileged": 1, "features": "nesting=1"}
    assert ending(client, containers.create(vmid=vmid, hostname="web", net0=NIC, **options)) == "OK"
    assert web.config.get() == cluster.config(vmid)
    assert [(row["vmid"], row["name"]) for row in containers.get()] == [(vmid, "web")]

    assert web.config.put(memory=1024, digest=web.config.get()["digest"]) is None
    assert cluster.config(vmid)["memory"] == 1024
    assert ending(client, web.resize.put(disk="rootfs", size="+1G")) == "OK"
    assert cluster.volumes() == {"vm-100-disk-0": 3 * GIB}

    for action, status in [("start", "running"), ("reboot", "running"), ("stop", "stopped")]:
        assert ending(client, web.status(action).post()) == "OK"
        assert cluster.status(vmid) == status

    assert web.template.post() is None
    assert cluster.config(vmid)["template"] == 1
    assert ending(client, web.clone.post(newid=101, hostname="copy")) == "OK"
    assert cluster.config(101).items() >= {"hostname": "copy", "memory": 1024}.items()
    assert [ending(client, containers(each).delete()) for each in (101, vmid)] == ["OK", "OK"]
    assert (cluster.guests(), cluster.volumes()) == ({}, {})


def test_the_task_tools_read_a_failure(client: ProxmoxAPI, cluster: Cluster) -> None:
    cluster.add_vm(100, "db", start=1)
    upid = client.nodes("pve1").qemu(100).status.start.post()
    assert ending(client, upid) == "VM 100 already running"

    [listed] = [task for task in cluster.tasks() if task["upid"] == upid]
    decoded = Tasks.decode_upid(upid)
    assert decoded.items() >= {"node": "pve1", "type": "qmstart", "id": "100", "user": "root@pam"}.items()
    assert decoded["starttime"] == listed["starttime"]
    log = Tasks.decode_log(client.nodes("pve1").tasks(upid).log.get())
    assert log.splitlines()[-1] == "TASK ERROR: VM 100 already running"


def test_both_styles_of_refusal_reach_the_caller(client: ProxmoxAPI) -> None:
    with pytest.raises(ResourceException) as missing:
        client.nodes("pve1").qemu(100).config.get()
    assert missing.value.status_code == 500
    assert missing.value.content == "Configuration file 'nodes/pve1/qemu-server/100.conf' does not exist"

    with pytest.raises(ResourceException) as invalid:
        client.nodes("pve1").qemu.create(vmid=100, onboot=True)
    assert invalid.value.status_code == 400
    assert invalid.value.errors == {"onboot": "type check ('boolean') failed - got 'True'"}


def test_a_ticket_renews_itself_and_wrong_secrets_are_refused(sim: Simulator) -> None:
    ticket, _ = connect(sim, password=sim.password).get_tokens()
    assert connect(sim, password=ticket).version.get()["release"].startswith(f"{sim.release}.")

    with pytest.raises(AuthenticationError):
        connect(sim, password="not the password")
    with pytest.raises(ResourceException, match="401"):
        connect(sim, token_name=sim.token_name, token_value="not-the-secret").version.get()
