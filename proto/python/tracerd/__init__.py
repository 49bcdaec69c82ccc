"""Reads the memory traces of tracerd as NumPy arrays. See tracerd-python(3).

    for batch in tracerd.open("job.trace").accesses():
        batch["tid"], batch["kind"], batch["pc"], batch["address"], batch["size"]
"""

import os
from typing import Union

from ._trace import Trace
from ._types import Batch, Instruction, Kind, Marker, Names, TraceError

__all__ = ["Batch", "Instruction", "Kind", "Marker", "Names", "Trace", "TraceError", "open"]


def open(path: Union[str, "os.PathLike[str]"]) -> Trace:
    """Opens a trace's file or pipe; "-" is stdin."""
    return Trace(path)
