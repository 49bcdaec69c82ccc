"""--allocations and trace-report heap: every misuse is found, and nothing else."""

import ctypes.util
import itertools
import re
import subprocess

import pytest

from harness import target
from harness.heap import (ALLOCATIONS, both_flavours, build, findings, line, lines, memcheck,
                          trace, where)
from harness.programs import needs_program
from harness.tiers import long

MISUSE = target("heap_misuse")
CONTAINERS = "languages/containers.cc"


@pytest.fixture(scope="module")
def containers(tmp_path_factory):
    return build(tmp_path_factory.mktemp("containers"), "g++", CONTAINERS)


@pytest.fixture(scope="module")
def static_misuse(tmp_path_factory):
    return build(tmp_path_factory.mktemp("static"), "cc", "heap_misuse.c", "-static")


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


def test_underrun(tracer):
    (found,) = findings(trace(tracer, MISUSE, "underrun"))
    assert (found["kind"], where(found)) == ("out-of-bounds", ("before", 4, 200))
    assert (lines(found)[1], lines(found["block"]["allocated"])[1]) == (
        line("underrun"), line("underrun_make"))


def test_spare_bytes_may_be_used_once_asked_for(tracer):
    run = trace(tracer, MISUSE, "spare_bytes")
    (found,) = findings(run)
    assert where(found) == ("after", 0, int(run.stdout.split()[1]))
    assert lines(found)[1] == line("past_spare")


def test_program_that_replaces_and_inlines_new(tracer, scratch):
    assert_clean(trace(tracer, build(scratch, "g++", "languages/own_new.cc")), 200)


def memcheck_errors(*command):
    """Each error's relation, distance and size, and the lines of each of its stacks."""
    said = memcheck("-q", *command)
    for error in re.split(r"\n==\d+== \n", said):
        if place := re.search(r"is ([\d,]+) bytes (\w+) a block of size ([\d,]+)", error):
            distance, relation, size = (each.replace(",", "") for each in place.groups())
            yield (relation, int(distance), int(size)), [
                [int(number) for number in re.findall(r"heap_misuse.c:(\d+)", stack)][:2]
                for stack in re.split(r"Address 0x|Block was alloc'd", error)]


@needs_program("valgrind")
@pytest.mark.parametrize("scenario, count", [
    # Valgrind has a memcpy of its own, whose accesses would differ in the third.
    ("silent", 2), long("underrun", 1), ("double_free", 1), long("free_inside", 1),
    ("freed_crash", 1)])
def test_agrees_with_memcheck(tracer, scenario, count):
    ours = [(where(each), [lines(story)[:2] for story in (
        each, each["block"].get("freed"), each["block"]["allocated"]) if story])
        for each in findings(trace(tracer, MISUSE, scenario, status=None))[:count]]
    theirs = [error for error, _ in itertools.groupby(memcheck_errors(MISUSE, scenario))]
    assert len(ours) == count and ours == theirs[:count]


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


@pytest.mark.parametrize("library", ["jemalloc", long("tcmalloc_minimal")])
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
    assert (f"heap from make (heap_misuse.c:{line('make')}) via silent "
            f"(heap_misuse.c:{line('silent_text')})") in [row["name"] for row in objects]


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
