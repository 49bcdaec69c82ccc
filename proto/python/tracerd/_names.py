"""Names need the program's debug information, which trace-report knows how to find and read."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from ._types import Names, Texts, TraceError


@contextmanager
def output_of_names(descriptor: int, *options: str) -> Iterator[IO[bytes]]:
    program = shutil.which(os.environ.get("TRACERD_REPORT", "trace-report"))
    if not program:
        raise FileNotFoundError("names need trace-report; put it in PATH, or name it in "
                                "TRACERD_REPORT")
    with tempfile.TemporaryFile() as errors, subprocess.Popen(
            [program, "names", *options, f"/dev/fd/{descriptor}"], pass_fds=[descriptor],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors) as process:
        assert process.stdout
        try:
            yield process.stdout
        except (EOFError, json.JSONDecodeError) as error:
            process.wait()
            errors.seek(0)
            raise TraceError(errors.read().decode(errors="replace").strip()) from error
        finally:
            process.kill()


def column(rows: list[dict[str, Any]], *members: str) -> Texts:
    return np.array([next(filter(None, map(row.get, members)), "") for row in rows], dtype=object)


def read_names(descriptor: int) -> Names:
    with output_of_names(descriptor) as output:
        found = json.load(output)
    code, data = found["instructions"], found["objects"]
    return Names(column(code, "function"), column(code, "location"), column(code, "module"),
                 column(data, "name"), column(data, "field", "name"))
