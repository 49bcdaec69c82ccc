"""--values, against the target's own account, memory as a step finds it, and earlier stores."""

import csv
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import both_engines, needs_cpu, symbols, target
from harness.programs import PYTHON
from harness.random_code import STATE_SIZE, build, command
from harness.tiers import long, seeds

FEATURES = set(Path("/proc/cpuinfo").read_text().split())
VALUES = ["--values"]


def accesses(trace, *options):
    text = trace.report("dump", "--format", "csv", "--kind", "read,write", *options).stdout
    return list(csv.DictReader(text.splitlines()))


def data(trace, *options):
    return [(row["pc"], row["kind"], row["address"], row["value"])
            for row in accesses(trace, *options)]


def run(tracer, program, **what):
    path = program.with_suffix(".input")
    path.write_bytes(command(**what))
    with path.open() as first, path.open() as second:
        traced = tracer.launch(program, stdin=first, options=VALUES)
        assert traced.stdout == tracer.native(program, stdin=second)
    return traced.trace


def assert_same(found, expected):
    for one, other in zip(found, expected):
        assert one == other
    assert len(found) == len(expected)


def assemble(tracer, code):
    source = tracer.directory / "program.s"
    source.write_text(f".data\n.align 4096\ncells: .fill 4096, 1, 0x5a\n.text\n.globl _start\n"
                      f"_start: {code}\nmov $60, %eax; xor %edi, %edi; syscall\n")
    subprocess.run(["gcc", "-static", "-nostdlib", source, "-o", source.with_suffix("")],
                   check=True)
    return source.with_suffix("")


@both_engines
def test_each_size_is_one_number_in_hex(tracer):
    program = assemble(tracer, """
        movabs $0x1122334455667788, %rax; mov %ah, cells; mov %ax, cells+2; movl $-2, cells+4
        mov %rax, cells+8; movsbq cells+8, %rbx; movups cells, %xmm1; incb cells+1
        fld1; fstpt cells+16; fld1; fistpl cells+32; mov $cells+64, %edi; mov $9, %ecx; rep stosw
        mov $cells, %esi; movsb; mov $100, %ecx; rep movsb""")
    rows = accesses(tracer.launch(program, options=VALUES).trace)
    assert [(row["kind"], row["value"]) for row in rows] == [
        ("write", "0x77"), ("write", "0x7788"), ("write", "0xfffffffe"),
        ("write", "0x1122334455667788"), ("read", "0x88"),
        ("read", "0x1122334455667788fffffffe77885a77"), ("read", "0x5a"), ("write", "0x5b"),
        ("write", "0x3fff8000000000000000"), ("write", "0x00000001"), ("write", "0x7788"),
        ("read", "0x77"), ("write", "0x77"), ("read", ""), ("write", "")]


@needs_cpu("avx2")
@both_engines
def test_each_lane_has_its_own(tracer):
    program = assemble(tracer, """
        movl $10, cells; movl $20, cells+4; movabs $0x100000001, %rax; vmovq %rax, %xmm1
        vpcmpeqd %xmm2, %xmm2, %xmm2; vpgatherdd %xmm2, cells(,%xmm1,4), %xmm0""")
    rows = accesses(tracer.launch(program, options=VALUES).trace, "--kind", "read")
    assert [(row["lane"], int(row["value"], 16)) for row in rows if row["lane"]] == [
        ("0", 20), ("1", 20), ("2", 10), ("3", 10)]


@needs_cpu("avx512bw", "avx512vl")
def test_an_element_that_the_mask_leaves_out_is_not_touched(tracer):
    program = assemble(tracer, """
        mov $0b1011, %eax; kmovq %rax, %k1; vpcmpeqb cells+4092, %zmm0, %k2{%k1}""")
    rows = accesses(tracer.launch(program, options=VALUES).trace)
    assert [row["value"] for row in rows] == ["0x5a5a", "0x5a"]


@pytest.mark.parametrize("code", ["pxor cells+8, %xmm0", "addl $1, _start", "add 0, %eax"])
def test_what_faults_natively_still_does(tracer, code):
    program = assemble(tracer, code)
    tracer.native(program, status=-11)
    trace = tracer.launch(program, options=VALUES, status=128 + 11).trace
    assert int(trace.events("signal")[0]["pc"], 16) == symbols(program)["_start"]


@seeds(3, 100)
def test_random_code_has_the_values_that_steps_find_in_memory(tracer, seed):
    program = build(tracer.directory, seed, FEATURES, blocks=100)
    translated, stepped = (data(run(tracer.using(mode=mode), program, laps=2))
                           for mode in ("exact", "step"))
    assert_same(translated, stepped)
    assert sum(bool(row[-1]) for row in stepped) > 0.8 * len(stepped)


