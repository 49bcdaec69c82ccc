"""Bad frees: what is told of each kind, and when."""

import glob
import signal
from pathlib import Path

import pytest

from harness import target
from harness.heap import ALLOCATIONS, both_flavours, build, findings, line, lines, trace, where
from harness.process import wait_until

MISUSE = target("heap_misuse")
CONTAINERS = "languages/containers.cc"
OFFLOAD = "offload_blocks.c"
ABORTED = 128 + signal.SIGABRT


@pytest.mark.sanitize
@both_flavours
def test_double_free(tracer):
    run = trace(tracer, MISUSE, "double_free", status=ABORTED)
    found, crash = findings(run)
    assert (found["kind"], crash["kind"], where(found)) == (
        "double-free", "crash", ("inside", 0, 40))
    assert [lines(story)[1] for story in (
        found, found["block"]["freed"], found["block"]["allocated"])] == [
            line("double_second"), line("double_first"), line("double_make")]
    assert "double free: " + found["address"] in run.stderr


@both_flavours
def test_racing_frees(tracer):
    found = findings(trace(tracer, MISUSE, "racing_frees", status=None))[0]
    assert found["kind"] == "double-free" and found["tid"] != found["block"]["freed"]["tid"]
    assert where(found) == ("inside", 0, 48)
    assert [lines(story)[1] for story in (
        found, found["block"]["freed"], found["block"]["allocated"])] == [
            line("racing_free"), line("racing_free"), line("racing_make")]


@pytest.mark.parametrize("mode", ["faults"])
def test_invalid_frees(tracer):
    found = findings(trace(tracer, MISUSE, "free_inside", status=None))[0]
    assert (found["kind"], where(found), lines(found)[1]) == (
        "invalid-free", ("inside", 24, 100), line("free_inside"))
    found = findings(trace(tracer, MISUSE, "free_stack", status=None))[0]
    assert (found["kind"], "block" in found, lines(found)[1]) == (
        "invalid-free", False, line("free_stack"))


def test_wrong_kind(tracer, scratch):
    containers = build(scratch, "g++", CONTAINERS)
    found = findings(trace(tracer.using(mode="faults"), containers, "misuse"))
    assert [(each["kind"], each["block"]["family"], each["family"], each["block"]["size"],
             lines(each, CONTAINERS)[0]) for each in found] == [
        ("mismatched-free", "new[]", "malloc", 40, line("free_array", CONTAINERS)),
        ("mismatched-free", "new[]", "new", 12, line("delete_array", CONTAINERS))]
    assert lines(found[0]["block"]["allocated"], CONTAINERS) == [line("new_array", CONTAINERS)]


def test_openmp_has_kinds_of_its_own(tracer):
    run = trace(tracer.using(mode="faults"), target("omp_blocks"), "misuse")
    (found,) = findings(run)
    assert (found["kind"], found["block"]["family"], found["block"]["size"]) == (
        "mismatched-free", "omp_target_alloc", 72)
    assert lines(found, "omp_blocks.c") == [line("plain_free", "omp_blocks.c")]


def test_a_child_inherits_the_heap(tracer):
    run = trace(tracer.using(mode="faults"), MISUSE, "forked", options=[*ALLOCATIONS, "--follow"])
    found, crash = findings(run)
    assert (found["kind"], found["block"]["size"], lines(found)[1], found["pid"]) == (
        "double-free", 56, line("forked"), crash["pid"])


def offload_findings(tracer, program):
    return [(each["kind"], each["block"]["size"], each["block"]["family"], each["family"],
             lines(each["block"]["allocated"], OFFLOAD)[-1], lines(each, OFFLOAD)[-1])
            for each in findings(trace(tracer.using(mode="faults"), program))]


def test_each_offload_allocator_is_a_kind(tracer):
    kind = "llvm_omp_target_alloc_{}".format
    assert offload_findings(tracer, target("offload_blocks")) == [
        ("mismatched-free", size, kind(name), freed_as, line(name, OFFLOAD),
         line(f"{name}_free", OFFLOAD))
        for size, name, freed_as in [(100, "host", kind("shared")), (200, "shared", kind("device")),
                                     (300, "device", "malloc")]]


def test_offload_runtime_with_one_free_for_all_kinds(tracer, scratch):
    library = next(iter(glob.glob("/usr/lib/llvm-1[3-5]/lib/libomptarget.so")), None)
    if not library:
        pytest.skip("libomptarget of LLVM 13 to 15 is not installed")
    directory = Path(library).parent
    program = build(scratch, "cc", OFFLOAD, "-DWITH_LIBOMPTARGET", "-Wl,--no-as-needed", library,
                    directory / "libomp.so", f"-Wl,-rpath,{directory}")
    assert offload_findings(tracer, program) == [
        ("mismatched-free", 300, "omp_target_alloc", "malloc", line("device", OFFLOAD),
         line("device_free", OFFLOAD))]


@pytest.mark.parametrize("mode, scenario", [
    ("faults", "attached_in_company"), ("exact", "attached_in_company"), ("faults", "attached"),
    ("step", "attached"), ("sample", "attached"), ("watch", "attached")])
def test_told_before_the_abort_ends_the_target(tracer, mode, scenario):
    """The attach also knows the callers, and takes no offence at a block from before it."""
    program = tracer.spawn(MISUSE, scenario)
    program.expect("ready")
    session = tracer.attach(program, [*ALLOCATIONS, *["--watch=sink"] * (mode == "watch")])
    program.finish(-signal.SIGABRT)
    said = session.client.stderr
    assert (said.index("double free: ") < said.index(f"heap_misuse.c:{line('double_second')}")
            < said.index("crash: SIGABRT"))
    found, _ = findings(session.finish(engine="translate" if mode == "watch" else None))
    assert where(found) == ("inside", 0, 40)
    assert lines(found)[1:4] == [line("double_second"), line("after_attach"), line("attached")]


def test_told_while_the_target_computes(tracer):
    session = tracer.using(mode="faults").start(
        MISUSE, "unnoticed", options=["--allocator", "pool_get,size=3,out=4,pool_put,pointer=2"])
    wait_until(lambda: f"heap_misuse.c:{line('unnoticed')}" in session.client.stderr)
    assert "double free: " in session.client.stderr and session.client.poll() is None
