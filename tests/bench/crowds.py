"""Whether costs grow in step with the number of threads and processes."""

import shutil
import time
from collections import defaultdict

from e2e.every_report import every_report

from . import measure
from .latency import longest_pause_ms
from .measure import Command, Spread
from .paths import ATTACH, REPORT, TARGETS
from .settings import Settings
from .table import Row

MEGABYTE = 1e6
# A program of tests/targets, what it starts, and the options for trace-attach.
CROWDS: dict[str, tuple[str, list[str], list[str]]] = {
    "threads": ("crowd", ["threads"], []),
    "live threads": ("crowd", ["threads", "together"], []),
    "static forks": ("crowd", ["forks"], ["--follow"]),
    "dynamic forks": ("crowd_dynamic", ["forks"], ["--follow"]),
    "threads, allocations": ("crowd_dynamic", ["threads"], ["--allocations"]),
    "forks, allocations": ("crowd_dynamic", ["forks"], ["--follow", "--allocations"]),
}


def sizes(settings: Settings) -> list[int]:
    return [max(3, int(count * settings.scale)) for count in (200, 2000)]


def add_cost(row: Row, count: int, command: Command, settings: Settings) -> None:
    out = settings.directory / "out"
    costs = []
    for _ in range(settings.repeats):
        out.mkdir()
        costs.append(measure.run(command))
        shutil.rmtree(out)
    row[f"CPU_s_at_{count}"] = Spread.of(cost.cpu for cost in costs).median
    row[f"MB_at_{count}"] = max(cost.peak_bytes for cost in costs) / MEGABYTE


def reports_on(crowd: str, settings: Settings) -> list[Row]:
    program, arguments, options = CROWDS[crowd]
    trace = settings.directory / "crowd.trace"
    rows: dict[str, Row] = {}
    for count in sizes(settings):
        traced = [*options, "--", TARGETS / program, count, *arguments]
        commands: dict[str, measure.Command] = {
            "trace-attach -o": [ATTACH, "-o", trace, *traced],
            "trace-attach, as text": [ATTACH, *traced]}
        for name, words in every_report(settings.directory / "out").items():
            commands[name] = [REPORT, *words, trace]
        for name, command in commands.items():
            add_cost(rows.setdefault(name, {"crowd": crowd, "command": name}), count, command,
                     settings)
        measure.counts(trace)
    return list(rows.values())


def reports(settings: Settings) -> list[Row]:
    """Every report and export, on few threads or processes and on ten times as many"""
    return [row for crowd in CROWDS for row in reports_on(crowd, settings)]


def attach_to(threads: int, settings: Settings) -> Row:
    trace = settings.directory / "attach.trace"
    times = defaultdict(list)
    with measure.background([TARGETS / "pause_meter", threads]) as meter:
        longest_pause_ms(meter)
        for _ in range(settings.repeats):
            times["untraced_pause_ms"].append(longest_pause_ms(meter))
            start = time.perf_counter()
            with measure.attached(meter.pid, trace):
                # The answer shows that the threads run again.
                times["attach_pause_ms"].append(longest_pause_ms(meter))
                attached = time.perf_counter()
            times["attach_ms"].append(1000 * (attached - start))
            times["detach_ms"].append(1000 * (time.perf_counter() - attached))
            times["detach_pause_ms"].append(longest_pause_ms(meter))
            measure.counts(trace)
    return {"threads": threads, **{name: Spread.of(each) for name, each in times.items()}}


def attach(settings: Settings) -> list[Row]:
    """Attaching to many threads and detaching: the longest that one waits, and the whole time"""
    return [attach_to(threads, settings) for threads in sizes(settings)]


def follow_live(count: int, settings: Settings) -> Row:
    trace = settings.directory / "follow.trace"
    job = [TARGETS / "crowd", count, "forks", "together"]
    costs = [measure.run([ATTACH, "-o", trace, "--follow", "--", *job])
             for _ in range(settings.repeats)]
    measure.counts(trace)
    return {"processes": count, "native_s": measure.run(job).wall,
            "wall_s": Spread.of(cost.wall for cost in costs),
            "CPU_s": Spread.of(cost.cpu for cost in costs),
            "peak_MB": max(cost.peak_bytes for cost in costs) / MEGABYTE}


def follow(settings: Settings) -> list[Row]:
    """--follow on processes that are all alive at once"""
    return [follow_live(count, settings) for count in sizes(settings)]
