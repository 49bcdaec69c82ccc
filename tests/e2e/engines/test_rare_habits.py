"""Legal things that few programs do work as natively, and tracing goes on after them."""

import os
import signal

import pytest

from harness import both_engines, children, needs_program, symbols, target, wait_until, writes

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
    "far-returns", "execute-only",
])
def test_habits_that_the_translator_follows(tracer, habit):
    finish(*start(tracer, habit))


def test_a_system_call_begins_with_its_prefixes(tracer):
    rows = finish(*start(tracer, "prefixed-syscall")).rows("--kind", "instr")
    pc = symbols(PROGRAM)["prefixed"]
    assert [(row.pc - pc, row.size) for row in rows if pc <= row.pc < pc + 4] == [(0, 4), (2, 2)]


def test_a_program_that_takes_all_free_addresses(tracer):
    program, session = start(tracer, "clear-address-space")
    if tracer.mode == "step":
        finish(program, session)
        return
    program.expect("worked")
    assert "no room" in session.given_up().stderr
    program.finish()


@needs_program("strace")
def test_only_the_step_mode_uses_the_trap_flag(tracer, scratch):
    log, path = scratch / "requests", scratch / "socket"
    daemon = tracer.spawn("strace", "-f", "-qq", "-e", "trace=ptrace", "-o", log,
                          tracer.programs.daemon, "--socket", path)
    wait_until(path.is_socket)
    for habit in ("far-returns", "thread-pointer", "rare-instructions"):
        program, session = start(tracer.using(socket=path), habit)
        if habit == "thread-pointer":
            program.expect("read")
        finish(program, session, lossless=tracer.mode == "exact")
    os.kill(children(daemon.pid)[0], signal.SIGTERM)
    daemon.wait()
    assert ("SINGLESTEP" in log.read_text()) == (tracer.mode == "step")


def test_a_thread_pointer_that_changes_without_a_syscall(tracer):
    program, session = start(tracer, "thread-pointer")
    address, = program.expect("read")
    assert finish(program, session).accesses(within=(address, 8)) == [("read", address, 8)]
