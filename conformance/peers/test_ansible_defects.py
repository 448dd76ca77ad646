"""Defects of Ansible's modules that a forgiving server would hide.

Those in `TestSeenOnProxmox` were observed on Proxmox VE 9.2's own API code. The others follow from the two sources.
"""

import pytest

from peers.ansible import Ansible
from peers.cluster import GIB, NIC, OSTEMPLATE, VM_TEMPLATE, Cluster, properties

old = pytest.mark.parametrize("generation", ["old"])
new = pytest.mark.parametrize("generation", ["new"])

WEB = {"node": "pve1", "hostname": "web"}
CREATE = WEB | {"ostemplate": OSTEMPLATE, "features": ["nesting=1"]}
UPDATE = WEB | {"vmid": 100, "update": True}
UNKNOWN = "property is not defined in schema and the schema does not allow additional properties"


class TestSeenOnProxmox:
    @old
    def test_an_update_sends_disk_as_an_empty_rootfs(self, ansible: Ansible, cluster: Cluster) -> None:
        cluster.add_container(100, "web")
        before = cluster.config(100)
        assert "rootfs.volume: property is missing" in ansible.fails("proxmox", **UPDATE, disk="local-lvm:8")
        assert cluster.config(100) == before

    @old
    @pytest.mark.parametrize(
        ("mounts", "complaint"),
        [
            ({"mounts": {"mp0": "local-lvm:1,mp=/srv"}}, "expected str instance, map found"),
            (
                {"mount_volumes": [{"id": "mp0", "storage": "local-lvm", "size": 1, "mountpoint": "/srv"}]},
                "Storage local-lvm does not contain volume None",
            ),
        ],
        ids=["mounts", "mount_volumes"],
    )
    def test_an_update_of_mounts_fails(
        self, ansible: Ansible, cluster: Cluster, mounts: dict[str, object], complaint: str
    ) -> None:
        cluster.add_container(100, "web")
        before = cluster.config(100)
        assert complaint in ansible.fails("proxmox", **UPDATE, **mounts)
        assert cluster.config(100) == before

    @old
    def test_an_update_without_vmid_changes_nothing_and_says_ok(self, ansible: Ansible, cluster: Cluster) -> None:
        cluster.add_container(100, "web")
        ansible.keeps("proxmox", **WEB, update=True, memory=2048)
        assert cluster.config(100)["memory"] == 512

    @old
    def test_disk_volume_reaches_the_api_under_that_name(self, ansible: Ansible, cluster: Cluster) -> None:
        message = ansible.fails("proxmox", **CREATE, disk_volume={"storage": "local-lvm", "size": 2})
        assert "400 Bad Request: Parameter verification failed." in message
        assert f"'disk_volume': '{UNKNOWN}'" in message
        assert cluster.guests() == {}

    @old
    def test_disk_with_storage_is_refused(self, ansible: Ansible, cluster: Cluster) -> None:
        assert "mutually exclusive" in ansible.fails("proxmox", **CREATE, disk="2", storage="local-lvm")
        assert cluster.guests() == {}

    def test_only_the_old_linked_clone_is_a_full_one(self, ansible: Ansible, cluster: Cluster) -> None:
        cluster.add_container(100, "base")
        cluster.make_template(100)
        ansible.changes("proxmox", **WEB, clone=100, clone_type="linked")
        # Thin LVM gives both kinds of clone the same name, so only the log tells them apart.
        [task] = [task for task in cluster.tasks() if task["type"] == "vzclone"]
        log = [line["t"] for line in cluster.api.get(f"/nodes/pve1/tasks/{task['upid']}/log")]
        kind = {"old": "full", "new": "linked"}[ansible.generation]
        assert any(line.startswith(f"create {kind} clone of") for line in log)

    @old
    def test_a_missing_clone_source_is_ok(self, ansible: Ansible, cluster: Cluster) -> None:
        assert "does not exist" in ansible.keeps("proxmox", **WEB, clone=555)["msg"]
        assert cluster.guests() == {}

    @old
    def test_absent_by_an_unknown_name_fails(self, ansible: Ansible) -> None:
        assert ansible.fails("proxmox", hostname="web", state="absent") == "No VM with name web found"

    @old
    def test_template_is_not_repeatable(self, ansible: Ansible, cluster: Cluster) -> None:
        cluster.add_container(100, "web")
        ansible.changes("proxmox", vmid=100, state="template")
        before = cluster.config(100)
        assert "you can't convert a template to a template" in ansible.fails("proxmox", vmid=100, state="template")
        assert cluster.config(100) == before

    @old
    def test_a_vm_with_that_id_counts_as_the_container(self, ansible: Ansible, cluster: Cluster) -> None:
        cluster.add_vm(100, "db")
        ansible.keeps("proxmox", **CREATE, vmid=100, storage="local-lvm")
        assert [row["id"] for row in cluster.guests().values()] == ["qemu/100"]

    @new
    def test_cpus_becomes_cpuunits_on_create(self, ansible: Ansible, cluster: Cluster) -> None:
        ansible.changes("proxmox", **CREATE, storage="local-lvm", cpus=2)
        config = cluster.config(100)
        assert (config["cpuunits"], "cpulimit" in config) == (2, False)

    @new
    def test_a_larger_size_is_written_with_no_resize(self, ansible: Ansible, cluster: Cluster) -> None:
        cluster.add_container(100, "web")
        ansible.changes("proxmox", **UPDATE, disk_volume={"storage": "local-lvm", "size": 8})
        assert cluster.config(100)["rootfs"] == "local-lvm:vm-100-disk-0,size=8G"
        assert cluster.volumes() == {"vm-100-disk-0": 4 * GIB}

    @new
    def test_any_change_replaces_the_mac(self, ansible: Ansible, cluster: Cluster) -> None:
        cluster.add_container(100, "web", net0=NIC)
        before = properties(cluster.config(100)["net0"])
        ansible.changes("proxmox", **UPDATE, netif={"net0": NIC}, memory=1024)
        after = properties(cluster.config(100)["net0"])
        assert after.pop("hwaddr") != before.pop("hwaddr")
        assert after == before

    @pytest.mark.parametrize("option", [{"tags": ["a", "b"]}, {"description": "the shop"}], ids=["tags", "description"])
    def test_an_equal_value_counts_as_changed(
        self, ansible: Ansible, cluster: Cluster, option: dict[str, object]
    ) -> None:
        cluster.add_container(100, "web", tags="a;b", description="the shop")
        before = cluster.config(100)
        ansible.changes("proxmox", **UPDATE, **option)
        assert cluster.config(100) == before

    def test_ip_address_is_always_refused(self, ansible: Ansible, cluster: Cluster) -> None:
        refusal = f"'ip_address': '{UNKNOWN}'"
        assert refusal in ansible.fails("proxmox", **CREATE, storage="local-lvm", ip_address="192.0.2.10")
        cluster.add_container(100, "web")
        assert refusal in ansible.fails("proxmox", **UPDATE, ip_address="192.0.2.10")

    def test_the_mount_feature_of_the_examples_is_refused(self, ansible: Ansible, cluster: Cluster) -> None:
        wanted = CREATE | {"storage": "local-lvm", "features": ["nesting=1", "keyctl=1", "mount=cifs,nfs"]}
        assert "value without key, but schema does not define a default key" in ansible.fails("proxmox", **wanted)
        assert cluster.guests() == {}

    def test_a_vm_update_always_says_changed_and_skips_nics(self, ansible: Ansible, cluster: Cluster) -> None:
        cluster.add_vm(100, "db", cores=2, net0="virtio,bridge=vmbr0")
        before = cluster.config(100)
        net = {"net0": "virtio,bridge=vmbr1"}
        ansible.changes("proxmox_kvm", node="pve1", name="db", update=True, cores=2, net=net)
        assert cluster.config(100) == before

    @new
    @pytest.mark.parametrize("state", ["paused", "hibernated"])
    def test_suspending_crashes(self, ansible: Ansible, cluster: Cluster, state: str) -> None:
        cluster.add_vm(100, "db", start=1)
        assert "unexpected keyword argument 'force'" in ansible.fails("proxmox_kvm", name="db", state=state)
        assert cluster.status(100) == "running"


