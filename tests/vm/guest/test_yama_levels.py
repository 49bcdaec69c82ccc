"""What Yama forbids is refused, with what to ask for. Level 3 cannot be left, so it comes last."""

import os
import re
from pathlib import Path

import pytest

from harness import target
from harness.service import ALICE, obedient, obey, refused, secret_writes

pytestmark = pytest.mark.skipif(not os.environ.get("TRACERD_EMULATOR"),
                                reason="changes a sysctl; use ./run test-vm")
DAEMONS = {"system": [], "private": ["--private"]}
ASK = {
    1: r"ptrace_scope is 1.*ask the administrator for a system tracerd.*ptrace_scope=0",
    2: r"ptrace_scope is 2.*ask the administrator for kernel.yama.ptrace_scope=0 or 1",
    3: r"ptrace_scope is 3.*ask the administrator for kernel.yama.ptrace_scope=0 or 1",
}


def attach(user, program, options):
    session = user.attach(program, options)
    obey(program)
    assert secret_writes(session.detach().trace) == 1


def doctors_verdict(user, options):
    text = user.client("--doctor", *options).finish(None).decode()
    return re.search(r"^  attach +(\w+) +(.*)", text, re.M).groups()


@pytest.mark.parametrize("scope, daemon", [(scope, name) for scope in ASK for name in DAEMONS])
def test_each_level(tracer, scope, daemon):
    Path("/proc/sys/kernel/yama/ptrace_scope").write_text(str(scope))
    alice, options = tracer.as_user(ALICE), DAEMONS[daemon]
    program = obedient(alice)
    verdict, advice = doctors_verdict(alice, options)

    if (scope, daemon) == (1, "system"):
        assert verdict == "works"
        attach(alice, program, options)
    else:
        assert verdict == "no" and re.search(ASK[scope], advice)
        for mode in ("exact", "step", "sample", "watch", "faults"):
            more = ["--watch", "secret:8"] if mode == "watch" else []
            assert re.search(ASK[scope], refused(alice.using(mode=mode), program, options + more))

    if scope == 1:
        assert alice.launch(target("counted_loop"), options=options).trace.counts["instructions"]
    else:
        run = alice.launch("touch", "ran", options=options, status=125, verify=False)
        assert re.search(ASK[scope], run.stderr) and not (tracer.directory / "ran").exists()

    if scope < 3:
        attach(tracer, program, options)
    else:
        assert re.search(ASK[scope], refused(tracer, program, options))
    obey(program)
