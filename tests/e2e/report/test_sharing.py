"""trace-report sharing, on programs whose patterns are known."""

import collections
import itertools
import json
import resource
import subprocess

import pytest

from harness.analyses import findings, location, named
from harness import target

THREADS, LINES, ROUNDS = 4, 4096, 100
# Starting, joining and one barrier also make threads communicate.
NOISE = 600


@pytest.mark.parametrize("pattern, boxes", [
    ("ring", lambda a, b: (a - b) % 2),
    ("all-to-all", lambda a, b: 2 * (a != b)),
    ("none", lambda a, b: 0),
])
def test_known_matrix(tracer, pattern, boxes):
    report = tracer.launch(target("sharing_patterns"), pattern).trace.json("sharing")
    assert len(report["matrix"]) == THREADS
    for a, b in itertools.product(range(THREADS), repeat=2):
        assert 0 <= report["matrix"][a][b] - LINES * boxes(a, b) < NOISE
    handed_over = sum(LINES * boxes(a, b) for a, b in itertools.combinations(range(THREADS), 2))
    moved = [(row["transfers"], row["true_transfers"]) for row in report["objects"]
             if row["name"] == "boxes"]
    assert moved == [(handed_over, handed_over)] * bool(handed_over)


@pytest.mark.sanitize
def test_padded_and_unpadded_counters(tracer):
    trace = tracer.launch(target("sharing_patterns"), "counters").trace
    report = trace.json("sharing")
    lines = {line["object"]["name"]: line for line in report["lines"]}

    assert lines["common"]["verdict"] == "true"
    assert "padded" not in [row["name"] for row in report["objects"]]
    assert lines["unpadded"]["verdict"] == "false"
    assert lines["unpadded"]["transfers"] >= ROUNDS * (THREADS - 1)
    assert {(side["thread"], side["written"], side["sites"][0]["field"],
             side["sites"][0]["location"]) for side in lines["unpadded"]["sides"]} == {
        (i, f"{16 * i + 8}-{16 * i + 15}", f"unpadded[{i}].misses",
         location("sharing_patterns.c", "unpadded")) for i in range(THREADS)}
    assert any("False sharing in unpadded" in text for text in findings(report, "false_sharing"))
    assert "unpadded[1].misses at sharing_patterns.c" in trace.report("sharing").stdout

    # Lines of 16 bytes hold one thread's counters each.
    fine = trace.json("sharing", "--granularity", "16", "--top", "0")
    assert named(fine["objects"], "unpadded")["false_transfers"] == 0


def test_heap_data_is_named_by_its_allocation(tracer):
    trace = tracer.launch(target("sharing_patterns"), "counters", options=["--allocations"]).trace
    site = location("sharing_patterns.c", "allocation")
    [line] = [line for line in trace.json("sharing")["lines"] if site in line["object"]["name"]]
    assert line["verdict"] == "false"
    assert {side["sites"][0]["field"] for side in line["sides"]} == {
        f"on_heap[{i}].hits" for i in range(THREADS)}
    report = trace.json("numa", "--top", "0")
    assert named(report["objects"], line["object"]["name"])["numaprof"]["nonAlloc"] == 0
    assert named(report["objects"], "unpadded")["numaprof"]["nonAlloc"] >= 2 * ROUNDS * THREADS


def numalize_matrix(trace, tids):
    """numalize's rule on the rows of `dump`. The pattern has no rep that two threads touch."""
    history = collections.defaultdict(list)
    matrix = [[0] * len(tids) for _ in tids]
    for row in trace.rows():
        if row.kind in ("read", "write") and (history or row.tid != tids[0]):
            thread = tids.index(row.tid)
            for other in history[row.address >> 6][-2:]:
                matrix[thread][other] += other != thread
                matrix[other][thread] += other != thread
            history[row.address >> 6].append(thread)
    return matrix


def test_numalize_files_and_intervals(tracer, scratch):
    trace = tracer.launch(target("sharing_patterns"), "ring").trace
    whole = trace.json("sharing", "--numalize", scratch / "new/whole")
    expected = numalize_matrix(trace, [thread["tid"] for thread in whole["threads"]])
    assert [row[1:] for row in whole["matrix"][1:]] == [row[1:] for row in expected[1:]]
    assert (scratch / "new/whole/sharing_patterns.full.6.comm.csv").read_text() == "".join(
        ",".join(map(str, row)) + "\n" for row in reversed(whole["matrix"])) + "\n"

    parts = trace.json("sharing", "--interval", "1ms", "--numalize", scratch / "parts")
    files = sorted((scratch / "parts").iterdir())
    assert [path.name for path in files] == [
        f"sharing_patterns.{i:06}.6.comm.csv" for i in range(len(parts["intervals"]))]
    assert len(files) > 1 and parts["matrix"] == whole["matrix"]
    cells = [int(cell) for path in files for cell in path.read_text().replace(",", " ").split()]
    assert sum(cells) == 2 * whole["communication"] == 2 * sum(
        count for interval in parts["intervals"] for _, _, count in interval["pairs"])


def test_a_pipe_on_two_cores_gives_the_same_as_a_file_on_one(tracer):
    trace = tracer.launch(target("sharing_patterns"), "counters").trace
    for analysis in ("sharing", "numa", "cache", "reuse"):
        piped = subprocess.run([tracer.programs.report, analysis, "--json", "--jobs", "2", "-"],
                               check=True, input=trace.path.read_bytes(), capture_output=True)
        alone = trace.json(analysis, "--jobs", "1")
        assert {**json.loads(piped.stdout), "trace": 0} == {**alone, "trace": 0}


def test_out_of_memory_is_a_clear_error(tracer):
    trace = tracer.launch(target("many_lines"), "500000").trace
    assert trace.json("sharing")["shared_lines"] >= 500000

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (150 << 20, 150 << 20))

    done = subprocess.run([tracer.programs.report, "sharing", "--granularity", "1", "--jobs", "1",
                           trace.path],
                          preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode > 0 and "out of memory for" in done.stderr


@pytest.mark.parametrize("arguments, message", [
    ("sharing --granularity 48", "power of two"),
    ("sharing --interval soon", "--interval"),
    ("sharing --top -1", "negative"),
    ("reuse --granularity 0", "power of two"),
    ("numa --topology 4y12", "such as 4x12"),
    ("numa --topology 2x2 --bind near", "spread or close"),
    ("numa --page-size 2M", "need --topology"),
    ("cache --level L9=1M", "the levels are"),
    ("cache --level L2=1M,mru", "'mru' is not"),
    ("cache --level L1D=none", "cannot be left out"),
    ("cache --policy best", "'best' is not"),
    ("cache --cores 0", "--cores"),
])
def test_bad_options_are_refused_before_the_trace_is_opened(tracer, arguments, message):
    done = subprocess.run([tracer.programs.report, *arguments.split(), "no-such.trace"],
                          capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr
