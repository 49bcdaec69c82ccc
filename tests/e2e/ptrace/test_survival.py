"""A self-checking target outlives any number of attaches, detaches and deaths of its tracer."""

import contextlib
import mmap
import os
import signal
from pathlib import Path

import pytest

from harness import (both_engines, proc_status, stopped_tracer, symbols, target, thread_states,
                     tracers, wait_asleep, wait_until)
from harness.process import dawdle, seizing_worker
from harness.tiers import long

POLL, RT_SIGPROCMASK = 7, 14


def rounds(short, long):
    return pytest.mark.parametrize("rounds", [short, pytest.param(long, marks=pytest.mark.long)])


def survivor(tracer, *arguments):
    program = tracer.spawn(target("survivor"), *arguments)
    program.expect("alive")
    return program


def assert_alive(program, may_see_eintr=False):
    program.send()
    interruptions, = program.expect("alive")
    assert interruptions == 0 or may_see_eintr


def footprint(pid):
    proc = Path(f"/proc/{pid}")
    status = proc_status(pid)
    return {
        "maps": (proc / "maps").read_text().splitlines(),
        "descriptors": {path.name: os.readlink(path) for path in (proc / "fd").iterdir()},
        "limits": (proc / "limits").read_text(),
        "personality": (proc / "personality").read_text(),
        **{field: status[field] for field in (
            "SigBlk", "SigIgn", "SigCgt", "SigPnd", "ShdPnd", "Threads", "TracerPid", "Seccomp",
            "NoNewPrivs", "Cpus_allowed")},
    }


@both_engines
@pytest.mark.sanitize
def test_a_clean_detach_leaves_nothing_behind(tracer):
    program = tracer.spawn(target("blocked_calls"), "untimed")
    program.expect("ready")
    program.send("ignored")
    program.expect("done")
    wait_asleep(program.pid)
    before = footprint(program.pid)
    session = tracer.attach(program)
    program.send("begin")
    program.expect("done")
    session.detach()
    wait_asleep(program.pid)
    assert footprint(program.pid) == before
    assert program.finish() == b"ok\n"


@both_engines
@pytest.mark.sanitize
def test_every_register_survives_traced_code(tracer):
    program = survivor(tracer, "native-pcs")
    session = tracer.attach(program)
    for _ in range(2):
        assert_alive(program)
    scratch = symbols(target("survivor"))["canary_scratch"]
    assert session.detach(lossless=False).trace.rows("--address", f"{scratch:#x}+8", "--limit", 1)
    assert program.finish() == b"ok\n"


@both_engines
@rounds(25, 1000)
def test_attach_and_detach_at_random_moments(tracer, rounds):
    program = survivor(tracer, "native-pcs")
    for _ in range(rounds):
        session = tracer.attach(program)
        dawdle(0.03)
        # A thread that is attached to in its long wait is taken only after that.
        session.detach(lossless=False).trace.path.unlink()
        assert not tracers(program.pid)
        assert_alive(program)
    assert program.finish() == b"ok\n"


def kill_in_mid_trace(tracer, program, victim, number, phase):
    daemon = tracer.daemon()
    session = tracer.using(socket=daemon.socket).attach(program, wait=False)
    worker = seizing_worker(program, session)
    if phase != "attaching":
        session.wait_attached()
        assert_alive(program)
        dawdle(0.03)
    if phase == "detaching":
        session.client.signal(signal.SIGINT)
    dawdle(0.005)
    if victim == "worker":
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(worker, number)
    else:
        {"client": session.client, "server": daemon.process}[victim].signal(number)
    os.close(worker)
    if victim == "server":
        # A worker may outlive its server, and then ends with its client.
        session.client.signal(signal.SIGINT)
    session.client.wait()
    wait_until(lambda: not tracers(program.pid))
    # The only way to stop a thread in epoll_wait ends the call with EINTR. The worker hides that
    # at the stop, and no tracer can if it is killed between the two. Nor can it let a call begin
    # in less than two requests, and a death between those fails the call too.
    may_see_eintr = (victim, number) == ("worker", signal.SIGKILL)
    assert_alive(program, may_see_eintr)
    session.client.close()
    daemon.process.close()
    session.trace.path.unlink(missing_ok=True)


