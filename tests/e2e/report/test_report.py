"""What all of trace-report's subcommands share, with counts and dump, on forged traces."""

import csv
import json
import os
import random
import resource
import signal
import subprocess

import pytest

from harness import needs_cpu, target
from harness.forge import OPAQUE

pytestmark = pytest.mark.sanitize


def run(forge, *arguments, status=0, **options):
    done = subprocess.run([forge.report_program, *map(str, arguments)], capture_output=True,
                          text=True, **options)
    assert done.returncode == status, done.stderr
    return done


def mixed(forge, **header):
    main, other = forge.thread(100), forge.thread(101)
    main.load(0x5000).store(0x5008).run("0f180b", ("prefetch", 0x5040, 1))
    main.rep_movsq(0x6000, 0x7000, 3).syscall(39, 100).end()
    other.stamp(50).gather(0x8000, 0x8008, None, 0x903c).gather(None, None, None, None)
    other.event("loss", 2, 5).at(0x2000).run("90", flags=OPAQUE).end()
    return forge.write(**header)


def long_trace(forge):
    """Random addresses do not compress, so this has several chunks and is dealt to cores."""
    generator = random.Random(1)
    threads = [forge.thread(100 + i) for i in range(4)]
    for thread in threads:
        for _ in range(6000):
            thread.at(0x1000).gather(*(generator.getrandbits(46) for _ in range(4)))
            thread.jump(0x1000)
        thread.end()
    return forge.write()


def test_counts(forge):
    counts = mixed(forge).counts
    expected = {"instructions": 8, "reads": 5, "writes": 2, "prefetches": 1, "read_bytes": 56,
                "write_bytes": 32, "syscalls": 1, "lost": 6, "engine": "translate"}
    assert {name: counts[name] for name in expected} == expected
    assert [(row["tid"], row["instructions"], row["reads"]) for row in counts["threads"]] == [
        (100, 5, 2), (101, 3, 3)]
    assert [(row["name"], row["count"]) for row in counts["opcode_mix"][:2]] == [
        ("mov", 2), ("vpgatherqq", 2)]
    assert [row["name"] for row in counts["syscall_mix"]] == ["getpid"]
    # The last lane straddles two lines.
    gathers = counts["gathers"]
    assert (gathers["count"], gathers["lanes"], gathers["lines"]) == (2, 3, 3)
    assert gathers["by_lanes"] == gathers["by_lines"] == [1, 0, 0, 1]


def test_cores_give_one_answer(forge):
    trace = long_trace(forge)
    assert trace.path.stat().st_size > 512 << 10
    counts = trace.json("counts", "--jobs", 4)
    assert (counts["instructions"], counts["reads"]) == (48000, 96000)
    assert counts == trace.json("counts", "-j1")
    assert trace.json("html", "--jobs", 4) == trace.json("html", "-j1")


def test_thread_and_window_filters(forge):
    for tid, loads in ((100, 1), (101, 10)):
        thread = forge.thread(tid)
        for window in range(3):
            thread.event("window_start", window)
            for _ in range(loads * (window + 1)):
                thread.load(0x5000)
            thread.event("window_end", window)
        thread.end()
    trace = forge.write()
    assert [row["reads"] for row in trace.counts["windows"]] == [11, 22, 33]
    for options, reads in ((["--thread", 101], 60), (["--thread", " t0 "], 6),
                           (["--window", "0, 2"], 44), (["--window", 1, "--thread", "T1"], 20)):
        assert trace.json("counts", *options)["reads"] == reads
    assert "matches nothing" in trace.report("counts", "--thread", 7).stderr


