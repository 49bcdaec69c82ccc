"""The ways to run a workload: natively, under tracerd, and under its peers."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from .measure import Command
from .paths import ATTACH, REPORT

TRACE = Path("out.trace")
DRRUN = os.environ.get("DRRUN", "drrun")


@dataclass(frozen=True)
class Tool:
    """Runs as `prefix COMMAND` and then `afterwards`, in an empty directory for its output."""

    prefix: Command
    afterwards: Command = ()
    traces: str = ""  # a pattern for the files that hold every access, if the tool writes such

    def is_installed(self) -> bool:
        return not self.prefix or shutil.which(str(self.prefix[0])) is not None


def heap_check(*options: str) -> Tool:
    """Status 1 stands for findings, which the compiler has."""
    return Tool([ATTACH, "-o", TRACE, "--allocations", "--"],
                afterwards=["sh", "-c", '"$@"; test $? -le 1', "sh",
                            REPORT, "heap", *options, TRACE])


OURS = {
    "native": Tool([]),
    "exact": Tool([ATTACH, "-o", TRACE, "--"], traces=TRACE.name),
    "values": Tool([ATTACH, "-o", TRACE, "--values", "--"], traces=TRACE.name),
    "physical": Tool([ATTACH, "-o", TRACE, "--physical", "--"], traces=TRACE.name),
    "skip": Tool([ATTACH, "-o", TRACE, "--trace-after-instrs", "1000000G", "--"]),
    "exact+cache": Tool([ATTACH, "-o", TRACE, "--"], afterwards=[REPORT, "cache", TRACE]),
    "piped+cache": Tool(["bash", "-o", "pipefail", "-c", '"$0" -o - -- "${@:2}" | "$1" cache -',
                         ATTACH, REPORT]),
    "sample": Tool([ATTACH, "-o", TRACE, "--mode", "sample", "--"]),
    "faults": Tool([ATTACH, "-o", TRACE, "--mode", "faults", "--"]),
    "allocations": Tool([ATTACH, "-o", TRACE, "--mode", "faults", "--allocations", "--"]),
    "heap": heap_check(),
    "uninitialised": heap_check("--uninitialised"),
}
PEERS = {
    "drmemtrace": Tool([DRRUN, "-t", "drmemtrace", "-offline", "--"], traces="*/raw/*.raw*"),
    "drmemtrace+cache": Tool([DRRUN, "-t", "drmemtrace", "--"]),
    "lackey": Tool(["valgrind", "--tool=lackey", "--trace-mem=yes", "--log-file=log"],
                   traces="log"),
    "cachegrind": Tool(["valgrind", "--tool=cachegrind", "--cache-sim=yes"]),
    "memcheck": Tool(["valgrind", "--tool=memcheck"]),
    "heaptrack": Tool(["heaptrack"]),
    "perf": Tool(["perf", "record", "--quiet", "--"]),
}
TOOLS = OURS | PEERS
