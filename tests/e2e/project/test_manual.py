"""The manual's examples run as they are printed."""

import importlib.util
import lzma
import os
import re
import subprocess
import sys

import pytest

from harness import SOURCES, Programs, Trace

MANUAL = SOURCES.parents[1] / "man"


def examples(page):
    source = (MANUAL / f"{page}.scd").read_text().replace("\\\\", "\\")
    return re.findall(r"^```\n(.*?)^```", source, re.M | re.S)


def environment():
    path = f"{Programs.under_test().report.parent}:{os.environ['PATH']}"
    return {**os.environ, "PATH": path}


@pytest.mark.skipif(not importlib.util.find_spec("pandas"), reason="pandas is not installed")
def test_pandas_example(forge, scratch):
    forge.thread(100).store(0x5000).store(0x5038).store(0x7000).load(0x7000).end()
    forge.thread(101).store(0x5008).end()
    forge.write("app.trace")
    (example,) = examples("trace-report-dump.1")
    table = subprocess.check_output([sys.executable, "-c", example], cwd=scratch,
                                    env=environment(), text=True)
    assert [line.split() for line in table.splitlines()[2:]] == [
        ["0x5000", "3", "2"], ["0x7000", "1", "1"]]


def test_tutorial(tracer, scratch):
    source, build, *tasks = examples("tracerd-tutorial.7")
    (scratch / "app.c").write_text(source)
    script = build + "".join(f"echo NEXT TASK\n{task}" for task in tasks)
    output = tracer.native("sh", "-ec", script, env=environment()).decode()
    summary, diff, hot, writes, sharing, numa, cache = output.split("NEXT TASK\n")[1:]

    line = source.splitlines().index("        progress[me] = i;") + 1
    assert f"*app.c:{line}*" in (MANUAL / "tracerd-tutorial.7.scd").read_text()
    assert re.search(rf"^1\. .*alse sharing: progress, at app.c:{line} ", summary, re.M)
    assert re.search(r"by object\n.*\n.* -[0-9.]+% +progress\n", diff)

    assert re.search(r"Data objects\n.*\n.* buckets ", hot)

    line = source.splitlines().index("        rounds_done++;") + 1
    assert f"*app.c:{line}*" in (MANUAL / "tracerd-tutorial.7.scd").read_text()
    assert re.findall(r" write .* main (app.c:\d+)", writes) == [f"app.c:{line}"] * 4

    assert re.search(r"transfers, false sharing, 4 threads, in .*progress", sharing)

    assert re.search(r"keys is first touched by one thread.*make_keys", " ".join(numa.split()))
    assert "progress" in (scratch / "app.html").read_text()

    trace = Trace(scratch / "app.trace", tracer.programs.report)
    trace.verify("translate")
    small, large = (trace.json("cache", "--level", f"L1D={size},8")["data_misses"]
                    for size in ("32K", "256K"))
    assert large < small / 2 and f"{small:,}" in cache and f"{large:,}" in cache
    assert (scratch / "app.bb").read_text().count("T:") >= 2
    region = lzma.decompress((scratch / "region.champsimtrace.xz").read_bytes())
    assert len(region) == 64 * 500 * 1024
