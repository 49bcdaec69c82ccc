"""Runs one script as root under QEMU: in Debian with systemd, or in a bare guest."""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from . import bare, images

KERNEL_OPTIONS = " ".join([
    "console=ttyS0 quiet panic=-1 mitigations=off systemd.unit=scenario.service",
    # On a busy host the kernel's check of its timer fails, and it panics.
    "no_timer_check",
    # With the TSC, the vDSO reads the clock again if a tick came meanwhile. Here one always comes
    # while it is stepped.
    "clocksource=hpet",
])
# Before Linux 5.9 programs could not use these instructions, and the kernel kept GS in another way.
EXTRA_OPTIONS = {"5.10": "nofsgsbase"}
PAYLOAD_FOLDERS = ["build/tests/targets", "build/tests/unit/report", "client/completion", "man",
                   "tests"]


def command(work: Path, initramfs: Path, log: Path, machine: list[str],
            linux: str = images.NEWEST) -> list[str | Path]:
    """`machine` gives the memory and the CPUs. The second serial port writes to the log."""
    # With a host thread for each CPU, every stop of a tracee waits for the host's scheduler.
    # QEMU 7.2 reads a far return's stack as the supervisor, which SMAP turns into an oops.
    return [
        "qemu-system-x86_64", "-accel", "tcg,thread=single", "-cpu", "max,-smap", "-nodefaults",
        "-nic", "none", "-display", "none", "-no-reboot", "-kernel", images.kernel(linux),
        "-initrd", initramfs, "-append", f"{KERNEL_OPTIONS} {EXTRA_OPTIONS.get(linux, '')}",
        "-serial", f"file:{work / 'console.log'}", "-serial", f"file:{log}", *machine,
    ]


def run_bare(work: Path, programs: list[Path], script: str, machine: list[str],
             seconds: float) -> Path:
    """Returns a copy of the directory in which the script ran, with the programs on its PATH."""
    initramfs = bare.make_initramfs(work, programs, script)
    subprocess.run(command(work, initramfs, work / bare.RESULTS, machine), check=True,
                   timeout=seconds)
    return bare.unpack_results(work)


def runtime_packages(package: Path) -> list[str]:
    depends = images.output("dpkg-deb", "--field", package, "Depends")
    return [clause.split()[0] for clause in depends.split(",")]


def make_payload(work: Path, package: Path, script: str) -> Path:
    """The guest's /mnt: the package, the tests with what they read and run, and the script."""
    payload = work / "payload"
    for folder in PAYLOAD_FOLDERS:
        shutil.copytree(images.SOURCE / folder, payload / folder,
                        ignore=shutil.ignore_patterns("__pycache__", "*.p"))
    shutil.copy(images.SOURCE / ".pytest.ini", payload)
    shutil.copy(package, payload / "tracerd.deb")
    (payload / "scenario").write_text(script)
    images.make_disk(payload, work / "payload.img")
    shutil.rmtree(payload)
    return work / "payload.img"


def follow(emulator: subprocess.Popen[bytes], log: Path, seconds: float) -> bool:
    """Shows the guest's output. The emulator's status says nothing: the last line does."""
    deadline = time.monotonic() + seconds
    with log.open(errors="replace") as guest:
        while emulator.poll() is None:
            if time.monotonic() > deadline:
                emulator.kill()
            print(guest.read(), end="", flush=True)
            time.sleep(0.5)
        print(guest.read(), end="", flush=True)
    return bool(re.search(r"^EXIT=0$", log.read_text(errors="replace"), re.MULTILINE))


def run_debian(work: Path, package: Path, script: str, machine: list[str], linux: str,
               seconds: float) -> bool:
    """Whether the script succeeded."""
    disks = [images.root_disk(runtime_packages(package)), make_payload(work, package, script)]
    initramfs, log = work / "initramfs", work / "output.log"
    images.disk_initramfs(initramfs, linux)
    log.touch()
    arguments = command(work, initramfs, log, machine, linux)
    for disk in disks:
        arguments += ["-drive", f"file={disk},format=raw,if=virtio,snapshot=on"]
    with subprocess.Popen(arguments) as emulator:
        try:
            passed = follow(emulator, log, seconds)
        finally:
            emulator.kill()
    if not passed:
        print(f"The guest's console is in {work / 'console.log'}", file=sys.stderr)
    return passed