@rounds(9, 100)
@pytest.mark.parametrize("mode, victim, number", [
    ("exact", "client", signal.SIGKILL),
    ("exact", "server", signal.SIGKILL),
    ("exact", "worker", signal.SIGKILL),
    ("exact", "worker", signal.SIGTERM),
    long("step", "client", signal.SIGKILL),
    long("step", "server", signal.SIGKILL),
    ("step", "worker", signal.SIGTERM),
], ids=lambda value: getattr(value, "name", value))
def test_the_target_outlives_its_tracer(tracer, victim, number, rounds):
    program = survivor(tracer)
    for round in range(rounds // 3 if tracer.mode == "step" else rounds):
        phase = ("attaching", "tracing", "detaching")[round % 3]
        kill_in_mid_trace(tracer, program, victim, number, phase)
    session = tracer.attach(program)
    assert_alive(program)
    assert session.detach(lossless=False).trace.counts["instructions"] > 1000
    assert program.finish() == b"ok\n"


def test_a_call_that_waits_for_a_killed_worker_is_not_interrupted(tracer):
    with open(os.memfd_create("cue"), "r+b") as file:
        file.truncate(2)
        shared = mmap.mmap(file.fileno(), 2)
        program = tracer.spawn(target("call_on_cue"), file.fileno(), pass_fds=[file.fileno()])
    # Counting code spins for long without needing the worker.
    session = tracer.attach(program, ["--trace-after-instrs", "1000G"])

    def spin():
        program.send()
        wait_until(lambda: shared[0])

    for _ in range(2):
        spin()
        shared[1] = 1
        program.expect("done")
    spin()
    with stopped_tracer(program.pid) as worker:
        shared[1] = 1
        wait_until(lambda: thread_states(program.pid)[program.pid] == "t")
        os.kill(worker, signal.SIGKILL)
    program.expect("done")
    session.finish(status=125, verify=False)


@pytest.mark.parametrize("arguments", [[], ["hurried"]], ids=["stopped", "direct"])
def test_a_signal_that_waits_for_a_killed_worker_finds_the_programs_own_state(tracer, arguments):
    program = tracer.spawn(target("canary_calls"), *arguments)
    program.expect("ready")
    session = tracer.attach(program)

    def waiting_call():
        state = thread_states(program.pid)[program.pid]
        call = Path(f"/proc/{program.pid}/syscall").read_text().split()[0]
        return (state == "t" or call == str(POLL)) and call

    def strike_before_a_call():
        with stopped_tracer(program.pid) as worker:
            # The program itself makes neither call in its loop, and does not block this signal.
            call = wait_until(waiting_call)
            is_masked = int(proc_status(program.pid)["SigBlk"], 16) >> signal.SIGUSR1 - 1 & 1
            if not (is_masked if arguments else call == str(RT_SIGPROCMASK)):
                return False
            program.signal(signal.SIGUSR1)
            os.kill(worker, signal.SIGKILL)
            return True

    wait_until(strike_before_a_call)
    assert program.finish() == b"ok\n"
    session.finish(status=125, verify=False)


@pytest.mark.parametrize("options", [[], ["--trace-after-instrs", "1000G"]],
                         ids=["tracing", "skipping"])
def test_threads_leave_an_orphaned_cache_by_themselves(tracer, options):
    program = tracer.spawn(target("counted_loop"), "without", "end")
    session = tracer.attach(program, options)
    names = symbols(target("counted_loop"))
    worker = seizing_worker(program, session)
    wait_until(lambda: int(Path(f"/proc/{program.pid}/stat").read_text().split()[13]) > 5)
    signal.pidfd_send_signal(worker, signal.SIGKILL)
    os.close(worker)
    session.finish(status=125, verify=False).trace.report("check", status=1)

    def runs_natively():
        program.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, program.pid, os.WSTOPPED)
        # A thread tells its parent that it has stopped just before it leaves the CPU.
        fields = wait_until(lambda: Path(f"/proc/{program.pid}/syscall").read_text().split()[1:])
        program.signal(signal.SIGCONT)
        return names["lap"] <= int(fields[-1], 16) < names["end"]

    wait_until(runs_natively)
