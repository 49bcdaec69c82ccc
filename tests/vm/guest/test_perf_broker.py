"""An ordinary user samples and watches where perf_event_paranoid denies them perf."""

import collections
import os
from pathlib import Path

import pytest

from harness import symbols, target
from harness.service import ALICE

pytestmark = pytest.mark.skipif(not os.environ.get("TRACERD_EMULATOR"),
                                reason="changes a sysctl; use ./run test-vm")


@pytest.fixture
def alice(tracer):
    Path("/proc/sys/kernel/perf_event_paranoid").write_text("3")
    return tracer.as_user(ALICE)


def test_samples_are_of_the_programs_own_data(alice):
    program = target("sampled_loops")
    trace = alice.using(mode="sample").launch(program, "chase", 3000, lossless=False).trace
    rows = [row for row in trace.rows("--kind", "read") if row.pc == symbols(program)["chase_load"]]
    assert rows and all((row.address - symbols(program)["chain"]) % (8 * 1021) == 0 for row in rows)


def test_threads_that_start_later_are_watched(alice):
    run = alice.using(mode="watch").launch(target("watched_data"), "threads", 50,
                                           options=["--watch", "counter"])
    by_thread = collections.Counter(row.tid for row in run.trace.rows("--kind", "write"))
    assert list(by_thread.values()) == 4 * [50]


def test_a_private_daemon_says_why_it_cannot(alice):
    client = alice.client("--private", "--mode", "sample", "--", "true")
    client.finish(125)
    assert "perf_event_paranoid" in client.stderr
