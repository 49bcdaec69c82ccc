"""Targets that resist a code cache: restartable sequences, GS, seccomp and tight limits."""

from pathlib import Path

import pytest

from harness import Session, Trace, both_engines, symbols, target, writes

HOST = target("awkward_host")
COUNTERS = target("per_cpu_counters")


def trace_host(tracer, obstacle, when, options=(), **expected):
    """Traces the host's first piece of work, and lets it do the second after the detach."""
    program = tracer.spawn(HOST, obstacle, when)
    program.expect("ready")
    session = tracer.attach(program, options)
    program.send()
    program.expect("worked")
    run = session.detach(**expected)
    assert program.finish() == b"ok\n"
    marks = symbols(HOST)["marks"]
    assert run.trace.accesses(within=(marks, 64)) == writes(marks, range(8))
    return run.trace


def refuse_host(tracer, obstacle, when):
    """Returns what the client said."""
    program = tracer.spawn(HOST, obstacle, when)
    program.expect("ready")
    if when == "early":
        run = tracer.attach(program, wait=False).given_up(at_once=True)
        program.send()
        program.expect("worked")
    else:
        session = tracer.attach(program)
        program.send()
        program.expect("worked")
        run = session.given_up()
    assert "tracerd" not in Path(f"/proc/{program.pid}/maps").read_text()
    assert program.finish() == b"ok\n"
    return run.stderr


@both_engines
@pytest.mark.parametrize("when", ["early", "late"])
@pytest.mark.parametrize("obstacle, reason", [
    pytest.param("kill-on-mapping", "seccomp", marks=pytest.mark.sanitize),
    ("allow-list", "seccomp"),
    ("strict", "seccomp"),
    ("user-dispatch", "dispatch"),
    ("shadow-stack", "shadow stack"),
    ("gs-by-syscall", "GS"),
    ("gs-by-instruction", "GS"),
])
def test_what_exact_mode_names_as_an_obstacle_can_be_stepped(tracer, obstacle, reason, when):
    if tracer.mode == "step":
        trace_host(tracer, obstacle, when)
    else:
        assert reason in refuse_host(tracer, obstacle, when)


def test_a_filter_is_refused_only_if_it_cannot_be_read(tracer):
    assert "--trust-seccomp" in refuse_host(tracer, "container", "early")
    trace_host(tracer, "container", "late")


@pytest.mark.parametrize("obstacle", ["no-descriptors", "no-address-space"])
def test_a_limit_that_leaves_no_room_matters_only_at_the_attach(tracer, obstacle):
    refuse_host(tracer, obstacle, "early")
    trace_host(tracer, obstacle, "late")


@pytest.mark.parametrize("when", ["early", "late"])
@pytest.mark.parametrize("obstacle", [
    "no-new-executable-memory", "closed-descriptors", "pending-sigsys", "no-file-size"])
def test_hardening_that_leaves_room_for_the_translator(tracer, obstacle, when):
    trace_host(tracer, obstacle, when)


@pytest.mark.parametrize("when", ["early", "late"])
@pytest.mark.parametrize("obstacle", ["gs-by-syscall", "gs-by-instruction"])
def test_accesses_through_gs_have_their_full_address(tracer, obstacle, when):
    trace = trace_host(tracer.using(mode="step"), obstacle, when)
    segment = symbols(HOST)["segment"]
    reads = [access for access in trace.accesses(within=(segment, 32)) if access[0] == "read"]
    assert reads == [("read", segment + 8, 8), ("read", segment + 16, 8)]


def test_an_unused_gs_base_reads_as_zero(tracer):
    assert "GS" in refuse_host(tracer, "gs-unused", "late")
    trace = trace_host(tracer.using(mode="step"), "gs-unused", "late")
    segment = symbols(HOST)["segment"]
    assert trace.accesses(within=(segment, 8)) == [("write", segment, 8), ("read", segment, 8)]


def test_a_filter_that_the_user_vouches_for_gets_the_translator(tracer):
    trace_host(tracer, "container", "early", options=["--trust-seccomp"])


def test_a_command_launched_in_a_container_gets_the_translator(tracer):
    path = tracer.directory / "contained.trace"
    client = tracer.spawn(HOST, "contain", tracer.programs.attach, "-o", path, "--",
                          target("thread_lives"), "one-by-one", 3)
    run = Session(client, Trace(path, tracer.programs.report), "translate").finish()
    assert run.stdout == b"ok\n"


def run_sequences(tracer, *arguments, path=COUNTERS, **expected):
    program = tracer.spawn(path, *arguments)
    program.expect("ready")
    session = tracer.attach(program)
    program.send()
    entered, aborted = program.expect("sequences")
    program.finish()
    return session.finish(**expected).trace, entered, aborted


@pytest.mark.sanitize
@pytest.mark.parametrize("name", [
    "per_cpu_counters", "per_cpu_counters_by_pointer", "per_cpu_counters_by_stack"])
def test_restartable_sequences_stay_atomic_and_are_recorded(tracer, name):
    trace, entered, aborted = run_sequences(tracer, 4, 10000, path=target(name))
    rows = trace.touching(symbols(target(name))["counter"], 8)
    assert sum(row.kind == "write" for row in rows) == 4 * 10000 == entered - aborted
    kinds = [event["kind"] for event in trace.events("rseq_enter", "rseq_abort")]
    assert (kinds.count("rseq_enter"), kinds.count("rseq_abort")) == (entered, aborted)


def test_a_restartable_sequence_that_is_rewritten_runs_in_its_new_form(tracer):
    trace, entered, aborted = run_sequences(tracer, "rewritten")
    assert entered - aborted == 10 and len(trace.events("rseq_enter")) == entered


def test_a_fault_in_a_restartable_sequence_aborts_it(tracer):
    trace, entered, aborted = run_sequences(tracer)
    assert entered == aborted == len(trace.events("rseq_abort"))


@pytest.mark.parametrize("arguments", [(4, 50), ()], ids=["contended", "faulting"])
def test_step_marks_the_sequences_that_it_cannot_see(tracer, arguments):
    trace, entered, aborted = run_sequences(tracer.using(mode="step"), *arguments, lossless=False)
    rows = trace.touching(symbols(COUNTERS)["counter"], 8)
    assert sum(row.kind == "write" for row in rows) + trace.counts["lost"] >= entered - aborted
