"""Legal things that few programs do work as natively, and tracing goes on after them."""

import pytest

from harness import both_engines, symbols, target, writes

pytestmark = both_engines

PROGRAM = target("rare_habits")


def start(tracer, habit):
    program = tracer.spawn(PROGRAM, habit)
    program.expect("ready")
    session = tracer.attach(program)
    program.send()
    return program, session


def finish(program, session, **expected):
    program.expect("worked")
    trace = session.detach(**expected).trace
    program.finish()
    marks = symbols(PROGRAM)["marks"]
    assert trace.accesses(within=(marks, 64)) == writes(marks, range(8))
    return trace


@pytest.mark.parametrize("habit", [
    "odd-branches", "no-stack", "legacy-syscall", "coroutines", "set-ids", "profiled", "debugger",
])
def test_habits_that_the_translator_follows(tracer, habit):
    finish(*start(tracer, habit))


@pytest.mark.parametrize("habit", ["far-returns", "execute-only", "clear-address-space"])
def test_habits_that_may_need_stepping(tracer, habit):
    finish(*start(tracer, habit), fallback=None)


def test_a_thread_pointer_that_changes_without_a_syscall(tracer):
    program, session = start(tracer, "thread-pointer")
    address, = program.expect("read")
    assert finish(program, session).accesses(within=(address, 8)) == [("read", address, 8)]
