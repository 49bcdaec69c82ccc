"""Checks that includes point one way. Usage: layers.py [ROOT]"""

import graphlib
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePath

# From the bottom up. A folder belongs to the longest of these that it lies in.
SHARED = ["common", "proto", "common/proc", "common/x86"]
CLIENT = [*SHARED, "client/common", "client/symbols", "client/model"]
TRANSLATE = "daemon/worker/engines/x86/translate"
STACKS = [
    [*CLIENT, "client/attach"],
    [*CLIENT, "client/report/framework", "client/report/analyses", "client/report/exports",
     "client/report/page", "client/report"],
    [*SHARED, "daemon/common", "daemon/worker/host",
     *(f"daemon/worker/ptrace/{name}" for name in ("state", "x86", "calls", "control")),
     "daemon/worker/record", "daemon/worker/observers", "daemon/worker/engines/perf",
     "daemon/worker/engines/x86/exact",
     *(f"{TRANSLATE}/{name}" for name in ("layout", "scan", "plan", "cache", "emit", "log")),
     TRANSLATE, "daemon/worker/engines", "daemon/worker/session", "daemon/root"],
]
LAYERS = {layer for stack in STACKS for layer in stack}
WORKER_ENTRY = PurePath("daemon/worker/session/worker.h")
MAX_C_FILES = 20
MAX_MODULES_IN_A_CIRCLE = 5

Graph = dict[PurePath, set[PurePath]]


def layer_of(path: PurePath) -> str:
    return next((str(folder) for folder in path.parents if str(folder) in LAYERS), "")


def objection(source: PurePath, header: PurePath) -> str:
    upper, lower = layer_of(source), layer_of(header)
    if not any(upper in stack and lower in stack[:stack.index(upper) + 1] for stack in STACKS):
        return "which is not in a layer below"
    if lower == "proto" != upper and header.parent.name != "proto":
        return "which is private to proto"
    if upper == "daemon/root" and lower.startswith("daemon/worker") and header != WORKER_ENTRY:
        return "but the privileged code may know only the worker's entry point"
    return ""


def reachable(graph: Graph, start: PurePath) -> set[PurePath]:
    found, todo = {start}, [start]
    while todo:
        new = graph.get(todo.pop(), set()) - found
        found |= new
        todo += new
    return found


def circles(graph: Graph) -> set[frozenset[PurePath]]:
    reach = {node: reachable(graph, node) for node in graph}
    return {frozenset(other for other in reach[node] if node in reach.get(other, ()))
            for node in graph}


def problems(root: Path) -> Iterator[str]:
    sources = sorted(PurePath(path.relative_to(root)) for top in {layer.split("/")[0]
                     for layer in LAYERS} for path in (root / top).rglob("*.[ch]"))
    folders: Graph = defaultdict(set)
    modules: Graph = defaultdict(set)
    for source in sources:
        for name in re.findall(r'^#include "(.*)"', (root / source).read_text(), re.MULTILINE):
            header = PurePath(name)
            if reason := objection(source, header):
                yield f"{source} includes {header}, {reason}"
            folders[source.parent] |= {header.parent} - {source.parent}
            modules[source.with_suffix("")].add(header.with_suffix(""))
    try:
        graphlib.TopologicalSorter(folders).prepare()
    except graphlib.CycleError as error:
        yield "a circle of folders: " + " <- ".join(map(str, error.args[1]))
    for circle in circles(modules):
        if len(circle) > MAX_MODULES_IN_A_CIRCLE:
            yield "a circle of modules: " + ", ".join(sorted(map(str, circle)))
    for folder, count in Counter(path.parent for path in sources if path.suffix == ".c").items():
        if count > MAX_C_FILES:
            yield f"{folder} has {count} C files; split it"


if __name__ == "__main__":
    found = list(problems(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1]))
    sys.exit("\n".join(found) if found else 0)
