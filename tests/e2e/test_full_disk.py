"""A disk that fills during a trace ends the trace, not the target."""

import subprocess

import pytest

from harness import Trace, tracers

pytestmark = pytest.mark.root

# The small file system exists only in the client's mount namespace.
ON_SMALL_DISK = """
mount -t tmpfs -o size=2m small disk || exit
"$0" -o disk/cut.trace "$1"; status=$?
cp disk/cut.trace . && exit $status
"""


def test_the_target_runs_on_and_the_file_reads_to_its_last_chunk(tracer):
    (tracer.directory / "disk").mkdir()
    probe = ["unshare", "--mount", "mount", "-t", "tmpfs", "small", tracer.directory / "disk"]
    if subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("cannot mount a tmpfs")
    with open("/dev/urandom", "rb") as noise:
        gzip = tracer.spawn("gzip", stdin=noise, stdout=subprocess.DEVNULL)
    client = tracer.spawn("unshare", "--mount", "sh", "-c", ON_SMALL_DISK, tracer.programs.attach,
                          gzip.pid)
    client.finish(125)
    assert "No space left" in client.stderr
    assert gzip.poll() is None and not tracers(gzip.pid)
    trace = Trace(tracer.directory / "cut.trace", tracer.programs.report)
    assert trace.report("check", status=None).returncode != 0
    assert trace.json("counts", status=None)["instructions"] > 100000
