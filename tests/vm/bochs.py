"""Runs a shell script on an emulated Skylake-X, which has AVX-512 F, CD, BW, DQ and VL."""

import os
import shutil
import subprocess
from pathlib import Path

from . import bare, images

# With these two features, Linux finds Bochs's XSAVE sizes inconsistent and turns AVX off.
KERNEL_OPTIONS = "console=ttyS0 quiet panic=-1 edd=off mitigations=off clearcpuid=xsaves,xsavec"
BOOT_LOADER = ["/usr/lib/ISOLINUX/isolinux.bin", "/usr/lib/syslinux/modules/bios/ldlinux.c32"]

MACHINE = f"""megs: 512
cpu: model=corei7_skylake_x, ips=50000000
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/vgabios/vgabios.bin
display_library: term
sound: driver=dummy
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console.log
com2: enabled=1, mode=file, dev={bare.RESULTS}
panic: action=fatal
log: bochs.log
"""


def make_boot_disc(work: Path, programs: list[Path], script: str) -> None:
    disc = work / "disc"
    disc.mkdir()
    shutil.copy(bare.make_initramfs(work, programs, script), disc / "initrd")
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
    return bare.unpack_results(work)
