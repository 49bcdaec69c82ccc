"""--mode sample: each sample is an access that the program made, and the slow ones get them."""

import collections
import os
import random
import signal
import time

import pytest

from harness import needs_cpu, stopped_tracer, symbols, target, tracers, wait_asleep, wait_until
from harness.programs import UNDER_QEMU
from harness.service import obedient, obey

LOOPS = target("sampled_loops")
MILLISECONDS = 1000 if UNDER_QEMU else 200
ACTIVE_LANES = [0, 1, 3, 4, 5]
both_modes = pytest.mark.parametrize("mode", ["sample", "watch"])


@pytest.fixture
def mode():
    return "sample"


def sample(tracer, scenario):
    """A busy machine may keep the worker from its ring, so losses are allowed."""
    return tracer.launch(LOOPS, scenario, MILLISECONDS, options=["--frequency", 500],
                         lossless=False)


def runs(trace, *options):
    """Each run of an instruction that touches memory: its pc, and all its accesses."""
    found = []
    for row in trace.rows(*options):
        if row.kind == "instr":
            found.append((row.pc, []))
        else:
            found[-1][1].append((row.kind, row.address, row.size))
    return [(pc, tuple(accesses)) for pc, accesses in found if accesses]


def off_the_stack(found):
    """The stack moves from run to run."""
    return [run for run in found if all(address < 1 << 32 for _, address, _ in run[1])]


@pytest.mark.parametrize("scenario, hottest", [
    pytest.param("chase", "chain", marks=pytest.mark.sanitize), ("skip", "sink"),
    pytest.param("copy", None, marks=pytest.mark.skipif(
        UNDER_QEMU, reason="QEMU meets a breakpoint anew at each element of a rep")),
    ("fault", None),
    pytest.param("gather", "values", marks=[needs_cpu("avx2"), pytest.mark.sanitize]),
    pytest.param("masked", "values", marks=needs_cpu("avx2")),
    pytest.param("scatter", "values", marks=needs_cpu("avx512f"))])
def test_every_sample_is_in_the_exact_trace(tracer, scenario, hottest):
    sampled = sample(tracer, scenario)
    assert "engine sample (" in sampled.stderr
    exact = tracer.using(mode="exact").launch(LOOPS, scenario, "x3").trace
    in_loop = ["--function", f"{scenario}_round"]
    found = off_the_stack(runs(sampled.trace, *in_loop))
    assert set(found) <= set(runs(exact, *in_loop))
    assert len(found) >= 10 or scenario == "fault"
    if hottest:
        assert sampled.trace.json("hot")["objects"][0]["name"] == hottest
        # In so short an exact trace, libc's start-up can outweigh the loop.
        assert hottest in [row["name"] for row in exact.json("hot")["objects"]]


def test_the_load_that_takes_the_time_gets_the_samples_and_their_stacks(tracer):
    trace = sample(tracer, "chase").trace
    found = runs(trace)
    (pc, count), = collections.Counter(pc for pc, _ in found).most_common(1)
    assert pc == symbols(LOOPS)["chase_load"] and count > len(found) / 2
    assert len({accesses for _, accesses in found}) > count / 2
    stack = max(trace.json("hot", "--folded")["folded"], key=lambda row: row["accesses"])["stack"]
    assert ";main;" in stack and stack.endswith(";chase_round")


@pytest.mark.skipif(UNDER_QEMU, reason="an emulator takes interrupts only between its blocks")
def test_with_allocations_too_the_load_gets_the_samples_with_its_own_address(tracer):
    """The load overwrites its base register, so the next address is at hand and wrong."""
    run = tracer.launch(target("slow_load"), options=["--allocations", "--frequency", 500])
    found = runs(run.trace, "--function", "walk")
    nodes = symbols(target("slow_load"))["nodes"]
    loads = [[address for _, address, _ in accesses] for pc, accesses in found
             if pc == symbols(target("slow_load"))["slow"]]
    assert len(loads) > len(found) / 2
    assert all(0 <= address - nodes < 1 << 27 and address % 128 == 0 for [address] in loads)


@needs_cpu("avx2")
@pytest.mark.skipif(UNDER_QEMU,
                    reason="an emulator's time does not go to the instructions that a CPU's does")
def test_a_loop_bound_by_a_gather_shows_it_with_its_lanes(tracer):
    found = runs(sample(tracer, "gather").trace)
    gathers = [accesses for _, accesses in found if len(accesses) > 1]
    assert len(gathers) > len(found) / 3
    values = symbols(LOOPS)["values"]
    for accesses in gathers:
        assert [(address - values) / (4 * 1021) % 8 for _, address, _ in accesses] == ACTIVE_LANES


