"""A fault that goes to a handler, the flight recorder, and who wrote a bad pointer."""

import signal

import pytest

from harness.heap import ALLOCATIONS, Subject, build, findings, trace, where
from harness.programs import needs_program
from harness.tiers import sanitized

HANDLERS, CORRUPTION = Subject("handlers"), Subject("corruption")
SEGV = 128 + signal.SIGSEGV


@pytest.mark.parametrize("mode, options", [("faults", []), ("exact", ALLOCATIONS)])
@pytest.mark.parametrize("variant, status", [
    ("exit", 70), ("exit-stack", 70), ("raise", SEGV), ("raise-nodefer-stack", SEGV),
    ("return", SEGV), ("again", SEGV), ("abort", 128 + signal.SIGABRT),
    ("kill", 128 + signal.SIGKILL)])
def test_the_first_fault_is_explained(tracer, options, variant, status):
    run = trace(tracer, HANDLERS.program, "fault", variant, status=status, options=options)
    (found,) = findings(run)
    assert (found["signal"], found["cause"], found["handled"]) == (signal.SIGSEGV, "unmapped", True)
    assert HANDLERS.lines(found)[:2] == [HANDLERS.line("poke"), HANDLERS.line("fault")]
    assert run.stderr.count("crash: SIG") == 1
    assert not options or where(found) == ("inside", 100, 1 << 26)


@pytest.mark.parametrize("mode", ["faults", "exact"])
@pytest.mark.parametrize("arguments", [["survive"], ["fault", "jump"], ["fault", "jump-stack"]])
def test_a_survived_fault_is_no_crash(tracer, arguments):
    run = tracer.launch(HANDLERS.program, *arguments, status=3)
    assert "crash" not in run.stderr and findings(run) == []


@needs_program("gfortran")
def test_fortran_has_a_handler(tracer, scratch):
    (scratch / "null.f90").write_text("real, pointer, volatile :: p => null()\np = 1\nend\n")
    program = build(scratch, "gfortran", scratch / "null.f90")
    (found,) = findings(tracer.using(mode="faults").launch(program, status=SEGV))
    assert (found["cause"], found["stack"][0]["line"]) == ("null", 2)


def last_step(run):
    (found,) = findings(run)
    assert CORRUPTION.lines(found)[0] == CORRUPTION.line("use")
    (step,) = (step for step in found["provenance"]
               if step["address"] == run.stdout.split()[0].decode())
    return step


@pytest.mark.parametrize("variant", ["own", "thread", sanitized("kernel"), "handler"])
def test_who_wrote_the_bad_pointer(tracer, variant):
    run = trace(tracer, CORRUPTION.program, "crash", variant, status=None)
    write = last_step(run)["written"]
    if variant == "kernel":
        assert write["syscall"] == "read"
    else:
        assert CORRUPTION.lines(write)[0] == CORRUPTION.line("spoil")
    assert (write["tid"] != run.trace.counts["trace"]["pid"]) == (variant == "thread")


def test_the_way_of_a_pointer_through_unoptimised_code(tracer, scratch):
    program = build(scratch, "cc", CORRUPTION.source, "-O0")
    step = last_step(trace(tracer, program, "crash", "own", status=SEGV, options=[]))
    assert CORRUPTION.lines(step["written"])[0] == CORRUPTION.line("spoil")


def test_flight_recorder(tracer):
    run = trace(tracer, CORRUPTION.program, "crash", "long", status=SEGV,
                options=[*ALLOCATIONS, "--keep-last", "100k"])
    whole = trace(tracer, CORRUPTION.program, "crash", "long", status=SEGV)
    assert run.trace.counts["instructions"] < whole.trace.counts["instructions"] / 2
    assert len(run.trace.events("allocate")) < whole.trace.json("heap", status=1)["allocations"]
    assert f"spoil corruption.c:{CORRUPTION.line('spoil')}" in run.stderr
    assert "has dropped the records" in run.trace.report("heap", status=1).stderr
    step = last_step(run)
    done = tracer.native(tracer.programs.report, "address", step["address"], run.trace.path)
    assert b"16 bytes inside a live block of 24 bytes" in done
    assert f"corruption.c:{CORRUPTION.line('holder')}".encode() in done


@pytest.mark.sanitize
def test_flight_recorder_that_never_fills(tracer):
    kept, whole = (trace(tracer, CORRUPTION.program, "crash", status=SEGV, options=options)
                   for options in (["--keep-last", "1.5G"], []))
    assert len(kept.trace.rows("--function", "churn")) == len(
        whole.trace.rows("--function", "churn"))
    assert "dropped" not in kept.trace.report("counts").stderr


def test_address_of_a_variable(tracer):
    run = trace(tracer, CORRUPTION.program, "crash", status=SEGV, options=[])
    (element,) = run.trace.json("address", "counters[3]")["processes"]
    assert (element["object"], element["writes"], element["reads"]) == ("counters[3]", 1, 0)
    assert CORRUPTION.lines(element["last_write"])[0] == CORRUPTION.line("count")
    assert run.trace.json("address", "counters+32:8")["processes"][0]["writes"] == 0
    (pointer,) = run.trace.json("address", run.stdout.split()[0].decode().upper())["processes"]
    assert [access["access"] for access in pointer["accesses"]] == ["read", "write", "write"]
    for text, complaint in [("countres", "similar names: counters"), ("counters[8]", "0 to 7"),
                            ("holder->name", "through a pointer")]:
        assert complaint in run.trace.report("address", text, status=2).stderr
