"""What --mode bursts costs, and how near its estimates come."""

import json
import os
import statistics
import subprocess
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import measure
from .latency import longest_pause_ms
from .measure import Command, Spread
from .paths import ATTACH, REPORT, TARGETS
from .settings import Settings
from .table import Row
from .workloads import Workload, kernel, pagerank, prose, python, sqlite

SECONDS = 20
UNITS_IN_A_STRETCH = 2000
TIMED_PYTHON = """
import sys, time
seen, times, before = {}, [], time.monotonic_ns()
end = before + float(sys.argv[1]) * 1e9
while before < end:
    for i in range(300):
        key = str(i * 7919 % 50021)
        seen[key] = seen.get(key, 0) + len(key)
    times.append((now := time.monotonic_ns()) - before)
    before = now
print(*times)
"""
TIMED: dict[str, Command] = {
    **{kind: [TARGETS / "timed_units", kind]
       for kind in ("calls", "stream", "chase", "system-calls", "barriers")},
    "python": ["/usr/bin/python3", "-c", TIMED_PYTHON],
}
Report = dict[str, Any]


def lost_percent(command: Command) -> float:
    """Against each stretch's median unit, which follows the host's speed and ignores bursts."""
    times = [*map(int, subprocess.check_output(measure.words(command)).split())]
    stretches = [times[i:i + UNITS_IN_A_STRETCH] for i in range(0, len(times), UNITS_IN_A_STRETCH)]
    return 100 * (sum(times) / sum(len(each) * statistics.median(each) for each in stretches) - 1)


def cost(settings: Settings) -> list[Row]:
    """Percent of time that --mode bursts adds, by the program's own clock"""
    trace, seconds = settings.directory / "bursts.trace", SECONDS * settings.scale
    rows: list[Row] = []
    for name, command in TIMED.items():
        untraced = lost_percent([*command, seconds / 2])
        traced = lost_percent([ATTACH, "-qo", trace, "--mode", "bursts", "--", *command, seconds])
        about = report(trace, "counts")["trace"]
        rows.append({"workload": name, "added_%": traced - untraced, "untraced_%": untraced,
                     "own_account_%": about["cost_ns"] / seconds / 1e7, "bursts": about["bursts"]})
    return rows


def pause(settings: Settings) -> list[Row]:
    """The longest that a thread of 48 waits in each second of --mode bursts"""
    pauses: dict[str, list[float]] = {"untraced": [], "bursts": []}
    with measure.background([TARGETS / "pause_meter"]) as meter:
        def listen(name: str) -> None:
            longest_pause_ms(meter)
            for _ in range(round(10 * settings.scale)):
                subprocess.run(["sleep", "1"])
                pauses[name].append(longest_pause_ms(meter))

        listen("untraced")
        with measure.attached(meter.pid, settings.directory / "pause.trace", "--mode", "bursts"):
            listen("bursts")
    return [{"during": name, "pause_ms": Spread.of(each)} for name, each in pauses.items()]


def gzip(directory: Path, scale: float) -> Workload:
    return Workload(["gzip", "-6", "--stdout", *[prose(directory, 15_000)] * round(10 * scale)])


def repeated_python(directory: Path, scale: float) -> Workload:
    once = python(directory, 0.2)
    *program, script = once.command
    return Workload([*program, f"for _ in range({round(5 * scale)}): exec({script!r})"],
                    once.environment)


def repeated_sqlite(directory: Path, scale: float) -> Workload:
    program, database, query = sqlite(directory, 0.2).command
    return Workload([program, database, *[f"{query} drop table t;"] * round(5 * scale)])


def two_phases(_: Path, scale: float) -> Workload:
    return Workload([TARGETS / "two_phases", round(100 * scale)])


# In each the work grows in proportion to the scale, beside a fixed start.
STEADY: dict[str, Callable[[Path, float], Workload]] = {
    "gzip": gzip, "python": repeated_python, "sqlite": repeated_sqlite,
    "stream": kernel("stream", 40), "pagerank": pagerank,
    "openmp-2": kernel("histograms", 60, threads=2), "two-phases": two_phases,
}


