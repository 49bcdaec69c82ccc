"""Each scenario takes an empty directory and pytest's extra arguments, and says if it passed."""

import functools
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from . import images, qemu

# Stepping across two emulated CPUs is ten times slower than on one.
ONE_CPU = ["-m", "3072", "-smp", "1"]
HOUR = 3600


def guest_pytest(linux: str, work: Path, arguments: list[str], seconds: float, socket: str) -> bool:
    """Installs the package and runs pytest in /mnt, which has the layout of a checkout.

    `socket` is "start" for the system's daemon, or "stop" for private ones.
    """
    package = max((images.SOURCE / "build-deb").glob("tracerd_*.deb"))
    script = f"exec tests/vm/guest/run-tests {socket} {shlex.join(arguments)}\n"
    return qemu.run_debian(work, package, script, ONE_CPU, linux, seconds)


def service(linux: str, work: Path, extra: list[str]) -> bool:
    """the package and its units, every Yama level, and perf_event_paranoid"""
    return guest_pytest(linux, work, ["tests/vm/guest", *extra], HOUR, socket="start")


def kernel_tests() -> list[str]:
    lines = (images.HERE / "kernel-tests.txt").read_text().splitlines()
    return [f"tests/e2e/{line}" for line in lines if line and not line.startswith("#")]


def suite(linux: str, work: Path, extra: list[str]) -> bool:
    """the end-to-end tests in kernel-tests.txt; or those named, as all are by `-- tests/e2e`"""
    named = any(word.startswith("tests/") for word in extra)
    tests = extra if named else [*kernel_tests(), *extra]
    return guest_pytest(linux, work, tests, 12 * HOUR if named else HOUR, socket="stop")


def host_pytest(work: Path, arguments: list[str]) -> bool:
    """For tests that boot a machine themselves."""
    return subprocess.run([sys.executable, "-m", "pytest", f"--basetemp={work}", "-o",
                           "pythonpath=tests/e2e", *arguments], cwd=images.SOURCE).returncode == 0


def avx512(work: Path, extra: list[str]) -> bool:
    """both engines on AVX-512 programs, in Bochs"""
    return host_pytest(work, ["tests/vm/test_avx512.py", *extra])


def numa(work: Path, extra: list[str]) -> bool:
    """first touch, policies, huge pages and migration on four interleaved nodes"""
    return host_pytest(work, ["tests/vm/test_nodes.py", *extra])


ON_THE_NEWEST = {"avx512": avx512, "numa": numa}
ON_EACH_KERNEL = {"service": service, "suite": suite}
SCENARIOS: dict[str, Callable[[Path, list[str]], bool]] = {
    **ON_THE_NEWEST,
    **{f"{name}-{linux}": functools.partial(run, linux)
       for name, run in ON_EACH_KERNEL.items() for linux in images.KERNELS},
}
