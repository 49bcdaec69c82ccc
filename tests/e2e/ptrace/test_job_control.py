"""A stopped job stays stopped until SIGCONT, whatever the tracer does meanwhile."""

import mmap
import os
import signal

import pytest

from harness import (both_engines, children, proc_status, target, thread_states, tracers,
                     wait_asleep, wait_until)

pytestmark = both_engines


class Job:
    def __init__(self, tracer):
        path = tracer.directory / "counters"
        path.write_bytes(bytes(4096))
        with open(path, "r+b") as file:
            self._memory = mmap.mmap(file.fileno(), 0)
        self.process = tracer.spawn(target("busy_counter"), path)
        self.process.expect("ready")
        self.wait_running()

    def counters(self):
        return self._memory[:8], self._memory[128:136]

    def wait_running(self):
        before = self.counters()
        wait_until(lambda: all(a != b for a, b in zip(self.counters(), before)))

    def stop(self, number):
        self.process.signal(number)
        assert os.waitid(os.P_PID, self.process.pid, os.WSTOPPED).si_status == number
        return self.counters()

    def resume(self):
        self.process.signal(signal.SIGCONT)
        self.wait_running()


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGTSTP])
def test_a_traced_job_stops_and_continues(tracer, number):
    job = Job(tracer)
    session = tracer.attach(job.process)
    job.wait_running()
    job.stop(number)
    job.resume()
    frozen = job.stop(number)
    trace = session.detach().trace
    wait_until(lambda: set(thread_states(job.process.pid).values()) == {"T"})
    assert not tracers(job.process.pid) and job.counters() == frozen
    job.resume()
    assert all(thread["writes"] for thread in trace.counts["threads"])


def test_a_stopped_job_stays_stopped_through_attach_and_detach(tracer):
    job = Job(tracer)
    frozen = job.stop(signal.SIGSTOP)
    trace = tracer.attach(job.process).detach().trace
    wait_until(lambda: set(thread_states(job.process.pid).values()) == {"T"})
    assert trace.counts["instructions"] == 0 and job.counters() == frozen
    job.resume()


def test_a_job_that_was_stopped_at_attach_is_traced_once_continued(tracer):
    job = Job(tracer)
    before = job.stop(signal.SIGSTOP)
    session = tracer.attach(job.process)
    job.resume()
    after = job.stop(signal.SIGSTOP)
    threads = session.detach().trace.counts["threads"]
    added = [int.from_bytes(new, "little") - int.from_bytes(old, "little")
             for old, new in zip(before, after)]
    assert sorted(thread["writes"] for thread in threads) == sorted(added)


def test_ctrl_z_reaches_the_handler_of_a_launched_command(tracer):
    session = tracer.start(target("signal_handlers"), "terminal-stop")
    client = session.client
    client.expect("ready")
    command, = [pid for pid in children(client.pid)
                if proc_status(pid)["Name"] == "signal_handlers"]
    wait_asleep(command)
    os.killpg(client.pid, signal.SIGTSTP)
    client.expect("handled")
    os.killpg(client.pid, signal.SIGCONT)
    assert session.finish().stdout == b"ok\n"
