"""A trace of each mode that an earlier release wrote opens whole, and says what its program did.

tests/formats/1 holds traces of tests/targets/own_account.c, each with the account that the
program printed in that run. tests/formats/2 holds the ends of two runs of hot_loops.c, one of
them stepped, and a run of own_account.c with --values.
Never record them again: they stand for the files that users have.
"""

import json

import pytest

from harness import Trace
from harness.programs import TESTS

pytestmark = pytest.mark.sanitize

ENGINES = {"exact": "translate", "step": "step", "sample": "sample", "watch": "watch",
           "faults": "faults", "allocations": "translate"}


@pytest.fixture
def kept(tracer):
    def open_whole(name):
        path = TESTS / "formats/1" / f"{name}.trace"
        trace = Trace(path, tracer.programs.report)
        account = json.loads(path.with_suffix(".json").read_text())
        trace.verify(ENGINES[name])
        assert trace.counts["trace"]["complete"]
        assert trace.counts["trace"]["pid"] == account["pid"]
        return trace, account

    return open_whole


def stores(trace, account):
    return [row for row in trace.rows() if row.pc == account["store"] and row.kind != "instr"]


def one_lap(account):
    return [(account["pid"], "write", account["store"], account["cells"] + 8 * i, 8)
            for i in range(account["count"])]


@pytest.mark.parametrize("name", ["exact", "step", "watch", "allocations"])
def test_every_store_is_there(kept, name):
    trace, account = kept(name)
    assert stores(trace, account) == one_lap(account)


def test_both_engines_ran_the_same_instructions(kept):
    translated, stepped = ([row.pc for row in kept(name)[0].rows("--kind", "instr")]
                           for name in ("exact", "step"))
    assert translated and translated == stepped


def test_samples_are_among_the_stores(kept):
    trace, account = kept("sample")
    sampled = set(stores(trace, account))
    assert sampled and sampled <= set(one_lap(account))


def test_hits_have_the_values_stored(kept):
    trace, account = kept("watch")
    values = [int(hit["value"], 16) for hit in trace.events("watch_hit")]
    assert values == [i + 1 for i in range(account["count"])]


def test_the_crash_names_its_store(kept):
    trace, account = kept("faults")
    [crash] = trace.json("heap", status=1)["findings"]
    assert (int(crash["pc"], 16), crash["access"], int(crash["address"], 16)) == (
        account["store"], "write", account["unmapped"])


def test_the_heap_has_both_blocks(kept):
    trace, account = kept("allocations")
    assert [(event["kind"], int(event["address"], 16), event["size"])
            for event in trace.events("allocate", "free")] == [
        ("allocate", account["freed"], account["freed_size"]),
        ("allocate", account["kept"], account["kept_size"]), ("free", account["freed"], 0)]
    heap = trace.json("heap")
    assert heap["peak"]["bytes"] == account["freed_size"] + account["kept_size"]
    assert heap["live"]["bytes"] == account["kept_size"]


def test_blocks_of_version_2_go_on_into_other_mappings(tracer):
    hot, stepped = (Trace(TESTS / f"formats/2/{name}.trace", tracer.programs.report)
                    for name in ("hot", "step"))
    hot.verify("translate")
    ours, reference = ([(record["kind"], record["pc"], record["address"], record["function"])
                        for record in trace.records("--symbols", "--kind", "instr,access")]
                       for trace in (hot, stepped))
    assert len(reference) > 3000 and ours == reference


def test_version_2_has_the_values_stored(tracer):
    path = TESTS / "formats/2/values.trace"
    account = json.loads(path.with_suffix(".json").read_text())
    records = Trace(path, tracer.programs.report).records("--kind", "write")
    assert [int(record["value"], 16) for record in records if int(record["pc"], 16)
            == account["store"]] == [i + 1 for i in range(account["count"])]
