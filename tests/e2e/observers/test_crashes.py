"""The crash report: what the instruction did, and what the address is."""

import signal

import pytest

from harness import target
from harness.heap import findings, line, lines, where
from harness.programs import UNDER_QEMU, needs_cpu

SOURCE = "crashes.c"
CRASHES, MISUSE = target("crashes"), target("heap_misuse")


@pytest.fixture
def mode():
    return "faults"


def crash(tracer, scenario, *options, number=signal.SIGSEGV, program=CRASHES):
    tracer.native(program, scenario, status=-number)
    run = tracer.launch(program, scenario, options=options, status=128 + number)
    (found,) = findings(run)
    assert (found["kind"], found["signal"]) == ("crash", number)
    assert run.stderr.count("crash: SIG") == 1
    return found, run.stderr


@pytest.mark.sanitize
@pytest.mark.parametrize("mode", ["faults", "exact", "sample"])
def test_null_pointer(tracer):
    found, said = crash(tracer, "null")
    assert (found["cause"], found["access"], found["size"], found["address"]) == (
        "null", "write", 1, "0x18")
    assert found["instruction"].startswith("mov byte ptr")
    assert lines(found, SOURCE)[:2] == [line("poke", SOURCE), line("null", SOURCE)]
    assert "write of 1 byte at 0x18" in said
    assert f"poke crashes.c:{line('poke', SOURCE)}" in said


@pytest.mark.parametrize("scenario, number, expected", [
    ("non_canonical", signal.SIGSEGV, {"cause": "non-canonical", "address": "0x4141414141414140"}),
    ("read_only", signal.SIGSEGV, {"cause": "read-only", "variable": "constants[3]"}),
    ("no_access", signal.SIGSEGV, {"cause": "no-access", "access": "read", "size": 4}),
    ("past_file", signal.SIGBUS, {"cause": "past-end-of-file", "access": "read", "size": 4}),
    ("overflow", signal.SIGSEGV, {"cause": "stack-overflow"}),
    ("overflow_in_thread", signal.SIGSEGV, {"cause": "stack-overflow"}),
])
def test_cause(tracer, scenario, number, expected):
    found, _ = crash(tracer, scenario, number=number)
    assert {name: found.get(name) for name in expected} == expected
    assert len(lines(found, SOURCE)) >= 2


def test_faults_without_an_access(tracer):
    found, _ = crash(tracer, "null_call")
    assert (found["access"], lines(found, SOURCE)[0]) == ("execute", line("null_call", SOURCE))
    found, _ = crash(tracer, "divide", number=signal.SIGFPE)
    assert "div" in found["instruction"] and lines(found, SOURCE)[0] == line("divide", SOURCE)


@needs_cpu("avx2")
@pytest.mark.parametrize("mode", ["faults", "exact"])
def test_gather_names_its_lane(tracer):
    found, said = crash(tracer, "gather", "--allocations")
    assert "in lane 5 with index 1030" in said
    assert where(found) == ("inside", 4 * 1030 - 4096, 4096)
    assert lines(found["block"]["freed"], SOURCE)[0] == line("gather_unmap", SOURCE)


@needs_cpu("avx512f")
@pytest.mark.parametrize("mode", ["faults", "exact"])
def test_scatter_names_its_lane(tracer):
    found, said = crash(tracer, "scatter", "--allocations")
    assert "write of 4 bytes" in said and "in lane 15 with index -4" in said
    assert where(found) == ("inside", 4096 - 16, 4096)
    assert lines(found["block"]["freed"], SOURCE)[0] == line("scatter_unmap", SOURCE)


@pytest.mark.parametrize("options", [[], ["--allocations"]])
def test_misaligned_vector(tracer, options):
    found, _ = crash(tracer, "misaligned", *options)
    assert (found["cause"], found["access"], found["size"]) == ("misaligned", "write", 16)
    assert int(found["address"], 16) % 16 == 4 and found["variable"] == "vectors[4]"
    assert lines(found, SOURCE)[0] == line("misaligned", SOURCE)


@pytest.mark.parametrize("mode", ["faults", "exact"])
def test_jump_into_data(tracer):
    found, _ = crash(tracer, "not_executable", "--allocations")
    assert (found["cause"], found["access"], found["mapping"]["protection"], where(found)) == (
        "not-executable", "execute", "rw-", ("inside", 32, 4096))
    assert lines(found, SOURCE)[0] == line("not_executable", SOURCE)
    assert lines(found["block"]["allocated"], SOURCE)[0] == line("data_page", SOURCE)


@pytest.mark.skipif(UNDER_QEMU, reason="QEMU faults at a non-canonical target, not at the branch")
@pytest.mark.parametrize("options", [[], ["--allocations"]])
@pytest.mark.parametrize("branch", ["call", "return"])
def test_wild_branch_faults_at_the_branch(tracer, branch, options):
    found, _ = crash(tracer, f"wild_{branch}", *options)
    assert (found["cause"], found["address"]) == ("non-canonical", "0x4141414141414141")
    assert found["instruction"].startswith(branch[:3])
    assert found["stack"][0]["line"] == line(f"wild_{branch}", SOURCE)


def test_a_handled_fault_is_no_crash(tracer):
    run = tracer.launch(CRASHES, "handled")
    assert "crash" not in run.stderr and findings(run) == []


def test_says_how_to_learn_more(tracer):
    found, said = crash(tracer, "freed_crash", program=MISUSE)
    assert found["cause"] == "unmapped" and "block" not in found
    assert "trace with --allocations" in said


@pytest.mark.sanitize
@pytest.mark.parametrize("mode", ["faults", "exact", "sample"])
def test_freed_block_has_its_history(tracer):
    found, said = crash(tracer, "freed_crash", "--allocations", program=MISUSE)
    block = found["block"]
    assert where(found) == ("inside", 5000, 2**20 + 3)
    assert line("newest") in lines(block["allocated"])
    assert lines(block["freed"])[:2] == [line("release"), line("newest_free")]
    assert [(life["size"], lines(life["freed"])[1]) for life in block["earlier"]] == [
        (2**20 + 2, line("older")), (2**20 + 1, line("oldest"))]
    assert "5000 bytes inside a freed block of 1048579 bytes" in said


@pytest.mark.parametrize("scenario, expected", [
    ("far_after", ("after", 8, 2**20 + 4096 - 24)), ("just_before", ("before", 24, 2**26))])
def test_nearest_block(tracer, scenario, expected):
    found, _ = crash(tracer, scenario, "--allocations", program=MISUSE)
    assert where(found) == expected
    assert line(scenario) in lines(found["block"]["allocated"])
