"""The reader library and rows.c, through ctypes. Each call releases the interpreter's lock."""

import ctypes as c
import json
import weakref
from pathlib import Path
from typing import Any, Optional

from ._types import TraceError

WANT_INSTRUCTIONS, WANT_ACCESSES, WANT_EVENTS, WANT_LAYOUT, WANT_VALUES = 1, 2, 4, 32, 64
OK, END, ERROR_SYSTEM = 0, 1, -1


class Options(c.Structure):
    _fields_ = [("size", c.c_size_t), ("want", c.c_uint32), ("order", c.c_uint32),
                ("share", c.c_uint32), ("shares", c.c_uint32)]


class Mapping(c.Structure):
    _fields_ = [("id", c.c_uint32), ("flags", c.c_uint32),
                *((name, c.c_uint64) for name in ("start", "end", "offset", "device", "inode")),
                ("path", c.c_char_p)]


class Code(c.Structure):
    _fields_ = [("pc", c.c_uint64), ("target", c.c_uint64), ("mapping", c.POINTER(Mapping)),
                ("index", c.c_uint32), ("branch", c.c_uint8), ("flags", c.c_uint8),
                ("length", c.c_uint8), ("bytes", c.c_uint8 * 15)]


class Filler(c.Structure):
    _fields_ = [("reader", c.c_void_p), ("kinds", c.c_uint64), ("stride", c.c_size_t),
                ("value_offset", c.c_size_t), ("physical_offset", c.c_size_t),
                ("status", c.c_int64), ("own", c.c_void_p * (3 + 1024))]


library = c.CDLL(str(Path(__file__).with_name("_rows.so")))


def declare(name: str, result: Any, *arguments: Any) -> None:
    function = getattr(library, name)
    function.restype, function.argtypes = result, arguments


declare("tracerd_reader_open", c.c_int, c.c_int, c.c_void_p, c.c_void_p)
declare("tracerd_reader_error", c.c_char_p, c.c_void_p)
declare("tracerd_reader_header", c.c_char_p, c.c_void_p)
declare("tracerd_reader_footer", c.c_char_p, c.c_void_p)
declare("tracerd_reader_note", c.c_void_p, c.c_void_p, c.c_uint32, c.c_uint64, c.c_void_p)
declare("reader_change_options", c.c_bool, c.c_void_p, c.c_void_p)
declare("rows_fill", c.c_size_t, c.c_void_p, c.c_void_p, c.c_size_t)
declare("rows_fill_markers", c.c_size_t, c.c_void_p, c.c_void_p, c.c_size_t)
declare("rows_next_new_instruction", c.POINTER(Code), c.c_void_p, c.c_void_p, c.c_size_t)
declare("rows_close", None, c.c_void_p)
declare("rows_event_name", c.c_char_p, c.c_uint, c.c_int)


class Reader:
    """One pass over a trace. `file` is kept, so that its descriptor stays open."""

    def __init__(self, file: Any, name: str) -> None:
        self.file, self.name, self.filler = file, name, Filler()
        self.pointer = c.byref(self.filler)
        self.close = weakref.finalize(self, library.rows_close, self.pointer)
        self.filler.status = library.tracerd_reader_open(file.fileno(), None, self.pointer)
        self.check()

    def check(self) -> None:
        if self.filler.status in (OK, END):
            return
        cause = library.tracerd_reader_error(self.filler.reader).decode(errors="replace")
        raise (OSError if self.filler.status == ERROR_SYSTEM else TraceError)(
            f"{self.name}: {cause}")

    def choose(self, want: int, kinds: int, share: tuple[int, int] = (0, 1)) -> None:
        if not 0 <= share[0] < share[1] < 2**32:
            raise ValueError(f"share must be (index, count), not {share}")
        self.filler.kinds = kinds
        library.reader_change_options(self.filler.reader,
                                      c.byref(Options(c.sizeof(Options), want, 0, *share)))

    def header(self) -> dict[str, Any]:
        return self.parse(library.tracerd_reader_header(self.filler.reader))

    def footer(self) -> dict[str, Any]:
        return self.parse(library.tracerd_reader_footer(self.filler.reader))

    def parse(self, text: bytes) -> dict[str, Any]:
        try:
            return dict(json.loads(text))
        except (ValueError, TypeError) as error:
            raise TraceError(f"{self.name}: its header or footer is damaged") from error

    def note(self, kind: int, number: int) -> Optional[bytes]:
        size = c.c_size_t()
        found = library.tracerd_reader_note(self.filler.reader, kind, number, c.byref(size))
        return c.string_at(found, size.value) if found else None
