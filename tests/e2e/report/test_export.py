"""Exports and basic-block vectors, against records worked out from each format."""

import bz2
import gzip
import lzma
import struct
import subprocess

import pytest

from harness.forge import INDIRECT_CALL, INDIRECT_JUMP, START_UNIX_NS

pytestmark = pytest.mark.sanitize

MARKER = 28
EPOCH = START_UNIX_NS // 1000 + 11644473600000000


def text_cases(forge):
    thread = forge.thread().load(0x1fff000598)
    thread.run("48ff03", ("read", 0x40, 8), ("write", 0x40, 8))
    thread.run("0f180b", ("prefetch", 0x80, 1)).run("0fae3b", ("flush", 0xc0, 1))
    thread.rep_movsq(0x108, 0x208, -2).masked_load(0x300, 0b1011).end()
    return forge.write()


def test_lackey(forge):
    assert text_cases(forge).report("export", "--format", "lackey").stdout.splitlines() == [
        "I  00001000,3", " L 1fff000598,8", "I  00001003,3", " M 00000040,8", "I  00001006,3",
        "I  00001009,3", "I  0000100c,3", " L 00000108,8", " S 00000208,8", " L 00000100,8",
        " S 00000200,8", "I  0000100f,5", " L 00000300,8", " L 00000308,8", " L 00000318,8"]


def test_din(forge):
    assert text_cases(forge).report("export", "--format", "din").stdout.splitlines() == [
        "i 1000 3", "r 1fff000598 8", "i 1003 3", "r 40 8", "w 40 8", "i 1006 3", "i 1009 3",
        "c c0 1", "v c0 1", "i 100c 3", "r 100 10", "w 200 10", "i 100f 5", "r 300 10", "r 318 8"]


def test_din_splits_what_its_sizes_cannot_hold(forge):
    forge.thread().rep_movsq(0x10008, 0x80000, 0x2000).end()
    assert forge.write().report("export", "--format", "din").stdout.splitlines()[1:] == [
        "r 10008 7ff8", "r 18000 8008", "w 80000 8000", "w 88000 8000"]


def test_range_counts_the_chosen_thread(forge):
    for tid in (100, 101):
        forge.thread(tid).at(tid << 12).nop().nop().nop().nop().end()
    done = forge.write().report("export", "-f", "din", "--thread", 101, "--skip-instrs", 1,
                                "--max-instrs", 2)
    assert done.stdout == "i 65001 1\ni 65002 1\n"


@pytest.mark.parametrize("suffix, module", [("gz", gzip), ("xz", lzma), ("bz2", bz2)])
def test_compressed_by_name(forge, scratch, suffix, module):
    trace = text_cases(forge)
    for name in ("plain", f"packed.{suffix}"):
        trace.report("export", "--format", "champsim", "-o", scratch / name)
    packed = (scratch / f"packed.{suffix}").read_bytes()
    assert module.decompress(packed) == (scratch / "plain").read_bytes()


@pytest.mark.parametrize("options, words", [
    (["--format", "pin"], "drmemtrace, champsim"),
    (["--format", "champsim"], "-o PATH"),
    (["--format", "din", "-o", "/dev/full"], "No space"),
    (["--format", "din", "--max-instrs", "many"], "--max-instrs"),
])
def test_refusals(forge, options, words):
    assert words in text_cases(forge).report("export", *options, status=2).stderr


def champsim_records(path):
    """(pc, branch, taken, registers written and read, addresses written and read)"""
    return [(*fields[:3], *([*filter(None, fields[a:b])] for a, b in
                            ((3, 5), (5, 9), (9, 11), (11, 15))))
            for fields in struct.iter_unpack("<Q8B6Q", path.read_bytes())]


def champsim_branch_kind(written, read):
    """As ChampSim tells them apart."""
    other = bool(set(read) - {6, 25, 26})
    return {
        (False, False, False, False, False): "jump",
        (False, False, False, False, True): "indirect jump",
        (False, False, True, True, False): "conditional",
        (False, False, False, True, True): "conditional",
        (True, True, False, True, False): "call",
        (True, True, False, True, True): "indirect call",
        (True, True, False, False, False): "return",
    }[6 in written, 6 in read, 25 in read, 26 in read, other] if 26 in written else None


def test_champsim_branches(forge, scratch):
    thread = forge.thread().jump(0x2000).jump_if(0x3000, False).jump_if(0x3000, True)
    thread.call(0x4000, 0x7000).ret(0x3005, 0x7000)
    thread.run("ff2500000000", ("read", 0x300b, 8), branch=INDIRECT_JUMP, to=0x5000)
    thread.run("ff2424", ("read", 0x7008, 8), branch=INDIRECT_JUMP, to=0x5100)
    thread.run("ff1500000000", ("read", 0x5106, 8), ("write", 0x7000, 8), branch=INDIRECT_CALL)
    thread.run("488d0500000000").syscall(39, 0).end()
    forge.write().report("export", "--format", "champsim", "-o", scratch / "out")
    assert [(champsim_branch_kind(written, read), branch, taken)
            for _, branch, taken, written, read, _, _ in champsim_records(scratch / "out")] == [
        ("jump", 1, 1), ("conditional", 1, 0), ("conditional", 1, 1), ("call", 1, 1),
        ("return", 1, 1), ("indirect jump", 1, 1), ("indirect jump", 1, 1),
        ("indirect call", 1, 1), (None, 0, 0), (None, 0, 0)]


