"""heap --uninitialised."""

import re

import pytest

from harness.heap import Subject, build, findings, memcheck, trace
from harness.programs import needs_program
from harness.tiers import long, sanitized

UNWRITTEN = Subject("unwritten")
USES = {"copied": "branch", "moved": "branch", "grown": "branch", "index": "address",
        "real": "branch", "string": "string", "write": "syscall", "argument": "syscall",
        "from_stack": "branch"}


@pytest.fixture(params=["cc -O0", "cc -O2", "clang -O2", "cc -O2 -static"])
def program(request, scratch):
    compiler, *flags = request.param.split()
    return build(scratch, compiler, UNWRITTEN.source, "-gdwarf-4", "-fno-builtin", *flags)


def place(lines):
    return next(number for number in lines if number != UNWRITTEN.line("branch"))


def test_each_use_is_found_and_nothing_else(tracer, program):
    assert findings(trace(tracer, program, "right"), "--uninitialised") == []
    run = trace(tracer, program, "wrong")
    found = findings(run, "--uninitialized")
    assert findings(run) == []
    # Two calls of one branch on bytes from one origin are one finding.
    assert {place(UNWRITTEN.lines(each)): each["use"] for each in found} == {
        UNWRITTEN.line(name): use for name, use in USES.items() if name != "moved"}
    assert found[0]["count"] == 2
    assert UNWRITTEN.lines(found[0]["origin"]["allocated"])[0] == UNWRITTEN.line("numbers")
    assert found[-1]["origin"]["stack"][-1]["function"] == "from_stack"


def test_an_argument_stays_unwritten_while_its_function_is_bound(tracer, scratch):
    source = scratch / "bound.c"
    source.write_text('#include <stdio.h>\nint main(void) { double never; printf("%g", never); }')
    found = findings(trace(tracer, build(scratch, "cc", source, "-O0", "-w", "-Wl,-z,lazy")),
                     "--uninitialised")
    assert found and {each["origin"]["stack"][-1]["function"] for each in found} == {"main"}


@needs_program("valgrind")
def test_memcheck_finds_the_same():
    errors = re.split(r"\n==\d+== \n", memcheck("-q", UNWRITTEN.program, "wrong"))
    assert {place(map(int, re.findall(r"unwritten.c:(\d+)", error)))
            for error in errors if "uninitialised" in error} == set(map(UNWRITTEN.line, USES))


@pytest.mark.sanitize
def test_writes_of_another_thread_without_a_lock(tracer):
    assert findings(trace(tracer, UNWRITTEN.program, "hand_over"), "--uninitialised") == []


@pytest.mark.parametrize("command", [
    ["/usr/bin/python3", "-S", "-c", "print(sorted(dir(str)), 2.5 ** 7)"],
    sanitized(["ls", "-l", "/usr"]),
    long(["perl", "-e", "print join ',', sort map { sprintf '%x', $_ } 1..500"]),
], ids=lambda command: command[0])
def test_real_programs_are_clean(tracer, command, monkeypatch):
    monkeypatch.setenv("PYTHONMALLOC", "malloc")
    assert findings(trace(tracer, *command), "--uninitialised") == []


@pytest.mark.parametrize("options", [[], ["--allocations", "--function", "took"]])
def test_a_trace_that_lacks_writes_is_refused(tracer, options):
    run = trace(tracer, UNWRITTEN.program, "right", options=options)
    assert "needs every write" in run.trace.report("heap", "--uninitialised", status=2).stderr
