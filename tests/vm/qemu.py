"""Boots Debian with systemd under QEMU, and runs one script as root."""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from . import images

# On a busy host the kernel's check of its timer fails, and it panics.
KERNEL_OPTIONS = ("console=ttyS0 quiet panic=-1 mitigations=off no_timer_check "
                  "systemd.unit=scenario.service")


def runtime_packages(package: Path) -> list[str]:
    depends = images.output("dpkg-deb", "--field", package, "Depends")
    return [clause.split()[0] for clause in depends.split(",")]


def make_payload(work: Path, package: Path, script: str) -> Path:
    """The guest's /mnt: the package, the tests and their built targets, and the script."""
    payload = work / "payload"
    shutil.copytree(images.SOURCE / "tests", payload / "tests",
                    ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(images.SOURCE / "build/tests/targets", payload / "build/tests/targets",
                    ignore=shutil.ignore_patterns("*.p"))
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


def boot(work: Path, package: Path, script: str, machine: list[str], seconds: float) -> bool:
    """Whether the script succeeded. `machine` gives the memory and the CPUs."""
    disks = [images.root_disk(runtime_packages(package)), make_payload(work, package, script)]
    console, log = work / "console.log", work / "output.log"
    images.disk_initramfs(work / "initramfs")
    log.touch()
    command: list[str | Path] = [
        "qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-nodefaults", "-nic", "none",
        "-display", "none", "-no-reboot", "-kernel", images.kernel(), "-initrd", work / "initramfs",
        "-append", KERNEL_OPTIONS, "-serial", f"file:{console}", "-serial", f"file:{log}", *machine,
    ]
    for disk in disks:
        command += ["-drive", f"file={disk},format=raw,if=virtio,snapshot=on"]
    with subprocess.Popen(command) as emulator:
        try:
            passed = follow(emulator, log, seconds)
        finally:
            emulator.kill()
    if not passed:
        print(f"The guest's console is in {console}", file=sys.stderr)
    return passed
