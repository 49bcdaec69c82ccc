"""Tracing with --allocations, and reading the findings of trace-report heap."""

import dataclasses
import functools
import re
import subprocess

import pytest

from .programs import SOURCES, target

ALLOCATIONS = ["--allocations"]
both_flavours = pytest.mark.parametrize("mode", ["faults", "exact"])


def build(directory, compiler, source, *flags):
    program = directory / "program"
    subprocess.run([compiler, "-g", "-O1", "-D_GNU_SOURCE", "-pthread", "-w", *flags,
                    "-fno-optimize-sibling-calls", SOURCES / source, "-o", program], check=True)
    return program


def trace(tracer, *command, status=0, options=ALLOCATIONS):
    return tracer.launch(*command, options=options, status=status)


@functools.cache
def line(name, source="heap_misuse.c"):
    """The number of the line whose comment is @name."""
    text = (SOURCES / source).read_text().splitlines()
    (number,) = (i for i, each in enumerate(text, 1) if re.search(rf"@{name}\b", each))
    return number


def lines(story, source="heap_misuse.c"):
    """The lines of one source file in the stack of a finding, an allocation or a free."""
    return [frame["line"] for frame in story["stack"] if frame.get("file", "").endswith(source)]


@dataclasses.dataclass(frozen=True)
class Subject:
    """A program of targets/debugging."""

    name: str

    @property
    def source(self):
        return f"debugging/{self.name}.c"

    @property
    def program(self):
        return target(f"debugging_{self.name}")

    def line(self, name):
        return line(name, self.source)

    def lines(self, story):
        return lines(story, self.source)


def memcheck(*command):
    return subprocess.run(["valgrind", "--vex-guest-chase=no", *map(str, command)],
                          capture_output=True, text=True, stdin=subprocess.DEVNULL).stderr


def findings(run, *options):
    result = run.trace.json("heap", *options, status=None)
    assert run.trace.report("heap", *options, status=None).returncode == bool(result["findings"])
    return result["findings"]


def where(finding):
    return finding["relation"], finding["distance"], finding["block"]["size"]
