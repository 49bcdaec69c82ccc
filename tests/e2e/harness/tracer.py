"""Runs trace-attach and tracerd, and checks what must hold for every trace."""

import dataclasses
import itertools
import os
import shutil
import signal
import socket
import tempfile
from pathlib import Path
from typing import NamedTuple, Optional

import pytest

from .process import Process, Processes, wait_until
from .programs import TARGETS, Programs
from .trace import Trace

NOBODY = 65534
PREAMBLE_SIZE = 16
SYSTEM_SOCKET = Path("/run/tracerd/socket")


def engine_asked_for(words):
    """By the rules of trace-attach(1)."""
    words = [part for word in words for part in word.split("=", 1)]
    modes = [after for word, after in zip(words, words[1:]) if word == "--mode"]
    samples = {"--frequency", "--source"} & set(words)
    implied = "watch" if "--watch" in words else "sample" if samples else "exact"
    if {"--overhead", "--burst"} & set(words):
        implied = "bursts"
    mode = modes[-1].strip().lower() if modes else implied
    if mode == "watch" and {"--allocations", "--allocator"} & set(words):
        mode = "exact"
    return "translate" if mode == "exact" else mode


class Run(NamedTuple):
    status: int
    stdout: bytes
    stderr: str
    trace: Trace


class Daemon(NamedTuple):
    process: Process
    socket: Path


@dataclasses.dataclass
class Session:
    """A running trace-attach. A launched command shares the client's stdin and stdout."""

    client: Process
    trace: Trace
    engine: str

    def wait_attached(self):
        """The trace's header is written once the target is held."""
        def has_header():
            return self.trace.path.exists() and self.trace.path.stat().st_size > PREAMBLE_SIZE

        wait_until(lambda: self.client.poll() is not None or has_header())
        assert has_header(), self.client.stderr

    def finish(self, status=0, verify=True, engine=None, lossless=True):
        """Waits for the trace to end by itself."""
        stdout = self.client.finish(status)
        run = Run(self.client.wait(), stdout, self.client.stderr, self.trace)
        self.client.close()
        if verify:
            self.trace.verify(engine or self.engine, lossless)
        return run

    def given_up(self, at_once=False):
        """The target was refused, or let go with a whole trace, and the user told what to do."""
        run = self.finish(125, verify=not at_once)
        assert "--mode step" in run.stderr and "--mode sample" in run.stderr, run.stderr
        assert at_once or run.trace.counts["trace"]["end"] == "unsupported"
        return run

    def detach(self, **expected):
        """Ctrl-C, then finish()."""
        self.client.signal(signal.SIGINT)
        return self.finish(**expected)


@dataclasses.dataclass
class Tracer:
    programs: Programs
    processes: Processes
    directory: Path
    mode: Optional[str]  # None passes no --mode
    socket: Optional[Path] = None
    uid: Optional[int] = None
    outputs: dict = dataclasses.field(default_factory=dict)  # by path: (Trace, engine)

    @property
    def engine(self):
        return "translate" if self.mode in ("exact", None) else self.mode

    def using(self, **changes):
        """A copy with another mode, socket or programs."""
        return dataclasses.replace(self, **changes)

    def as_user(self, uid=NOBODY):
        """A copy whose clients, daemons and targets run under this uid and gid."""
        if os.geteuid() != 0:
            pytest.skip("only root can run programs as another user")
        return self.using(uid=uid, programs=self.programs.public(self.directory))

    def spawn(self, program, *arguments, **popen):
        """Starts an untraced process, which is ended after the test."""
        if self.uid is not None:
            program = self._reachable(program)
            popen = {"user": self.uid, "group": self.uid, "extra_groups": [], **popen}
        return self.processes.start(program, *arguments, **{"cwd": self.directory, **popen})

    def native(self, *command, status=0, **popen):
        """The stdout of an untraced run."""
        return self.spawn(*command, **popen).finish(status)

    def client(self, *arguments, **popen):
        """Starts trace-attach with just these arguments, and the socket if there is one."""
        daemon = ["--socket", self.socket] if self.socket else []
        chosen = daemon or "--socket" in arguments or "TRACERD_SOCKET" in popen.get("env", ())
        # An installed service would answer in place of the daemon that was built.
        if SYSTEM_SOCKET.exists() and not self.programs.installed and not chosen:
            daemon = ["--private"]
        words = list(itertools.takewhile(lambda word: word != "--", map(str, arguments)))
        if "-o" in words[:-1]:
            path = Path(popen.get("cwd", self.directory), words[words.index("-o") + 1])
            self.outputs[path] = Trace(path, self.programs.report), engine_asked_for(words)
        return self.spawn(self.programs.attach, *daemon, *arguments, **popen)

    def verify_engines(self):
        for trace, engine in self.outputs.values():
            trace.verify_engine_if_readable(engine)

    def start(self, program, *arguments, options=(), **popen):
        """Launches a command under the tracer, and returns at once."""
        return self._session([*options, "--", self._reachable(program), *arguments], popen)

    def launch(self, *command, options=(), status=0, verify=True, engine=None, lossless=True,
               **popen):
        """Traces a command to its end."""
        session = self.start(*command, options=options, **popen)
        return session.finish(status, verify, engine, lossless)

    def attach(self, process, options=(), wait=True, **popen):
        """Attaches to a Process or a pid. From the return on, all that it does is traced."""
        session = self._session([*options, getattr(process, "pid", process)], popen)
        if wait:
            session.wait_attached()
        return session

    def daemon(self, *options, **popen):
        """Starts a tracerd. Trace through it with `tracer.using(socket=daemon.socket)`."""
        path = self._new_path("socket")
        process = self.spawn(self.programs.daemon, "--socket", path, *options, **popen)

        def listening():
            assert process.poll() is None, process.stderr
            with socket.socket(socket.AF_UNIX) as probe:
                return probe.connect_ex(str(path)) == 0

        wait_until(listening)
        return Daemon(process, path)

    def _session(self, arguments, popen):
        path = self._new_path("out.trace")
        mode = ["--mode", self.mode] if self.mode else []
        client = self.client("-o", path, *mode, *arguments, **popen)
        return Session(client, self.outputs[path][0], self.engine)

    def _new_path(self, name):
        directory = Path(tempfile.mkdtemp(dir=self.directory))
        directory.chmod(0o1777)
        return directory / name

    def _reachable(self, program):
        if self.uid is None or Path(program).parent != TARGETS:
            return program
        copy = shutil.copy(program, self._new_path(Path(program).name))
        os.chmod(copy, 0o755)
        return copy
