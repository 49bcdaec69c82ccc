"""Code that changes, moves, goes away or has no file."""

import shutil
import signal
from pathlib import Path

import pytest

from harness import both_engines, symbols, target, writes
from harness.tiers import exact_and_long_step

PROGRAM = target("changing_code")


def assert_marks(trace, indices):
    marks = symbols(PROGRAM)["marks"]
    assert trace.accesses(within=(marks, 32)) == writes(marks, indices)


def instructions(trace):
    return [(int(record["pc"], 16), bytes.fromhex(record["bytes"]))
            for record in trace.records("--kind", "instr")]


@exact_and_long_step
@pytest.mark.parametrize("scenario", [
    pytest.param("writable", marks=pytest.mark.sanitize),
    pytest.param("reprotected", marks=pytest.mark.sanitize),
    "across-pages", "second-mapping", "second-mapping-private", "mapped-over", "moved-over",
    "poked", "poked-by-vector", "poked-from-outside",
    "file-written", "file-stored-to", "same-block",
])
def test_each_version_of_a_function_runs_and_is_recorded(tracer, scenario):
    trace = tracer.launch(PROGRAM, scenario).trace
    versions = [version for version in range(4) for _ in range(3)]
    assert_marks(trace, versions)
    code = [code for _, code in instructions(trace)]
    loads = [code[i - 1] for i in range(1, len(code))
             if code[i].startswith(bytes.fromhex("48890425")) and code[i + 1] == b"\xc3"
             and 0 <= int.from_bytes(code[i][4:], "little") - symbols(PROGRAM)["marks"] < 32]
    assert loads == [b"\xb8" + version.to_bytes(4, "little") for version in versions]


@both_engines
def test_a_loop_notices_a_patch_from_another_thread(tracer):
    run = tracer.launch(PROGRAM, "patched-while-running", lossless=False)
    assert run.stdout == b"ok\n"
    # The one patch may meet a step of the jump.
    assert run.trace.counts["lost"] <= (tracer.mode == "step")


@both_engines
def test_a_load_that_is_patched_as_it_runs_is_right_or_lost(tracer):
    trace = tracer.launch(PROGRAM, "patched-all-the-time", lossless=tracer.mode == "exact").trace
    indices, seen = symbols(PROGRAM)["indices"], symbols(PROGRAM)["seen"]
    loaded, unexplained = None, 0
    for row in trace.rows("--kind", "access", "--thread", "t1"):
        if row.kind == "read" and 0 <= row.address - indices < 8000:
            loaded = row.address - indices
        elif row.kind == "write" and 0 <= row.address - seen < 8000:
            assert loaded in (None, row.address - seen)
            unexplained += loaded is None
            loaded = None
    assert unexplained == trace.counts["lost"]
    assert trace.accesses(within=(seen + 7996, 4)) == [("write", seen + 7996, 4)]


@both_engines
def test_a_store_to_its_own_bytes_is_recorded_as_it_was(tracer):
    code = [code for _, code in instructions(tracer.launch(PROGRAM, "own-bytes").trace)]
    assert code[code.index(bytes.fromhex("c605f9ffffff90")) + 1] == b"\xc3"


@both_engines
def test_code_that_is_no_longer_executable_faults(tracer):
    assert_marks(tracer.launch(PROGRAM, "revoked", status=128 + signal.SIGSEGV).trace, [0, 0])


@pytest.mark.sanitize
def test_a_full_cache_loses_nothing(tracer):
    trace = tracer.launch(PROGRAM, "many-functions", options=["--cache-size", "128K"]).trace
    marks = symbols(PROGRAM)["marks"]
    rows = trace.touching(marks, 32)
    for thread in trace.counts["threads"]:
        addresses = [row.address for row in rows if row.tid == thread["tid"]]
        assert addresses == [marks + 8 * (call % 4) for call in range(8000)]


def own_vdso():
    line, = [line for line in Path("/proc/self/maps").read_text().splitlines() if "[vdso]" in line]
    start, end = (int(bound, 16) for bound in line.split()[0].split("-"))
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        return memory.read(end - start)


@both_engines
def test_vdso_instructions_carry_their_bytes(tracer):
    trace = tracer.launch(PROGRAM, "vdso").trace
    start, = [int(each["address"], 16) for each in trace.events("map") if each["path"] == "[vdso]"]
    vdso = own_vdso()
    inside = [(pc - start, code) for pc, code in instructions(trace) if 0 <= pc - start < len(vdso)]
    assert len(inside) > 20
    assert all(vdso[offset:].startswith(code) for offset, code in inside)


@both_engines
@pytest.mark.skipif("[vsyscall]" not in Path("/proc/self/maps").read_text(),
                    reason="the kernel has no vsyscall page")
def test_tracing_goes_on_after_a_vsyscall(tracer):
    """The kernel emulates the page, so its part of the work may be marked as a loss."""
    trace = tracer.launch(PROGRAM, "vsyscall", lossless=False).trace
    assert_marks(trace, range(4))
    assert trace.counts["lost"] <= 2


@both_engines
@pytest.mark.parametrize("replaced", [False, True], ids=["deleted", "replaced"])
def test_a_binary_that_is_gone_is_still_traced(tracer, replaced):
    copy = Path(shutil.copy(PROGRAM, tracer.directory))
    program = tracer.spawn(copy, "wait-then-mark")
    program.expect("ready")
    copy.unlink()
    if replaced:
        shutil.copy(target("hand_offs"), copy)
    session = tracer.attach(program)
    assert program.finish() == b"ok\n"
    assert_marks(session.finish().trace, range(4))


@both_engines
def test_a_library_that_takes_the_place_of_another(tracer):
    program = tracer.spawn(target("plugin_host"), target("plugin_first.so"),
                           target("plugin_other.so"))
    marks, = program.expect("ready")
    session = tracer.attach(program)
    program.send()
    first, other, again = (program.expect("ran") for _ in range(3))
    assert first == other != again
    program.finish()
    trace = session.finish().trace
    assert trace.accesses(within=(marks, 24)) == writes(marks, [1] * 100 + [2] * 100 + [1] * 100)
    for function, count in (("mark_first", 200), ("mark_other", 100)):
        assert sum(row.kind == "write" for row in trace.rows("--function", function)) == count
