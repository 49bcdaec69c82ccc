"""Traces AVX-512 programs in one boot of Bochs, and checks the traces on the host."""

import pytest

from harness import Programs, Trace, both_engines, target
from harness.random_code import STATE_SIZE, build, command
from harness.statements import probe_rows, stated_rows

from . import bochs

# Bochs 2.7 raises SIGILL for a gather whose index is above zmm15, so high_indices is left out.
INDEX_REGISTERS = 16
SCENARIOS = ["masks", "scaled_displacement", "untouched_pages", "closed_pages", "masked_moves",
             "compress_and_expand", "live_registers"]
SEEDS = [0, 1]
ENGINES = {"exact": "translate", "step": "step"}
PROGRAMS = Programs.under_test()
STATED = target("stated_avx512")

RECORD = """
record() {
    name=$1; shift
    for mode in exact step; do
        trace-attach --mode $mode -o $name.$mode.trace -- "$@" <input >$name.$mode.out
        echo $? >$name.$mode.status
    done
}
"""


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bochs")
    one_lap = "".join(f"\\{byte:03o}" for byte in command(laps=1))
    script = [RECORD, ": >input", *(f"record {name} {STATED.name} {name}" for name in SCENARIOS),
              f"printf '{one_lap}' >input"]
    programs = [PROGRAMS.daemon, PROGRAMS.attach, STATED]
    for seed in SEEDS:
        program = build(directory, seed, {"avx2", "avx512bw", "avx512vl"}, 100, INDEX_REGISTERS)
        programs.append(program)
        script += [f"{program.name} <input >{seed}.native", f"record {seed} {program.name}"]
    return bochs.run(directory, programs, "\n".join(script), seconds=3600)


def recorded(work, name, mode):
    assert (work / f"{name}.{mode}.status").read_text() == "0\n", f"see {work.parent}/console.log"
    trace = Trace(work / f"{name}.{mode}.trace", PROGRAMS.report)
    trace.verify(ENGINES[mode])
    return (work / f"{name}.{mode}.out").read_bytes(), trace


@both_engines
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_stated_accesses(work, scenario, mode):
    output, trace = recorded(work, scenario, mode)
    assert probe_rows(STATED, trace) == stated_rows(output.removeprefix(b"ready").lstrip(b"\n"))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_blocks(work, seed):
    native = (work / f"{seed}.native").read_bytes()
    outputs, traces = zip(*(recorded(work, seed, mode) for mode in ENGINES))
    assert len(native) == STATE_SIZE
    assert outputs == (native, native)
    translated, stepped = ([row[1:] for row in trace.rows()] for trace in traces)
    assert translated == stepped
