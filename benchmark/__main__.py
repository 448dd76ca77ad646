"""Chooses the trials, runs them, and prints the table."""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict
from itertools import product
from pathlib import Path

from benchmark import floor, report, trial
from benchmark.contenders import CONTENDERS
from benchmark.trial import FLOOR, TIME_SCALES, Result
from benchmark.work import Case, Work
from support.places import ROOT

NAMES = [FLOOR, *CONTENDERS]
ROUND_TRIPS_MS = [0, 50]
# The counts of guests, the task times and the round trips that each work is measured with, unless others are asked for.
USUAL: dict[Work, tuple[list[int], list[str], list[int]]] = {
    Work.CREATE: ([1, 10, 100], list(TIME_SCALES), ROUND_TRIPS_MS),
    Work.DESTROY: ([1, 10, 100], list(TIME_SCALES), ROUND_TRIPS_MS),
    Work.UNCHANGED: ([100], ["instant"], ROUND_TRIPS_MS),
    Work.LIST: ([1000], ["instant"], ROUND_TRIPS_MS),
    Work.PLAN_NEW: ([1000, 10_000], ["instant"], [0]),
    Work.PLAN_UNCHANGED: ([1000, 10_000], ["instant"], [0]),
    Work.WATCH: ([10, 100], ["realistic"], [0]),
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "benchmark/run",
        description="Measures drover beside its peers on simulated clusters. With no option, that takes hours.",
    )
    add = parser.add_argument
    add("--work", nargs="+", type=Work, choices=list(Work), default=list(Work))
    add("--contenders", nargs="+", choices=NAMES, default=NAMES)
    add("--guests", nargs="+", type=positive, metavar="N", help="default: those usual for the work")
    add("--times", nargs="+", choices=list(TIME_SCALES), help="how long tasks take; default: as usual for the work")
    add("--round-trip", nargs="+", type=int, metavar="MS", help="default: those usual for the work")
    add("--repeat", type=positive, default=1, metavar="N", help="run each trial N times, and show the median")
    add("--jobs", type=positive, default=1, metavar="N", help="trials at once; fair only for those that mostly sleep")
    add("--limit", type=positive, default=3600, metavar="SECONDS", help="stop a contender, and show a lower bound")
    add("--drover", type=Path, metavar="FILE", help="the binary to measure and to serve with; default: a release build")
    add("--save", type=Path, metavar="FILE", help="append each result as a line of JSON")
    add("--show", type=Path, nargs="+", metavar="FILE", help="print the table of saved results, and run nothing")
    options = parser.parse_args()
    for file in filter(None, [options.drover, *(options.show or [])]):
        if not file.is_file():
            parser.error(f"{file} is not a file")
    return options


def can_do(contender: str, work: Work) -> bool:
    return work in (floor.WORKS if contender == FLOOR else CONTENDERS[contender].works)


def chosen(options: argparse.Namespace) -> list[tuple[Case, str]]:
    trials = []
    for work in options.work:
        counts, times, round_trips = USUAL[work]
        settings = product(options.guests or counts, options.times or times, options.round_trip or round_trips)
        trials += [(Case(work, *each), name) for each in settings for name in options.contenders if can_do(name, work)]
    return trials


def prepare(drover: Path | None, contenders: set[str]) -> Path:
    """Builds drover and installs the peers. Each runs once, so that none is timed while Python compiles it."""
    if drover is None:
        subprocess.run(["cargo", "build", "--release", "--locked", "--bin", "drover"], cwd=ROOT, check=True)
    drover = (drover or ROOT / "target/release/drover").resolve()
    peers = {home: name for name, it in CONTENDERS.items() if name in contenders and (home := it.environment)}
    for home, name in peers.items():
        subprocess.run([ROOT / "conformance/install", home], check=True)
        trial.run(Case(Work.UNCHANGED, 1, "instant", 0), name, drover, limit_seconds=600)
    return drover


def measure(options: argparse.Namespace) -> list[Result]:
    trials = chosen(options)
    if not trials:
        sys.exit("error: none of these contenders can do any of this work")
    drover = prepare(options.drover, {name for _, name in trials})
    results = []
    with ProcessPoolExecutor(options.jobs) as pool:
        begun = [pool.submit(trial.run, case, name, drover, options.limit) for case, name in trials * options.repeat]
        for ended in as_completed(begun):
            results.append(it := ended.result())
            label = f"{it.contender}, {it.work} {it.count}, {it.times}, {it.round_trip_ms} ms"
            print(f"{label}: {it.fault or report.cell(it).replace('**', '')}", file=sys.stderr)
            if options.save:
                with options.save.open("a") as saved:
                    print(json.dumps(asdict(it)), file=saved)
    return results


def main() -> int:
    options = parse()
    saved = [Result(**json.loads(line)) for file in options.show or [] for line in file.read_text().splitlines()]
    results = saved if options.show else measure(options)
    print(report.table(results, NAMES))
    return int(any(result.fault for result in results))


if __name__ == "__main__":
    sys.exit(main())
