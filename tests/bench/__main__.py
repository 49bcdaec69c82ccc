"""Measures tracerd. Times are medians, with the least and the most in brackets."""

import argparse
import dataclasses
import json
import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable, Collection
from pathlib import Path

from . import (analyses, bursts, crowds, heap, latency, length, overhead, python_reader, reports,
               slowdown, table)
from .measure import Failure
from .settings import Settings
from .tools import PEERS, TOOLS
from .workloads import WORKLOADS

TOLERATED_THEFT = 0.02  # of one CPU

# A section is a function that returns rows. Its docstring is the table's title.
SECTIONS: dict[str, Callable[[Settings], list[table.Row]]] = {
    "slowdown": slowdown.slowdown,
    "callers": slowdown.callers,
    "syscalls": slowdown.syscalls,
    "threads": slowdown.threads,
    "overhead": overhead.overhead,
    "bursts-cost": bursts.cost,
    "bursts-pause": bursts.pause,
    "bursts-accuracy": bursts.accuracy,
    "hits": overhead.hits,
    "heap": heap.heap,
    "step": latency.step,
    "start-up": latency.start_up,
    "pause": latency.pause,
    "census": latency.census,
    "length": length.length,
    "analyses": analyses.rates,
    "sharing": analyses.sharing,
    "reports": reports.reports,
    "python": python_reader.rates,
    "crowd-reports": crowds.reports,
    "crowd-attach": crowds.attach,
    "crowd-follow": crowds.follow,
}


def add_list(parser: argparse.ArgumentParser, option: str, known: Collection[str],
             default: str) -> None:
    def names(text: str) -> list[str]:
        chosen = list(known) if text == "all" else text.lower().replace(",", " ").split()
        if unknown := [name for name in chosen if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]} is none of {', '.join(known)}")
        return chosen

    parser.add_argument(option, type=names, default=default, metavar="LIST",
                        help=f"all, or some of: {', '.join(known)} (default: {default})")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__,
                                     epilog="DRRUN names DynamoRIO's drrun, for drmemtrace.")
    add_list(parser, "--sections", SECTIONS, "all")
    add_list(parser, "--workloads", WORKLOADS, "gzip,sort,python")
    add_list(parser, "--tools", TOOLS, "skip,drmemtrace" if "DRRUN" in os.environ else "skip")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument("--scale", type=float, default=1, metavar="FACTOR",
                        help="multiplies the work; at 5, the long trace has 10^10 instructions")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    arguments = parser.parse_args()
    if arguments.repeats < 1 or arguments.scale <= 0:
        parser.error("--repeats and --scale must be above 0")
    return arguments


def machine() -> str:
    model = next(line.partition(":")[2].strip()
                 for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line)
    return f"{model}, {len(os.sched_getaffinity(0))} CPUs, Linux {platform.release()}"


def stolen_seconds() -> float:
    """CPU time that a hypervisor has kept from this machine, as proc(5) gives it."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def run_section(name: str, settings: Settings) -> list[table.Row]:
    print(f"\n{SECTIONS[name].__doc__}", flush=True)
    start, stolen = time.monotonic(), stolen_seconds()
    rows = SECTIONS[name](settings)
    print(table.render(rows), flush=True)
    share = (stolen_seconds() - stolen) / (time.monotonic() - start)
    if share > TOLERATED_THEFT:
        print(f"Disturbed: the hypervisor took {share:.0%} of a CPU meanwhile.", flush=True)
    return rows


def main() -> None:
    arguments = parse_arguments()
    missing = [name for name in arguments.tools if name in PEERS and not PEERS[name].is_installed()]
    if missing:
        print(f"Left out, as not installed: {', '.join(missing)}", file=sys.stderr)
    tools = [name for name in arguments.tools if name not in missing]
    results: dict[str, object] = {"machine": machine(), "repeats": arguments.repeats,
                                  "scale": arguments.scale}
    print(results["machine"])
    with tempfile.TemporaryDirectory(prefix="tracerd-bench-") as directory:
        settings = Settings(arguments.workloads, tools, arguments.repeats, arguments.scale,
                            Path(directory))
        for name in arguments.sections:
            results[name] = run_section(name, settings)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2, default=dataclasses.asdict) + "\n")


try:
    main()
except Failure as failure:
    sys.exit(f"bench: {failure}")
