"""An allocator's own work, other allocators, and offload."""

import signal
import subprocess

import pytest

from harness.heap import Subject, both_flavours, build, findings, trace, where
from harness.programs import needs_program

ALLOCATORS, GPU, REGIONS = Subject("allocators"), Subject("gpu"), Subject("target_regions")
SEGV = 128 + signal.SIGSEGV


@both_flavours
def test_its_own_work_is_no_error_and_no_free(tracer):
    run = trace(tracer, ALLOCATORS.program, "own_work")
    result = run.trace.json("heap")
    assert 220 <= result["frees"] <= result["allocations"] - 20 and "warning" not in run.stderr


def test_a_split_block(tracer):
    stale, overrun = findings(trace(tracer, ALLOCATORS.program, "split"))
    assert (stale["kind"], where(stale)) == ("use-after-free", ("inside", 2500, 3000))
    assert ALLOCATORS.lines(stale["block"]["freed"])[0] == ALLOCATORS.line("large_free")
    assert (overrun["kind"], where(overrun)) == ("out-of-bounds", ("after", 0, 1500))


def test_an_unknown_allocator_is_told_of(tracer):
    run = trace(tracer, ALLOCATORS.program, "own_arena")
    assert "--allocator" in run.stderr and "--allocator" in run.trace.report("heap").stderr


def named(prefix):
    return [f"-D{macro}={prefix}{name}" for macro, name in
            [("ALLOCATE", "calloc"), ("RESIZE", "realloc"), ("RELEASE", "free")]]


def prefixed_jemalloc(scratch):
    archive = subprocess.check_output(["cc", "-print-file-name=libjemalloc_pic.a"], text=True)
    names = "malloc calloc realloc free posix_memalign aligned_alloc memalign valloc " \
            "malloc_usable_size mallocx rallocx xallocx sallocx dallocx sdallocx".split()
    subprocess.run(["objcopy", *(f"--redefine-sym={name}=my_own_{name}" for name in names),
                    archive.strip(), scratch / "libown.a"], check=True)
    return [*named("my_own_"), "-DDUPLICATE=strdup", "-Wl,-u,my_own_calloc", scratch / "libown.a",
            "-Wl,--no-as-needed", "-lm"]


def ifunc_allocator(scratch):
    library = build(scratch, "cc", "debugging/ifunc_allocator.c", "-shared", "-fPIC",
                    "-fno-builtin")
    return ["-Wl,--no-as-needed", library.rename(scratch / "libchosen.so")]


@pytest.mark.parametrize("flags", [
    lambda _: [*named("mi_"), "-DDUPLICATE=mi_strdup", "-Wl,--no-as-needed", "-lmimalloc"],
    lambda _: [*named("scalable_"), "-DDUPLICATE=strdup", "-Wl,--no-as-needed", "-ltbbmalloc"],
    prefixed_jemalloc, ifunc_allocator], ids=["mimalloc", "tbb", "jemalloc", "ifunc"])
def test_other_allocators(tracer, scratch, flags):
    run = trace(tracer, build(scratch, "cc", "debugging/other_allocator.c", "-fno-builtin",
                              *flags(scratch)))
    (found,) = findings(run, "--uninitialised")
    assert (found["kind"], where(found)) == ("use-after-free", ("inside", 100, 333))
    sizes = [event["size"] for event in run.trace.events("allocate")]
    assert {len("a copy") + 1, *range(20, 1001, 20)} <= set(sizes)


def assert_launches(story):
    assert [(launch["kernel"], GPU.lines(launch)[1]) for launch in story["launches"]] == [
        ("sum_columns", GPU.line("second_launch")), ("scale_rows", GPU.line("first_launch"))]


@pytest.mark.sanitize
@both_flavours
@pytest.mark.parametrize("flag", ["-DCUDA", "-DHIP"])
def test_the_host_touches_device_memory(tracer, scratch, flag):
    run = trace(tracer, build(scratch, "cc", GPU.source, flag), "host_access", status=SEGV)
    (found,) = findings(run)
    copy, weights = run.stdout.decode().split()
    assert (found["cause"], where(found)) == ("device-memory", ("inside", 40, 4000))
    assert (found["block"]["address"], found["block"]["device"]["host_address"]) == (copy, weights)
    assert "device's copy of weights" in run.stderr
    assert_launches(found)


@both_flavours
def test_a_runtime_reports_a_fault(tracer):
    run = trace(tracer, GPU.program, "kernel_fault")
    (found,) = findings(run)
    assert (found["kind"], found["error"]) == ("device-fault", 700) and "device fault" in run.stderr
    assert GPU.line("synchronize") in GPU.lines(found)
    assert_launches(found)
    printed = hex(int(run.stdout.split()[0], 16) + 4000 + 20000)
    (asked,) = run.trace.json("address", printed)["processes"]
    assert where(asked) == ("after", 20000, 4000)
    assert GPU.line("allocate") in GPU.lines(asked["block"]["allocated"])
    assert_launches(asked)


def test_a_runtime_aborts(tracer):
    (found,) = findings(trace(tracer, GPU.program, "runtime_abort", status=128 + signal.SIGABRT))
    assert_launches(found)


@pytest.fixture(scope="module")
def regions(tmp_path_factory):
    root = subprocess.check_output(["clang", "-print-resource-dir"], text=True).split("/clang/")[0]
    return build(tmp_path_factory.mktemp("regions"), "clang", REGIONS.source, "-O0", "-fopenmp",
                 "-fopenmp-targets=x86_64-pc-linux-gnu", f"-Wl,-rpath,{root}")


@pytest.fixture
def offload(tracer, regions, monkeypatch):
    monkeypatch.setenv("OMP_TARGET_OFFLOAD", "mandatory")
    return lambda scenario, **expected: trace(tracer, regions, scenario, **expected)


@needs_program("clang")
class TestOpenMP:
    def test_correct_regions_are_clean(self, offload):
        assert findings(offload("correct")) == []

    def test_overrun_of_a_section(self, offload):
        run = offload("overrun")
        (found,) = findings(run)
        assert (found["kind"], where(found)) == ("out-of-bounds", ("after", 24, 800))
        assert found["block"]["device"]["host_address"] == run.stdout.split()[0].decode()
        assert REGIONS.lines(found["launches"][0])[0] == REGIONS.line("overrun")

    def test_stale_pointer(self, offload):
        run = offload("stale", status=SEGV)
        (found,) = findings(run)
        device = found["block"]["device"]
        assert device["host_address"] == run.stdout.split()[0].decode()
        assert device["expression"].startswith("field[")
        assert REGIONS.lines(device["unmapped"])[0] == REGIONS.line("unmap")
        assert REGIONS.lines(device["host_allocated"])[0] == REGIONS.line("field")
        assert found["launches"][0]["kernel"].endswith(f"stale_l{REGIONS.line('stale')}")

    def test_host_access(self, offload):
        (found,) = findings(offload("host_access"))
        assert (found["kind"], where(found)) == ("host-access", ("inside", 40, 800))
