"""proxmoxer, the library under both generations of Ansible's modules."""

from pathlib import Path
from typing import Any

import pytest
from proxmoxer import AuthenticationError, ProxmoxAPI, ResourceException
from proxmoxer.tools import Files, Tasks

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


def test_a_vms_life(client: ProxmoxAPI, cluster: Cluster) -> None:
    vms = client.nodes("pve1").qemu
    db = vms(100)
    assert ending(client, vms.create(vmid=100, name="db", scsi0="local-lvm:8", net0="virtio,bridge=vmbr0")) == "OK"
    assert db.config.get() == cluster.config(100)

    assert ending(client, db.status.start.post()) == "OK"
    assert ending(client, db.config.post(cores=2, scsi1="local-lvm:1")) == "OK"
    assert {"key": "cores", "pending": 2} in db.pending.get()
    assert ending(client, db.resize.put(disk="scsi0", size="10G")) == "OK"
    assert cluster.volumes() == {"vm-100-disk-0": 10 * GIB, "vm-100-disk-1": GIB}
    assert ending(client, db.status.shutdown.post()) == "OK"
    assert (cluster.status(100), cluster.config(100, current=1)["cores"]) == ("stopped", 2)

    assert ending(client, db.template.post()) == "OK"
    assert cluster.config(100)["scsi0"] == "local-lvm:base-100-disk-0,size=10G"
    assert ending(client, db.clone.post(newid=101, name="copy", full=1, storage="shared")) == "OK"
    assert sorted(cluster.volumes("shared").values()) == [GIB, 10 * GIB]
    assert ending(client, vms(101).delete(purge=1)) == ending(client, db.delete()) == "OK"
    assert (cluster.guests(), cluster.volumes(), cluster.volumes("shared")) == ({}, {}, {})


@pytest.mark.parametrize(("kind", "moving"), [("qemu", {"online": 1, "with-local-disks": 1}), ("lxc", {"restart": 1})])
def test_a_guest_is_rolled_back_and_migrated(
    client: ProxmoxAPI, cluster: Cluster, kind: str, moving: dict[str, int]
) -> None:
    if kind == "qemu":
        cluster.add_vm(100, "db", cores=1, scsi0="local-lvm:4")
    else:
        cluster.add_container(100, "web", cores=1)
    guest = client.nodes("pve1")(kind)(100)
    assert ending(client, guest.snapshot.post(snapname="before")) == "OK"
    assert cluster.snapshots(100) == {"before": None, "current": "before"}
    guest.config.put(cores=2)
    assert ending(client, guest.snapshot("before").rollback.post(start=1)) == "OK"
    assert (cluster.config(100)["cores"], cluster.status(100)) == (1, "running")
    assert ending(client, guest.snapshot("before").delete()) == "OK"
    assert cluster.snapshots(100) == {"current": None}

    assert ending(client, guest.migrate.post(target="pve2", **moving)) == "OK"
    assert (cluster.path(100), cluster.status(100)) == (f"/nodes/pve2/{kind}/100", "running")
    assert (cluster.volumes(), cluster.volumes(node="pve2")) == ({}, {"vm-100-disk-0": 4 * GIB})


# Above 10 MiB, proxmoxer streams the form with another encoder.
@pytest.mark.parametrize("size", [1000, 11 * 2**20])
def test_a_file_is_uploaded_with_its_checksum(client: ProxmoxAPI, cluster: Cluster, folder: Path, size: int) -> None:
    (file := folder / "tools.iso").write_bytes((b"\r\n--" * size)[:size])
    task = Files(client, "pve1", "local").upload_local_file_to_storage(str(file), blocking_status=False)
    assert (task["type"], ending(client, task["upid"])) == ("imgcopy", "OK")
    assert cluster.files("iso") == {"local:iso/tools.iso": size}


def test_an_upload_with_a_wrong_checksum_is_not_kept(client: ProxmoxAPI, cluster: Cluster, folder: Path) -> None:
    (file := folder / "tools.iso").write_bytes(b"tools")
    form = {"content": "iso", "checksum-algorithm": "md5", "checksum": "0" * 32}
    with file.open("rb") as content:
        upid = client.nodes("pve1").storage("local").upload.post(**form, filename=content)
    assert "checksum mismatch" in ending(client, upid)
    assert cluster.files("iso") == {}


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
