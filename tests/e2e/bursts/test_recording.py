"""--mode bursts on programs that can tell a burst from a rest, and check themselves."""

import itertools
import resource

import pytest

from harness import target, tracers, wait_until

PROGRAM = target("between_bursts")
OFTEN = ["--overhead", "100", "--burst", "4ms"]


@pytest.fixture
def mode():
    return "bursts"


@pytest.mark.sanitize
def test_each_burst_has_every_access(tracer):
    session = tracer.start(PROGRAM, "steady", options=["--overhead", "100", "--burst", "200us"])
    start, size = session.client.expect("ring")
    trace = session.finish(lossless=False).trace
    starts = [event["id"] for event in trace.events("burst_start")]
    assert starts == [event["id"] for event in trace.events("burst_end")] == [*range(len(starts))]
    assert len(starts) == trace.counts["trace"]["bursts"] >= 30

    # The last windows may all lie in the program's exit, whose code is cold.
    windows = (trace.rows("--window", event["id"], "--kind", "access", "--limit", 50_000,
                          "--address", f"{start:#x}+{size}")
               for event in reversed(trace.events("window_start")))
    steps = [{(after.address - before.address) % size for before, after in itertools.pairwise(rows)}
             for rows in itertools.islice((rows for rows in windows if len(rows) > 1), 5)]
    assert steps == [{8}] * 5


@pytest.mark.sanitize
@pytest.mark.parametrize("scenario", ["generated", "patched"])
def test_code_that_changes_between_bursts(tracer, scenario):
    assert tracer.launch(PROGRAM, scenario, options=OFTEN, lossless=False).stdout == b"ok\n"


def test_a_wait_does_not_inherit_the_deadline_of_the_one_before(tracer):
    options = ["--overhead", "1000", "--burst", "300us"]
    assert tracer.launch(PROGRAM, "timeouts", options=options, lossless=False).stdout == b"ok\n"


@pytest.mark.sanitize
def test_what_the_program_maps_over_the_cache_stays(tracer):
    program = tracer.spawn(PROGRAM, "mapped-over")
    session = tracer.attach(program, OFTEN)
    program.expect("mapped")
    session.detach(lossless=False)
    assert program.finish() == b"ok\n"


def test_the_job_has_its_address_space_between_bursts(tracer):
    program = tracer.spawn(PROGRAM, "limited", preexec_fn=lambda: resource.setrlimit(
        resource.RLIMIT_AS, (64 << 20, 64 << 20)))
    session = tracer.attach(program, OFTEN)
    assert program.finish() == b"ok\n"
    session.finish(lossless=False)


def test_a_filter_from_between_bursts_ends_the_trace_and_not_the_job(tracer):
    program = tracer.spawn(PROGRAM, "filtered")
    run = tracer.attach(program, OFTEN).finish(125, lossless=False)
    assert "seccomp filter" in run.stderr
    wait_until(lambda: not tracers(program.pid))
    assert program.finish() == b"ok\n"


def test_children_and_new_programs(tracer):
    script = f"{PROGRAM} steady >/dev/null & {PROGRAM} generated; wait; exec {PROGRAM} patched"
    run = tracer.launch("sh", "-c", script, options=[*OFTEN, "--follow"], lossless=False)
    assert run.stdout == b"ok\nok\n"
    functions = {row["function"] for row in run.trace.json("hot", "--top", 0)["functions"]}
    assert {"fill", "call_code"} <= functions


@pytest.mark.parametrize("launched", [True, False], ids=["launched", "attached"])
def test_objects_have_their_names_though_no_allocation_is_seen(tracer, scratch, launched):
    if launched:
        session = tracer.start(target("two_phases"), options=OFTEN)
    else:
        program = tracer.spawn(target("two_phases"))
        program.expect("ready")
        session = tracer.attach(program, OFTEN)

    def busiest():
        done = session.trace.report("hot", "--by", "object", "--top", 1, status=None)
        return done.stdout.splitlines()[-1] if done.stdout else ""

    session.wait_attached()
    wait_until(lambda: "16.0 KiB  values[]" in busiest())
    (scratch / "stop").touch()
    session.finish(lossless=False)


@pytest.mark.parametrize("options, complaint", [
    (["--overhead", "0"], "per cent from 0.01 to 1000"), (["--overhead", "3 apples"], "3 apples"),
    (["--overhead", "nan"], "nan"), (["--mode", "sample", "--overhead", "3"], "--mode bursts"),
    (["--mode", "bursts", "--allocations"], "without gaps"), (["--burst", "1m"], "at most 10s"),
    (["--mode", "bursts", "--function", "main"], "not bursts")])
def test_bad_options(tracer, options, complaint):
    client = tracer.client(*options, "--", "true")
    client.finish(2)
    assert complaint in client.stderr


@pytest.mark.parametrize("percent", ["2.5", " 2.5 % ", "2,5%"])
def test_the_overhead_as_people_type_it(tracer, percent):
    tracer.using(mode=None).launch("true", options=["--overhead", percent], engine="bursts")
