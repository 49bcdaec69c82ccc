"""A reader that stalls holds a launched command, but an attached job for only 10 s."""

import os
import signal
import subprocess
import time
from pathlib import Path

from harness import Trace, proc_status, target, thread_states, tracers, wait_until

MARKER = target("named_writes")
STALL_SECONDS = 10
EXPLANATION = f"stalled for {STALL_SECONDS} s"


def busy_job(tracer):
    job = tracer.spawn(MARKER, 1 << 62)
    job.expect("ready")
    job.send()
    return job


def attach_unread(tracer, *options):
    """A job, and a client whose stdout the test does not read for now."""
    job = busy_job(tracer)
    client = tracer.client(*options, job.pid)
    wait_until(lambda: tracers(job.pid))
    return job, client


def suspend(client):
    client.signal(signal.SIGSTOP)
    wait_until(lambda: set(thread_states(client.pid).values()) == {"T"})


def read_on(tracer, client, source):
    """The trace that comes once its reader goes on."""
    path = tracer.directory / f"{client.pid}.trace"
    path.write_bytes(source.read())
    client.finish()
    trace = Trace(path, tracer.programs.report)
    trace.verify("translate")
    return trace


def test_every_kind_of_stall(tracer, scratch):
    """One test, so that the wait is spent once. What must outlast it begins first."""
    patient_job, patient = attach_unread(tracer, "--wait-for-reader", "-o", "-")
    launcher = tracer.client("--", MARKER, 1 << 62)
    launcher.send()
    launched, = wait_until(lambda: [pid for pid in map(int, Path(
        f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split())
        if tracers(pid)])
    slow_job, slow = attach_unread(tracer)
    idle_job = tracer.spawn(MARKER)
    idle_job.expect("ready")
    idle = tracer.attach(idle_job)

    # A new program makes the worker ask the client about its code.
    shell = tracer.spawn("sh", "-c", 'echo started; read go; exec "$0"', MARKER)
    shell.expect("started")
    asked = tracer.attach(shell)
    stopped_job = busy_job(tracer)
    stopped = tracer.attach(stopped_job, ["--quiet"])
    pager_job, pager = attach_unread(tracer)
    os.mkfifo(scratch / "fifo")
    fifo_job = busy_job(tracer)
    fifo_client = tracer.client("-o", "fifo", fifo_job.pid, stdout=subprocess.DEVNULL)
    with open(scratch / "fifo", "rb") as fifo:
        wait_until(lambda: tracers(fifo_job.pid))
        suspend(asked.client)
        shell.send()
        suspend(stopped.client)
        since = time.monotonic()

        # At this rate one chunk of the trace takes hours.
        jobs = [shell, stopped_job, pager_job, fifo_job]
        while any(tracers(job.pid) for job in jobs) or time.monotonic() < since + STALL_SECONDS + 2:
            assert os.read(slow.popen.stdout.fileno(), 4096)
            time.sleep(0.25)
        assert all(map(tracers, [patient_job.pid, launched, slow_job.pid, idle_job.pid]))
        assert all(proc_status(job.pid)["State"][0] == "R" for job in jobs[1:])
        shell.expect("ready")
        traces = [read_on(tracer, fifo_client, fifo)]

    for session in (asked, stopped):
        session.client.signal(signal.SIGCONT)
        run = session.finish()
        assert EXPLANATION in run.stderr
        traces.append(run.trace)
    assert [trace.counts["trace"]["end"] for trace in traces] == ["stalled"] * 3
    # Ctrl-C spares the test the gigabytes of text that are left.
    pager.signal(signal.SIGINT)
    pager.finish()
    assert EXPLANATION in pager.stderr and EXPLANATION in fifo_client.stderr

    patient.signal(signal.SIGINT)
    assert read_on(tracer, patient, patient.popen.stdout).counts["trace"]["end"] == "stop"
    assert "stalled" not in idle.detach().stderr + patient.stderr