class TestReadInSource:
    @old
    def test_mount_volumes_reaches_the_api_under_that_name(self, ansible: Ansible) -> None:
        volume = {"id": "mp0", "storage": "local-lvm", "size": 1, "mountpoint": "/srv"}
        message = ansible.fails("proxmox", **CREATE, storage="local-lvm", mount_volumes=[volume])
        assert f"'mount_volumes': '{UNKNOWN}'" in message

    @old
    def test_force_without_vmid_makes_a_duplicate(self, ansible: Ansible, cluster: Cluster) -> None:
        cluster.add_container(100, "web")
        ansible.changes("proxmox", **CREATE, storage="local-lvm", force=True)
        assert [row["name"] for row in cluster.guests().values()] == ["web", "web"]

    def test_a_vmid_that_was_not_given_comes_back_as_text(self, ansible: Ansible) -> None:
        assert ansible.changes("proxmox", **CREATE, storage="local-lvm")["vmid"] == "100"

    @old
    @pytest.mark.parametrize("release", [9])
    def test_a_task_with_warnings_is_awaited_until_the_timeout(self, ansible: Ansible, cluster: Cluster) -> None:
        message = ansible.fails("proxmox", **WEB, ostemplate=OSTEMPLATE, storage="local-lvm", timeout=2)
        assert message.startswith("Reached timeout")
        assert cluster.outcomes("vzcreate") == ["WARNINGS: 1"]
        assert cluster.config(100)["hostname"] == "web"

    def test_a_failed_task_is_awaited_until_the_timeout(self, ansible: Ansible, cluster: Cluster) -> None:
        cluster.add_vm(100, "db", net0="virtio,bridge=vmbr7")
        assert ansible.fails("proxmox_kvm", name="db", state="started", timeout=2).startswith("Reached timeout")
        [outcome] = cluster.outcomes("qmstart")
        assert outcome != "OK"
        assert cluster.status(100) == "stopped"

    @new
    def test_a_clone_without_newid_is_made_again(self, ansible: Ansible, cluster: Cluster) -> None:
        clone = {"node": "pve1", "name": "db", "clone": "debian-13"}
        assert [ansible.changes("proxmox_kvm", **clone)["vmid"] for _ in range(2)] == ["100", "101"]
        assert ansible.keeps("proxmox_kvm", **clone, newid=100)["vmid"] == VM_TEMPLATE
        assert [row["name"] for row in cluster.guests().values()] == ["db", "db"]

    def test_a_resent_disk_is_allocated_anew(self, ansible: Ansible, cluster: Cluster) -> None:
        cluster.add_vm(100, "db", scsi0="local-lvm:8")
        scsi = {"scsi0": "local-lvm:8"}
        ansible.changes("proxmox_kvm", node="pve1", name="db", update=True, update_unsafe=True, scsi=scsi)
        config = cluster.config(100)
        assert (config["scsi0"], config["unused0"]) == ("local-lvm:vm-100-disk-1,size=8G", "local-lvm:vm-100-disk-0")

    def test_pre_enrolled_keys_is_sent_as_a_python_word(self, ansible: Ansible, cluster: Cluster) -> None:
        efi = {"storage": "local-lvm", "format": "raw", "efitype": "4m", "pre_enrolled_keys": True}
        ansible.changes("proxmox_kvm", node="pve1", name="db", bios="ovmf", efidisk0=efi)
        # Harmless: inside a property string, Proxmox reads `True` and stores its own spelling.
        assert properties(cluster.config(100)["efidisk0"])["pre-enrolled-keys"] == "1"
