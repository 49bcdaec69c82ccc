"""What sampling and watching cost. Differences of a percent need an idle machine."""

import shutil
import statistics
import subprocess
from collections import defaultdict

from . import measure
from .measure import Command, Cost, Spread
from .paths import ATTACH, TARGETS
from .settings import Settings
from .table import Row
from .workloads import WORKLOADS, Workload

LONGER = 5  # so that starting and ending a trace does not dominate
HITS = 200_000


def percent(costs: list[Cost], natives: list[Cost], member: str) -> Spread:
    return Spread.of(100 * (getattr(cost, member) / getattr(native, member) - 1)
                     for cost, native in zip(costs, natives))


def overhead(settings: Settings) -> list[Row]:
    """Percent added by sampling and by an idle watch; CPU time is that of all processes"""
    scale, trace = LONGER * settings.scale, settings.directory / "overhead.trace"
    workloads = {name: WORKLOADS[name](settings.directory, scale) for name in settings.workloads}
    workloads["gather"] = Workload([TARGETS / "sampled_loops", "gather", f"x{int(20_000 * scale)}"])
    prefixes: dict[str, Command] = {
        "native": [],
        "sample": [ATTACH, "-o", trace, "--mode", "sample", "--"],
        "idle watch": [ATTACH, "-o", trace, "--watch", "0x10000", "--"],
    }
    rows: list[Row] = []
    for name, workload in workloads.items():
        costs: dict[str, list[Cost]] = defaultdict(list)
        for _ in range(settings.repeats):
            for tool, prefix in prefixes.items():
                costs[tool].append(measure.run([*prefix, *workload.command], workload.environment))
        natives = costs.pop("native")
        rows += [{"workload": name, "tool": tool,
                  "native_s": statistics.median(cost.wall for cost in natives),
                  "wall_%": percent(each, natives, "wall"), "cpu_%": percent(each, natives, "cpu")}
                 for tool, each in costs.items()]
    return rows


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