def test_dump_formats_agree(forge):
    trace = mixed(forge)
    rows = list(csv.DictReader(trace.report("dump", "--format", "CSV").stdout.splitlines()))
    assert [tuple(row.values())[:5] for row in rows if row["tid"] == "100"][1:3] == [
        ("100", "instr", "0x1000", "0x1000", "3"), ("100", "read", "0x1000", "0x5000", "8")]
    assert [(row["address"], row["lane"]) for row in rows if row["lane"]] == [
        ("0x8000", "0"), ("0x8008", "1"), ("0x903c", "3")]
    records = trace.records()
    columns = ("tid", "kind", "pc", "address", "size")
    assert [[str(record[name]) for name in columns] for record in records] == [
        [row[name] for name in columns] for row in rows]
    assert trace.records("--kind", "instr")[0]["bytes"] == "488b03"
    assert trace.events("syscall")[0]["name"] == "getpid"
    text = trace.report("dump", "--disassemble").stdout.splitlines()
    assert [line.split()[:2] for line in text] == [[row["tid"], row["kind"]] for row in rows]
    assert "mov rax, qword ptr [rbx]" in next(line for line in text if " instr " in line)


@pytest.mark.parametrize("options, addresses", [
    (["--kind", "Write,prefetch"], [0x5008, 0x5040, 0x7000]),
    (["--address", "0x5007"], [0x5000]),
    (["--address", "0x5008-0x5040"], [0x5008]),
    (["--address", "0x6010+4K"], [0x6000, 0x7000]),
    (["--kind", "access", "--thread", 101, "--limit", 2], [0x8000, 0x8008]),
])
def test_dump_filters(forge, options, addresses):
    assert [int(row["address"], 16) for row in mixed(forge).records(*options)] == addresses


def test_names_stay_text(forge):
    forge.thread(name="=a\x1b[2J,\n").map(0x5000, 4096, "/x\x1b\n").load(0x5000).end()
    trace = forge.write(command=["\x1b[2J"], host="\x07")
    for command in (["counts"], ["hot"], ["dump"], ["hot", "--folded", "--by", "object"]):
        assert not set(trace.report(*command).stdout) & {"\x1b", "\x07"}
    assert len(trace.report("dump", "--format", "csv").stdout.splitlines()) == 6


def test_reads_a_pipe(forge):
    trace = mixed(forge)
    with subprocess.Popen(["cat", trace.path], stdout=subprocess.PIPE) as cat:
        piped = json.loads(run(forge, "counts", "--json", "-", stdin=cat.stdout).stdout)
    assert piped["threads"] == trace.counts["threads"]


@pytest.mark.parametrize("harm", ["cut", "damaged"])
def test_reads_up_to_the_harm(forge, harm):
    trace = long_trace(forge)
    data = bytearray(trace.path.read_bytes())
    middle = len(data) * 6 // 10
    data[middle:] = b"" if harm == "cut" else bytes([data[middle] ^ 1]) + data[middle + 1:]
    trace.path.write_bytes(data)
    done = trace.report("counts", "--json", "--jobs", 4)
    counts = json.loads(done.stdout)
    assert harm in done.stderr and len(done.stderr.splitlines()) == 1
    assert 0 < counts["instructions"] < 48000 * 0.6 and not counts["trace"]["complete"]
    assert counts["instructions"] == len(trace.rows("--kind", "instr"))
    assert harm in trace.report("check", status=1).stdout


@pytest.mark.parametrize("arguments, words", [
    (["counts", "missing"], "No such file"),
    (["counts", "text"], "not a trace"),
    (["check", "empty"], "empty"),
    (["counts", "."], "directory"),
    (["counts"], "name a file"),
    (["forged.trace"], "subcommand comes first"),
    (["counts", "--thread", "main", "forged.trace"], "'main'"),
    (["counts", "forged.trace", "forged.trace"], "twice"),
    (["counts", "-o", "forged.trace", "text"], "would be overwritten"),
    (["counts", "-o", "/dev/full", "forged.trace"], "No space"),
    (["dump", "-o", "/dev/full", "forged.trace"], "No space"),
    (["dump", "--kind", "load", "forged.trace"], "read, write"),
    (["dump", "--address", "0x20-0x10", "forged.trace"], "empty"),
    (["check", "--window", "1", "forged.trace"], "no filter"),
    (["merge", "forged.trace"], "--json"),
])
def test_bad_input(forge, scratch, arguments, words):
    trace = mixed(forge)
    (scratch / "text").write_text("tid,kind,pc\n" * 20)
    (scratch / "empty").touch()
    done = run(forge, *arguments, status=2, cwd=scratch)
    assert words in done.stderr and len(done.stderr.splitlines()) == 1
    trace.report("check")


