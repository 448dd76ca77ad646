"""Results as a Markdown table: a row for each case, and a column for each contender."""

from collections import defaultdict
from collections.abc import Iterable

from benchmark.trial import Result
from benchmark.work import Work


def table(results: Iterable[Result], contenders: list[str]) -> str:
    """Of several trials, the one with the median time is shown."""
    rows: dict[tuple[int, str, int, int], dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for it in results:
        rows[list(Work).index(Work(it.work)), it.times, it.count, it.round_trip_ms][it.contender].append(it)
    columns = [name for name in contenders if any(name in row for row in rows.values())]
    lines = [["Work", "Tasks", "Guests", "Round trip", *columns], ["---"] * (4 + len(columns))]
    for (work, times, count, round_trip), row in sorted(rows.items()):
        cells = [cell(_median(row[name])) if name in row else "" for name in columns]
        lines.append([list(Work)[work], times, f"{count:,}", f"{round_trip} ms", *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell(result: Result) -> str:
    if result.fault:
        return "**failed**"
    seconds = f"{result.seconds:.{2 if result.seconds < 10 else 1 if result.seconds < 100 else 0}f} s"
    details = [f"{result.requests:,} req"]
    details += [] if result.peak_kib is None else [f"{result.peak_kib * 1024 / 1e6:,.0f} MB"]
    if (longest := result.bystanders_longest_seconds) is not None:
        details += [f"{result.task_lists:,} task lists", f"the other user waited {longest:.2f} s at most"]
    return f"**{'over ' if result.was_stopped else ''}{seconds}** {', '.join(details)}"


def _median(trials: list[Result]) -> Result:
    """A failure is never hidden."""
    return next((it for it in trials if it.fault), sorted(trials, key=lambda it: it.seconds)[len(trials) // 2])
