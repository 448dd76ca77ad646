"""Runs a command, and measures its time and memory."""

import os
import signal
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# Adding up the memory of a hundred forks takes time that they could use.
SAMPLE_SECONDS = 1.0


@dataclass(frozen=True)
class Ended:
    began: float
    seconds: float
    status: int | None
    """None, if it was stopped at the limit."""
    peak_kib: int
    output: str


def run(words: list[str | Path], folder: Path, environment: dict[str, str], limit_seconds: float) -> Ended:
    """The peak is that of the largest process, or of all together as sampled, whichever is more."""
    largest, output = folder / "largest", folder / "output"
    # A child of ours would count the interpreter's memory from before its `exec`.
    timed = ["time", "--quiet", "--format", "%M", "--output", largest, *words]
    samples = [0]
    ended, stopped = threading.Event(), threading.Event()

    def supervise(pid: int) -> None:
        while not ended.wait(SAMPLE_SECONDS):
            family = _descendants(pid)
            samples.append(sum(map(_share_kib, family)))
            if time.monotonic() - began > limit_seconds:
                stopped.set()
                for member in family:
                    with suppress(ProcessLookupError):
                        os.kill(member, signal.SIGKILL)

    with output.open("w") as sink:
        began = time.monotonic()
        with subprocess.Popen(
            timed, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink
        ) as process:
            threading.Thread(target=supervise, args=(process.pid,), daemon=True).start()
            status = process.wait()
            seconds = time.monotonic() - began
            ended.set()
    peak = max(*samples, int(largest.read_text() or 0))
    return Ended(began, seconds, None if stopped.is_set() else status, peak, output.read_text())


def _descendants(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, listing.read_text().split())
    return children + [later for child in children for later in _descendants(child)]


def _share_kib(pid: int) -> int:
    """Pages that processes share are divided among them."""
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/smaps_rollup").read_text().partition("\nPss:")[2].split()[0])
    return 0
