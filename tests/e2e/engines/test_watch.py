"""--watch, in hardware and as a filter, against what the target says that it did."""

import collections
import os
import resource
import shutil

import pytest

from harness import SOURCES, children, needs_cpu, stopped_tracer, symbols, target
from harness.programs import UNDER_QEMU

WATCHED = target("watched_data")
EXTENT_UNKNOWN, VALUE_READ_LATER, NO_INSTRUCTION, CODE_READ_LATER = 1, 2, 4, 8
all_modes = pytest.mark.parametrize("mode", ["watch", "exact"])


@pytest.fixture
def mode():
    return "watch"


def watching(*specs):
    return [f"--watch={spec}" for spec in specs]


def said(run, word):
    lines = (line.split() for line in run.stdout.decode().splitlines())
    return [[int(number, 0) for number in rest] for first, *rest in lines if first == word]


def accesses(trace):
    return trace.rows("--kind", "access")


def hits(trace):
    return trace.events("watch_hit")


def writes_by_function(trace):
    return {row["function"]: row["writes"] for row in trace.json("hot", "--top", 0)["functions"]}


def refusal(tracer, *arguments, status=125):
    client = tracer.client(*arguments)
    assert client.finish(status) == b""
    return client.stderr


@pytest.mark.sanitize
@pytest.mark.parametrize("launched", [True, False])
def test_every_write_of_every_thread_is_seen_at_its_line(tracer, launched):
    times, options = 250, watching("counter")
    if launched:
        run = tracer.launch(WATCHED, "threads", times, options=options)
    else:
        program = tracer.spawn(WATCHED, "threads", times)
        program.expect("ready")
        session = tracer.attach(program, options)
        output = program.finish()
        run = session.finish()._replace(stdout=output)

    rows = accesses(run.trace)
    assert collections.Counter(row.tid for row in rows) == {
        tid: times for tid, in said(run, "writer")}
    assert {(row.kind, row.size) for row in rows} == {("write", 8)}
    assert run.trace.counts["watch_hits"] == 4 * times

    source = (SOURCES / "watched_data.c").read_text().splitlines()
    line = 1 + next(i for i, text in enumerate(source) if "the line of bump" in text)
    hot = run.trace.json("hot")
    assert [(row["location"], row["function"]) for row in hot["lines"]] == [
        (f"watched_data.c:{line}", "bump")]
    assert [row["name"] for row in hot["objects"]] == ["counter"]
    for stack in run.trace.report("hot", "--folded").stdout.splitlines():
        assert stack.split()[0].endswith("bump_often;bump")


def watch_one_bump(tracer, program, pid):
    """Of the scenario `alone`. Checks the names in its stack while the program still lives."""
    session = tracer.attach(pid, watching("counter"))
    for word in ("steady", "done"):
        program.send()
        program.expect(word)
    trace = session.detach().trace
    stack = trace.report("hot", "--folded").stdout
    assert stack.endswith("bump_often;bump 1\n")
    assert UNDER_QEMU or ";main;" in stack and stack.endswith(";count_alone;bump_often;bump 1\n")
    assert [row.tid for row in accesses(trace)] == [pid]
    return trace


def test_a_program_whose_file_was_replaced(tracer, scratch, monkeypatch):
    monkeypatch.setenv("TRACERD_SYMBOL_CACHE", "0")
    path = shutil.copy(WATCHED, scratch)
    program = tracer.spawn(path, "alone", 1)
    program.expect("ready")
    os.unlink(path)
    shutil.copy(target("sampled_loops"), path)
    trace = watch_one_bump(tracer, program, program.pid)
    program.finish()
    program.close()
    stale = trace.report("hot", "--folded")
    assert stale.stdout.endswith(";watched_data (no symbol) 1\n") and "warning" in stale.stderr


@pytest.mark.root
def test_a_program_in_its_own_mount_and_pid_namespaces(tracer, scratch):
    unshare = ["unshare", "--mount", "--pid", "--fork"]
    if tracer.spawn(*unshare, "true").wait():
        pytest.skip("namespaces are not allowed here")
    path = shutil.copy(target("sampled_loops"), scratch)
    program = tracer.spawn(*unshare, "sh", "-c", 'mount --bind "$0" "$1" && exec "$1" alone 1',
                           WATCHED, path)
    program.expect("ready")
    watch_one_bump(tracer, program, *children(program.pid))


