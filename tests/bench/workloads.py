"""The programs that are timed. At scale 1, each runs natively for a few tenths of a second."""

import itertools
import random
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .measure import Command
from .paths import TARGETS


@dataclass(frozen=True)
class Workload:
    command: Command
    environment: dict[str, str] = field(default_factory=dict)
    launcher: Command = ()  # it runs the tool, and is not traced itself


def prose(directory: Path, lines: int) -> Path:
    """Seeded text whose words follow Zipf's law, and so compress and sort like real ones."""
    chance = random.Random(1)
    vocabulary = ["".join(chance.choices("etaoinshrdlucmfwypvb", k=chance.randint(2, 10)))
                  for _ in range(20000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
    path = directory / f"prose-{lines}"
    with path.open("w") as file:
        for _ in range(lines):
            print(*chance.choices(vocabulary, cum_weights=weights, k=6), file=file)
    return path


def gzip(directory: Path, scale: float) -> Workload:
    return Workload(["gzip", "-6", "--stdout", prose(directory, int(150_000 * scale))])


def sort(directory: Path, scale: float) -> Workload:
    return Workload(["sort", "--parallel=1", prose(directory, int(600_000 * scale))],
                    {"LC_ALL": "C"})


def python(_: Path, scale: float) -> Workload:
    script = ("seen = {}\n"
              f"for i in range({int(1_000_000 * scale)}):\n"
              "    key = str(i * 7919 % 50021)\n"
              "    seen[key] = seen.get(key, 0) + len(key)\n"
              "print(sorted(seen.items(), key=lambda item: item[::-1])[-1])")
    return Workload(["/usr/bin/python3", "-c", script], {"PYTHONHASHSEED": "0"})


def compiler(directory: Path, scale: float) -> Workload:
    source = directory / "functions.c"
    source.write_text("".join(
        f"long f{n}(long *a, int n) {{ long s = {n}; for (int i = 0; i < n; i++) "
        f"switch (a[i] % {n + 5}) {{ case 1: s += a[i / {n + 2}]; break; case 3: a[i] = s; "
        f"default: s = s * {n} ^ i; }} return s; }}\n" for n in range(int(150 * scale))))
    cc1 = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
    return Workload([cc1, "-quiet", "-O2", source, "-o", directory / "functions.s"])


def sqlite(_: Path, scale: float) -> Workload:
    return Workload(["sqlite3", ":memory:", (
        "create table t as select value id, value * 7919 % 10007 k, hex(value) v "
        f"from generate_series(1, {int(250_000 * scale)}); create index by_key on t(k); "
        "select count(distinct v), sum(id) from t group by k % 7;")])


def kernel(name: str, rounds: int, threads: int = 1) -> Callable[[Path, float], Workload]:
    return lambda _, scale: Workload([TARGETS / "kernels", name, max(1, int(rounds * scale))],
                                     {"OMP_NUM_THREADS": str(threads)})


def pagerank(_: Path, scale: float) -> Workload:
    return Workload([TARGETS / "pagerank", 200_000, max(1, int(40 * scale))],
                    {"OMP_NUM_THREADS": "1"})


WORKLOADS: dict[str, Callable[[Path, float], Workload]] = {
    "gzip": gzip,
    "sort": sort,
    "python": python,
    "compiler": compiler,
    "sqlite": sqlite,
    "stream": kernel("stream", 100),
    "chase": kernel("chase", 12),
    "pagerank": pagerank,
    "openmp-2": kernel("histograms", 60, threads=2),
    "openmp-48": kernel("histograms", 60, threads=48),
}
