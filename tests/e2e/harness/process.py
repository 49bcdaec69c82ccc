"""Child processes that talk in lines. Waits have no limit: the `processes` fixture has one."""

import contextlib
import ctypes
import os
import random
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ADDR_NO_RANDOMIZE = 0x40000


def wait_until(condition):
    """Polls for a state that the kernel does not announce, and returns the condition's value."""
    while not (value := condition()):
        time.sleep(0.002)
    return value


def proc_status(pid):
    """The fields of /proc/PID/status; none if the thread has gone."""
    try:
        text = Path(f"/proc/{pid}/status").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return {}
    return {key: value.strip() for key, _, value in (x.partition(":") for x in text.split("\n"))}


def thread_states(pid):
    """Each thread's state letter, by tid."""
    found = {int(path.name): proc_status(path.name) for path in Path(f"/proc/{pid}/task").glob("*")}
    return {tid: status["State"][0] for tid, status in found.items() if status}


def tracers(pid):
    """The ids of the threads that trace any of the process's threads."""
    return {int(proc_status(tid).get("TracerPid", 0)) for tid in thread_states(pid)} - {0}


@contextlib.contextmanager
def stopped_tracer(pid):
    """Keeps the process's tracer from running.

    A thread that comes to a stop waits for it, as does a call that the attach has interrupted.
    """
    tracer, = tracers(pid)
    os.kill(tracer, signal.SIGSTOP)
    try:
        wait_until(lambda: set(thread_states(tracer).values()) == {"T"})
        yield tracer
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(tracer, signal.SIGCONT)


def wait_asleep(pid, syscall=None):
    """Waits until every thread is blocked; if a syscall's number is given, the leader in that."""
    wait_until(lambda: set(thread_states(pid).values()) <= {"S", "Z"} and (
        syscall is None or Path(f"/proc/{pid}/syscall").read_text().split()[0] == str(syscall)))


def children(pid):
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [child for child in pids if proc_status(child).get("PPid") == str(pid)]


class Process:
    """A child in a process group of its own, with pipes for stdin and stdout."""

    def __init__(self, command, **popen):
        self.command = [word if isinstance(word, bytes) else str(word) for word in command]
        self._errors = tempfile.TemporaryFile()
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._errors}
        self.popen = subprocess.Popen(self.command, process_group=0, **{**streams, **popen})
        self.pid = self.popen.pid

    @property
    def stderr(self):
        descriptor = self._errors.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def _obituary(self):
        return f"{self.command} ended with status {self.wait()}\n{self.stderr}"

    def send(self, line=""):
        assert self.poll() is None, self._obituary()
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def readline(self):
        line = self.popen.stdout.readline().decode()
        assert line, self._obituary()
        return line.rstrip("\n")

    def expect(self, word):
        """Reads a line that starts with the word, and returns the numbers that follow it."""
        first, *rest = self.readline().split()
        if first == "unsupported":
            pytest.skip(f"the kernel, the CPU or libc lacks what {self.command} needs")
        assert first == word, f"expected {word}, got {first} {rest}\n{self.stderr}"
        return [int(number, 0) for number in rest]

    def signal(self, number):
        os.kill(self.pid, number)

    def _status(self, flags):
        # The zombie stays until close(), so that its id cannot pass to another process.
        info = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT | flags)
        if info is None:
            return None
        return info.si_status if info.si_code == os.CLD_EXITED else -info.si_status

    def poll(self):
        return self._status(os.WNOHANG)

    def wait(self):
        """The exit status, or minus the number of the fatal signal."""
        return self._status(0)

    def finish(self, status=0):
        """Closes stdin, awaits the end, checks the status unless None; the rest of stdout."""
        if self.popen.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.popen.stdin.close()
        output = self.popen.stdout.read() if self.popen.stdout else b""
        actual = self.wait()
        assert status in (None, actual), (
            f"{self.command} ended with status {actual}\n{output[-2000:]}\n{self.stderr}")
        return output

    def kill(self):
        """Ends the process and what is left of its group."""
        if self.popen.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            os.kill(self.pid, signal.SIGKILL)

    def close(self):
        """Kills it and reaps it."""
        if self.popen.returncode is not None:
            return
        self.kill()
        with contextlib.suppress(BrokenPipeError), self._errors, self.popen:
            pass


def describe_tree(pid, indent="  "):
    lines = []
    for tid in list(thread_states(pid))[:12]:
        status = proc_status(tid)
        with contextlib.suppress(OSError, KeyError):
            call = Path(f"/proc/{tid}/syscall").read_text().strip()
            lines.append(f"{indent}{tid} {status['Name']}: {status['State']}, "
                         f"tracer {status['TracerPid']}, syscall {call}")
    for child in children(pid):
        lines += describe_tree(child, indent + "  ")
    return lines


class Processes:
    """The processes of one test."""

    def __init__(self):
        self._started = []

    def start(self, *command, **popen):
        self._started.append(Process(command, **popen))
        return self._started[-1]

    def describe(self):
        lines = []
        for process in self._started:
            if process.popen.returncode is None:
                lines += [str(process.command), *describe_tree(process.pid), process.stderr[-2000:]]
        return "\n".join(lines)

    def close(self):
        # All die before any is awaited: a stuck tracer could hold back its target's death.
        for process in reversed(self._started):
            process.kill()
        for process in reversed(self._started):
            process.close()


def dawdle(most):
    """Picks the moment of the next blow. No result depends on how long this takes."""
    time.sleep(most * random.random() ** 2)


def seizing_worker(program, session):
    """A pidfd of the worker, as soon as it has seized the target's leader."""
    # In the middle of a seize, the kernel still shows the parent there.
    while (thread := int(proc_status(program.pid)["TracerPid"])) in (0, os.getpid()):
        assert session.client.poll() is None, session.client.stderr
    return os.pidfd_open(int(proc_status(thread)["Tgid"]))


def without_randomisation():
    assert ctypes.CDLL(None).personality(ADDR_NO_RANDOMIZE) != -1
