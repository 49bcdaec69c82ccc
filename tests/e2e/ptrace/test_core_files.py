"""A core file shows every thread's own registers."""

import resource
import signal
import struct
from pathlib import Path

import pytest

from harness import both_engines, symbols, target

PROGRAM = target("crash_among_threads")
PT_NOTE = 4
NT_PRSTATUS = 1
# In struct elf_prstatus, and then in struct user_regs_struct.
REGISTERS_AT = 112
R11, R10, RIP, GS_BASE = 6, 7, 16, 22


def thread_registers(core):
    headers, = struct.unpack_from("<Q", core, 32)
    kind, _, at, _, _, size = struct.unpack_from("<IIQQQQ", core, headers)
    assert kind == PT_NOTE
    end = at + size
    while at < end:
        name_size, data_size, note = struct.unpack_from("<III", core, at)
        data = at + 12 + (name_size + 3) // 4 * 4
        if note == NT_PRSTATUS:
            yield struct.unpack_from("<27Q", core, data + REGISTERS_AT)
        at = data + (data_size + 3) // 4 * 4


@both_engines
def test_other_threads_are_native_in_a_core_file(tracer):
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    _, most = resource.getrlimit(resource.RLIMIT_CORE)
    if not pattern.startswith("core") or most == 0:
        pytest.skip("this machine does not write core files to the working directory")
    tracer.launch(PROGRAM, status=128 + signal.SIGABRT,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (most, most)))
    core, = tracer.directory.glob("core*")
    _, *spinners = thread_registers(core.read_bytes())
    at = symbols(PROGRAM)
    assert len(spinners) == 3
    for registers in spinners:
        assert (registers[R10], registers[R11], registers[GS_BASE]) == (10, 11, 0)
        assert at["spin_start"] <= registers[RIP] < at["spin_end"]
