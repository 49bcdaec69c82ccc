"""Reports on forged bursts of programs whose whole run is known."""

import json
import random

import pytest

from every_report import every_report
from harness import target

MS = 10**6
PLANNED = 400
ADD = "480303"  # a loop of nothing but moves would be waiting
QUICK, SLOW = 0x10000, 0x20000


class Run:
    """One thread that runs natively for a gap, and then for a burst."""

    def __init__(self, forge):
        self.forge, self.thread, self.time, self.number = forge, forge.thread(), 0, 0
        for start, name in ((QUICK, "/quick"), (SLOW, "/slow")):
            self.thread.map(start << 12, 1 << 28, name)

    def burst(self, gap, ns_per_instruction, pc, addresses, warm_up=()):
        self.time += gap
        self.thread.stamp(self.time).event("burst_start", self.number, self.time)
        self.thread.stamp(self.time + 1).event("window_start", self.number, PLANNED)
        for offset, some in ((2, warm_up), (PLANNED, addresses)):
            self.thread.stamp(self.time + offset)
            for address in some:
                self.thread.at(pc).run(ADD, ("read", (pc << 12) + address, 8))
        self.thread.stamp(self.time + PLANNED + 1).event("window_end", self.number)
        self.thread.event("burst_end", self.number, self.time,
                          int(200_000 / ns_per_instruction), 200_000)
        self.number += 1

    def write(self, gap=0, **header):
        self.thread.end()
        return self.forge.write(engine="bursts", footer={"user_ns": self.time + gap}, **header)


def two_phases(forge, **header):
    """Five seconds of each, and the first makes four times the accesses."""
    run = Run(forge)
    for number in range(100):
        run.burst(100 * MS if number else 50 * MS, 0.05 if number < 50 else 0.2,
                  QUICK if number < 50 else SLOW, range(0, 8 * (20 + number % 7), 8))
    return run.write(50 * MS, **header)


def holds(row, member, truth):
    low, high = row["interval95"][member]
    return low <= truth <= high


def test_bursts_are_weighed_by_the_instructions_that_they_stand_for(forge):
    trace = two_phases(forge)
    hot = trace.json("hot")
    assert (hot["trace"]["estimate"], hot["trace"]["exact"]) == (True, False)
    assert hot["accesses"] == pytest.approx(5e9 / 0.05 + 5e9 / 0.2, rel=0.01)
    assert trace.counts["reads"] == pytest.approx(hot["accesses"], rel=1e-6)
    shares = {row["name"]: row for row in hot["objects"]}
    assert shares["/quick"]["share"] == pytest.approx(0.8, abs=0.002)
    assert holds(shares["/slow"], "share", 0.2) and holds(hot, "accesses", 1.25e11)
    assert "80.0% ±" in trace.report("hot").stdout
    later = trace.json("hot", "--from", "5s")
    assert later["accesses"] == pytest.approx(5e9 / 0.2, rel=0.01)


def test_uneven_gaps(forge):
    """Nine of ten bursts come in the first tenth of the time."""
    run = Run(forge)
    for number in range(100):
        run.burst(10 * MS if number < 90 else 810 * MS, 0.1, QUICK if number < 90 else SLOW, [0])
    shares = {row["name"]: row["share"] for row in run.write(400 * MS).json("hot")["objects"]}
    assert shares["/slow"] == pytest.approx(0.86, abs=0.01)


def test_intervals_hold_the_truth_nineteen_times_in_twenty(forge):
    chance, held, widths = random.Random(1), 0, []
    for _ in range(40):
        run = Run(forge)
        for _ in range(120):
            run.burst(10 * MS, 0.1, QUICK if chance.random() < 0.3 else SLOW, [0])
        row = next(row for row in run.write().json("hot")["objects"] if row["name"] == "/quick")
        held += holds(row, "share", 0.3)
        widths.append(row["interval95"]["share"][1] - row["share"])
    assert held >= 35
    assert sum(widths) / 40 == pytest.approx(2.2 * (0.3 * 0.7 / 120) ** 0.5, rel=0.15)


CACHES = ["--level", "L1D=1K,4", "--level", "L2=1M,8", "--level", "L3=none"]


def sweeps(forge):
    """Each line of a vast array is read four times. It is the same in every burst."""
    run = Run(forge)
    for number in range(40):
        first = number << 16
        run.burst(10 * MS, 0.1, QUICK, range(first + 8192, first + 16384, 16),
                  warm_up=range(first, first + 8192, 16))
    return run.write()


