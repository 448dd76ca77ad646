"""The guard that keeps peers to the simulator."""

import socket
import sys
from pathlib import Path

import pytest

from peers.process import run_peer
from support.simulator import HOST, Simulator

CONNECT = "import socket, sys; socket.create_connection((sys.argv[1], int(sys.argv[2])))"


@pytest.mark.parametrize("release", [9])
def test_a_peer_reaches_the_simulator_and_no_other_port(sim: Simulator, folder: Path) -> None:
    assert run_peer(sim, folder, sys.executable, "-c", CONNECT, HOST, str(sim.port)).returncode == 0

    with socket.create_server((HOST, 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(AssertionError, match=str(port)):
            run_peer(sim, folder, sys.executable, "-c", CONNECT, HOST, str(port))
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
