"""A trace with sound checksums and absurd counts or sizes is refused before any reader runs on."""

import random
import resource
import shutil
import subprocess

import pytest

from every_report import every_report
from harness import Trace, target
from harness.programs import TESTS
from harness.rewriter import DEFINITIONS, Rewriter, varint
from harness.tiers import long

pytestmark = pytest.mark.sanitize

# Far above what any of these traces takes. It only turns a hang into a failure.
CPU_SECONDS = 20
HEAP, STACK_TOP, GIB, SECOND = 0x10000000, 0x7ffc00000000, 1 << 30, 10**9
TOO_LONG = "an access is longer than the program's memory and time allow"
TOPOLOGY = {"nodes": [{"id": 0, "cpus": "0"}, {"id": 1, "cpus": "1"}]}


def limit_cpu():
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def run_all(program, path):
    """The stderr of every report. Each must end by itself."""
    out, messages = path.parent / "out", {}
    for name, arguments in every_report(out).items():
        out.mkdir()
        done = subprocess.run([program, *arguments, path], stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, preexec_fn=limit_cpu)
        messages[name] = done.stderr.decode(errors="replace")
        assert done.returncode in (0, 1, 2), f"{name} on {path.name}: {messages[name]}"
        shutil.rmtree(out)
    return messages


def assert_refused(program, path, why, unconcerned=()):
    assert why in Trace(path, program).report("check", status=1).stdout
    silent = {name for name, text in run_all(program, path).items() if why not in text}
    assert silent == {"check", *unconcerned}


