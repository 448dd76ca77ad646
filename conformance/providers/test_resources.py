"""Each resource's life, each data source, and the forms that configurations take."""

import json
import shutil

import pytest

from peers.cluster import OSTEMPLATE, Cluster, properties
from providers.workspace import CT, VM, Workspace

SITE = f"""
locals {{
  edition = EDITION
  disks   = {{ for number in range(2) : "scsi${{number}}" => 4 + number * local.edition }}
}}
resource "terraform_data" "late" {{ input = {{ cores = 1 + local.edition, node = "pve1", serials = ["socket"] }} }}
resource "proxmox_virtual_environment_pool" "pool" {{
  pool_id = "team"
  comment = "Edition ${{local.edition}}"
}}
resource "proxmox_virtual_environment_download_file" "image" {{
  node_name      = "pve1"
  datastore_id   = "local"
  content_type   = "import"
  url            = "https://images.invalid/debian.qcow2?a=b"
  upload_timeout = 60 * local.edition
}}
resource "proxmox_virtual_environment_file" "iso" {{
  node_name      = "pve1"
  datastore_id   = "local"
  timeout_upload = 60 * local.edition
  source_raw {{
    file_name = "tools.iso"
    data      = "ünï"
    resize    = 64
  }}
}}
resource "{VM}" "vm" {{
  count     = 2
  name      = "vm${{count.index}}"
  node_name = terraform_data.late.output.node
  pool_id   = proxmox_virtual_environment_pool.pool.pool_id
  cpu {{ cores = terraform_data.late.output.cores }}
  memory {{ dedicated = 3 * 1024 }}
  agent {{ enabled = true }}
  cdrom {{ file_id = proxmox_virtual_environment_file.iso.id }}
  dynamic "serial_device" {{
    for_each = terraform_data.late.output.serials
    content {{}}
  }}
  dynamic "disk" {{
    for_each = local.disks
    content {{
      interface   = disk.key
      size        = "${{disk.value}}"
      import_from = disk.key == "scsi0" ? proxmox_virtual_environment_download_file.image.id : null
    }}
  }}
  network_device {{ vlan_id = null }}
  dynamic "network_device" {{
    for_each = ["vmbr1"]
    content {{ bridge = network_device.value }}
  }}
  initialization {{
    ip_config {{
      ipv4 {{ address = "dhcp" }}
    }}
    ip_config {{
      ipv4 {{ address = "192.0.2.${{10 + count.index}}/24" }}
    }}
  }}
}}
resource "{CT}" "ct" {{
  for_each  = {{ one = 201, two = 202 }}
  vm_id     = each.value
  node_name = "pve1"
  memory {{ dedicated = 256 * local.edition }}
  operating_system {{ template_file_id = "{OSTEMPLATE}" }}
  network_interface {{ name = "eth0" }}
  initialization {{
    hostname = each.key
    ip_config {{
      ipv4 {{ address = "dhcp" }}
    }}
  }}
  mount_point {{
    volume = "/srv/x"
    path   = "/x"
  }}
}}
resource "proxmox_pool_membership" "member" {{
  pool_id = local.edition == 1 ? "a" : "b"
  vm_id   = {CT}.ct["one"].vm_id
}}
resource "proxmox_haresource" "ha" {{
  resource_id = "ct:${{{CT}.ct["two"].id}}"
  max_restart = local.edition == 1 ? 3 : null
  comment     = "Edition ${{local.edition}}"
}}
resource "proxmox_virtual_environment_harule" "rule" {{
  rule      = "home"
  type      = "node-affinity"
  resources = [proxmox_haresource.ha.id]
  nodes     = {{ pve1 = local.edition, pve2 = null }}
  strict    = local.edition == 1
}}
"""
DATA = """
data "proxmox_virtual_environment_vms" "vms" {
  filter {
    name   = "name"
    regex  = true
    values = ["-2$"]
  }
}
data "proxmox_virtual_environment_containers" "cts" { node_name = "pve1" }
data "proxmox_virtual_environment_vm" "vm" {
  node_name = "pve1"
  vm_id     = 9000
}
data "proxmox_virtual_environment_nodes" "nodes" {}
data "proxmox_datastores" "stores" {
  node_name = "pve1"
  filters   = { content_types = ["iso"] }
}
data "proxmox_file" "file" {
  node_name    = "pve1"
  datastore_id = "local"
  content_type = "iso"
  file_name    = "a.iso"
}
data "proxmox_version" "version" {}
"""


