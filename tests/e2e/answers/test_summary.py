"""trace-report summary and diff, on programs with one fault each and on their mended twins."""

import json
import subprocess

import pytest

from harness import needs_cpu, target
from harness.analyses import location
from harness.tiers import long, sanitized

pytestmark = needs_cpu("avx2")


@pytest.fixture
def machine(scratch):
    """The same caches wherever the test runs, on two nodes."""
    def cache(level, kind, size, ways):
        return {"level": level, "type": kind, "size": size, "ways": ways, "line_size": 64,
                "cpus": ["0", "1"]}

    (scratch / "machine.json").write_text(json.dumps({
        "nodes": [{"cpus": "0"}, {"cpus": "1"}],
        "caches": [cache(1, "data", 32 << 10, 8), cache(2, "unified", 1 << 20, 16),
                   cache(3, "unified", 4 << 20, 16)]}))
    return ["--topology", scratch / "machine.json"]


TWINS = {
    "gather": ("contiguous_gather", "values"),
    "stride": ("stride_against_layout", "matrix"),
    "sparse": ("partly_used_lines", "particles"),
    "conflict": ("conflict_misses", "rows"),
    "tlb": ("tlb_misses", "table"),
    "churn": ("memory_churn", "buffer"),
    "sharing": ("false_sharing", "tallies"),
    "touch": ("serial_first_touch", "cells"),
}


def traces_of(tracer, twin):
    return (tracer.launch(target("twins"), twin, state).trace for state in ("faulty", "mended"))


@pytest.mark.parametrize("twin", [sanitized("gather"), *list(TWINS)[1:]])
def test_the_fault_is_named_and_its_twin_is_not(tracer, machine, twin):
    faulty, mended = traces_of(tracer, twin)
    first = faulty.json("summary", *machine)["findings"][0]
    assert (first["kind"].removeprefix("potential_"), first["object"]) == TWINS[twin]
    assert first["place"]["location"] == location("twins.c", twin) and first["speedup"] > 1
    assert "nothing stands out" in mended.report("summary", *machine).stdout


@pytest.mark.parametrize("twin", ["gather", *map(long, list(TWINS)[1:])])
def test_the_summary_fills_one_screen_and_diff_shows_the_cure(tracer, machine, twin):
    (faulty, mended), name = traces_of(tracer, twin), TWINS[twin][1]
    text = faulty.report("summary", *machine).stdout
    assert faulty.json("summary", *machine)["findings"][0]["title"] in text
    assert len(text.splitlines()) <= 24

    change = mended.json("diff", *machine, faulty.path)
    assert change["speedup"] > 1.03 and not change["new"]["findings"]
    assert change["objects"][0]["object"] == name and change["objects"][0]["change"] < 0
    assert name in mended.report("diff", *machine, faulty.path).stdout


@pytest.mark.long
@pytest.mark.parametrize("twin", ["stride", "sparse", "conflict", "tlb", "gather", "churn",
                                  "sharing"])
def test_bursts_lead_with_the_same_finding(tracer, twin):
    def first(trace):
        finding = trace.json("summary")["findings"][0]
        return (finding["kind"].removeprefix("potential_"), finding["object"],
                finding["place"]["location"])

    exact = tracer.launch(target("twins"), twin, "faulty", 3).trace
    bursts = tracer.using(mode="bursts").launch(
        target("twins"), twin, "faulty", 10**9, lossless=False,
        options=["--duration", "10s", "--exit-after-tracing"]).trace
    assert first(bursts) == first(exact)


def test_the_evidence_is_what_the_program_does(tracer, machine):
    def evidence(twin):
        trace = tracer.launch(target("twins"), twin, "faulty").trace
        return trace.json("summary", *machine)["findings"][0]["evidence"]

    assert f"{1160 * 1160:,} L1 misses, and 8 bytes used" in evidence("stride")
    assert f"100% of the {2000 * 1024:,} lanes" in evidence("gather")


def test_one_node_gets_a_forecast_and_no_finding(forge):
    first, second = forge.thread(100), forge.thread(101)
    first.map(0x100000, 1 << 20)
    for time, thread in enumerate((first, second), 1):
        thread.stamp(time)
        for line in range(4096):
            thread.at(0x1000).store(0x100000 + 64 * line)
    trace = forge.write(launched=True, topology={"nodes": [{"cpus": "0-1"}]})
    report = trace.json("summary")
    assert not report["findings"] and report["forecasts"][0]["kind"] == "serial_first_touch"
    assert "nothing stands out on this machine" in trace.report("summary").stdout


def test_diff_follows_lines_and_blocks_through_a_rebuild(tracer, scratch):
    def traced(name, before, rounds):
        (scratch / "app.c").write_text(before + f"""#include <stdlib.h>
            int main(void) {{
                volatile long *kept = malloc(8000), *grown = malloc(8000);
                for (int i = 0; i < 50000; i++)
                    kept[i % 1000] = i;
                {before}for (int i = 0; i < {rounds}; i++)
                    grown[i % 1000] = i;
            }}""")
        tracer.native("cc", "-O1", "-g", "-o", name, "app.c")
        return tracer.launch(scratch / name, options=["--allocations"]).trace

    old, new = traced("old", "", 10000), traced("new", "\n\n", 30000)
    report = new.json("diff", "--sort", "accesses", "--function", "main", old.path)
    [line], [function], [block] = (report[table] for table in
                                   ("source_lines", "functions", "objects"))
    assert (line["old"]["line"], line["new"]["line"], line["change"]) == (7, 11, 20000)
    assert (function["function"], function["change"]) == ("main", 20000)
    assert block["object"].startswith("grown[]") and block["old"]["accesses"] == 10000
    assert not old.json("diff", old.path)["functions"]
    assert "two traces" in old.report("diff", status=2).stderr


def test_few_samples_are_called_few(forge):
    thread = forge.thread()
    for count, is_few in ((20, True), (1000, False)):
        for _ in range(count):
            thread.event("sample").at(0x1000).load(0x5000)
        trace = forge.write(engine="sample")
        for name in ("hot", "summary"):
            done = trace.report(name)
            assert ("20 samples are too few to rank" in done.stderr) == is_few
        assert "nothing stands out" not in done.stdout and "exact trace" in done.stdout
        thread = forge.thread()


def test_the_closing_line_names_the_summary(tracer, scratch):
    done = subprocess.run([tracer.programs.attach, "--private", "-o", "a.trace", "--", "true"],
                          cwd=scratch, capture_output=True, text=True)
    assert "next: trace-report summary a.trace" in done.stderr
