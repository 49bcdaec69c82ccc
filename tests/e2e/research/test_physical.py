"""Physical addresses: recorded for root, made up for others, and used by caches and exports."""

import csv
import os
import struct

import pytest

from harness import NOBODY, both_engines, target
from harness.service import ERROR, Service, obedient

PAGE = 4096


def may_read_frames():
    with open("/proc/self/pagemap", "rb") as pagemap:
        return struct.unpack("<Q", os.pread(pagemap.fileno(), 8, id(PAGE) // PAGE * 8))[0] % 2**55


needs_frames = pytest.mark.skipif(not may_read_frames(), reason="needs CAP_SYS_ADMIN")


@needs_frames
@both_engines
def test_each_write_has_the_frame_that_the_target_was_told(tracer):
    run = tracer.launch(target("moving_pages"), options=["--physical"])
    told = [line.split() for line in run.stdout.decode().splitlines()]
    text = run.trace.report("dump", "--format", "csv", "--kind", "write", "--address",
                            f"{told[0][0]}+64").stdout
    assert [[row["address"], row["physical"]] for row in csv.DictReader(text.splitlines())] == told
    assert told[0][1][:-3] != told[1][1][:-3]


@needs_frames
def test_processes_share_the_frames_of_shared_memory_alone(tracer):
    program = tracer.spawn(target("process_tree"))
    line, *_ = program.expect("ready")
    session = tracer.attach(program, ["--follow", "--physical"])
    program.send()
    program.expect("done")
    frames = {}
    for record in session.detach().trace.records("--function", "work", "--kind", "write"):
        frames.setdefault(int(record["address"], 16) // PAGE, set()).add(record["physical"][:-3])
    assert len(frames.pop(line // PAGE)) == 1
    assert frames and all(len(each) == 4 for each in frames.values())


@pytest.mark.root
def test_a_user_is_refused_by_client_and_daemon(tracer):
    service = Service(tracer)
    program = obedient(service.user(NOBODY))
    run = service.user(NOBODY).attach(program, ["--physical"], wait=False).finish(125, verify=False)
    assert "CAP_SYS_ADMIN" in run.stderr and "--addresses allocated" in run.stderr
    for uid in (NOBODY, 0):
        refusal = service.connect(uid).greet().trace(program.pid, physical=True).until(ERROR)
        assert "never reads physical addresses" in str(refusal)


def din(trace, *options):
    lines = trace.report("export", "--format", "din", *options).stdout.splitlines()
    return [(kind, int(address, 16), int(size, 16)) for kind, address, size in map(str.split, lines)
            if kind != "i"]


def test_an_export_follows_a_move_and_splits_at_pages(forge):
    thread = forge.thread().event("physical", 0x5000, PAGE, 0x90000)
    thread.event("physical", 0x6000, PAGE, 0x20000).load(0x5ffe)
    thread.event("physical", 0x5000, PAGE, 0x70000).store(0x5008).end()
    trace = forge.write(physical=True)
    assert din(trace, "--addresses", "physical") == [
        ("r", 0x90ffe, 2), ("r", 0x20000, 6), ("w", 0x70008, 8)]
    assert din(trace) == [("r", 0x5ffe, 8), ("w", 0x5008, 8)]


def test_drmemtrace_gets_markers(forge, scratch):
    forge.thread().event("physical", 0x5000, PAGE, 0x90000).load(0x5008).load(0x5010).end()
    forge.write(physical=True).report("export", "-f", "drmemtrace", "--addresses", "physical", "-o",
                                      scratch / "out")
    entries = struct.iter_unpack("<HHQ", next(scratch.glob("out/trace/*")).read_bytes())
    assert [entry for entry in entries if entry[:2] in ((28, 15), (28, 16), (28, 17), (0, 8))] == [
        (28, 16, 0x1000), (28, 15, 0x90000), (28, 17, 0x5000), (0, 8, 0x5008), (0, 8, 0x5010)]


def test_caches_conflict_by_physical_address(forge):
    thread = forge.thread().event("physical", 0x10000, PAGE, 0x80000)
    thread.event("physical", 0x11000, PAGE, 0x90000)
    for _ in range(50):
        thread.at(0x1000).load(0x10000).load(0x11000)
    thread.end()
    trace = forge.write(physical=True)
    misses = [trace.json("cache", "--level", "L1D=64K,1", "--keep-waiting", *options)["data_misses"]
              for options in ([], ["--addresses", "virtual"])]
    assert misses == [100, 2]


def test_allocated_pages_are_distinct_and_follow_the_seed(forge):
    thread = forge.thread()
    for page in [*range(200)] * 2:
        thread.at(0x1000).load(0x7f0000000000 + page * PAGE + 24)
    thread.end()
    trace = forge.write()
    first, again, other = ([address for _, address, _ in din(trace, "--memory", "1M", "--seed", n)]
                           for n in (7, 7, 8))
    assert first == again != other and first[:200] == first[200:] and len(set(first)) == 200
    assert all(address % PAGE == 24 and PAGE <= address < 2**20 for address in first)


def test_too_little_memory_is_an_error_but_unmapped_pages_return(forge):
    for unmaps, status in ((False, 2), (True, 0)):
        thread = forge.thread()
        for page in range(300):
            thread.at(0x1000).load(0x100000 + page * PAGE).stamp(page)
            if unmaps:
                thread.event("unmap", 0x100000 + page * PAGE, PAGE)
        thread.end()
        done = forge.write().report("export", "-f", "din", "--memory", "1M", status=status)
        assert unmaps or "--memory" in done.stderr


def test_physical_addresses_that_a_trace_lacks_are_refused(forge):
    forge.thread().load(0x5000).end()
    assert "--physical" in forge.write().report("cache", "--addresses", "physical", status=2).stderr
