"""A trace ends, whole, while the job still has room to write."""

import os
import re
import resource
import subprocess
from pathlib import Path

import pytest

from harness import Trace, proc_status, target, tracers, wait_until
from harness.programs import TARGETS

MARKER = target("named_writes")
MIB = 1 << 20
DISK = 16 * MIB
HIDDEN = {"QUOTA_HIDDEN": "1"}
LINE = re.compile(rb" *\d+ \w+ +0x\w+ +\d+  0x\w+ .*\n")


@pytest.fixture
def disk(tracer):
    """A small file system, which exists only in the mount namespace of a process of ours."""
    path = tracer.directory / "disk"
    path.mkdir()
    script = f"mount -t tmpfs -o size={DISK} small disk && echo mounted && read end"
    holder = tracer.spawn("unshare", "--mount", "sh", "-c", script)
    if not holder.popen.stdout.readline():
        pytest.skip("cannot mount a tmpfs")
    return Path(f"/proc/{holder.pid}/root{path}")


def free_bytes(disk):
    status = os.statvfs(disk)
    return status.f_bavail * status.f_frsize


def noisy_job(tracer):
    """Its addresses are random, so its trace does not compress."""
    with open("/dev/urandom", "rb") as noise:
        return tracer.spawn("gzip", stdin=noise, stdout=subprocess.DEVNULL)


def ends_for_room(client, job, cause):
    client.finish(125)
    line, = client.stderr.splitlines()
    assert cause in line
    assert job.poll() is None and not tracers(job.pid)


def whole_trace(tracer, path):
    trace = Trace(path, tracer.programs.report)
    trace.verify("translate")
    assert trace.counts["trace"]["end"] == "disk" and trace.counts["trace"]["complete"]
    return trace


def under_quota(size):
    """A sanitizer's library must otherwise come first."""
    return {"LD_PRELOAD": str(TARGETS / "quota.so"), "QUOTA_BYTES": str(size),
            "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}


def with_file_limit(tracer, limit):
    """A tracer and its client's settings. A private daemon would have the limit too."""
    return tracer.using(socket=tracer.daemon().socket), {
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))}


@pytest.mark.parametrize("how", ["named", "replaced", "redirected", "too large a limit"])
def test_half_of_a_small_disk_stays_free(tracer, disk, how):
    job, path = noisy_job(tracer), disk / "out"
    if how == "replaced":
        path.write_bytes(bytes(DISK))
    if how == "redirected":
        with open(path, "wb") as file:
            client = tracer.client("-o", "-", job.pid, stdout=file)
    else:
        client = tracer.client("-o", path, *["--max-size", "1G"] * ("limit" in how), job.pid)
    ends_for_room(client, job, "to leave 8")
    assert DISK / 2 <= free_bytes(disk) < DISK * 3 / 4
    assert whole_trace(tracer, path).counts["instructions"] > 100_000


def test_text_ends_with_a_whole_line(tracer, disk):
    job = noisy_job(tracer)
    with open(disk / "out", "wb") as file:
        ends_for_room(tracer.client(job.pid, stdout=file), job, "of the disk free")
    assert DISK * 0.49 < free_bytes(disk) < DISK * 0.51
    assert LINE.fullmatch((disk / "out").read_bytes().splitlines(keepends=True)[-1])


def test_a_limit_that_fits_is_reached(tracer, disk):
    tracer.client("-o", disk / "out", "--max-size", "12M", noisy_job(tracer).pid).finish()
    assert Trace(disk / "out", tracer.programs.report).counts["trace"]["end"] == "size"
    assert (disk / "out").stat().st_size > DISK / 2


def test_ranks_share_the_reserve(tracer, disk):
    jobs = [tracer.spawn(MARKER, 1 << 62) for _ in range(4)]
    clients = []
    for job in jobs:
        job.expect("ready")
        clients.append(tracer.client("-o", disk / "%p", job.pid))
        wait_until(lambda: tracers(job.pid))
    for job in jobs:
        job.send()
    for client, job in zip(clients, jobs):
        ends_for_room(client, job, "whole")
        whole_trace(tracer, disk / str(job.pid))
    assert free_bytes(disk) > DISK / 8


def test_the_jobs_own_writes_count(tracer, disk):
    job = tracer.spawn(MARKER, 1 << 62)
    job.expect("ready")
    client = tracer.client("-o", disk / "out", job.pid)
    wait_until(lambda: tracers(job.pid))
    (disk / "results").write_bytes(bytes(5 * MIB))
    job.send()
    ends_for_room(client, job, "of the disk free")
    assert free_bytes(disk) >= DISK * 0.48
    whole_trace(tracer, disk / "out")


def test_a_full_disk_is_refused_before_the_command_runs(tracer, disk):
    (disk / "results").write_bytes(bytes(DISK - MIB // 2))
    client = tracer.client("-o", disk / "out", "--", MARKER)
    assert client.finish(125) == b"" and "no room for a trace" in client.stderr
    assert not (disk / "out").exists()


@pytest.mark.parametrize("limit", [64 << 10, 3 * MIB])
def test_ulimit_f(tracer, limit):
    job = noisy_job(tracer)
    tracer, popen = with_file_limit(tracer, limit)
    ends_for_room(tracer.client("-o", "out", job.pid, **popen), job, "within ulimit -f")
    assert whole_trace(tracer, tracer.directory / "out").path.stat().st_size > limit / 2


def test_a_command_can_still_write_to_the_file_that_it_shares_with_the_text(tracer):
    tracer, popen = with_file_limit(tracer, MIB)
    with open(tracer.directory / "out", "wb") as file:
        client = tracer.client("--", MARKER, 100_000, stdout=file, **popen)
    client.send()
    wait_until(lambda: "ulimit -f" in client.stderr)
    client.send()
    client.finish(125)
    assert (tracer.directory / "out").read_bytes().count(b"marked ") == 2


@pytest.mark.parametrize("variables, cause", [
    ({}, "of your quota free"), ({"QUOTA_BY_DEVICE": "1"}, "of your quota free"),
    (HIDDEN, "Disk quota exceeded"),
], ids=["visible", "by-device", "hidden"])
def test_half_of_a_quota_stays_free(tracer, variables, cause):
    if variables != HIDDEN and proc_status(os.getpid())["Seccomp"] != "0":
        pytest.skip("quotas are not asked for under a seccomp filter")
    job, quota = noisy_job(tracer), 8 * MIB
    client = tracer.using(socket=tracer.daemon().socket).client(
        "-o", "out", job.pid, env={**under_quota(quota), **variables})
    ends_for_room(client, job, cause)
    trace = whole_trace(tracer, tracer.directory / "out")
    assert quota / 8 < trace.path.stat().st_size < quota * 0.51


def test_a_hidden_quota_can_strike_in_any_part_of_a_trace(tracer):
    """The last few hundred bytes are the footer and the index."""
    size = tracer.launch(MARKER, status=7).trace.path.stat().st_size
    tracer = tracer.using(socket=tracer.daemon().socket)
    statuses = set()
    for quota in [size // 2, *range(size - 1000, size + 500, 100), 2 * size]:
        session = tracer.start(MARKER, env={**os.environ, **under_quota(quota), **HIDDEN})
        statuses.add(session.finish(status=None).status)
    assert statuses == {7, 125}