def with_rep(forge, mapping, address, size, seconds):
    thread = forge.thread().map(*mapping).nop().rep_movsq(address, address, size // 8)
    if seconds:
        thread.stamp(int(seconds * SECOND))
    thread.nop().end()
    return forge.write(topology=TOPOLOGY)


@pytest.mark.parametrize("mapping, address, size, seconds", [
    ((HEAP, 4096), HEAP, 1 << 60, 0),
    long((HEAP, 4096), 1 << 62, -(1 << 60), 0),
    ((HEAP, 4096), HEAP, GIB, 1000),
    ((HEAP, 1 << 46), HEAP, 1 << 45, 0.001),
    long((HEAP, 1 << 62), HEAP, 1 << 60, 0),
    long((STACK_TOP - 4096, 4096, "[stack]"), STACK_TOP - 2048, GIB, 1000),
    ((STACK_TOP - 4096, 4096, "[stack]"), STACK_TOP - GIB, GIB, 0.001),
], ids=["vast", "backward", "unmapped", "too quick", "no such mapping", "above the stack",
        "stack grown too quickly"])
def test_an_impossible_rep_is_refused(forge, mapping, address, size, seconds):
    trace = with_rep(forge, mapping, address, size, seconds)
    assert_refused(forge.report_program, trace.path, TOO_LONG, unconcerned=["bbv"])


@pytest.mark.parametrize("mapping, address", [
    ((HEAP, 200 * GIB), HEAP), ((STACK_TOP - 4096, 4096, "[stack]"), STACK_TOP - 201 * GIB),
], ids=["mapped", "on a stack that has grown"])
@pytest.mark.parametrize("seconds", [0, 10])
def test_a_long_rep_that_can_have_run_is_read(forge, mapping, address, seconds):
    trace = with_rep(forge, mapping, address, 200 * GIB, seconds)
    trace.report("check")
    assert [row.size for row in trace.rows("--kind", "access")] == [200 * GIB] * 2


@pytest.mark.parametrize("place", ["heap", "stack"])
def test_a_real_long_rep_is_read(tracer, place):
    run = tracer.launch(target("long_rep"), place)
    address, size = map(int, run.stdout.split())
    assert ("write", address, size) in run.trace.accesses(within=(address, 1))


def test_a_vast_placement_is_refused(forge):
    forge.thread().nop().event("placement", 0, 1 << 46, 1).nop().end()
    assert_refused(forge.report_program, forge.write(topology=TOPOLOGY).path,
                   "a placement is longer than 1 GiB")


def test_a_vast_operand_is_refused(forge):
    forge.thread().run("488b03", ("read", HEAP, 1 << 14)).end()
    path = forge.write(topology=TOPOLOGY).path
    trace = Rewriter(path)
    for chunk in trace.chunks:
        if chunk.header.type == DEFINITIONS:
            chunk.parts[0] = chunk.parts[0].replace(varint(1 << 14), varint(1 << 20))
    trace.write(path)
    assert_refused(forge.report_program, path, "a definition is invalid")


def test_a_read_that_no_kernel_returns_touches_no_page(forge):
    thread = forge.thread().load(HEAP)
    thread.event("syscall", 0, 3, HEAP, 1 << 60).event("syscall_return", 0, 1 << 60).end()
    trace = forge.write(topology=TOPOLOGY, launched=True)
    run_all(forge.report_program, trace.path)
    assert trace.json("numa")["numaprof"]["unpinnedFirstTouch"] == 0


def test_a_header_cannot_make_lines_tiny(forge):
    forge.thread().load(2**64 - 8).end()
    trace = forge.write(line_size=1, page_size=1)
    run_all(forge.report_program, trace.path)
    assert trace.json("cache")["line_size"] == 64


def loop_that_states(forge, runs, instructions):
    thread = forge.thread()
    for _ in range(100):
        thread.jump(thread.pc)
    trace = forge.write(topology=TOPOLOGY)
    rewriter = Rewriter(trace.path)
    [chunk] = rewriter.records()
    chunk.set_runs(runs)
    chunk.header = chunk.header._replace(instructions=instructions)
    rewriter.write(trace.path)
    return trace


@pytest.mark.parametrize("instructions", [100, 2**32 - 1])
def test_a_wrong_number_of_runs_is_refused(forge, instructions):
    trace = loop_that_states(forge, 2**22, instructions)
    assert_refused(forge.report_program, trace.path, "the number of instructions that it states")
    assert trace.counts["instructions"] <= 100


def test_many_runs_that_are_stated_rightly_are_read(forge):
    assert loop_that_states(forge, 2**20, 2**20).counts["instructions"] == 2**20


def test_one_tid_can_name_any_number_of_threads(forge):
    for _ in range(1100):
        forge.thread().nop().end()
    out = forge.directory / "out"
    out.mkdir()
    forge.write().report("export", "--format", "din", "-o", out / "%t")
    assert len(list(out.iterdir())) == 1100


def damage(trace, dice):
    chunk = dice.choice(trace.chunks + 8 * trace.records())
    number = dice.choice([dice.getrandbits(dice.randint(1, 64)), 1 << dice.randrange(64)])
    filled = [i for i, part in enumerate(chunk.parts) if part]
    if not filled or dice.random() < 0.1:
        field, bits = dice.choice([("instructions", 32), ("last_time", 64), ("first_time", 64)])
        chunk.header = chunk.header._replace(**{field: number % 2**bits})
        return
    i = dice.choice(filled)
    part = chunk.parts[i]
    at = dice.randrange(len(part))
    new = varint(number) if dice.random() < 0.4 else dice.randbytes(1)
    chunk.parts[i] = part[:at] + new + part[at + dice.choice([1, len(new)]):]


def damage_at_random(program, path, copy, seeds):
    Rewriter(path).write(copy)
    Trace(copy, program).report("check")
    for seed in seeds:
        dice, trace = random.Random(seed), Rewriter(path)
        for _ in range(dice.randint(1, 3)):
            damage(trace, dice)
        damaged = copy.with_name(f"seed-{seed}.trace")
        trace.write(damaged)
        run_all(program, damaged)
        damaged.unlink()


KEPT = pytest.mark.parametrize("path", sorted(TESTS.glob("formats/**/*.trace")),
                               ids=lambda path: path.stem)


@KEPT
def test_every_report_ends_on_random_damage(tracer, path):
    damage_at_random(tracer.programs.report, path, tracer.directory / "copy", range(1))


@pytest.mark.long
@KEPT
def test_every_report_ends_on_much_random_damage(tracer, path):
    damage_at_random(tracer.programs.report, path, tracer.directory / "copy", range(1, 200))
