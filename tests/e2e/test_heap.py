"""--allocations and trace-report heap: every misuse is found, and nothing else."""

import ctypes.util
import re
import signal
import subprocess

import pytest

from harness import SOURCES, target
from harness.heap import findings, line, lines, where
from harness.programs import needs_program

MISUSE = target("heap_misuse")
CONTAINERS = "languages/containers.cc"
ALLOCATIONS = ["--allocations"]
ABORTED = 128 + signal.SIGABRT
both_flavours = pytest.mark.parametrize("mode", ["faults", "exact"])


def build(directory, compiler, source, *flags):
    program = directory / "program"
    subprocess.run([compiler, "-g", "-O1", "-D_GNU_SOURCE", "-pthread", "-w", *flags,
                    "-fno-optimize-sibling-calls", SOURCES / source, "-o", program], check=True)
    return program


@pytest.fixture(scope="module")
def containers(tmp_path_factory):
    return build(tmp_path_factory.mktemp("containers"), "g++", CONTAINERS)


@pytest.fixture(scope="module")
def static_misuse(tmp_path_factory):
    return build(tmp_path_factory.mktemp("static"), "cc", "heap_misuse.c", "-static")


def trace(tracer, *command, status=0, options=ALLOCATIONS):
    return tracer.launch(*command, options=options, status=status)


def assert_clean(run, at_least):
    result = run.trace.json("heap", status=None)
    assert result["findings"] == [] and result["allocations"] >= at_least
    assert " free: " not in run.stderr


def assert_stated_blocks(run):
    stated = [(int(address, 16), int(size))
              for address, size in re.findall(r"block (\S+) (\d+)", run.stdout.decode())]
    sizes = {size for _, size in stated} | {1021}
    recorded = [(int(event["address"], 16), event["size"])
                for event in run.trace.events("allocate") if event["size"] in sizes]
    assert stated and [block for block in recorded if block in stated or block[1] == 1021] == stated


@pytest.mark.sanitize
@pytest.mark.parametrize("mode", ["faults", "exact", "sample"])
def test_every_form_is_recorded(tracer):
    run = trace(tracer, MISUSE, "every_form")
    assert_stated_blocks(run)
    assert_clean(run, 10)


@pytest.mark.parametrize("mode", ["exact", pytest.param("step", marks=pytest.mark.long)])
def test_static_program(tracer, static_misuse):
    run = trace(tracer, static_misuse, "every_form")
    assert_stated_blocks(run)
    assert_clean(run, 10)


@needs_program("musl-gcc")
def test_musl(tracer, scratch):
    program = build(scratch, "musl-gcc", "heap_misuse.c", "-static")
    run = trace(tracer, program, "every_form")
    assert_stated_blocks(run)
    assert_clean(run, 10)
    (found,) = findings(trace(tracer, program, "short_strings_overrun"))
    assert lines(found)[1] == line("one_byte")


def test_stripped_program_does_not_look_clean(tracer, static_misuse, scratch):
    subprocess.run(["strip", static_misuse, "-o", scratch / "stripped"], check=True)
    run = trace(tracer, scratch / "stripped", "silent")
    assert "no allocator was found" in run.stderr
    assert "was not checked" in run.trace.report("heap", status=2).stdout


def test_a_stretch_without_allocations_is_clean(tracer):
    program = tracer.spawn(MISUSE, "endless")
    program.expect("ready")
    assert_clean(tracer.attach(program, ALLOCATIONS).detach(), 0)


def test_static_program_whose_new_throws(tracer, scratch):
    assert_clean(trace(tracer, build(scratch, "g++", CONTAINERS, "-static")), 3000)


def test_mappings(tracer):
    run = trace(tracer.using(mode="faults"), MISUSE, "mappings")
    assert_stated_blocks(run)
    assert [event["size"] for event in run.trace.events("free") if event["size"]][-2:] == [
        3 * 4096, 90 * 4096]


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


@pytest.mark.parametrize("mode", ["faults"])
def test_invalid_frees(tracer):
    found = findings(trace(tracer, MISUSE, "free_inside", status=None))[0]
    assert (found["kind"], where(found), lines(found)[1]) == (
        "invalid-free", ("inside", 24, 100), line("free_inside"))
    found = findings(trace(tracer, MISUSE, "free_stack", status=None))[0]
    assert (found["kind"], "block" in found, lines(found)[1]) == (
        "invalid-free", False, line("free_stack"))


def test_wrong_kind(tracer, containers):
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


@pytest.mark.sanitize
def test_misuse_that_does_not_crash(tracer):
    found = findings(trace(tracer, MISUSE, "silent"))
    assert [(each["kind"], each["access"], where(each), each["count"]) for each in found[:2]] == [
        ("use-after-free", "read", ("inside", 20, 64), 3),
        ("out-of-bounds", "write", ("after", 0, 10), 1)]
    assert (found[2]["kind"], found[2]["block"]["size"], len(found)) == ("out-of-bounds", 6, 3)
    for each, name in zip(found, ("silent_read", "silent_overrun", "silent_copy")):
        assert line(name) in lines(each)
    assert lines(found[0]["block"]["freed"])[1] == line("silent_free")
    assert lines(found[1]["block"]["allocated"])[1] == line("silent_small")


@needs_program("valgrind")
def test_agrees_with_memcheck(tracer):
    said = subprocess.run(["valgrind", "-q", "--vex-guest-chase=no", MISUSE, "silent"],
                          capture_output=True, text=True)
    theirs = re.findall(r"Invalid (\w+) of size (\d+)\n.*?heap_misuse.c:(\d+)\).*?"
                        r"is (\d+) bytes (\w+) a block of size (\d+)", said.stderr, re.S)
    ours = [tuple(map(str, (each["access"], each["size"], lines(each)[0], each["distance"],
                            each["relation"], each["block"]["size"])))
            for each in findings(trace(tracer, MISUSE, "silent"))]
    # Valgrind has a memcpy of its own, with other accesses.
    assert len(theirs) >= 2 and ours[:2] == list(dict.fromkeys(theirs))[:2]


