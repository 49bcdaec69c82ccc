"""Programs that use the kernel's rarer features run as they do natively, traced or let go."""

import subprocess

import pytest

from harness import both_engines, needs_program, symbols, target, writes

PROGRAM = target("kernel_features")
MARKS = symbols(PROGRAM)["marks"]

four_modes = pytest.mark.parametrize("mode", ["exact", "step", "sample", "faults"])


def start(tracer, before, after, options=()):
    # Some kernels kill a thread that is preempted while it denies the key of its rseq area.
    program = tracer.spawn(PROGRAM, before, after, env={"GLIBC_TUNABLES": "glibc.pthread.rseq=0"})
    program.expect("ready")
    session = tracer.attach(program, options)
    program.send()
    program.expect("worked")
    return program, session


@both_engines
@pytest.mark.parametrize("before, after", [
    ("fault-server", "lazy-data"), ("uring", "-"), ("-", "uring"), ("-", "debug-child"),
])
def test_features_that_are_traced_exactly(tracer, before, after):
    program, session = start(tracer, before, after)
    assert session.detach().trace.accesses(within=(MARKS, 64)) == writes(MARKS, range(8))
    program.finish()


def test_code_that_userfaultfd_brings_in_is_traced(tracer):
    program, session = start(tracer, "fault-server", "lazy-code")
    accesses = session.detach().trace.accesses(within=(MARKS, 64))
    assert accesses == writes(MARKS, [0] * 8 + list(range(8)))
    program.finish()


@pytest.mark.parametrize("after, cause", [("no-clock", "time stamp"), ("deny-key", "key 0")])
def test_features_that_end_an_exact_trace(tracer, after, cause):
    program, session = start(tracer, "-", after)
    assert cause in session.given_up().stderr
    program.finish()


def test_a_job_without_a_clock_is_refused_and_can_be_stepped(tracer):
    program = tracer.spawn(PROGRAM, "no-clock", "-")
    program.expect("ready")
    assert "time stamp" in tracer.attach(program, wait=False).given_up(at_once=True).stderr
    session = tracer.using(mode="step").attach(program)
    program.send()
    program.expect("worked")
    assert session.detach().trace.accesses(within=(MARKS, 64)) == writes(MARKS, range(8))
    program.finish()


@four_modes
@pytest.mark.parametrize("options", [[], ["--follow"]], ids=["alone", "followed"])
@pytest.mark.parametrize("after", ["debugged-by-child", "crash-reporter"])
def test_a_job_is_let_go_for_its_own_debugger(tracer, after, options):
    program, session = start(tracer, "-", after, options)
    program.finish()
    run = session.finish()
    assert run.trace.counts["trace"]["end"] == "debugger" and "ptrace" in run.stderr


@four_modes
def test_a_followed_child_is_let_go_for_its_parent(tracer):
    program, session = start(tracer, "-", "debug-child", ["--follow"])
    assert "ptrace" in session.detach().stderr
    program.finish()


@needs_program("gcc")
@pytest.mark.parametrize("mode", ["exact", "sample", "faults"])
@pytest.mark.parametrize("leaks", [False, True])
def test_a_leak_checker_gives_its_own_verdict(tracer, scratch, leaks):
    source = "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 9; i++) %s; }"
    subprocess.run(["gcc", "-w", "-fsanitize=address", "-xc", "-", "-o", scratch / "checked"],
                   input=source % ("malloc(9)" if leaks else "free(malloc(9))"), text=True,
                   check=True)
    run = tracer.launch(scratch / "checked", status=int(leaks), env={})
    assert ("detected memory leaks" in run.stderr) == leaks
