"""simpoints, judged by a simulation of the files that it writes."""

import csv
import gzip
import json
import struct

import numpy
import pytest

from harness.process import without_randomisation

SETS = 128


def addresses_in(path):
    """For each ChampSim record: its first read and its first write, or 0."""
    return numpy.frombuffer(gzip.decompress(path.read_bytes()), "u8").reshape(-1, 8)[:, [4, 2]]


def count_misses(addresses, warm_up=0):
    """(accesses, misses) in a direct-mapped cache, where each set holds its latest line."""
    places = numpy.flatnonzero(addresses)
    lines, counts = addresses.ravel()[places] // 64, places >= 2 * warm_up
    order = numpy.argsort(lines % SETS, kind="stable")
    misses = numpy.diff(lines[order], prepend=numpy.uint64(0)) != 0
    return numpy.array([counts.sum(), (misses & counts[order]).sum()])


def points_in(directory):
    return list(csv.DictReader((directory / "points.csv").read_text().splitlines()))


def weighted_over_whole(tracer, scratch, padding):
    scratch.mkdir()
    trace = tracer.launch("/usr/bin/gzip", "-c", "/usr/bin/true", env={"PADDING": "x" * padding},
                          preexec_fn=without_randomisation).trace
    trace.report("simpoints", "-o", scratch / "points")
    trace.report("export", "-f", "champsim", "-o", scratch / "whole.gz")
    whole = addresses_in(scratch / "whole.gz")
    points, weighted = points_in(scratch / "points"), numpy.zeros(2)
    for point in points:
        part, warm_up = addresses_in(scratch / "points" / point["file"]), int(point["warmup"])
        start, length = int(point["start"]), int(point["instructions"])
        assert numpy.array_equal(part, whole[start - warm_up:start + length])
        weighted += float(point["weight"]) * count_misses(part, warm_up) / length
    accesses, misses = count_misses(whole)
    assert sum(float(point["weight"]) for point in points) == pytest.approx(1)
    return weighted[1] / weighted[0] / (misses / accesses)


def test_the_weighted_miss_ratio_is_the_whole_runs(tracer, scratch):
    """In so short a run the error has a deviation of 2.3%, by where the stack happens to lie."""
    ratios = [weighted_over_whole(tracer, scratch / str(padding), padding)
              for padding in range(0, 8192, 2048)]
    assert numpy.mean(ratios) == pytest.approx(1, rel=0.05)
    assert ratios == pytest.approx([1] * len(ratios), rel=0.15)


def two_loops(forge):
    forge.thread(100).nop().end()
    thread = forge.thread(101)
    for pc, rounds in ((0x1000, 15000), (0x9000, 5000)):
        for _ in range(rounds):
            thread.at(pc).nop().jump(pc)
    thread.end()
    return forge.write()


def test_each_loop_of_the_busiest_thread_gets_its_share(forge):
    result = two_loops(forge).json("simpoints", "--interval", 10000, "--max-points", 2, "--level",
                                   "L2=none", "--level", "L3=none")
    assert result["thread"] == 1 and result["intervals"] == 4
    assert result["points"][-1]["start"] == 30000 and result["points"][-1]["weight"] == 0.25


def test_windows_for_drmemtrace_begin_with_their_warm_up(forge, scratch):
    two_loops(forge).report("simpoints", "-f", "drmemtrace", "-o", scratch / "points", "--interval",
                            10000, "--warmup", 100)
    last = points_in(scratch / "points")[-1]
    [path] = (scratch / "points" / last["file"]).glob("trace/*.gz")
    entries = struct.iter_unpack("<HHQ", gzip.decompress(path.read_bytes()))
    pcs = [value for kind, _, value in entries if kind == 10]
    assert pcs == [0x1000] * 50 + [0x9000] * 5000


def test_from_a_command_in_one_step(tracer, scratch):
    client = tracer.client("-q", "--report=simpoints --json -o points --max-points 3", "--",
                           "/bin/true")
    said = json.loads(client.finish())["points"]
    assert [point["file"] for point in said] == [
        row["file"] for row in points_in(scratch / "points")]
    assert all(len(addresses_in(scratch / "points" / point["file"]))
               == point["warmup"] + point["instructions"] for point in said)


def test_a_directory_with_files_is_left_alone(forge, scratch):
    done = two_loops(forge).report("simpoints", "-o", scratch, status=2)
    assert "already has files" in done.stderr
