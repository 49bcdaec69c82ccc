"""Costs that do not grow with the length of a trace, and the cost of one step."""

import subprocess
from collections import defaultdict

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
