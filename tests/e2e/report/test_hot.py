"""trace-report hot: who touches what, in which pattern and under which calls."""

import collections
import random

import pytest

from harness import SOURCES, target

ACCESSES = 2000


def by(rows, member):
    return {row[member]: row for row in rows}


@pytest.mark.sanitize
def test_program_with_known_patterns(tracer):
    run = tracer.launch(target("access_patterns"))
    hot = run.trace.json("hot", "--top", 0)
    assert (hot["reads"], hot["writes"]) == (run.trace.counts["reads"], run.trace.counts["writes"])

    objects = by(hot["objects"], "name")
    for name, direction, pattern in (
            ("forward", "writes", "sequential"), ("unrolled", "writes", "sequential"),
            ("columns", "reads", "strided"), ("scattered", "reads", "random"),
            ("counter", "writes", "fixed")):
        row = objects[name]
        assert (row["kind"], row[direction], row["bytes"], row["pattern"]) == (
            "global", ACCESSES, 8 * ACCESSES, pattern), name
    assert objects["columns"]["stride"] == 256
    for tid in run.stdout.split():
        assert ACCESSES <= objects[f"stack of thread {int(tid)}"]["writes"] < 2 * ACCESSES

    source = (SOURCES / "access_patterns.c").read_text().splitlines()
    line = 1 + next(i for i, text in enumerate(source) if "the forward line" in text)
    row = by(hot["lines"], "location")[f"access_patterns.c:{line}"]
    assert (row["function"], row["writes"]) == ("write_forward", ACCESSES)
    assert by(hot["functions"], "function")["fill"]["writes"] == 3 * ACCESSES

    folded = run.trace.report("hot", "--folded").stdout.splitlines()
    assert sum(int(line.rsplit(" ", 1)[1]) for line in folded) == hot["accesses"]
    assert any(line.endswith(f";main;write_array;fill {ACCESSES}") for line in folded)
    assert any(line.endswith(f";use_stack;write_array;fill {2 * ACCESSES}") for line in folded)

    assert len(run.trace.rows("--function", "write_array", "--kind", "write")) == 3 * ACCESSES
    assert len(run.trace.rows("--object", "columns")) == ACCESSES


@pytest.mark.sanitize
@pytest.mark.parametrize("seed", range(3))
def test_objects_follow_a_changing_address_space(forge, seed):
    """Against a model that keeps the owner of every 16 bytes."""
    generator = random.Random(seed)
    thread = forge.thread()
    files, blocks, expected = {}, {}, collections.Counter()
    base, cells = 0x100000, 4096

    def overlapping(span):
        return [first for first, (size, _) in blocks.items()
                if first < span.stop and first + size > span.start]

    for step in range(3000):
        choice, cell = generator.random(), generator.randrange(cells)
        pages = range(cell & ~255, (cell & ~255) + 256 * generator.randint(1, 4))
        if choice < 0.02:
            thread.map(base + 16 * pages.start, 16 * len(pages), f"/file{step}")
            files.update(dict.fromkeys(pages, f"/file{step}"))
        elif choice < 0.03:
            thread.event("unmap", base + 16 * pages.start, 16 * len(pages))
            files.update(dict.fromkeys(pages, "unknown memory"))
            blocks = {first: blocks[first] for first in blocks.keys() - overlapping(pages)}
        elif choice < 0.15:
            size, site = generator.randint(1, 40), generator.randint(1, 5)
            if not overlapping(range(cell, cell + size)):
                thread.event("allocate", base + 16 * cell, 16 * size, site)
                blocks[cell] = size, f"heap from code (no symbol) ({site:#x})"
        elif choice < 0.22 and blocks:
            first = generator.choice(sorted(blocks))
            thread.event("free", base + 16 * first)
            del blocks[first]
        else:
            thread.at(0x1000 + 16 * generator.randrange(3)).load(base + 16 * cell)
            owners = [blocks[first][1] for first in overlapping(range(cell, cell + 1))]
            expected[owners[0] if owners else files.get(cell, "unknown memory")] += 1
    for site in range(1, 6):
        thread.note(2, site, site)
    thread.end()
    rows = forge.write().json("hot", "--top", 0)["objects"]
    assert {row["name"]: row["reads"] for row in rows} == expected


def test_block_outlives_a_failed_realloc_and_grows_to_its_usable_size(forge):
    restored = 2
    thread = forge.thread().event("allocate", 0x8000, 32, 1).event("free", 0x8000, 2)
    thread.event("allocate", 0x8000, 0, 2, 0, restored).load(0x8018).load(0x8020)
    thread.event("usable_size", 0x8000, 40).load(0x8020).note(2, 1, 1).note(2, 2, 2).end()
    assert {row["name"]: row["reads"] for row in forge.write().json("hot")["objects"]} == {
        "heap from code (no symbol) (0x1)": 2, "unknown memory": 1}


def test_a_pool_block_names_only_its_own_part_of_a_block(forge):
    pool = 16
    thread = forge.thread().event("allocate", 0x8000, 256, 1)
    thread.event("allocate", 0x8040, 16, 2, pool).load(0x8000).load(0x8040).load(0x8050)
    thread.event("free", 0x8040, 2, pool).load(0x8040).note(2, 1, 1).note(2, 2, 2).end()
    assert {row["name"]: row["reads"] for row in forge.write().json("hot")["objects"]} == {
        "heap from code (no symbol) (0x1)": 3, "heap from code (no symbol) (0x2)": 1}


def test_address_spaces_stay_apart(forge):
    parent = forge.thread(100, pid=100).map(0x5000, 4096, "/inherited").load(0x5000)
    parent.event("fork", 200, 17).stamp(30).load(0x5000).end()
    child = forge.thread(200, pid=200, start=False).stamp(10).event("thread_start")
    child.load(0x5000).map(0x5000, 4096, "/own").load(0x5000).end()
    rows = forge.write().json("hot")["objects"]
    assert sorted((row["space"], row["name"], row["reads"]) for row in rows) == [
        (0, "/inherited", 2), (1, "/inherited", 1), (1, "/own", 1)]


def test_main_stack_grows_without_an_event(forge):
    top = 0x7ffd00000000
    forge.thread(stack=top - 64).map(top - 4096, 4096, "[stack]").load(top - (1 << 20)).end()
    assert forge.write().json("hot")["objects"][0]["name"] == "stack of thread 100"


def test_gathers_are_a_pattern(forge):
    forge.thread().gather(0x8000, 0x9000, None, 0x7000).end()
    assert forge.write().json("hot")["functions"][0]["pattern"] == "gathered"


def test_folded_stacks_survive_a_long_jump(forge):
    thread = forge.thread().call(0x2000, 0x7ff0).call(0x3000, 0x7fe0).call(0x4000, 0x7fd0)
    thread.at(0x2100).call(0x5000, 0x7fe0).load(0x9000).end()
    stacks = forge.write().json("hot", "--folded", "--by", "line")["folded"]
    depths = {row["stack"].split(";")[-1]: row["stack"].count(";") - 1 for row in stacks}
    assert depths == {"0x1000": 0, "0x2000": 1, "0x3000": 2, "0x2100": 1, "0x5000": 2}


def test_folded_samples_take_their_snapshots(forge):
    thread = forge.thread().event("sample", 7).load(0x9000).event("sample", 8).load(0x9000)
    thread.note(3, 7, 1).note(2, 1, 0x1000, 0x2005, 0x3005).end()
    stacks = forge.write(engine="sample").json("hot", "--folded")["folded"]
    assert [(row["stack"].count(";"), row["accesses"]) for row in stacks] == [(2, 1), (0, 1)]
