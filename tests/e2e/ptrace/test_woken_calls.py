"""What ends a blocked call natively ends it in the same way under a trace."""

import os
import signal

import pytest

from harness import both_engines, symbols, target, wait_asleep

PROGRAM = target("woken_calls")
EPOLL_WAIT = 232


@pytest.mark.parametrize("mode", ["exact", "faults"])
@pytest.mark.parametrize("scenario", [
    "reset-during-write", "reset-during-receive", "shutdown-during-write",
    "shutdown-during-writev", "signal-among-busy-threads"])
def test_the_program_finds_what_it_finds_natively(tracer, scenario):
    program = tracer.spawn(PROGRAM, scenario)
    program.expect("ok")
    assert tracer.launch(PROGRAM, scenario, lossless=False).stdout == b"ok\n"


@pytest.mark.parametrize("mode", ["exact", "faults", "sample"])
def test_job_control_ends_a_wait_with_eintr(tracer):
    program = tracer.spawn(PROGRAM, "wait-until-stopped")
    program.expect("ready")
    session = tracer.attach(program)
    for _ in range(3):
        program.send()
        wait_asleep(program.pid, EPOLL_WAIT)
        program.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, program.pid, os.WSTOPPED)
        program.signal(signal.SIGCONT)
        program.expect("ready")
    assert program.finish() == b"ok\n"
    session.finish(lossless=False)


@both_engines
def test_a_thread_that_wakes_and_forks_is_traced_from_then_on(tracer):
    program = tracer.spawn(PROGRAM, "fork-after-waiting")
    program.expect("ready")
    wait_asleep(program.pid, EPOLL_WAIT)
    session = tracer.attach(program)
    assert program.finish() == b"ok\n"
    trace = session.finish(lossless=False).trace
    assert len(trace.accesses(within=(symbols(PROGRAM)["marks"], 8 * 64))) == 64
    assert trace.events("loss")