def test_create_update_import_and_destroy(space: Workspace, cluster: Cluster) -> None:
    before = cluster.guests().keys()
    assert "Warning: Provider development overrides" in (said := space.apply(SITE.replace("EDITION", "1")))
    # The schema marks bpg's older names as deprecated, as its own does.
    assert said.count("Warning:") - said.count("Warning: Deprecated") == 1, said
    state = space.state()
    config = cluster.config(state["vm"]["vm_id"])
    assert {
        key: config[key] for key in ("cores", "cpu", "memory", "balloon", "onboot", "serial0", "boot", "ipconfig1")
    } == {
        **{"cores": 2, "cpu": "qemu64", "memory": "3072", "balloon": 0, "onboot": 1, "serial0": "socket"},
        **{"boot": "order=ide3;scsi0;net0", "ipconfig1": "ip=192.0.2.10/24"},
    }
    assert [properties(config[slot])["size"] for slot in ("scsi0", "scsi1")] == ["4G", "5G"]
    assert (properties(config["net1"])["bridge"], "description" in config) == ("vmbr1", False)
    assert state["vm"]["ipv4_addresses"][0] == ["127.0.0.1"]
    assert "192.0.2.10" in state["vm"]["ipv4_addresses"][2]
    assert list(state["ct"]["ipv4"]) == ["eth0"]
    assert (cluster.config(201)["mp0"], cluster.files("iso")["local:iso/tools.iso"]) == ("/srv/x,mp=/x", 64)

    said = space.apply(SITE.replace("EDITION", "2"))
    assert said.count("must be replaced") == 1
    assert "is restarted" in said
    assert (cluster.config(state["vm"]["vm_id"], current=1)["cores"], cluster.guests()[201]["pool"]) == (3, "b")
    assert "max_restart" not in space.sim.api.get("/cluster/ha/resources/ct:202")

    ids = {
        f"{it['type']}.{it['name']}" + (f"[{json.dumps(one['index_key'])}]" if "index_key" in one else ""): "/".join(
            filter(None, [one["attributes"].get("node_name"), one["attributes"]["id"]])
        )
        for it in space.stored()["resources"]
        for one in it["instances"]
        if it["type"] != "terraform_data"
    }
    space.says(0, "state", "rm", *ids)
    writes = space.writes()
    imports = "".join(f'import {{\n  to = {to}\n  id = "{source}"\n}}\n' for to, source in ids.items())
    assert f"{len(ids)} imported, 0 added" in space.apply(SITE.replace("EDITION", "2") + imports)
    assert space.writes() == writes

    space.write(SITE.replace("EDITION", "2"))
    space.says(0, "destroy", "-auto-approve")
    assert cluster.guests().keys() == before
    assert space.sim.api.get("/cluster/ha/resources") == space.sim.api.get("/cluster/ha/rules") == []
    assert "local:import/debian.qcow2" not in cluster.files("import")


def test_data_sources(space: Workspace) -> None:
    space.apply(DATA)
    state = space.state()
    assert [(it["vm_id"], it["template"]) for it in state["vms"]["vms"]] == [(9001, True)]
    assert [it["name"] for it in state["cts"]["containers"]] == ["base-1", "base-2"]
    assert (state["vm"]["name"], state["nodes"]["names"], state["nodes"]["cpu_count"][0]) == (
        "model-1",
        ["pve1", "pve2", "pve3"],
        256,
    )
    assert [(it["id"], it["shared"], it["space_total"]) for it in state["stores"]["datastores"]] == [
        ("local", False, 10 * 2**40)
    ]
    assert (state["file"]["id"], state["file"]["file_size"], state["version"]["release"][0]) == (
        "local:iso/a.iso",
        2**20,
        "9",
    )


def test_thirty_guests_at_once_and_their_refresh(space: Workspace, cluster: Cluster) -> None:
    space.apply(
        f'resource "{VM}" "vm" {{\n count = 30\n node_name = "pve1"\n clone {{ vm_id = 9000 }}\n}}', "-parallelism=30"
    )
    assert sorted(cluster.guests())[:31] == [*range(100, 130), 9001]
    before = len(space.requests())
    space.is_settled()
    assert len(space.requests()) - before <= 2 * 30


def test_beside_bpg_and_moved(space: Workspace) -> None:
    ours = 'terraform {\n required_providers {\n  drover = { source = "drover.local/drover/proxmox" }\n }\n}\n'
    body = 'resource "%s" "it" {\n %s\n pool_id = "a"\n storage_id = "ceph"\n}\n'
    long, short = "proxmox_virtual_environment_pool_membership", "proxmox_pool_membership"
    space.apply(body % (long, ""))
    stored = shutil.move(space.folder / "terraform.tfstate", space.folder / "aside")
    # With bpg in the state, `init` would look for it in the registry.
    space.install("--beside")
    space.write(body % (long, "provider = drover"), ours)
    space.says(0, "init")
    assert "overrides" not in space.says(2, "plan", "-detailed-exitcode")

    space.install()
    shutil.move(stored, space.folder / "terraform.tfstate")
    writes = space.writes()
    space.write(body % (short, "provider = drover") + f"moved {{\n from = {long}.it\n to = {short}.it\n}}\n", ours)
    assert "0 added, 0 changed, 0 destroyed" in space.says(0, "apply", "-auto-approve")
    assert ("drover.local" in space.stored()["resources"][0]["provider"], space.writes()) == (True, writes)


@pytest.mark.parametrize("program", ["tofu"])
def test_logins_and_endpoints(space: Workspace) -> None:
    ticket = space.sim.api.do("POST", "/access/ticket", username=space.sim.user, password=space.sim.password)["ticket"]
    space.variables |= {"PROXMOX_VE_PASSWORD": "wrong canary", "DROVER_CA": ""}

    def text(login: str) -> str:
        provider = f'provider "proxmox" {{\n endpoint = "{space.sim.url}/api2/json"\n {login}\n}}\n'
        return provider + 'data "proxmox_version" "it" {}'

    assert space.sim.fingerprint in space.refuses(text(""))
    assert "canary" not in (said := space.refuses(text("insecure = true")))
    assert "`username`" in said
    for login in (f'api_token = "{space.sim.token}"', f'auth_ticket = "{ticket}"'):
        space.apply(text(f"insecure = true\n {login}"))
