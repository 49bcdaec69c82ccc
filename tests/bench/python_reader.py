"""How fast the Python package hands out a trace."""

import json
import subprocess
import sys
from pathlib import Path

from . import measure
from .paths import ATTACH, ROOT
from .settings import Settings
from .table import Row
from .workloads import WORKLOADS

TIMED_PASSES = """
import json, sys, time, numpy, tracerd
from concurrent.futures import ThreadPoolExecutor
trace = tracerd.open(sys.argv[1])
def count(batches):
    return sum(map(len, batches))
def two_threads():
    with ThreadPoolExecutor(2) as pool:
        return sum(pool.map(count, [trace.accesses(share=(i, 2)) for i in range(2)]))
def rate(work):
    start = time.perf_counter()
    return work() / (time.perf_counter() - start) / 1e6
print(json.dumps({"accesses": rate(lambda: count(trace.accesses())),
                  "in_two_threads": rate(two_threads),
                  "instructions": rate(lambda: count(trace.instructions()))}))
"""


def install(directory: Path) -> Path:
    """Returns the interpreter of a new environment that has the package."""
    python = directory / "environment/bin/python"
    measure.run([sys.executable, "-m", "venv", "--system-site-packages", "--without-pip",
                 python.parents[1]])
    measure.run([python, "-m", "pip", "install", "--no-index", "--no-cache-dir", ROOT])
    return python


def rates(settings: Settings) -> list[Row]:
    """Million rows a second that the Python package gives"""
    python, trace = install(settings.directory), settings.directory / "python.trace"
    rows: list[Row] = []
    for name in settings.workloads:
        workload = WORKLOADS[name](settings.directory, settings.scale / 2)
        measure.run([ATTACH, "-o", trace, "--", *workload.command], workload.environment)
        runs = [json.loads(subprocess.check_output([python, "-I", "-c", TIMED_PASSES, trace]))
                for _ in range(settings.repeats)]
        rows.append({"program": name, **{way: measure.Spread.of(run[way] for run in runs).median
                                         for way in runs[0]}})
    return rows