def test_threads_get_their_own_thread_local_addresses(tracer):
    run = sample(tracer, "own")
    lines = [line.split() for line in run.stdout.decode().splitlines()[:-1]]
    arrays = {int(tid): int(address, 16) for _, tid, address in lines}
    rows = run.trace.rows("--function", "own_round", "--kind", "access")
    inside = [row for row in rows if 0 <= row.address - arrays[row.tid] < 512]
    assert {row.tid for row in inside} == arrays.keys() and len(inside) > 0.9 * len(rows)


def test_a_program_full_of_syscalls_shows_no_kernel_address(tracer):
    rows = sample(tracer, "calls").trace.rows()
    assert rows and all(row.pc < 1 << 47 and row.address < 1 << 47 for row in rows)


def test_text_without_a_file(tracer):
    client = tracer.client("--frequency", 500, "--", LOOPS, "chase", MILLISECONDS)
    assert " chase_round sampled_loops.c:" in client.finish().decode()


def test_too_high_a_frequency_is_refused(tracer):
    client = tracer.client("--frequency", "1M", "--", LOOPS, "chase", "x1")
    assert client.finish(2) == b"" and "at most 100000" in client.stderr


def test_samples_that_overflow_the_ring_are_counted(tracer):
    program = tracer.spawn(LOOPS, "calls", MILLISECONDS)
    program.expect("ready")
    session = tracer.attach(program, ["--frequency", 20000])
    program.send()
    program.expect("steady")
    with stopped_tracer(program.pid):
        program.send()
        program.expect("done")
    run = session.detach(lossless=False)
    assert run.trace.counts["lost"] > 0 and "lost; trace-report counts shows where" in run.stderr


def busy_options(tracer):
    if tracer.mode != "sample":
        return ["--watch", "canary_scratch:8:rw"]
    return ["--frequency", 20 if UNDER_QEMU else 2000]


def assert_alive(program, may_see_eintr=False):
    program.send()
    interruptions, = program.expect("alive")
    assert interruptions == 0 or may_see_eintr


@both_modes
@pytest.mark.parametrize("rounds", [6, pytest.param(300, marks=pytest.mark.long)])
def test_the_self_checking_target_notices_nothing(tracer, rounds):
    program = tracer.spawn(target("survivor"), "native-pcs")
    program.expect("alive")
    for _ in range(rounds):
        session = tracer.attach(program, busy_options(tracer))
        for _ in range(3):
            assert_alive(program)
        session.detach(lossless=False)
        assert_alive(program)
    assert program.finish() == b"ok\n"


@both_modes
@pytest.mark.parametrize("rounds", [6, pytest.param(300, marks=pytest.mark.long)])
def test_the_target_outlives_a_killed_worker(tracer, rounds):
    program = tracer.spawn(target("survivor"), "native-pcs")
    program.expect("alive")
    for _ in range(rounds):
        session = tracer.attach(program, busy_options(tracer))
        assert_alive(program)
        time.sleep(0.01 * random.random())
        worker, = tracers(program.pid)
        os.kill(worker, signal.SIGKILL)
        session.finish(status=125, verify=False)
        wait_until(lambda: not tracers(program.pid))
        # Nobody is left to hide the EINTR of a call that a stop has just woken.
        assert_alive(program, may_see_eintr=True)
    assert program.finish() == b"ok\n"


@needs_cpu("avx2")
def test_a_gathering_target_outlives_a_killed_worker(tracer):
    program = tracer.spawn(LOOPS, "gather", 1 << 30)
    for _ in range(8):
        session = tracer.attach(program, ["--frequency", 10000])
        time.sleep(0.02 * random.random())
        worker, = tracers(program.pid)
        os.kill(worker, signal.SIGKILL)
        session.finish(status=125, verify=False)
        wait_until(lambda: not tracers(program.pid))
    tracer.attach(program).detach(lossless=False)
    assert program.poll() is None


@both_modes
def test_a_target_that_hides_ends_its_trace_and_lives(tracer):
    user = tracer.as_user()
    program = obedient(user)
    session = user.attach(program, ["--watch", "secret:8"] if tracer.mode == "watch" else [])
    obey(program, "dumpable 0")
    assert "not dumpable" in session.finish(status=None).stderr
    assert not tracers(program.pid)
    obey(program)


@both_modes
@pytest.mark.parametrize("how", ["timed", "untimed"])
def test_blocked_calls_go_on(tracer, how):
    program = tracer.spawn(target("blocked_calls"), how)
    program.expect("ready")
    wait_asleep(program.pid)
    options = ["--watch", "0x10000"] if tracer.mode == "watch" else []
    tracer.attach(program, options).detach()
    session = tracer.attach(program, options)
    program.send("ignored")
    program.expect("done")
    assert program.finish() == b"ok\n"
    assert not session.finish().trace.events("syscall")
