"""Whole programs under each tool, in turns, so that a change in the machine's load hits all."""

import statistics
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from . import measure
from .callers import CALLERS
from .measure import Cost, Counts, Spread
from .settings import Settings
from .table import Row
from .tools import TOOLS, TRACE
from .workloads import WORKLOADS, Workload


@dataclass
class Runs:
    costs: list[Cost] = field(default_factory=list)
    trace_bytes: int = 0
    counts: Counts | None = None

    @property
    def wall(self) -> Spread:
        return Spread.of(cost.wall for cost in self.costs)

    @property
    def cpu(self) -> Spread:
        return Spread.of(cost.cpu for cost in self.costs)


def run_once(name: str, workload: Workload, runs: Runs, settings: Settings) -> None:
    tool = TOOLS[name]
    with tempfile.TemporaryDirectory(dir=settings.directory) as path:
        output = Path(path)
        cost = measure.run([*workload.launcher, *tool.prefix, *workload.command],
                           workload.environment, directory=output)
        if tool.afterwards:
            cost += measure.run(tool.afterwards, directory=output)
        runs.costs.append(cost)
        if tool.traces:
            runs.trace_bytes = sum(file.stat().st_size for file in output.glob(tool.traces))
        if name == "exact":
            runs.counts = measure.counts(output / TRACE)


def run_workload(name: str, tools: list[str], settings: Settings) -> dict[str, Runs]:
    workload = (WORKLOADS | CALLERS)[name](settings.directory, settings.scale)
    results = {tool: Runs() for tool in ["native", "exact", *tools]}
    for _ in range(settings.repeats):
        for tool, runs in results.items():
            run_once(tool, workload, runs, settings)
    return results


def figures(runs: Runs, native: Runs, counts: Counts) -> dict[str, float]:
    found = {"slowdown": runs.wall.median / native.wall.median,
             "cpu_slowdown": runs.cpu.median / native.cpu.median,
             "million_instructions/s": counts.instructions / runs.wall.median / 1e6}
    if runs.trace_bytes:
        found["bytes/access"] = runs.trace_bytes / counts.accesses
    return found


def compare(names: Iterable[str], settings: Settings) -> list[Row]:
    rows: list[Row] = []
    columns: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name in names:
        results = run_workload(name, settings.tools, settings)
        counts = results["exact"].counts
        assert counts
        for tool, runs in results.items():
            found = figures(runs, results["native"], counts)
            rows.append({"workload": name, "tool": tool, "wall_s": runs.wall, "cpu_s": runs.cpu,
                         **found})
            for column, value in found.items():
                columns[tool][column].append(value)
    for tool, values in columns.items():
        means = {column: statistics.geometric_mean(each) for column, each in values.items()}
        rows.append({"workload": "geometric mean", "tool": tool, **means})
    return rows


def slowdown(settings: Settings) -> list[Row]:
    """Slowdown against native; CPU time is that of all processes"""
    return compare(settings.workloads, settings)


def callers(settings: Settings) -> list[Row]:
    """The same for programs that live on system calls"""
    return compare(CALLERS, settings)


def syscalls(settings: Settings) -> list[Row]:
    """What a system call costs, in a program that makes nothing else"""
    rounds = int(100_000 * settings.scale)
    workloads = [Workload(["dd", "if=/dev/zero", "bs=1", f"count={n}"]) for n in (rounds, 0)]
    rows: list[Row] = []
    for tool in ["native", "exact", *settings.tools]:
        # The second has no reads or writes, and takes out the time to start and end.
        full, empty = Runs(), Runs()
        for _ in range(settings.repeats):
            run_once(tool, workloads[0], full, settings)
            run_once(tool, workloads[1], empty, settings)
        rows.append({"tool": tool, "us/call": Spread.of(
            1e6 * (cost.wall - empty.wall.median) / (2 * rounds) for cost in full.costs)})
    return rows


def threads(settings: Settings) -> list[Row]:
    """The same barrier-free work on 2 threads and on 48"""
    rows: list[Row] = []
    baseline = 0.0
    for count in (2, 48):
        runs = run_workload(f"openmp-{count}", [], settings)["exact"]
        assert runs.counts
        each = runs.wall.median / runs.counts.instructions * 1e9
        baseline = baseline or each
        rows.append({"threads": count, "wall_s": runs.wall, "cpu_s": runs.cpu,
                     "ns/instruction": each, "ratio": each / baseline})
    return rows
