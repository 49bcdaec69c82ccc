"""What string routines and the kernel touch on a program's behalf."""

import re

import pytest

from harness.heap import Subject, build, findings, trace, where
from harness.programs import SOURCES, needs_program

STRINGS, KERNEL = Subject("strings"), Subject("kernel_buffers")
ROUTINES = re.findall(r"\(uintptr_t\)(\w+)\(.*@\1 ", (SOURCES / STRINGS.source).read_text())
WITHOUT_AVX = "glibc.cpu.hwcaps=-AVX2,-AVX512VL,-AVX512BW,-AVX512F"


@pytest.fixture(params=["best", "sse", "static"])
def strings(request, scratch, monkeypatch):
    if request.param == "sse":
        monkeypatch.setenv("GLIBC_TUNABLES", WITHOUT_AVX)
    if request.param == "static":
        return build(scratch, "cc", STRINGS.source, "-static", "-fno-builtin")
    return STRINGS.program


def test_each_routine_reads_to_its_end_and_no_further(tracer, strings):
    assert findings(trace(tracer, strings, "whole")) == []
    assert findings(trace(tracer, strings, "early_stops")) == []
    found = findings(trace(tracer, strings, "unterminated"))
    assert len(ROUTINES) > 25
    assert {STRINGS.lines(each)[0]: (each["size"], each["block"]["size"]) for each in found} == {
        STRINGS.line(name): (4 * 42, 4 * 41) if name[0] == "w" else (42, 41) for name in ROUTINES}


@pytest.mark.sanitize
def test_a_long_string(tracer):
    (found,) = findings(trace(tracer, STRINGS.program, "long_unterminated"))
    assert (found["size"], STRINGS.lines(found)[0]) == (20002, STRINGS.line("long"))


def test_both_engines_measure_alike(tracer, scratch):
    program = build(scratch, "cc", STRINGS.source, "-static", "-fno-builtin")
    translated, stepped = ([
        (event["size"], event["second_size"], event["pc"]) for event in
        trace(tracer.using(mode=mode), program, "unterminated").trace.events("string_read")]
        for mode in ("exact", "step"))
    assert translated == stepped and len(stepped) >= len(ROUTINES)


def test_measuring_a_string_brings_no_fault_of_its_own(tracer):
    native = tracer.native(STRINGS.program, "into_closed_page")
    assert native.count(b"fault") == 1
    assert trace(tracer, STRINGS.program, "into_closed_page").stdout == native


@needs_program("musl-gcc")
def test_strings_of_musl(tracer, scratch):
    program = build(scratch, "musl-gcc", "heap_misuse.c", "-static")
    assert findings(trace(tracer, program, "short_strings")) == []
    assert trace(tracer, program, "short_strings").trace.events("string_read")


@pytest.mark.sanitize
def test_buffers_of_system_calls(tracer):
    assert findings(trace(tracer, KERNEL.program, "fitting")) == []
    found = findings(trace(tracer, KERNEL.program, "too_short"))
    assert [(KERNEL.lines(each)[0], each["access"], each["size"] - each["block"]["size"])
            for each in found] == [
        (KERNEL.line(name), "read" if name.startswith(("write", "send")) else "write", 1)
        for name in ("read", "readv", "recvmsg", "write", "writev", "sendmsg", "fstat")]
    assert (found[1]["syscall"], found[1]["argument"]) == ("readv", 2)


def test_a_freed_path(tracer):
    (found,) = findings(trace(tracer, KERNEL.program, "freed_path"))
    assert (found["kind"], where(found), found["size"]) == (
        "use-after-free", ("inside", 20, 41), 21)


def test_calls_that_make_no_stop(tracer):
    (found,) = findings(trace(tracer, KERNEL.program, "many_calls"))
    assert (found["count"], KERNEL.lines(found)[0]) == (1000, KERNEL.line("many_calls"))
    run = tracer.launch(KERNEL.program, "many_calls", options=["--watch", "watched"])
    assert [event["size"] for event in run.trace.events("kernel_access")] == [5] * 3000


@pytest.mark.parametrize("direction, expected", [
    ("w", [("write", 4, 7)]), ("rw", [("write", 4, 7), ("read", 0, 3)])])
def test_the_kernel_hits_a_watch(tracer, direction, expected):
    said = tracer.client("-q", "--mode", "exact", "--watch", f"watched:{direction}", "--",
                         KERNEL.program, "refill").finish().decode()
    start = int(re.search(r"^0x\w+", said, re.MULTILINE)[0], 16)
    hits = re.findall(r"(read|write) +(0x\w+) +(\d+) .*by the kernel", said)
    assert [(kind, int(address, 16) - start, int(size)) for kind, address, size in hits] == expected
