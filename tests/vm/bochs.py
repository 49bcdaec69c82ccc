"""Runs a shell script on an emulated Skylake-X, which has AVX-512 F, CD, BW, DQ and VL."""

import base64
import io
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from . import images

# With these two features, Linux finds Bochs's XSAVE sizes inconsistent and turns AVX off.
KERNEL_OPTIONS = "console=ttyS0 quiet panic=-1 edd=off mitigations=off clearcpuid=xsaves,xsavec"
BOOT_LOADER = ["/usr/lib/ISOLINUX/isolinux.bin", "/usr/lib/syslinux/modules/bios/ldlinux.c32"]

# The second stty waits until the port has sent everything.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
mkdir -p /results /tmp; cd /results; sh /script </dev/null
{ stty 115200; tar cz . | base64; stty 115200; } <>/dev/ttyS1 >&0
poweroff -f
"""

MACHINE = """megs: 512
cpu: model=corei7_skylake_x, ips=50000000
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/vgabios/vgabios.bin
display_library: term
sound: driver=dummy
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console.log
com2: enabled=1, mode=file, dev=results.base64
panic: action=fatal
log: bochs.log
"""


def add_program(root: Path, program: Path) -> None:
    shutil.copy(program, root / "bin")
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"\s/(\S+) \(0x", listing):
        (root / library).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(f"/{library}", root / library)


def make_boot_disc(work: Path, programs: list[Path], script: str) -> None:
    root, disc = work / "root", work / "disc"
    (root / "bin").mkdir(parents=True)
    for program in programs:
        add_program(root, program)
    (root / "script").write_text(script)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    disc.mkdir()
    images.pack_initramfs(root, disc / "initrd")
    shutil.copy(images.kernel(), disc / "vmlinuz")
    for path in BOOT_LOADER:
        shutil.copy(path, disc)
    (disc / "isolinux.cfg").write_text(f"default vmlinuz initrd=initrd {KERNEL_OPTIONS}\n")
    images.output("xorriso", "-as", "mkisofs", "-quiet", "-o", work / "boot.iso", "-b",
                  "isolinux.bin", "-no-emul-boot", "-boot-load-size", "4", "-boot-info-table", disc)


def run(work: Path, programs: list[Path], script: str, seconds: float) -> Path:
    """Returns a copy of the directory in which the script ran, with the programs on its PATH."""
    make_boot_disc(work, programs, script)
    (work / "bochsrc").write_text(MACHINE)
    # Debian's Bochs starts in its debugger, and exits with 1 whatever the guest did.
    (work / "commands").write_text("continue\n")
    with (work / "bochs.out").open("w") as log:
        subprocess.run(["bochs", "-f", "bochsrc", "-rc", "commands"], cwd=work, timeout=seconds,
                       env={**os.environ, "TERM": "vt100"}, stdin=subprocess.DEVNULL, stdout=log,
                       stderr=log)
    archive = base64.b64decode((work / "results.base64").read_bytes())
    with tarfile.open(fileobj=io.BytesIO(archive)) as results:
        results.extractall(work / "results")
    return work / "results"
