"""Code has its names however the debug information was left, and in any language."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import both_engines, needs_program
from harness.analyses import location
from harness.naming import NAMING, compiled
from harness.tiers import long

THE_WRITE = location("naming/inlined.c", "the write").removeprefix("naming/")
CELLS = 100
TURNS = 20


def shell(tracer, command):
    subprocess.run(command, shell=True, cwd=tracer.directory, check=True)


def writes_by(trace, table, member):
    return {row[member]: row["writes"] for row in trace.json("hot", "--top", 0)[table]}


def launched(tracer, *command, **options):
    return tracer.launch(*command, stdin=subprocess.DEVNULL, **options).trace


def assert_has_all_names(trace):
    hot = trace.json("hot", "--top", 0)
    for table, member, name in (("functions", "function", "set_cell"),
                                ("lines", "location", THE_WRITE),
                                ("fields", "name", "table.cells[]")):
        assert {row[member]: row["writes"] for row in hot[table]}[name] == CELLS


SECTIONS = "-ffunction-sections -Wl,--gc-sections -pie -fPIE"
# With each, the compiler that ./run test takes.
LINKED = [
    ("gcc", "-gsplit-dwarf", "true"),
    ("clang", "-gsplit-dwarf -gdwarf-4 -gz", "true"),
    ("gcc", "-gsplit-dwarf -gdwarf-4", "dwp -e program && rm *.dwo"),
    ("clang", "-gsplit-dwarf -gdwarf-5", "llvm-dwp *.dwo -o program.dwp && rm *.dwo"),
    ("clang", "", "objcopy --compress-debug-sections=zstd program"),
    (None, "", "objcopy --compress-debug-sections=zlib-gnu program"),
    ("gcc", SECTIONS, "true"),
    (None, f"{SECTIONS} -gz -gdwarf-4", "true"),
]


@pytest.mark.parametrize("compiler, flags, afterwards", [
    pytest.param(compiler, flags, afterwards, marks=[
        needs_program(compiler), needs_program(afterwards.split()[0]),
        *[pytest.mark.long] * (compiler != usual),
        *[pytest.mark.sanitize] * afterwards.startswith("dwp")])
    for usual, flags, afterwards in LINKED for compiler in ("gcc", "clang")])
def test_debug_information_as_linkers_leave_it(tracer, compiler, flags, afterwards):
    program = compiled(tracer, compiler, "inlined.c", *flags.split())
    shell(tracer, afterwards)
    assert_has_all_names(launched(tracer, program))


def test_a_stale_split_unit_is_not_used(tracer, monkeypatch):
    monkeypatch.setenv("TRACERD_SYMBOL_CACHE", "0")
    trace = launched(tracer, compiled(tracer, "gcc", "inlined.c", "-gsplit-dwarf"))
    shell(tracer, f"gcc -c -g -gsplit-dwarf {NAMING}/generated.c && mv generated.dwo program*.dwo")
    assert writes_by(trace, "functions", "function")["set_all"] == CELLS
    assert ".dwo" in trace.report("hot").stderr


@pytest.mark.sanitize
def test_symbols_in_gnu_debugdata(tracer):
    program = compiled(tracer, "gcc", "inlined.c")
    shell(tracer, "objcopy --only-keep-debug program mini && strip -g mini && xz mini && "
                  "strip program && objcopy --add-section .gnu_debugdata=mini.xz program")
    trace = launched(tracer, program, options=["--function", "set_all"])
    assert writes_by(trace, "functions", "function") == {"set_all": CELLS}


def test_code_that_was_moved_to_anonymous_memory(tracer):
    path = compiled(tracer, "gcc", "inlined.c")
    assert_has_all_names(launched(tracer, path, "move"))
    program = tracer.spawn(path, "move")
    program.expect("ready")
    session = tracer.attach(program, ["--function", "set_all"])
    program.send()
    program.expect("done")
    assert_has_all_names(session.detach().trace)


@pytest.mark.sanitize
def test_generated_code_keeps_the_names_in_its_perf_map(tracer):
    run = tracer.launch(compiled(tracer, "gcc", "generated.c"))
    Path(run.stdout.decode().strip()).unlink()
    functions = writes_by(run.trace, "functions", "function")
    assert (functions["JS:*once app.js:1"], functions["long Twice.run()"]) == (1, 2)


@pytest.mark.parametrize("flags", [
    long([]), ["-gsplit-dwarf"], ["-Wl,--build-id=none"]], ids=str)
def test_a_trace_keeps_its_names_after_a_rebuild(tracer, flags):
    trace = launched(tracer, compiled(tracer, "gcc", "inlined.c", *flags))
    shell(tracer, "rm -f *.dwo")
    compiled(tracer, "gcc", "generated.c")
    assert_has_all_names(trace)
    assert not trace.report("hot").stderr


def test_the_kept_files_are_private_and_bounded(tracer, monkeypatch):
    kept = Path(os.environ["XDG_CACHE_HOME"], "tracerd")
    limit = 5 * compiled(tracer, "gcc", "inlined.c").stat().st_size // 2
    monkeypatch.setenv("TRACERD_SYMBOL_CACHE", f" {limit} ")
    for number in range(4):
        launched(tracer, compiled(tracer, "gcc", "inlined.c", f"-Wl,--build-id=0xabcdef0{number}"))
    assert "abcdef03" in os.listdir(kept) and len(os.listdir(kept)) == 2
    assert not any(path.stat().st_mode & 0o77 for path in [kept, *kept.iterdir()])
    monkeypatch.setenv("TRACERD_SYMBOL_CACHE", "plenty")
    client = tracer.client("-o", "unused", "--", "true")
    assert client.wait() and "TRACERD_SYMBOL_CACHE" in client.stderr


@pytest.mark.parametrize("option, name, shown", [
    ("--function", "sweep", "sweep"), ("--function", "SWEEP", "sweep"),
    ("--function", "shock", "shock"), ("--watch", "tally", "sweep")])
def test_fortran_is_spelt_as_in_the_source(tracer, option, name, shown):
    program = compiled(tracer, "gfortran", "allocatables.f90", "-O0")
    trace = launched(tracer, program, options=[option, name])
    assert writes_by(trace, "functions", "function")[shown]


@needs_program("rustc")
@pytest.mark.parametrize("flags", [[], ["-C", "symbol-mangling-version=v0"]], ids=str)
def test_rust_is_spelt_as_in_the_source(tracer, flags):
    program = tracer.directory / "program"
    subprocess.run(["rustc", "-O", "-g", *flags, NAMING / "boxes.rs", "-o", program], check=True)
    for name, writes in (("sweep", 6001), ("Mesh::smooth", 3001), ("Mesh::relax", 3000),
                         ("Relax::relax", 3000)):
        trace = launched(tracer, program, options=["--function", name])
        assert sum(count for function, count in writes_by(trace, "functions", "function").items()
                   if function.startswith("boxes::sweep")) in range(writes, writes + 100)


@both_engines
@pytest.mark.parametrize("way", ["apart", "within", "longjmp", "handler"])
def test_a_function_is_followed_through_coroutines(tracer, way):
    program = compiled(tracer, "gcc", "coroutines.c", "-static", "-U_FORTIFY_SOURCE")
    trace = launched(tracer, program, way, options=["--function", "produce"])
    objects = writes_by(trace, "objects", "name")
    assert objects["produced"] == TURNS and "consumed" not in objects


def test_folded_stacks_follow_coroutines(tracer):
    trace = launched(tracer, compiled(tracer, "gcc", "coroutines.c", "-static"), "apart")
    lines = trace.report("hot", "--folded", "--by", "object").stdout.splitlines()
    assert [line for line in lines if ";produced " in line] == [
        f"run_producer;produce;produced {TURNS}"]


def test_a_hit_names_each_inlined_caller_once(tracer):
    source = tracer.directory / "level.cc"
    source.write_text("#include <atomic>\nstd::atomic<long> level;\n"
                      "static inline void set(long value) { level = value; }\n"
                      "__attribute__((noipa)) void pump(long value) { set(value); }\n"
                      "int main() { pump(1); }\n")
    subprocess.run([shutil.which("g++"), "-O2", "-g", source, "-o", "level"],
                   cwd=tracer.directory, check=True)
    hit = tracer.client("--watch", "level", "--", "./level").finish().decode()
    assert re.findall(r"\b(?:set|pump|main)\b", hit) == ["set", "pump", "main"]
