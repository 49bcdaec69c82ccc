"""Verdicts that must not depend on the schedule, on what stays in a cache, or on when we came."""

import pytest

from harness import target
from harness.analyses import findings, location, named
from harness.tiers import long, sanitized

ROUNDS, LOOKS = 200, 20000


def sharing(tracer, how, *options):
    return tracer.launch(target("shared_lines"), how, options=options).trace.json("sharing")


def test_stores_are_blamed_and_not_the_reads_beside_them(tracer):
    [text] = findings(sharing(tracer, "reads"), "false_sharing")
    store = location("shared_lines.c", "store")
    assert all(f"T{side} writes pair.own[{side}] at {store}" in text for side in (0, 1))


def test_an_array_that_is_dealt_out_is_one_finding(tracer):
    [text] = findings(sharing(tracer, "dealt"), "false_sharing")
    assert "in dealt:" in text and f"2,048 lines that moved {2048 * 5:,} times" in text


@pytest.mark.sanitize
def test_threads_that_never_interleave(tracer):
    report = sharing(tracer, "once")
    mixed, packed = sorted(findings(report, "potential_false_sharing"))
    assert "in packed:" in packed and location("shared_lines.c", "packed") in packed
    assert "T1 writes mixed.sum at" in mixed and "T0 reads mixed.step at" in mixed
    assert named(report["objects"], "packed")["transfers"] <= 2
    assert not findings(report, "no_false_sharing")


@pytest.mark.sanitize
def test_processes_share_a_file_at_different_addresses(tracer):
    report = sharing(tracer, "processes", "--follow")
    # One write may come before the child runs, the next is the first, and the third has no verdict.
    assert report["false_transfers"] >= 2 * ROUNDS - 3 and report["true_transfers"] == 0
    assert len(findings(report, "false_sharing")) == 1

    alone = sharing(tracer, "processes")
    assert [finding["kind"] for finding in alone["findings"]] == ["no_verdict"]


def test_a_table_in_the_cache_is_no_numa_problem(forge):
    first, second = forge.thread(100), forge.thread(101)
    first.map(0x100000, 1 << 20, "/large").map(0x400000, 4096, "/small").store(0x400000)
    for time, thread in enumerate((first, second), 1):
        thread.stamp(time)
        for line in range(2048):
            thread.at(0x1000).store(0x100000 + 64 * line).run("48ffc3")  # inc %rbx
            for _ in range(4):
                thread.load(0x400000)
    report = forge.write(launched=True).json("numa", "--topology", "2x1")
    large, small = (named(report["objects"], name) for name in ("/large", "/small"))
    assert (small["remote"], small["memory"]["remote"]) == (4 * 2048, 1)
    assert large["memory"] == {"local": 2048, "remote": 2048} and report["objects"][0] == large
    assert [finding["object"] for finding in report["findings"] if finding["problem"]] == ["/large"]


def test_a_replay_does_not_place_what_was_mapped_before_the_attach(forge):
    thread = forge.thread().map(0x100000, 4096, "/before").store(0x100000)
    thread.map(0x200000, 4096, "/after").store(0x200000)
    objects = forge.write().json("numa", "--topology", "2x1")["objects"]
    assert [(named(objects, name)["local"], named(objects, name)["unknown"])
            for name in ("/before", "/after")] == [(0, 1), (1, 0)]


@pytest.mark.parametrize("how", ["pause", long("yield"), long("looking"), sanitized("polling")])
def test_waiting_is_one_row_and_in_no_table(tracer, how):
    trace = tracer.launch(target("waits"), how).trace
    work, everything = (trace.json("hot", *options) for options in ([], ["--keep-waiting"]))
    assert work["functions"][0]["function"] == "work" and "waiting" not in everything
    assert named(work["objects"], "cells")["writes"] == 20 * 4096
    assert work["accesses"] + work["waiting"]["accesses"] == everything["accesses"]
    assert work["waiting"]["accesses"] > 0.9 * LOOKS
    rows = trace.json("hot", "--function", f"by_{how}", "--function", "poll_once")
    assert rows["accesses"] < LOOKS / 10
    for name in ("cache", "numa", "reuse", "summary"):
        assert f"Waiting: {work['waiting']['accesses']:,} accesses" in trace.report(name).stdout


@pytest.mark.parametrize("how, accesses", [("counting", 2 * LOOKS), ("computing", LOOKS)])
def test_a_loop_over_one_address_can_be_work(tracer, how, accesses):
    report = tracer.launch(target("waits"), how).trace.json("hot", "--function", f"by_{how}")
    assert report["accesses"] >= accesses and "waiting" not in report
