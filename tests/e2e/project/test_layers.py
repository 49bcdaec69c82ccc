"""The check of includes that `./run lint` makes finds each kind of fault."""

import subprocess
import sys

import pytest

from harness.programs import TESTS

RING = {f"common/{n}.c": f"common/{(n + 1) % 6}.h" for n in range(6)}


@pytest.mark.parametrize("includes, complaint", [
    ({"daemon/worker/record/a.c": "daemon/worker/ptrace/state/b.h"}, ""),
    ({"daemon/worker/ptrace/state/a.c": "daemon/worker/record/b.h"}, "not in a layer below"),
    ({"client/attach/a.c": "daemon/common/b.h"}, "not in a layer below"),
    ({"client/attach/a.c": "client/report/framework/b.h"}, "not in a layer below"),
    ({"client/model/a.c": "proto/read/b.h"}, "private to proto"),
    ({"daemon/root/a.c": "daemon/worker/host/b.h"}, "entry point"),
    ({"client/model/a/a.c": "client/model/b/b.h", "client/model/b/b.c": "client/model/a/a.h"},
     "circle of folders"),
    (RING, "circle of modules"),
    ({f"common/{n}.c": "common/a.h" for n in range(21)}, "21 C files"),
])
def test_faults_in_the_layout(tmp_path, includes, complaint):
    for name, header in includes.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f'#include "{header}"\n')
    done = subprocess.run([sys.executable, TESTS / "layers.py", tmp_path], capture_output=True,
                          text=True)
    assert done.returncode == bool(complaint) and complaint in done.stderr