@pytest.mark.skipif(UNDER_QEMU, reason="a whole stack takes two debug registers on one address, "
                    "and QEMU reports only one")
def test_a_hit_has_its_whole_stack_and_the_value_of_a_locked_add(tracer):
    program = tracer.spawn(WATCHED, "alone", 1)
    program.expect("ready")
    trace = watch_one_bump(tracer, program, program.pid)
    hit, = hits(trace)
    assert (hit["value"], hit["value_size"], hit["flags"]) == ("0x1", 8, VALUE_READ_LATER)


@pytest.mark.sanitize
@all_modes
@pytest.mark.parametrize("direction", ["w", "rw"])
def test_each_form_of_access_gets_its_instruction_direction_and_value(tracer, direction):
    run = tracer.launch(WATCHED, "forms", options=watching(f"cell:{direction}"))
    forms = [line.split() for line in run.stdout.decode().splitlines()[:-1]]
    forms = [form for form in forms if set(form[0]) & set(direction)]
    assert [row[1:] for row in accesses(run.trace)] == [
        ({"r": "read", "w": "write"}[kind], int(pc, 16), int(address, 16), int(size))
        for kinds, pc, address, size, _ in forms for kind in kinds if kind in direction]
    if tracer.mode == "watch":
        for hit, form in zip(hits(run.trace), forms, strict=True):
            assert form[4] == "?" or (hit["value"], hit["value_size"]) == (form[4], int(form[3]))
        marked = [hit for hit in hits(run.trace) if hit["flags"] & EXTENT_UNKNOWN]
        assert len(marked) == (direction == "rw")


def test_a_calls_push_belongs_to_the_call(tracer):
    run = tracer.launch(WATCHED, "call", options=watching("own_stack+65528"))
    (pc, slot), = said(run, "call")
    assert [row[1:] for row in accesses(run.trace)] == [("write", pc, slot, 8)]


def test_a_hit_in_generated_code_is_marked(tracer):
    run = tracer.launch(WATCHED, "generated", options=watching("cell"))
    assert [[row.pc] for row in accesses(run.trace)] == said(run, "code")
    assert [(hit["value"], hit["flags"]) for hit in hits(run.trace)] == [("0x4d", CODE_READ_LATER)]


def test_a_jump_that_cannot_be_found_is_marked_and_not_guessed(tracer):
    run = tracer.launch(WATCHED, "jump", options=watching("cell:rw"), lossless=False)
    assert [row.kind for row in accesses(run.trace)] == ["write"]
    assert [hit["flags"] for hit in hits(run.trace)] == [0, NO_INSTRUCTION]
    assert run.trace.counts["lost"] == 1


@all_modes
def test_a_word_at_an_odd_address_is_watched_exactly(tracer):
    run = tracer.launch(WATCHED, "odd", options=watching("buffer+1:8"))
    (buffer,), = said(run, "buffer")
    assert [(row.address - buffer, row.size) for row in accesses(run.trace)] == [
        *((offset, 1) for offset in range(1, 9)), (1, 8)]


@all_modes
def test_statics_offsets_and_several_watches(tracer):
    options = watching("watched_data.c:file_static", " table + 0x10 : 16 : W ", "untouched")
    run = tracer.launch(WATCHED, "table", options=options)
    (table,), = said(run, "table")
    first, *rest = accesses(run.trace)
    assert first.size == 4 and [row.address for row in rest] == [table + 16, table + 24]
    if tracer.mode == "watch":
        assert [(hit["watch"], hit["value"]) for hit in hits(run.trace)] == [
            (0, "0x6"), (1, "0x2"), (1, "0x3")]


@all_modes
def test_an_address(tracer):
    program = target("sampled_loops")
    sink = symbols(program)["sink"]
    run = tracer.launch(program, "chase", "x3", options=watching(hex(sink)))
    assert [(row.kind, row.address) for row in accesses(run.trace)] == 3 * [("write", sink)]


