"""The installed programs, away from the checkout, on running programs and as an ordinary user."""

import os
import random
import stat
import subprocess
import threading

import pytest

from harness import Programs, needs_cpu, target, wait_until
from harness.programs import BUILD

PYTHON_LOOP = """
import select, sys
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    assert sum(int(word) for word in sorted(map(str, range(20000)))) == 199990000
print("ok")
"""


@pytest.fixture
def installed(tracer):
    if tracer.programs.installed:
        return tracer
    root = tracer.directory / "root"
    subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", root],
                   check=True, umask=0o022)
    client, = [path for path in root.rglob("bin/trace-attach")]
    prefix = client.parent.parent
    assert all(prefix in path.parents for path in root.rglob("*") if path.is_file())
    return tracer.using(programs=Programs.installed_in(client.parent), mode=None)


def trace_a_while(tracer, process):
    """Traces 50 million instructions, however long the machine takes over them."""
    trace = tracer.attach(process, ["--trace-for-instrs", "50M"]).finish().trace
    assert trace.counts["instructions"] >= 50_000_000
    assert process.poll() is None
    return trace


def test_gzip(installed):
    words = [f"{number:x} " for number in range(5000)]
    piece = "".join(random.Random(1).choices(words, k=100000)).encode()
    with open(installed.directory / "traced.gz", "wb") as output:
        gzip = installed.spawn("gzip", "-6", stdout=output)
    enough = threading.Event()
    fed = []

    def feed():
        while not enough.is_set():
            gzip.popen.stdin.write(piece)
            fed.append(piece)

    feeder = threading.Thread(target=feed, daemon=True)
    feeder.start()
    try:
        wait_until(lambda: fed)
        assert installed.attach(gzip, ["--duration", "200ms"]).finish().trace.counts["reads"]
        trace_a_while(installed, gzip)
    finally:
        enough.set()
    feeder.join()
    gzip.finish()
    traced = (installed.directory / "traced.gz").read_bytes()
    assert traced == subprocess.check_output(["gzip", "-6"], input=b"".join(fed))


def test_python(installed):
    python = installed.spawn("/usr/bin/python3", "-c", PYTHON_LOOP)
    python.expect("ready")
    trace_a_while(installed, python)
    assert python.finish() == b"ok\n"


@needs_cpu("avx2")
def test_openmp(installed):
    environment = {"OMP_NUM_THREADS": "4", "OMP_WAIT_POLICY": "passive"}
    pagerank = installed.spawn(target("pagerank"), 20000, 0, env=environment)
    pagerank.expect("ready")
    threads = trace_a_while(installed, pagerank).counts["threads"]
    assert len(threads) == 4 and all(thread["reads"] for thread in threads)
    assert pagerank.finish().startswith(b"total")


def test_an_ordinary_user_launches_a_command(installed):
    user = installed.as_user() if os.geteuid() == 0 else installed
    run = user.launch("id", "-u")
    file = run.trace.path.stat()
    assert int(run.stdout) == file.st_uid != 0
    assert stat.S_IMODE(file.st_mode) == 0o600
