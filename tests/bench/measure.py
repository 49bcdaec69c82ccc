"""Runs commands, and accounts for every process that they start."""

import contextlib
import ctypes
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .paths import ATTACH, REPORT

Command = Sequence[object]

PR_SET_CHILD_SUBREAPER = 36


class Failure(Exception):
    """A measurement could not be made."""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_bytes: int  # of the largest process

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.wall + other.wall, self.cpu + other.cpu,
                    max(self.peak_bytes, other.peak_bytes))


@dataclass(frozen=True)
class Spread:
    median: float
    least: float
    most: float

    @classmethod
    def of(cls, values: Iterable[float]) -> "Spread":
        ordered = sorted(values)
        return cls(statistics.median(ordered), ordered[0], ordered[-1])


@dataclass(frozen=True)
class Counts:
    instructions: int
    accesses: int


def words(command: Command) -> list[str]:
    return [str(word) for word in command]


def run(command: Command, environment: dict[str, str] | None = None,
        directory: Path | None = None) -> Cost:
    """Orphans come to this process, so a daemon's CPU time counts. No other child may be alive."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(words(command), env={**os.environ, **(environment or {})},
                                   cwd=directory, stdin=subprocess.DEVNULL,
                                   stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        usages = [usage]
        with contextlib.suppress(ChildProcessError):
            while True:
                usages.append(os.wait4(-1, 0)[2])
        if process.returncode:
            errors.seek(0)
            raise Failure(f"{' '.join(words(command))} ended with status {process.returncode}\n"
                          + errors.read().decode(errors="replace"))
    return Cost(wall, sum(each.ru_utime + each.ru_stime for each in usages),
                1024 * max(each.ru_maxrss for each in usages))


def counts(trace: Path, engine: str = "translate") -> Counts:
    """The totals of a trace. One that is cut, has losses or fell back is no measurement."""
    done = subprocess.run([REPORT, "counts", "--json", trace], capture_output=True, text=True)
    if done.returncode:
        raise Failure(done.stderr)
    totals = json.loads(done.stdout)
    if totals["engine"] != engine or totals["lost"]:
        raise Failure(f"the {totals['engine']} engine ran, and lost {totals['lost']} records")
    return Counts(totals["instructions"], totals["reads"] + totals["writes"])


@contextlib.contextmanager
def background(command: Command) -> Iterator["subprocess.Popen[str]"]:
    """A process with pipes for stdin and stdout, killed on the way out."""
    with subprocess.Popen(words(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def attached(pid: int, trace: Path, *options: object) -> Iterator["subprocess.Popen[str]"]:
    """A trace-attach that holds the process. On the way out, it is asked to detach."""
    trace.unlink(missing_ok=True)
    with subprocess.Popen(words([ATTACH, "-o", trace, *options, pid]), stderr=subprocess.PIPE,
                          text=True) as client:
        while client.poll() is None and not (trace.exists() and trace.stat().st_size):
            time.sleep(0.001)
        try:
            yield client
        finally:
            client.terminate()
        errors = client.communicate()[1]
        if client.returncode:
            raise Failure(errors)
