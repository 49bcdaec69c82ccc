"""How fast the analyses read, and how sharing scales."""

from . import measure
from .paths import ATTACH, REPORT, TARGETS
from .settings import Settings
from .table import Row
from .workloads import WORKLOADS

MEGABYTE = 1e6


def rates_on(name: str, settings: Settings) -> Row:
    trace = settings.directory / "rates.trace"
    workload = WORKLOADS[name](settings.directory, settings.scale)
    measure.run([ATTACH, "-o", trace, "--", *workload.command], workload.environment)
    counts = measure.counts(trace)
    row: Row = {"workload": name, "accesses": counts.accesses}
    for analysis in ("counts", "cache", "sharing", "numa", "reuse", "html"):
        work = counts.instructions if analysis == "counts" else counts.accesses
        command = [REPORT, analysis, "--jobs", 1, trace]
        row[analysis] = measure.Spread.of(work / measure.run(command).cpu / 1e6
                                          for _ in range(settings.repeats))
    return row


def rates(settings: Settings) -> list[Row]:
    """Million accesses that a report reads in a CPU second; for counts, million instructions"""
    return [rates_on(name, settings) for name in settings.workloads]


def share_lines(lines: int, settings: Settings) -> Row:
    trace = settings.directory / "lines.trace"
    measure.run([ATTACH, "-o", trace, "--", TARGETS / "many_lines", lines])
    accesses = measure.counts(trace).accesses
    costs = [measure.run([REPORT, "sharing", trace]) for _ in range(settings.repeats)]
    seconds = measure.Spread.of(cost.cpu for cost in costs)
    peak = max(cost.peak_bytes for cost in costs)
    return {"lines": lines, "accesses": accesses, "CPU_s": seconds, "peak_MB": peak / MEGABYTE,
            "ns/line": 1e9 * seconds.median / lines, "bytes/line": peak / lines}


def sharing(settings: Settings) -> list[Row]:
    """trace-report sharing on 48 threads that write every line and pass it to a neighbour"""
    return [share_lines(int(lines * settings.scale), settings) for lines in (2e7, 2e8)]
