"""Every blocking call ends as it does natively, whatever a tracer does while it is blocked.

The calls are the rows of the tables in tests/targets/blocking. Each is a thread of one process.
"""

import ctypes
import errno
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import (SOURCES, both_engines, needs_program, stopped_tracer, target, thread_states,
                     tracers, wait_asleep, wait_until)
from harness.tiers import long

RESTART_SYSCALL = 219
CLOCK_NANOSLEEP = 230
TIMEOUT_MS = 1200

three_modes = pytest.mark.parametrize("mode", ["exact", long("step"), "sample"])


def assert_in_own_code(pid):
    """No thread is traced, and each is blocked in the program or one of its libraries."""
    wait_until(lambda: not tracers(pid))
    wait_asleep(pid)
    maps = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    code = [range(*(int(end, 16) for end in span.split("-")))
            for span, access, *_, path in maps if "x" in access and os.path.isfile(path)]
    for tid in thread_states(pid):
        state = Path(f"/proc/{pid}/task/{tid}/syscall").read_text().split()
        # A timeout may have just woken it.
        if state != ["running"] and not any(int(state[-1], 16) in span for span in code):
            pytest.fail(f"thread {tid} is in system call {state[0]} at {state[-1]}")


class Calls:
    """A blocked_calls process. The scenarios are lists of its methods."""

    def __init__(self, tracer, kind, timeout_ms=TIMEOUT_MS):
        self.tracer, self.kind, self.timeout_ms = tracer, kind, timeout_ms
        self.program = tracer.spawn(target("blocked_calls"), kind, timeout_ms)
        self.program.expect("ready")
        self.session = None

    def _command(self, word):
        self.program.send(word)
        return list(iter(self.program.readline, "done"))

    def begin(self):
        self._command("begin")
        if self.kind != "busy":
            wait_asleep(self.program.pid)

    def hurry(self):
        self._command("hurry")

    def linger(self):
        """From here on, a timeout that starts again takes half as long again as it should."""
        if self.kind == "timed":
            time.sleep(self.timeout_ms / 2000)

    def attach(self):
        self.session = self.tracer.attach(self.program)

    def detach(self):
        self.session.detach(lossless=False)
        self.session = None

    def ignored(self):
        self._command("ignored")
        wait_asleep(self.program.pid)

    def stray(self):
        """If another thread takes such a signal first, only a stop after the call shows it."""
        if self.tracer.mode != "sample":
            self._command("stray")

    def pester(self):
        self._command("pester")

    def stall(self):
        """The calls are woken, and their threads stay stopped for half of the timeout."""
        with stopped_tracer(self.program.pid):
            for tid in thread_states(self.program.pid):
                assert ctypes.CDLL(None).tgkill(self.program.pid, tid, signal.SIGWINCH) == 0
            self.linger()

    def trickle(self):
        self._command("trickle")

    def left(self):
        assert_in_own_code(self.program.pid)

    def outcomes(self, ending="release"):
        """Ends the calls and the process. What came of each call, by its name."""
        lines = [line.split() for line in self._command(ending)]
        if not self.session:
            wait_until(lambda: not tracers(self.program.pid))
        assert self.program.finish() == b"ok\n"
        if self.session:
            self.trace = self.session.finish(lossless=False).trace
        return {name: {key: int(value) for key, value in (field.split("=") for field in fields)}
                for name, *fields in lines}


@pytest.fixture(scope="module")
def native_runs():
    return {}


@pytest.fixture
def native(tracer, native_runs):
    """The outcomes of an untraced run, without the calls that the kernel lacks."""
    def outcomes(kind, ending="release", timeout_ms=TIMEOUT_MS):
        key = kind, ending, timeout_ms
        if key not in native_runs:
            calls = Calls(tracer, kind, timeout_ms)
            calls.begin()
            native_runs[key] = {name: outcome for name, outcome in calls.outcomes(ending).items()
                                if outcome["errno"] != errno.ENOSYS}
        return native_runs[key]

    return outcomes


def assert_same(actual, expected):
    differences = {
        name: [f"{key} {actual[name][key]}, natively {value}" for key, value in outcome.items()
               if key != "waited" and actual[name][key] != value]
        for name, outcome in expected.items()}
    lines = [f"{name}: {'; '.join(found)}" for name, found in differences.items() if found]
    if lines:
        pytest.fail("\n".join([f"{len(lines)} of {len(expected)} calls differ", *lines]), False)


def play(calls, steps):
    for step in steps.split():
        getattr(calls, step)()
    return calls


def scenarios(*steps):
    return pytest.mark.parametrize("steps", steps, ids=lambda text: "-".join(text.split()[:7]))


@pytest.mark.parametrize("kind, ending", [
    ("untimed", "release"), ("untimed", "interrupt"), ("timed", "release"), ("busy", "release")])