@all_modes
@pytest.mark.parametrize("launched", [True, False])
def test_a_library_that_comes_goes_and_comes_back_elsewhere(tracer, launched):
    command = [WATCHED, "libraries", target("counting_first.so"), target("counting_other.so")]
    if launched:
        run = tracer.launch(*command, options=watching("first_counter"))
    else:
        program = tracer.spawn(*command)
        program.expect("ready")
        session = tracer.attach(program, watching("first_counter"))
        assert program.finish() == b"steady\nok\n"
        run = session.finish()
        assert "waiting for a library" in run.stderr
    by_function = writes_by_function(run.trace)
    if tracer.mode == "exact":
        # The loader clears the bss. Its memset has a name only where libc6-dbg is installed.
        by_function = {name: count for name, count in by_function.items()
                       if name != "memset" and not name.startswith("ld-linux")}
    assert by_function == {"start_counting": 2, "count_first": 8}
    assert len({row.address for row in accesses(run.trace) if row.size == 8}) >= 2


def test_hits_belong_to_the_library_that_was_loaded_at_the_time(tracer):
    """The worker is stopped meanwhile, so it finds the first library gone."""
    program = tracer.spawn(WATCHED, "libraries", target("counting_first.so"),
                           target("counting_other.so"))
    program.expect("ready")
    session = tracer.attach(program, watching("cell"))
    program.send()
    program.expect("steady")
    with stopped_tracer(program.pid):
        program.send()
        program.expect("ok")
    trace = session.finish().trace
    assert writes_by_function(trace) == {"count_first": 2, "count_other": 1}
    assert [hit["value"] for hit in hits(trace)] == ["0x3", "0x4", "0x5"]


@all_modes
@pytest.mark.parametrize("scenario, options, expected", [
    ("exec", [], 3), ("fork", [], 1), ("fork", ["--follow"], 3)])
def test_execs_and_children(tracer, scenario, options, expected):
    run = tracer.launch(WATCHED, scenario, options=[*watching("counter"), *options])
    assert writes_by_function(run.trace) == {"bump": expected}


def test_text_without_a_file(tracer):
    client = tracer.client(*watching("file_static"), "--", WATCHED, "table")
    line, = [line for line in client.finish().decode().splitlines() if " write " in line]
    assert "write_static_and_table watched_data.c:" in line
    assert " = 0x6" in line and line.index("= 0x6") < line.index(" < main")
    assert "1 hit, 0 lost" in client.stderr


@pytest.mark.parametrize("specs", [
    ["table"], ["buffer+1:16"], ["0x1001:16"], ["buffer:32", "cell"], ["table:1G"]])
def test_what_needs_five_registers_is_refused(tracer, specs):
    message = refusal(tracer, *watching(*specs), "--", WATCHED, "table")
    assert "debug registers" in message and "--mode exact --watch" in message


@pytest.mark.sanitize
@pytest.mark.parametrize("spec, message", [
    ("", "names no symbol"), ("cell:0", "at least 1"), ("cell:r", ":rw"), ("cell+x", "'x'"),
    ("4096", "begins with 0x"), ("0xffffffff81000000", "kernel"), ("cell:8x", "'8x'"),
    ("cell+8", "give a length"), ("0xffffffffffffffff+2", "kernel")])
def test_a_bad_spec_is_a_usage_error(tracer, spec, message):
    assert message in refusal(tracer, *watching(spec), "--", WATCHED, "table", status=2)


def test_an_unknown_name_gets_the_candidates(tracer):
    client = tracer.client(*watching("countre"), "--", WATCHED, "table")
    client.finish(125)
    assert "never watched" in client.stderr and "counter" in client.stderr

    program = tracer.spawn(target("sampled_loops"), "calls", "x1")
    program.expect("ready")
    assert "decoy" in refusal(tracer, *watching("decoi"), program.pid)
    assert program.finish() == b"steady\ndone\nok\n"


