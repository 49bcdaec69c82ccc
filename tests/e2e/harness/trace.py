"""A trace file, as trace-report shows it."""

import csv
import functools
import json
import subprocess
from typing import NamedTuple

ACCESS_KINDS = ("read", "write", "prefetch", "flush")


class Row(NamedTuple):
    tid: int
    kind: str
    pc: int
    address: int
    size: int


def writes(start, indices):
    """What Trace.accesses() gives for stores to these elements of an array of 8-byte words."""
    return [("write", start + 8 * index, 8) for index in indices]


def _parse_rows(lines):
    return [Row(int(tid), kind, int(pc, 16), int(address, 16), int(size))
            for tid, kind, pc, address, size, *_ in lines
            if kind == "instr" or kind in ACCESS_KINDS]


class Trace:
    def __init__(self, path, report_program):
        self.path = path
        self._program = report_program

    def report(self, subcommand, *options, status=0):
        """Runs trace-report on the file, and checks its status unless that is None."""
        done = subprocess.run([self._program, subcommand, *map(str, options), self.path],
                              capture_output=True, text=True, errors="replace")
        assert status in (None, done.returncode), (
            f"{subcommand} gave {done.returncode}\n{done.stdout[-2000:]}\n{done.stderr}")
        return done

    def json(self, subcommand, *options, status=0):
        return json.loads(self.report(subcommand, "--json", *options, status=status).stdout)

    @functools.cached_property
    def counts(self):
        return self.json("counts")

    def rows(self, *options):
        """Instructions and accesses in merged order. The options are dump's filters."""
        lines = csv.reader(self.report("dump", "--format", "csv", *options).stdout.splitlines())
        assert next(lines)[:5] == list(Row._fields)
        return _parse_rows(lines)

    def last_rows(self, count):
        """The end of rows(), for a trace that is too long to hold."""
        command = [self._program, "dump", "--format", "csv", "--kind", "instr,access", self.path]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as dump:
            end = subprocess.check_output(["tail", f"-n{count}"], stdin=dump.stdout, text=True)
        assert dump.returncode == 0
        return _parse_rows(csv.reader(end.splitlines()))

    def touching(self, start, size):
        """The rows of the accesses that begin in this range."""
        rows = self.rows("--kind", "access", "--address", f"{start:#x}+{size}")
        return [row for row in rows if row.address >= start]

    def accesses(self, within):
        """(kind, address, size) of each access that begins within (start, size)."""
        return [(row.kind, row.address, row.size) for row in self.touching(*within)]

    def records(self, *options):
        """Every record, events included, as dump's JSON objects."""
        lines = self.report("dump", "--format", "jsonl", *options).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def events(self, *kinds):
        return self.records("--kind", ",".join(kinds))

    def verify(self, engine, lossless=True):
        self.report("check")
        assert self.counts["engine"] == engine
        assert not lossless or self.counts["lost"] == 0

    def verify_engine_if_readable(self, engine):
        """For a trace that may be cut, damaged or missing."""
        if "counts" not in vars(self) and self.path.is_file():
            text = self.report("counts", "--json", status=None).stdout
            assert not text or json.loads(text)["engine"] == engine
