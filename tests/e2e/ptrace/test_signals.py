"""Signals arrive as they do natively, and their handlers are traced."""

import signal

import pytest

from harness import both_engines, symbols, target, wait_asleep, writes

pytestmark = both_engines

HANDLERS = target("signal_handlers")


def assert_marks(trace, count):
    marks = symbols(HANDLERS)["marks"]
    assert trace.accesses(within=(marks, 8 * 64)) == writes(marks, range(count))


@pytest.mark.parametrize("scenario, marks, signals", [
    pytest.param("queued", 20, [signal.SIGRTMIN] * 20, marks=pytest.mark.sanitize),
    ("nested", 10, [signal.SIGUSR1] * 5),
    ("simultaneous", 3, [signal.SIGRTMIN + i for i in range(3)]),
    ("long-jump", 10, [signal.SIGUSR1] * 10),
    ("stack-overflow", 1, [signal.SIGSEGV]),
    ("alternate-stack", 3, [signal.SIGUSR1] * 3),
    ("one-shot", 1, [signal.SIGUSR1]),
    ("suspended", 2, [signal.SIGUSR1] * 2),
], ids=lambda value: value if isinstance(value, str) else "")
def test_handlers_run_and_are_traced(tracer, scenario, marks, signals):
    run = tracer.launch(HANDLERS, scenario)
    assert run.stdout.endswith(b"ok\n")
    assert_marks(run.trace, marks)
    assert [event["number"] for event in run.trace.events("signal")] == signals


def test_a_handler_sees_and_edits_a_native_context(tracer):
    assert_marks(tracer.launch(HANDLERS, "edited-context").trace, 30)


def test_a_fatal_signal_ends_the_target_and_leaves_a_whole_trace(tracer):
    trace = tracer.launch(HANDLERS, "fatal", status=128 + signal.SIGUSR2).trace
    assert_marks(trace, 1)
    assert [event["number"] for event in trace.events("signal")] == [signal.SIGUSR2]


def test_a_killed_target_leaves_a_whole_trace(tracer):
    program = tracer.spawn(HANDLERS, "alternate-stack")
    program.expect("ready")
    session = tracer.attach(program)
    program.send()
    program.expect("handling")
    program.signal(signal.SIGKILL)
    assert_marks(session.finish().trace, 1)
    program.finish(-signal.SIGKILL)


def test_handled_signals_still_interrupt_or_restart_calls(tracer):
    program = tracer.spawn(HANDLERS, "interrupted")
    session = None
    for _ in range(4):
        call, = program.expect("waiting")
        wait_asleep(program.pid, call)
        if not session:
            session = tracer.attach(program)
            wait_asleep(program.pid, call)
        program.signal(signal.SIGUSR1)
        program.expect("handled")
    assert program.finish() == b"ok\n"
    assert_marks(session.finish().trace, 4)


def test_detach_and_attach_inside_a_handler_on_an_alternate_stack(tracer):
    program = tracer.spawn(HANDLERS, "alternate-stack")
    program.expect("ready")
    session = tracer.attach(program)
    program.send()
    program.expect("handling")
    assert_marks(session.detach().trace, 1)
    program.send()
    program.expect("handling")
    session = tracer.attach(program)
    assert program.finish() == b"handling\nok\n"
    marks = symbols(HANDLERS)["marks"]
    assert session.finish().trace.accesses(within=(marks, 64)) == writes(marks, [2])


@pytest.mark.sanitize
def test_faults_show_their_native_pc_and_registers(tracer):
    run = tracer.launch(target("fault_context"))
    assert run.stdout == tracer.native(target("fault_context"))
    stated = [tuple(map(int, line.split()[1:])) for line in run.stdout.splitlines()]
    recorded = [(event["number"], int(event["pc"], 16), int(event["address"], 16))
                for event in run.trace.events("signal")]
    assert recorded == [fault for fault in stated for _ in range(2)]

    executed = [row.pc for row in run.trace.rows() if row.kind == "instr"]
    assert not {pc for _, pc, _ in stated} & set(executed)
    entries = [pc for name, pc in symbols(target("fault_context")).items()
               if name.startswith("enter_")]
    assert [executed.count(pc) for pc in entries] == [2] * len(stated)


@pytest.mark.parametrize("scenario",
                         ["handled", "blocked", "ignored", "pushed-flags", "self-stepping"])
def test_the_targets_own_use_of_traps_is_undisturbed(tracer, scenario):
    program = tracer.spawn(target("own_traps"), scenario)
    program.expect("before")
    session = tracer.attach(program)
    program.send()
    program.expect("during")
    session.detach()
    assert program.finish() == b"ok\n"
