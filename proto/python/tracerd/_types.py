"""What a trace is read into."""

import enum
from dataclasses import dataclass
from typing import Any, Optional

import numpy as np
import numpy.typing as npt

Batch = npt.NDArray[np.void]
Texts = npt.NDArray[np.object_]


class TraceError(Exception):
    """The file is no trace, or is cut or damaged after what has been read."""


class Kind(enum.IntEnum):
    """The numbers of tracerd.h. Those from 16 on are markers."""

    INSTR = 0
    READ = 1
    WRITE = 2
    PREFETCH = 3
    FLUSH = 4
    ALLOCATE = 33
    FREE = 34


@dataclass(frozen=True)
class Marker:
    """An event of tracerd-trace(5), with the names that `trace-report dump` gives."""

    kind: int
    name: str
    pid: int
    tid: int
    time: int
    fields: dict[str, int]
    values: tuple[int, ...]
    data: bytes


@dataclass(frozen=True)
class Instruction:
    pc: int
    code: bytes
    module: Optional[str]
    offset: int


@dataclass(frozen=True)
class Names:
    """The first three go by a row's `instruction`, and the others by its `object`."""

    functions: Texts
    locations: Texts
    modules: Texts
    objects: Texts
    fields: Texts


# These follow the structures of rows.c.
ROW = [("pc", "u8"), ("address", "u8"), ("size", "u8"), ("time", "u8"), ("instruction", "u4"),
       ("tid", "u4"), ("pid", "u4"), ("kind", "u1"), ("flags", "u1"), ("lane", "u1"),
       ("branch", "u1")]
VALUE_COLUMNS = [("value_size", "u8"), ("value", "u8"), ("value_rest", "u8", (7,))]
PHYSICAL_COLUMNS = [("physical", "u8")]
OBJECT_COLUMNS = [("object", "u8")]
MARKER: np.dtype[Any] = np.dtype([("fields", "u8", (16,)), ("time", "u8"), ("tid", "u4"),
                                  ("pid", "u4"), ("kind", "u8"), ("data", "u8"),
                                  ("data_size", "u8")])
ALLOCATION: np.dtype[Any] = np.dtype([("address", "u8"), ("size", "u8"), ("time", "u8"),
                                      ("stack", "u8"), ("tid", "u4"), ("pid", "u4"),
                                      ("kind", "u4"), ("family", "u4")])
