"""A report's work grows in step with the threads and processes in its trace.

Work is the number of instructions that Valgrind counts, which no load on the machine changes.
"""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from every_report import every_report
from harness import needs_program, target

pytestmark = needs_program("valgrind")

# Tables grow by doubling and trees get deeper. A term that is quadratic and matters gives 2 to 5.
TOLERATED = 1.4


def reports(*quick):
    return pytest.mark.parametrize("name", [
        name if name in quick else pytest.param(name, marks=pytest.mark.long)
        for name in every_report(Path())])


def work(tracer, name, trace):
    out = tracer.directory / "out"
    out.mkdir()
    done = subprocess.run(
        ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null",
         tracer.programs.report, *every_report(out)[name], "--jobs", "1", trace.path],
        stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    shutil.rmtree(out)
    return int(re.search(r"I +refs: +([\d,]+)", done.stderr)[1].replace(",", ""))


def assert_linear(tracer, name, trace_of, few, some, many):
    """The last children cost no more each than the first did."""
    costs = {count: work(tracer, name, trace_of(count)) for count in (few, some, many)}
    early = (costs[some] - costs[few]) / (some - few)
    late = (costs[many] - costs[some]) / (many - some)
    assert late < TOLERATED * early, costs


@reports("heap")
def test_forked_children(tracer, name):
    def trace_of(count):
        return tracer.launch(target("crowd"), count, "forks",
                             options=["--follow", "--allocations"]).trace

    assert_linear(tracer, name, trace_of, 2, 20, 120)


@reports("sharing")
def test_threads_that_share_a_line(tracer, forge, name):
    def trace_of(count):
        for tid in range(100, 100 + count):
            forge.thread(tid).stamp(tid).load(0x5000).store(0x5000).end()
        return forge.write(topology={"nodes": [{"cpus": "0"}]})

    # Up to 1,024 threads, sharing gives a full matrix.
    assert_linear(tracer, name, trace_of, 1100, 2200, 6600)


def test_a_child_knows_the_blocks_that_it_inherits(forge):
    """Blocks are handed to a child only when it needs them, but as they were at the fork."""
    parent = forge.thread().stamp(1)
    for stack, address in enumerate([0x5000, 0x6000, 0x7000], 1):
        parent.event("allocate", address, 8 * stack, stack)
    parent.event("fork", 200).stamp(2).event("free", 0x5000).event("allocate", 0x8000, 32, 4)
    parent.stamp(5).load(0x5000).load(0x6000).end()
    child = forge.thread(200, 200, start=False).stamp(3).event("thread_start").stamp(4)
    child.event("free", 0x6000).load(0x5000).load(0x6000).load(0x7010).load(0x8000).end()
    objects = forge.write(follow=True).json("hot")["objects"]
    assert {(row["space"], row["kind"], row["size"]): row["accesses"] for row in objects} == {
        (0, "unknown", 0): 1, (0, "heap", 16): 1,
        (1, "heap", 8): 1, (1, "heap", 24): 1, (1, "unknown", 0): 2}
