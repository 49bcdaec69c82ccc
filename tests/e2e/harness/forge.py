"""Traces that are written record by record, for cases that no program would give on demand."""

import json
import subprocess

from .programs import BUILD
from .trace import Trace

KINDS = {"read": 1, "write": 2, "prefetch": 3, "flush": 4}
EVENTS = dict(zip("""thread_start thread_end fork exec map unmap syscall syscall_return signal
    signal_return window_start window_end loss rseq_enter rseq_abort sample watch_hit allocate
    free allocator_enter allocator_leave crash affinity memory_policy placement
    usable_size release string_read kernel_access offload_call offload_return heap_scan
    burst_start burst_end census physical""".split(), range(16, 64)))
JUMP, CONDITIONAL, INDIRECT_JUMP, CALL, INDIRECT_CALL, RETURN, SYSCALL = range(1, 8)
REP, GATHER, MASKED, OPAQUE = 2, 4, 8, 16
SHAPE_STRING, SHAPE_MASKED, SHAPE_GATHER = 2, 3, 5
START_UNIX_NS = 1_700_000_000 * 10**9


def signed(value):
    return (value + 2**63) % 2**64 - 2**63


class Thread:
    """Each instruction goes at `pc`, and leaves there the pc that should follow."""

    def __init__(self, forge, index):
        self.forge, self.index, self.pc = forge, index, 0x1000

    def _add(self, values=(), **record):
        self.forge.records.append({"thread": self.index, "values": [*map(signed, values)],
                                   **record})
        return self

    def event(self, kind, *fields, data=""):
        return self._add(fields, event=EVENTS[kind], data=data)

    def map(self, start, size, path=""):
        return self._add(map=start, end=start + size, data=path)

    def note(self, note_type, note_id, *words):
        return self._add(words, note=note_type, id=note_id)

    def stamp(self, time, cpu=0):
        return self._add(time=time, cpu=cpu)

    def at(self, pc):
        self.pc = pc
        return self

    def raw(self, code, operands, values, to=None, **facts):
        code = bytes.fromhex(code)
        key = json.dumps({"pc": self.pc, "bytes": list(code), "operands": operands,
                          "values": len(values), **facts})
        self.pc = self.pc + len(code) if to is None else to
        known = self.forge.instructions
        return self._add(values, run=known.setdefault(key, len(known)))

    def run(self, code, *accesses, **facts):
        """Accesses are (kind, address, size)."""
        operands = [{"kind": KINDS[kind], "size": size, "base": i}
                    for i, (kind, _, size) in enumerate(accesses)]
        return self.raw(code, operands, [address for _, address, _ in accesses], **facts)

    def nop(self):
        return self.run("90")

    def load(self, address):
        return self.run("488b03", ("read", address, 8))

    def store(self, address):
        return self.run("488903", ("write", address, 8))

    def _relative(self, opcode, target):
        end = self.pc + len(opcode) // 2 + 4
        return opcode + (target - end).to_bytes(4, "little", signed=True).hex()

    def jump(self, target):
        return self.run(self._relative("e9", target), branch=JUMP, target=target, to=target)

    def jump_if(self, target, taken):
        return self.run(self._relative("0f85", target), branch=CONDITIONAL, target=target,
                        to=target if taken else None)

    def call(self, target, slot):
        return self.run(self._relative("e8", target), ("write", slot, 8), branch=CALL,
                        target=target, to=target)

    def ret(self, to, slot):
        return self.run("c3", ("read", slot, 8), branch=RETURN, to=to)

    def syscall(self, number, result=None):
        self.run("0f05", branch=SYSCALL).event("syscall", number)
        return self if result is None else self.event("syscall_return", number, result)

    def rep_movsq(self, source, destination, count):
        """A negative count runs downwards."""
        operands = [{"kind": kind, "size": 8, "shape": SHAPE_STRING, "base": i, "extra": i + 1}
                    for kind, i in ((1, 0), (2, 2))]
        values = [source, source + 8 * count, destination, destination + 8 * count]
        return self.raw("f348a5", operands, values, flags=REP)

    def gather(self, *addresses):
        """vpgatherqq over four lanes, of which None marks an idle one."""
        mask = sum(1 << i for i, address in enumerate(addresses) if address is not None)
        operand = {"kind": 1, "size": 8, "shape": SHAPE_GATHER, "extra": 1, "lanes": 4}
        return self.raw("c4e2ed91040b", [operand], [0, mask, *(a or 0 for a in addresses)],
                        flags=GATHER)

    def masked_load(self, address, mask):
        """vpmaskmovq over four lanes."""
        operand = {"kind": 1, "size": 8, "shape": SHAPE_MASKED, "extra": 1, "lanes": 4}
        return self.raw("c4e2f58c03", [operand], [address, mask], flags=MASKED)

    def end(self):
        return self.event("thread_end")


class Forge:
    def __init__(self, directory, report_program):
        self.directory, self.report_program = directory, report_program
        self.instructions, self.threads, self.records = {}, [], []

    def thread(self, tid=100, pid=100, stack=0, start=True, name="forged"):
        thread = Thread(self, len(self.threads))
        self.threads.append({"pid": pid, "tid": tid})
        return thread.event("thread_start", 0, stack, thread.pc, data=name) if start else thread

    def write(self, name="forged.trace", engine="translate", footer=(), **header):
        """Writes all that was added since the last call."""
        script = {
            "header": {"engine": engine, "pid": 100, "host": "node", "command": ["app"],
                       "page_size": 4096, "line_size": 64, **header},
            "footer": {"engine": engine, **dict(footer)}, "start_unix_ns": START_UNIX_NS,
            "instructions": [*map(json.loads, self.instructions)],
            "threads": self.threads, "records": self.records,
        }
        self.instructions, self.threads, self.records = {}, [], []
        path = self.directory / name
        path.write_bytes(subprocess.check_output([BUILD / "tests/unit/report/forge"],
                                                 input=json.dumps(script).encode()))
        return Trace(path, self.report_program)
