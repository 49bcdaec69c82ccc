"""Attaches to a running OpenMP PageRank, detaches, and shows its gathers and its totals."""

import itertools
import os
import shlex
import subprocess
import sys
from pathlib import Path

from . import measure
from .paths import ATTACH, BUILD, REPORT, TARGETS

TRACE = BUILD / "demo.trace"
SHOWN_LINES = 16


def announce(*command: object) -> list[str]:
    shown = [os.path.relpath(word) if isinstance(word, Path) else str(word) for word in command]
    print(f"\n$ {shlex.join(shown)}", flush=True)
    return shown


def show_first_gathers() -> None:
    with measure.background(announce(REPORT, "dump", "--disassemble", TRACE)) as dump:
        assert dump.stdout
        from_gather = itertools.dropwhile(lambda line: "vgather" not in line, dump.stdout)
        print("...")
        print(*itertools.islice(from_gather, SHOWN_LINES), "...", sep="")


def main() -> None:
    if "avx2" not in Path("/proc/cpuinfo").read_text().split():
        sys.exit("The demo's gathers need a CPU with AVX2.")
    os.environ.update(OMP_NUM_THREADS="4", OMP_WAIT_POLICY="passive")
    with measure.background(announce(TARGETS / "pagerank", 100_000, 0)) as pagerank:
        assert pagerank.stdout and pagerank.stdout.readline()
        print(f"PageRank is running on 4 threads, as process {pagerank.pid}.")
        subprocess.run(announce(ATTACH, "-o", TRACE, "--duration", "500ms", pagerank.pid),
                       check=True)
        pagerank.communicate()
        if pagerank.returncode:
            sys.exit(f"PageRank ended with status {pagerank.returncode}.")
    print("PageRank ran on untraced, checked its results and exited.")
    show_first_gathers()
    subprocess.run(announce(REPORT, "counts", TRACE), check=True)


main()
