"""Whether rate and memory stay the same as a trace grows."""

import contextlib
import time
from pathlib import Path

from . import measure
from .paths import REPORT
from .settings import Settings
from .table import Row

ENDLESS = """
print(flush=True)
while True:
    sorted({str(i * 7919 % 50021): i for i in range(50000)})
"""
MEGABYTE = 1e6


def status_number(pid: int, name: str) -> int:
    """A field of /proc/PID/status, or 0 once the process has gone."""
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith(f"{name}:"):
                return int(line.split()[1])
    return 0


def trace_for(instructions: int, trace: Path) -> Row:
    with measure.background(["/usr/bin/python3", "-c", ENDLESS]) as target:
        assert target.stdout and target.stdout.readline()
        with measure.attached(target.pid, trace, "--trace-for-instrs", instructions) as client:
            start = time.perf_counter()
            worker = status_number(target.pid, "TracerPid")
            peak = 0
            while client.poll() is None:
                peak = max(peak, 1024 * status_number(worker, "VmHWM"))
                time.sleep(0.005)
            wall = time.perf_counter() - start
    recorded = measure.counts(trace).instructions
    reading = measure.run([REPORT, "check", trace])
    return {"instructions": recorded, "file_MB": trace.stat().st_size / MEGABYTE,
            "traced_million/s": recorded / wall / 1e6, "worker_MB": peak / MEGABYTE,
            "checked_million/s": recorded / reading.wall / 1e6,
            "reader_MB": reading.peak_bytes / MEGABYTE}


def length(settings: Settings) -> list[Row]:
    """Rate and peak memory on python, for a trace and one ten times as long"""
    trace = settings.directory / "length.trace"
    return [trace_for(int(count * settings.scale), trace) for count in (2e8, 2e9)]
