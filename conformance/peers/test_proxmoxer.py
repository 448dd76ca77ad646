"""proxmoxer, the library under both generations of Ansible's modules."""

import pytest
from proxmoxer import ProxmoxAPI

from support.simulator import HOST, Simulator


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
def test_a_password_login_reads_the_release(sim: Simulator) -> None:
    client = ProxmoxAPI(HOST, port=sim.port, user=sim.user, password=sim.password, verify_ssl=False)
    assert client.version.get() == sim.api.get("/version")
    assert client.version.get()["release"].startswith(f"{sim.release}.")