def test_a_cache_that_bursts_cannot_fill_is_unknown(forge):
    trace = sweeps(forge)
    cache = trace.json("cache", *CACHES)
    assert cache["levels"]["L1D"]["miss_ratio"] == pytest.approx(0.25, abs=0.001)
    assert cache["levels"]["L2"]["miss_ratio"] is None
    assert cache["levels"]["L2"]["interval95"]["miss_ratio"] == [0, pytest.approx(1)]
    assert "L2" not in cache["objects"][0]["misses"]
    assert "unknown: 0.0%-100.0%" in trace.report("cache", *CACHES).stdout


def test_the_misses_at_the_start_of_a_burst_are_not_counted(forge):
    run = Run(forge)
    for number in range(40):
        lines = range(number << 16, (number << 16) + 512, 64)
        run.burst(10 * MS, 0.1, QUICK, [*lines] * 4, warm_up=lines)
    assert run.write().json("cache", *CACHES)["levels"]["L1D"]["misses"] == 0


def test_reuse_beyond_a_burst_is_unknown(forge):
    reuse = sweeps(forge).json("reuse")
    assert reuse["unknown"] / reuse["accesses"] == pytest.approx(0.25, abs=0.001)
    assert "footprint" not in reuse
    curve = {point["size"]: point["miss_ratio"] for point in reuse["curve"]}
    assert curve[4096] == pytest.approx(0.25, abs=0.001) and curve[14336] is None
    assert max(curve) < 16384


def test_phases(forge):
    trace = two_phases(forge)
    first, second = trace.json("phases")["phases"]
    assert first["to_ns"] == second["from_ns"] == pytest.approx(5e9, rel=0.03)
    assert [phase["objects"][0]["name"] for phase in (first, second)] == ["/quick", "/slow"]
    assert first["share"] == pytest.approx(0.8, abs=0.02)
    assert len(trace.json("summary")["phases"]) == 2 and "Phases" in trace.report("summary").stdout


def test_work_that_alternates_is_one_phase(forge):
    chance, run = random.Random(2), Run(forge)
    for _ in range(100):
        run.burst(10 * MS, 0.1, chance.choice([QUICK, SLOW]), [0])
    assert len(run.write().json("phases")["phases"]) == 1


def test_phases_of_an_exact_trace(forge):
    thread = forge.thread().map(0x10000, 4096, "/a").map(0x20000, 4096, "/b")
    for step in range(100):
        thread.stamp(step * MS).load(0x20000 if 40 <= step < 55 else 0x10000)
    phases = thread.end().forge.write().json("phases")["phases"]
    assert [phase["objects"][0]["name"] for phase in phases] == ["/a", "/b", "/a"]
    assert [phase["accesses"] for phase in phases] == pytest.approx([40, 15, 45], abs=1)


def test_few_bursts_are_called_few(forge):
    run = Run(forge)
    run.burst(MS, 0.1, QUICK, [0])
    assert "1 burst is too few" in run.write().report("hot").stderr


def test_the_summary_names_the_ranks_that_differ(tracer, forge):
    paths = []
    for rank, pace in enumerate([0.1, 0.1, 0.04, 0.1, 0.105]):
        run = Run(forge)
        for _ in range(40):
            run.burst(10 * MS, pace, QUICK, [0])
        paths.append(run.write(name=f"{rank}.trace", rank=rank).path)
    summary = json.loads(tracer.native(tracer.programs.report, "summary", "--json", *paths))
    (difference,) = summary["differences"]
    assert difference["ranks"] == [2]
    assert difference["mean"] == pytest.approx(2.5 * difference["median"], rel=0.01)
    assert b"rank 2: " in tracer.native(tracer.programs.report, "summary", *paths)


@pytest.mark.sanitize
def test_every_report_reads_bursts(tracer, scratch):
    trace = tracer.using(mode="bursts").launch(
        target("between_bursts"), "steady", options=["--overhead", "100", "--burst", "100us"],
        lossless=False).trace
    (scratch / "out").mkdir()
    for name, words in every_report(scratch / "out").items():
        done = tracer.spawn("sh", "-c", '"$@" >/dev/null', "sh", tracer.programs.report, *words,
                            trace.path)
        assert done.wait() == 0, (name, done.stderr)
