"""The failures of `cases.md`, and the edits that do take a new guest."""

import pytest

from peers.cluster import OSTEMPLATE, Cluster, properties
from peers.plays import KEY
from providers.workspace import CT, VM, Workspace

pytestmark = pytest.mark.parametrize("program", ["tofu"])

IMPORT = 'import {\n to = %s.it\n id = "pve1/100"\n}\n'
CLONE = "clone { vm_id = 9000 }"


def vm(*lines: str, node: str = "pve1") -> str:
    return "\n".join([f'resource "{VM}" "it" {{', f'node_name = "{node}"', *lines, "}\n"])


def ct(*lines: str) -> str:
    return vm(f'operating_system {{ template_file_id = "{OSTEMPLATE}" }}', *lines).replace(VM, CT)


def block(name: str, /, **arguments: object) -> str:
    return "\n".join([f"{name} {{", *(f'{key} = "{value}"' for key, value in arguments.items()), "}"])


def test_c02_c03_taking_over_changes_nothing(space: Workspace, cluster: Cluster) -> None:
    disk = {"scsi0": "local-lvm:8,discard=on,ssd=1", "scsi1": "local-lvm:1", "net0": "virtio,bridge=vmbr0"}
    cluster.add_vm(100, "wall", agent=1, cores=2, memory=1024, ostype="l26", start=1, **disk)
    writes = space.writes()
    present = ['name = "wall"', "cpu { cores = 2 }", "memory { dedicated = 1024 }", "agent { enabled = true }"]
    assert "1 imported, 0 added, 0 changed" in space.apply(vm(*present) + IMPORT % VM)
    present.append(block("disk", interface="scsi0", size=8, ssd="true", backup="true", discard="on"))
    assert "No changes" in space.apply(vm(*present))
    assert space.writes() == writes
    space.apply(vm(*present, 'tags = ["b", "A"]'))
    space.apply(vm(*present))
    assert space.writes()[len(writes) :] == ["PUT /nodes/pve1/qemu/100/config"] * 2


def test_c04_mount_points_grow_and_keep_their_slots(space: Workspace, cluster: Cluster) -> None:
    first = block("mount_point", volume="local-lvm", size="1G", path="/first")
    space.apply(ct(first, block("mount_point", volume="local-lvm", size="10G", path="/srv")))
    writes, grown = space.writes(), block("mount_point", volume="local-lvm", size="20G", path="/srv")
    space.apply(ct(grown, first))
    assert space.writes()[len(writes) :] == ["PUT /nodes/pve1/lxc/100/resize"]
    assert "cannot shrink" in space.refuses(ct(first, grown.replace("20G", "5G")))
    space.apply(ct(grown, first.replace("/first", "/other")))
    assert cluster.config(100)["mp0"] == "local-lvm:vm-100-disk-0,mp=/other,size=1G"
    assert "`mp0` is detached" in space.apply(ct(grown))
    config = cluster.config(100)
    assert (config["mp1"], config["unused0"]) == ("local-lvm:vm-100-disk-1,mp=/srv,size=20G", "local-lvm:vm-100-disk-0")


def test_c05_c29_hardware_and_keys_are_added_in_place(space: Workspace, cluster: Cluster) -> None:
    def keys(*comments: str) -> str:
        listed = ", ".join(f'trimspace("{KEY} {it}\\n")' for it in comments)
        return f"initialization {{\n user_account {{ keys = [{listed}] }}\n}}"

    space.apply(vm(CLONE, keys("one")))
    before = cluster.config(100)
    assert (before["cores"], before["memory"], before["ciuser"], "keyboard" in before) == (4, "2048", "ops", False)
    assert "next boot" in space.apply(vm(CLONE, keys("one", "two")))
    assert cluster.outcomes("qmshutdown") == []
    space.apply(vm(CLONE, keys("one", "two"), block("disk", interface="scsi1", size=20), "tpm_state {}"))
    after = cluster.config(100, current=1)
    assert [after[key] for key in ("scsi0", "smbios1", "ide2")] == [before[key] for key in ("scsi0", "smbios1", "ide2")]
    assert (properties(after["scsi1"])["size"], "tpmstate0" in after, after["sshkeys"].count("AAAAC3")) == (
        "20G",
        True,
        2,
    )


def test_c07_an_image_never_shrinks(space: Workspace, cluster: Cluster) -> None:
    disks = [
        block("disk", interface=f"scsi{n}", import_from=f"local:import/{it}.qcow2")
        for n, it in enumerate(["big", "small"])
    ]
    said = space.refuses(vm(disks[0].replace("}", "size = 8\n}")))
    assert "cannot shrink" in said
    assert "size = 8" in said.partition("Error:")[2]
    space.apply(vm(*disks))
    assert [properties(cluster.config(100)[slot])["size"] for slot in ("scsi0", "scsi1")] == ["10G", "8G"]


def test_a_clone_crosses_nodes_and_storages(space: Workspace, cluster: Cluster) -> None:
    disk, drive = (
        block("disk", interface="scsi0", datastore_id="ceph", size=5),
        block("initialization", datastore_id="ceph"),
    )
    space.apply(
        vm(
            block("clone", vm_id=9000, node_name="pve1", datastore_id="local"),
            disk,
            drive,
            "network_device = []",
            node="pve2",
        )
    )
    config = cluster.config(100)
    assert (cluster.guests()[100]["node"], config["scsi0"][:5], config["ide2"][:5], "net0" in config) == (
        "pve2",
        "ceph:",
        "ceph:",
        False,
    )


