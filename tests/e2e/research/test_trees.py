"""Several processes in one trace: those that are named, and the children that they have."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import NOBODY, both_engines, target, tracers, wait_until
from harness.service import ALICE, BOB, Service, obedient, obey, secret_writes

WRITES = 1000


def start_tree(tracer, *arguments):
    program = tracer.spawn(target("process_tree"), *arguments)
    line, *members = program.expect("ready")
    return program, line, [program.pid, *members]


def work(program):
    program.send()
    program.expect("done")


def writers(trace, line):
    rows = trace.touching(line, 32)
    assert len(rows) % WRITES == 0
    return {row.tid: (row.address - line) // 8 for row in rows}


@both_engines
def test_follow_takes_children_and_theirs(tracer):
    program, line, pids = start_tree(tracer)
    session = tracer.attach(program, ["--follow"])
    work(program)
    trace = session.detach().trace
    assert writers(trace, line) == dict(zip(pids, range(4)))
    assert not any(map(tracers, pids))
    work(program)


def test_shared_memory_shows_and_each_heap_has_its_names(tracer):
    program, line, pids = start_tree(tracer)
    session = tracer.attach(program, ["--follow"])
    work(program)
    trace = session.detach().trace
    assert any("false_sharing" in finding["kind"] for finding in trace.json("sharing")["findings"])
    for pid in pids:
        objects = trace.json("hot", "--thread", pid, "--function", "work")["objects"]
        assert "table[]" in [row["name"] for row in objects]


@pytest.mark.parametrize("words", ["{1} {3}", "{3},{1}", "{1}\n{3}\n", "{1} {3} {1}"])
def test_named_processes_and_no_others(tracer, words):
    program, line, pids = start_tree(tracer)
    *others, last = words.format(*pids).split(" ")
    session = tracer.attach(last, others)
    work(program)
    assert writers(session.detach().trace, line) == {pids[1]: 1, pids[3]: 3}


def test_a_child_that_is_also_named_is_traced_once(tracer):
    program, line, pids = start_tree(tracer)
    session = tracer.attach(program, ["--follow", pids[3]])
    work(program)
    trace = session.detach().trace
    assert len(trace.touching(line, 32)) == 4 * WRITES and len(trace.events("thread_start")) == 4


def test_the_trace_goes_on_when_the_first_ends(tracer):
    first, second = obedient(tracer), obedient(tracer)
    session = tracer.attach(second, [first.pid])
    first.finish()
    obey(second)
    second.finish()
    assert secret_writes(session.finish().trace) == 1


@pytest.mark.parametrize("options", [[], ["--trust-seccomp"]])
def test_a_child_with_a_filter_of_its_own_is_left_out_unharmed(tracer, options):
    program, line, pids = start_tree(tracer, "filtered")
    session = tracer.attach(program, ["--follow", *options])
    work(program)
    run = session.detach()
    assert re.search(f"a child is left out: .*{pids[2]}.*seccomp", run.stderr)
    assert set(writers(run.trace, line).values()) == {0, 1, 3}
    work(program)


@pytest.mark.root
def test_the_rights_of_each_child_are_its_own(tracer):
    user = Service(tracer).user()
    program, line, pids = start_tree(user, "private")
    session = user.attach(program, ["--follow"])
    work(program)
    run = session.detach()
    assert f"a child is left out: process {pids[2]} is not dumpable" in run.stderr
    assert set(writers(run.trace, line).values()) == {0, 1, 3}


@pytest.mark.root
def test_one_refusal_among_the_named_touches_none(tracer):
    service = Service(tracer)
    own, other, foreign = (obedient(service.user(uid)) for uid in (ALICE, ALICE, BOB))
    run = service.user().attach(foreign, [own.pid], wait=False).finish(125, verify=False)
    assert f"process {foreign.pid} belongs to another user" in run.stderr
    assert not service.lines("start ")
    service.user().attach(other, [own.pid]).detach()
    assert service.await_line("also ").endswith(f"target={other.pid}")


def test_following_its_own_shell_leaves_the_client_out(tracer, scratch):
    script = '"$0" --private -q --follow --duration 100ms -o own.trace $$; echo $?'
    assert tracer.native("sh", "-c", script, tracer.programs.attach) == b"0\n"


@pytest.mark.parametrize("options", [["--mode", "bursts", "--overhead", "50"],
                                     ["--mode", "faults"], ["--allocations"]])
def test_other_modes_take_the_tree_too(tracer, options):
    program, _, pids = start_tree(tracer)
    session = tracer.using(mode=None).attach(program, ["--follow", *options])
    work(program)
    run = session.detach(verify=False)
    assert {event["tid"] for event in run.trace.events("thread_start")} == set(pids)
    work(program)


@pytest.mark.long
@pytest.mark.root
def test_postgresql_serves_on_and_its_shared_memory_shows(tracer, scratch):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if not programs:
        pytest.skip("PostgreSQL is not installed")
    user, data = tracer.as_user(NOBODY), scratch / "data"
    user.native(programs / "initdb", "-A", "trust", "-U", "test", data)
    server = user.spawn(programs / "postgres", "-D", data, "-k", scratch, "-h", "", "-F")
    where = ["-h", scratch, "-U", "test"]
    wait_until(lambda: not subprocess.call([programs / "pg_isready", "-q", *where]))
    user.native(programs / "pgbench", *where, "-i", "postgres")
    load = user.spawn(programs / "pgbench", *where, "-c", 4, "-T", 6, "postgres")
    query = [programs / "psql", *where, "-Atc"]
    wait_until(lambda: user.native(*query, "select count(*) > 0 from pgbench_history",
                                   "postgres") == b"t\n")
    trace = user.attach(server, ["--follow", "--duration", "2s"]).finish(lossless=False).trace
    assert b"number of failed transactions: 0 " in load.finish()
    assert user.native(*query, "select (select sum(abalance) from pgbench_accounts) = (select "
                       "sum(delta) from pgbench_history)", "postgres") == b"t\n"
    assert len({event["pid"] for event in trace.events("thread_start")}) >= 9
    assert "/dev/zero" in trace.report("sharing").stdout
    os.kill(server.pid, 2)
    server.finish()
