"""trace-report numa on described machines. tests/vm has a machine with real nodes."""

import csv
import json

import pytest

from harness.analyses import findings, location, named
from harness import target

WORDS, PAGES = 131072, 2048


def array_in(trace, *options):
    return named(trace.json("numa", *options)["objects"], "array")


@pytest.mark.parametrize("scenario, local, remote, first_touches", [
    ("serial", 1.25, 0.75, 1),
    ("parallel", 2, 0, 1),
    ("read-in", 0.5, 1.5, 1),
    ("discarded", 3.25, 0.75, 2),
])
def test_replay_by_first_touch(tracer, scenario, local, remote, first_touches):
    array = array_in(tracer.launch(target("first_touch"), scenario).trace, "--topology", "4x12")
    assert (array["local"], array["remote"], array["unknown"]) == (local * WORDS, remote * WORDS, 0)
    assert array["numaprof"]["firstTouch"] == first_touches * PAGES


def test_replay_with_huge_pages(tracer):
    trace = tracer.launch(target("first_touch"), "huge").trace
    assert array_in(trace, "--topology", "4x1", "--page-size", "2M")["remote"] == 1.5 * WORDS
    # Only the first small page of each quarter is the main thread's.
    assert array_in(trace, "--topology", "4x1")["remote"] == 3 * 2 * 64


@pytest.mark.sanitize
def test_serial_first_touch_is_named(tracer):
    trace = tracer.launch(target("first_touch"), "serial").trace
    report = trace.json("numa", "--topology", "4x12")
    [text] = findings(report, "serial_first_touch")
    line = location("first_touch.c", "serial")
    assert f"array is first touched by one thread (T0) at {line}" in text
    assert "from all 4 nodes" in text and text in trace.report("numa", "--topology", "4x12").stdout
    assert not report["trace"]["warnings"]
    assert array_in(trace, "--topology", "4x12", "--bind", "close")["remote"] == 0
    # The main thread is left out, and still places the pages.
    assert array_in(trace, "--topology", "4x12", "--thread", "T1")["remote"] == WORDS / 4


def test_machines_with_odd_numbering(tracer, scratch):
    def replay(nodes):
        (scratch / "machine.json").write_text(json.dumps({"nodes": nodes}))
        return trace.json("numa", "--topology", scratch / "machine.json")

    trace = tracer.launch(target("first_touch"), "parallel").trace
    for cpus in (176, 1024):
        report = replay([{"cpus": ",".join(map(str, range(i, cpus, 4)))} for i in range(4)])
        assert [thread["node"] for thread in report["threads"]] == [0, 1, 2, 3]
        assert named(report["objects"], "array")["remote"] == 0
        assert trace.json("cache", "--topology", scratch / "machine.json")["cores"] == cpus

    report = replay([{"id": 0, "cpus": "0-11"},
                     {"id": 2, "cpus": "16-27", "memory": 0, "distances": [21, 10, 14]},
                     {"id": 5}])
    assert [node["id"] for node in report["nodes"]] == [0, 2, 5]
    assert [thread["node"] for thread in report["threads"]] == [0, 2, 0, 2]
    assert named(report["objects"], "array")["numaprof"]["remoteMcdramAccess"] == WORDS - PAGES / 2
    assert report["matrix"][1][2] >= WORDS and not any(row[1] for row in report["matrix"])


def test_a_replay_warns_that_it_missed_first_touches(tracer):
    program = tracer.spawn(target("first_touch"), "attached")
    program.expect("ready")
    session = tracer.attach(program)
    program.send("go")
    program.expect("done")
    assert "only a part" in session.detach().trace.report("numa", "--topology", "2x2").stderr


def test_numalize_page_file(tracer, scratch):
    trace = tracer.launch(target("first_touch"), "serial").trace
    report = trace.json("numa", "--numalize", scratch)
    assert report["accesses"] == report["local"] + report["remote"] + report["unknown"]
    header, *rows = csv.reader((scratch / "first_touch.full.page.csv").read_text().splitlines())
    assert header == ["page.address", "alloc.thread", "alloc.location", "firsttouch.thread",
                      "firsttouch.location", "structure.name", "T0", "T1", "T2", "T3"]
    assert {f"Stack.T{thread}" for thread in range(4)} <= {row[5] for row in rows}

    first = int(named(report["objects"], "array")["address"], 16) >> 12
    array = [row for row in rows if row[5] == "array"]
    assert [int(row[0]) for row in array] == list(range(first, first + PAGES))
    for page, row in enumerate(array):
        assert row[3] == "0" and row[4].endswith(location("first_touch.c", "serial"))
        assert list(map(int, row[6:])) == [
            64 * (thread == 0) + 64 * (thread == page * 4 // PAGES) for thread in range(4)]