def test_an_ambiguous_name_gets_the_candidates(tracer):
    """A static libc has a `lock` in many files."""
    message = refusal(tracer, *watching("lock"), "--", target("sampled_loops"), "skip", "x1",
                      status=2)
    assert message.count("0x") >= 2


def test_hits_that_overflow_the_ring_are_counted(tracer):
    times = 20000
    program = tracer.spawn(WATCHED, "alone", times)
    program.expect("ready")
    session = tracer.attach(program, watching("counter"))
    program.send()
    program.expect("steady")
    with stopped_tracer(program.pid):
        program.send()
        program.expect("done")
    run = session.detach(lossless=False)
    counts = run.trace.counts
    assert counts["lost"] > 0 and counts["watch_hits"] + counts["lost"] == times
    assert f"{counts['lost']:,} lost" in run.stderr


def unprivileged(tracer):
    """Root may lock any amount of memory. Tests that run at once must not share a user's."""
    return tracer.as_user(100000 + os.getpid()) if os.geteuid() == 0 else tracer


def limited(**limits):
    def lower():
        for name, (soft, hard) in limits.items():
            most = resource.getrlimit(getattr(resource, name))[1] % 2**64
            resource.setrlimit(getattr(resource, name), (min(soft, most), min(hard, most)))
    return {"preexec_fn": lower}


@pytest.mark.parametrize("mode, options", [("watch", watching("counter")), ("sample", [])])
def test_many_threads_fit_the_usual_limits(tracer, options):
    tracer = unprivileged(tracer)
    usual = limited(RLIMIT_NOFILE=(256, 4096), RLIMIT_MEMLOCK=(64 << 10, 8 << 20))
    counts = tracer.launch(WATCHED, "crowd", 250, options=options, **usual).trace.counts
    assert len(counts["threads"]) == 251
    assert tracer.mode == "sample" or counts["watch_hits"] == 250


@pytest.mark.parametrize("mode, options", [("watch", watching("counter")), ("sample", [])])
@pytest.mark.parametrize("limit, value", [("RLIMIT_NOFILE", 64), ("RLIMIT_MEMLOCK", 0)])
def test_a_limit_that_is_hit_is_named(tracer, options, limit, value):
    if limit == "RLIMIT_MEMLOCK" and os.cpu_count() > 8:
        pytest.skip("the kernel's allowance for each CPU would be enough")
    tracer = unprivileged(tracer)
    run = tracer.launch(WATCHED, "crowd", 600, options=options, status=125, verify=False,
                        **limited(**{limit: (value, value)}))
    assert limit in run.stderr and run.stdout == b"ok\n"


def overlapping(rows, start, size):
    return [row[1:] for row in rows
            if row.address < start + size and row.address + row.size > start]


@pytest.mark.parametrize("mode", ["exact"])
@pytest.mark.parametrize("scenario, name, offset, size", [
    ("chase", "chain", 1 << 20, 1 << 22), ("copy", "destination", 100, 1),
    pytest.param("gather", "values", 40000, 70000, marks=needs_cpu("avx2")),
    pytest.param("masked", "values", 4096, 8168, marks=needs_cpu("avx2"))])
def test_the_filter_keeps_just_what_the_whole_trace_has_there(tracer, scenario, name, offset, size):
    program = target("sampled_loops")
    whole = tracer.launch(program, scenario, "x2").trace
    kept = tracer.launch(program, scenario, "x2", options=watching(f"{name}+{offset}:{size}:rw"))
    expected = overlapping(accesses(whole), symbols(program)[name] + offset, size)
    assert expected and [row[1:] for row in accesses(kept.trace)] == expected
    assert "watched" in kept.trace.report("cache", status=2).stderr


@pytest.mark.parametrize("mode", ["exact", "step"])
def test_the_filter_goes_with_windows(tracer):
    program, window = target("counted_loop"), ["--trace-after-instrs=101", "--trace-for-instrs=333"]
    whole = accesses(tracer.launch(program, options=window).trace)
    start = whole[len(whole) // 2].address
    kept = tracer.launch(program, options=[*window, *watching(f"{start:#x}:64:rw")]).trace
    assert [row[1:] for row in accesses(kept)] == overlapping(whole, start, 64)