def test_reading_ahead_in_strings(tracer, static_misuse):
    for program in MISUSE, static_misuse:
        (found,) = findings(trace(tracer, program, "short_strings_overrun"))
        assert (where(found), lines(found)[1]) == (("after", 0, 5), line("one_byte"))
    (found,) = findings(trace(tracer, MISUSE, "freed_string"))
    assert (found["kind"], lines(found)[0]) == ("use-after-free", line("freed_string"))


@pytest.mark.sanitize
@both_flavours
def test_blocks_that_pass_between_threads(tracer):
    assert_clean(trace(tracer, MISUSE, "hand_over"), 36000)


@pytest.mark.parametrize("library", ["jemalloc", "tcmalloc_minimal"])
def test_other_mallocs(tracer, containers, library):
    name = ctypes.util.find_library(library) or pytest.skip(f"lib{library} is not installed")
    preload = ["env", f"LD_PRELOAD={name}"]
    assert_stated_blocks(trace(tracer, *preload, MISUSE, "every_form"))
    assert_clean(trace(tracer, *preload, containers), 3000)
    found = findings(trace(tracer, *preload, MISUSE, "silent"))
    assert where(found[0]) == ("inside", 20, 64)


def test_peak_and_leaks(tracer):
    result = trace(tracer.using(mode="faults"), MISUSE, "peak").trace.json("heap")
    assert result["peak"]["bytes"] == 307000
    assert [(row["bytes"], row["blocks"], lines(row)[1]) for row in result["peak"]["stacks"]] == [
        (300000, 10, line("peak")), (7000, 1, line("leak"))]
    assert [(row["bytes"], lines(row)[1]) for row in result["live"]["stacks"]] == [
        (7000, line("leak"))]


def test_hot_names_blocks_by_their_site(tracer):
    objects = trace(tracer, MISUSE, "silent").trace.json("hot", "--top", 0)["objects"]
    assert f"heap from make (heap_misuse.c:{line('make')})" in [row["name"] for row in objects]


@pytest.mark.parametrize("mode", ["faults", "exact", "step"])
def test_attach_knows_the_callers_and_not_the_old_blocks(tracer):
    program = tracer.spawn(MISUSE, "attached")
    program.expect("ready")
    session = tracer.attach(program, ALLOCATIONS)
    program.finish(-signal.SIGABRT)
    found, _ = findings(session.finish())
    assert lines(found)[1:4] == [line("double_second"), line("after_attach"), line("attached")]


def test_a_child_inherits_the_heap(tracer):
    run = trace(tracer.using(mode="faults"), MISUSE, "forked", options=[*ALLOCATIONS, "--follow"])
    found, crash = findings(run)
    assert (found["kind"], found["block"]["size"], lines(found)[1], found["pid"]) == (
        "double-free", 56, line("forked"), crash["pid"])


def test_allocator_of_the_programs_own(tracer):
    options = ["--allocator", "pool_get, size=2*3, out=4, pool_put, pointer=2"]
    found = {each["kind"]: each
             for each in findings(trace(tracer, MISUSE, "pooled", options=options))}
    assert {kind: where(each) for kind, each in found.items()} == {
        "use-after-free": ("inside", 12, 24), "double-free": ("inside", 0, 24)}
    assert lines(found["double-free"])[1] == line("pool_again")
    assert lines(found["double-free"]["block"]["allocated"])[1] == line("pool_get")


@pytest.mark.parametrize("text, complaint", [
    ("get", "two functions"), ("get,size=7,put", "from 1 to 6"), ("a,b,count=1", "not size")])
def test_bad_allocator_option(tracer, text, complaint):
    client = tracer.client("--allocator", text, "--", "true")
    client.finish(2)
    assert complaint in client.stderr


def test_watch_goes_with_allocations(tracer):
    run = tracer.using(mode=None).launch(MISUSE, "silent", options=[*ALLOCATIONS, "--watch=sink"])
    assert len(run.trace.rows("--kind", "write")) == 3
    assert_clean(run, 3)


def test_samples_go_with_allocations(tracer):
    program = tracer.spawn(MISUSE, "endless")
    program.expect("ready")
    session = tracer.using(mode="sample").attach(program, [*ALLOCATIONS, "--frequency=1000"])
    program.send()
    program.expect("turn")
    program.expect("turn")
    assert "sink" in [row["name"] for row in session.detach().trace.json("hot")["objects"]]


def test_real_programs_are_clean(tracer, scratch):
    words = scratch / "words"
    words.write_text("".join(f"{i * 7919 % 1009} line\n" for i in range(2000)))
    assert findings(tracer.launch("sh", "-c", f"sort {words} | gzip | wc -c",
                                  options=[*ALLOCATIONS, "--follow"])) == []
    assert_clean(trace(tracer, "/usr/bin/python3", "-S", "-c", "print(sorted(dir(str)))"), 500)


@pytest.mark.parametrize("attached", [False, True])
def test_threaded_programs_are_clean(tracer, containers, attached, monkeypatch):
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    for path in containers, target("omp_blocks"):
        if attached:
            program = tracer.spawn(path)
            program.expect("ready")
            session = tracer.attach(program, ALLOCATIONS)
            program.send()
            program.finish()
        assert_clean(session.finish() if attached else trace(tracer, path), 300)
