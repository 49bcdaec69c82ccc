"""Random code ends in the same state however it runs, and both engines record it alike."""

import functools
import itertools
from pathlib import Path

import pytest

from harness import both_engines, symbols, wait_asleep
from harness.random_code import STATE_SIZE, build, command
from harness.tiers import seeds

FEATURES = set(Path("/proc/cpuinfo").read_text().split())
# With eight blocks, some tens of millions of instructions: enough for the code to count as hot.
WARM_UP_LAPS = 60000


def run(start, program, **what):
    """Calls tracer.native or tracer.launch with one command as the input."""
    path = program.with_suffix(".input")
    path.write_bytes(command(**what))
    with path.open() as stdin:
        return start(program, stdin=stdin)


def send(process, **what):
    process.popen.stdin.write(command(**what))
    process.popen.stdin.flush()


def assert_same_rows(rows, reference):
    for index, (row, expected) in enumerate(zip(rows, reference)):
        assert row[1:] == expected[1:], f"row {index}, after {reference[max(index - 4, 0):index]}"
    assert len(rows) == len(reference)


@seeds(2, 100)
def test_engines_match_native_and_each_other(tracer, seed):
    program = build(tracer.directory, seed, FEATURES, blocks=100)
    native = run(tracer.native, program, laps=2)
    translated, stepped = (run(tracer.using(mode=mode).launch, program, laps=2)
                           for mode in ("exact", "step"))
    assert len(native) == STATE_SIZE
    assert stepped.stdout == native
    assert translated.stdout == native
    assert stepped.trace.counts["instructions"] > 10000
    assert_same_rows(translated.trace.rows(), stepped.trace.rows())


@seeds(2, 40)
def test_signals_leave_the_rows_alone(tracer, seed):
    program = build(tracer.directory, seed, FEATURES, blocks=20)
    labels = symbols(program)
    handler = range(labels["handler"], labels["handler_end"])
    split = {pc for name, pc in labels.items() if name.startswith("restartable")}
    quiet, interrupted = (run(tracer.launch, program, laps=20, timer_period=period)
                          for period in (0, 200))
    assert interrupted.stdout == quiet.stdout == run(tracer.native, program, laps=20)
    rows, reference = interrupted.trace.rows(), quiet.trace.rows()
    assert any(row.pc in handler for row in rows)
    assert_same_rows([row for row in rows if row.pc not in handler and row.pc not in split],
                     [row for row in reference if row.pc not in split])


@seeds(2, 40)
def test_signals_at_any_point_change_nothing(tracer, seed):
    program = build(tracer.directory, seed, FEATURES, blocks=8, stops=False)
    interrupted = run(tracer.launch, program, laps=WARM_UP_LAPS, timer_period=200)
    assert interrupted.stdout == run(tracer.native, program, laps=WARM_UP_LAPS)
    assert interrupted.trace.events("signal")


@seeds(1, 40)
def test_detach_at_any_point_changes_nothing(tracer, seed):
    path = build(tracer.directory, seed, FEATURES, blocks=20, stops=False)
    native, traced = tracer.spawn(path), tracer.spawn(path)
    for _ in range(5):
        for program in (native, traced):
            send(program, laps=10000)
        tracer.attach(traced, options=["--duration", "20ms"]).finish()
        assert traced.popen.stdout.read(STATE_SIZE) == native.popen.stdout.read(STATE_SIZE)


@seeds(1, 40)
@pytest.mark.parametrize("options", [[], ["--trace-after-instrs", "1000G"]],
                         ids=["hot", "skipping"])
def test_detach_from_tuned_code_changes_nothing(tracer, seed, options):
    path = build(tracer.directory, seed, FEATURES, blocks=8, stops=False)
    native, traced = tracer.spawn(path), tracer.spawn(path)

    def assert_agree(meanwhile=lambda: None, **what):
        for program in (native, traced):
            send(program, **what)
        meanwhile()
        assert traced.popen.stdout.read(STATE_SIZE) == native.popen.stdout.read(STATE_SIZE)

    for _ in range(3):
        session = tracer.attach(traced, options)
        assert_agree(laps=WARM_UP_LAPS)
        assert_agree(session.detach, laps=4 * WARM_UP_LAPS, timer_period=200)


@seeds(1, 40)
def test_skipping_counts_every_instruction(tracer, seed):
    program = build(tracer.directory, seed, FEATURES, blocks=8, stops=False)
    whole = run(tracer.launch, program, laps=WARM_UP_LAPS)
    options = [f"--trace-after-instrs={whole.trace.counts['instructions'] - 1000}"]
    tail = run(functools.partial(tracer.launch, options=options), program, laps=WARM_UP_LAPS)
    assert tail.stdout == whole.stdout
    assert tail.trace.counts["instructions"] == 1000
    assert_same_rows(tail.trace.rows(), whole.trace.last_rows(len(tail.trace.rows())))


@seeds(1, 40)
def test_hot_code_is_recorded_as_stepped(tracer, seed):
    """The translator rewrites code once it is hot. Each lap's data takes other branches."""
    path = build(tracer.directory, seed, FEATURES, blocks=8, stops=False)
    translated, stepped = tracer.spawn(path), tracer.spawn(path)
    session = tracer.attach(translated)
    for program in (translated, stepped):
        send(program, laps=WARM_UP_LAPS)
        program.popen.stdout.read(STATE_SIZE)
    wait_asleep(stepped.pid)
    stepping = tracer.using(mode="step").attach(stepped)
    for program in (translated, stepped):
        send(program, laps=12)
    assert translated.finish() == stepped.finish()

    rows, lap = stepping.finish().trace.rows(), symbols(path)["lap"]
    reference = list(itertools.dropwhile(lambda row: row.pc != lap, rows))
    assert len(reference) > 1000
    assert_same_rows(session.finish().trace.last_rows(len(reference)), reference)


@both_engines
def test_a_window_counts_a_rep_or_a_gather_as_one(tracer):
    program = build(tracer.directory, 0, FEATURES, blocks=40)
    whole = run(tracer.launch, program, laps=1).trace.rows()
    starts = [index for index, row in enumerate(whole) if row.kind == "instr"]
    options = ["--trace-after-instrs=1000", "--trace-for-instrs=1000"]
    window = run(functools.partial(tracer.launch, options=options), program, laps=1)
    assert_same_rows(window.trace.rows(), whole[starts[1000]:starts[2000]])
