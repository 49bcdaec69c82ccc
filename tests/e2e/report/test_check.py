"""trace-report check passes what a program can do, and names each thing that none can."""

import pytest

from harness.forge import JUMP, SYSCALL

pytestmark = pytest.mark.sanitize

SOUND = {
    "branches": lambda t: t.jump_if(0x2000, False).jump_if(0x2000, True).call(0x3000, 0x7000)
    .ret(0x4000, 0x7000).jump(0x1000).nop(),
    "handler": lambda t: t.nop().event("signal", 10, 0, 0x1001, 0, 0x2000).at(0x2000)
    .syscall(15).event("signal_return", 0x1001).at(0x1001).nop(),
    "restart after a handler": lambda t: t.syscall(0).event("signal", 10, 0, 0x1000, 0, 0x2000)
    .at(0x2000).syscall(15).event("signal_return", 0x1000).at(0x1000).syscall(0, 1),
    "restart after a stop": lambda t: t.syscall(0, -512).at(0x1000).syscall(0, 1),
    "windows": lambda t: t.nop().event("window_end", 0).event("window_start", 1).at(0x9000).nop(),
    "rseq abort": lambda t: t.nop().event("rseq_abort", 0x1001, 0x3000).at(0x3000).nop(),
    "loss": lambda t: t.nop().event("loss", 2, 1).at(0x3000).nop(),
    "wild prefetch": lambda t: t.run("0f180b", ("prefetch", 1 << 63, 1)),
}

UNSOUND = {
    "gap": ("flow", lambda t: t.nop().at(0x2000).nop()),
    "repeat": ("flow", lambda t: t.nop().at(0x1000).nop()),
    "jump not taken": ("flow", lambda t: t.jump(0x2000).at(0x1005).nop()),
    "third way": ("flow", lambda t: t.jump_if(0x2000, True).at(0x3000).nop()),
    "syscall twice": ("flow", lambda t: t.syscall(0, 1).at(0x1000).syscall(0, 1)),
    "signal elsewhere": ("flow", lambda t: t.nop().event("signal", 10, 0, 0x5000, 0, 0x2000)),
    "wrong handler": ("flow", lambda t: t.nop().event("signal", 10, 0, 0x1001, 0, 0x2000).nop()),
    "ignored signal": ("flow", lambda t: t.nop().event("signal", 17, 0, 0x1001).at(0x2000).nop()),
    "wrong resumption": ("flow", lambda t: t.syscall(15).event("signal_return", 0x2000).nop()),
    "silent syscall": ("syscall", lambda t: t.run("0f05", branch=SYSCALL).nop()),
    "syscall from nowhere": ("syscall", lambda t: t.nop().event("syscall", 1)),
    "other call returns": ("syscall", lambda t: t.syscall(1).event("syscall_return", 2)),
    "closed window": ("window", lambda t: t.event("window_end", 0).nop()),
    "second start": ("thread", lambda t: t.event("thread_start")),
    "after the end": ("thread", lambda t: t.end().nop()),
    "kernel address": ("access", lambda t: t.load(0xffff888000000000)),
    "wrong length": ("code", lambda t: t.run("9090")),
    "wrong branch": ("code", lambda t: t.run("90", branch=JUMP, target=0x2000)),
}


@pytest.mark.parametrize("name", SOUND)
def test_sound(forge, name):
    SOUND[name](forge.thread()).end()
    assert forge.write().json("check")["ok"]


@pytest.mark.parametrize("name", UNSOUND)
def test_unsound(forge, name):
    rule, script = UNSOUND[name]
    script(forge.thread()).end()
    problems = forge.write().json("check", status=1)["first_problems"]
    assert [(problem["rule"], problem["tid"]) for problem in problems] == [(rule, 100)]


def test_threads_start_and_end(forge):
    forge.thread(100).nop()
    forge.thread(101, start=False).nop().end()
    text = forge.write().report("check", status=1).stdout
    assert "thread 100, after 1 instructions: it never ends" in text
    assert "thread 101, after 0 instructions: it runs before it has started" in text
