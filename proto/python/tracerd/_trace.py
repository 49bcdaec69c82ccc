"""A trace, and the ways to go through it."""

import builtins
import ctypes
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cached_property
from typing import Any, Optional, Union

import numpy as np

from . import _library as low
from ._library import Reader, library
from ._names import output_of_names, read_names
from ._types import (ALLOCATION, MARKER, OBJECT_COLUMNS, PHYSICAL_COLUMNS, ROW, VALUE_COLUMNS,
                     Batch, Instruction, Kind, Marker, Names, TraceError)

# A batch of this many stays in a second-level cache while it is worked on.
BATCH_SIZE = 16384
FIRST_MARKER, NOTE_STACK = 16, 2
INSTRUCTIONS, ACCESSES, MARKERS = 0b1, 0b11110, 2**64 - 2**FIRST_MARKER


def event_name(kind: int, field: int = -1) -> str:
    name: bytes = library.rows_event_name(kind, field) or b""
    return name.decode()


class Trace:
    """Each method reads from the start, so a pipe can serve only one. See tracerd-python(3)."""

    def __init__(self, path: Union[str, "os.PathLike[str]"]) -> None:
        self.name = os.fspath(path)
        self._file = builtins.open(os.dup(sys.stdin.fileno()) if self.name == "-" else path, "rb",
                                   buffering=0)
        self._is_file = stat.S_ISREG(os.fstat(self._file.fileno()).st_mode)
        try:
            self._unused: Optional[Reader] = Reader(self._file, self.name)
            self.header: dict[str, Any] = self._unused.header()
        except BaseException:
            self._file.close()
            raise

    def close(self) -> None:
        self._unused = None
        self._file.close()

    def __enter__(self) -> "Trace":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _need_file(self) -> None:
        if not self._is_file:
            raise TraceError(f"{self.name} can be read only once; store the trace in a file")

    def _reader(self, want: int, kinds: int, share: tuple[int, int] = (0, 1)) -> Reader:
        reader, self._unused = self._unused, None
        if not reader:
            self._need_file()
            reader = Reader(self._file, self.name)
        reader.choose(want, kinds, share)
        return reader

    def _fill(self, reader: Reader, function: Any, dtype: "np.dtype[Any]",
              size: int) -> Iterator[Batch]:
        with closing(reader):
            while True:
                if self._file.closed:
                    raise ValueError(f"{self.name} has been closed")
                rows = np.empty(size, dtype)
                count = function(reader.pointer, rows.ctypes.data, size)
                if not count:
                    return reader.check()
                yield rows[:count]

    def _rows(self, want: int, kinds: int, size: int, share: tuple[int, int], values: bool = False,
              physical: bool = False, objects: bool = False) -> Iterator[Batch]:
        if size < 1:
            raise ValueError("batch_size must be at least 1")
        for name, is_asked in (("values", values), ("physical", physical)):
            if is_asked and not self.header.get(name):
                raise TraceError(f"{self.name} was recorded without --{name}")
        dtype = np.dtype([*ROW, *VALUE_COLUMNS * values, *PHYSICAL_COLUMNS * physical,
                          *OBJECT_COLUMNS * objects])
        reader = self._reader(want | low.WANT_VALUES * values | low.WANT_LAYOUT * physical, kinds,
                              share)
        reader.filler.stride = dtype.itemsize
        reader.filler.value_offset = np.dtype(ROW).itemsize * values
        reader.filler.physical_offset = (dtype.itemsize - 8 * (1 + objects)) * physical
        return self._fill(reader, library.rows_fill, dtype, size)

    def _add_objects(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        with output_of_names(self._file.fileno(), "--numbers") as numbers:
            for batch in batches:
                read = numbers.read(4 * len(batch))
                if len(read) < 4 * len(batch):
                    raise EOFError
                batch["object"] = np.frombuffer(read, "u4")
                yield batch

    def accesses(self, *, values: bool = False, physical: bool = False, objects: bool = False,
                 share: tuple[int, int] = (0, 1), batch_size: int = BATCH_SIZE) -> Iterator[Batch]:
        """Reads, writes, prefetches and flushes, in order of time."""
        if objects and share != (0, 1):
            raise ValueError("objects cannot be divided into shares")
        if objects:
            self._need_file()
        batches = self._rows(low.WANT_ACCESSES, ACCESSES, batch_size, share, values, physical,
                             objects)
        return self._add_objects(batches) if objects else batches

    def instructions(self, *, physical: bool = False, share: tuple[int, int] = (0, 1),
                     batch_size: int = BATCH_SIZE) -> Iterator[Batch]:
        """A row's `address` and `size` are those of the instruction itself."""
        return self._rows(low.WANT_INSTRUCTIONS, INSTRUCTIONS, batch_size, share, False, physical)

    def records(self, *, values: bool = False, physical: bool = False,
                batch_size: int = BATCH_SIZE) -> Iterator[Batch]:
        """Instructions, each followed by its accesses, with the markers in their places."""
        return self._rows(low.WANT_INSTRUCTIONS | low.WANT_ACCESSES | low.WANT_EVENTS,
                          INSTRUCTIONS | ACCESSES | MARKERS, batch_size, (0, 1), values, physical)

    def markers(self, *names: str) -> Iterator[Marker]:
        """All events, or those with these names, such as "syscall"."""
        known = {event_name(kind): kind for kind in range(FIRST_MARKER, 64) if event_name(kind)}
        for name in names:
            if name.lower() not in known:
                raise ValueError(f"{name!r} is none of {', '.join(known)}")
        kinds = sum({1 << known[name.lower()] for name in names}) or MARKERS
        labels = {kind: [*filter(None, (event_name(kind, i) for i in range(16)))]
                  for kind in known.values()}
        batches = self._fill(self._reader(low.WANT_EVENTS, kinds), library.rows_fill_markers,
                             MARKER, 1024)
        return (Marker(kind, event_name(kind), pid, tid, time,
                       dict(zip(labels.get(kind, ()), fields.tolist())), tuple(fields.tolist()),
                       ctypes.string_at(data, size))
                for batch in batches for fields, time, tid, pid, kind, data, size in batch.tolist())

    def allocations(self, *, batch_size: int = BATCH_SIZE) -> Iterator[Batch]:
        """The allocations and frees of a trace with --allocations."""
        if not self.header.get("allocations"):
            raise TraceError(f"{self.name} was recorded without --allocations")
        reader = self._reader(low.WANT_EVENTS, 1 << Kind.ALLOCATE | 1 << Kind.FREE)
        return map(as_allocations,
                   self._fill(reader, library.rows_fill_markers, MARKER, max(batch_size, 1)))

    @cached_property
    def _at_end(self) -> Reader:
        reader = self._reader(low.WANT_LAYOUT, 0)
        library.rows_fill_markers(reader.pointer, None, 1)
        return reader

    @property
    def footer(self) -> dict[str, Any]:
        self._at_end.check()
        return self._at_end.footer()

    def stack(self, number: int) -> list[int]:
        """The pcs of an allocation's `stack`, innermost first."""
        note = self._at_end.note(NOTE_STACK, int(number)) or b""
        return [*map(int, np.frombuffer(note, "u8", len(note) // 8))]

    def code(self) -> dict[int, Instruction]:
        """Each instruction that has run, under the number that rows have as `instruction`."""
        found, seen = {}, np.zeros(1 << 16, "u1")
        with closing(self._reader(low.WANT_INSTRUCTIONS, INSTRUCTIONS)) as reader:
            while new := library.rows_next_new_instruction(reader.pointer, seen.ctypes.data,
                                                           len(seen)):
                if new[0].index >= len(seen):
                    seen = np.pad(seen, (0, new[0].index))
                seen[new[0].index] = 1
                found[new[0].index] = as_instruction(new[0])
            reader.check()
        return found

    def names(self) -> Names:
        """Functions, source lines and data objects, as trace-report names them."""
        self._need_file()
        return read_names(self._file.fileno())


def as_allocations(markers: Batch) -> Batch:
    rows, fields = np.empty(len(markers), ALLOCATION), markers["fields"]
    for name in ("time", "tid", "pid", "kind"):
        rows[name] = markers[name]
    is_free = markers["kind"] == Kind.FREE
    for name, in_allocate, in_free in (("address", 0, 0), ("size", 1, 3), ("stack", 2, 1),
                                       ("family", 3, 2)):
        rows[name] = np.where(is_free, fields[:, in_free], fields[:, in_allocate])
    return rows


def as_instruction(code: low.Code) -> Instruction:
    mapping = code.mapping[0] if code.mapping else None
    return Instruction(code.pc, bytes(code.bytes[:code.length]),
                       os.fsdecode(mapping.path) or None if mapping else None,
                       code.pc - mapping.start + mapping.offset if mapping else code.pc)