@seeds(2, 40)
def test_signals_at_any_point_change_no_value(tracer, seed):
    program = build(tracer.directory, seed, FEATURES, blocks=8, stops=False)
    labels = symbols(program)
    left_out = {*range(labels["handler"], labels["handler_end"]),
                *(pc for name, pc in labels.items() if name.startswith("restartable"))}
    quiet, interrupted = (run(tracer, program, laps=400, timer_period=period)
                          for period in (0, 150))
    assert interrupted.events("signal")
    # What runs just once or twice sets the timer.
    laps = {pc for pc, count in Counter(row[0] for row in data(quiet)).items() if count > 4}
    assert_same(*([row for row in data(trace) if row[0] in laps and int(row[0], 16) not in left_out]
                  for trace in (interrupted, quiet)))


@seeds(2, 40)
def test_hot_code_under_signals_and_detaches_ends_as_natively(tracer, seed):
    path = build(tracer.directory, seed, FEATURES, blocks=8, stops=False)
    run(tracer, path, laps=30000, timer_period=200)
    native, traced = tracer.spawn(path), tracer.spawn(path)
    for _ in range(5):
        for program in (native, traced):
            program.popen.stdin.write(command(laps=20000))
            program.popen.stdin.flush()
        tracer.attach(traced, options=[*VALUES, "--duration", "20ms"]).finish()
        assert traced.popen.stdout.read(STATE_SIZE) == native.popen.stdout.read(STATE_SIZE)


@both_engines
def test_a_racing_store_does_not_change_what_was_read(tracer, mode):
    program = target("racing_values")
    run = tracer.launch(program, 5000 if mode == "exact" else 3, options=VALUES)
    rows = [row for row in accesses(run.trace, "--thread", "T0", "--address",
                                    hex(symbols(program)["shared"])) if row["kind"] == "read"]
    seen = [int(word, 16) for word in run.stdout.split()]
    assert len(rows) == len(seen)
    assert all(row["value"] for row in rows) or mode == "step"
    assert all(int(row["value"], 16) % 2**64 == own
               for row, own in zip(rows, seen) if row["value"])


def test_locked_instructions_stay_atomic_and_each_sees_the_one_before(tracer):
    program = target("contended_counters")
    trace = tracer.launch(program, 50000, options=VALUES).trace
    rows = accesses(trace, "--address", hex(symbols(program)["added"]))
    written = sorted(int(row["value"], 16) for row in rows if row["kind"] == "write")
    assert written == list(range(3, 3 * 150000 + 1, 3))


@pytest.mark.parametrize("program", [
    ["/usr/bin/sort", "-n", "/etc/passwd"],
    long(["/usr/bin/perl", "-e", "print sort map $_ ** 0.5, 1..99"]),
    long([PYTHON, "-Sc", "1"]),
], ids=lambda words: Path(words[0]).name)
def test_a_real_program_reads_what_it_last_wrote(tracer, program):
    trace = tracer.launch(*program, options=[*VALUES, "--allocations"]).trace
    memory, counts = {}, Counter()
    for record in trace.records("--kind", "read,write,kernel_access,map"):
        start, value = int(record["address"], 16), record.get("value")
        places = range(start, start + record["size"])
        if record["kind"] == "map" or not value or len(value) != 2 + 2 * len(places):
            counts["no value"] += record["kind"] in ("read", "write")
            for place in places if len(places) < len(memory) else list(memory):
                if place in places and record["kind"] != "read":
                    memory.pop(place, None)
            continue
        for place, byte in zip(places, bytes.fromhex(value[2:])[::-1]):
            if record["kind"] == "read" and place in memory:
                assert memory[place] == byte, record
                counts["checked"] += 1
            elif record["kind"] == "write":
                memory[place] = byte
    assert counts["checked"] > 100 * max(counts["no value"], 500)


def test_a_watch_and_a_cut_keep_their_values(tracer):
    program = assemble(tracer, "mov $cells, %ebx; movq $1, (%rbx); addq $2, 8(%rbx); push $3")
    cell = symbols(program)["cells"] + 8
    watched = tracer.launch(program, options=[*VALUES, "--watch", f"{cell:#x}:8:rw"]).trace
    assert [row["value"] for row in accesses(watched)] == ["0x" + "5a" * 8, "0x" + "5a" * 7 + "5c"]
    whole, part = tracer.launch(program, options=VALUES).trace, tracer.directory / "part.trace"
    whole.report("cut", "--skip-instrs", 2, "-o", part)
    assert data(type(whole)(part, tracer.programs.report)) == data(whole)[1:]


def test_without_the_option_a_trace_has_none(tracer):
    rows = accesses(tracer.launch(assemble(tracer, "push $3")).trace)
    assert len(rows) == 1 and "value" not in rows[0]


def test_lines_of_text_end_with_the_value(tracer):
    client = tracer.client("--values", "--", assemble(tracer, "movw $0x1234, cells"))
    assert client.finish().rstrip().endswith(b"= 0x1234")


def test_other_modes_are_refused(tracer):
    client = tracer.client("--values", "--mode", "sample", "--", "/bin/true")
    client.finish(2)
    assert "--values needs --mode exact" in client.stderr
