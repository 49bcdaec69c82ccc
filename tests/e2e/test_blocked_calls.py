"""A thread that is blocked in the kernel does not notice a tracer come or go."""

import array
import fcntl
import os
import socket
import termios

import pytest

from harness import both_engines, target, wait_asleep, wait_until

pytestmark = both_engines

RESTART_SYSCALL = 219
CLOCK_NANOSLEEP = 230
PAYLOAD = array.array("I", range(1 << 18)).tobytes()


def blocked(tracer, how):
    program = tracer.spawn(target("blocked_calls"), how)
    program.expect("ready")
    wait_asleep(program.pid)
    return program


@pytest.mark.parametrize("how", ["timed", "untimed"])
def test_calls_go_on_through_attach_and_detach(tracer, how):
    program = blocked(tracer, how)
    for _ in range(4):
        tracer.attach(program).detach()
    assert program.finish() == b"ok\n"


@pytest.mark.sanitize
@pytest.mark.parametrize("how", ["timed", "untimed"])
def test_calls_that_began_untraced_end_traced(tracer, how):
    program = blocked(tracer, how)
    session = tracer.attach(program)
    assert program.finish() == b"ok\n"
    threads = session.finish().trace.counts["threads"]
    assert len(threads) > 15 and all(thread["instructions"] for thread in threads)


@pytest.mark.parametrize("how", ["timed", "untimed"])
def test_ignored_signals_interrupt_nothing(tracer, how):
    program = blocked(tracer, how)
    session = tracer.attach(program)
    program.send("ignored")
    program.expect("done")
    session.detach()
    assert program.finish() == b"ok\n"


def test_ignored_signals_do_not_put_off_a_timeout_for_ever(tracer):
    program = blocked(tracer, "timed")
    session = tracer.attach(program)
    program.send("pester")
    program.expect("done")
    session.detach()
    assert program.finish() == b"ok\n"


def test_a_restarted_sleep_is_not_recorded_as_another_call(tracer):
    program = tracer.spawn("sleep", "1000")
    wait_asleep(program.pid, CLOCK_NANOSLEEP)
    for _ in range(2):
        session = tracer.attach(program)
        wait_asleep(program.pid)
        calls = session.detach().trace.events("syscall")
        assert {call["number"] for call in calls} <= {CLOCK_NANOSLEEP, RESTART_SYSCALL}
    assert program.poll() is None


def unread(descriptor):
    return int.from_bytes(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)), "little")


@pytest.mark.parametrize("detach_first", [False, True], ids=["traced", "detached"])
@pytest.mark.parametrize("call", ["write", "writev", "send", "sendmsg", "recv"])
def test_a_half_done_transfer_returns_its_whole_count(tracer, call, detach_first):
    if call.startswith("write"):
        ours, theirs = os.pipe()
    else:
        ours, theirs = (end.detach() for end in socket.socketpair())
    program = tracer.spawn(target("long_transfer"), call, theirs, pass_fds=[theirs])
    program.expect("ready")
    with open(ours, "wb" if call == "recv" else "rb") as stream:
        if call == "recv":
            stream.write(PAYLOAD[:50000])
            stream.flush()
            wait_until(lambda: unread(theirs) == 0)
        else:
            wait_until(lambda: unread(ours))
        os.close(theirs)
        wait_asleep(program.pid)
        session = tracer.attach(program)
        if detach_first:
            session.detach()
        if call == "recv":
            stream.write(PAYLOAD[50000:])
        else:
            received = stream.read()
            assert len(received) == len(PAYLOAD), program.stderr
            assert received == PAYLOAD
    assert program.finish() == b"ok\n"
    if not detach_first:
        session.finish()
