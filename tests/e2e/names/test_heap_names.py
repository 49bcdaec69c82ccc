"""Heap blocks, fields and stack variables have their names in the source.

Each program says how many writes it has made to what.
"""

import subprocess

import pytest

from harness import both_engines, needs_program, target
from harness.analyses import location, named
from harness.naming import (NAMING, account_in, attached_between_checkpoints, both_compilers,
                            compiled, writes_by_name)
from harness.tiers import long, sanitized


@pytest.mark.sanitize
@both_compilers
@pytest.mark.parametrize("source, flags", [
    ("arrays.c", []), ("arrays.c", ["-O0", "-no-pie", "-fno-pie", "-gdwarf-4"]),
    long("arrays.c", ["-static"]), long("arrays.c", ["-gsplit-dwarf"]), ("containers.cc", []),
], ids=lambda value: "".join(value))
def test_blocks_from_before_the_attach(tracer, compiler, source, flags):
    program = tracer.spawn(compiled(tracer, compiler, source, *flags))
    trace, account = attached_between_checkpoints(tracer, program)
    assert writes_by_name(trace, account) == account


def test_fortran_arrays_behind_descriptors(tracer):
    program = tracer.spawn(compiled(tracer, "gfortran", "allocatables.f90", "-fno-tree-vectorize"))
    trace, account = attached_between_checkpoints(tracer, program)
    assert writes_by_name(trace, account) == account


@needs_program("rustc")
def test_rust_arrays_in_vec_and_box(tracer):
    path = tracer.directory / "program"
    subprocess.run(["rustc", "-O", "-g", NAMING / "boxes.rs", "-o", path], check=True)
    trace, account = attached_between_checkpoints(tracer, tracer.spawn(path))
    assert writes_by_name(trace, account) == account


def test_every_analysis_has_the_fields(tracer):
    program = tracer.spawn(compiled(tracer, "gcc", "arrays.c"))
    trace, account = attached_between_checkpoints(tracer, program)
    flux = account["fields", "grid.cells[].flux"]
    numa = trace.json("numa", "--top", 0)
    assert named(numa["fields"], "grid.cells[].flux")["accesses"] == flux
    assert named(numa["objects"], "grid.cells[]")["accesses"] == account["objects", "grid.cells[]"]
    # The first to touch each line of the array, whose elements have 24 bytes.
    misses = named(trace.json("cache", "--top", 0)["fields"], "grid.cells[].flux")["misses"]["L1D"]
    assert abs(misses - flux * 24 / 64) <= 2
    assert len(trace.rows("--kind", "write", "--object", "grid.cells[].flux")) == flux
    writes = trace.rows("--kind", "write", "--object", "pressure")
    assert len(writes) == account["objects", "pressure[]"]
    assert "grid.cells[].flux" in trace.report("hot", "--by", "field").stdout


@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_another_allocators_large_blocks_have_inferred_bounds(tracer, library):
    program = tracer.spawn(compiled(tracer, "gcc", "arrays.c"), env={"LD_PRELOAD": library})
    trace, account = attached_between_checkpoints(tracer, program)
    row = named(trace.json("hot", "--top", 0)["objects"], "pressure[] (bounds inferred)")
    assert row["inferred"] and row["writes"] == account["objects", "pressure[]"]


@both_engines
@pytest.mark.parametrize("scenario", ["replace", "dangling", "fork"])
def test_a_name_ends_with_its_block_and_passes_to_a_child(tracer, scenario):
    program = tracer.spawn(compiled(tracer, "gcc", "lives.c"), scenario)
    trace, account = attached_between_checkpoints(tracer, program, ["--follow"])
    assert writes_by_name(trace, account) == account


def test_a_trace_that_sees_no_frees_says_when_its_names_held(tracer):
    program = tracer.spawn(compiled(tracer, "gcc", "lives.c"), "plain")
    trace, account = attached_between_checkpoints(tracer, program, ["--trace-after-instrs", "1"])
    row = named(trace.json("hot", "--top", 0)["objects"], "kept[] (at the attach)")
    assert row["writes"] == account["objects", "kept[]"]


@pytest.mark.sanitize
@pytest.mark.parametrize("scenario", [["corrupt", 1], ["corrupt", 2], ["changing"]], ids=str)
def test_a_corrupt_or_changing_heap_keeps_its_sound_names(tracer, scenario):
    program = tracer.spawn(compiled(tracer, "gcc", "lives.c"), *scenario)
    trace, account = attached_between_checkpoints(tracer, program)
    assert writes_by_name(trace, account) == account


def test_large_blocks_of_a_program_without_dwarf_are_told_apart(tracer):
    program = tracer.spawn(compiled(tracer, "gcc", "arrays.c", "-s"))
    trace, account = attached_between_checkpoints(tracer, program)
    rows = [row for row in trace.json("hot", "--top", 0)["objects"] if row["kind"] == "heap"]
    assert {account["objects", name] for name in ("pressure[]", "aligned[]")} <= {
        row["writes"] for row in rows if row["name"] == f"heap block at {row['address']}"}


def test_a_heap_too_large_to_walk_while_held(tracer):
    program = tracer.spawn(target("large_heap"), 200000)
    program.send()
    program.readline()
    session = tracer.attach(program)
    program.send()
    program.readline()
    row = named(session.detach().trace.json("hot", "--top", 0)["objects"], "busy[]")
    assert row["known_from"] == "census" and 0 <= row["size"] - 4096 * 8 < 16


@pytest.mark.parametrize("compiler", [
    sanitized("gcc"), pytest.param("clang", marks=needs_program("clang"))])
def test_pointers_name_what_no_census_or_allocation_does(tracer, compiler):
    run = tracer.launch(compiled(tracer, compiler, "pointers.c"))
    account = account_in(iter(run.stdout.decode().splitlines()).__next__)
    assert writes_by_name(run.trace, account) == account
    copied = named(run.trace.json("hot", "--top", 0)["objects"], "struct buffer.bytes[]")
    assert copied["bytes"] >= 3000 and not copied["reads"]


@pytest.mark.sanitize
@both_compilers
def test_blocks_from_wrappers_have_their_variables_and_their_callers_lines(tracer, compiler):
    run = tracer.launch(compiled(tracer, compiler, "wrappers.c"), options=["--allocations"])
    account = account_in(iter(run.stdout.decode().splitlines()).__next__)
    report = run.trace.json("hot", "--top", 0)
    for (table, name), writes in account.items():
        if table == "fields":
            assert named(report[table], name)["writes"] == writes
            continue
        # One wrapper writes a byte itself.
        [row] = [row for row in report[table] if row["writes"] - writes in (0, 1)]
        line = location("naming/wrappers.c", name).removeprefix("naming/")
        assert row["name"].startswith(f"{name}[], heap from ")
        assert row["name"].endswith(f"main ({line})")
