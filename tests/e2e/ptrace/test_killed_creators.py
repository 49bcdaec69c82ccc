"""A thread that is killed inside clone never reports its child, which waits to be let go."""

import pytest

from harness import target


@pytest.mark.parametrize("mode, options", [
    ("exact", []), ("exact", ["--follow"]), ("faults", ["--follow"])])
@pytest.mark.parametrize("scenario", ["threads-at-exit", "threads-at-exec", "processes-at-exit"])
def test_no_task_is_left_stopped(tracer, scenario, options):
    run = tracer.launch(target("killed_creators"), scenario, options=options, lossless=False)
    assert run.stdout == b"ok\n"
