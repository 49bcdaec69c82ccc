"""Reading the findings of trace-report heap."""

import functools
import re

from .programs import SOURCES


@functools.cache
def line(name, source="heap_misuse.c"):
    """The number of the line whose comment is @name."""
    text = (SOURCES / source).read_text().splitlines()
    (number,) = (i for i, each in enumerate(text, 1) if re.search(rf"@{name}\b", each))
    return number


def lines(story, source="heap_misuse.c"):
    """The lines of one source file in the stack of a finding, an allocation or a free."""
    return [frame["line"] for frame in story["stack"] if frame.get("file", "").endswith(source)]


def findings(run):
    result = run.trace.json("heap", status=None)
    assert run.trace.report("heap", status=None).returncode == bool(result["findings"])
    return result["findings"]


def where(finding):
    return finding["relation"], finding["distance"], finding["block"]["size"]
