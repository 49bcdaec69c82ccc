"""The options that sort and narrow every table, and the profiles that viewers read."""

import os
import re
import subprocess

import pytest

from harness import needs_program, target
from harness.analyses import location, named
from harness.tiers import long, sanitized

WRITES = 20 * 4096


@pytest.fixture
def trace(tracer):
    return tracer.launch(target("waits"), "counting").trace


@pytest.mark.parametrize("narrow", [["--function", "work"], sanitized(["--object", "cells"]),
                                    long(["--module", "waits", "--thread", "T1"])])
def test_every_analysis_narrows_alike(trace, narrow):
    for name in ("hot", "numa", "cache"):
        report = trace.json(name, *narrow)
        assert [row["function"] for row in report["functions"]
                if row.get("accesses", 1)] == ["work"]
        assert report["objects"][0]["name"] == "cells"
    for name in ("hot", "numa", "summary"):
        assert 0 <= trace.json(name, *narrow)["accesses"] - WRITES < 10
    assert 0 <= trace.json("reuse", *narrow)["footprint"] - 8 * 4096 <= 4 * 64
    assert len(trace.rows("--kind", "write", *narrow)) - WRITES < 10


def test_narrowing_changes_what_is_counted_and_not_what_is_simulated(forge):
    thread = forge.thread().map(0x100000, 4096, "/kept").map(0x200000, 1 << 20, "/flood")
    for _ in range(3):
        thread.at(0x1000).load(0x100000)
        for line in range(1024):
            thread.at(0x2000).load(0x200000 + 64 * line)
    report = forge.write().json("cache", "--object", "/kept")
    assert [row["misses"]["L1D"] for row in report["objects"] + report["functions"]] == [3, 3]


def test_sharing_narrows(tracer):
    trace = tracer.launch(target("sharing_patterns"), "counters").trace
    whole, part = trace.json("sharing"), trace.json("sharing", "--object", "unpadded")
    assert part["objects"] == [named(whole["objects"], "unpadded")]
    assert {line["object"]["name"] for line in part["lines"]} == {"unpadded"}


def test_times_and_sorting(forge):
    thread = forge.thread().map(0x100000, 4096, "/read").map(0x200000, 4096, "/written")
    for second in range(1, 5):
        thread.stamp(second * 10**9)
        thread.at(0x1000).load(0x100000).load(0x100000).store(0x200000)
    trace = forge.write()
    for name in ("hot", "counts"):
        assert trace.json(name, "--from", "1.5s", "--to", "3500MS")["writes"] == 2
    assert [trace.json("hot", *sort)["objects"][0]["name"]
            for sort in ([], ["--sort", " Writes"])] == ["/read", "/written"]


@pytest.mark.parametrize("arguments, message", [
    ("hot --sort colour", "none of accesses, reads"), ("heap --object x", "takes no --function"),
    ("hot --from 2 --to 1", "later than"), ("check --from 1", "takes no filter"),
    ("export --format pprof", "binary"), ("export --format din --module x", "takes no --function"),
])
def test_bad_options(forge, arguments, message):
    forge.thread().nop()
    assert message in forge.write().report(*arguments.split(), status=2).stderr


@pytest.mark.sanitize
@needs_program("callgrind_annotate")
def test_callgrind_annotate_reads_the_export(trace, scratch):
    trace.report("export", "--format", "callgrind", "-o", scratch / "costs.out")
    done = subprocess.run(["callgrind_annotate", "--show=writes", "--auto=yes", "--threshold=100",
                           scratch / "costs.out"], capture_output=True, text=True, check=True)
    assert not done.stderr
    assert re.search(rf"^ *{WRITES:,} .*cells\[i\] = round", done.stdout, re.M)
    assert re.search(r"^ *20,000 .*waits\.c:by_counting", done.stdout, re.M)


@pytest.mark.long
@needs_program("go")
def test_pprof_reads_the_export(tracer, scratch):
    trace = tracer.launch(target("twins"), "sparse", "faulty").trace
    trace.report("export", "--format", "pprof", "-o", scratch / "costs.pb.gz")
    text = subprocess.check_output(
        ["go", "tool", "pprof", "-top", "-lines", "-sample_index=writes", "-tagfocus=particles",
         scratch / "costs.pb.gz"], text=True, env={**os.environ, "GOCACHE": str(scratch / "go")})
    assert re.search(rf"^ *{1 << 20} .* sparse .*{location('twins.c', 'sparse')}", text, re.M)
