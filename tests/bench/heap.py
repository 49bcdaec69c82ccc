"""What it costs to wait for a crash, and to record allocations."""

from .paths import TARGETS
from .settings import Settings
from .slowdown import Runs, run_once
from .table import Row
from .tools import TOOLS
from .workloads import WORKLOADS, Workload


def heap(settings: Settings) -> list[Row]:
    """Crash reports and allocations, on a bare malloc/free loop and on gzip"""
    workloads = {"malloc": Workload([TARGETS / "malloc_loop", int(10_000_000 * settings.scale)]),
                 "gzip": WORKLOADS["gzip"](settings.directory, 4 * settings.scale)}
    tools = [tool for tool in ("native", "faults", "allocations", "heaptrack")
             if TOOLS[tool].is_installed()]
    rows: list[Row] = []
    for name, workload in workloads.items():
        results = {tool: Runs() for tool in tools}
        for _ in range(settings.repeats):
            for tool, runs in results.items():
                run_once(tool, workload, runs, settings)
        native = results["native"]
        rows += [{"workload": name, "tool": tool, "wall_s": runs.wall, "cpu_s": runs.cpu,
                  "slowdown": runs.wall.median / native.wall.median,
                  "cpu_slowdown": runs.cpu.median / native.cpu.median}
                 for tool, runs in results.items()]
    return rows