def test_champsim_dependencies_and_slots(forge, scratch):
    thread = forge.thread().load(0x5000).run("01c1").run("50", ("write", 0x7000, 8))
    thread.run("c8000003", *(("write", 0x6000 + 8 * i, 8) for i in range(5))).end()
    summary = forge.write().json("export", "--format", "champsim", "-o", scratch / "out")
    load, add, push, enter = champsim_records(scratch / "out")
    (rax,) = load[3]
    assert load[5:] == ([], [0x5000]) and rax not in load[4]
    assert rax in add[4] and 25 in add[3]
    assert set(push[4]) == {rax, 6} and push[3] == [6]
    assert enter[5] == [0x6000, 0x6008] and summary["did_not_fit"] == 3


def test_champsim_file_has_one_thread(forge, scratch):
    forge.thread(100).nop().end()
    forge.thread(101).stamp(9).nop().nop().end()
    trace = forge.write()
    assert "left out" in trace.report("export", "-f", "champsim", "-o", scratch / "one").stderr
    trace.report("export", "-f", "champsim", "-o", scratch / "each.%t")
    assert [len(champsim_records(scratch / name)) for name in ("one", "each.100", "each.101")] == [
        1, 1, 2]


def drmemtrace_entries(trace, directory, *options):
    trace.report("export", "--format", "drmemtrace", "-o", directory, *options)
    return [list(struct.iter_unpack("<HHQ", path.read_bytes()))
            for path in sorted(directory.glob("trace/drmemtrace.app.*.trace"))]


def encoding(code):
    return 47, len(code) // 2, int.from_bytes(bytes.fromhex(code), "little")


def test_drmemtrace_thread(forge, scratch):
    thread = forge.thread().stamp(5000, 1).load(0x5000).jump_if(0x1000, True).load(0x5008)
    thread.ret(0x2000, 0x7000).stamp(9000, 1).event("signal", 10, 0, 0x2000, 0, 0x3000)
    thread.at(0x3000).syscall(15).event("signal_return", 0x2000)
    thread.at(0x2000).run("48b80102030405060708").run("0f1803", ("prefetch", 0x80, 1)).end()
    later = [(MARKER, 2, EPOCH + 9), (MARKER, 3, 1)]
    assert drmemtrace_entries(forge.write(), scratch / "out") == [[
        (25, 0, 7), (MARKER, 12, 7), (MARKER, 9, 0x640), (22, 4, 100), (24, 4, 100),
        (MARKER, 10, 64), (MARKER, 20, 0), (MARKER, 18, 4096), (MARKER, 2, EPOCH + 5),
        (MARKER, 3, 1), (MARKER, 14, 0),
        encoding("488b03"), (10, 3, 0x1000), (0, 8, 0x5000),
        encoding("0f85f7ffffff"), (48, 6, 0x1003), (10, 3, 0x1000), (0, 8, 0x5008),
        encoding("c3"), (MARKER, 29, 0x2000), (16, 1, 0x1003), (0, 8, 0x7000),
        (MARKER, 0, 0x2000), (MARKER, 40, 10), *later,
        encoding("0f05"), (10, 2, 0x3000), *later, (MARKER, 25, 15), (MARKER, 1, 0x3002), *later,
        encoding("48b8010203040506"), encoding("0708"), (10, 10, 0x2000),
        encoding("0f1803"), (10, 3, 0x200a), (6, 1, 0x80), (23, 4, 100), (26, 0, 0)]]


def test_drmemtrace_rep_gather_and_gap(forge, scratch):
    forge.thread(100).rep_movsq(0x100, 0x200, 2).event("loss", 2, 1).at(0x4000).nop().end()
    forge.thread(101).gather(0x10, None, 0x30, None).end()
    trace = forge.write()
    whole, gather = drmemtrace_entries(trace, scratch / "whole")
    assert whole[12:16] == [(10, 3, 0x1000), (0, 16, 0x100), (1, 16, 0x200), (MARKER, 14, 1)]
    assert (whole[2], gather[2]) == ((MARKER, 9, 0x640), (MARKER, 9, 0x740))
    assert gather[12:15] == [(10, 6, 0x1000), (0, 8, 0x10), (0, 8, 0x30)]
    assert drmemtrace_entries(trace, scratch / "expanded", "--expand-rep")[0][12:18] == [
        (10, 3, 0x1000), (0, 8, 0x100), (1, 8, 0x200),
        (29, 3, 0x1000), (0, 8, 0x108), (1, 8, 0x208)]
    again = trace.report("export", "--format", "drmemtrace", "-o", scratch / "whole", status=2)
    assert "already has files" in again.stderr
    piped = subprocess.check_output([forge.report_program, "export", "-f", "drmemtrace", "-o", "-",
                                     "--thread", "101", trace.path])
    assert list(struct.iter_unpack("<HHQ", piped)) == gather


def test_bbv(forge, scratch):
    thread = forge.thread().nop()
    for again in (True, True, False):
        thread.nop().nop().jump_if(0x1001, again)
    thread.nop().end()
    trace = forge.write()
    lines = trace.report("bbv", "--interval", 5, "--pc-file", scratch / "pcs").stdout.splitlines()
    assert lines[:2] == ["T:1:4   :2:1   ", "T:2:5   "]
    assert all(line.startswith("#") for line in lines[2:])
    assert [line.split(":")[:3] for line in (scratch / "pcs").read_text().splitlines()] == [
        ["F", "1", "1000"], ["F", "2", "1001"], ["F", "3", "1009"]]
    assert trace.json("bbv", "--interval", 5, "--partial")["vectors"] == [
        [[1, 4], [2, 1]], [[2, 5]], [[3, 1]]]
    assert "lower --interval" in trace.report("bbv").stderr
