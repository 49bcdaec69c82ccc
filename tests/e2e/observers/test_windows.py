"""Windows open and close on the very instruction, and --function covers just its function."""

import pytest

from harness import both_engines, symbols, target, writes

LOOP = target("counted_loop")
CALLS = target("function_calls")
LAPS = 500
TOTAL = 2 + 16 * LAPS + 3


def predicted(numbers, laps=LAPS):
    """(kind, pc, address, size) of the loop's rows for these instructions, from 2 on."""
    at = symbols(LOOP)
    lap = [at["lap"], at["lap1"], at["lap2"], at["lap3"], *range(at["lap4"], at["lap14"]),
           at["lap14"], at["lap15"], at["end"]]
    end = [at["end"], at["end1"], at["end2"], at["end3"]]
    rows = []
    for number in numbers:
        done, step = divmod(number - 2, 16)
        pc, following = (lap if done < laps else end)[step:step + 2]
        rows.append(("instr", pc, pc, following - pc))
        if pc == at["lap1"]:
            rows.append(("write", pc, at["slots"] + 8 * ((laps - done) % 256), 8))
        if pc == at["lap3"]:
            rows.append(("read", pc, at["slots"], 8))
    return rows


def recorded(trace):
    return [row[1:] for row in trace.rows()]


def window(after=None, length=None, gap=None):
    named = {"--trace-after-instrs": after, "--trace-for-instrs": length,
             "--retrace-every-instrs": gap}
    return [f"{option}={value}" for option, value in named.items() if value is not None]


@both_engines
def test_the_whole_program_is_as_predicted(tracer):
    trace = tracer.launch(LOOP).trace
    assert trace.counts["instructions"] == TOTAL
    assert recorded(trace)[4:] == predicted(range(2, TOTAL))


@both_engines
@pytest.mark.parametrize("after, length", [
    (2, 1), (3, 1), (5, 16), (18, 32), (1001, 777), (TOTAL - 2, 1), (TOTAL - 5, 100), (4000, None),
    (TOTAL, None), (TOTAL + 100, 5),
])
def test_one_window(tracer, after, length):
    trace = tracer.launch(LOOP, options=window(after, length)).trace
    assert recorded(trace) == predicted(range(after, min(after + (length or TOTAL), TOTAL)))


@both_engines
def test_a_window_from_the_start(tracer):
    trace = tracer.launch(LOOP, options=window(length="1K")).trace
    assert recorded(trace)[4:] == predicted(range(2, 1024))


@both_engines
@pytest.mark.sanitize
@pytest.mark.parametrize("after, length, gap", [(100, 37, 500), (7000, 3, 2)])
def test_repeated_windows(tracer, after, length, gap):
    trace = tracer.launch(LOOP, options=window(after, length, gap)).trace
    starts = range(after, TOTAL, length + gap)
    assert recorded(trace) == predicted(
        number for start in starts for number in range(start, min(start + length, TOTAL)))
    assert [event["id"] for event in trace.events("window_start")] == list(range(len(starts)))


def test_a_window_beyond_32_bits(tracer):
    after = 2**32 + 1001
    trace = tracer.launch(LOOP, "long", options=window(after, 100)).trace
    assert recorded(trace) == predicted(range(after, after + 100), laps=2**28 + LAPS)


def test_a_window_that_never_opens(tracer):
    assert recorded(tracer.launch(LOOP, "long", options=window(90_000_000_000)).trace) == []


@pytest.mark.long
def test_counts_beyond_32_bits(tracer):
    counts = tracer.launch(LOOP, "long").trace.counts
    assert counts["instructions"] == 2**32 + TOTAL
    assert (counts["reads"], counts["writes"]) == (2**28 + LAPS + 2, 2**28 + LAPS)


@pytest.mark.parametrize("value", [str(2**64), "17179869184G", "-1"])
def test_a_count_that_does_not_fit_is_a_usage_error(tracer, value):
    run = tracer.launch(LOOP, options=window(value), status=2, verify=False)
    assert value in run.stderr


@both_engines
def test_exit_after_tracing_ends_an_endless_command(tracer):
    options = [*window(50, 200), "--exit-after-tracing"]
    run = tracer.launch(LOOP, "without", "end", options=options)
    assert recorded(run.trace) == predicted(range(50, 250), laps=2**64)


@both_engines
def test_exit_after_a_number_of_records(tracer):
    options = [*window(50), "--exit-after-tracing=2K"]
    rows = recorded(tracer.launch(LOOP, "without", "end", options=options).trace)
    assert 2048 <= len(rows) <= 2048 + 18
    assert rows == predicted(range(50, 3000), laps=2**64)[:len(rows)]


@both_engines
def test_a_window_counts_the_instructions_of_all_threads(tracer):
    program = tracer.spawn(target("thread_lives"), "all-at-once", 20)
    program.expect("ready")
    session = tracer.attach(program, window(500, 1000))
    assert program.finish() == b"ok\n"
    assert session.finish().trace.counts["instructions"] == 1000


@both_engines
@pytest.mark.parametrize("scenario, marks", [
    pytest.param("plain", 2, marks=pytest.mark.sanitize),
    ("recursive", 12), ("long-jump", 2), ("signalled", 4), ("other-thread", 2),
])
def test_a_function_and_its_callees(tracer, scenario, marks):
    at = symbols(CALLS)
    trace = tracer.launch(CALLS, scenario, options=["--function", "chosen"]).trace
    assert trace.accesses(within=(at["inside"], 8 * 32)) == writes(at["inside"], range(marks))
    assert trace.touching(at["outside"], 8) == []
    assert trace.rows()[0].pc == at["chosen"]


@both_engines
def test_a_function_ends_with_its_return(tracer):
    program = tracer.spawn(CALLS, "plain")
    program.expect("ready")
    session = tracer.attach(program, ["--function", "chosen"])
    assert program.finish() == b"ok\n"
    code = [record["bytes"] for record in session.finish().trace.records("--kind", "instr")]
    call = code[:len(code) // 2]
    assert code == call * 2
    assert (call[0], call[-1], call.count("c3")) == ("ffe7", "c3", 1)