def test_failed_report_keeps_the_last_one(forge, scratch):
    out, junk = scratch / "out", scratch / "junk"
    out.write_text("x" * 100000)
    junk.write_text("no trace")
    run(forge, "counts", "-o", out, junk, status=2)
    assert out.stat().st_size == 100000
    mixed(forge).report("counts", "--json", "-o", out)
    assert json.loads(out.read_text())["instructions"] == 8


def test_samples_are_estimates_or_refused(forge):
    forge.thread().event("sample").load(0x5000).at(0x9000).event("sample").store(0x5000).end()
    trace = forge.write(engine="sample")
    trace.report("check")
    assert "estimate" in trace.report("hot").stdout
    assert trace.counts["trace"]["estimate"] and trace.counts["samples"] == 2
    assert "only samples" in trace.report("bbv", status=2).stderr


def test_closed_pipe_is_quiet(forge):
    trace = long_trace(forge)
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([forge.report_program, "dump", trace.path], stdout=writing,
                          stderr=subprocess.PIPE, restore_signals=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


def test_out_of_memory_is_an_error(forge):
    if b"__asan_init" in forge.report_program.read_bytes():
        pytest.skip("ASan cannot run under a memory limit")
    trace = mixed(forge)

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (8 << 20, 8 << 20))

    assert "out of memory" in run(forge, "hot", trace.path, status=2, preexec_fn=limit).stderr


@pytest.fixture
def ranks(forge):
    """Rank r makes r + 1 reads."""
    paths = []
    for rank in range(3):
        thread = forge.thread()
        for _ in range(rank + 1):
            thread.load(0x5000)
        thread.end()
        paths.append(forge.write(f"{rank}.trace", rank=rank).path)
    return paths


def test_many_files_have_a_row_each(forge, ranks):
    report = json.loads(run(forge, "hot", "--json", *reversed(ranks)).stdout)
    assert report["reads"] == 6
    assert [(row["trace"]["rank"], row["objects"][0]["reads"]) for row in report["traces"]] == [
        (0, 1), (1, 2), (2, 3)]
    last = run(forge, "counts", *ranks).stdout.splitlines()[-1]
    assert last.split() == ["total", "6", "6", "0", "0"]


@pytest.mark.parametrize("rank, size", [("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
                                        ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")])
@pytest.mark.parametrize("count", [2, 4])
def test_ranks_split_files_and_merge(forge, ranks, rank, size, count):
    parts = [run(forge, "counts", "--json", *ranks,
                 env={**os.environ, rank: str(i), size: str(count)}).stdout for i in range(count)]
    shares = [len(json.loads(part)["traces"]) for part in parts]
    assert shares == {2: [2, 1], 4: [1, 1, 1, 0]}[count]
    for form in (["--json"], []):
        merged = run(forge, "merge", *form, "-", input="\ufeff" + "\r\n".join(reversed(parts)))
        assert (merged.stdout, merged.stderr) == (run(forge, "counts", *form, *ranks).stdout, "")
    assert f"only 1 of {count}" in run(forge, "merge", "-", input=parts[0]).stderr
    assert "twice" in run(forge, "merge", "-", input=parts[0] * 2, status=2).stderr


def test_a_batch_script_is_one_reader(forge, ranks):
    environment = {**os.environ, "SLURM_PROCID": "0", "SLURM_NTASKS": "3"}
    assert json.loads(run(forge, "counts", "--json", *ranks, env=environment).stdout)["reads"] == 6


@needs_cpu("avx2")
def test_gathers_in_a_loop_are_counted_apart(tracer):
    """The translator unrolls the loop, so that one block holds the gather several times."""
    trace = tracer.launch(target("pagerank"), 300, 1).trace
    (site,) = trace.counts["gathers"]["sites"]
    lanes = []
    for row in trace.rows("--function", site["function"]):
        if row.pc == int(site["pc"], 16):
            lanes.append(0 if row.kind == "instr" else lanes.pop() + 1)
    assert trace.counts["gathers"]["by_lanes"] == [lanes.count(n) for n in range(5)]
