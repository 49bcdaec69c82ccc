"""A thread that makes many system calls is stopped at none that will not wait."""

import os
import signal
from pathlib import Path

import pytest

from harness import symbols, target, tracers, wait_until, writes
from harness.process import dawdle, seizing_worker, without_randomisation

WRITE, OPENAT, COMPAT_GETTID = 1, 257, 224
QUICK_CALLS = target("quick_calls")


@pytest.mark.parametrize("options", [[], ["--trace-after-instrs", "1000G"], ["--allocations"]],
                         ids=["tracing", "skipping", "allocations"])
@pytest.mark.sanitize
def test_files_pipes_and_sockets_need_no_stop(tracer, options):
    scenario = "unstopped-flat" if "--allocations" in options else "unstopped"
    assert tracer.launch(QUICK_CALLS, scenario, options=options).stdout == b"ok\n"


def test_following_only_calls_needs_no_stop(tracer):
    run = tracer.using(mode="faults").launch(QUICK_CALLS, "unstopped", options=["--allocations"])
    assert run.stdout == b"ok\n"


def repeatable(tracer, scenario, options=()):
    return tracer.launch(QUICK_CALLS, scenario, options=options,
                         preexec_fn=without_randomisation).trace


def calls_of(trace):
    """Without the start-up, whose results hold the pid."""
    calls = [(event["number"], event.get("arguments", [])[:3], event.get("result"))
             for event in trace.events("syscall", "syscall_return")]
    return calls[next(i for i, call in enumerate(calls) if call[0] == OPENAT):]


def test_the_step_engine_gives_the_same_records_and_calls(tracer):
    translated, stepped = (repeatable(tracer.using(mode=mode), "few") for mode in ("exact", "step"))
    assert [row[1:] for row in translated.rows()] == [row[1:] for row in stepped.rows()]
    assert calls_of(translated) == calls_of(stepped)
    assert len(calls_of(stepped)) > 2000


def test_skipped_calls_count_as_instructions(tracer):
    total = repeatable(tracer, "many").counts["instructions"]
    end = repeatable(tracer, "many", ["--trace-after-instrs", total - 1000])
    assert total > 500000 and end.counts["instructions"] == 1000


def test_a_signal_finds_each_call_made_once_or_not_begun(tracer):
    run = tracer.launch(QUICK_CALLS, "signalled")
    _, file, count, verdict = run.stdout.split()
    events = run.trace.events("syscall", "syscall_return")
    results = [(after["kind"], after["result"]) for call, after in zip(events, events[1:])
               if call["number"] == WRITE and call.get("arguments", [0])[0] == hex(int(file))]
    assert verdict == b"ok" and results == [("syscall_return", 1)] * int(count)


def kill_worker(program, session):
    worker = seizing_worker(program, session)
    signal.pidfd_send_signal(worker, signal.SIGKILL)
    os.close(worker)
    session.finish(status=125, verify=False)


def detach(_, session):
    session.detach()


@pytest.mark.parametrize("end", [detach, kill_worker])
def test_a_call_that_waits_after_all_is_moved_to_the_programs_own_code(tracer, end):
    program = tracer.spawn(QUICK_CALLS, "fifo")
    program.expect("ready")
    session = tracer.attach(program)
    program.send()

    def opens_natively():
        call = Path(f"/proc/{program.pid}/syscall").read_text().split()
        return call[0] == str(OPENAT) and int(call[-1], 16) < symbols(QUICK_CALLS)["etext"]

    wait_until(opens_natively)
    end(program, session)
    (tracer.directory / "fifo").write_text("x")
    assert program.finish() == b"ok\n"


@pytest.mark.parametrize("end", [detach, kill_worker])
@pytest.mark.parametrize("rounds", [10, pytest.param(300, marks=pytest.mark.long)])
def test_the_tracer_goes_at_any_moment(tracer, end, rounds):
    program = tracer.spawn(QUICK_CALLS, "endless")
    for _ in range(rounds):
        session = tracer.attach(program)
        program.send()
        program.expect("hurrying")
        dawdle(0.02)
        end(program, session)
        session.trace.path.unlink()
        wait_until(lambda: not tracers(program.pid))
    assert program.finish() == b"ok\n"


def test_a_filter_that_a_sibling_installs_never_meets_our_calls(tracer):
    assert tracer.launch(QUICK_CALLS, "filter").stdout == b"ok\n"


def test_a_call_of_the_32_bit_abi_is_still_followed(tracer):
    trace = tracer.launch(QUICK_CALLS, "compat").trace
    marks = symbols(QUICK_CALLS)["marks"]
    assert trace.accesses(within=(marks, 160)) == writes(marks, range(20))
    assert sum(call["number"] == COMPAT_GETTID for call in trace.events("syscall")) == 20


def test_a_write_to_the_programs_own_code_is_still_seen(tracer):
    assert tracer.launch(QUICK_CALLS, "own-code").stdout == b"ok\n"
