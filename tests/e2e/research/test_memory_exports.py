"""The requests behind the caches, and what each export says that it has written."""

import gzip
import random
import struct
from collections import OrderedDict

import pytest

from harness import target

pytestmark = pytest.mark.sanitize

ONE_LEVEL = ["--addresses", "virtual", "--level", "L1I=none", "--level", "L2=none", "--level",
             "L3=none", "--level", "L1D=256,full"]


def requests(trace, *options):
    return trace.report("export", "--format", "ramulator", *options).stdout.splitlines()


def test_one_level_agrees_with_a_plain_model(forge):
    dice, thread, held, expected = random.Random(1), forge.thread(), OrderedDict(), []
    for _ in range(2000):
        line, writes = 0x10000 + 64 * dice.randrange(7), dice.random() < 0.3
        (thread.at(0x1000).store if writes else thread.at(0x2000).load)(line + 8)
        if line not in held:
            expected.append(f"LD {line:#x}")
        held[line] = held.pop(line, False) or writes
        if len(held) > 4:
            victim, is_dirty = held.popitem(last=False)
            expected += [f"ST {victim:#x}"] * is_dirty
    thread.end()
    assert requests(forge.write(), *ONE_LEVEL) == expected


def test_a_flush_writes_back_and_a_prefetch_reads(forge):
    thread = forge.thread().store(0x5000).run("0fae3b", ("flush", 0x5000, 1))
    thread.run("0f180b", ("prefetch", 0x5000, 1)).load(0x5000).load(0x503c).end()
    assert requests(forge.write(), *ONE_LEVEL) == [
        "LD 0x5000", "ST 0x5000", "LD 0x5000", "LD 0x5040"]


def test_a_line_that_moves_between_cores_stays_out_of_memory(forge):
    first, second = forge.thread(100), forge.thread(101)
    for time in range(10, 100, 20):
        first.stamp(time).at(0x1000).store(0x5000)
        second.stamp(time + 10).at(0x1000).store(0x5000)
    first.stamp(200).run("0fae3b", ("flush", 0x5000, 1)).end()
    second.stamp(200).end()
    assert requests(forge.write(), *ONE_LEVEL, "--cores", 2) == ["LD 0x5000", "ST 0x5000"]


def test_skipped_instructions_warm_the_caches_and_cycles_follow_the_rest(forge):
    forge.thread().load(0x5000).load(0x5000).nop().nop().store(0x6000).end()
    done = forge.write().report("export", "-f", "dramsim3", *ONE_LEVEL, "--skip-instrs", 1,
                                "--instrs-per-cycle", 2)
    assert done.stdout == "0x6000 READ 2\n"


def test_reads_are_the_fills_that_cache_counts(tracer, scratch):
    trace = tracer.launch(target("two_phases"), 1).trace
    options = ["--addresses", "allocated", "--level", "L3=4M,16", "--level", "L2=256K,8"]
    said = trace.json("export", "-f", "dramsim3", "-o", scratch / "out", *options)
    lines = [line.split() for line in (scratch / "out").read_text().splitlines()]
    kinds, cycles = [kind for _, kind, _ in lines], [int(cycle) for *_, cycle in lines]
    assert (kinds.count("READ"), kinds.count("WRITE")) == (said["reads"], said["writes"])
    assert said["reads"] == pytest.approx(trace.json("cache", *options)["levels"]["L3"]["fills"],
                                          rel=0.01)
    # It fills 16 MiB, and the chase then pushes a part of what is left out of the last level.
    assert 12 * 2**20 // 64 < said["writes"] < 17 * 2**20 // 64
    assert cycles == sorted(cycles) and all(int(line[0], 16) < 8 * 2**30 for line in lines)


def read_back(form, path):
    """The records of instructions, and those of accesses."""
    if form == "champsim":
        records = [*struct.iter_unpack("<2Q6Q", path.read_bytes())]
        return len(records), sum(address != 0 for record in records for address in record[2:])
    if form == "drmemtrace":
        entries = struct.iter_unpack("<HHQ", gzip.decompress(path.read_bytes()))
        types = [entry[0] for entry in entries]
        return (sum(each in (*range(10, 17), 29, 48, 49) for each in types),
                sum(each in (*range(7), 20) for each in types))
    marks = [line[0] for line in path.read_text().splitlines()]
    return marks.count("I") + marks.count("i"), len(marks) - marks.count("I") - marks.count("i")


@pytest.mark.parametrize("form", ["champsim", "drmemtrace", "lackey", "din"])
@pytest.mark.parametrize("expands", [[], ["--expand-rep"]])
def test_limits_and_counts_are_those_of_the_file(forge, scratch, form, expands):
    thread = forge.thread()
    for _ in range(3):
        thread.at(0x1000).rep_movsq(0x10000, 0x80000, 0x2100).rep_movsq(0x108, 0x208, -2)
        thread.rep_movsq(0x100, 0x200, 0).gather(0x10, None, 0x30, 0x30).masked_load(0x300, 0b1011)
        thread.run("48ff03", ("read", 0x40, 8), ("write", 0x40, 8)).run("0fae3b", ("flush", 64, 1))
        thread.run("0f180b", ("prefetch", 0x80, 1)).jump(0x1000)
    thread.end()
    trace, path = forge.write(), scratch / ("out.gz" if form == "drmemtrace" else "out")
    repeats = expands and form in ("champsim", "drmemtrace")
    for skip, most in ((0, 1), (0, 20), (1, 2), (1, 9), (3, 0), (0, 10**6)):
        said = trace.json("export", "-f", form, "-o", path, "--skip-instrs", skip, "--max-instrs",
                          most, *expands)
        assert read_back(form, path) == (said["instructions"], said["accesses"])
        assert said["instructions"] == min(most, 27 + 3 * 0x2100 * bool(repeats))


@pytest.mark.parametrize("options", [[], ["--thread", "T0"]])
def test_each_vector_adds_up_to_its_interval(tracer, options):
    trace = tracer.launch(target("thread_lives"), "all-at-once").trace
    sums = [sum(count for _, count in vector)
            for vector in trace.json("bbv", "--interval", 97, "--partial", *options)["vectors"]]
    assert set(sums[:-1]) == {97} and sum(sums) == len(trace.rows("--kind", "instr", *options))


@pytest.mark.parametrize("options, words", [
    (["-f", "din", "--level", "L2=1M"], "only ramulator"),
    (["-f", "ramulator", "--instrs-per-cycle", "2"], "only dramsim3"),
    (["-f", "ramulator", "-o", "%t"], "share the memory"),
    (["-f", "ramulator", "--addresses", "virtual", "--seed", "2"], "allocated"),
])
def test_refusals(forge, options, words):
    forge.thread().nop().end()
    assert words in forge.write().report("export", *options, status=2).stderr
