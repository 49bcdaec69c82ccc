"""The manual's examples run as they are printed."""

import os
import re
import subprocess
import sys

from harness import SOURCES, Programs

MANUAL = SOURCES.parents[1] / "man"


def examples(page):
    return re.findall(r"^```\n(.*?)^```", (MANUAL / f"{page}.scd").read_text(), re.M | re.S)


def environment():
    programs = Programs.under_test()
    return {**os.environ, "PATH": f"{programs.report.parent}:{os.environ['PATH']}"}


def test_pandas_example(forge, scratch):
    forge.thread(100).store(0x5000).store(0x5038).store(0x7000).load(0x7000).end()
    forge.thread(101).store(0x5008).end()
    forge.write("app.trace")
    (example,) = examples("trace-report-dump.1")
    table = subprocess.check_output([sys.executable, "-c", example], cwd=scratch,
                                    env=environment(), text=True)
    assert [line.split() for line in table.splitlines()[2:]] == [
        ["0x5000", "3", "2"], ["0x7000", "1", "1"]]
