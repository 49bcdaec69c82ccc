"""Programs that state their own accesses get exactly those."""

import pytest

from harness import both_engines, needs_cpu, target, wait_asleep
from harness.statements import probe_rows, stated_rows

avx2 = needs_cpu("avx2")
avx512 = needs_cpu("avx512f", "avx512bw", "avx512vl")


def stated_and_traced(tracer, name, scenario):
    """Attaches, since stepping through libc's start would take most of the time."""
    program = tracer.spawn(target(name), scenario)
    program.expect("ready")
    session = tracer.attach(program)
    output = program.finish()
    return stated_rows(output), probe_rows(target(name), session.finish().trace)


@both_engines
@pytest.mark.parametrize("scenario", [
    "rep_counts", "rep_extents", "rep_up_to_4_gib", "faulting_move", "changed_base",
    "rip_relative", "stack",
    pytest.param("unusual_addresses", marks=pytest.mark.sanitize),
    pytest.param("saved_state", marks=needs_cpu("avx")),
])
def test_scalars(tracer, scenario):
    stated, traced = stated_and_traced(tracer, "stated_scalars", scenario)
    assert traced == stated


@both_engines
def test_rep_resumed_by_a_handler_covers_each_byte_once(tracer):
    def touched(rows, wanted):
        return [byte for _, kind, address, size in rows if kind == wanted
                for byte in range(address, address + size)]

    stated, traced = stated_and_traced(tracer, "stated_scalars", "rep_into_closed_page")
    assert touched(traced, "read") == touched(stated, "read")
    assert touched(traced, "write") == touched(stated, "write")


@avx2
@both_engines
@pytest.mark.parametrize("scenario", [
    pytest.param("masks", marks=pytest.mark.sanitize),
    "narrow_gather", "gather_widths", "untouched_pages", "closed_pages", "masked_moves",
])
def test_avx2(tracer, scenario):
    stated, traced = stated_and_traced(tracer, "stated_avx2", scenario)
    assert traced == stated


@avx512
@both_engines
@pytest.mark.parametrize("scenario", [
    "masks", "scaled_displacement", "high_indices", "untouched_pages", "closed_pages",
    "masked_moves", "compress_and_expand",
])
def test_avx512(tracer, scenario):
    stated, traced = stated_and_traced(tracer, "stated_avx512", scenario)
    assert traced == stated


@avx512
@both_engines
def test_vector_registers_survive_attach_lanes_and_detach(tracer):
    path = target("stated_avx512")
    program = tracer.spawn(path, "live_registers")
    program.expect("ready")
    program.send()
    program.readline()
    wait_asleep(program.pid)
    session = tracer.attach(program)
    program.send()
    program.readline()
    trace = session.detach().trace
    assert probe_rows(path, trace) == stated_rows(program.finish())
