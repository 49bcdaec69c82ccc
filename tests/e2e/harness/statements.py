"""The rows that a program stated, and those in its trace; see tests/targets/statements.h.

A row is (probe, kind, address, size). Those of instructions have no address or size.
"""

import re
import struct

from .programs import symbols

KINDS = ("instr", "read", "write", "prefetch", "flush")


def stated_rows(output):
    rows = []
    for name, kind, address, size in struct.iter_unpack("16s3Q", output):
        rows.append((name.rstrip(b"\0").decode() or rows[-1][0], KINDS[kind], address, size))
    assert rows
    return rows


def probe_rows(program, trace):
    probes = {pc: match[1] for name, pc in symbols(program).items()
              if (match := re.fullmatch(r"probe_(\w+)_\d+", name))}
    return [(probes[row.pc], row.kind, *((0, 0) if row.kind == "instr" else row[3:]))
            for row in trace.rows() if row.pc in probes]
