"""Workloads that live on system calls. The other side of a server or of MPI runs untraced."""

import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from .workloads import Workload

HERE = Path(__file__).parent
FOLDERS, FILES_IN_EACH = 200, 100


def tree(directory: Path, scale: float) -> Path:
    """Small files, as in a source tree."""
    root = directory / "tree"
    if not root.exists():
        for folder in (root / f"folder-{n}" for n in range(int(FOLDERS * scale) + 1)):
            folder.mkdir(parents=True)
            for n in range(FILES_IN_EACH):
                (folder / f"file-{n}.c").write_text("text\n" * (n * 7919 % 1500))
    return root


def find(directory: Path, scale: float) -> Workload:
    return Workload(["find", *[tree(directory, scale)] * 6, "-size", "+7k"])


def tar(directory: Path, scale: float) -> Workload:
    return Workload(["tar", "-cf", "tree.tar", "-C", tree(directory, scale), "."])


def redis(directory: Path, scale: float) -> Workload:
    # Debian's server is this program under another name, and its own package starts a service.
    server = directory / "redis-server"
    server.unlink(missing_ok=True)
    server.symlink_to(shutil.which("redis-check-rdb") or "redis-check-rdb")
    return Workload([server, "--port", 0, "--unixsocket", "socket", "--save", ""],
                    launcher=[HERE / "load-redis", int(50_000 * scale)])


def mpi(directory: Path, scale: float) -> Workload:
    program = directory / "ping-pong"
    subprocess.run(["mpifort", "-O2", HERE / "ping_pong.f90", "-o", program], check=True)
    rank = [program, int(100_000 * scale)]
    return Workload(rank, launcher=[
        "mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "btl",
        "self,vader", "--mca", "pml", "ob1", "--mca", "mpi_yield_when_idle", 1,
        "-n", 1, *rank, ":", "-n", 1])


CALLERS: dict[str, Callable[[Path, float], Workload]] = {
    "find": find,
    "tar": tar,
    "redis": redis,
    "mpi": mpi,
}
