"""For tests of the daemon itself: users, settings, the log, and a client that speaks raw frames."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import struct
from pathlib import Path

import pytest

from .process import proc_status, thread_states, wait_until
from .programs import symbols, target

ALICE, BOB = 61001, 61002
HELLO, TRACE, LIST, ANSWER, STOP, ATTACHED, DATA = range(1, 8)
QUESTION, PROCESS, RUNNING, DONE, ERROR = range(11, 16)
HEADER = struct.Struct("<cBHI")


def frame(kind, body=None):
    text = json.dumps(body or {}).encode()
    return HEADER.pack(b"T", 1, kind, len(text)) + text


@contextlib.contextmanager
def acting_as(uid, groups=()):
    """Changes this process's effective ids, which are what a socket records."""
    before = os.getgroups()
    os.setgroups(groups)
    os.setegid(uid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups(before)


@contextlib.contextmanager
def paused(process):
    process.signal(signal.SIGSTOP)
    wait_until(lambda: thread_states(process.pid)[process.pid] == "T")
    try:
        yield
    finally:
        process.signal(signal.SIGCONT)


class Connection:
    def __init__(self, path=None, uid=0, groups=()):
        self.socket = socket.socket(socket.AF_UNIX)
        self.worker = None
        if path:
            with acting_as(uid, groups):
                self.socket.connect(str(path))

    def send(self, kind, body=None):
        # A refusal may come, and close the connection, before we have spoken.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            self.socket.sendall(frame(kind, body))

    def receive(self):
        _, _, kind, size = HEADER.unpack(self.socket.recv(HEADER.size, socket.MSG_WAITALL))
        body = self.socket.recv(size, socket.MSG_WAITALL)
        return kind, body if kind == DATA else json.loads(body)

    def until(self, wanted):
        """Answers questions and skips other messages on the way."""
        while True:
            kind, body = self.receive()
            if kind == wanted:
                return body
            assert kind not in (DONE, ERROR), body
            if kind == QUESTION:
                self.send(ANSWER)

    def greet(self):
        self.send(HELLO)
        self.worker = self.until(HELLO)["pid"]
        return self

    def refusal(self):
        self.send(HELLO)
        return self.until(ERROR)["message"]

    def trace(self, pid, mode="exact", **members):
        self.send(TRACE, {"pid": pid, "mode": mode, **members})
        return self

    def listing(self, wanted):
        self.send(LIST)
        return [body for kind, body in iter(self.receive, (DONE, {})) if kind == wanted]


class Service:
    """A daemon that root runs."""

    def __init__(self, tracer, settings=""):
        if os.geteuid() != 0:
            pytest.skip("only root can run a daemon for other users")
        self.settings = tracer.directory / "tracerd.conf"
        self.settings.write_text(settings)
        self.process, self.socket = tracer.daemon("--config", self.settings)
        self.root = tracer.using(socket=self.socket)

    def user(self, uid=ALICE):
        return self.root.as_user(uid)

    def connect(self, uid=ALICE, groups=()):
        return Connection(self.socket, uid, groups)

    def lines(self, pattern):
        return re.findall(f"^tracerd: ((?:{pattern}).*)$", self.process.stderr, re.MULTILINE)

    def await_line(self, pattern):
        return wait_until(lambda: self.lines(pattern))[-1]

    def worker_of(self, program):
        return int(re.search(r"worker=(\d+)", self.await_line(f"start .*target={program.pid} "))[1])

    def reload(self, settings):
        reloads = len(self.lines("reloaded|.*old settings stay"))
        self.settings.write_text(settings)
        self.process.signal(signal.SIGHUP)
        wait_until(lambda: len(self.lines("reloaded|.*old settings stay")) > reloads)


def obedient(tracer, *commands):
    program = tracer.spawn(target("obedient"), *commands)
    program.expect("ready")
    return program


def obey(program, command="nothing"):
    program.send(command)
    program.expect("done")


def secret_writes(trace):
    """How many commands of `obedient` the trace saw to their end."""
    return len(trace.touching(symbols(target("obedient"))["secret"], 8))


def privileged_copy(tracer, kind):
    """A copy of `obedient` that is set-uid root, has a capability, or cannot be read."""
    nosuid = os.statvfs(tracer.directory).f_flag & os.ST_NOSUID
    if nosuid or proc_status("self")["NoNewPrivs"] == "1":
        pytest.skip("no program can gain privilege here")
    path = Path(shutil.copy(target("obedient"), tracer.directory / kind))
    path.chmod({"setuid": 0o4755, "capable": 0o755, "unreadable": 0o711}[kind])
    if kind == "capable":
        net_bind_service = struct.pack("<5I", 0x02000001, 1 << 10, 0, 0, 0)
        os.setxattr(path, "security.capability", net_bind_service)
    return path


def refused(tracer, process, options=()):
    """The one line with which the client fails."""
    run = tracer.attach(process, options, wait=False).finish(status=125, verify=False)
    assert len(run.stderr.splitlines()) == 1, run.stderr
    return run.stderr


def descriptors(pid):
    found = []
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.append(os.readlink(path))
    return found
