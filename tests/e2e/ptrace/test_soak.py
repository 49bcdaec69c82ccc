"""Programs in five languages do blocking I/O through thousands of attaches, detaches and kills.

Each program in tests/targets/workers checks its own data and timeouts, and exits with 99 if it is
harmed. It counts short transfers and EINTRs, which it never sees natively, as oddities. At its
start and for each line on stdin it waits until all its workers have done a whole lap, and then says
"alive" and that count.

    TRACERD_SOAK_ROUNDS  the long test's attaches and detaches, over all programs (default: 10000);
                         on top come a tenth as many kills of the worker, and ten times as many
                         bursts
"""

import collections
import contextlib
import os
import random
import select
import signal
import time

import pytest

from conftest import TIME_SCALE
from harness import SOURCES, needs_program, target, tracers, wait_until
from harness.process import dawdle, describe_tree, seizing_worker
from harness.programs import PYTHON, build

WORKERS = SOURCES / "workers"
MODES = [None] * 8 + ["sample", "faults", "bursts", "bursts"]
HUNG_AFTER = 60 * TIME_SCALE
ROUNDS = int(os.environ.get("TRACERD_SOAK_ROUNDS", "10000"))


def compiled(*command):
    return lambda directory: [build(directory, *command)]


def java(directory):
    build(directory, "javac", "-d", ".", WORKERS / "Workers.java")
    return ["java", "-Xmx32m", "-XX:-UsePerfData", "-cp", directory, "Workers"]


# The tool that each needs, and what gives its command.
PROGRAMS = {
    "c": (None, lambda _: [target("c_workers")]),
    "c++": ("g++", compiled("g++", "-O2", "-pthread", "-oprogram", WORKERS / "workers.cc")),
    "go": ("go", compiled("go", "build", "-o", "program", WORKERS / "workers.go")),
    "java": ("javac", java),
    "python": (PYTHON, lambda _: [PYTHON, WORKERS / "workers.py"]),
}


def languages(*names):
    return pytest.mark.parametrize("language", [
        pytest.param(name, marks=needs_program(tool) if (tool := PROGRAMS[name][0]) else ())
        for name in names])


def options_of(tracer):
    return ["--overhead", "1000", "--burst", "300us"] if tracer.mode == "bursts" else []


class Soak:
    def __init__(self, tracer, language):
        self.program = tracer.spawn(*PROGRAMS[language][1](tracer.directory))
        self.tracer = tracer.using(socket=tracer.daemon().socket)
        self.counts = collections.Counter()
        self.oddities, = self.program.expect("alive")
        assert self.oddities == 0, self.program.stderr

    def new_oddities(self):
        self.program.send()
        answered, _, _ = select.select([self.program.popen.stdout], [], [], HUNG_AFTER)
        assert answered, "\n".join(["the program hangs", *describe_tree(self.program.pid)])
        before = self.oddities
        self.oddities, = self.program.expect("alive")
        return self.oddities - before

    def detach(self, tracer):
        session = tracer.attach(self.program, options_of(tracer))
        dawdle(0.04)
        session.detach(verify=self.counts["detach"] % 50 == 0, lossless=False)
        return session, True

    def kill(self, tracer):
        """A kill counts only if the worker still held a thread just before it."""
        session = tracer.attach(self.program, options_of(tracer), wait=False)
        worker = seizing_worker(self.program, session)
        phase = random.choice(["attaching", "tracing", "tracing", "detaching"])
        self.last += f" while {phase}"
        if phase != "attaching":
            session.wait_attached()
            dawdle(0.04)
        if phase == "detaching":
            session.client.signal(signal.SIGINT)
        dawdle(0.003)
        held = bool(tracers(self.program.pid))
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(worker, signal.SIGKILL)
        os.close(worker)
        session.finish(status=None, verify=False)
        return session, held

    def bursts(self, wanted):
        """Many in each attach."""
        tracer, self.last = self.tracer.using(mode="bursts"), "run of bursts"
        while self.counts["bursts"] < wanted:
            session = tracer.attach(self.program, options_of(tracer))
            for _ in range(min(wanted // 20, 200)):
                self.counts["detach oddities"] += self.new_oddities()
            trace = session.detach(lossless=False).trace
            self.counts["bursts"] += trace.counts["trace"]["bursts"]
            trace.path.unlink()

    def round(self, blow):
        mode = random.choice(MODES)
        self.last = f"{blow} in mode {mode or 'default'}"
        session, counts = getattr(self, blow)(self.tracer.using(mode=mode))
        session.trace.path.unlink(missing_ok=True)
        session.trace.path.parent.rmdir()
        self.counts[blow] += counts
        if oddities := self.new_oddities():
            self.counts[f"{blow} oddities"] += oddities
            print(f"{oddities} at a {self.last}")
        wait_until(lambda: not tracers(self.program.pid))
        return counts

    def run(self, detaches, kills):
        self.bursts(10 * detaches)
        blows = ["detach"] * detaches + ["kill"] * kills
        random.shuffle(blows)
        for blow in blows:
            while not self.round(blow):
                pass
        self.program.finish()


def soak(tracer, language, detaches, kills):
    subject, start, harm = Soak(tracer, language), time.monotonic(), "none"
    try:
        subject.run(detaches, kills)
    except BaseException:
        harm = f"failed at a {subject.last}\n{subject.program.stderr[-500:]}"
        raise
    finally:
        counts = subject.counts
        print(f"{language}: {counts['detach']} detaches with {counts['detach oddities']} short "
              f"counts or EINTRs, {counts['kill']} kills with {counts['kill oddities']}; "
              f"{counts['bursts']} bursts; harm: {harm}; {time.monotonic() - start:.0f} s")
    # A stop ends some calls, and a worker that is killed before it has mended that cannot hide it.
    assert counts["detach oddities"] == 0, subject.program.stderr[-2000:]


@languages("c")
def test_a_few_rounds_harm_nothing(tracer, language):
    soak(tracer, language, detaches=10, kills=3)


@pytest.mark.long
@languages(*PROGRAMS)
def test_thousands_of_rounds_harm_nothing(tracer, language):
    soak(tracer, language, ROUNDS // len(PROGRAMS), ROUNDS // len(PROGRAMS) // 10)
