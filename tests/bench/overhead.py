"""What sampling and watching cost. Differences of a percent need an idle machine."""

import shutil
import statistics
import subprocess
from collections import defaultdict
from pathlib import Path

from . import measure
from .measure import Command, Cost, Spread
from .paths import ATTACH, TARGETS
from .settings import Settings
from .table import Row
from .workloads import WORKLOADS, Workload

LONGER = 5  # than the other sections' runs, as the differences are small
SHORTEST = 0.001  # a scale at which a run is all start and end
DENSE_HZ = 1880  # 40 times the default, so that the cost stands out from a shared host's noise
HITS = 200_000


def gather(_: Path, scale: float) -> Workload:
    return Workload([TARGETS / "sampled_loops", "gather", f"x{int(60_000 * scale)}"])


def interleave(workload: Workload, settings: Settings) -> dict[str, list[Cost]]:
    attach = [ATTACH, "-o", settings.directory / "overhead.trace"]
    prefixes: dict[str, Command] = {
        "native": [],
        "sample": [*attach, "--mode", "sample", "--"],
        f"sample at {DENSE_HZ} Hz": [*attach, "--frequency", DENSE_HZ, "--"],
        "idle watch": [*attach, "--watch", "0x10000", "--"],
    }
    costs: dict[str, list[Cost]] = defaultdict(list)
    for _ in range(settings.repeats):
        for tool, prefix in prefixes.items():
            costs[tool].append(measure.run([*prefix, *workload.command], workload.environment))
    return costs


def added(costs: dict[str, list[Cost]], tool: str, member: str) -> list[float]:
    return [getattr(cost, member) - getattr(native, member)
            for cost, native in zip(costs[tool], costs["native"])]


def overhead_on(name: str, settings: Settings) -> list[Row]:
    make = {**WORKLOADS, "gather": gather}[name]
    short = interleave(make(settings.directory, SHORTEST), settings)
    long = interleave(make(settings.directory, LONGER * settings.scale), settings)
    rows: list[Row] = []
    for tool in list(long)[1:]:
        row: Row = {"workload": name, "tool": tool,
                    "native_s": statistics.median(cost.wall for cost in long["native"]),
                    "once_ms": 1e3 * statistics.median(added(short, tool, "wall"))}
        for member in ("wall", "cpu"):
            once = statistics.median(added(short, tool, member))
            native = statistics.median(getattr(cost, member) for cost in long["native"])
            row[f"{member}_%"] = Spread.of(100 * (each - once) / native
                                           for each in added(long, tool, member))
        rows.append(row)
    return rows


def overhead(settings: Settings) -> list[Row]:
    """Time added once, to start and end, and percent added while running; CPU of all processes"""
    return [row for name in (*settings.workloads, "gather") for row in overhead_on(name, settings)]


def hits(settings: Settings) -> list[Row]:
    """Watchpoint hits a second, from one thread that does nothing else"""
    count, output = int(HITS * settings.scale), settings.directory / "hits"
    program = TARGETS / "sampled_loops"
    prefixes: dict[str, Command] = {"tracerd": [ATTACH, "-o", output, "--watch", "sink", "--"]}
    if shutil.which("perf"):
        listing = subprocess.check_output(["nm", program], text=True)
        address = next(int(line.split()[0], 16) for line in listing.splitlines()
                       if line.endswith(" sink"))
        prefixes["perf record"] = ["perf", "record", "--quiet", "--no-buildid", "--no-bpf-event",
                                   "-o", output, "-c", 1, "-e", f"mem:{address:#x}/8:w:u", "--"]
    rows: list[Row] = []
    for tool, prefix in prefixes.items():
        # The second run has no hits, and takes out the time to start and end.
        pairs = [[measure.run([*prefix, program, "store", f"x{rounds}"]) for rounds in (count, 0)]
                 for _ in range(settings.repeats)]
        rows.append({
            "tool": tool,
            "hits/s": Spread.of(count / (full.wall - empty.wall) for full, empty in pairs),
            "cpu_us/hit": Spread.of(1e6 * (full.cpu - empty.cpu) / count for full, empty in pairs)})
    return rows
