"""Strided loops only count their rounds, and hot blocks grow limbs. The records stay the same."""

import pytest

from harness import Trace, symbols, target
from harness.process import without_randomisation
from harness.tiers import long

HOT_LOOPS = target("hot_loops")


def launch(tracer, scenario, options=()):
    return tracer.launch(HOT_LOOPS, scenario, options=options, preexec_fn=without_randomisation)


def end_of(tracer, trace, instructions):
    path = tracer.directory / "end.trace"
    trace.report("cut", "-o", path, "--skip-instrs", trace.counts["instructions"] - instructions)
    return Trace(path, tracer.programs.report)


def described(trace):
    """With the module of each instruction, and with the faults."""
    return [{key: value for key, value in record.items() if key not in ("pid", "tid")}
            for record in trace.records("--symbols", "--kind", "instr,access,signal")]


# A window puts a stage before the writer, so that each round of a loop is spelled out.
@pytest.mark.parametrize("options", [[], long(["--trace-for-instrs", "1000G"])],
                         ids=["plain", "window"])
@pytest.mark.sanitize
def test_hot_loops_that_fault_are_recorded_as_stepped(tracer, options):
    stepped = described(launch(tracer.using(mode="step"), "cold").trace)
    start = next(index for index, record in enumerate(stepped)
                 if record.get("pc") == hex(symbols(HOT_LOOPS)["measured"]))
    expected = stepped[start:]
    instructions = sum(record["kind"] == "instr" for record in expected)
    ours = described(end_of(tracer, launch(tracer, "warm", options).trace, instructions))
    assert sum(record["kind"] == "signal" for record in expected) == 4
    for index, (record, reference) in enumerate(zip(ours, expected)):
        assert record == reference, f"record {index}"
    assert len(ours) == len(expected)


def test_signals_in_a_counted_loop_lose_and_add_nothing(tracer):
    run = launch(tracer, "signalled")
    assert run.trace.counts["prefetches"] == int(run.stdout.split()[0])
    assert len(run.trace.events("signal")) == 100
