"""What the tests of sharing, numa, cache, reuse and html have in common."""

from . import SOURCES


def location(source, comment):
    """"file:line" of the one line of a target's source that has this comment."""
    lines = (SOURCES / source).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if f"/* {comment} */" in line]
    return f"{source}:{number}"


def named(rows, name):
    [row] = [row for row in rows if row["name"] == name]
    return row


def findings(report, kind):
    return [finding["text"] for finding in report["findings"] if finding["kind"] == kind]
