"""The call stacks of --allocations, and the translated code that logs only calls."""

import os
import signal
from pathlib import Path

import pytest

from harness import target
from harness.process import proc_status, tracers, wait_until

PATHS = target("call_paths")


@pytest.fixture
def mode():
    return "faults"


def test_each_block_has_the_stack_that_made_it(tracer):
    run = tracer.launch(PATHS, "paths", options=["--allocations"])
    rounds = int(run.stdout.split()[1])
    found = []
    for row in run.trace.json("heap", "--top", 0)["live"]["stacks"]:
        names = [frame.get("function") for frame in row["stack"]]
        found.append(([name for name in names[1:names.index("paths")] if name != "go_on"],
                      row["bytes"], row["blocks"]))
    assert sorted(found) == sorted(
        (["right" if bit == "1" else "left" for bit in f"{path:06b}"], (1000 + path) * rounds,
         rounds) for path in range(64))


def is_in_the_cache(program):
    program.signal(signal.SIGSTOP)
    wait_until(lambda: proc_status(program.pid)["State"][0] == "T")
    state = Path(f"/proc/{program.pid}/syscall")
    pc = int(wait_until(lambda: state.read_text().split()[2:])[-1], 16)
    program.signal(signal.SIGCONT)
    return any(int(start, 16) <= pc < int(end, 16) for start, end in (
        row.split()[0].split("-") for row in open(f"/proc/{program.pid}/maps") if "tracerd" in row))


@pytest.mark.parametrize("scenario", ["spin", "spin_in_calls", "spin_in_jumps"])
def test_code_that_logs_nothing_leaves_a_dead_workers_cache(tracer, scenario):
    def user_time():
        return int(Path(f"/proc/{program.pid}/stat").read_text().split()[13])

    program = tracer.spawn(PATHS, scenario)
    program.expect("ready")
    tracer.attach(program, ["--allocations"])
    program.send()
    wait_until(lambda: user_time() >= 3)
    (worker,) = tracers(program.pid)
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: not tracers(program.pid))
    wait_until(lambda: not is_in_the_cache(program))
    before = user_time()
    wait_until(lambda: user_time() > before or program.poll() is not None)
    assert program.poll() is None
