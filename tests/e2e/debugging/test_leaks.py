"""heap --leaks and --suppressions."""

import re

import pytest

from harness.heap import ALLOCATIONS, Subject, both_flavours, findings, memcheck, trace
from harness.programs import needs_program, target
from harness.tiers import long

LEAKS = Subject("leaks")
LOST = {("definite-leak", 1001), ("indirect-leak", 1002), ("indirect-leak", 1003),
        ("definite-leak", 1004), ("indirect-leak", 1005), ("definite-leak", 1016)}


def lost(run, *options):
    return {(each["kind"], each["bytes"]) for each in findings(run, "--leaks", *options)}


@pytest.mark.sanitize
@both_flavours
def test_at_exit(tracer):
    run = trace(tracer, LEAKS.program, "at_exit")
    assert findings(run) == []
    assert lost(run) == LOST | {("definite-leak", 1006)}
    result = run.trace.json("heap", "--leaks", status=1)
    first = result["findings"][0]
    assert (first["indirect_bytes"], LEAKS.lines(first)[1]) == (2005, LEAKS.line("chain"))
    assert result["leaks"]["reachable"]["bytes"] >= 2**20 + sum(range(2001, 2008))
    assert result["leaks"]["possible"]["bytes"] >= 3001


@needs_program("valgrind")
def test_totals_agree_with_memcheck(tracer):
    said = memcheck("--leak-check=summary", LEAKS.program, "at_exit").replace(",", "")
    ours = trace(tracer, LEAKS.program, "at_exit").trace.json("heap", "--leaks", status=1)["leaks"]
    for kind in "definite", "indirect":
        theirs = re.search(kind + r"ly lost: (\d+) bytes in (\d+)", said).groups()
        assert (ours[kind]["bytes"], ours[kind]["blocks"]) == tuple(map(int, theirs))


def test_what_is_kept_is_no_leak(tracer):
    assert lost(trace(tracer, LEAKS.program, "none")) == set()


@both_flavours
def test_exit_while_another_thread_runs(tracer):
    assert lost(trace(tracer, LEAKS.program, "beside_busy_thread")) == LOST


def test_each_followed_process_is_scanned(tracer):
    run = trace(tracer, "sh", "-c", f"{LEAKS.program} at_exit & {LEAKS.program} none; wait",
                options=[*ALLOCATIONS, "--follow"])
    assert lost(run) >= LOST
    assert run.trace.json("heap", "--leaks", status=1)["leaks"]["scanned"] == 3


@both_flavours
def test_at_a_detach(tracer):
    program = tracer.spawn(LEAKS.program, "server")
    program.expect("ready")
    session = tracer.attach(program, ALLOCATIONS)
    program.send()
    program.expect("served")
    found = lost(session.detach())
    program.finish()
    # The allocator's own lists count as pointers where not every block is known.
    assert LOST - {("definite-leak", 1016)} <= found <= LOST


def test_a_process_that_was_not_scanned_does_not_look_clean(tracer):
    run = trace(tracer, "sh", "-c", "kill -9 $$", status=137)
    assert "not scanned for leaks" in run.trace.report("heap", "--leaks", status=2).stderr


@needs_program("valgrind")
@pytest.mark.parametrize("program, scenario, options", [
    (LEAKS.program, "at_exit", ["--leaks"]), (target("heap_misuse"), "underrun", []),
    long(target("heap_misuse"), "double_free", []),
    (Subject("kernel_buffers").program, "freed_path", []),
    long(target("heap_misuse"), "freed_string", [])],
    ids=lambda value: value if value is str(value) else "")
def test_suppressions_that_memcheck_has_written(tracer, scratch, program, scenario, options):
    said = memcheck("-q", "--gen-suppressions=all", "--leak-check=" + ("full" if options else "no"),
                    program, scenario)
    (scratch / "known").write_text("".join(re.findall(r"^{$.*?^}\n", said, re.M | re.S)))
    run = trace(tracer, program, scenario, status=None)
    assert {each["kind"] for each in findings(run, *options)} - {"crash"}
    left = findings(run, *options, "--suppressions", scratch / "known")
    assert {each["kind"] for each in left} <= {"crash"}


def test_suppressions_as_people_write_them(tracer, scratch):
    run = trace(tracer, LEAKS.program, "at_exit")
    (scratch / "known").write_bytes("\r\n".join([
        "\ufeff# known", "{", "  thread", " drd,memcheck:leak ", "...", "fun:lose_in_t?r*", "}", "",
        "{", "chain", "Memcheck:Leak", "match-leak-kinds: definite", "obj:*/libc*", "fun:make",
        f"src:leaks.c:{LEAKS.line('chain')}", "}",
        "{", "other kind", "Memcheck:Free", "...", "}",
        "{", "other tool", "Helgrind:Race", "...", "}",
        "{", "not at the top", "Memcheck:Leak", "fun:make", "}"]).encode())
    assert {size for _, size in lost(run, "--suppressions", scratch / "known")} == {
        1004, 1005, 1016}


@pytest.mark.parametrize("text, complaint", [
    ("fun:main", ":1: { was"), ("{\nname\nLeak\n}", ":3: a name"),
    ("{\nname\nMemcheck:Lake\n...\n}", ":3: one of"), ("{\nname\nMemcheck:Free\nfun:a", "} was"),
    ("{\nname\nMemcheck:Free\nfun:a\nmain\n}", ":5: fun:")])
def test_bad_suppressions(tracer, scratch, text, complaint):
    (scratch / "known").write_text(text)
    run = trace(tracer, "true")
    assert complaint in run.trace.report("heap", "--suppressions", scratch / "known",
                                         status=2).stderr
