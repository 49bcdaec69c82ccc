"""The file format is what the manual says, stays readable, and can be cut into parts."""

import hashlib
import json
import platform
import re

import pytest

from harness import Trace
from harness.programs import TESTS
from harness.manual_reader import ManualReader

# Two threads that use every shape of operand. Never record it again: it stands for the files that
# users have. A new version of the format adds its own.
KEPT = TESTS / "formats/version-1.trace"
KEPT_ROWS_DIGEST = "a38832a71283304c"
EVENT_NAMES = {16: "thread_start", 17: "thread_end", 20: "map", 22: "syscall", 23: "syscall_return"}


def rows_of(manual):
    return [(record.tid, record.kind, record.pc, record.address, record.size)
            for record in manual.records if isinstance(record.kind, str)]


def assert_readers_agree(trace):
    manual = ManualReader(trace.path)
    assert trace.rows() == rows_of(manual)
    events = trace.records("--time", "--kind", ",".join(EVENT_NAMES.values()))
    assert [(event["kind"], event["tid"], event["time"], event.get("cpu", -1))
            for event in events] == [
        (EVENT_NAMES[record.kind], record.tid, record.time, record.cpu)
        for record in manual.records if record.kind in EVENT_NAMES]
    assert [event["number"] for event in events if event["kind"] == "syscall"] == [
        record.address[0] for record in manual.records if record.kind == 22]
    assert manual.footer["instructions"] == trace.counts["instructions"]
    assert manual.header["engine"] == trace.counts["engine"]
    assert manual.index == [
        [c.type, c.flags, c.size, c.thread, c.first_time, c.last_time - c.first_time, c.tid,
         c.instructions, c.lost, c.last_window]
        for offset, c in manual.chunks if offset < manual.index_offset]
    return manual


@pytest.mark.sanitize
def test_the_kept_trace_reads_as_it_did(tracer):
    trace = Trace(KEPT, tracer.programs.report)
    trace.verify("translate")
    manual = assert_readers_agree(trace)
    assert hashlib.sha256(repr(rows_of(manual)).encode()).hexdigest()[:16] == KEPT_ROWS_DIGEST
    assert manual.shapes == set(range(7))


def test_the_manual_is_enough_to_read_a_new_trace(tracer):
    manual = assert_readers_agree(tracer.launch("/bin/true").trace)
    modules = {json.loads(note)["path"] for (kind, _), note in manual.notes.items() if kind == 1}
    assert any("libc" in path for path in modules)
    assert all(path.encode() in manual.mapping_paths for path in modules)


def test_the_header_names_the_architecture(tracer):
    header = ManualReader(tracer.launch("/bin/true").trace.path).header
    assert header["architecture"] == platform.machine()
    assert "architecture" not in ManualReader(KEPT).header


@pytest.mark.parametrize("command", [["counts"], ["dump"], ["check"], ["cut", "-o", "-"]])
def test_another_architecture_is_refused(forge, command):
    forge.thread().nop().end()
    done = forge.write(architecture="aarch64").report(*command, status=2)
    assert "a trace of aarch64 code" in done.stderr and not done.stdout


def test_each_event_of_the_manual_is_known_and_is_layout_if_it_says_so(forge):
    page = (TESTS.parent / "man/tracerd-trace.5.scd").read_text()
    rows = re.findall(r"^(\d\d) ([A-Z_]+)( +L )?", page, re.MULTILINE)
    header = (TESTS.parent / "proto/tracerd.h").read_text().split("};")[0]
    assert [(name, number) for number, name, _ in rows] == re.findall(
        r"TRACERD_(\w+) = (\d\d)", header)
    for _, name, is_layout in rows:
        thread = forge.thread(start=False)
        thread.map(0x1000, 0x1000) if name == "MAP" else thread.event(name.lower())
        trace = forge.write()
        assert [event["kind"] for event in trace.records("--kind", "event")] == [name.lower()]
        assert any(chunk.flags & 1 for _, chunk in ManualReader(trace.path).chunks) == bool(
            is_layout), name


@pytest.mark.parametrize("limit", [64 << 10, 1 << 20])
def test_a_file_ends_just_below_its_limit(tracer, limit):
    script = "import random; sorted(random.random() for _ in range(100000))"
    run = tracer.launch("/usr/bin/python3", "-c", script, options=["--max-size", limit])
    assert limit * 0.9 < run.trace.path.stat().st_size <= limit


def cut(tracer, trace, *options):
    path = tracer.directory / "part.trace"
    path.unlink(missing_ok=True)
    trace.report("cut", "-o", path, *options)
    part = Trace(path, tracer.programs.report)
    part.verify("translate")
    return part


@pytest.mark.sanitize
def test_a_part_has_its_rows_and_symbols(tracer):
    whole = tracer.launch("/bin/true").trace
    lines = whole.report("dump", "--kind", "instr").stdout.splitlines()
    part = cut(tracer, whole, "--skip-instrs", "1K", "--max-instrs", 3001)
    assert part.report("dump", "--kind", "instr").stdout.splitlines() == lines[1024:1024 + 3001]


def test_each_thread_can_be_cut_out(tracer):
    whole = Trace(KEPT, tracer.programs.report)
    rows = whole.rows()
    tids = {row.tid for row in rows}
    assert len(tids) > 1
    for tid in tids:
        assert cut(tracer, whole, "--thread", tid).rows() == [row for row in rows if row.tid == tid]


def test_a_failed_cut_leaves_no_file_and_spares_its_input(tracer):
    path = tracer.directory / "whole.trace"
    original = KEPT.read_bytes()
    path.write_bytes(original)
    whole, part = Trace(path, tracer.programs.report), tracer.directory / "part.trace"
    assert "overwritten" in whole.report("cut", "-o", path, status=2).stderr
    assert "leaves nothing" in whole.report("cut", "-o", part, "--skip-instrs=1G", status=2).stderr
    assert path.read_bytes() == original and not part.exists()
