"""Threads that start, end and exec at awkward moments, and the order of their records."""

import pytest

from harness import both_engines, symbols, target, thread_states, wait_until, writes
from harness.programs import UNDER_QEMU
from harness.tiers import long

LIVES = target("thread_lives")


def sees_past_pause(tracer):
    """QEMU 7.2 gives no single-step trap after `pause`, so the next instruction is a loss."""
    return not (UNDER_QEMU and tracer.mode == "step")


def marks_in(trace):
    marks = symbols(LIVES)["marks"]
    rows = trace.touching(marks, 8 * 5000)
    assert all(row.kind == "write" for row in rows)
    return [(row.address - marks) // 8 for row in rows], [row.tid for row in rows]


@pytest.mark.parametrize("mode, scenario, count", [
    ("exact", "one-by-one", 1000),
    long("exact", "one-by-one", 5000),
    ("exact", "all-at-once", 1000),
    pytest.param("exact", "all-at-once", 30, marks=pytest.mark.sanitize),
    ("step", "one-by-one", 20),
    ("step", "all-at-once", 20),
    pytest.param("step", "one-by-one", 5000, marks=pytest.mark.long),
    pytest.param("step", "all-at-once", 1000, marks=pytest.mark.long),
])
def test_every_new_thread_is_traced(tracer, scenario, count):
    trace = tracer.launch(LIVES, scenario, count).trace
    indices, tids = marks_in(trace)
    assert (indices if scenario == "one-by-one" else sorted(indices)) == list(range(count))
    assert len(trace.counts["threads"]) == count + 1
    assert set(tids) == {each["tid"] for each in trace.counts["threads"][1:]}


@pytest.mark.parametrize("mode, count", [("exact", 1000), ("step", 48)])
def test_attach_to_many_threads(tracer, count):
    program = tracer.spawn(LIVES, "all-at-once", count)
    program.expect("ready")
    alive = set(thread_states(program.pid))
    session = tracer.attach(program)
    assert program.finish() == b"ok\n"
    indices, tids = marks_in(session.finish().trace)
    assert sorted(indices) == list(range(count))
    assert set(tids) == alive - {program.pid}


@both_engines
@pytest.mark.parametrize("rounds", [10, pytest.param(100, marks=pytest.mark.long)])
def test_attach_misses_no_thread_of_a_relay(tracer, rounds):
    program = tracer.spawn(LIVES, "relays")
    program.expect("ready")
    for _ in range(rounds):
        session = tracer.attach(program)
        program.send()
        program.expect("marked")
        assert marks_in(session.detach().trace)[0] == [0, 1, 2, 3]
    assert program.finish() == b"ok\n"


def outlive_leader(program):
    program.send()
    program.expect("alone")
    wait_until(lambda: thread_states(program.pid)[program.pid] == "Z")


@both_engines
@pytest.mark.parametrize("attach_first", [True, False], ids=["before", "after"])
def test_a_thread_is_traced_after_its_leader_has_exited(tracer, attach_first):
    program = tracer.spawn(LIVES, "leader-exits")
    program.expect("ready")
    session = attach_first and tracer.attach(program)
    outlive_leader(program)
    session = session or tracer.attach(program)
    assert program.finish() == b"ok\n"
    trace = session.finish().trace
    indices, tids = marks_in(trace)
    assert indices == list(range(8)) and program.pid not in tids
    assert "outlive_leader" in trace.report("dump").stdout


@both_engines
def test_detach_after_the_leader_has_exited(tracer):
    program = tracer.spawn(LIVES, "leader-exits")
    program.expect("ready")
    session = tracer.attach(program)
    outlive_leader(program)
    session.detach()
    assert program.finish() == b"ok\n"


@both_engines
@pytest.mark.sanitize
def test_exec_from_a_second_thread(tracer):
    program = tracer.spawn(LIVES, "exec-from-thread")
    program.expect("ready")
    session = tracer.attach(program)
    program.send()
    pid, tid = program.expect("execing")
    assert program.finish() == b"ok\n"
    trace = session.finish(lossless=sees_past_pause(tracer)).trace
    assert marks_in(trace) == (list(range(8)), [pid] * 8)
    assert [event["tid"] for event in trace.events("exec")] == [pid]
    assert tid in [event["tid"] for event in trace.events("thread_end")]


@both_engines
def test_exit_while_other_threads_are_busy(tracer):
    trace = tracer.launch(LIVES, "exit-from-thread", status=7,
                          lossless=sees_past_pause(tracer)).trace
    assert marks_in(trace)[0] == list(range(8))


@pytest.mark.parametrize("way", ["futex", "spin-lock", "pipe"])
@pytest.mark.parametrize("mode, count", [("exact", 6000), ("step", 150)])
def test_merged_order_follows_hand_offs(tracer, way, count):
    trace = tracer.launch(target("hand_offs"), way, count, lossless=sees_past_pause(tracer)).trace
    turns = symbols(target("hand_offs"))["turns"]
    assert trace.accesses(within=(turns, 8 * count)) == writes(turns, range(count))


@pytest.mark.long
def test_the_periodic_work_for_thousands_of_processes_leaves_time_for_their_stops(tracer):
    run = tracer.launch(target("crowd"), 2000, "forks", "together", options=["--follow"])
    assert len({thread["pid"] for thread in run.trace.counts["threads"]}) == 2001