def report(trace: Path, *words: str) -> Report:
    found: Report = json.loads(subprocess.check_output([REPORT, *words, "--json", trace],
                                                       stderr=subprocess.DEVNULL))
    return found


def row_key(row: Report) -> str:
    """Addresses and thread ids differ from run to run."""
    name: str = row.get("function") or row["name"]
    return str(row["kind"]) if name.startswith(("anonymous", "stack of", "heap block")) else name


def exact_counts(workload: Workload, trace: Path) -> Counter[tuple[str, str]]:
    measure.run([ATTACH, "-o", trace, "--", *workload.command], workload.environment)
    hot, counts = report(trace, "hot", "--top", "0"), Counter[tuple[str, str]]()
    for row in hot["functions"]:
        counts["functions", row_key(row)] += row["accesses"]
    for row in hot["objects"]:
        counts["objects", object_key(row)] += row["accesses"]
    for name, level in report(trace, "cache")["levels"].items():
        counts["accesses", name], counts["misses", name] = level["accesses"], level["misses"]
    counts["all", ""] = hot["accesses"]
    return counts


def object_key(row: Report) -> str:
    """Only a census knows the bounds of blocks, and an exact trace of a command takes none."""
    is_heap = row["kind"] == "heap" or row["name"].startswith(("anonymous", "[heap]"))
    return "heap" if is_heap else row_key(row)


def accuracy_on(name: str, settings: Settings) -> Row:
    make, directory = STEADY[name], settings.directory
    trace = directory / "bursts.trace"
    small, large = (make(directory, scale) for scale in (0.2, 1))
    start, whole = (measure.run(each.command, each.environment).wall for each in (small, large))
    scale = round(0.2 + 0.8 * (1.1 * SECONDS * settings.scale - start) / max(whole - start, 0.01))
    less, more = exact_counts(small, trace), exact_counts(large, trace)
    truth = {key: less[key] + (more[key] - less[key]) * (scale - 0.2) / 0.8 for key in more}

    workload = make(directory, scale)
    wall = measure.run([ATTACH, "-o", trace, "--mode", "bursts", "--", *workload.command],
                       workload.environment).wall
    hot, cache = report(trace, "hot", "--top", "0"), report(trace, "cache")
    row: Row = {"workload": name, "wall_s": wall, "bursts": hot["trace"]["bursts"]}
    held = [hot["interval95"]["accesses"][0] <= truth["all", ""]
            <= hot["interval95"]["accesses"][1]]
    for table, key_of in (("functions", row_key), ("objects", object_key)):
        top = sorted((key for key in truth if key[0] == table), key=truth.__getitem__)[-10:]
        errors = []
        for key in top:
            share = truth[key] / truth["all", ""]
            found = [each for each in hot[table] if key_of(each) == key[1]]
            errors.append(abs(sum(each["share"] for each in found) - share))
            if len(found) == 1 and share >= 0.001 and "share" in found[0].get("interval95", ()):
                low, high = found[0]["interval95"]["share"]
                held.append(low <= share <= high)
        row[f"{table}_points"] = 100 * max(errors)
    for title, level in (("L1", "L1D"), ("last", "L3" if "L3" in cache["levels"] else "L2")):
        ratio = max(truth["misses", level], 0) / max(truth["accesses", level], 1)
        found_level = cache["levels"][level]
        row[f"{title}_error_%"] = ("unknown" if found_level["miss_ratio"] is None
                                   else 100 * (found_level["miss_ratio"] / ratio - 1))
        low, high = found_level["interval95"]["miss_ratio"]
        held.append(low <= ratio <= high)
    busy_hours = max(hot["trace"]["user_ns"] / 1e9, wall) / 3600
    return {**row, "total_error_%": 100 * (hot["accesses"] / truth["all", ""] - 1),
            "intervals_held": f"{sum(held)}/{len(held)}",
            "MB/h_at_0.1%": os.path.getsize(trace) / 1e6 / busy_hours / 30}


def accuracy(settings: Settings) -> list[Row]:
    """Estimates from --mode bursts against exact traces; the worst of the top ten shares"""
    return [accuracy_on(name, settings) for name in STEADY]
