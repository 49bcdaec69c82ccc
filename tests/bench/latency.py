"""Costs that do not grow with the length of a trace, and the cost of one step."""

import subprocess
import time
from collections import defaultdict
from pathlib import Path

from . import measure
from .measure import Spread
from .paths import ATTACH, TARGETS
from .settings import Settings
from .table import Row


def start_up(settings: Settings) -> list[Row]:
    """Launching and tracing /bin/true"""
    trace = settings.directory / "true.trace"
    costs = [measure.run([ATTACH, "-o", trace, "--", "/bin/true"])
             for _ in range(3 * settings.repeats)]
    return [{"wall_ms": Spread.of(1000 * cost.wall for cost in costs),
             "cpu_ms": Spread.of(1000 * cost.cpu for cost in costs),
             "instructions": measure.counts(trace).instructions}]


def longest_pause_ms(meter: "subprocess.Popen[str]") -> float:
    assert meter.stdin and meter.stdout
    print(file=meter.stdin, flush=True)
    return int(meter.stdout.readline()) / 1e6


def pause(settings: Settings) -> list[Row]:
    """The longest that a thread waits, in a process of 48 threads"""
    pauses = defaultdict(list)
    with measure.background([TARGETS / "pause_meter"]) as meter:
        longest_pause_ms(meter)
        for _ in range(3 * settings.repeats):
            pauses["untraced"].append(longest_pause_ms(meter))
            with measure.attached(meter.pid, settings.directory / "pause.trace"):
                pauses["attach"].append(longest_pause_ms(meter))
            pauses["detach"].append(longest_pause_ms(meter))
    return [{"during": name, "pause_ms": Spread.of(each)} for name, each in pauses.items()]


def peak_bytes(pid: int) -> int:
    """Of a process and its children."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    peak = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
    return 1024 * int(peak) + sum(peak_bytes(int(child)) for child in children)


def census(settings: Settings) -> list[Row]:
    """Naming the blocks of a heap of 4 GB, in 10 million of them, at an attach"""
    figures = defaultdict(list)
    with measure.background([TARGETS / "large_heap", int(10_000_000 * settings.scale)]) as meter:
        for _ in range(settings.repeats):
            longest_pause_ms(meter)
            start = time.perf_counter()
            with measure.attached(meter.pid, settings.directory / "census.trace") as client:
                figures["pause_ms"].append(longest_pause_ms(meter))
                figures["wall_s"].append(time.perf_counter() - start)
                figures["peak_MB"].append(peak_bytes(client.pid) / 1e6)
    return [{name: Spread.of(each) for name, each in figures.items()}]


def step(settings: Settings) -> list[Row]:
    """The step engine against a bare PTRACE_SINGLESTEP loop"""
    steps = int(50_000 * settings.scale)
    endless = [TARGETS / "counted_loop", "without", "end"]
    trace = settings.directory / "step.trace"
    bare, ours = [], []
    for _ in range(settings.repeats):
        bare.append(steps / measure.run([TARGETS / "bare_stepper", steps, *endless]).wall)
        cost = measure.run([ATTACH, "-o", trace, "--mode", "step", "--trace-for-instrs", steps,
                            "--exit-after-tracing", "--", *endless])
        ours.append(measure.counts(trace, "step").instructions / cost.wall)
    floor = Spread.of(bare)
    return [{"tool": name, "steps/s": rate, "slowdown": floor.median / rate.median}
            for name, rate in (("bare loop", floor), ("step", Spread.of(ours)))]
