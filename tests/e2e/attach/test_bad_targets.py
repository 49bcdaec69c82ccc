"""What cannot be traced gets one line with the cause and the remedy, and runs on."""

from pathlib import Path

import pytest

from harness import needs_program, proc_status, target, thread_states, tracers, wait_until
from harness.service import ERROR, Service, obedient, obey, refused, secret_writes


def test_no_such_process(tracer):
    pid = int(Path("/proc/sys/kernel/pid_max").read_text())
    assert f"no such process: {pid}; `trace-attach --list`" in refused(tracer, pid)


def test_a_kernel_thread(tracer):
    if proc_status(2).get("Name") != "kthreadd":
        pytest.skip("no kernel thread is visible in this pid namespace")
    assert "is a kernel thread" in refused(tracer, 2)


def test_a_zombie(tracer):
    program = obedient(tracer)
    program.finish()
    assert "is a zombie" in refused(tracer, program)


def test_a_thread_that_is_no_process(tracer):
    program = obedient(tracer, "threads 1")
    tid = max(set(thread_states(program.pid)) - {program.pid})
    assert f"{tid} is a thread of process {program.pid}" in refused(tracer, tid)


def test_a_32_bit_program(tracer):
    try:
        program = tracer.spawn(target("compat_pause"))
    except OSError:
        pytest.skip("this kernel runs no 32-bit programs")
    wait_until(lambda: thread_states(program.pid)[program.pid] == "S")
    assert "32-bit" in refused(tracer, program)
    assert program.poll() is None


@needs_program("strace")
def test_a_process_under_another_tracer(tracer):
    program = obedient(tracer)
    other = tracer.spawn("strace", "-o", "/dev/null", "-p", program.pid)
    wait_until(lambda: tracers(program.pid))
    assert f"already traced by strace (pid {other.pid})" in refused(tracer, program)
    obey(program)


def test_a_second_trace_leaves_the_first_whole(tracer):
    program = obedient(tracer)
    first = tracer.attach(program)
    assert "already traced by tracerd" in refused(tracer, program)
    obey(program)
    assert secret_writes(first.detach().trace) == 1


def test_the_client_itself(tracer):
    client = tracer.spawn("sh", "-c", 'exec "$0" -o /dev/null $$', tracer.programs.attach)
    client.finish(125)
    assert "client itself" in client.stderr


def test_not_even_root_traces_the_daemon(tracer):
    service = Service(tracer)
    other, own = service.connect().greet(), service.connect(0).greet()
    assert "part of tracerd" in own.trace(own.worker).until(ERROR)["message"]
    for pid in (service.process.pid, other.worker):
        assert "part of tracerd" in refused(service.root, pid)
