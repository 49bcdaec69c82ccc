"""A job gets all that its limits allow, and every address that it asks for."""

import resource

import pytest

from harness import symbols, target, writes

PROGRAM = target("under_limits")


def start(tracer, scenario, **popen):
    program = tracer.spawn(PROGRAM, scenario)
    program.expect("size")
    program.expect("ready")
    session = tracer.attach(program, **popen)
    program.send()
    program.expect("worked")
    return program, session


def assert_traced_to_the_end(program, session):
    marks = symbols(PROGRAM)["marks"]
    assert session.detach().trace.accesses(within=(marks, 64)) == writes(marks, range(8))
    program.finish()


@pytest.mark.parametrize("scenario", [
    pytest.param("most-by-mmap", marks=pytest.mark.sanitize), "most-by-brk", "most-by-mremap",
    "locked-early", "locked-late", "failed-calls", "our-addresses",
])
def test_the_code_cache_makes_way(tracer, scenario):
    assert_traced_to_the_end(*start(tracer, scenario))


@pytest.mark.parametrize("scenario", ["all-by-mmap", "all-by-stack"])
def test_a_job_that_needs_all_its_address_space_is_let_go(tracer, scenario):
    program, session = start(tracer, scenario)
    session.given_up()
    program.finish()


@pytest.mark.parametrize("limit, size", [
    (resource.RLIMIT_FSIZE, 10 << 30), (resource.RLIMIT_FSIZE, 16 << 20),
    (resource.RLIMIT_AS, 500 << 20),
], ids=["large-files", "small-files", "address-space"])
def test_a_private_daemon_works_under_the_jobs_limits(tracer, limit, size):
    assert_traced_to_the_end(*start(
        tracer, "many-threads", preexec_fn=lambda: resource.setrlimit(limit, (size, size))))
