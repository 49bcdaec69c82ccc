"""Each scenario takes an empty directory and pytest's extra arguments, and says if it passed."""

import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from . import images, qemu

# Stepping across two emulated CPUs is ten times slower than on one.
ONE_CPU = ["-m", "3072", "-smp", "1"]
HOUR = 3600


def guest_pytest(work: Path, arguments: list[str], seconds: float, socket: str) -> bool:
    """Installs the package and runs pytest in /mnt, which has the layout of a checkout.

    `socket` is "start" for the system's daemon, or "stop" for private ones.
    """
    package = max((images.SOURCE / "build-deb").glob("tracerd_*.deb"))
    script = f"exec tests/vm/guest/run-tests {socket} {shlex.join(arguments)}\n"
    return qemu.run_debian(work, package, script, ONE_CPU, seconds)


def service(work: Path, extra: list[str]) -> bool:
    """the package and its units, every Yama level, and perf_event_paranoid"""
    return guest_pytest(work, ["tests/vm/guest", *extra], HOUR, socket="start")


def suite(work: Path, extra: list[str]) -> bool:
    """the end-to-end tests on Debian's kernel, against the installed package"""
    return guest_pytest(work, extra, 6 * HOUR, socket="stop")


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


SCENARIOS: dict[str, Callable[[Path, list[str]], bool]] = {
    "avx512": avx512,
    "numa": numa,
    "service": service,
    "suite": suite,
}
