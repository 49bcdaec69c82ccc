"""What the end-to-end tests share.

    @both_engines
    def test_launched(tracer):
        run = tracer.launch(target("name"), "argument", options=["--follow"])
        assert run.stdout == b"ok\\n"
        assert run.trace.accesses(within=(address, size)) == [("write", address, 8)]

    def test_attached(tracer):
        program = tracer.spawn(target("name"))
        program.expect("ready")
        session = tracer.attach(program)
        program.send("go")
        program.expect("done")
        trace = session.detach().trace

Unless told otherwise, launch(), detach() and finish() assert the exit status, that the engine for
the mode ran, that nothing was lost and that `trace-report check` passes. The engine of every other
trace that a client has written is checked when the test ends.

    TRACERD_BUILD       the build directory (default: build)
    TRACERD_BIN         a directory of installed programs, to test in place of the build's
    TRACERD_TARGETS     the built test programs (default: tests/targets in the build directory)
    TRACERD_LACKS       `all` runs the programs as on Linux 4.18; see tests/targets/old_kernel.c
    TRACERD_TIME_SCALE  multiplies the time limits, for emulators
"""

import pytest

from .process import (Process, Processes, children, proc_status, stopped_tracer, thread_states,
                      tracers, wait_asleep, wait_until)
from .programs import SOURCES, Programs, needs_cpu, needs_program, symbols, target
from .trace import Row, Trace, writes
from .tracer import NOBODY, Daemon, Run, Session, Tracer

both_engines = pytest.mark.parametrize("mode", ["exact", "step"])

__all__ = [
    "Daemon", "NOBODY", "Process", "Processes", "Programs", "Row", "Run", "SOURCES", "Session",
    "Trace", "Tracer", "both_engines", "children", "needs_cpu", "needs_program", "proc_status",
    "stopped_tracer", "symbols", "target", "thread_states", "tracers", "wait_asleep", "wait_until",
    "writes",
]
