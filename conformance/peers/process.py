"""Runs a peer in a folder and an environment of its own, behind the guard."""

import subprocess
from pathlib import Path

from support.simulator import Simulator

GUARD = Path(__file__).parent / "guard"
PATIENCE_SECONDS = 240


def environment(sim: Simulator, folder: Path) -> dict[str, str]:
    return {
        "PATH": "/usr/bin:/bin",
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "LANG": "C.UTF-8",
        "PYTHONPATH": str(GUARD),
        "GUARD_PORT": str(sim.port),
        "GUARD_FOLDER": str(folder),
        "REQUESTS_CA_BUNDLE": str(sim.ca),
    }


def refuse_strays(folder: Path) -> None:
    if (strays := folder / "strays").exists():
        raise AssertionError(f"the peer tried to reach something else:\n{strays.read_text()}")


def run_peer(sim: Simulator, folder: Path, *command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    ended = subprocess.run(
        command,
        cwd=folder,
        env=environment(sim, folder) | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    # pytest shows this if the test fails.
    print("$", *command[1:], f"\n{ended.stdout}{ended.stderr}exit {ended.returncode}")
    refuse_strays(folder)
    return ended