def test_native_calls_block_and_end_alike_in_every_run(tracer, native, kind, ending):
    expected = native(kind, ending)
    calls = play(Calls(tracer, kind), "begin pester")
    lacking = calls.program.stderr.splitlines()
    actual = calls.outcomes(ending)
    assert_same(actual, expected)
    for name, outcome in expected.items():
        assert not outcome["early"] and outcome["registers_kept"] and outcome["stacks_kept"], name
        assert outcome["errno"] in (0, errno.EINTR) or kind == "timed", name
    lacking += [f"lacking {name}: no such system call" for name in actual.keys() - expected]
    if lacking:
        pytest.skip("the other calls agree, but this machine is " + ", ".join(lacking))


@three_modes
@scenarios(
    "begin attach detach left attach detach left",
    long("attach begin detach left"),
    long("begin trickle attach"),
    "begin trickle attach detach",
    long("begin attach ignored ignored"),
    "begin attach ignored detach",
    "attach begin stray pester",
    "attach begin trickle ignored detach",
)
def test_calls_end_as_they_do_natively(tracer, native, steps):
    assert_same(play(Calls(tracer, "untimed"), steps).outcomes(), native("untimed"))


@pytest.mark.parametrize("kind", ["untimed", "timed", "busy"])
def test_calls_of_threads_that_had_no_stops_end_as_they_do_natively(tracer, native, kind):
    calls = play(Calls(tracer, kind), "attach hurry begin stray pester")
    assert_same(calls.outcomes(), native(kind))


@both_engines
@pytest.mark.sanitize
def test_calls_that_began_untraced_end_traced(tracer, native):
    calls = play(Calls(tracer, "untimed"), "begin attach")
    assert_same(calls.outcomes(), native("untimed"))
    # A thread that a stop would have harmed is taken late, and may have run nothing by then.
    assert sum(thread["instructions"] > 0 for thread in calls.trace.counts["threads"]) > 15


@both_engines
@scenarios(long("begin attach"), "attach begin ignored", "begin attach ignored detach")
def test_a_handled_signal_ends_calls_as_it_does_natively(tracer, native, steps):
    actual = play(Calls(tracer, "untimed"), steps).outcomes("interrupt")
    assert_same(actual, native("untimed", "interrupt"))


@three_modes
@scenarios(
    "begin linger attach detach left",
    long("begin linger attach"),
    long("attach begin linger detach left"),
    "begin attach linger ignored detach",
    "attach begin linger stray pester",
    "attach begin ignored stall",
)
def test_timeouts_expire_when_they_do_natively(tracer, native, steps):
    # A busy machine delays a call by some fixed time. A restart delays it by half of any timeout.
    for timeout_ms in (TIMEOUT_MS, 5 * TIMEOUT_MS, 20 * TIMEOUT_MS):
        expected = native("timed", timeout_ms=timeout_ms)
        actual = play(Calls(tracer, "timed", timeout_ms), steps).outcomes()
        if tracer.mode == "sample" and steps.startswith("attach") and "detach" not in steps:
            # The kernel has stored the time left before the worker first sees this call.
            actual["nanosleep_remainder"]["memory"] = expected["nanosleep_remainder"]["memory"]
        assert_same(actual, expected)
        late = {name: actual[name]["waited"] for name in expected
                if actual[name]["waited"] >= 1.45 * timeout_ms}
        if not late:
            return
    pytest.fail(f"with a timeout of {timeout_ms} ms, these took longer: {late}", False)


@three_modes
@scenarios("begin" + " attach detach" * 4, "attach begin stray pester", "begin attach pester")
def test_long_calls_that_never_sleep_are_not_cut_short(tracer, native, steps):
    calls = Calls(tracer, "busy")
    for step in steps.split():
        # The worker stays until a call that it has taken over has ended.
        if step == "attach":
            wait_until(lambda: not tracers(calls.program.pid))
        play(calls, step)
    assert_same(calls.outcomes(), native("busy"))


@pytest.fixture(scope="module")
def cancelled(tmp_path_factory):
    program = tmp_path_factory.mktemp("cancelled") / "cancelled"
    subprocess.run(["g++", "-pthread", "-o", program, SOURCES / "languages/cancelled.cc"],
                   check=True)
    return program


@needs_program("g++")
@three_modes
@pytest.mark.parametrize("signalled", [False, True], ids=["quiet", "ignored"])
def test_a_thread_that_is_cancelled_after_a_detach_runs_its_destructors(
        tracer, cancelled, signalled):
    program = tracer.spawn(cancelled)
    program.expect("ready")
    wait_asleep(program.pid)
    session = tracer.attach(program)
    for tid in thread_states(program.pid) if signalled else ():
        assert ctypes.CDLL(None).tgkill(program.pid, tid, signal.SIGWINCH) == 0
        wait_asleep(program.pid)
    session.detach(lossless=False)
    if not signalled:
        assert_in_own_code(program.pid)
    assert program.finish() == b"ok\n"


@both_engines
def test_a_restarted_sleep_is_not_recorded_as_another_call(tracer):
    program = tracer.spawn("sleep", "1000")
    wait_asleep(program.pid, CLOCK_NANOSLEEP)
    for _ in range(2):
        session = tracer.attach(program)
        wait_asleep(program.pid)
        calls = session.detach(lossless=False).trace.events("syscall")
        assert {call["number"] for call in calls} <= {CLOCK_NANOSLEEP, RESTART_SYSCALL}
    assert program.poll() is None
