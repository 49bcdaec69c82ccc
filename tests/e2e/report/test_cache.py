"""trace-report cache and reuse, against cachegrind and against each other."""

import os
import random
import re
import shutil

import pytest

from harness.analyses import location, named
from harness import needs_program, target


@needs_program("valgrind")
@pytest.mark.parametrize("command", [["gzip", "-c"], ["sort", "--parallel=1", "-S", "64M"]],
                         ids=["gzip", "sort"])
def test_first_level_misses_are_within_2_percent_of_cachegrind(tracer, scratch, command):
    numbers = random.Random(1)
    (scratch / "input").write_text("".join(f"{numbers.random()}\n" for _ in range(15000)))
    command = [shutil.which(command[0]), *command[1:], "input"]
    # Valgrind's CPU has no AVX-512, and glibc would choose other routines for the real one.
    environment = {**os.environ, "LC_ALL": "C",
                   "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW"}
    tracer.native("valgrind", "--tool=cachegrind", "--cache-sim=yes", "--D1=32768,8,64",
                  "--I1=1024,2,64", "--LL=8388608,16,64", "--cachegrind-out-file=peer", *command,
                  env=environment)
    text = (scratch / "peer").read_text()
    peer = dict(zip(*(re.search(f"^{key}: (.*)", text, re.MULTILINE)[1].split()
                      for key in ("events", "summary"))))

    trace = tracer.launch(*command, env=environment).trace
    ours = trace.json("cache", "--level", "L1D=32K,8", "--level", "L1I=1K,2", "--line-size", "64")
    assert ours["data_misses"] == pytest.approx(int(peer["D1mr"]) + int(peer["D1mw"]), rel=0.02)
    # A tiny cache for code, so that the main loops miss and Valgrind's start-up does not matter.
    assert ours["levels"]["L1I"]["misses"] == pytest.approx(int(peer["I1mr"]), rel=0.05)


@pytest.mark.sanitize
def test_misses_fall_on_the_sweeps_of_an_array(tracer):
    lines, pages = 131072, 2048
    trace = tracer.launch(target("first_touch"), "serial").trace
    options = ["--cores", "4", "--level", "L1D=32K,8", "--level", "L2=256K,8",
               "--level", "L3=64M,16", "--level", "DTLB=64,4"]
    report = trace.json("cache", *options)

    misses = named(report["objects"], "array")["misses"]
    assert (misses["L1D"], misses["L2"], misses["L3"]) == (2 * lines, 2 * lines, lines)
    assert misses["DTLB"] == 2 * pages
    by_line = {row["location"]: row for row in report["source_lines"]}
    for comment in ("serial", "sum"):
        row = by_line[location("first_touch.c", comment)]
        assert row["accesses"] == row["misses"]["L1D"] == lines
    waiting = report.get("waiting", {}).get("instructions", 0)
    assert report["instructions"] + waiting == trace.counts["instructions"]
    assert sum(row["misses"]["L1D"] for row in report["threads"]) == report["data_misses"]
    assert re.search(r"262,144 .* array", trace.report("cache", *options).stdout)
    assert "whole sets" in trace.report("cache", "--level", "L1D=32K,7", status=2).stderr


def test_writes_invalidate_other_cores(tracer):
    trace = tracer.launch(target("sharing_patterns"), "counters").trace

    def misses(*options):
        return named(trace.json("cache", "--top", "0", *options)["objects"], "unpadded")["misses"]

    assert misses("--cores", "4")["L1D"] >= 300
    assert misses("--cores", "4", "--no-invalidation")["L1D"] <= 8
    assert misses("--cores", "1")["L1D"] <= 8


def test_the_curve_is_that_of_simulated_caches(tracer):
    trace = tracer.launch(target("stencil"), "2", "2", "2").trace
    report = trace.json("reuse")
    curve = {point["size"]: point["misses"] for point in report["curve"]}
    for size in (64, 448, 4096, 40960):
        simulated = trace.json("cache", "--cores", "1", "--level", f"L1D={size},full")
        assert curve[size] == simulated["levels"]["L1D"]["fills"]
    assert report["curve"][-1]["misses"] == report["touched_lines"]

    rows = trace.json("reuse", "--every-distance")["histogram"]
    reuses = report["accesses"] - report["touched_lines"]
    assert sum(row["count"] for row in report["histogram"]) == reuses
    assert report["mean"] == pytest.approx(sum(row["from"] * row["count"] for row in rows) / reuses)
    assert "Largest working set" in trace.report("reuse").stdout