def test_c21_c22_a_guest_under_ha(space: Workspace, cluster: Cluster) -> None:
    disk = block("disk", interface="scsi0", datastore_id="ceph")
    space.apply(vm(disk))
    space.sim.api.do("POST", "/nodes/pve1/qemu/100/migrate", target="pve2", online=1)
    space.sim.api.do("POST", "/cluster/ha/resources", sid="vm:100", state="started")
    space.is_settled()
    assert "0 added, 1 changed, 0 destroyed" in space.apply(vm(disk, "memory { dedicated = 768 }"))
    assert (cluster.guests()[100]["node"], cluster.config(100, current=1)["memory"]) == ("pve2", "768")
    space.apply(vm(disk, "migrate = true"))
    assert cluster.guests()[100]["node"] == "pve1"
    space.says(0, "destroy", "-auto-approve")
    assert (100 in cluster.guests(), space.sim.api.get("/cluster/ha/resources")) == (False, [])


def test_c27_restarts_only_for_what_needs_one(space: Workspace, cluster: Cluster) -> None:
    patient = ("cpu { cores = 2 }", "reboot_after_update = false")
    space.apply(vm("tpm_state {}"))
    assert "wait for a restart" in space.apply(vm(*patient, "tpm_state {}"))
    assert "needs the VM to be stopped" in space.refuses(vm(*patient, block("tpm_state", datastore_id="ceph")))
    space.apply(
        vm(
            patient[0],
            "tpm_state {}",
            'tags = ["a"]',
            "lifecycle { ignore_changes = [description] }",
            'description = "x"',
        )
    )
    assert (cluster.outcomes("qmshutdown"), cluster.config(100, current=1)["cores"]) == ([], 1)


def test_a_replacement_names_its_cause_and_its_loss(space: Workspace, cluster: Cluster) -> None:
    disk = block("disk", interface="scsi0")
    space.apply(vm(disk, "protection = true"))
    assert "is protected, and is not replaced" in space.refuses(vm(disk, "protection = true", node="pve2"))
    space.write(vm(disk, "protection = true"))
    assert "is protected" in space.says(1, "plan", f"-replace={VM}.it")
    assert "is protected, and is not destroyed" in space.refuses("")
    space.apply(vm(disk))
    said = space.apply(vm(disk, node="pve2"))
    assert "`migrate` is not set" in said
    assert "scsi0: local-lvm:vm-100-disk-0 (8G)" in said


def test_c12_a_recycled_vmid_is_left_alone(space: Workspace, cluster: Cluster) -> None:
    space.apply(vm('name = "web"', "started = false"))
    space.sim.api.do("DELETE", "/nodes/pve1/qemu/100")
    cluster.add_vm(100, "billing")
    assert "belongs to another guest" in space.says(0, "destroy", "-auto-approve", "-refresh=false")
    assert cluster.guests()[100]["name"] == "billing"


def test_mistakes_are_told_at_their_line_before_any_write(space: Workspace) -> None:
    for line, words in [
        ('bios = "uefi"', "one of: ovmf, seabios"),
        ('name = "no name"', "Invalid value for `name`"),
        ("cpu { cores = 1.5 }", "whole number"),
        ('disk { interface = "nvme0" }', "ide or sata"),
        ("network_device { vlan_id = 5000 }", "net0.tag"),
    ]:
        said = space.refuses(vm(line)).partition("Error:")[2]
        assert words in said
        assert line in said
    space.write(vm('network_device { bridge = "vmbr9" }'))
    assert "The apply will fail" in space.says(2, "plan", "-detailed-exitcode")
    assert "vmbr9" in space.says(1, "apply", "-auto-approve").partition("Error:")[2]
    assert space.writes() == []


def test_moves_and_devices_by_hand_are_no_edit(space: Workspace) -> None:
    space.apply(vm("started = false"))
    space.sim.api.do("POST", "/nodes/pve1/qemu/100/migrate", target="pve2")
    space.apply(vm("started = false", node="pve2"))
    space.sim.api.do("POST", "/nodes/pve2/qemu/100/migrate", target="pve3")
    space.sim.api.do("POST", "/nodes/pve3/qemu/100/config", tpmstate0="local-lvm:1,version=v2.0")
    space.is_settled()


def test_an_imported_guest_keeps_its_devices_beside_new_ones(space: Workspace, cluster: Cluster) -> None:
    cluster.add_container(100, "old", mp0="local-lvm:5,mp=/data", net0="name=eth0,bridge=vmbr0")
    space.apply(ct() + IMPORT % CT)
    before = cluster.config(100)
    space.apply(
        ct(block("mount_point", path="/new", volume="ceph", size="6G"), block("network_interface", name="eth1"))
    )
    after = cluster.config(100)
    assert (after["mp0"], after["net0"], "mp1" in after, "net1" in after) == (before["mp0"], before["net0"], True, True)


def test_a_generated_configuration_is_valid_and_changes_nothing(space: Workspace, cluster: Cluster) -> None:
    cluster.add_vm(100, "old", cores=2, scsi0="local-lvm:1", ide2="local-lvm:cloudinit", net0="virtio,bridge=vmbr0")
    space.write(IMPORT % VM)
    assert "1 to import, 0 to add, 0 to change" in space.says(0, "plan", "-generate-config-out=made.tf")
