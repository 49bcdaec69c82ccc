"""Children run as natively, and have records only with --follow."""

import pytest

from harness import both_engines, symbols, target, writes

pytestmark = both_engines

PROGRAM = target("child_processes")
WAYS = ["vfork", "posix-spawn", "stackless-clone", "shared-memory-clone", "silent-clone", "clone3",
        "failed-clone3", "fork-in-handler", pytest.param("fork", marks=pytest.mark.sanitize)]


def assert_filled(trace, array, tid):
    start = symbols(PROGRAM)[array]
    rows = trace.touching(start, 8 * 64)
    assert [(row.kind, row.address, row.size) for row in rows] == writes(start, range(64))
    assert {row.tid for row in rows} == {tid}


@pytest.mark.parametrize("way", [*WAYS, "untraced-clone"])
def test_a_child_is_left_alone(tracer, way):
    run = tracer.launch(PROGRAM, way)
    parent, _ = map(int, run.stdout.split()[1:])
    assert_filled(run.trace, "parent_marks", parent)
    assert run.trace.touching(symbols(PROGRAM)["child_marks"], 8 * 64) == []
    assert {thread["pid"] for thread in run.trace.counts["threads"]} == {parent}


@pytest.mark.parametrize("way", WAYS)
def test_a_child_is_followed(tracer, way):
    run = tracer.launch(PROGRAM, way, options=["--follow"])
    parent, child = map(int, run.stdout.split()[1:])
    assert_filled(run.trace, "parent_marks", parent)
    assert_filled(run.trace, "child_marks", child)
    assert {thread["pid"] for thread in run.trace.counts["threads"]} == {parent, child}
    assert [(fork["tid"], fork["child"]) for fork in run.trace.events("fork")] == [(parent, child)]
